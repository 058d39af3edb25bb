"""Pages that only repeat another's items under a second URL. All of it blocks.

Suppose `/start` and `/copy` share a digest of their `Source.identity`. Either may arrive first, so
both are recorded, and the copy's items are taken out before the pass is compared. The original is
the one whose items are known, or else the canonical URL, or else the shortest. A page whose items
are known is never a copy, since its rows have been given and must be kept true.

A copy stays one while its original is unread. If the two differ, that is believed in the second
pass: one of them may have shown a notice, or the page was edited between the two requests.
"""

import json
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from msgspec import Struct
from msgspec import json as typed_json

from chaser_trio import urls
from chaser_trio.passes.rules import PageReport

# Kinds of the state's records. Their name is a page, and their field a pass.
_GAVE, _COPY = "page identity", "page copy"
_PAGE, _PASS = "CAST(name AS INTEGER)", "CAST(field AS INTEGER)"


class _Gave(Struct):
    address: str  # the canonical one
    shared: list[str]  # with its copies
    url: str
    digests: list[bytes]  # of its items


class _Copy(Struct, frozen=True):
    original: int
    differs_since: int | None = None  # a pass


class _Member(NamedTuple):
    address: str
    url: str
    page: int
    is_now: bool  # or else it had this identity in an earlier pass
    is_known: bool

    def rank(self) -> tuple[bool, int, str]:
        return urls.canonical(self.url) != self.address, len(self.url), self.url


def record(db: sqlite3.Connection, number: int, reports: Iterable[PageReport]) -> None:
    """Keep the identities of pages of the pass `number`. A page may be reported in parts."""
    for report in reports:
        if (source := report.source).identity and report.items:
            address, *shared = source.identity
            gave = _gave(db, source.page, number) or _Gave(address, shared, source.url, [])
            gave.digests += [item.digest for item in report.items]
            _put(db, _GAVE, source.page, number, gave)


def forget_old(db: sqlite3.Connection) -> None:
    """A record is kept for as long as that of what its page gave in that pass."""
    db.execute(
        "DELETE FROM records WHERE kind IN (?, ?) AND NOT EXISTS "
        f"(SELECT 1 FROM pages WHERE page = {_PAGE} AND pass = {_PASS})",
        (_GAVE, _COPY),
    )


