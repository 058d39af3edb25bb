"""A user's own httpx transport, as one of ours. It gets host names untouched and stays open."""

import ssl
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from socket import gaierror
from typing import cast

import anyio
import httpx

from chaser_trio.net.httpx_client.logs import hide_secrets, hpack_muted
from chaser_trio.net.message import Body, as_bytes, as_headers, request_fields, split_url
from chaser_trio.net.sockets.descriptors import OutOfDescriptors, is_exhaustion
from chaser_trio.net.transport import HttpRequest, HttpResponse, HttpxTransport
from chaser_trio.policy.faults import Fault, FetchError
from chaser_trio.runtime.tasks import cleanup_scope
from chaser_trio.urls import without_password

_BUFFERED_PIECES = 100  # a stream may give so many before it next waits

# The first match counts.
_FAULTS: dict[type[Exception], Fault] = {
    httpx.ProxyError: Fault.PROXY,
    httpx.ConnectError: Fault.CONNECT,
    httpx.TimeoutException: Fault.TIMEOUT,
    httpx.DecodingError: Fault.BAD_ENCODING,
    httpx.RequestError: Fault.NETWORK,
    httpx.InvalidURL: Fault.NETWORK,
    gaierror: Fault.DNS,
    ssl.SSLCertVerificationError: Fault.TLS,
    TimeoutError: Fault.TIMEOUT,
    OSError: Fault.NETWORK,
    UnicodeError: Fault.NETWORK,  # a host name that browsers take and IDNA 2008 does not
}


class HttpxAdapter:
    """Makes a `Transport` of it."""

    def __init__(self, transport: HttpxTransport) -> None:
        self._transport = transport

    async def send(self, request: HttpRequest) -> HttpResponse:
        """Fetch through it. The body is decoded and limited here."""
        with _translated():
            outgoing = _request(request)
        await request.on_sent()
        with _translated(), hpack_muted():
            incoming = await self._transport.handle_async_request(outgoing)
            try:
                body = await _read(request, incoming)
            finally:
                with cleanup_scope():
                    await incoming.aclose()
        return body.response(incoming.http_version)

    async def aclose(self) -> None:
        """The transport is its owner's to close."""


def _request(request: HttpRequest) -> httpx.Request:
    authority, target = split_url(request.url)
    return httpx.Request(
        request.method,
        request.url,
        headers=as_bytes(request_fields(request, authority)),
        content=request.body or None,
        extensions={
            "target": target.encode(),  # httpx.URL would spell some targets anew
            "trace": hide_secrets,
        },
    )


async def _read(request: HttpRequest, incoming: httpx.Response) -> Body:
    status, headers = incoming.status_code, as_headers(incoming.headers.raw)
    if incoming.is_stream_consumed and not isinstance(incoming.stream, httpx.ByteStream):
        body = Body(request, status, headers, decoded=True)
        await body.receive(incoming.content)
        return body
    body = Body(request, status, headers)
    if body.expected:
        await _read_body(cast(AsyncIterable[bytes], incoming.stream), body)
    return body


async def _read_body(stream: AsyncIterable[bytes], body: Body) -> None:
    pieces = aiter(stream)
    try:
        while body.wanted and (piece := await anext(pieces, None)) is not None:
            await body.receive(piece)
    finally:
        await _abandon(pieces)


async def _abandon(pieces: AsyncIterator[bytes]) -> None:
    """httpx nests generators and closes only the outermost. A cancellation unwinds them all."""
    with cleanup_scope():
        with anyio.move_on_after(0), suppress(*_FAULTS):
            for _ in range(_BUFFERED_PIECES):
                if await anext(pieces, None) is None:
                    break
        if isinstance(pieces, AsyncGenerator):
            await pieces.aclose()


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except tuple(_FAULTS) as error:
        if _ran_out_of_descriptors(error):
            raise OutOfDescriptors from None
        detail = without_password(str(error) or type(error).__name__)
        raise FetchError(_fault_of(error), detail) from None


def _ran_out_of_descriptors(error: BaseException) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return any(map(_ran_out_of_descriptors, error.exceptions))
    below = error.__cause__ or error.__context__
    return is_exhaustion(error) or (below is not None and _ran_out_of_descriptors(below))


def _fault_of(error: BaseException) -> Fault:
    """httpx has one error for all that keeps it from connecting; the cause tells them apart."""
    below: BaseException | None = error if isinstance(error, httpx.ConnectError) else None
    while below:
        if isinstance(below, gaierror | ssl.SSLCertVerificationError):
            error = below
        below = below.__cause__ or below.__context__
    return next(fault for kind, fault in _FAULTS.items() if isinstance(error, kind))
