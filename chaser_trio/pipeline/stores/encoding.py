"""An item as JSON, which is what every store starts from."""

from collections.abc import Mapping

from pydantic import BaseModel
from pydantic_core import from_json, to_json

from chaser_trio.records import fields_of, is_record
from chaser_trio.storable import JsonValue


def item_json(item: object) -> bytes:
    """Encode an item on one line. NaN and infinity, which JSON lacks, become null."""
    if isinstance(item, BaseModel):
        return item.__pydantic_serializer__.to_json(item)
    if isinstance(item, dict) or is_record(item):
        return to_json(item, by_alias=False, inf_nan_mode="null", fallback=_fields)
    raise TypeError(
        f"an item is a dict, a pydantic model or a dataclass, not {type(item).__name__}"
    )


def _fields(value: object) -> Mapping[str, object]:
    if is_record(value):
        return fields_of(value)
    from chaser_trio.extract.selector import Selector

    hint = "; take its text with .get() or .getall()" if isinstance(value, Selector) else ""
    raise TypeError(f"an item cannot hold a {type(value).__name__}{hint}")


def fields_from(encoded: bytes) -> dict[str, JsonValue]:
    """The fields of an encoded item, for a store that makes rows."""
    fields = from_json(encoded)
    if not (fields and isinstance(fields, dict)):
        raise ValueError("the item has no fields to make a row of")
    return fields


def as_text(value: JsonValue) -> str:
    """Text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else to_json(value).decode()
