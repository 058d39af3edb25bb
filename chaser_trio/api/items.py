"""A job's items: JSON Lines, with an index of where each line ends.

Only the first `total` items are ever read. Those are committed, so no kill takes them back. The
job's stats are saved with each checkpoint, and so are committed together with the items.
"""

import os
import struct
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, chain
from pathlib import Path
from typing import Literal

import attrs
import msgspec

from chaser_trio.pipeline.stage import Resume
from chaser_trio.pipeline.stores.append_file import AppendFile
from chaser_trio.pipeline.stores.buffered import IfExists
from chaser_trio.pipeline.stores.jsonl_store import JsonlStore
from chaser_trio.pipeline.stores.position import Position
from chaser_trio.runtime.disk import replace_file
from chaser_trio.state.sqlite.opening import last_checkpoint
from chaser_trio.state.sqlite.outcomes import outcomes_in
from chaser_trio.stats import Stats

MAX_PAGE_ITEMS = 1_000
MAX_PAGE_BYTES = 4 << 20

_END = struct.Struct("<Q")

Kind = Literal["items", "changes", "net"]


def _index_of(path: Path) -> Path:
    return path.with_suffix(".index")


class _IndexedFile(AppendFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path, durable=True)
        self._index = AppendFile(_index_of(path), durable=True)

    def restore(self, resume: Resume, if_exists: IfExists) -> None:
        super().restore(resume, if_exists)
        position = resume.state and resume.state["index"]
        self._index.restore(attrs.evolve(resume, state=position), if_exists)
        for file in (self, self._index):  # they are the job's own, with no data to spare
            file.succeeded()

    def write(self, records: list[bytes]) -> None:
        _, *ends = accumulate(map(len, records), initial=self.size)
        super().write(records)
        self._index.write([_END.pack(end) for end in ends])

    def checkpoint(self) -> Position:
        index = self._index.checkpoint()
        return super().checkpoint() | {"index": index, "total": index["size"] // _END.size}

    def close(self) -> None:
        super().close()
        self._index.close()


class Rows:
    """Lines of JSON that can be read from any place. Reading blocks."""

    total: int

    def read(self, offset: int, limit: int) -> list[bytes]:
        """Up to `limit` lines: fewer if they pass `MAX_PAGE_BYTES`, but always the first."""
        raise NotImplementedError

    def chunks(self, total: int) -> Iterator[list[bytes]]:
        """The first `total` lines."""
        offset = 0
        while lines := self.read(offset, min(MAX_PAGE_ITEMS, total - offset)):
            offset += len(lines)
            yield lines

    def lines(self) -> Iterator[bytes]:
        """All that there are now."""
        return chain.from_iterable(self.chunks(self.total))


class ItemLog(JsonlStore, Rows):
    """The store of one pass's items, or of its changes. The routes read it while it is written."""

    _spans_passes = False

    def __init__(
        self, folder: Path, kind: Kind, pass_number: int, read_stats: Callable[[], Stats]
    ) -> None:
        stem = kind if pass_number == 1 else f"{kind}-{pass_number}"
        super().__init__(folder / f"{stem}.jsonl", if_exists="overwrite")
        self._kind, self._read_stats = kind, read_stats
        self.total = self._total_at_checkpoint = 0

    @property
    def name(self) -> str:
        """The file's kind and not its path, so that the data folder can be moved."""
        return f"{self._kind}.jsonl"

    def _new_output(self, resume: Resume) -> AppendFile:
        return _IndexedFile(self.path)

    async def checkpoint(self) -> Position:
        """The file's position, with the job's stats."""
        position: Position = await super().checkpoint()
        self._total_at_checkpoint = position["total"]
        return position | {"stats": attrs.asdict(self._read_stats())}

    async def committed(self) -> None:
        """Let readers see the items up to the last checkpoint."""
        await super().committed()
        self.total = self._total_at_checkpoint

    def read(self, offset: int, limit: int) -> list[bytes]:
        """Only committed lines."""
        count = min(limit, self.total - offset)
        if count <= 0:
            return []
        with _index_of(self.path).open("rb") as index:
            index.seek(max(offset - 1, 0) * _END.size)
            start = _END.unpack(index.read(_END.size))[0] if offset else 0
            ends = [end for (end,) in _END.iter_unpack(index.read(count * _END.size))]
        fitting = max(bisect_right(ends, start + MAX_PAGE_BYTES), 1)
        with self.path.open("rb") as file:
            file.seek(start)
            return file.read(ends[fitting - 1] - start).splitlines()

    def replace(self, lines: Iterable[bytes]) -> int:
        """Make these the whole log, outside any crawl, and return their number. This blocks."""
        ends = bytearray()
        draft = self.path.with_suffix(".draft")
        with draft.open("wb") as file:
            for line in lines:
                file.write(line + b"\n")
                ends += _END.pack(file.tell())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self.path)
        replace_file(_index_of(self.path), bytes(ends))
        return len(ends) // _END.size

    def count_on_disk(self) -> int:
        """The lines of a log that is closed. This blocks."""
        index = _index_of(self.path)
        return index.stat().st_size // _END.size if index.exists() else 0


def last_commit(state: Path) -> Stats:
    """A job's stats as of its last checkpoint, with pages and items as the state has them."""
    position, counts = last_checkpoint(state, "items.jsonl") if state.exists() else (None, {})
    if position is None:
        return Stats()
    with outcomes_in(state) as outcomes:
        return attrs.evolve(
            msgspec.convert(position["stats"], Stats, strict=False),
            items_scraped=position["total"],
            requests_ok=counts.get("done", 0),
            requests_failed=counts.get("failed", 0),
            failed=outcomes.reasons("failed"),
            pending=counts.get("pending", 0),
        )
