"""A subclass of `Trapper` may have a `fetch`, `download` or `logger` of its own, which must win.

Python sees to that for a plain method or attribute. These are the two cases in which it does not.
"""

import inspect
from typing import TypeVar, cast

T = TypeVar("T")

NAMES = ("fetch", "download", "logger")


def prefer_mixins(subclass: type, base: type) -> None:
    """Let a mixin's attribute win, even if the mixin comes after `base`."""
    for name in NAMES:
        owners = [each for each in subclass.__mro__ if name in vars(each)]
        if len(owners) > 1 and owners[0] is base:
            setattr(subclass, name, vars(owners[1])[name])


def unless_a_field(attribute: T) -> T:
    """Keep a dataclass from taking the attribute for the default of its field of that name."""
    return cast(T, _UnlessAField(attribute))


class _UnlessAField:
    def __init__(self, attribute: object) -> None:
        self._attribute = attribute

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name
        if set_name := getattr(self._attribute, "__set_name__", None):
            set_name(owner, name)

    def __get__(self, instance: object, owner: type) -> object:
        if instance is None and self._name in inspect.get_annotations(owner):
            raise AttributeError(self._name)
        return self._attribute.__get__(instance, owner)  # type: ignore[attr-defined]
