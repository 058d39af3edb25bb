"""Requests, stopping, and running from a script."""

import asyncio

import anyio
import pytest

from chaser_trio import CrawlTrapper, Engine, InvalidRequest, Request, SettingsError, Stop, Trapper
from chaser_trio.testing import FakeResponse, FakeWeb
from tests.support.sites import A, Walker, crawl, links, star


@pytest.mark.parametrize(
    ("url", "params", "query"),
    [
        ("/", {"q": "a b&c", "n": 1}, "/?q=a+b%26c&n=1"),
        ("/?x=%7e&page=1#top", {"page": 2}, "/?x=%7e&page=2#top"),
        ("/", {"id": [1, 2], "on": True, "none": None}, "/?id=1&id=2&on=true"),
        ("/", [("a", "é"), ("a", "")], "/?a=%C3%A9&a="),
        ("/", {}, "/"),
    ],
)
def test_params_go_into_the_url(url, params, query):
    request = Request(A + url, params=params)
    assert request.url == request.replace(priority=1).url == A + query


def test_json_is_a_post_unless_a_method_is_given():
    request = Request(A, json={"q": "é"})
    assert (request.method, request.body) == ("POST", '{"q":"é"}'.encode())
    assert request.headers["content-type"] == "application/json"
    assert request.replace(json=[]).body == b"[]"
    assert [Request(A, json={}, method=each).method for each in ("put", "GET")] == ["PUT", "GET"]
    assert Request(A).replace(json=0).method == "POST"


@pytest.mark.parametrize(
    "options",
    [
        {"json": {}, "body": "x"},
        {"json": object()},
        {"params": "a=1"},
        {"params": {"a": {"b": 1}}},
        {"timeout": 0},
        {"timeout": "5"},
        {"cb_kwargs": {1: 2}},
    ],
)
def test_a_wrong_option_is_refused(options):
    with pytest.raises(InvalidRequest):
        Request(A, **options)


@pytest.mark.trio
async def test_a_request_has_its_own_timeout(autojump_clock):
    seeds = [Request(f"{A}/{limit}", timeout=limit) for limit in (5, 90)] + [f"{A}/default"]
    trapper = Walker(start_urls=seeds)
    web = FakeWeb(default=lambda visit: "", latency=60)
    urls, _, _ = await crawl(web, trapper, obey_robots=False, max_retries=0)
    assert urls == [f"{A}/90"]
    assert sorted(failure.detail[-4:].strip() for failure in trapper.failures) == ["30 s", "5 s"]


def test_follow_all_in_each_form():
    response = FakeResponse(A, html=links("/1", "mailto:a@b.example", "2") + "<a>none</a>")
    forms = [
        response.follow_all("a", "go"),
        response.follow_all(css="a::attr(href)", callback="go"),
        response.follow_all(xpath="//a", callback="go"),
        response.follow_all(response.css("a"), "go"),
        response.follow_all(response.css("a::attr(href)").extract(), "go"),
        response.follow_all(urls=iter(["1", None, "/2"]), callback="go"),
        response.follow_all(response.links, "go"),
    ]
    assert forms == [[Request(f"{A}/1", "go"), Request(f"{A}/2", "go")]] * len(forms)
    assert response.follow_all([]) == []
    with pytest.raises(InvalidRequest, match="one query"):
        response.follow_all("a", xpath="//a")


@pytest.mark.trio
async def test_cb_kwargs_reach_parse_item():
    seed = Request(f"{A}/", cb_kwargs={"n": 1})
    trapper = CrawlTrapper(start_urls=[seed], parse_item=lambda response, n: {"n": n})
    assert await Engine(transport=FakeWeb(star(0))).run(trapper) == [{"n": 1}]


@pytest.mark.anyio
async def test_stop_keeps_what_was_yielded_and_the_crawl_resumes(tmp_path, caplog):
    class Stopper(Walker):
        async def parse(self, response):
            for result in super().parse(response):
                yield result
            if response.depth == 0:
                async with anyio.create_task_group():
                    raise Stop("enough")

    first, _, stats = await crawl(star(5), Stopper(), frontier_db=tmp_path / "s")
    assert (first, stats.finish_reason, stats.pending) == ([f"{A}/"], "stopped", 5)
    assert "enough" in caplog.text
    rest, _, _ = await crawl(star(5), Stopper(), frontier_db=tmp_path / "s")
    assert sorted(first + rest) == sorted(star(5))


@pytest.mark.anyio
async def test_stop_in_start_requests():
    def start_requests():
        raise Stop("no key")

    _, web, stats = await crawl(star(1), Walker(start_requests=start_requests))
    assert (web.visits, stats.finish_reason) == ([], "stopped")


@pytest.mark.trio
async def test_max_failures_leaves_the_rest_pending(autojump_clock, caplog):
    web = FakeWeb({f"{A}/": links(*range(50))}, latency=1)
    _, _, stats = await crawl(web, max_failures=3, concurrency=1)
    assert stats.finish_reason == "max_failures"
    assert 3 <= stats.requests_failed == 50 - stats.pending <= 4
    assert "stopped at max_failures" in caplog.text


def test_run_sync_with_and_without_a_running_loop():
    def run():
        return Engine(transport=FakeWeb(star(0))).run_sync(Walker())

    async def as_in_a_notebook():
        return run()

    assert run() == asyncio.run(as_in_a_notebook()) == [{"url": f"{A}/"}]


@pytest.mark.trio
async def test_an_attribute_that_is_ignored_gets_a_warning_that_names_ours(caplog):
    class Ported(Trapper):
        depth_limit = 2
        handle_httpstatus_list = [404]
        download_delay = 1
        user_agent = "read below"

        def __init__(self):
            self.start_url = A

        async def start(self):
            yield Request(A, headers={"User-Agent": self.user_agent})

    await crawl({}, Ported())
    events = [record.event_dict for record in caplog.records]
    assert {each["name"]: each["use"] for each in events if "use" in each} == {
        "Ported.depth_limit": "custom_settings = {'max_depth': ...}",
        "Ported.download_delay": "custom_settings = {'download_delay': ...}",
        "Ported.handle_httpstatus_list": "handle_statuses",
        "Ported.start": "start_requests, which may be async",
        "Ported.start_url": "start_urls, a list",
    }


def test_all_of_scrapys_settings_are_refused_at_once_with_our_names():
    theirs = {"DOWNLOAD_DELAY": 1, "RETRY_TIMES": 1, "TELNETCONSOLE_ENABLED": False}
    with pytest.raises(SettingsError) as refusal:
        Engine().run_sync(Walker(custom_settings=theirs))
    assert str(refusal.value).endswith(
        "did you mean 'download_delay'? (also 'RETRY_TIMES'; use max_retries) "
        "(also 'TELNETCONSOLE_ENABLED')"
    )


@pytest.mark.anyio
async def test_a_stage_is_told_that_close_spider_is_not_called(caplog):
    class Saver:
        def process(self, item):
            return item

        def close_spider(self, spider): ...

    await crawl(star(1), pipeline=[Saver()])
    [warning] = caplog.messages
    assert "Saver.close_spider" in warning
