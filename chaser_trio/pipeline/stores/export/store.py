"""Items as a file that has to be written whole, or as an object in a bucket."""

import os
from collections.abc import Callable, Iterable, Mapping
from copy import copy
from pathlib import Path
from typing import Self

import anyio

from chaser_trio.errors import SettingsError
from chaser_trio.items.storable import JsonValue
from chaser_trio.pipeline.stage import Resume
from chaser_trio.pipeline.stores.buffered import IfExists
from chaser_trio.pipeline.stores.export.formats import CHOICES, format_of
from chaser_trio.pipeline.stores.export.parts import ExportParts
from chaser_trio.pipeline.stores.export.places import LocalFile, place_of
from chaser_trio.pipeline.stores.export.rows import as_line, row_of
from chaser_trio.pipeline.stores.export.spool import Spool, StateSpool, belongs_to
from chaser_trio.pipeline.stores.export.target import Target
from chaser_trio.pipeline.stores.shape import Shape
from chaser_trio.pipeline.stores.table_store import TableStore


class ExportStore(TableStore[bytes]):
    """Writes each item exactly once, in the format that the end of `target` names.

    `target` is a path, or a URL at `s3://`, `gs://` or `az://`. Rows wait in a spool, and the
    target is replaced whole at the end of each run. With `bom`, a CSV or TSV starts with a byte
    order mark.

    If the output has data that this crawl did not write, `if_exists` says whether to append to it,
    overwrite it or refuse it.
    """

    _output: Spool

    def __init__(
        self, target: str | os.PathLike[str], *, if_exists: IfExists = "refuse", bom: bool = False
    ) -> None:
        super().__init__(if_exists)
        self._place = place_of(target)
        if not (found := format_of(self._place.name, bom=bom)):
            raise SettingsError(f"cannot tell the format of {self.name}: end its name in {CHOICES}")
        self._format = found

    @property
    def name(self) -> str:
        """The absolute path, or the URL."""
        return str(self._place)

    def _renamed(self, rename: Callable[[str], str]) -> Self:
        store = copy(self)
        store._place = place_of(rename(self.name))
        return store

    @property
    def _own_file(self) -> Path | None:
        return self._place.path if isinstance(self._place, LocalFile) else None

    def holds(self, resume: Resume) -> int:
        """Positive if the checkpoint's spool belongs to this file, and higher for a longer one."""
        return resume.state["size"] + 1 if belongs_to(self._place, resume) else 0

    def _target(self) -> Target:
        return Target(self._place, self._format, self._shape)

    def _parts(self, crawl_id: str) -> ExportParts:
        return ExportParts(self._place, self._format, self._shape, crawl_id)

    def _new_output(self, resume: Resume) -> Spool:
        self._restore_shape(resume)
        if resume.worker is not None:
            return self._parts(resume.crawl_id).spool(resume.worker)
        target = self._target()
        if resume.durable and resume.state_path:
            return StateSpool(target, resume.state_path, resume.state)
        return Spool(target, target.working_file("spool"))

    def _add(self, item: object) -> None:
        line = as_line(item)
        self._hold(line, len(line))
        self._expect(type(item))
        if self._series:
            self._shape.seen.add_fields(row_of(line, typed=self._format.typed))

    def _join_series(self, series: str, earlier: Iterable[JsonValue]) -> None:
        if self._format.has_columns:
            super()._join_series(series, earlier)

    def _columns_of(self, shape: Shape) -> Mapping[str, object]:
        return self._format.types(shape) if self._format.types else super()._columns_of(shape)

    async def _finish(self) -> None:
        with anyio.CancelScope(shield=True):  # it may need longer than clean-up is given
            await super()._finish()
            await self._in_thread(self._output.export)
            if self._resume.worker is not None:
                await self._in_thread(self._parts(self._resume.crawl_id).finish_unmarked)
