import pytest

from chaser_trio import CrawlTrapper, Request, SitemapTrapper, Trapper
from chaser_trio.testing import FakePage, FakeWeb
from tests.support.sites import A, B, Walker, crawl, links

pytestmark = pytest.mark.trio

to = FakePage.redirect


def follower(**attributes):
    return CrawlTrapper(parse_item=lambda response: {"url": response.url}, **attributes)


async def test_a_chain_keeps_its_callback_meta_and_history(autojump_clock):
    class Keeper(Trapper):
        def start_requests(self):
            return [Request(A, callback=self.keep, meta={"n": (1, 2)})]

        def keep(self, response):
            self.response = response

    keeper = Keeper()
    await crawl({A: to("/1", status=301), f"{A}/1": to("2"), f"{A}/2": ""}, keeper)
    assert (keeper.response.url, keeper.response.meta) == (f"{A}/2", {"n": (1, 2)})
    assert keeper.response.history == ((f"{A}/", 301), (f"{A}/1", 302))


@pytest.mark.parametrize(
    "order", [("old", "new"), ("new", "old"), ("old", "older"), ("old", "pad", "new")]
)
@pytest.mark.parametrize("host_concurrency", [1, 4])
async def test_a_page_is_delivered_once_however_it_is_reached(
    order, host_concurrency, autojump_clock
):
    pages = {
        A: links(*order),
        f"{A}/old": to("new"),
        f"{A}/older": to("new"),
        f"{A}/new": links("new"),
    }
    trapper = Walker()
    found, _, stats = await crawl(
        FakeWeb(pages | {f"{A}/pad": ""}, latency=1), trapper, host_concurrency=host_concurrency
    )
    assert found.count(f"{A}/new") == 1
    assert (trapper.failures, stats.pending) == ([], 0)


async def test_two_pages_may_bounce_through_one_cookie_gate(autojump_clock):
    def page(visit):
        name = visit.url[-1]
        if f"ok={name}" in visit.headers.get("cookie", ""):
            return ""
        return FakePage(status=302, headers={"Location": "/gate", "Set-Cookie": f"back={name}"})

    def gate(visit):
        name = visit.headers["cookie"].split("back=")[1][0]
        return FakePage(status=302, headers={"Location": f"/{name}", "Set-Cookie": f"ok={name}"})

    pages = {f"{A}/x": page, f"{A}/y": page, f"{A}/gate": gate}
    found, _, _ = await crawl(pages, Walker(start_urls=[f"{A}/x", f"{A}/y"]), host_concurrency=1)
    assert found == [f"{A}/x", f"{A}/y"]


async def test_a_login_that_redirects_to_a_seen_page_still_reaches_its_callback(autojump_clock):
    class Login(Walker):
        def parse(self, response):
            yield Request.from_form(f"{A}/login", {"user": "u"}, callback=self.inside)

        def inside(self, response):
            yield {"url": response.url}

    assert (await crawl({A: "", f"{A}/login": to("/")}, Login()))[0] == [f"{A}/"]


@pytest.mark.parametrize(
    ("status", "method", "body"),
    [
        (301, "GET", b""),
        (302, "GET", b""),
        (303, "GET", b""),
        (307, "POST", b"a=1"),
        (308, "POST", b"a=1"),
    ],
)
async def test_what_a_post_becomes(status, method, body, autojump_clock):
    trapper = Walker(start_requests=lambda: [Request.from_form(A, {"a": 1})])
    _, web, _ = await crawl({A: to("/next", status=status)}, trapper)
    last = web.visits[-1]
    assert (last.method, last.body, "content-type" in last.headers) == (method, body, bool(body))


@pytest.mark.parametrize(
    ("location", "reason"),
    [
        ("/", "too many redirects"),
        ("ftp://a.example/", "bad redirect"),
        ("http://[", "bad redirect"),
    ],
)
async def test_a_chain_that_leads_nowhere_fails_by_name(location, reason, autojump_clock):
    _, web, stats = await crawl({A: to(location)}, max_redirects=3)
    assert stats.failed == {reason: 1}
    assert len(web.urls) <= 4


