"""A file that only grows, and that a resume cuts back to a committed position.

A file that is to be overwritten counts as empty, but keeps its old data until the first write.
Meanwhile its position also describes that data, under "old". So a resume can tell old data, which
it leaves to `if_exists` again, from rows that were never committed, which it cuts.
"""

import os
import shutil
import stat
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from chaser_trio.errors import OutputError, StateError
from chaser_trio.pipeline.stage import Resume
from chaser_trio.pipeline.stores.buffered import (
    IfExists,
    Output,
    in_use,
    meet_added_rows,
    must_overwrite,
    warn_of_missing,
)
from chaser_trio.pipeline.stores.position import Position, digest, matching_size, read_at
from chaser_trio.runtime.disk import is_in_place, make_folder, sync_file, sync_folder
from chaser_trio.runtime.logs import Log

if sys.platform != "win32":
    import fcntl


class AppendFile(Output[bytes]):
    """With `newline`, a last line that lacks one is ended before anything is added to it."""

    def __init__(self, path: Path, *, durable: bool, newline: bytes = b"") -> None:
        self.path = path
        self.newline = newline
        self.size = 0
        self._durable = durable
        self._descriptor = -1
        self._old: Position | None = None
        self._was_missing = self._is_part = False
        self._stays_if_empty = True

    @property
    def keeps_old_data(self) -> bool:
        """Whether data that is to be overwritten is still there."""
        return self._old is not None

    def restore(self, resume: Resume, if_exists: IfExists) -> None:
        """Open the file, and `prepare` it."""
        self.open()
        self.prepare(resume, if_exists)

    def open(self) -> None:
        """Create the file if it is missing, and keep other crawls out of it."""
        if self._descriptor >= 0:
            return
        self._was_missing = not os.path.lexists(self.path)
        make_folder(self.path.parent, durable=self._durable)
        flags = os.O_RDWR | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0)
        self._descriptor = os.open(self.path, flags, 0o666)
        if not stat.S_ISREG(os.fstat(self._descriptor).st_mode):
            raise OutputError(f"cannot write {self.path}: it is not a regular file")
        if sys.platform != "win32":
            try:
                fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise in_use(self.path) from None
            if not is_in_place(self._descriptor, self.path):  # its holder has just removed it
                raise in_use(self.path)
        self.size = os.fstat(self._descriptor).st_size
        self._sync_name()

    def prepare(self, resume: Resume, if_exists: IfExists) -> None:
        """Deal with what the open file holds already."""
        self._is_part = resume.worker is not None
        self._stays_if_empty = not (self._was_missing or self._is_part)
        if self.is_new_to(resume):
            if self.size and must_overwrite(self.path, resume, if_exists):
                self._old, self.size = self._position(), 0
        elif not resume.closed:
            self.rewind(resume.state, resume.state_path)
        elif resume.state["size"] and not self.size:
            warn_of_missing(self.path)
        elif 0 < matching_size(self.path, resume.state) < self.size:
            meet_added_rows(self.path, resume, if_exists)

    def is_new_to(self, resume: Resume) -> bool:
        """Whether the crawl has yet to change the open file."""
        if resume.state is None:
            return True
        return "old" in resume.state and (resume.closed or resume.state["old"] == self._position())

    def rewind(self, position: Position, state_path: Path | None) -> None:
        """Cut the file back to a position, or refuse if it has changed before that."""
        size = position["size"]
        if self.size < size or digest(self._descriptor, size) != position["digest"]:
            fault = "is missing or shorter than" if self.size < size else "has changed since"
            raise OutputError(
                f"{self.path} {fault} the crawl's last checkpoint: "
                "put it back as it was, or start again with a new state"
            )
        if self.size > size:
            self._save_tail(size, state_path or self.path)
            self.truncate(size)

    def write(self, records: list[bytes]) -> None:
        """Add all of the records or, if the disk fills, none."""
        self._check_untouched()
        unended = (
            self.newline and self.size and read_at(self._descriptor, self.size - 1, 1) != b"\n"
        )
        data = b"".join([self.newline, *records] if unended else records)
        self.give_way(data)
        self._append(data, at=self.size)
        self.size += len(data)

    def give_way(self, new_data: bytes = b"") -> None:
        """Drop the old data, if there is any, once the disk has shown room for the new."""
        if self._old:
            self._check_untouched()
            self._append(new_data, at=self._old["size"])
            self.truncate(0)
            self._old = None

    def truncate(self, size: int) -> None:
        """Keep only so many bytes."""
        os.ftruncate(self._descriptor, size)
        self.size = size

    def checkpoint(self) -> Position:
        """Sync the file, and return its position."""
        if self._durable:
            sync_file(self._descriptor)
        return self._position() | ({"old": self._old} if self._old else {})

    def succeeded(self) -> None:
        """Stay as an empty file if nothing was written, unless it is one worker's part."""
        self.give_way()
        self._stays_if_empty = not self._is_part

    def close(self) -> None:
        """Close the file, which unlocks it. One that was made for nothing is deleted."""
        if self._descriptor >= 0 and not (self._stays_if_empty or self.size or self._old):
            with suppress(OSError, OutputError):
                self._check_untouched()
                self.remove()
        self._unlock()

    def remove(self) -> None:
        """Delete the file and then close it, so that it is locked until it is gone."""
        with suppress(FileNotFoundError):
            try:
                os.unlink(self.path)
            except PermissionError:  # Windows deletes no file that is open
                self._unlock()
                os.unlink(self.path)
        self._unlock()

    def replace(self, other: "AppendFile") -> None:
        """Rename this file over another. Both stay locked meanwhile, where the system allows it."""
        try:
            os.replace(self.path, other.path)
        except PermissionError:  # Windows renames no file that is open
            self._unlock()
            other._unlock()
            os.replace(self.path, other.path)
        self.path = other.path
        other._unlock()
        self.open()
        self._sync_name()

    def _position(self) -> Position:
        return {"size": self.size, "digest": digest(self._descriptor, self.size)}

    def _append(self, data: bytes, *, at: int) -> None:
        try:
            rest = memoryview(data)
            while rest:
                rest = rest[os.write(self._descriptor, rest) :]
        except OSError:
            os.ftruncate(self._descriptor, at)
            raise

    def _unlock(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
            self._descriptor = -1

    def _check_untouched(self) -> None:
        size = self._old["size"] if self._old else self.size
        is_there = is_in_place(self._descriptor, self.path)
        if not is_there or os.fstat(self._descriptor).st_size != size:
            raise OutputError(f"{self.path} was changed, moved or deleted during the crawl")

    def _save_tail(self, start: int, beside: Path) -> None:
        """Keep what is about to be cut, since someone else may have added it."""
        prefix = f"{beside.name[:40]}.{self.path.name[:40]}."
        try:
            with ExitStack() as unless_whole:
                descriptor, saved = tempfile.mkstemp(".cut", prefix, beside.parent)
                unless_whole.callback(os.unlink, saved)
                with open(descriptor, "wb") as copy, self.path.open("rb") as original:
                    original.seek(start)
                    shutil.copyfileobj(original, copy)
                    copy.flush()
                    sync_file(descriptor)
                sync_folder(beside.parent)
                unless_whole.pop_all()
        except OSError as error:
            raise StateError(
                f"cannot write beside {beside}: {error.strerror}; a resume needs room there for "
                f"the {self.size - start:,} bytes that it cuts from {self.path.name}"
            ) from error
        Log().info("output cut back to the last checkpoint", path=str(self.path), saved=saved)

    def _sync_name(self) -> None:
        if self._durable:
            sync_folder(self.path.parent)
