"""The client's side of HTTP/2 (RFC 9113) on h2, with no I/O: bytes in, bytes out.

Whatever arrives is put on its `Exchange`, and nothing here raises on the server's account. A
stream's window reopens only as its body is taken, so at most `STREAM_WINDOW_BYTES` of it is held.
"""

import attrs
import h2.config
import h2.connection
import h2.exceptions
import h2.settings
from h2 import events
from h2.errors import ErrorCodes
from h2.settings import SettingCodes

from chaser_trio.headers import Headers
from chaser_trio.net.http2_fields import RequestEncoder, ResponseDecoder
from chaser_trio.net.http2_frames import HEADER_BYTES, MAX_JOINED_BYTES, FrameReader
from chaser_trio.net.message import MAX_HEAD_BYTES, as_headers
from chaser_trio.net.origin import MAX_STREAMS, OriginProfile
from chaser_trio.policy.faults import Fault, FetchError

STREAM_WINDOW_BYTES = 4 << 20
MAX_REQUESTS = 10_000  # on one connection, since h2 remembers each closed stream

_CONNECTION_WINDOW_BYTES = 1 << 30  # so wide that streams left unread hold up no other
_GOAWAY = 0x7
_LAST_CORE_FRAME = 0x9
# Fields that go out were checked before they came here, and those that come in are read leniently.
_CONFIG = h2.config.H2Configuration(
    validate_inbound_headers=False,
    normalize_inbound_headers=False,
    validate_outbound_headers=False,
    normalize_outbound_headers=False,
)


@attrs.define(eq=False)
class Exchange:
    """One request, and as much of its response as has come and not been taken."""

    stream_id: int
    upload: memoryview  # what is left of the request's body
    head: tuple[int, Headers] | None = None
    pieces: list[bytes] = attrs.Factory(list)
    window_used: int = 0  # by the pieces and their padding
    ended: bool = False  # the response is whole
    error: FetchError | None = None  # why no more of it will come


