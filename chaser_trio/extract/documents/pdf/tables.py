"""A page's tables, as pdf-inspector sees them.

Each run is looked up in pdf-inspector's Markdown, and a table takes the place of the runs that are
found in it. All other runs stay, so no text outside a table depends on that library.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby, zip_longest

import pdf_inspector
from msgspec import Struct

from chaser_trio.errors import is_panic
from chaser_trio.extract.documents.pdf.runs import HYPHEN, Run, key_of

_TAG = re.compile(r"</?(?:u|s|sup|sub)>|\]\(\w+:[^) ]*\)")
_EMPHASIS = re.compile(r"(?<![\w*])(\*{1,3})(?=[^\s*])(.+?)(?<=[^\s*])\1(?![\w*])")
_RULE = re.compile(r"\|(?:-+\|)+")
_CELL_END = re.compile(r"(?<!\\)\|")
_DISTINCT = 12  # letters; a shorter run may be found in the wrong place


class PdfTable(Struct):
    """The first row is the header."""

    rows: list[list[str]]
    runs: list[Run]


class _Span(Struct):
    """Where a table lies among the letters of pdf-inspector's Markdown."""

    rows: list[list[str]]
    start: int
    letters: str

    def holds(self, at: int) -> bool:
        return 0 <= at - self.start < len(self.letters)


def inspected(body: bytes) -> dict[int, str]:
    """Markdown by the index of its page. A file that pdf-inspector cannot read has none."""
    try:
        pages = pdf_inspector.extract_pages_markdown_bytes(body).pages
    except BaseException as error:
        if isinstance(error, ValueError) or is_panic(error):
            return {}
        raise
    return {page.page: page.markdown for page in pages}


def with_tables(
    runs: Sequence[Run], markdown: str, unseen: Collection[str] = ()
) -> tuple[list[Run | PdfTable], int]:
    """Each table stands where its first run stood. `unseen` has the keys of hidden words.

    With the number of tables that stay plain text, since they have such words.
    """
    letters, spans = _read(markdown)
    found = _located(runs, letters) if spans else {}
    tables: dict[int, PdfTable] = {}  # by the `id` of each of its runs
    as_text = 0
    for span in (part for whole in spans for part in _cut_at_prose(whole, runs, found)):
        own = _runs_in(span, runs, found)
        if not _is_table(span, own):
            continue
        if _has_hidden_words(span, own, unseen):
            as_text += 1
        else:
            table = PdfTable(_cleaned(span.rows, own), own)
            _take_header(table, [run for run in runs if id(run) not in tables])
            tables |= dict.fromkeys(map(id, table.runs), table)
    parts = (tables.get(id(run), run) for run in runs)
    return list({id(part): part for part in parts}.values()), as_text


def _read(markdown: str) -> tuple[str, list[_Span]]:
    letters, spans = "", []
    lines = _TAG.sub("", markdown).split("\n")
    for is_table, group in groupby(lines, lambda line: line.startswith("|") and line.endswith("|")):
        block = list(group)
        own = key_of(" ".join(block))
        if is_table and (rows := [_cells(line) for line in block if not _RULE.fullmatch(line)]):
            spans.append(_Span(rows, len(letters), own))
        letters += own
    return letters, spans


def _cells(line: str) -> list[str]:
    cells = _CELL_END.split(line)[1:-1]
    return [_EMPHASIS.sub(r"\2", cell).replace("\\|", "|").strip() for cell in cells]


def _located(runs: Sequence[Run], letters: str) -> dict[int, int]:
    """For the index of each run that is found, where it lies in `letters`."""
    keys = [key_of(run.text) for run in runs]
    found: dict[int, int] = {}
    for is_short in (False, True):  # the long ones first, as they leave the short ones few places
        end = 0
        for index, key in enumerate(keys):
            if key and (len(key) < _DISTINCT) == is_short:
                at = letters.find(key, end)
                if (at := at if at >= 0 else letters.rfind(key)) >= 0:
                    found[index] = at
                    letters = letters[:at] + " " * len(key) + letters[at + len(key) :]
            if index in found:
                end = found[index] + len(key)
    return found


def _cut_at_prose(span: _Span, runs: Sequence[Run], found: dict[int, int]) -> Iterator[_Span]:
    """pdf-inspector may join a table to what is above it, with the paragraph that lies between."""
    own = {at: runs[index] for index, at in found.items() if span.holds(at)}
    left = min((run.left for run in own.values()), default=0)
    width = max((run.right for run in own.values()), default=0) - left
    prose = [
        at
        for at, run in own.items()
        if run.left - left < 0.1 * width
        and run.right - left > 0.6 * width
        and not any(other is not run and other.is_beside(run) for other in own.values())
    ]
    part = _Span([], span.start, "")
    for row in span.rows:
        start, letters = part.start + len(part.letters), key_of(" ".join(row))
        if any(start <= at < start + len(letters) for at in prose):
            yield part
            part = _Span([], start + len(letters), "")
        else:
            part.rows.append(row)
            part.letters += letters
    yield part


def _runs_in(span: _Span, runs: Sequence[Run], found: dict[int, int]) -> list[Run]:
    """A run across cells of several lines is not found in one piece, but each of its words is."""
    inside = {index for index, at in found.items() if span.holds(at)}
    heights = [runs[index].y for index in inside]
    top, bottom = min(heights, default=0), max(heights, default=0)
    cells = " ".join(cell for row in span.rows for cell in row)

    def is_among_them(run: Run) -> bool:
        words = run.text.split()
        return top - run.size < run.y < bottom + run.size and all(
            key in span.letters if (key := key_of(word)) else word in cells for word in words
        )

    return [
        run
        for index, run in enumerate(runs)
        if index in inside or (index not in found and is_among_them(run))
    ]


def _is_table(span: _Span, runs: Sequence[Run]) -> bool:
    """pdf-inspector also takes listings for tables."""
    own = sum(len(key_of(run.text)) for run in runs)
    fixed = sum(len(key_of(run.text)) for run in runs if run.is_fixed)
    return own > len(span.letters) / 2 and fixed < 0.9 * own and len(span.rows) > 1


def _has_hidden_words(span: _Span, runs: Sequence[Run], unseen: Collection[str]) -> bool:
    """pdf-inspector reads those too. It gives no places, so the table's runs stay plain text."""
    shown = "".join(key_of(run.text) for run in runs) if unseen else ""
    return any(span.letters.count(key) > shown.count(key) for key in unseen if key)


def _cleaned(rows: list[list[str]], runs: Sequence[Run]) -> list[list[str]]:
    """With the spaces that PDFium saw, and without empty columns."""
    spellings = {"".join(run.text.split()): run.text.replace(HYPHEN, "-") for run in runs}

    def spaced(cell: str) -> str:
        words = " ".join(spellings.get(word, word) for word in cell.split())
        return spellings.get("".join(cell.split()), words)

    columns = [column for column in zip_longest(*rows, fillvalue="") if any(column)]
    return [list(map(spaced, row)) for row in zip(*columns, strict=True)]


def _take_header(table: PdfTable, runs: Sequence[Run]) -> None:
    """One that a rule sets apart is often missed: the line above, with a run for each column."""
    top = min(run.y for run in table.runs)
    above = [run for run in runs if 0 < top - run.y < 3 * run.size]
    nearest = max(above, key=lambda run: run.y, default=None)
    header = [run for run in above if nearest and run.is_beside(nearest)]
    if len(header) == len(table.rows[0]) > 2:
        table.rows.insert(0, [run.text for run in sorted(header, key=lambda run: run.left)])
        table.runs += header
