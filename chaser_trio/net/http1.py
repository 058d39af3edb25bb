"""HTTP/1.1 on one connection, one exchange at a time."""

from contextlib import suppress

import httptools

from chaser_trio.net.head import Head, HeadReader
from chaser_trio.net.message import Body, declared_length, request_fields, split_url
from chaser_trio.net.proxy import Proxy
from chaser_trio.net.transport import HttpRequest, HttpResponse
from chaser_trio.net.wire import Wire
from chaser_trio.policy.faults import Fault, FetchError


class Http1Connection:
    """Open to another call only after an exchange that ended exactly where its framing said.

    With a `forwarder`, the wire leads to that proxy, which is handed whole URLs.
    """

    failed_at_http2 = False

    def __init__(self, wire: Wire, forwarder: Proxy | None = None) -> None:
        self.wire = wire
        self.takes_calls = True
        self._forwarder = forwarder
        self._reused = False

    async def exchange(self, call: HttpRequest) -> HttpResponse:
        request = self._request_head(call)
        self.takes_calls = False
        await self._send(request, call)
        head, rest = await self._read_head()
        if self._forwarder:
            self._forwarder.check_forwarded(head.status, head.headers)
        body = Body(call, head.status, head.headers)
        if not body.expected:
            in_step = not rest
        elif head.chunked:
            in_step = await self._read_chunks(body, rest)
        elif (length := declared_length(head.headers)) is not None:
            in_step = await self._read_length(body, rest, length)
        else:
            in_step = await self._read_to_close(body, rest)
        # Some proxies hang up after every reply without a word, which would lose the next POST.
        stays_open = head.promises_keep_alive if self._forwarder else head.keeps_alive
        self.takes_calls = self._reused = in_step and stays_open
        return body.reply(head.version, private=self.wire.private)

    def _request_head(self, call: HttpRequest) -> bytes:
        authority, target = split_url(call.url)
        fields = request_fields(call, authority)
        if self._forwarder:
            target = call.url
            fields += self._forwarder.fields
        lines = "\r\n".join(map(": ".join, fields))
        text = f"{call.method} {target} HTTP/1.1\r\n{lines}\r\n\r\n"
        return text.encode("utf-8", "surrogateescape")

    async def _send(self, request: bytes, call: HttpRequest) -> None:
        try:
            await self.wire.send(request)
        except FetchError as error:
            raise self._unanswered(str(error), unsent=True) from None
        await call.on_sent()
        if call.body:
            with suppress(FetchError):  # a server may answer and hang up without reading it
                await self.wire.send(call.body)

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

    async def _read_length(self, body: Body, data: bytes, left: int) -> bool:
        while True:
            body.feed(data[:left])
            left -= len(data)
            if left <= 0 or not body.wanted:
                return left == 0
            data = await self._more()

    async def _read_chunks(self, body: Body, data: bytes) -> bool:
        chunks = _Chunks()
        while True:
            body.feed(chunks.unframe(data))
            if chunks.ended or not body.wanted:
                return chunks.ended and not chunks.overran
            data = await self._more()

    async def _read_to_close(self, body: Body, data: bytes) -> bool:
        body.feed(data)
        while body.wanted and (data := await self.wire.receive()):
            body.feed(data)
        if body.wanted and not body.may_end_here:
            raise FetchError(Fault.NETWORK, "the connection closed inside a compressed body")
        return False

    async def _more(self) -> bytes:
        if data := await self.wire.receive():
            return data
        raise FetchError(Fault.NETWORK, "the connection closed before the reply was complete")


class _Chunks:
    """Chunked framing, by httptools, which calls the `on_` methods."""

    def __init__(self) -> None:
        self.ended = self.overran = False
        self._pieces: list[bytes] = []
        self._awaits_data = False
        self._tail = b"\n"
        self._parser: httptools.HttpResponseParser | None = httptools.HttpResponseParser(self)
        self._parser.set_dangerous_leniencies(
            lenient_headers=True,
            lenient_chunked_length=True,
            lenient_optional_cr_before_lf=True,
            lenient_optional_lf_after_cr=True,
            lenient_spaces_after_chunk_size=True,
        )
        self._parser.feed_data(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")

    def unframe(self, data: bytes) -> bytes:
        assert self._parser
        self._tail = (self._tail + data[-4:])[-4:]
        try:
            self._parser.feed_data(data)
            if self._awaits_data and self._tail == b"\n0\n\n":
                self._parser.feed_data(b"\n")  # it took both LFs for the end of the size line
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            if not self.ended:
                raise FetchError(Fault.NETWORK, f"bad chunked framing: {error}") from None
            self.overran = True
        if self.ended:
            self._parser = None  # it refers to us, and a cycle would wait for the collector
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)

    def on_message_begin(self) -> None:
        self.overran = self.ended

    def on_chunk_header(self) -> None:
        self._awaits_data = True

    def on_body(self, piece: bytes) -> None:
        self._awaits_data = False
        if not self.ended:
            self._pieces.append(piece)

    def on_message_complete(self) -> None:
        self.ended = True
