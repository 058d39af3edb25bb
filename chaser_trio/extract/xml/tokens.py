"""The tags and texts of an XML document, whatever is wrong with it.

A fault spoils the token that it is in, and no other. libxml2's recovery cannot promise that: after
its first error it drops every `&amp;`. No entity reads a file or the network, or expands another.
"""

import re
from collections.abc import Iterable, Iterator
from html import unescape
from html.entities import html5
from typing import NamedTuple

LOOKAHEAD = 1 << 20  # characters; a longer comment or CDATA section in a stream counts as unclosed
MAX_ENTITY_LENGTH = 200

_NAME = r"[^\W\d][\w.:-]*+"
_QUOTED = r"""(?:"[^"]*+"|'[^']*+')"""
_TOKEN = re.compile(
    rf"""(?P<text>[^<]++)
    | </\s*+(?P<end>{_NAME})(?:[^<>]{{0,100}}+>)?
    | <(?P<start>{_NAME})(?P<attributes>
        (?:\s++{_NAME}\s*+=\s*+{_QUOTED}){{0,100}}+\s*+/?(?=>) | [\s/][^<>]*+ )>
    | <!\[CDATA\[(?:(?P<cdata>(?:[^<\]]++|<(?!!\[CDATA\[)|\](?!\]>))*+)\]\]>|(?P<unclosed>[^<]*+))
    | <!--(?:(?:[^<-]++|<(?!!--)|-(?!->))*+-->|[^<]*+)
    | <!ENTITY\s++(?P<entity>{_NAME})\s++(?P<value>{_QUOTED})\s*+>
    | <[?!][a-zA-Z][^<>]*+>?
    | (?P<bracket><)""",
    re.VERBOSE,
)
_ATTRIBUTE = re.compile(
    rf"""({_NAME})(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|["']?([^\s"']*+)))?""",
)
_REFERENCE = re.compile(r"&(?:#[0-9]{1,8}|#[xX][0-9a-fA-F]{1,8}|([\w.-]{1,40}));")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class StartTag(NamedTuple):
    """`<name>`. For `<name/>`, its `EndTag` follows at once."""

    name: str
    attributes: dict[str, str]


class EndTag(NamedTuple):
    """`</name>`, which may close nothing."""

    name: str


Token = StartTag | EndTag | str


def tokenize(chunks: Iterable[str]) -> Iterator[Token]:
    """Tags as they come, and texts with their references resolved. All else is left out."""
    tokenizer, text = _Tokenizer(), ""
    for chunk in chunks:
        if len(text) > 2 * LOOKAHEAD:
            yield from tokenizer.read(text, stop=len(text) - LOOKAHEAD)
            text = text[tokenizer.position :]
        text += _NOT_XML.sub("", chunk)
    yield from tokenizer.read(text, stop=len(text))


class _Tokenizer:
    def __init__(self) -> None:
        self.position = 0
        self._entities: dict[str, str] = {}

    def read(self, text: str, stop: int) -> Iterator[Token]:
        """The tokens that begin before `stop`."""
        at = 0
        while at < stop and (token := _TOKEN.match(text, at)):
            at = token.end()
            match token.lastgroup:
                case "text" | "bracket":
                    yield self._resolved(token[0])
                case "end":
                    yield EndTag(token["end"])
                case "attributes":
                    name, written = token.group("start", "attributes")
                    yield StartTag(name, self._attributes(written) if written else {})
                    if written.endswith("/"):
                        yield EndTag(name)
                case "cdata":
                    yield token["cdata"]
                case "unclosed":  # it ends at the next tag, as an unclosed comment does
                    yield token["unclosed"].rstrip("]>")
                case "value" if len(value := token["value"][1:-1]) <= MAX_ENTITY_LENGTH:
                    self._entities.setdefault(token["entity"], unescape(value))
        self.position = at

    def _attributes(self, written: str) -> dict[str, str]:
        attributes: dict[str, str] = {}
        for name, *value in _ATTRIBUTE.findall(written.removesuffix("/")):
            attributes.setdefault(name, self._resolved("".join(value)))
        return attributes

    def _resolved(self, text: str) -> str:
        return _REFERENCE.sub(self._meaning, text) if "&" in text else text

    def _meaning(self, reference: re.Match[str]) -> str:
        """HTML's names count too, with their semicolon: `&copy=1` is part of a query."""
        if name := reference[1]:
            return self._entities.get(name) or html5.get(f"{name};", reference[0])
        return _NOT_XML.sub("", unescape(reference[0]))
