"""What the built-in stores share: a buffer on the event loop, and a writer in a thread.

A store outlives its crawls. All that belongs to one crawl is in its writer, which `restore` makes
and `close` drops.
"""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar, get_args

import anyio

from chaser_trio.errors import OutputError, SettingsError
from chaser_trio.pipeline.stage import Resume, Store
from chaser_trio.runtime import off_loop

Record = TypeVar("Record")
IfExists = Literal["append", "overwrite", "refuse"]

BUFFER_BYTES = 1 << 20


class Writer(Generic[Record]):
    """The blocking half of a store. Its methods run in a thread, one at a time."""

    def restore(self, resume: Resume, if_exists: IfExists) -> None:
        """Take hold of the output and undo what came after `resume.state`."""
        raise NotImplementedError

    def write(self, records: list[Record]) -> None:
        raise NotImplementedError

    def checkpoint(self) -> Any:
        raise NotImplementedError

    def committed(self) -> None:
        """No resume goes back before the latest checkpoint."""

    def close(self) -> None:
        """Let go of the output. Also called after a `restore` that failed."""
        raise NotImplementedError


class BufferedStore(Store, Generic[Record]):
    _writer: Writer[Record]

    def __init__(self, if_exists: IfExists) -> None:
        if if_exists not in get_args(IfExists):
            raise SettingsError(
                f"if_exists is 'append', 'overwrite' or 'refuse', not {if_exists!r}"
            )
        self.if_exists = if_exists
        self._in_use = False
        self._turned_away: set[int] = set()  # tasks whose `close` must not end another's crawl

    def _new_writer(self, resume: Resume) -> Writer[Record]:
        raise NotImplementedError

    @property
    def _own_file(self) -> Path | None:
        return None

    async def restore(self, resume: Resume) -> None:
        if resume.state_path and resume.state_path.resolve() == self._own_file:
            raise OutputError(f"{self._own_file} is the crawl's state, and cannot be an output too")
        task = anyio.get_current_task().id
        if self._in_use:
            if task != self._user:
                self._turned_away.add(task)
            raise in_use(self.name)
        self._turned_away.discard(task)
        self._user: int = task
        self._writer = self._new_writer(resume)
        self._in_use = True
        self._durable = resume.durable
        self._buffer: list[Record] = []
        self._buffered_bytes = 0
        self._state: Any = None  # the latest checkpoint, for as long as nothing has come after it
        self._awaiting_commit = False
        try:
            await self._in_thread(self._writer.restore, resume, self.if_exists)
        except BaseException:
            self._release()
            raise

    async def checkpoint(self) -> Any:
        if self._state is None:
            await self._in_thread(self._checkpoint)
        return self._state

    async def committed(self) -> None:
        if self._awaiting_commit:
            await self._in_thread(self._writer.committed)
            self._awaiting_commit = False

    async def close(self) -> None:
        if not self._in_use or anyio.get_current_task().id in self._turned_away:
            return
        try:
            # A durable crawl will do the pages after its last checkpoint again.
            if not self._durable:
                await self.checkpoint()
                await self.committed()
        finally:
            self._release()

    def _hold(self, record: Record, size: int) -> None:
        self._buffer.append(record)
        self._buffered_bytes += size
        self._state = None

    async def _write_if_full(self) -> None:
        if self._buffered_bytes >= BUFFER_BYTES:
            await self._in_thread(self._write)

    def _write(self) -> None:
        # Taken here, in the thread, so that a cancellation that comes first loses nothing.
        records, self._buffer, self._buffered_bytes = self._buffer, [], 0
        if records:
            self._writer.write(records)

    def _checkpoint(self) -> None:
        self._write()
        self._state = self._writer.checkpoint()
        self._awaiting_commit = True

    def _release(self) -> None:
        self._in_use = False
        self._buffer = []
        self._writer.close()

    async def _in_thread(self, work: Callable[..., None], *args: object) -> None:
        try:
            await off_loop(work, *args)
        except OSError as error:
            raise OutputError(f"cannot write {self.name}: {error.strerror or error}") from error


class FileStore(BufferedStore[Record]):
    """A store that writes to a path."""

    def __init__(self, path: str | PathLike[str], *, if_exists: IfExists = "append") -> None:
        super().__init__(if_exists)
        self.path = Path(path).expanduser().resolve()

    @property
    def name(self) -> str:
        return str(self.path)

    @property
    def _own_file(self) -> Path:
        return self.path


def in_use(name: object) -> OutputError:
    return OutputError(f"{name} is being written by another crawl, or twice by this one")


def must_overwrite(name: object, if_exists: IfExists) -> bool:
    """Decide about an output that holds something already, which this crawl did not write."""
    if if_exists == "refuse":
        raise OutputError(
            f"{name} already holds data: pass --append to add to it, or --overwrite to replace it"
        )
    return if_exists == "overwrite"
