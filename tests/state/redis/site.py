"""A site that notes when each request arrived, as the kernel saw it, so load skews no gap."""

import socket
import struct
import sys
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SO_TIMESTAMP = 29  # on Linux; the socket module has no name for it


@dataclass(frozen=True)
class Arrival:
    time: float
    path: str
    agent: str


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle_one_request(self):
        self.close_connection = True
        with suppress(ConnectionError):
            _, notes, *_ = self.connection.recvmsg(1, 64, socket.MSG_PEEK)
            seconds, micros = struct.unpack("ll", notes[0][2]) if notes else (time.time(), 0)
            self.arrived = seconds + micros / 1e6
            super().handle_one_request()

    def do_GET(self):
        site, arrival = self.server, Arrival(self.arrived, self.path, self.headers["User-Agent"])
        site.log.append(arrival)
        site.before_answer(arrival)
        links = "".join(f'<a href="{path}"></a>' for path in site.paths)
        body = f"<title>{self.path}{site.padding}</title>{links}".encode()
        self.send_response(200 if self.path in site.paths else 404)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def timed_site(pages, *, padding=""):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as site:
        if sys.platform == "linux":
            site.socket.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMP, 1)
        site.paths, site.padding = [f"/{number}" for number in range(pages)], padding
        site.log, site.before_answer = [], lambda arrival: None
        site.urls = [f"http://127.0.0.1:{site.server_port}{path}" for path in site.paths]
        threading.Thread(target=site.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield site
        finally:
            site.shutdown()
