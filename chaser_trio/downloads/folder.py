"""`files_dir` on disk. All of this blocks.

A file gets its name in one step, when it is whole. That step follows no link, and replaces nothing
but the same download's earlier version, unchanged since we saved it. Its bytes are synced before
that step, and the name before its record is committed.
"""

import hashlib
import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from chaser_trio.downloads import names
from chaser_trio.downloads.copies import Copies
from chaser_trio.downloads.part import JournalEntry, Part
from chaser_trio.downloads.stand_ins import SAMPLE_BYTES, Sample
from chaser_trio.frontier.keys import digest
from chaser_trio.runtime.disk import make_folder

UNFINISHED = ".unfinished"  # no file gets a name with a leading dot


class FilesFolder:
    """One crawl's use of the folder, which others may share. `crawl` tells their parts apart."""

    def __init__(self, path: Path, crawl: str) -> None:
        self.path = path
        self._unfinished, self._prefix = path / UNFINISHED, digest(crawl)[:8]
        self._copies = Copies(path)

    def part_for(self, key: str) -> Part:
        """The part of the download with this key."""
        return Part(f"{self._unfinished}{os.sep}{self._prefix}-{digest(key)}.part")

    def parts(self) -> list[Part]:
        """All of this crawl's parts."""
        journals = self._unfinished.glob(f"{self._prefix}-*.json")
        return [Part(str(journal.with_suffix(".part"))) for journal in journals]

    def sweep(self) -> None:
        """Delete this crawl's parts, and their folder if no other crawl has any."""
        with suppress(OSError):
            for part in self.parts():
                part.remove_if_unused()
            self._unfinished.rmdir()

    def drop_journals(self, parts: Iterable[Part]) -> None:
        """Their records are committed. A part whose file is being downloaded again is left."""
        for part in parts:
            part.remove_if_unused(only_if_named=True)

    def holds(self, entry: JournalEntry) -> bool:
        """Whether the file under the entry's name has the entry's content."""
        if not entry.name or not all(map(self._is_folder, PurePosixPath(entry.name).parents[:-1])):
            return False
        path = self.path / entry.name
        try:
            found = path.lstat()
            if not stat.S_ISREG(found.st_mode) or found.st_size != entry.size:
                return False
            if found.st_mtime_ns == entry.modified:
                return True
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest() == entry.sha256
        except (FileNotFoundError, PermissionError):
            return False

    def with_folders_made(self, name: PurePosixPath) -> PurePosixPath:
        """Make the name's folders and return the name. A folder whose name is taken is renamed."""
        folder = PurePosixPath()
        for wanted in name.parent.parts:
            folder = next(filter(self._make_folder, names.alternatives(folder / wanted, wanted)))
        return folder / name.name

    def add(
        self, part: Part, entry: JournalEntry, wanted: PurePosixPath, *, is_given: bool
    ) -> JournalEntry | None:
        """Give a whole part the entry's name, or None if something else has taken that.

        If its content was saved before, when `wanted` was wanted, it gets that file's name instead.
        """
        taken = [name for name in (str(wanted), entry.name) if not self._is_free(name)]
        is_sought = not is_given if names.token_family(wanted) else str(wanted) in taken
        found = self._copies.find(wanted, entry.size, entry.sha256) if is_sought else None
        for name in filter(None, (found, *taken)):
            if self.holds(copy := replace(entry, name=name)):
                copy = _journaled(part, copy, self._path_of(name))
                part.remove_data()
                return copy
        return None if entry.name in taken else self._link(part, entry)

    def _link(self, part: Part, entry: JournalEntry) -> JournalEntry | None:
        part.write_out()
        entry, target = _journaled(part, entry, part.path), self._path_of(entry.name)
        try:
            os.link(part.path, target)  # unlike a rename, it never replaces
        except OSError:
            if not self._is_free(entry.name):
                return None
            os.rename(part.path, target)  # a file system without hard links
        self._copies.add(entry.name, entry.sha256)
        part.remove_data()
        return entry

    def replace(self, part: Part, entry: JournalEntry) -> JournalEntry:
        """Put a whole part in the place of its earlier version."""
        part.write_out()
        entry = _journaled(part, entry, part.path)
        os.replace(part.path, self._path_of(entry.name))
        return entry

    def _path_of(self, name: str | PurePosixPath) -> str:
        return os.path.join(self.path, name)

    def _is_free(self, name: str | PurePosixPath) -> bool:
        return not os.path.lexists(self._path_of(name))

    def _make_folder(self, folder: PurePosixPath) -> bool:
        if self._is_free(folder):
            make_folder(self.path / folder, durable=True)
        return self._is_folder(folder)

    def _is_folder(self, folder: PurePosixPath) -> bool:
        path = self.path / folder
        return path.is_dir() and not path.is_symlink()


def sample_of(entry: JournalEntry, file: str | Path) -> Sample:
    """Enough of a file to tell its kind."""
    with open(file, "rb") as opened:
        return Sample(entry.version, opened.read(SAMPLE_BYTES))


def _journaled(part: Part, entry: JournalEntry, file: str) -> JournalEntry:
    """Write the name to the journal before the file gets it, so that a resume knows the file."""
    entry = replace(entry, modified=os.stat(file).st_mtime_ns)
    part.note(entry)
    return entry
