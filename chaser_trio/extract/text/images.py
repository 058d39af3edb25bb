"""The address of the image that a reader ends up seeing, once lazy loading has run."""

import re
from collections.abc import Iterator
from itertools import islice

from selectolax.lexbor import LexborNode

_LAZY_SOURCES = ("data-src", "data-lazy-src", "data-original", "data-lazy", "data-orig-src")
_SETS = ("data-srcset", "data-lazy-srcset", "srcset")
_CANDIDATE = re.compile(r"([^\s,](?:\S*[^\s,])?)(?:,|\s+(\d+(?:\.\d+)?)?[^,]*|$)")
_PLACEHOLDER = re.compile(r"\b(?:blank|spacer|pixel|placeholder|transparent|1x1)\.\w+$")


def source_of(image: LexborNode) -> str | None:
    """None for a placeholder with nothing behind it, a `data:` image or a counting pixel."""
    if image.attrs.sget("width") in ("0", "1") and image.attrs.sget("height") in ("0", "1"):
        return next(filter(_is_real, map(image.attrs.sget, _LAZY_SOURCES)), None)
    return next(filter(_is_real, _candidates(image)), None)


def _is_real(source: str) -> bool:
    source = source.strip().lower()
    return bool(source) and not source.startswith(("data:", "about:", "blob:", "#", "javascript:"))


def _candidates(image: LexborNode) -> Iterator[str]:
    attrs = image.attrs
    yield from map(attrs.sget, _LAZY_SOURCES)
    yield _largest(attrs.sget("data-srcset"))
    if not _PLACEHOLDER.search(attrs.sget("src")):
        yield attrs.sget("src")
    picture = image.parent
    others = islice(picture.iter(), 10) if picture and picture.tag == "picture" else ()
    for node in (image, *others):
        yield from (_largest(node.attrs.sget(name)) for name in _SETS)
    after = image.next.next if image.next and image.next.is_empty_text_node else image.next
    if after and after.tag == "noscript" and (fallback := after.css_first("img")):
        yield fallback.attrs.sget("src")


def _largest(srcset: str) -> str:
    candidates = [each for each in _CANDIDATE.findall(srcset) if _is_real(each[0])]
    return str(max(candidates, key=lambda each: float(each[1] or 1))[0]) if candidates else ""
