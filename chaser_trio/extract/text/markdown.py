"""The visible tree as GitHub Flavored Markdown.

The tree is first written as the small part of HTML that Markdown can express. turbohtml turns that
into Markdown, and sees to escaping and indents.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from html import escape
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from selectolax.lexbor import LexborNode

from chaser_trio.extract.html.tree import squeeze
from chaser_trio.extract.text import code, images, numbering, tables
from chaser_trio.extract.text.emphasis import emphasised
from chaser_trio.extract.text.nodes import (
    HEADINGS,
    LISTS,
    MAX_HEADING_LENGTH,
    Child,
    Node,
    is_struck,
    plain_text,
)
from chaser_trio.runtime.extras import needs_extra

if TYPE_CHECKING:
    from turbohtml import Markdown

MAX_NESTING = 8  # of lists and quotations; what lies deeper is written at that level

_STYLES = {
    "b": "b", "strong": "b", "i": "i", "em": "i", "cite": "i", "dfn": "i", "var": "i",
    "q": "q",
}  # fmt: skip
_CODE = frozenset({"code", "kbd", "samp", "tt", "pre"})
_CONTROLS = frozenset({"select", "textarea"})
_SIGNATURE = re.compile(r"(?<![\w-])sig(?![\w-])")
_NOT_A_LINK = re.compile(r"(?:javascript|vbscript|data):", re.IGNORECASE)
# Within a word an underscore is no mark, and `snake_case` should stay a word for searches.
_MARKING_UNDERSCORES = re.compile(r"(?<!\w)_++|(?<!_)_++(?!\w)")
_ODD_SPACE = re.compile("[\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]")
_BREAKS = re.compile(r"(?:<br>\s*){2,}")
_LEADING_BREAKS = re.compile(r"\A\s*(?:<br>\s*){0,2}")
_MAX_CARD_ELEMENTS = 100  # a link around more lacks its end tag, and is not put on each line
_SPARE_CELLS = 1_000
_MAX_REPEATED_CELL = 500


class Heading(NamedTuple):
    """A heading that starts a line of the Markdown, and so a section."""

    text: str
    source: LexborNode | None


class Landmark(NamedTuple):
    """From this line of the Markdown on, a section's URL has this anchor, whatever its heading."""

    line: int
    anchor: str


class WrittenMarkdown(NamedTuple):
    """Markdown, with its headings in order."""

    markdown: str
    headings: list[Heading]
    landmarks: Sequence[Landmark] = ()


def to_markdown(
    trees: Iterable[Node], join: Callable[[str], str | None], *, links: bool, images: bool
) -> WrittenMarkdown:
    """`join` makes a reference absolute. Needs the extra `text`."""
    with needs_extra("text", "Markdown"):
        import turbohtml

    writer = _Writer(join, links, images)
    html = "".join(writer.blocks(tree.children, _Place()) for tree in trees)
    return WrittenMarkdown(turbohtml.parse(html).to_markdown(_dialect()), writer.headings)


@cache
def _dialect() -> "Markdown":
    from turbohtml import Markdown

    return Markdown(
        escaping=Markdown.Escaping(underscores=False),
        tables=Markdown.Tables(cell_blocks="text"),
        converters={"verbatim": lambda element, _: element.text},
    )


class _Place(NamedTuple):
    """What lies around a block."""

    nesting: int = 0
    link: str | None = None
    is_struck: bool = False


