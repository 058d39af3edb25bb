"""What a page says about itself."""

import re
from collections.abc import Iterator, Mapping

import attrs
from selectolax.lexbor import LexborNode

from chaser_trio.extract.html.tree import squeeze
from chaser_trio.extract.links.link import UrlResolver

_CANONICAL_HEADER = re.compile(r"""<([^<>]*)>[^<]*?;\s*rel\s*=\s*"?canonical\b""", re.IGNORECASE)


@attrs.frozen(kw_only=True)
class Metadata:
    """`open_graph` has the first value of each `og:` property, under its name without `og:`."""

    title: str | None
    description: str | None
    canonical: str | None
    language: str | None
    open_graph: Mapping[str, str]


def metadata(root: LexborNode, resolver: UrlResolver, headers: Mapping[str, str]) -> Metadata:
    """From the head, or else from the response's headers."""
    tags = meta_tags(root)
    title = root.css_first("title:not(svg *)")
    return Metadata(
        title=(squeeze(title.text()) or None) if title else None,
        description=tags.get("description"),
        canonical=next(filter(None, map(resolver.web_url, _canonicals(root, headers))), None),
        language=declared_language(root, headers),
        open_graph={name[3:]: value for name, value in tags.items() if name.startswith("og:")},
    )


def declared_language(root: LexborNode, headers: Mapping[str, str]) -> str | None:
    """The first language tag that the page or its headers give."""
    language = (
        root.attrs.sget("lang")
        or root.attrs.sget("xml:lang")
        or meta_tags(root).get("content-language")
        or headers.get("content-language", "")
    )
    return language.partition(",")[0].strip() or None


def meta_tags(root: LexborNode) -> dict[str, str]:
    """The first content of each `meta`, by its property, name or header in lower case."""
    tags: dict[str, str] = {}
    for meta in root.parser.tags("meta"):
        if content := squeeze(meta.attrs.sget("content")):
            for attribute in ("property", "name", "http-equiv"):
                tags.setdefault(meta.attrs.sget(attribute).strip().lower(), content)
    return tags


def _canonicals(root: LexborNode, headers: Mapping[str, str]) -> Iterator[str]:
    for link in root.css("link[rel~=canonical i]"):
        if href := link.attrs.sget("href").strip():
            yield href
    yield from _CANONICAL_HEADER.findall(headers.get("link", ""))
