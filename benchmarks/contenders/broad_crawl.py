"""Many hosts at once, with a delay for each."""

import sys

import trio

from chaser_trio import CrawlTrapper, Engine, JsonlStore

DELAY, *SEEDS = sys.argv[1:]


class Hosts(CrawlTrapper):
    start_urls = SEEDS

    def parse_item(self, response):
        yield {"url": response.url, "title": response.css("title::text").get()}


engine = Engine(
    concurrency=256,
    download_delay=float(DELAY),
    frontier_db="state.db",
    pipeline=[JsonlStore("items.jsonl")],
)
trio.run(engine.run, Hosts())
