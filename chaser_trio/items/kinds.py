"""What counts as an item, told without loading pydantic's models, which is slow."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypeAlias, TypeGuard, Union

import attrs

if TYPE_CHECKING:
    from pydantic import BaseModel


class _Dataclass(Protocol):
    __dataclass_fields__: ClassVar[dict[str, Any]]


# What a callback yields and a store takes.
ItemLike: TypeAlias = Union["BaseModel", Mapping[str, Any], _Dataclass, attrs.AttrsInstance]


def is_model(value: object) -> TypeGuard["BaseModel"]:
    """Whether it is an instance of a pydantic model."""
    return hasattr(type(value), "__pydantic_fields_set__")
