"""Content codings, undone in small pieces so that a bomb is noticed before it fills the memory.

A body may lack its trailer or its last empty block, and junk may follow it, since no content is
lost by that. One that stops inside a block or fails its checksum is refused, unlike in a browser.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, Generic, Protocol, TypeVar

from chaser_trio.policy.faults import Fault, FetchError

if TYPE_CHECKING:  # zlib-ng has the same interface at twice the speed, but its stubs are wrong
    import zlib
else:
    from zlib_ng import zlib_ng as zlib

ACCEPTED = "gzip, deflate, br, zstd"
MAX_CODINGS = 5
MAX_MEMBERS = 100_000
MAX_BROTLI_REPLAY_BYTES = 4 << 20

_PIECE_BYTES = 256 << 10
_ZSTD_WINDOW_LOG = 23  # RFC 9659: 8 MiB


class Decoder(Protocol):
    """Undoes one coding."""

    @property
    def has_ended(self) -> bool:
        """Whether the input has come to its proper end."""

    def decode(self, data: bytes) -> Iterator[bytes]:
        """What the next bytes expand to. Raises `FetchError` if they are not of this coding."""

    def finish(self) -> bool:
        """Take no more. True if the input stopped at its end, or between two blocks."""


class _Member(Protocol):
    @property
    def eof(self) -> bool: ...

    @property
    def unused_data(self) -> bytes: ...


class _ZlibMember(_Member, Protocol):
    @property
    def unconsumed_tail(self) -> bytes: ...

    def copy(self) -> "_ZlibMember": ...

    def decompress(self, data: bytes, /, max_length: int) -> bytes: ...


class _ZstdMember(_Member, Protocol):
    @property
    def needs_input(self) -> bool: ...

    def decompress(self, data: bytes, max_length: int) -> bytes: ...


Member = TypeVar("Member", bound=_Member)


def decoders_for(content_encoding: str) -> list[Decoder]:
    """In the order to apply. As in a browser, one unknown coding leaves the body as it is."""
    if coding := _CODINGS.get(content_encoding):
        return [coding()]
    names = [name.strip() for name in reversed(content_encoding.lower().split(","))]
    names = [name for name in names if name not in ("", "identity")]
    if not all(name in _CODINGS for name in names):
        return []
    if len(names) > MAX_CODINGS:
        raise FetchError(Fault.BAD_ENCODING, f"more than {MAX_CODINGS} content codings")
    return [_CODINGS[name]() for name in names]


def through(decoder: Decoder, pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Decode each piece in turn."""
    for piece in pieces:
        yield from decoder.decode(piece)


class _Members(Generic[Member]):
    """Compressed members, one after another. Whatever else follows a member is ignored."""

    _error: type[Exception] = zlib.error

    def __init__(self) -> None:
        self._member: Member | None = None
        self._count = 0
        self._start = b""  # too little as yet to tell what comes
        self._ignoring = self._has_output = False

    @property
    def has_ended(self) -> bool:
        return self._member is None and self._count > 0

    def decode(self, data: bytes) -> Iterator[bytes]:
        while data and not self._ignoring:
            if self._member is None:
                data = self._begin(self._start + data)
                continue
            try:
                for piece in self._expand(self._member, data):
                    self._has_output |= bool(piece)
                    yield piece
            except self._error as error:
                raise _cannot_decompress(error) from None
            if not self._member.eof:
                return
            data, self._member = self._member.unused_data, None

    def finish(self) -> bool:
        if self._member is None:
            return bool(self._count or not self._start)
        return self._has_output and self._is_between_blocks(self._member)

    def _ends_with(self, member: Member, empty_blocks: bytes) -> bool:
        """The libraries do not say where they are, so see what they make of empty blocks.

        Between blocks these end the data, and in the trailer they are a wrong checksum. Inside a
        block they give output, another error, or nothing.
        """
        try:
            for byte in empty_blocks + bytes(8):  # and a trailer
                if any(self._expand(member, bytes([byte]))):
                    return False
                if member.eof:
                    return True
        except self._error as error:
            return "check" in str(error)
        return False

    def _begin(self, data: bytes) -> bytes:
        if len(data) < 2:
            self._start = data
            return b""
        if self._count == MAX_MEMBERS:
            raise FetchError(Fault.BAD_ENCODING, f"more than {MAX_MEMBERS} compressed members")
        self._member = self._open(data[:2], first=not self._count)
        self._start, self._ignoring, self._has_output = b"", self._member is None, False
        self._count += 1
        return data

    def _open(self, magic: bytes, *, first: bool) -> Member | None:
        raise NotImplementedError

    def _expand(self, member: Member, data: bytes) -> Iterator[bytes]:
        raise NotImplementedError

    def _is_between_blocks(self, member: Member) -> bool:
        raise NotImplementedError


