import re

import pytest

from chaser_trio import (
    ChaserError,
    CrawlTrapper,
    Engine,
    Request,
    Response,
    Rule,
    SitemapTrapper,
    Trapper,
)
from chaser_trio.testing import FakePage, FakeResponse, assert_items
from chaser_trio.trappers.driver import driver_for
from tests.support.nginx import nginx
from tests.trappers.crawling import SITE, crawl, links, path_item, run, short, web_of

pytestmark = pytest.mark.anyio

PDF = FakePage(b"%PDF-1.7", headers={"Content-Type": "application/pdf"})


async def test_links_are_followed_on_the_seeds_host_and_no_link_object_is_built(monkeypatch):
    monkeypatch.setattr("chaser_trio.response.find_links", None)
    done = await crawl({"/": links("/a", "/a#x", "https://other.example/"), "/a": links("/")})
    assert done.paths == ["/", "/a"]
    assert done.skipped == {"scope": 1}


async def test_patterns_hold_for_links_but_not_for_seeds_and_one_string_is_one_pattern():
    pages = {"/": links("/book/1", "/book/old", "/about"), "/book/1": links()}
    done = await crawl(pages, allow_patterns="/book/", deny_patterns=[re.compile("OLD", re.I)])
    assert done.fetched == done.paths == ["/", "/book/1"]
    assert done.skipped == {"pattern": 2}


async def test_a_redirect_to_a_denied_page_reaches_no_callback():
    pages = {"/": links("/a"), "/a": FakePage.redirect("/login"), "/login": links("/b")}
    done = await crawl(pages, deny_patterns=["login"])
    assert (done.paths, done.skipped) == (["/"], {"pattern": 1})


@pytest.mark.parametrize(
    ("attributes", "fetched"),
    [
        ({}, ["/", "/Node.js", "/get?file=a.zip"]),
        ({"deny_extensions": ".JS"}, ["/", "/a.PDF?v=1", "/get?file=a.zip"]),
        (
            {"mime_types": ["text/html", "*/pdf"]},
            ["/", "/Node.js", "/a.PDF?v=1", "/get?file=a.zip"],
        ),
    ],
)
async def test_extensions_that_are_no_pages_are_not_fetched(attributes, fetched):
    done = await crawl({"/": links("/a.PDF?v=1", "/Node.js", "/get?file=a.zip")}, **attributes)
    assert sorted(done.fetched) == fetched


async def test_other_types_and_binary_bodies_are_skipped_whatever_their_label():
    binary = FakePage(b"\x89PNG\0\0<a href=/trap>", headers={"Content-Type": "text/html"})
    pages = {"/": links("/pdf", "/png", "/bare"), "/pdf": PDF, "/png": binary}
    done = await crawl(pages | {"/bare": FakePage(b"<!doctype html><p>no label")})
    assert (done.paths, done.skipped) == (["/", "/bare"], {"mime type": 2})
    assert "/trap" not in done.fetched
    assert "/pdf" in (await crawl(pages, mime_types=["text/html", "application/pdf"])).paths


class Shelf(CrawlTrapper):
    start_urls = [f"{SITE}/"]

    def author(self, response):
        return {"author": response.match["name"]}

    rules = [
        Rule(r"/book/(\d+)", "book"),
        Rule(r"/by/(?P<name>\w+)", author),
        Rule(r"/book|/list", None),
    ]

    async def book(self, response):
        yield {"book": response.match[1]}

    def parse_item(self, response):
        return path_item(response)


async def test_the_first_matching_rule_gets_the_page_and_a_silent_one_gives_only_links():
    pages = {"/": links("/list"), "/list": links("/book/7"), "/book/7": links("/by/x"), "/by/x": ""}
    done = await run(Shelf(), pages)
    assert done.items == [{"path": "/"}, {"book": "7"}, {"author": "x"}]


async def test_a_rule_can_be_tested_on_one_page():
    response = FakeResponse(f"{SITE}/book/7", html=links("/a", "/b.zip"))
    requests = await assert_items(Shelf(), response, [{"book": "7"}])
    assert [request.url for request in requests] == [f"{SITE}/a"]


async def test_the_extra_query_is_added_once_and_yields_to_the_links_own():
    pages = {"/": links("/a", "/b?lang=de&x=1"), "/a?lang=e+n": links("", "/a")}
    done = await crawl(pages, extra_query={"lang": "e n"})
    assert sorted(done.fetched) == ["/", "/a?lang=e+n", "/b?lang=de&x=1"]


