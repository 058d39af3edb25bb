"""The shop behind the standard library's HTTP server, on loopback only."""

import errno
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from chaser_trio.cli.practice.messages import Reply, ShopRequest, conditional
from chaser_trio.cli.practice.shop import Shop
from chaser_trio.errors import SettingsError

DEFAULT_PORT = 8765

_HOST = "127.0.0.1"
_MAX_BODY_BYTES = 65536


@contextmanager
def practice_site(port: int = 0) -> Iterator[str]:
    """Serve a fresh shop while the block runs, and give its URL. Port 0 takes a free one."""
    try:
        server = _Server(port)
    except OSError as error:
        is_taken = error.errno == errno.EADDRINUSE
        cause = "it is in use, perhaps by another `chaser demo`" if is_taken else error.strerror
        raise SettingsError(
            f"cannot listen on port {port}: {cause}; choose another with --port"
        ) from None
    with server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"{server.origin}/"
        finally:
            server.shutdown()


class _Server(ThreadingTCPServer):
    allow_reuse_address = sys.platform != "win32"  # where it would let two servers share a port
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, port: int) -> None:
        super().__init__((_HOST, port), _Handler)
        self.origin = f"http://{_HOST}:{self.server_address[1]}"
        self.shop = Shop(self.origin)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        # A crawl that is stopped hangs up in the middle of a request.
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        try:
            visit = ShopRequest(self.command, self.path, self.headers, self._body())
            self._send(conditional(visit, self.server.shop.answer(visit)))
        except ValueError as error:
            self.send_error(400, explain=str(error))

    do_HEAD = do_POST = do_GET

    def _body(self) -> bytes:
        length = int(self.headers.get("Content-Length", 0))
        if not 0 <= length <= _MAX_BODY_BYTES or "Transfer-Encoding" in self.headers:
            raise ValueError(f"a body needs a Content-Length of at most {_MAX_BODY_BYTES}")
        return self.rfile.read(length)

    def _send(self, reply: Reply) -> None:
        self.send_response(reply.status)
        content = {"Content-Type": reply.content_type, "Content-Length": str(len(reply.body))}
        for name, value in (content | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD" and reply.status != 304:
            self.wfile.write(reply.body)

    def log_message(self, format: str, *args: object) -> None:
        pass
