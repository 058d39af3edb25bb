"""A small single-page app on loopback, and a trapper that keeps what it is given.

The server takes proxied requests too, so `Engine(proxy=site.url)` makes it any public host.
"""

import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import wsproto
from wsproto import events

from chaser_trio import Engine, Request, RetryPolicy, Trapper
from tests.support.machine import program

APP = """<!doctype html><title>Shop</title><link rel=stylesheet href=/style.css>
<img src=/cover.png><ul></ul><script src=/app.js></script>"""
SCRIPT = """fetch("/books.json").then(answer => answer.json()).then(books => {
    document.querySelector("ul").innerHTML = books.map(book => `<li>${book}</li>`).join("")
})"""
BOOKS = ["Dune", "Émile"]


def page(body="", status=200, **headers):
    fields = {"content_type": "text/html", **headers}
    body = body.encode() if isinstance(body, str) else body
    return status, {name.replace("_", "-"): value for name, value in fields.items()}, body


def script(code):
    """A page whose script may `await`, and `show` results in `<p>` elements."""
    show = "text => document.body.appendChild(document.createElement('p')).append(text)"
    return page(f"<body><script type=module>const show = {show}; {code}</script>")


def redirect(location, **headers):
    return page("", 302, location=location, **headers)


@dataclass
class Seen:
    target: str
    method: str
    headers: object
    body: bytes

    @property
    def path(self):
        return urlsplit(self.target).path


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.seen.append(seen := Seen(self.path, self.command, self.headers, body))
        if self.headers.get("upgrade") == "websocket":
            return self.echo()
        answer = self.server.pages.get(seen.path, page("missing", 404))
        status, headers, body = answer(seen) if callable(answer) else answer
        self.send_response(status)
        for name, values in {**headers, "content-length": str(len(body))}.items():
            for value in [values] if isinstance(values, str) else values:
                self.send_header(name, value)
        self.end_headers()
        return self.wfile.write(body)

    do_POST = do_CONNECT = do_GET

    def echo(self):
        self.close_connection = True
        peer = wsproto.WSConnection(wsproto.ConnectionType.SERVER)
        fields = [(name.encode(), value.encode()) for name, value in self.headers.items()]
        peer.initiate_upgrade_connection(fields, self.path)
        self.connection.sendall(peer.send(events.AcceptConnection()))
        while data := self.connection.recv(65536):
            peer.receive_data(data)
            for event in peer.events():
                if isinstance(event, events.Message):
                    self.connection.sendall(peer.send(events.Message(event.data * 2)))

    def handle(self):
        with suppress(OSError):
            super().handle()

    def log_message(self, *_):
        pass


class Site(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, tls):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.seen = []
        self.closing = threading.Event()
        self.pages = {
            "/": page(APP, x_shop="open"),
            "/app.js": page(SCRIPT, content_type="text/javascript"),
            "/style.css": page("li { color: red }", content_type="text/css"),
            "/books.json": page('["Dune", "Émile"]', content_type="application/json"),
            "/cookies": lambda seen: page(
                seen.headers.get("cookie", ""), content_type="text/plain"
            ),
            "/never": lambda seen: self.closing.wait() and page(),
        }

    def asked(self, path):
        return [seen for seen in self.seen if seen.path == path]

    def request(self, path="/", **options):
        return Request(self.url + path, **{"use_browser": True, **options})


@contextmanager
def serving(tls=None):
    with Site(tls) as site:
        thread = threading.Thread(target=site.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield site
        finally:
            site.closing.set()
            site.shutdown()
            thread.join()


class Keeper(Trapper):
    """Keeps responses and failures under the path that was first asked for."""

    def __init__(self, *requests):
        self.requests, self.got, self.failed = requests, {}, {}

    def start_requests(self):
        return [it.replace(meta={"path": urlsplit(it.url).path}) for it in self.requests]

    def parse(self, response):
        self.got[response.meta.get("path") or urlsplit(response.url).path] = response

    def on_error(self, failure):
        self.failed[failure.request.meta.get("path")] = failure

    def shown(self, path):
        assert path in self.got, self.failed[path]
        return self.got[path].css("p::text, li::text").getall()


def engine(**settings):
    retry = RetryPolicy(max_retries=settings.pop("max_retries", 0), backoff=0.01)
    return Engine(**{"browser": True, "browser_path": program("chromium"), **settings}, retry=retry)


async def crawl(*requests, trapper=Keeper, **settings):
    await engine(**settings).run(keeper := trapper(*requests))
    return keeper
