"""Users' slips, each with the error that mypy must give. It is type-checked, and never run."""

import httpx

from chaser_trio import (
    CrawlTrapper,
    CsvStore,
    Engine,
    Link,
    RateLimitHook,
    Request,
    Response,
    SitemapTrapper,
    Trapper,
)
from chaser_trio.testing import FakeWeb

URL = "https://books.example/"


class Misspelt:
    def before_requests(self, request: Request) -> None: ...


class ReturnsText:
    def before_request(self, request: Request) -> str:
        return request.url


async def engines() -> None:
    Engine(concurency=4)  # type: ignore[call-arg]
    Engine(concurrency="lots")  # type: ignore[arg-type]
    Engine(concurrency=None)  # type: ignore[arg-type]
    Engine(strategy="best")  # type: ignore[arg-type]
    Engine(obey_robots="no")  # type: ignore[arg-type]
    Engine(headers="Accept: */*")  # type: ignore[arg-type]
    Engine(browser="chromium")  # type: ignore[arg-type]
    Engine(transport=3)  # type: ignore[arg-type]
    Engine(transport=httpx.AsyncClient())  # type: ignore[arg-type]
    Engine(transport=httpx.HTTPTransport())  # type: ignore[arg-type]
    Engine(pipeline="books.csv")  # type: ignore[arg-type]
    Engine(pipeline=CsvStore("books.csv"))  # type: ignore[arg-type]
    Engine(hooks=RateLimitHook(2))  # type: ignore[arg-type]
    Engine(hooks=[Misspelt()])  # type: ignore[list-item]
    Engine(hooks=[ReturnsText()])  # type: ignore[list-item]
    Engine(on_stats=lambda: None)  # type: ignore[arg-type, misc]
    await Engine().run(Trapper)  # type: ignore[arg-type]
    FakeWeb(default=404)  # type: ignore[arg-type]


def requests(response: Response) -> None:
    response.follow("/a", calback="x")  # type: ignore[call-arg]
    response.follow("/a", priority="high")  # type: ignore[arg-type]
    response.follow_all("a", calback="x")  # type: ignore[call-arg]
    response.submit("form", {}, calback="x")  # type: ignore[call-arg]
    response.replace(text="")  # type: ignore[call-arg]
    Request(URL, calback="x")  # type: ignore[call-arg]
    Request(URL, callback=3)  # type: ignore[arg-type]
    Request(URL, body={"a": 1})  # type: ignore[arg-type]
    Request.from_form(URL, {}, calback="x")  # type: ignore[call-arg]
    Request(URL).replace(priorty=1)  # type: ignore[call-arg]
    Request(URL).replace(meta="x")  # type: ignore[arg-type]
    SitemapTrapper().sitemap_request(URL, header={})  # type: ignore[call-arg]


class Slips(CrawlTrapper):
    custom_settings = {"concurency": 4}  # type: ignore[assignment]
    handle_statuses = ["404"]  # type: ignore[list-item]
    pipeline = "books.csv"  # type: ignore[assignment]
    hooks = [Misspelt()]  # type: ignore[list-item]
    transport = 3  # type: ignore[assignment]

    def close(self, reason: str) -> None: ...  # type: ignore[override]

    def parse(self) -> None: ...  # type: ignore[override]

    def priority(self, link: Link) -> str:  # type: ignore[override]
        return "high"
