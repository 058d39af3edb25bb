"""`files_dir` on disk. All of this blocks.

A file gets its name in one step, when it is whole. That step follows no link, and replaces nothing
but the same download's earlier version, unchanged since we saved it.
"""

import hashlib
import os
import stat
from contextlib import suppress
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from chaser_trio.downloads import names
from chaser_trio.downloads.copies import Copies
from chaser_trio.downloads.part import JournalEntry, Part
from chaser_trio.downloads.stand_ins import SAMPLE_BYTES, Sample
from chaser_trio.frontier.queued import digest
from chaser_trio.runtime.disk import make_folder, sync_folder

UNFINISHED = ".unfinished"  # no file gets a name with a leading dot


class FilesFolder:
    """One crawl's use of the folder, which others may share. `crawl` tells their parts apart."""

    def __init__(self, path: Path, crawl: str) -> None:
        self.path = path
        self._unfinished, self._prefix = path / UNFINISHED, digest(crawl)[:8]
        self._copies = Copies(path)

    def part_for(self, key: str) -> Part:
        """The part of the download with this key."""
        return Part(self._unfinished / f"{self._prefix}-{digest(key)}.part")

    def parts(self) -> list[Part]:
        """All of this crawl's parts."""
        journals = self._unfinished.glob(f"{self._prefix}-*.json")
        return [Part(journal.with_suffix(".part")) for journal in journals]

    def sweep(self) -> None:
        """Delete this crawl's parts, and their folder if no other crawl has any."""
        with suppress(OSError):
            for part in self.parts():
                part.remove_if_unused()
            self._unfinished.rmdir()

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

    def copy_of(self, entry: JournalEntry, wanted: PurePosixPath, *, is_given: bool) -> str | None:
        """The name of a file with the entry's content, that was saved when `wanted` was wanted."""
        is_token = names.token_family(wanted) is not None
        is_sought = not is_given if is_token else not self._is_free(wanted)
        found = self._copies.find(wanted, entry.size, entry.sha256) if is_sought else None
        candidates = filter(None, (found, str(wanted)))
        return next((name for name in candidates if self.holds(replace(entry, name=name))), None)

    def with_folders_made(self, name: PurePosixPath) -> PurePosixPath:
        """Make the name's folders and return the name. A folder whose name is taken is renamed."""
        folder = PurePosixPath()
        for wanted in name.parent.parts:
            folder = next(filter(self._make_folder, names.alternatives(folder / wanted, wanted)))
        return folder / name.name

    def has_room_for(self, entry: JournalEntry) -> bool:
        """Whether the entry's name is free, or belongs to a file with the same content."""
        return self._is_free(entry.name) or self.holds(entry)

    def add(self, part: Part, entry: JournalEntry) -> JournalEntry | None:
        """Give a whole part the entry's name, unless something else has taken that."""
        target = self.path / entry.name
        if self.holds(entry):  # an earlier crawl saved it
            entry = _journaled(part, entry, target)
        else:
            entry = _journaled(part, entry, part.path)
            try:
                os.link(part.path, target)  # unlike a rename, it never replaces
            except OSError:
                if not self._is_free(entry.name):
                    return None
                part.path.rename(target)  # a file system without hard links
            sync_folder(target.parent)
            self._copies.add(entry.name, entry.sha256)
        part.path.unlink(missing_ok=True)
        return entry

    def replace(self, part: Part, entry: JournalEntry) -> JournalEntry:
        """Put a whole part in the place of its earlier version."""
        entry = _journaled(part, entry, part.path)
        sync_folder(part.path.replace(self.path / entry.name).parent)
        return entry

    def _is_free(self, name: str | PurePosixPath) -> bool:
        return not os.path.lexists(self.path / name)

    def _make_folder(self, folder: PurePosixPath) -> bool:
        if self._is_free(folder):
            make_folder(self.path / folder, durable=True)
        return self._is_folder(folder)

    def _is_folder(self, folder: PurePosixPath) -> bool:
        path = self.path / folder
        return path.is_dir() and not path.is_symlink()


def sample_of(entry: JournalEntry, file: Path) -> Sample:
    """Enough of a file to tell its kind."""
    with file.open("rb") as opened:
        return Sample(entry.version, opened.read(SAMPLE_BYTES))


def _journaled(part: Part, entry: JournalEntry, file: Path) -> JournalEntry:
    """Write the name to the journal before the file gets it, so that a resume knows the file."""
    entry = replace(entry, modified=file.stat().st_mtime_ns)
    part.note(entry)
    return entry
