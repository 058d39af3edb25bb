"""What a crawl lets go of, and when."""

import gc
import weakref

import pytest

from chaser_trio import CrawlTrapper, Engine
from chaser_trio.actors.parser.results import REQUESTS_PER_MESSAGE
from chaser_trio.testing import FakeWeb
from tests.support.sites import A


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.anyio
async def test_a_finished_page_is_freed_without_waiting_for_the_garbage_collector(no_collector):
    responses = []

    class Chain(CrawlTrapper):
        start_urls = [f"{A}/0"]

        def parse_item(self, response):
            responses.append(weakref.ref(response))
            yield {"alive": sum(each() is not None for each in responses)}

    web = FakeWeb({f"{A}/{n}": f'<a href="/{(n + 1) % 15}">next</a>' for n in range(15)})
    items = await Engine(transport=web).run(Chain())
    assert len(items) == 15
    assert max(item["alive"] for item in items) <= 3


@pytest.mark.anyio
async def test_pages_that_came_together_are_each_freed_after_their_own_callback(no_collector):
    responses = []

    class Wide(CrawlTrapper):
        start_urls = [f"{A}/"]

        def parse_item(self, response):
            responses.append(weakref.ref(response))
            yield {"alive": sum(each() is not None for each in responses)}

    pages = {f"{A}/{n}": "<p>A leaf" for n in range(60)}
    web = FakeWeb(pages | {f"{A}/": "".join(f"<a href={url}>a</a>" for url in pages)})
    items = await Engine(transport=web, concurrency=16, host_concurrency=16).run(Wide())
    assert len(items) == 61
    assert max(item["alive"] for item in items) <= 3


@pytest.mark.anyio
async def test_every_link_of_a_page_that_is_sent_in_parts_is_queued():
    count = 2 * REQUESTS_PER_MESSAGE + 7
    web = FakeWeb({f"{A}/": "".join(f"<a href=/{n}></a>" for n in range(count))})
    engine = Engine(transport=web, max_pages=1)
    await engine.run(CrawlTrapper(start_urls=[f"{A}/"]))
    assert engine.stats.pending == count
