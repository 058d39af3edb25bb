"""The name and the type of the column that a field goes to."""

import hashlib
import re
from collections.abc import Collection
from types import NoneType, UnionType
from typing import Any, NamedTuple, Union, get_args, get_origin

MAX_COLUMNS = 1000
MAX_NAME_BYTES = 63  # PostgreSQL cuts longer names short
MAX_TABLE_NAME_BYTES = 43  # leaves room for the names made from it

# What wrote a row. A row whose checkpoint is NULL is never taken back.
CRAWL, CHECKPOINT, PAGE = "_crawl", "_checkpoint", "_page"
BOOKKEEPING = {CRAWL: "TEXT", CHECKPOINT: "BIGINT", PAGE: "TEXT"}
ROW_ID = "_row"  # only in a table that a store made

_RESERVED = {*BOOKKEEPING, ROW_ID, "tableoid", "xmin", "xmax", "cmin", "cmax", "ctid"}
_FLOAT = "DOUBLE PRECISION"
TYPES: dict[Any, str] = {
    bool: "BOOLEAN",
    int: "BIGINT",
    float: _FLOAT,
    list: "JSONB",
    dict: "JSONB",
}


class Row(NamedTuple):
    fields: dict[str, Any]
    model: type = dict
    page: str = ""
    place: int = 0  # among its page's rows


def column_name(field: str, columns: Collection[str]) -> str:
    """The field's own name where a database can take it, or else a stand-in that never varies."""
    usable = field.isprintable() and 0 < len(field.encode()) <= MAX_NAME_BYTES
    # SQLite does not tell names apart by case.
    free = field in columns or field.lower() not in map(str.lower, columns)
    if usable and free and field.lower() not in _RESERVED:
        return field
    stem = re.sub(r"\W", "_", field, flags=re.ASCII)[:50]
    return f"{stem}_{short_hash(field)}"


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def value_type(value: Any) -> str | None:
    if value is None:
        return None
    return "TEXT" if is_huge(value) else TYPES.get(type(value), "TEXT")


def is_huge(value: Any) -> bool:
    return isinstance(value, int) and not -(2**63) <= value < 2**63


def declared_type(model: type, field: str) -> str:
    """The type for a field that has been None so far, by its annotation if it has one."""
    if not (declared := getattr(model, "model_fields", {}).get(field)):
        return "TEXT"
    annotation = declared.annotation
    choices = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else [annotation]
    types = {TYPES.get(get_origin(each) or each, "TEXT") for each in choices if each != NoneType}
    return common_type(types)


def common_type(types: set[str]) -> str:
    """The narrowest type that holds the values of all of these."""
    if len(types) == 1:
        return next(iter(types))
    return _FLOAT if types == {"BIGINT", _FLOAT} else "TEXT"
