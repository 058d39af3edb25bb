import logging

import anyio
import httpx
import pytest
import structlog.testing

from chaser_trio import (
    ChaserError,
    Engine,
    InvalidRequest,
    Item,
    JsonlStore,
    Request,
    SettingsError,
    Skip,
    Trapper,
)
from chaser_trio.testing import Actors, FakePage, FakeWeb
from tests.support.sites import A, B, Walker, crawl, links, read_jsonl, star

pytestmark = pytest.mark.anyio


class Book(Item):
    title: str
    price: float


async def test_the_example_of_the_manual():
    class Books(Trapper):
        start_urls = [f"{A}/"]

        async def parse(self, response):
            for card in response.selector.css("article.book"):
                price = card.css("::attr(data-price)").get()
                yield Book(title=card.css("h3::text").get(""), price=price)
            if more := response.selector.css("a.next::attr(href)").get():
                yield Request(url=response.urljoin(more))

    card = '<article class="book" data-price="{}"><h3>{}</h3></article>'
    pages = {
        f"{A}/": card.format(1.5, "One") + '<a class="next" href="2">',
        f"{A}/2": card.format(2, "Two"),
    }
    engine = Engine(concurrency=4, transport=FakeWeb(pages))
    assert await engine.run(Books()) == [Book(title="One", price=1.5), Book(title="Two", price=2)]
    assert str(engine.stats).startswith("finished: 2 pages, 2 items in ")


async def _async_generator(response):
    yield {"url": response.url}


def _generator(response):
    yield {"url": response.url}


async def _coroutine(response):
    return [{"url": response.url}, None]


@pytest.mark.parametrize(
    "callback", [_async_generator, _generator, _coroutine, lambda response: {"url": response.url}]
)
async def test_every_kind_of_callback(callback):
    found, _, _ = await crawl(star(0), Trapper(start_urls=f"{A}/", parse=callback))
    assert found == [f"{A}/"]


async def test_a_dict_that_is_refilled_after_its_yield_gives_each_item():
    def parse(response):
        item = {}
        for item["url"] in "ab":
            yield item

    assert (await crawl(star(0), Walker(parse=parse)))[0] == ["a", "b"]


async def test_spellings_of_one_url_are_fetched_once_but_letter_case_counts():
    spellings = [
        "/p?a=1&b=2",
        "/p?b=2&a=1#x",
        "/%70?a=1&b=2",
        "/aB",
        "/Ab",
        "/q?a=1&a=2",
        "/q?a=2&a=1",
    ]
    web = FakeWeb({f"{A}/": links(*spellings)}, default=lambda visit: "")
    await crawl(web, Walker(start_urls=[A, f"{A}/#top", "HTTPS://A.example:443"]))
    paths = ["/", "/p?a=1&b=2", "/aB", "/Ab", "/q?a=1&a=2", "/q?a=2&a=1"]
    assert sorted(web.urls) == sorted(A + path for path in paths)


async def test_method_body_and_dont_filter_make_a_request_new():
    def seeds():
        yield from [A, Request(A, dont_filter=True), Request(A, dont_filter=True)]
        yield from (Request(A, method="POST", body=body) for body in ("x", "y", "x"))

    found, _, _ = await crawl(star(0), Walker(start_requests=seeds))
    assert len(found) == 5


async def test_priority_comes_before_the_order_of_discovery_across_hosts():
    def parse(response):
        if response.depth == 0:
            ranked = {f"{A}/low": -1, f"{A}/plain": 0, f"{B}/high": 5, f"{A}/top": 9}
            return [Request(url, priority=priority) for url, priority in ranked.items()]
        return None

    web = FakeWeb(default=lambda visit: "")
    await crawl(web, Walker(parse=parse), concurrency=1, obey_robots=False)
    assert web.urls[1:] == [f"{A}/top", f"{B}/high", f"{A}/plain", f"{A}/low"]


async def test_several_trappers_each_get_their_own_copy_of_a_page():
    class Second(Walker):
        def parse(self, response):
            yield {"url": f"second {response.url}"}

    items = await Engine(transport=FakeWeb(star(1))).run(Walker(), Second())
    assert sorted(item["url"] for item in items) == [f"{A}/", f"{A}/0", f"second {A}/"]


