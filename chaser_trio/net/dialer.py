"""Opens connections: resolves, checks the address, connects to it, tunnels, shakes hands."""

from typing import Protocol

import anyio

from chaser_trio.net.dns import Address, Resolver
from chaser_trio.net.http1 import Http1Connection
from chaser_trio.net.proxy import Proxy
from chaser_trio.net.tls import Contexts
from chaser_trio.net.transport import HttpRequest, HttpResponse
from chaser_trio.net.wire import Wire
from chaser_trio.policy.addresses import is_private
from chaser_trio.policy.faults import Fault, FetchError
from chaser_trio.urls import host_of, origin_of

SECONDS_PER_ADDRESS = 2  # the last one gets all the time that is left


class Connection(Protocol):
    wire: Wire

    @property
    def takes_calls(self) -> bool:
        """Whether one more exchange may start now."""

    @property
    def failed_at_http2(self) -> bool:
        """Whether its origin is better asked in HTTP/1.1 from now on."""

    async def exchange(self, call: HttpRequest) -> HttpResponse: ...


class Dialer:
    def __init__(self, resolver: Resolver, contexts: Contexts, *, timeout: float) -> None:
        self._resolver, self._contexts = resolver, contexts
        # Within the caller's timeout, which would blame a silent proxy on the host.
        self._proxy_seconds = timeout / 2

    async def dial(self, call: HttpRequest, *, http2: bool) -> Connection:
        """Connect to the call's origin. The server chooses the protocol, if `http2` lets it."""
        host, secure = host_of(call.url), call.url.startswith("https:")
        port = int(origin_of(call.url).rpartition(host)[2][1:] or (443 if secure else 80))
        proxy = Proxy.parse(call.proxy) if call.proxy else None
        if proxy:
            wire = await self._reach_proxy(proxy, host, allow_private=call.allow_private)
        else:
            wire = await self._reach(host, port, allow_private=call.allow_private)
        try:
            if proxy and proxy.scheme == "https":
                await self._secure_proxy(wire, proxy)
            if proxy and not (secure or proxy.is_socks):
                return Http1Connection(wire, proxy)
            if proxy:
                from chaser_trio.net.tunnel import open_tunnel

                await open_tunnel(wire, proxy, host, port)
            if secure and await wire.start_tls(self._contexts.get(http2=http2), host) == "h2":
                from chaser_trio.net.http2 import Http2Connection

                return Http2Connection(wire, host, port)
            return Http1Connection(wire)
        except BaseException:
            wire.close()
            raise

    async def _reach(self, host: str, port: int, *, allow_private: bool) -> Wire:
        addresses = await self._resolver.resolve(host)
        if not allow_private and any(address.private for address in addresses):
            raise _private(host)
        for address in addresses[:-1]:
            if wire := await _try_briefly(address, port):
                return wire
            self._resolver.demote(host, address)
        return await Wire.connect(addresses[-1].ip, port, private=addresses[-1].private)

    async def _reach_proxy(self, proxy: Proxy, host: str, *, allow_private: bool) -> Wire:
        """The proxy resolves the host, so here the host can be judged only on its face."""
        if is_private(host) and not allow_private:
            raise _private(host)
        try:
            with anyio.fail_after(self._proxy_seconds):
                wire = await self._reach(proxy.host, proxy.port, allow_private=True)
        except TimeoutError:
            raise proxy.failure(f"no connection after {self._proxy_seconds:g} s") from None
        except FetchError as error:
            raise proxy.failure(error) from None
        wire.private = is_private(host)
        return wire

    async def _secure_proxy(self, wire: Wire, proxy: Proxy) -> None:
        try:
            await wire.start_tls(self._contexts.get(http2=False), proxy.host)
        except FetchError as error:
            raise proxy.failure(error) from None


async def _try_briefly(address: Address, port: int) -> Wire | None:
    with anyio.move_on_after(SECONDS_PER_ADDRESS):
        try:
            return await Wire.connect(address.ip, port, private=address.private)
        except FetchError:
            pass
    return None


def _private(host: str) -> FetchError:
    detail = f"{host} has a private address; allow_private permits it"
    return FetchError(Fault.PRIVATE, detail, unsent=True)
