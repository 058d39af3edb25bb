"""Builds the visible tree from the HTML tree, which it leaves as it is."""

import re
from collections.abc import Container, Iterator
from itertools import islice

from selectolax.lexbor import LexborNode

from chaser_trio.extract.html.tree import ancestors_of, squeeze
from chaser_trio.extract.text import code, notation
from chaser_trio.extract.text.hidden import STAND_INS, UNSEEN_TAGS, Visibility
from chaser_trio.extract.text.nodes import (
    BLOCKS,
    HEADINGS,
    MAX_DEPTH,
    Attributes,
    Child,
    Node,
    is_struck,
    plain_text,
)

# Towards the limit of depth, mere wrappers give up their places first.
_MAX_WRAPPER_DEPTH = MAX_DEPTH - 24
_DEPTHS = dict.fromkeys([*HEADINGS, "a", "code", "p", "sub", "sup"], MAX_DEPTH - 1)
_DEPTHS |= {"br": MAX_DEPTH, "img": MAX_DEPTH}
_KEPT_EMPTY = frozenset({"br", "hr", "img", "li", "td", "th", "tr"})
_LISTINGS = frozenset({"pre", "listing", "xmp", "table", "code", "div", "ol", "ul"})
# These stand apart from their neighbours on the screen, with or without white space.
_SPACED = frozenset({"button", "label", "select", "textarea"})
_REVISIONS = frozenset({"del", "ins", "s", "strike"})
# What clings to an amount: a bracket or a currency's sign before it, and those or a stop after it.
_OPENS = re.compile(r"(?:[(\[“]|(?<![\d\s])\s*[$€£¥]|^[$€£¥])\Z")
_CLOSES = re.compile(r"[)\]”.,;:!?%](?!\d)|[$€£¥](?!\s?\d|\Z)")
_IN_COLUMNS = re.compile(r"\b(?:flex|grid)\b")
_RAISED_STYLE = re.compile(r"vertical-align\s*:\s*super", re.IGNORECASE)
_RAISED_CLASS = re.compile(r"(?:\b|_)(?:cents?|fraction|decimals?|sup|superscript)\b", re.I)
_TEX_CLASS = re.compile(r"\b(?:math|arithmatex)\b")
_CONTEXT = 24  # characters before a superscript that tell what it is


def visible_tree(
    element: LexborNode, dropped: Container[int] = (), *, keep_tables: bool = False
) -> Node:
    """A root around what is seen of `element`, less the elements with these `mem_id`s.

    The element itself was asked for, so it is read even if it is hidden. A table of numbered
    lines of code becomes a listing, unless `keep_tables`.
    """
    return _Builder(element, dropped, keep_tables).build()


