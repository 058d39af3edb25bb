"""Selectors that read like parsel's, on the tree that a browser builds."""

from __future__ import annotations

import datetime
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from contextlib import suppress
from decimal import Decimal
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, SupportsIndex, TypeVar, overload

from selectolax.lexbor import LexborNode

from chaser_trio.errors import SelectorError
from chaser_trio.extract.html.tree import attributes_of, lies_in, parse_html, squeeze
from chaser_trio.extract.links.link import Link
from chaser_trio.extract.origin import Origin
from chaser_trio.extract.query import misses
from chaser_trio.extract.query.css import as_xpath, check_css, compile_css, taken_from
from chaser_trio.extract.query.page import QueriedPage
from chaser_trio.extract.text.nodes import Node

if TYPE_CHECKING:
    from chaser_trio.extract.query.xpath import Element

__all__ = ["Selector", "SelectorList", "check_css"]

T = TypeVar("T")
Pattern = str | re.Pattern[str]

_POINTERS = ("href", "xlink:href", "src")


class Selector:
    """A document, or one thing found in it: an element, a text or an attribute's value.

    XPath runs on a copy of the tree in lxml, which is made once for a page. So do a few rare
    CSS queries, such as a comma list with different endings. A query means the same on the copy.

    XML is parsed without external entities, and the prefixes that it declares work in queries.
    Faulty XML is repaired so that a fault stays in its element. A repaired document has no
    comments, and nests at most 250 deep. XHTML is queried like HTML, with no prefix.
    """

    __slots__ = ("_document", "_value")

    _value: LexborNode | Element | str
    _document: QueriedPage | None

    def __init__(self, text: str, *, type: Literal["html", "xml"] = "html") -> None:
        if not isinstance(text, str):
            raise TypeError(
                "a Selector is built from text: pass response.text, or decode the bytes"
            )
        text = text.removeprefix("\ufeff")
        if type == "html":
            self._value = parse_html(text)
            self._document = QueriedPage(self._value)
        elif type == "xml":
            from chaser_trio.extract.xml.repair import parse_xml

            self._value, self._document = parse_xml(text), None
        else:
            raise SelectorError(f"a Selector's type is 'html' or 'xml', not {type!r}")

    def css(self, query: str) -> SelectorList:
        """What a CSS query selects in here. It may end in `::text` or `::attr(name)`."""
        found = self._css(query)
        if not found and "tr" in query:
            self._try_tbody(query, misses.css_with_tbody(query), self._css)
        return found

    def _css(self, query: str) -> SelectorList:
        compiled, scope, document = compile_css(query), self._value, self._document
        if document and isinstance(scope, LexborNode):
            if (nodes := document.matches(compiled, scope)) is not None:
                return self._wrap(taken_from(nodes, compiled))
            return self._xpath(as_xpath(compiled, html=True))
        return self._xpath(as_xpath(compiled, html=False))

    def xpath(
        self, query: str, *, namespaces: Mapping[str, str] | None = None, **variables: Any
    ) -> SelectorList:
        """Each keyword argument is the value of a `$variable` in the query."""
        found = self._xpath(query, namespaces, variables)
        if not found and "tr" in query:
            ask = partial(self._xpath, namespaces=namespaces, variables=variables)
            self._try_tbody(query, misses.xpath_with_tbody(query), ask)
        return found

    def _try_tbody(self, query: str, mended: str, ask: Callable[[str], SelectorList]) -> None:
        """Scrapy's tree has only the `tbody` that is written, so its queries often leave it out."""
        origin = self._document and self._document.origin
        if origin and mended != query and query not in origin.misses:
            with suppress(SelectorError):
                if ask(mended):
                    origin.misses[query] = misses.needs_tbody(mended)

    def _xpath(
        self,
        query: str,
        namespaces: Mapping[str, str] | None = None,
        variables: Mapping[str, Any] = {},
    ) -> SelectorList:
        from chaser_trio.extract.query.xpath import evaluate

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
        from chaser_trio.extract.query.xpath import serialize

        return serialize(self._value)

    def getall(self) -> list[str]:
        """A list of the one thing that `get` gives."""
        return [self.get()]

    extract = get
    """Scrapy's older name for `get`."""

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
    def re_first(self, pattern: Pattern, default: T | None = None) -> str | T | None:
        """The first of what `re` gives, or `default`."""
        return next(iter(self.re(pattern)), default)

    def text(self, default: object = None) -> str:
        """What a reader sees, with single spaces. `default` is unused: only a list is empty."""
        if isinstance(self._value, LexborNode):
            from chaser_trio.extract.text.prose import text_of

            return text_of(self._value)
        if isinstance(self._value, str):
            return squeeze(self._value)
        has_own_text = bool(self._value.xpath("text()[normalize-space()]"))
        return squeeze(("" if has_own_text else " ").join(map(str, self._value.itertext())))

    def date(self) -> datetime.date | None:
        """The first date in here, read in the page's language; a `datetime` if it has a time.

        A `datetime` or `content` attribute comes before the words. An ambiguous or partial date
        gives None, and is counted in the response's `left_out`.
        """
        from chaser_trio.extract.values.dates import DateReader

        dates = self._document.dates if self._document else DateReader()
        stamp = self.attrib
        if not stamp.keys() & {"datetime", "content"} and isinstance(self._value, LexborNode):
            stamp = self.css("time[datetime]").attrib
        written = stamp.get("datetime") or stamp.get("content") or ""
        return dates.absolute(written) or dates.read(self.text() or written)

    def number(self) -> Decimal | None:
        """The first amount of money in the text or, if there is none, the first number.

        The page's language tells what `1.299` means, and what is struck out gives way to the rest.
        A number that stays unclear is None, and is counted in the response's `left_out`.
        """
        from chaser_trio.extract.values import elements

        document, element = self._document, element_of(self)
        language = document.language if document else None
        number, is_unclear = elements.number_of(element or self.text(), language)
        if is_unclear and document and document.origin:
            left_out = document.origin.left_out
            left_out[elements.AMBIGUOUS] = left_out.get(elements.AMBIGUOUS, 0) + 1
        return number

    def url(self) -> str | None:
        """The absolute address that the element links to or shows, or else the first one inside.

        An image gives what lazy loading would show. A text or an attribute's value is the address.
        """
        from chaser_trio.extract.values import elements

        if element := element_of(self):
            reference = elements.address_of(element)
        else:
            reference = reference_of(self) or self.text()
        if not reference or not elements.is_address(reference):
            return None
        return self._document.join(reference) if self._document else reference.strip()

    def markdown(self) -> str:
        """The element as Markdown, with absolute links. Needs the extra `text`."""
        from chaser_trio.extract.text.markdown import to_markdown

        join = self._document.join if self._document else str.strip
        return to_markdown(trees_of([self]), join, links=True, images=True).markdown

    def table(self) -> list[dict[str, str]]:
        """A dict of texts for each row of this table, or of the first inside, by its headings.

        Headings in several rows are joined, as in `Size / Width`. A repeated heading gets a count,
        as in `Price 2`, and a column with none is keyed by its number.

        Spans and short rows are filled in. They may add 100,000 cells, and ten more for each cell
        that is written. Beyond that, it raises `Skip("table spans too large")`.
        """
        from chaser_trio.extract.text import tables
        from chaser_trio.extract.text.visible import visible_tree

        element = element_of(self) or parse_html(self.get() if is_element(self) else "")
        tree = visible_tree(element, keep_tables=True)
        table = next((node for node in tree.descendants() if node.tag == "table"), None)
        return tables.records(table) if table else []

    @property
    def attrib(self) -> dict[str, str]:
        """An element's attributes; empty for a text."""
        if isinstance(self._value, str):
            return {}
        if isinstance(self._value, LexborNode):
            return attributes_of(self._value)
        return {str(name): str(value) for name, value in self._value.items()}

    def remove_namespaces(self) -> None:
        """Let queries name the elements of an XML document without a prefix."""
        if not isinstance(self._value, str | LexborNode):
            from chaser_trio.extract.query.xpath import remove_namespaces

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
        """What a CSS query selects in each member, in order."""
        check_css(query)
        return SelectorList(found for member in self for found in member.css(query))

    def xpath(self, query: str, **options: Any) -> SelectorList:
        """What an XPath query selects from each member, in order."""
        return SelectorList(found for member in self for found in member.xpath(query, **options))

    @overload
    def get(self) -> str | None: ...
    @overload
    def get(self, default: T) -> str | T: ...
    def get(self, default: T | None = None) -> str | T | None:
        """The first match as text, or `default`. An element gives its markup."""
        for member in self:
            return member.get()
        return default

    def getall(self) -> list[str]:
        """Every match as text."""
        return [member.get() for member in self]

    extract = getall
    """Scrapy's older name for `getall`."""
    extract_first = get
    """Scrapy's older name for `get`."""

    def re(self, pattern: Pattern) -> list[str]:
        """The matches of a regular expression in each member, as `Selector.re` finds them."""
        return [found for member in self for found in member.re(pattern)]

    @overload
    def re_first(self, pattern: Pattern) -> str | None: ...
    @overload
    def re_first(self, pattern: Pattern, default: T) -> str | T: ...
    def re_first(self, pattern: Pattern, default: T | None = None) -> str | T | None:
        """The first of what `re` gives, or `default`."""
        return next((found for member in self for found in member.re(pattern)), default)

    @overload
    def text(self) -> str | None: ...
    @overload
    def text(self, default: T) -> str | T: ...
    def text(self, default: T | None = None) -> str | T | None:
        """What a reader sees of the first match, with single spaces; or `default`."""
        return self[0].text() if self else default

    def date(self) -> datetime.date | None:
        """The date of the first match, as `Selector.date` reads it; or None."""
        return self[0].date() if self else None

    def number(self) -> Decimal | None:
        """The number of the first match, as `Selector.number` reads it; or None."""
        return self[0].number() if self else None

    def url(self) -> str | None:
        """The address of the first match, as `Selector.url` finds it; or None."""
        return self[0].url() if self else None

    def markdown(self) -> str:
        """The first match as Markdown, or an empty text. Needs the extra `text`."""
        return self[0].markdown() if self else ""

    def table(self) -> list[dict[str, str]]:
        """The rows of the first match, as `Selector.table` gives them; or none."""
        return self[0].table() if self else []

    @property
    def attrib(self) -> dict[str, str]:
        """The attributes of the first match, if there is one."""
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


