"""A page's WebSockets, carried over connections from the crawl's connector, with its guards."""

import asyncio
from contextlib import closing, suppress

import wsproto
from playwright.async_api import Page, WebSocketRoute
from wsproto import events
from wsproto.utilities import ProtocolError

from chaser_trio import urls
from chaser_trio.errors import InvalidRequest
from chaser_trio.net.browser.rules import PageRules
from chaser_trio.net.builtin.connect import Connector
from chaser_trio.net.builtin.tunnel import open_tunnel
from chaser_trio.net.message import as_bytes, split_url
from chaser_trio.net.sockets.origin import OriginProfile
from chaser_trio.net.sockets.proxy import Proxy
from chaser_trio.net.sockets.stream import Stream
from chaser_trio.net.transport import HttpRequest
from chaser_trio.policy.faults import Fault, FetchError

MAX_WAITING_MESSAGES = 10_000  # then the socket is closed

_ABNORMAL = 1006  # RFC 6455, 7.4.1
_POLICY_VIOLATION = 1008


class Relay:
    """The page sees its socket open at once; what it sends waits for the real handshake."""

    def __init__(self, route: WebSocketRoute, page: Page, rules: PageRules) -> None:
        self._route, self._page, self._rules = route, page, rules
        self._protocol = wsproto.WSConnection(wsproto.ConnectionType.CLIENT)
        self._outbox: asyncio.Queue[events.Event] = asyncio.Queue()
        self._accepted = asyncio.Event()
        self._message = bytearray()
        route.on_message(lambda data: self._post(_message(data)))
        route.on_close(lambda code, reason: self._post(_closing(code, reason)))

    async def run(self, connector: Connector | None) -> None:
        """Relay until either side closes. Without a connector, the socket is closed at once."""
        end = events.CloseConnection(_ABNORMAL)
        if connector and not self._rules.blocks("websocket", self._route.url):
            with suppress(FetchError, InvalidRequest, ProtocolError):
                request = await self._request()
                with closing(await _connect(connector, request)) as stream:
                    end = await self._exchange(stream, request)
        await self._route.close(code=end.code, reason=end.reason)

    def _post(self, event: events.Event) -> None:
        if (waiting := self._outbox.qsize()) < MAX_WAITING_MESSAGES:
            self._outbox.put_nowait(event)
        elif waiting == MAX_WAITING_MESSAGES:
            self._outbox.put_nowait(_closing(_POLICY_VIOLATION, "too many messages"))

    async def _request(self) -> HttpRequest:
        url = self._route.url.replace("ws", "http", 1)
        fields = {"Origin": urls.origin_of(self._rules.request.url)}
        if cookies := await self._page.context.cookies(url):
            fields["Cookie"] = "; ".join(f"{it['name']}={it['value']}" for it in cookies)
        return self._rules.subrequest(url, "GET", fields, b"")

    async def _exchange(self, stream: Stream, request: HttpRequest) -> events.CloseConnection:
        host, target = split_url(request.url)
        fields = as_bytes(request.headers.pairs)
        opening = events.Request(host, target, [], fields, self._route.protocols)
        stream.write(self._protocol.send(opening))
        writer = asyncio.create_task(self._write(stream))
        try:
            while data := await stream.receive():
                self._protocol.receive_data(data)
                for event in self._protocol.events():
                    if isinstance(event, events.CloseConnection):
                        return event
                    self._take(event)
            raise FetchError(Fault.NETWORK)
        finally:
            writer.cancel()

    async def _write(self, stream: Stream) -> None:
        await self._accepted.wait()
        with suppress(FetchError, ProtocolError):  # the reader learns of it too
            while True:
                stream.write(self._protocol.send(await self._outbox.get()))
                await stream.flush()

    def _take(self, event: events.Event) -> None:
        match event:
            case events.AcceptConnection():
                self._accepted.set()
            case events.Ping():
                self._post(event.response())
            case events.TextMessage() | events.BytesMessage():
                self._gather(event)
            case events.RejectConnection():
                raise FetchError(Fault.NETWORK)

    def _gather(self, piece: events.TextMessage | events.BytesMessage) -> None:
        data = piece.data
        self._message += data.encode() if isinstance(data, str) else data
        if len(self._message) > self._rules.request.max_body_bytes:
            raise FetchError(Fault.TOO_LARGE)
        if piece.message_finished:
            whole, self._message = self._message, bytearray()
            self._route.send(whole.decode() if isinstance(data, str) else bytes(whole))


def _message(data: str | bytes) -> events.Event:
    return events.TextMessage(data) if isinstance(data, str) else events.BytesMessage(data)


def _closing(code: int | None, reason: str | None) -> events.CloseConnection:
    return events.CloseConnection(code or 1000, reason)


async def _connect(connector: Connector, request: HttpRequest) -> Stream:
    stream = (await connector.connect(request, OriginProfile(http2=False))).stream
    proxy = Proxy.parse(request.proxy) if request.proxy else None
    if proxy and not proxy.is_socks and request.url.startswith("http:"):
        # The connector would have the proxy forward a request, and few proxies forward an upgrade.
        target = urls.parse(request.url)
        try:
            await open_tunnel(stream, proxy, target.hostname, int(target.port or 80))
        except BaseException:
            stream.close()
            raise
    return stream
