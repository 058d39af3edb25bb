"""One TCP connection, plain or under TLS. Errors of sockets and of TLS are translated here."""

import os
import socket
import ssl
from contextlib import suppress

import anyio
from anyio.abc import ByteStream
from anyio.streams.tls import TLSAttribute, TLSStream

from chaser_trio.policy.faults import Fault, FetchError

_READ_BYTES = 64 << 10
_BROKEN = (OSError, anyio.BrokenResourceError, anyio.ClosedResourceError)


class _SocketStream(ByteStream):
    """Leaner than AnyIO's own: a send that fits the kernel's buffer never visits the scheduler.

    A receive always does, before it takes any data, so that cancelling it loses nothing.
    """

    def __init__(self, sock: socket.socket) -> None:
        self._socket = sock

    async def receive(self, max_bytes: int = _READ_BYTES) -> bytes:
        while self._socket.fileno() >= 0:
            await anyio.wait_readable(self._socket)
            try:
                data = self._socket.recv(max_bytes)
            except BlockingIOError:
                continue
            if not data:
                raise anyio.EndOfStream
            return data
        raise anyio.ClosedResourceError

    async def send(self, item: bytes) -> None:
        rest = memoryview(item)
        while rest:
            try:
                rest = rest[self._socket.send(rest) :]
            except BlockingIOError:
                await anyio.wait_writable(self._socket)

    async def send_eof(self) -> None:
        self._socket.shutdown(socket.SHUT_WR)

    async def aclose(self) -> None:
        self._socket.close()


class Wire:
    """Closing is immediate and needs no `await`, so no cancellation can leak the socket."""

    def __init__(self, sock: socket.socket, *, private: bool) -> None:
        self.private = private
        self.closed = False
        self._socket = sock
        self._stream: ByteStream = _SocketStream(sock)
        self._tls: ssl.SSLObject | None = None

    @classmethod
    async def connect(cls, address: str, port: int, *, private: bool) -> "Wire":
        try:
            sock = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
            try:
                await _connect(sock, address, port)
            except BaseException:
                sock.close()
                raise
        except OSError as error:
            detail = f"cannot connect to {address} port {port}: {_cause(error)}"
            raise FetchError(Fault.CONNECT, detail) from None
        return cls(sock, private=private)

    async def start_tls(self, context: ssl.SSLContext, host: str) -> str | None:
        """Shake hands, and return the protocol that ALPN chose."""
        try:
            # Not "standard compatible": like a browser, take a close with no close_notify.
            self._stream = await TLSStream.wrap(
                self._stream,
                hostname=host.strip("[]").removesuffix("."),
                ssl_context=context,
                standard_compatible=False,
            )
        except (ssl.SSLError, ValueError) as error:
            raise FetchError(Fault.TLS, f"TLS with {host} failed: {_cause(error)}") from None
        except (*_BROKEN, anyio.EndOfStream):
            raise FetchError(Fault.CONNECT, f"{host} hung up during the TLS handshake") from None
        self._tls = self._stream.extra(TLSAttribute.ssl_object)
        return self._tls.selected_alpn_protocol()

    async def send(self, data: bytes) -> None:
        try:
            await self._stream.send(data)
        except (*_BROKEN, anyio.EndOfStream) as error:
            raise _broke(error) from None

    async def receive(self) -> bytes:
        """Some bytes, or none once the peer has closed."""
        try:
            data = await self._stream.receive(_READ_BYTES)
            return data + _records_at_hand(self._tls) if self._tls else data
        except anyio.EndOfStream:
            return b""
        except _BROKEN as error:
            raise _broke(error) from None

    def is_quiet(self) -> bool:
        """Whether the peer has neither closed nor written. If it has, the wire is of no use."""
        try:
            if self._tls:
                with suppress(ssl.SSLWantReadError):
                    self._tls.read(1)
                    return False
            self._socket.recv(1)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            try:
                anyio.notify_closing(self._socket)
            finally:
                self._socket.close()


async def _connect(sock: socket.socket, address: str, port: int) -> None:
    sock.setblocking(False)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with suppress(BlockingIOError):
        sock.connect((address, port))
    await anyio.wait_writable(sock)
    if code := sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
        raise OSError(code, os.strerror(code))


def _records_at_hand(tls: ssl.SSLObject) -> bytes:
    """TLS gives one record at a time, though one read of the socket may have brought many."""
    records = []
    with suppress(ssl.SSLWantReadError, ssl.SSLZeroReturnError):
        while record := tls.read(_READ_BYTES):
            records.append(record)
    return b"".join(records)


def _broke(error: Exception) -> FetchError:
    return FetchError(Fault.NETWORK, f"the connection broke: {_cause(error)}")


def _cause(error: BaseException) -> str:
    error = error.__cause__ or error
    for attribute in ("verify_message", "reason", "strerror"):
        if words := getattr(error, attribute, None):
            return str(words)
    return str(error) or "it was closed"
