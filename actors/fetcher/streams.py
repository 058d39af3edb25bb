"""A fetcher's requests of a streamed kind: they report their progress, and can be recalled."""

from collections.abc import Awaitable, Callable, MutableMapping
from functools import cached_property
from typing import TYPE_CHECKING, Self, TypeVar

import anyio
from anyio.abc import TaskGroup
from cachetools import LRUCache

from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Address
from chaser_trio.config import CrawlConfig
from chaser_trio.frontier.queued import QueuedRequest
from chaser_trio.net.timer import Timer
from chaser_trio.net.transport import HttpRequest, HttpResponse, Transport

if TYPE_CHECKING:
    from chaser_trio.downloads.part import Hash, Unwritten
    from chaser_trio.downloads.transfer import Transfer

T = TypeVar("T")

REPORT_SECONDS = 0.25


class Streams:
    """Those of one fetcher. `send` and `kept` are for the exchange that `run` is given.

    One task in `group` reports on them all. After the `with` block, it ends with the last of them.
    """

    def __init__(
        self,
        config: CrawlConfig,
        transport: Transport,
        frontier: Address[m.ToFrontier],
        group: TaskGroup,
    ) -> None:
        self._config, self._transport, self._frontier = config, transport, frontier
        self._group, self._is_closed = group, False
        self._reporting: anyio.CancelScope | None = None
        self._scopes: dict[str, anyio.CancelScope] = {}  # both by their requests' keys
        self._transfers: dict[str, tuple[QueuedRequest, Transfer]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._is_closed = True
        self._end_if_done()

    async def run(
        self, queued: QueuedRequest, exchange: Callable[[], Awaitable[T]]
    ) -> "tuple[T | None, Unwritten | None]":
        """The exchange's result, or None if it is recalled; and the body, if it is not on disk."""
        try:
            with anyio.CancelScope() as self._scopes[queued.key]:
                return await exchange(), self._transfers[queued.key][1].unwritten
        finally:
            del self._scopes[queued.key]
            if (stream := self._transfers.pop(queued.key, None)) and stream[1].unreported:
                await self._report(*stream)
            self._end_if_done()
        return None, None

    def recall(self, key: str) -> None:
        """Cut it short, if it is still under way."""
        if scope := self._scopes.get(key):
            scope.cancel()

    async def send(self, queued: QueuedRequest, timer: Timer, request: HttpRequest) -> HttpResponse:
        """As the transport's `send`, but the body goes to the request's file."""
        from chaser_trio.downloads.transfer import Transfer

        transfer = Transfer(self._config.settings, queued.state, timer, self._hashes)
        self._transfers[queued.key] = queued, transfer
        if not self._reporting:
            self._reporting = anyio.CancelScope()
            self._group.start_soon(self._keep_reporting, self._reporting)
        return await transfer.send(self._transport, request)

    def kept(self, queued: QueuedRequest) -> int:
        """The bytes that a failed try has left to go on from, if it added any."""
        return stream[1].kept if (stream := self._transfers.get(queued.key)) else 0

    @cached_property
    def _hashes(self) -> MutableMapping[str, "Hash"]:
        return LRUCache(self._config.settings.host_concurrency)

    async def _keep_reporting(self, scope: anyio.CancelScope) -> None:
        """Also while nothing comes, since a report is the frontier's chance to recall."""
        with scope:
            while self._transfers:
                await anyio.sleep(REPORT_SECONDS)
                for stream in list(self._transfers.values()):
                    await self._report(*stream)
        self._reporting = None

    def _end_if_done(self) -> None:
        if self._reporting and self._is_closed and not self._transfers:
            self._reporting.cancel()

    async def _report(self, queued: QueuedRequest, transfer: "Transfer") -> None:
        count, transfer.unreported = transfer.unreported, 0
        await self._frontier.send(m.Receiving(queued, count, self._config.clock()))
