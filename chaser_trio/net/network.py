"""What the transports of one crawl share: TLS contexts, DNS answers, the cache and the browser."""

from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import attrs

from chaser_trio.errors import SettingsError
from chaser_trio.net.browser.pool import BrowserPool
from chaser_trio.net.dialer import Dialer
from chaser_trio.net.dns import Lookup, Resolver, system_lookup
from chaser_trio.net.pool import Pool
from chaser_trio.net.tls import Contexts
from chaser_trio.net.transport import HttpRequest, HttpResponse, Transport
from chaser_trio.settings import Settings

if TYPE_CHECKING:
    from chaser_trio.net.browser.transport import Browser
    from chaser_trio.net.cache.transport import Cache


class Network:
    """Enter it in the crawl's own task, then take one `transport()` for each host's fetcher.

    `transport` is an httpx async transport, or anything with the seam's `send`. It is never closed.
    """

    def __init__(
        self,
        settings: Settings,
        *,
        transport: Any = None,
        browser: BrowserPool | None = None,
        lookup: Lookup = system_lookup,
    ) -> None:
        self._settings = settings
        self._given = None if transport is None else _adapted(transport)
        self._browser_pool = browser
        self._contexts = Contexts(settings.verify)
        self._lookup = lookup
        self._dialer = self._new_dialer(self._contexts)
        self._cache: Cache | None = None
        self._browser: Browser | None = None
        self._exits = AsyncExitStack()

    async def __aenter__(self) -> Self:
        settings = self._settings
        if isinstance(settings.verify, Path):
            self._contexts.get(http2=settings.http2)  # a bad file is refused before the crawl
        async with AsyncExitStack() as exits:
            if settings.cache_dir:
                from chaser_trio.net.cache.transport import Cache

                self._cache = Cache(settings.cache_dir, settings.cache_mode)
                await exits.enter_async_context(self._cache)
            if settings.browser:
                from chaser_trio.net.browser.transport import Browser

                # The browser's thread gets a dialer of its own.
                dialer = None if self._given else self._new_dialer(Contexts(settings.verify))
                self._browser = Browser(settings, pool=self._browser_pool, dialer=dialer)
                await exits.enter_async_context(self._browser)
            self._exits = exits.pop_all()
        return self

    async def __aexit__(self, *error: Any) -> bool | None:
        return await self._exits.__aexit__(*error)

    def transport(self) -> Transport:
        """A transport that owns its own connections, and that its taker must close."""
        transport = self._given or Pool(self._dialer, http2=self._settings.http2)
        if self._browser:
            transport = _WithBrowser(transport, self._browser)
        return self._cache.wrap(transport) if self._cache else transport

    def _new_dialer(self, contexts: Contexts) -> Dialer:
        return Dialer(Resolver(self._lookup), contexts, timeout=self._settings.timeout)


def _adapted(transport: Any) -> Transport:
    if hasattr(transport, "handle_async_request"):
        from chaser_trio.net.foreign import ForeignTransport

        return ForeignTransport(transport)
    # An httpx client has a `send` too, but for its own requests.
    if hasattr(transport, "send") and not hasattr(transport, "build_request"):
        return _Borrowed(transport)
    kind = type(transport).__name__
    raise SettingsError(f"transport must be an httpx async transport or a FakeWeb, not {kind}")


@attrs.frozen
class _Borrowed:
    """All hosts share it, so no host's fetcher may close it."""

    _inner: Transport

    async def send(self, call: HttpRequest) -> HttpResponse:
        return await self._inner.send(call)

    async def aclose(self) -> None:
        pass


@attrs.frozen
class _WithBrowser:
    _plain: Transport
    _browser: "Browser"

    async def send(self, call: HttpRequest) -> HttpResponse:
        if call.browser is None:
            return await self._plain.send(call)
        return await self._browser.send(call, self._plain)

    async def aclose(self) -> None:
        await self._plain.aclose()
