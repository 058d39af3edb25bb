"""New pages that could not be read, to which missing items may have moved. All of it blocks.

Suppose a list grows a fourth page, which fails. No earlier pass says what that page holds, but
the last entry of page 3 has been pushed there. A further page of a list is awaited until it
answers. Any other new page is awaited for one pass, and not if the pass before kept items for such
a reason: a site that has a new broken link each day must still have its removals told.
"""

import json
import re
import sqlite3

from chaser_trio.passes import rules

_PAGE_NUMBER = re.compile(
    r"(?<![a-z])(?:page\w{0,7}|pagina|seite|pg|offset|start)[-_=/]?\d+", re.IGNORECASE
)
_NEVER_READ = """
SELECT page_id(key), key, state FROM urls WHERE parent NOTNULL
AND (state = 'done' OR state = 'failed' AND is_unread(state, reason, status))
AND NOT EXISTS (SELECT 1 FROM pages WHERE page = page_id(urls.key) AND (pass < ? OR keys != x''))
"""


class AwaitedPages:
    """Those of the pass `number`. `site_wide` are the links that even a notice has."""

    def __init__(self, db: sqlite3.Connection, number: int, site_wide: set[int]) -> None:
        self._db, self._number, self._site_wide = db, number, site_wide
        found = db.execute("SELECT value FROM meta WHERE name = 'awaited pages'").fetchone()
        last, earlier, has_kept = json.loads(found[0]) if found else (0, [], False)
        failed, further = self._never_read()
        if last == number:  # it is compared again, and the record of the pass before is gone
            self._pages = (failed | further) & {*earlier}
        else:
            new = self._newly_linked(further if has_kept else failed | further)
            self._pages = new | (failed & further & {*earlier})

    def __bool__(self) -> bool:
        return bool(self._pages)

    def keep(self, *, has_kept_items: bool) -> None:
        """For the next pass."""
        value = json.dumps([self._number, sorted(self._pages), bool(self) and has_kept_items])
        self._db.execute("INSERT OR REPLACE INTO meta VALUES ('awaited pages', ?)", [value])

    def _never_read(self) -> tuple[set[int], set[int]]:
        """Those that failed, and the further pages of lists that failed or are blank."""
        failed, further = set(), set()
        for page, key, state in self._db.execute(_NEVER_READ, [self._number]):
            if state == "failed":
                failed.add(page)
            if _PAGE_NUMBER.search(key) and (page in failed or self._is_blank(page)):
                further.add(page)
        return failed, further

    def _is_blank(self, page: int) -> bool:
        rows = self._db.execute("SELECT links FROM pages WHERE page = ?", [page])
        return all(self._site_wide.issuperset(rules.unpacked(links)) for (links,) in rows)

    def _newly_linked(self, pages: set[int]) -> set[int]:
        """In a first pass no link is news."""
        new, has_base = set(pages), False
        if pages:
            query = "SELECT links FROM pages WHERE pass < ?"
            for (links,) in self._db.execute(query, [self._number]):
                new.difference_update(rules.unpacked(links))
                has_base = True
        return new if has_base else set()
