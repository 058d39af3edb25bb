"""Python values as JSON and back, for `meta` and for items that wait in the state.

Reading never imports or runs anything: an item's class is looked up among those already defined,
and comes back as a dict if it is gone.
"""

import json
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar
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

if TYPE_CHECKING:
    from cattrs import Converter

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
    kind = _find(_subclasses(base), module, name, lambda c: "__main__" in (module, c.__module__))
    if not kind:
        return content
    mapping: object = object.__new__(kind)
    vars(mapping)[attribute] = content
    return mapping


def _decode_model(module: str, name: str, exact: _Fields, as_text: _Fields) -> object:
    from pydantic import BaseModel

    stored = exact | as_text
    kind = _find(
        _subclasses(BaseModel), module, name, lambda c: c.model_fields.keys() == stored.keys()
    )
    if not kind:
        return stored
    for field in as_text.keys() & kind.model_fields.keys():
        stored[field] = _restored(as_text[field], kind.model_fields[field].annotation)
    return kind.model_construct(**stored)


def _decode_record(module: str, name: str, exact: _Fields, as_text: _Fields) -> object:
    """All classes must be searched for a record's, so the answer is kept."""

    def fits(kind: type) -> bool:
        return declared_fields(kind).keys() == stored.keys()

    stored, records = exact | as_text, filter(is_record_class, _subclasses(object))
    kind = _RECORD_CLASSES.get((module, name)) or _find(records, module, name, fits)
    if not kind:
        return stored
    return _record(_RECORD_CLASSES.setdefault((module, name), kind), exact, as_text)


def _record(kind: type, exact: _Fields, as_text: _Fields) -> object:
    """Made without its constructor, whose converters have had their turn."""
    record: object = object.__new__(kind)
    for field, declared in declared_fields(kind).items():
        if field in as_text:
            object.__setattr__(record, field, _restored(as_text[field], declared.annotation))
        elif field in exact:
            object.__setattr__(record, field, exact[field])
        elif declared.default:
            object.__setattr__(record, field, declared.default())
    return record


def _restored(value: object, annotation: Any) -> object:
    """A JSON value as what its field declares, or else as it is."""
    from pydantic import PydanticSchemaGenerationError, TypeAdapter

    with suppress(Exception):
        try:
            return TypeAdapter(annotation).validate_python(value)
        except PydanticSchemaGenerationError:  # it knows no attrs class
            return _converter().structure(value, annotation)
    return value


@cache
def _converter() -> "Converter":
    """Finds the records in any nest of collections, and leaves single values to pydantic."""
    from cattrs import Converter
    from pydantic import TypeAdapter

    converter = Converter(
        structure_fallback_factory=lambda kind: lambda v, _: TypeAdapter(kind).validate_python(v)
    )
    converter.register_structure_hook_func(
        is_record_class, lambda fields, kind: _record(kind, {}, {**fields})
    )
    return converter


def _find(
    classes: Iterable[type[T]], module: str, name: str, fits: Callable[[type[T]], bool]
) -> type[T] | None:
    """A script is `__main__` in one run, and may be imported by its own name in the next."""
    alike = [each for each in classes if each.__qualname__ == name]
    return next(chain((c for c in alike if c.__module__ == module), filter(fits, alike)), None)


def _subclasses(base: type[T]) -> Iterator[type[T]]:
    for subclass in reversed(type.__subclasses__(base)):  # the newest definition first
        yield subclass
        yield from _subclasses(subclass)
