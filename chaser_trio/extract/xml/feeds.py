"""A feed's entries as users get them: plain text, absolute URLs and dates in UTC."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from html import escape
from itertools import chain, takewhile

import attrs

from chaser_trio.extract.html.tree import parse_html, squeeze
from chaser_trio.extract.links.link import UrlResolver
from chaser_trio.extract.text.prose import text_of
from chaser_trio.extract.xml.dates import parse_date
from chaser_trio.extract.xml.entries import MAX_FIELD_LENGTH, Entry, Field, read_entries, split_name
from chaser_trio.extract.xml.tokens import StartTag, Token, tokenize

_ROOT = re.compile(r"<(?:\w+:)?(?:rss|feed|RDF)[\s>]", re.IGNORECASE)
_ROOT_WITHIN = 64 << 10
_DATES = ("published", "pubdate", "issued", "date", "created")
_LATER_DATES = ("updated", "modified")
_NAME_AFTER_ADDRESS = re.compile(r"[^\s@]+@\S+ \((.+)\)")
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
    author: str | None = None
    """Who wrote it. Several names are joined by commas."""


def feed_entries(text: str, url: str, left_out: dict[str, int]) -> list[FeedEntry]:
    """Nothing, if the text is not a feed. What cannot be read is counted in `left_out`."""
    if not _ROOT.search(text, 0, _ROOT_WITHIN):
        return []
    resolver, author = UrlResolver(url), _feed_author(text)
    entries = []
    faults: Counter[str] = Counter()
    for each in chain.from_iterable(read_entries(tokenize([text]))):
        entry = _feed_entry(each, resolver)
        faults["end of a long feed entry"] += each.is_cut
        has_date = bool(each.text(*_DATES, *_LATER_DATES))
        faults["unreadable feed date"] += has_date and not entry.published
        if any(attrs.astuple(entry)):
            inherits = author and each.is_atom and not entry.author
            entries.append(attrs.evolve(entry, author=author) if inherits else entry)
    left_out.update(+faults)
    return entries


def _feed_author(text: str) -> str | None:
    """An Atom entry that names no author has its feed's (RFC 4287, 4.2.1)."""

    def is_head(token: Token) -> bool:
        return isinstance(token, str) or split_name(token.name)[1] not in ("entry", "item")

    head = list(takewhile(is_head, tokenize([text[:_ROOT_WITHIN]])))
    return _author(Entry(StartTag("entry", {}), head, ""))


def _author(entry: Entry) -> str | None:
    """RSS has an address in `author`, so Dublin Core's `creator` is the likelier to be a name."""
    fields = entry.named("creator") or entry.named("author")
    names = (_name(each) for each in fields if each.is_own == fields[0].is_own)
    return ", ".join(dict.fromkeys(filter(None, names))) or None


def _name(person: Field) -> str:
    parts = Entry(StartTag("entry", {}), person.content, "")
    name = squeeze(parts.text("name", "email") or person.text)[:MAX_FIELD_LENGTH]
    return match[1] if (match := _NAME_AFTER_ADDRESS.fullmatch(name)) else name


def _feed_entry(entry: Entry, resolver: UrlResolver) -> FeedEntry:
    dates = entry.named(*_DATES) + entry.named(*_LATER_DATES)
    own_ids = (each.text for each in entry.named("id", "guid") if each.is_own)

    def prose(*names: str) -> str | None:
        return next(filter(None, (_prose(each, entry) for each in entry.named(*names))), None)

    return FeedEntry(
        title=prose("title"),
        url=next(filter(None, map(resolver.web_url, entry.references())), None),
        id=next(filter(None, own_ids), "") or entry.about or entry.text("id", "guid") or None,
        published=next(filter(None, (_in_utc(each.text) for each in dates)), None),
        summary=prose(*_SUMMARIES),
        author=_author(entry),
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
