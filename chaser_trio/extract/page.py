"""What a page says about itself, and its main content as Markdown."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

import attrs
from selectolax.lexbor import LexborNode

from chaser_trio.extract.links import Resolver
from chaser_trio.extract.tree import squeeze
from chaser_trio.extras import needs_extra

_SCRIPT_WRAPPER = re.compile(r"\A[\s/*]*(?:<!--|<!\[CDATA\[)[\s/*]*")
_CANONICAL_HEADER = re.compile(r"""<([^<>]*)>[^<]*?;\s*rel\s*=\s*"?canonical\b""", re.IGNORECASE)


@attrs.frozen(kw_only=True)
class Metadata:
    """`open_graph` has the first value of each `og:` property, under its name without `og:`."""

    title: str | None
    description: str | None
    canonical: str | None
    language: str | None
    open_graph: Mapping[str, str]


def metadata(root: LexborNode, resolver: Resolver, headers: Mapping[str, str]) -> Metadata:
    tags = _meta_tags(root)
    title = root.css_first("title:not(svg *)")
    language = (
        root.attrs.sget("lang")
        or root.attrs.sget("xml:lang")
        or tags.get("content-language")
        or headers.get("content-language", "")
    )
    return Metadata(
        title=(squeeze(title.text()) or None) if title else None,
        description=tags.get("description"),
        canonical=next(filter(None, map(resolver.web_url, _canonicals(root, headers))), None),
        language=language.partition(",")[0].strip() or None,
        open_graph={name[3:]: value for name, value in tags.items() if name.startswith("og:")},
    )


def json_ld(root: LexborNode) -> list[dict[str, Any]]:
    """Every object of every well-formed block, with lists and `@graph` opened out."""
    decoder = json.JSONDecoder(strict=False)  # sites leave raw line breaks in strings
    objects: list[dict[str, Any]] = []
    for script in root.css('script[type^="application/ld+json" i]'):
        try:
            value, _ = decoder.raw_decode(_SCRIPT_WRAPPER.sub("", script.text()).strip())
            objects += _objects(value)
        except (ValueError, RecursionError):
            continue
    return objects


def markdown(root: LexborNode, resolver: Resolver) -> str:
    with needs_extra("text", "Response.markdown()"):
        import turbohtml

    document = turbohtml.parse(root.html or "")
    document.rewrite_links(resolver.join)
    return (document.main_content() or document).to_markdown()


def _meta_tags(root: LexborNode) -> dict[str, str]:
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


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, list):
        for member in value:
            yield from _objects(member)
    elif isinstance(value, dict):
        if value.keys() - {"@context", "@graph"}:
            yield value
        yield from _objects(value.get("@graph"))
