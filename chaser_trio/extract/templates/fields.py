"""What a field's query gives."""

from collections.abc import Callable, Iterator
from datetime import date
from decimal import Decimal
from functools import lru_cache
from types import GenericAlias

from chaser_trio.extract.query.selector import Selector, check_css, element_of, matches_in

ALL = "[]"  # at the end of a field's name: every match, and not only the first

_READERS: dict[str, Callable[[Selector], object]] = {
    "::number": Selector.number,
    "::date": Selector.date,
    "::url": Selector.url,
}
_TYPES: dict[object, type] = {Selector.number: Decimal, Selector.date: date}


def css_of(query: str) -> str:
    """A field's query without the `::number`, `::date` or `::url` that may end it."""
    return _parts(query)[0]


def type_of(name: str, query: str) -> object:
    """The annotation that a field would have."""
    kind = _TYPES.get(_parts(query)[1], str)
    return GenericAlias(list, kind) if name.endswith(ALL) else kind


def check_query(query: str) -> None:
    """Raise `SelectorError` if a field's query is malformed."""
    check_css(css_of(query))


def values_of(scope: Selector, query: str) -> Iterator[object]:
    """The value of each match. White space between tags is no match."""
    css, read = _parts(query)
    return (read(it) for it in matches_in(scope, css) if element_of(it) or it.get().strip())


def text_of(match: Selector) -> str:
    """What a reader sees of an element; a text or an attribute's value as it is, but trimmed."""
    return match.text("") if element_of(match) else match.get().strip()


@lru_cache(maxsize=256)
def _parts(query: str) -> tuple[str, Callable[[Selector], object]]:
    css, mark, ending = query.rstrip().rpartition("::")
    if read := _READERS.get(mark + ending):
        return css.strip() or ":scope", read
    return query, text_of
