"""Scripted servers and small stand-ins for the tests of the transports."""

import os
import socket
import socketserver
import ssl
import stat
import threading
from contextlib import asynccontextmanager, contextmanager, suppress

import pytest
import trustme

from chaser_trio.net.network import Network
from chaser_trio.net.sockets.descriptors import OutOfDescriptors
from chaser_trio.net.transport import HttpRequest
from chaser_trio.policy.faults import Fault, FetchError
from chaser_trio.settings.fields import Settings


def answer(body=b"ok", *lines, status="200 OK"):
    head = [f"HTTP/1.1 {status}", *lines, f"Content-Length: {len(body)}", "", ""]
    return "\r\n".join(head).encode("latin-1") + body


@asynccontextmanager
async def transport_for(*, lookup=None, transport=None, **settings):
    settings.setdefault("http_client", os.environ.get("CHASER_HTTP_CLIENT", "builtin"))
    options = {"lookup": lookup} if lookup else {}
    async with Network(Settings(**settings), transport=transport, **options) as network:
        made = network.transport()
        try:
            yield made
        finally:
            await made.aclose()


async def fetch(transport, url, **options):
    """Send, and resend what is stale as the frontier does."""
    for _ in range(10):
        try:
            return await transport.send(HttpRequest(url=url, **options))
        except FetchError as error:
            if error.fault is not Fault.STALE and not isinstance(error, OutOfDescriptors):
                raise
    return await transport.send(HttpRequest(url=url, **options))


async def failure(transport, url, **options):
    with pytest.raises(FetchError) as caught:
        await transport.send(HttpRequest(url=url, **options))
    return caught.value


def resolving(*addresses):
    async def lookup(host):
        return addresses

    return lookup


def sockets_to(*ports):
    """How many of this process's sockets are connected to one of the ports."""
    count = 0
    for descriptor in map(int, os.listdir("/dev/fd")):
        with suppress(OSError):
            if stat.S_ISSOCK(os.fstat(descriptor).st_mode):
                with socket.socket(fileno=os.dup(descriptor)) as copy:
                    count += copy.family == socket.AF_INET and copy.getpeername()[1] in ports
    return count


class Replay:
    """A stream that delivers the given pieces, then closes."""

    private = closed = has_queued_data = False

    def __init__(self, pieces):
        self._pieces = filter(None, pieces)

    def write(self, data):
        pass

    async def receive(self):
        return next(self._pieces, b"")

    def close(self):
        self.closed = True


class Peer:
    """The server's end of one connection."""

    def __init__(self, sock, server, number):
        self.socket, self.number, self._server = sock, number, server

    def read_head(self):
        head = b""
        while not head.endswith(b"\r\n\r\n"):
            if not (byte := self.socket.recv(1)):
                raise ConnectionAbortedError
            head += byte
        self._server.heads.append(head)
        return head

    def reply(self, data):
        self.read_head()
        self.socket.sendall(data)

    def wait_for_close(self):
        while self.socket.recv(65536):
            pass


def always(data):
    def script(peer):
        while True:
            peer.reply(data)

    return script


@contextmanager
def scripted(script, *, tls=False, alpn=None, certificate=None):
    """Run `script(peer)` in a thread for each connection, then hang up with no close_notify."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER) if tls else None
    if context:
        (certificate or trustme.CA().issue_cert("127.0.0.1")).configure_cert(context)
        context.set_alpn_protocols(alpn or ["http/1.1"])

    def handle(sock, address, server):
        server.connections.append(address)
        sock.settimeout(30)
        with (
            suppress(OSError),
            context.wrap_socket(sock, server_side=True) if context else sock as sock,
        ):
            script(Peer(sock, server, server.connections.index(address)))

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handle) as server:
        server.socket.listen(64)
        server.heads, server.connections, server.port = [], [], server.server_address[1]
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.port}/"
        thread = threading.Thread(target=server.serve_forever, args=(0.005,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
