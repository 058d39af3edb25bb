"""The head of an HTTP/1 response, read as leniently as a browser reads it.

httptools refuses heads that browsers take, such as a repeated Content-Length or a line with no
colon, even with its leniencies on.
"""

import re

from msgspec import Struct

from chaser_trio.headers import TOKEN, Headers
from chaser_trio.net.message import MAX_HEAD_BYTES
from chaser_trio.policy.faults import Fault, FetchError

_START = re.compile(rb"\s*+.{0,4}?(?=HTTP)", re.IGNORECASE | re.DOTALL)
_END = re.compile(rb"\n\r?\n")
_STATUS = re.compile(r"HTTP(?:/(\d(?:\.\d)?))?\S*(?:[ \t]+(\d{3})(?!\d)|\s*$)", re.I | re.ASCII)
_FOLD = re.compile(r"\n[ \t]+")
_FIELD = re.compile(rf"\n({TOKEN.pattern})[ \t]*:([^\n]*)")


class Head(Struct):
    """The status line and the fields."""

    version: str
    status: int
    headers: Headers

    @property
    def chunked(self) -> bool:
        """Whether the body comes in chunks."""
        return self.version == "HTTP/1.1" and self._lists("transfer-encoding", "chunked")

    @property
    def keeps_alive(self) -> bool:
        """Whether the connection may be used again."""
        if "transfer-encoding" in self.headers and "content-length" in self.headers:
            return False  # RFC 9112, 6.3: two framings are one too many to trust what follows
        if self.version == "HTTP/1.0":
            return self._lists("connection", "keep-alive")
        return not self._lists("connection", "close")

    @property
    def promises_keep_alive(self) -> bool:
        """Whether the server also says so."""
        return self.keeps_alive and self._lists("connection", "keep-alive")

    def _lists(self, name: str, word: str) -> bool:
        value = self.headers.get(name, "").lower()
        return word in value and word in map(str.strip, value.split(","))


class HeadReader:
    """Finds the final head, past any 1xx ones. `rest` is then the start of the body."""

    def __init__(self) -> None:
        self.rest = b""
        self.started = False
        self._searched = 0
        self._bytes_left = MAX_HEAD_BYTES

    def feed(self, data: bytes) -> Head | None:
        """The head, once it is whole. Raises `FetchError` for what is not one."""
        self.started = True
        self.rest += data
        while found := self._next_head():
            head = _parse(found.decode("latin-1"))
            if not 100 <= head.status < 200:
                return head
        return None

    def _next_head(self) -> bytes | None:
        start = _START.match(self.rest)
        if not start and len(self.rest.lstrip()) >= 8:
            raise FetchError(Fault.NETWORK, "the response is not HTTP")
        end = start and _END.search(self.rest, max(start.end(), self._searched - 2))
        self._searched = end.end() if end else len(self.rest)
        if self._searched > self._bytes_left:
            limit = MAX_HEAD_BYTES >> 10
            raise FetchError(Fault.HEADERS_TOO_LARGE, f"the headers are over {limit} KiB")
        if not (start and end):
            return None
        found, self.rest = self.rest[start.end() : end.start()], self.rest[end.end() :]
        self._bytes_left, self._searched = self._bytes_left - end.end(), 0
        return found


def _parse(text: str) -> Head:
    status = _STATUS.match(text.partition("\n")[0])
    if not status:
        raise FetchError(Fault.NETWORK, "the response has no status code")
    # RFC 9110, 5.5: a stray CR or NUL becomes a space.
    text = text.replace("\r\n", "\n").replace("\r", " ").replace("\0", " ")
    if "\n " in text or "\n\t" in text:
        text = _FOLD.sub(" ", text)
    fields = [(name, value.strip(" \t")) for name, value in _FIELD.findall(text)]
    version = "HTTP/1.1" if (status[1] or "1.0") >= "1.1" else "HTTP/1.0"
    return Head(version, int(status[2] or 200), Headers(fields))
