"""Excel workbooks. Nothing is cut or rounded: what a cell cannot hold as it is becomes text.

Rows that a sheet has no room for go on in the next, and text that a cell has no room for goes on
in the columns to its right.
"""

import math
import re
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path

import openpyxl
from msgspec import Struct
from openpyxl.utils.escape import unescape
from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError
from xlsxwriter.worksheet import Worksheet

from chaser_trio.logs import Log
from chaser_trio.pipeline.stores.export.rows import Row, Rows, Value, value_text

SHEET_ROWS = 1_048_576
MAX_COLUMNS = 16_384
MAX_CELL_UNITS = 32_767  # of UTF-16
MAX_DIGITS = 15

_WIDTHS = range(8, 61)
_FIRST_DAY = date(1900, 3, 1)  # before it, Excel counts a day that never was
_SHEET = re.compile(r"Items( \d+)?")
_CONTINUED = re.compile(r"(.*) \(continued \d+\)", re.DOTALL)
_DATE, _TIME = "yyyy-mm-dd", "hh:mm:ss"
_DATETIME = f"{_DATE} {_TIME}"
_INSTANT = f'{_DATETIME} "UTC"'


class _Column(Struct):
    characters: int  # in its longest value
    cells: int = 1  # that its longest value needs
    place: int = 0  # the index of its first cell in a row


def write(rows: Rows, path: Path, *, sheet_rows: int = SHEET_ROWS) -> None:
    """Read the rows twice: for the columns, and to write them."""
    columns = _columns(rows)
    with _scratch_folder(path) as scratch, path.open("wb") as file:
        book = Workbook(file, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        styles = {
            each: book.add_format({"num_format": each})
            for each in (_DATE, _TIME, _DATETIME, _INSTANT, "0")
        }
        try:
            sheet, line = _add_sheet(book, columns), 1
            for row in rows():
                if line == sheet_rows:
                    sheet, line = _add_sheet(book, columns), 1
                for name, value in row.items():
                    _write_cell(sheet, line, columns[name].place, value, styles)
                line += 1
        finally:
            try:
                book.close()
            except FileCreateError as error:
                raise error.args[0] from None


@contextmanager
def _scratch_folder(path: Path) -> Iterator[Path]:
    """For the unpacked sheets. Its name is fixed, so the next run removes what a kill has left."""
    folder = path.with_name(f"{path.name}.sheets")
    folder.mkdir(mode=0o700, exist_ok=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _columns(rows: Rows) -> dict[str, _Column]:
    columns: dict[str, _Column] = {}
    for row in rows():
        for name, value in row.items():
            column = columns.get(name) or columns.setdefault(name, _Column(len(name)))
            text = value_text(value) if isinstance(value, list | dict) else str(value)
            column.characters = max(column.characters, len(text))
            column.cells = max(column.cells, len(_pieces(text)))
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
    sheet = book.add_worksheet("Items" if number == 1 else f"Items {number}")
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
    sheet: Worksheet, line: int, place: int, value: Value, styles: dict[str, object]
) -> None:
    if value is None:
        return
    if isinstance(value, bool):
        sheet.write_boolean(line, place, value)
    elif isinstance(value, int) and abs(value) < 10**MAX_DIGITS:
        sheet.write_number(line, place, value, styles["0"])  # or a barcode shows as 9.78E+12
    elif isinstance(value, float | Decimal) and _is_held_exactly(value):
        sheet.write_number(line, place, float(value))
    elif isinstance(value, date | time) and (moment := _as_excel_time(value)):
        sheet.write_datetime(line, place, moment[0], styles[moment[1]])
    else:
        for extra, piece in enumerate(_pieces(value_text(value))):
            sheet.write_string(line, place + extra, piece)


def _is_held_exactly(number: float | Decimal) -> bool:
    if isinstance(number, float):
        return math.isfinite(number)
    return Decimal(f"{float(number):.{MAX_DIGITS}g}") == number


def _as_excel_time(value: date | time) -> tuple[date | time, str] | None:
    """What to write and its format, unless Excel has no such date or time."""
    if isinstance(value, time):
        return None if value.tzinfo else (value, _TIME)
    if not _FIRST_DAY.toordinal() < value.toordinal() < date.max.toordinal():
        return None
    if not isinstance(value, datetime):
        return value, _DATE
    if value.tzinfo:
        return value.astimezone(UTC).replace(tzinfo=None), _INSTANT
    return value, _DATETIME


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
    if isinstance(value, datetime) and style in (_DATE, _INSTANT):
        return value.date() if style == _DATE else value.replace(tzinfo=UTC)
    return str(unescape(value)) if isinstance(value, str) else value
