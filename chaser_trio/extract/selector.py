"""Selectors that read like parsel's, on the tree that a browser builds."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, SupportsIndex, TypeVar, overload

import attrs
from selectolax.lexbor import LexborNode

from chaser_trio.errors import SelectorError
from chaser_trio.extract.css import Query, as_xpath, check_css, compile_css, select
from chaser_trio.extract.tree import ancestors_of, attributes_of, parse_html

if TYPE_CHECKING:
    from chaser_trio.extract.xpath import Element, Mirror

__all__ = ["Selector", "SelectorList", "check_css"]

T = TypeVar("T")
Pattern = str | re.Pattern[str]


@attrs.define(eq=False)
class _Document:
    """What the selectors of one HTML page share."""

    root: LexborNode
    _matches: dict[str, set[int]] = attrs.field(factory=dict, init=False)

    @cached_property
    def mirror(self) -> Mirror:
        from chaser_trio.extract.xpath import Mirror

        return Mirror(self.root)

    def stays_inside(self, query: Query, scope: LexborNode) -> bool:
        """Lexbor lets `div p` start at a div around the scope, where parsel starts at the scope."""
        if not query.outermost or scope is self.root:
            return True
        if query.sideways:
            return False
        if query.outermost not in self._matches:
            self._matches[query.outermost] = {n.mem_id for n in self.root.css(query.outermost)}
        return self._matches[query.outermost].isdisjoint(n.mem_id for n in ancestors_of(scope))


class Selector:
    """A document, or one thing found in it: an element, a text or an attribute's value."""

    __slots__ = ("_document", "_value")

    _value: LexborNode | Element | str
    _document: _Document | None

    def __init__(self, text: str, *, type: Literal["html", "xml"] = "html") -> None:
        if not isinstance(text, str):
            raise TypeError(
                "a Selector is built from text: pass response.text, or decode the bytes"
            )
        text = text.removeprefix("\ufeff")
        if type == "html":
            self._value = parse_html(text)
            self._document = _Document(self._value)
        elif type == "xml":
            from chaser_trio.extract.xml_repair import parse_xml

            self._value, self._document = parse_xml(text), None
        else:
            raise SelectorError(f"a Selector's type is 'html' or 'xml', not {type!r}")

    def css(self, query: str) -> SelectorList:
        compiled, scope, document = compile_css(query), self._value, self._document
        if document and isinstance(scope, LexborNode):
            if compiled.native and document.stays_inside(compiled, scope):
                return self._wrap(select(compiled, scope))
            return self.xpath(as_xpath(compiled, html=True))
        return self.xpath(as_xpath(compiled, html=False))

    def xpath(
        self, query: str, *, namespaces: Mapping[str, str] | None = None, **variables: Any
    ) -> SelectorList:
        """Each keyword argument is the value of a `$variable` in the query."""
        from chaser_trio.extract.xpath import evaluate

        if isinstance(self._value, str):
            return SelectorList([self] if query == "." else [])
        if not isinstance(self._value, LexborNode):
            return self._wrap(evaluate(query, self._value, namespaces or {}, variables))
        assert self._document is not None
        mirror = self._document.mirror
        found = evaluate(query, mirror.copy_of(self._value), namespaces or {}, variables, mirror)
        return self._wrap(v if isinstance(v, str) else mirror.original_of(v) for v in found)

    def get(self) -> str:
        """The text or the value; for an element, its markup."""
        if isinstance(self._value, str):
            return self._value
        if isinstance(self._value, LexborNode):
            return self._value.html or ""
        from chaser_trio.extract.xpath import serialize

        return serialize(self._value)

    def getall(self) -> list[str]:
        return [self.get()]

    def re(self, pattern: Pattern) -> list[str]:
        """Every match, or every group of every match; or the first group named `extract`."""
        regex = re.compile(pattern)
        if "extract" in regex.groupindex:
            match = regex.search(self.get())
            return [match["extract"]] if match and match["extract"] is not None else []
        found = regex.findall(self.get())
        return [group for groups in found for group in groups] if regex.groups > 1 else found

    @overload
    def re_first(self, pattern: Pattern) -> str | None: ...
    @overload
    def re_first(self, pattern: Pattern, default: T) -> str | T: ...
    def re_first(self, pattern: Pattern, default: Any = None) -> Any:
        return next(iter(self.re(pattern)), default)

    @property
    def attrib(self) -> dict[str, str]:
        if isinstance(self._value, str):
            return {}
        if isinstance(self._value, LexborNode):
            return attributes_of(self._value)
        return {str(name): str(value) for name, value in self._value.items()}

    def remove_namespaces(self) -> None:
        """Let queries name the elements of an XML document without a prefix."""
        if not isinstance(self._value, str | LexborNode):
            from chaser_trio.extract.xpath import remove_namespaces

            remove_namespaces(self._value)

    def __str__(self) -> str:
        return self.get()

    def __repr__(self) -> str:
        text = self.get()
        return f"<Selector {text if len(text) <= 60 else text[:57] + '...'!r}>"

    def _wrap(self, values: Iterable[LexborNode | Element | str]) -> SelectorList:
        selectors = SelectorList()
        for value in values:
            selector = object.__new__(Selector)
            selector._value, selector._document = value, self._document
            selectors.append(selector)
        return selectors


class SelectorList(list[Selector]):
    """What a query found. A further query is put to each member."""

    __slots__ = ()

    def css(self, query: str) -> SelectorList:
        check_css(query)
        return SelectorList(found for member in self for found in member.css(query))

    def xpath(self, query: str, **options: Any) -> SelectorList:
        return SelectorList(found for member in self for found in member.xpath(query, **options))

    @overload
    def get(self) -> str | None: ...
    @overload
    def get(self, default: T) -> str | T: ...
    def get(self, default: Any = None) -> Any:
        for member in self:
            return member.get()
        return default

    def getall(self) -> list[str]:
        return [member.get() for member in self]

    def re(self, pattern: Pattern) -> list[str]:
        return [found for member in self for found in member.re(pattern)]

    @overload
    def re_first(self, pattern: Pattern) -> str | None: ...
    @overload
    def re_first(self, pattern: Pattern, default: T) -> str | T: ...
    def re_first(self, pattern: Pattern, default: Any = None) -> Any:
        return next((found for member in self for found in member.re(pattern)), default)

    @property
    def attrib(self) -> dict[str, str]:
        return self[0].attrib if self else {}

    @overload
    def __getitem__(self, index: SupportsIndex) -> Selector: ...
    @overload
    def __getitem__(self, index: slice) -> SelectorList: ...
    def __getitem__(self, index: SupportsIndex | slice) -> Selector | SelectorList:
        if isinstance(index, slice):
            return SelectorList(super().__getitem__(index))
        return super().__getitem__(index)


def element_of(selector: Selector) -> LexborNode | None:
    """The HTML element behind a selector, if that is what it holds."""
    return selector._value if isinstance(selector._value, LexborNode) else None


def is_element(selector: Selector) -> bool:
    return not isinstance(selector._value, str)
