"""One HTTP/2 stream: what is left of its request, and what has come of its response. No I/O.

Its window reopens only as its body is taken, so at most `STREAM_WINDOW_BYTES` of it is held.
"""

from msgspec import Struct

from chaser_trio.headers import Headers
from chaser_trio.net.http2.frames import END_STREAM, ProtocolError, unpadded
from chaser_trio.net.message import as_headers, declared_length, has_body
from chaser_trio.policy.faults import FetchError

STREAM_WINDOW_BYTES = 4 << 20


class Exchange(Struct, eq=False):
    """One request, and as much of its response as has come and not been taken."""

    stream_id: int
    method: str
    upload: memoryview  # what is left of the request's body
    upload_credit: int = 0  # what the server has granted past its initial window, less what is sent
    head: tuple[int, Headers] | None = None
    data: bytearray | None = None  # empty if only padding has come, whose window is due too
    window_used: int = 0  # by data and padding, since the window was last reopened
    bytes_missing: int | None = None  # of those that Content-Length promises
    ended: bool = False  # the response is whole
    error: FetchError | None = None  # why no more of it will come

    @property
    def is_closed(self) -> bool:
        """Whether both sides have sent all."""
        return self.ended and not self.upload

    def add_fields(self, flags: int, fields: list[tuple[bytes, bytes]]) -> None:
        """Take an interim head, the head, or the trailers. Raises `ProtocolError`."""
        ends = bool(flags & END_STREAM)
        if not self.head:
            self._add_head(fields)
        elif self.ended or not ends:
            raise ProtocolError("a response has a second head")
        if ends and not self.head:
            raise ProtocolError("a response ended with an interim status")
        self.ended = ends

    def add_data(self, flags: int, payload: bytes) -> None:
        """Take a DATA frame. Raises `ProtocolError`."""
        if not self.head:
            raise ProtocolError("a body came before its headers")
        self.window_used += len(payload)
        if self.window_used > STREAM_WINDOW_BYTES:
            raise ProtocolError("a body overran its window")
        data, ends = unpadded(flags, payload), bool(flags & END_STREAM)
        if self.bytes_missing is not None:
            missing = self.bytes_missing - len(data)
            if missing < 0 or (missing and ends):
                raise ProtocolError("a body's length is not its Content-Length")
            self.bytes_missing = missing
        if self.data is None:
            self.data = bytearray()
        self.data += data
        self.ended = ends

    def _add_head(self, fields: list[tuple[bytes, bytes]]) -> None:
        digits = b",".join([value for name, value in fields if name == b":status"])
        if not (len(digits) == 3 and digits.isdigit()):
            raise ProtocolError("the status is not a number")
        if 100 <= (status := int(digits)) < 200:
            return
        headers = as_headers([field for field in fields if field[0][:1] != b":"])
        try:
            length = declared_length(headers) if has_body(self.method, status) else None
        except FetchError as error:
            raise ProtocolError(str(error)) from None
        self.head, self.bytes_missing = (status, headers), length
