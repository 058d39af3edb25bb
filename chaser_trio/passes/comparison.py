"""Comparing the items of a pass with those known before. All of it blocks.

It runs within the state's open transaction, so the changes are queued and the base is moved on in
one commit. Items stay in the database, and memory does not grow with their number. Comparing again,
as after `retry_failed`, finds only what has differed since.
"""

import sqlite3
from collections.abc import Collection, Iterable
from functools import partial

from chaser_trio.passes import evidence, matching, rules
from chaser_trio.passes.evidence import UNREAD, Evidence, Verdict, pages_judged
from chaser_trio.passes.lost_fields import IsShown, lost_fields
from chaser_trio.passes.rules import EXAMPLES, PageReport, Suspicion

# Of the pages that give the very same item the least is kept, in whatever order they come.
_SEE = (
    "INSERT INTO seen_items VALUES (?, ?, ?, ?, ?, ?, 1, ?) ON CONFLICT DO UPDATE SET "
    + ", ".join(
        f"{column} = iif((excluded.url, excluded.fields) < (url, fields), "
        f"excluded.{column}, {column})"
        for column in ("url", "page", "callback", "fields", "place")
    )
    + ", copies = copies + 1"
)
_WORK_TABLES = {
    **evidence.WORK_TABLES,
    **matching.WORK_TABLES,
    "shielded": "(key BLOB PRIMARY KEY) WITHOUT ROWID",  # unread pages gave these
    "new": "(id INTEGER PRIMARY KEY)",
    "joined": "(id INTEGER PRIMARY KEY)",  # unknown, but perhaps not new
    "changed": "(known INTEGER, seen INTEGER)",
    "unseen": "(id INTEGER PRIMARY KEY, page INTEGER, fate TEXT)",
}
_REPLACED = "(SELECT id FROM missing WHERE id NOT IN (SELECT id FROM unseen WHERE fate = 'kept'))"
_GAVE_SEVERAL = f"length(keys) > {rules.KEY_BYTES}"
_IN_DOUBT = f"page IN {pages_judged(Verdict.DOUBTFUL, Verdict.CONFIRMED)}"


def record(db: sqlite3.Connection, number: int, reports: Iterable[PageReport]) -> None:
    """Keep what pages of the pass `number` gave."""
    for report in reports:
        url, page, callback = report.source.url, report.source.page, report.source.callback
        rows = [
            (item.key, item.digest, url, page, callback, item.fields, place)
            for place, item in enumerate(report.items)
        ]
        db.executemany(_SEE, rows)
        keys = b"".join(sorted({item.key for item in report.items}))
        row = (number, page, callback, keys, rules.packed(report.links), report.lost_items)
        db.execute("INSERT INTO pages VALUES (?, ?, ?, ?, ?, ?)", row)


