"""What the readers of records are given, and what they all need to tell."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from selectolax.lexbor import LexborNode

from chaser_trio.extract.links.link import UrlResolver
from chaser_trio.extract.metadata import Metadata, declared_language
from chaser_trio.extract.text.nodes import HEADINGS, Node
from chaser_trio.extract.values.dates import DateReader

if TYPE_CHECKING:
    from chaser_trio.response import Response

_SENTENCE_END = re.compile(r"(?:\w\w[.!?]|\d[.!?]|…)[\"”)]?\Z")
_WORD = re.compile(r"\b[^\W\d]{2,}\b")
_BYLINE_START = re.compile(r"(?:this \w+ was )?(?:posted|published|written|by)\b", re.IGNORECASE)


class ReadPage(NamedTuple):
    """A parsed HTML page. What not every reader needs is a call."""

    root: LexborNode
    url: str
    resolver: UrlResolver
    language: str | None
    dates: DateReader
    json_ld: Callable[[], list[dict[str, Any]]]
    metadata: Callable[[], Metadata]

    @classmethod
    def of(cls, page: "Response") -> Self:
        """A date that cannot be read is counted in the response's `left_out`."""
        body = page._parsed
        language = declared_language(body.root, page.headers)
        return cls(
            root=body.root,
            url=page.url,
            resolver=body.resolver,
            language=language,
            dates=DateReader(language, body.origin.written_at, body.left_out),
            json_ld=lambda: page.json_ld,
            metadata=lambda: page.metadata,
        )


def is_sentence(line: str) -> bool:
    """Whether a line is prose, so that a date or an amount in it is only mentioned."""
    if not _SENTENCE_END.search(line[-6:]) or _BYLINE_START.match(line):
        return False
    return len(_WORD.findall(line)) > 3


def is_in_a_heading(link: LexborNode) -> bool:
    """Whether a link's words are a heading, around it or within it."""
    return bool(link.parent and link.parent.tag in HEADINGS) or bool(link.css_first("h2,h3,h4"))


def stamp_of(element: Node | LexborNode) -> str:
    """The exact time that an element has beside its words. Microformats put it in an `abbr`."""
    attrs = element.attrs
    title = attrs.get("title") if element.tag == "abbr" else None
    return attrs.get("datetime") or attrs.get("content") or title or ""
