"""From a PDF's bytes to its title and its HTML."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import closing
from itertools import pairwise
from typing import NamedTuple

import pypdfium2
import pypdfium2.raw as pdfium

from chaser_trio import reasons
from chaser_trio.errors import Skip
from chaser_trio.extract.documents.pdf.blocks import LARGER, Bookmark, Style, page_html
from chaser_trio.extract.documents.pdf.margins import PageText, drop_margins
from chaser_trio.extract.documents.pdf.order import in_reading_order
from chaser_trio.extract.documents.pdf.runs import Run, TextReader
from chaser_trio.extract.documents.pdf.tables import inspected, with_tables

_LOCKED = (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY)
_NO_TITLE = re.compile(r"untitled.*|microsoft \w+ - .*|.*\.\w{3,4}", re.IGNORECASE)
_STAMP_CHARS = 100  # a scanner or an archive may add so much text to the picture of a page


class Pdf(NamedTuple):
    """Its HTML has an element for each page."""

    title: str
    html: str
    left_out: dict[str, int]


def read_pdf(body: bytes, *, tables: bool) -> Pdf:
    """Raises `Skip` if no page can be read. Single pages that cannot are counted."""
    try:
        document = pypdfium2.PdfDocument(body)
    except pypdfium2.PdfiumError as error:
        is_locked = error.err_code in _LOCKED
        raise Skip(reasons.ENCRYPTED_DOCUMENT if is_locked else reasons.DAMAGED_DOCUMENT) from None
    left_out: Counter[str] = Counter()
    with closing(document):
        title, outline = _title(document), _outline(document)
        read = [_page(document, index, left_out) for index in range(len(document))]
    pages = [page for page, _ in read]
    if left_out and not any(page.runs for page in pages):
        is_scan = reasons.SCANNED_PAGE in left_out
        raise Skip(reasons.SCANNED_DOCUMENT if is_scan else reasons.DAMAGED_DOCUMENT)
    if not tables:
        left_out[reasons.TABLES_AS_TEXT] = 1
    style = _style([run for page in pages for run in page.runs], outline, len(pages))
    drop_margins(pages, style.body_size)
    markdown, html = inspected(body) if tables else {}, []
    for index, (page, unseen) in enumerate(read):
        parts, as_text = with_tables(page.runs, markdown.get(index, ""), unseen)
        left_out += {reasons.TABLES_AS_TEXT: as_text}
        content = page_html(in_reading_order(parts), outline.get(index, ()), style)
        html.append(f'<div data-anchor="page={index + 1}">{content}</div>')
    return Pdf(title, "".join(html), dict(left_out))


def _title(document: pypdfium2.PdfDocument) -> str:
    try:
        title: str = document.get_metadata_value("Title")
    except UnicodeError:
        return ""
    return "" if _NO_TITLE.fullmatch(title) else title


def _outline(document: pypdfium2.PdfDocument) -> dict[int, list[Bookmark]]:
    outline = defaultdict(list)
    for entry in document.get_toc():
        try:
            if (target := entry.get_dest()) and (index := target.get_index()) is not None:
                outline[index].append(Bookmark(entry.level, entry.get_title()))
        except UnicodeError:
            continue  # its heading is then read as text
    return outline


def _page(
    document: pypdfium2.PdfDocument, index: int, left_out: Counter[str]
) -> tuple[PageText, set[str]]:
    """With the keys of its hidden words."""
    try:
        with closing(document[index]) as page:
            reader = TextReader(page)
            runs = reader.runs()
            left, bottom, right, top = page.get_bbox()
            width, height = max(right - left, 1), max(top - bottom, 1)
            if sum(len(run.text) for run in runs) < _STAMP_CHARS:
                left_out += {reasons.SCANNED_PAGE: _is_picture(page, width * height, bool(runs))}
    except pypdfium2.PdfiumError:
        left_out[reasons.DAMAGED_PAGE] += 1
        return PageText([], 1, 1, 0), set()
    weights: Counter[int] = Counter()
    for run in runs:
        weights[run.turns] += len(run.text)
    turns = max(weights, key=weights.__getitem__, default=0)
    across, down = (height, width) if turns % 2 else (width, height)
    return PageText(runs, across, down, turns), reader.unseen


def _is_picture(page: pypdfium2.PdfPage, area: float, has_text: bool) -> int:
    """1 for a page that is an image, or whose letters are drawn as shapes. A blank one is not."""
    shapes = 0
    for part in page.get_objects():
        shapes += part.type == pdfium.FPDF_PAGEOBJ_PATH
        if part.type == pdfium.FPDF_PAGEOBJ_IMAGE:
            left, bottom, right, top = part.get_bounds()
            if not has_text or (right - left) * (top - bottom) > 0.9 * area:
                return 1
    return int(not has_text and shapes > 20)


def _style(runs: Sequence[Run], outline: dict[int, list[Bookmark]], pages: int) -> Style:
    sizes: Counter[float] = Counter()
    for run in runs:
        sizes[run.size] += len(run.text)
    body_size = max(sizes, key=sizes.__getitem__, default=10)
    steps = Counter(
        round((after.y - run.y) / body_size, 2)
        for run, after in pairwise(runs)
        if run.size == after.size == body_size and len(run.text) > 30 and not run.text.endswith(".")
    )
    usual = (step for step, _ in steps.most_common() if 0.9 < step < 2.6)
    # An outline of a few chapters, or of the files that were merged, leaves most headings out.
    entries = sum(map(len, outline.values()))
    is_outlined = entries >= max(3, pages / 5)
    larger = sorted((size for size in sizes if size >= LARGER * body_size), reverse=True)
    words = (word for run in runs if "-" in run.text for word in run.text.lower().split())
    return Style(
        body_size=body_size,
        heading_sizes=larger,
        is_outlined=is_outlined,
        leading=next(usual, 1.3),
        compounds={found for word in words for found in re.findall(r"\w+-\w+", word)},
        has_listings=sum(len(run.text) for run in runs if run.is_fixed) < 0.8 * sizes.total(),
    )
