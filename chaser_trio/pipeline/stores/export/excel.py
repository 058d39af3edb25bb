"""Excel workbooks. Nothing is cut or rounded: what a cell cannot hold as it is becomes text.

Rows that a sheet has no room for go on in the next, and text that a cell has no room for goes on
in the columns to its right.
"""

import math
import re
import shutil
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, date, datetime, time
from decimal import Decimal
from functools import cache
from pathlib import Path
from zipfile import ZipFile

import openpyxl
from msgspec import Struct
from openpyxl.utils.escape import unescape
from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError
from xlsxwriter.worksheet import Worksheet
from xlsxwriter.xmlwriter import XMLwriter

from chaser_trio.pipeline.stores.export.rows import Row, Rows, Value, value_text
from chaser_trio.pipeline.stores.shape import Shape
from chaser_trio.runtime.logs import Log

SHEET_ROWS = 1_048_576
MAX_COLUMNS = 16_384
MAX_CELL_UNITS = 32_767  # of UTF-16
MAX_DIGITS = 15

_WIDTHS = range(8, 61)
_FIRST_DAY = date(1900, 3, 1)  # before it, Excel counts a day that never was
_SHEET = re.compile(r"Items( \d+)?")
_CONTINUED = re.compile(r"(.*) \(continued \d+\)", re.DOTALL)
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_DATE, _TIME = "yyyy-mm-dd", "hh:mm:ss"
_MILLISECONDS = f"{_TIME}.000"  # without them, 23:59:59.5 shows as the next day


class _Column(Struct):
    characters: int  # in its longest value
    cells: int = 1  # that its longest value needs
    place: int = 0  # the index of its first cell in a row
    has_microseconds: bool = False  # which Excel lacks. All its times are then text, and sort alike


class _EveryDigit(float):
    """A float that XlsxWriter writes whole. It formats others to 16 digits, and some need 17."""

    def __format__(self, _spec: str) -> str:
        return repr(self)


class _Sheet(Worksheet):  # type: ignore[misc]
    """XlsxWriter's own escapes garble text in which two of them overlap, as in `_x0041_x0042_`."""

    @staticmethod
    def _escape_control_characters(data: object) -> str:
        return _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", str(data))


