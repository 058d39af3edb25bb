"""HTTP/2 by httpcore, the connection layer of httpx, with its gaps mended.

The mends reach into httpcore 1.0 and h2 4.
"""

from collections.abc import AsyncGenerator
from contextlib import aclosing, nullcontext, suppress
from typing import Any, cast

import anyio
import h2.config
import h2.connection
import h2.events
import h2.exceptions
import httpcore
from h2.errors import ErrorCodes

from chaser_trio.net.core import CoreStream
from chaser_trio.net.message import (
    MAX_HEAD_BYTES,
    Body,
    as_bytes,
    as_headers,
    request_fields,
    split_url,
)
from chaser_trio.net.transport import HttpRequest, HttpResponse
from chaser_trio.net.wire import Wire
from chaser_trio.policy.faults import Fault, FetchError

_RESET_SECONDS = 1
_HTTP1_ONLY = {"connection", "keep-alive", "proxy-connection", "te", "upgrade"}  # RFC 9113, 8.2.2
_FAILURES = (
    httpcore.ProtocolError,
    httpcore.ConnectionNotAvailable,
    h2.exceptions.H2Error,
    FetchError,
)


class Http2Connection:
    """Many exchanges at once. One that is abandoned or cancelled does not disturb the others."""

    def __init__(self, wire: Wire, host: str, port: int) -> None:
        self.wire = wire
        self.failed_at_http2 = False
        self._origin = httpcore.Origin(b"https", host.encode(), port)
        self._core = _Core(self._origin, wire)
        self._answered = False
        self._interrupted = False
        self._went_silent = False

    @property
    def takes_calls(self) -> bool:
        ended = self.wire.closed or self.failed_at_http2 or self._core.state.goaway
        return not (ended or self._went_silent) and self._core.is_available()

    async def exchange(self, call: HttpRequest) -> HttpResponse:
        request, reads_before = self._request(call), self._core.reads
        try:
            response = await self._core.handle_async_request(request)
        except _FAILURES as error:
            raise self._translate(error, request, answered=False) from None
        except BaseException:
            self._interrupted = True
            self._went_silent |= self._core.reads == reads_before  # perhaps dead: let it drain
            if not self._core.state.highest_outbound_stream_id:
                self.wire.close()  # httpcore's start-up cannot be taken up again
            raise
        self._answered = True
        try:
            body = Body(call, response.status, as_headers(response.headers))
            await self._read(request, response, body)
        finally:
            await response.aclose()
        return body.reply("HTTP/2", private=self.wire.private)

    def _request(self, call: HttpRequest) -> httpcore.Request:
        authority, target = split_url(call.url)
        fields = request_fields(call, authority)
        origin = self._origin
        return httpcore.Request(
            call.method,
            httpcore.URL(scheme=origin.scheme, host=origin.host, port=origin.port, target=target),
            headers=as_bytes(field for field in fields if field[0].lower() not in _HTTP1_ONLY),
            content=call.body,
            extensions={"on_sent": call.on_sent},
        )

    async def _read(
        self, request: httpcore.Request, response: httpcore.Response, body: Body
    ) -> None:
        async with aclosing(self._core.pieces(request, response)) as pieces:
            while body.wanted:
                try:
                    piece = await anext(pieces, None)
                except _FAILURES as error:
                    raise self._translate(error, request, answered=True) from None
                if piece is None:
                    return
                body.feed(piece)

    def _translate(
        self, error: Exception, request: httpcore.Request, *, answered: bool
    ) -> FetchError:
        unsent = "sent" not in request.extensions
        cause = error.args[0] if error.args else None
        if isinstance(error, httpcore.ConnectionNotAvailable):
            self.failed_at_http2 |= self._core.state.turned_all_away
            return FetchError(Fault.STALE, "the server is closing the connection", unsent=True)
        if isinstance(cause, h2.events.StreamReset):
            return self._translate_reset(cause.error_code)
        garbled = isinstance(error, h2.exceptions.H2Error | httpcore.LocalProtocolError)
        self.failed_at_http2 |= garbled if self._answered else not self._interrupted
        # The others on the connection are innocent, whatever they had received.
        innocent = self.wire.closed or self._core.state.goaway or not answered
        self.wire.close()
        fault = Fault.STALE if innocent or garbled else Fault.NETWORK
        return FetchError(fault, f"the HTTP/2 connection ended: {error}", unsent=unsent)

    def _translate_reset(self, code: ErrorCodes | int) -> FetchError:
        detail = f"the server reset the stream: {getattr(code, 'name', code)}"
        if code in (ErrorCodes.HTTP_1_1_REQUIRED, ErrorCodes.PROTOCOL_ERROR):
            self.failed_at_http2 = True
        if code in (ErrorCodes.HTTP_1_1_REQUIRED, ErrorCodes.REFUSED_STREAM):
            return FetchError(Fault.STALE, detail, unsent=True)  # RFC 9113, 8.7
        return FetchError(Fault.NETWORK, detail)


