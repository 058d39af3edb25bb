"""JSON, JSON Lines, CSV and TSV, plain or compressed."""

import gzip
import io
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Literal, TypeAlias

from pydantic_core import from_json, to_json, to_jsonable_python

from chaser_trio.pipeline.stores.csv_format import csv_lines, csv_rows
from chaser_trio.pipeline.stores.export.rows import Row, Rows
from chaser_trio.pipeline.stores.shape import Shape

_Mode: TypeAlias = Literal["rb", "wb"]
Compression: TypeAlias = Callable[[io.BufferedIOBase, _Mode], io.BufferedIOBase]


def uncompressed(file: io.BufferedIOBase, _mode: _Mode) -> io.BufferedIOBase:
    """The file as it is."""
    return file


def gzipped(file: io.BufferedIOBase, mode: _Mode) -> io.BufferedIOBase:
    """The file through gzip, with no name or time in its header."""
    return gzip.GzipFile("", mode, compresslevel=6, fileobj=file, mtime=0)


def zstandard(file: io.BufferedIOBase, mode: _Mode) -> io.BufferedIOBase:
    """The file through Zstandard."""
    from chaser_trio.runtime.zstd import zstd

    return zstd.ZstdFile(file, mode)


def write_jsonl(compression: Compression, rows: Rows, path: Path, _shape: Shape) -> None:
    """One object on each line."""
    with path.open("wb") as raw, compression(raw, "wb") as file:
        file.writelines(to_json(row, inf_nan_mode="null") + b"\n" for row in rows())


def read_jsonl(compression: Compression, path: Path) -> Iterator[Row]:
    """The object on each line. Blank lines are ignored."""
    with path.open("rb") as raw, compression(raw, "rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                if not (text := line.decode("utf-8-sig").strip()):
                    continue
                row = from_json(text)
            except ValueError:
                row = None
            if not isinstance(row, dict):
                raise ValueError(f"line {number} is not a JSON object in UTF-8")
            yield row


def write_json(rows: Rows, path: Path, _shape: Shape) -> None:
    """One array, with an object on each line."""
    with path.open("wb") as file:
        file.write(b"[")
        for number, row in enumerate(rows()):
            file.write((b",\n" if number else b"\n") + to_json(row, inf_nan_mode="null"))
        file.write(b"\n]\n")


def read_json(path: Path) -> Iterator[Row]:
    """The objects of one array. Unlike the other readers, it loads the whole file."""
    rows = from_json(path.read_text("utf-8-sig"))
    if not (isinstance(rows, list) and all(isinstance(row, dict) for row in rows)):
        raise ValueError("it is not a JSON array of objects")
    yield from rows


def write_csv(
    compression: Compression, delimiter: str, rows: Rows, path: Path, shape: Shape, *, bom: bool
) -> None:
    """Read the rows twice: for the columns, and to write them."""
    columns = dict.fromkeys(chain(shape.names, chain.from_iterable(rows())))
    plain = (to_jsonable_python(row, inf_nan_mode="null") for row in rows())
    with path.open("wb") as raw, compression(raw, "wb") as file:
        file.writelines(csv_lines(columns, plain, delimiter=delimiter, bom=bom))


def read_csv(compression: Compression, delimiter: str, path: Path) -> Iterator[Row]:
    """The rows under the header. Every cell is text, and an empty one is None."""
    with path.open("rb") as raw, compression(raw, "rb") as file:
        for row in csv_rows(file, delimiter):
            yield {**row}
