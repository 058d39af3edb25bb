"""A table's columns as one transaction sees them: added and changed to suit the values that come.

The store changes only the types that it chose itself. No integer is rounded: where a column cannot
be changed to hold one, the row is rejected. `sqlite.py` and `postgres.py` say how each database
does that.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError

from chaser_trio.items.storable import JsonValue
from chaser_trio.pipeline.stores.db import columns
from chaser_trio.pipeline.stores.db.columns import ROW_ID, TEXT
from chaser_trio.pipeline.stores.db.values import Value

Parameters: TypeAlias = tuple[JsonValue, ...]


class Schema:
    """The columns of one table, in one transaction."""

    placeholder: str
    _row_id_type: str

    def __init__(self, connection: sa.Connection, name: str, key: tuple[str, ...]) -> None:
        self._connection = connection
        self._name = name
        self.quote = connection.dialect.identifier_preparer.quote_identifier
        self.table = self.quote(name)
        self.key_index = f"{name}_{columns.short_hash(repr(key))}"
        self.types = self._read_types()

    @property
    def _is_own_table(self) -> bool:
        return ROW_ID in self.types

    def create(self) -> None:
        """Make the table, with only its primary key."""
        self.run(f"CREATE TABLE {self.table} ({ROW_ID} {self._row_id_type} PRIMARY KEY)")
        self.types[ROW_ID] = "BIGINT"

    def fit(self, field: str, values: list[Value], model: type) -> str | None:
        """The column for a field, made ready for these values. None if there is no room for it."""
        column = columns.column_name(field, self.types, encodable=self.can_encode(field))
        types = set(filter(None, map(columns.value_type, values)))
        if column not in self.types:
            if len(self.types) >= columns.MAX_COLUMNS:
                return None
            types = types or {columns.declared_type(model, field)}
            self.add_column(column, columns.common_type(types))
        elif self._is_text_for_want_of_values(column, wanted := columns.common_type(types)):
            self._change_type(column, wanted)
        self._widen(column, values)
        return column

    def add_column(self, column: str, sql_type: str) -> None:
        """Add a column that the table lacks."""
        self.run(f"ALTER TABLE {self.table} ADD COLUMN {self.quote(column)} {sql_type}")
        self.types[column] = sql_type

    def can_encode(self, text: str) -> bool:
        """Whether the database's encoding has every character of a text."""
        return True

    def as_key(self, value: Value) -> Value:
        """A value in a form that the unique index tells from every other."""
        return value

    def loss(self, column: str, value: Value) -> str | None:
        """What the column would do to a value that it cannot hold as it is."""
        raise NotImplementedError

    def cells(self, column: str, value: Value) -> dict[str, JsonValue]:
        """What to write for a value, by column."""
        raise NotImplementedError

    def run(
        self, statement: str, values: Parameters | Sequence[Parameters] = ()
    ) -> sa.CursorResult[*tuple[str, ...]]:
        """Run a statement, once for each tuple if there are several."""
        return self._connection.exec_driver_sql(statement, values)

    @contextmanager
    def rehearsal(self) -> Iterator[None]:
        """Undo the statements that run inside, which only show whether the database takes them."""
        with self._connection.begin_nested() as savepoint:
            yield
            savepoint.rollback()

    def _read_types(self) -> dict[str, str]:
        raise NotImplementedError

    def _widen(self, column: str, values: list[Value]) -> None:
        """Make a column hold these values too, if its type is the store's to change."""
        raise NotImplementedError

    def _change_type(self, column: str, sql_type: str) -> None:
        """Give a column another type. A view or the like may forbid it: then it stays."""
        raise NotImplementedError

    def _is_text_for_want_of_values(self, column: str, wanted: str) -> bool:
        """A field that began as None would otherwise stay text for ever."""
        if not self._is_own_table or self.types[column] != TEXT or wanted == TEXT:
            return False
        return not self._any_row(f"{self.quote(column)} IS NOT NULL")

    def _any_row(self, condition: str) -> bool:
        return self.run(f"SELECT 1 FROM {self.table} WHERE {condition} LIMIT 1").first() is not None

    def _try_statements(self, *statements: str, values: Parameters = ()) -> bool:
        """Run all of the statements, or none if the database refuses one."""
        try:
            with self._connection.begin_nested():
                for statement in statements:
                    self.run(statement, values)
        except DBAPIError as error:
            if error.connection_invalidated:
                raise
            return False
        return True
