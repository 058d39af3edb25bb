"""A page's WebSockets, carried over connections from the crawl's dialer, with its guards."""

import asyncio
from contextlib import closing, suppress
from typing import Any

import wsproto
from playwright.async_api import Page, WebSocketRoute
from wsproto import events
from wsproto.utilities import ProtocolError

from chaser_trio import urls
from chaser_trio.errors import InvalidRequest
from chaser_trio.net.browser.rules import PageRules
from chaser_trio.net.dialer import Dialer
from chaser_trio.net.message import as_bytes, split_url
from chaser_trio.net.proxy import Proxy
from chaser_trio.net.transport import HttpRequest
from chaser_trio.net.tunnel import open_tunnel
from chaser_trio.net.wire import Wire
from chaser_trio.policy.faults import Fault, FetchError

_ABNORMAL = 1006  # RFC 6455, 7.4.1


class Relay:
    """The page sees its socket open at once; what it sends waits for the real handshake."""

    def __init__(self, route: WebSocketRoute, page: Page, rules: PageRules) -> None:
        self._route, self._page, self._rules = route, page, rules
        self._protocol = wsproto.WSConnection(wsproto.ConnectionType.CLIENT)
        self._outbox: asyncio.Queue[events.Event] = asyncio.Queue()
        self._accepted = asyncio.Event()
        self._pieces: list[Any] = []
        self._size = 0
        route.on_message(lambda data: self._outbox.put_nowait(events.Message[Any](data)))
        route.on_close(lambda code, reason: self._outbox.put_nowait(_closing(code, reason)))

    async def run(self, dialer: Dialer | None) -> None:
        end = events.CloseConnection(_ABNORMAL)
        if dialer and not self._rules.blocks("websocket", self._route.url):
            with suppress(FetchError, InvalidRequest, ProtocolError):
                call = await self._call()
                with closing(await _connect(dialer, call)) as wire:
                    end = await self._converse(wire, call)
        await self._route.close(code=end.code, reason=end.reason)

    async def _call(self) -> HttpRequest:
        url = self._route.url.replace("ws", "http", 1)
        fields = {"Origin": urls.origin_of(self._rules.call.url)}
        if cookies := await self._page.context.cookies(url):
            fields["Cookie"] = "; ".join(f"{it['name']}={it['value']}" for it in cookies)
        return self._rules.subrequest(url, "GET", fields, b"")

    async def _converse(self, wire: Wire, call: HttpRequest) -> events.CloseConnection:
        host, target = split_url(call.url)
        fields = as_bytes(call.headers.pairs)
        opening = events.Request(host, target, [], fields, self._route.protocols)
        await wire.send(self._protocol.send(opening))
        writer = asyncio.create_task(self._write(wire))
        try:
            while data := await wire.receive():
                self._protocol.receive_data(data)
                for event in self._protocol.events():
                    if isinstance(event, events.CloseConnection):
                        return event
                    self._take(event)
            raise FetchError(Fault.NETWORK)
        finally:
            writer.cancel()

    async def _write(self, wire: Wire) -> None:
        await self._accepted.wait()
        with suppress(FetchError, ProtocolError):  # the reader learns of it too
            while True:
                await wire.send(self._protocol.send(await self._outbox.get()))

    def _take(self, event: events.Event) -> None:
        match event:
            case events.AcceptConnection():
                self._accepted.set()
            case events.Ping():
                self._outbox.put_nowait(event.response())
            case events.Message():
                self._gather(event)
            case events.RejectConnection():
                raise FetchError(Fault.NETWORK)

    def _gather(self, piece: events.Message[Any]) -> None:
        self._pieces.append(piece.data)
        self._size += len(piece.data)
        if self._size > self._rules.call.max_body_bytes:
            raise FetchError(Fault.TOO_LARGE)
        if piece.message_finished:
            self._route.send(("" if isinstance(piece.data, str) else b"").join(self._pieces))
            self._pieces, self._size = [], 0


def _closing(code: int | None, reason: str | None) -> events.CloseConnection:
    return events.CloseConnection(code or 1000, reason)


async def _connect(dialer: Dialer, call: HttpRequest) -> Wire:
    wire = (await dialer.dial(call, http2=False)).wire
    proxy = Proxy.parse(call.proxy) if call.proxy else None
    if proxy and not proxy.is_socks and call.url.startswith("http:"):
        # The dialer would have the proxy forward a request, and few proxies forward an upgrade.
        target = urls.parse(call.url)
        try:
            await open_tunnel(wire, proxy, target.hostname, int(target.port or 80))
        except BaseException:
            wire.close()
            raise
    return wire