class _Writer:
    def __init__(self, join: Callable[[str], str | None], links: bool, images: bool) -> None:
        self._join, self._links, self._images = join, links, images
        self.headings: list[Heading] = []

    def blocks(self, children: list[Child], place: _Place) -> str:
        parts = []
        run: list[Child] = []
        for child in children:
            if isinstance(child, str) or not child.is_block:
                run.append(child)
                continue
            if run:
                parts.append(self._paragraphs(run, place))
                run = []
            parts.append(self._block(child, place))
        if run:
            parts.append(self._paragraphs(run, place))
        return "".join(parts)

    def _paragraphs(self, run: list[Child], place: _Place) -> str:
        line = self._line(run, place) if any(run) else ""
        return line and f"<p>{_BREAKS.sub('</p><p>', line) if '<br>' in line else line}</p>"

    def _block(self, node: Node, place: _Place) -> str:
        tag = node.tag
        if not node.children:
            return "<hr>" if tag == "hr" else ""
        if is_struck(node):
            place = place._replace(is_struck=True)
        if tag in HEADINGS:
            return self._heading(node, place)
        if tag == "pre":
            return _fence(node)
        if tag in _CONTROLS:
            return ""
        if tag == "table" and (table := self._table(node, place)):
            return table
        if tag == "dt" and _SIGNATURE.search(node.attrs.get("class") or ""):
            return f"<p>{_code(node)}</p>"
        if tag in ("summary", "dt") and not any(each.is_block for each in node.elements()):
            label = self._line([Node("b", {}, node.children)], place)
            return label and f"<p>{label}</p>"
        if tag == "a":
            is_card = not any(islice(node.descendants(), _MAX_CARD_ELEMENTS, None))
            place = place._replace(link=self._target(node) if is_card else None)
        elif (tag in LISTS or tag == "blockquote") and place.nesting < MAX_NESTING:
            return self._nested(node, place)
        return self.blocks(node.children, place)

    def _heading(self, node: Node, place: _Place) -> str:
        if not (text := plain_text(node.children)):
            return self.blocks(node.children, place)
        line = self._line(node.children, place, "b", "heading").replace("<br>", " ")
        if not line:
            return ""
        if not place.nesting:
            self.headings.append(Heading(text[:MAX_HEADING_LENGTH], node.source))
        return f"<{node.tag}>{line}</{node.tag}>"

    def _nested(self, node: Node, place: _Place) -> str:
        inside = place._replace(nesting=place.nesting + 1)
        if node.tag == "blockquote":
            quoted = self.blocks(node.children, inside)
            return quoted and f"<blockquote>{quoted}</blockquote>"
        if any(each.tag in HEADINGS for each in node.descendants()):
            return self.blocks(node.children, place)  # sections or cards, arranged as a list
        labels = numbering.labels_of(node) if node.tag == "ol" else {}
        items: list[tuple[str, str]] = []
        for child in node.children:
            if item := self.blocks([child], inside):
                is_list = not isinstance(child, str) and child.tag in LISTS
                if items and (is_list or (labels and child not in labels)):
                    items.append(("+", item))
                else:
                    items.append((labels.get(child, ""), _tick(child) + _tight(item)))
        return _list(items, is_ordered=node.tag == "ol")

    def _table(self, node: Node, place: _Place) -> str:
        """Empty if the table is better written as the blocks in its cells."""
        grid = None if tables.is_layout(node) else tables.grid_of(node, _SPARE_CELLS)
        if grid is None or not (grid.head or grid.body):
            return ""
        cells = {cell for row in grid.head + grid.body for cell in row}
        lines = {cell: self._line([cell], place, "cell") if cell else "" for cell in cells}
        if not any(lines.values()):
            return ""
        written: set[Node | None] = set()

        def fill(cell: Node | None, beside: Node | None) -> str:
            """A cell is repeated down its rows, so that each can be read alone, but not across."""
            is_left_out = cell is beside or len(lines[cell]) > _MAX_REPEATED_CELL
            line = "" if is_left_out and cell in written else lines[cell]
            written.add(cell)
            return line

        head = [
            " / ".join(filter(None, (fill(cell, None) for cell in dict.fromkeys(column))))
            for column in zip(*grid.head, strict=True)
        ]
        body = [list(map(fill, row, [None, *row])) for row in grid.body]
        rows = [head or [""] * len(body[0]), *filter(any, body)]
        captions = [each for each in node.elements() if each.tag == "caption"]
        html = "".join(f"<tr><td>{'<td>'.join(row)}" for row in rows)
        return f"{self.blocks([*captions], place)}<table>{html}</table>"

    def _line(self, children: Iterable[Child], place: _Place, *within: str) -> str:
        if place.link:
            within = (*within, "a")
        if place.is_struck:
            within = (*within, "del")
        line = self._inline(children, within).strip()
        if "<br>" in line:
            line = _without_outer_breaks(_BREAKS.sub("<br><br>", line))
        line = emphasised(_marked("del", line) if place.is_struck else line)
        return f'<a href="{escape(place.link)}">{line}</a>' if line and place.link else line

    def _inline(self, children: Iterable[Child], within: tuple[str, ...]) -> str:
        return "".join(
            [_text(c) if isinstance(c, str) else self._span(c, within) for c in children]
        )

    def _span(self, node: Node, within: tuple[str, ...]) -> str:
        tag = node.tag
        if "del" not in within and is_struck(node):
            return _marked("del", self._span(node, (*within, "del")))
        if tag == "br":
            return "<br>"
        if tag == "img":
            return self._image(node)
        if tag == "math":
            return _formula(str(node.children[0]), in_cell="cell" in within)
        if tag in _CONTROLS:
            return ""
        if tag in _CODE:
            link = node.children[0] if len(node.children) == 1 else ""
            if not isinstance(link, str) and link.tag == "a":  # Markdown has no link within code
                return self._span(Node("a", link.attrs, [Node(tag, {}, link.children)]), within)
            if "a" in within and "]:" in plain_text(node.children):  # or it would define a link
                return self._inline(node.children, within)
            return f" {_code(node)} " if node.is_block else _code(node)
        if tag == "a" and "a" not in within:
            to_itself = "heading" in within and (node.attrs.get("href") or "").startswith("#")
            if not to_itself and (target := self._target(node)):
                return _marked(
                    f'a href="{escape(target)}"', self._inline(node.children, (*within, "a"))
                )
        elif (style := _STYLES.get(tag)) and style not in within:
            return _marked(style, self._inline(node.children, (*within, style)))
        inner = self._inline(node.children, within)
        return f" {inner} " if node.is_block else inner

    def _target(self, link: Node) -> str | None:
        reference = link.attrs.get("href") if self._links else None
        url = self._join(reference) if reference and reference != "#" else None
        return url if url and not _NOT_A_LINK.match(url) else None

    def _image(self, node: Node) -> str:
        source = images.source_of(node.source) if self._images and node.source else None
        if not (url := source and self._join(source.strip())) or _NOT_A_LINK.match(url):
            return ""
        return f'<img src="{escape(url)}" alt="{escape(squeeze(node.attrs.get("alt") or ""))}">'


