"""One worker's connection to the shared frontier: batched calls that take effect once.

A call is repeated until it is answered, and the script knows a repeat by its number. A server
that restarts may have lost its last calls. Leased requests are then simply done again, but a
worker does not report a link twice, so it keeps its latest admissions to send them again.
"""

import json
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from uuid import uuid4

import anyio

from chaser_trio.config import CrawlConfig
from chaser_trio.errors import StateError
from chaser_trio.items.storable import JsonValue
from chaser_trio.runtime.tasks import nursery
from chaser_trio.state.redis.forms import Answer, script_constants
from chaser_trio.state.redis.server import (
    ANSWER_SECONDS,
    WORKER_SCRIPT,
    Client,
    Script,
    Server,
    Unavailable,
    key_of,
)

Operation = Sequence[JsonValue]  # the name of one of the script's `ops`, and its arguments

LEASE_SECONDS = 20
BEATS_PER_LEASE = 10
JOURNAL_SECONDS = 10  # an append-only file loses two at most
RETRY_SECONDS = 0.25
QUIET_TRIES = 3  # before the user is told
LEAVING_SECONDS = 3

_JOURNALED = frozenset({"join", "admit", "refuse", "claim", "seeded"})

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class RedisConnection:
    """A worker's client and heartbeat, made anew whenever the connection is lost."""

    def __init__(self, config: CrawlConfig, server: Server) -> None:
        self.name = uuid4().hex[:8]
        self.lease_seconds = LEASE_SECONDS
        self._config, self._server = config, server
        self._script = Script(WORKER_SCRIPT, config.name)
        self._caller = {"name": self.name, "lease": self.lease_seconds, **script_constants(config)}
        self._client: Client | StateError = self._disconnected  # or why there is none
        self._calling = anyio.CancelScope()
        self._number = 0
        self._journal: deque[tuple[float, int, str]] = deque()  # time, call, operations
        self._forgotten = 0  # the latest call that has left the journal

    @property
    def _disconnected(self) -> Unavailable:
        return Unavailable(f"lost the connection to {self._server.name}")

    @asynccontextmanager
    async def open(self, wake: Callable[[], None]) -> AsyncIterator[None]:
        """`wake` is called when another worker has added work, and at each heartbeat."""
        try:
            async with nursery() as tasks:
                tried = anyio.Event()
                tasks.start_soon(self._stay_connected, wake, tried)
                await tried.wait()
                yield
                tasks.cancel_scope.cancel()
        finally:
            if self._number:
                await self._leave()

    async def ask(self, name: str, *arguments: JsonValue) -> Answer:
        """Make one of the script's unnumbered calls, without waiting for a server that is away."""
        return await self._call(_encode(self._caller), name, _encode(arguments))

    async def exchange(self, operations: Sequence[Operation]) -> Answer:
        """Run the operations once, waiting for as long as Redis is unavailable."""
        self._number += 1
        texts = [_encode(operation) for operation in operations]
        kept = [text for text, op in zip(texts, operations, strict=True) if op[0] in _JOURNALED]
        answer = await self._call_until_answered(texts, recovering=False)
        while "lost_after" in answer:
            kept = [*self._sent_after(answer["lost_after"]), *kept]
            answer = await self._call_until_answered([*kept, *texts], recovering=True)
        self._add_to_journal(kept)
        return answer

    async def _call_until_answered(self, operations: Sequence[str], *, recovering: bool) -> Answer:
        caller = _encode(self._caller | {"number": self._number, "recovering": recovering})
        batch, failures = f"[{','.join(operations)}]", 0
        while True:
            try:
                answer = await self._call(caller, batch)
            except Unavailable as error:
                failures += 1
                if failures == QUIET_TRIES:
                    self._config.log.warning("waiting for Redis", cause=str(error))
                await anyio.sleep(RETRY_SECONDS)
            else:
                if failures >= QUIET_TRIES:
                    self._config.log.warning("Redis is back")
                return answer

    async def _call(self, *arguments: str) -> Answer:
        with anyio.CancelScope() as self._calling, self._server.translated():
            if isinstance(client := self._client, StateError):
                raise client.with_traceback(None)
            try:
                answer: Answer = await self._script.run(client, *arguments)
                return answer
            except TimeoutError:
                client.connection_pool.disconnect()  # a silent connection may never close
                raise
        raise self._client if isinstance(self._client, StateError) else self._disconnected

    def _add_to_journal(self, operations: Sequence[str]) -> None:
        now = self._config.clock()
        if operations:
            self._journal.append((now, self._number, ",".join(operations)))
        while self._journal and self._journal[0][0] < now - JOURNAL_SECONDS:
            self._forgotten = self._journal.popleft()[1]

    def _sent_after(self, number: int) -> list[str]:
        if number < self._forgotten:
            raise StateError(
                f"{self._server.name} has lost more than the last {JOURNAL_SECONDS} s of this "
                "crawl; start the workers again to go on from what it has, and set 'appendonly yes'"
            )
        return [operations for _, sent_in, operations in self._journal if sent_in > number]

    async def _call_unnumbered(self, client: Client, name: str) -> None:
        with self._server.translated():
            await self._script.run(client, _encode(self._caller), name)

    async def _stay_connected(self, wake: Callable[[], None], tried: anyio.Event) -> None:
        """Make a new client after any error, since a cluster's does not recover from an outage."""
        while True:
            try:
                with self._server.translated():
                    async with self._server.connect() as client:
                        await self._use_client(client, wake, tried)
            except StateError as error:
                self._client = error
            tried.set()
            wake()
            await anyio.sleep(RETRY_SECONDS)

    async def _use_client(
        self, client: Client, wake: Callable[[], None], tried: anyio.Event
    ) -> None:
        """Run the heartbeat until it fails, and then fail any call under way for the same cause."""
        cause: StateError = self._disconnected
        try:
            with self._server.translated():
                await self._heartbeat(client, wake, tried)
        except StateError as error:
            cause = error
            raise
        finally:
            self._client = cause
            self._calling.cancel()

    async def _heartbeat(
        self, client: Client, wake: Callable[[], None], tried: anyio.Event
    ) -> None:
        wake_ups, clock = key_of(self._config.name, f"bell:{self.name}"), self._config.clock
        while True:
            await self._call_unnumbered(client, "beat")
            self._client = client
            tried.set()
            wake()
            next_beat = clock() + self.lease_seconds / BEATS_PER_LEASE
            while (wait := next_beat - clock()) > 0.01:
                if await client.blpop([wake_ups], min(wait, ANSWER_SECONDS / 2)):
                    wake()

    async def _leave(self) -> None:
        """Give up the leases, over a new connection. If that fails, they expire by themselves."""
        with anyio.move_on_after(LEAVING_SECONDS, shield=True), suppress(StateError):
            async with self._server.connect() as client:
                await self._call_unnumbered(client, "leave")
