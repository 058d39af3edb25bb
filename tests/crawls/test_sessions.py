import logging

import pytest

from chaser_trio import Cookie, CookieJarHook, Engine, Request, Retry, Session, Skip
from chaser_trio.testing import FakePage, FakeWeb
from tests.support.sites import QUICK, A, B, Walker, crawl, links, star

pytestmark = pytest.mark.anyio

FORM = f"{A}/form?key=1"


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


async def submission(action, pages, **page_options):
    """What the sites saw of a form on a page with a secret in its URL, and of its redirects."""

    class Submitter(Walker):
        def parse(self, response):
            if response.css("form"):
                yield response.submit("form")

    form = FakePage(f"<form method=post action={action}></form>", **page_options)
    _, web, _ = await crawl({FORM: form, **pages}, Submitter(start_urls=[FORM]), obey_robots=False)
    return [(v.method, v.headers.get("referer"), v.headers.get("origin")) for v in web.visits[1:]]


async def test_a_submission_tells_less_of_its_page_with_each_redirect():
    pages = {
        f"{A}/1": FakePage.redirect("/2", status=307),
        f"{A}/2": FakePage.redirect(f"{B}/3", status=307),
        f"{B}/3": FakePage.redirect(f"{A}/4"),
        f"{A}/4": FakePage.redirect("http://a.example/5"),
        "http://a.example/5": FakePage.redirect("/6"),
    }
    assert await submission("/1", pages) == [
        ("POST", FORM, A),
        ("POST", FORM, A),
        ("POST", f"{A}/", "null"),
        ("GET", f"{A}/", None),
        ("GET", None, None),
        ("GET", None, None),
    ]


async def test_the_referrer_policy_of_a_page_or_a_redirect_is_obeyed():
    silent = {"Referrer-Policy": "no-referrer"}
    assert await submission("/1", {}, headers=silent) == [("POST", None, "null")]
    away = FakePage(status=302, headers={"Location": B, "Referrer-Policy": "same-origin"})
    assert await submission("/1", {f"{A}/1": away}) == [("POST", FORM, A), ("GET", None, None)]


async def test_a_logins_submission_names_its_page():
    class Member(Walker):
        session = Session(login="log_in")

        async def log_in(self):
            await self.fetch((await self.fetch(FORM)).submit("form"))

    _, web, _ = await crawl({A: "", FORM: "<form method=post action=/in>", f"{A}/in": ""}, Member())
    assert sent(web, "referer")[f"{A}/in"] == FORM


async def test_a_requests_own_cookie_wins_and_leaves_the_jar_as_it_was():
    class Shopper(Walker):
        def parse(self, response):
            if response.url == f"{A}/":
                yield response.follow("/south", headers={"Cookie": "a=1;shop=south"})
            elif response.url == f"{A}/hop":
                yield response.follow("/plain")

    pages = {A: setting("shop=north"), f"{A}/south": FakePage.redirect("/hop"), f"{A}/hop": ""}
    _, web, _ = await crawl(pages, Shopper(), cookies={"shopper": "7"})
    own, jars = "a=1; shop=south; shopper=7", "shopper=7; shop=north"
    assert list(sent(web, "cookie").values()) == ["shopper=7", own, own, jars]


@pytest.mark.parametrize("mode", ["http", "replay"])
async def test_the_cache_tells_requests_apart_by_their_own_cookies(mode, tmp_path):
    async def shop(name, mode):
        class Shopper(Walker):
            async def start_requests(self):
                seen.append((await self.fetch(Request(A, headers={"Cookie": f"shop={name}"}))).text)
                return []

        pages = {A: FakePage(name, headers={"Cache-Control": "max-age=600"})}
        _, web, _ = await crawl(pages, Shopper(), cache_dir=tmp_path, cache_mode=mode)
        return web.urls

    seen = []
    assert await shop("north", mode) == await shop("south", mode) == [f"{A}/"]
    assert await shop("north", mode) == await shop("south", "offline") == []
    assert seen == ["north", "south", "north", "south"]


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
