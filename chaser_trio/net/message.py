"""What every transport does alike, with no I/O: a request's fields and a reply's body."""

import re
from collections.abc import Iterable, Iterator

from chaser_trio.headers import TOKEN, Headers
from chaser_trio.net import decoding
from chaser_trio.net.transport import HttpRequest, HttpResponse
from chaser_trio.policy.faults import Fault, FetchError

MAX_HEAD_BYTES = 256 << 10

_FRAMING = ("content-length", "transfer-encoding")
_UNSENDABLE = re.compile("[\r\n\0\ud800-\udc7f\udd00-\udfff]")
_BREAKS_TO_SPACES = bytes.maketrans(b"\r\n\0", b"   ")  # RFC 9110, 5.5
_LENGTH = re.compile("[0-9]{1,19}")


def split_url(url: str) -> tuple[str, str]:
    """The authority and the request target, exactly as the URL spells them."""
    _, _, authority, path = url.split("/", 3)
    return authority, "/" + path


def request_fields(call: HttpRequest, authority: str) -> list[tuple[str, str]]:
    """The fields to send, Host first. Refuses any that could break out of its line."""
    headers = call.headers
    fields = [("Host", headers.get("host", authority))]
    for name, value in headers.pairs:
        if not TOKEN.fullmatch(name) or _UNSENDABLE.search(value):
            detail = f"the header {name!r} has a line break or another unsendable character"
            raise FetchError(Fault.NETWORK, detail, unsent=True)
        if (lowered := name.lower()) != "host" and lowered not in _FRAMING:
            fields.append((name, value.strip(" \t")))
    if "accept-encoding" not in headers:
        fields.append(("Accept-Encoding", decoding.ACCEPTED))
    if call.body or call.method in ("POST", "PUT", "PATCH"):
        fields.append(("Content-Length", str(len(call.body))))
    return fields


def as_bytes(fields: Iterable[tuple[str, str]]) -> list[tuple[bytes, bytes]]:
    return [(name.encode(), value.encode("utf-8", "surrogateescape")) for name, value in fields]


def as_headers(fields: Iterable[tuple[bytes, bytes]]) -> Headers:
    return Headers([(_as_line(name), _as_line(value)) for name, value in fields])


def _as_line(data: bytes) -> str:
    return data.translate(_BREAKS_TO_SPACES).decode("latin-1")


def declared_length(headers: Headers) -> int | None:
    """Repeats must agree (RFC 9112, 6.3). As in a browser, nonsense counts as no length."""
    value = headers.get("content-length", "")
    if "," in value:
        value, *others = {value.strip() for value in value.split(",")}
        if others:
            raise FetchError(Fault.NETWORK, "the reply has Content-Length headers that disagree")
    return int(value) if _LENGTH.fullmatch(value) else None


class Body:
    """Gathers and decodes a reply's body within the call's limits. Feed it while it is `wanted`."""

    def __init__(
        self, call: HttpRequest, status: int, headers: Headers, *, decoded: bool = False
    ) -> None:
        self._call, self._status, self._headers = call, status, headers
        self.expected = call.method != "HEAD" and status not in (204, 304)
        self.wanted = call.wants_body is None or call.wants_body(status, headers)
        self._dropped = not self.wanted
        self._pieces: list[bytes] = []
        self._room = call.max_body_bytes
        # Encoded bytes may expand to nothing at all, so they have a limit too.
        self._encoded_room = 2 * call.max_body_bytes + (1 << 20)
        self._decoders: list[decoding.Decoder] = []
        if self.wanted and self.expected:
            if "content-encoding" in headers and not decoded:
                self._decoders = decoding.decoders_for(headers["content-encoding"])
            self._check_declared_length()

    @property
    def may_end_here(self) -> bool:
        return all(decoder.ended for decoder in self._decoders)

    def feed(self, data: bytes) -> None:
        pieces: Iterable[bytes] = (data,) if data and self.wanted else ()
        for decoder in self._decoders:
            pieces = decoding.through(decoder, self._counted(pieces))
        for piece in pieces:
            if len(piece) > self._room:
                self._overflow()
                self._pieces.append(piece[: self._room])
                return
            self._room -= len(piece)
            self._pieces.append(piece)

    def reply(self, http_version: str, *, private: bool = False) -> HttpResponse:
        return HttpResponse(
            status=self._status,
            headers=self._headers,
            body=b"".join(self._pieces),
            http_version=http_version,
            private=private,
            body_dropped=self._dropped,
        )

    def _check_declared_length(self) -> None:
        if self._call.truncate or "transfer-encoding" in self._headers:
            return
        if (declared_length(self._headers) or 0) > self._room:
            self._overflow()

    def _counted(self, pieces: Iterable[bytes]) -> Iterator[bytes]:
        for piece in pieces:
            self._encoded_room -= len(piece)
            if self._encoded_room < 0:
                self._overflow()
                return
            if piece:
                yield piece

    def _overflow(self) -> None:
        self.wanted = False
        if not self._call.truncate:
            self._pieces.clear()  # the error's traceback would keep them alive
            limit = self._call.max_body_bytes
            raise FetchError(Fault.TOO_LARGE, f"the body is over max_body_bytes ({limit:,})")
