"""Reading the type annotations of an item's fields."""

from collections.abc import Iterator
from types import UnionType
from typing import Annotated, Union, get_args, get_origin


def classes_in(annotation: object) -> Iterator[object]:
    """The classes that an annotation allows, without their parameters and constraints."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType, Annotated):
        for argument in arguments[:1] if origin is Annotated else arguments:
            yield from classes_in(argument)
    else:
        yield origin or annotation