async def test_one_engine_runs_several_crawls_at_once():
    engine, counts = Engine(transport=FakeWeb(star(20) | star(30, B))), []

    async def run(origin):
        counts.append(len(await engine.run(Walker(start_urls=[origin]))))

    async with anyio.create_task_group() as group:
        group.start_soon(run, A)
        group.start_soon(run, B)
    assert sorted(counts) == [21, 31]


async def test_open_streams_items_and_leaving_stops_the_crawl():
    web, taken = FakeWeb(star(2000)), []
    async with Engine(transport=web).open(Walker()) as running:
        async for item in running:
            taken.append(item)
            if len(taken) == 3:
                break
    assert running.stats.finish_reason == "stopped"
    assert len(web.urls) < 300


async def test_an_error_in_the_block_comes_out_as_it_is():
    with pytest.raises(KeyError):
        async with Engine(transport=FakeWeb(star(50))).open(Walker()):
            raise KeyError


async def test_spawn_runs_in_the_callers_task_group():
    async with anyio.create_task_group() as group:
        running = await group.start(Engine(transport=FakeWeb(star(5))).spawn, Walker())
        assert len([item async for item in running]) == 6
        assert (await running.wait()).finish_reason == "finished"


async def test_a_spawned_crawl_with_a_store_needs_no_consumer(tmp_path):
    engine = Engine(transport=FakeWeb(star(300)), pipeline=[JsonlStore(tmp_path / "out.jsonl")])
    async with anyio.create_task_group() as group:
        await group.start(engine.spawn, Walker())
    assert len(read_jsonl(tmp_path / "out.jsonl")) == 301


async def test_a_store_keeps_items_out_of_memory_unless_they_are_asked_for(tmp_path):
    engine = Engine(transport=FakeWeb(star(2)), pipeline=[JsonlStore(tmp_path / "out.jsonl")])
    assert await engine.run(Walker()) == []
    assert len(await engine.run(Walker(), collect=True)) == 3
    assert len(read_jsonl(tmp_path / "out.jsonl")) == 6


async def test_a_raising_callback_keeps_its_earlier_results_and_the_crawl_goes_on(caplog):
    class Clumsy(Walker):
        def parse(self, response):
            yield from super().parse(response)
            if response.depth == 0:
                raise KeyError("oops")

    found, _, stats = await crawl(star(2), Clumsy())
    assert len(found) == 3
    assert (stats.callback_errors, stats.failed) == (1, {"callback error": 1})
    assert f"{A}/" in caplog.text and "KeyError" in caplog.text


async def test_a_callback_can_skip_its_page():
    def parse(response):
        raise Skip("sold out")

    _, _, stats = await crawl(star(0), Walker(parse=parse))
    assert (stats.skipped, stats.callback_errors) == ({"sold out": 1}, 0)


async def test_an_errback_gets_the_failure_and_may_yield():
    class Hopeful(Trapper):
        def start_requests(self):
            return [Request(f"{A}/gone", errback=self.instead, meta={"try": "/0"})]

        def instead(self, failure):
            assert (failure.status, failure.response.status) == (404, 404)
            yield Request(A + failure.request.meta["try"], callback="found")

        def found(self, response):
            yield {"url": response.url}

    found, _, stats = await crawl(star(1), Hopeful())
    assert (found, stats.failed, stats.errors_by_status) == ([f"{A}/0"], {"HTTP 404": 1}, {404: 1})


async def test_handle_statuses_sends_an_error_to_the_callback():
    found, _, _ = await crawl({f"{A}/": FakePage(status=410)}, Walker(handle_statuses=[410]))
    assert found == [f"{A}/"]


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (lambda: Request(B, meta={"fine": 1, "lock": object()}), "meta['lock']"),
        (lambda: Request(B, callback=lambda response: None), "must be a method of Walker"),
        (lambda: Request(B, callback="pars"), "did you mean 'parse'"),
        (lambda: Request(B, use_browser=True), "needs Engine(browser=True)"),
        (lambda: "a string", "not a str"),
    ],
)
async def test_a_bad_result_is_reported_at_the_yield(result, message, caplog):
    async def my_callback(response):
        yield result()

    _, _, stats = await crawl(star(0), Walker(parse=my_callback))
    assert message in stats.recent_failures[0][1]
    assert "in my_callback" in caplog.text


