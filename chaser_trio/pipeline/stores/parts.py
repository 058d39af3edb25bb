"""The files that stand for one output when several workers share a crawl.

Each worker writes a part of its own: `items.jsonl` becomes `items.worker-3f9a61c2.jsonl`. The word
in the name tells a part from a user's `items.20240131.jsonl`, which must never be deleted as one.
"""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from chaser_trio.pipeline.stage import Resume
from chaser_trio.pipeline.stores.append_file import AppendFile
from chaser_trio.pipeline.stores.buffered import InUse, Output
from chaser_trio.runtime.disk import size_of

_MARK = ".worker-"


def part_path(path: Path, worker: str | None) -> Path:
    """Where a worker writes. A crawl that is alone writes to `path` itself."""
    if worker is None:
        return path
    stem, suffix = _split(path.name)
    return path.with_name(stem + _MARK + re.sub(r"[^\w-]", "_", worker) + suffix)


def workers_among(names: Iterable[str], whole: str) -> list[str]:
    """The workers that these names are parts of, for the output whose name is `whole`."""
    stem, suffix = map(re.escape, _split(whole))
    parts = (re.fullmatch(rf"{stem}{re.escape(_MARK)}([\w-]+){suffix}", name) for name in names)
    return sorted(part[1] for part in parts if part)


def names_in(folder: Path) -> list[str]:
    """What a folder holds, if it is there."""
    return os.listdir(folder) if folder.is_dir() else []


def is_locked(path: Path) -> bool:
    """Whether a crawl has the file open, or may have. One that is gone was its to remove."""
    if os.name == "nt" or not path.exists():
        return True
    with closing(AppendFile(path, durable=False)) as file:
        try:
            file.open()
        except InUse:
            return True
    return False


def _split(name: str) -> tuple[str, str]:
    path = Path(name)
    suffix = "".join(path.suffixes[-2:]) if path.suffix.lower() in (".gz", ".zst") else path.suffix
    return name.removesuffix(suffix), suffix


class FileParts:
    """`Parts`, which documents the methods, for a file that is appended to."""

    def __init__(self, whole: Path, new_output: Callable[[Resume], Output[Any]]) -> None:
        self._whole, self._new_output = whole, new_output

    def name_of(self, worker: str) -> str:
        return str(self._working_file(worker))

    def with_data(self) -> list[str]:
        return [worker for worker in self.unfinished() if size_of(self._working_file(worker))]

    def unfinished(self) -> list[str]:
        return workers_among(names_in(self._whole.parent), self._whole.name)

    def is_held(self, worker: str) -> bool:
        return is_locked(self._working_file(worker))

    def finish(self, resume: Resume) -> None:
        with closing(self._new_output(resume)) as output:
            output.restore(resume, "append")

    def remove(self, worker: str) -> None:
        resume = Resume(worker=worker)
        with closing(self._new_output(resume)) as output:
            output.restore(resume, "overwrite")
            output.succeeded()  # which empties it, and no empty part is kept

    def _working_file(self, worker: str) -> Path:
        return part_path(self._whole, worker)
