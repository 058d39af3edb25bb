"""Code that is known by how it is laid out: lines beside their numbers, or preformatted type.

Steps and rankings stand beside numbers too. So the lines must also be set as code, or read as code.
"""

import re
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from chaser_trio.extract.html.tree import ancestors_of
from chaser_trio.extract.text.nodes import BLOCKS, Attributes

_MONOSPACE = re.compile(r"mono(?:space)?\b|consolas|courier|menlo", re.IGNORECASE)
_PREFORMATTED = re.compile(r"white-?space(?:-|\s*:\s*)pre(?!-line)", re.IGNORECASE)
_COLUMNS = re.compile(r"flex|grid|table-|inline-block|select-none|user-select|text-right")
_UNSELECTABLE = re.compile(r"select-none|user-select\s*:\s*none")
_TOKEN = re.compile(r"\btoken\b|hljs-number")
_LIKE_CODE = re.compile(
    r"\w ?[-+:]?= ?\S|[\w\])]\(.*\)|[{}]\s*$|\);|^\s*(?:import|def|return|\$) "
    r"|^\s*(?:for|if|while|class|else|try)\b.*:$|^\s*</?\w+.*>$"
)
_NOT_IN_CODE = "h1,h2,h3,h4,h5,h6,img,table,ul,a[href]:not([href^='#'])"
_NEAR = 4


class Listing(NamedTuple):
    """The elements that hold code, each from a new line, and the line numbers in them."""

    parts: list[LexborNode]
    numbers: frozenset[int] = frozenset()


def numbered_lines(element: LexborNode, *, is_code: bool) -> Listing | None:
    """Its children as lines: in rows, in a grid or in two columns. `is_code` if a tag says so."""
    first = element.first_child
    while first is not None and not _is_part(first):
        first = first.next
    if first is None or not _starts_with_a_number(first):
        return None
    children = list(_children(element))
    if any(_is_text(each) for each in element.iter(include_text=True)):
        return None
    listing = _rows(children) or _grid(element, children) or _columns(children, is_code)
    if listing is None or element.css_first(_NOT_IN_CODE):
        return None
    return listing if is_code or _is_code(first, listing.parts) else None


def is_preformatted(element: LexborNode, attrs: Attributes) -> bool:
    """Whether a style does for several lines what `pre` would."""
    style = f"{attrs.get('class')} {attrs.get('style')}"
    if not ("ono" in style or "font-family" in style) or not _MONOSPACE.search(style):
        return False
    rows = list(islice(_children(element), 2))
    if not any(map(_PREFORMATTED.search, [style, *map(_style, rows)])):
        return False
    if element.css_first(f"p,pre,{_NOT_IN_CODE}"):
        return False
    return sum(row.tag in ("div", "br") for row in rows) > 1 or "\n" in element.text().strip()


def _rows(rows: list[LexborNode]) -> Listing | None:
    parts, gutters = [], []
    for row in rows:
        cells = [c for c in row.iter(include_text=True) if c.is_element_node or _is_text(c)]
        if not cells or not cells[0].is_element_node or _TOKEN.search(_style(cells[0])):
            return None
        if row.tag not in BLOCKS and not _COLUMNS.search(_style(row) + _style(cells[0])):
            return None
        gutters.append(cells[0])
        parts.append(cells[1] if len(cells) == 2 and cells[1].is_element_node else row)
    if not _counts([_number(each) for each in gutters]):
        return None
    return Listing(parts, frozenset(each.mem_id for each in gutters))


def _grid(element: LexborNode, cells: list[LexborNode]) -> Listing | None:
    is_grid = "grid" in _style(element) and not len(cells) % 2
    return Listing(cells[1::2]) if is_grid and _counts(list(map(_number, cells[::2]))) else None


def _columns(columns: list[LexborNode], is_code: bool) -> Listing | None:
    if len(columns) != 2 or (is_code and columns[0].tag not in BLOCKS):
        return None
    numbers = columns[0].text(separator=" ").split()
    if len(numbers) < 2 or not _counts(numbers):
        return None
    rows = list(_children(columns[1]))
    has_rows = len(rows) == len(numbers) and all(row.tag in BLOCKS for row in rows)
    return Listing(rows if has_rows else columns[1:])


def _counts(numbers: list[str]) -> bool:
    if not all(each.isdecimal() and len(each) < 7 for each in numbers):
        return False
    is_counting = all(int(a) + 1 == int(b) for a, b in pairwise(numbers))
    return is_counting and (len(numbers) > 1 or numbers == ["1"])


def _is_code(first: LexborNode, parts: list[LexborNode]) -> bool:
    lines = [line for part in parts[:50] for line in part.text().splitlines() if line.strip()]
    cell = parts[0]
    if not lines or (len(lines) == 1 and not _LIKE_CODE.search(lines[0])):
        return False
    inner = next((each for each in islice(cell.traverse(), 2) if each.tag in ("pre", "code")), None)
    if inner and inner.text().strip() == cell.text().strip():
        return True
    around = [cell, *islice(ancestors_of(cell), _NEAR)]
    styles = " ".join(_style(each) for each in around if each.tag not in ("body", "html", "main"))
    if _MONOSPACE.search(styles) or _PREFORMATTED.search(styles.replace("pre-wrap", "")):
        return True
    like_code = sum(bool(_LIKE_CODE.search(line[:200])) for line in lines)
    # Numbers that a reader cannot select are kept out of what is copied, which is done for code.
    is_for_copying = any(_UNSELECTABLE.search(_style(n)) for n in islice(first.traverse(), _NEAR))
    return like_code > 0 if is_for_copying else 2 * like_code > len(lines)


def _starts_with_a_number(element: LexborNode) -> bool:
    """A quick test, since every `div` of a page is put to it."""
    node = element.first_child
    for _ in range(2 * _NEAR):
        if node is None:
            break
        if (text := node.text_content) is None:
            node = node.first_child
        elif text.isspace():
            node = node.next
        else:
            return text.lstrip()[:1].isdecimal()
    return False


def _number(gutter: LexborNode) -> str:
    inside = islice(gutter.traverse(include_text=True), 2 * _NEAR)
    return "".join(each.text_content or "" for each in inside).strip()


def _children(element: LexborNode) -> Iterator[LexborNode]:
    return filter(_is_part, element.iter())


def _is_part(node: LexborNode) -> bool:
    return node.is_element_node and node.tag != "button"


def _is_text(node: LexborNode) -> bool:
    return bool((node.text_content or "").strip())


def _style(element: LexborNode) -> str:
    return f"{element.attrs.sget('class')[:500]} {element.attrs.sget('style')[:500]}"
