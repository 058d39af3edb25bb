"""Items as rows of a SQL table. SQLAlchemy is imported only when a store is made."""

import re
from collections.abc import Callable, Sequence
from copy import copy
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Self

from chaser_trio.errors import SettingsError
from chaser_trio.pipeline.stage import Resume
from chaser_trio.pipeline.stores.buffered import BufferedStore, IfExists, Output
from chaser_trio.pipeline.stores.db.columns import MAX_TABLE_NAME_BYTES, Row
from chaser_trio.pipeline.stores.db.values import with_types
from chaser_trio.pipeline.stores.encoding import fields_from, item_json
from chaser_trio.runtime.extras import needs_extra
from chaser_trio.runtime.tasks import plain_or_async

if TYPE_CHECKING:
    from chaser_trio.response import Response

_ESCAPED_NUL = re.compile(rb"(?<!\\)((?:\\\\)*)\\u0000")


class DbStore(BufferedStore[Row]):
    """Writes each item as a row in SQLite or PostgreSQL, exactly once.

    `url` is a SQLAlchemy URL, or the `Path` of a SQLite file. Whichever driver it names, the store
    uses `sqlite3` or psycopg in a thread. `if_exists="overwrite"` deletes the old rows as it
    writes the first new ones, and keeps the table, whose name has at most 43 bytes.

    With `key`, a field's name or several, the table gets a unique index. An item then updates the
    row that has its key, and an item with no key goes to the dead letter. A resume deletes the rows
    that came after the last checkpoint, but it does not undo an update.

    The store makes the table, with the primary key `_row`, or uses yours. It adds columns as items
    need them, and `_crawl`, `_checkpoint` and `_page`, by which it takes rows back. A `_page` over
    2,000 bytes is cut short and ends in a digest.

    - A new column is `BIGINT`, `DOUBLE PRECISION`, `NUMERIC`, `BOOLEAN`, JSON, `DATE`, a timestamp
      or a time, with a time zone or without, or `TEXT`. That goes by its values, or else by the
      model's annotation. Integers of over 64 bits are text.
    - In SQLite a decimal is the nearest number, and `_exact_NAME` has its digits. One of over 15
      digits in a `key` is text. Dates and times are ISO 8601, in UTC if they have a zone.
    - If a value does not fit a column of the store's own table, the column is changed. PostgreSQL
      widens it to a float, a decimal, a timestamp or text. In SQLite it loses its type and becomes
      the last column. A text column that is still empty takes the type of its first values. An
      integer is never rounded: if the column cannot change, the row is rejected.
    - A rejected row goes to `TABLE_rejected` as JSON, with a warning. So does a row that the table
      refuses, that needs over 1,000 columns, or that has a character which a PostgreSQL database's
      encoding lacks. A database in `SQL_ASCII` gets UTF-8, and NUL becomes U+FFFD.
    - A field gets a column named like `Title_7e8cd205` if its name is empty, reserved or over 63
      bytes, has a character that cannot be stored, or differs from another only by case.

    A crawl locks its table, and another that wants it is refused. The workers of one crawl share
    the lock, and a page's rows replace its earlier ones in one transaction. Writers wait up to 60
    seconds for each other. PostgreSQL ends a write that is idle for 20 seconds, and that worker
    writes its rows again when it wakes.

    If the output has data that this crawl did not write, `if_exists` says whether to append to it,
    overwrite it or refuse it.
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
        fields = with_types(fields_from(encoded), item)
        for name in self.key:
            if fields.get(name) is None:
                raise ValueError(f"the item has no value for the table's key {name!r}")
        self._hold(Row(fields, type(item), self._page, self._rows_of_page), len(encoded))
        self._rows_of_page += 1


def _checked_table(name: str) -> str:
    if not 0 < len(name.encode()) <= MAX_TABLE_NAME_BYTES or not name.isprintable():
        raise SettingsError(f"a table's name is 1 to {MAX_TABLE_NAME_BYTES} bytes of text")
    return name
