"""The format that the end of a name stands for."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from chaser_trio.errors import OutputError, cause_of
from chaser_trio.pipeline.stores.export import text
from chaser_trio.pipeline.stores.export.rows import Row, Rows
from chaser_trio.pipeline.stores.output_names import JSON_LINES
from chaser_trio.pipeline.stores.shape import Shape
from chaser_trio.runtime.extras import needs_extra

CHOICES = ".parquet, .xlsx, .json, or .jsonl, .csv or .tsv with or without .gz or .zst"

_COMPRESSIONS = {".gz": text.gzipped, ".zst": text.zstandard}
_DELIMITERS = {".csv": ",", ".tsv": "\t"}


class Format(NamedTuple):
    """How to write a whole file, and to read one back. Both block."""

    write: Callable[[Rows, Path, Shape], None]
    read: Callable[[Path], Iterator[Row]]
    typed: bool = False  # it has types that JSON lacks
    has_columns: bool = True
    types: Callable[[Shape], Mapping[str, object]] | None = None  # if each column has one


def format_of(name: str, *, bom: bool = False) -> Format | None:
    """The format for a file's name, or None. Raises `MissingExtra` if it needs one.

    With `bom`, CSV and TSV are written with a byte order mark.
    """
    path = Path(name.lower())
    if path.suffix == ".parquet":
        with needs_extra("parquet", "Parquet"):
            from chaser_trio.pipeline.stores.export import parquet
        return Format(parquet.write, parquet.read, typed=True, types=parquet.types)
    if path.suffix == ".xlsx":
        with needs_extra("excel", "Excel"):
            from chaser_trio.pipeline.stores.export import excel
        return Format(excel.write, excel.read, typed=True)
    if path.suffix == ".json":
        return Format(text.write_json, text.read_json, has_columns=False)
    compression = _COMPRESSIONS.get(path.suffix, text.uncompressed)
    suffix = _inner_suffix(path)
    if suffix in JSON_LINES:
        read = partial(text.read_jsonl, compression)
        return Format(partial(text.write_jsonl, compression), read, has_columns=False)
    if delimiter := _DELIMITERS.get(suffix):
        write = partial(text.write_csv, compression, delimiter, bom=bom)
        return Format(write, partial(text.read_csv, compression, delimiter))
    return None


def is_csv(name: str) -> bool:
    """Whether a name stands for CSV or TSV, compressed or not."""
    return _inner_suffix(Path(name.lower())) in _DELIMITERS


def _inner_suffix(path: Path) -> str:
    return Path(path.stem).suffix if path.suffix in _COMPRESSIONS else path.suffix


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Turn any error into an `OutputError` that names the file, since each library has its own."""
    try:
        yield
    except OutputError:
        raise
    except Exception as error:
        raise OutputError(f"cannot read {name}: {cause_of(error)}") from error
