"""Each actor alone, among fakes, and the helpers for users' own tests."""

import pytest

from chaser_trio import CrawlTrapper, Engine, JsonlStore
from chaser_trio.actors import messages as m
from chaser_trio.testing import (
    Actors,
    FakePage,
    FakeResponse,
    FakeWeb,
    assert_items,
)
from tests.support.actors import GONE, HOME, only
from tests.support.sites import A, Walker, links, read_jsonl

pytestmark = pytest.mark.trio


async def test_a_fetcher_gives_one_result_for_each_lease_and_follows_nothing():
    actors, web = only("fetcher"), FakeWeb({HOME: FakePage.redirect("/new")})
    await Engine(actors=actors, transport=web).run(Walker())
    results = [each.result for each in actors.frontier.received if isinstance(each, m.Fetched)]
    assert sorted((each.queued.url, each.response.status) for each in results) == [
        (HOME, 302),
        (GONE, 404),
    ]
    assert sorted(web.urls) == [HOME, GONE]
    assert "HTTP 404" in [page.outcome.reason for page in actors.parser.received]


async def test_the_pipeline_sends_a_checkpoint_before_and_after_its_pages(tmp_path):
    actors, out = only("pipeline"), tmp_path / "out.jsonl"
    await Engine(actors=actors, pipeline=[JsonlStore(out)], checkpoint_interval=999).run(Walker())
    kinds = [
        type(each)
        for each in actors.frontier.received
        if isinstance(each, m.PageDone | m.Checkpoint)
    ]
    assert kinds == [m.Checkpoint, m.PageDone, m.PageDone, m.Checkpoint]
    assert read_jsonl(out) == [{"n": 1}]


async def test_stats_fold_what_the_frontier_tells_them():
    engine = Engine(actors=only("stats", frontier=Actors().frontier))
    await engine.run(Walker())
    assert (engine.stats.requests_ok, engine.stats.errors_by_status) == (1, {404: 1})


async def test_assert_items_compares_items_and_returns_requests():
    response = FakeResponse(url=HOME, html=links("/next"))
    requests = await assert_items(Walker(), response, [{"url": HOME}])
    assert [request.url for request in requests] == [f"{A}/next"]
    with pytest.raises(AssertionError, match="the callback gave"):
        await assert_items(Walker(), response, [])


async def test_assert_items_runs_a_crawl_trapper_and_a_named_callback():
    trapper = CrawlTrapper(parse_item=lambda response: response.meta)
    response = FakeResponse(url=HOME, html=links("/next"), meta={"n": 1})
    assert len(await assert_items(trapper, response, [{"n": 1}])) == 1
    named = FakeResponse(body='{"n": 2}', callback=lambda response: response.json())
    assert await assert_items(trapper, named, [{"n": 2}]) == []


@pytest.mark.parametrize("page", [FakeResponse(), {"title": "Sail"}])
async def test_a_fake_web_names_a_page_of_the_wrong_type(page):
    with pytest.raises(TypeError, match=f"the page at {HOME} is a {type(page).__name__}"):
        await Engine(transport=FakeWeb({HOME: page})).run(Walker())
