"""The frontier's live fetchers, one for each host that it is working on or lately worked on."""

from collections import OrderedDict
from collections.abc import Awaitable, Callable
from typing import Self

import anyio
import attrs
from anyio.abc import TaskGroup

from chaser_trio.actors.channels import Receiver, Sender
from chaser_trio.actors.messages import Lease, Page
from chaser_trio.config import CrawlConfig

RunFetcher = Callable[[Receiver[Lease], Sender[Page]], Awaitable[None]]

IDLE_CONNECTIONS = 256  # kept open beyond `concurrency`


@attrs.define
class _Member:
    leases: Sender[Lease]
    busy: int = 0
    connections: int = 0  # a fetcher keeps no more than it has needed at once


class FetcherPool:
    """A lease channel holds `host_concurrency` leases, the most ever out, so `hand` never waits."""

    def __init__(
        self, config: CrawlConfig, group: TaskGroup, fetcher: RunFetcher, pages: Sender[Page]
    ) -> None:
        self._capacity = config.settings.host_concurrency
        self._spare_connections = config.settings.concurrency + IDLE_CONNECTIONS
        self._group, self._fetcher, self._pages = group, fetcher, pages
        self._members: dict[str, _Member] = {}
        self._idle: OrderedDict[str, None] = OrderedDict()
        self._scopes: set[anyio.CancelScope] = set()
        self._dismissed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.dismiss(at_once=False)

    def hand(self, lease: Lease) -> None:
        host = lease.queued.host
        member = self._members.get(host) or self._hire(host)
        self._idle.pop(host, None)
        member.busy += 1
        if member.busy > member.connections:
            member.connections += 1
            self._spare_connections -= 1
        while self._spare_connections < 0 and self._idle:
            self._retire(self._idle.popitem(last=False)[0])
        member.leases.send_nowait(lease)

    def took_back(self, lease: Lease) -> None:
        host = lease.queued.host
        self._members[host].busy -= 1
        if not self._members[host].busy:
            self._idle[host] = None

    def dismiss(self, *, at_once: bool) -> None:
        """Each fetcher ends after its requests in hand; when all have, `pages` is closed."""
        if not self._dismissed:
            self._dismissed = True
            self._pages.close()
            for member in self._members.values():
                member.leases.close()
        if at_once:
            for scope in self._scopes:
                scope.cancel()

    def _hire(self, host: str) -> _Member:
        sender, leases = anyio.create_memory_object_stream[Lease](self._capacity)
        scope = anyio.CancelScope()
        self._scopes.add(scope)
        self._group.start_soon(self._work, scope, leases, self._pages.clone(), name=host)
        member = self._members[host] = _Member(sender)
        return member

    async def _work(
        self, scope: anyio.CancelScope, leases: Receiver[Lease], pages: Sender[Page]
    ) -> None:
        with leases, pages, scope:
            await self._fetcher(leases, pages)
        self._scopes.remove(scope)

    def _retire(self, host: str) -> None:
        member = self._members.pop(host)
        member.leases.close()
        self._spare_connections += member.connections
