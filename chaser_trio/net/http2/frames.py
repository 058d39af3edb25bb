"""HTTP/2's frames (RFC 9113, 4 and 6), to bytes and back. No I/O.

The h2 library spends more on a request than all the rest of the transport does, and refuses the
responses that follow a GOAWAY. A client that takes no pushes needs only a small part of it.
"""

import struct
from collections.abc import Iterator

# The types of frame.
DATA, HEADERS, PRIORITY, RST_STREAM, SETTINGS = range(5)
PUSH_PROMISE, PING, GOAWAY, WINDOW_UPDATE, CONTINUATION = range(5, 10)

# Their flags.
END_STREAM = ACK = 0x1
END_HEADERS = 0x4
_PADDED = 0x8
_HAS_PRIORITY = 0x20

MAX_FRAME_BYTES = 16_384  # every peer takes so much, and no larger size is announced
MAX_BLOCK_FRAMES = 64  # a HEADERS with its CONTINUATIONs
MAX_31_BITS = 0x7FFF_FFFF

Frame = tuple[int, int, int, bytes]  # the type, the flags, the stream and the payload

_HEADER = struct.Struct(">IBI")  # the length with the type, the flags, and the stream
_PRIORITY_BYTES = 5
_FIXED_SIZES = {PRIORITY: _PRIORITY_BYTES, RST_STREAM: 4, PING: 8, WINDOW_UPDATE: 4}
_OF_CONNECTION = {SETTINGS, PING, GOAWAY}
_OF_STREAM = {DATA, HEADERS, PRIORITY, RST_STREAM}


class ProtocolError(Exception):
    """The server broke a rule of HTTP/2, so nothing more on the connection can be trusted."""


def frame(kind: int, flags: int, stream_id: int, payload: bytes | memoryview = b"") -> bytes:
    """A frame as it is sent."""
    return _HEADER.pack(len(payload) << 8 | kind, flags, stream_id) + payload


def header_frames(stream_id: int, block: bytes, *, ends_stream: bool) -> bytes:
    """A block of fields, in as many frames as it needs."""
    frames, kind, flags = b"", HEADERS, END_STREAM if ends_stream else 0
    while len(block) > MAX_FRAME_BYTES:
        frames += frame(kind, flags, stream_id, block[:MAX_FRAME_BYTES])
        kind, flags, block = CONTINUATION, 0, block[MAX_FRAME_BYTES:]
    return frames + frame(kind, flags | END_HEADERS, stream_id, block)


def window_update(stream_id: int, increment: int) -> bytes:
    """Leave to send so many more bytes. Stream 0 is the connection."""
    return frame(WINDOW_UPDATE, 0, stream_id, increment.to_bytes(4))


def unpadded(flags: int, payload: bytes) -> bytes:
    """The content of a DATA or a HEADERS."""
    if not flags & _PADDED:
        return payload
    if not payload or payload[0] >= len(payload):
        raise ProtocolError("a frame has more padding than bytes")
    return payload[1 : len(payload) - payload[0]]


class FrameReader:
    """Holds no more than one unfinished frame, and one unfinished block of fields."""

    def __init__(self) -> None:
        self._rest = b""
        self._block: list[Frame] = []

    def feed(self, data: bytes) -> Iterator[Frame]:
        """The frames that `data` completes. A HEADERS has a whole block of fields, and no more."""
        data, at = self._rest + data, 0
        while (start := at + _HEADER.size) <= len(data):
            length_and_kind, flags, stream_id = _HEADER.unpack_from(data, at)
            length, kind = length_and_kind >> 8, length_and_kind & 0xFF
            if length > MAX_FRAME_BYTES:
                raise ProtocolError(f"a frame of {length} bytes")
            if start + length > len(data):
                break
            at, stream_id = start + length, stream_id & MAX_31_BITS
            if kind in (_OF_CONNECTION if stream_id else _OF_STREAM):
                raise ProtocolError(f"a frame of type {kind} on stream {stream_id}")
            if length != _FIXED_SIZES.get(kind, length):
                raise ProtocolError(f"a frame of type {kind} with {length} bytes")
            if not (self._block or kind in (HEADERS, CONTINUATION)):
                yield kind, flags, stream_id, data[start:at]
            elif whole := self._add_to_block(kind, flags, stream_id, data[start:at]):
                yield whole
        self._rest = data[at:]

    def _add_to_block(self, kind: int, flags: int, stream_id: int, payload: bytes) -> Frame | None:
        block = self._block
        if kind == HEADERS and not block:
            payload = unpadded(flags, payload)
            if flags & _HAS_PRIORITY:
                if len(payload) < _PRIORITY_BYTES:
                    raise ProtocolError("a HEADERS is cut short")
                payload = payload[_PRIORITY_BYTES:]
        elif not (kind == CONTINUATION and block and stream_id == block[0][2]):
            raise ProtocolError("the frames of a block of fields are out of order")
        if flags & END_HEADERS and not block:
            return kind, flags, stream_id, payload
        block.append((kind, flags, stream_id, payload))
        if len(block) > MAX_BLOCK_FRAMES:
            raise ProtocolError(f"a block of fields in more than {MAX_BLOCK_FRAMES} frames")
        if not flags & END_HEADERS:
            return None
        self._block = []
        return HEADERS, block[0][1], stream_id, b"".join(part for *_, part in block)
