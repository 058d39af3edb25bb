"""A crawl with credentials leaves the links that would change something."""

import pytest

from chaser_trio import CookieJarHook, CrawlTrapper, Request, Session
from chaser_trio.testing import FakePage, FakeWeb
from tests.support.sites import A, crawl, links

pytestmark = pytest.mark.trio

HOME = (
    links("blog/how-to-delete-a-branch", "posts/5/delete", "x?_wpnonce=1", "moved")
    + '<a href=/y/5 data-confirm="Sure?">Go</a> <a href=/bye>Sign out</a>'
)
HARMLESS = [f"{A}/", f"{A}/blog/how-to-delete-a-branch", f"{A}/moved"]


def site():
    entry = FakePage(status=303, headers={"Location": "/", "Set-Cookie": "id=1"})
    pages = {"": HOME, "moved": FakePage.redirect("/posts/6/trash"), "enter": entry}
    return FakeWeb(
        {f"{A}/{path}": page for path, page in pages.items()}, default=lambda _: "<p>Done"
    )


class Reader(CrawlTrapper):
    start_urls = [f"{A}/"]


class Member(Reader):
    session = Session(login="log_in")

    def log_in(self):
        return {"X-Member": "ann"}


class Signer:
    def before_request(self, request):
        return request.replace(headers={"Authorization": "Bearer 1"})


@pytest.mark.parametrize(
    ("trapper", "options"),
    [
        (Member(), {}),
        (Reader(), {"cookies": {"id": "1"}}),
        (Reader(), {"hooks": [CookieJarHook(cookies={"id": "1"})]}),
        (Reader(), {"headers": {"Authorization": "Bearer 1"}}),
        (Reader(start_urls=["https://ann:pw@a.example/"]), {}),
        (Reader(), {"hooks": [Signer()]}),
    ],
)
async def test_credentials_of_any_kind_turn_the_guard_on(trapper, options):
    _, web, stats = await crawl(site(), trapper, **options)
    assert sorted(web.urls) == HARMLESS
    assert stats.skipped == {"action": 4, "logout": 1}


async def test_a_stranger_follows_every_link_though_it_has_cookies():
    web = FakeWeb(
        {f"{A}/": FakePage(links("list"), headers={"Set-Cookie": "seen=1"})},
        default=lambda _: links("posts/5/delete"),
    )
    _, web, stats = await crawl(web, Reader(), max_depth=2)
    assert f"{A}/posts/5/delete" in web.urls
    assert "action" not in stats.skipped


async def test_a_login_by_the_users_own_request_is_known_by_the_offer_to_log_out():
    _, web, _ = await crawl(site(), Reader(start_urls=[Request(f"{A}/enter", method="POST")]))
    assert sorted(web.urls) == sorted([*HARMLESS, f"{A}/enter"])


@pytest.mark.parametrize("seed", [Request(f"{A}/enter", method="POST"), f"{A}/enter?key=1"])
async def test_the_offer_to_log_out_may_come_pages_after_the_login(seed):
    welcome = FakePage(links("hall"), headers={"Set-Cookie": "id=1"})
    pages = {"enter": welcome, "enter?key=1": welcome, "hall": links("desk"), "desk": HOME}
    web = FakeWeb({f"{A}/{path}": page for path, page in pages.items()}, default=lambda _: "<p>Hi")
    _, _, stats = await crawl(web, Reader(start_urls=[seed]))
    assert stats.skipped == {"action": 3, "logout": 1}


async def test_a_login_by_a_secret_path_is_known_by_the_page_that_it_leads_to():
    _, web, _ = await crawl(site(), Reader(start_urls=[f"{A}/enter"]))
    assert sorted(web.urls) == sorted([*HARMLESS, f"{A}/enter"])


async def test_cookies_from_an_earlier_run_may_be_a_members(state):
    welcome = FakePage(links("desk"), headers={"Set-Cookie": "id=1"})
    web = FakeWeb({f"{A}/enter": welcome, f"{A}/desk": HOME}, default=lambda _: "<p>Hi")
    seeds = [Request(f"{A}/enter", method="POST")]
    await crawl(web, Reader(start_urls=seeds), max_pages=1, **state)
    await crawl(web, Reader(start_urls=seeds), **state)
    assert f"{A}/moved" in web.urls
    assert f"{A}/bye" not in web.urls


@pytest.mark.parametrize("way", [[], ["hall"], ["hall", "desk"]])
async def test_a_site_may_log_the_crawl_in_with_no_secret_that_shows(way):
    """As by a link's path, or by the address that the request came from."""
    first, *others = [*map(links, way), HOME]
    pages = {f"{A}/{path}": body for path, body in zip(way, others, strict=True)}
    welcome = FakePage(first, headers={"Set-Cookie": "id=1"})
    web = FakeWeb({f"{A}/enter": welcome, **pages}, default=lambda _: "<p>Hi")
    _, _, stats = await crawl(web, Reader(start_urls=[f"{A}/enter"]))
    assert stats.skipped == {"action": 3, "logout": 1}


async def test_a_wikis_site_map_is_read_once_and_not_for_each_page():
    def page(name):
        return links("doku.php?id=oak", f"doku.php?id={name}&do=index")

    pages = {f"{A}/": page("start"), f"{A}/doku.php?id=oak": page("oak")}
    _, web, stats = await crawl(FakeWeb(pages, default=lambda _: "<p>Map"), Reader())
    assert [url for url in web.urls if "index" in url] == [f"{A}/doku.php?id=start&do=index"]
    assert stats.skipped == {"tool page": 1}


async def test_a_request_of_the_users_code_is_never_left():
    class Cleaner(Member):
        def parse_item(self, response):
            if response.url == f"{A}/":
                yield response.follow("/posts/9/delete")

    _, web, _ = await crawl(site(), Cleaner())
    assert sorted(web.urls) == [*HARMLESS, f"{A}/posts/9/delete"]


async def test_links_queued_by_a_stranger_are_judged_again_when_a_member_resumes(state):
    await crawl(site(), Reader(), max_pages=1, **state)
    _, web, _ = await crawl(site(), Reader(), cookies={"id": "1"}, **state)
    assert not [url for url in web.urls if "posts/" in url or "nonce" in url]


@pytest.mark.parametrize(
    ("options", "settings", "is_visited"),
    [
        ({}, {}, False),
        ({"allow_patterns": ["/$", "replytocom"]}, {}, True),
        ({}, {"trap_guards": False}, True),
    ],
)
async def test_tool_pages_are_left_unless_they_are_asked_for(options, settings, is_visited):
    web = FakeWeb({f"{A}/": links("?replytocom=5")})
    _, web, stats = await crawl(web, Reader(**options), **settings)
    assert (f"{A}/?replytocom=5" in web.urls) == is_visited
    assert stats.skipped == ({} if is_visited else {"tool page": 1})
