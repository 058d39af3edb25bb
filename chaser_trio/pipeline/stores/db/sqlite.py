"""Columns in SQLite, which hold any value, and lose their type if it would convert one."""

import re
from datetime import date, time
from decimal import Decimal

from chaser_trio.items.storable import JsonValue
from chaser_trio.pipeline.stores.db import columns
from chaser_trio.pipeline.stores.db.columns import DATE, DECIMAL, MOMENTS
from chaser_trio.pipeline.stores.db.schema import Schema
from chaser_trio.pipeline.stores.db.values import (
    EXACT_PREFIX,
    EXACT_TYPE,
    Value,
    is_sqlite_number,
    nearest_number,
    sortable_text,
    text_of,
)

_NUMBER = re.compile(r"\s*[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?\s*", re.ASCII)
_SPELLINGS = {"JSONB": "JSON"}


class SqliteSchema(Schema):
    """The columns of a SQLite table."""

    placeholder = "?"
    _row_id_type = "INTEGER"

    def add_column(self, column: str, sql_type: str) -> None:
        """Add a column that the table lacks and, for decimals, one for their digits."""
        super().add_column(column, _SPELLINGS.get(sql_type, sql_type))
        if sql_type == DECIMAL:
            self._add_digits(column)

    def as_key(self, value: Value) -> Value:
        """Two long decimals may have the same nearest number, so such a key is text."""
        is_long = isinstance(value, Decimal) and not is_sqlite_number(value)
        return text_of(value) if is_long else value

    def loss(self, column: str, value: Value) -> str | None:
        """What the column would do to a value that it cannot hold as it is."""
        return f"would round the integer {value}" if self._would_round(column, value) else None

    def cells(self, column: str, value: Value) -> dict[str, JsonValue]:
        """What to write for a value, by column."""
        if not self._has_digits(column):
            return {column: self._cell(column, value)}
        if isinstance(value, Decimal):
            return {column: nearest_number(value), EXACT_PREFIX + column: str(value)}
        return {column: self._cell(column, value), EXACT_PREFIX + column: None}

    def _cell(self, column: str, value: Value) -> JsonValue:
        if value is None or (isinstance(value, int) and not columns.is_huge(value)):
            return value
        if self._affinity(column) != "TEXT":  # there, SQLite would cut a float to 15 digits
            if isinstance(value, float):
                return value
            if isinstance(value, date | time) and self._is_own(column):
                return sortable_text(value)
        return text_of(value)

    def _read_types(self) -> dict[str, str]:
        found = self.run("SELECT name, upper(type) FROM pragma_table_xinfo(?)", (self._name,))
        return {row[0]: row[1] for row in found}

    def _affinity(self, column: str) -> str:
        return columns.sqlite_affinity(self.types[column])

    def _is_own(self, column: str) -> bool:
        """In a user's table, the store's columns are known by what users do not write in SQLite."""
        is_spelt_out = self.types[column] in MOMENTS and self.types[column] != DATE
        return self._is_own_table or is_spelt_out or self._has_digits(column)

    def _has_digits(self, column: str) -> bool:
        return self.types.get(EXACT_PREFIX + column) == EXACT_TYPE

    def _add_digits(self, column: str) -> None:
        if EXACT_PREFIX + column not in self.types:
            self.add_column(EXACT_PREFIX + column, EXACT_TYPE)

    def _widen(self, column: str, values: list[Value]) -> None:
        if not self._is_own(column) or self._affinity(column) in ("TEXT", "BLOB"):
            return
        if any(isinstance(each, Decimal) for each in values):
            self._add_digits(column)
        if any(self._would_convert(column, each) for each in values):
            self._change_type(column, "")

    def _would_convert(self, column: str, value: Value) -> bool:
        """A numeric column makes a number of text that looks like one."""
        if isinstance(value, str):
            return bool(_NUMBER.fullmatch(value))
        return self._would_round(column, value)

    def _would_round(self, column: str, value: Value) -> bool:
        if not isinstance(value, int):
            return False
        if (affinity := self._affinity(column)) == "REAL":
            return columns.is_rounded(value, "d")
        return affinity in ("INTEGER", "NUMERIC") and columns.is_huge(value)

    def _change_type(self, column: str, sql_type: str) -> None:
        """Copy the column to a new one, which moves it to the end. No type converts nothing."""
        name, alter = self.quote(column), f"ALTER TABLE {self.table}"
        declared = _SPELLINGS.get(sql_type, sql_type)
        if self._try_statements(
            f"DROP INDEX IF EXISTS {self.quote(self.key_index)}",
            f"{alter} ADD COLUMN _retyped {declared}",
            f"UPDATE {self.table} SET _retyped = {name}",
            f"{alter} DROP COLUMN {name}",
            f"{alter} RENAME COLUMN _retyped TO {name}",
        ):
            self.types[column] = declared
