"""The kinds of item and their fields: mappings, pydantic models, and records.

A record is an instance of a dataclass or an attrs class. Nothing here loads pydantic's models,
which is slow.
"""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from types import UnionType
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    ClassVar,
    NamedTuple,
    Protocol,
    TypeAlias,
    TypedDict,
    TypeGuard,
    Union,
    get_args,
    get_origin,
    is_typeddict,
)

import attrs

from chaser_trio.runtime.annotations import resolved, written_annotations

if TYPE_CHECKING:
    from pydantic import BaseModel


class _Dataclass(Protocol):
    __dataclass_fields__: ClassVar[dict[str, Any]]


# What a callback yields and a store takes.
ItemLike: TypeAlias = Union["BaseModel", Mapping[str, Any], _Dataclass, attrs.AttrsInstance]


class Sparse:
    """The base of items with more fields than a site fills, so that an empty one is no fault."""


def is_model(value: object) -> TypeGuard["BaseModel"]:
    """Whether it is an instance of a pydantic model."""
    return hasattr(type(value), "__pydantic_fields_set__")


def is_record_class(kind: type) -> bool:
    """Our own attrs classes, such as `Request` and `Response`, are not data."""
    if dataclasses.is_dataclass(kind):
        return True
    return attrs.has(kind) and not any(
        base.__module__.startswith("chaser_trio.") and attrs.has(base) for base in kind.__mro__
    )


def is_record(value: object) -> bool:
    """Whether it is an instance of a dataclass or an attrs class."""
    return is_record_class(type(value))


def fields_of(item: object) -> Mapping[str, object]:
    """The values of any kind of item, by name, and not copied."""
    if isinstance(item, Mapping):
        return item
    if is_model(item):  # as `dict(item)`, at a fifth of its cost
        fields = {name: value for name, value in vars(item).items() if name[0] != "_"}
        return fields | extra if (extra := item.model_extra) else fields
    if is_record(item):
        kind: type = type(item)
        return {name: getattr(item, name) for name in declared_fields(kind) if hasattr(item, name)}
    return getattr(item, "__dict__", {})


def plain_record(value: object) -> Mapping[str, object]:
    """For pydantic's `fallback`, since it does not know attrs classes, nor mappings but dicts."""
    if isinstance(value, Mapping):
        return dict(value)
    if not is_record(value):
        hint = "; take its text with .get() or .getall()" if hasattr(value, "getall") else ""
        raise TypeError(f"JSON cannot hold a {type(value).__name__}{hint}")
    return fields_of(value)


class DeclaredField(NamedTuple):
    """What the two libraries say of a field, in one form."""

    annotation: object
    argument: str | None  # its name in the constructor, if it is there
    default: Callable[[], object] | None  # None if it has none that can be made alone
    is_required: bool
    has_converter: bool = False


@lru_cache(maxsize=256)
def declared_fields(kind: type) -> dict[str, DeclaredField]:
    """The fields of a record class. A type that cannot be resolved counts as `object`."""

    def annotation(name: str, written: object) -> object:
        return object if written is None else resolved(kind, name, written)

    if dataclasses.is_dataclass(kind):
        return {
            each.name: DeclaredField(
                annotation(each.name, each.type),
                each.name if each.init else None,
                default := _dataclass_default(each),
                default is None,
            )
            for each in dataclasses.fields(kind)
        }
    return {
        each.name: DeclaredField(
            annotation(each.name, each.type),
            each.alias if each.init else None,
            _attrs_default(each.default),
            each.default is attrs.NOTHING,
            each.converter is not None,
        )
        for each in attrs.fields(kind)
    }


def annotations_of(kind: type) -> dict[str, object]:
    """The type of each field of a record class, a model or a `TypedDict`. Others have none."""
    if is_typeddict(kind):
        return {
            name: resolved(kind, name, each) for name, each in written_annotations(kind).items()
        }
    fields = declared_fields(kind) if is_record_class(kind) else getattr(kind, "model_fields", {})
    return {name: field.annotation for name, field in fields.items()}


def class_with(annotations: dict[str, object]) -> type:
    """A class that only declares these fields, whose names may be any text."""
    return TypedDict("Row", annotations)  # type: ignore[operator, no-any-return]


def _dataclass_default(field: "dataclasses.Field[object]") -> Callable[[], object] | None:
    if field.default is not dataclasses.MISSING:
        return lambda: field.default
    return None if field.default_factory is dataclasses.MISSING else field.default_factory


def _attrs_default(default: object) -> Callable[[], object] | None:
    if default is attrs.NOTHING or getattr(default, "takes_self", False):
        return None
    return getattr(default, "factory", lambda: default)


def classes_in(annotation: object) -> Iterator[object]:
    """The classes that an annotation allows, without their parameters and constraints."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType, Annotated):
        for argument in arguments[:1] if origin is Annotated else arguments:
            yield from classes_in(argument)
    else:
        yield origin or annotation
