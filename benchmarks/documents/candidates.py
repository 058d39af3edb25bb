"""Each way to read a PDF, as a function from its bytes to Markdown."""

import hashlib
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import anydoc
import pdf_inspector
import pypdfium2

from chaser_trio.errors import Skip
from chaser_trio.extract.documents.child import converted
from chaser_trio.extract.documents.converted import Order

CACHE = Path(__file__).parents[2] / "build/documents"
OURS = "chaser-trio"


def _ours(body: bytes) -> str:
    try:
        return converted(Order("pdf", body, "http://saved.invalid/", "", 0, 0)).markdown
    except Skip:
        return ""


def _pypdfium2(body: bytes) -> str:
    pages = (page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(body))
    return "\n\n".join(pages).replace("\ufffe", "")  # its mark for a hyphen that ends a line


def _pdf_inspector(body: bytes) -> str:
    return pdf_inspector.process_pdf_bytes(body).markdown or ""


def _anydoc(body: bytes) -> str:
    try:
        return anydoc.to_markdown_bytes(body, "pdf", ocr="reject")
    except anydoc.ConvertError:
        return ""


CANDIDATES: dict[str, Callable[[bytes], str]] = {
    OURS: _ours,
    "pdf-inspector": _pdf_inspector,
    "firecrawl-anydoc": _anydoc,
    "pypdfium2": _pypdfium2,
}


def markdown_of(candidate: str, path: Path) -> str:
    """A library reads each file once for each of its versions. Our own code always runs."""
    body = path.read_bytes()
    if candidate == OURS:
        return _ours(body)
    saved = CACHE / f"{candidate}-{version(candidate)}" / f"{hashlib.sha256(body).hexdigest()}.md"
    if not saved.exists():
        saved.parent.mkdir(parents=True, exist_ok=True)
        saved.write_bytes(CANDIDATES[candidate](body).encode(errors="replace"))
    return saved.read_bytes().decode()
