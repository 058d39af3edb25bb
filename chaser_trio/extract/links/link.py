"""The links of a page, resolved as a browser resolves them."""

import re
from collections.abc import Mapping
from urllib.parse import quote_from_bytes

import attrs
import can_ada
from selectolax.lexbor import LexborNode

from chaser_trio import urls
from chaser_trio.extract.html.tree import attributes_of, squeeze
from chaser_trio.extract.links.elements import LinkElements, is_nofollow

_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_UNENCODABLE = re.compile(rb"&#(\d+);")
_PRINTABLE = bytes(range(0x21, 0x7F)).replace(b"#", b"")


@attrs.frozen
class Link:
    """An absolute http(s) URL with its fragment, and the element that held it."""

    url: str
    """The absolute URL, with its fragment."""
    text: str = attrs.field(default="", kw_only=True)
    """The element's text."""
    tag: str = attrs.field(default="a", kw_only=True)
    """The element's name, such as `a` or `img`."""
    attrs: Mapping[str, str] = attrs.field(factory=dict, kw_only=True, hash=False)
    """The element's attributes."""

    @property
    def host(self) -> str:
        """The host name, without the port."""
        return urls.host_of(self.url)

    @property
    def nofollow(self) -> bool:
        """Whether the element's `rel` has the word `nofollow`."""
        return is_nofollow(self.attrs.get("rel", ""))


class UrlResolver:
    """Makes references absolute, for a page at `url` that is written in `encoding`.

    `base` is the `href` of its `base` element.
    """

    __slots__ = ("_base", "encoding")

    def __init__(self, url: str, encoding: str = "utf-8", base: str | None = None) -> None:
        self.encoding = output_encoding(encoding)
        self._base = urls.parse(url)
        declared = None if base is None else self._parse(base)
        if declared and declared.protocol not in ("data:", "javascript:"):
            self._base = declared

    def join(self, reference: str) -> str | None:
        """A URL of any scheme, or None if the reference is invalid."""
        url = self._parse(reference)
        return url.href if url else None

    def web_url(self, reference: str) -> str | None:
        """An http(s) URL without credentials, or None."""
        url = self._parse(reference)
        if url is None or not (href := url.href).startswith(("https://", "http://")):
            return None
        if "@" in href:
            url.username = url.password = ""
            return url.href
        return href

    def _parse(self, reference: str) -> can_ada.URL | None:
        if self.encoding != "utf-8" and not reference.isascii():
            reference = _encode_query(reference, self.encoding)
        try:
            return self._base + reference
        except (ValueError, TypeError):
            return None


def output_encoding(encoding: str) -> str:
    """The encoding of a page's queries and forms (Encoding Standard, 4.3)."""
    return "utf-8" if encoding.startswith(("utf", "replacement", "x-user")) else encoding


def find_links(elements: LinkElements, resolver: UrlResolver, *, src: bool) -> list[Link]:
    """A link for each reference that is an http(s) URL."""
    return [
        Link(url, text=_label(node), tag=node.tag or "", attrs=attributes_of(node))
        for node, reference in elements.references(src=src)
        if (url := resolver.web_url(reference))
    ]


def _label(node: LexborNode) -> str:
    """An anchor's words or, where it has none, those that stand for its picture."""
    if node.tag == "a" and (text := squeeze(node.text())):
        return text
    picture = node.css_first("[alt]")
    return squeeze(picture.attrs.sget("alt")) if picture else ""


def _encode_query(reference: str, encoding: str) -> str:
    """A path is always sent as UTF-8, but a query in the encoding of its page."""

    def escape(run: re.Match[str]) -> str:
        encoded = run[0].encode(encoding, "xmlcharrefreplace")
        return quote_from_bytes(_UNENCODABLE.sub(rb"%26%23\1%3B", encoded), _PRINTABLE)

    rest, hash_mark, fragment = reference.partition("#")
    path, question_mark, query = rest.partition("?")
    return path + question_mark + _NOT_ASCII.sub(escape, query) + hash_mark + fragment
