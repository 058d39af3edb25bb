"""A table as one transaction sees it: made, widened and filled to suit the rows that come.

No integer is rounded. A column of the store's own table is changed to hold it, and where that
cannot be done the row is rejected.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import TypeAlias

import sqlalchemy as sa
from sqlalchemy.exc import DataError, DBAPIError, IntegrityError

from chaser_trio.pipeline.stores.db import columns
from chaser_trio.pipeline.stores.db.columns import BOOKKEEPING, CHECKPOINT, CRAWL, PAGE, ROW_ID, Row
from chaser_trio.pipeline.stores.db.database import cause
from chaser_trio.pipeline.stores.encoding import as_text
from chaser_trio.storable import JsonValue

_Values: TypeAlias = tuple[JsonValue, ...]

# Beside bad data and broken constraints: a row or an index entry too large, a trigger's refusal,
# and a value for a generated column.
_ROW_FAULTS = {"54000", "P0001", "428C9"}
_NUMBER = re.compile(r"\s*[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?\s*", re.ASCII)
_POSTGRES_FLOATS = {"REAL": "f", columns.FLOAT: "d"}


class Table:
    """One table in one transaction. A resume deletes rows by the column `undo_by`."""

    def __init__(
        self, connection: sa.Connection, name: str, undo_by: str, key: tuple[str, ...] = ()
    ) -> None:
        self._undo_by = undo_by
        self._connection = connection
        self._name = name
        self._key = key
        self._key_label = columns.short_hash(repr(key))  # in the name of its index
        self._sqlite = connection.dialect.name == "sqlite"
        self._quote = connection.dialect.identifier_preparer.quote_identifier
        self._table = self._quote(name)
        self._placeholder = "?" if self._sqlite else "%s"
        self._types = self._read_types()
        self._column_of: dict[str, str] = {}

    @property
    def exists(self) -> bool:
        """Whether the table has been created."""
        return bool(self._types)

    def can_encode(self, text: str) -> bool:
        """Whether the database's encoding has every character of a text."""
        return (
            self._sqlite
            or text.isascii()
            or self._try_statements("SELECT %s::text", values=(text,))
        )

    def holds_rows_of(self, crawl: str) -> bool:
        """Whether that crawl wrote any row."""
        query = f"SELECT 1 FROM {self._table} WHERE {CRAWL} = {self._placeholder} LIMIT 1"
        return CRAWL in self._types and self._run(query, (crawl,)).first() is not None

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
        self._fit_schema(rows)
        if self._try_insert(rows, crawl, checkpoint) is None:
            return []
        faults = [(row, self._try_insert([row], crawl, checkpoint)) for row in rows]
        return [(row, fault) for row, fault in faults if fault is not None]

    def _try_insert(self, rows: list[Row], crawl: str, checkpoint: int) -> str | None:
        if not all(row.fields.keys() <= self._column_of.keys() for row in rows):
            return f"the table has reached its limit of {columns.MAX_COLUMNS} columns"
        for row in rows:
            for field, value in row.fields.items():
                if self._would_round(self._column_of[field], value):
                    return f"the column {self._column_of[field]} would round the integer {value}"
        try:
            with self._connection.begin_nested():
                for fields, alike in groupby(rows, key=lambda row: tuple(row.fields)):
                    values = [
                        (crawl, checkpoint, columns.page_label(row.page), *self._bound(row))
                        for row in alike
                    ]
                    self._run(self._insert_statement(fields), values)
        except DBAPIError as error:
            code = getattr(error.orig, "sqlstate", None)
            if isinstance(error, DataError | IntegrityError) or code in _ROW_FAULTS:
                return cause(error)
            raise
        return None

    def _insert_statement(self, fields: tuple[str, ...]) -> str:
        names = [*BOOKKEEPING, *self._quoted(fields)]
        marks = ", ".join([self._placeholder] * len(names))
        insert = f"INSERT INTO {self._table} ({', '.join(names)}) VALUES ({marks})"
        if not self._key:
            return insert
        # The row that is updated may be a committed one, so no resume may delete it.
        updates = [f"{CHECKPOINT} = NULL"]
        updates += [f"{each} = excluded.{each}" for each in names if each != CHECKPOINT]
        key = ", ".join(self._quoted(self._key))
        return f"{insert} ON CONFLICT ({key}) DO UPDATE SET {', '.join(updates)}"

    def _bound(self, row: Row) -> list[JsonValue]:
        return [
            value if self._binds_as_it_is(self._column_of[field], value) else as_text(value)
            for field, value in row.fields.items()
        ]

    def _binds_as_it_is(self, column: str, value: JsonValue) -> bool:
        """PostgreSQL is given text, to parse by the column's type. It would round a number."""
        if not self._sqlite:
            return value is None
        if isinstance(value, float):  # SQLite would make it text of 15 digits
            return self._affinity(column) != "TEXT"
        return value is None or (isinstance(value, int) and not columns.is_huge(value))

    def _affinity(self, column: str) -> str:
        return columns.sqlite_affinity(self._types[column])

    def _would_round(self, column: str, value: JsonValue) -> bool:
        if not isinstance(value, int):
            return False
        if not self._sqlite:
            float_format = _POSTGRES_FLOATS.get(self._types[column])
            return float_format is not None and columns.is_rounded(value, float_format)
        if (affinity := self._affinity(column)) == "REAL":
            return columns.is_rounded(value, "d")
        return affinity in ("INTEGER", "NUMERIC") and columns.is_huge(value)

    def _fit_schema(self, rows: list[Row]) -> None:
        if not self.exists:
            row_id = "INTEGER" if self._sqlite else "BIGINT GENERATED BY DEFAULT AS IDENTITY"
            self._run(f"CREATE TABLE {self._table} ({ROW_ID} {row_id} PRIMARY KEY)")
            self._types[ROW_ID] = "BIGINT"
        seen: dict[str, list[JsonValue]] = defaultdict(list)
        models = {field: row.model for row in rows for field in row.fields}
        for row in rows:
            for field, value in row.fields.items():
                seen[field].append(value)
        for field in (*self._key, *seen):
            self._fit_column(field, seen[field], models[field])
        for column, sql_type in BOOKKEEPING.items():
            if column not in self._types:
                self._add_column(column, sql_type)
        self._add_indexes()

    def _fit_column(self, field: str, values: list[JsonValue], model: type) -> None:
        column = columns.column_name(field, self._types, encodable=self.can_encode(field))
        types = set(filter(None, map(columns.value_type, values)))
        if column not in self._types:
            if len(self._types) >= columns.MAX_COLUMNS:
                return
            types = types or {columns.declared_type(model, field)}
            self._add_column(column, columns.common_type(types))
        elif ROW_ID in self._types and not self._sqlite:
            self._widen(column, types)
        elif ROW_ID in self._types and any(self._would_convert(column, each) for each in values):
            self._remove_type(column)
        self._column_of[field] = column

    def _add_column(self, column: str, sql_type: str) -> None:
        declared = "JSON" if self._sqlite and sql_type == "JSONB" else sql_type
        self._run(f"ALTER TABLE {self._table} ADD COLUMN {self._quote(column)} {declared}")
        self._types[column] = sql_type

    def _widen(self, column: str, types: set[str]) -> None:
        """Change a type that the store chose. A view or the like may forbid it: then it stays."""
        current = self._types[column]
        wider = columns.common_type({current, *types})
        if wider == current or current not in columns.TYPES.values():
            return
        name, limit = self._quote(column), columns.MAX_EXACT
        long_one = f"SELECT 1 FROM {self._table} WHERE {name} NOT BETWEEN -{limit} AND {limit}"
        if wider == columns.FLOAT and self._run(f"{long_one} LIMIT 1").first():
            wider = "TEXT"
        if self._try_statements(f"ALTER TABLE {self._table} ALTER {name} TYPE {wider}"):
            self._types[column] = wider

    def _would_convert(self, column: str, value: JsonValue) -> bool:
        """SQLite holds any value in any column, but makes a number of text that looks like one."""
        if isinstance(value, str) and self._affinity(column) not in ("TEXT", "BLOB"):
            return bool(_NUMBER.fullmatch(value))
        return self._would_round(column, value)

    def _remove_type(self, column: str) -> None:
        """Make a SQLite column untyped, so that it converts nothing. That moves it to the end."""
        name, alter = self._quote(column), f"ALTER TABLE {self._table}"
        if self._try_statements(
            f"DROP INDEX IF EXISTS {self._quote(f'{self._name}_{self._key_label}')}",
            f"{alter} ADD COLUMN _untyped",
            f"UPDATE {self._table} SET _untyped = {name}",
            f"{alter} DROP COLUMN {name}",
            f"{alter} RENAME COLUMN _untyped TO {name}",
        ):
            self._types[column] = ""

    def _try_statements(self, *statements: str, values: _Values = ()) -> bool:
        """Run all of the statements, or none if the database refuses one."""
        try:
            with self._connection.begin_nested():
                for statement in statements:
                    self._run(statement, values)
        except DBAPIError as error:
            if error.connection_invalidated:
                raise
            return False
        return True

    def _add_indexes(self) -> None:
        wanted = {self._undo_by.lstrip("_"): ("INDEX", [CRAWL, self._undo_by])}
        if self._key:
            wanted[self._key_label] = "UNIQUE INDEX", self._quoted(self._key)
        inspector = sa.inspect(self._connection)
        for label, (kind, indexed) in wanted.items():
            if not inspector.has_index(self._name, name := f"{self._name}_{label}"):
                self._run(
                    f"CREATE {kind} {self._quote(name)} ON {self._table} ({', '.join(indexed)})"
                )

    def _read_types(self) -> dict[str, str]:
        if self._sqlite:
            found = self._run("SELECT name, upper(type) FROM pragma_table_xinfo(?)", (self._name,))
        else:
            found = self._run(
                "SELECT attname, upper(format_type(atttypid, atttypmod)) FROM pg_attribute WHERE "
                "attrelid = to_regclass(quote_ident(%s)) AND attnum > 0 AND NOT attisdropped",
                (self._name,),
            )
        return {row[0]: row[1] for row in found}

    def _others(self, crawl: str | None) -> tuple[str, tuple[str, ...]]:
        if CRAWL not in self._types or crawl is None:
            return "1 = 1", ()
        return f"{CRAWL} IS NULL OR {CRAWL} <> {self._placeholder}", (crawl,)

    def _delete_own(self, where: str, values: Sequence[_Values]) -> None:
        if BOOKKEEPING.keys() <= self._types.keys():
            self._run(
                f"DELETE FROM {self._table} WHERE {CRAWL} = {self._placeholder} AND {where}", values
            )

    def _quoted(self, fields: tuple[str, ...]) -> list[str]:
        return [self._quote(self._column_of[field]) for field in fields]

    def _run(
        self, statement: str, values: _Values | Sequence[_Values] = ()
    ) -> sa.CursorResult[*tuple[str, ...]]:
        return self._connection.exec_driver_sql(statement, values)
