"""A job's ended passes with their changes, in one SQLite file of bounded size. All of it blocks.

An item's values over time are read from those changes, so an unchanged item costs nothing.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from chaser_trio.api.items import MAX_PAGE_BYTES, Rows
from chaser_trio.api.models import ItemState, JsonObject, PassPage, PassView
from chaser_trio.passes.rules import NEW
from chaser_trio.pipeline.changes import CHANGE, PREVIOUS
from chaser_trio.state.sqlite.statefile import translated

MOST_PASSES = 1_000
MOST_BYTES = 32 << 20  # of rows; those of the latest pass that has any are kept whatever their size

_TABLES = """
CREATE TABLE IF NOT EXISTS passes (
    number INTEGER PRIMARY KEY, view TEXT,
    rows INTEGER, bytes INTEGER  -- of its changes; `rows` is null once they have been let go
);
CREATE TABLE IF NOT EXISTS changes (
    pass INTEGER, place INTEGER, row BLOB, PRIMARY KEY (pass, place)
);
"""
_PAST_THE_BUDGET = """
SELECT max(number) FROM (
    SELECT number, bytes, sum(bytes) OVER (ORDER BY number DESC) AS since FROM passes WHERE bytes
) WHERE since > ? AND since > bytes
"""


class History:
    """The file is open only during a call, so an idle job holds nothing."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def add(self, view: PassView, changes: Iterable[bytes]) -> None:
        """Record a pass, in place of what was known of it, and let the oldest go."""
        with translated(self._path), closing(self._connect("rwc")) as db, db:
            db.executescript(_TABLES)
            run, number = db.execute, view.number
            run("DELETE FROM changes WHERE pass = ?", [number])
            rows = ((number, place, row) for place, row in enumerate(changes))
            db.executemany("INSERT INTO changes VALUES (?, ?, ?)", rows)
            run(
                "INSERT OR REPLACE INTO passes SELECT ?1, ?2, count(*), total(length(row)) "
                "FROM changes WHERE pass = ?1",
                (number, view.model_dump_json()),
            )
            (emptied,) = run(_PAST_THE_BUDGET, [MOST_BYTES]).fetchone()
            run("DELETE FROM passes WHERE number <= ?", [number - MOST_PASSES])
            run("UPDATE passes SET rows = NULL, bytes = 0 WHERE number <= ? AND rows", [emptied])
            run("DELETE FROM changes WHERE pass <= ?", [max(emptied or 0, number - MOST_PASSES)])

    def passes(self, offset: int, limit: int) -> PassPage:
        """The newest first."""
        with self._reading() as db:
            (total,) = db.execute("SELECT count(*) FROM passes").fetchone()
            query = "SELECT view, rows NOTNULL FROM passes ORDER BY number DESC LIMIT ? OFFSET ?"
            views = [
                PassView.model_validate_json(view).model_copy(update={"has_rows": bool(has_rows)})
                for view, has_rows in db.execute(query, (limit, min(offset, total)))
            ]
        return PassPage(passes=views, total=total)

    def changes(self, number: int) -> Rows | None:
        """None if they are not kept."""
        with self._reading() as db:
            found = db.execute("SELECT rows FROM passes WHERE number = ?", [number]).fetchone()
        return _Changes(self, number, found[0]) if found and found[0] is not None else None

    def of_item(self, key: Mapping[str, object], current: Rows) -> list[ItemState]:
        """How the item stood at first, and after each change. `current` has the items on show."""
        with self._reading() as db:
            query = "SELECT view FROM passes WHERE rows NOTNULL AND number > (SELECT coalesce("
            query += "max(number), 0) FROM passes WHERE rows ISNULL) ORDER BY number"
            views = [PassView.model_validate_json(view) for (view,) in db.execute(query)]
            ends = {view.number: view.ended for view in views}
            found = db.execute("SELECT pass, row FROM changes ORDER BY pass, place")
            changes = [(n, row) for n, line in found if n in ends and (row := _if_of(key, line))]
        states = [
            ItemState(number=number, time=ends[number], change=row[CHANGE], item=_fields(row))
            for number, row in changes
        ]
        if not changes:
            first = next(filter(None, (_if_of(key, line) for line in current.lines())), None)
        elif (row := changes[0][1])[CHANGE] != NEW:
            first = _fields(row) | (row[PREVIOUS] or {})
        else:
            return states
        since = next((view for view in views if view.outcome in ("good", None)), None)
        if not (first and since) or (states and since.number >= states[0].number):
            return states
        return [ItemState(number=since.number, time=since.ended, change=None, item=first), *states]

    def read(self, number: int, offset: int, limit: int) -> list[bytes]:
        """Rows of a pass's changes, as `Rows.read` gives them."""
        lines, size = list[bytes](), 0
        query = "SELECT row FROM changes WHERE pass = ? AND place >= ? ORDER BY place LIMIT ?"
        with self._reading() as db:
            for (line,) in db.execute(query, (number, offset, limit)):
                if (size := size + len(line)) > MAX_PAGE_BYTES and lines:
                    break
                lines.append(line)
        return lines

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        """A job none of whose passes has ended has no file, or one with no tables yet."""
        with translated(self._path):
            db = self._connect("rw") if self._path.exists() else sqlite3.connect(":memory:")
            with closing(db):
                db.executescript(_TABLES)
                yield db

    def _connect(self, mode: str) -> sqlite3.Connection:
        return sqlite3.connect(
            f"{self._path.absolute().as_uri()}?mode={mode}", timeout=60, uri=True
        )


class _Changes(Rows):
    def __init__(self, history: History, number: int, total: int) -> None:
        self._history, self._number, self.total = history, number, total

    def read(self, offset: int, limit: int) -> list[bytes]:
        return self._history.read(self._number, min(offset, self.total), limit)


def _if_of(key: Mapping[str, object], line: bytes) -> JsonObject | None:
    row: JsonObject = json.loads(line)
    return row if all(row.get(name) == value for name, value in key.items()) else None


def _fields(row: JsonObject) -> JsonObject:
    return {name: value for name, value in row.items() if name not in (CHANGE, PREVIOUS)}
