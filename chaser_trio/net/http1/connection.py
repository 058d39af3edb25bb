"""HTTP/1.1 on one connection, one exchange at a time.

A connection takes another request only after an exchange that ended exactly where its framing said.
"""

from contextlib import suppress

from chaser_trio.net.http1.chunked import ChunkReader
from chaser_trio.net.http1.head import Head, HeadReader
from chaser_trio.net.message import Body, declared_length, request_fields, split_url
from chaser_trio.net.sockets.proxy import Proxy
from chaser_trio.net.sockets.stream import Stream
from chaser_trio.net.transport import HttpRequest, HttpResponse
from chaser_trio.policy.faults import Fault, FetchError


class Http1Connection:
    """With a `forwarder`, the stream leads to that proxy, which is handed whole URLs."""

    def __init__(self, stream: Stream, forwarder: Proxy | None = None) -> None:
        self.stream, stream.is_shared = stream, False
        self.takes_requests = True
        self._forwarder = forwarder
        self._reused = False

    def poll(self) -> None:
        """An idle connection is of no use once the server has closed it, or written to it."""
        try:
            self.takes_requests &= self.stream.receive_nowait() is None
        except FetchError:
            self.takes_requests = False

    async def exchange(self, request: HttpRequest) -> HttpResponse:
        """Send the request and read its response, or raise `FetchError`."""
        await self._send(request)
        head, rest = await self._read_head()
        if self._forwarder:
            self._forwarder.check_forwarded(head.status, head.headers)
        body = Body(request, head.status, head.headers)
        if not body.expected:
            in_step = not rest
        elif head.chunked:
            in_step = await self._read_chunks(body, rest)
        elif (length := declared_length(head.headers)) is not None:
            in_step = await self._read_length(body, rest, length)
        else:
            in_step = await self._read_to_close(body, rest)
        if head.status < 300 and self.stream.has_queued_data:
            await self.stream.flush()  # the server answered early, yet wants the rest
        # Some proxies hang up after every response without a word, which would lose the next POST.
        stays_open = head.promises_keep_alive if self._forwarder else head.keeps_alive
        self.takes_requests = in_step and stays_open and not self.stream.has_queued_data
        self._reused = True
        return body.response(head.version, private=self.stream.private)

    async def _send(self, request: HttpRequest) -> None:
        head = self._request_head(request)
        self.takes_requests = False
        try:
            self.stream.write(head)
        except FetchError as error:
            raise self._unanswered(str(error), unsent=True) from None
        await request.on_sent()
        if request.body:
            with suppress(FetchError):  # a server may answer and hang up without reading it
                self.stream.write(request.body)

    def _request_head(self, request: HttpRequest) -> bytes:
        authority, target = split_url(request.url)
        fields = request_fields(request, authority)
        if self._forwarder:
            target = request.url
            fields += self._forwarder.fields
        return request_head(request.method, target, fields)

    async def _read_head(self) -> tuple[Head, bytes]:
        reader, head = HeadReader(), None
        try:
            while head is None:
                head = reader.feed(await self._more())
        except FetchError as error:
            if reader.started:
                raise
            raise self._unanswered(str(error)) from None
        if head.status == 408 and self._reused:
            raise FetchError(Fault.STALE, "the server had given up on the idle connection")
        return head, reader.rest

    def _unanswered(self, detail: str, *, unsent: bool = False) -> FetchError:
        return FetchError(Fault.STALE if self._reused else Fault.NETWORK, detail, unsent=unsent)

    # Each of the three readers returns whether it read its body to the end, and no further.

    async def _read_length(self, body: Body, data: bytes, length: int) -> bool:
        left = length
        while True:
            await body.receive(data[:left])
            left -= len(data)
            if left <= 0 or not body.wanted:
                return left == 0
            if not (data := await self.stream.receive()):
                if body.size != length:  # else the server gave the length before compression
                    raise _cut_short()
                return False

    async def _read_chunks(self, body: Body, data: bytes) -> bool:
        chunks = ChunkReader()
        while True:
            await body.receive(chunks.feed(data))
            if chunks.ended or not body.wanted:
                return chunks.ended and not chunks.overran
            data = await self._more()

    async def _read_to_close(self, body: Body, data: bytes) -> bool:
        await body.receive(data)
        while body.wanted and (data := await self.stream.receive()):
            await body.receive(data)
        if not body.finish():
            raise FetchError(Fault.NETWORK, "the connection closed inside a compressed body")
        return False

    async def _more(self) -> bytes:
        if data := await self.stream.receive():
            return data
        raise _cut_short()


def request_head(method: str, target: str, fields: list[tuple[str, str]]) -> bytes:
    """The bytes of a request, up to its body."""
    lines = "\r\n".join(map(": ".join, fields))
    return f"{method} {target} HTTP/1.1\r\n{lines}\r\n\r\n".encode("utf-8", "surrogateescape")


def _cut_short() -> FetchError:
    return FetchError(Fault.NETWORK, "the connection closed before the response was complete")
