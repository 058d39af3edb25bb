"""A program for 1.0.0 may use, for things of its own, names that later releases gave a meaning."""

from dataclasses import dataclass

import attrs
import pytest

from chaser_trio import CrawlTrapper, DuplicateFilter, Engine
from chaser_trio.testing import FakeWeb
from tests.support.sites import A

pytestmark = pytest.mark.trio


async def run(trapper, **options):
    return await Engine(transport=FakeWeb({A: "<p>"}), **options).run(trapper)


@pytest.mark.parametrize("record", [dataclass, dataclass(slots=True), attrs.define])
async def test_the_fields_of_a_trapper_gain_no_default(record):
    @record
    class Fields(CrawlTrapper):
        fetch: int
        download: int
        logger: int
        session: int
        start_urls = [A]

        def parse_item(self, response):
            return {"fields": [self.fetch, self.download, self.logger, self.session]}

    assert await run(Fields(1, 2, 3, 4)) == [{"fields": [1, 2, 3, 4]}]


async def test_scroll_brings_in_no_browser_and_says_so(caplog):
    trapper = CrawlTrapper(start_urls=[A], scroll=3, parse_item=lambda page: {"url": page.url})
    assert await run(trapper) == [{"url": f"{A}/"}]
    assert "scroll does nothing without use_browser" in caplog.text


async def test_a_duplicate_filter_may_hold_a_filter():
    class Mine(DuplicateFilter):
        filter = set()

    trapper = CrawlTrapper(start_urls=[A], parse_item=lambda page: [{"n": 1}, {"n": 1}])
    assert await run(trapper, pipeline=[Mine()]) == [{"n": 1}]
