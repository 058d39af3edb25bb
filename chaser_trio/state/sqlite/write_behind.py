"""Changes are noted on the event loop, and reach the tables in a thread before the next query."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar, TypeVarTuple

from chaser_trio.frontier.queued import QueuedRequest
from chaser_trio.policy.outcome import Outcome
from chaser_trio.runtime import off_loop
from chaser_trio.state.sqlite import statefile
from chaser_trio.state.sqlite.tables import Changes, Known, Tables, row_of
from chaser_trio.storable import JsonValue

T = TypeVar("T")
Args = TypeVarTuple("Args")

WRITE_BATCH = 5_000


class WriteBehind:
    def __init__(self, tables: Tables, path: Path | None) -> None:
        self._tables, self._path = tables, path
        self._changes = Changes()

    async def ask(self, query: Callable[[Tables, *Args], T], *args: *Args) -> T:
        """Write what is waiting, then run the query, in one trip to the thread."""
        changes, self._changes = self._changes, Changes()

        def work() -> T:
            self._tables.write(changes)
            return query(self._tables, *args)

        with statefile.translated(self._path):
            return await off_loop(work)

    async def write_if_many(self) -> None:
        if len(self._changes.urls) >= WRITE_BATCH:
            await self.ask(lambda _: None)

    def put_url(
        self, order: int, queued: QueuedRequest, state: str, outcome: Outcome | None = None
    ) -> None:
        if queued.kind.is_page:
            self._changes.urls[queued.key] = row_of(order, queued, state, outcome)

    def forget_url(self, key: str) -> None:
        self._changes.urls[key] = None

    def unwritten(self, key: str) -> Known | None:
        row = self._changes.urls.get(key)
        return Known.of(row) if row else None

    def put_record(self, kind: str, name: str, field: str, value: JsonValue) -> None:
        """None deletes it."""
        self._changes.records[kind, name, field] = None if value is None else json.dumps(value)

    def settle_claims(self, owner: str) -> None:
        self._changes.settled_owners.append(owner)
