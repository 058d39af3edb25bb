"""XPath through lxml: on an XML document, or on a copy of the HTML5 tree."""

import re
from collections.abc import Mapping
from typing import Protocol

from lxml import etree
from selectolax.lexbor import LexborNode, SelectolaxError

from chaser_trio.errors import SelectorError
from chaser_trio.extract.xml.repair import prefixes_of

Element = etree._Element

_NAMESPACES = {"re": "http://exslt.org/regular-expressions", "set": "http://exslt.org/sets"}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_NOT_IN_NAME = re.compile(r"""[\x00-\x20&<>/"'{}\ufffe\uffff]""")


class _Context(Protocol):
    """What lxml passes to an XPath function."""

    context_node: Element


class Mirror:
    """An lxml copy of an HTML5 tree, in which each element knows its original."""

    def __init__(self, root: LexborNode) -> None:
        self._top = etree.HTMLParser().makeelement("html", _attributes(root))
        self._copies = {root.mem_id: self._top}
        self._originals = {self._top: root}
        self._matches: dict[str, set[int]] = {}
        for node in root.traverse():
            if node.is_element_node:
                self._copy_children(node, self._copies[node.mem_id])

    def copy_of(self, node: LexborNode) -> Element:
        """The lxml element that stands for a node."""
        return self._copies[node.mem_id]

    def original_of(self, element: Element) -> LexborNode:
        """The node that an lxml element stands for."""
        return self._originals[element]

    def matches_css(self, context: _Context, css: str) -> bool:
        """The XPath function that asks Lexbor whether the element in hand matches."""
        if css not in self._matches:
            self._matches[css] = {node.mem_id for node in self._originals[self._top].css(css)}
        return self._originals[context.context_node].mem_id in self._matches[css]

    def _copy_children(self, node: LexborNode, parent: Element) -> None:
        last: Element | None = None
        for child in node.iter(include_text=True):
            if (text := child.text_content) is None:
                last = self._copies[child.mem_id] = _append(parent, child)
                self._originals[last] = child
            elif last is None:
                parent.text = _xml_text(text)
            else:
                last.tail = _xml_text(text)


def evaluate(
    query: str,
    context: Element,
    namespaces: Mapping[str, str],
    variables: Mapping[str, str | float | bool],
    mirror: Mirror | None = None,
) -> list[Element | str]:
    """The results of a query, with numbers and truth values as text."""
    functions = {"has-class": _has_class, **({"matches-css": mirror.matches_css} if mirror else {})}
    declared = prefixes_of(context) if ":" in query.replace("::", "") else {}
    try:
        result = context.xpath(
            query,
            namespaces={**_NAMESPACES, **declared, **namespaces},
            extensions={(None, name): function for name, function in functions.items()},
            smart_strings=False,
            **variables,
        )
    except (etree.XPathError, SelectolaxError, TypeError, ValueError, re.error) as error:
        raise SelectorError(f"{query!r} is not a valid XPath query: {error}") from None
    if isinstance(result, list):
        return [value if isinstance(value, Element) else str(value) for value in result]
    return [str(int(result) if isinstance(result, bool) else result)]


def serialize(element: Element) -> str:
    """The markup of an element."""
    return etree.tostring(element, encoding="unicode", with_tail=False)


def remove_namespaces(root: Element) -> None:
    """Leave each element and attribute its local name."""
    for element in root.iter("*"):
        element.tag = element.tag.rpartition("}")[2]
        for name in element.attrib:
            if (local := str(name).rpartition("}")[2]) != name:
                element.set(local, element.attrib.pop(name))
    etree.cleanup_namespaces(root)


def _has_class(context: _Context, *names: str) -> bool:
    return set(context.context_node.get("class", "").split()).issuperset(names)


def _append(parent: Element, node: LexborNode) -> Element:
    if node.is_element_node:
        return etree.SubElement(parent, _xml_name(node.tag or ""), _attributes(node))
    comment = etree.Comment("")
    comment.text = _xml_text((node.html or "").removeprefix("<!--").removesuffix("-->"))
    parent.append(comment)
    return comment


def _attributes(node: LexborNode) -> dict[str, str]:
    return {_xml_name(name): _xml_text(value or "") for name, value in node.attributes.items()}


def _xml_name(name: str) -> str:
    return _NOT_IN_NAME.sub("_", name.lower())


def _xml_text(text: str) -> str:
    return _NOT_XML.sub(" ", text)
