"""Rows written exactly once.

Alone, a crawl marks each row with the checkpoint that will cover it, and a resume deletes those
marked beyond the committed one. Among several workers there is no such line, so a page's rows
replace whatever was written for that page before.

Rows that are to be overwritten are deleted in the transaction that writes the first new ones. Until
then the checkpoint says "old", so that a resume leaves them to `if_exists` again.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from uuid import uuid4

from pydantic_core import to_json
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from chaser_trio.errors import OutputError
from chaser_trio.pipeline.stage import Resume
from chaser_trio.pipeline.stores.buffered import (
    IfExists,
    Output,
    in_use,
    meet_added_rows,
    must_overwrite,
    warn_of_missing,
)
from chaser_trio.pipeline.stores.db.columns import CHECKPOINT, PAGE, Row
from chaser_trio.pipeline.stores.db.database import Database, cause
from chaser_trio.pipeline.stores.db.lock import PostgresLock, SqliteLock
from chaser_trio.pipeline.stores.db.table import Table
from chaser_trio.pipeline.stores.db.values import text_of
from chaser_trio.runtime.logs import Log


class DbOutput(Output[Row]):
    """A table of items, and beside it one for the rows that it rejects."""

    def __init__(self, database: Database, table: str, key: tuple[str, ...], name: str) -> None:
        self._database = database
        self._table = table
        self._rejected = f"{table}_rejected"
        self._key = key
        self._name = name
        self._engine = database.engine()
        self._lock: SqliteLock | PostgresLock | None = None
        self._overwrites = False  # and has yet to delete the old rows

    @property
    def keeps_old_data(self) -> bool:
        """Whether rows that are to be overwritten are still there. This blocks."""
        if not (self._overwrites and self._shared):
            return self._overwrites
        with self._reporting(), self._tables() as (items, _):  # another worker may have written
            return items.holds_other_rows(self._crawl)

    def restore(self, resume: Resume, if_exists: IfExists) -> None:
        """Delete this crawl's rows past the checkpoint, or apply `if_exists`."""
        self._crawl = resume.crawl_id
        self._shared = resume.worker is not None
        self._checkpoint = self._written = resume.state["checkpoint"] if resume.state else 0
        self._database.make_folder()
        owner = self._crawl if self._shared else uuid4().hex
        if file := self._database.file:
            self._lock = SqliteLock(file, self._table, owner)
        else:
            self._lock = PostgresLock(self._engine, self._table, owner)
        if file and not (self._checkpoint or file.exists()):
            self._hold_lock()  # connecting would leave an empty file after a run that fails
            return
        with self._reporting(), self._tables() as (items, rejected):
            if resume.state and not (resume.closed or self._shared):
                items.delete_after(self._crawl, self._checkpoint)
                rejected.delete_after(self._crawl, self._checkpoint)
            if resume.state is None or resume.state.get("old"):
                self._meet_old_rows(items, rejected, resume, if_exists)
            elif self._checkpoint and not items.exists:
                self._report_missing(resume)
            elif resume.closed and items.last_checkpoint(self._crawl) > self._checkpoint:
                meet_added_rows(self._name, resume, if_exists)

    def write(self, records: list[Row]) -> None:
        """Write the rows in one transaction."""
        self._written = self._checkpoint + 1
        rows = _without_repeated_pages(records) if self._shared else records
        with self._reporting():
            try:
                self._write(rows)
            except DBAPIError as error:
                # The server disconnects a worker that stalls. Writing a page again is idempotent.
                if not (self._shared and error.connection_invalidated):
                    raise
                self._write(rows)
        self._overwrites = False

    def checkpoint(self) -> dict[str, int]:
        """The number that the rows so far are marked with."""
        self._checkpoint = self._written
        return {"checkpoint": self._checkpoint} | ({"old": True} if self._overwrites else {})

    def succeeded(self) -> None:
        """Delete the old rows, if no new one came to do that."""
        file = self._database.file
        if self._overwrites or (file and not file.exists()):
            with self._reporting(), self._tables() as tables:
                self._give_way(*tables)
            self._overwrites = False

    def close(self) -> None:
        """Unlock the table, and close the connections."""
        if self._lock:
            self._lock.release()
        self._engine.dispose()

    def _meet_old_rows(
        self, items: Table, rejected: Table, resume: Resume, if_exists: IfExists
    ) -> None:
        if self._shared:  # the rows of this crawl's other workers are not old
            holds_old = items.holds_other_rows(self._crawl)
        elif resume.state is None:
            holds_old = items.holds_other_rows(None)
            # Old rows may bear this crawl's id, and no resume must take them for uncommitted ones.
            last = max(each.last_checkpoint(self._crawl) for each in (items, rejected))
            self._checkpoint = self._written = last
        else:  # a row that a key updated has no checkpoint, and stays after a kill
            holds_old = (
                items.holds_other_rows(self._crawl) or items.last_checkpoint(self._crawl) > 0
            )
        self._overwrites = holds_old and must_overwrite(self._name, resume, if_exists)
        if self._overwrites:
            with items.schema.rehearsal():  # a refusal must come before any output is emptied
                self._give_way(items, rejected)

    def _give_way(self, *tables: Table) -> None:
        if self._overwrites:
            for table in tables:
                table.delete_other_rows(self._crawl if self._shared else None)

    def _report_missing(self, resume: Resume) -> None:
        if not (resume.closed or self._shared):
            raise OutputError(
                f"{self._name} is gone since the crawl's last checkpoint: "
                "put it back, or start again with a new state"
            )
        warn_of_missing(self._name)

    def _hold_lock(self) -> None:
        if not (self._lock and self._lock.hold()):
            raise in_use(self._name)

    def _write(self, rows: list[Row]) -> None:
        with self._tables() as (items, rejected):
            self._give_way(items, rejected)
            if self._shared:
                pages = {row.page for row in rows}
                items.delete_pages(self._crawl, pages)
                rejected.delete_pages(self._crawl, pages)
            if faults := items.add(rows, self._crawl, self._written):
                notes = [_rejection(row, fault, rejected) for row, fault in faults]
                if lost := rejected.add(notes, self._crawl, self._written):
                    raise OutputError(f"cannot write the table {self._rejected}: {lost[0][1]}")
                Log().warning(
                    "rows rejected", count=len(faults), kept_in=self._rejected, error=faults[0][1]
                )

    @contextmanager
    def _tables(self) -> Iterator[tuple[Table, Table]]:
        self._hold_lock()
        with self._database.transaction(self._engine, self._table) as connection:
            undo_by = PAGE if self._shared else CHECKPOINT
            yield (
                Table(connection, self._table, undo_by, self._key),
                Table(connection, self._rejected, undo_by),
            )

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except SQLAlchemyError as error:
            raise OutputError(f"cannot write {self._name}: {cause(error)}") from error


def has_rows_of(crawl: str, database: Database, table: str) -> bool:
    """Whether a crawl has written to a table. This creates nothing, not even a SQLite file."""
    if database.file and not os.path.isfile(database.file):
        return False
    engine = database.engine()
    try:
        with database.transaction(engine, table) as connection:
            return Table(connection, table, CHECKPOINT).holds_rows_of(crawl)
    except SQLAlchemyError as error:
        raise OutputError(f"cannot write {database.name}: {cause(error)}") from error
    finally:
        engine.dispose()


def _rejection(row: Row, fault: str, table: Table) -> Row:
    """The row that records a rejected one. Characters that the database lacks are escaped."""
    item = to_json(row.fields).decode()
    if not table.schema.can_encode(item + fault):
        item = json.dumps(row.fields, default=text_of)
        fault = fault.encode("ascii", "backslashreplace").decode()
    return Row({"item": item, "error": fault}, page=row.page)


def _without_repeated_pages(rows: list[Row]) -> list[Row]:
    """Keep only the last rows of a page that was done twice, as after a lease expired."""
    pages: dict[str, list[Row]] = {}
    for row in rows:
        if row.number == 0:
            pages[row.page] = []
        pages[row.page].append(row)
    return [row for page in pages.values() for row in page]
