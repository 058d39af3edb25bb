"""What one crawl's transports share: TLS contexts, DNS, bandwidth, the cache and the browser."""

from contextlib import AsyncExitStack
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Self, cast

from msgspec import Struct

from chaser_trio.errors import SettingsError
from chaser_trio.net.bandwidth import Bandwidth
from chaser_trio.net.browser.pool import BrowserPool
from chaser_trio.net.builtin.connect import Connector
from chaser_trio.net.builtin.pool import Pool
from chaser_trio.net.sockets.dns import DnsResolver, Lookup, system_lookup
from chaser_trio.net.sockets.tls import Contexts
from chaser_trio.net.transport import HttpRequest, HttpResponse, HttpxTransport, Sender, Transport
from chaser_trio.settings.fields import Settings

if TYPE_CHECKING:
    from chaser_trio.net.browser.transport import Browser
    from chaser_trio.net.cache.transport import Cache


class Network:
    """Enter it in the crawl's own task, then take one `transport()` for each host's fetcher.

    `transport` is an httpx async transport, or any `Sender`. It is never closed.
    """

    def __init__(
        self,
        settings: Settings,
        *,
        transport: HttpxTransport | Sender | None = None,
        browser: BrowserPool | None = None,
        lookup: Lookup = system_lookup,
    ) -> None:
        self._settings = settings
        self._given = None if transport is None else _adapted(transport)
        self._browser_pool = browser
        self._contexts = Contexts(settings.verify)
        self._lookup = lookup
        self._resolver = DnsResolver(lookup)
        self._connector = Connector(self._resolver, self._contexts, timeout=settings.timeout)
        self._bandwidth: Bandwidth | None = None
        self._cache: Cache | None = None
        self._browser: Browser | None = None
        self._exits = AsyncExitStack()

    async def __aenter__(self) -> Self:
        settings = self._settings
        if isinstance(settings.verify, Path):
            self._contexts.get(http2=settings.http2)  # a bad file is refused before the crawl
        if settings.max_bytes_per_second:
            self._bandwidth = Bandwidth(settings.max_bytes_per_second)
        async with AsyncExitStack() as exits:
            if settings.cache_dir:
                from chaser_trio.net.cache.transport import Cache

                self._cache = Cache(
                    settings.cache_dir,
                    settings.cache_mode,
                    revalidate=settings.recrawl,
                    max_bytes=settings.max_cache_bytes,
                )
                await exits.enter_async_context(self._cache)
            if settings.has_browser:
                from chaser_trio.net.browser.transport import Browser

                # The browser's thread gets a connector of its own.
                connector = None if self._given else self._new_connector()
                self._browser = Browser(settings, pool=self._browser_pool, connector=connector)
                await exits.enter_async_context(self._browser)
            self._exits = exits.pop_all()
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> bool | None:
        return await self._exits.__aexit__(kind, error, traceback)

    def transport(self) -> Transport:
        """A transport that owns its own connections, and that its taker must close."""
        transport = self._given or self._new_pool()
        if self._bandwidth:
            transport = self._bandwidth.wrap(transport)
        if self._browser:
            transport = _WithBrowser(transport, self._browser)
        transport = _Checked(transport)
        return self._cache.wrap(transport) if self._cache else transport

    def _new_pool(self) -> Transport:
        if self._settings.http_client == "httpx":
            from chaser_trio.net.httpx_client.pool import HttpxPool

            return HttpxPool(self._settings, self._resolver, self._contexts)
        return Pool(self._connector, http2=self._settings.http2)

    def _new_connector(self) -> Connector:
        resolver, contexts = DnsResolver(self._lookup), Contexts(self._settings.verify)
        return Connector(resolver, contexts, timeout=self._settings.timeout)


def _adapted(transport: HttpxTransport | Sender) -> Transport:
    """Judged by its methods, since importing httpx to ask would slow the start."""
    if hasattr(transport, "handle_async_request"):
        from chaser_trio.net.httpx_client.transport import HttpxAdapter

        return HttpxAdapter(cast(HttpxTransport, transport))
    # An httpx client has a `send` too, but for its own requests.
    if hasattr(transport, "send") and not hasattr(transport, "build_request"):
        return _Shared(transport)
    kind = type(transport).__name__
    raise SettingsError(f"transport must be an httpx async transport or a FakeWeb, not {kind}")


class _Shared(Struct, frozen=True):
    """All hosts share it, so no host's fetcher may close it."""

    _inner: Sender

    async def send(self, request: HttpRequest) -> HttpResponse:
        return await self._inner.send(request)

    async def aclose(self) -> None:
        pass


class _WithBrowser(Struct, frozen=True):
    _plain: Transport
    _browser: "Browser"

    async def send(self, request: HttpRequest) -> HttpResponse:
        if request.browser is None:
            return await self._plain.send(request)
        return await self._browser.send(request, self._plain)

    async def aclose(self) -> None:
        await self._plain.aclose()


class _Checked(Struct, frozen=True):
    _inner: Transport

    async def send(self, request: HttpRequest) -> HttpResponse:
        response = await self._inner.send(request)
        if request.check:
            await request.check(response)
        return response

    async def aclose(self) -> None:
        await self._inner.aclose()
