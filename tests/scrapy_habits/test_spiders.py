import json

import pytest

from chaser_trio import Engine
from chaser_trio.testing import FakePage, FakeWeb
from tests.scrapy_habits.spiders import ApiSpider, Book, BooksSpider, OrdersSpider

pytestmark = pytest.mark.anyio


def as_json(value):
    return FakePage(json.dumps(value), headers={"Content-Type": "application/json"})


async def test_a_listing_with_details(caplog):
    listing = "<h1> {} </h1><article><h3><a href={}>x</a></h3></article>"
    web = {
        "https://books.example/": listing.format("New", "/a") + "<li class=next><a href=2>On</a>",
        "https://books.example/2": listing.format("Old", "/moved"),
        "https://books.example/moved": FakePage(status=301, headers={"Location": "/b"}),
        "https://books.example/a": "<h1>A</h1><p class=price>£1.50<i class=tag>x</i>",
        "https://books.example/b": "<h1>B</h1>",
    }
    books = await Engine(transport=FakeWeb(web)).run(BooksSpider())
    assert sorted(books, key=repr) == [Book("A", 1.5, "New", ["x"]), Book("B", None, "Old", [])]
    assert not caplog.records


async def test_a_json_api(caplog):
    def search(visit):
        assert (visit.method, visit.headers["content-type"]) == ("POST", "application/json")
        asked = json.loads(visit.body)
        page = asked["page"]
        return as_json(
            {"hits": [{"id": f"{asked['q']}{page}", "rank": page}], "next": page % 2 * 2}
        )

    products = {f"https://api.example/products/jam{n}": as_json({"n": n}) for n in (1, 2)}
    web = FakeWeb({"https://api.example/search": search, **products})
    items = await Engine(transport=web).run(ApiSpider(query="jam"))
    assert sorted(items, key=repr) == [{"rank": 1, "n": 1}, {"rank": 2, "n": 2}]
    assert not caplog.records


def shop():
    def log_in(visit):
        if visit.body != b"token=t&user=ada&password=right":
            return "Wrong password"
        return FakePage(status=302, headers={"Location": "/orders", "Set-Cookie": "id=ada"})

    def private(html):
        return lambda visit: (
            html if visit.headers.get("cookie") == "id=ada" else FakePage(status=403)
        )

    form = """<form action=/search></form><form id=login method=post action=/session>
        <input type=hidden name=token value=t>
        <input name=user><input type=password name=password>"""
    pages = {
        "login": form,
        "session": log_in,
        "orders": private("<a class=order href=/orders/1>One</a>"),
        "orders/1": private("<h1>1</h1>"),
        "archive": lambda visit: f"<h1>{visit.body.decode()}</h1>",
    }
    return FakeWeb({f"https://shop.example/{path}": page for path, page in pages.items()})


async def test_a_login():
    items = await Engine(transport=shop()).run(OrdersSpider())
    assert sorted(item["order"] for item in items) == ["1", "year=2020"]


async def test_a_login_that_fails_closes_the_spider(caplog):
    engine = Engine(transport=shop())
    assert await engine.run(OrdersSpider(password="wrong")) == []
    assert engine.stats.finish_reason == "stopped"
    assert "login failed" in caplog.text
