"""The client's side of an HTTP/2 connection (RFC 9113), with no I/O: bytes in, bytes out.

Whatever arrives is put on its `Exchange`, and nothing here raises on the server's account.
"""

import struct
from enum import IntEnum

from chaser_trio.net.http2 import frames
from chaser_trio.net.http2.exchange import STREAM_WINDOW_BYTES, Exchange
from chaser_trio.net.http2.fields import TABLE_BYTES, RequestEncoder, ResponseDecoder
from chaser_trio.net.http2.frames import MAX_31_BITS, FrameReader, ProtocolError, frame
from chaser_trio.net.message import MAX_HEAD_BYTES
from chaser_trio.net.sockets.origin import MAX_STREAMS, OriginProfile
from chaser_trio.policy.faults import Fault, FetchError

MAX_REQUESTS = 10_000  # on one connection, whose stream numbers would run out in the end
MAX_UNREAD_ACKS = 10_000  # of PINGs and SETTINGS, from a server that has stopped reading

_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_DEFAULT_WINDOW_BYTES = 65_535
_CONNECTION_WINDOW_BYTES = 1 << 30  # so wide that streams left unread hold up no other
_SETTING = struct.Struct(">HI")


class _Setting(IntEnum):  # 6.5.2
    HEADER_TABLE_SIZE = 1
    ENABLE_PUSH = 2
    MAX_CONCURRENT_STREAMS = 3
    INITIAL_WINDOW_SIZE = 4
    MAX_FRAME_SIZE = 5
    MAX_HEADER_LIST_SIZE = 6


class _Error(IntEnum):  # 7
    NO_ERROR = 0
    PROTOCOL_ERROR = 1
    INTERNAL_ERROR = 2
    FLOW_CONTROL_ERROR = 3
    SETTINGS_TIMEOUT = 4
    STREAM_CLOSED = 5
    FRAME_SIZE_ERROR = 6
    REFUSED_STREAM = 7
    CANCEL = 8
    COMPRESSION_ERROR = 9
    CONNECT_ERROR = 10
    ENHANCE_YOUR_CALM = 11
    INADEQUATE_SECURITY = 12
    HTTP_1_1_REQUIRED = 13


_VALID_SETTINGS: dict[int, range] = {
    _Setting.ENABLE_PUSH: range(2),
    _Setting.INITIAL_WINDOW_SIZE: range(MAX_31_BITS + 1),
    _Setting.MAX_FRAME_SIZE: range(frames.MAX_FRAME_BYTES, 1 << 24),
}
_OWN_SETTINGS = {
    _Setting.HEADER_TABLE_SIZE: TABLE_BYTES,
    _Setting.ENABLE_PUSH: 0,
    _Setting.INITIAL_WINDOW_SIZE: STREAM_WINDOW_BYTES,
    _Setting.MAX_FRAME_SIZE: frames.MAX_FRAME_BYTES,
    _Setting.MAX_HEADER_LIST_SIZE: MAX_HEAD_BYTES,
}
_OPENING = (
    _PREFACE
    + frame(frames.SETTINGS, 0, 0, b"".join(_SETTING.pack(*it) for it in _OWN_SETTINGS.items()))
    + frames.window_update(0, _CONNECTION_WINDOW_BYTES)
)


