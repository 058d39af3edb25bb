"""What is worked out once for all the queries of an HTML page."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from selectolax.lexbor import LexborNode

from chaser_trio.extract.html.tree import ancestors_of
from chaser_trio.extract.links.elements import LinkElements
from chaser_trio.extract.links.link import UrlResolver
from chaser_trio.extract.metadata import declared_language
from chaser_trio.extract.origin import Origin
from chaser_trio.extract.query.css import Query
from chaser_trio.extract.query.steps import Stepper

if TYPE_CHECKING:
    from chaser_trio.extract.query.xpath import Mirror
    from chaser_trio.extract.values.dates import DateReader


class QueriedPage:
    """What the selectors of one HTML page share."""

    def __init__(self, root: LexborNode, origin: Origin | None = None) -> None:
        self.root = root
        self.origin = origin
        self._matches: dict[str, set[int]] = {}

    @cached_property
    def mirror(self) -> Mirror:
        from chaser_trio.extract.query.xpath import Mirror

        return Mirror(self.root)

    @cached_property
    def join(self) -> Callable[[str], str | None]:
        """Makes a reference absolute. With no response, it stays as it is written."""
        if self.origin is None:
            return str.strip
        return UrlResolver(self.origin.url, self.origin.encoding, LinkElements(self.root).base).join

    @cached_property
    def language(self) -> str | None:
        return declared_language(self.root, self.origin.headers if self.origin else {})

    @cached_property
    def dates(self) -> DateReader:
        from chaser_trio.extract.values.dates import DateReader

        if self.origin is None:
            return DateReader(self.language)
        return DateReader(self.language, self.origin.written_at, self.origin.left_out)

    @cached_property
    def stepper(self) -> Stepper:
        return Stepper(self.root)

    def matches(self, query: Query, scope: LexborNode) -> list[LexborNode] | None:
        """The elements that a query matches, or None if only XPath can tell."""
        if native := self._native_form(query, scope):
            return scope.css(native)
        if query.steps and scope.is_element_node:
            return self.stepper.select(query.steps, scope)
        return None

    def first_match(self, query: Query, scope: LexborNode) -> LexborNode | None:
        """The element whose part of the answer comes first, if that is quick to find."""
        native = self._native_form(query, scope)
        first = scope.css_first(native) if native else None
        if native and first and query.branches[0].text and any(first.iter()):
            return first if len(first.css(native)) == 1 else None  # or their texts are interleaved
        return first

    def _native_form(self, query: Query, scope: LexborNode) -> str | None:
        """The query in Lexbor's terms, if Lexbor answers it rightly and quickly in this scope."""
        is_slow = query.counts and query.steps and self.stepper.is_wide
        is_fit = query.native and not is_slow and self._stays_inside(query, scope)
        return query.native if is_fit else None

    def _stays_inside(self, query: Query, scope: LexborNode) -> bool:
        """Lexbor lets `div p` start at a div around the scope, where parsel starts at the scope."""
        if not query.outermost or scope is self.root:
            return True
        if query.sideways:
            return False
        if query.outermost not in self._matches:
            self._matches[query.outermost] = {n.mem_id for n in self.root.css(query.outermost)}
        return self._matches[query.outermost].isdisjoint(n.mem_id for n in ancestors_of(scope))
