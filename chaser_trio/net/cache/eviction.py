"""Keeping a cache folder under a size. All methods block, and any thread may call them.

An entry's time of access says when it was last used. It is set by hand, since most file systems
keep it only roughly. Each process counts what it writes, and measures the folder when it opens it,
when its count passes the limit, and when it closes it.
"""

import heapq
import os
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

KEPT_SHARE = 0.9  # of the limit, so that the next write does not measure the folder again


def mark_used(path: Path) -> None:
    """Set the time of access. That of modification stays, as it tells the newest variant."""
    with suppress(OSError):
        os.utime(path, ns=(time.time_ns(), path.stat().st_mtime_ns))


class SizeLimit:
    """Removes the entries that have been unused for longest."""

    def __init__(self, entries: Path, max_bytes: int) -> None:
        self._entries, self._max_bytes = entries, max_bytes
        self._size = 0
        self._lock = threading.Lock()

    def add(self, size: int) -> None:
        """Count bytes that were written."""
        with self._lock:
            self._size += size
            if self._size > self._max_bytes:
                self.enforce()

    def enforce(self) -> None:
        """Measure the folder, and shrink it if it is over the limit."""
        self._size = sum(stat.st_size for _, stat in self._files())
        if self._size > self._max_bytes:
            for _, size, path in self._oldest(self._size - self._max_bytes * KEPT_SHARE):
                with suppress(OSError):
                    os.unlink(path)
                    self._size -= size
                    os.rmdir(os.path.dirname(path))  # unless it has another variant

    def _oldest(self, excess: float) -> list[tuple[int, int, str]]:
        """Just enough files to free `excess` bytes. No list of all files is ever in memory."""
        chosen: list[tuple[int, int, str]] = []  # a heap, with the latest used on top
        freed = 0
        for path, stat in self._files():
            heapq.heappush(chosen, (-stat.st_atime_ns, stat.st_size, path))
            freed += stat.st_size
            while freed - chosen[0][1] >= excess:
                freed -= heapq.heappop(chosen)[1]
        return chosen

    def _files(self) -> Iterator[tuple[str, os.stat_result]]:
        for shard in self._entries.glob("??"):
            for folder, _, names in os.walk(shard):
                for path in (os.path.join(folder, name) for name in names):
                    with suppress(FileNotFoundError):
                        yield path, os.stat(path)
