"""The elements of a page that point somewhere, found in one walk of its tree."""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborNode

from chaser_trio.extract.directives import parse_refresh
from chaser_trio.extract.tree import parse_html

MAX_INNER_LEVELS = 10  # of `srcdoc` frames and shadow roots, one within another

_PAGES = "[href],meta,iframe,frame,template"  # `[href]` takes in SVG's `xlink:href`
_EVERYTHING = f"{_PAGES},link,img,script,source,video,audio,track,embed,object,input[type=image i]"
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

_ANCHOR = parse_html("").parser.create_node("a").tag_id  # quicker to read than a name

Reference = tuple[LexborNode, str]


class LinkElements:
    """What links, the base URL and the robots meta tags are all read from."""

    def __init__(self, root: LexborNode, level: int = 0) -> None:
        self._root, self._level = root, level
        self._nodes = root.css(f":is({_PAGES})")
        self._others = [node for node in self._nodes if node.tag_id != _ANCHOR]

    @property
    def base(self) -> str | None:
        """The `href` of the first `base` element that has one."""
        return next((node.attrs.sget("href") for node in self._others if node.tag == "base"), None)

    @property
    def metas(self) -> list[LexborNode]:
        """The `meta` elements."""
        return [node for node in self._others if node.tag == "meta"]

    def references(self, *, src: bool) -> Iterator[Reference]:
        """Each reference to a page as it is written, in order; with `src`, to anything."""
        for node in self._root.css(f":is({_EVERYTHING})") if src else self._nodes:
            yield from self._references_in(node, src=src)

    def page_references(self) -> list[str]:
        """The texts of `references(src=False)`, at the least cost for an anchor."""
        found = []
        for node in self._nodes:
            if node.tag_id == _ANCHOR and (href := node.attrs.sget("href")):
                found.append(href)
            else:
                found += [reference for _, reference in self._references_in(node, src=False)]
        return found

    def _references_in(self, node: LexborNode, *, src: bool) -> Iterator[Reference]:
        tag = node.tag
        if tag == "a" or tag == "area":
            yield node, node.attrs.sget("href") or node.attrs.sget("xlink:href")
        elif tag == "meta":
            if node.attrs.sget("http-equiv").lower() == "refresh" and (
                refresh := parse_refresh(node.attrs.sget("content"))
            ):
                yield node, refresh[1]
        elif tag in ("iframe", "template") and (markup := _inner_document(node)) is not None:
            if self._level < MAX_INNER_LEVELS:
                yield from LinkElements(parse_html(markup), self._level + 1).references(src=src)
        elif src or tag in ("frame", "iframe") or not _SEQUENCE.isdisjoint(_relations(node)):
            yield from ((node, source) for source in _sources(node) if source.strip())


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
