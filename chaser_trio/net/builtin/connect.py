"""Opens connections: resolves, checks the addresses, connects, tunnels and starts TLS.

A connection goes only to an address that was checked. That rules out `anyio.connect_tcp`, which
resolves the name itself, so Happy Eyeballs (RFC 8305) is done here.
"""

import socket
from collections.abc import Sequence
from typing import Protocol

import anyio

from chaser_trio.net.http1.connection import Http1Connection
from chaser_trio.net.sockets.descriptors import OutOfDescriptors, Sockets, is_exhaustion
from chaser_trio.net.sockets.dns import DnsResolver, IpAddress, private_address
from chaser_trio.net.sockets.origin import OriginProfile
from chaser_trio.net.sockets.proxy import Proxy
from chaser_trio.net.sockets.stream import Stream, cannot_connect
from chaser_trio.net.sockets.tls import Contexts
from chaser_trio.net.transport import HttpRequest, HttpResponse
from chaser_trio.policy.addresses import is_private
from chaser_trio.policy.faults import FetchError
from chaser_trio.runtime.tasks import nursery
from chaser_trio.urls import host_of, origin_of

ATTEMPT_DELAY_SECONDS = 0.25  # RFC 8305, 5
MAX_DESCRIPTOR_WAIT_SECONDS = 1


class Connection(Protocol):
    """An HTTP connection, of either version."""

    stream: Stream

    @property
    def takes_requests(self) -> bool:
        """Whether one more exchange may start now."""

    def poll(self) -> None:
        """Take in what the server did while the connection was idle."""

    async def exchange(self, request: HttpRequest) -> HttpResponse:
        """Send the request and read its response, or raise `FetchError`."""


class Connector:
    """Opens the connections of all hosts, on one event loop."""

    def __init__(self, resolver: DnsResolver, contexts: Contexts, *, timeout: float) -> None:
        self._resolver, self._contexts = resolver, contexts
        # Both lie within the caller's timeout, which would blame the wait on the host.
        self._proxy_seconds = timeout / 2
        self._descriptor_seconds = min(timeout / 10, MAX_DESCRIPTOR_WAIT_SECONDS)
        self.sockets = Sockets(max_wait=self._descriptor_seconds)

    async def connect(self, request: HttpRequest, profile: OriginProfile) -> Connection:
        """Connect to the request's origin. The server picks the protocol if `profile` lets it."""
        host, secure = host_of(request.url), request.url.startswith("https:")
        port = int(origin_of(request.url).rpartition(host)[2][1:] or (443 if secure else 80))
        proxy = Proxy.parse(request.proxy) if request.proxy else None
        if proxy:
            stream = await self._reach_proxy(proxy, host, allow_private=request.allow_private)
        else:
            stream = await self._reach(host, port, allow_private=request.allow_private)
        try:
            if proxy and proxy.scheme == "https":
                await self._secure_proxy(stream, proxy)
            if proxy and not (secure or proxy.is_socks):
                return Http1Connection(stream, proxy)
            if proxy:
                from chaser_trio.net.builtin.tunnel import open_tunnel

                await open_tunnel(stream, proxy, host, port)
            if secure:
                return await self._negotiate(stream, host, profile)
            return Http1Connection(stream)
        except BaseException as error:
            stream.close()
            if is_exhaustion(error):  # in loading a module, or the trusted certificates
                raise OutOfDescriptors from None
            raise

    async def _negotiate(self, stream: Stream, host: str, profile: OriginProfile) -> Connection:
        if await stream.start_tls(self._contexts.get(http2=profile.http2), host) == "h2":
            from chaser_trio.net.http2.connection import Http2Connection

            return await Http2Connection.open(stream, profile)
        profile.http2 = False
        return Http1Connection(stream)

    async def _reach(self, host: str, port: int, *, allow_private: bool) -> Stream:
        addresses = await self._resolve(host)
        if not allow_private and any(address.private for address in addresses):
            raise private_address(host)
        if len(addresses) == 1:
            return await self._attempt(addresses[0], port)
        winner, stream = await self._race(addresses, port)
        for address in addresses[: addresses.index(winner)]:
            self._resolver.demote(host, address)
        return stream

    async def _resolve(self, host: str) -> Sequence[IpAddress]:
        deadline = anyio.current_time() + self._descriptor_seconds
        while True:
            try:
                return await self._resolver.resolve(host)
            except OutOfDescriptors:
                await self.sockets.make_room(deadline)

    async def _race(self, addresses: Sequence[IpAddress], port: int) -> tuple[IpAddress, Stream]:
        """Start an attempt when the last has failed or is slow, and keep the first to connect."""
        connected: list[tuple[IpAddress, Stream]] = []
        errors: list[FetchError] = []

        async def attempt(address: IpAddress, failed: anyio.Event) -> None:
            try:
                connected.append((address, await self._attempt(address, port)))
                group.cancel_scope.cancel()
            except FetchError as error:
                errors.append(error)
                failed.set()

        try:
            async with nursery() as group:
                for address in addresses:
                    group.start_soon(attempt, address, failed := anyio.Event())
                    with anyio.move_on_after(ATTEMPT_DELAY_SECONDS):
                        await failed.wait()
            if connected:
                return connected.pop(0)
        finally:
            for _, stream in connected:
                stream.close()
        # An address that could not be tried may be the one that works.
        raise next((it for it in errors if isinstance(it, OutOfDescriptors)), errors[-1])

    async def _attempt(self, address: IpAddress, port: int) -> Stream:
        family = socket.AF_INET6 if ":" in address.ip else socket.AF_INET
        try:
            stream = await self.sockets.open(family, private=address.private)
        except OSError as error:
            raise cannot_connect(address.ip, port, error) from None
        try:
            await stream.connect(address.ip, port)
        except BaseException:
            stream.close()
            raise
        return stream

    async def _reach_proxy(self, proxy: Proxy, host: str, *, allow_private: bool) -> Stream:
        """The proxy resolves the host, so here the host can be judged only on its face."""
        if is_private(host) and not allow_private:
            raise private_address(host)
        try:
            with anyio.fail_after(self._proxy_seconds):
                stream = await self._reach(proxy.host, proxy.port, allow_private=True)
        except TimeoutError:
            raise proxy.failure(f"no connection after {self._proxy_seconds:g} s") from None
        except OutOfDescriptors:
            raise
        except FetchError as error:
            raise proxy.failure(error) from None
        stream.private = is_private(host)
        return stream

    async def _secure_proxy(self, stream: Stream, proxy: Proxy) -> None:
        try:
            await stream.start_tls(self._contexts.get(http2=False), proxy.host)
        except FetchError as error:
            raise proxy.failure(error) from None
