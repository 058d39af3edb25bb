"""A shop for all features at once. nginx serves its files, and a gate in front checks logins.

The same pages are under /open/ and, for members, under /club/.
"""

import json
import os
import random
import secrets
import threading
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

from tests.support.nginx import nginx
from tests.support.sites import links

PRODUCTS, PER_LIST, BRANDS = 18, 6, 3
NO_PHOTO = 5  # its photo is a 404
WORDS = "<p>" + "A sturdy thing for the house and the garden, made to last. " * 12 + "</p>"
FORM = b'<form method="post"><input name="user"><input name="password" type="password"></form>'
SHELL = """<div id="app"></div><script>
fetch("../part/{0}.txt").then(r => r.text()).then(text => app.innerHTML = text)</script>"""

_CONFIG = """
location / {{ proxy_pass http://127.0.0.1:{port}; absolute_redirect off; }}
location /served/ {{ internal; alias "{root}/"; limit_rate 1m; }}
"""


def prices_on(day):
    """Each day one product goes, one comes and one gets dearer."""
    return {n: n + (100 * day if n == 7 else 0) for n in range(day, PRODUCTS + day)}


def photo_of(number, day):
    """Every sixth takes nginx a moment, and one changes daily."""
    size = 600_000 if number % 6 == 2 else 3000
    return random.Random(number + (1000 * day if number == 8 else 0)).randbytes(size)


class Shop:
    """A login lasts for `session_length` requests. With `shells`, a few pages need a browser."""

    def __init__(self, root, *, shells, session_length):
        self.root, self._shells, self.session_length = root, shells, session_length
        self.url = self.server = None
        self.asked, self.logins = [], 0
        self._requests_left, self._lock = Counter(), threading.Lock()
        self.set_day(0)

    def set_day(self, day):
        self.day, prices = day, prices_on(day)
        lists = [list(prices)[n : n + PER_LIST] for n in range(0, PRODUCTS, PER_LIST)]
        files = {"index.html": links(*(f"list{n}.html" for n in range(len(lists))))}
        for n, numbers in enumerate(lists):
            files[f"list{n}.html"] = links(*(f"product/{number}.html" for number in numbers))
        for n in range(BRANDS):
            files[f"brand/{n}.json"] = json.dumps({"name": f"brand {n}"})
            files[f"logo/brand{n}.png"] = f"logo {n}"
        for n, price in prices.items():
            part = (
                f'<main><h1>product {n}</h1><b class="price">{price}</b>{WORDS}'
                f'<img class="photo" src="../photo/{n}.png">'
                f'<img class="logo" src="../logo/brand{n % BRANDS}.png"></main>'
            )
            is_shell = self._shells and n % 6 == 1
            files[f"product/{n}.html"] = SHELL.format(n) if is_shell else part
            files[f"part/{n}.txt"] = part
            files[f"stock/{n}.json"] = json.dumps({"left": n % 4, "brand": n % BRANDS})
            if n != NO_PHOTO:
                files[f"photo/{n}.png"] = photo_of(n, day)
        self._publish(files)

    def _publish(self, files):
        """nginx makes an ETag of a file's size and time, so only a changed file gets a new time."""
        for path in self.root.rglob("*.*"):
            if str(path.relative_to(self.root)) not in files:
                path.unlink()
        for name, content in files.items():
            path, data = self.root / name, content.encode() if isinstance(content, str) else content
            if not path.exists() or path.read_bytes() != data:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data)
                os.utime(path, (0, 1_700_000_000 + 86_400 * self.day))

    def answer(self, path, cookie, form):
        """The status, headers and body. nginx puts the file in place of an X-Accel-Redirect."""
        area, _, rest = path[1:].partition("/")
        with self._lock:
            self.asked.append(path)
            if path == "/login" and form.get("password") == ["secret"]:
                self.logins += 1
                session = f"session={secrets.token_hex(8)}"
                self._requests_left[session] = self.session_length
                return 200, {"Set-Cookie": session}, b"Welcome"
            if path == "/login":
                return 200, {}, FORM
            if area == "club":
                self._requests_left[cookie] -= 1
                if self._requests_left[cookie] < 0:
                    return 302, {"Location": "/login"}, b""
        return 200, {"X-Accel-Redirect": f"/served/{rest or 'index.html'}"}, b""


class _Gate(BaseHTTPRequestHandler):
    def do_GET(self):
        form = parse_qs(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode())
        path = "/open/robots.txt" if self.path == "/robots.txt" else self.path
        status, headers, body = self.server.shop.answer(path, self.headers.get("Cookie"), form)
        self.send_response(status)
        for name, value in (headers | ({"Content-Type": "text/html"} if body else {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, *_):
        """A killed crawl hangs up."""


@contextmanager
def serving(root, *, shells=False, session_length=25, http2=False):
    shop = Shop(root, shells=shells, session_length=session_length)
    with _Server(("127.0.0.1", 0), _Gate) as gate:
        gate.shop = shop
        threading.Thread(target=gate.serve_forever, args=(0.05,), daemon=True).start()
        config = _CONFIG.format(port=gate.server_port, root=root)
        try:
            with nginx(root, http2=http2, config=config) as shop.server:
                shop.url = shop.server.url
                yield shop
        finally:
            gate.shutdown()
