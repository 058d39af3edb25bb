"""The parts of an export, each with a spool in the folder of its working files."""

from contextlib import closing, suppress
from pathlib import Path

from chaser_trio.errors import OutputError
from chaser_trio.pipeline.stage import Resume
from chaser_trio.pipeline.stores.buffered import InUse
from chaser_trio.pipeline.stores.db.columns import short_hash
from chaser_trio.pipeline.stores.export.formats import Format
from chaser_trio.pipeline.stores.export.places import LocalFile, Place
from chaser_trio.pipeline.stores.export.spool import WorkerSpool
from chaser_trio.pipeline.stores.export.target import Target
from chaser_trio.pipeline.stores.parts import is_locked, names_in, part_path, workers_among
from chaser_trio.pipeline.stores.shape import Shape
from chaser_trio.runtime.logs import Log


class ExportParts:
    """`Parts`, which documents the methods, for a place that is written whole."""

    def __init__(self, whole: Place, format: Format, shape: Shape, crawl_id: str) -> None:
        self._whole, self._format, self._shape = whole, format, shape
        same_after_a_move = whole.name if isinstance(whole, LocalFile) else whole
        self._ending = f".{short_hash(f'{crawl_id} {same_after_a_move}')}.spool"

    def spool(self, worker: str) -> WorkerSpool:
        """Where a worker's rows wait."""
        return self._spool_for(self._name(worker))

    def name_of(self, worker: str) -> str:
        return str(self._whole.beside(self._name(worker)))

    def with_data(self) -> list[str]:
        try:
            return workers_among(self._whole.names_beside(), self._whole.name)
        except OutputError as error:  # keys that may only write
            Log().warning("cannot look for the parts of an earlier crawl", error=str(error))
            return []

    def unfinished(self) -> list[str]:
        return workers_among(self._with_spools(), self._whole.name)

    def is_held(self, worker: str) -> bool:
        return is_locked(self._spool_path(self._name(worker)))

    def finish(self, resume: Resume) -> None:
        assert resume.worker
        self._export(self._name(resume.worker), resume)

    def finish_unmarked(self) -> None:
        """Export the spools of format 2, whole: the state has no position for them."""
        for name in self._with_spools():
            if not workers_among([name], self._whole.name):
                with suppress(InUse):
                    self._export(name, Resume())

    def remove(self, worker: str) -> None:
        with closing(self._target(self._name(worker))) as target:
            target.open()
            target.place.remove()

    def _export(self, name: str, resume: Resume) -> None:
        with closing(self._spool_for(name)) as spool:
            spool.restore(resume, "append")
            spool.export()

    def _name(self, worker: str) -> str:
        return part_path(Path(self._whole.name), worker).name

    def _target(self, name: str) -> Target:
        return Target(self._whole.beside(name), self._format, self._shape)

    def _spool_path(self, name: str) -> Path:
        return self._whole.folder / f".{name}{self._ending}"

    def _spool_for(self, name: str) -> WorkerSpool:
        return WorkerSpool(self._target(name), self._spool_path(name), durable=True)

    def _with_spools(self) -> list[str]:
        spools = (name for name in names_in(self._whole.folder) if name.endswith(self._ending))
        return [name[1 : -len(self._ending)] for name in spools]
