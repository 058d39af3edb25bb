"""Items as rows of a SQL table. SQLAlchemy is imported only when a store is made."""

import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chaser_trio.errors import SettingsError
from chaser_trio.extras import needs_extra
from chaser_trio.pipeline.stage import Resume
from chaser_trio.pipeline.stores.buffered import BufferedStore, IfExists, Writer
from chaser_trio.pipeline.stores.db.columns import MAX_TABLE_NAME_BYTES, Row
from chaser_trio.pipeline.stores.encoding import fields_from, item_json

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
        if not 0 < len(table.encode()) <= MAX_TABLE_NAME_BYTES or not table.isprintable():
            raise SettingsError(f"a table's name is 1 to {MAX_TABLE_NAME_BYTES} bytes of text")
        self.table = table
        self.key = (key,) if isinstance(key, str) else tuple(key or ())
        with needs_extra("db", "DbStore"):
            from chaser_trio.pipeline.stores.db.database import Database

            self._database = Database(url)

    @property
    def name(self) -> str:
        return f"{self._database.name} (table {self.table})"

    @property
    def _own_file(self) -> Path | None:
        return self._database.file

    def _new_writer(self, resume: Resume) -> Writer[Row]:
        from chaser_trio.pipeline.stores.db.writer import DbWriter

        self._page = ""
        self._place = 0
        return DbWriter(self._database, self.table, self.key, self.name)

    async def begin_page(self, key: str, response: "Response | None") -> None:
        await self._write_if_full()  # only here, so that a page is never split between batches
        self._page = key
        self._place = 0

    async def process(self, item: Any) -> Any:
        encoded = item_json(item)
        if b"\\u0000" in encoded:  # PostgreSQL cannot hold a NUL
            encoded = _ESCAPED_NUL.sub(rb"\1\\ufffd", encoded)
        fields = fields_from(encoded)
        for name in self.key:
            if fields.get(name) is None:
                raise ValueError(f"the item has no value for the table's key {name!r}")
        self._hold(Row(fields, type(item), self._page, self._place), len(encoded))
        self._place += 1
        return item
