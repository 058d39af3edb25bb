"""Finds a saved file by its content, where its link has changed and its name cannot be guessed.

That is a name with a hash of an earlier link in it, or one that is itself a token. The folder is
the only record, so this finds what any crawl has saved. All of it blocks.
"""

import hashlib
import os
import threading
from collections import defaultdict
from contextlib import suppress
from pathlib import Path, PurePosixPath

from chaser_trio.downloads import names


class Copies:
    """Lists each folder once, and hashes a file once, if another of its family has its size."""

    def __init__(self, root: Path) -> None:
        self._root, self._lock = root, threading.Lock()
        self._listed: set[PurePosixPath] = set()
        self._unhashed: defaultdict[tuple[str, int], list[str]] = defaultdict(list)
        self._by_hash: dict[tuple[str, str], str] = {}

    def find(self, wanted: PurePosixPath, size: int, sha256: str) -> str | None:
        """The newest file that had this content, of those that may have been saved as `wanted`."""
        family = names.token_family(wanted) or str(wanted)
        with self._lock:
            if wanted.parent not in self._listed:
                self._list(wanted.parent)
            for name in self._unhashed.pop((family, size), ()):
                with suppress(OSError), (self._root / name).open("rb") as file:
                    self._by_hash[family, hashlib.file_digest(file, "sha256").hexdigest()] = name
            return self._by_hash.get((family, sha256))

    def add(self, name: str, sha256: str) -> None:
        """Take note of a file that has just been saved."""
        if family := names.family_of(PurePosixPath(name)):
            with self._lock:
                self._by_hash[family, sha256] = name

    def _list(self, folder: PurePosixPath) -> None:
        self._listed.add(folder)
        found = []
        with os.scandir(self._root / folder) as entries:
            for entry in entries:
                family = names.family_of(name := folder / entry.name)
                with suppress(FileNotFoundError):
                    if family and entry.is_file(follow_symlinks=False):
                        status = entry.stat()
                        found.append((status.st_mtime_ns, family, status.st_size, str(name)))
        for _, family, size, path in sorted(found):
            self._unhashed[family, size].append(path)
