"""Header fields, without the cost of importing an HTTP client."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import TypeVar, overload

T = TypeVar("T")

TOKEN = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")  # RFC 9110, 5.6.2

_CREDENTIAL = re.compile("auth|cookie|key|password|secret|session|token", re.IGNORECASE)


@lru_cache(maxsize=256)
def is_credential(name: str) -> bool:
    """Such a header is never shown, and never sent on to another origin."""
    return _CREDENTIAL.search(name) is not None


class Headers(Mapping[str, str]):
    """An immutable mapping that ignores the case of names and joins repeats with ", ".

    `pairs` holds the fields as they came. In a response each character stands for one byte.
    """

    __slots__ = ("_repeats", "_values", "pairs")

    def __init__(self, fields: Mapping[str, str] | Iterable[tuple[str, str]] | None = None) -> None:
        if fields is not None and not isinstance(fields, list):  # both are far quicker to tell
            if isinstance(fields, Headers):
                fields = fields.pairs
            elif isinstance(fields, Mapping):
                fields = fields.items()
        self.pairs: tuple[tuple[str, str], ...] = tuple(fields or ())
        self._values = {name.lower(): value for name, value in self.pairs}
        self._repeats: dict[str, list[str]] | None = None  # all values, if any name comes twice
        if len(self._values) < len(self.pairs):
            self._repeats = {}
            for name, value in self.pairs:
                self._repeats.setdefault(name.lower(), []).append(value)
            self._values = {name: ", ".join(values) for name, values in self._repeats.items()}

    @overload
    def get(self, key: str) -> str | None: ...
    @overload
    def get(self, key: str, default: T) -> str | T: ...
    def get(self, key: str, default: T | None = None) -> str | T | None:
        """The header's value, or `default`."""
        return self._values.get(key.lower(), default)

    def get_list(self, name: str) -> list[str]:
        """Each value of a header that may repeat, such as Set-Cookie."""
        if (name := name.lower()) not in self._values:
            return []
        return self._repeats[name].copy() if self._repeats else [self._values[name]]

    def without(self, names: Iterable[str]) -> "Headers":
        """A copy that lacks these headers."""
        dropped = {name.lower() for name in names}
        return Headers([pair for pair in self.pairs if pair[0].lower() not in dropped])

    def without_credentials(self) -> "Headers":
        """A copy that lacks Authorization, Cookie and others whose names suggest a secret."""
        return Headers([pair for pair in self.pairs if not is_credential(pair[0])])

    def __or__(self, other: Mapping[str, str]) -> "Headers":
        return Headers([*self.without(other).pairs, *Headers(other).pairs]) if other else self

    def __getitem__(self, name: str) -> str:
        return self._values[name.lower()]

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name.lower() in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        shown = {name: "***" if is_credential(name) else self[name] for name in self}
        return f"Headers({shown})"


def forbids_storing(headers: Headers) -> bool:
    """Whether a request or a response says `no-store`."""
    return "no-store" in headers.get("cache-control", "").lower()
