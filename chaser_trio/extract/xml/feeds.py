"""The entries of an RSS or Atom feed. A fault in the XML costs at most the entry that it is in."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from html import escape
from typing import TYPE_CHECKING
from urllib.parse import urljoin

import attrs

from chaser_trio.extract.html.tree import parse_html, squeeze
from chaser_trio.extract.links.link import UrlResolver
from chaser_trio.extract.text.prose import text_of
from chaser_trio.extract.xml.dates import parse_date

if TYPE_CHECKING:
    from chaser_trio.extract.query.xpath import Element

_ROOT = re.compile(r"<(?:\w+:)?(?:rss|feed|RDF)[\s>]", re.IGNORECASE)
_ROOT_WITHIN = 64 << 10
_DATES = ("published", "pubdate", "issued", "date", "created", "updated", "modified")
_SUMMARIES = ("summary", "description", "content", "encoded")
_PAGE_RELATIONS = ("alternate", "http://www.iana.org/assignments/relation/alternate")
_MARKUP = re.compile(r"</\w+>|<(?:br|img|p)\b|&#?\w+;", re.IGNORECASE)
_XML_BASE = "{http://www.w3.org/XML/1998/namespace}base"


@attrs.frozen(kw_only=True)
class FeedEntry:
    """One entry of an RSS or Atom feed. A field that the feed does not give is None."""

    title: str | None
    """The title, as plain text."""
    url: str | None
    """The absolute URL of the entry's page."""
    id: str | None
    """The entry's `guid` or `id`."""
    published: datetime | None
    """When it was published, in UTC."""
    summary: str | None
    """The summary, as plain text."""


def feed_entries(text: str, url: str) -> list[FeedEntry]:
    """Nothing, if the text is not a feed."""
    from chaser_trio.extract.xml.repair import parse_xml

    if not _ROOT.search(text, 0, _ROOT_WITHIN):
        return []
    elements = parse_xml(text).iter("*")
    entries = (_entry(each, url) for each in elements if _name(each) in ("item", "entry"))
    return [entry for entry in entries if any(attrs.astuple(entry))]


def _entry(entry: Element, feed_url: str) -> FeedEntry:
    fields: dict[str, list[Element]] = {}
    # An extension's `media:title` counts only after the entry's own `title`.
    for field in sorted(_fields(entry), key=lambda each: each.prefix != entry.prefix):
        fields.setdefault(_name(field), []).append(field)

    def named(*names: str) -> Iterator[Element]:
        return (field for name in names for field in fields.get(name, ()))

    about = (str(value) for name, value in entry.items() if str(name).endswith("about"))
    identity = next(filter(None, [*map(_text, named("id", "guid")), *about]), None)
    urls = (_absolute(*each, feed_url) for each in _references(entry, fields, identity or ""))
    return FeedEntry(
        title=next(filter(None, map(_prose, named("title"))), None),
        url=next(filter(None, urls), None),
        id=identity,
        published=next(filter(None, (_in_utc(_text(each)) for each in named(*_DATES))), None),
        summary=next(filter(None, map(_prose, named(*_SUMMARIES))), None),
    )


def _fields(entry: Element) -> Iterator[Element]:
    for child in entry.iterchildren("*"):
        yield from child.iterchildren("*") if _name(child) == "group" else [child]


def _references(
    entry: Element, fields: dict[str, list[Element]], identity: str
) -> Iterator[tuple[Element, str]]:
    """Where the entry's page may be, the likeliest first."""
    for link in sorted(fields.get("link", ()), key=lambda e: "html" not in e.get("type", "html")):
        if link.get("rel", "alternate").strip().lower() in _PAGE_RELATIONS:
            yield link, link.get("href") or _text(link)
    for guid in fields.get("guid", ()):
        flags = {str(name).lower(): str(value).lower() for name, value in guid.items()}
        if flags.get("ispermalink") == "false":
            return
    if identity.startswith(("http://", "https://", "/")):
        yield entry, identity


def _absolute(element: Element, reference: str, feed_url: str) -> str | None:
    if not (reference := reference.strip()):
        return None
    for each in (element, *element.iterancestors()):
        if base := each.get(_XML_BASE):
            with suppress(ValueError):
                reference = urljoin(base, reference)
    return UrlResolver(feed_url).web_url(reference)


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2].lower()


def _text(element: Element) -> str:
    return "".join(map(str, element.itertext())).strip()


def _prose(element: Element) -> str:
    """Atom says which texts are HTML. In RSS any may be, so it goes by their looks."""
    if len(element):
        return text_of(parse_html(_as_html(element, is_escaped=element.get("type") != "xhtml")))
    text = _text(element)
    is_atom = "atom" in element.tag.rpartition("}")[0].lower()
    is_html = "html" in element.get("type", "") or (not is_atom and _MARKUP.search(text))
    return text_of(parse_html(f"<body>{text}")) if is_html else squeeze(text)


def _as_html(element: Element, *, is_escaped: bool) -> str:
    """The content of an element with its children as tags, whatever their namespace."""
    write = str if is_escaped else escape
    parts = [write(element.text or "")]
    for child in element:
        if isinstance(child.tag, str):
            parts.append(f"<{_name(child)}>{_as_html(child, is_escaped=False)}</{_name(child)}>")
        parts.append(write(child.tail or ""))
    return "".join(parts)


def _in_utc(text: str) -> datetime | None:
    with suppress(OverflowError):
        return (moment := parse_date(text)) and moment.astimezone(UTC)
    return None
