"""Which known item has become which seen one, as the temporary table `pairs`. All of it blocks.

An item is stored under its key and its digest, so all that differ are kept. Nearly always a key has
one item in each pass, and those two are a pair. The items that share a key are a *group*. In it,
those that are the same in both passes are left alone, and the rest are paired by their likeness.
"""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import NamedTuple

_MOST_WEIGHED = 10_000  # pairs in one group; beyond that, items are paired in their order

WORK_TABLES = {
    "missing": "(page INTEGER, id INTEGER, key BLOB, PRIMARY KEY (page, id)) WITHOUT ROWID",
    "fresh": "(page INTEGER, id INTEGER, key BLOB, PRIMARY KEY (page, id)) WITHOUT ROWID",
    "groups": "(key BLOB PRIMARY KEY) WITHOUT ROWID",
    "pairs": "(known INTEGER, seen INTEGER)",
}


class _Member(NamedTuple):
    page: int
    place: int
    id: int
    has_twin: bool  # the other pass has the same item, but fewer times


def find_differences(db: sqlite3.Connection) -> None:
    """Fill `missing` with the known items that were not seen just so, and `fresh` the reverse."""
    for table, ours, theirs in (("missing", "known", "seen"), ("fresh", "seen", "known")):
        db.execute(
            f"INSERT INTO {table} SELECT page, rowid, key FROM {ours}_items ours WHERE NOT EXISTS "
            f"(SELECT 1 FROM {theirs}_items WHERE key = ours.key AND digest = ours.digest)"
        )
        db.execute(
            f"INSERT OR IGNORE INTO groups SELECT key FROM {ours}_items "
            "GROUP BY key HAVING count(*) > 1"
        )


def pair_up(db: sqlite3.Connection) -> None:
    """Fill `pairs`. If an unread page had a group's key, no item of it is thought to have moved."""
    db.execute(
        "INSERT INTO pairs SELECT known.rowid, id FROM fresh JOIN known_items known USING (key) "
        "WHERE key NOT IN groups"
    )
    for key, is_shielded in db.execute(
        "SELECT key, key IN shielded FROM groups "
        "WHERE key IN (SELECT key FROM fresh UNION SELECT key FROM missing)"
    ):
        known, seen = _surplus(db, key, "known", "seen"), _surplus(db, key, "seen", "known")
        by_page: defaultdict[int, tuple[list[_Member], list[_Member]]]
        by_page = defaultdict(lambda: ([], []))
        for side, members in enumerate((known, seen)):
            for member in members:
                by_page[member.page][side].append(member)
        pairs = [pair for sides in by_page.values() for pair in _likeliest(db, *sides)]
        if not is_shielded:
            known = sorted({*known} - {old for old, _ in pairs})
            seen = sorted({*seen} - {new for _, new in pairs})
            pairs += _likeliest(db, known, seen)
        db.executemany("INSERT INTO pairs VALUES (?, ?)", ((a.id, b.id) for a, b in pairs))


def _surplus(db: sqlite3.Connection, key: bytes, ours: str, theirs: str) -> list[_Member]:
    stands_in = "AND ours.page NOT IN stand_ins" if ours == "seen" else ""
    rows = db.execute(
        f"SELECT ours.page, ours.place, ours.rowid, theirs.key NOTNULL FROM {ours}_items ours "
        f"LEFT JOIN {theirs}_items theirs USING (key, digest) WHERE ours.key = ? "
        f"AND ours.copies > coalesce(theirs.copies, 0) {stands_in} ORDER BY 1, 2",
        [key],
    )
    return [_Member(*row) for row in rows]


def _likeliest(
    db: sqlite3.Connection, known: list[_Member], seen: list[_Member]
) -> Iterator[tuple[_Member, _Member]]:
    @cache
    def words(table: str, item: int) -> set[tuple[str, str]]:
        (fields,) = db.execute(f"SELECT fields FROM {table} WHERE rowid = ?", [item]).fetchone()
        values = json.loads(fields).items()
        return {(name, word) for name, value in values for word in str(value).split()}

    def distance(pair: tuple[_Member, _Member]) -> tuple[int, float, int]:
        old, new = pair
        before, now = words("known_items", old.id), words("seen_items", new.id)
        unlike = len(before ^ now) / (len(before | now) or 1)
        return old.has_twin + new.has_twin, unlike, abs(old.place - new.place)

    if len(known) * len(seen) > _MOST_WEIGHED:
        candidates = list(zip(known, seen, strict=False))
    else:
        candidates = sorted(product(known, seen), key=distance)
    olds, news = set(known), set(seen)
    for old, new in candidates:
        if old in olds and new in news and not (old.has_twin and new.has_twin):
            olds.remove(old)
            news.remove(new)
            yield old, new
