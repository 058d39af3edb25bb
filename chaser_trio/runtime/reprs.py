"""Keeps secrets and bodies out of what logs and tracebacks show of a struct."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import asdict


def repr_without(*hidden: str) -> Callable[[Struct], str]:
    """A `__repr__` that leaves these fields out."""

    def __repr__(self: Struct) -> str:
        shown = (f"{name}={value!r}" for name, value in asdict(self).items() if name not in hidden)
        return f"{type(self).__name__}({', '.join(shown)})"

    return __repr__
