"""A subclass may use a name of ours for a thing of its own. It works, or the user is told."""

import pytest

from chaser_trio import CrawlTrapper, DuplicateFilter, Engine, SettingsError
from chaser_trio.testing import FakeWeb
from tests.support.sites import A

pytestmark = pytest.mark.trio


async def run(trapper, **options):
    return await Engine(transport=FakeWeb({A: "<p>"}), **options).run(trapper)


async def test_a_scroll_of_another_type_is_refused():
    with pytest.raises(SettingsError, match="scroll is True or a number"):
        await run(CrawlTrapper(start_urls=[A], scroll="3"))


async def test_scroll_brings_in_no_browser_and_says_so(caplog):
    trapper = CrawlTrapper(start_urls=[A], scroll=3, parse_item=lambda page: {"url": page.url})
    assert await run(trapper) == [{"url": f"{A}/"}]
    assert "scroll does nothing without use_browser" in caplog.text


async def test_a_duplicate_filter_may_hold_a_filter():
    class Mine(DuplicateFilter):
        filter = set()

    trapper = CrawlTrapper(start_urls=[A], parse_item=lambda page: [{"n": 1}, {"n": 1}])
    assert await run(trapper, pipeline=[Mine()]) == [{"n": 1}]
