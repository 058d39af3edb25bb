"""The elements of a page that point somewhere, found in one walk of its tree."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from operator import attrgetter

from selectolax.lexbor import LexborNode

from chaser_trio.extract.html.directives import parse_refresh
from chaser_trio.extract.html.tree import parse_html

MAX_INNER_LEVELS = 10  # of `srcdoc` frames and shadow roots, one within another

# `[href]` takes in SVG's `xlink:href`. A list is quicker than `:is`, but its members must not
# overlap, or an element comes twice.
_PAGES = "[href],meta:not([href]),iframe:not([href]),frame:not([href]),template:not([href])"
_EVERYTHING = (
    ":is([href],meta,iframe,frame,template,"
    "link,img,script,source,video,audio,track,embed,object,input[type=image i])"
)
_URL_ATTRIBUTES = {
    "link": ("href", "imagesrcset"),
    "img": ("src", "srcset"),
    "source": ("src", "srcset"),
    "video": ("src", "poster"),
    "object": ("data",),
    "image": ("href", "xlink:href"),
    "use": ("href", "xlink:href"),
    "script": ("src", "href", "xlink:href"),
    **dict.fromkeys(("frame", "iframe", "audio", "track", "embed", "input"), ("src",)),
}
_SEQUENCE = frozenset({"next", "prev", "previous"})
_ORIGIN_HINTS = frozenset({"preconnect", "dns-prefetch"})
_SRCSET_CANDIDATE = re.compile(r"([^\s,](?:\S*[^\s,])?)(?:,|\s[^,]*|$)")

# A tag's number is quicker to read than its name.
_ANCHOR, _BASE, _META = (
    parse_html("").parser.create_node(tag).tag_id for tag in ("a", "base", "meta")
)
_tag_id = attrgetter("tag_id")

Reference = tuple[LexborNode, str]


class LinkElements:
    """What links, the base URL and the robots meta tags are all read from."""

    def __init__(self, root: LexborNode, level: int = 0) -> None:
        self._root, self._level = root, level
        # Runs of one tag, so that the many anchors are read with no test for each.
        self._runs = [(tag, [*run]) for tag, run in groupby(root.css(_PAGES), _tag_id)]
        self.base: str | None = None  # the `href` of the first `base` element that has one
        self.metas: list[dict[str, str | None]] = []  # the attributes of each `meta` element
        for tag, run in self._runs:
            if tag == _META:
                self.metas += [node.attributes for node in run]
            elif tag == _BASE and self.base is None:
                self.base = run[0].attrs.sget("href")

    def references(self, *, src: bool) -> Iterator[Reference]:
        """Each reference to a page as it is written, in order; with `src`, to anything."""
        nodes = self._root.css(_EVERYTHING) if src else chain(*(run for _, run in self._runs))
        for node in nodes:
            yield from self._references_in(node, src=src)

    def written(self, *, src: bool, nofollow: bool) -> list[str]:
        """The texts of `references`; unless `nofollow`, not of those marked so."""
        if src or not nofollow:
            found = self.references(src=src)
            return [
                text for node, text in found if nofollow or not is_nofollow(node.attrs.sget("rel"))
            ]
        texts: list[str] = []
        may_refresh = any("http-equiv" in meta for meta in self.metas)
        for tag, run in self._runs:
            if tag == _ANCHOR:
                texts += [node.attrs.sget("href") or node.attrs.sget("xlink:href") for node in run]
            elif tag != _META or may_refresh:
                texts += [text for node in run for _, text in self._references_in(node, src=False)]
        return texts

    def _references_in(self, node: LexborNode, *, src: bool) -> Iterable[Reference]:
        tag = node.tag
        if tag == "a" or tag == "area":
            return [(node, node.attrs.sget("href") or node.attrs.sget("xlink:href"))]
        if tag == "meta":
            is_refresh = (node.attributes.get("http-equiv") or "").lower() == "refresh"
            refresh = parse_refresh(node.attrs.sget("content")) if is_refresh else None
            return [(node, refresh[1])] if refresh else []
        if tag in ("iframe", "template") and (markup := _inner_document(node)) is not None:
            if self._level >= MAX_INNER_LEVELS:
                return []
            return LinkElements(parse_html(markup), self._level + 1).references(src=src)
        if src or tag in ("frame", "iframe") or not _SEQUENCE.isdisjoint(_relations(node)):
            return [(node, source) for source in _sources(node) if source.strip()]
        return []


def is_nofollow(rel: str) -> bool:
    """Whether a `rel` has that word."""
    return bool(rel) and "nofollow" in rel.lower().replace(",", " ").split()


def _inner_document(node: LexborNode) -> str | None:
    """The markup of what a browser shows in this element, though it is not in the tree."""
    if node.tag == "iframe" and "srcdoc" in node.attrs:
        return node.attrs.sget("srcdoc")
    if node.tag == "template" and node.attrs.sget("shadowrootmode").lower() in ("open", "closed"):
        return (node.html or "").partition(">")[2]
    return None


def _relations(node: LexborNode) -> list[str]:
    return node.attrs.sget("rel").lower().split() if node.tag == "link" else []


def _sources(node: LexborNode) -> Iterator[str]:
    if (relations := _relations(node)) and _ORIGIN_HINTS.issuperset(relations):
        return
    for name in _URL_ATTRIBUTES.get(node.tag or "", ()):
        value = node.attrs.sget(name)
        yield from _SRCSET_CANDIDATE.findall(value) if name.endswith("srcset") else [value]
