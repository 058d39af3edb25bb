"""A feed's entries as users get them: plain text, absolute URLs and dates in UTC."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from html import escape
from itertools import chain

import attrs

from chaser_trio.extract.html.tree import parse_html, squeeze
from chaser_trio.extract.links.link import UrlResolver
from chaser_trio.extract.text.prose import text_of
from chaser_trio.extract.xml.dates import parse_date
from chaser_trio.extract.xml.entries import Entry, Field, read_entries, split_name
from chaser_trio.extract.xml.tokens import StartTag, tokenize

_ROOT = re.compile(r"<(?:\w+:)?(?:rss|feed|RDF)[\s>]", re.IGNORECASE)
_ROOT_WITHIN = 64 << 10
_DATES = ("published", "pubdate", "issued", "date", "created", "updated", "modified")
_SUMMARIES = ("summary", "description", "content", "encoded")
_MARKUP = re.compile(r"</\w+>|<(?:br|img|p)\b|&#?\w+;", re.IGNORECASE)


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
    if not _ROOT.search(text, 0, _ROOT_WITHIN):
        return []
    resolver, batches = UrlResolver(url), read_entries(tokenize([text]))
    entries = (_feed_entry(each, resolver) for each in chain.from_iterable(batches))
    return [entry for entry in entries if any(attrs.astuple(entry))]


def _feed_entry(entry: Entry, resolver: UrlResolver) -> FeedEntry:
    def prose(*names: str) -> str | None:
        return next(filter(None, (_prose(each, entry) for each in entry.named(*names))), None)

    return FeedEntry(
        title=prose("title"),
        url=next(filter(None, map(resolver.web_url, entry.references())), None),
        id=entry.text("id", "guid") or entry.about or None,
        published=next(filter(None, (_in_utc(each.text) for each in entry.named(*_DATES))), None),
        summary=prose(*_SUMMARIES),
    )


def _prose(field: Field, entry: Entry) -> str:
    """Atom says which texts are HTML. In RSS any may be, so it goes by their looks."""
    if not all(isinstance(each, str) for each in field.content):
        return text_of(parse_html("".join(_as_html(field))))
    text, is_atom = field.text, entry.is_atom and field.is_own
    is_html = "html" in field.attributes.get("type", "") or (not is_atom and _MARKUP.search(text))
    return text_of(parse_html(f"<body>{text}")) if is_html else squeeze(text)


def _as_html(field: Field) -> Iterator[str]:
    """A field that has tags in it. Text outside them is escaped HTML, unless it is all XHTML."""
    depth = int(field.attributes.get("type") == "xhtml")
    for token in field.content:
        if isinstance(token, str):
            yield escape(token) if depth > 0 else token
        else:
            opens = isinstance(token, StartTag)
            depth += 1 if opens else -1
            yield f"<{'' if opens else '/'}{split_name(token.name)[1]}>"


def _in_utc(text: str) -> datetime | None:
    with suppress(OverflowError):
        return (moment := parse_date(text)) and moment.astimezone(UTC)
    return None
