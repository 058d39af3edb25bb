"""What the built-in stores share: a buffer on the event loop, and an output in a thread.

A store outlives its crawls. All that belongs to one crawl is in its `Output`, which `restore` makes
and `close` drops.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, Literal, Protocol, TypeVar, get_args

import anyio
import attrs

from chaser_trio.errors import OutputError, SettingsError
from chaser_trio.items.storable import JsonValue
from chaser_trio.pipeline.stage import Resume, Store
from chaser_trio.runtime.logs import Log
from chaser_trio.runtime.tasks import off_loop, plain_or_async

Record = TypeVar("Record")
IfExists = Literal["append", "overwrite", "refuse"]


class Output(Generic[Record]):
    """The blocking half of a store. Its methods run in a thread, one at a time.

    Old data gives way only to new data. So `restore` empties nothing, whatever `if_exists` says:
    that waits for the first `write`, or for `succeeded`. If neither comes, `close` leaves the
    output as it was found, and leaves none where there was none.
    """

    @property
    def keeps_old_data(self) -> bool:
        """Whether data that is to be overwritten is still there."""
        return False

    def restore(self, resume: Resume, if_exists: IfExists) -> None:
        """Take hold of the output and undo what came after `resume.state`.

        A worker's part is restored again, without being closed, when the worker has lost leases.
        """
        raise NotImplementedError

    def write(self, records: list[Record]) -> None:
        """Add records. They need not reach the disk before the next checkpoint."""
        raise NotImplementedError

    def checkpoint(self) -> JsonValue:
        """Sync what was written, and return the position to resume from."""
        raise NotImplementedError

    def committed(self) -> None:
        """No resume goes back before the latest checkpoint."""

    def succeeded(self) -> None:
        """The run has a result, and its last checkpoint is committed. If no row came, be empty."""

    def close(self) -> None:
        """Let go of the output. Also called after a `restore` that failed."""
        raise NotImplementedError


class Parts(Protocol):
    """The files that several workers write in place of one output. All methods block."""

    def name_of(self, worker: str) -> str:
        """What messages call a part."""

    def with_data(self) -> list[str]:
        """The workers, of any crawl, whose parts hold something."""

    def unfinished(self) -> list[str]:
        """The workers that may have left something here to finish."""

    def is_held(self, worker: str) -> bool:
        """Whether the worker's process may still be there."""

    def finish(self, resume: Resume) -> None:
        """Leave `resume.worker`'s part as of its checkpoint. Raises `InUse` if it is held."""

    def remove(self, worker: str) -> None:
        """Delete a part. Raises `InUse` if it is held."""


