"""What the stores that append to a local file share."""

import os
from collections.abc import Callable
from copy import copy
from pathlib import Path
from typing import Self

from chaser_trio.pipeline.stage import Resume
from chaser_trio.pipeline.stores.buffered import IfExists, PartedStore, Parts, Record
from chaser_trio.pipeline.stores.parts import FileParts
from chaser_trio.pipeline.stores.position import matching_size


class FileStore(PartedStore[Record]):
    """A store that writes to a path."""

    def __init__(self, path: str | os.PathLike[str], *, if_exists: IfExists = "append") -> None:
        super().__init__(if_exists)
        self.path = Path(path).expanduser().resolve()

    @property
    def name(self) -> str:
        """The absolute path."""
        return str(self.path)

    @property
    def _own_file(self) -> Path:
        return self.path

    def _parts(self, crawl_id: str) -> Parts:
        return FileParts(self.path, self._new_output)

    def holds(self, resume: Resume) -> int:
        """The size at the checkpoint, if the file starts with the bytes that it had then."""
        return matching_size(self.path, resume.state)

    def _renamed(self, rename: Callable[[str], str]) -> Self:
        store = copy(self)
        store.path = Path(rename(str(self.path)))
        return store
