"""An unfinished download on disk: its bytes in a `.part` file, and a journal beside them.

The journal gives the size and the hash of what has been written. Bytes are used again only if they
have that hash, so neither a kill nor a power cut can leave a gap in a file. A body that is whole
before any of it had to be written stays in memory until it is named. All of this blocks.
"""

import hashlib
import json
import os
import sys
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, BinaryIO, TypeAlias

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from chaser_trio.downloads.ranges import FileVersion
from chaser_trio.runtime.disk import is_in_place, sync_file

if sys.platform != "win32":
    import fcntl
if TYPE_CHECKING:
    from _hashlib import HASH

Hash: TypeAlias = "HASH"

_READ_BYTES = 1 << 20


class JournalEntry(Struct, frozen=True, kw_only=True):
    """What is known of a file: its journal while it comes in, and then its record in the state."""

    version: FileVersion = FileVersion()
    size: int = 0
    sha256: str = ""
    is_whole: bool = False
    # Once it has a name:
    key: str = ""
    name: str = ""  # within `files_dir`
    modified: int = 0  # the file's time, in nanoseconds
    checked_in: str = ""  # the crawl and the pass in which the server last confirmed it
    since: float = 0  # since when its link has given this content; format 2 has only `modified`

    @property
    def unchanged_since(self) -> float:
        """In Unix time."""
        return self.since or self.modified / 1e9

    def dumps(self) -> str:
        """As one line of JSON."""
        return json.dumps(to_builtins(self))

    @staticmethod
    def loads(text: str | bytes) -> "JournalEntry":
        """The reverse of `dumps`. A damaged line gives an empty entry."""
        try:
            fields = json.loads(text)
            return JournalEntry(**fields | {"version": FileVersion(**fields["version"])})
        except (ValueError, TypeError, KeyError):
            return JournalEntry()


class Unwritten(Struct, frozen=True):
    """A whole body that is still in memory, and what its journal would say."""

    entry: JournalEntry
    content: bytes

    @classmethod
    def of(cls, version: FileVersion, content: bytes) -> "Unwritten":
        """With its size and hash."""
        size, sha256 = len(content), hashlib.sha256(content).hexdigest()
        return cls(JournalEntry(version=version, size=size, sha256=sha256, is_whole=True), content)


class Part(Struct, frozen=True):
    """The data file and the journal of one download. They are changed only under `lock`."""

    path: str
    content: bytes | None = None  # all of it, if it is not in the data file

    @property
    def journal(self) -> str:
        """The path of the journal."""
        return f"{self.path.removesuffix('.part')}.json"

    def lock(self) -> BinaryIO | None:
        """The journal, at its end, which holds the lock until closed. None if another has it."""
        if not os.path.isdir(folder := os.path.dirname(self.path)):
            os.makedirs(folder, exist_ok=True)
        # A file is missing if the other has just tidied up.
        with ExitStack() as undo, suppress(BlockingIOError, FileNotFoundError):
            file = undo.enter_context(open(self.journal, "ab", buffering=0))
            if sys.platform != "win32":
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if is_in_place(file.fileno(), self.journal):
                file.seek(0, os.SEEK_END)
                undo.pop_all()
                return file
        return None

    def entry(self) -> JournalEntry:
        """What the journal says."""
        with suppress(FileNotFoundError), open(self.journal, "rb") as file:
            return JournalEntry.loads(file.readline())
        return JournalEntry()

    def note(self, entry: JournalEntry) -> None:
        """Write over the journal's first line in one call, which a kill cannot divide."""
        with open(self.journal, "r+b") as file:
            file.write(f"{entry.dumps()}\n".encode())

    def write_out(self) -> None:
        """See to it that the whole content is in the data file, and synced."""
        if self.content is not None:
            self.remove_data()  # after a kill, it may be a second name of a finished file
            with open(self.path, "wb") as file:
                file.write(self.content)
                file.flush()
                sync_file(file.fileno())

    def clear(self) -> None:
        """Forget its bytes."""
        self.note(JournalEntry())
        self.remove_data()

    def remove_data(self) -> None:
        """Delete the data file, if there is one."""
        with suppress(FileNotFoundError):
            os.unlink(self.path)

    def remove_if_unused(self, *, only_if_named: bool = False) -> None:
        """Delete both files, unless they are locked."""
        if lock := self.lock():
            with lock:
                if only_if_named and not self.entry().name:
                    return
                self.remove_data()
                if sys.platform == "win32":  # which deletes no open file
                    lock.close()
                with suppress(FileNotFoundError):
                    os.unlink(self.journal)


class PartWriter:
    """Appends to a part, and keeps its hash and its journal in step.

    It leaves the disk alone until `open` or `start_over`.
    """

    _file: BinaryIO

    def __init__(self, part: Part) -> None:
        self._part, self._is_open = part, False
        self.entry = JournalEntry()
        self.hash = hashlib.sha256()
        self._verified = 0

    def open(self) -> None:
        """Take up the bytes that the journal speaks of, if they can be resumed."""
        with suppress(FileNotFoundError):
            if os.stat(self._part.path).st_nlink > 1:  # a kill came just as it was given its name
                self._part.remove_data()
        self._file, self._is_open = open(self._part.path, "a+b"), True  # noqa: SIM115
        entry = self._part.entry()
        if entry.version.validator and os.fstat(self._file.fileno()).st_size >= entry.size:
            self.entry = entry
        self._file.truncate(self.entry.size)

    def trust(self, known: Hash) -> None:
        """Skip `verify`, and go on from the hash that this process has made of the same bytes."""
        self.hash, self._verified = known.copy(), self.entry.size

    def verify(self, most: int) -> bool:
        """Hash up to `most` more of the bytes that were there, and say whether that was all."""
        self._file.seek(self._verified)
        stop = min(self._verified + most, self.entry.size)
        for start in range(self._verified, stop, _READ_BYTES):
            self.hash.update(self._file.read(min(_READ_BYTES, stop - start)))
        self._verified = stop
        if stop < self.entry.size:
            return False
        if stop and self.hash.hexdigest() != self.entry.sha256:
            self.start_over(FileVersion())
        return True

    def tail(self, count: int) -> bytes:
        """The last bytes."""
        self._file.seek(self.entry.size - count)
        return self._file.read(count)

    def start_over(self, version: FileVersion) -> None:
        """Empty the part, to receive this version from its start."""
        if not self._is_open:
            self.open()
        self.hash = hashlib.sha256()
        self._set_entry(JournalEntry(version=version, sha256=self.hash.hexdigest()))
        self._file.truncate(0)

    def append(self, pieces: Iterable[bytes]) -> None:
        """Write the pieces and the journal. Once this returns, a kill loses none of them."""
        size = self.entry.size
        for piece in pieces:
            size += self._file.write(piece)
            self.hash.update(piece)
        self._file.flush()
        self._set_entry(replace(self.entry, size=size, sha256=self.hash.hexdigest()))

    def finish(self) -> None:
        """Sync the file, and mark it as whole."""
        sync_file(self._file.fileno())
        self._set_entry(replace(self.entry, is_whole=True))

    def close(self) -> None:
        """Close the file. An error here repeats one that `append` has raised, and is ignored."""
        if self._is_open:
            with suppress(OSError):
                self._file.close()

    def _set_entry(self, entry: JournalEntry) -> None:
        self._part.note(entry)
        self.entry = entry