class Comparison:
    """No item is taken for gone unless the pass `is_watched` throughout and not `is_cut_short`.

    With `believes_all`, a page that answers with something else is not doubted.
    """

    def __init__(
        self,
        db: sqlite3.Connection,
        number: int,
        ignore: Collection[str],
        *,
        text_field: str | None,
        is_watched: bool,
        is_cut_short: bool,
        believes_all: bool,
    ) -> None:
        self._db, self._number, self._ignore = db, number, ignore
        self._is_watched, self._is_whole = is_watched, is_watched and not is_cut_short
        db.create_function("differ", 2, partial(_differ, ignore), deterministic=True)
        for name, columns in _WORK_TABLES.items():
            db.execute(f"CREATE TEMP TABLE IF NOT EXISTS {name} {columns}")
            db.execute(f"DELETE FROM {name}")
        matching.find_differences(db)
        self._evidence = Evidence(db, number, ignore, text_field)
        self._evidence.judge(is_watched=is_watched, believes_all=believes_all)
        db.execute("DELETE FROM fresh WHERE page IN stand_ins")
        listings = self._shield()
        matching.pair_up(db)
        self._find_new_and_changed()
        self._decide_on_the_unseen(listings)

    def counts(self) -> dict[str, int]:
        """How many items there are of each kind."""
        new, changed = self._count("new"), self._count("changed")
        seen = "seen_items WHERE page NOT IN stand_ins"
        sightings, keys = self._db.execute(
            f"SELECT total(copies), count(DISTINCT key) FROM {seen}"
        ).fetchone()
        seldom = {
            rules.DOUBTFUL: self._count(f"unseen WHERE fate = 'kept' AND {_IN_DOUBT}"),
            rules.AVOIDED: self._count("unseen WHERE fate = 'avoided'"),
            rules.JOINED: self._count("joined"),
            rules.GROUPED: self._count(
                f"{seen} AND key IN (SELECT key FROM {seen} AND key IN groups "
                "GROUP BY key HAVING count(*) > 1)"
            ),
        }
        return {
            rules.NEW: new,
            rules.CHANGED: changed,
            rules.GONE: self._count("unseen WHERE fate = 'gone'"),
            rules.UNCHANGED: self._count(seen) - new - changed,
            rules.KEPT: self._count("unseen WHERE fate = 'kept'"),
            rules.DUPLICATES: int(sightings) - keys,
        } | {kind: count for kind, count in seldom.items() if count}

    def unread_pages(self) -> set[int]:
        """Those that say nothing of their items, and those of items that may have moved there."""
        query = f"SELECT page FROM unseen WHERE fate = 'kept' UNION SELECT page FROM {UNREAD}"
        return {page for (page,) in self._db.execute(query)}

    def suspicion(self, is_shown: IsShown) -> Suspicion | None:
        """Why the pass cannot be trusted, if it cannot."""
        lost = f"unseen WHERE fate = 'gone' OR {_IN_DOUBT}"
        doubtful = self._count(f"unseen WHERE {_IN_DOUBT}")
        causes = []
        if cause := rules.too_many_lost(self._count(lost), doubtful, self._count("known_items")):
            pages = self._evidence.doubted_urls(EXAMPLES) if doubtful else []
            examples = f", as at {', '.join(pages)}" if pages else None
            causes.append(cause + (examples or self._examples(f"SELECT id FROM {lost}")))
        elif rekeyed := self._rekeyed():
            causes.append(
                f"the key has changed: known items now have another{self._examples(rekeyed)}"
            )
        fields = lost_fields(self._db, self._ignore, is_shown)
        return Suspicion([*causes, *fields.values()], tuple(fields)) if causes or fields else None

    def accept(self) -> None:
        """Queue the changes, and make this pass the base of the next comparison."""
        run, number = self._db.execute, self._number
        queue = "INSERT INTO changes (change, fields, previous) SELECT ?,"
        run(
            f"{queue} fields, NULL FROM seen_items WHERE rowid IN new ORDER BY url, rowid",
            [rules.NEW],
        )
        run(
            f"{queue} now.fields, old.fields FROM changed JOIN seen_items now ON now.rowid = seen "
            "JOIN known_items old ON old.rowid = known ORDER BY now.url, now.rowid",
            [rules.CHANGED],
        )
        run(
            f"{queue} fields, NULL FROM known_items "
            "WHERE rowid IN (SELECT id FROM unseen WHERE fate = 'gone') ORDER BY url, rowid",
            [rules.GONE],
        )
        self._note_what_the_base_lacks()
        run(f"DELETE FROM known_items WHERE rowid IN {_REPLACED}")
        run(
            "INSERT OR REPLACE INTO known_items SELECT * FROM seen_items seen "
            "WHERE page NOT IN stand_ins AND NOT EXISTS (SELECT 1 FROM known_items WHERE "
            "key = seen.key AND digest = seen.digest AND (url, page, callback, fields, copies, "
            "place) = (seen.url, seen.page, seen.callback, seen.fields, seen.copies, seen.place))"
        )
        run("DELETE FROM partial_groups WHERE pass < ? AND key NOT IN shielded", [number])
        self._evidence.keep(is_whole=self._is_whole)
        self._evidence.awaited.keep(has_kept_items=bool(self._count("unseen WHERE fate = 'kept'")))

    def _shield(self) -> set[str]:
        """Note the keys that unread pages gave. Return the callbacks of those that gave several."""
        listings = set()
        for callback, keys in self._db.execute(
            f"SELECT callback, keys FROM pages WHERE page IN {UNREAD}"
        ):
            each = [(key,) for key in rules.split_keys(keys)]
            self._db.executemany("INSERT OR IGNORE INTO shielded VALUES (?)", each)
            if len(each) > 1:
                listings.add(callback)
        if self._evidence.awaited:  # it may be any listing
            query = f"SELECT DISTINCT callback FROM pages WHERE {_GAVE_SEVERAL}"
            listings.update(callback for (callback,) in self._db.execute(query))
        return listings

    def _find_new_and_changed(self) -> None:
        """Where the base is known to lack items, those that turn up join it without a row."""
        partial = "(SELECT key FROM partial_groups WHERE key IN (SELECT key FROM known_items))"
        unknown = f"fresh WHERE id NOT IN (SELECT seen FROM pairs) AND key NOT IN {partial}"
        # An entry of a page that was not watched may have moved to any other listing since.
        self._db.execute(
            f"INSERT INTO joined SELECT id FROM {unknown} AND (page IN unwatched_pages "
            f"OR ? AND page IN (SELECT page FROM pages WHERE {_GAVE_SEVERAL}))",
            [self._count(f"unwatched_pages WHERE page IN {pages_judged(Verdict.READ)}")],
        )
        self._db.execute(f"INSERT INTO new SELECT id FROM {unknown} AND id NOT IN joined")
        self._db.execute(
            "INSERT INTO changed SELECT known, seen FROM pairs JOIN seen_items now "
            "ON now.rowid = seen JOIN known_items old ON old.rowid = known "
            f"WHERE now.key NOT IN {partial} AND differ(old.fields, now.fields)"
        )

    def _decide_on_the_unseen(self, listings: Collection[str]) -> None:
        """An item may have moved to an unread listing of its callback, and so may its link."""
        self._db.execute(
            "INSERT INTO unseen SELECT id, item.page, CASE "
            f"WHEN item.page IN {pages_judged(Verdict.AVOIDED)} THEN 'avoided' "
            f"WHEN ? AND item.key NOT IN shielded AND item.page NOT IN {UNREAD} "
            "AND (NOT ? OR item.page IN (SELECT page FROM verdicts)) "
            f"AND callback NOT IN ({','.join('?' * len(listings))}) THEN 'gone' ELSE 'kept' END "
            "FROM missing JOIN known_items item ON item.rowid = id "
            "WHERE id NOT IN (SELECT known FROM pairs)",
            [self._is_whole, self._evidence.lacks_a_list, *listings],
        )

    def _note_what_the_base_lacks(self) -> None:
        """`Changes` may have been turned on in the middle of the first pass that it compares."""
        run, read = self._db.execute, pages_judged(Verdict.READ, Verdict.CONFIRMED)
        run(f"DELETE FROM unwatched_pages WHERE page IN {read}")
        if not (self._is_watched or self._count("known_items")) and self._count("seen_items"):
            run(
                "INSERT OR IGNORE INTO unwatched_pages SELECT page FROM answered "
                f"WHERE page IN {UNREAD}"
            )

    def _rekeyed(self) -> str | None:
        """A query for the known items that were seen just so, but under another key."""
        query = (
            "SELECT rowid FROM known_items WHERE rowid IN (SELECT id FROM unseen) AND (digest, "
            "fields) IN (SELECT digest, fields FROM seen_items WHERE rowid IN new)"
        )
        return query if self._count("unseen") and self._count(f"({query})") else None

    def _examples(self, known_ids: str) -> str:
        query = f"SELECT DISTINCT url FROM known_items WHERE rowid IN ({known_ids}) ORDER BY 1"
        found = self._db.execute(f"{query} LIMIT {EXAMPLES}")
        return f", as at {', '.join(url for (url,) in found)}"

    def _count(self, rows: str) -> int:
        return int(self._db.execute(f"SELECT count(*) FROM {rows}").fetchone()[0])


def _differ(ignore: Collection[str], old: str, new: str) -> bool:
    return bool(rules.previous_values(rules.decoded(old), rules.decoded(new), ignore))
