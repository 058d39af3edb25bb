"""What the shop answers at each address.

Templates take their values as they are, so text from a request is escaped where it is read.
"""

import re
import secrets
from collections.abc import Callable, Iterable
from functools import cache
from html import escape
from importlib.resources import files
from string import Template

import attrs

from chaser_trio.cli.practice.accounts import DISCOUNTS, ShopSessions
from chaser_trio.cli.practice.catalog import Book, books_on
from chaser_trio.cli.practice.messages import Reply, ShopRequest, as_json, redirect
from chaser_trio.cli.practice.redesign import redesigned

_PER_PAGE = 4
_HELP = {"": "Help", "ordering": "Ordering", "delivery": "Delivery"}
_TYPES = {
    "css": "text/css",
    "js": "text/javascript",
    "svg": "image/svg+xml",
    "txt": "text/plain",
    "xml": "application/xml",
}


class _NotFound(Exception):
    pass


class Shop:
    """The site at `origin`, with its sessions and its day."""

    def __init__(self, origin: str) -> None:
        self._origin, self._day, self._sessions = origin, 0, ShopSessions()
        self._is_redesigned = False
        self._routes: dict[str, Callable[..., Reply]] = {
            r"GET /": self._shelf,
            r"GET /shelf/(\d)": self._shelf,
            r"GET /shelves": lambda _: redirect("/", 301),
            r"GET /search": self._search,
            r"GET /book/(\d\d?)": self._book_page,
            r"GET /covers/(\d\d?)\.svg": lambda _, id: _file(
                "cover.svg", **self._book(id).fields()
            ),
            r"GET /samples/(\d\d?)\.txt": self._sample,
            r"GET /help/(|ordering|delivery)": self._help,
            r"GET /staff/": lambda _: _page("Staff", "<h1>robots.txt forbids this page</h1>"),
            r"GET /app/": lambda _: Reply(_fill("app.html").encode()),
            r"GET /(app\.js|style\.css|robots\.txt)": lambda _, name: _file(name, origin=origin),
            r"GET /sitemap\.xml": self._sitemap,
            r"GET /feed\.xml": self._feed,
            r"GET /api/books": self._api_books,
            r"GET /api/stock/(\d\d?)": lambda _, id: as_json({"left": self._book(id).id * 3 % 7}),
            r"GET /login": self._login_form,
            r"POST /login": self._log_in,
            r"GET /logout": self._log_out,
            r"GET /members/(?:book/(\d\d?))?": self._members,
            r"POST /api/token": self._api_token,
            r"GET /api/orders": self._api_orders,
            r"POST /next-day": self._next_day,
            r"POST /redesign": self._redesign,
        }

    def answer(self, visit: ShopRequest) -> Reply:
        """The whole reply to a request. A HEAD is answered as a GET."""
        asked = f"{'GET' if visit.method == 'HEAD' else visit.method} {visit.path}"
        try:
            for pattern, handler in self._routes.items():
                if found := re.fullmatch(pattern, asked, re.ASCII):
                    return self._in_its_design(handler(visit, *found.groups()))
            raise _NotFound
        except _NotFound:
            return _page("Not found", "<h1>Not found</h1>").but(404, {})

    @property
    def _books(self) -> list[Book]:
        return list(books_on(self._day).values())

    def _book(self, id: str) -> Book:
        if not (book := books_on(self._day).get(int(id))):
            raise _NotFound
        return book

    def _paged(self, number: str) -> tuple[list[Book], int | None]:
        """The books of one page, and the number of the next if there is one."""
        books = self._books
        for page, start in enumerate(range(0, len(books), _PER_PAGE), 1):
            if str(page) == (number or "1"):
                end = start + _PER_PAGE
                return books[start:end], page + 1 if books[end:] else None
        raise _NotFound

    def _next_day(self, visit: ShopRequest) -> Reply:
        self._day += 1
        return redirect("/")

    def _redesign(self, visit: ShopRequest) -> Reply:
        self._is_redesigned = not self._is_redesigned
        return redirect("/")

    def _in_its_design(self, reply: Reply) -> Reply:
        if self._is_redesigned and reply.content_type.startswith("text/html"):
            return attrs.evolve(reply, body=redesigned(reply.body))
        return reply

    # Pages for everyone

    def _shelf(self, visit: ShopRequest, number: str = "1") -> Reply:
        books, following = self._paged(number)
        parts = [f"<h1>Shelf {number}</h1>", _each("card.html", books)]
        if following:
            parts.append(f'<a class="next" href="/shelf/{following}">Next</a>')
        if number == "1":
            parts.append(_fill("welcome.html"))
        return _page(f"Shelf {number}", "\n".join(parts))

    def _search(self, visit: ShopRequest) -> Reply:
        words = visit.field("q")
        found = [book for book in self._books if words.lower() in book.title.lower()]
        return _page("Search", f"<h1>Search: {escape(words)}</h1>\n{_each('card.html', found)}")

    def _book_page(self, visit: ShopRequest, id: str) -> Reply:
        return self._product(self._book(id), f"/book/{id}")

    def _product(self, book: Book, path: str, footer: str = "") -> Reply:
        fields = book.fields() | {"origin": self._origin, "path": path}
        main, head = _fill("book.html", **fields), _fill("book-head.html", **fields)
        return _page(book.title, main + footer, head)

    def _sample(self, visit: ShopRequest, id: str) -> Reply:
        title = self._book(id).title
        lines = (f"{title}, line {number}.\n" for number in range(1, 2001))
        return Reply("".join(lines).encode(), _TYPES["txt"])

    def _help(self, visit: ShopRequest, name: str) -> Reply:
        return _page(_HELP[name], _fill(f"help-{name or 'index'}.html"))

    def _sitemap(self, visit: ShopRequest) -> Reply:
        dates = {f"/book/{book.id}": book.updated for book in self._books}
        dates |= {f"/help/{name}": "2024-01-01" for name in _HELP}
        entries = (
            f"<url><loc>{self._origin}{path}</loc><lastmod>{date}</lastmod></url>"
            for path, date in dates.items()
        )
        return _file("sitemap.xml", entries="\n".join(entries))

    def _feed(self, visit: ShopRequest) -> Reply:
        newest = self._books[::-1][:_PER_PAGE]
        entries = _each("feed-entry.xml", newest, origin=self._origin)
        return _file("feed.xml", origin=self._origin, updated=newest[0].updated, entries=entries)

    def _api_books(self, visit: ShopRequest) -> Reply:
        books, following = self._paged(visit.field("page"))
        rows = [
            {"id": book.id, "title": book.title, "price": book.price, "url": f"/book/{book.id}"}
            for book in books
        ]
        return as_json({"books": rows, "next": following and f"/api/books?page={following}"})

    # Pages for members

    def _login_form(self, visit: ShopRequest, problem: str = "") -> Reply:
        csrf = visit.cookie("csrf") or secrets.token_hex(16)
        headers = {"Set-Cookie": f"csrf={csrf}; Path=/; HttpOnly", "Cache-Control": "no-store"}
        return _page("Log in", _fill("login.html", csrf=csrf, problem=problem)).but(200, headers)

    def _log_in(self, visit: ShopRequest) -> Reply:
        if not visit.cookie("csrf") or visit.field("csrf") != visit.cookie("csrf"):
            return _page("Forbidden", "<h1>The form's CSRF token is wrong</h1>").but(403, {})
        if token := self._sessions.log_in(visit.field("username"), visit.field("password")):
            return redirect("/members/", cookie=f"session={token}")
        return self._login_form(visit, "The name or the password is wrong.")

    def _log_out(self, visit: ShopRequest) -> Reply:
        self._sessions.log_out(visit.cookie("session"))
        return redirect("/", cookie="session=; Max-Age=0")

    def _members(self, visit: ShopRequest, id: str | None) -> Reply:
        if not (member := self._sessions.use(visit.cookie("session"))):
            return redirect("/login", 302)
        footer = f'<p class="member">{member}</p> <a class="logout" href="/logout">Log out</a>'
        if id:
            book = self._book(id)
            offer = attrs.evolve(book, price=book.price * (1 - DISCOUNTS[member]))
            reply = self._product(offer, visit.path, footer)
        else:
            offers = _each("offer.html", self._books)
            reply = _page("Members", f"<h1>Members' prices</h1>\n<ul>\n{offers}</ul>\n{footer}")
        return reply.but(200, {"Cache-Control": "private"})

    def _api_token(self, visit: ShopRequest) -> Reply:
        token = self._sessions.log_in(visit.field("username"), visit.field("password"))
        return as_json({"token": token}) if token else as_json({"error": "wrong password"}, 401)

    def _api_orders(self, visit: ShopRequest) -> Reply:
        token = visit.headers.get("Authorization", "").removeprefix("Bearer ")
        if not (member := self._sessions.use(token)):
            return as_json({"error": "log in first"}, 401).but(401, {"WWW-Authenticate": "Bearer"})
        books, following = self._paged(visit.field("page"))
        orders = [{"member": member, "title": book.title} for book in books]
        return as_json({"orders": orders, "next": following and f"/api/orders?page={following}"})


@cache
def _template(name: str) -> Template:
    return Template((files(__package__) / "templates" / name).read_text("utf-8"))


def _fill(name: str, /, **values: object) -> str:
    return _template(name).substitute(values)


def _each(name: str, books: Iterable[Book], **values: object) -> str:
    return "".join(_fill(name, **book.fields(), **values) for book in books)


def _page(title: str, main: str, head: str = "") -> Reply:
    return Reply(_fill("page.html", title=title, main=main, head=head).encode())


def _file(name: str, /, **values: object) -> Reply:
    return Reply(_fill(name, **values).encode(), _TYPES[name.rpartition(".")[2]])
