"""The chunked transfer coding (RFC 9112, 7.1), read as leniently as a browser reads it.

Extensions and trailers are skipped whatever they hold, and a line may end in LF alone. httptools
refuses some of these even with its leniencies on.
"""

import re
from enum import Enum, auto

from chaser_trio.net.message import MAX_HEAD_BYTES
from chaser_trio.policy.faults import Fault, FetchError

_SIZE = re.compile(rb"([0-9A-Fa-f]+)[ \t]*(?:;.*)?")


class _Line(Enum):
    SIZE = auto()
    END_OF_CHUNK = auto()
    TRAILER = auto()


class ChunkReader:
    """Takes the framing off a body. It holds no more than one unfinished line."""

    def __init__(self) -> None:
        self.ended = False
        self.overran = False  # bytes came after the end
        self._expected = _Line.SIZE
        self._line = bytearray()
        self._data_left = 0
        self._framing_bytes = 0  # since the last data

    def feed(self, data: bytes) -> bytes:
        """The part of `data` that is the body's. Raises `FetchError` for bad framing."""
        pieces, at = [], 0
        while at < len(data) and not self.ended:
            if self._data_left:
                pieces.append(piece := data[at : at + self._data_left])
                at += len(piece)
                self._data_left -= len(piece)
                self._framing_bytes = 0
            else:
                end = data.find(b"\n", at) + 1 or len(data)
                self._add_to_line(data[at:end])
                at = end
        self.overran = at < len(data)
        return b"".join(pieces)

    def _add_to_line(self, part: bytes) -> None:
        self._framing_bytes += len(part)
        if self._framing_bytes > MAX_HEAD_BYTES:
            detail = f"a chunk's extensions or the trailers are over {MAX_HEAD_BYTES >> 10} KiB"
            raise FetchError(Fault.HEADERS_TOO_LARGE, detail)
        self._line += part
        if part.endswith(b"\n"):
            self._take_line(self._line[:-1].removesuffix(b"\r"))
            self._line.clear()

    def _take_line(self, line: bytearray) -> None:
        match self._expected:
            case _Line.SIZE if size := _SIZE.fullmatch(line):
                self._data_left = min(int(size[1], 16), 1 << 63)
                self._expected = _Line.END_OF_CHUNK if self._data_left else _Line.TRAILER
            case _Line.END_OF_CHUNK if not line:
                self._expected = _Line.SIZE
            case _Line.TRAILER:
                self.ended = not line
            case _:
                raise FetchError(Fault.NETWORK, f"bad chunked framing: {bytes(line[:20])!r}")
