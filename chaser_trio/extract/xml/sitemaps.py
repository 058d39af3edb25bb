"""Sitemaps (https://www.sitemaps.org/protocol.html), read as a stream: XML, RSS, Atom or text.

A fault costs at most the entry that it is in, and that entry is still given, with no reference.
"""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from msgspec import Struct
from w3lib.encoding import html_body_declared_encoding

from chaser_trio import reasons
from chaser_trio.errors import Skip
from chaser_trio.extract.xml.entries import (
    FEED_ROOTS,
    MAX_FIELD_LENGTH,
    TOKENS_PER_BATCH,
    read_entries,
    split_name,
)
from chaser_trio.extract.xml.tokens import EndTag, StartTag, Token, tokenize
from chaser_trio.runtime.text_files import marked_codec

MAX_SITEMAP_BYTES = 50 << 20  # the protocol's limit, after decompression

_CHUNK_BYTES = 64 << 10
_ROOT = re.compile(r"<(?:\w+:)?(?:urlset|sitemapindex|rss|feed|RDF)[\s>/]", re.IGNORECASE)
_WEB_URL = re.compile(r"https?://", re.IGNORECASE)
_ROOTS = ("urlset", "sitemapindex", *FEED_ROOTS)
_DATES = ("lastmod", "updated", "modified", "pubdate", "published", "issued", "date")
_FOREIGN = ("image", "video")  # their fields are not the entry's


class SitemapEntry(NamedTuple):
    """A page or a further sitemap. `reference` is empty if the entry names none."""

    reference: str
    lastmod: str = ""  # as it is written
    is_sitemap: bool = False


def read_sitemap(body: bytes, max_bytes: int = MAX_SITEMAP_BYTES) -> Iterator[list[SitemapEntry]]:
    """Yield entries in small batches. Raises `Skip`, after all that could be read."""
    stream = _Stream(body, max_bytes)
    chunks = stream.texts()
    head = next(chunks, "")
    if _ROOT.search(head):
        yield from _from_xml(_to_the_end(tokenize(chain([head], chunks)), stream))
    elif not head.lstrip().startswith("<") and any(e.reference for e in _from_lines(head)):
        yield from map(_from_lines, _whole_lines(chain([head], chunks)))
    else:
        raise Skip(stream.fault or reasons.NOT_A_SITEMAP)
    if stream.fault:
        raise Skip(stream.fault)


def has_sitemap_root(body: bytes) -> bool:
    """Whether it is a sitemap or an index in XML, and no feed or other document."""
    root = _ROOT.search(next(_Stream(body, MAX_SITEMAP_BYTES).texts(), ""))
    return bool(root and root[0][:-1].lower().endswith(("urlset", "sitemapindex")))


class _Stream(Struct):
    """The text of a body. It ends early at a `fault`, so that what came before is still read."""

    body: bytes
    max_bytes: int
    fault: str | None = None

    def texts(self) -> Iterator[str]:
        chunks = self._chunks()
        head = next(chunks, b"")
        declaration = head.lstrip().partition(b">")[0] + b">"
        encoding = marked_codec(head) or html_body_declared_encoding(declaration) or "utf-8"
        return codecs.iterdecode(chain([head], chunks), encoding, "replace")

    def _chunks(self) -> Iterator[bytes]:
        """The body in chunks, decompressed if it starts as gzip, whatever its name or its label."""
        raw, size = io.BytesIO(self.body), 0
        try:
            with gzip.GzipFile(fileobj=raw) if self.body.startswith(b"\x1f\x8b") else raw as stream:
                while chunk := stream.read1(_CHUNK_BYTES):
                    if (size := size + len(chunk)) > self.max_bytes:
                        self.fault = "sitemap too large"
                        return
                    yield chunk
        except (OSError, EOFError, zlib.error):
            self.fault = "sitemap damaged"


def _to_the_end(tokens: Iterable[Token], stream: _Stream) -> Iterator[Token]:
    """A file whose root is never closed was cut short, however whole its last entry is."""
    is_closed = False
    for token in tokens:
        if not is_closed and isinstance(token, EndTag):
            is_closed = split_name(token.name)[1] in (*_ROOTS, "channel")
        yield token
    if not is_closed:
        stream.fault = stream.fault or reasons.SITEMAP_CUT_SHORT


