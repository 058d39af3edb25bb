"""One odd page, header, item or callback never costs the crawl, or another page."""

import asyncio

import pytest
from pydantic import ConfigDict

from chaser_trio import (
    CrawlIsOver,
    DuplicateFilter,
    Engine,
    Item,
    JsonlStore,
    Pipeline,
    Request,
    Retry,
    Skip,
    Stage,
)
from chaser_trio.testing import FakePage, FakeWeb
from tests.support.sites import QUICK, A, B, Walker, bounded, crawl, links, read_jsonl, star

on_trio = pytest.mark.trio


@on_trio
@pytest.mark.parametrize("fault", ["timeout", "network"])
async def test_a_run_of_hanging_urls_does_not_fail_a_healthy_host(fault, autojump_clock):
    bad = {f"{A}/{n}": FakePage(fault=fault) for n in range(10, 30)}
    found, _, stats = await crawl(star(60) | bad)
    assert (len(found), stats.failed) == (41, {fault: 20})


@on_trio
async def test_a_host_that_accepts_and_never_answers_is_given_up(autojump_clock):
    web = FakeWeb(default=lambda visit: FakePage(fault="timeout"))
    seeds = [f"{A}/{n}" for n in range(99)]
    _, _, stats = await crawl(web, Walker(start_urls=seeds), obey_robots=False)
    assert stats.failed["host down"] > 90


@on_trio
async def test_a_seed_that_got_no_reply_vouches_for_no_private_address(autojump_clock):
    trapper = Walker(on_error=lambda failure: Request(f"{A}/again"))
    pages = {A: FakePage(fault="tls"), f"{A}/again": links("http://127.0.0.1/")}
    _, web, stats = await crawl(pages, trapper)
    assert (web.urls, stats.skipped) == ([f"{A}/", f"{A}/again"], {"private address": 1})


class Loose(Item):
    model_config = ConfigDict(arbitrary_types_allowed=True)
    thing: object


def containing_itself():
    item = {}
    item["me"] = item
    return item


@on_trio
@pytest.mark.parametrize("with_store", [False, True])
@pytest.mark.parametrize(
    "make",
    [
        lambda: {"text": "\ud83d"},
        lambda: {"n": 10**5000},
        lambda: {frozenset([1]): 2},
        lambda: Loose(thing=object()),
        containing_itself,
    ],
)
async def test_an_item_that_cannot_be_written(make, with_store, tmp_path):
    def parse(response):
        yield make()
        raise KeyError("\ud83d")

    stages = [DuplicateFilter(), JsonlStore(tmp_path / "out")] if with_store else []
    pipeline = Pipeline(stages, dead_letter=tmp_path / "dead")
    engine = Engine(transport=FakeWeb(star(0)), pipeline=pipeline, frontier_db=tmp_path / "state")
    collected = await engine.run(Walker(parse=parse))
    lines = [
        line
        for name in ("out", "dead")
        for file in tmp_path.glob(name)
        for line in file.read_text().splitlines()
    ]
    assert len(collected) + len(lines) == 1


def test_awaiting_a_cancelled_asyncio_task_is_an_error_of_the_callback_or_stage():
    async def stumble():
        task = asyncio.ensure_future(asyncio.sleep(9))
        task.cancel()
        await task

    class Stumbling(Walker):
        async def parse(self, response):
            if response.url.endswith("/3"):
                await stumble()
            return super().parse(response)

    async def stage(item):
        return await stumble() if item["url"].endswith("/4") else item

    found, _, stats = asyncio.run(crawl(star(20), Stumbling(), pipeline=[stage]))
    assert (len(found), stats.callback_errors, stats.stage_errors) == (19, 1, 1)


@on_trio
async def test_collected_items_outlast_an_error_at_the_very_end(tmp_path):
    class BadEnd(Stage):
        async def close(self):
            raise KeyError

    with pytest.raises(KeyError):
        await crawl(star(2), frontier_db=tmp_path / "state", pipeline=[BadEnd()])
    assert len((await crawl(star(2), frontier_db=tmp_path / "state"))[0]) == 3


@on_trio
@pytest.mark.parametrize(
    "value", [f"Mon, 1 Jan 2030 {'9' * 400}:00:00 GMT", "9" * 400, "-1", "soon"]
)
async def test_an_absurd_retry_after(value, autojump_clock):
    pages = {A: [FakePage(status=503, headers={"Retry-After": value}), ""]}
    assert (await crawl(pages))[0] == [f"{A}/"]