class _State(h2.connection.H2Connection):
    """h2 stops reading at a GOAWAY, though the streams up to its number are still answered."""

    goaway = False
    last_stream_id = 1 << 31

    @property
    def turned_all_away(self) -> bool:
        return self.last_stream_id == 0

    def _receive_goaway_frame(self, frame: Any) -> tuple[list[Any], list[h2.events.Event]]:
        self.goaway, self.last_stream_id = True, frame.last_stream_id
        return [], []


class _Core(httpcore.AsyncHTTP2Connection):
    # The fields were checked and cleaned before they came here.
    CONFIG = h2.config.H2Configuration(
        validate_inbound_headers=False,
        normalize_inbound_headers=False,
        validate_outbound_headers=False,
        normalize_outbound_headers=False,
    )

    def __init__(self, origin: httpcore.Origin, wire: Wire) -> None:
        super().__init__(origin, CoreStream(wire))
        self._h2_state = self.state = _State(self.CONFIG)
        self.state.decoder.max_header_list_size = MAX_HEAD_BYTES
        # httpcore's locks visit the scheduler a dozen times a request. Two of them have no work:
        # one guards code that never waits, and `_read_done` stands in for the other.
        self._state_lock = self._read_lock = cast(Any, nullcontext())
        self._init_lock = cast(Any, anyio.Lock(fast_acquire=True))
        self._write_lock = cast(Any, anyio.Lock(fast_acquire=True))
        self._read_done: anyio.Event | None = None
        self.reads = 0

    def pieces(
        self, request: httpcore.Request, response: httpcore.Response
    ) -> AsyncGenerator[bytes, None]:
        """The body, in one generator that can be closed: `response.stream` leaks an inner one."""
        pieces = self._receive_response_body(request, response.extensions["stream_id"])
        return cast(AsyncGenerator[bytes, None], pieces)

    async def _send_request_headers(self, request: httpcore.Request, stream_id: int) -> None:
        if self.state.goaway:
            raise httpcore.ConnectionNotAvailable
        extensions = cast(dict[str, Any], request.extensions)
        extensions["sent"] = True
        await super()._send_request_headers(request, stream_id)
        await extensions["on_sent"]()

    async def _receive_response(
        self, request: httpcore.Request, stream_id: int
    ) -> tuple[int, list[tuple[bytes, bytes]]]:
        try:
            return await super()._receive_response(request, stream_id)
        except ValueError:
            raise h2.exceptions.ProtocolError("the status is not a number") from None

    async def _receive_events(
        self, request: httpcore.Request, stream_id: int | None = None
    ) -> None:
        """Wake all waiters after a read: in httpcore's queue a slow stream holds up the rest."""
        if stream_id and stream_id > self.state.last_stream_id:
            raise httpcore.ConnectionNotAvailable
        if self._read_done:
            await self._read_done.wait()
            return
        self._read_done = done = anyio.Event()
        try:
            await super()._receive_events(request, stream_id)
            self.reads += 1
        finally:
            self._read_done = None
            done.set()

    async def _response_closed(self, stream_id: int) -> None:
        """Reset an unfinished stream, and give back the window that its unread data took."""
        stream = self.state.streams.get(stream_id)
        unread = [e for e in self._events[stream_id] if isinstance(e, h2.events.DataReceived)]
        if unread or (stream and stream.open):
            with suppress(*_FAILURES), anyio.move_on_after(_RESET_SECONDS, shield=True):
                if stream and stream.open:
                    self.state.reset_stream(stream_id, ErrorCodes.CANCEL)
                size = sum(event.flow_controlled_length for event in unread)
                self.state.acknowledge_received_data(size, stream_id)
                await self._write_outgoing_data(httpcore.Request("GET", "/"))
        with anyio.CancelScope(shield=True):
            await super()._response_closed(stream_id)
