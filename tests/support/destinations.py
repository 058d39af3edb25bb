"""A webhook and a mail server on loopback, which keep what they are sent."""

import json
import socket
import threading
from contextlib import contextmanager, suppress
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from aiosmtpd.controller import Controller

from tests.support.machine import free_port

SECRET = "s3cr3tw0rd"


class _Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.tried.append(message)
        self.server.answers.wait()
        if (status := self.server.status) == 200:
            self.server.messages.append(message)
        with suppress(ConnectionError):  # the sender was killed
            self.send_response(status)
            self.send_header("Content-Length", "0")
            self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def webhook():
    """Set its `status` to refuse messages, or clear its `answers` to keep the sender waiting."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Hook) as server:
        server.tried, server.messages, server.status = [], [], 200
        server.answers = threading.Event()
        server.answers.set()
        server.address = f"json://ann:{SECRET}@127.0.0.1:{server.server_port}/{SECRET}"
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield server
        finally:
            server.answers.set()
            server.shutdown()


@contextmanager
def mailbox():
    messages, port = [], free_port()

    async def keep(_server, _session, envelope):
        messages.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"

    server = Controller(SimpleNamespace(handle_DATA=keep), hostname="127.0.0.1", port=port)
    server.start()
    try:
        address = f"mailto://127.0.0.1:{port}?from=chaser@shop.example&to=ann@shop.example"
        yield SimpleNamespace(messages=messages, address=address)
    finally:
        server.stop()


@contextmanager
def closed_port():
    """A port that is ours, and refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]
