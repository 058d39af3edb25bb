"""A fetcher's requests of a streamed kind: they report their progress, and can be recalled."""

from collections.abc import Awaitable, Callable, MutableMapping
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import anyio
from cachetools import LRUCache

from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Address
from chaser_trio.config import CrawlConfig
from chaser_trio.frontier.queued import QueuedRequest
from chaser_trio.net.timer import Timer
from chaser_trio.net.transport import HttpRequest, HttpResponse, Transport

if TYPE_CHECKING:
    from chaser_trio.downloads.part import Hash
    from chaser_trio.downloads.transfer import Transfer

T = TypeVar("T")


class Streams:
    """Those of one fetcher. `send` and `kept` are for the exchange that `run` is given."""

    def __init__(
        self, config: CrawlConfig, transport: Transport, frontier: Address[m.ToFrontier]
    ) -> None:
        self._config, self._transport, self._frontier = config, transport, frontier
        self._scopes: dict[str, anyio.CancelScope] = {}  # both by their requests' keys
        self._transfers: dict[str, Transfer] = {}

    async def run(self, queued: QueuedRequest, exchange: Callable[[], Awaitable[T]]) -> T | None:
        """None if it is recalled."""
        try:
            with anyio.CancelScope() as self._scopes[queued.key]:
                return await exchange()
        finally:
            del self._scopes[queued.key]
            if (transfer := self._transfers.pop(queued.key, None)) and transfer.unreported:
                await self._report(queued, transfer.unreported)
        return None

    def recall(self, key: str) -> None:
        """Cut it short, if it is still under way."""
        if scope := self._scopes.get(key):
            scope.cancel()

    async def send(self, queued: QueuedRequest, timer: Timer, request: HttpRequest) -> HttpResponse:
        """As the transport's `send`, but the body goes to the request's file."""
        from chaser_trio.downloads.part import Part
        from chaser_trio.downloads.transfer import Transfer

        part, report = Part(Path(queued.state.part)), partial(self._report, queued)
        settings, saved = self._config.settings, queued.state.saved
        transfer = Transfer(settings, part, saved, timer, self._hashes, report)
        self._transfers[queued.key] = transfer
        return await transfer.send(self._transport, request)

    def kept(self, queued: QueuedRequest) -> int:
        """The bytes that a failed try has left to go on from, if it added any."""
        return transfer.kept if (transfer := self._transfers.get(queued.key)) else 0

    @cached_property
    def _hashes(self) -> MutableMapping[str, "Hash"]:
        return LRUCache(self._config.settings.host_concurrency)

    async def _report(self, queued: QueuedRequest, count: int) -> None:
        await self._frontier.send(m.Receiving(queued, count, self._config.clock()))
