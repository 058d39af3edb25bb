"""Small sites, and crawls of them that are told by path."""

import random
from dataclasses import dataclass

import anyio

from chaser_trio import CrawlTrapper, Engine, Stats
from chaser_trio.testing import FakeWeb

SITE = "https://site.example"


def web_of(pages, **options):
    return FakeWeb({SITE + k if k[0] == "/" else k: page for k, page in pages.items()}, **options)


def links(*targets):
    return "".join(f'<a href="{target}">to {target}</a>' for target in targets)


def short(url):
    return url.removeprefix(SITE)


def path_item(response):
    return {"path": short(response.url)}


def article(seed, words=400):
    chance = random.Random(seed)
    return " ".join(f"word{chance.randrange(5000)}" for _ in range(words))


@dataclass
class Crawled:
    items: list
    web: FakeWeb
    stats: Stats

    @property
    def paths(self):
        return sorted(item["path"] for item in self.items)

    @property
    def fetched(self):
        return [short(url) for url in self.web.urls]

    @property
    def skipped(self):
        return {reason: count for reason, count in self.stats.skipped.items() if count}


async def run(trapper, pages, **settings):
    web = web_of(pages)
    engine = Engine(transport=web, **{"max_retries": 0, **settings})
    items = await engine.run(trapper)
    assert not engine.stats.callback_errors
    return Crawled(items, web, engine.stats)


async def crawl(pages, settings=None, **attributes):
    attributes = {"start_urls": [f"{SITE}/"], "parse_item": path_item, **attributes}
    return await run(CrawlTrapper(**attributes), pages, **settings or {})


async def cut_short(engine, trapper, seconds):
    """A cancelled crawl commits nothing more, as if it were killed. Return whether it was."""
    with anyio.move_on_after(seconds) as scope:
        await engine.run(trapper)
    return scope.cancelled_caught
