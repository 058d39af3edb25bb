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

Reference = tuple[LexborNode, str]


class LinkElements:
    """What links, the base URL and the robots meta tags are all read from."""

    def __init__(self, root: LexborNode, level: int = 0) -> None:
        self._root, self._level = root, level
        self._tagged = self._find(_PAGES)

    @property
    def base(self) -> str | None:
        """The `href` of the first `base` element that has one."""
        return next((node.attrs.sget("href") for tag, node in self._tagged if tag == "base"), None)

    @property
    def metas(self) -> list[LexborNode]:
        """The `meta` elements."""
        return [node for tag, node in self._tagged if tag == "meta"]

    def references(self, *, src: bool) -> Iterator[Reference]:
        """Each reference to a page as it is written, in order; with `src`, to anything."""
        for tag, node in self._find(_EVERYTHING) if src else self._tagged:
            if tag == "a" or tag == "area":
                yield node, node.attrs.sget("href") or node.attrs.sget("xlink:href")
            elif tag == "meta":
                if node.attrs.sget("http-equiv").lower() == "refresh" and (
                    refresh := parse_refresh(node.attrs.sget("content"))
                ):
                    yield node, refresh[1]
            elif (markup := _inner_document(node)) is not None:
                if self._level < MAX_INNER_LEVELS:
                    inner = LinkElements(parse_html(markup), self._level + 1)
                    yield from inner.references(src=src)
            elif src or tag in ("frame", "iframe") or not _SEQUENCE.isdisjoint(_relations(node)):
                yield from ((node, source) for source in _sources(node) if source.strip())

    def _find(self, query: str) -> list[tuple[str | None, LexborNode]]:
        return [(node.tag, node) for node in self._root.css(f":is({query})")]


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
