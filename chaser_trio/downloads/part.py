"""An unfinished download on disk: its bytes in a `.part` file, and a journal beside them.

The journal gives the size and the hash of what has been written. Bytes are used again only if they
have that hash, so neither a kill nor a power cut can leave a gap in a file. All of this blocks.
"""

import hashlib
import json
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, TypeAlias

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from chaser_trio.downloads.ranges import FileVersion
from chaser_trio.errors import OutputError, cause_of
from chaser_trio.runtime.disk import sync_file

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


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Turn an error of the disk into an `OutputError`, which stops the crawl resumably."""
    try:
        yield
    except OSError as error:
        raise OutputError(f"cannot save files in {folder}: {cause_of(error)}") from None


class Part(Struct, frozen=True):
    """The data file and the journal of one download. They are changed only under `lock`."""

    path: Path

    @property
    def journal(self) -> Path:
        """The path of the journal."""
        return self.path.with_suffix(".json")

    def lock(self) -> BinaryIO | None:
        """Take the lock, and return a file that holds it until closed. None if another has it."""
        with ExitStack() as undo:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with suppress(BlockingIOError, FileNotFoundError):  # the other has just tidied up
                file = undo.enter_context(self.journal.open("ab"))
                if sys.platform != "win32":
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if os.path.samestat(os.fstat(file.fileno()), self.journal.stat()):
                    undo.pop_all()
                    return file
        return None

    def entry(self) -> JournalEntry:
        """What the journal says."""
        with suppress(FileNotFoundError), self.journal.open("rb") as file:
            return JournalEntry.loads(file.readline())
        return JournalEntry()

    def note(self, entry: JournalEntry) -> None:
        """Write over the journal's first line in one call, which a kill cannot divide."""
        with self.journal.open("r+b") as file:
            file.write(f"{entry.dumps()}\n".encode())

    def clear(self) -> None:
        """Forget its bytes."""
        self.note(JournalEntry())
        self.path.unlink(missing_ok=True)

    def remove_if_unused(self) -> None:
        """Delete both files, unless they are locked."""
        if lock := self.lock():
            with lock:
                self.path.unlink(missing_ok=True)
                if sys.platform == "win32":  # which deletes no open file
                    lock.close()
                self.journal.unlink(missing_ok=True)


class PartWriter:
    """Appends to a part, and keeps its hash and its journal in step."""

    def __init__(self, part: Part) -> None:
        self._part = part
        self.entry = part.entry()
        self.hash = hashlib.sha256()
        with suppress(FileNotFoundError):
            if part.path.stat().st_nlink > 1:  # a kill came just as it was given its name
                part.path.unlink()
        self._file = open(part.path, "a+b")  # noqa: SIM115
        self._verified = 0
        on_disk = os.fstat(self._file.fileno()).st_size
        if not self.entry.version.validator or on_disk < self.entry.size:
            self.entry = JournalEntry()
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
        with suppress(OSError):
            self._file.close()

    def _set_entry(self, entry: JournalEntry) -> None:
        self._part.note(entry)
        self.entry = entry
