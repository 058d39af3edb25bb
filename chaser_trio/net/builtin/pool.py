"""The built-in transport: one host's connections.

It never holds more connections, idle or not, than the most sends that it has had at once. No
request queues behind another, which would use up its time: it gets room, or a new connection.
"""

import time

import anyio
from msgspec import Struct, field

from chaser_trio.net.builtin.connect import Connection, Connector
from chaser_trio.net.sockets.descriptors import OutOfDescriptors
from chaser_trio.net.sockets.origin import OriginProfile
from chaser_trio.net.transport import HttpRequest, HttpResponse
from chaser_trio.urls import origin_of

MAX_IDLE_SECONDS = 60  # after that, a router on the way may have forgotten the connection

Route = tuple[str, str | None]  # the origin and the proxy


class _Pooled(Struct, eq=False):
    route: Route
    connection: Connection
    users: int = 0
    idle_since: float = 0

    def survived_idling(self) -> bool:
        if self.connection.stream.closed or time.monotonic() - self.idle_since > MAX_IDLE_SECONDS:
            return False
        self.connection.poll()
        return self.connection.takes_requests


class _Opening(Struct):
    """A connection on its way, which `room` more requests may wait to share."""

    room: int
    lacked_descriptor: bool = False
    done: anyio.Event = field(default_factory=anyio.Event)


class Pool:
    """A `Transport` that reuses its connections."""

    def __init__(self, connector: Connector, *, http2: bool) -> None:
        self._connector, self._sockets, self._http2 = connector, connector.sockets, http2
        self._pooled: list[_Pooled] = []  # the latest to fall idle last, and busy ones first
        self._sends = self._most_sends = self._connecting = 0
        self._profiles: dict[str, OriginProfile] = {}
        self._openings: dict[Route, _Opening] = {}

    async def send(self, request: HttpRequest) -> HttpResponse:
        """Fetch over a connection that has room, or else a new one."""
        route = (origin_of(request.url), request.proxy)
        self._sends += 1
        self._most_sends = max(self._most_sends, self._sends)
        try:
            pooled = self._reuse(route, request) or await self._open(route, request)
            pooled.users += 1
            self._sockets.mark_busy(pooled.connection.stream)
            try:
                return await pooled.connection.exchange(request)
            finally:
                self._release(pooled)
        finally:
            self._sends -= 1

    async def aclose(self) -> None:
        """Close every connection."""
        while self._pooled:
            self._drop(self._pooled[-1])

    def _reuse(self, route: Route, request: HttpRequest) -> _Pooled | None:
        for pooled in self._pooled[::-1]:
            connection = pooled.connection
            if pooled.route != route or (connection.stream.private and not request.allow_private):
                continue
            if not (pooled.users or pooled.survived_idling()):
                self._drop(pooled)
            elif connection.takes_requests:
                self._pooled.remove(pooled)
                self._pooled.insert(0, pooled)
                return pooled
        return None

    async def _open(self, route: Route, request: HttpRequest) -> _Pooled:
        while (opening := self._openings.get(route)) and opening.room > 0:
            opening.room -= 1
            await opening.done.wait()
            if pooled := self._reuse(route, request):
                return pooled
            if opening.lacked_descriptor:  # to wait in turn would end in a timeout
                raise OutOfDescriptors
        fresh = OriginProfile(http2=self._http2 and route[0].startswith("https:"))
        profile = self._profiles.setdefault(route[0], fresh)
        opening = self._openings[route] = _Opening(profile.capacity - 1)
        try:
            return await self._connect(route, request, profile)
        except OutOfDescriptors:
            opening.lacked_descriptor = True
            raise
        finally:
            if self._openings.get(route) is opening:
                del self._openings[route]
            opening.done.set()

    async def _connect(self, route: Route, request: HttpRequest, profile: OriginProfile) -> _Pooled:
        if len(self._pooled) + self._connecting >= self._most_sends:
            # This send uses none of them, and each other send at most one: so one is idle.
            idle = (pooled for pooled in self._pooled if not pooled.users)
            self._drop(min(idle, key=lambda pooled: pooled.idle_since))
        self._connecting += 1
        try:
            pooled = _Pooled(route, await self._connector.connect(request, profile))
        finally:
            self._connecting -= 1
        self._pooled.append(pooled)
        return pooled

    def _release(self, pooled: _Pooled) -> None:
        pooled.users -= 1
        if pooled.users:
            return
        if pooled.connection.takes_requests:
            pooled.idle_since = time.monotonic()
            self._pooled.remove(pooled)
            self._pooled.append(pooled)
            self._sockets.mark_idle(pooled.connection.stream)
        else:
            self._drop(pooled)

    def _drop(self, pooled: _Pooled) -> None:
        self._sockets.close(pooled.connection.stream)
        if pooled in self._pooled:
            self._pooled.remove(pooled)
