"""Header compression (RFC 7541) by hpack, with short cuts for the fields that a crawl repeats.

hpack is pure Python, and would otherwise be the largest cost of a request over HTTP/2.
"""

from collections.abc import Iterable
from typing import cast

import hpack
from hpack.hpack import decode_integer, encode_integer

Field = tuple[bytes, bytes]

# Fields that change with each request, and their names' places in the static table. They are sent
# as they are (6.2.2), so they push nothing out of the dynamic table, and other fields stay put.
_CHANGING = {b":path": bytes(encode_integer(4, 4)), b"referer": bytes(encode_integer(51, 4))}

_STATIC_FIELDS = 61
_MAX_KNOWN_FIELDS = 64
_MAX_KNOWN_BYTES = 256  # of one field
_INDEXED = 0x80  # the first bit of a field that is given by its place alone (6.1)


class RequestEncoder(hpack.Encoder):
    """Remembers where each field is in the table, for as long as the table does not change."""

    def __init__(self) -> None:
        super().__init__()
        self._places: dict[Field, bytes] = {}

    def encode(self, headers: object, huffman: bool = True) -> bytes:
        """`headers` are pairs of bytes."""
        block = []
        if self.header_table.resized:
            self._places.clear()
            block.append(super().encode([]))
        for field in cast(Iterable[Field], headers):
            block.append(self._places.get(field) or self._encode_field(field))
        return b"".join(block)

    def _encode_field(self, field: Field) -> bytes:
        name, value = field
        if start := _CHANGING.get(name):
            return start + encode_integer(len(value), 7) + value
        code = super().encode([field])
        if code[0] & _INDEXED:
            self._places[field] = code
        else:
            self._places.clear()
        return code


class ResponseDecoder(hpack.Decoder):
    """Remembers the fields that a server spells out again and again, as nginx does with all."""

    def __init__(self, max_header_list_size: int) -> None:
        super().__init__(max_header_list_size)
        self._known: dict[bytes, hpack.HeaderTuple] = {}

    def _decode_literal(
        self, data: bytes | memoryview, should_index: bool
    ) -> tuple[hpack.HeaderTuple, int]:
        name, at = decode_integer(data, 6 if should_index else 4)
        if not 0 < name <= _STATIC_FIELDS:
            return super()._decode_literal(data, should_index)
        length, length_bytes = decode_integer(data[at:], 7)
        code = bytes(data[: at + length_bytes + length])
        if field := self._known.get(code):
            if should_index:
                self.header_table.add(field[0], field[1])
            return field, len(code)
        field, used = super()._decode_literal(data, should_index)
        if len(self._known) >= _MAX_KNOWN_FIELDS:
            self._known.clear()
        if used <= _MAX_KNOWN_BYTES:
            self._known[code] = field
        return field, used
