"""One exchange through an httpx transport. The body is decoded and limited here, not by httpx."""

from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator
from contextlib import suppress
from typing import cast

import anyio
import httpx

from chaser_trio.net.httpx_client.faults import FAULTS, translated
from chaser_trio.net.httpx_client.logs import hide_secrets, hpack_muted
from chaser_trio.net.message import Body, as_bytes, as_headers, request_fields, split_url
from chaser_trio.net.sockets.proxy import Proxy
from chaser_trio.net.transport import HttpRequest, HttpResponse, HttpxTransport
from chaser_trio.runtime.tasks import cleanup_scope

_BUFFERED_PIECES = 100  # a stream may give so many before it next waits


class HttpxAdapter:
    """A user's own httpx transport, as one of ours. It gets names untouched, and stays open."""

    def __init__(self, transport: HttpxTransport) -> None:
        self._transport = transport

    async def send(self, request: HttpRequest) -> HttpResponse:
        """Fetch through it."""
        with translated():
            outgoing = httpx_request(request)
        await request.on_sent()
        with translated():
            body, version = await exchange(self._transport, outgoing, request)
        return body.response(version)

    async def aclose(self) -> None:
        """The transport is its owner's to close."""


class _ExactUrl(httpx.URL):
    """httpx would spell some targets anew, and its extension `target` spoils a proxy's too."""

    def __init__(self, url: httpx.URL, target: str) -> None:
        super().__init__(url)
        self._exact_target = target.encode()

    @property
    def raw_path(self) -> bytes:
        return self._exact_target


def httpx_request(request: HttpRequest, *, address: str | None = None) -> httpx.Request:
    """With an `address`, it goes there, and only its Host header has the name."""
    authority, target = split_url(request.url)
    outgoing = httpx.Request(
        request.method,
        httpx.URL(request.url, host=address) if address else request.url,
        headers=as_bytes(request_fields(request, authority)),
        content=request.body or None,
        extensions={"trace": hide_secrets},
    )
    outgoing.url = _ExactUrl(outgoing.url, target)
    return outgoing


async def exchange(
    transport: HttpxTransport,
    outgoing: httpx.Request,
    request: HttpRequest,
    forwarder: Proxy | None = None,
) -> tuple[Body, str]:
    """The body and the HTTP version. A `forwarder` is a proxy that may answer for itself."""
    with hpack_muted():
        incoming = await transport.handle_async_request(outgoing)
        try:
            return await _read(request, incoming, forwarder), incoming.http_version
        finally:
            with cleanup_scope():
                await incoming.aclose()


async def _read(request: HttpRequest, incoming: httpx.Response, forwarder: Proxy | None) -> Body:
    status, headers = incoming.status_code, as_headers(incoming.headers.raw)
    if forwarder:
        forwarder.check_forwarded(status, headers)
    if incoming.is_stream_consumed and not isinstance(incoming.stream, httpx.ByteStream):
        body = Body(request, status, headers, decoded=True)
        await body.receive(incoming.content)
        return body
    body = Body(request, status, headers)
    await _read_body(cast(AsyncIterable[bytes], incoming.stream), body)
    return body


async def _read_body(stream: AsyncIterable[bytes], body: Body) -> None:
    """Even an empty one is read to its end, or httpx would not use the connection again."""
    pieces = aiter(stream)
    try:
        while body.wanted and (piece := await anext(pieces, None)) is not None:
            if body.expected:
                await body.receive(piece)
    finally:
        await _abandon(pieces)


async def _abandon(pieces: AsyncIterator[bytes]) -> None:
    """httpx nests generators and closes only the outermost. A cancellation unwinds them all."""
    with cleanup_scope():
        with anyio.move_on_after(0), suppress(*FAULTS):
            for _ in range(_BUFFERED_PIECES):
                if await anext(pieces, None) is None:
                    break
        if isinstance(pieces, AsyncGenerator):
            await pieces.aclose()