def _text(text: str) -> str:
    text = escape(text, quote=False)
    if not text.isascii():
        text = _ODD_SPACE.sub(" ", text)
    if "_" not in text:
        return text
    return _MARKING_UNDERSCORES.sub(lambda run: _verbatim(r"\_" * len(run[0])), text)


def _verbatim(html: str) -> str:
    return f"<verbatim>{html}</verbatim>"


def _formula(formula: str, *, in_cell: bool) -> str:
    """TeX is not escaped, but a space, which it ignores, keeps it from being HTML or a link."""
    if not re.fullmatch(r"\$.*\$", formula):
        return _text(formula)
    formula = re.sub(r"<(?=\S)|\](?=\()", r"\g<0> ", formula)
    return _verbatim(escape(formula.replace("|", r"\|") if in_cell else formula))


def _marked(start_tag: str, inner: str) -> str:
    """Wrap `inner` in an element, with its outer white space outside, as Markdown needs."""
    if "<br>" in inner:
        inner = _BREAKS.sub("<br><br>", inner)
    if not (core := _without_outer_breaks(inner.strip())):
        return inner
    start = len(inner) - len(_LEADING_BREAKS.sub("", inner))
    before, after = inner[:start], inner[start + len(core) :]
    core = core.replace("<br><br>", "<br>")
    return f"{before}<{start_tag}>{core}</{start_tag.partition(' ')[0]}>{after}"


def _without_outer_breaks(html: str) -> str:
    """Remove the line breaks at either end, of which there are at most two."""
    for _ in range(2):
        html = html.removeprefix("<br>").removesuffix("<br>").strip()
    return html


def _code(node: Node) -> str:
    text = plain_text(node.children)
    first, last = (node.children[0], node.children[-1]) if node.children else ("", "")
    before = " " * (isinstance(first, str) and first[:1].isspace())
    after = " " * (isinstance(last, str) and last[-1:].isspace())
    return f"{before}{text and f'<code>{escape(text)}</code>'}{after}"


def _fence(node: Node) -> str:
    if not (text := str(node.children[0])):
        return ""
    language = code.language_of(node.source) if node.source else ""
    label = f' class="language-{language}"' if language else ""
    return f"<pre><code{label}>{escape(text)}</code></pre>"


def _list(items: list[tuple[str, str]], *, is_ordered: bool) -> str:
    """Items with their labels, of which `+` goes on with the item before.

    Markdown counts up by one from its first number, so any other labels follow a bullet.
    """
    labels = [label for label, _ in items if label != "+"]
    is_ordered &= not any(labels) or numbering.counts_up(labels)
    html = []
    for label, item in items:
        if label == "+":
            html.append(item)
        elif label:
            html.append(f"<li value={label}>{item}" if is_ordered else f"<li>{label}. {item}")
        else:
            html.append(f"<li>{item}")
    tag = "ol" if is_ordered else "ul"
    return f"<{tag}>{''.join(html)}</{tag}>" if html else ""


def _tick(item: Child) -> str:
    """The box of a task. One that can be clicked is a control, such as a menu's switch."""
    if isinstance(item, str) or not item.source:
        return ""
    start = islice(item.source.traverse(include_text=True, skip_empty=True), 4)
    box = next((each for each in start if each.tag in ("input", "-text")), None)
    if not (box and box.tag == "input" and box.css_matches("[type=checkbox i][disabled]")):
        return ""
    return _verbatim("[x]" if "checked" in box.attrs else "[ ]") + " "


def _tight(item: str) -> str:
    """An item of one paragraph needs no blank lines around it."""
    return item.replace("<p>", "", 1).replace("</p>", "", 1) if item.startswith("<p>") else item
