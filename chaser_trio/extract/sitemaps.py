"""Sitemaps (https://www.sitemaps.org/protocol.html), read as a stream: XML, RSS, Atom or text."""

import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

from chaser_trio.errors import Skip

MAX_SITEMAP_BYTES = 50 << 20  # the protocol's limit, after decompression
NOT_A_SITEMAP = "not a sitemap"

_CHUNK_BYTES = 64 << 10
_ROOT = re.compile(rb"<(?:\w+:)?(?:urlset|sitemapindex|rss|feed|RDF)[\s>/]")
_BARE_AMPERSAND = re.compile(
    rb"(<!\[CDATA\[.*?(?:\]\]>|\Z))|&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[0-9a-fA-F]+);)", re.DOTALL
)
_ENTRIES = ("url", "sitemap", "item", "entry")
_DATES = ("lastmod", "updated", "pubdate", "published", "date")


class Entry(NamedTuple):
    reference: str
    lastmod: str = ""  # as it is written
    is_sitemap: bool = False


def read_sitemap(body: bytes) -> Iterator[list[Entry]]:
    """Yield entries in small batches. Raises `Skip`, after all that could be read."""
    chunks = _chunks(body)
    head = next(chunks, b"").removeprefix(b"\xef\xbb\xbf").lstrip()
    if root := _ROOT.search(head):
        declaration = head.find(b"<?xml", 0, root.start())
        start = root.start() if declaration < 0 else declaration
        return _from_xml(chain([head[start:]], chunks))
    if head.startswith(b"<") or not _from_lines(head):
        raise Skip(NOT_A_SITEMAP)
    return map(_from_lines, _cut_after(b"\n", chain([head], chunks)))


def _chunks(body: bytes) -> Iterator[bytes]:
    """Names and labels lie about gzip, so go by the content."""
    raw = io.BytesIO(body)
    size = 0
    try:
        with gzip.GzipFile(fileobj=raw) if body.startswith(b"\x1f\x8b") else raw as stream:
            while chunk := stream.read1(_CHUNK_BYTES):
                if (size := size + len(chunk)) > MAX_SITEMAP_BYTES:
                    raise Skip("sitemap too large")
                yield chunk
    except (OSError, EOFError, zlib.error):
        raise Skip("sitemap damaged") from None


def _cut_after(end: bytes, chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes, in pieces that split no line or URL."""
    rest = b""
    for chunk in chunks:
        whole, mark, rest = (rest + chunk).rpartition(end)
        if len(rest) > _CHUNK_BYTES:
            whole, mark, rest = whole + mark + rest, b"", b""
        yield whole + mark
    yield rest


def _from_lines(text: bytes) -> list[Entry]:
    lines = map(str.strip, text.decode(errors="replace").splitlines())
    return [Entry(line) for line in lines if line.lower().startswith(("http://", "https://"))]


def _from_xml(chunks: Iterable[bytes]) -> Iterator[list[Entry]]:
    from lxml import etree

    reader: Any = _Reader()
    parser = etree.XMLParser(target=reader, recover=True, resolve_entities=False, no_network=True)
    for piece in _cut_after(b">", chunks):
        # Many sites do not escape their queries, and the parser would recover by dropping them.
        parser.feed(_BARE_AMPERSAND.sub(lambda match: match[1] or b"&amp;", piece))
        yield reader.take()
    with suppress(etree.XMLSyntaxError):
        parser.close()
    yield reader.take()


class _Reader:
    """A parser target, so that no tree is built. Namespaces are often wrong, and do not count."""

    def __init__(self) -> None:
        self._entries: list[Entry] = []
        self._depth = 0
        self._entry_depth: int | None = None
        self._fields: dict[str, str] = {}
        self._text: list[str] = []

    def take(self) -> list[Entry]:
        entries, self._entries = self._entries, []
        return entries

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self._depth += 1
        self._text = []
        name = _local_name(tag)
        if self._entry_depth is None:
            # The `url` of an RSS channel's image lies deeper than that of a URL set.
            if name in _ENTRIES and (self._depth <= 2 or name != "url"):
                self._entry_depth, self._fields = self._depth, {}
        elif name == "link" and self._depth == self._entry_depth + 1 and _is_the_page(attributes):
            self._fields.setdefault("href", attributes["href"].strip())

    def data(self, text: str) -> None:
        self._text.append(text)

    def end(self, tag: str) -> None:
        name, text, fields = _local_name(tag), "".join(self._text).strip(), self._fields
        self._text = []
        if self._depth == self._entry_depth:
            self._entry_depth = None
            if reference := fields.get("loc") or fields.get("link") or fields.get("href") or text:
                lastmod = next((fields[each] for each in _DATES if each in fields), "")
                self._entries.append(Entry(reference, lastmod, name == "sitemap"))
        elif text and self._depth - 1 == self._entry_depth:
            fields.setdefault(name, text)
        self._depth -= 1

    def close(self) -> None:
        pass


def _is_the_page(link: Mapping[str, str]) -> bool:
    return "href" in link and link.get("rel", "alternate") == "alternate"


def _local_name(tag: str) -> str:
    return tag.rpartition("}")[2].rpartition(":")[2].lower()
