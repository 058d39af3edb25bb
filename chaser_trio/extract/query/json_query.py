"""JMESPath queries (https://jmespath.org/) over a JSON body."""

from typing import Any

from chaser_trio.errors import SelectorError
from chaser_trio.items.storable import JsonValue


class JsonMatches(list[Any]):
    """What a query found: the members of an array, or else its one value, or nothing for null."""

    __slots__ = ()

    def get(self, default: object = None) -> Any:
        """The first value, or `default`."""
        return self[0] if self else default

    def getall(self) -> list[Any]:
        """The values, as a plain list."""
        return list(self)


def search(query: str, document: JsonValue) -> JsonMatches:
    """Raises `SelectorError` if the query is malformed, or does not fit the document's types."""
    import jmespath

    try:
        found = jmespath.search(query, document)
    except (ValueError, TypeError, RecursionError) as error:  # ordering mixed types is a TypeError
        cause = str(error).partition("\n")[0].rstrip(":")[:200]
        raise SelectorError(f"the JMESPath query {query!r} failed: {cause}") from None
    return JsonMatches(found if isinstance(found, list) else [] if found is None else [found])
