"""What markup hides from a reader. Style sheets are not applied, and scripts are not run."""

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import islice

from selectolax.lexbor import LexborNode

from chaser_trio.extract.html.tree import ancestors_of, squeeze
from chaser_trio.extract.text.nodes import Attributes

UNSEEN_TAGS = frozenset({
    "-comment", "audio", "canvas", "datalist", "head", "iframe", "input", "link", "meta", "noembed",
    "noframes", "rp", "rt", "rtc", "script", "source", "style", "svg", "template", "title", "video",
})  # fmt: skip

# A `noscript` with less only asks to turn scripts on. With more, it is the page for crawlers.
_NOSCRIPT_CHARACTERS = 600
_MAX_CLASS_LENGTH = 300
_HIDING_STYLE = re.compile(
    r"(?:^|;)\s*(?:display\s*:\s*none|visibility\s*:\s*(?:hidden|collapse))\b", re.IGNORECASE
)
_FOR_SCREEN_READERS = re.compile(
    r"(?<![\w:])(?:sr-only|visually-?hidden|screen-?reader(?:-text|-only)?|offscreen)(?![\w-])",
    re.IGNORECASE,
)
_DECORATION = re.compile(
    r"\b(?:material-(?:icons|symbols)|mw-editsection|MathJax_Preview)\b"
    r"|^raw-content tw-hidden$"  # the source of each of Gitea's comments, beside its rendering
    r"|^ui (?!.*\bactive\b)(?:\S+ )*modal(?!\S)"  # a closed dialog of Semantic UI
)
# Those two are slow to say no, and every class is put to them.
_PART_OF_EITHER = re.compile("sr-only|visually|screen|material-|mw-editsection|mathjax_|^raw-|^ui ")
STAND_INS = (_FOR_SCREEN_READERS, re.compile(r"\bmaterial-(?:icons|symbols)\b"))
"""The classes of what may speak for a cell that shows no text, the best first."""
# Without one of these, a value would lose its name, or take that of its neighbour.
_STRUCTURE = frozenset({"dd", "dt", "tbody", "td", "tfoot", "th", "thead", "tr"})
_PERMALINK_SIGNS = "¶#§🔗⚓∞◆\u200b\ufe0f\uf0c1 \n\t\xa0"
_PERMALINK_CLASS = re.compile(r"\b(?:headerlink|hash-link|header-anchor)\b")
_PANEL_CLASS = re.compile(
    r"tab-?(?:pane|content)|tabs?_+(?:panel|content)|accordion|collaps|dyncontent", re.IGNORECASE
)
# The late parts of a page that React streams, and the folded rows of Doxygen's trees.
_UNFOLDING_ID = re.compile(r"S:[0-9a-f]+|row_[0-9_]+")
_TABS = (
    "[role=tab],[data-toggle]:is([data-toggle=tab],[data-toggle=pill]),"
    "[data-bs-toggle]:is([data-bs-toggle=tab],[data-bs-toggle=pill]),"
    "label:is(.tabbed-labels>*,.vp-code-group>.tabs>*)"
)
_PANELS = "[role=tabpanel],.tab-pane,.tabbed-block,.vp-code-group>.blocks>div"
_TARGETS = ("aria-controls", "data-bs-target", "data-target", "href")