def write(rows: Rows, path: Path, shape: Shape, *, sheet_rows: int = SHEET_ROWS) -> None:
    """Read the rows twice: for the columns, and to write them."""
    columns = _columns(rows, shape.names)
    with _scratch_folder(path) as scratch, path.open("wb") as file:
        book = Workbook(file, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        style = cache(lambda pattern: book.add_format({"num_format": pattern}))
        with _closed(book):
            sheet, line = _add_sheet(book, columns), 1
            for row in rows():
                if line == sheet_rows:
                    sheet, line = _add_sheet(book, columns), 1
                for name, value in row.items():
                    _write_cell(sheet, line, columns[name], value, style)
                line += 1


@contextmanager
def _closed(book: Workbook) -> Iterator[None]:
    """Pack the workbook. After an error, close the files that XlsxWriter leaves open instead.

    They would try to write when they are collected, and print that failure as a traceback. Some
    can be reached only through the frames that the error has left.
    """
    try:
        yield
        book.close()
    except BaseException as error:
        cause = error.args[0] if isinstance(error, FileCreateError) else error
        frames = traceback.walk_tb(cause.__traceback__)
        held = [each for frame, _ in frames for each in frame.f_locals.values()]
        files = [each for each in held if isinstance(each, ZipFile)]
        files += [each.fh for each in held if isinstance(each, XMLwriter)]
        files += [sheet.row_data_fh for sheet in book.worksheets()]
        for file in filter(None, files):
            with suppress(OSError, ValueError):
                file.close()
        if cause is error:
            raise
        raise cause from None


@contextmanager
def _scratch_folder(path: Path) -> Iterator[Path]:
    """For the unpacked sheets. Its name is fixed, so the next run removes what a kill has left."""
    folder = path.with_name(f"{path.name}.sheets")
    folder.mkdir(mode=0o700, exist_ok=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _columns(rows: Rows, first: list[str]) -> dict[str, _Column]:
    columns = {name: _Column(len(name)) for name in first}
    for row in rows():
        for name, value in row.items():
            column = columns.get(name) or columns.setdefault(name, _Column(len(name)))
            text = value_text(value) if isinstance(value, list | dict) else str(value)
            column.characters = max(column.characters, len(text))
            column.cells = max(column.cells, len(_pieces(text)))
            if isinstance(value, datetime | time) and value.microsecond % 1000:
                column.has_microseconds = True
    place = 0
    for name, column in columns.items():
        column.place, place = place, place + column.cells
        if len(_pieces(name)) > 1:
            raise ValueError(f"a field's name is too long for a cell: {name[:40]!r}...")
        if column.cells > 1:
            Log().warning("text too long for a cell goes on in the next columns", field=name)
    if place > MAX_COLUMNS:
        raise ValueError(f"a sheet has room for {MAX_COLUMNS:,} columns, and not {place:,}")
    return columns


def _add_sheet(book: Workbook, columns: dict[str, _Column]) -> Worksheet:
    number = len(book.worksheets()) + 1
    sheet = book.add_worksheet("Items" if number == 1 else f"Items {number}", _Sheet)
    sheet.freeze_panes(1, 0)
    bold = book.add_format({"bold": True})
    for name, column in columns.items():
        width = min(max(column.characters + 2, _WIDTHS[0]), _WIDTHS[-1])
        sheet.set_column(column.place, column.place + column.cells - 1, width)
        for extra in range(column.cells):
            heading = f"{name} (continued {extra})" if extra else name
            sheet.write_string(0, column.place + extra, heading, bold)
    return sheet


def _write_cell(
    sheet: Worksheet, line: int, column: _Column, value: Value, style: Callable[[str], object]
) -> None:
    if value is None:
        return
    place = column.place
    if isinstance(value, bool):
        sheet.write_boolean(line, place, value)
    elif isinstance(value, int) and abs(value) < 10**MAX_DIGITS:
        sheet.write_number(line, place, value, style("0"))  # or a barcode shows as 9.78E+12
    elif isinstance(value, float | Decimal) and _is_held_exactly(value):
        sheet.write_number(line, place, _EveryDigit(value))
    elif isinstance(value, date | time) and (moment := _as_excel_time(value, column)):
        sheet.write_datetime(line, place, moment[0], style(moment[1]))
    else:
        for extra, piece in enumerate(_pieces(value_text(value))):
            sheet.write_string(line, place + extra, piece)


def _is_held_exactly(number: float | Decimal) -> bool:
    if not math.isfinite(number) or 0 < math.fabs(number) < sys.float_info.min:  # 0 in Excel
        return False
    return isinstance(number, float) or Decimal(f"{float(number):.{MAX_DIGITS}g}") == number


def _as_excel_time(value: date | time, column: _Column) -> tuple[date | time, str] | None:
    """What to write and its format, unless Excel has no such date or time."""
    if isinstance(value, date) and not (
        _FIRST_DAY.toordinal() < value.toordinal() < date.max.toordinal()
    ):
        return None
    if column.has_microseconds:
        return None
    if not isinstance(value, datetime | time):
        return value, _DATE
    clock = _MILLISECONDS if value.microsecond else _TIME
    if isinstance(value, time):
        return None if value.tzinfo else (value, clock)
    if value.tzinfo:
        return value.astimezone(UTC).replace(tzinfo=None), f'{_DATE} {clock} "UTC"'
    return value, f"{_DATE} {clock}"


def _pieces(text: str) -> list[str]:
    """The text in as many cells as it needs, cut between characters."""
    if len(text) <= MAX_CELL_UNITS // 2:
        return [text]
    pieces, start = [], 0
    while start < len(text):
        units = text[start : start + MAX_CELL_UNITS].encode("utf-16-le")[: 2 * MAX_CELL_UNITS]
        pieces.append(units.decode("utf-16-le", "ignore"))
        start += len(pieces[-1])
    return pieces


def read(path: Path) -> Iterator[Row]:
    """The rows of a workbook that `write` made. One with more in it than rows is refused."""
    with path.open("rb") as file, closing(openpyxl.load_workbook(file, read_only=True)) as book:
        for sheet in book:
            if not _SHEET.fullmatch(sheet.title):
                raise ValueError(f"its sheet {sheet.title!r} was not written by a crawl")
            lines = sheet.iter_rows()
            names = [unescape(str(cell.value or "")) for cell in next(lines, ())]
            if len(set(names)) < len(names):
                raise ValueError("two of its columns have the same name")
            for cells in lines:
                row: Row = {}
                for name, cell in zip(names, cells, strict=False):
                    if cell.data_type == "f":
                        raise ValueError(f"its cell {cell.coordinate} holds a formula")
                    _put(row, name, _cell_value(cell.value, cell.number_format))
                yield row


def _put(row: Row, name: str, value: Value) -> None:
    if not ((continued := _CONTINUED.fullmatch(name)) and continued[1] in row):
        row[name] = value
    elif value is not None:
        row[continued[1]] = f"{row[continued[1]]}{value}"


def _cell_value(value: Value, style: str) -> Value:
    if isinstance(value, datetime) and style == _DATE:
        return value.date()
    if isinstance(value, datetime) and style.endswith('"UTC"'):
        return value.replace(tzinfo=UTC)
    return str(unescape(value)) if isinstance(value, str) else value
