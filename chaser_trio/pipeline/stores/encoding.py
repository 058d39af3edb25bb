"""An item as JSON, which is what every store starts from."""

from collections.abc import Mapping

from pydantic_core import from_json, to_json

from chaser_trio.items.kinds import is_model, is_record, plain_record
from chaser_trio.items.storable import JsonValue


def item_json(item: object) -> bytes:
    """Encode an item on one line. NaN and infinity, which JSON lacks, become null."""
    if is_model(item):
        return item.__pydantic_serializer__.to_json(item)
    if isinstance(item, Mapping) or is_record(item):
        return to_json(item, by_alias=False, inf_nan_mode="null", fallback=plain_record)
    raise TypeError(
        f"an item is a mapping, a pydantic model or a dataclass, not {type(item).__name__}"
    )


def fields_from(encoded: bytes) -> dict[str, JsonValue]:
    """The fields of an encoded item, for a store that makes rows."""
    fields = from_json(encoded)
    if not (fields and isinstance(fields, dict)):
        raise ValueError("the item has no fields to make a row of")
    return fields


def as_text(value: JsonValue) -> str:
    """Text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else to_json(value).decode()
