"""A file that is only ever replaced whole, by way of a draft. All methods block."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path

from chaser_trio.errors import OutputError, cause_of
from chaser_trio.pipeline.stores.append_file import AppendFile
from chaser_trio.pipeline.stores.buffered import InUse, in_use
from chaser_trio.pipeline.stores.db.columns import short_hash
from chaser_trio.pipeline.stores.export.formats import Format, reading
from chaser_trio.pipeline.stores.export.places import Place
from chaser_trio.pipeline.stores.export.rows import Row, Rows
from chaser_trio.pipeline.stores.shape import Shape

_MAX_EMPTY_BYTES = 16 << 10  # no format needs more to hold no rows


class Target:
    """A place and its format. From `open` to `close`, a lock keeps other crawls out."""

    def __init__(self, place: Place, format: Format, shape: Shape) -> None:
        self.place, self.format, self._shape = place, format, shape
        self.label = f"{place.name[:40]}.{short_hash(str(place))}"  # in the names of working files
        self._lock = AppendFile(self.working_file("lock"), durable=False)
        self._draft = self.working_file("draft")
        self._is_open = False

    def working_file(self, purpose: str) -> Path:
        """A hidden local file. A kill may leave it, and the next run uses it again."""
        return self.place.folder / f".{self.label}.{purpose}"

    def open(self) -> None:
        """Take the lock, and raise whatever would keep the file from being written later."""
        try:
            self._lock.open()
        except InUse:
            raise in_use(self.place) from None
        self._is_open = True
        self.place.check()

    def holds_data(self) -> bool:
        """Whether there is a file with rows, or one that cannot be read."""
        if not ((version := self.place.version()) and version.size):
            return False
        with suppress(OutputError):
            return version.size > _MAX_EMPTY_BYTES or bool(list(self.rows()))
        return True

    def rows(self) -> Iterator[Row]:
        """The rows that are there."""
        if (version := self.place.version()) and version.size:
            with reading(self.place):
                yield from self.format.read(self.place.get(self.working_file("copy")))

    def has(self, rows: Rows) -> bool:
        """Whether writing these rows would change no value."""
        with reading(self.place):
            self.format.write(rows, self._draft, self._shape)
            pairs = zip_longest(self.rows(), self.format.read(self._draft))
            return all(repr(there) == repr(new) for there, new in pairs)  # NaN equals itself so

    def write(self, rows: Rows) -> None:
        """Replace the file, or raise `OutputError` and leave it as it was."""
        try:
            self.format.write(rows, self._draft, self._shape)
            self.place.put(self._draft)
        except OutputError:
            raise
        except Exception as error:  # whatever it is, the user must hear where the rows are
            raise OutputError(f"cannot write {self.place}: {cause_of(error)}") from error

    def close(self) -> None:
        """Remove the working files, and let go of the lock."""
        if self._is_open:
            for path in (self._draft, self.working_file("copy")):
                path.unlink(missing_ok=True)
            self._lock.remove()
            self._is_open = False
        self._lock.close()
