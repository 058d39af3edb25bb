"""Requests that are not sent, since an equal one was made before."""

import pytest

from chaser_trio import CrawlTrapper, Request
from chaser_trio.testing import FakeWeb
from tests.support.sites import A, Walker, crawl, links

pytestmark = pytest.mark.anyio

WARNING = "dropped as a duplicate"


@pytest.mark.parametrize("differ", [False, True])
async def test_they_are_counted_and_warned_of_once_if_their_meta_differs(differ, caplog):
    def parse(response):
        if "brand" not in response.url:
            number = int(response.url.rpartition("/")[2])
            yield Request(f"{A}/brand/{number % 4}", meta={"product": number * differ})

    trapper = Walker(start_urls=[f"{A}/{n}" for n in range(120)], parse=parse)
    _, _, stats = await crawl(FakeWeb(default=lambda visit: ""), trapper)
    assert (stats.requests_ok, stats.duplicates) == (124, 116)
    assert "duplicate requests: 116" in str(stats)
    assert caplog.text.count(WARNING) == differ


async def test_a_request_whose_url_was_followed_as_a_link_loses_its_callback_with_a_warning(caplog):
    class Both(CrawlTrapper):
        def parse_item(self, response):
            if response.depth == 0:
                yield Request(f"{A}/1", callback=self.special)

        def special(self, response):
            pass

    _, _, stats = await crawl({A: links("1", "1"), f"{A}/1": links("/")}, Both(start_urls=[A]))
    assert (stats.duplicates, caplog.text.count(WARNING)) == (1, 1)
