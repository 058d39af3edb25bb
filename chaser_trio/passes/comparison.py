"""Comparing the items of a pass with those known before. All of it blocks.

It runs within the state's open transaction, so the changes are queued and the base is moved on in
one commit. Items stay in the database, and memory does not grow with their number. Comparing again,
as after `retry_failed`, finds only what has differed since.
"""

import sqlite3
import struct
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from itertools import groupby, islice
from operator import itemgetter

from chaser_trio import urls
from chaser_trio.passes import rules
from chaser_trio.passes.rules import EXAMPLES, KEY_BYTES, PageReport, page_id

_LINK = struct.Struct("<q")
_UNREAD = "(SELECT page FROM verdicts WHERE unread)"
_UNSEEN = "known_items WHERE key NOT IN (SELECT key FROM seen_items)"
_NEW = "seen_items WHERE key NOT IN (SELECT key FROM known_items)"
_GONE = "known_items WHERE key IN gone"
_CHANGED = (
    "seen_items seen JOIN known_items known USING (key) "
    "WHERE seen.digest != known.digest AND differ(known.fields, seen.fields)"
)
# Of several items with one key the least is kept, in whatever order they come.
_SEE = (
    "INSERT INTO seen_items VALUES (?, ?, ?, ?, ?, ?, 1, 0) ON CONFLICT DO UPDATE SET "
    + ", ".join(
        f"{column} = iif((excluded.digest, excluded.url, excluded.fields) "
        f"< (digest, url, fields), excluded.{column}, {column})"
        for column in ("digest", "url", "page", "callback", "fields")
    )
    + ", copies = copies + 1, disputed = disputed OR digest != excluded.digest"
)
_WORK_TABLES = {
    "verdicts": "(page INTEGER PRIMARY KEY, unread INTEGER)",
    "shielded": "(key BLOB PRIMARY KEY) WITHOUT ROWID",  # unread pages gave these
    "gone": "(key BLOB PRIMARY KEY) WITHOUT ROWID",
}


def record(db: sqlite3.Connection, number: int, reports: Iterable[PageReport]) -> None:
    """Keep what pages of the pass `number` gave."""
    for report in reports:
        url, page, callback = report.source.url, report.source.page, report.source.callback
        rows = [(item.key, item.digest, url, page, callback, item.fields) for item in report.items]
        db.executemany(_SEE, rows)
        keys = b"".join({item.key for item in report.items})
        row = (number, page, callback, keys, _packed(report.links), report.lost_items)
        db.execute("INSERT INTO pages VALUES (?, ?, ?, ?, ?, ?)", row)


