"""What a field's query gives."""

from collections.abc import Iterator

from chaser_trio.extract.query.selector import Selector, check_css, element_of
from chaser_trio.items.storable import JsonValue

ALL = "[]"  # at the end of a field's name: every match, and not only the first


def check_query(query: str) -> None:
    """Raise `SelectorError` if a field's query is malformed."""
    check_css(query)


def values_of(scope: Selector, query: str) -> Iterator[JsonValue]:
    """The value of each match. White space between tags is no match."""
    return (
        text_of(match) for match in scope.css(query) if element_of(match) or match.get().strip()
    )


def text_of(match: Selector) -> str:
    """What a reader sees of an element; a text or an attribute's value as it is, but trimmed."""
    return match.text("") if element_of(match) else match.get().strip()
