"""Many rows in or out with each statement, since the thread must win back the interpreter lock
at each of SQLite's steps."""

import json
import sqlite3
from collections.abc import Sequence
from itertools import chain
from typing import Any

Row = tuple[str | int | float | None, ...]

LISTED = "(SELECT value FROM json_each(?))"  # for `IN`, with a JSON list as the parameter

_ROWS_PER_INSERT = (256, 16, 1)  # few sizes, so few statements are compiled and kept


def select(db: sqlite3.Connection, columns: str, source: str, *values: object) -> list[list[Any]]:
    """The rows of `SELECT columns FROM source`."""
    query = f"SELECT json_group_array(json_array({columns})) FROM (SELECT * FROM {source})"
    rows: list[list[Any]] = json.loads(db.execute(query, values).fetchone()[0])
    return rows


def insert(db: sqlite3.Connection, table: str, rows: Sequence[Row]) -> None:
    """Each row replaces any that has its primary key."""
    start = 0
    for size in _ROWS_PER_INSERT:
        while len(some := rows[start : start + size]) == size:
            places = f"({','.join('?' * len(some[0]))})"
            query = f"INSERT OR REPLACE INTO {table} VALUES {','.join([places] * size)}"
            db.execute(query, [*chain.from_iterable(some)])
            start += size
