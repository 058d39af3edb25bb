"""Rows that keep their types, as lines of text.

A line is the item's JSON. If the item holds what JSON has no type for, a tab follows, and then
JSON of the same shape that names those types. A line that starts with `#` is not a row.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import TypeAlias

from pydantic import BaseModel
from pydantic_core import SchemaSerializer, core_schema, from_json, to_json, to_jsonable_python

from chaser_trio.items.kinds import plain_record
from chaser_trio.pipeline.stores.encoding import as_text, fields_from, item_json

Value: TypeAlias = "str | int | float | Decimal | date | time | list[Value] | Row | None"
Row: TypeAlias = dict[str, Value]
Rows: TypeAlias = Callable[[], Iterable[Row]]  # called for each pass over them
_Types: TypeAlias = "str | list[_Types] | dict[str, _Types] | None"

_ANY = SchemaSerializer(core_schema.any_schema())
_PARSERS: dict[str, Callable[[str], Value]] = {
    "decimal": Decimal,
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "time": time.fromisoformat,
}


def as_line(item: object) -> bytes:
    """An item as a line of the spool. One that cannot be a row raises."""
    encoded = item_json(item)
    fields_from(encoded)
    if isinstance(item, BaseModel):
        types = _types_of(item.__pydantic_serializer__.to_python(item))
    else:
        types = _types_of(_ANY.to_python(item, by_alias=False, fallback=plain_record))
    return b"%b\t%b\n" % (encoded, to_json(types)) if types else encoded + b"\n"


def read_spool(path: Path, *, typed: bool = True, size: float = math.inf) -> Iterator[Row]:
    """The rows in the first `size` bytes, without a last line that a kill has torn."""
    with path.open("rb") as lines:
        for line in lines:
            size -= len(line)
            if size < 0 or not line.endswith(b"\n"):
                return
            if not line.startswith(b"#"):
                yield row_of(line, typed=typed)


def row_of(line: bytes, *, typed: bool) -> Row:
    """The row of one line. Unless `typed`, it has only what JSON has."""
    encoded, _, types = line.partition(b"\t")
    row: Row = from_json(encoded)
    if types and typed:
        _restore_fields(row, from_json(types))
    return row


def value_text(value: Value) -> str:
    """A value for a column of text: as in JSON, but with no quotes around the whole."""
    return value if isinstance(value, str) else as_text(to_jsonable_python(value))


def _types_of(value: object) -> _Types:
    match value:
        case str() | int() | None:
            return None
        case float():
            return None if math.isfinite(value) else str(value)
        case dict():
            return {str(k): types for k, each in value.items() if (types := _types_of(each))}
        case list() | tuple() | set() | frozenset():
            elements = list(map(_types_of, value))
            return elements if any(elements) else None
        case Decimal():
            return "decimal" if value.is_finite() else None
        case datetime():
            return "datetime"
        case date():
            return "date"
        case time():
            return "time"
    return None


def _restore_fields(row: Row, types: dict[str, _Types]) -> None:
    for name in types.keys() & row.keys():
        row[name] = _restored(row[name], types[name])


def _restored(value: Value, types: _Types) -> Value:
    """The value with its type back. It stays as it is if a custom serializer changed it."""
    if isinstance(types, str):
        if types not in _PARSERS:
            return float(types)
        with suppress(ValueError, ArithmeticError):
            return _PARSERS[types](value) if isinstance(value, str) else value
    elif isinstance(types, dict) and isinstance(value, dict):
        _restore_fields(value, types)
    elif isinstance(types, list) and isinstance(value, list) and len(types) == len(value):
        return list(map(_restored, value, types))
    return value
