"""Rows as files to download. They come as chunks of lines of JSON, and are never all in memory."""

import codecs
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from fastapi import Response
from fastapi.responses import StreamingResponse
from pydantic_core import from_json

from chaser_trio.errors import MissingExtra, OutputError, cause_of
from chaser_trio.pipeline.stores.csv_format import Layout, csv_cell
from chaser_trio.pipeline.stores.export.formats import format_of
from chaser_trio.storable import JsonValue

Chunks = Callable[[], Iterator[list[bytes]]]

_WORKBOOK = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"

# A spreadsheet that splits at semicolons or tabs takes no notice of the quotes around a cell, so
# for it a new cell starts after each of those, and after each line break.
_INNER_FORMULA = re.compile(r"(?<=[;\t\r\n])(?=[ \"]{0,100}[-=+@＝＋－＠])")


def json_lines(chunks: Chunks, name: str, columns: Sequence[str]) -> Response:
    """A line for each row."""
    body = (b"\n".join([*lines, b""]) for lines in chunks())
    return StreamingResponse(body, headers=_saved_as(name), media_type="application/jsonl")


def csv(chunks: Chunks, name: str, columns: Sequence[str]) -> Response:
    """A CSV file. Without `columns`, the rows are read twice: first to find the columns."""
    return StreamingResponse(_csv(chunks, columns), headers=_saved_as(name), media_type="text/csv")


def excel(chunks: Chunks, name: str, columns: Sequence[str]) -> Response:
    """A workbook. This blocks until all of it is written to a temporary file."""
    workbook = format_of(name)
    assert workbook
    try:
        with TemporaryDirectory() as folder:
            path = Path(folder, name)
            workbook.write(lambda: (from_json(line) for lines in chunks() for line in lines), path)
            file = path.open("rb")
    except (OSError, ValueError) as error:
        raise OutputError(f"cannot write the workbook: {cause_of(error)}") from error
    return StreamingResponse(_blocks(file), headers=_saved_as(name), media_type=_WORKBOOK)


FORMATS = {"jsonl": json_lines, "csv": csv, "xlsx": excel}


def installed() -> list[str]:
    """The endings of the formats that need no missing extra."""
    try:
        format_of("rows.xlsx")
    except MissingExtra:
        return [ending for ending in FORMATS if ending != "xlsx"]
    return list(FORMATS)


def _blocks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        yield from iter(partial(file.read, 1 << 16), b"")


def _csv(chunks: Chunks, columns: Sequence[str]) -> Iterator[bytes]:
    yield codecs.BOM_UTF8  # without which a spreadsheet misreads UTF-8
    all_lines = chain.from_iterable(chunks())
    names = columns or dict.fromkeys(name for line in all_lines for name in from_json(line))
    layout = Layout([_cell(name) for name in names])
    if names:
        yield layout.header()
    for lines in chunks():
        rows = map(from_json, lines)
        yield b"".join(layout.row([_cell(row.get(name)) for name in names]) for row in rows)


def _cell(value: JsonValue) -> str:
    return _INNER_FORMULA.sub("'", csv_cell(value))


def _saved_as(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}
