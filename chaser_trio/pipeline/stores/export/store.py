"""Items as a file that has to be written whole, or as an object in a bucket."""

import os
from collections.abc import Callable
from copy import copy
from pathlib import Path
from typing import Self

import anyio

from chaser_trio.errors import SettingsError
from chaser_trio.pipeline.stage import Resume
from chaser_trio.pipeline.stores.append_file import part_path
from chaser_trio.pipeline.stores.buffered import BufferedStore, IfExists
from chaser_trio.pipeline.stores.export.formats import CHOICES, format_of
from chaser_trio.pipeline.stores.export.places import LocalFile, place_of
from chaser_trio.pipeline.stores.export.rows import as_line
from chaser_trio.pipeline.stores.export.spool import Spool, StateSpool, WorkerSpool, belongs_to
from chaser_trio.pipeline.stores.export.target import Target


class ExportStore(BufferedStore[bytes]):
    """Writes each item exactly once, in the format that the end of `target` names.

    `target` is a path, or a URL at `s3://`, `gs://` or `az://`. Rows wait in a spool, and the
    target is replaced whole at the end of each run.

    If the output has data that this crawl did not write, `if_exists` says whether to append to it,
    overwrite it or refuse it.
    """

    _output: Spool

    def __init__(self, target: str | os.PathLike[str], *, if_exists: IfExists = "refuse") -> None:
        super().__init__(if_exists)
        self._place = place_of(target)
        if not (found := format_of(self._place.name)):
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

    def _target(self, worker: str | None = None) -> Target:
        part = part_path(Path(self._place.name), worker).name
        return Target(self._place.beside(part), self._format)

    def _new_output(self, resume: Resume) -> Spool:
        target = self._target(resume.worker)
        if resume.worker is not None:
            return WorkerSpool(target, self._place, resume.crawl_id)
        if resume.durable and resume.state_path:
            return StateSpool(target, resume.state_path, resume.state)
        return Spool(target, target.working_file("spool"))

    def _add(self, item: object) -> None:
        line = as_line(item)
        self._hold(line, len(line))

    async def _finish(self) -> None:
        with anyio.CancelScope(shield=True):  # it may need longer than clean-up is given
            await super()._finish()
            await self._in_thread(self._output.export)
