"""Parquet, with a schema that comes from all of the rows, and from what their class declares.

pyarrow rounds what does not fit a column, so each column's type is chosen here, as the narrowest
that holds every one of its values exactly. Text holds anything.
"""

from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic_core import to_json

from chaser_trio.pipeline.changes import PREVIOUS
from chaser_trio.pipeline.stores.export.rows import Row, Rows, Value, value_text
from chaser_trio.pipeline.stores.shape import MAX_NESTED_FIELDS, Shape, Survey

MAX_DIGITS = 38  # of a decimal, for most readers
SHARED_SCALE = 9  # a reader rounds later files' decimals to the places that the first one has

_BATCH_BYTES = 1 << 20  # of JSON, held as Python objects
_BATCH_CELLS = 500_000
_GROUP_BYTES = 16 << 20  # held as Arrow arrays
_READ_BYTES = 64 << 10  # for each column
_READ_ROWS = 1000
_MAX_EXACT = 2**53  # a float holds every integer up to this one


_PLAIN_TYPES: dict[str, pa.DataType] = {
    "str": pa.string(),
    "bool": pa.bool_(),
    "float": pa.float64(),
    "date": pa.date32(),
    "time": pa.time64("us"),
    "datetime": pa.timestamp("us"),
    "instant": pa.timestamp("us", "UTC"),
}
_NUMBERS = {"int", "float", "Decimal"}


class _Column(NamedTuple):
    type: pa.DataType
    convert: Callable[[Value], object] | None = None  # for values that pyarrow would not take

    def fit(self, value: Value) -> object:
        return self.convert(value) if self.convert and value is not None else value


_TEXT = _Column(pa.string(), value_text)


def _columns(seen: Survey, declared: Survey, scale: int) -> dict[str, _Column]:
    return {
        name: _column(values, declared.fields.get(name) or Survey(), scale)
        for name, values in seen.fields.items()
    }


def _column(seen: Survey, declared: Survey, scale: int) -> _Column:
    """What is declared counts where no value was seen, or where it holds those that were."""
    seen = seen if seen.kinds else declared
    wider = _typed(seen.kinds | declared.kinds, seen, declared, scale)
    return wider or _typed(seen.kinds, seen, declared, scale) or _TEXT


def _typed(kinds: set[str], seen: Survey, declared: Survey, scale: int) -> _Column | None:
    if len(kinds) == 1 and (plain := _PLAIN_TYPES.get(next(iter(kinds)))):
        return _Column(plain)
    if kinds and kinds <= _NUMBERS:
        return _number(kinds, seen, scale)
    if kinds == {"date", "datetime"}:
        return _Column(_PLAIN_TYPES["datetime"], _as_datetime)
    if kinds == {"date", "instant"}:
        return _Column(_PLAIN_TYPES["instant"], _as_instant)
    if kinds == {"list"} and seen.elements:
        return _list_of(_column(seen.elements, declared.elements or Survey(), scale))
    if kinds == {"dict"} and 0 < len(seen.fields) <= MAX_NESTED_FIELDS:
        return _struct_of(_columns(seen, declared, scale))
    return None


def _number(kinds: set[str], seen: Survey, scale: int) -> _Column | None:
    largest = max(-seen.lowest, seen.highest)
    if "float" in kinds:
        return _Column(pa.float64()) if "Decimal" not in kinds and largest <= _MAX_EXACT else None
    if kinds == {"int"} and seen.lowest >= -(2**63) and seen.highest < 2**63:
        return _Column(pa.int64())
    room = MAX_DIGITS - max(seen.whole_digits, Decimal(largest).adjusted() + 1)
    if seen.scale > room:
        return None
    return _Column(pa.decimal128(MAX_DIGITS, max(seen.scale, min(scale, room))))


def _as_datetime(value: Value) -> Value:
    return datetime.combine(value, time()) if type(value) is date else value


def _as_instant(value: Value) -> Value:
    return datetime.combine(value, time(), UTC) if type(value) is date else value


def _list_of(element: _Column) -> _Column:
    def convert(value: Value) -> object:
        assert isinstance(value, list)
        return list(map(element.fit, value))

    return _Column(pa.list_(element.type), element.convert and convert)


def _struct_of(fields: dict[str, _Column]) -> _Column:
    def convert(value: Value) -> object:
        assert isinstance(value, dict)
        return {name: fields[name].fit(each) for name, each in value.items()}

    struct = pa.struct([(name, field.type) for name, field in fields.items()])
    return _Column(struct, convert if any(field.convert for field in fields.values()) else None)


def _columns_of(shape: Shape) -> dict[str, _Column]:
    columns = _columns(shape.seen, shape.declared, SHARED_SCALE if shape.is_one_of_many else 0)
    if PREVIOUS in columns:  # a struct would differ by pass, and show an unchanged field as null
        columns[PREVIOUS] = _TEXT
    return columns or {"_empty": _TEXT}  # DuckDB refuses a file with no column


def types(shape: Shape) -> dict[str, pa.DataType]:
    """The type of each column, in a file whose rows the shape has seen."""
    return {name: column.type for name, column in _columns_of(shape).items()}


def write(rows: Rows, path: Path, shape: Shape) -> None:
    """Read the rows twice: for the schema, and to write them."""
    shape = deepcopy(shape)
    for row in rows():
        shape.seen.add_fields(row)
    columns = _columns_of(shape)
    schema = pa.schema([(name, column.type) for name, column in columns.items()])
    with path.open("wb") as file, pq.ParquetWriter(file, schema, compression="zstd") as writer:
        group, size = [], 0
        for batch in _batches(rows(), len(columns)):
            arrays = [
                pa.array([column.fit(row.get(name)) for row in batch], column.type)
                for name, column in columns.items()
            ]
            group.append(pa.record_batch(arrays, schema=schema))
            size += group[-1].nbytes
            if size >= _GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group, size = [], 0
        if group:
            writer.write_table(pa.Table.from_batches(group))


def read(path: Path) -> Iterator[Row]:
    """The rows, a batch at a time."""
    with path.open("rb") as file:
        # By default pyarrow reads ahead, and keeps all that it has read.
        parquet = pq.ParquetFile(file, pre_buffer=False, buffer_size=_READ_BYTES)
        for number in range(parquet.num_row_groups):
            group = parquet.metadata.row_group(number)
            fitting = _BATCH_BYTES * group.num_rows // max(group.total_byte_size, 1)
            size = min(max(fitting, 1), _READ_ROWS)
            for batch in parquet.iter_batches(size, [number], use_threads=False):
                yield from batch.to_pylist()


def _batches(rows: Iterable[Row], width: int) -> Iterator[list[Row]]:
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        size += len(to_json(row))
        if size >= _BATCH_BYTES or len(batch) * width >= _BATCH_CELLS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