class _Zlib(_Members[_ZlibMember]):
    """Servers mix up gzip, zlib and raw deflate, so the first bytes decide and not the label."""

    _unwrapped_bits = -zlib.MAX_WBITS

    def _open(self, magic: bytes, *, first: bool) -> _ZlibMember | None:
        if magic == b"\x1f\x8b":
            return zlib.decompressobj(16 + zlib.MAX_WBITS)
        if not first:
            return None
        wrapped = magic[0] & 0x0F == zlib.DEFLATED and int.from_bytes(magic) % 31 == 0  # RFC 1950
        return zlib.decompressobj(zlib.MAX_WBITS if wrapped else self._unwrapped_bits)

    def _expand(self, member: _ZlibMember, data: bytes) -> Iterator[bytes]:
        yield (piece := member.decompress(data, _PIECE_BYTES))
        while len(piece) == _PIECE_BYTES and not member.eof:
            yield (piece := member.decompress(member.unconsumed_tail, _PIECE_BYTES))

    def _is_between_blocks(self, member: _ZlibMember) -> bool:
        """One ending may pass for a block's end code, but not two whose first bits differ."""
        empty, last = b"\x00\x00\x00\xff\xff", b"\x01\x00\x00\xff\xff"  # RFC 1951, 3.2.4
        return all(self._ends_with(member.copy(), ending) for ending in (last, empty + last))


class _Gzip(_Zlib):
    _unwrapped_bits = 16 + zlib.MAX_WBITS  # an error: plain text can pass for raw deflate


class _Zstd(_Members[_ZstdMember]):
    def _open(self, magic: bytes, *, first: bool) -> _ZstdMember | None:
        from chaser_trio.runtime.zstd import zstd

        is_skippable_frame = magic[0] >> 4 == 5 and magic[1] == 0x2A  # RFC 8878, 3.1.2
        if not (first or magic == b"\x28\xb5" or is_skippable_frame):
            return None
        self._error = zstd.ZstdError
        window = zstd.DecompressionParameter.window_log_max
        return zstd.ZstdDecompressor(options={window: _ZSTD_WINDOW_LOG})

    def _expand(self, member: _ZstdMember, data: bytes) -> Iterator[bytes]:
        yield member.decompress(data, _PIECE_BYTES)
        while not (member.eof or member.needs_input):
            yield member.decompress(b"", _PIECE_BYTES)

    def _is_between_blocks(self, member: _ZstdMember) -> bool:
        return self._ends_with(member, b"\x01\x00\x00")  # RFC 8878, 3.1.1.2


class _Brotli:
    """The library takes junk after the end for an error, and drops the output that came with it.

    So after an error the input is decoded anew, the last of it a byte at a time.
    """

    _last_block = b"\x03"  # RFC 7932, 9.2

    def __init__(self) -> None:
        import brotli

        self._new_stream, self._error = brotli.Decompressor, brotli.error
        self._stream = self._new_stream()
        self._input = bytearray()  # its start, if there is more than can be replayed
        self._input_bytes = self._output_bytes = 0

    @property
    def has_ended(self) -> bool:
        return bool(self._stream.is_finished())

    def decode(self, data: bytes) -> Iterator[bytes]:
        try:
            for piece in self._expand(data):
                self._output_bytes += len(piece)
                yield piece
        except self._error as error:
            if self._input_bytes > len(self._input):
                raise _cannot_decompress(error) from None
            yield from self._replay(data)
        self._input_bytes += len(data)
        if self._input_bytes <= MAX_BROTLI_REPLAY_BYTES:
            self._input += data

    def finish(self) -> bool:
        if self._stream.is_finished() or not self._input_bytes:
            return True
        try:
            has_more = any(self._expand(self._last_block))
        except self._error:
            return False
        return bool(self._output_bytes and not has_more and self._stream.is_finished())

    def _replay(self, last: bytes) -> Iterator[bytes]:
        self._stream, to_skip = self._new_stream(), self._output_bytes
        try:
            for data in chain([bytes(self._input)], (bytes([byte]) for byte in last)):
                for piece in self._expand(data):
                    yield piece[to_skip:]
                    to_skip = max(to_skip - len(piece), 0)
        except self._error as error:
            raise _cannot_decompress(error) from None

    def _expand(self, data: bytes) -> Iterator[bytes]:
        while not self._stream.is_finished() and (
            piece := self._stream.process(data, output_buffer_limit=_PIECE_BYTES)
        ):
            data = b""
            yield piece


def _cannot_decompress(error: Exception) -> FetchError:
    return FetchError(Fault.BAD_ENCODING, f"cannot decompress: {error}")


_CODINGS: dict[str, Callable[[], Decoder]] = {
    "gzip": _Gzip,
    "x-gzip": _Gzip,
    "deflate": _Zlib,
    "br": _Brotli,
    "zstd": _Zstd,
}
