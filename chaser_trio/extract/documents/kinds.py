"""Which links and labels may be a document's, and which bodies are one."""

import re
from contextlib import suppress
from email.message import Message
from typing import TYPE_CHECKING, Literal
from urllib.parse import unquote, urlsplit

from chaser_trio.extract import content

if TYPE_CHECKING:
    from chaser_trio.extract.body import ParsedBody

# "package" is a ZIP or OLE container, or RTF: only opening it tells whether it is a document.
Kind = Literal["pdf", "package", "markdown", "text"]

_BINARY_ENDINGS = (
    ".pdf", ".doc", ".docx", ".ppt", ".pptx", ".xls", ".xlsx", ".odt", ".odp", ".ods", ".epub",
    ".rtf",
)  # fmt: skip
_MARKDOWN_ENDINGS = (".md", ".markdown")
ENDINGS = (*_BINARY_ENDINGS, *_MARKDOWN_ENDINGS, ".txt")

_MARKDOWN_TYPES = ("text/markdown", "text/x-markdown")
_BINARY_TYPES = (
    "application/pdf", "application/x-pdf", "application/msword", "application/vnd.ms-word",
    "application/vnd.ms-excel", "application/vnd.ms-powerpoint", "application/epub+zip",
    "application/vnd.openxmlformats-officedocument.", "application/vnd.oasis.opendocument.",
    "application/rtf", "text/rtf",
)  # fmt: skip
_VAGUE_TYPES = (
    "application/octet-stream", "binary/octet-stream", "application/binary", "application/download",
    "application/x-download", "application/force-download", "application/unknown",
    "application/zip", "application/x-zip-compressed",
)  # fmt: skip
TYPES_TO_READ = (
    *(f"{start}*" for start in _BINARY_TYPES), *_MARKDOWN_TYPES, "text/plain", *_VAGUE_TYPES
)  # fmt: skip

_PDF = re.compile(rb"%PDF-\d")
_PDF_HEADER_BYTES = 1024  # readers allow so much before it, such as a script's warning
_PACKAGE_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", b"{\\rtf")


def kind_of(body: bytes, mime_type: str, name: str) -> Kind | None:
    """By its content. Only text has no signature, and is known by its label or its `name`."""
    if body.startswith(_PACKAGE_STARTS):
        return "package"
    header = _PDF.search(body, 0, _PDF_HEADER_BYTES)
    if header and (header.start() == 0 or b"%%EOF" in body[-32:]):
        return "pdf"
    if content.is_binary(body):
        return None
    is_untyped = mime_type == "text/plain" or mime_type in _VAGUE_TYPES
    if mime_type in _MARKDOWN_TYPES or (is_untyped and name.lower().endswith(_MARKDOWN_ENDINGS)):
        return "markdown"
    if mime_type == "text/plain" or (is_untyped and name.lower().endswith(".txt")):
        return "text"
    return None


def is_announced(mime_type: str, name: str) -> bool:
    """Whether the label, or the name under a label that says nothing, promises a document."""
    if mime_type in _VAGUE_TYPES:
        return name.lower().endswith(ENDINGS)
    return mime_type.startswith((*_BINARY_TYPES, *_MARKDOWN_TYPES, "text/plain"))


def name_of(body: "ParsedBody") -> str:
    """The name under which a browser would save it."""
    message = Message()
    message["content-disposition"] = body.headers.get("content-disposition", "")
    with suppress(TypeError, ValueError):  # continuations or a charset that make no sense
        if name := message.get_filename():
            return name
    return unquote(urlsplit(body.url).path.rpartition("/")[2])


def is_document(body: "ParsedBody") -> bool:
    """Whether it looks like a document, or says that it is one."""
    name = name_of(body)
    kind = kind_of(body.data, body.mime_type, name)
    return bool(kind) or is_announced(body.mime_type, name)
