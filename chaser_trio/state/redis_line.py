"""One worker's line to the shared frontier: batched calls that take effect once, come what may.

A call is repeated until it is answered, and the script knows a repeat by its number. A server
that restarts may have lost its last calls. Requests in hand are then simply done again, but a
worker does not report a link twice, so it keeps its latest admissions to send them again.
"""

import json
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any
from uuid import uuid4

import anyio

from chaser_trio.errors import StateError
from chaser_trio.policy.plan import Plan
from chaser_trio.runtime import nursery
from chaser_trio.state.redis_server import WORKER_SCRIPT, Away, Client, Script, Server, key_of

Operation = Sequence[Any]  # the name of one of the script's `ops`, and its arguments

LEASE_SECONDS = 20
BEATS_PER_LEASE = 10
JOURNAL_SECONDS = 10  # an append-only file loses two at most
RETRY_SECONDS = 0.25
LEAVING_SECONDS = 3

_JOURNALED = frozenset({"join", "admit", "refuse", "claim", "seeded"})

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Line:
    _client: Client

    def __init__(self, plan: Plan, server: Server) -> None:
        self.name = uuid4().hex[:8]
        self.lease_seconds = float(server.options.get("_lease", LEASE_SECONDS))  # for tests
        self._plan, self._server = plan, server
        self._script = Script(WORKER_SCRIPT, plan.name)
        self._caller = {
            "name": self.name,
            "lease": self.lease_seconds,
            "delay": plan.politeness.delay,
            "concurrency": plan.politeness.concurrency,
            "max_pages": plan.settings.max_pages or False,
        }
        self._number = 0
        self._journal: deque[tuple[float, int, str]] = deque()  # time, call, operations
        self._forgotten = 0  # the latest call that has left the journal

    @asynccontextmanager
    async def open(self, stir: Callable[[], None]) -> AsyncIterator[None]:
        """`stir` is called when another worker rings, and at each heartbeat."""
        try:
            async with self._server.connect() as self._client, nursery() as tasks:
                tasks.start_soon(self._listen, stir)
                yield
                tasks.cancel_scope.cancel()
        finally:
            if self._number:
                await self._leave()

    async def survey(self) -> Any:
        """What the server holds, without changing it or waiting for it to come back."""
        return await self._unnumbered(self._client, "survey")

    async def exchange(self, operations: Sequence[Operation]) -> Any:
        self._number += 1
        texts = [_encode(operation) for operation in operations]
        kept = [text for text, op in zip(texts, operations, strict=True) if op[0] in _JOURNALED]
        answer = await self._insist(texts, recovering=False)
        while "lost_after" in answer:
            kept = [*self._said_after(answer["lost_after"]), *kept]
            answer = await self._insist([*kept, *texts], recovering=True)
        self._remember(kept)
        return answer

    async def _insist(self, operations: Sequence[str], *, recovering: bool) -> Any:
        caller = _encode(self._caller | {"number": self._number, "recovering": recovering})
        log, is_away = self._plan.log, False
        while True:
            try:
                with self._server.translated():
                    answer = await self._script.run(
                        self._client, caller, f"[{','.join(operations)}]"
                    )
            except Away as error:
                if not is_away:
                    log.warning("waiting for Redis", cause=str(error))
                is_away = True
                self._client.connection_pool.disconnect()  # a silent connection may never close
                await anyio.sleep(RETRY_SECONDS)
            else:
                if is_away:
                    log.warning("Redis is back")
                return answer

    def _remember(self, operations: Sequence[str]) -> None:
        now = self._plan.clock()
        if operations:
            self._journal.append((now, self._number, ",".join(operations)))
        while self._journal and self._journal[0][0] < now - JOURNAL_SECONDS:
            self._forgotten = self._journal.popleft()[1]

    def _said_after(self, number: int) -> list[str]:
        if number < self._forgotten:
            raise StateError(
                f"{self._server.name} has lost more than the last {JOURNAL_SECONDS} s of this "
                "crawl; start the workers again to go on from what it has, and set 'appendonly yes'"
            )
        return [operations for _, said_in, operations in self._journal if said_in > number]

    async def _unnumbered(self, client: Client, name: str) -> Any:
        with self._server.translated():
            return await self._script.run(client, _encode(self._caller), name)

    async def _listen(self, stir: Callable[[], None]) -> None:
        """Its errors are not reported: the next exchange meets the same."""
        while True:
            with suppress(StateError):
                async with self._server.connect() as client:
                    await self._beat(client, stir)
            stir()
            await anyio.sleep(self.lease_seconds / BEATS_PER_LEASE)

    async def _beat(self, client: Client, stir: Callable[[], None]) -> None:
        bell, clock = key_of(self._plan.name, f"bell:{self.name}"), self._plan.clock
        interval = self.lease_seconds / BEATS_PER_LEASE
        while True:
            next_beat = clock() + interval
            while (wait := next_beat - clock()) > 0.01:
                with self._server.translated():
                    rung = await client.blpop([bell], min(wait, 5))
                if rung:
                    stir()
            if self._number:
                await self._unnumbered(client, "beat")
                stir()

    async def _leave(self) -> None:
        """On a new connection, since the old one is cancelled with us. Else the leases lapse."""
        with anyio.move_on_after(LEAVING_SECONDS, shield=True), suppress(StateError):
            async with self._server.connect() as client:
                await self._unnumbered(client, "leave")
