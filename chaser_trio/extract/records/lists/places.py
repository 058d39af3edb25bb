"""Where an element stands in its page: the path that leads to it, and what that says of it."""

import re
from functools import lru_cache
from itertools import filterfalse

from selectolax.lexbor import LexborNode

from chaser_trio.extract.html.tree import ancestors_of

MIN_WEIGHT = 0.009  # no list is looked for below it

_FURNITURE_TAGS = {"nav": 0.02, "footer": 0.02, "aside": 0.1, "header": 0.1, "noscript": 0.1}
_FURNITURE_ROLES = {"navigation", "banner", "contentinfo", "complementary", "menu", "dialog"}
_FURNITURE = re.compile(
    r"menu|footer|sidebar|breadcrumb|cookie|consent|pagina|pager|social|sharing|dropdown|modal"
    r"|(?<![a-z])(?:nav|navbar|navigation|facets?|filters?|related|toc|share|masthead)(?![a-z])"
    r"|(?<![\w-])(?:site-?)?header(?![\w-])|recommend|widget-area",
    re.IGNORECASE,
)
# Such classes tell the state or the topic of an element, and not what it is.
_PASSING = re.compile(r"(?:has|no|with|is|category|tag|product_cat|product_tag)[-_]|.*[:\[]")
_STATE = re.compile(r"odd|even|first|last|active|current|selected|sticky|featured|alt|clearfix")
_NARROW = re.compile(r"\bcol-(?:sm|md|lg)-[1-4]\b")
_DIGITS = re.compile(r"\d+")
_HIDDEN = re.compile(r"display\s*:\s*none", re.IGNORECASE)
_MAIN = "main,[role=main]"


class Slot:
    """An element. Those that one template wrote have the same `path`.

    `weight` is 1 in a page's content, and near 0 in its menus and its footer.
    """

    __slots__ = ("in_entry", "is_narrow", "kind", "node", "parent", "path", "tag", "tags", "weight")

    def __init__(self, node: LexborNode, parent: "Slot | None") -> None:
        self.node, self.parent = node, parent
        self.tag = node.tag or ""
        self.kind = ""
        self.path = self.tags = 0  # `tags` is the path without its classes
        self.is_narrow: bool = bool(parent and parent.is_narrow)  # in a side column
        self.weight: float = parent.weight if parent else 1.0
        self.in_entry: bool = self.tag in ("article", "li") or bool(parent and parent.in_entry)


class Slots:
    """Makes each element's place once, however many links lie below it."""

    def __init__(self, root: LexborNode) -> None:
        top = Slot(root, None)
        self._known = {root.mem_id: top}
        self._paths: dict[tuple[int, str], int] = {}
        self._columns: dict[int, int] = {}
        main = root.css_first(_MAIN)
        self._main = main.mem_id if main and main.css_first("a[href]") else None
        if self._main:
            top.weight = 0.25
        # A wrapper around the content is no furniture, though its class is `with-sidebar`.
        headings = root.css("h1")
        landmarks = [main] if main else [h for h in headings[-1:] if not h.css_first("a,img")]
        self._wrappers = {n.mem_id for each in landmarks for n in (each, *ancestors_of(each))}

    def of(self, node: LexborNode) -> Slot:
        """The place of an element. All that lies deep in the furniture shares one place."""
        unknown = []
        while (place := self._known.get(node.mem_id)) is None:
            unknown.append(node)
            assert node.parent is not None
            node = node.parent
        for node in reversed(unknown):
            if place.weight > MIN_WEIGHT or node.mem_id in self._wrappers:
                place = self._below(place, node)
            self._known[node.mem_id] = place
        return place

    def _below(self, parent: Slot, node: LexborNode) -> Slot:
        place, attrs, paths = Slot(node, parent), node.attributes, self._paths
        tag = place.tag
        place.kind, is_furniture, is_narrow = _read_classes((attrs.get("class") or "")[:300])
        place.is_narrow |= is_narrow
        if tag == "td":  # a table's columns are different things
            tag = f"td{self._column_of(node)}"
        elif tag == "aside" and "featured" in (attrs.get("id"), attrs.get("class")):
            tag = "section"  # it holds the lead post, and is no side column
        place.path = paths.setdefault((parent.path, f"{tag}.{place.kind}"), len(paths) + 1)
        place.tags = paths.setdefault((parent.tags, tag), len(paths) + 1)
        if node.mem_id == self._main:
            place.weight = 1.0
        elif tag == "body" or (node.mem_id in self._wrappers and tag != "header"):
            pass
        elif tag in _FURNITURE_TAGS and not (parent.in_entry and tag == "header"):
            place.weight *= _FURNITURE_TAGS[tag]
        elif attrs.get("role") in _FURNITURE_ROLES:
            place.weight *= 0.05
        elif is_furniture or ("id" in attrs and _is_furniture((attrs["id"] or "")[:60])):
            place.weight *= 0.1
        elif "hidden" in attrs or ("style" in attrs and _HIDDEN.search(attrs["style"] or "")):
            place.weight *= 0.3
        return place

    def _column_of(self, cell: LexborNode) -> int:
        """0 in a row of linked pictures, whose cells are the entries of a grid."""
        if cell.mem_id not in self._columns and (row := cell.parent):
            cells = list(row.iter())
            is_grid = all(each.css_first("a img") for each in cells)
            self._columns |= {each.mem_id: 0 if is_grid else n for n, each in enumerate(cells)}
        return self._columns[cell.mem_id]


@lru_cache(maxsize=4096)
def _read_classes(classes: str) -> tuple[str, bool, bool]:
    """The first class that names a kind of element, and whether any is of furniture or narrow."""
    names = list(filterfalse(_PASSING.match, classes.split()))
    kind = next((name for name in names if not _STATE.fullmatch(name.lower())), "")
    return _DIGITS.sub("", kind), any(map(_is_furniture, names)), bool(_NARROW.search(classes))


@lru_cache(maxsize=4096)
def _is_furniture(name: str) -> bool:
    return bool(_FURNITURE.search(name))
