"""Reads lists of links to hosts with a long Crawl-delay, and prints how many are left pending."""

import sys

import trio

from chaser_trio import CrawlTrapper, Engine, JsonlStore

MODE, LISTS, ORIGIN, *HOSTS = sys.argv[1:]


class Lists(CrawlTrapper):
    allowed_domains = HOSTS

    def start_requests(self):
        return (f"{ORIGIN}/list/{number}" for number in range(int(LISTS)))

    def parse_item(self, response):
        if "/list/" in response.url:
            yield {"url": response.url}


# A resumed crawl would rightly wait out the Crawl-delay, so it is told to ignore that.
limits = {"fill": {"max_items": int(LISTS)}, "resume": {"max_pages": 1, "obey_robots": False}}
engine = Engine(frontier_db="state.db", pipeline=[JsonlStore("items.jsonl")], **limits[MODE])
trio.run(engine.run, Lists())
print(engine.stats.pending)
