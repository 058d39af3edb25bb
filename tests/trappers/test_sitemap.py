import gzip
from datetime import date

import pytest

from chaser_trio import Engine, Request, SettingsError, SitemapTrapper
from chaser_trio.testing import FakePage
from tests.support.nginx import nginx
from tests.trappers.crawling import SITE, links, path_item, run

pytestmark = pytest.mark.anyio

PAGES = {"/a": links("/unlisted"), "/b": "", "/c": "", "/d": ""}


def urlset(*paths, site=SITE):
    return "<urlset>" + "".join(f"<url><loc>{site}{p}</loc></url>" for p in paths) + "</urlset>"


def index(*paths):
    entries = "".join(f"<sitemap><loc>{path}</loc></sitemap>" for path in paths)
    return f"<sitemapindex>{entries}</sitemapindex>"


async def walk(start, pages, settings=None, **attributes):
    trapper = SitemapTrapper(sitemap_urls=SITE + start, parse_item=path_item, **attributes)
    return await run(trapper, PAGES | pages, **settings or {})


async def test_nested_indexes_and_cycles_use_up_no_depth():
    pages = {"/1.xml": index("/2.xml", "/3.xml"), "/2.xml": index("/1.xml", "/4")}
    pages |= {"/3.xml": urlset("/a"), "/4": FakePage(gzip.compress(urlset("/a", "/b").encode()))}
    done = await walk("/1.xml", pages, {"max_depth": 0})
    assert done.paths == ["/a", "/b"]
    assert len(done.fetched) == 6


async def test_an_endless_chain_of_indexes_ends():
    done = await walk("/0.xml", {f"/{n}.xml": index(f"/{n + 1}.xml") for n in range(30)})
    assert done.skipped == {"sitemaps nested too deep": 1}


@pytest.mark.parametrize("start", ["", "/robots.txt", "/c"])
async def test_a_sites_robots_txt_names_its_sitemaps_on_any_host(start):
    pages = {"/robots.txt": "Sitemap: /1.xml\r\nsitemap: https://cdn.example/2.xml"}
    pages |= {"/1.xml": urlset("/a"), "https://cdn.example/2.xml": urlset("/b")}
    assert (await walk(start, pages)).paths == ["/a", "/b"]


@pytest.mark.parametrize("robots", [None, "User-agent: *\nDisallow: /x"])
async def test_discovery_falls_back_on_the_usual_name(robots):
    done = await walk("/", {"/robots.txt": robots, "/sitemap.xml": urlset("/a")})
    assert (done.paths, done.stats.requests_failed) == (["/a"], 0)


async def test_scope_and_patterns_hold_for_pages_and_patterns_not_for_sitemaps():
    pages = {"/1.xml": index("/2.xml", "/3.xml"), "/2.xml": urlset("/a", "/b")}
    pages["/3.xml"] = urlset("/a", site="https://other.example")
    done = await walk("/1.xml", pages, allow_patterns="/a$")
    assert (done.paths, done.skipped) == (["/a"], {"pattern": 1, "scope": 1})


@pytest.mark.parametrize(
    ("lastmod", "kept"),
    [
        *[(each, True) for each in ("", "soon", "2024", "2024-05", "2024-05-10", "2024-05-11")],
        *[(each, False) for each in ("2023", "2024-04", "2024-05-09", "2024-05-10T13:00+02:00")],
        *[(each, True) for each in ("0000-00-00", "0", "-", "1-12-2025")],
        ("2024-05-10T12:00:00.5Z", True),
        ("Thu, 09 May 2024 12:00:00 GMT", False),
        ("Fri, 10 May 2024 08:00:00 -05:00", True),
        ("2024-05-09t12:00:00z", False),
    ],
)
async def test_only_what_is_known_to_be_older_is_left(lastmod, kept):
    xml = f"<urlset><url><loc>/a</loc><lastmod>{lastmod}</lastmod></url></urlset>"
    done = await walk("/1.xml", {"/1.xml": xml}, modified_since="2024-05-10T12:00")
    assert (done.paths, done.skipped) == ((["/a"], {}) if kept else ([], {"lastmod": 1}))


async def test_modified_since_must_be_a_date():
    await walk("/1.xml", {}, modified_since=date(2024, 5, 1))
    with pytest.raises(SettingsError, match="modified_since"):
        await walk("/1.xml", {}, modified_since="yesterday")


async def test_should_visit_and_follow_links_work_as_in_a_crawl():
    pages = {"/1.xml": urlset("/a", "/b"), "/unlisted": ""}
    hook = {"should_visit": lambda link: not link.url.endswith("/b")}
    assert (await walk("/1.xml", pages, follow_links=True, **hook)).paths == ["/a", "/unlisted"]


