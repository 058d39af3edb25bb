"""JSON, JSON Lines, CSV and TSV, plain or compressed."""

import codecs
import gzip
import importlib.util
import io
import sys
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Literal, TypeAlias

from pydantic_core import from_json, to_json, to_jsonable_python

from chaser_trio.pipeline.stores.csv_format import Layout, cell_value, csv_cell, read_layout
from chaser_trio.pipeline.stores.export.rows import Row, Rows
from chaser_trio.pipeline.stores.position import SAMPLE_BYTES

_Mode: TypeAlias = Literal["rb", "wb"]
Compression: TypeAlias = Callable[[io.BufferedIOBase, _Mode], io.BufferedIOBase]

_MAX_CELL_CHARS = 2**31 - 1


def uncompressed(file: io.BufferedIOBase, _mode: _Mode) -> io.BufferedIOBase:
    """The file as it is."""
    return file


def gzipped(file: io.BufferedIOBase, mode: _Mode) -> io.BufferedIOBase:
    """The file through gzip, with no name or time in its header."""
    return gzip.GzipFile("", mode, compresslevel=6, fileobj=file, mtime=0)


def zstandard(file: io.BufferedIOBase, mode: _Mode) -> io.BufferedIOBase:
    """The file through Zstandard."""
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd.ZstdFile(file, mode)


def write_jsonl(compression: Compression, rows: Rows, path: Path) -> None:
    """One object on each line."""
    with path.open("wb") as raw, compression(raw, "wb") as file:
        file.writelines(to_json(row, inf_nan_mode="null") + b"\n" for row in rows())


def read_jsonl(compression: Compression, path: Path) -> Iterator[Row]:
    """The object on each line. Blank lines are ignored."""
    with path.open("rb") as raw, compression(raw, "rb") as lines:
        for number, line in enumerate(lines, 1):
            if line := line.removeprefix(codecs.BOM_UTF8).strip():
                try:
                    row = from_json(line)
                except ValueError:
                    row = None
                if not isinstance(row, dict):
                    raise ValueError(f"line {number} is not a JSON object in UTF-8")
                yield row


def write_json(rows: Rows, path: Path) -> None:
    """One array, with an object on each line."""
    with path.open("wb") as file:
        file.write(b"[")
        for number, row in enumerate(rows()):
            file.write((b",\n" if number else b"\n") + to_json(row, inf_nan_mode="null"))
        file.write(b"\n]\n")


def read_json(path: Path) -> Iterator[Row]:
    """The objects of one array. Unlike the other readers, it loads the whole file."""
    rows = from_json(path.read_bytes().removeprefix(codecs.BOM_UTF8))
    if not (isinstance(rows, list) and all(isinstance(row, dict) for row in rows)):
        raise ValueError("it is not a JSON array of objects")
    yield from rows


def write_csv(compression: Compression, delimiter: str, rows: Rows, path: Path) -> None:
    """The same cells as `CsvStore` writes."""
    names = list(dict.fromkeys(name for row in rows() for name in row))
    layout = Layout([csv_cell(name) for name in names], delimiter)
    with path.open("wb") as raw, compression(raw, "wb") as file:
        if names:
            file.write(layout.header())
        for row in rows():
            plain = to_jsonable_python(row, inf_nan_mode="null")
            file.write(layout.row([csv_cell(plain.get(name)) for name in names]))


def read_csv(compression: Compression, path: Path) -> Iterator[Row]:
    """The rows under the header. Every cell is text, and an empty one is None."""
    with path.open("rb") as raw, compression(raw, "rb") as file:
        layout = read_layout(b"".join(file.readlines(SAMPLE_BYTES)))
        file.seek(0)
        lines = (line.decode("utf-8-sig") for line in file)
        reader = _own_csv().reader(lines, delimiter=layout.delimiter, strict=True)
        names = [cell_value(cell) or "" for cell in next(filter(None, reader), [])]
        if len(set(names)) < len(names):
            raise ValueError("two of its columns have the same name")
        for cells in filter(None, reader):
            if len(cells) > len(names):
                raise ValueError(f"line {reader.line_num} has more cells than the header")
            yield dict(zip(names, map(cell_value, cells), strict=False))


@cache
def _own_csv() -> ModuleType:
    """A private instance of the module behind `csv`, so that the program keeps its own limit."""
    spec = importlib.util.find_spec("_csv")
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(_MAX_CELL_CHARS)
    return module
