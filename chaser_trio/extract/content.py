"""What kind of thing a body is (https://mimesniff.spec.whatwg.org/)."""

import re

XHTML = "application/xhtml+xml"
HTML_TYPES = ("text/html", XHTML)
XML_TYPES = ("application/xml", "text/xml")  # under which a browser shows XHTML too

_SNIFFED_BYTES = 1445
_ESSENCE = re.compile(r"[\w.+-]+/[\w.+-]+")
_UNKNOWN_TYPES = ("unknown/unknown", "application/unknown")
_TEXT_START = re.compile(rb"\xef\xbb\xbf|\xff\xfe|\xfe\xff|[\s\0]{0,1445}<[!?/a-zA-Z\0]")
_BINARY = re.compile(rb"\A%PDF-|[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")
_HTML_START = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*(?=<html|<!doctype html))?<(?:!--|(?:!doctype\s+html"
    rb"|html|head|meta|title|link|script|style|body|iframe|h1|div|font|table|a|b|br|p)[\s>])",
    re.IGNORECASE,
)
_XHTML_ROOT = re.compile(
    r"\s*+(?:(?:<!--.*?-->|<\?[^>]*+>|<!DOCTYPE[^>\[]*+(?:\[[^\]]*+\]\s*+)?>)\s*+)*+"
    r"<(?:[\w.-]++:)?html\s[^>]*?[\"']http://www\.w3\.org/1999/xhtml[\"']",
    re.DOTALL,
)


def has_xhtml_root(xml: str) -> bool:
    """Whether the root element is XHTML's `html`."""
    return bool(_XHTML_ROOT.match(xml, 0, 20_000))


def declared_type(content_types: list[str]) -> str:
    """The last usable Content-Type without its parameters, or else empty."""
    for content_type in reversed(content_types):
        essence = _ESSENCE.match(content_type.strip().lower())
        if essence and essence[0] not in _UNKNOWN_TYPES:
            return essence[0]
    return ""


def mime_type_of(content_types: list[str], body: bytes) -> str:
    """The `declared_type`, or else what the body looks like."""
    if declared := declared_type(content_types):
        return declared
    if _HTML_START.match(body, 0, _SNIFFED_BYTES):
        return "text/html"
    if body[:_SNIFFED_BYTES].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<?xml"):
        return "text/xml"
    if body.startswith(b"%PDF-"):
        return "application/pdf"
    return "application/octet-stream" if is_binary(body) else "text/plain"


def is_binary(body: bytes) -> bool:
    """A stray control character does not count against a body that opens as markup."""
    return not _TEXT_START.match(body) and bool(_BINARY.search(body, 0, _SNIFFED_BYTES))
