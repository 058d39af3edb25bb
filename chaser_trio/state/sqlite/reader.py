"""The reader of a state file, as of its last commit."""

import sqlite3
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self, TypeVar

from chaser_trio.runtime.tasks import off_loop
from chaser_trio.state.reader import Counts, UrlRecord
from chaser_trio.state.sqlite import schema, statefile
from chaser_trio.state.sqlite.schema import SHOWN_STATE

T = TypeVar("T")

_FIELDS = ("key", "url", "state", "reason", "status", "detail", "depth", "parent")
_ENTRIES = f"SELECT key, coalesce(url, key), {SHOWN_STATE}, {', '.join(_FIELDS[3:])} FROM urls"


class SqliteReader:
    """A `StateReader`, whose methods are described there."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._files = ExitStack()

    async def __aenter__(self) -> Self:
        self._db = await off_loop(self._files.enter_context, statefile.for_reading(self._path))
        return self

    async def __aexit__(self, *_: object) -> None:
        self._files.close()

    async def entries(self, url: str) -> list[UrlRecord]:
        condition, value = schema.with_url(self._db, url)
        # The plus keeps SQLite from reading the whole table for the sake of its order.
        return await self._entries(f"{condition} ORDER BY +id", value)

    async def entry(self, key: str) -> UrlRecord | None:
        return next(iter(await self._entries(*schema.with_key(self._db, key))), None)

    async def counts(self) -> Counts:
        return Counts(
            by_outcome=await self._count(f"{SHOWN_STATE}, reason"),
            by_host=await self._count(f"host, {SHOWN_STATE}"),
        )

    async def failures(self, limit: int) -> list[UrlRecord]:
        return await self._entries("state = 'failed' ORDER BY id LIMIT ?", limit)

    async def ask(self, query: Callable[[sqlite3.Connection], T]) -> T:
        """Run a query of the caller's own, in a thread."""
        with statefile.translated(self._path):
            return await off_loop(query, self._db)

    async def _entries(self, condition: str, value: str | int) -> list[UrlRecord]:
        rows = await self._rows(f"{_ENTRIES} WHERE {condition}", value)
        return [UrlRecord(**dict(zip(_FIELDS, row, strict=True))) for row in rows]

    async def _count(self, columns: str) -> dict[tuple[str, str], int]:
        rows = await self._rows(f"SELECT {columns}, count(*) FROM urls GROUP BY 1, 2")
        return {(first, second): count for first, second, count in rows}

    async def _rows(self, query: str, *values: str | int) -> list[Any]:
        return await self.ask(lambda db: db.execute(query, values).fetchall())
