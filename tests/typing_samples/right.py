"""What users may write. It is type-checked, and never run."""

import re
from collections.abc import AsyncIterator, Iterator
from datetime import date
from pathlib import Path
from typing import assert_type

import httpx

from chaser_trio import (
    BrowserPool,
    CrawlTrapper,
    CsvStore,
    DuplicateFilter,
    Engine,
    Failure,
    Hook,
    Item,
    ItemLoader,
    Link,
    Pipeline,
    RateLimitHook,
    Request,
    RequestOptions,
    Response,
    Rule,
    SettingValues,
    SitemapTrapper,
    Stage,
    Stats,
    Trapper,
    compose,
    first,
    join,
    strip,
)
from chaser_trio.metrics import ChaserMetrics
from chaser_trio.testing import FakePage, FakeWeb, Visit

URL = "https://books.example/"


class Book(Item):
    title: str


class Plain(Trapper):
    name = "plain"
    start_urls = [URL]
    allowed_domains = ["books.example"]
    handle_statuses = [404]
    custom_settings = {"concurrency": 2, "strategy": "dfs"}
    pipeline = [DuplicateFilter(key="title"), lambda book: book]
    hooks = [RateLimitHook(2)]
    transport = FakeWeb()

    def open(self) -> None:
        self.start_urls = [f"{URL}{number}" for number in range(3)]

    def close(self) -> None:
        self.log.info("closed")

    def start_requests(self) -> Iterator[str | Request]:
        yield from super().start_requests()
        yield Request(URL, callback=self.one, errback="on_error", meta={"page": 1})

    def parse(self, response: Response) -> Iterator[Book | Request]:
        yield Book(title=response.meta["title"])
        yield response.follow("/a", callback=self.many, headers={"X-A": "1"}, priority=1)
        yield from response.follow_all("a", callback="one", dont_filter=True)
        yield response.submit("form", {"user": "me", "age": 7}, method="POST", callback=self.one)
        yield Request.from_form(URL, [("q", "emma")], method="GET", callback=self.one)
        yield response.request.replace(url=URL, body="text", meta=response.meta)

    def one(self, response: Response) -> dict[str, str]:
        return {"url": response.url}

    def many(self, response: Response) -> list[Request]:
        options: RequestOptions = {"callback": self.one, "priority": 1}
        return response.follow_all("a", **options)

    def on_error(self, failure: Failure) -> None:
        self.log.warning("no page", url=failure.url)


class Async(Trapper):
    async def open(self) -> None:
        await super().open()

    async def close(self) -> None:
        await super().close()

    async def start_requests(self) -> AsyncIterator[Request]:
        yield Request(URL, callback=self.one)

    async def parse(self, response: Response) -> AsyncIterator[Book | Request]:
        yield response.follow("/a", callback=self.parse, errback=self.on_error)

    async def one(self, response: Response) -> Book | None:
        return None

    async def on_error(self, failure: Failure) -> list[Request]:
        return [failure.request.replace(dont_filter=True)]


class Site(CrawlTrapper):
    allow_patterns = ["/book/", re.compile("/list/")]
    rules = [Rule(r"/book/(\d+)", "parse_item"), Rule("/list/", None)]
    extra_query = {"lang": "en", "size": 100}

    def parse(self, response: Response) -> Iterator[object]:
        yield from super().parse(response)

    def parse_item(self, response: Response) -> Iterator[dict[str, int]]:
        yield {"id": int(response.match[1])}

    def should_visit(self, link: Link) -> bool:
        return not link.nofollow

    async def priority(self, link: Link) -> int:
        return 1


class Listed(SitemapTrapper):
    sitemap_urls = [URL]
    modified_since = date(2025, 1, 31)

    def start_requests(self) -> Iterator[Request]:
        yield self.sitemap_request(URL, headers={"X-A": "1"})


class PlainStage(Stage):
    def open(self) -> None: ...
    def close(self) -> None: ...


class AsyncStage(Stage):
    async def open(self) -> None:
        await super().open()

    async def process(self, item: Book) -> Book:
        return item

    async def close(self) -> None: ...


class NoSubclass:
    def process(self, book: Book) -> Book | None:
        return book


class Signs:
    def before_request(self, request: Request) -> Request:
        return request.replace(headers=request.headers | {"X-A": "1"})


class Inspects:
    async def after_response(self, response: Response) -> None: ...


def titled(book: Book) -> Book | None:
    return book if book.title else None


async def report(stats: Stats) -> None: ...


async def echo(visit: Visit) -> str:
    return visit.url


async def engines() -> None:
    polite: SettingValues = {"download_delay": 2, "host_concurrency": 1}
    hooks: list[Hook] = [Signs(), Inspects(), RateLimitHook(2)]
    stages = [titled, NoSubclass(), CsvStore("books.csv")]
    Engine(hooks=hooks, pipeline=stages, on_stats=report, metrics=ChaserMetrics(), **polite)
    Engine(pipeline=[titled, echo, lambda book: book.title])
    Engine(pipeline=[lambda book: book.title])
    Engine(pipeline=[])
    Engine(pipeline=(titled, NoSubclass(), AsyncStage()), on_stats=print)
    Engine(pipeline=Pipeline([titled, NoSubclass(), PlainStage()], dead_letter=Path("failed")))
    Engine(frontier_db=Path("state"), cache_dir="cache", verify="ca.pem", max_pages=None)
    Engine(user_agent=["a", "b"], proxy={"https": "http://proxy.example"}, timeout=0.5)
    Engine(browser=BrowserPool(max_pages=2), transport=httpx.AsyncHTTPTransport())
    web = FakeWeb({URL: ["", FakePage(status=503)], f"{URL}a": lambda visit: visit.url})
    engine = Engine(browser=True, transport=FakeWeb({URL: b""}, default=echo))
    engine = Engine(transport=web)
    books: list[Book] = await engine.run(Plain(), CrawlTrapper(parse_item=lambda page: page.url))
    async with engine.open(Async()) as crawl:
        async for book in crawl:
            books.append(book)


def load(response: Response) -> None:
    loader = ItemLoader(Book, response=response)
    loader.add_css("title", "h1::text", processor=compose(strip, join(), str.title))
    loader.add_xpath("title", "//h2/text()", processor=first("untitled"))
    assert_type(loader.add_value("title", 7, processor=lambda values: values[0] + 1).load(), Book)