def _whole_lines(chunks: Iterable[str]) -> Iterator[str]:
    rest = ""
    for chunk in chunks:
        whole, _, rest = (rest[:MAX_FIELD_LENGTH] + chunk).replace("\r", "\n").rpartition("\n")
        yield whole
    yield rest


def _from_lines(text: str) -> list[SitemapEntry]:
    lines = (line.strip().lstrip("\ufeff") for line in text.splitlines())
    return [SitemapEntry(_if_web_url(line)) for line in lines if line and line[0] != "#"]


def _if_web_url(text: str) -> str:
    return text if _WEB_URL.match(text) else ""


def _from_xml(tokens: Iterator[Token]) -> Iterator[list[SitemapEntry]]:
    """The first root says whether it is a feed."""
    for count, tag in enumerate(tokens, 1):
        root = split_name(tag.name)[1] if isinstance(tag, StartTag) else ""
        if root in FEED_ROOTS:
            for batch in read_entries(chain([tag], tokens)):
                yield [SitemapEntry(next(e.references(), ""), e.text(*_DATES)) for e in batch]
        elif root in _ROOTS:
            yield from _SitemapReader().read(chain([tag], tokens))
        elif count % TOKENS_PER_BATCH == 0:
            yield []


class _Draft(Struct):
    """An entry whose end has not come yet."""

    tag: str  # as it is written, in lower case
    fields: dict[str, str] = {}

    def finished(self, in_index: bool) -> SitemapEntry:
        get = self.fields.get
        reference = get("loc") or get("link") or _if_web_url(get("text", ""))
        lastmod = next(filter(None, map(get, _DATES)), "")
        return SitemapEntry(reference, lastmod, in_index or self.tag.endswith("sitemap"))


class _SitemapReader:
    """Goes by names and not by depth, which one missing tag would upset for all that follows.

    A prefix other than the entry's marks an extension, whose `image:loc` is no page.
    """

    def __init__(self) -> None:
        self._entries: list[SitemapEntry] = []
        self._in_index = False
        self._draft: _Draft | None = None
        self._foreign: str | None = None  # the open element whose fields do not count
        self._field: str | None = None  # what the text since the last tag is
        self._text = ""

    def read(self, tokens: Iterable[Token]) -> Iterator[list[SitemapEntry]]:
        for count, token in enumerate(tokens, 1):
            if isinstance(token, str):
                if self._field and len(self._text) < MAX_FIELD_LENGTH:
                    self._text += token if self._text else token.lstrip()
            else:
                self._end_field()
                if isinstance(token, EndTag):
                    self._end(token.name.lower())
                else:
                    self._start(token.name.lower())
            if count % TOKENS_PER_BATCH == 0:
                yield self._entries
                self._entries = []
        self._end_entry()  # without a field that the end of the file cut short
        yield self._entries

    def _start(self, written: str) -> None:
        prefix, _, name = written.rpartition(":")
        draft = self._draft
        is_own = draft is None or prefix in ("", draft.tag.rpartition(":")[0])
        if draft is None and name in _ROOTS:
            self._in_index = name == "sitemapindex"
        elif is_own and name in ("url", "sitemap"):
            self._start_entry(written)
        elif self._foreign:
            return
        elif draft and name in _FOREIGN:
            self._foreign = written
        elif is_own and name == "loc":
            if draft is None or "loc" in draft.fields:  # its `url` tag is missing
                self._start_entry(draft.tag if draft else written.removesuffix(name) + "url")
            self._field = name
        elif is_own and name in ("link", *_DATES):
            self._field = name

    def _start_entry(self, written: str) -> None:
        self._end_entry()
        self._draft, self._field = _Draft(written), "text"

    def _end_field(self) -> None:
        if self._field and self._draft and (text := self._text.strip()):
            self._draft.fields.setdefault(self._field, text)
        self._field, self._text = None, ""

    def _end(self, written: str) -> None:
        if written == self._foreign:
            self._foreign = None
        elif self._draft and written == self._draft.tag:
            self._end_entry()

    def _end_entry(self) -> None:
        if self._draft:
            self._entries.append(self._draft.finished(self._in_index))
        self._draft = self._foreign = None