async def test_a_gzipped_sitemap_on_a_real_server(tmp_path):
    (tmp_path / "a.html").write_text("<p>a")
    (tmp_path / "robots.txt").write_text("Sitemap: /map.xml.gz")
    with nginx(tmp_path, config="gzip on; gzip_types *;") as server:
        xml = "\n\n<?xml version='1.0'?>" + urlset("/a.html", site=server.url)
        (tmp_path / "map.xml.gz").write_bytes(gzip.compress(xml.encode()))
        items = await Engine().run(SitemapTrapper(sitemap_urls=server.url, parse_item=path_item))
    assert items == [{"path": f"{server.url}/a.html"}]


@pytest.mark.parametrize("limit", ["max_pages", "max_pages_per_host"])
async def test_sitemaps_are_no_pages_to_a_limit(limit):
    pages = {"/sitemap.xml": index("/1.xml", "/2.xml"), "/1.xml": urlset("/a", "/b", "/c")}
    done = await walk("/", pages | {"/2.xml": urlset("/d")}, {limit: 2})
    assert len(done.paths) == 2


async def test_a_limit_ends_the_crawl_before_all_sitemaps_are_read():
    maps = {f"/{n}.xml": urlset(*(f"/{n}/{m}" for m in range(9))) for n in range(100)}
    done = await walk("/index.xml", {"/index.xml": index(*maps), **maps}, {"max_pages": 3})
    assert len(done.fetched) < 30


async def test_a_sitemap_can_be_asked_for_after_a_login():
    class Members(SitemapTrapper):
        def start_requests(self):
            yield Request(f"{SITE}/login", callback=self.logged_in)

        def logged_in(self, response):
            yield self.sitemap_request(f"{SITE}/map.xml", headers={"X-Club": "yes"})

    def sitemap(visit):
        known = (visit.headers.get("cookie"), visit.headers.get("x-club")) == ("in=1", "yes")
        return urlset("/a") if known else None

    pages = {"/login": FakePage(headers={"Set-Cookie": "in=1"}), "/map.xml": sitemap}
    assert (await run(Members(parse_item=path_item), PAGES | pages)).paths == ["/a"]


async def test_entries_that_name_no_page_are_counted():
    entries = "".join(f"<url><loc>{loc}</loc></url>" for loc in ("", "http://[", "ftp://x/", "/a"))
    done = await walk("/1.xml", {"/1.xml": f"<urlset>{entries}</urlset>"})
    assert (done.paths, done.skipped) == (["/a"], {"sitemap entry without a URL": 3})


@pytest.mark.parametrize("start", ["/help/", "/help"])
async def test_the_page_that_was_given_is_kept_if_the_sitemap_lists_it(start):
    pages = {"/help": FakePage.redirect("/help/"), "/help/": "<p>Help"}
    done = await walk(start, pages | {"/sitemap.xml": urlset("/help/", "/a")})
    assert done.paths == ["/a", "/help/"]


@pytest.mark.parametrize("name", ["/posts.xml", "/2.xml.gz", "/sitemap.php?p=2", "/?sitemap=2"])
async def test_a_sitemap_that_is_listed_as_a_page_is_read(name):
    pages = {"/1.xml": urlset(name, "/a", "/1.xml"), name: urlset("/b", name)}
    assert (await walk("/1.xml", pages, allow_patterns="/[ab]$")).paths == ["/a", "/b"]


async def test_what_is_only_named_like_a_sitemap_is_a_page():
    feed = f"<rss><channel><item><link>{SITE}/b</link></item></channel></rss>".encode()
    pages = {"/sitemap.php": "<p>All pages", "/feed.xml": feed}
    done = await walk("/1.xml", pages | {"/1.xml": urlset(*pages)})
    assert (done.paths, done.skipped) == (["/sitemap.php"], {"mime type": 1})


@pytest.mark.parametrize(
    ("listing", "is_warned"),
    [
        (urlset("/a", site="https://live.example"), True),
        (index("https://live.example/2.xml"), True),
        (urlset("/a", site="https://www.site.example"), False),
        (urlset(f"{SITE}/a", "https://live.example/a", site=""), False),
    ],
)
async def test_a_sitemap_that_lists_only_another_host_is_named(caplog, listing, is_warned):
    await walk("/1.xml", {"/1.xml": listing})
    assert all(word in caplog.text for word in ("--domain", "live.example")) == is_warned