class Visibility:
    """Judges the elements of one part of a page. Closed tabs and accordions count as visible."""

    def __init__(self, scope: LexborNode, *, keep_tables: bool = False) -> None:
        self._scope = scope
        self._structure = _STRUCTURE | {"table"} if keep_tables else _STRUCTURE
        self._is_ragged: dict[int, bool] = {}  # by a table's `mem_id`
        self.unseen = 0
        """How many elements their classes have hidden so far."""
        self.shown: re.Pattern[str] | None = None
        """The one of `STAND_INS` that hides nothing for now."""
        self.labels: dict[int, LexborNode] = {}
        """The tab of each panel, by the panel's `mem_id`."""
        if tabs := scope.css(f":is({_TABS})"):
            self._pair(tabs)
        self.tabs = {tab.mem_id for tab in self.labels.values()}

    def hides(self, element: LexborNode, tag: str, attrs: Attributes) -> bool:
        """Whether an element is left out. Of a visual and an accessible copy, the latter stays."""
        if tag == "noscript":
            return _only_asks_for_scripts(element)
        if tag == "dialog" and "open" not in attrs:
            return True
        if _is_switched_off(attrs):
            if tag == "thead" or (tag in ("td", "th") and self._holds_a_column(element, attrs)):
                return False
            return not (self._opens(element, tag, attrs) or _is_hidden_formula(element))
        if tag in self._structure:
            return False
        if attrs.get("aria-hidden") == "true" and _has_accessible_copy(element):
            return True
        if tag == "a" and "#" in (attrs.get("href") or "") and is_permalink(element):
            return True
        if (classes := attrs.get("class")) and _may_hide(classes[:_MAX_CLASS_LENGTH]):
            if self.shown and self.shown.search(classes):
                return False
            self.unseen += 1
            if _FOR_SCREEN_READERS.search(classes):
                return tag != "h1" and not any(map(_is_aria_hidden, _neighbours(element)))
            return True
        return False

    def _holds_a_column(self, cell: LexborNode, attrs: Attributes) -> bool:
        """Whether the rows of a hidden cell's table are of one length only with such cells."""
        table = next(islice(ancestors_of(cell), 2, None), None)
        if table is None or "visibility" in (attrs.get("style") or ""):
            return False
        if table.mem_id not in self._is_ragged:
            rows = [
                [each.attributes for each in row.iter() if each.tag in ("td", "th")]
                for group in table.iter()
                for row in group.iter()
            ]
            rows = [row for row in rows if row and not any("colspan" in each for each in row)]
            seen = {sum(not _is_switched_off(each) for each in row) for row in rows}
            self._is_ragged[table.mem_id] = len(set(map(len, rows))) == 1 < len(seen - {0})
        return self._is_ragged[table.mem_id]

    def _opens(self, element: LexborNode, tag: str, attrs: Attributes) -> bool:
        name = attrs.get("id") or ""
        return bool(
            tag == "body"
            or attrs.get("hidden") == "until-found"
            or attrs.get("role") == "tabpanel"
            or element.mem_id in self.labels
            or _PANEL_CLASS.search(attrs.get("class") or "")
            or (name and (_UNFOLDING_ID.fullmatch(name) or name in self._disclosed))
        )

    @cached_property
    def _disclosed(self) -> set[str]:
        """The ids of what a button unfolds in place."""
        buttons = self._scope.css("[aria-controls][aria-expanded]:not([aria-haspopup])")
        return {name for button in buttons for name in button.attrs.sget("aria-controls").split()}

    def _pair(self, tabs: list[LexborNode]) -> None:
        """By the ids that either names, or else in order within the element around both."""
        by_id = {node.id: node for node in reversed(self._scope.css("[id]"))}
        panels = self._scope.css(f":is({_PANELS})")
        for tab in tabs:
            names = (tab.attrs.sget(name).rpartition("#")[2] for name in _TARGETS)
            if panel := next((by_id[name] for name in names if name and name in by_id), None):
                self.labels.setdefault(panel.mem_id, tab)
        paired = {tab.mem_id for tab in self.labels.values()}
        free = {tab.mem_id: tab for tab in tabs if tab.mem_id not in paired}
        for panel in panels:
            label = by_id.get(panel.attrs.sget("aria-labelledby") or None)
            if label and label.mem_id in free and panel.mem_id not in self.labels:
                self.labels[panel.mem_id] = free.pop(label.mem_id)
        around: dict[int, list[LexborNode]] = {}
        for tab in reversed(free.values()):
            for ancestor in islice(ancestors_of(tab), 4):
                around.setdefault(ancestor.mem_id, []).append(tab)
        for panel in panels:
            groups = (around.get(each.mem_id) for each in islice(ancestors_of(panel), 3))
            waiting = next((group for group in groups if group is not None), [])
            while waiting and panel.mem_id not in self.labels:
                if (tab := waiting.pop()).mem_id in free:
                    self.labels[panel.mem_id] = free.pop(tab.mem_id)


def _is_switched_off(attrs: Attributes) -> bool:
    return "hidden" in attrs or bool(
        "style" in attrs and _HIDING_STYLE.search(attrs["style"] or "")
    )


@lru_cache(maxsize=2048)
def _may_hide(classes: str) -> bool:
    if not _PART_OF_EITHER.search(classes.lower()):
        return False
    return bool(_FOR_SCREEN_READERS.search(classes) or _DECORATION.search(classes))


def _only_asks_for_scripts(noscript: LexborNode) -> bool:
    paragraphs = noscript.css("p,li,td,h1,h2,h3")
    return sum(len(each.text(strip=True)) for each in paragraphs[:200]) < _NOSCRIPT_CHARACTERS


def is_permalink(link: LexborNode) -> bool:
    """Whether a link is only the sign beside a heading that points to it."""
    if _PERMALINK_CLASS.search(link.attrs.sget("class")) and _has_text_beside(link):
        return True
    text = link.text()
    return bool(text) and not text.strip(_PERMALINK_SIGNS) and link.css_first("img") is None


def _has_text_beside(link: LexborNode) -> bool:
    """Some generators put a heading's whole text in its permalink."""
    return any(each.text().strip() for each in _neighbours(link, text=True))


def _is_hidden_formula(element: LexborNode) -> bool:
    return _is_formula(element) and any(map(_is_aria_hidden, _neighbours(element)))


def _is_formula(element: LexborNode) -> bool:
    return any(each.tag == "math" for each in islice(element.traverse(), 4))


def _is_aria_hidden(element: LexborNode) -> bool:
    return element.attrs.sget("aria-hidden") == "true"


def _has_accessible_copy(element: LexborNode) -> bool:
    return any(
        _is_formula(other)
        or _FOR_SCREEN_READERS.search(other.attrs.sget("class"))
        or _is_copy(element, other)
        for other in _neighbours(element)
        if not _is_aria_hidden(other)
    )


def _is_copy(element: LexborNode, other: LexborNode) -> bool:
    if element.tag != other.tag:
        return False
    first, second = (
        [squeeze(each.text_content or "") for each in islice(node.traverse(include_text=True), 50)]
        for node in (element, other)
    )
    return first == second and any(first)


def _neighbours(element: LexborNode, *, text: bool = False) -> Iterator[LexborNode]:
    """The siblings on either side, across white space. Only elements, unless `text`."""
    for step in ("prev", "next"):
        other: LexborNode | None = getattr(element, step)
        if other is not None and other.is_empty_text_node:
            other = getattr(other, step)
        if other is not None and (other.is_element_node or (text and other.is_text_node)):
            yield other
