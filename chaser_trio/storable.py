"""Python values as JSON and back, for `meta` and for items that wait in the state.

Reading never imports or runs anything: a model's class is looked up among those already defined,
and comes back as a dict if it is gone.
"""

from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

_TAG = "$type"
_COLLECTIONS = {kind.__name__: kind for kind in (tuple, set, frozenset)}
_FROM_TEXT: dict[str, Callable[[str], object]] = {
    "bytes": b64decode,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
    "time": time.fromisoformat,
    "Decimal": Decimal,
    "UUID": UUID,
}


def encode(value: Any) -> Any:
    """Raise `TypeError` for a value that would not come back equal."""
    kind = type(value)
    if value is None or kind in (str, int, float, bool):
        return value
    if kind is list:
        return [encode(each) for each in value]
    if isinstance(value, dict):
        if _TAG not in value and all(type(key) is str for key in value):
            return {key: encode(each) for key, each in value.items()}
        return {_TAG: "dict", "value": [[encode(k), encode(v)] for k, v in value.items()]}
    if kind in _COLLECTIONS.values():
        return {_TAG: kind.__name__, "value": [encode(each) for each in value]}
    if kind is bytes:
        return {_TAG: "bytes", "value": b64encode(value).decode()}
    if kind in (date, datetime, time, Decimal, UUID):
        return {_TAG: kind.__name__, "value": str(value)}
    if isinstance(value, BaseModel):
        return _encode_model(value)
    raise TypeError(f"a {kind.__name__} cannot be stored")


def encode_item(item: Any) -> Any:
    """Like `encode`, but rather change an odd value into text than lose the item."""
    try:
        return encode(item)
    except TypeError:
        return encode(as_json(item))


def as_json(value: Any) -> Any:
    """Any value as plain JSON values, one way."""
    try:
        return to_jsonable_python(value, fallback=str, bytes_mode="base64")
    except ValueError:
        return ascii(value)


def decode(stored: Any) -> Any:
    if isinstance(stored, list):
        return [decode(each) for each in stored]
    if not isinstance(stored, dict):
        return stored
    if _TAG not in stored:
        return {key: decode(each) for key, each in stored.items()}
    tag, value = stored[_TAG], decode(stored["value"])
    if tag == "dict":
        return dict(value)
    if tag == "model":
        return _decode_model(stored["class"], value, stored["exact"])
    return _COLLECTIONS[tag](value) if tag in _COLLECTIONS else _FROM_TEXT[tag](value)


def _encode_model(model: BaseModel) -> dict[str, Any]:
    """Keep the fields exactly if possible, since a validator may refuse its own output."""
    try:
        fields, exact = encode(dict(model)), True
    except TypeError:
        fields, exact = encode(model.model_dump(mode="json", round_trip=True)), False
    return {_TAG: "model", "class": _class_name(type(model)), "value": fields, "exact": exact}


def _decode_model(name: str, fields: dict[str, Any], exact: bool) -> Any:
    for model in _subclasses(BaseModel):
        if _class_name(model) == name:
            if exact:
                return model.model_construct(**fields)
            return model.model_validate(fields, strict=False, by_name=True)
    return fields


def _class_name(model: type) -> str:
    return f"{model.__module__}:{model.__qualname__}"


def _subclasses(model: type[BaseModel]) -> Iterator[type[BaseModel]]:
    for subclass in reversed(model.__subclasses__()):  # the newest definition first
        yield subclass
        yield from _subclasses(subclass)