@on_trio
@pytest.mark.parametrize("reason", ["duplicate", 200])
async def test_a_page_that_skips_itself_is_never_done_again(reason, tmp_path):
    def parse(response):
        yield {"url": response.url}
        raise Skip(reason)

    pages = {A: "", f"{A}/old": FakePage.redirect("/")}
    runs = [
        (
            await crawl(
                pages, Walker(parse=parse, start_urls=[seed]), frontier_db=tmp_path / "state"
            )
        )[0]
        for seed in (A, A, f"{A}/old")
    ]
    assert runs == [[f"{A}/"], [], []]


@on_trio
async def test_a_redirect_does_not_take_over_a_page_that_is_being_retried(tmp_path):
    def failing(response):
        yield {"url": response.url}
        raise KeyError

    options = {"frontier_db": tmp_path / "state", "pipeline": [JsonlStore(tmp_path / "out")]}
    pages = {A: "", f"{A}/old": FakePage.redirect("/")}
    await crawl(pages, Walker(parse=failing), **options)
    first = Walker(start_requests=lambda: [Request(f"{A}/old", priority=1)])
    async with Engine(
        transport=FakeWeb(pages), retry_failed=True, concurrency=1, download_delay=0.05, **options
    ).open(first) as running:
        await running.wait()
    assert read_jsonl(tmp_path / "out") == [{"url": f"{A}/"}]


@pytest.mark.anyio
async def test_the_last_report_of_stats_may_ask_the_crawl():
    answers = []

    async def on_stats(stats):
        answers.append(await running.cookies())
        with pytest.raises(CrawlIsOver):
            await running.add(B)

    async with Engine(transport=FakeWeb(star(0)), on_stats=on_stats).open(Walker()) as running:
        await running.wait()
    assert answers == [[]]


@on_trio
async def test_unreadable_robots_files_are_not_asked_for_again_in_a_wide_crawl(autojump_clock):
    web = FakeWeb(default=lambda visit: FakePage(status=500), latency=1)
    seeds = [f"https://{n}.example" for n in range(30)]
    _, _, stats = await crawl(
        web, Walker(start_urls=seeds), concurrency=8, actors=bounded(origins_in_memory=2)
    )
    assert (len(web.visits), stats.requests_failed) == (4 * 30, 30)


@on_trio
async def test_a_delayed_host_does_not_keep_back_the_seeds_behind_its_own(autojump_clock):
    web = FakeWeb({f"{A}/robots.txt": "User-agent: *\nCrawl-delay: 9"})
    await crawl(
        web,
        Walker(start_urls=[*(f"{A}/{n}" for n in range(2000)), B]),
        max_seconds=60,
        actors=bounded(seeds_ahead=100),
    )
    assert f"{B}/" in web.urls


@on_trio
async def test_a_hook_that_changes_the_scheme_does_not_carry_a_secure_cookie_along():
    class Downgrade:
        def before_request(self, request):
            url = request.url.replace(f"{A}/next", "http://a.example/next")
            return request.replace(url=url, meta={"clock": object()}, callback=print)

    class Restore:
        def before_request(self, request):
            return request.replace(callback=None) if "https" in request.url else None

    pages = {A: FakePage(links("/next"), headers={"Set-Cookie": "id=1; Secure"})}
    _, web, _ = await crawl(pages, hooks=[Downgrade(), Restore()])
    assert [visit.url for visit in web.visits[2:]] == [
        "http://a.example/robots.txt",
        "http://a.example/next",
    ]
    assert "cookie" not in web.visits[-1].headers


@on_trio
async def test_one_origins_crawl_delay_holds_for_its_whole_host_at_once(autojump_clock):
    plain = [f"http://a.example/{n}" for n in range(12)]
    web = FakeWeb({f"{A}/robots.txt": "User-agent: *\nCrawl-delay: 9"}, latency=0.1)
    await crawl(web, Walker(start_urls=[*plain[:6], A, *plain[6:]]))
    learnt = next(visit.time for visit in web.visits if visit.url == f"{A}/robots.txt")
    assert min(visit.time for visit in web.visits if visit.time > learnt + 0.05) >= learnt + 9


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["http", "replay"])
async def test_a_retry_that_a_hook_asks_for_is_not_answered_from_the_cache(mode, tmp_path):
    class Careful:
        def after_response(self, response):
            if response.text == "try again":
                raise Retry("soft error")

    fresh = {"Cache-Control": "max-age=600"}
    web = FakeWeb({A: [FakePage("try again", headers=fresh), FakePage("good", headers=fresh)]})
    options = {"cache_dir": tmp_path, "cache_mode": mode, "retry": QUICK}
    trapper = Walker(parse=lambda response: {"url": response.text})
    assert (await crawl(web, trapper, **options))[0] == ["try again"]
    assert (await crawl(web, trapper, hooks=[Careful()], **options))[0] == ["good"]
    assert (await crawl(web, trapper, **options))[0] == ["good"]
    assert web.urls == [f"{A}/"] * 2