class _Builder:
    def __init__(self, scope: LexborNode, dropped: Container[int], keep_tables: bool) -> None:
        self._listings = _LISTINGS - {"table"} if keep_tables else _LISTINGS
        self._scope = scope
        self._dropped = dropped
        self._visibility = Visibility(scope, keep_tables=keep_tables)
        self._texts: list[str] = []  # those of the line so far, which has no leading space

    def build(self) -> Node:
        root = Node("div", {}, [])
        self._read(iter([self._scope]), root, 0)
        return root

    def _read(self, elements: Iterator[LexborNode], node: Node, depth: int) -> None:
        """Add the elements to `node`. One that is too deep for a node adds its children instead."""
        children, texts, visibility = node.children, self._texts, self._visibility
        waiting = [elements]
        while waiting:
            for element in waiting[-1]:
                tag = element.tag or "-comment"
                if tag == "-text":
                    text = element.text_content or ""
                    if texts or not text.isspace():
                        children.append(text)
                        texts.append(text)
                    continue
                if depth and tag in UNSEEN_TAGS:
                    if tag == "script" and (formula := _scripted_formula(element)):
                        self._add(formula, node)
                    continue
                attrs, identity = element.attributes, element.mem_id
                if identity in self._dropped or identity in visibility.tabs:
                    continue
                if depth and visibility.hides(element, tag, attrs):
                    if tag in ("td", "th") and "visibility" in (attrs.get("style") or ""):
                        children.append(Node(tag, attrs, []))  # it still takes up its column
                    continue
                if tag in BLOCKS or tag == "br":
                    texts.clear()
                if identity in visibility.labels:
                    self._add(_label(visibility.labels[identity]), node)
                if whole := self._read_whole(element, tag, attrs):
                    self._add(whole, node)
                elif depth < _MAX_WRAPPER_DEPTH or depth < _DEPTHS.get(tag, 0):
                    child = Node(_role_of(element, tag, attrs), attrs, [], element)
                    start, unseen = len(texts), visibility.unseen
                    self._read(element.iter(include_text=True), child, depth + 1)
                    if tag in ("td", "th") and visibility.unseen > unseen:
                        self._fill(child, element, depth + 1)
                    self._close(child, node, start)
                else:
                    waiting.append(_set_apart(element, node))
                    break
            else:
                waiting.pop()

    def _fill(self, cell: Node, element: LexborNode, depth: int) -> None:
        """A cell with no other text has that for screen readers, or else the name of its icon."""
        visibility = self._visibility
        if visibility.shown is None:
            for kind in STAND_INS:
                if not plain_text(cell.children):
                    visibility.shown, cell.children = kind, []
                    self._read(element.iter(include_text=True), cell, depth)
            visibility.shown = None

    def _add(self, node: Node, parent: Node) -> None:
        parent.children.append(node)
        if node.is_block:
            parent.is_block = True
        else:
            self._texts.append("")

    def _read_whole(self, element: LexborNode, tag: str, attrs: Attributes) -> Node | None:
        """A listing or a formula, whose inner markup does not matter further."""
        if tag == "math":
            return Node("math", {}, [notation.formula(element)])
        classes = attrs.get("class") or ""
        if tag in self._listings and (found := code.listing_of(element, tag, attrs)):
            source = found.parts[0] if tag == "table" else element
            listing = Node("pre", attrs, [code.code_of(found, self._hides)], source)
            title = code.title_of(element)
            return Node("div", {}, [Node("p", {}, [title]), listing]) if title else listing
        if "math" in classes and _TEX_CLASS.search(classes):
            formula = notation.delimited_tex(element.text(deep=False))
            if formula and next(element.iter(), None) is None:
                math = Node("math", {}, [formula])
                return Node("p", {}, [math]) if tag in BLOCKS else math
        return None

    def _hides(self, element: LexborNode, tag: str, attrs: Attributes) -> bool:
        return element.mem_id in self._dropped or self._visibility.hides(element, tag, attrs)

    def _close(self, node: Node, parent: Node, start: int) -> None:
        """`start` is the number of the texts that the line had before the node."""
        tag, children = node.tag, node.children
        if node.is_block:
            self._texts.clear()
            parent.is_block = True
            parent.children.append(node if children or tag in _KEPT_EMPTY else _GAP)
        elif not children:
            if tag in _KEPT_EMPTY:
                self._add(node, parent)
        elif tag in ("sup", "sub") or (tag == "span" and _is_raised(node)):
            parent.children += self._script(node)
        elif tag == "ins" or is_struck(node):
            parent.children += self._revision(node, start)
        elif tag in _SPACED or (tag == "small" and self._meets_a_digit(node)):
            parent.children += (" ", node, " ")
        elif not start and _is_row_number(node, parent):
            parent.children += (node, " " * self._around(node, "")[1][:1].isalpha())
        else:
            parent.children.append(node)

    def _script(self, node: Node) -> list[Child]:
        text = plain_text(node.children)
        before, after = self._around(node, text)
        write = notation.subscript if node.tag == "sub" else notation.superscript
        opening, _, closing = write(text, before, after).rpartition(text) if text else ("", "", "")
        node.tag = "span"
        if opening and isinstance(node.children[0], str):
            node.children[0] = node.children[0].lstrip()
        return [opening, node, closing]

    def _revision(self, node: Node, start: int) -> list[Child]:
        """What is struck or inserted stands apart, unless it is some letters of a word."""
        text = plain_text(node.children)
        before = "".join(self._texts[max(0, start - 3) : start])[-_CONTEXT:]
        _, after = self._around(node, text)
        assert node.source is not None
        beside = [bool(n and n.tag in _REVISIONS) for n in (node.source.prev, node.source.next)]
        if not any(map(str.isdigit, before[-1:] + text + after[:1])):
            return [" " * beside[0], node, " " * beside[1]]
        return [" " * (not _OPENS.search(before)), node, " " * (not _CLOSES.match(after))]

    def _meets_a_digit(self, node: Node) -> bool:
        text = plain_text(node.children)
        before, after = self._around(node, text)
        return before[-1:].isdigit() or (text[-1:].isdigit() and after[:1].isdigit())

    def _around(self, node: Node, text: str) -> tuple[str, str]:
        """The end of the text before an inline element just read, and the start of that after."""
        line = "".join(self._texts[-_CONTEXT:])
        before = line.rstrip().removesuffix(text)[-_CONTEXT:]
        assert node.source is not None
        for element in (node.source, *islice(ancestors_of(node.source), 3)):
            if element.tag in BLOCKS:
                break
            if following := element.next:
                if following.tag in BLOCKS or following.tag in ("sup", "sub"):
                    break
                inside = islice(following.traverse(include_text=True), 4)
                first = following.text_content or next(
                    (each.text_content for each in inside if each.is_text_node), ""
                )
                return before, (first or "")[:_CONTEXT]
        return before, ""


