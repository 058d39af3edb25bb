"""Items that differ only because another version of chaser-trio has read them. All of it blocks.

A release may write Markdown or read a table better than the last, and that is no change of the
site. So each reading of a page is recorded with its version. Where that differs from the base's,
the page's items take the place of the known ones if its body is the same. If that is not certain,
only those do that have the same text.
"""

import json
import sqlite3
from collections.abc import Collection
from functools import partial

from chaser_trio.passes import rules
from chaser_trio.passes.at_hand import PagesAtHand, text_of
from chaser_trio.passes.same_text import same_text, still_shown
from chaser_trio.response import Response

# A page that gave only a part, or whose callback gives nothing anywhere, must not empty the base.
_OUTDATED = """
SELECT page, min(coalesce(now.unchanged_since <= old.read_at, 0))
FROM readings now JOIN readings old USING (page) WHERE now.pass = ?1 AND old.pass < ?1
GROUP BY page HAVING max(now.version != old.version)
AND page NOT IN (SELECT page_id(key) FROM urls WHERE state = 'failed')
AND page NOT IN (
    SELECT page FROM pages WHERE lost_items OR callback NOT IN (SELECT callback FROM seen_items)
    AND callback NOTNULL
)
"""
_DIFFERING = """
CREATE TEMP TABLE {ours}_differing AS SELECT page, key, rowid AS id FROM {ours}_items ours
WHERE NOT EXISTS (SELECT 1 FROM {theirs}_items WHERE key = ours.key AND digest = ours.digest)
"""
# Such an item was only kept, and may be gone now.
_LEFT_EARLIER = """
DELETE FROM known_differing AS item WHERE NOT EXISTS
(SELECT 1 FROM pages WHERE page = item.page AND pass < ? AND instr(keys, item.key))
"""
_SIDES = (("known", "seen"), ("seen", "known"))
_SHOWN = "still shown"  # a kind of the state's records, by page


def record(
    db: sqlite3.Connection,
    number: int,
    sources: Collection[rules.Source],
    now: float,
    at_hand: PagesAtHand,
) -> None:
    """Note that these pages have been read in the pass `number`."""
    rows = ((each.page, number, each.version, now, each.unchanged_since) for each in sources)
    db.executemany("INSERT INTO readings VALUES (?, ?, ?, ?, ?)", rows)
    for source in sources:
        if page := at_hand.uncached.take_latest(source.url):
            _note_what_is_shown(db, source, page)


def _note_what_is_shown(db: sqlite3.Connection, source: rules.Source, page: Response) -> None:
    """The cache will not have this page when the pass ends. Only what is known already is kept."""
    keys = db.execute(
        "SELECT keys FROM pages JOIN readings USING (page, pass) WHERE page = ? AND version != ?",
        (source.page, source.version),
    )
    query = "SELECT fields FROM known_items WHERE key = ? AND page = ?"
    known = [
        rules.decoded(fields)
        for key in rules.split_keys(b"".join(each for (each,) in keys))
        for (fields,) in db.execute(query, (key, source.page))
    ]
    if known:
        row = (_SHOWN, str(source.page), json.dumps(still_shown(known, text_of(page))))
        db.execute("REPLACE INTO records VALUES (?, ?, '', ?)", row)


def forget_old_readings(db: sqlite3.Connection) -> None:
    """A reading is kept for as long as the record of what it gave."""
    db.execute("DELETE FROM records WHERE kind = ?", [_SHOWN])
    db.execute(
        "DELETE FROM readings WHERE NOT EXISTS "
        "(SELECT 1 FROM pages WHERE page = readings.page AND pass = readings.pass)"
    )


def update_base(
    db: sqlite3.Connection, number: int, ignore: Collection[str], at_hand: PagesAtHand
) -> int:
    """Make the known items what this version reads. Return how many that has altered."""
    run, altered = db.execute, 0
    db.create_function("page_id", 1, rules.page_id, deterministic=True)
    if not (pages := run(_OUTDATED, [number]).fetchall()):
        return 0
    for ours, theirs in _SIDES:
        run(_DIFFERING.format(ours=ours, theirs=theirs))
        run(f"CREATE INDEX {ours}_differing_by_page ON {ours}_differing (page)")
    run(_LEFT_EARLIER, [number])
    for page, is_same in pages:
        known, seen = (_differing(db, side, page, ignore) for side, _ in _SIDES)
        old, new = {*known}, {*seen}
        if not is_same:
            old, new = same_text(known, seen, partial(_text_of_page, db, at_hand, known))
        for item in old:
            run("DELETE FROM known_items WHERE rowid = ?", [item])
        for item in new:
            run("REPLACE INTO known_items SELECT * FROM seen_items WHERE rowid = ?", [item])
        if is_same:  # or else it might seem to have answered with something else
            run("UPDATE pages SET keys = x'' WHERE page = ? AND pass < ?", (page, number))
        altered += max(len(old), len(new))
    for side, _ in _SIDES:
        run(f"DROP TABLE {side}_differing")
    return altered


def _differing(
    db: sqlite3.Connection, side: str, page: int, ignore: Collection[str]
) -> dict[int, dict[str, object]]:
    rows = db.execute(
        f"SELECT id, fields FROM {side}_differing ours JOIN {side}_items item ON item.rowid = id "
        "WHERE ours.page = ?1 AND item.page = ?1 ORDER BY place, id",
        [page],
    )
    return {item: rules.compared(rules.decoded(fields), ignore) for item, fields in rows}


def _text_of_page(db: sqlite3.Connection, at_hand: PagesAtHand, items: Collection[int]) -> str:
    query = "SELECT page, url, callback FROM known_items WHERE rowid = ?"
    page, url, callback = db.execute(query, [min(items)]).fetchone()
    query = "SELECT value FROM records WHERE kind = ? AND name = ?"
    noted = db.execute(query, (_SHOWN, str(page))).fetchone()
    return str(json.loads(noted[0])) if noted else at_hand.text(url, callback)
