"""A small shop whose prices, looks and health a test changes between passes."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Pages(BaseHTTPRequestHandler):
    def do_GET(self):
        shop = self.server
        shop.asked.append(self.path)
        status, text = 200, shop.pages.get(self.path)
        if self.path == "/":
            shop.answers.wait()
            entries = (
                f"<div class=lamp><b class={shop.price_class}>£{price}</b><h3>{name}</h3></div>"
                for name, price in shop.prices.items()
            )
            status, text = shop.status, "".join(entries) + shop.footer
        with suppress(ConnectionError):
            self.send_response(404 if text is None else status)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.end_headers()
            self.wfile.write((text or "").encode())

    def log_message(self, *_):
        pass


@contextmanager
def lamp_shop():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Pages) as shop:
        shop.url, shop.asked = f"http://127.0.0.1:{shop.server_port}/", []
        names = ("Desk", "Floor", "Wall", "Night", "Oil", "Street")
        shop.prices = {f"{name} lamp": f"{n}.50" for n, name in enumerate(names, 11)}
        shop.status, shop.price_class, shop.footer, shop.pages = 200, "price", "", {}
        shop.answers = threading.Event()
        shop.answers.set()
        threading.Thread(target=shop.serve_forever, args=[0.05]).start()
        try:
            yield shop
        finally:
            shop.answers.set()
            shop.shutdown()
