"""One TCP connection, plain or under TLS. Errors of sockets and of TLS are translated here.

Writing and closing never wait, so no cancellation can leave half a message or leak the socket.
What the kernel cannot take at once is queued, and goes out while a task waits in `receive`. So a
response is read even if the server has stopped reading the request.

It is leaner than AnyIO's streams, which visit the scheduler on every send.
"""

import os
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress

import anyio

from chaser_trio.policy.faults import Fault, FetchError

_READ_BYTES = 64 << 10
_RECORD_BYTES = 16 << 10  # the most that one read of TLS gives


class Stream:
    """Any task may write or flush, and one at a time may receive."""

    def __init__(self, sock: socket.socket, *, private: bool) -> None:
        self.private = private
        self.closed = False
        self.is_shared = True  # False promises that nobody writes while a task waits to receive
        self._socket = sock
        self._layers: list[_TlsLayer] = []  # two, when the proxy speaks TLS too
        self._queued = bytearray()
        self._flushing: anyio.Lock | None = None  # few connections ever need it
        self._early = b""  # it came with the end of the handshake
        self._has_ended = False  # the peer has closed TLS
        self._waiting: anyio.CancelScope | None = None

    @property
    def has_queued_data(self) -> bool:
        """Whether some of what was written has yet to reach the kernel."""
        return bool(self._queued)

    async def connect(self, address: str, port: int) -> None:
        """Connect the socket, or raise `FetchError`."""
        sock = self._socket
        try:
            sock.setblocking(False)
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with suppress(BlockingIOError):
                sock.connect((address, port))
            await anyio.wait_writable(sock)
            if code := sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
                raise OSError(code, os.strerror(code))
        except OSError as error:
            raise cannot_connect(address, port, error) from None

    async def start_tls(self, context: ssl.SSLContext, host: str) -> str | None:
        """Shake hands, and return the protocol that ALPN chose."""
        try:
            layer = _TlsLayer(context, host.strip("[]").removesuffix("."), self._write)
            data = b""
            while not layer.shake_hands(data):
                if not (data := await self.receive()):
                    raise ConnectionAbortedError
            self._early = layer.decrypt(b"")
        except (ssl.SSLError, ValueError) as error:
            raise FetchError(Fault.TLS, f"TLS with {host} failed: {_cause(error)}") from None
        except (OSError, FetchError):
            raise FetchError(Fault.CONNECT, f"{host} hung up during the TLS handshake") from None
        self._layers.append(layer)
        self._has_ended |= layer.ended
        return layer.ssl.selected_alpn_protocol()

    def write(self, data: bytes) -> None:
        """Send, or queue. Raises `FetchError` if the connection is known to be broken."""
        try:
            self._write(data)
        except OSError as error:
            raise _broke(error) from None

    async def flush(self) -> None:
        """Send what is queued. If the connection breaks, that is left for `receive` to find."""
        self._flushing = self._flushing or anyio.Lock(fast_acquire=True)
        try:
            while self._queued:
                async with self._flushing:
                    await anyio.wait_writable(self._socket)
                    with suppress(BlockingIOError):
                        del self._queued[: self._socket.send(self._queued)]
        except (OSError, ValueError, anyio.ClosedResourceError):
            self._queued.clear()

    async def receive(self) -> bytes:
        """Some bytes, or none once the peer has closed. Cancelling it loses nothing."""
        while True:
            if not (self._early or self.closed or self._has_ended):
                try:
                    if self.is_shared or self._queued:
                        await self._send_until_readable()
                    else:
                        await anyio.wait_readable(self._socket)
                except anyio.ClosedResourceError:
                    pass  # the read that follows reports it
            if (data := self.receive_nowait()) is not None:
                return data

    def receive_nowait(self) -> bytes | None:
        """As `receive`, or None if nothing has come."""
        if data := self._early:
            self._early = b""
            return data
        try:
            # Like a browser, take a close with no close_notify for the end.
            if self._has_ended or not (data := self._socket.recv(_READ_BYTES)):
                return b""
            for layer in self._layers:
                data = layer.decrypt(data)
                self._has_ended |= layer.ended
        except BlockingIOError:
            return None
        except OSError as error:
            raise _broke(error) from None
        return data or (b"" if self._has_ended else None)

    def close(self) -> None:
        """Close at once, and drop what is queued."""
        if not self.closed:
            self.closed = True
            self._queued.clear()
            self._layers.clear()  # they refer back, so their buffers would wait for the collector
            try:
                anyio.notify_closing(self._socket)
            finally:
                self._socket.close()

    @property
    def _write(self) -> Callable[[bytes], None]:
        return self._layers[-1].write if self._layers else self._write_to_socket

    def _write_to_socket(self, data: bytes) -> None:
        if self._queued:
            self._queued += data
            return
        try:
            sent = self._socket.send(data)
        except BlockingIOError:
            sent = 0
        if sent < len(data):
            self._queued += memoryview(data)[sent:]
            if self._waiting:
                self._waiting.cancel()  # so that it starts again, and sends too

    async def _send_until_readable(self) -> None:
        with anyio.CancelScope() as self._waiting:
            if not self._queued:
                await anyio.wait_readable(self._socket)
                return
            async with anyio.create_task_group() as group:
                group.start_soon(self.flush)
                with suppress(anyio.ClosedResourceError):  # or the group would wrap it
                    await anyio.wait_readable(self._socket)
                group.cancel_scope.cancel()


class _TlsLayer:
    """TLS with no I/O of its own: it hands its records to `send`."""

    def __init__(self, context: ssl.SSLContext, host: str, send: Callable[[bytes], None]) -> None:
        self._incoming, self._outgoing, self._send = ssl.MemoryBIO(), ssl.MemoryBIO(), send
        self.ssl = context.wrap_bio(self._incoming, self._outgoing, server_hostname=host)
        self.ended = False

    def shake_hands(self, data: bytes) -> bool:
        self._incoming.write(data)
        try:
            self.ssl.do_handshake()
        except ssl.SSLWantReadError:
            return False
        finally:
            self._send_own_records()
        return True

    def write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[self.ssl.write(rest) :]
        self._send(self._outgoing.read())

    def decrypt(self, data: bytes) -> bytes:
        self._incoming.write(data)
        records = []
        try:
            while record := self.ssl.read(_RECORD_BYTES):
                records.append(record)
            self.ended = True
        except ssl.SSLZeroReturnError:
            self.ended = True
        except ssl.SSLWantReadError:
            pass
        self._send_own_records()
        return b"".join(records)

    def _send_own_records(self) -> None:
        if self._outgoing.pending:
            with suppress(OSError):  # what the peer said before it left is still to be read
                self._send(self._outgoing.read())


def cannot_connect(address: str, port: int, error: OSError) -> FetchError:
    """The fault for an error of the system in reaching an address."""
    return FetchError(Fault.CONNECT, f"cannot connect to {address} port {port}: {_cause(error)}")


def _broke(error: Exception) -> FetchError:
    return FetchError(Fault.NETWORK, f"the connection broke: {_cause(error)}")


def _cause(error: BaseException) -> str:
    for attribute in ("verify_message", "reason", "strerror"):
        if words := getattr(error, attribute, None):
            return str(words)
    return str(error) or "it was closed"
