"""Running headers, footers and page numbers.

A line goes only on evidence: it stands apart at the edge of its page, and it is a page number,
carries one, or comes again at that height on other pages. A footnote stays. A file of one or two
pages has too few to compare, and loses what lies in the outermost strip, where no body is set.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct

from chaser_trio.extract.documents.pdf.runs import Run

_EDGE = 0.14  # of the page's height
_STRIP = 0.06
_MOST_LINES = 3  # of one header or footer
_NUMBER = re.compile(r"[-–—\[ ]*(?:page )?(\d{1,4})(?: ?(?:/|of) ?\d+)?[-–—\] ]*", re.IGNORECASE)
_ROMAN = re.compile(r"x{0,3}(?:ix|iv|v?i{0,3})")


class PageText(Struct):
    """A page's runs, and its size as they see it."""

    runs: list[Run]
    width: float
    height: float
    turns: int  # of most of its text


class _Row(NamedTuple):
    page: int
    runs: list[Run]
    is_top: bool
    depth: float  # from the edge, as a share of the page's height

    @property
    def wording(self) -> tuple[object, ...]:
        """The same for a line that comes again, whatever its numbers."""
        text = re.sub(r"\d+", "0", " ".join(run.text for run in self.runs))
        return text, round(self.runs[0].y / 4)

    @property
    def numbering(self) -> set[tuple[int, bool]]:
        """By how much a number at either end is ahead of the page's index."""
        numbers = (_NUMBER.fullmatch(run.text) for run in (self.runs[0], self.runs[-1]))
        return {(int(number[1]) - self.page, self.is_top) for number in numbers if number}


def drop_margins(pages: Sequence[PageText], body_size: float) -> None:
    """Take them out of each page's runs."""
    rows = [row for index, page in enumerate(pages) for row in _edge_rows(index, page)]
    wordings = Counter(row.wording for row in rows)
    numberings = Counter(each for row in rows for each in row.numbering)
    enough = 2 if len(pages) < 6 else 3
    dropped = set()
    for row in rows:
        is_numbered = any(numberings[each] >= enough for each in row.numbering)
        is_number = len(row.runs) == 1 and (row.numbering or _ROMAN.fullmatch(row.runs[0].text))
        is_outside = len(pages) < 3 and (row.depth < _STRIP or (row.is_top and row.numbering))
        is_title = max(run.size for run in row.runs) > 1.25 * body_size  # as of a slide
        if not is_title and (
            is_numbered or is_number or is_outside or wordings[row.wording] >= enough
        ):
            dropped |= set(map(id, row.runs))
    for page in pages:
        page.runs = [run for run in page.runs if not (id(run) in dropped or _is_stamp(run, page))]


def _is_stamp(run: Run, page: PageText) -> bool:
    """Such as "Downloaded from", up the side of the page."""
    return (run.turns - page.turns) % 2 == 1 and not 0.07 < run.y / page.width < 0.93


def _edge_rows(index: int, page: PageText) -> Iterator[_Row]:
    lines: list[list[Run]] = []
    for run in sorted((run for run in page.runs if run.turns == page.turns), key=lambda r: r.y):
        if lines and lines[-1][0].is_beside(run):
            lines[-1].append(run)
        else:
            lines.append([run])
    for is_top, inwards in ((True, lines), (False, lines[::-1])):
        waiting = []
        for line, following in pairwise(inwards[: _MOST_LINES + 1]):
            y, size = line[0].y, line[0].size
            if (depth := y / page.height if is_top else 1 - y / page.height) > _EDGE:
                break
            waiting.append(_Row(index, sorted(line, key=lambda run: run.left), is_top, depth))
            if abs(following[0].y - y) > 1.7 * size:
                yield from waiting
                waiting = []
