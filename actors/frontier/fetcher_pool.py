"""The frontier's live fetchers, one for each host that it is working on or lately worked on.

A fetcher's channel holds `host_concurrency` leases, the most that are ever out, and one recall, so
handing one over never waits.
"""

from collections import OrderedDict
from collections.abc import Callable, Coroutine
from itertools import islice
from typing import Self

import anyio
from anyio.abc import TaskGroup
from msgspec import Struct

from chaser_trio.actors.channels import Receiver, Sender
from chaser_trio.actors.messages import Lease, Recall
from chaser_trio.config import CrawlConfig
from chaser_trio.frontier.queued import QueuedRequest

RunFetcher = Callable[[Receiver[Lease | Recall]], Coroutine[None, None, None]]

EXPECTED_SECONDS = 5  # for a page to be parsed, and its links to come back


class _Fetcher(Struct):
    leases: Sender[Lease | Recall]
    busy: int = 0
    connections: int = 0  # a fetcher keeps no more than it has needed at once
    gap: float = 0  # that its host is owed after the last request


class FetcherPool:
    """Starts fetchers in `group`, and ends idle ones when there are too many connections."""

    def __init__(self, config: CrawlConfig, group: TaskGroup, run_fetcher: RunFetcher) -> None:
        self._config = config
        self._spare_connections = config.settings.concurrency + config.bounds.idle_connections
        self._group, self._run_fetcher = group, run_fetcher
        self._fetchers: dict[str, _Fetcher] = {}
        self._idle: OrderedDict[str, float] = OrderedDict()  # until when each is expected back
        self._scopes: set[anyio.CancelScope] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()
        for fetcher in self._fetchers.values():
            fetcher.leases.close()

    def hand(self, lease: Lease) -> None:
        """Give the lease to its host's fetcher, which is started if need be."""
        host = lease.queued.host
        fetcher = self._fetchers.get(host) or self._start(host)
        self._idle.pop(host, None)
        fetcher.busy += 1
        if fetcher.busy > fetcher.connections:
            fetcher.connections += 1
            self._spare_connections -= 1
        while self._spare_connections < 0 and self._idle:
            self._retire(self._least_needed())
        fetcher.leases.send_nowait(lease)

    def take_back(self, lease: Lease) -> None:
        """Its result has come."""
        host = lease.queued.host
        self._fetchers[host].busy -= 1
        if not self._fetchers[host].busy:
            gap = self._fetchers[host].gap = self._config.politeness.gap(lease.throttle)
            self._idle[host] = self._config.clock() + gap + EXPECTED_SECONDS

    def recall(self, queued: QueuedRequest) -> None:
        """Have a stream cut short, if the channel is empty; or else at its next report."""
        fetcher = self._fetchers.get(queued.host)
        if fetcher and not fetcher.leases.statistics().current_buffer_used:
            fetcher.leases.send_nowait(Recall(queued.key))

    def expected_hosts(self, most: int) -> int:
        """How many hosts have just gone idle, and so may soon have another request due."""
        now, latest = self._config.clock(), islice(reversed(self._idle.values()), most)
        return sum(until > now for until in latest)

    def cancel(self) -> None:
        """End every fetcher, without results for the leases that it has."""
        for scope in self._scopes:
            scope.cancel()

    def _start(self, host: str) -> _Fetcher:
        sender, leases = anyio.create_memory_object_stream[Lease | Recall](
            self._config.settings.host_concurrency + 1
        )
        scope = anyio.CancelScope()
        self._scopes.add(scope)
        self._group.start_soon(self._run, scope, leases, name=host)
        fetcher = self._fetchers[host] = _Fetcher(sender)
        return fetcher

    async def _run(self, scope: anyio.CancelScope, leases: Receiver[Lease | Recall]) -> None:
        with leases, scope:
            await self._run_fetcher(leases)
        self._scopes.remove(scope)

    def _least_needed(self) -> str:
        """The longest idle; but of hosts that take turns at a delay, that is the next one due."""
        oldest, newest = next(iter(self._idle)), next(reversed(self._idle))
        is_expected = self._idle[oldest] > self._config.clock()
        return newest if is_expected and self._fetchers[newest].gap else oldest

    def _retire(self, host: str) -> None:
        del self._idle[host]
        fetcher = self._fetchers.pop(host)
        fetcher.leases.close()
        self._spare_connections += fetcher.connections
