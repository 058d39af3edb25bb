"""The order in which a page is read.

Most files draw their text in that order, so it is kept unless the page shows otherwise: what stands
above a column comes before it, and so does the column to its left.
"""

import re
from collections.abc import Sequence

from msgspec import Struct

from chaser_trio.extract.documents.pdf.runs import Run
from chaser_trio.extract.documents.pdf.tables import PdfTable

_PROSE_CHARS = 25
_MOST_COLUMNS = 200  # a page with more is a map or a chart, and keeps the order of its drawing
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff]")


class _Column(Struct, eq=False):
    """Lines that follow each other down the page, or a table, and the box around them."""

    parts: list[Run | PdfTable]
    left: float
    right: float
    top: float
    bottom: float
    line: Run | None  # the start of its last line

    def add(self, run: Run) -> None:
        self.parts.append(run)
        self.left, self.right = min(self.left, run.left), max(self.right, run.right)
        self.top, self.bottom = min(self.top, run.y), max(self.bottom, run.y)
        if not (self.line and self.line.is_beside(run)):
            self.line = run

    def is_just_above(self, run: Run) -> bool:
        is_near = 0.5 * run.size < run.y - self.bottom < 2.5 * run.size
        return bool(self.line) and is_near and run.left < self.right and run.right > self.left

    def comes_before(self, other: "_Column", *, is_from_right: bool) -> bool:
        if self.left < other.right and other.left < self.right:
            return self.bottom < other.top
        is_level = self.top <= other.bottom and other.top <= self.bottom
        return is_level and (self.left > other.left) == is_from_right


def in_reading_order(parts: Sequence[Run | PdfTable]) -> list[Run | PdfTable]:
    """`parts` are in the order of their drawing."""
    waiting = _columns(parts)
    if len(waiting) > _MOST_COLUMNS:
        return list(parts)
    runs = [part for part in parts if isinstance(part, Run)]
    is_from_right = 2 * sum(bool(_RIGHT_TO_LEFT.search(run.text)) for run in runs) > len(runs)
    earlier = {
        column: {
            other
            for other in waiting
            if other is not column and other.comes_before(column, is_from_right=is_from_right)
        }
        for column in waiting
    }
    read: dict[_Column, None] = {}
    while waiting:
        column = next((each for each in waiting if earlier[each] <= read.keys()), waiting[0])
        waiting.remove(column)
        read[column] = None
    return [part for column in read for part in column.parts]


def _columns(parts: Sequence[Run | PdfTable]) -> list[_Column]:
    recent: list[_Column] = []  # the one that was last added to is last
    opened: list[_Column] = []
    for part in parts:
        if isinstance(part, Run) and (column := _home_of(part, recent)):
            column.add(part)
            recent.remove(column)
        else:
            runs, line = ([part], part) if isinstance(part, Run) else (part.runs, None)
            heights = [run.y for run in runs]
            left, right = min(run.left for run in runs), max(run.right for run in runs)
            column = _Column([part], left, right, min(heights), max(heights), line)
            opened.append(column)
        recent = [*recent[-2:], column]
    return opened


def _home_of(run: Run, recent: Sequence[_Column]) -> _Column | None:
    """Some files draw a line of each column in turn, so the last column need not be the one."""
    last = recent[-1].parts[-1] if recent else None
    if not isinstance(last, Run):
        return None
    gap = max(run.left - last.right, last.left - run.right)
    if gap < run.size and abs(run.y - last.y) < max(run.size, last.size):
        return recent[-1]  # also if it is raised, as a footnote's mark
    for column in reversed(recent):
        is_aligned = column.line and abs(column.line.left - run.left) < 2 * run.size
        if is_aligned and column.is_just_above(run):
            return column
    if last.is_beside(run):
        return None if _is_prose(last) and _is_prose(run) else recent[-1]
    return recent[-1] if recent[-1].is_just_above(run) else None


def _is_prose(run: Run) -> bool:
    return len(run.text) >= _PROSE_CHARS and not run.is_fixed
