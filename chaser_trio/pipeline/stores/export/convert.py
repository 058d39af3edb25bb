"""Copying the rows of one output to another, with no crawl."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain
from pathlib import Path
from uuid import uuid4

import anyio
from pydantic_core import from_json

from chaser_trio.errors import OutputError, SettingsError
from chaser_trio.pipeline.stage import Resume, Store
from chaser_trio.pipeline.stores.buffered import must_overwrite
from chaser_trio.pipeline.stores.db.columns import BOOKKEEPING, ROW_ID
from chaser_trio.pipeline.stores.db.values import EXACT_PREFIX, EXACT_TYPE, from_sqlite
from chaser_trio.pipeline.stores.export.formats import CHOICES, format_of, reading
from chaser_trio.pipeline.stores.export.rows import Row, Rows, Value, read_spool
from chaser_trio.pipeline.stores.export.store import ExportStore
from chaser_trio.pipeline.stores.output_names import SQLITE
from chaser_trio.runtime.tasks import call


def source_rows(path: Path, table: str) -> Rows:
    """The rows of an output or a spool. `table` is for SQLite."""
    read: Callable[[Path], Iterator[Row]]
    if path.suffix == ".spool":
        read = read_spool
    elif path.suffix.lower() in SQLITE:
        read = partial(_read_table, table=table)
    elif found := format_of(path.name):
        read = found.read
    else:
        raise SettingsError(f"cannot tell the format of {path}: it should end in .db, {CHOICES}")

    def rows() -> Iterator[Row]:
        with reading(path):
            yield from read(path)

    return rows


def copy_rows(rows: Rows, store: Store) -> None:
    """Give a store all of the rows. An `ExportStore` needs no spool for that. This blocks."""
    if not isinstance(store, ExportStore):
        for _ in rows():  # so that a damaged source leaves the output as it was
            pass
        anyio.run(_process, rows, store)
        return
    with closing(store._target()) as target:
        try:
            target.open()
        except OSError as error:
            raise OutputError(f"cannot write {store.name}: {error.strerror}") from error
        keeps = target.holds_data() and not must_overwrite(store.name, Resume(), store.if_exists)
        target.write(lambda: chain(target.rows() if keeps else (), rows()))


async def _process(rows: Rows, store: Store) -> None:
    try:
        await call(store.restore, Resume(crawl_id=uuid4().hex))
        for number, row in enumerate(rows(), 1):
            await call(store.begin_page, str(number), None)
            try:
                await call(store.process, row)
            except (TypeError, ValueError) as error:
                raise OutputError(f"cannot write row {number} to {store.name}: {error}") from error
        await store._end_run(succeeded=True)
    finally:
        await call(store.close)


def _read_table(path: Path, table: str) -> Iterator[Row]:
    """The rows, without the columns that a `DbStore` keeps for itself."""
    with closing(sqlite3.connect(f"{path.resolve(strict=True).as_uri()}?mode=ro", uri=True)) as db:
        types = dict(db.execute("SELECT name, upper(type) FROM pragma_table_xinfo(?)", (table,)))
        if not types:
            tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            known = ", ".join(name for (name,) in tables) or "none"
            raise ValueError(f"it has no table {table!r}; give --table (its tables: {known})")
        quoted = table.replace('"', '""')
        for values in db.execute(f'SELECT * FROM "{quoted}"'):
            cells = dict(zip(types, values, strict=True))
            yield {
                name: _column_value(cells[name], declared, cells.get(EXACT_PREFIX + name))
                for name, declared in types.items()
                if name != ROW_ID and name not in BOOKKEEPING and declared != EXACT_TYPE
            }


def _column_value(value: str | float | bytes | None, declared: str, digits: object) -> Value:
    if (typed := from_sqlite(value, declared, digits)) is not None:
        return typed
    if isinstance(value, bytes):
        return value.hex()
    if declared == "BOOLEAN" and value in (0, 1):
        return bool(value)
    if declared == "JSON" and isinstance(value, str) and value.startswith(("[", "{")):
        try:
            nested: Value = from_json(value)
        except ValueError:
            return value
        return nested
    return value
