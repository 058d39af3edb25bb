"""Items as CSV, under one header that grows with them.

Rows with new columns are first appended like any others. The next checkpoint writes a copy of the
file under the wider header, and names it in its state. The copy is renamed into place only once
that state is committed, so a resume either still has the old file or can redo the rename.
"""

import codecs
import glob
import os
import shutil
from itertools import islice
from pathlib import Path

from chaser_trio.errors import OutputError
from chaser_trio.items.storable import JsonValue
from chaser_trio.pipeline.stage import Resume
from chaser_trio.pipeline.stores.append_file import AppendFile
from chaser_trio.pipeline.stores.buffered import IfExists, Output
from chaser_trio.pipeline.stores.csv_format import Layout, read_layout
from chaser_trio.pipeline.stores.encoding import fields_from, item_json
from chaser_trio.pipeline.stores.file_store import FileStore
from chaser_trio.pipeline.stores.parts import part_path
from chaser_trio.pipeline.stores.position import SAMPLE_BYTES, Position, matching_size
from chaser_trio.pipeline.stores.table_store import TableStore
from chaser_trio.runtime.logs import Log

Row = dict[str, JsonValue]

_ROWS_PER_WRITE = 256


class CsvStore(FileStore[Row], TableStore[Row]):
    """Writes each item as a row, exactly once. Lists and nested values are written as JSON.

    The file is UTF-8, with commas, CRLF and one header. None is an empty cell, and booleans are
    `true` and `false`. Text that a spreadsheet would run gets an apostrophe first, which
    `chaser export` takes away again. With `bom`, a new file starts with a byte order mark, without
    which Excel misreads UTF-8.

    The store can add to a file that a spreadsheet saved. It keeps the column order, byte order
    mark, line endings and delimiter (comma, semicolon or tab), and writes numbers with a decimal
    point. A field goes to the column with exactly its name. A file is refused if it is not in
    UTF-8, ends its lines in a bare CR, or has a title above its header.

    If the output has data that this crawl did not write, `if_exists` says whether to append to it,
    overwrite it or refuse it.
    """

    def __init__(
        self, path: str | os.PathLike[str], *, if_exists: IfExists = "append", bom: bool = False
    ) -> None:
        super().__init__(path, if_exists=if_exists)
        self._bom = bom

    def _new_output(self, resume: Resume) -> "_CsvOutput":
        path = part_path(self.path, resume.worker)
        self._restore_shape(resume)
        return _CsvOutput(path, self._shape.names, durable=resume.durable, bom=self._bom)

    def _add(self, item: object) -> None:
        encoded = item_json(item)
        self._hold(row := fields_from(encoded), len(encoded))
        if self._series:
            self._shape.seen.add_fields(dict.fromkeys(row))

    def holds(self, resume: Resume) -> int:
        """As for any file, and also for one that a wider copy was about to replace."""
        replaced = resume.state.get("replaces") if isinstance(resume.state, dict) else None
        return super().holds(resume) or matching_size(self.path, replaced)


class _CsvOutput(Output[Row]):
    def __init__(self, path: Path, columns: list[str], *, durable: bool, bom: bool) -> None:
        self._path = path
        self._first_columns = columns  # of a new file
        self._bom = bom
        self._durable = durable
        self._target = AppendFile(path, durable=durable)
        self._file = self._target  # where rows go: the wider copy, while that awaits its rename
        self._state: Position = {}

    def restore(self, resume: Resume, if_exists: IfExists) -> None:
        self._state = resume.state or {}
        if self._file is not self._target:  # a worker goes back, so its copy is void
            self._file.close()
            self._file = self._target
        self._target.open()
        if "copy" in self._state and self._copy_path(self._state["copy"]).exists():
            self._target.rewind(self._state["replaces"], resume.state_path)
            self._open_copy(self._state["copy"])
        self._file.prepare(resume, if_exists)
        self.committed()
        self._remove_copies()
        with self._path.open("rb") as file:
            start = b"" if self.keeps_old_data else b"".join(file.readlines(SAMPLE_BYTES))
        try:
            self._layout: Layout = read_layout(start)
        except ValueError as error:
            raise OutputError(f"cannot add to {self._path}: {error}") from None
        if self._bom and start and not start.startswith(codecs.BOM_UTF8):
            Log().warning(
                "a CSV file that was begun without a byte order mark gets none",
                path=str(self._path),
            )
        self._file.newline = self._layout.newline
        self._header_width = len(self._layout.columns)

    def write(self, records: list[Row]) -> None:
        layout = self._layout
        layout.columns = layout.columns or list(self._first_columns)
        places = self._place_columns(records)
        lines = [codecs.BOM_UTF8] if self._bom and not self._file.size else []
        if not self._header_width:
            lines.append(layout.header())
            self._header_width = len(layout.columns)
        for record in records:
            values: list[JsonValue] = [None] * len(layout.columns)
            for name, value in record.items():
                values[places[name]] = value
            lines.append(layout.row(values))
        self._file.write(lines)

    def checkpoint(self) -> Position:
        position = self._file.checkpoint()
        if (width := len(self._layout.columns)) > self._header_width:
            self._widen(width)
            self._state = self._file.checkpoint() | {"copy": width, "replaces": position}
            if not self._durable:
                self.committed()
        elif not position.items() <= self._state.items():
            self._state = position
        return self._state

    def committed(self) -> None:
        if self._file is not self._target:
            self._file.replace(self._target)
            self._target = self._file

    @property
    def keeps_old_data(self) -> bool:
        return self._target.keeps_old_data

    def succeeded(self) -> None:
        if self._first_columns and not self._layout.columns:
            self.write([])  # the header
            self._file.checkpoint()
        self._target.succeeded()

    def close(self) -> None:
        self._file.close()
        self._target.close()

    def _place_columns(self, records: list[Row]) -> dict[str, int]:
        """Find each field's column, adding those that are new."""
        columns = self._layout.columns
        names = dict.fromkeys(name for record in records for name in record)
        places = {name: place for place, name in enumerate(columns)}
        for place, name in enumerate(columns[: self._header_width]):
            if name not in names:
                places.setdefault(name.strip(), place)  # a header typed as "title, price"
        for name in names:
            if name not in places:
                places[name] = len(columns)
                columns.append(name)
        return places

    def _widen(self, width: int) -> None:
        try:
            self._open_copy(width)
            shutil.copymode(self._path, self._file.path)
            with self._path.open("rb") as lines:
                rows = self._layout.widened(lines)
                while batch := list(islice(rows, _ROWS_PER_WRITE)):
                    self._file.write(batch)
        except OSError:
            self._file.close()
            self._file = self._target
            self._remove_copies()
            raise
        self._file.newline = self._layout.newline
        self._header_width = width

    def _open_copy(self, width: int) -> None:
        self._file = AppendFile(self._copy_path(width), durable=self._durable)
        self._file.open()

    def _copy_path(self, width: int) -> Path:
        """Named by its width, which only grows, so no two copies of a file share a name."""
        return self._path.with_name(f".{self._path.name}.{width}-columns")

    def _remove_copies(self) -> None:
        for copy in self._path.parent.glob(f".{glob.escape(self._path.name)}.*-columns"):
            copy.unlink()
