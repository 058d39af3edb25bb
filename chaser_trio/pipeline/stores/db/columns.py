"""The name and the type of the column that a field goes to."""

import hashlib
import re
import struct
from collections.abc import Mapping
from datetime import date, datetime, time
from decimal import Decimal
from functools import cache
from types import NoneType
from typing import NamedTuple

from chaser_trio.items.kinds import annotations_of, classes_in
from chaser_trio.pipeline.stores.db.values import EXACT_PREFIX, EXACT_TYPE, Value

MAX_COLUMNS = 1000
MAX_NAME_BYTES = 63  # PostgreSQL cuts longer names short
MAX_TABLE_NAME_BYTES = 43  # leaves room for the names made from it
MAX_PAGE_BYTES = 2000  # an entry of a PostgreSQL index holds 2,704
MAX_EXACT = 2**53  # a float holds every integer up to this one

# What wrote a row. A row whose checkpoint is NULL is never taken back.
CRAWL, CHECKPOINT, PAGE = "_crawl", "_checkpoint", "_page"
BOOKKEEPING = {CRAWL: "TEXT", CHECKPOINT: "BIGINT", PAGE: "TEXT"}
ROW_ID = "_row"  # only in a table that a store made

_RESERVED = {*BOOKKEEPING, ROW_ID, "tableoid", "xmin", "xmax", "cmin", "cmax", "ctid"}

# Types are spelt as PostgreSQL reports them.
TEXT, FLOAT, DECIMAL, DATE = "TEXT", "DOUBLE PRECISION", "NUMERIC", "DATE"
_TIMESTAMP, TIMESTAMP_TZ = "TIMESTAMP WITHOUT TIME ZONE", "TIMESTAMP WITH TIME ZONE"
_TIME, _TIME_TZ = "TIME WITHOUT TIME ZONE", "TIME WITH TIME ZONE"
MOMENTS = {DATE, _TIMESTAMP, TIMESTAMP_TZ, _TIME, _TIME_TZ}
_HUGE = "huge"  # an integer of more than 64 bits
_LONG = "long"  # an integer that fits BIGINT, and that a float might round
TYPES: dict[object, str] = {
    bool: "BOOLEAN",
    int: "BIGINT",
    float: FLOAT,
    Decimal: DECIMAL,
    date: DATE,
    list: "JSONB",
    dict: "JSONB",
}


class Row(NamedTuple):
    """An item's fields, with the class and the page that it came from."""

    fields: dict[str, Value]
    model: type = dict
    page: str = ""
    number: int = 0  # among its page's rows, from 0


def column_name(field: str, columns: Mapping[str, str], *, encodable: bool) -> str:
    """The field's own name if the database accepts it, or else a safe one derived from it."""
    usable = encodable and field.isprintable() and 0 < len(field.encode()) <= MAX_NAME_BYTES
    # SQLite does not tell names apart by case.
    free = field in columns or field.lower() not in map(str.lower, columns)
    is_for_digits = field.lower().startswith(EXACT_PREFIX) and columns.get(field) in (
        None,
        EXACT_TYPE,
    )
    if usable and free and field.lower() not in _RESERVED and not is_for_digits:
        return field
    stem = re.sub(r"\W", "_", field, flags=re.ASCII)[:50]
    return f"{stem}_{short_hash(field)}"


def short_hash(text: str) -> str:
    """Eight hex digits of a text's hash, to tell similar names apart."""
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def value_type(value: Value) -> str | None:
    """The narrowest type for a value, to be given to `common_type`. None fits any."""
    if value is None:
        return None
    if isinstance(value, int) and abs(value) > MAX_EXACT:
        return _HUGE if is_huge(value) else _LONG
    if isinstance(value, datetime):
        return _TIMESTAMP if value.utcoffset() is None else TIMESTAMP_TZ
    if isinstance(value, time):
        return _TIME if value.utcoffset() is None else _TIME_TZ
    return TYPES.get(type(value), TEXT)


def is_huge(value: Value) -> bool:
    """Whether a value is an integer of more than 64 bits."""
    return isinstance(value, int) and not -(2**63) <= value < 2**63


def is_rounded(value: int, float_format: str) -> bool:
    """Whether a float would change an integer. The format is "f" for 32 bits, or "d" for 64."""
    try:
        return struct.unpack(float_format, struct.pack(float_format, value)) != (value,)
    except (OverflowError, struct.error):
        return True


@cache
def sqlite_affinity(declared: str) -> str:
    """What SQLite converts a column's values to: section 3.1 of its "Datatypes"."""
    rules = {
        "INTEGER": "INT",
        "TEXT": "CHAR|CLOB|TEXT",
        "BLOB": "BLOB|^$",
        "REAL": "REAL|FLOA|DOUB",
    }
    return next((name for name, rule in rules.items() if re.search(rule, declared)), "NUMERIC")


def page_label(key: str) -> str:
    """A page's key, or for one too long to index, its start and a digest."""
    if len(encoded := key.encode()) <= MAX_PAGE_BYTES:
        return key
    return f"{key[:200]} {hashlib.sha256(encoded).hexdigest()}"


def declared_type(model: type, field: str) -> str:
    """The type for a field that has been None so far, by its annotation if it has one."""
    classes = classes_in(annotations_of(model).get(field, str))
    return common_type({TYPES.get(each, TEXT) for each in classes if each is not NoneType})


def common_type(types: set[str]) -> str:
    """The narrowest type that holds the values of all of these."""
    if DECIMAL in types and types <= {DECIMAL, "BIGINT", FLOAT, _LONG, _HUGE}:
        return DECIMAL
    if types & {_LONG, _HUGE}:
        return "BIGINT" if types <= {_LONG, "BIGINT"} else TEXT
    if len(types) == 1:
        return next(iter(types))
    if types in ({DATE, _TIMESTAMP}, {DATE, TIMESTAMP_TZ}):
        return next(iter(types - {DATE}))
    return FLOAT if types == {"BIGINT", FLOAT} else TEXT
