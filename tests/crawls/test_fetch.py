"""A callback that waits for a request."""

import asyncio
import json

import anyio
import pytest

from chaser_trio import Engine, FetchFailed, InvalidRequest, JsonlStore, Request, Skip, Trapper
from chaser_trio.config import Bounds
from chaser_trio.testing import Actors, FakePage, FakeResponse, FakeWeb, assert_items
from tests.support.sites import QUICK, A, B, Walker, crawl, links, read_jsonl

on_trio = pytest.mark.trio


def shop_page(visit):
    """Any path is there. A stock's number is its product's."""
    *_, kind, number = visit.url.split("/")
    return json.dumps({"left": int(number)}) if kind == "stock" else f"<h1>{kind} {number}</h1>"


def shop(**options):
    return FakeWeb({f"{A}/robots.txt": "", f"{B}/robots.txt": ""}, default=shop_page, **options)


class Monitor(Trapper):
    def __init__(self, products):
        super().__init__(start_urls=[f"{A}/product/{n}" for n in range(products)])

    async def parse(self, response):
        number = int(response.url.rpartition("/")[2])
        stock = await self.fetch(f"../stock/{number}")
        brand = await self.fetch(f"{B}/brand/{number % 4}", reuse=True)
        yield {"url": number, "left": stock.json()["left"], "brand": brand.css("h1::text").get()}


def rows(count):
    return [{"url": n, "left": n, "brand": f"brand {n % 4}"} for n in range(count)]


def in_order(items):
    return sorted(items, key=lambda item: item["url"])


def fetching(url, **options):
    """A trapper whose one page fetches `url`, and gives what came or the reason for failing."""

    class Fetching(Walker):
        async def parse(self, response):
            try:
                return {"url": (await self.fetch(url, **options)).text}
            except FetchFailed as error:
                return {"url": error.failure.reason}

    return Fetching()


@pytest.mark.anyio
async def test_each_product_gets_its_stock_and_a_brand_is_fetched_once(state):
    web = shop()
    engine = Engine(transport=web, **state)
    assert in_order(await engine.run(Monitor(40))) == rows(40)
    assert sum("/brand/" in url for url in web.urls) == 4
    stats = engine.stats
    assert (stats.requests_ok, stats.fetches_ok, stats.requests_sent) == (40, 44, 84)
    assert (stats.finish_reason, stats.pending) == ("finished", 0)


@pytest.mark.anyio
async def test_it_cannot_deadlock_with_everything_at_one(state):
    actors = Actors(capacity=1, bounds=Bounds(pages_ahead=1, bytes_ahead=1, requests_in_memory=1))
    engine = Engine(transport=shop(), concurrency=1, host_concurrency=1, actors=actors, **state)
    assert in_order(await engine.run(Monitor(12))) == rows(12)


@on_trio
@pytest.mark.slow
async def test_a_thousand_callbacks_wait_at_once(autojump_clock):
    waiting, most = set(), 0

    class Waiting(Monitor):
        async def parse(self, response):
            nonlocal most
            waiting.add(response.url)
            most = max(most, len(waiting))
            await self.fetch(f"{B}/stock/1")
            waiting.remove(response.url)
            return {"url": response.url}

    web = shop(latency=lambda url: 1 if url.startswith(B) else 0)
    assert len((await crawl(web, Waiting(1000), concurrency=1000))[0]) == most == 1000


@pytest.mark.anyio
async def test_tasks_that_a_callback_starts_may_fetch_and_their_failure_is_the_pages():
    class Several(Walker):
        async def parse(self, response):
            async with anyio.create_task_group() as group:
                for number in range(20):
                    group.start_soon(self.fetch, f"/stock/{number}")
            yield {"url": "all twenty"}
            async with anyio.create_task_group() as group:
                group.start_soon(self.fetch, "/gone")

    pages = {A: "", **{f"{A}/stock/{n}": "" for n in range(20)}}
    found, web, stats = await crawl(pages, Several(), concurrency=1)
    assert (found, len(web.urls)) == (["all twenty"], 22)
    assert (stats.failed, stats.callback_errors) == ({"HTTP 404": 1}, 0)
    assert f"cannot fetch {A}/gone" in stats.recent_failures[0][1]


