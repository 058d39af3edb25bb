"""Changes are noted on the event loop, and reach the tables in a thread before the next query."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, TypeVarTuple

from chaser_trio.frontier.queued import QueuedRequest
from chaser_trio.items.storable import JsonValue
from chaser_trio.policy.outcome import Outcome
from chaser_trio.runtime.tasks import off_loop
from chaser_trio.state.sqlite import statefile
from chaser_trio.state.sqlite.requests import Known, RequestRow
from chaser_trio.state.sqlite.seen_filter import seen_filter
from chaser_trio.state.sqlite.tables import PendingWrites, Tables

T = TypeVar("T")
Args = TypeVarTuple("Args")

WRITE_BATCH = 5_000


class WriteBehind:
    """The event loop's only way to the database."""

    def __init__(self, tables: Tables, path: Path | None) -> None:
        self._tables, self._path = tables, path
        self._changes = PendingWrites()
        # It spares each new host two trips to the thread, for its robots.txt and its cookies.
        self._recorded = None if tables.has_records() else seen_filter()

    async def ask(self, query: Callable[[*Args], T], *args: *Args) -> T:
        """Write what is waiting, then run the query, in one trip to the thread."""
        changes, self._changes = self._changes, PendingWrites()

        def work() -> T:
            self._tables.write(changes)
            return query(*args)

        with statefile.translated(self._path):
            return await off_loop(work)

    async def write_if_many(self) -> None:
        """Keep the waiting requests few."""
        if len(self._changes.requests) >= WRITE_BATCH:
            await self.ask(lambda: None)

    def put_request(
        self, order: int, queued: QueuedRequest, state: str, outcome: Outcome | None = None
    ) -> None:
        """Only pages are stored."""
        if queued.kind.is_page:
            self._changes.requests[queued.key] = RequestRow(order, queued, state, outcome)

    def forget_request(self, key: str) -> None:
        """Delete its row."""
        self._changes.requests[key] = None

    def unwritten(self, key: str) -> Known | None:
        """What has been put under this key since the last query."""
        entry = self._changes.requests.get(key)
        return entry.known() if entry else None

    def put_record(self, kind: str, name: str, field: str, value: JsonValue) -> None:
        """None deletes it."""
        if self._recorded is not None:
            self._recorded.add(f"{kind} {name}")
        self._changes.records[kind, name, field] = None if value is None else json.dumps(value)

    async def records(self, kind: str, name: str) -> list[Any]:
        """The values that have been put under this name."""
        if self._recorded is not None and f"{kind} {name}" not in self._recorded:
            return []
        return [value for _, value in await self.ask(self._tables.records, kind, name)]

    def settle_claims(self, owner: str) -> None:
        """Keep this page's claims when the crawl is resumed."""
        self._changes.settled_owners.append(owner)
