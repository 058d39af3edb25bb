"""A trapper as it was written for 1.0.0. With KILL_AT set, that book kills its process."""

import os
import signal

import anyio

from chaser_trio import DuplicateFilter, Trapper
from chaser_trio.testing import FakeWeb


def page(visit):
    """Page N links to the next two, and lists book N and a bestseller that all pages list."""
    number = int(visit.url.rpartition("/")[2])
    links = "".join(f"<a href=/{n}></a>" for n in (number + 1, number + 2) if n < 12)
    return f"<li>book {number}</li><li>bestseller</li>{links}"


async def kill(item):
    if kill_at := os.environ.get("KILL_AT"):
        await anyio.sleep(0.1)  # time for the pages before it to be committed
        if item["title"] == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)
    return item


class Books(Trapper):
    start_urls = ["https://books.example/0"]
    transport = FakeWeb({"https://books.example/robots.txt": ""}, default=page, latency=0.1)
    pipeline = [DuplicateFilter(key="title"), kill]
    custom_settings = {"concurrency": 1}

    def parse(self, response):
        for title in response.css("li::text").getall():
            yield {"title": title, "run": "first" if "KILL_AT" in os.environ else "second"}
        yield from response.follow_all("a")
