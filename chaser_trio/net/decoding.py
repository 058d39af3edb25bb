"""Content codings, undone in small pieces so that a bomb is noticed before it fills the memory."""

import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol

from chaser_trio.policy.faults import Fault, FetchError

ACCEPTED = "gzip, deflate, br, zstd"
MAX_CODINGS = 5
MAX_MEMBERS = 100_000

_PIECE_BYTES = 256 << 10
_ZSTD_WINDOW_LOG = 23  # RFC 9659: 8 MiB


class Decoder(Protocol):
    @property
    def ended(self) -> bool:
        """Whether the input so far stops at a place where a stream may end."""

    def decode(self, data: bytes) -> Iterator[bytes]: ...


def decoders_for(content_encoding: str) -> list[Decoder]:
    """In the order to apply. As in a browser, one unknown coding leaves the body as it is."""
    names = [name.strip() for name in reversed(content_encoding.lower().split(","))]
    names = [name for name in names if name not in ("", "identity")]
    if not all(name in _CODINGS for name in names):
        return []
    if len(names) > MAX_CODINGS:
        raise FetchError(Fault.BAD_ENCODING, f"more than {MAX_CODINGS} content codings")
    return [_CODINGS[name]() for name in names]


def through(decoder: Decoder, pieces: Iterable[bytes]) -> Iterator[bytes]:
    for piece in pieces:
        yield from decoder.decode(piece)


class _Members:
    """Compressed members, one after another. Whatever else follows a member is ignored."""

    _error: type[Exception] = zlib.error

    def __init__(self) -> None:
        self._member: Any = None
        self._count = 0
        self._start = b""  # too little as yet to tell what comes
        self._ignoring = False

    @property
    def ended(self) -> bool:
        return self._member is None and bool(self._count or not self._start)

    def decode(self, data: bytes) -> Iterator[bytes]:
        while data and not self._ignoring:
            if self._member is None:
                data = self._begin(self._start + data)
                continue
            try:
                yield from self._expand(data)
            except self._error as error:
                raise FetchError(Fault.BAD_ENCODING, f"cannot decompress: {error}") from None
            if not self._member.eof:
                return
            data, self._member = self._member.unused_data, None

    def _begin(self, data: bytes) -> bytes:
        if len(data) < 2:
            self._start = data
            return b""
        if self._count == MAX_MEMBERS:
            raise FetchError(Fault.BAD_ENCODING, f"more than {MAX_MEMBERS} compressed members")
        self._member = self._open(data[:2], first=not self._count)
        self._start, self._ignoring = b"", self._member is None
        self._count += 1
        return data

    def _open(self, magic: bytes, *, first: bool) -> Any:
        raise NotImplementedError

    def _expand(self, data: bytes) -> Iterator[bytes]:
        raise NotImplementedError


class _Zlib(_Members):
    """Servers mix up gzip, zlib and raw deflate, so the first bytes decide and not the label."""

    _unwrapped_bits = -zlib.MAX_WBITS

    def _open(self, magic: bytes, *, first: bool) -> Any:
        if magic == b"\x1f\x8b":
            return zlib.decompressobj(16 + zlib.MAX_WBITS)
        if not first:
            return None
        wrapped = magic[0] & 0x0F == zlib.DEFLATED and int.from_bytes(magic) % 31 == 0  # RFC 1950
        return zlib.decompressobj(zlib.MAX_WBITS if wrapped else self._unwrapped_bits)

    def _expand(self, data: bytes) -> Iterator[bytes]:
        yield (piece := self._member.decompress(data, _PIECE_BYTES))
        while len(piece) == _PIECE_BYTES and not self._member.eof:
            yield (piece := self._member.decompress(self._member.unconsumed_tail, _PIECE_BYTES))


class _Gzip(_Zlib):
    _unwrapped_bits = 16 + zlib.MAX_WBITS  # an error: plain text can pass for raw deflate


class _Zstd(_Members):
    def _open(self, magic: bytes, *, first: bool) -> Any:
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd

        self._error = zstd.ZstdError
        window = zstd.DecompressionParameter.window_log_max
        return zstd.ZstdDecompressor(options={window: _ZSTD_WINDOW_LOG})

    def _expand(self, data: bytes) -> Iterator[bytes]:
        yield self._member.decompress(data, _PIECE_BYTES)
        while not (self._member.eof or self._member.needs_input):
            yield self._member.decompress(b"", _PIECE_BYTES)


class _Brotli:
    def __init__(self) -> None:
        import brotli

        self._stream, self._error = brotli.Decompressor(), brotli.error
        self.ended = True

    def decode(self, data: bytes) -> Iterator[bytes]:
        while not self._stream.is_finished():
            try:
                piece = self._stream.process(data, output_buffer_limit=_PIECE_BYTES)
            except self._error as error:
                raise FetchError(Fault.BAD_ENCODING, f"cannot decompress: {error}") from None
            self.ended, data = self._stream.is_finished(), b""
            if not piece:
                return
            yield piece


_CODINGS: dict[str, Callable[[], Decoder]] = {
    "gzip": _Gzip,
    "x-gzip": _Gzip,
    "deflate": _Zlib,
    "br": _Brotli,
    "zstd": _Zstd,
}