_GAP = Node("div", {}, [])  # what is left of an empty block: the end of a line


def _set_apart(element: LexborNode, node: Node) -> Iterator[LexborNode]:
    """The children of an element that is too deep for a node. A block still breaks the line."""
    gap = [_GAP] if element.tag in BLOCKS else []
    node.is_block |= bool(gap)
    node.children += gap
    yield from element.iter(include_text=True)
    node.children += gap


def _role_of(element: LexborNode, tag: str, attrs: Attributes) -> str:
    """The tag that an element stands for: a heading need not be written as one."""
    if attrs.get("role") == "heading" and tag not in HEADINGS:
        return level if (level := f"h{attrs.get('aria-level')}") in HEADINGS else "h2"
    if attrs.get("class") == "title" and (parent := element.parent):
        return "h1" if parent.attrs.sget("class") == "headertitle" else tag  # Doxygen
    return tag


def _is_row_number(node: Node, row: Node) -> bool:
    """Whether this is a number that has a column to itself, as that of a step."""
    text = node.children[0]
    if not (isinstance(text, str) and text.isdecimal()):
        return False
    return bool(_IN_COLUMNS.search(f"{row.attrs.get('class')} {row.attrs.get('style')}"))


def _is_raised(span: Node) -> bool:
    """Whether this is digits that a style sets apart from those before, as the cents of a price."""
    text = span.children[0]
    if not (isinstance(text, str) and len(text) < 4 and text.isdecimal()):
        return False
    if _RAISED_STYLE.search(span.attrs.get("style") or ""):
        return True
    before = span.source and span.source.prev
    follows_digit = bool(before and before.text()[-1:].isdigit())
    return follows_digit and bool(_RAISED_CLASS.search(span.attrs.get("class") or ""))


def _label(tab: LexborNode) -> Node:
    texts = (each.text_content or "" for each in islice(tab.traverse(include_text=True), 200))
    return Node("summary", {}, [squeeze(" ".join(texts))])


def _scripted_formula(script: LexborNode) -> Node | None:
    """MathJax 2 keeps a formula's source in a script, after the drawn copy if there is one."""
    kind = script.attrs.sget("type")
    if not kind.startswith("math/tex"):
        return None
    if script.prev and script.prev.is_element_node and script.prev.css_first("math"):
        return None
    return Node("math", {}, [notation.tex(script.text(), display="display" in kind)])
