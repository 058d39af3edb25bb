"""Word, PowerPoint, Excel, OpenDocument, EPUB and RTF, through anydoc."""

import io
import re
import zipfile
import zlib

import anydoc

from chaser_trio import reasons
from chaser_trio.errors import Skip
from chaser_trio.extract.documents import markup

# An encrypted Office file is an OLE container with this stream, whatever it holds.
_ENCRYPTED_PACKAGE = "EncryptedPackage".encode("utf-16-le")
_WORD_TEXT = "word/document.xml"
_RUN = re.compile(rb"<w:r(?: [^>]*)?(?<!/)>(?:(?!<w:r[ >]).)*?</w:r>", re.DOTALL)
_HIDDEN = re.compile(rb'<w:vanish(?: w:val="(?:1|true|on)")? ?/>')


def read_package(body: bytes) -> str:
    """Its HTML. Raises `Skip`, with `mime type` for an archive that is no document."""
    try:
        if not (kind := anydoc.format_from_bytes(body)):
            is_locked = _ENCRYPTED_PACKAGE in body
            raise Skip(reasons.ENCRYPTED_DOCUMENT if is_locked else reasons.MIME_TYPE)
        markdown = _markdown(body, kind)  # first, since anydoc knows a zip bomb
        if kind == "docx" and (shown := _without_hidden_runs(body)):
            markdown = _markdown(shown, kind)
        return markup.of_markdown(markdown)
    except anydoc.EncryptedError:
        raise Skip(reasons.ENCRYPTED_DOCUMENT) from None
    except anydoc.ResourceLimitError:
        raise Skip(reasons.LARGE_DOCUMENT) from None
    except (anydoc.ConvertError, zipfile.BadZipFile, zlib.error):
        raise Skip(reasons.DAMAGED_DOCUMENT) from None


def _markdown(body: bytes, kind: anydoc.Format) -> str:
    return anydoc.to_markdown_bytes(body, kind, ocr="reject")  # the other value uploads the file


def _without_hidden_runs(body: bytes) -> bytes | None:
    """anydoc reads the text that Word does not show. None if there is no such text."""
    with zipfile.ZipFile(io.BytesIO(body)) as source:
        if _WORD_TEXT not in source.namelist() or not _HIDDEN.search(
            xml := source.read(_WORD_TEXT)
        ):
            return None
        shown = _RUN.sub(lambda run: b"" if _HIDDEN.search(run[0]) else run[0], xml)
        with zipfile.ZipFile(copy := io.BytesIO(), "w") as target:
            for name in dict.fromkeys(source.namelist()):
                target.writestr(name, shown if name == _WORD_TEXT else source.read(name))
    return copy.getvalue()
