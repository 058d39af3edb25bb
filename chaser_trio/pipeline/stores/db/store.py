"""Items as rows of a SQL table. SQLAlchemy is imported only when a store is made."""

import re
from collections.abc import Callable, Sequence
from copy import copy
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Self

from chaser_trio.errors import SettingsError
from chaser_trio.extras import needs_extra
from chaser_trio.pipeline.stage import Resume
from chaser_trio.pipeline.stores.buffered import BufferedStore, IfExists, Output
from chaser_trio.pipeline.stores.db.columns import MAX_TABLE_NAME_BYTES, Row
from chaser_trio.pipeline.stores.encoding import fields_from, item_json
from chaser_trio.runtime import plain_or_async

if TYPE_CHECKING:
    from chaser_trio.response import Response

_ESCAPED_NUL = re.compile(rb"(?<!\\)((?:\\\\)*)\\u0000")


class DbStore(BufferedStore[Row]):
    """Writes each item as a row in SQLite or PostgreSQL, exactly once.

    `url` is a SQLAlchemy URL, or the `Path` of a SQLite file. With `key`, a field's name or
    several, an item updates the row that has its key.
    """

    def __init__(
        self,
        url: str | PathLike[str],
        *,
        table: str = "items",
        key: str | Sequence[str] | None = None,
        if_exists: IfExists = "append",
    ) -> None:
        super().__init__(if_exists)
        self.table = _checked_table(table)
        self.key = (key,) if isinstance(key, str) else tuple(key or ())
        with needs_extra("db", "DbStore"):
            from chaser_trio.pipeline.stores.db.database import Database

            self._database = Database(url)

    @property
    def name(self) -> str:
        """The database, without its password, and the table."""
        return f"{self._database.name} (table {self.table})"

    @property
    def _own_file(self) -> Path | None:
        return self._database.file

    def _renamed(self, rename: Callable[[str], str]) -> Self:
        from chaser_trio.pipeline.stores.db.database import Database

        store = copy(self)
        store.table = _checked_table(rename(self.table))
        if file := self._database.file:
            store._database = Database(Path(rename(str(file))))
        return store

    def _new_output(self, resume: Resume) -> Output[Row]:
        from chaser_trio.pipeline.stores.db.output import DbOutput

        self._page = ""
        self._rows_of_page = 0
        return DbOutput(self._database, self.table, self.key, self.name)

    def holds(self, resume: Resume) -> int:
        """Positive if the table has rows of this crawl, and higher for a later checkpoint."""
        from chaser_trio.pipeline.stores.db.output import has_rows_of

        number = resume.state.get("checkpoint") if isinstance(resume.state, dict) else None
        if isinstance(number, int) and has_rows_of(resume.crawl_id, self._database, self.table):
            return number + 1  # rows may have been written before the first was committed
        return 0

    @plain_or_async
    async def begin_page(self, key: str, response: "Response | None") -> None:
        """Mark the rows that follow as this page's."""
        await super()._write_if_full()
        self._page = key
        self._rows_of_page = 0

    async def _write_if_full(self) -> None:
        """Wait for `begin_page`, so that a page is never split between batches."""

    def _add(self, item: object) -> None:
        encoded = item_json(item)
        if b"\\u0000" in encoded:  # PostgreSQL cannot hold a NUL
            encoded = _ESCAPED_NUL.sub(rb"\1\\ufffd", encoded)
        fields = fields_from(encoded)
        for name in self.key:
            if fields.get(name) is None:
                raise ValueError(f"the item has no value for the table's key {name!r}")
        self._hold(Row(fields, type(item), self._page, self._rows_of_page), len(encoded))
        self._rows_of_page += 1


def _checked_table(name: str) -> str:
    if not 0 < len(name.encode()) <= MAX_TABLE_NAME_BYTES or not name.isprintable():
        raise SettingsError(f"a table's name is 1 to {MAX_TABLE_NAME_BYTES} bytes of text")
    return name
