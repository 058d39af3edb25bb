"""A table's rows as one transaction sees them: added, updated and taken back."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

import sqlalchemy as sa
from sqlalchemy.exc import DataError, DBAPIError, IntegrityError

from chaser_trio.items.storable import JsonValue
from chaser_trio.pipeline.stores.db import columns
from chaser_trio.pipeline.stores.db.columns import BOOKKEEPING, CHECKPOINT, CRAWL, PAGE, Row
from chaser_trio.pipeline.stores.db.database import cause
from chaser_trio.pipeline.stores.db.postgres import PostgresSchema
from chaser_trio.pipeline.stores.db.schema import Parameters
from chaser_trio.pipeline.stores.db.sqlite import SqliteSchema
from chaser_trio.pipeline.stores.db.values import Value

# Beside bad data and broken constraints: a row or an index entry too large, a trigger's refusal,
# and a value for a generated column.
_ROW_FAULTS = {"54000", "P0001", "428C9"}


class Table:
    """One table in one transaction. A resume deletes rows by the column `undo_by`."""

    def __init__(
        self, connection: sa.Connection, name: str, undo_by: str, key: tuple[str, ...] = ()
    ) -> None:
        self._undo_by = undo_by
        self._connection = connection
        self._name = name
        self._key = key
        kind = SqliteSchema if connection.dialect.name == "sqlite" else PostgresSchema
        self.schema = schema = kind(connection, name, key)
        self._table, self._placeholder, self._run = schema.table, schema.placeholder, schema.run
        self._column_of: dict[str, str] = {}

    @property
    def exists(self) -> bool:
        """Whether the table has been created."""
        return bool(self.schema.types)

    def holds_rows_of(self, crawl: str) -> bool:
        """Whether that crawl wrote any row."""
        query = f"SELECT 1 FROM {self._table} WHERE {CRAWL} = {self._placeholder} LIMIT 1"
        return CRAWL in self.schema.types and self._run(query, (crawl,)).first() is not None

    def last_checkpoint(self, crawl: str) -> int:
        """The highest checkpoint that a row of that crawl is marked with, or 0."""
        if not BOOKKEEPING.keys() <= self.schema.types.keys():
            return 0
        query = f"SELECT max({CHECKPOINT}) FROM {self._table} WHERE {CRAWL} = {self._placeholder}"
        return int(self._run(query, (crawl,)).one()[0] or 0)

    def holds_other_rows(self, crawl: str | None) -> bool:
        """Whether any row is not that crawl's. With None, whether there is any."""
        where, values = self._others(crawl)
        query = f"SELECT 1 FROM {self._table} WHERE {where} LIMIT 1"
        return self.exists and self._run(query, values).first() is not None

    def delete_other_rows(self, crawl: str | None) -> None:
        """Delete the rows that are not that crawl's. With None, all of them."""
        if self.exists:
            where, values = self._others(crawl)
            self._run(f"DELETE FROM {self._table} WHERE {where}", values)

    def delete_after(self, crawl: str, checkpoint: int) -> None:
        """Delete the rows that a crawl inserted after a checkpoint."""
        self._delete_own(f"{CHECKPOINT} > {self._placeholder}", [(crawl, checkpoint)])

    def delete_pages(self, crawl: str, pages: set[str]) -> None:
        """Delete the rows that a crawl inserted for these pages."""
        where = f"{PAGE} = {self._placeholder} AND {CHECKPOINT} IS NOT NULL"
        labels = pages | set(map(columns.page_label, pages))  # format 1 has long keys whole
        self._delete_own(where, [(crawl, label) for label in labels])

    def add(self, rows: list[Row], crawl: str, checkpoint: int) -> list[tuple[Row, str]]:
        """Insert or update the rows. Returns those that the table would not take, and why."""
        rows = list(map(self._with_distinct_key, rows))
        self._fit_schema(rows)
        if self._try_insert(rows, crawl, checkpoint) is None:
            return []
        faults = [(row, self._try_insert([row], crawl, checkpoint)) for row in rows]
        return [(row, fault) for row, fault in faults if fault is not None]

    def _with_distinct_key(self, row: Row) -> Row:
        key = {field: self.schema.as_key(row.fields[field]) for field in self._key}
        return row._replace(fields=row.fields | key) if key else row

    def _try_insert(self, rows: list[Row], crawl: str, checkpoint: int) -> str | None:
        if not all(row.fields.keys() <= self._column_of.keys() for row in rows):
            return f"the table has reached its limit of {columns.MAX_COLUMNS} columns"
        for row in rows:
            for field, value in row.fields.items():
                if loss := self.schema.loss(self._column_of[field], value):
                    return f"the column {self._column_of[field]} {loss}"
        try:
            with self._connection.begin_nested():
                cells = (self._cells(row, crawl, checkpoint) for row in rows)
                for names, alike in groupby(cells, key=lambda each: list(each)):
                    values = [tuple(each.values()) for each in alike]
                    self._run(self._insert_statement(names), values)
        except DBAPIError as error:
            code = getattr(error.orig, "sqlstate", None)
            if isinstance(error, DataError | IntegrityError) or code in _ROW_FAULTS:
                return cause(error)
            raise
        return None

    def _cells(self, row: Row, crawl: str, checkpoint: int) -> dict[str, JsonValue]:
        page = columns.page_label(row.page)
        cells: dict[str, JsonValue] = {CRAWL: crawl, CHECKPOINT: checkpoint, PAGE: page}
        for field, value in row.fields.items():
            cells |= self.schema.cells(self._column_of[field], value)
        return cells

    def _insert_statement(self, names: list[str]) -> str:
        quote = self.schema.quote
        marks = ", ".join([self._placeholder] * len(names))
        insert = f"INSERT INTO {self._table} ({', '.join(map(quote, names))}) VALUES ({marks})"
        if not self._key:
            return insert
        # The row that is updated may be a committed one, so no resume may delete it.
        updates = [f"{CHECKPOINT} = NULL"]
        updates += [
            f"{quote(each)} = excluded.{quote(each)}" for each in names if each != CHECKPOINT
        ]
        return f"{insert} ON CONFLICT ({self._key_columns()}) DO UPDATE SET {', '.join(updates)}"

    def _fit_schema(self, rows: list[Row]) -> None:
        if not self.exists:
            self.schema.create()
        seen: dict[str, list[Value]] = defaultdict(list)
        models = {field: row.model for row in rows for field in row.fields}
        for row in rows:
            for field, value in row.fields.items():
                seen[field].append(value)
        for field in (*self._key, *seen):
            if column := self.schema.fit(field, seen[field], models[field]):
                self._column_of[field] = column
        for column, sql_type in BOOKKEEPING.items():
            if column not in self.schema.types:
                self.schema.add_column(column, sql_type)
        self._add_indexes()

    def _add_indexes(self) -> None:
        wanted = {f"{self._name}{self._undo_by}": ("INDEX", f"{CRAWL}, {self._undo_by}")}
        if self._key:
            wanted[self.schema.key_index] = "UNIQUE INDEX", self._key_columns()
        inspector = sa.inspect(self._connection)
        for name, (kind, indexed) in wanted.items():
            if not inspector.has_index(self._name, name):
                self._run(f"CREATE {kind} {self.schema.quote(name)} ON {self._table} ({indexed})")

    def _others(self, crawl: str | None) -> tuple[str, tuple[str, ...]]:
        if CRAWL not in self.schema.types or crawl is None:
            return "1 = 1", ()
        return f"{CRAWL} IS NULL OR {CRAWL} <> {self._placeholder}", (crawl,)

    def _delete_own(self, where: str, values: Sequence[Parameters]) -> None:
        if BOOKKEEPING.keys() <= self.schema.types.keys():
            self._run(
                f"DELETE FROM {self._table} WHERE {CRAWL} = {self._placeholder} AND {where}", values
            )

    def _key_columns(self) -> str:
        return ", ".join(self.schema.quote(self._column_of[field]) for field in self._key)
