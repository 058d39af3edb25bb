"""HTTP/2 on one connection, many exchanges at once. The protocol's rules are in `http2_state.py`.

The connection has no task of its own. One of the tasks that wait for a response reads for them all,
and wakes those that have news; when it leaves, it wakes another to read. Writing never waits. So an
exchange can be cancelled or abandoned at any point, and the others go on.
"""

from collections.abc import Callable
from typing import Self

import anyio
import anyio.lowlevel

from chaser_trio.net.http2.exchange import Exchange
from chaser_trio.net.http2.state import Http2State, turned_away
from chaser_trio.net.message import Body, request_fields, split_url
from chaser_trio.net.sockets.origin import OriginProfile
from chaser_trio.net.sockets.stream import Stream
from chaser_trio.net.transport import HttpRequest, HttpResponse
from chaser_trio.policy.faults import Fault, FetchError

_HTTP1_ONLY = {"connection", "keep-alive", "proxy-connection", "te", "upgrade"}  # RFC 9113, 8.2.2


class Http2Connection:
    """Make one with `open`."""

    def __init__(self, stream: Stream, profile: OriginProfile) -> None:
        self.stream = stream
        self._state = Http2State(profile)
        self._is_reading = False
        self._reads = 0
        self._sleepers: dict[Exchange, anyio.Event] = {}

    @classmethod
    async def open(cls, stream: Stream, profile: OriginProfile) -> Self:
        """Wait for the server's settings, which say how many requests it takes at once."""
        self = cls(stream, profile)
        self._write()
        while not (self._state.has_settings or self._state.closing):
            await self._read()
        return self

    @property
    def takes_requests(self) -> bool:
        """Whether one more exchange may start now."""
        return self._state.has_room and not self.stream.closed

    def poll(self) -> None:
        """Take in what came while the connection was idle, such as a PING or a GOAWAY."""
        try:
            if (data := self.stream.receive_nowait()) is not None:
                self._receive(data)
        except FetchError as error:
            self._lose(str(error))

    async def exchange(self, request: HttpRequest) -> HttpResponse:
        """Send the request and read its response, or raise `FetchError`."""
        fields = _fields_of(request)
        if not self.takes_requests:
            raise turned_away()
        exchange, reads_before = (
            self._state.start(request.method, fields, request.body),
            self._reads,
        )
        try:
            await anyio.lowlevel.cancel_shielded_checkpoint()  # others may join the same write
            self._write()
            await request.on_sent()
            return await self._response_to(request, exchange)
        finally:
            if self._reads == reads_before or (self.stream.has_queued_data and not exchange.ended):
                self._state.closing = True  # it says nothing, or reads nothing: it may be dead
            self._state.finish(exchange)
            self._write()

    async def _response_to(self, request: HttpRequest, exchange: Exchange) -> HttpResponse:
        while not exchange.head:
            if exchange.error:
                raise exchange.error
            await self._wait(exchange, lambda: exchange.head)
        status, headers = exchange.head
        body = Body(request, status, headers)
        if body.expected:
            await self._read_body(exchange, body)
        if status < 300 and request.body:  # a server that answered early still wants the rest
            await self._wait(exchange, lambda: not exchange.upload)
            if not exchange.error:
                await self.stream.flush()
        return body.response("HTTP/2", private=self.stream.private)

    async def _read_body(self, exchange: Exchange, body: Body) -> None:
        while body.wanted:
            if exchange.data is not None:
                data = self._state.take_data(exchange)
                self._write()
                await body.receive(data)
            elif not (exchange.ended or exchange.error):
                await self._wait(exchange, lambda: exchange.data is not None or exchange.ended)
            elif exchange.bytes_missing == 0 or (exchange.ended and exchange.bytes_missing is None):
                return
            else:
                raise exchange.error or FetchError(Fault.NETWORK, "the body ended too soon")

    async def _wait(self, exchange: Exchange, is_ready: Callable[[], object]) -> None:
        """Return once `is_ready` is true, or the exchange has failed."""
        try:
            while not (is_ready() or exchange.error):
                await (self._sleep(exchange) if self._is_reading else self._read())
        finally:
            if self._sleepers and not self._is_reading:
                next(iter(self._sleepers.values())).set()

    async def _sleep(self, exchange: Exchange) -> None:
        woken = self._sleepers[exchange] = anyio.Event()
        try:
            await woken.wait()
        finally:
            del self._sleepers[exchange]

    async def _read(self) -> None:
        self._is_reading = True
        try:
            self._receive(await self.stream.receive())
        except FetchError as error:
            self._lose(str(error))
        finally:
            self._is_reading = False
        for exchange in self._state.take_changed():
            if woken := self._sleepers.get(exchange):
                woken.set()

    def _receive(self, data: bytes) -> None:
        self._reads += 1
        if not self.stream.has_queued_data:
            self._state.unread_acks = 0
        if not data:
            self._lose("the server closed it")
        elif self._state.receive(data):
            self._write()
        else:
            self.stream.close()

    def _write(self) -> None:
        if data := self._state.data_to_send():
            try:
                self.stream.write(data)
            except FetchError:
                self._state.closing = True  # the responses that have come are still to be read

    def _lose(self, cause: str) -> None:
        self._state.connection_lost(f"the HTTP/2 connection ended: {cause}")
        self.stream.close()


def _fields_of(request: HttpRequest) -> list[tuple[str, str]]:
    authority, target = split_url(request.url)
    (_, host), *others = request_fields(request, authority)
    fields = [(":method", request.method), (":authority", host), (":scheme", "https")]
    fields.append((":path", target))
    for name, value in others:
        if (name := name.lower()) not in _HTTP1_ONLY:
            fields.append((name, value))
    return fields