class Http2State:
    """One connection. What it learns of the server, it writes to `profile`."""

    def __init__(self, profile: OriginProfile) -> None:
        self.has_settings = False
        self.closing = False  # it starts no more exchanges
        self.unread_acks = 0  # to be reset whenever all that was due has been sent
        self._profile = profile
        self._exchanges: dict[int, Exchange] = {}
        self._changed: set[Exchange] = set()
        self._frames = FrameReader()
        self._encoder, self._decoder = RequestEncoder(), ResponseDecoder()
        self._outgoing = [_OPENING]
        self._max_streams = MAX_STREAMS
        self._started = self._answered = 0
        self._window_used = 0  # by the server, since the connection's window was last reopened
        self._upload_window = self._initial_upload_window = _DEFAULT_WINDOW_BYTES

    @property
    def has_room(self) -> bool:
        """Whether one more exchange may start now."""
        if self.closing or len(self._exchanges) >= self._max_streams:
            return False
        # Past the number at which the last connection ended, one request tries whether this will.
        limit = self._profile.max_requests or MAX_REQUESTS
        return self._started < min(max(limit, self._answered + 1), MAX_REQUESTS)

    def start(self, method: str, fields: list[tuple[str, str]], body: bytes) -> Exchange:
        """Begin a request. Its body follows as the server's windows allow."""
        stream_id = 2 * self._started + 1
        exchange = self._exchanges[stream_id] = Exchange(stream_id, method, memoryview(body))
        self._started += 1
        block = self._encoder.encode(fields)
        self._outgoing.append(frames.header_frames(stream_id, block, ends_stream=not body))
        self._upload(exchange)
        return exchange

    def take_data(self, exchange: Exchange) -> bytes:
        """The part of the body that has come, for which the server may then send more."""
        is_open = not (exchange.ended or exchange.error)
        if is_open and exchange.window_used >= STREAM_WINDOW_BYTES // 2:
            self._outgoing.append(frames.window_update(exchange.stream_id, exchange.window_used))
            exchange.window_used = 0
        data, exchange.data = bytes(exchange.data or b""), None
        return data

    def finish(self, exchange: Exchange) -> None:
        """Forget an exchange. If it is unfinished, tell the server to stop."""
        if self._exchanges.pop(exchange.stream_id, None) and not exchange.is_closed:
            code = _Error.CANCEL.to_bytes(4)
            self._outgoing.append(frame(frames.RST_STREAM, 0, exchange.stream_id, code))
        exchange.data = None

    def data_to_send(self) -> bytes:
        """The bytes that are due to the server."""
        data = b"".join(self._outgoing)
        self._outgoing.clear()
        return data

    def take_changed(self) -> set[Exchange]:
        """The exchanges that have had news since this was last asked."""
        changed, self._changed = self._changed, set()
        return changed

    def receive(self, data: bytes) -> bool:
        """Take bytes from the server. False if they broke the protocol, and so the connection."""
        try:
            for kind, flags, stream_id, payload in self._frames.feed(data):
                self._on_frame(kind, flags, stream_id, payload)
        except ProtocolError as error:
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

    def _on_frame(self, kind: int, flags: int, stream_id: int, payload: bytes) -> None:
        """Priorities are ignored, and so are frames of any other type (5.5)."""
        match kind:
            case frames.DATA:
                self._on_data(self._exchange_on(stream_id), flags, payload)
            case frames.HEADERS:
                self._on_fields(self._exchange_on(stream_id), flags, payload)
            case frames.RST_STREAM if exchange := self._exchanges.get(stream_id):
                self._on_reset(exchange, int.from_bytes(payload))
            case frames.SETTINGS if not flags & frames.ACK:
                self._on_settings(payload)
            case frames.PING if not flags & frames.ACK:
                self._acknowledge(frames.PING, payload)
            case frames.GOAWAY:
                self._on_goaway(payload)
            case frames.WINDOW_UPDATE:
                self._on_window_update(stream_id, int.from_bytes(payload) & MAX_31_BITS)
            case frames.PUSH_PROMISE:
                raise ProtocolError("it pushed a response")

    def _exchange_on(self, stream_id: int) -> Exchange | None:
        """None if it is forgotten: its frames may have been on their way by then (5.1)."""
        if exchange := self._exchanges.get(stream_id):
            self._changed.add(exchange)
        elif stream_id % 2 == 0 or stream_id > 2 * self._started:
            raise ProtocolError(f"a frame on stream {stream_id}, which no request has opened")
        return exchange

    def _on_data(self, exchange: Exchange | None, flags: int, payload: bytes) -> None:
        self._window_used += len(payload)
        if self._window_used >= _CONNECTION_WINDOW_BYTES // 2:
            self._outgoing.append(frames.window_update(0, self._window_used))
            self._window_used = 0
        if exchange and not exchange.ended:
            exchange.add_data(flags, payload)

    def _on_fields(self, exchange: Exchange | None, flags: int, block: bytes) -> None:
        fields = self._decoder.decode(block)
        if not exchange:
            return
        had_head = bool(exchange.head)
        exchange.add_fields(flags, fields)
        if exchange.head and not had_head:
            self._answered += 1
            if not self.closing and self._answered > (self._profile.max_requests or MAX_REQUESTS):
                self._profile.max_requests = None

    def _on_settings(self, payload: bytes) -> None:
        if len(payload) % _SETTING.size:
            raise ProtocolError("a SETTINGS is cut short")
        for setting, value in _SETTING.iter_unpack(payload):
            if setting in _VALID_SETTINGS and value not in _VALID_SETTINGS[setting]:
                raise ProtocolError(f"{_Setting(setting).name} is set to {value}")
            match setting:
                case _Setting.HEADER_TABLE_SIZE:
                    self._encoder.limit_table(value)
                case _Setting.MAX_CONCURRENT_STREAMS:
                    self._max_streams = min(value, MAX_STREAMS)
                case _Setting.INITIAL_WINDOW_SIZE:
                    self._initial_upload_window = value
        self._acknowledge(frames.SETTINGS)
        self.has_settings = True
        self._profile.max_streams = self._max_streams
        if not (self._max_streams or self._started):
            self._profile.http2 = False
        self._upload_all()

    def _on_window_update(self, stream_id: int, increment: int) -> None:
        if not increment:
            raise ProtocolError("a window was widened by nothing")
        if not stream_id:
            self._upload_window += increment
            if self._upload_window > MAX_31_BITS:
                raise ProtocolError(f"a window of {self._upload_window} bytes")
        elif exchange := self._exchange_on(stream_id):
            exchange.upload_credit += increment
        self._upload_all()

    def _on_reset(self, exchange: Exchange, code: int) -> None:
        if exchange.is_closed:
            return
        if code in (_Error.HTTP_1_1_REQUIRED, _Error.PROTOCOL_ERROR):
            self._profile.http2, self.closing = False, True
        if code == _Error.REFUSED_STREAM:  # it takes fewer at once than it said
            self._max_streams = min(self._max_streams, max(len(self._exchanges) - 1, 1))
        refused = code in (_Error.HTTP_1_1_REQUIRED, _Error.REFUSED_STREAM)  # 8.7
        detail = f"the server reset the stream: {_Error(code).name if code < len(_Error) else code}"
        fault = Fault.STALE if refused else Fault.NETWORK
        self._fail(exchange, FetchError(fault, detail, unsent=refused and not exchange.head))

    def _on_goaway(self, payload: bytes) -> None:
        """The server has not acted on the streams after the one that it names (6.8)."""
        if len(payload) < 8:
            raise ProtocolError("a GOAWAY is cut short")
        last, code = int.from_bytes(payload[:4]) & MAX_31_BITS, int.from_bytes(payload[4:8])
        self.closing = True
        if not (last or self._answered) or code == _Error.HTTP_1_1_REQUIRED:
            self._profile.http2 = False
        for exchange in list(self._exchanges.values()):
            if exchange.stream_id > last and not exchange.head:
                self._profile.max_requests = (last + 1) // 2 or None
                self._fail(exchange, turned_away())

    def _acknowledge(self, kind: int, payload: bytes = b"") -> None:
        self.unread_acks += 1
        if self.unread_acks > MAX_UNREAD_ACKS:
            raise ProtocolError(f"it left {MAX_UNREAD_ACKS:,} acknowledgements unread")
        self._outgoing.append(frame(kind, frames.ACK, 0, payload))

    def _upload_all(self) -> None:
        for exchange in self._exchanges.values():
            self._upload(exchange)

    def _upload(self, exchange: Exchange) -> None:
        while exchange.upload:
            window = min(self._upload_window, self._initial_upload_window + exchange.upload_credit)
            if (size := min(window, frames.MAX_FRAME_BYTES)) <= 0:
                return
            piece, exchange.upload = exchange.upload[:size], exchange.upload[size:]
            self._upload_window -= len(piece)
            exchange.upload_credit -= len(piece)
            flags = 0 if exchange.upload else frames.END_STREAM
            self._outgoing.append(frame(frames.DATA, flags, exchange.stream_id, piece))
            self._changed.add(exchange)

    def _fail(self, exchange: Exchange, error: FetchError) -> None:
        del self._exchanges[exchange.stream_id]
        exchange.error = error
        self._changed.add(exchange)

    def _fail_all(self, detail: str) -> None:
        self.closing = True
        for exchange in list(self._exchanges.values()):
            self._fail(exchange, FetchError(Fault.STALE, detail))


def turned_away() -> FetchError:
    """The fault of a request that came too late for its connection."""
    return FetchError(Fault.STALE, "the server is closing the connection", unsent=True)