class PageCopies:
    """Those of the pass `number`. `is_unread` says if a page's known items would only be kept."""

    def __init__(
        self,
        db: sqlite3.Connection,
        number: int,
        ignore: Collection[str],
        is_unread: Callable[[int], bool],
    ) -> None:
        self._db, self._number, self._ignore, self._is_unread = db, number, ignore, is_unread

    def take_out(self) -> int:
        """Remove their items from the seen ones, and return how many they gave."""
        run, number, count = self._db.execute, self._number, 0
        if not run("SELECT 1 FROM records WHERE kind = ?", [_GAVE]).fetchone():
            return 0
        copies = dict(self._find())
        run("DELETE FROM records WHERE kind = ? AND field = ?", (_COPY, str(number)))
        for page, copy in copies.items():
            _put(self._db, _COPY, page, number, copy)
            count += len(gave.digests) if (gave := _gave(self._db, page, number)) else 0
        for item, page in run(
            "SELECT rowid, page FROM seen_items WHERE page IN "
            f"(SELECT {_PAGE} FROM records WHERE kind = ? AND field = ?)",
            (_COPY, str(number)),
        ).fetchall():
            self._remove(item, copies[page].original)
        return count

    def _find(self) -> Iterator[tuple[int, _Copy]]:
        for alike in list(self._groups()):  # `is_unread` cannot run while a query is open
            unknown = [each.page for each in alike if each.is_now and not each.is_known]
            known = [each for each in alike if each.is_known]
            if read := [each.page for each in known if each.is_now]:
                copy = _Copy(read[0])
            else:
                copy = self._waiting(unknown, [it.page for it in known]) or _Copy(unknown.pop(0))
            yield from ((page, copy) for page in unknown)

    def _groups(self) -> Iterator[list[_Member]]:
        """Pages that share a digest, also through others, the best URL first; and former copies."""
        rows = self._db.execute(
            "SELECT digest.value, address, url, page, number = ?, "
            "page IN (SELECT page FROM known_items) "
            f"FROM (SELECT {_PAGE} page, {_PASS} number, value AS gave, json_extract(value, "
            "'$.address') address, json_extract(value, '$.url') url FROM records WHERE kind = ?), "
            "json_each(gave, '$.shared') digest ORDER BY 1",
            (self._number, _GAVE),
        )
        groups: dict[_Member, list[_Member]] = {}
        for _, found in groupby(rows, itemgetter(0)):
            alike = {_Member(*row[1:]) for row in found}
            if len({each.page for each in alike}) > 1 or self._as_before(min(alike).page):
                _unite(groups, alike)
        for group in {each[0]: each for each in groups.values()}.values():
            if any(each.is_now and not each.is_known for each in group):
                yield sorted(group, key=_Member.rank)

    def _waiting(self, unknown: list[int], known: list[int]) -> _Copy | None:
        """Whose copies these pages still are, though it has not given the same in this pass."""
        earlier = [copy for page in unknown if (copy := self._as_before(page))]
        for copy in (*earlier, *map(_Copy, known)):
            if copy.original not in unknown and self._is_unread(copy.original):
                return _Copy(copy.original)
        for copy in earlier:
            is_there = copy.original not in unknown and _gave(self._db, copy.original, self._number)
            if is_there and copy.differs_since is None:
                return _Copy(copy.original, differs_since=self._number)
        return None

    def _as_before(self, page: int) -> _Copy | None:
        found = self._db.execute(
            f"SELECT value FROM records WHERE kind = ? AND name = ? AND {_PASS} < ? "
            f"ORDER BY {_PASS} DESC",
            (_COPY, str(page), self._number),
        ).fetchone()
        return typed_json.decode(found[0], type=_Copy) if found else None

    def _remove(self, item: int, original: int) -> None:
        """An item that both pages gave is stored once, so it must become the original's."""
        run, gave = self._db.execute, _gave(self._db, original, self._number)
        select = "SELECT key, digest, url, fields FROM seen_items WHERE rowid = ?"
        key, digest, url, stored = run(select, [item]).fetchone()
        has_key = "SELECT 1 FROM pages WHERE page = ? AND pass = ? AND instr(keys, ?)"
        is_shared = run(has_key, (original, self._number, key)).fetchone()
        if not (gave and is_shared and digest in gave.digests):
            run("DELETE FROM seen_items WHERE rowid = ?", [item])
            return
        fields = json.loads(stored)
        if "url" in self._ignore and str(fields.get("url")).startswith(url):
            fields["url"] = gave.url + fields["url"].removeprefix(url)
        values = (original, gave.url, json.dumps(fields, separators=(",", ":")), item)
        run("UPDATE seen_items SET page = ?, url = ?, fields = ? WHERE rowid = ?", values)


def _unite(groups: dict[_Member, list[_Member]], members: Iterable[_Member]) -> None:
    """Make their groups one. The largest takes in the others, as a page may have many URLs."""
    firsts = {groups.setdefault(each, [each])[0] for each in members}
    largest, *others = sorted((groups[first] for first in firsts), key=len, reverse=True)
    for other in others:
        largest += other
        groups |= dict.fromkeys(other, largest)


def _gave(db: sqlite3.Connection, page: int, number: int) -> _Gave | None:
    query = "SELECT value FROM records WHERE kind = ? AND name = ? AND field = ?"
    found = db.execute(query, (_GAVE, str(page), str(number))).fetchone()
    return typed_json.decode(found[0], type=_Gave) if found else None


def _put(db: sqlite3.Connection, kind: str, page: int, number: int, value: Struct) -> None:
    row = (kind, str(page), str(number), typed_json.encode(value).decode())
    db.execute("REPLACE INTO records VALUES (?, ?, ?, ?)", row)
