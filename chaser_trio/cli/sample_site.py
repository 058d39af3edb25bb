"""A small bookshop on loopback, with a broken link, a redirect and a forbidden page."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import product

_TITLES = [
    f"The {quality} {thing}"
    for thing, quality in product(
        ("Harbour", "Orchard", "Lantern", "Meadow"), ("Quiet", "Last", "Winter")
    )
]
_PER_SHELF = 4


def _page(title: str, body: str) -> str:
    return f"<!doctype html><html lang=en><title>{title}</title><body>{body}</body></html>"


def _pages() -> dict[str, str]:
    pages, books = {}, list(enumerate(_TITLES, 1))
    for number, title in books:
        price = f"<p class=price>{6 + number * 0.75:.2f}</p>"
        pages[f"/book/{number}"] = _page(title, f"<article><h1>{title}</h1>{price}</article>")
    for shelf, start in enumerate(range(0, len(books), _PER_SHELF), 1):
        shown = books[start : start + _PER_SHELF]
        links = [f'<a class=book href="/book/{number}">{title}</a>' for number, title in shown]
        if shown[-1] != books[-1]:
            links.append(f'<a class=next href="/shelf/{shelf + 1}">Next</a>')
        pages[f"/shelf/{shelf}"] = _page(f"Shelf {shelf}", "\n".join(links))
    pages["/"] = _page(
        "Bookshop",
        '<a class=next href="/shelves">Books</a> <a href="/book/sold-out">Sold out</a> '
        '<a href="/staff/">Staff</a>',
    )
    return pages


class _Bookshop(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path == "/robots.txt":
            self._answer(200, "User-agent: *\nDisallow: /staff/\n", "Content-Type", "text/plain")
        elif self.path == "/shelves":
            self._answer(301, "", "Location", "/shelf/1")
        else:
            page = _pages().get(self.path, "")
            self._answer(200 if page else 404, page, "Content-Type", "text/html; charset=utf-8")

    def _answer(self, status: int, text: str, header: str, value: str) -> None:
        self.send_response(status)
        self.send_header(header, value)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


class _Server(ThreadingHTTPServer):
    def handle_error(self, request: object, client_address: object) -> None:
        """A crawl that is stopped hangs up in the middle of a request."""


@contextmanager
def sample_site() -> Iterator[str]:
    """Serve the bookshop while the block runs, and give its URL."""
    with _Server(("127.0.0.1", 0), _Bookshop) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()
