"""The passes of a state file. All of it blocks, and runs within the state's open transaction.

A pass *ends* when no page is left, and its items are compared then. It is *finished* once its
changes are written and its outputs are closed. Only then may the next begin, so the run after a
kill always completes the pass that was killed. A pending request makes a pass unfinished again,
unless the pass was *cut short*: ended on purpose, with what it had read when it reached a limit.
"""

import json
import sqlite3
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from datetime import date
from functools import cache, partial

import msgspec

from chaser_trio.config import CrawlConfig
from chaser_trio.extract.templates.mend import Mend
from chaser_trio.items.storable import JsonValue
from chaser_trio.passes import comparison, copies, keys, rules, upgrades
from chaser_trio.passes.at_hand import PagesAtHand
from chaser_trio.passes.rules import Change, KeyFields, PageReport, Pass
from chaser_trio.policy.outcome import CALLBACK_ERROR
from chaser_trio.state.reader import StateReader
from chaser_trio.state.sqlite import schema
from chaser_trio.state.sqlite.reader import SqliteReader
from chaser_trio.state.store import Progress

_PENDING = "EXISTS (SELECT 1 FROM urls WHERE state = 'pending')"
_HELD = "(SELECT count(*) FROM held)"
_UNWRITTEN = "EXISTS (SELECT 1 FROM changes)"
_UNSUSPECTED = "suspicion = '', lost_fields = '[]', mends = '[]'"
_TALLY = "SELECT total(state = 'done'), total(state = 'failed') FROM urls"


class PassProgress(Progress, frozen=True, kw_only=True):
    """The progress of a pipeline that has `Changes`."""

    reports: Sequence[PageReport]
    changes_written: int  # so many leave the front of their queue


async def passes_of(reader: StateReader) -> list[Pass]:
    """The oldest first. A Redis state records none."""
    return await reader.ask(list_passes) if isinstance(reader, SqliteReader) else []


def list_passes(db: sqlite3.Connection) -> list[Pass]:
    """The oldest first. A file of format 1 records none."""
    if schema.format_of(db) < 2:
        return []
    lost = "lost_fields, mends" if schema.format_of(db) > 2 else "'[]', '[]'"
    rows = db.execute(
        f"SELECT number, day, finished, pages, failures, changes, suspicion, {lost} "
        "FROM passes ORDER BY 1"
    )
    return [
        Pass(
            number=number,
            day=day,
            finished=bool(finished),
            pages=pages,
            failures=failures,
            changes=json.loads(changes),
            suspicion=suspicion,
            lost_fields=tuple(json.loads(lost_fields)),
            mends=msgspec.json.decode(mends, type=tuple[Mend, ...]),
        )
        for number, day, finished, pages, failures, changes, suspicion, lost_fields, mends in rows
    ]


def give_up_pass(db: sqlite3.Connection) -> bool:
    """If there is a base to keep, commit that the next pass may begin without the latest."""
    if not db.execute("SELECT 1 FROM known_items").fetchone():
        return False
    db.execute("UPDATE passes SET finished = 1")
    db.execute("DELETE FROM held")
    db.commit()
    return True


