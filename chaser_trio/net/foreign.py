"""A user's own httpx transport, behind the seam. It gets host names untouched and stays open."""

import ssl
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from socket import gaierror
from typing import cast

import anyio
import httpx

from chaser_trio.net.message import Body, as_bytes, as_headers, request_fields, split_url
from chaser_trio.net.transport import HttpRequest, HttpResponse
from chaser_trio.policy.faults import Fault, FetchError
from chaser_trio.runtime import cleanup_scope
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


class ForeignTransport:
    def __init__(self, transport: httpx.AsyncBaseTransport) -> None:
        self._transport = transport

    async def send(self, call: HttpRequest) -> HttpResponse:
        with _translated():
            request = _request(call)
        await call.on_sent()
        with _translated():
            response = await self._transport.handle_async_request(request)
            try:
                body = await _read(call, response)
            finally:
                with cleanup_scope():
                    await response.aclose()
        return body.reply(response.http_version)

    async def aclose(self) -> None:
        """The transport is its owner's to close."""


def _request(call: HttpRequest) -> httpx.Request:
    authority, target = split_url(call.url)
    return httpx.Request(
        call.method,
        call.url,
        headers=as_bytes(request_fields(call, authority)),
        content=call.body or None,
        extensions={"target": target.encode()},  # httpx.URL would spell some targets anew
    )


async def _read(call: HttpRequest, response: httpx.Response) -> Body:
    status, headers = response.status_code, as_headers(response.headers.raw)
    if response.is_stream_consumed and not isinstance(response.stream, httpx.ByteStream):
        body = Body(call, status, headers, decoded=True)
        body.feed(response.content)
        return body
    body = Body(call, status, headers)
    if body.expected:
        await _pour(cast(AsyncIterable[bytes], response.stream), body)
    return body


async def _pour(stream: AsyncIterable[bytes], body: Body) -> None:
    pieces = aiter(stream)
    try:
        while body.wanted and (piece := await anext(pieces, None)) is not None:
            body.feed(piece)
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
        detail = without_password(str(error) or type(error).__name__)
        raise FetchError(_fault_of(error), detail) from None


def _fault_of(error: BaseException) -> Fault:
    """httpx has one error for all that keeps it from connecting; the cause tells them apart."""
    below: BaseException | None = error if isinstance(error, httpx.ConnectError) else None
    while below:
        if isinstance(below, gaierror | ssl.SSLCertVerificationError):
            error = below
        below = below.__cause__ or below.__context__
    return next(fault for kind, fault in _FAULTS.items() if isinstance(error, kind))
