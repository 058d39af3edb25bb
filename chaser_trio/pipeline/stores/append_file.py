"""A file that only grows, and that a resume cuts back to a committed position.

A position is a size with a digest of the bytes at both ends. Any edit that adds or removes bytes
shifts the far end, so it is noticed without reading the whole file.
"""

import hashlib
import os
import re
import shutil
import stat
import sys
import tempfile
from pathlib import Path
from typing import Any

from chaser_trio.errors import OutputError
from chaser_trio.files import make_folder, sync_folder
from chaser_trio.logs import Log
from chaser_trio.pipeline.stage import Resume
from chaser_trio.pipeline.stores.buffered import IfExists, Writer, in_use, must_overwrite

if sys.platform != "win32":
    import fcntl

Position = dict[str, Any]

SAMPLE_BYTES = 64 * 1024


class AppendFile(Writer[bytes]):
    """With `newline`, a last line that lacks one is ended before anything is added to it."""

    def __init__(self, path: Path, *, durable: bool, newline: bytes = b"") -> None:
        self.path = path
        self.newline = newline
        self.size = 0
        self._durable = durable
        self._descriptor = -1

    def restore(self, resume: Resume, if_exists: IfExists) -> None:
        self.open()
        self.settle(resume, if_exists)

    def open(self) -> None:
        """Create the file if it is missing, and keep other crawls out of it."""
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
        self.size = os.fstat(self._descriptor).st_size
        self._sync_name()

    def settle(self, resume: Resume, if_exists: IfExists) -> None:
        """Deal with what the open file holds already."""
        if resume.state is None:
            if self.size and must_overwrite(self.path, if_exists):
                self._truncate(0)
        elif not resume.closed:
            self.rewind(resume.state, resume.state_path)

    def rewind(self, position: Position, state_path: Path | None) -> None:
        size = position["size"]
        if self.size < size or self._digest(size) != position["digest"]:
            fault = "is missing or shorter than" if self.size < size else "has changed since"
            raise OutputError(
                f"{self.path} {fault} the crawl's last checkpoint: "
                "put it back as it was, or start again with a new state"
            )
        if self.size > size:
            self._save_tail(size, state_path or self.path)
            self._truncate(size)

    def write(self, records: list[bytes]) -> None:
        """Add all of the records or, if the disk fills, none."""
        self._check_untouched()
        unended = self.newline and self.size and self._read(self.size - 1, 1) != b"\n"
        data = b"".join([self.newline, *records] if unended else records)
        try:
            rest = memoryview(data)
            while rest:
                rest = rest[os.write(self._descriptor, rest) :]
        except OSError:
            self._truncate(self.size)
            raise
        self.size += len(data)

    def checkpoint(self) -> Position:
        if self._durable:
            os.fsync(self._descriptor)
        return {"size": self.size, "digest": self._digest(self.size)}

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
            self._descriptor = -1

    def take_place_of(self, other: "AppendFile") -> None:
        os.replace(self.path, other.path)
        self.path = other.path
        other.close()
        self._sync_name()

    def _check_untouched(self) -> None:
        held = os.fstat(self._descriptor)
        in_place = self.path.exists() and os.path.samestat(held, self.path.stat())
        if not in_place or held.st_size != self.size:
            raise OutputError(f"{self.path} was changed, moved or deleted during the crawl")

    def _read(self, start: int, count: int) -> bytes:
        os.lseek(self._descriptor, start, os.SEEK_SET)
        return os.read(self._descriptor, count)

    def _digest(self, size: int) -> str:
        count = min(size, SAMPLE_BYTES)
        return hashlib.sha256(self._read(0, count) + self._read(size - count, count)).hexdigest()

    def _truncate(self, size: int) -> None:
        os.ftruncate(self._descriptor, size)
        self.size = size

    def _save_tail(self, start: int, beside: Path) -> None:
        """Keep what is about to be cut, since someone else may have added it."""
        prefix = f"{beside.name[:40]}.{self.path.name[:40]}."
        descriptor, saved = tempfile.mkstemp(".cut", prefix, beside.parent)
        with open(descriptor, "wb") as copy, self.path.open("rb") as original:
            original.seek(start)
            shutil.copyfileobj(original, copy)
            copy.flush()
            os.fsync(descriptor)
        sync_folder(beside.parent)
        Log().info("output cut back to the last checkpoint", path=str(self.path), saved=saved)

    def _sync_name(self) -> None:
        if self._durable:
            sync_folder(self.path.parent)


def part_path(path: Path, worker: str | None) -> Path:
    """Where one of several workers writes: `items.jsonl` becomes `items.WORKER.jsonl`."""
    if worker is None:
        return path
    suffix = "".join(path.suffixes[-2:]) if path.suffix == ".gz" else path.suffix
    label = re.sub(r"[^\w.-]", "_", worker)
    return path.with_name(f"{path.name.removesuffix(suffix)}.{label}{suffix}")
