"""Byte strings over the socket between the main process and a parser process.

Each goes as its length and its bytes. Both directions are buffered here, so a cancellation never
leaves half a frame behind.
"""

import socket
import struct
import threading
from collections import deque
from contextlib import suppress

import anyio

READ_BYTES = 256 << 10
SOCKET_BYTES = 1 << 20  # asked for; the system may give less

_LENGTH = struct.Struct("!Q")


class _End:
    def __init__(self, connected: socket.socket) -> None:
        self._socket = connected
        self._incoming = bytearray()
        with suppress(OSError):
            connected.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SOCKET_BYTES)

    async def receive(self) -> bytes | None:
        """The next frame, or None once the other side has finished or died."""
        while (frame := self._take()) is None:
            await anyio.wait_readable(self._socket)
            if not self._read():
                return None
        return frame

    @property
    def is_drained(self) -> bool:
        """Whether all that has been read from the socket has been received."""
        return not self._incoming

    def _take(self) -> bytes | None:
        incoming = self._incoming
        if len(incoming) < _LENGTH.size:
            return None
        end = _LENGTH.size + _LENGTH.unpack_from(incoming)[0]
        if len(incoming) < end:
            return None
        frame = bytes(incoming[_LENGTH.size : end])
        del incoming[:end]
        return frame

    def _read(self) -> bool:
        try:
            data = self._socket.recv(READ_BYTES)
        except BlockingIOError:
            return True
        except ConnectionError:
            return False
        self._incoming += data
        return bool(data)


class MainEnd(_End):
    """Never blocks. What is sent to a dead process is dropped: `receive` tells of its death."""

    def __init__(self, connected: socket.socket) -> None:
        super().__init__(connected)
        connected.setblocking(False)
        self._outgoing = bytearray()
        self._waiting_for_room = anyio.Lock(fast_acquire=True)

    async def send(self, frame: bytes) -> None:
        """Wait only if the socket is full."""
        self._outgoing += _LENGTH.pack(len(frame))
        self._outgoing += frame
        async with self._waiting_for_room:
            try:
                while self._outgoing:
                    try:
                        del self._outgoing[: self._socket.send(self._outgoing)]
                    except BlockingIOError:
                        await anyio.wait_writable(self._socket)
            except (OSError, anyio.ClosedResourceError):
                self._outgoing.clear()

    def finish(self) -> None:
        """Send no more, but go on receiving."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        """Wake the tasks that wait to send, and free the socket."""
        if self._socket.fileno() >= 0:
            anyio.notify_closing(self._socket)
            self._socket.close()


class ParserEnd(_End):
    """Sends by blocking, so a frame has left before the next callback can block or die."""

    def __init__(self, connected: socket.socket) -> None:
        super().__init__(connected)
        connected.setblocking(True)
        self._outgoing: deque[bytes] = deque()
        self._writing = threading.Lock()

    def send(self, frame: bytes) -> None:
        """Any thread may call this, and so may a signal's handler on top of another call."""
        self._outgoing.append(_LENGTH.pack(len(frame)) + frame)
        while self._outgoing and self._writing.acquire(blocking=False):
            try:
                with suppress(ConnectionError, IndexError):
                    self._socket.sendall(self._outgoing.popleft())
            finally:
                self._writing.release()

    def receive_blocking(self) -> bytes | None:
        """`receive`, for use before there is an event loop."""
        while (frame := self._take()) is None:
            if not self._read():
                return None
        return frame
