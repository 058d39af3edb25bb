"""Rows as files to download. They come as chunks of lines of JSON, and are never all in memory."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from fastapi import Response
from fastapi.responses import StreamingResponse
from pydantic_core import from_json

from chaser_trio.errors import MissingExtra, OutputError, cause_of
from chaser_trio.items.storable import JsonValue
from chaser_trio.pipeline.stores.csv_format import csv_lines
from chaser_trio.pipeline.stores.export.formats import format_of
from chaser_trio.pipeline.stores.shape import Shape

Chunks = Callable[[], Iterator[list[bytes]]]

_WORKBOOK = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
_LINES_PER_BLOCK = 100  # each block costs a trip to a thread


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
    shape = Shape()
    shape.seen.add_fields(dict.fromkeys(columns))
    try:
        with TemporaryDirectory() as folder:
            path = Path(folder, name)
            workbook.write(lambda: map(from_json, chain.from_iterable(chunks())), path, shape)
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
    def rows() -> Iterator[dict[str, JsonValue]]:
        return map(from_json, chain.from_iterable(chunks()))

    names = columns or dict.fromkeys(name for row in rows() for name in row)
    lines = csv_lines(names, rows(), bom=True)
    while block := b"".join(islice(lines, _LINES_PER_BLOCK)):
        yield block


def _saved_as(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}
