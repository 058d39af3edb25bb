"""Text that a PDF has and does not show.

White or unpainted text is hidden if nothing lies behind it. A word that meets a filled shape may be
under it, or of its colour: the page is then drawn, to see whether the word leaves a mark. Text that
meets a picture stays, since that is how a scan carries its words.
"""

import ctypes
from functools import cached_property
from typing import Any, NamedTuple

import pypdfium2
import pypdfium2.raw as pdfium

Box = tuple[float, float, float, float]  # left, bottom, right, top
Colour = list[int]  # red, green and blue, up to 255

_WHITE = 250
_SAME_SHADE = 8  # by which each channel may differ
_THINNEST = 3  # points; a thinner shape is a rule
_SCALE, _MAX_PIXELS = 2, 3_000  # for each point, and along a side
_OUTLINED = (pdfium.FPDF_TEXTRENDERMODE_STROKE, pdfium.FPDF_TEXTRENDERMODE_FILL_STROKE)


class _Shape(NamedTuple):
    box: Box
    colour: Colour
    place: int  # in the order of drawing


class HiddenText:
    """Judges the words of one page."""

    def __init__(self, page: pypdfium2.PdfPage, text: pypdfium2.PdfTextPage) -> None:
        self._page, self._text = page, text
        self._rgba = [ctypes.c_uint() for _ in "rgba"]
        self._places: dict[int, int] = {}  # of each text, by its address
        self._shapes: list[_Shape] = []
        self._pictures: list[Box] = []  # all that is drawn but text and paths
        self._backdrops: list[Box] = []  # the paths that are not white
        for place in range(pdfium.FPDFPage_CountObjects(page.raw)):
            self._note(pdfium.FPDFPage_GetObject(page.raw, place), place)

    def has(self, first: int, last: int) -> bool:
        """Whether a reader cannot see the word between these indexes."""
        drawn = pdfium.FPDFText_GetTextObject(self._text.raw, first)
        mode, colour = pdfium.FPDFTextObj_GetTextRenderMode(drawn), self._fill(drawn)
        if mode == pdfium.FPDF_TEXTRENDERMODE_INVISIBLE:
            colour = None
        is_blank = mode not in _OUTLINED and (not colour or min(colour) >= _WHITE)
        if not (is_blank or self._shapes):
            return False
        box = self._box(first, last)
        x, y = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
        if any(_holds(each, x, y) for each in self._pictures):
            return False
        if is_blank and not any(_holds(each, x, y) for each in self._backdrops):
            return True
        place = self._places.get(ctypes.addressof(drawn.contents), -1) if drawn else -1
        is_in_doubt = any(
            shape.place > place or not colour or _is_like(shape.colour, colour)
            for shape in self._shapes
            if _holds(shape.box, x, y)
        )
        return is_in_doubt and self._is_plain(box)

    def _note(self, drawn: Any, place: int) -> None:
        kind = pdfium.FPDFPageObj_GetType(drawn)
        if kind == pdfium.FPDF_PAGEOBJ_TEXT:
            self._places[ctypes.addressof(drawn.contents)] = place
            return
        edges = [ctypes.c_float() for _ in range(4)]
        pdfium.FPDFPageObj_GetBounds(drawn, *edges)
        left, bottom, right, top = (each.value for each in edges)
        box = left, bottom, right, top
        if kind != pdfium.FPDF_PAGEOBJ_PATH:
            self._pictures.append(box)
        elif colour := self._fill(drawn):
            if min(colour) < _WHITE:
                self._backdrops.append(box)
            fills, strokes = ctypes.c_int(), ctypes.c_int()
            pdfium.FPDFPath_GetDrawMode(drawn, fills, strokes)
            if fills.value and min(right - left, top - bottom) > _THINNEST:
                self._shapes.append(_Shape(box, colour, place))

    def _fill(self, drawn: object) -> Colour | None:
        """None if it is transparent. One that PDFium cannot name counts as black."""
        if not pdfium.FPDFPageObj_GetFillColor(drawn, *self._rgba):
            return [0, 0, 0]
        *colour, opacity = (each.value for each in self._rgba)
        return colour if opacity else None

    def _box(self, first: int, last: int) -> Box:
        one, other = self._text.get_charbox(first), self._text.get_charbox(last)
        xs, ys = one[::2] + other[::2], one[1::2] + other[1::2]
        return min(xs), min(ys), max(xs), max(ys)

    @cached_property
    def _rendered(self) -> tuple[memoryview, pypdfium2.PdfBitmap]:
        scale = min(_SCALE, _MAX_PIXELS / max(*self._page.get_size(), 1))
        bitmap = self._page.render(scale=scale, draw_annots=False)
        return memoryview(bitmap.buffer).cast("B"), bitmap

    def _is_plain(self, box: Box) -> bool:
        """Whether the page has one colour there. The margin of a pixel is for a dash or a dot."""
        pixels, bitmap = self._rendered
        to_bitmap, step = bitmap.get_posconv(self._page).to_bitmap, bitmap.n_channels
        xs, ys = zip(to_bitmap(*box[:2]), to_bitmap(*box[2:]), strict=True)
        start, end = max(min(xs) - 1, 0) * step, min(max(xs) + 2, bitmap.width) * step
        rows = range(max(min(ys) - 1, 0), min(max(ys) + 2, bitmap.height))
        patch = b"".join(pixels[y * bitmap.stride :][start : max(start, end)] for y in rows)
        channels = (patch[channel::step] for channel in range(3))
        return not patch or all(max(each) - min(each) <= _SAME_SHADE for each in channels)


def _holds(box: Box, x: float, y: float) -> bool:
    return box[0] <= x <= box[2] and box[1] <= y <= box[3]


def _is_like(one: Colour, other: Colour) -> bool:
    return all(abs(a - b) <= _SAME_SHADE for a, b in zip(one, other, strict=True))