class Http2State:
    """One connection. What it learns of the server, it writes to `profile`."""

    def __init__(self, profile: OriginProfile) -> None:
        self.has_settings = False
        self.closing = False  # it starts no more exchanges
        self._is_broken = False
        self._profile = profile
        self._h2 = _start_connection()
        self._exchanges: dict[int, Exchange] = {}
        self._changed: set[Exchange] = set()
        self._frames = FrameReader()
        self._max_streams = MAX_STREAMS
        self._started = self._answered = 0

    @property
    def has_room(self) -> bool:
        """Whether one more exchange may start now."""
        if self.closing or len(self._exchanges) >= self._max_streams:
            return False
        # Past the number at which the last connection ended, one request tries whether this will.
        limit = self._profile.max_requests or MAX_REQUESTS
        return self._started < min(max(limit, self._answered + 1), MAX_REQUESTS)

    def start(self, fields: list[tuple[bytes, bytes]], body: bytes) -> Exchange:
        """Begin a request. Its body follows as the server's windows allow."""
        exchange = Exchange(self._h2.get_next_available_stream_id(), memoryview(body))
        self._h2.send_headers(exchange.stream_id, fields, end_stream=not body)
        self._exchanges[exchange.stream_id] = exchange
        self._started += 1
        self._upload(exchange)
        return exchange

    def take_data(self, exchange: Exchange) -> bytes:
        """The part of the body that has come, for which the server may then send more."""
        if exchange.window_used and not self._is_broken:
            self._h2.acknowledge_received_data(exchange.window_used, exchange.stream_id)
        data = b"".join(exchange.pieces)
        exchange.pieces, exchange.window_used = [], 0
        return data

    def finish(self, exchange: Exchange) -> None:
        """Forget an exchange. If it is unfinished, tell the server to stop."""
        is_open = self._exchanges.pop(exchange.stream_id, None)
        if is_open and (exchange.upload or not exchange.ended):
            self._h2.reset_stream(exchange.stream_id, ErrorCodes.CANCEL)
        exchange.pieces.clear()
        self.take_data(exchange)

    def data_to_send(self) -> bytes:
        """The bytes that are due to the server."""
        return self._h2.data_to_send()

    def take_changed(self) -> set[Exchange]:
        """The exchanges that have had news since this was last asked."""
        changed, self._changed = self._changed, set()
        return changed

    def receive(self, data: bytes) -> bool:
        """Take bytes from the server. False if they broke the protocol, and so the connection."""
        self._frames.feed(data)
        try:
            while frame := self._frames.next_frame():
                # h2 refuses all frames after a GOAWAY, though earlier streams are still answered.
                if frame[3] == _GOAWAY:
                    self._on_goaway(frame[HEADER_BYTES:])
                elif frame[3] <= _LAST_CORE_FRAME:  # others are ignored (5.5), and some crash h2
                    for event in self._h2.receive_data(frame):
                        self._on_event(event)
        except h2.exceptions.H2Error as error:
            self._profile.http2 = False
            self._fail_all(f"the server's HTTP/2 is broken: {error}")
            return False
        return True

    def connection_lost(self, detail: str) -> None:
        """Fail all that is unfinished. At most one request is blamed, and the rest are stale."""
        if not self._answered:
            self._profile.http2 = False
        cut = [each for each in self._exchanges.values() if each.head and not each.ended]
        if cut:
            self._fail(cut[0], FetchError(Fault.NETWORK, detail))
        self._fail_all(detail)

    def _on_event(self, event: events.Event) -> None:
        exchange = self._exchanges.get(getattr(event, "stream_id", 0))
        match event:
            case events.DataReceived() if exchange and exchange.head:
                exchange.pieces.append(event.data)
                exchange.window_used += event.flow_controlled_length
            case events.ResponseReceived() if exchange:
                self._on_head(exchange, as_headers(event.headers))
            case events.StreamEnded() if exchange and exchange.head:
                exchange.ended = True
            case events.StreamReset() if exchange:
                self._on_reset(exchange, event.error_code)
            case events.RemoteSettingsChanged():
                self._on_settings()
            case events.WindowUpdated():
                self._upload_all()
            case events.DataReceived() | events.StreamEnded() if exchange:
                raise h2.exceptions.ProtocolError("a body came before its headers")
            case events.RequestReceived():
                raise h2.exceptions.ProtocolError("the server sent a request")
        if exchange:
            self._changed.add(exchange)

    def _on_head(self, exchange: Exchange, fields: Headers) -> None:
        status = fields.get(":status", "")
        if not (len(status) == 3 and status.isascii() and status.isdigit()):
            raise h2.exceptions.ProtocolError("the status is not a number")
        exchange.head = int(status), Headers(it for it in fields.pairs if it[0][:1] != ":")
        self._answered += 1
        if not self.closing and self._answered > (self._profile.max_requests or MAX_REQUESTS):
            self._profile.max_requests = None

    def _on_settings(self) -> None:
        self.has_settings = True
        self._max_streams = min(self._h2.remote_settings.max_concurrent_streams, MAX_STREAMS)
        self._profile.max_streams = self._max_streams
        if not (self._max_streams or self._started):
            self._profile.http2 = False
        self._upload_all()

    def _on_reset(self, exchange: Exchange, code: ErrorCodes | int) -> None:
        if code in (ErrorCodes.HTTP_1_1_REQUIRED, ErrorCodes.PROTOCOL_ERROR):
            self._profile.http2, self.closing = False, True
        if code == ErrorCodes.REFUSED_STREAM:  # it takes fewer at once than it said
            self._max_streams = min(self._max_streams, max(len(self._exchanges) - 1, 1))
        refused = code in (ErrorCodes.HTTP_1_1_REQUIRED, ErrorCodes.REFUSED_STREAM)  # 8.7
        detail = f"the server reset the stream: {getattr(code, 'name', code)}"
        fault = Fault.STALE if refused else Fault.NETWORK
        self._fail(exchange, FetchError(fault, detail, unsent=refused and not exchange.head))

    def _on_goaway(self, payload: bytes) -> None:
        """The server has not acted on the streams after the one that it names (6.8)."""
        if len(payload) < 8:
            raise h2.exceptions.FrameDataMissingError("a GOAWAY is cut short")
        last, code = int.from_bytes(payload[:4]) & 0x7FFF_FFFF, int.from_bytes(payload[4:8])
        self.closing = True
        if not (last or self._answered) or code == ErrorCodes.HTTP_1_1_REQUIRED:
            self._profile.http2 = False
        for exchange in list(self._exchanges.values()):
            if exchange.stream_id > last and not exchange.head:
                self._profile.max_requests = (last + 1) // 2 or None
                self._fail(exchange, turned_away())

    def _upload_all(self) -> None:
        for exchange in self._exchanges.values():
            self._upload(exchange)

    def _upload(self, exchange: Exchange) -> None:
        while exchange.upload:
            window = self._h2.local_flow_control_window(exchange.stream_id)
            if (size := min(window, self._h2.max_outbound_frame_size)) <= 0:
                return
            piece, exchange.upload = exchange.upload[:size], exchange.upload[size:]
            self._h2.send_data(exchange.stream_id, bytes(piece), end_stream=not exchange.upload)
            self._changed.add(exchange)

    def _fail(self, exchange: Exchange, error: FetchError) -> None:
        del self._exchanges[exchange.stream_id]
        exchange.error = error
        self._changed.add(exchange)

    def _fail_all(self, detail: str) -> None:
        self.closing = self._is_broken = True
        for exchange in list(self._exchanges.values()):
            self._fail(exchange, FetchError(Fault.STALE, detail))


def turned_away() -> FetchError:
    """The fault of a request that came too late for its connection."""
    return FetchError(Fault.STALE, "the server is closing the connection", unsent=True)


def _start_connection() -> h2.connection.H2Connection:
    connection = h2.connection.H2Connection(_CONFIG)
    settings = {
        SettingCodes.ENABLE_PUSH: 0,
        SettingCodes.INITIAL_WINDOW_SIZE: STREAM_WINDOW_BYTES,
        SettingCodes.MAX_HEADER_LIST_SIZE: MAX_HEAD_BYTES,
    }
    connection.local_settings = h2.settings.Settings(initial_values=settings)
    del connection.local_settings[SettingCodes.ENABLE_CONNECT_PROTOCOL]  # some servers refuse it
    connection.encoder, connection.decoder = RequestEncoder(), ResponseDecoder(MAX_HEAD_BYTES)
    connection.initiate_connection()
    connection.max_inbound_frame_size = MAX_JOINED_BYTES  # `FrameReader` holds the server to less
    connection.increment_flow_control_window(_CONNECTION_WINDOW_BYTES)
    return connection