class Ledger:
    """Keeps the record of the latest pass, for one run."""

    def __init__(self, db: sqlite3.Connection, config: CrawlConfig, pages: PagesAtHand) -> None:
        self._db, self._config, self._pages = db, config, pages
        (self._number,) = db.execute("SELECT coalesce(max(number), 0) FROM passes").fetchone()

    def latest(self) -> Pass:
        """The pass that this run works on."""
        return list_passes(self._db)[-1]

    def begin_run(self, *, was_killed: bool) -> None:
        """Carry on with the latest pass, or begin the next."""
        if not self._number:
            self._add_first(was_killed=was_killed)
        latest, settings = self.latest(), self._config.settings
        is_released = latest.suspicion and settings.accept_changes and self._config.compares
        if settings.recrawl and latest.finished and not is_released:
            self._begin_next()
        if self._config.compares:
            key = self._config.key_fields
            keys.use_key(self._db, KeyFields(*key) if key else None)
        if not self._config.ends_pass:
            self._update("cut_short = 0")
        elif not self._is("ended"):
            self._cut_short()

    def earlier_stages(self) -> dict[str, JsonValue]:
        """The last checkpoint of each stage that any pass before this one had."""
        rows = self._db.execute("SELECT name, value FROM meta WHERE name GLOB 'earlier stage *'")
        return {name.removeprefix("earlier stage "): json.loads(value)[0] for name, value in rows}

    def end(self, ignore: Collection[str]) -> Pass:
        """No page is left: count them, and compare the items unless that has been done."""
        latest = self.latest()
        if not self._is("ended"):
            self._update(f"ended = 1, (pages, failures) = ({_TALLY})")
        elif not latest.suspicion:
            return latest
        if self._config.compares:
            self._compare(ignore, earlier=latest.changes if self._is("accepted") else {})
        return self.latest()

    def has_broken_callbacks(self) -> bool:
        """Whether several pages that gave items now raise, as when a model refuses a None."""
        raised = f"SELECT coalesce(url, key) FROM urls WHERE reason = '{CALLBACK_ERROR}'"
        count = f"(SELECT count(*) FROM known_items WHERE url IN ({raised}))"
        return self._is(
            f"finished AND EXISTS ({raised}) AND {count} >= {rules.FEWEST_FOR_SUSPICION}"
        )

    def propose_mends(self) -> list[Mend] | None:
        """Find and commit them, after the last checkpoint of a pass. See `propose`."""
        from chaser_trio.passes.mends import propose

        mends = propose(self._db, self._config, self._pages)
        self._update("mends = ?", msgspec.json.encode(mends or []).decode())
        self._db.commit()
        return mends

    def changes(self, count: int, after: int) -> list[Change]:
        """The next to be written. The first `after` are written, though not yet committed."""
        rows = self._db.execute(
            "SELECT id, change, fields, previous FROM changes "
            "WHERE id >= (SELECT min(id) FROM changes) + ? ORDER BY id LIMIT ?",
            (after, count),
        )
        batch, room = [], self._config.bounds.change_bytes_per_batch
        with closing(rows):
            while room > 0 and (row := rows.fetchone()):
                batch.append(change := Change(*row))
                room -= len(change.fields) + len(change.previous or "")
        return batch

    def note(self, progress: Progress | None) -> None:
        """Take in the pipeline's progress, just before a commit."""
        if self._is(f"{_PENDING} AND NOT cut_short"):
            unwatched = "unwatched" if self._config.compares else "1"
            self._update(f"ended = 0, finished = 0, {_UNSUSPECTED}, unwatched = {unwatched}")
        if isinstance(progress, PassProgress):
            comparison.record(self._db, self._number, progress.reports)
            copies.record(self._db, self._number, progress.reports)
            sources = [report.source for report in progress.reports]
            upgrades.record(self._db, self._number, sources, self._config.clock(), self._pages)
            self._db.execute(
                "DELETE FROM changes WHERE id < (SELECT min(id) FROM changes) + ?",
                [progress.changes_written],
            )
        if not (progress and progress.closed):
            return
        if self._is(f"ended AND NOT finished AND {_HELD} <= {progress.release}"):
            self._update(
                f"finished = NOT {_UNWRITTEN}" if self._config.compares else "finished = 1"
            )

    def _add_first(self, *, was_killed: bool) -> None:
        """What a file of format 1 holds is its first pass."""
        (began,) = self._db.execute("SELECT added FROM urls ORDER BY id").fetchone() or (None,)
        self._add(began or self._config.clock())
        if began:
            self._update("unwatched = 1")
            if not (was_killed or self._is(f"{_PENDING} OR {_HELD}")):
                self._update(f"ended = 1, finished = 1, (pages, failures) = ({_TALLY})")

    def _cut_short(self) -> None:
        """Items beyond `max_items` are let go, so their pages count as unread."""
        self._db.execute(
            "INSERT INTO pages SELECT DISTINCT ?, json_extract(item, '$[3]'), '', x'', x'', 1 "
            "FROM held WHERE json_extract(item, '$[3]') NOTNULL",
            [self._number],
        )
        self._db.execute("DELETE FROM held")
        self._update("cut_short = 1")

    def _begin_next(self) -> None:
        """Forget what was crawled, and the logins. Cookies, hosts' pace and files stay."""
        for table in ("requests", "parents", "packs", "claims", "seen_items"):
            self._db.execute(f"DELETE FROM {table}")
        self._db.execute("DELETE FROM records WHERE kind IN ('quota', 'robots', 'session')")
        self._db.execute(
            "UPDATE OR REPLACE meta SET name = 'earlier ' || name WHERE name GLOB 'stage *'"
        )
        if not self._is("accepted"):
            self._db.execute("DELETE FROM pages WHERE pass = ?", [self._number])
        upgrades.forget_old_readings(self._db)
        copies.forget_old(self._db)
        self._add(self._config.clock())

    def _add(self, began: float) -> None:
        self._number += 1
        day = date.fromtimestamp(began).isoformat()
        self._db.execute("INSERT INTO passes (number, day) VALUES (?, ?)", (self._number, day))

    def _compare(self, ignore: Collection[str], earlier: Mapping[str, int]) -> None:
        self._db.execute("SAVEPOINT base")
        compare = partial(
            comparison.Comparison,
            self._db,
            self._number,
            ignore,
            text_field=self._config.text_field,
            is_watched=not self._is("unwatched"),
            is_cut_short=self._is("cut_short"),
        )
        unread = cache(lambda: compare(believes_all=False).unread_pages())  # seldom needed
        twins = copies.PageCopies(self._db, self._number, ignore, lambda page: page in unread())
        repeated = twins.take_out()
        reread = upgrades.update_base(self._db, self._number, ignore, self._pages)
        seldom = {rules.REREAD: reread + earlier.get(rules.REREAD, 0), rules.COPIES: repeated}
        compared = compare(believes_all=False)
        suspicion = compared.suspicion(self._pages.is_shown)
        if suspicion and self._config.settings.accept_changes:
            compared, suspicion = compare(believes_all=True), None
        counts = compared.counts() | {kind: count for kind, count in seldom.items() if count}
        if suspicion:
            self._db.execute("ROLLBACK TO base")
        self._db.execute("RELEASE base")
        for kind in (rules.NEW, rules.CHANGED, rules.GONE):
            counts[kind] += earlier.get(kind, 0)
        counts[rules.UNCHANGED] -= earlier.get(rules.NEW, 0) + earlier.get(rules.CHANGED, 0)
        counts[rules.UNCHANGED] = max(counts[rules.UNCHANGED], 0)
        self._update("changes = ?", json.dumps(counts))
        if suspicion:
            causes, fields = "; ".join(suspicion.causes), json.dumps(suspicion.lost_fields)
            self._update("suspicion = ?, lost_fields = ?", causes, fields)
        else:
            compared.accept()
            self._update(f"accepted = 1, finished = 0, {_UNSUSPECTED}")

    def _is(self, condition: str) -> bool:
        query = f"SELECT {condition} FROM passes WHERE number = ?"
        return bool(self._db.execute(query, [self._number]).fetchone()[0])

    def _update(self, assignments: str, *values: str) -> None:
        query = f"UPDATE passes SET {assignments} WHERE number = ?"
        self._db.execute(query, [*values, self._number])