def test_asyncio_gather_works_too():
    class Gathering(Walker):
        async def parse(self, response):
            answers = await asyncio.gather(*(self.fetch(f"/stock/{n}") for n in range(3)))
            return {"url": [each.json()["left"] for each in answers]}

    assert asyncio.run(crawl(shop(), Gathering(start_urls=[f"{A}/p/1"])))[0] == [[0, 1, 2]]


@on_trio
async def test_it_keeps_the_hosts_delay_and_goes_before_the_pages_that_wait(autojump_clock):
    _, web, _ = await crawl(shop(), Monitor(3), download_delay=5)
    on_a = [url.removeprefix(A) for url in web.urls if url.startswith(A)]
    assert on_a == [f"/{kind}/{n}" for n in range(3) for kind in ("product", "stock")]
    assert min(web.gaps("a.example")) >= 5


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("url", "expected"),
    [
        (f"{B}/no", "robots.txt"),
        ("/flaky", "at last"),
        ("/moved", "id=1"),
        ("/skipped", "hooked"),
        ("http://127.0.0.1/", "private address"),
        ("/inward", "private address"),
    ],
)
async def test_robots_retries_redirects_cookies_hooks_and_the_guard_hold(url, expected, state):
    class Hook:
        def before_request(self, request):
            if "skipped" in request.url:
                raise Skip("hooked")

    pages = {
        A: FakePage(headers={"Set-Cookie": "id=1"}),
        f"{B}/robots.txt": "User-agent: *\nDisallow: /no",
        f"{A}/flaky": [FakePage(status=500), FakePage(fault="network"), "at last"],
        f"{A}/moved": FakePage.redirect(f"{B}/back"),
        f"{B}/back": FakePage.redirect(f"{A}/cookie"),
        f"{A}/cookie": lambda visit: visit.headers["cookie"],
        f"{A}/inward": FakePage.redirect("http://10.0.0.1/"),
    }
    found, web, _ = await crawl(pages, fetching(url), hooks=[Hook()], retry=QUICK, **state)
    assert found == [expected]
    assert {visit.host for visit in web.visits} <= {"a.example", "b.example"}


@on_trio
async def test_it_is_replayed_from_the_cache(tmp_path):
    await crawl({A: "", f"{A}/x": "kept"}, fetching("x"), cache_dir=tmp_path, cache_mode="replay")
    found, web, _ = await crawl({}, fetching("x"), cache_dir=tmp_path, cache_mode="offline")
    assert (found, web.visits) == (["kept"], [])


@pytest.mark.anyio
async def test_the_last_pages_before_max_pages_get_their_fetches(state):
    found, _, stats = await crawl(shop(), Monitor(9), max_pages=3, **state)
    assert (len(found), stats.finish_reason, stats.pending) == (3, "max_pages", 6)


@pytest.mark.anyio
@pytest.mark.parametrize("how", ["stop", "leave", "max_seconds"])
@pytest.mark.slow
async def test_ending_cancels_the_callbacks_that_wait_and_their_pages_are_done_next_time(
    how, state, tmp_path, caplog
):
    out, asked = tmp_path / "out.jsonl", anyio.Event()

    async def hang(visit):
        asked.set()
        await anyio.sleep_forever()

    web = FakeWeb({f"{A}/stock/0": hang, f"{A}/robots.txt": ""}, default=shop_page)
    limit = {"max_seconds": 0.5} if how == "max_seconds" else {}
    engine = Engine(transport=web, pipeline=[JsonlStore(out)], **state, **limit)
    async with engine.open(Monitor(3), stream=False) as running:
        await asked.wait()
        if how == "stop":
            await running.stop()
        if how != "leave":
            assert (await running.wait()).failed == {}
    assert "ERROR" not in caplog.text
    await crawl(shop(), Monitor(3), pipeline=[JsonlStore(out)], **state)
    assert in_order(row for part in tmp_path.glob("out*l") for row in read_jsonl(part)) == rows(3)


@on_trio
async def test_a_pause_holds_fetches_too(autojump_clock, caplog):
    web = shop(latency=1)
    async with Engine(transport=web).open(Monitor(2), stream=False) as running:
        await anyio.sleep(1.5)
        await running.pause()
        await anyio.sleep(500)
        assert len(web.urls) == 2
        await running.resume()
        assert (await running.wait()).items_scraped == 2
    assert "a minute" not in caplog.text


@on_trio
async def test_a_fetch_that_is_given_up_is_not_sent(autojump_clock):
    class Impatient(Walker):
        async def parse(self, response):
            with anyio.move_on_after(1):
                await self.fetch("/late")

    _, web, stats = await crawl({A: ""}, Impatient(), download_delay=9)
    assert (web.urls, stats.fetches_failed) == ([f"{A}/"], {"cancelled": 1})