async def test_a_redirect_that_is_not_followed_goes_to_the_callback(autojump_clock):
    assert (await crawl({A: to("/x")}, follow_redirects=False))[0] == [f"{A}/"]
    assert (await crawl({A: to("/x")}, Walker(handle_statuses=[302])))[0] == [f"{A}/"]


async def test_hops_obey_robots_and_the_delay(autojump_clock):
    pages = {f"{A}/robots.txt": "User-agent: *\nDisallow: /no", A: to("/1"), f"{A}/1": to("/no")}
    _, web, stats = await crawl(pages, download_delay=5)
    assert (web.urls, stats.skipped) == ([f"{A}/", f"{A}/1"], {"robots.txt": 1})
    assert min(web.gaps("a.example")) >= 5


async def test_the_scope_is_the_seeds_host_and_the_one_it_redirects_to(autojump_clock):
    www = "https://www.a.example"
    pages = {A: to(www), www: links("/in", "/out", f"{A}/old", B), f"{www}/out": to(f"{B}/x")}
    web = FakeWeb(pages, default=lambda visit: "")
    found, _, stats = await crawl(web, follower(start_urls=[A]))
    assert sorted(found) == [f"{A}/old", f"{www}/", f"{www}/in"]
    assert stats.skipped == {"scope": 2}
    assert all(visit.host != "b.example" for visit in web.visits)


async def test_each_seed_has_a_scope_of_its_own_and_a_skip_is_not_seen(autojump_clock):
    slow_b = FakePage(links("/shared"), latency=5)
    web = FakeWeb({A: links(f"{B}/shared", f"{B}/only-from-a"), B: slow_b, f"{B}/shared": ""})
    found, _, stats = await crawl(web, follower(start_urls=[A, B]))
    assert (sorted(found), stats.skipped) == ([f"{A}/", f"{B}/", f"{B}/shared"], {"scope": 1})


async def test_allowed_domains_include_subdomains_and_ignore_ports(autojump_clock):
    inside = ["https://sub.a.example/", "http://a.example:81/"]
    web = FakeWeb({A: links(*inside, "https://nota.example/", B)}, default=lambda visit: "")
    found, _, _ = await crawl(web, Walker(allowed_domains=["A.example:8080"]))
    assert sorted(found) == sorted([f"{A}/", *inside])


async def test_a_meta_refresh_is_a_redirect(autojump_clock):
    pages = {A: '<meta http-equiv="refresh" content="0; url=/new">', f"{A}/new": ""}
    assert (await crawl(pages))[0] == [f"{A}/new"]


WWW = "https://www.a.example"


@pytest.mark.parametrize(("seed", "twin"), [(A, WWW), (WWW, A), ("http://a.example", WWW)])
async def test_a_seed_that_links_only_to_its_twin_is_crawled_there_once(seed, twin, autojump_clock):
    def page(visit):
        if visit.url.endswith("/1"):
            return links(f"{A}/2", f"{WWW}/2", f"{A}/", f"{WWW}/")
        return links("#top", f"{twin}/", f"{twin}/1", B)

    found, _, stats = await crawl(FakeWeb(default=page), follower(start_urls=[seed]))
    assert (found, stats.skipped) == ([f"{seed}/", f"{twin}/1", f"{twin}/2"], {"scope": 1})


async def test_a_seed_that_also_links_to_its_own_host_keeps_to_that(autojump_clock):
    web = FakeWeb({A: links("/1", f"{WWW}/1"), f"{A}/1": links(f"{WWW}/2")})
    found, _, stats = await crawl(web, follower(start_urls=[A]))
    assert (found, stats.skipped) == ([f"{A}/", f"{A}/1"], {"scope": 2})


async def test_a_sitemap_that_lists_only_the_twin_is_followed_there(autojump_clock):
    listed = f"<urlset><url><loc>{WWW}/1</loc></url></urlset>".encode()
    trapper = SitemapTrapper(sitemap_urls=[A], parse_item=lambda page: {"url": page.url})
    found, _, _ = await crawl({f"{A}/sitemap.xml": FakePage(listed), f"{WWW}/1": ""}, trapper)
    assert found == [f"{WWW}/1"]