async def test_src_links_are_followed_on_request():
    image = FakePage(b"\x89PNG\0", headers={"Content-Type": "image/png"})
    pages = {"/": "<img src=/a.png>", "/a.png": image}
    types = ["text/html", "image/*"]
    assert (await crawl(pages, mime_types=types)).paths == ["/"]
    assert (await crawl(pages, mime_types=types, follow_src=True)).paths == ["/", "/a.png"]


async def test_hooks_see_each_link_and_its_most_favourable_mention_counts():
    async def should_visit(link):
        return link.attrs.get("class") != "ad"

    html = "<a href=/a class=ad></a><a href=/b class=ad></a>" + links("/b", "/c", "/d")
    done = await crawl(
        {"/": html + "<a href=/d>hot</a>"},
        {"concurrency": 1},
        should_visit=should_visit,
        priority=lambda link: link.text == "hot",
    )
    assert done.fetched == ["/", "/d", "/b", "/c"]
    assert done.skipped == {"should_visit": 1}


@pytest.mark.parametrize(("obey", "paths"), [(True, ["/"]), (False, ["/", "/a"])])
async def test_robots_meta_nofollow_keeps_the_page_and_leaves_its_links(obey, paths):
    pages = {"/": "<meta name=robots content=nofollow>" + links("/a"), "/a": ""}
    assert (await crawl(pages, {"obey_robots": obey})).paths == paths


async def test_own_requests_keep_their_callbacks_and_can_hand_back_to_the_crawl():
    class Own(CrawlTrapper):
        def start_requests(self):
            yield Request(f"{SITE}/token", callback=self.token)

        def token(self, response):
            yield {"path": response.json()}
            yield response.follow("/", callback=self.parse)

    token = FakePage(b'"secret"', headers={"Content-Type": "application/json"})
    done = await run(Own(parse_item=path_item), {"/token": token, "/": links("/a"), "/a": ""})
    assert done.paths == ["/", "/a", "secret"]


@pytest.mark.parametrize("kind", [Trapper, CrawlTrapper, SitemapTrapper])
def test_a_trapper_has_no_private_name_for_a_subclass_to_clash_with(kind):
    assert [name for name in dir(kind) if re.match("_[^_]", name)] == []


async def test_a_subclass_keeps_its_private_names_to_itself():
    class Own(CrawlTrapper):
        start_urls = [SITE]

        def __init__(self):
            self._seed, self._options = 42, {"mine": True}

        def parse_item(self, response):
            return self._handle(response)

        def _handle(self, response):
            return {"path": short(response.url), "seed": self._seed, **self._options}

    done = await run(Own(), {"/": links("/a"), "/a": ""})
    assert done.items == [{"path": path, "seed": 42, "mine": True} for path in ("/", "/a")]


async def test_rules_that_can_be_read_only_once_are_refused():
    with pytest.raises(ChaserError, match="must be a list"):
        await crawl({}, rules=(Rule(pattern, None) for pattern in "ab"))


async def test_the_browser_options_go_with_every_link():
    trapper = CrawlTrapper(wait_for=".price")
    [request] = await assert_items(trapper, FakeResponse(html=links("/a")), [])
    for each in (request, driver_for(trapper).seed(SITE)):
        assert (each.use_browser, each.wait_for) == (True, ".price")


def checked(response: Response):
    asked = response.history[0].url if response.history else response.url
    return {"path": f"{response.request.method} {short(asked)} {response.status}"}


async def test_a_url_that_is_checked_and_visited_loses_neither():
    def no_head(visit):
        return FakePage(status=405) if visit.method == "HEAD" else "<p>fine"

    pages = {"/": links("/a", "/gone", "/moved", "/picky", "https://other.example/")}
    pages |= {"/a": links("/gone"), "/moved": FakePage.redirect("/a"), "/picky": no_head}
    done = await crawl(pages, should_check=lambda link: True, check=checked)
    assert done.paths == [
        *["/", "/a", "/picky", "GET /gone 404", "GET /picky 200"],
        *["GET https://other.example/ 404", "HEAD /a 200", "HEAD /moved 200"],
    ]


@pytest.mark.parametrize("status", [401, 404, 500, 503])
async def test_an_error_that_only_head_gets_is_not_reported(status):
    def no_head(visit):
        return FakePage(status=status) if visit.method == "HEAD" else "<p>fine"

    pages = {"/": links("/a.zip"), "/a.zip": no_head}
    trapper = CrawlTrapper(start_urls=SITE, should_check=lambda _: True, check=checked)
    items = await Engine(transport=web_of(pages), max_retries=0).run(trapper)
    assert items == [{"path": "GET /a.zip 200"}]