@pytest.mark.anyio
async def test_retry_failed_does_the_page_again_without_doubling_its_items(state):
    class Half(Walker):
        async def parse(self, response):
            yield {"url": "first"}
            yield {"url": (await self.fetch("/second")).text}

    found, _, stats = await crawl({A: ""}, Half(), **state)
    assert (found, stats.failed) == (["first"], {"HTTP 404": 1})
    found, _, _ = await crawl({A: "", f"{A}/second": "second"}, Half(), retry_failed=True, **state)
    assert found == ["second"]


@on_trio
async def test_start_requests_and_errbacks_may_fetch():
    class Indexed(Walker):
        async def start_requests(self):
            for path in (await self.fetch("/index.json")).json():
                yield f"{A}/{path}"

        async def on_error(self, failure):
            return {"url": (await self.fetch("fallback")).url}

    pages = {f"{A}/index.json": '["1", "x/2"]', f"{A}/1": "", f"{A}/x/fallback": ""}
    assert sorted((await crawl(pages, Indexed()))[0]) == [f"{A}/1", f"{A}/x/fallback"]


@on_trio
async def test_reuse_tells_requests_apart_and_keeps_no_passing_failure():
    class Reusing(Walker):
        async def parse(self, response):
            with pytest.raises(FetchFailed):
                await self.fetch("/x", reuse=True)
            for options in ({}, {"meta": {"n": 1}}, {"headers": {"Accept-Language": "de"}}):
                answer = await self.fetch("/x", reuse=True, **options)
                yield {"url": (answer.text, answer.meta)}

    pages = {A: "", f"{A}/x": [FakePage(status=500), "one", "two"]}
    found, _, _ = await crawl(pages, Reusing(), max_retries=0)
    assert found == [("one", {}), ("one", {"n": 1}), ("two", {})]


@on_trio
async def test_two_workers_each_send_their_own_fetches_at_the_shared_hosts_pace(redis, tmp_path):
    webs, items = [shop(), shop()], []

    async def work(web):
        options = {"frontier_db": redis.url, "job_name": tmp_path.name, "download_delay": 0.02}
        items.extend(await Engine(transport=web, **options).run(Monitor(20)))

    async with anyio.create_task_group() as group:
        for web in webs:
            group.start_soon(work, web)
    assert in_order(items) == rows(20)
    for web in webs:
        pages = {url.replace("product", "stock") for url in web.urls if "product" in url}
        assert pages == {url for url in web.urls if "stock" in url} != set()
    starts = sorted(visit.time for web in webs for visit in web.visits if visit.host == "a.example")
    assert starts[-1] - starts[0] >= 0.02 * 39
    assert redis.ask("KEYS", f"*{tmp_path.name}*awaited*") == ""


@on_trio
async def test_slips_are_named():
    with pytest.raises(InvalidRequest, match="only in a callback"):
        await Walker().fetch(A)
    _, _, stats = await crawl({A: ""}, fetching(None))
    assert "did a selector match nothing?" in stats.recent_failures[0][1]


@on_trio
async def test_a_fetch_of_the_users_own_stays_theirs():
    class Mixin:
        def fetch(self, response):
            return {"url": "theirs"}

    class Mixed(Mixin, Walker):
        def parse(self, response):
            return Request(f"{A}/1", callback=self.fetch)

    assert (await crawl({A: links("1"), f"{A}/1": ""}, Mixed()))[0] == ["theirs"]


@pytest.mark.anyio
async def test_assert_items_answers_fetches_from_a_web():
    page = FakeResponse(f"{A}/product/1", html="")
    await assert_items(Monitor(0), page, rows(2)[1:], web=shop())
    with pytest.raises(FetchFailed, match="HTTP 404"):
        await assert_items(Monitor(0), page, [], web={})


@pytest.mark.anyio
async def test_assert_items_works_in_a_project_that_recrawls(tmp_path, monkeypatch):
    (tmp_path / "pyproject.toml").write_text('[tool.chaser]\nfrontier_db = "s"\nrecrawl = true')
    monkeypatch.chdir(tmp_path)
    page = FakeResponse(f"{A}/product/1", html="")
    await assert_items(Monitor(0), page, rows(2)[1:], web=shop())
