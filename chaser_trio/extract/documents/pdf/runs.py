"""A page's text as runs: words on one line, with no wide gap between them."""

import ctypes
import math
import re
import unicodedata
from collections.abc import Iterator

import pypdfium2
import pypdfium2.raw as pdfium
from msgspec import Struct

from chaser_trio.extract.documents.pdf.hidden import HiddenText

HYPHEN = "\x02"  # PDFium's mark for one at the end of a line, after which it puts no line break

_LINE = re.compile(f"[^\r\n{HYPHEN}]+{HYPHEN}?")
_WORD = re.compile(r"\S+")
_NOT_TEXT = re.compile("[\0\1\3-\x1f\ufffe\uffff]")
_LIGATURE = re.compile("[\ufb00-\ufb06]")
_FIXED_FONT = re.compile(rb"mono(?!type)|courier|consol|menlo|typewriter|nimbusmon|tt\d", re.I)
_BOLD_FONT = re.compile(rb"bold|black|heavy|-medi\b|bx\d|cmb\d", re.I)
_WIDE_GAP = 1.2  # times the font's size


class Run(Struct):
    """Places are in points, with the text upright and `y`, its baseline, counted from the top."""

    text: str
    left: float
    right: float
    y: float
    size: float
    is_fixed: bool  # all in a typewriter's font
    is_bold: bool
    turns: int  # quarters of a circle by which it is rotated on the page

    def is_beside(self, other: "Run") -> bool:
        """Whether the two are on one line."""
        return self.turns == other.turns and abs(self.y - other.y) < max(self.size, other.size) / 2


def key_of(text: str) -> str:
    """Its letters and digits, on which two readers of one page agree."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text)).lower()


class TextReader:
    """Reads one page. It asks PDFium about words, since asking about each character is slow."""

    def __init__(self, page: pypdfium2.PdfPage) -> None:
        self._box = page.get_bbox()
        self._text_page = page.get_textpage()
        self._raw = self._text_page.raw
        self._hidden = HiddenText(page, self._text_page)
        self._name = ctypes.create_string_buffer(128)
        self.unseen: set[str] = set()
        """The keys of the words that `runs` has left out as hidden."""

    def runs(self) -> list[Run]:
        """In the order in which the file draws them."""
        count = self._text_page.count_chars()
        codes = (pdfium.FPDFText_GetUnicode(self._raw, at) for at in range(count))
        text = "".join(chr(code) if code < 0x110000 else "\ufffd" for code in codes)
        runs = [run for line in _LINE.finditer(text) for run in self._runs_of(text, line)]
        for run in runs:
            run.text = _cleaned(run.text)
        return [run for run in runs if run.text.strip()]

    def _runs_of(self, text: str, line: re.Match[str]) -> Iterator[Run]:
        run: Run | None = None
        longest = 0
        for match in _WORD.finditer(text, *line.span()):
            if self._hidden.has(match.start(), match.end() - 1):
                self.unseen.add(key_of(_cleaned(match[0])))
                continue
            word = self._word(match)
            gap = max(word.left - run.right, run.left - word.right) if run else 0
            if run and run.is_beside(word) and gap < _WIDE_GAP * max(run.size, word.size):
                run.text += " " + word.text
                run.left, run.right = min(run.left, word.left), max(run.right, word.right)
                run.is_fixed &= word.is_fixed
                run.is_bold &= word.is_bold or word.is_fixed
                if len(word.text) > longest:  # a bullet or a footnote's mark is not typical
                    run.size, run.y, longest = word.size, word.y, len(word.text)
                continue
            if run:
                yield run
            run, longest = word, len(word.text)
        if run:
            yield run

    def _word(self, match: re.Match[str]) -> Run:
        first, last = match.start(), match.end() - 1
        middle = (first + last) // 2
        matrix, flags = pdfium.FS_MATRIX(), ctypes.c_int()
        x, y = ctypes.c_double(), ctypes.c_double()
        pdfium.FPDFText_GetMatrix(self._raw, middle, matrix)
        pdfium.FPDFText_GetCharOrigin(self._raw, middle, x, y)
        self._name[0] = b"\0"
        pdfium.FPDFText_GetFontInfo(self._raw, middle, self._name, len(self._name), flags)
        size = abs(pdfium.FPDFText_GetFontSize(self._raw, middle)) * math.hypot(matrix.c, matrix.d)
        turns = round(math.atan2(matrix.b, matrix.a) / (math.pi / 2)) % 4
        edges = []
        for at in (first, last):
            box = pdfium.FS_RECTF()
            pdfium.FPDFText_GetLooseCharBox(self._raw, at, box)
            edges += [self._upright(box.left, box.top, turns)[0]]
            edges += [self._upright(box.right, box.bottom, turns)[0]]
        font = self._name.value.rpartition(b"+")[2]
        return Run(
            text=match[0],
            left=min(edges),
            right=max(edges),
            y=self._upright(x.value, y.value, turns)[1],
            size=round(size * 2) / 2 or 1,
            is_fixed=bool(_FIXED_FONT.search(font)),
            is_bold=bool(_BOLD_FONT.search(font)),
            turns=turns,
        )

    def _upright(self, x: float, y: float, turns: int) -> tuple[float, float]:
        left, bottom, right, top = self._box
        from_edges = (x - left, y - bottom, right - x, top - y)
        return from_edges[turns], from_edges[turns - 1]


def _cleaned(text: str) -> str:
    """PDFium gives a character beyond 16 bits as two halves."""
    whole = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    whole = _LIGATURE.sub(lambda match: unicodedata.normalize("NFKC", match[0]), whole)
    return _NOT_TEXT.sub("", whole)