async def test_the_last_level_is_checked_on_a_real_server_without_reading_bodies(tmp_path):
    (tmp_path / "index.html").write_text(links("/big.bin", "/gone"))
    (tmp_path / "big.bin").write_bytes(bytes(5 << 20))
    config = "location = /big.bin { if ($request_method = HEAD) { return 405; } }"
    with nginx(tmp_path, config=config) as server:
        engine = Engine(max_depth=0)
        trapper = CrawlTrapper(start_urls=server.url, should_check=lambda _: True, check=checked)
        items = await engine.run(trapper)
    found = sorted(item["path"].replace(server.url, "") for item in items)
    assert found == ["GET /big.bin 200", "GET /gone 404"]
    assert engine.stats.bytes_downloaded < 1000


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"allow_patterns": "*.html"}, "not a valid regular expression"),
        ({"deny_patterns": [b"x"]}, "not a valid regular expression"),
        ({"rules": Rule("x", "parse_itme")}, "did you mean 'parse_item'"),
        ({"follow_links": "false"}, "True or False"),
        ({"handle_statuses": "404"}, "takes numbers"),
        ({"wait_for": 5}, "a CSS query"),
        ({"name": None}, "name is text"),
        ({"open": True}, "open must be a function"),
        ({"deny_patterns": iter(["/cart"])}, "must be a list"),
        ({"rules": [("x", None)]}, "Rule(pattern, callback)"),
        ({"mime_types": "html"}, "'text/html'"),
        ({"deny_extensions": [3]}, "takes strings"),
        ({"extra_query": "a=b"}, "mapping"),
        ({"should_visit": True}, "must be a function"),
        ({"languages": "english"}, "not a language code"),
        ({"use_browser": True}, "browser=True"),
        ({"wait_for": "div["}, "CSS"),
    ],
)
async def test_a_wrong_attribute_is_one_line_before_the_crawl(attributes, message):
    with pytest.raises(ChaserError, match=re.escape(message)) as raised:
        await crawl({"/": lambda visit: pytest.fail("it was fetched")}, **attributes)
    assert "\n" not in str(raised.value)


async def test_rules_come_before_a_parse_of_ones_own():
    rules = [Rule("/a", lambda response: {"path": "by rule"})]
    done = await crawl({"/": links("/a"), "/a": ""}, rules=rules, parse=path_item, parse_item=id)
    assert done.paths == ["/", "by rule"]


async def test_what_open_sets_steers_the_crawl():
    class Late(CrawlTrapper):
        async def open(self):
            self.start_urls, self.deny_patterns = [SITE], ["/denied"]
            self.allowed_domains, self.handle_statuses = ["site.example", "other.example"], [404]

    pages = {"/": links("/denied", "/gone", "https://other.example/"), "https://other.example/": ""}
    done = await run(Late(parse_item=path_item), pages)
    assert (done.paths, done.skipped) == (["/", "/gone", "https://other.example/"], {"pattern": 1})


def test_a_name_is_inherited_and_a_mixin_is_initialised():
    class Mixin:
        def __init__(self):
            self.ready = True

    class Shop(CrawlTrapper, Mixin):
        name = "shop"

    class Outlet(Shop):
        pass

    assert (Outlet().name, Outlet().ready, CrawlTrapper().name) == ("shop", True, "CrawlTrapper")


@pytest.mark.anyio
async def test_xhtml_is_a_page_under_any_xml_label_and_other_xml_is_not():
    xhtml = '<html xmlns="http://www.w3.org/1999/xhtml"><script src="a.js"/>{}</html>'
    label = {"Content-Type": "application/xml"}
    pages = {"/": FakePage(xhtml.format(links("/a", "/data")), headers=label), "/a": ""}
    done = await crawl(pages | {"/data": FakePage("<data/>", headers=label)})
    assert (done.paths, done.skipped) == (["/", "/a"], {"mime type": 1})


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("allow", "settings", "named"),
    [
        (["/typo"], {}, "'/typo'"),
        (["/a", "/typo"], {}, "'/typo'"),
        (["/elsewhere"], {}, "'/elsewhere'"),
        (["/a", "example/$"], {}, None),
        (["/typo"], {"max_depth": 0}, None),
    ],
)
async def test_an_allow_pattern_that_lets_in_no_link_is_named(caplog, allow, settings, named):
    pages = {"/": links("/", "/a", "/b", "https://other.example/elsewhere"), "/a": ""}
    await crawl(pages, settings, allow_patterns=allow)
    assert (f"by {named}," in caplog.text, "--allow" in caplog.text) == (bool(named),) * 2