def matches_in(scope: Selector, query: str) -> Iterator[Selector]:
    """What `css` gives, one by one. The tree is walked past the first only if more is asked for."""
    compiled, node, page = compile_css(query), scope._value, scope._document
    first = page.first_match(compiled, node) if page and isinstance(node, LexborNode) else None
    yield from (given := scope._wrap(taken_from([first], compiled) if first else ()))
    yield from scope.css(query)[len(given) :]


def selector_of(element: LexborNode, page: Selector) -> Selector:
    """The selector of an element on that page."""
    return page._wrap([element])[0]


def is_element(selector: Selector) -> bool:
    """Whether it holds an element, of HTML or XML, and not a text."""
    return not isinstance(selector._value, str)


def reference_of(target: str | Link | Selector | SelectorList) -> str | None:
    """Where a thing that a user wants to follow points, if anywhere."""
    if isinstance(target, SelectorList):
        return reference_of(target[0]) if target else None
    if isinstance(target, Selector):
        if attributes := target.attrib:
            return next((attributes[name] for name in _POINTERS if name in attributes), None)
        return None if is_element(target) else target.get()
    return target.url if isinstance(target, Link) else target


def page_selector(root: LexborNode, origin: Origin) -> Selector:
    """The selector of a response, whose Markdown has absolute links."""
    selector = object.__new__(Selector)
    selector._value, selector._document = root, QueriedPage(root, origin)
    return selector


def trees_of(matches: Iterable[Selector], dropped: Set[int] = frozenset()) -> Iterator[Node]:
    """The visible tree of each match that is not within another, nor within what is dropped."""
    from chaser_trio.extract.text.visible import visible_tree

    is_covered = dict.fromkeys(dropped, True)  # by `mem_id`
    for match in matches:
        if isinstance(value := match._value, str):
            yield Node("div", {}, [value])
        elif not isinstance(value, LexborNode):
            yield visible_tree(parse_html(match.get()))
        elif not lies_in(value, is_covered):
            is_covered[value.mem_id] = True
            yield visible_tree(value, dropped)
