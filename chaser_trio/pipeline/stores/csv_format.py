"""Cells and rows of CSV, and the layout of a file that is there already."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from chaser_trio.pipeline.stores.encoding import as_text
from chaser_trio.storable import JsonValue

_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@＝＋－＠]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")
_DELIMITERS = ",;\t"
# Cells that, without quotes, would mislead `read_layout` when the file is next opened.
_AMBIGUOUS = re.compile(r"[,;\t\ufeff]|\A\Z")


def csv_cell(value: JsonValue) -> str:
    """The text of a cell for a JSON value. What would run as a formula gets an apostrophe."""
    if value is None:
        return ""
    if isinstance(value, str) and _FORMULA.match(value) and not _NEGATIVE_NUMBER.fullmatch(value):
        return f"'{value}"
    return as_text(value)


def cell_value(cell: str) -> str | None:
    """The text that `csv_cell` was given. An empty cell is None."""
    return cell[1:] if cell.startswith("'") and csv_cell(cell[1:]) == cell else cell or None


class Layout(Struct):
    """How one file is written: its columns, delimiter and line ending."""

    columns: list[str] = []
    delimiter: str = ","
    newline: bytes = b"\r\n"

    def row(self, cells: list[str]) -> bytes:
        """One row, with its line ending."""
        return self._line(cells, quoted=len(cells) == 1 and bool(_AMBIGUOUS.search(cells[0])))

    def header(self) -> bytes:
        """The row of column names, with its line ending."""
        return self._line(self.columns, quoted=any(map(_AMBIGUOUS.search, self.columns)))

    def _line(self, cells: list[str], *, quoted: bool) -> bytes:
        line = io.StringIO()
        csv.writer(
            line, delimiter=self.delimiter, quoting=csv.QUOTE_ALL if quoted else csv.QUOTE_MINIMAL
        ).writerow(cells)
        return line.getvalue().removesuffix("\r\n").encode() + self.newline

    def widened(self, lines: Iterable[bytes]) -> Iterator[bytes]:
        """A file's rows under the current header, each padded with empty cells."""
        rows = _rows(lines, self.delimiter)
        for row, cells in rows:
            if row.startswith(codecs.BOM_UTF8):
                yield codecs.BOM_UTF8
            if cells:
                break
        yield self.header()
        for row, cells in rows:
            padding = self.delimiter * (len(self.columns) - cells) if cells else ""
            yield row + padding.encode() + self.newline


def read_layout(start: bytes) -> Layout:
    """Learn a file's layout from its first lines, or raise ValueError with what is wrong."""
    try:
        start.decode()
    except UnicodeDecodeError:
        raise ValueError("it is not in UTF-8: save it as 'CSV UTF-8'") from None
    if b"\r" in start and b"\n" not in start:
        raise ValueError("its lines end in a bare CR: save it as 'CSV UTF-8'")
    delimiter = max(_DELIMITERS, key=lambda each: _first_row(start, each)[1])
    header, width = _first_row(start, delimiter)
    if not width:
        return Layout()
    text = header.decode("utf-8-sig", "replace")
    try:
        columns = next(csv.reader([text], delimiter=delimiter))
    except csv.Error:
        raise ValueError("its first line is not a row of column names") from None
    delimiters = delimiter if width > 1 else _DELIMITERS
    widest = max(cells for each in delimiters for _, cells in _rows(io.BytesIO(start), each))
    is_title = text.endswith(delimiter) and not any(columns[1:])
    if widest > width or is_title:
        raise ValueError(f"its first line, {text[:60]!r}, does not name all of its columns")
    return Layout(columns, delimiter, b"\r\n" if header + b"\r\n" in start else b"\n")


def _first_row(start: bytes, delimiter: str) -> tuple[bytes, int]:
    return next((row for row in _rows(io.BytesIO(start), delimiter) if row[1]), (b"", 0))


def _rows(lines: Iterable[bytes], delimiter: str) -> Iterator[tuple[bytes, int]]:
    """Each row as it is written, less its line ending, and its count of cells: 0 if it is blank.

    `csv.reader` fails on a cell over 128 KiB, and that limit can be raised only for the process.
    """
    mark = delimiter.encode()
    quoted_cell = re.compile(rb'(?:^|(?<=%b))"(?:[^"]|"")*+("?)' % mark)
    parts: list[bytes] = []
    cells = 1
    for line in lines:
        text = b'"' + line if parts else line.removeprefix(codecs.BOM_UTF8)
        pieces = quoted_cell.split(text)  # by turns, unquoted text and a cell's closing quote
        cells += sum(piece.count(mark) for piece in pieces)
        parts.append(line)
        if all(pieces[1::2]):
            yield b"".join(parts).rstrip(b"\r\n"), cells if text.strip(b"\r\n") else 0
            parts, cells = [], 1
    if parts:
        yield b"".join(parts), cells
