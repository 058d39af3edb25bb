"""CSV and TSV as every output writes them: the guard on cells, rows, and a file's layout.

A spreadsheet runs a cell that starts like a formula, so such text gets an apostrophe first. One
that splits at another separator than the file's takes no notice of the quotes, and starts a cell
after each such separator and each line break. So the guard goes there too.

Text that has apostrophes in such a place gets one more. Reading takes one away, and so gives back
exactly what was written. For that, no pattern here may depend on whether a later place is guarded.
"""

import codecs
import csv
import importlib.util
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from types import ModuleType

from msgspec import Struct

from chaser_trio.items.storable import JsonValue
from chaser_trio.pipeline.stores.encoding import as_text
from chaser_trio.pipeline.stores.position import SAMPLE_BYTES
from chaser_trio.runtime.text_files import delimiter_of

_DELIMITERS = ",;\t"
_MAX_CELL_CHARS = 2**31 - 1
# Cells that, without quotes, would mislead `read_layout` when the file is next opened.
_AMBIGUOUS = re.compile(r"[,;\t\ufeff]|\A\Z")

_SIGN = "[-=+@＝＋－＠]"
_SPACE = r"(?:[^\S\t\r\n]|\0)"  # LibreOffice reads as if a NUL were not there
_NEGATIVE = r"-[0-9]++(?:\.[0-9]++)?"
_LAST_NUMBER = re.compile(rf'[{_DELIMITERS}](?:{_SPACE}|")*+-[-0-9.e]*+\Z')
# What a formula needs to do more than sums. In a list item, it is looked for to the line's end.
_REACH = r"""
    [^\r\n]*? (?:
        \w\(                              # a call
      | \w\ ++\([^()\["&\r\n]*+["&(]      # one with a space, if it is more than an aside
      | \0                                # what could hide any of these
      | ![\w$']                           # another workbook
      | [-+*/^&=<>(]\ *+\Z                # an operator, which would take in the next cell
    )
  | [^|\r\n]*+\|[^!\r\n]*+!               # another program
"""
_MARKDOWN = rf"""
    [-+]\ ++(?:[`*]|\[[^\]\r\n]*+\]\()    # an item that starts as no formula can
  | [-+]\ (?:[\w .:]|,(?=\ ))*+\[?`       # words and then code, which no formula has
  | [-+]\ (?!{_REACH})
  | -++(?:[\r\n]|\Z)                      # a rule, or a heading's underline
"""


@cache
def _guards(delimiter: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """The places that need an apostrophe, and those that have one. `lead` is what comes before."""
    separators = ";\t" if delimiter == "," else _DELIMITERS
    places = rf"""
        (?P<lead>
            \A (?= '*+ (?!{_NEGATIVE}\Z) (?:[\t\r\n]|{_SPACE}*+{_SIGN}) )
          | [\r\n] (?:{_SPACE}|")*+ (?= '*+ (?={_SIGN}) (?!{_MARKDOWN}|{_NEGATIVE}(?:[\r\n]|\Z)) )
          | (?P<separator>[{separators}]) (?:{_SPACE}|")*+ (?=
                '*+ (?={_SIGN}) (?!(?:{_NEGATIVE}(?:e-?[0-9]++)?|-)(?:(?P=separator)|[\]}}\r\n]|\Z))
            )
        )
    """
    return re.compile(places, re.VERBOSE), re.compile(f"{places}'", re.VERBOSE)


class Layout(Struct):
    """How one file is written: the names of its columns, its delimiter and its line ending."""

    columns: list[str] = []
    delimiter: str = ","
    newline: bytes = b"\r\n"

    def cell(self, value: JsonValue) -> str:
        """The guarded text of a value. None is empty, and what is not text is JSON."""
        if value is None:
            return ""
        if isinstance(value, int | float):
            return as_text(value)
        return _guards(self.delimiter)[0].sub(r"\g<lead>'", as_text(value))

    def text(self, cell: str) -> str:
        """A cell without its guards."""
        return _guards(self.delimiter)[1].sub(r"\g<lead>", cell) if "'" in cell else cell

    def row(self, values: Iterable[JsonValue]) -> bytes:
        """One row, with its line ending."""
        cells = list(map(self.cell, values))
        is_ambiguous = len(cells) == 1 and bool(_AMBIGUOUS.search(cells[0]))
        return self._line(cells, quoted=is_ambiguous)

    def header(self) -> bytes:
        """The row of column names, with its line ending."""
        cells = list(map(self.cell, self.columns))
        return self._line(cells, quoted=any(map(_AMBIGUOUS.search, cells)))

    def _line(self, cells: list[str], *, quoted: bool) -> bytes:
        if len(cells) > 1 and (cells[0].startswith("-") or any(map(_LAST_NUMBER.search, cells))):
            quoted = True  # or, split at semicolons, `-5` and `1+f()` make the formula `-5,1+f()`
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


def csv_lines(
    columns: Iterable[str],
    rows: Iterable[Mapping[str, JsonValue]],
    *,
    delimiter: str = ",",
    bom: bool = False,
) -> Iterator[bytes]:
    """A whole file. With `bom`, it starts with the mark by which Excel knows UTF-8."""
    layout = Layout(list(columns), delimiter)
    if bom:
        yield codecs.BOM_UTF8
    if layout.columns:
        yield layout.header()
    for row in rows:
        yield layout.row(map(row.get, layout.columns))


def csv_rows(file: io.BufferedIOBase, delimiter: str = ",") -> Iterator[dict[str, str | None]]:
    """The rows under the header. Every cell is text, and an empty one is None."""
    layout = read_layout(b"".join(file.readlines(SAMPLE_BYTES)), delimiter)
    if len(set(layout.columns)) < len(layout.columns):
        raise ValueError("two of its columns have the same name")
    file.seek(0)
    lines = codecs.iterdecode(file, "utf-8-sig")
    reader = _own_csv().reader(lines, delimiter=layout.delimiter, strict=True)
    rows = filter(None, reader)
    next(rows, None)
    for cells in rows:
        if len(cells) > len(layout.columns):
            raise ValueError(f"line {reader.line_num} has more cells than the header")
        texts = (layout.text(cell) or None for cell in cells)
        yield dict(zip(layout.columns, texts, strict=False))


def read_layout(start: bytes, delimiter: str = ",") -> Layout:
    """Learn a file's layout from its first lines, or raise ValueError with what is wrong.

    `delimiter` stands unless the header shows another.
    """
    try:
        sample = start.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError("it is not in UTF-8: save it as 'CSV UTF-8'") from None
    if b"\r" in start and b"\n" not in start:
        raise ValueError("its lines end in a bare CR: save it as 'CSV UTF-8'")
    delimiter = delimiter_of(sample, delimiter + _DELIMITERS)
    header, width = _first_row(start, delimiter)
    if not width:
        return Layout([], delimiter)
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
    layout = Layout([], delimiter, b"\r\n" if header + b"\r\n" in start else b"\n")
    layout.columns = list(map(layout.text, columns))
    return layout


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


@cache
def _own_csv() -> ModuleType:
    """A private instance of the module behind `csv`, so that the program keeps its own limit."""
    spec = importlib.util.find_spec("_csv")
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(_MAX_CELL_CHARS)
    return module
