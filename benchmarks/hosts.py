"""Many slow hosts on loopback, which note when each request arrived.

The times are the kernel's, taken as the bytes reach the socket, so they hold however late this
server gets to read them.
"""

import asyncio
import resource
import socket
import struct
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

import anyio
from anyio.abc import TaskStatus
from anyio.from_thread import start_blocking_portal

from tests.support.machine import free_port

Content = Callable[[str, str], str]  # the body for a host and a path

_SO_TIMESTAMPNS = 35  # Linux; the socket module has no name for it
_TIMESPEC = struct.Struct("ll")


@dataclass(frozen=True)
class Arrival:
    time: float  # by the clock of `time.time`
    host: str
    path: str


class Hosts:
    def __init__(self, count: int) -> None:
        self.names = [f"127.0.{1 + n // 250}.{1 + n % 250}" for n in range(count)]
        self.port = free_port()
        self.arrivals: list[Arrival] = []

    def origin(self, host: str) -> str:
        return f"http://{host}:{self.port}"

    @contextmanager
    def serving(self, content: Content, *, latency: float = 0.0) -> Iterator[None]:
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        with start_blocking_portal("asyncio") as portal:
            server, _ = portal.start_task(self._serve, content, latency)
            try:
                yield
            finally:
                server.cancel()

    async def _serve(
        self, content: Content, latency: float, *, task_status: TaskStatus[None]
    ) -> None:
        async def accept(listener: socket.socket, host: str) -> None:
            while True:
                connection, _ = await asyncio.get_running_loop().sock_accept(listener)
                group.start_soon(self._answer, connection, host, content, latency)

        with ExitStack() as listeners:
            async with anyio.create_task_group() as group:
                for host in self.names:
                    listener = listeners.enter_context(socket.create_server((host, self.port)))
                    listener.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
                    listener.setblocking(False)
                    group.start_soon(accept, listener, host)
                task_status.started()

    async def _answer(
        self, connection: socket.socket, host: str, content: Content, latency: float
    ) -> None:
        with connection, suppress(ConnectionError):
            while True:
                arrived, path = await _next_request(connection)
                self.arrivals.append(Arrival(arrived, host, path))
                await anyio.sleep(latency)
                kind = "text/plain" if path == "/robots.txt" else "text/html; charset=utf-8"
                body = content(host, path).encode()
                head = f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\nContent-Length: {len(body)}"
                answer = f"{head}\r\n\r\n".encode() + body
                await asyncio.get_running_loop().sock_sendall(connection, answer)


async def _next_request(connection: socket.socket) -> tuple[float, str]:
    head, times = b"", []
    while not head.endswith(b"\r\n\r\n"):
        await anyio.wait_readable(connection)
        data, notes, _, _ = connection.recvmsg(65536, socket.CMSG_SPACE(_TIMESPEC.size))
        if not data:
            raise ConnectionResetError
        seconds, nanoseconds = _TIMESPEC.unpack(notes[0][2])
        times.append(seconds + nanoseconds / 1e9)
        head += data
    return times[0], head.split()[1].decode()
