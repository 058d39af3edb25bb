"""Checks of a trapper's attributes, each of which raises `SettingsError`.

`-a NAME=VALUE` sets an attribute to text, which must not pass for a list or for True.
"""

from collections.abc import Callable, Collection, Iterator
from types import UnionType

from chaser_trio.errors import SettingsError, suggest
from chaser_trio.request import Callback
from chaser_trio.trappers.rules import listed


def check_methods(trapper: object, *names: str) -> None:
    for name in names:
        if not callable(value := getattr(trapper, name)):
            raise SettingsError(f"{name} must be a function, not {value!r}")


def check_switches(trapper: object, *names: str) -> None:
    for name in names:
        check_type(trapper, name, int | None, "True or False")


def check_lists(trapper: object, *names: str) -> None:
    for name in names:
        if isinstance(getattr(trapper, name), Iterator):
            raise SettingsError(f"{name} is read more than once, so it must be a list")


def check_type(trapper: object, name: str, kind: type | UnionType, wanted: str) -> None:
    if not isinstance(value := getattr(trapper, name), kind):
        raise SettingsError(f"{name} is {wanted}, not {value!r}")


def statuses(given: Collection[int]) -> frozenset[int]:
    """The value of `handle_statuses`, checked."""
    for each in listed(given):
        if not isinstance(each, int):
            raise SettingsError(f"handle_statuses takes numbers, not {each!r}")
    return frozenset(listed(given))


def bound(trapper: object, callback: Callback, caller: str) -> Callable[..., object] | None:
    """The callable for a function, a method's name, or a method that is not yet bound."""
    if callback is None:
        return None
    name = callback if isinstance(callback, str) else getattr(callback, "__name__", "")
    in_class = any(vars(base).get(name) is callback for base in type(trapper).__mro__)
    found = getattr(trapper, name, None) if isinstance(callback, str) or in_class else callback
    if not callable(found):
        raise SettingsError(
            f"{caller} cannot call {callback!r}: name a method "
            f"of {type(trapper).__name__}{suggest(name, set(dir(trapper)) - {name})}"
        )
    return found
