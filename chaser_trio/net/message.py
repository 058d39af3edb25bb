"""What every transport does alike, with no I/O: a request's fields and a response's body."""

import re
from collections.abc import Iterable, Iterator

from chaser_trio.headers import TOKEN, Headers
from chaser_trio.net import decoding
from chaser_trio.net.transport import HttpRequest, HttpResponse
from chaser_trio.policy.faults import Fault, FetchError

MAX_HEAD_BYTES = 256 << 10

_PACED_BYTES = 16 << 10  # at a time, so that bodies share the bandwidth evenly
_OWN_FIELDS = {"host", "content-length", "transfer-encoding"}
_UNSENDABLE = re.compile("[\r\n\0\ud800-\udc7f\udd00-\udfff]")
_BREAKS_TO_SPACES = bytes.maketrans(b"\r\n\0", b"   ")  # RFC 9110, 5.5
_LENGTH = re.compile("[0-9]{1,19}")


def split_url(url: str) -> tuple[str, str]:
    """The authority and the request target, exactly as the URL spells them."""
    _, _, authority, path = url.split("/", 3)
    return authority, "/" + path


def request_fields(request: HttpRequest, authority: str) -> list[tuple[str, str]]:
    """The fields to send, Host first. Refuses any that could break out of its line."""
    headers = request.headers
    fields = [("Host", headers.get("host", authority))]
    for name, value in headers.pairs:
        if not TOKEN.fullmatch(name) or _UNSENDABLE.search(value):
            detail = f"the header {name!r} has a line break or another unsendable character"
            raise FetchError(Fault.NETWORK, detail, unsent=True)
        if name.lower() not in _OWN_FIELDS:
            fields.append((name, value.strip(" \t")))
    if "accept-encoding" not in headers:
        fields.append(("Accept-Encoding", decoding.ACCEPTED))
    if request.body or request.method in ("POST", "PUT", "PATCH"):
        fields.append(("Content-Length", str(len(request.body))))
    return fields


def as_bytes(fields: Iterable[tuple[str, str]]) -> list[tuple[bytes, bytes]]:
    """Fields as they are sent."""
    return [(name.encode(), value.encode("utf-8", "surrogateescape")) for name, value in fields]


def as_headers(fields: Iterable[tuple[bytes, bytes]]) -> Headers:
    """Fields as they were received, a character for each byte."""
    return Headers([(_as_line(name), _as_line(value)) for name, value in fields])


def _as_line(data: bytes) -> str:
    return data.translate(_BREAKS_TO_SPACES).decode("latin-1")


def has_body(method: str, status: int) -> bool:
    """Whether a final response has one, whatever its fields say (RFC 9110, 6.4.1)."""
    return method != "HEAD" and status not in (204, 304)


def declared_length(headers: Headers) -> int | None:
    """Repeats must agree (RFC 9112, 6.3). As in a browser, nonsense counts as no length."""
    value = headers.get("content-length", "")
    if "," in value:
        value, *others = {value.strip() for value in value.split(",")}
        if others:
            raise FetchError(Fault.NETWORK, "the response has Content-Length headers that disagree")
    return int(value) if _LENGTH.fullmatch(value) else None


class Body:
    """Gathers and decodes a response's body within the request's limits.

    Let it `receive` while it is `wanted`. Every transport's bytes end here, a bounded piece at a
    time. If the request's sink accepts the response, they go on to that, which has its own limit.
    """

    def __init__(
        self, request: HttpRequest, status: int, headers: Headers, *, decoded: bool = False
    ) -> None:
        self._request, self._status, self._headers = request, status, headers
        self.expected = has_body(request.method, status)
        self.wanted = request.wants_body is None or request.wants_body(status, headers)
        self.size = 0  # decoded
        self._dropped = not self.wanted
        self._pieces: list[bytes] = []
        self._received = 0
        sink = request.sink if self.wanted and self.expected else None
        self._sink = sink if sink and sink.accepts(status, headers) else None
        # Encoded bytes may expand to nothing at all, so they have a limit too.
        self._encoded_bytes_left = 2 * request.max_body_bytes + (1 << 20)
        self._decoders: list[decoding.Decoder] = []
        if self.wanted and self.expected:
            is_left = decoded or (self._sink and self._sink.takes_encoded)
            if not is_left and (codings := headers.get("content-encoding")):
                self._decoders = decoding.decoders_for(codings)
            self._check_declared_length()

    async def receive(self, data: bytes) -> None:
        """Take the next bytes, with their framing off. Raises `FetchError` past a limit."""
        if not (on_received := self._request.on_received):
            await self._take(data)
            return
        for start in range(0, len(data), _PACED_BYTES):
            await on_received(len(piece := data[start : start + _PACED_BYTES]))
            await self._take(piece)

    async def _take(self, data: bytes) -> None:
        if not self._sink:
            self.feed(data)
            return
        for piece in self._decoded(data):
            self.size += len(piece)
            self._encoded_bytes_left += 2 * len(piece)
            await self._sink.write(piece)

    def feed(self, data: bytes) -> None:
        """As `receive`, for a body that is gathered in memory."""
        for piece in self._decoded(data):
            if len(piece) > (left := self._request.max_body_bytes - self.size):
                self._overflow()
                self._pieces.append(piece[:left])
                return
            self.size += len(piece)
            self._pieces.append(piece)

    def finish(self) -> bool:
        """Take no more. False if the body stops in the middle of its compressed data."""
        decoders, self._decoders = self._decoders, []
        if self._sink and self._received:  # nobody would see that a file lacks its last blocks
            return all(decoder.has_ended for decoder in decoders)
        return not (self.wanted and decoders) or all(decoder.finish() for decoder in decoders)

    def response(self, http_version: str, *, private: bool = False) -> HttpResponse:
        """The whole response. Raises `FetchError` if a part of the body is known to be missing."""
        if not self.finish():
            raise FetchError(Fault.BAD_ENCODING, "the compressed body is cut short")
        return HttpResponse(
            status=self._status,
            headers=self._headers,
            body=b"".join(self._pieces),
            http_version=http_version,
            private=private,
            body_dropped=self._dropped,
        )

    def _decoded(self, data: bytes) -> Iterable[bytes]:
        self._received += len(data)
        pieces: Iterable[bytes] = (data,) if data and self.wanted else ()
        for decoder in self._decoders:
            pieces = decoding.through(decoder, self._counted(pieces))
        return pieces

    def _check_declared_length(self) -> None:
        if self._sink or self._request.truncate or "transfer-encoding" in self._headers:
            return
        if (declared_length(self._headers) or 0) > self._request.max_body_bytes:
            self._overflow()

    def _counted(self, pieces: Iterable[bytes]) -> Iterator[bytes]:
        for piece in pieces:
            self._encoded_bytes_left -= len(piece)
            if self._encoded_bytes_left < 0:
                self._overflow()
                return
            if piece:
                yield piece

    def _overflow(self) -> None:
        self.wanted = False
        if not self._request.truncate:
            self._pieces.clear()  # the error's traceback would keep them alive
            limit = self._request.max_body_bytes
            raise FetchError(Fault.TOO_LARGE, f"the body is over max_body_bytes ({limit:,})")
