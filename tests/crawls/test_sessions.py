import logging

import pytest

from chaser_trio import Cookie, CookieJarHook, Engine, Request, Retry, Skip
from chaser_trio.testing import FakePage, FakeWeb
from tests.support.sites import QUICK, A, B, Walker, crawl, links, star

pytestmark = pytest.mark.anyio


def sent(web, header):
    return {
        visit.url: visit.headers.get(header) for visit in web.visits if "robots" not in visit.url
    }


def setting(cookie, *targets):
    return FakePage(links(*targets), headers={"Set-Cookie": cookie})


async def test_cookies_go_back_to_their_site_alone_and_can_be_read():
    web = FakeWeb({A: setting("id=1", "/next", B)})
    async with Engine(transport=web).open(Walker()) as running:
        await running.wait()
    assert sent(web, "cookie") == {f"{A}/": None, f"{A}/next": "id=1", f"{B}/": None}
    assert await running.cookies() == [Cookie("id", "1", domain="a.example")]


@pytest.mark.parametrize(
    "options",
    [
        {"cookies": {"id": "7"}},
        {"hooks": [CookieJarHook({"id": "7"})]},
        {"hooks": [CookieJarHook([Cookie("id", "7", domain="a.example")])]},
    ],
)
async def test_preset_cookies_reach_the_seeds_host_and_the_site_may_replace_them(options):
    _, web, _ = await crawl({A: setting("id=8", "/next", B)}, **options)
    assert sent(web, "cookie") == {f"{A}/": "id=7", f"{A}/next": "id=8", f"{B}/": None}


async def test_cookies_can_be_turned_off():
    _, web, _ = await crawl({A: setting("id=1", "/next")}, hooks=[CookieJarHook(enabled=False)])
    assert set(sent(web, "cookie").values()) == {None}


@pytest.mark.parametrize(
    ("seed", "options", "header"),
    [
        ("https://user:hunter2@a.example/", {}, "authorization"),
        (A, {"headers": {"Authorization": "Bearer hunter2"}}, "authorization"),
        (A, {"headers": {"X-Api-Token": "hunter2"}}, "x-api-token"),
    ],
)
async def test_credentials_stay_with_the_seeds_origin_and_out_of_logs(
    seed, options, header, caplog
):
    elsewhere = [f"{B}/", "http://a.example/", "https://a.example:8443/"]
    pages = {A: links("/in", *elsewhere), f"{A}/in": FakePage.redirect(f"{B}/hop")}
    with caplog.at_level(logging.DEBUG, "chaser_trio"):
        found, web, stats = await crawl(pages, Walker(start_urls=[seed]), **options)
    assert {url for url, value in sent(web, header).items() if value} == {f"{A}/", f"{A}/in"}
    assert len(web.urls) == 6
    assert "hunter2" not in f"{caplog.text} {stats!r} {found}"


async def test_a_requests_own_credentials_do_not_follow_a_redirect_to_another_origin():
    headers = {"Cookie": "a=1", "X-Auth": "secret", "X-Plain": "yes"}
    pages = {"http://a.example": FakePage.redirect(A), A: FakePage.redirect(B)}
    trapper = Walker(start_requests=lambda: [Request("http://a.example", headers=headers)])
    _, web, _ = await crawl(pages, trapper, obey_robots=False)
    kept = [[name for name in headers if name in visit.headers] for visit in web.visits]
    assert kept == [list(headers), list(headers), ["X-Plain"]]


async def test_the_referer_is_sent_within_an_origin():
    _, web, _ = await crawl({A: links("/in", B)})
    assert sent(web, "referer") == {f"{A}/": None, f"{A}/in": f"{A}/", f"{B}/": None}


async def test_each_host_keeps_one_of_several_user_agents():
    origins = [f"https://{n}.example" for n in range(12)]
    _, web, _ = await crawl({}, Walker(start_urls=origins), user_agent=["one", "two"])
    pairs = {(visit.host, visit.headers["user-agent"]) for visit in web.visits}
    assert len(pairs) == 12
    assert {agent for _, agent in pairs} == {"one", "two"}


class Hook:
    def __init__(self, **methods):
        vars(self).update(methods)


async def test_hooks_replace_requests_and_responses_in_order():
    async def sign(request):
        return request.replace(headers={"X-Sign": "1"})

    hooks = [
        Hook(before_request=sign, after_response=lambda response: None),
        Hook(after_response=lambda response: response.replace(url=f"{response.url}seen")),
    ]
    found, web, _ = await crawl(star(0), hooks=hooks)
    assert (found, sent(web, "x-sign")) == ([f"{A}/seen"], {f"{A}/": "1"})


async def test_a_hook_that_changes_the_host_goes_back_through_the_frontier():
    def mirror(request):
        return request.replace(url=B) if request.url == f"{A}/" else None

    pages = star(0, B) | {f"{B}/robots.txt": "User-agent: *\nDisallow: /"}
    _, web, stats = await crawl(pages, hooks=[Hook(before_request=mirror)])
    assert (web.urls, stats.skipped) == ([], {"robots.txt": 1})


async def test_hooks_skip_retry_and_fail():
    def before(request):
        if request.url.endswith("/0"):
            raise Skip("boring")

    def after(response):
        if "captcha" in response.text:
            raise Retry("captcha")
        if response.url.endswith("/3"):
            raise KeyError

    pages = star(4) | {f"{A}/1": ["captcha", "fine"], f"{A}/2": "captcha"}
    hooks = [Hook(before_request=before, after_response=after)]
    found, web, stats = await crawl(pages, hooks=hooks, retry=QUICK)
    assert sorted(found) == [f"{A}/", f"{A}/1"]
    assert (stats.skipped, stats.failed) == ({"boring": 1}, {"captcha": 1, "callback error": 1})
    assert (web.urls.count(f"{A}/0"), web.urls.count(f"{A}/2")) == (0, 4)