class Comparison:
    """Without `is_whole`, some pages' items were never seen, so none is taken for gone."""

    def __init__(
        self, db: sqlite3.Connection, number: int, ignore: Collection[str], *, is_whole: bool
    ) -> None:
        self._db, self._number, self._ignore = db, number, ignore
        db.create_function("page_id", 1, page_id, deterministic=True)
        db.create_function("is_unread", 3, rules.is_unread, deterministic=True)
        db.create_function("differ", 2, partial(_differ, ignore), deterministic=True)
        for name, columns in _WORK_TABLES.items():
            db.execute(f"CREATE TEMP TABLE IF NOT EXISTS {name} {columns}")
            db.execute(f"DELETE FROM {name}")
        self._judge_pages()
        self._add_pages_behind_unread_ones()
        self._set_aside_stand_ins()
        if is_whole:
            self._find_gone()

    def counts(self) -> dict[str, int]:
        """How many items there are of each kind."""
        new, changed, gone = self._count(_NEW), self._count(_CHANGED), self._count("gone")
        seen = self._count("seen_items")
        (sightings,) = self._db.execute("SELECT total(copies) FROM seen_items").fetchone()
        return {
            rules.NEW: new,
            rules.CHANGED: changed,
            rules.GONE: gone,
            rules.UNCHANGED: seen - new - changed,
            rules.KEPT: self._count(_UNSEEN) - gone,
            rules.DUPLICATES: int(sightings) - seen,
        }

    def suspicion(self) -> str:
        """Why the pass cannot be trusted, with example URLs, or nothing."""
        known, seen, causes = self._count("known_items"), self._count("seen_items"), []
        if cause := rules.too_many_gone(self._count("gone"), known):
            gone = self._db.execute(f"SELECT url FROM {_GONE}")
            causes.append(f"{cause}, as at {_examples(url for (url,) in gone)}")
        if known:
            before, now = self._filled("known_items"), self._filled("seen_items")
            for name, cause in rules.emptied_fields(before, known, now, seen).items():
                items = self._db.execute("SELECT url, fields FROM seen_items")
                lacking = (url for url, fields in items if name not in rules.filled(fields))
                causes.append(f"{cause}, as at {_examples(lacking)}")
        return "; ".join(causes)

    def accept(self) -> None:
        """Queue the changes, and make this pass the base of the next comparison."""
        run = self._db.execute
        queue = "INSERT INTO changes (change, fields, previous) SELECT ?,"
        run(f"{queue} fields, NULL FROM {_NEW} ORDER BY url, rowid", [rules.NEW])
        run(
            f"{queue} seen.fields, known.fields FROM {_CHANGED} ORDER BY seen.url, seen.rowid",
            [rules.CHANGED],
        )
        run(f"{queue} fields, NULL FROM {_GONE} ORDER BY url, rowid", [rules.GONE])
        run(f"DELETE FROM {_GONE}")
        run(
            "INSERT OR REPLACE INTO known_items SELECT * FROM seen_items seen WHERE NOT EXISTS ("
            "SELECT 1 FROM known_items WHERE key = seen.key AND (digest, url, page, callback, "
            "fields, disputed) = (seen.digest, seen.url, seen.page, seen.callback, seen.fields, "
            "seen.disputed))"
        )
        # An unread page keeps what it gave when it was last read, and not each try since.
        run(
            f"DELETE FROM pages WHERE pass < ? AND (page NOT IN {_UNREAD} "
            "OR pass > (SELECT min(pass) FROM pages first WHERE first.page = pages.page))",
            [self._number],
        )
        self._db.executemany(
            "INSERT INTO pages VALUES (?, ?, NULL, x'', ?, 0)",
            ((self._number, page, _packed(links)) for page, links in self._other_links()),
        )

    def _judge_pages(self) -> None:
        """The first verdict on a page holds. A redirect is unread if its chain ends unread."""
        add = "INSERT OR IGNORE INTO verdicts"
        self._db.execute(
            "WITH RECURSIVE unread (key, parent) AS (SELECT key, parent FROM urls "
            "WHERE state IN ('failed', 'skipped') AND is_unread(state, reason, status) "
            "UNION SELECT urls.key, urls.parent FROM unread CROSS JOIN urls "
            "ON hash = key_hash(coalesce(unread.parent, '')) AND urls.key = unread.parent "
            f"WHERE state = 'redirected') {add} SELECT page_id(key), 1 FROM unread"
        )
        self._db.execute(
            f"{add} SELECT page, 1 FROM pages WHERE pass = ? AND lost_items", [self._number]
        )
        self._db.execute(f"{add} SELECT page_id(key), 0 FROM urls WHERE state != 'refused'")
        self._db.execute(
            f"{add} SELECT page_id(key), is_unread(state, reason, status) FROM urls "
            "WHERE state = 'refused'"
        )

    def _add_pages_behind_unread_ones(self) -> None:
        """Follow the links that unread pages used to have, to pages that this pass has not met."""
        run = self._db.execute
        waiting = [
            page for (page,) in run(f"SELECT DISTINCT page FROM pages WHERE page IN {_UNREAD}")
        ]
        while waiting:
            for (links,) in run("SELECT links FROM pages WHERE page = ?", [waiting.pop()]):
                for (link,) in _LINK.iter_unpack(links):
                    if run("INSERT OR IGNORE INTO verdicts VALUES (?, 1)", [link]).rowcount:
                        waiting.append(link)

    def _set_aside_stand_ins(self) -> None:
        """Where items with one key differed, the loser is no change if the winner went unread."""
        self._db.execute(
            f"DELETE FROM seen_items WHERE key IN (SELECT key FROM {_CHANGED} "
            f"AND known.disputed AND seen.page != known.page AND known.page IN {_UNREAD})"
        )

    def _find_gone(self) -> None:
        listings = set()  # the callbacks of unread pages that gave several items
        for callback, keys in self._db.execute(
            f"SELECT callback, keys FROM pages WHERE page IN {_UNREAD}"
        ):
            each = [(keys[at : at + KEY_BYTES],) for at in range(0, len(keys), KEY_BYTES)]
            self._db.executemany("INSERT OR IGNORE INTO shielded VALUES (?)", each)
            if len(each) > 1:
                listings.add(callback)
        self._db.execute(
            f"INSERT INTO gone SELECT key FROM {_UNSEEN} AND key NOT IN shielded "
            f"AND page NOT IN {_UNREAD} AND callback NOT IN ({','.join('?' * len(listings))})",
            [*listings],
        )

    def _other_links(self) -> Iterator[tuple[int, list[int]]]:
        """What no page reports: redirects, and the links that were sent ahead of their page."""
        for key, target in self._db.execute(
            "SELECT key, detail FROM urls WHERE state = 'redirected'"
        ):
            yield page_id(key), [page_id(" ".join([urls.canonical(target), *key.split(" ")[1:]]))]
        found = self._db.execute("SELECT parent, key FROM urls WHERE parent NOTNULL ORDER BY 1")
        for parent, rows in groupby(found, itemgetter(0)):
            yield page_id(parent), [page_id(key) for _, key in rows]

    def _filled(self, table: str) -> Counter[str]:
        items = self._db.execute(f"SELECT fields FROM {table}")
        names = (name for (fields,) in items for name in rules.filled(fields))
        return Counter(name for name in names if name not in self._ignore)

    def _count(self, rows: str) -> int:
        return int(self._db.execute(f"SELECT count(*) FROM {rows}").fetchone()[0])


def _differ(ignore: Collection[str], old: str, new: str) -> bool:
    return bool(rules.previous_values(rules.decoded(old), rules.decoded(new), ignore))


def _packed(links: Iterable[int]) -> bytes:
    return b"".join(map(_LINK.pack, links))


def _examples(found: Iterable[str]) -> str:
    """A few distinct URLs. One page may have given many of the items."""
    return ", ".join(sorted(set(islice(found, 1000)))[:EXAMPLES])
