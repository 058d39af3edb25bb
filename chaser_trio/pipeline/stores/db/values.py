"""Decimals, dates and times, which JSON makes text of, and the forms that SQLite holds them in.

SQLite has only numbers and text, so each is stored in a form that sorts rightly. For a decimal
that is the nearest number, and a second column beside it keeps the exact digits.
"""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import TypeAlias

from pydantic_core import to_jsonable_python

from chaser_trio.items.kinds import fields_of, is_model
from chaser_trio.items.storable import JsonValue
from chaser_trio.pipeline.stores.encoding import as_text

Typed: TypeAlias = Decimal | date | time
Value: TypeAlias = "JsonValue | Typed"

EXACT_PREFIX = "_exact_"  # of the column with a decimal's digits
EXACT_TYPE = "DECIMAL TEXT"


def with_types(fields: Mapping[str, JsonValue], item: object) -> dict[str, Value]:
    """An item's JSON fields, with its decimals, dates and times back in place of their text.

    One that a model's serializer has changed stays as it came out.
    """
    given = item.__pydantic_serializer__.to_python(item) if is_model(item) else fields_of(item)
    typed = {
        name: value
        for name, value in given.items()
        if isinstance(value, Typed) and fields.get(name) == text_of(value)
    }
    return {**fields, **typed}


def text_of(value: Value) -> str:
    """A value as in JSON, but with no quotes around the whole."""
    return as_text(to_jsonable_python(value) if isinstance(value, Typed) else value)


def nearest_number(value: Decimal) -> int | float | None:
    """What SQLite can hold of a decimal. It has no NaN."""
    if value.is_nan():
        return None
    return int(value) if -(2**63) <= value < 2**63 and value == int(value) else float(value)


def is_sqlite_number(value: Decimal) -> bool:
    """Whether the nearest number reads back as the same decimal."""
    return not value.is_nan() and Decimal(repr(nearest_number(value))) == value


def sortable_text(value: date | time) -> str:
    """ISO 8601 with a space, as SQLite's own functions write it, and in UTC if it has a zone."""
    with suppress(OverflowError):  # `datetime.min` and `max` may have no equal in UTC
        if isinstance(value, datetime) and value.utcoffset() is not None:
            value = value.astimezone(UTC)
        elif isinstance(value, time) and value.utcoffset() is not None:
            value = datetime.combine(date(2000, 1, 1), value).astimezone(UTC).timetz()
    return value.isoformat(" ") if isinstance(value, datetime) else value.isoformat()


def from_sqlite(value: object, declared: str, digits: object) -> Typed | None:
    """The decimal, date or time that a cell stands for, if any. `digits` is the cell beside it."""
    if isinstance(digits, str):
        with suppress(ArithmeticError):
            nearest = nearest_number(exact := Decimal(digits))
            # Someone may have changed the number since, and not its digits.
            if value == nearest or (isinstance(value, float) and value == float(exact)):
                return exact
    if isinstance(value, str) and declared.startswith(("DATE", "TIME")):
        for parse in (date.fromisoformat, datetime.fromisoformat, time.fromisoformat):
            with suppress(ValueError):
                if str(moment := parse(value)) == value:
                    return moment
    return None
