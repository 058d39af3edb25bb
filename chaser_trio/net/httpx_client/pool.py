"""`http_client="httpx"`: one host's connections, each in an httpx transport of its own.

A connection carries one request at a time, and is closed unless that ends cleanly. httpx never
cancels an HTTP/2 stream, so on a shared connection a body that was given up would go on arriving.
"""

import httpx
from msgspec import Struct

from chaser_trio.net.httpx_client.faults import translated
from chaser_trio.net.httpx_client.tracker import Tracker
from chaser_trio.net.httpx_client.transport import exchange, httpx_request
from chaser_trio.net.sockets.dns import DnsResolver, IpAddress, private_address
from chaser_trio.net.sockets.proxy import Proxy
from chaser_trio.net.sockets.tls import Contexts
from chaser_trio.net.transport import HttpRequest, HttpResponse
from chaser_trio.policy.addresses import is_private
from chaser_trio.policy.faults import Fault, FetchError
from chaser_trio.runtime.tasks import cleanup_scope
from chaser_trio.settings.fields import Settings
from chaser_trio.urls import host_of, origin_of

ATTEMPT_SECONDS = 2  # to connect to one address, while there is another to try
MAX_IDLE_SECONDS = 60


class _Route(Struct, frozen=True):
    origin: str
    proxy: Proxy | None = None
    address: IpAddress | None = None  # None behind a proxy, which resolves the name itself

    @property
    def is_secure(self) -> bool:
        return self.origin.startswith("https:")

    @property
    def forwarder(self) -> Proxy | None:
        return None if self.is_secure or not self.proxy or self.proxy.is_socks else self.proxy


class HttpxPool:
    """A `Transport` that holds no more connections than the most sends that it has had at once."""

    def __init__(self, settings: Settings, resolver: DnsResolver, contexts: Contexts) -> None:
        self._settings, self._resolver, self._contexts = settings, resolver, contexts
        self._idle: list[tuple[_Route, httpx.AsyncHTTPTransport]] = []  # the longest idle first

    async def send(self, request: HttpRequest) -> HttpResponse:
        """httpx is given an address that was checked, and never the name to resolve."""
        host, origin = host_of(request.url), origin_of(request.url)
        if request.proxy:
            if is_private(host) and not request.allow_private:
                raise private_address(host)
            route = _Route(origin, Proxy.parse(request.proxy))
            return await self._send(request, route, self._settings.timeout / 2)
        *others, last = addresses = await self._resolver.resolve(host)
        if not request.allow_private and any(address.private for address in addresses):
            raise private_address(host)
        for address in others:
            try:
                return await self._send(request, _Route(origin, address=address), ATTEMPT_SECONDS)
            except FetchError as error:
                if error.fault is not Fault.CONNECT:
                    raise
                self._resolver.demote(host, address)
        return await self._send(request, _Route(origin, address=last), None)

    async def aclose(self) -> None:
        """Close every connection."""
        while self._idle:
            await _close(self._idle.pop()[1])

    async def _send(
        self, request: HttpRequest, route: _Route, connect_seconds: float | None
    ) -> HttpResponse:
        host, tracker = host_of(request.url), Tracker(request, route.proxy, connect_seconds)
        with translated(tracker.judge):
            outgoing = httpx_request(request, address=route.address.ip if route.address else None)
            outgoing.extensions.update(trace=tracker.trace, timeout={"connect": connect_seconds})
            if route.address:
                outgoing.extensions["sni_hostname"] = host.strip("[]").removesuffix(".")
            transport, is_reusable = await self._take(route), False
            try:
                body, version = await exchange(transport, outgoing, request, route.forwarder)
                private = route.address.private if route.address else is_private(host)
                response = body.response(version, private=private)
                # Some proxies hang up after every response without a word.
                promise = response.headers.get("connection", "").lower()
                is_reusable = body.wanted and (not route.forwarder or "keep-alive" in promise)
                return response
            finally:
                if is_reusable:
                    self._idle.append((route, transport))
                else:
                    await _close(transport, tracker)

    async def _take(self, route: _Route) -> httpx.AsyncHTTPTransport:
        for index in reversed(range(len(self._idle))):
            if self._idle[index][0] == route:
                return self._idle.pop(index)[1]
        if self._idle:
            await _close(self._idle.pop(0)[1])
        http2 = self._settings.http2 and route.is_secure
        return httpx.AsyncHTTPTransport(
            verify=self._contexts.get(http2=http2),
            http2=http2,
            proxy=self._httpx_proxy(route.proxy) if route.proxy else None,
            limits=httpx.Limits(max_connections=1, keepalive_expiry=MAX_IDLE_SECONDS),
        )

    def _httpx_proxy(self, proxy: Proxy) -> httpx.Proxy:
        url = httpx.URL(scheme=proxy.scheme, host=proxy.host, port=proxy.port)
        if proxy.is_socks and proxy.credentials:
            user, password = (each.decode(errors="replace") for each in proxy.credentials)
            return httpx.Proxy(url, auth=(user, password))
        context = self._contexts.get(http2=False) if proxy.scheme == "https" else None
        return httpx.Proxy(url, headers=proxy.fields, ssl_context=context)


async def _close(transport: httpx.AsyncHTTPTransport, tracker: Tracker | None = None) -> None:
    with cleanup_scope():
        await transport.aclose()
        if tracker and tracker.opened:  # httpx forgets a socket whose handshake did not end
            await tracker.opened.aclose()
