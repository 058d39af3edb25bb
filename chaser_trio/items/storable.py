"""Python values as JSON and back, for `meta` and for items that wait in the state.

Reading never imports or runs anything: an item's class is looked up among those already defined,
and comes back as a dict if it is gone.
"""

import json
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any, TypeAlias, TypeVar
from uuid import UUID
from weakref import WeakValueDictionary

from pydantic_core import to_json, to_jsonable_python

from chaser_trio.items.kinds import (
    declared_fields,
    fields_of,
    is_model,
    is_record,
    is_record_class,
    plain_record,
)

T = TypeVar("T")
JsonValue: TypeAlias = "str | int | float | Sequence[JsonValue] | Mapping[str, JsonValue] | None"
_Fields: TypeAlias = dict[str, Any]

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
_RECORD_CLASSES: WeakValueDictionary[tuple[str, str], type] = WeakValueDictionary()


def encode(value: Any) -> JsonValue:
    """Raise `TypeError` for a value that would not come back equal."""
    kind = type(value)
    if value is None or kind in (str, int, float, bool):
        plain: JsonValue = value
        return plain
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
    if is_model(value):
        return _encode_fields("model", value)
    if is_record(value):
        _RECORD_CLASSES[kind.__module__, kind.__qualname__] = kind
        return _encode_fields("record", value)
    if isinstance(value, Mapping) and (attribute := _wrapped_attribute(value)):
        name = [kind.__module__, kind.__qualname__]
        return {_TAG: "mapping", "class": name, "value": [attribute, encode(dict(value))]}
    raise TypeError(f"a {kind.__name__} cannot be stored")


def encode_item(item: object) -> JsonValue:
    """Like `encode`, but rather change an odd value into text than lose the item."""
    if isinstance(item, Mapping) and not _wrapped_attribute(item):
        item = dict(item)
    try:
        encoded = encode(item)
        json.dumps(encoded)
    except (TypeError, ValueError, RecursionError):
        return encode(as_json(item))
    return encoded


def as_json(value: object) -> JsonValue:
    """Any value at all as JSON values that can be written, one way."""
    with suppress(Exception):
        text = to_json(
            value,
            by_alias=False,
            fallback=_fields_or_text,
            bytes_mode="base64",
            inf_nan_mode="null",
        )
        plain: JsonValue = json.loads(text)
        return plain
    with suppress(Exception):
        return ascii(value)
    return f"<{type(value).__name__}>"


def canonical(value: object) -> bytes:
    """Bytes that are the same in every process, whatever order a dict or a set is in."""
    match value:
        case str() | int() | None:
            return to_json(value)
        case _ if is_model(value):
            return canonical(dict(value))
        case Mapping():
            return b"{%b}" % b",".join(sorted(map(canonical, value.items())))
        case Set():
            return b"[%b]" % b",".join(sorted(map(canonical, value)))
        case list() | tuple():
            return b"[%b]" % b",".join(map(canonical, value))
        case _ if is_record(value):
            return canonical(fields_of(value))
        case _:
            return to_json(value, bytes_mode="hex")


def _fields_or_text(value: object) -> object:
    return plain_record(value) if is_record(value) or isinstance(value, Mapping) else str(value)


def decode(stored: Any) -> Any:
    """The value that `encode` was given."""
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
        return _decode_model(*stored["class"], *value)
    if tag == "mapping":
        return _decode_mapping(*stored["class"], *value)
    if tag == "record":
        return _decode_record(*stored["class"], *value)
    return _COLLECTIONS[tag](value) if tag in _COLLECTIONS else _FROM_TEXT[tag](value)


def _encode_fields(tag: str, item: object) -> JsonValue:
    """Field by field, and never through the item's validators, which may refuse their output."""
    exact, as_text = {}, {}
    for name, value in fields_of(item).items():
        try:
            exact[name] = encode(value)
        except TypeError:
            as_text[name] = encode(to_jsonable_python(value, fallback=plain_record))
    kind = type(item)
    return {_TAG: tag, "class": [kind.__module__, kind.__qualname__], "value": [exact, as_text]}


def _wrapped_attribute(mapping: Mapping[object, object]) -> str | None:
    """Where a mapping keeps its dict, if it holds nothing else, as a `scrapy.Item` does."""
    match list(getattr(mapping, "__dict__", {}).items()):
        case [(attribute, inner)] if type(inner) is dict and inner == dict(mapping):
            return str(attribute)
    return None


def _decode_mapping(module: str, name: str, attribute: str, content: _Fields) -> object:
    base: type[object] = Mapping
    alike = [each for each in _subclasses(base) if each.__qualname__ == name]
    alike = [each for each in alike if each.__module__ == module] or [
        each for each in alike if "__main__" in (module, each.__module__)
    ]
    if not alike:
        return content
    mapping: object = object.__new__(alike[0])
    vars(mapping)[attribute] = content
    return mapping


def _decode_model(module: str, name: str, exact: _Fields, as_text: _Fields) -> object:
    """A script is `__main__` in one run, and may be imported by its own name in the next."""
    from pydantic import BaseModel, TypeAdapter

    alike = [each for each in _subclasses(BaseModel) if each.__qualname__ == name]
    alike = [each for each in alike if each.__module__ == module] or [
        each for each in alike if each.model_fields.keys() == {*exact, *as_text}
    ]
    if not alike:
        return exact | as_text
    for field, value in as_text.items():
        with suppress(Exception):
            kind: Any = alike[0].model_fields[field].annotation
            as_text[field] = TypeAdapter(kind).validate_python(value)
    return alike[0].model_construct(**exact, **as_text)


def _decode_record(module: str, name: str, exact: _Fields, as_text: _Fields) -> object:
    from pydantic import TypeAdapter

    if not (kind := _record_class(module, name, {*exact, *as_text})):
        return exact | as_text
    record: object = object.__new__(kind)
    for field, declared in declared_fields(kind).items():
        if field in as_text:
            with suppress(Exception):
                annotation: Any = declared.annotation
                as_text[field] = TypeAdapter(annotation).validate_python(as_text[field])
            object.__setattr__(record, field, as_text[field])
        elif field in exact:
            object.__setattr__(record, field, exact[field])
        elif declared.default:
            object.__setattr__(record, field, declared.default())
    return record


def _record_class(module: str, name: str, fields: set[str]) -> type | None:
    """Looked for as a model's is. All classes must be searched, so the answer is kept."""
    if known := _RECORD_CLASSES.get((module, name)):
        return known
    alike: list[type]
    alike = [c for c in _subclasses(object) if c.__qualname__ == name and is_record_class(c)]
    alike = [each for each in alike if each.__module__ == module] or [
        each for each in alike if declared_fields(each).keys() == fields
    ]
    return _RECORD_CLASSES.setdefault((module, name), alike[0]) if alike else None


def _subclasses(base: type[T]) -> Iterator[type[T]]:
    for subclass in reversed(type.__subclasses__(base)):  # the newest definition first
        yield subclass
        yield from _subclasses(subclass)
