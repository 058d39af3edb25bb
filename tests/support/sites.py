"""Small sites and trappers for whole crawls."""

import json

from chaser_trio import Engine, RetryPolicy, Trapper
from chaser_trio.config import Bounds
from chaser_trio.testing import Actors, FakeWeb

A = "https://a.example"
B = "https://b.example"
QUICK = RetryPolicy(backoff=0.001)


def bounded(**bounds):
    return Actors(bounds=Bounds(**bounds))


def links(*targets):
    return "".join(f'<a href="{target}">link</a>' for target in targets)


def star(count, origin=A):
    """A home page that links to `count` others."""
    leaves = {f"{origin}/{n}": f"<p>{n}</p>" for n in range(count)}
    return {f"{origin}/": links(*leaves), **leaves}


class Walker(Trapper):
    """Yields each page's URL and follows its links."""

    start_urls = [f"{A}/"]

    def __init__(self, **attributes):
        super().__init__(**attributes)
        self.failures = []

    def parse(self, response):
        yield {"url": response.url}
        yield from response.follow_all("a")

    def on_error(self, failure):
        self.failures.append(failure)

    @property
    def reasons(self):
        return {failure.url: failure.reason for failure in self.failures}


async def crawl(pages, trapper=None, **options):
    """Return the items' URLs, the web and the stats."""
    web = pages if isinstance(pages, FakeWeb) else FakeWeb(pages)
    engine = Engine(transport=web, **options)
    items = await engine.run(trapper or Walker())
    return [item["url"] for item in items], web, engine.stats


def read_jsonl(path):
    return [json.loads(line) for line in path.read_text().splitlines()]