class BufferedStore(Store, Generic[Record]):
    """A store that buffers records, and writes them in batches to an `Output`."""

    buffer_bytes = 1 << 20  # so much is written without waiting for a checkpoint

    _output: Output[Record]

    def __init__(self, if_exists: IfExists) -> None:
        if if_exists not in get_args(IfExists):
            raise SettingsError(
                f"if_exists is 'append', 'overwrite' or 'refuse', not {if_exists!r}"
            )
        self.if_exists = if_exists
        self._in_use = False
        self._refused_tasks: set[int] = set()  # whose `close` must not end another's crawl

    def _new_output(self, resume: Resume) -> Output[Record]:
        raise NotImplementedError

    def _add(self, item: object) -> None:
        """Encode an item, and `_hold` the record."""

    @property
    def _own_file(self) -> Path | None:
        return None

    def holds(self, resume: Resume) -> int:
        """How much of what `resume.state` describes is in this output: all, or 0. This blocks."""
        return 0

    @plain_or_async
    async def restore(self, resume: Resume) -> None:
        """Open the output, and take it back to the checkpoint or apply `if_exists`."""
        if resume.state_path and resume.state_path.resolve() == self._own_file:
            raise OutputError(f"{self._own_file} is the crawl's state, and cannot be an output too")
        task = anyio.get_current_task().id
        if self._in_use:
            if task != self._user:
                self._refused_tasks.add(task)
            raise in_use(self.name)
        self._refused_tasks.discard(task)
        self._user: int = task
        self._output = self._new_output(resume)
        self._in_use = True
        self._resume = resume
        self._buffer: list[Record] = []
        self._buffered_bytes = 0
        self._state: JsonValue = None  # the latest checkpoint, while nothing has come after it
        self._awaiting_commit = False
        try:
            await self._in_thread(self._output.restore, resume, self.if_exists)
        except BaseException:
            self._release()
            raise

    @plain_or_async
    async def process(self, item: Any) -> object:
        """Buffer the item, and pass it on. One that cannot be encoded raises."""
        self._add(item)
        await self._write_if_full()
        return item

    @plain_or_async
    async def checkpoint(self) -> JsonValue:
        """Write and sync the buffer, and return the output's position."""
        if self._state is None:
            await self._in_thread(self._checkpoint)
        return self._state

    @plain_or_async
    async def committed(self) -> None:
        """Finish what had to wait for the commit, such as a rename."""
        if self._awaiting_commit:
            await self._in_thread(self._output.committed)
            self._awaiting_commit = False

    async def _end_run(self, *, succeeded: bool) -> None:
        await self._in_thread(self._write)  # a caller that is no crawl has taken no checkpoint
        if succeeded:
            await self._in_thread(self._succeeded)
        elif await off_loop(lambda: self._output.keeps_old_data):
            warn_of_old_data(self.name)

    @plain_or_async
    async def close(self) -> None:
        """Release the output. A crawl with no state writes its buffer first."""
        if not self._in_use or anyio.get_current_task().id in self._refused_tasks:
            return
        try:
            await self._finish()
        finally:
            self._release()

    async def _finish(self) -> None:
        # A durable crawl will do the pages after its last checkpoint again.
        if not self._resume.durable:
            await self.checkpoint()
            await self.committed()

    def _hold(self, record: Record, size: int) -> None:
        self._buffer.append(record)
        self._buffered_bytes += size
        self._state = None

    async def _write_if_full(self) -> None:
        if self._buffered_bytes >= self.buffer_bytes:
            await self._in_thread(self._write)

    def _write(self) -> None:
        # Taken here, in the thread, so that a cancellation that comes first loses nothing.
        records, self._buffer, self._buffered_bytes = self._buffer, [], 0
        if records:
            self._output.write(records)

    def _checkpoint(self) -> None:
        self._write()
        self._state = self._position()
        self._awaiting_commit = True

    def _position(self) -> JsonValue:
        return self._output.checkpoint()

    def _succeeded(self) -> None:
        self._output.succeeded()

    def _release(self) -> None:
        self._in_use = False
        self._buffer = []
        self._output.close()

    async def _in_thread(self, work: Callable[..., None], *args: object) -> None:
        try:
            await off_loop(work, *args)
        except OSError as error:
            raise OutputError(f"cannot write {self.name}: {error.strerror or error}") from error


class PartedStore(BufferedStore[Record]):
    """A store of which each worker writes its own part, when several share a crawl."""

    def _parts(self, crawl_id: str) -> Parts:
        raise NotImplementedError

    async def _go_back(self, state: JsonValue) -> None:
        """Undo all that came after a checkpoint, without letting go of the part."""
        self._state, self._awaiting_commit = None, False
        resume = attrs.evolve(self._resume, state=state, closed=False)
        await self._in_thread(self._output.restore, resume, self.if_exists)


class InUse(OutputError):
    """An output has a writer already."""


def in_use(name: object) -> InUse:
    """The error for an output that has a writer already."""
    return InUse(f"{name} is being written by another crawl, or twice by this one")


def warn_of_missing(name: object) -> None:
    """Say that an output was taken away after a clean stop, which is allowed."""
    Log().warning(
        "an output is gone or empty, and gets only the pages that are left", path=str(name)
    )


def warn_of_old_data(name: object) -> None:
    """Say that what an output holds is not this run's result, though it was to be overwritten."""
    Log().warning("an output keeps its old data, since this run gave it no row", path=str(name))


def meet_added_rows(name: object, resume: Resume, if_exists: IfExists) -> None:
    """Decide about an output that has grown since a clean stop.

    That is what a state finds which was put back from a backup: it would write those rows again.
    """
    if resume._begins_pass or resume.worker:
        return
    if if_exists != "append":
        raise OutputError(
            f"{name} has gained rows since this state's last run. If a copy of the state wrote "
            "them, carry on with that copy, or they will be doubled. Otherwise pass --append"
        )
    Log().warning(
        "an output has gained rows since this state's last run; "
        "if a copy of the state wrote them, they are doubled",
        path=str(name),
    )


def must_overwrite(name: object, resume: Resume, if_exists: IfExists) -> bool:
    """Decide about an output that holds something already, which this crawl did not write."""
    if if_exists == "refuse" and resume.resumed:
        raise OutputError(
            f"{name} holds data that this crawl's state does not know: name the output of its "
            "earlier runs to carry on, or pass --append to add only the pages that are left"
        )
    if if_exists == "refuse":
        raise OutputError(
            f"{name} already holds data: pass --append to add to it, or --overwrite to replace it"
        )
    return if_exists == "overwrite"
