"""Header compression (RFC 7541), on the tables and the Huffman code of hpack.

hpack is pure Python, so both sides remember what it worked out for the fields that a crawl repeats.
It also logs, at DEBUG, each field that enters or leaves a table and each block that it encodes. So
it is given no block, and a credential only as a `_Secret`.
"""

from collections.abc import Iterable

import hpack
from hpack.hpack import decode_integer, encode_integer
from hpack.huffman_table import decode_huffman
from hpack.table import HeaderTable

from chaser_trio.headers import is_credential
from chaser_trio.net.http2.frames import ProtocolError
from chaser_trio.net.message import MAX_HEAD_BYTES, as_bytes

TABLE_BYTES = 4096  # the size at which both tables start, and the most that they get

# Fields that change with each request, and their names' places in the static table. They are sent
# as they are (6.2.2), so they push nothing out of the dynamic table, and other fields stay put.
_CHANGING = {":path": bytes(encode_integer(4, 4)), "referer": bytes(encode_integer(51, 4))}

# The first bits of a field (6), and of a string (5.2).
_INDEXED, _TO_INDEX, _RESIZE = 0x80, 0x40, 0x20
_HUFFMAN = 0x80

_MAX_INTEGER_BYTES = 6
_MAX_RESIZES_BYTES = 64  # at the start of a block; two resizes are all that it needs (4.2)
_FIELD_OVERHEAD_BYTES = 32  # 4.1
_MAX_KNOWN_STRINGS = 64
_MAX_KNOWN_BYTES = 256  # of one string


class _Secret(bytes):
    """A value that is sent as it is, and logged as stars."""

    def __repr__(self) -> str:
        return "***"

    __str__ = __repr__


def _masked(name: bytes, value: bytes) -> tuple[bytes, bytes]:
    return name, _Secret(value) if is_credential(name.decode("latin-1")) else value


class RequestEncoder:
    """Remembers where each field is in the table, for as long as the table does not change."""

    def __init__(self) -> None:
        self._encoder = hpack.Encoder()
        self._places: dict[tuple[str, str], bytes] = {}
        self._resize = b""  # the next block starts with it (4.2)

    def limit_table(self, size: int) -> None:
        """Keep the table within what the server allows. It never grows again."""
        if size < self._encoder.header_table_size:
            self._encoder.header_table_size = size
            self._resize = self._encoder.encode([])
            self._places.clear()

    def encode(self, fields: Iterable[tuple[str, str]]) -> bytes:
        """The block for fields whose names are in lower case."""
        codes = [self._places.get(field) or self._encode_field(field) for field in fields]
        resize, self._resize = self._resize, b""
        return resize + b"".join(codes)

    def _encode_field(self, field: tuple[str, str]) -> bytes:
        if start := _CHANGING.get(field[0]):
            value = field[1].encode("utf-8", "surrogateescape")
            return start + encode_integer(len(value), 7) + value
        # hpack's Huffman encoder takes time by the square of the length, as for a long cookie.
        code = self._encoder.add(_masked(*as_bytes([field])[0]), sensitive=False, huffman=False)
        if code[0] & _INDEXED:
            self._places[field] = code
        else:
            self._places.clear()
        return code


class ResponseDecoder:
    """Remembers the strings that a server spells out again and again, as nginx does with all."""

    def __init__(self) -> None:
        self._table = HeaderTable()
        self._known: dict[bytes, bytes] = {}

    def decode(self, block: bytes) -> list[tuple[bytes, bytes]]:
        """The fields of a block. Every block must come here, since each may change the table."""
        try:
            return self._fields(block)
        except hpack.HPACKError as error:
            raise ProtocolError(f"its fields cannot be decoded: {error}") from None
        except IndexError:
            raise ProtocolError("a field is cut short") from None

    def _fields(self, block: bytes) -> list[tuple[bytes, bytes]]:
        fields: list[tuple[bytes, bytes]] = []
        at = size = 0
        while at < len(block):
            if block[at] & _INDEXED:
                index, at = _integer(block, at, 7)
                field = self._table.get_by_index(index)
            elif block[at] & _TO_INDEX:
                field, at = self._literal(block, at, 6)
                self._table.add(*_masked(*field))
            elif block[at] & _RESIZE:
                table_bytes, at = _integer(block, at, 5)
                if fields or at > _MAX_RESIZES_BYTES or table_bytes > TABLE_BYTES:
                    raise ProtocolError("the table of fields is resized wrongly")
                self._table.maxsize = table_bytes
                continue
            else:
                field, at = self._literal(block, at, 4)
            fields.append(field)
            size += len(field[0]) + len(field[1]) + _FIELD_OVERHEAD_BYTES
            if size > MAX_HEAD_BYTES:
                raise ProtocolError(f"the headers are over {MAX_HEAD_BYTES >> 10} KiB")
        return fields

    def _literal(self, block: bytes, at: int, bits: int) -> tuple[tuple[bytes, bytes], int]:
        index, at = _integer(block, at, bits)
        if index:
            name = self._table.get_by_index(index)[0]
        else:
            name, at = self._string(block, at)
        value, at = self._string(block, at)
        return (name, value), at

    def _string(self, block: bytes, at: int) -> tuple[bytes, int]:
        length, start = _integer(block, at, 7)
        if (end := start + length) > len(block):
            raise ProtocolError("a field is cut short")
        code = block[start:end]
        if not block[at] & _HUFFMAN:
            return code, end
        if (string := self._known.get(code)) is None:
            string = decode_huffman(code)
            if len(self._known) >= _MAX_KNOWN_STRINGS:
                self._known.clear()
            if length <= _MAX_KNOWN_BYTES:
                self._known[code] = string
        return string, end


def _integer(block: bytes, at: int, bits: int) -> tuple[int, int]:
    """The number that starts in a byte's last `bits`, and where it ends (5.1)."""
    mask = (1 << bits) - 1
    if (number := block[at] & mask) < mask:
        return number, at + 1
    number, length = decode_integer(block[at : at + _MAX_INTEGER_BYTES], bits)
    return number, at + length
