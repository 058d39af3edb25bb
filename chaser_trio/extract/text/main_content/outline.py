"""A page cut into blocks of text, each of which is kept or dropped whole.

A block is a run of inline content, or a whole listing, table, menu or plain list. A region is an
element around blocks. Both are listed in document order, so a region comes after its parent, and
its blocks are a slice of the list.
"""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import accumulate

from chaser_trio.extract.html.tree import squeeze
from chaser_trio.extract.text.nodes import HEADINGS, LISTS, Child, Node
from chaser_trio.extract.text.tables import is_layout

_NAMING_ATTRIBUTES = ("class", "id", "role", "itemprop", "aria-label", "data-testid")
_NAME = re.compile(r"[a-z]{2,}+|[A-Z](?:[a-z]{2,}+|[A-Z]+(?![a-z]))")
_MAX_NAMES_LENGTH = 200
_ROLES = {
    "main": "main", "navigation": "nav", "complementary": "aside", "banner": "header",
    "contentinfo": "footer", "dialog": "aside",
}  # fmt: skip
_WHOLE = HEADINGS | LISTS | {"hr", "nav", "select", "table"}


class Region:
    """`start` and `end` are the slice of its blocks. `landmark` is its tag, or that of its role."""

    __slots__ = ("end", "landmark", "names", "node", "number", "parent", "start")

    def __init__(self, node: Node, parent: Region | None, start: int, number: int) -> None:
        self.node = node
        self.parent = parent
        self.start = self.end = start
        self.number = number
        self.names = names_of(node)
        self.landmark = _ROLES.get(node.attrs.get("role") or "", node.tag)

    def is_around(self, other: Region) -> bool:
        """Whether it is the other, which has blocks, or one of its ancestors."""
        return self.number <= other.number and self.start <= other.start and other.end <= self.end


class Block:
    """The children of `region.node` in `place`, and what is counted in them."""

    __slots__ = (
        "has_code", "images", "in_controls", "in_links", "inline", "is_heading", "place", "region",
        "text",
    )  # fmt: skip

    def __init__(self, region: Region, place: slice, in_link: bool) -> None:
        self.region = region
        self.place = place
        self.is_heading = region.node.tag in HEADINGS
        self.has_code = False
        self.images = 0
        self.inline: list[Node] = []
        self.in_links = self.in_controls = 0  # characters
        self.text = squeeze(self._read(region.node.children[place]))
        if in_link or self.in_links > len(self.text):
            self.in_links = len(self.text)

    @property
    def is_link(self) -> bool:
        """Whether most of its text is in links."""
        return 2 * self.in_links > len(self.text)

    @property
    def is_control(self) -> bool:
        """Whether it is only a button, such as "Copy", or a list to choose from."""
        return self.in_controls >= len(self.text) and not self.is_heading

    def remove(self) -> None:
        """Take it out of the tree. The places of other blocks stay right."""
        self.region.node.children[self.place] = [""] * (self.place.stop - self.place.start)

    def _read(self, children: list[Child]) -> str:
        parts = []
        for child in children:
            if isinstance(child, str):
                parts.append(child)
                continue
            tag = child.tag
            is_apart = child.is_block or tag == "br"
            if tag == "img":
                self.images += 1
            elif not is_apart and len(self.inline) < 3 and "class" in child.attrs:
                self.inline.append(child)
            text = self._read(child.children) if child.children else ""
            parts.append(f" {text} " if is_apart else text)
            if tag == "a":
                self.in_links += len(squeeze(text))
            elif tag == "code":
                self.has_code = True
            # A control that unfolds something may be its title.
            elif tag in ("button", "select") and "aria-expanded" not in child.attrs:
                self.in_controls += len(squeeze(text))
        return "".join(parts)


class Outline:
    """`pictures` are the images and rules, each with the number of blocks before it."""

    def __init__(self, tree: Node) -> None:
        self.blocks: list[Block] = []
        self.regions: list[Region] = []
        self.pictures: list[tuple[int, Block]] = []
        self._visit(tree, None, in_link=False)
        self._offsets = [0, *accumulate(len(block.text) for block in self.blocks)]

    def length_of(self, region: Region) -> int:
        """The characters of its blocks."""
        return self._offsets[region.end] - self._offsets[region.start]

    def _visit(self, node: Node, parent: Region | None, in_link: bool) -> None:
        region = Region(node, parent, len(self.blocks), len(self.regions))
        self.regions.append(region)
        in_link = in_link or (node.tag == "a" and "href" in node.attrs)
        start = 0
        has_content = node.tag in _WHOLE and _is_one_block(node)
        if not has_content:
            if node.tag == "table":  # a layout stays one, whatever is taken out of it
                node.tag = "div"
            for at, child in enumerate(node.children):
                if isinstance(child, str):
                    has_content = has_content or bool(child.strip())
                elif not child.is_block:
                    has_content = True
                else:
                    if has_content:
                        self._add(Block(region, slice(start, at), in_link))
                    start, has_content = at + 1, False
                    if child.children or child.tag == "hr":
                        self._visit(child, region, in_link)
        if has_content:
            self._add(Block(region, slice(start, len(node.children)), in_link))
        region.end = len(self.blocks)

    def _add(self, block: Block) -> None:
        if block.text:
            self.blocks.append(block)
        elif block.images or block.region.node.tag == "hr":
            self.pictures.append((len(self.blocks), block))


def names_of(node: Node) -> frozenset[str]:
    """An element's tag, as `<p>`, and the words in its class, id, role and the like."""
    attrs, values = node.attrs, ""
    for name in _NAMING_ATTRIBUTES:
        if attrs.get(name):
            values += f"{attrs[name]} "
    return _names(node.tag[:20], values[:_MAX_NAMES_LENGTH])


@lru_cache(maxsize=4096)
def _names(tag: str, values: str) -> frozenset[str]:
    return frozenset([f"<{tag}>", *map(str.lower, _NAME.findall(values))])


def _is_one_block(node: Node) -> bool:
    tag = node.tag
    if tag in LISTS:
        return _is_plain_list(node)
    if tag == "table":
        return not is_layout(node)
    return tag != "nav" or not any(n.tag in ("main", "article", "h1") for n in node.descendants())


def _is_plain_list(node: Node) -> bool:
    """Whether each item is one line, with at most a plain list under it."""
    for item in node.elements():
        lines = 0
        for block in item.children:
            if isinstance(block, str) or not (block.is_block and block.children):
                continue
            if block.tag in LISTS:
                is_plain = _is_plain_list(block)
            else:
                lines += 1
                is_line = block.tag not in HEADINGS and not any(
                    e.is_block for e in block.elements()
                )
                is_plain = is_line and lines == 1
            if not is_plain:
                return False
    return True
