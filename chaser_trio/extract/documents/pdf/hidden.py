"""Text that a PDF has and does not show: white or not painted, with nothing behind it.

White text on a dark box is seen. So, in effect, is the unpainted text that lies over a scan.
"""

import ctypes
from functools import cached_property

import pypdfium2
import pypdfium2.raw as pdfium

_WHITE = 250  # of 255, in each channel
_OUTLINED = (pdfium.FPDF_TEXTRENDERMODE_STROKE, pdfium.FPDF_TEXTRENDERMODE_FILL_STROKE)


class HiddenText:
    """Judges the characters of one page."""

    def __init__(self, page: pypdfium2.PdfPage, text: pypdfium2.PdfTextPage) -> None:
        self._page, self._text = page, text
        self._colour = [ctypes.c_uint() for _ in "rgba"]

    def has(self, index: int) -> bool:
        """Whether a reader cannot see the character at this index."""
        drawn = pdfium.FPDFText_GetTextObject(self._text.raw, index)
        mode = pdfium.FPDFTextObj_GetTextRenderMode(drawn)
        if mode in _OUTLINED:
            return False
        is_unpainted = mode == pdfium.FPDF_TEXTRENDERMODE_INVISIBLE
        if not (is_unpainted or self._is_blank(drawn)):
            return False
        left, bottom, right, top = self._text.get_charbox(index)
        x, y = (left + right) / 2, (bottom + top) / 2
        return not any(box[0] <= x <= box[2] and box[1] <= y <= box[3] for box in self._backdrops)

    @cached_property
    def _backdrops(self) -> list[tuple[float, float, float, float]]:
        """The bounds of all that is drawn but text and white boxes."""
        return [
            each.get_bounds()
            for each in self._page.get_objects(max_depth=1)
            if each.type != pdfium.FPDF_PAGEOBJ_TEXT
            and not (each.type == pdfium.FPDF_PAGEOBJ_PATH and self._is_blank(each.raw))
        ]

    def _is_blank(self, drawn: object) -> bool:
        if not pdfium.FPDFPageObj_GetFillColor(drawn, *self._colour):
            return False
        *channels, opacity = (each.value for each in self._colour)
        return not opacity or min(channels) >= _WHITE
