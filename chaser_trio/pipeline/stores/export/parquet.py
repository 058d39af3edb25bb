"""Parquet, with a schema that comes from all of the rows.

pyarrow rounds what does not fit a column, so each column's type is chosen here, as the narrowest
that holds every one of its values exactly. Text holds anything.
"""

from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic_core import to_json

from chaser_trio.pipeline.changes import PREVIOUS
from chaser_trio.pipeline.stores.export.rows import Row, Rows, Value, value_text

MAX_DIGITS = 38  # of a decimal, for most readers
MAX_DEPTH = 16  # what is nested deeper is JSON text
MAX_NESTED_FIELDS = 1000  # an object with more is keyed by data, and is JSON text too

_BATCH_BYTES = 1 << 20  # of JSON, held as Python objects
_BATCH_CELLS = 500_000
_GROUP_BYTES = 16 << 20  # held as Arrow arrays
_READ_BYTES = 64 << 10  # for each column
_READ_ROWS = 1000
_MAX_EXACT = 2**53  # a float holds every integer up to this one


class _Instant:
    """Stands for the type of a datetime that has a time zone."""


_PLAIN_TYPES: dict[type, pa.DataType] = {
    str: pa.string(),
    bool: pa.bool_(),
    float: pa.float64(),
    date: pa.date32(),
    time: pa.time64("us"),
    datetime: pa.timestamp("us"),
    _Instant: pa.timestamp("us", "UTC"),
}


class _Column(NamedTuple):
    type: pa.DataType
    convert: Callable[[Value], object] | None = None  # for values that pyarrow would not take

    def fit(self, value: Value) -> object:
        return self.convert(value) if self.convert and value is not None else value


_TEXT = _Column(pa.string(), value_text)


class _TypeSurvey:
    """The types and ranges of the values in one column, or in one nested field of it."""

    def __init__(self, depth: int = 0) -> None:
        self._depth = depth
        self._kinds: set[type] = set()
        self._lowest = self._highest = 0  # of integers
        self._whole_digits = self._scale = 0  # of decimals
        self._fields: dict[str, _TypeSurvey] = {}
        self._elements: _TypeSurvey | None = None

    def add(self, value: Value) -> None:
        kind: type = type(value)
        if value is None:
            return
        if type(value) is int:
            self._lowest, self._highest = min(self._lowest, value), max(self._highest, value)
        elif isinstance(value, str | float):
            pass
        elif isinstance(value, Decimal):
            self._whole_digits = max(self._whole_digits, value.adjusted() + 1)
            self._scale = max(self._scale, -int(value.as_tuple().exponent))
        elif isinstance(value, datetime | time) and value.tzinfo:
            kind = _Instant if kind is datetime else object
        elif self._depth > MAX_DEPTH or len(self._fields) > MAX_NESTED_FIELDS:
            kind = object
        elif isinstance(value, dict):
            self.add_fields(value)
        elif isinstance(value, list):
            self._elements = self._elements or _TypeSurvey(self._depth + 1)
            for element in value:
                self._elements.add(element)
        self._kinds.add(kind)

    def add_fields(self, row: Row) -> None:
        for name, value in row.items():
            if name not in self._fields:
                self._fields[name] = _TypeSurvey(self._depth + 1)
            self._fields[name].add(value)

    def columns(self) -> dict[str, _Column]:
        return {name: values.column() for name, values in self._fields.items()}

    def column(self) -> _Column:
        kinds = self._kinds
        if len(kinds) == 1 and (plain := _PLAIN_TYPES.get(next(iter(kinds)))):
            return _Column(plain)
        if kinds and kinds <= {int, float, Decimal}:
            return self._number()
        if kinds == {date, datetime}:
            return _Column(pa.timestamp("us"), _as_datetime)
        if kinds == {date, _Instant}:
            return _Column(_PLAIN_TYPES[_Instant], _as_instant)
        if kinds == {list} and self._elements:
            return _list_of(self._elements.column())
        if kinds == {dict} and 0 < len(self._fields) <= MAX_NESTED_FIELDS:
            return _struct_of(self.columns())
        return _TEXT

    def _number(self) -> _Column:
        largest = max(-self._lowest, self._highest)
        if float in self._kinds:
            is_exact = Decimal not in self._kinds and largest <= _MAX_EXACT
            return _Column(pa.float64()) if is_exact else _TEXT
        if self._kinds == {int} and self._lowest >= -(2**63) and self._highest < 2**63:
            return _Column(pa.int64())
        digits = max(self._whole_digits, Decimal(largest).adjusted() + 1) + self._scale
        return _Column(pa.decimal128(MAX_DIGITS, self._scale)) if digits <= MAX_DIGITS else _TEXT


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


def write(rows: Rows, path: Path) -> None:
    """Read the rows twice: for the schema, and to write them."""
    seen = _TypeSurvey()
    for row in rows():
        seen.add_fields(row)
    columns = seen.columns() or {"_empty": _TEXT}  # DuckDB refuses a file with no column
    if PREVIOUS in columns:  # a struct would differ by pass, and show an unchanged field as null
        columns[PREVIOUS] = _TEXT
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
