"""chaser-trio as a user writes it. robots.txt and cookies are on by default."""

import sys

import anyio

from chaser_trio import CrawlTrapper, Engine, Item, JsonlStore

START, DETAIL, OUTPUT, CA_FILE, BACKEND = sys.argv[1:]


class Page(Item):
    url: str
    title: str
    heading: str
    detail: str


class Site(CrawlTrapper):
    start_urls = [START]

    def parse_item(self, response):
        yield Page(
            url=response.url,
            title=response.css("title::text").get(""),
            heading=response.css("h1::text").get(""),
            detail=response.css(f"{DETAIL}::text").get(""),
        )


engine = Engine(
    concurrency=32,
    host_concurrency=32,
    verify=CA_FILE,
    frontier_db="state.db",
    pipeline=[JsonlStore(OUTPUT)],
)
anyio.run(engine.run, Site(), backend=BACKEND)