async def test_a_bad_seed_is_one_plain_error():
    with pytest.raises(InvalidRequest, match="starts with http"):
        await crawl({}, Walker(start_urls=["a.example"]))


async def test_a_bug_in_an_actor_reaches_the_caller_as_one_plain_exception():
    async def broken(*_):
        raise ZeroDivisionError

    for actor in ("frontier", "fetcher", "parser", "pipeline", "stats"):
        engine = Engine(transport=FakeWeb(star(5)), actors=Actors(**{actor: broken}))
        with pytest.raises(ZeroDivisionError):
            await engine.run(Walker())
        assert engine.stats.finish_reason == "error"


async def test_trappers_are_opened_before_their_seeds_and_closed_after_their_pages():
    calls = []

    class Tidy(Walker):
        async def open(self):
            calls.append("open")

        async def start_requests(self):
            calls.append("seeds")
            yield A

        def parse(self, response):
            calls.append("page")

        async def close(self):
            calls.append("close")

    await crawl(star(0), Tidy())
    assert calls == ["open", "seeds", "page", "close"]


async def test_a_seed_is_crawled_while_its_generator_waits_for_the_next():
    parsed = anyio.Event()

    async def seeds():
        yield f"{A}/0"
        await parsed.wait()
        yield f"{A}/1"

    _, web, _ = await crawl(star(2), Walker(start_requests=seeds, parse=lambda _: parsed.set()))
    assert web.urls == [f"{A}/0", f"{A}/1"]


async def test_a_users_httpx_transport():
    transport = httpx.MockTransport(lambda request: httpx.Response(200, html="<p>hi"))
    assert await Engine(transport=transport).run(Walker()) == [{"url": f"{A}/"}]


async def test_events_reach_structlog_or_else_standard_logging(caplog, capsys):
    with caplog.at_level(logging.INFO, "chaser_trio"):
        await crawl({}, job_name="job")
    assert f"failed crawl='job' url='{A}/' reason='HTTP 404'" in caplog.text
    assert capsys.readouterr().out == ""
    try:
        with structlog.testing.capture_logs() as events:
            await crawl(star(0), job_name="job")
    finally:
        structlog.reset_defaults()
    page = next(event for event in events if event["event"] == "page")
    assert (page["crawl"], page["url"]) == ("job", f"{A}/")


async def test_a_trappers_own_stages_hooks_and_transport_hold_in_python_too():
    class Mark:
        def __init__(self, mark):
            self.mark = mark

        def before_request(self, request):
            return request.replace(headers={"via": request.headers.get("via", "") + self.mark})

    own = FakeWeb(star(0))
    trapper = Walker(transport=own, hooks=[Mark("1")], pipeline=[lambda item: {"url": "own"}])
    engine = Engine(hooks=[Mark("2")], pipeline=[lambda item: {"url": item["url"] + ", given"}])
    assert await engine.run(trapper) == [{"url": "own, given"}]
    assert own.visits[-1].headers["via"] == "12"
    _, given, _ = await crawl(star(0), trapper)
    assert (len(own.urls), len(given.urls)) == (1, 1)
    with pytest.raises(SettingsError, match="differ in hooks"):
        await Engine(transport=FakeWeb()).run(trapper, Walker())


async def test_trappers_that_a_state_could_not_tell_apart_are_refused(tmp_path):
    engine = Engine(transport=FakeWeb(star(0)), frontier_db=tmp_path / "state")
    with pytest.raises(SettingsError, match="2 trappers are named 'Walker'"):
        await engine.run(Walker(), Walker())
    assert len(await engine.run(Walker(), Walker(name="other"))) == 2


async def test_misuse_is_named():
    with pytest.raises(SettingsError, match=r"Walker\(\)"):
        await Engine().run(Walker)
    with pytest.raises(SettingsError, match="not a hook"):
        Engine(hooks=[print])
    with pytest.raises(SettingsError, match="did you mean 'start_urls'"):
        Trapper(start_url=A)
    async with Engine(transport=FakeWeb()).open(Walker()) as running:
        await running.wait()
        await running.stop()
        with pytest.raises(ChaserError, match="stay_open"):
            await running.add(B)
