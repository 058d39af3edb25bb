"""The built-in transport: one host's connections.

It never holds more connections, idle or not, than the most sends that it has had at once.
"""

import time

import anyio
import attrs

from chaser_trio.net.dialer import Connection, Dialer
from chaser_trio.net.http1 import Http1Connection
from chaser_trio.net.transport import HttpRequest, HttpResponse
from chaser_trio.urls import origin_of

MAX_IDLE_SECONDS = 60  # after that, a router on the way may have forgotten the connection

Route = tuple[str, str | None]  # the origin and the proxy


@attrs.define(eq=False)
class _Held:
    route: Route
    connection: Connection
    users: int = 0
    idle_since: float = 0

    def is_in_doubt(self) -> bool:
        if self.users:
            return False
        too_old = time.monotonic() - self.idle_since > MAX_IDLE_SECONDS
        return too_old or not self.connection.wire.is_quiet()


class Pool:
    def __init__(self, dialer: Dialer, *, http2: bool) -> None:
        self._dialer, self._http2 = dialer, http2
        self._held: list[_Held] = []
        self._sends = self._most_sends = self._dialing = 0
        self._http1_origins: set[str] = set()
        # While a connection that may turn out to be HTTP/2 is opened, others wait to share it.
        self._negotiating: dict[Route, anyio.Event] = {}

    async def send(self, call: HttpRequest) -> HttpResponse:
        route = (origin_of(call.url), call.proxy)
        self._sends += 1
        self._most_sends = max(self._most_sends, self._sends)
        try:
            held = self._reuse(route, call) or await self._open(route, call)
            held.users += 1
            try:
                return await held.connection.exchange(call)
            finally:
                self._release(held)
        finally:
            self._sends -= 1

    async def aclose(self) -> None:
        while self._held:
            self._drop(self._held[-1])

    def _reuse(self, route: Route, call: HttpRequest) -> _Held | None:
        for held in self._held[::-1]:
            if not held.connection.takes_calls or held.route != route:
                continue
            if held.connection.wire.private and not call.allow_private:
                continue
            if not held.is_in_doubt():
                return held
            self._drop(held)
        return None

    async def _open(self, route: Route, call: HttpRequest) -> _Held:
        while negotiated := self._negotiating.get(route):
            await negotiated.wait()
            if held := self._reuse(route, call):
                return held
        origin = route[0]
        if not self._http2 or origin.startswith("http:") or origin in self._http1_origins:
            return await self._dial(route, call, http2=False)
        self._negotiating[route] = anyio.Event()
        try:
            held = await self._dial(route, call, http2=True)
        finally:
            self._negotiating.pop(route).set()
        if isinstance(held.connection, Http1Connection):
            self._http1_origins.add(origin)
        return held

    async def _dial(self, route: Route, call: HttpRequest, *, http2: bool) -> _Held:
        if len(self._held) + self._dialing >= self._most_sends:
            # This send uses none of them, and each other send at most one: so one is idle.
            idle = (held for held in self._held if not held.users)
            self._drop(min(idle, key=lambda held: held.idle_since))
        self._dialing += 1
        try:
            held = _Held(route, await self._dialer.dial(call, http2=http2))
        finally:
            self._dialing -= 1
        self._held.append(held)
        return held

    def _release(self, held: _Held) -> None:
        held.users -= 1
        held.idle_since = time.monotonic()
        if held.connection.failed_at_http2:
            self._http1_origins.add(held.route[0])
        if not (held.users or held.connection.takes_calls):
            self._drop(held)

    def _drop(self, held: _Held) -> None:
        held.connection.wire.close()
        if held in self._held:
            self._held.remove(held)
