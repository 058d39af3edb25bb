"""`render="auto"` in whole crawls, with a stand-in for Chromium that runs one kind of script."""

import re

import anyio
import pytest
from msgspec.structs import replace

from chaser_trio import BrowserPool, CrawlTrapper, Engine, InvalidRequest, Request, Trapper
from chaser_trio.extract.html.tree import parse_html
from chaser_trio.extract.text.shells import is_shell
from chaser_trio.net.browser.transport import Browser
from chaser_trio.no_code.markdown_rows import MarkdownRows
from chaser_trio.no_code.trapper import no_code_trapper
from chaser_trio.policy.faults import Fault, FetchError
from chaser_trio.testing import FakePage, FakeWeb
from tests.support.redis import RedisServer

pytestmark = pytest.mark.trio

SITE = "https://shop.example"
SCRIPT = "<script src=/app.js></script>"
PROSE = "<p>" + "Plenty of words for a reader. " * 30 + "</p>"


def shell(brings=""):
    return f"<div id=app><!--{brings}--></div>{SCRIPT}"


@pytest.fixture
def rendered(monkeypatch):
    """The URLs that were rendered. A comment's content appears; `crash` and `errors` do that."""
    urls = []

    async def send(self, request, plain):
        document = request.browser.document or await plain.send(request)
        urls.append(request.url)
        await anyio.sleep(1)
        if b"<!--crash-->" in document.body:
            raise FetchError(Fault.BROWSER)
        body = re.sub(rb"<!--(?:errors)?|-->", b"", document.body)
        errors = b"<!--errors" in document.body
        return replace(document, body=body, url=request.url, rendering=1, had_errors=errors)

    monkeypatch.setattr(Browser, "send", send)
    return urls


async def crawl(pages, trapper=None, **settings):
    web = FakeWeb({SITE + path: page for path, page in pages.items()})
    engine = Engine(transport=web, **{"render": "auto", "max_retries": 0} | settings)
    trapper = trapper or no_code_trapper(
        [SITE + path for path in pages], fields={"price": ".price"}
    )
    return await engine.run(trapper), engine.stats, web


def prices(rows):
    return {row["url"].removeprefix(SITE): row["price"] for row in rows}


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        (shell(), True),
        (f"<nav>{PROSE}</nav><main>Loading…</main><footer>{PROSE}</footer>{SCRIPT}", True),
        (f"<app-root></app-root><noscript>Turn scripts on.</noscript>{SCRIPT}", True),
        (f"<app-root></app-root><noscript>{PROSE}</noscript>{SCRIPT}", False),
        (f"<nav><a href=/>Home</a><main>{PROSE}</main>{SCRIPT}", False),
        (f"<h1>Books</h1><ul></ul>{SCRIPT}", True),
        ("<h1>Books</h1><script>document.write('<p>Dune')</script>", True),
        (f"<h1>Books</h1><li v-for='b in books'>{{{{ b }}}}</li>{SCRIPT}", True),
        (f"<h1>Dune</h1><p>9.00</p><span class=icon></span>{SCRIPT}", False),
        (f"<main><h1>Edit</h1><form method=post><input name=a><ul></ul></form>{SCRIPT}", False),
        (f"<main><h1>Dune</h1><p>9.00</main><div class=dialog></div>{SCRIPT}", False),
        (f"<div class=side><nav><ul></ul></nav></div><h1>Dune</h1><p>9.00{SCRIPT}", False),
        (f"<main><div class=side><nav>Up</nav></div><h1>Books</h1><ul></ul></main>{SCRIPT}", True),
        (f"<main><header><h1>Log</h1><div class=rule></div></header><p>Leer</main>{SCRIPT}", False),
        (f"<main>Sale!<header><div class=rule></div></header></main>{SCRIPT}", True),
        (f"<h1>Log</h1><table><thead><tr><th><a href=?o=1>Tag</a><tbody></table>{SCRIPT}", False),
        ("<h1>Books</h1><script>document.body.append('Dune')</script>", True),
        ("<h1>Dune</h1><script>document.body.setAttribute('theme', 'dark')</script>", False),
        (f"{PROSE}<div id=app></div>{SCRIPT}", False),
        (f"{PROSE}<h1>Books</h1><div id=app></div>{SCRIPT}", False),
        (f"<header><div><h1>Books</h1>{PROSE}</div></header><div id=app></div>{SCRIPT}", True),
        ("<div id=app></div>", False),
        ("<div id=app></div><script type=application/ld+json>{'text': 1}</script>", False),
        ("<div id=app></div><script>var visits = 1</script>", False),
    ],
)
async def test_what_an_empty_shell_is(html, expected):
    assert is_shell(parse_html(html)) is expected


@pytest.mark.parametrize("needy", [shell("<p class=price>js"), f"{PROSE}<!--<p class=price>js-->"])
async def test_one_page_in_ten_needs_scripts(rendered, autojump_clock, needy):
    needy += "<script src=/prices.js></script>"
    static = [f"{PROSE}<p class=price>plain{SCRIPT}", f"{PROSE}{SCRIPT}"]
    pages = {f"/item/{n}": static[n % 2] if n % 10 else needy for n in range(1, 201)}
    rows, stats, web = await crawl(pages)
    expected = {f"/item/{n}": ["plain", None][n % 2] if n % 10 else "js" for n in range(1, 201)}
    assert (prices(rows), len(rows)) == (expected, 200)
    assert len(web.urls) == stats.requests_sent == 200
    assert len(rendered) == stats.rendered == 20 + 3  # two trials, and one more look
    assert stats.renderings_spared == 97


@pytest.mark.parametrize("failure", ["crash", "errors"])
async def test_nothing_is_learnt_from_a_failure(rendered, autojump_clock, failure):
    pages = {f"/{n}": shell(failure if n < 10 else "<p class=price>js") for n in range(20)}
    rows, stats, _ = await crawl(pages)
    assert [row["price"] for row in rows].count("js") == 10
    assert (len(rendered), stats.renderings_spared) == (20, 0)


async def test_it_looks_again_and_one_gain_settles_it(rendered, autojump_clock):
    pages = {f"/{n}": shell("" if n < 5 else "<p class=price>js") for n in range(80)}
    rows, _, _ = await crawl(pages, concurrency=1)
    assert [row["price"] for row in rows] == [None] * 51 + ["js"] * 29


async def test_hooks_and_fetches_see_only_the_rendered_page(rendered, autojump_clock):
    seen = []

    class Hook:
        def after_response(self, response):
            seen.append(response.visible_text)

    class Asker(Trapper):
        start_urls = [f"{SITE}/a"]

        async def parse(self, response):
            posted = await self.fetch("/b", method="POST")
            awaited = await self.fetch("/c", wait_for="b")
            yield {"rendered": [each.rendered for each in (response, posted, awaited)]}

    pages = {"/a": shell("a"), "/b": shell("b"), "/c": f"{PROSE}<!--<b></b>-->{SCRIPT}"}
    rows, _, web = await crawl(pages, Asker(), hooks=[Hook()], concurrency=1, max_pages_per_host=1)
    assert rows == [{"rendered": [True] * 3}]
    assert seen[:2] == ["a", "b"] and len(seen) == len(web.urls) == 3


async def test_wait_for_renders_only_where_it_is_missing(rendered, autojump_clock):
    pages = {
        "/": f"{PROSE}<b></b><a href=/late>late</a>{SCRIPT}",
        "/late": f"{PROSE}<!--<b></b>-->{SCRIPT}",
    }
    await crawl(pages, CrawlTrapper(start_urls=[SITE], wait_for="b"))
    assert rendered == [f"{SITE}/late"]
    with pytest.raises(InvalidRequest, match="wait_for needs use_browser"):
        await crawl({}, Trapper(start_urls=[Request(SITE, wait_for="b")]), render="asked")


@pytest.mark.parametrize("in_browser", [True, False])
async def test_routes_are_pages_and_sections_are_not(rendered, autojump_clock, in_browser):
    links = "".join(f"<a href='{it}'>x</a>" for it in ("#/a", "#!/b", "#/c?d=1#e", "#top"))
    pages = {"/old": FakePage.redirect("/app"), "/app": shell(links)}
    seeds = [f"{SITE}/old#/z", f"{SITE}/app#/a", f"{SITE}/app#!/b"]
    trapper = no_code_trapper(seeds, use_browser=in_browser)
    rows, _, _ = await crawl(pages, trapper, browser=True, render="asked" if in_browser else "auto")
    routes = ["#!/b", "#/a", "#/c?d=1", "#/z"]
    assert sorted(row["url"] for row in rows) == [f"{SITE}/app{route}" for route in routes]
    rows, _, _ = await crawl(pages, no_code_trapper(seeds), render="asked")
    assert [row["url"] for row in rows] == [f"{SITE}/app"]


async def test_routes_are_followed_by_a_crawl_that_downloads(rendered, autojump_clock, tmp_path):
    pages = {"/app": shell("<a href='#/a'>x</a><a class=file href=/get>x</a>"), "/get": "file"}
    trapper = no_code_trapper([f"{SITE}/app"], use_browser=True, download=".file")
    rows, _, _ = await crawl(pages, trapper, browser=True, render="asked", files_dir=tmp_path)
    assert sorted(row["url"] for row in rows) == [f"{SITE}/app", f"{SITE}/app#/a"]


async def test_a_crawl_without_it_counts_the_shells(caplog):
    _, stats, _ = await crawl({"/a": shell(), "/b": shell(), "/c": PROSE}, render="asked")
    assert stats.empty_shells == 2
    assert re.search("2 pages came as an empty shell.*--render auto", caplog.text)


SHORT = "<h1>Dune</h1><p class=price>9</p><div id=notice></div><b class=stock></b>" + SCRIPT


@pytest.mark.parametrize(
    ("html", "query", "is_missed"),
    [
        (SHORT, None, False),
        (SHORT, ".price", False),
        (SHORT, ".on-other-pages", False),
        (SHORT, ".stock", True),
        (SHORT + "<script>document.getElementById('notice').append(1)</script>", None, True),
        (SHORT + "<ul></ul>", "li", True),
        (SHORT + "<div role=status><ul></ul></div>", None, False),
        (SHORT + "<div role=status>Loading…</div>", None, True),
        (SHORT + "<p>Loading…", None, True),
        (SHORT + "<aside><h2>Status and history</h2></aside>", None, False),
        (SHORT + "<table><thead><tr><th>Titel<tbody></table>", None, True),
        (SHORT + "<table><thead><tr><th><a href=#>Titel</a><tbody></table>", None, True),
        (SHORT + "<table><thead><tr><th><a href=?o=1>Titel</a><tbody></table>", None, False),
        (SHORT + "<table><thead><tr><th>Title<tbody></table>1-0 of 0 pages", "td", False),
        (SHORT + "<table><thead><tr><th>Title<tbody></table>10 pages", "td", True),
        (SHORT + "<ul></ul><p>There are no results.", "li", False),
        (SHORT + "<ul id=found></ul><p>There are no results.", "li", True),
        (SHORT + "<table id=found><tbody></table><p>0 results", "td", True),
        (f"<h1>Books</h1><div class=list></div>{SCRIPT}", None, True),
        (f"<title>Dune</title>{shell()}", "title", False),
        (f"<title>Dune</title>{shell()}", ".price", True),
    ],
)
async def test_a_shell_is_warned_of_only_if_something_is_missed(html, query, is_missed):
    trapper = no_code_trapper([f"{SITE}/a"], fields={"value": query} if query else {})
    _, stats, _ = await crawl({"/a": html}, trapper, render="asked")
    assert stats.empty_shells == is_missed


@pytest.mark.parametrize(
    "gap",
    [
        "<table><thead><tr><th>Item<tbody><!--<tr><td>Mug--></table>",
        "<table><tr><th>Item</tr><!--<tr><td>Mug--></table>",
        "<table><tr><td>Pen</tr><tbody><!--<tr><td>Mug--></table>",
        "<ul id=items><!--<li>Mug--></ul><div id=never></div>",
        "<div id=items><!--<p>Mug--></div>",
    ],
)
async def test_markdown_gets_what_a_script_puts_amid_prose(rendered, autojump_clock, gap):
    pages = {f"/{n}": f"<main>{PROSE}{gap}{PROSE}</main>{SCRIPT}" for n in range(5)}
    pages["/full"] = f"<nav><ul id=menu></ul></nav>{PROSE}<table><tr><td>Mug</table>{SCRIPT}"
    trapper = no_code_trapper([SITE + path for path in pages], markdown=MarkdownRows())
    rows, _, _ = await crawl(pages, trapper)
    assert (["Mug" in row["markdown"] for row in rows], len(rendered)) == ([True] * 6, 5)


async def test_a_crawl_that_needs_no_rendering_starts_no_browser():
    pages = {"/a": f"<p class=price>1{SCRIPT}", "/b": PROSE, "/c": FakePage(shell(), status=404)}
    rows, _, _ = await crawl(pages, browser_path="/no/such/program")
    assert prices(rows) == {"/a": "1", "/b": None}


async def test_a_replay_needs_neither_site_nor_browser(rendered, autojump_clock, tmp_path):
    pages = {"/js": shell("<p class=price>js")} | {f"/a/{n}": PROSE + SCRIPT for n in range(5)}
    first, _, _ = await crawl(pages, cache_dir=tmp_path, cache_mode="replay")
    rendered.clear()
    backwards = dict(reversed(pages.items()))
    again, _, web = await crawl(backwards, cache_dir=tmp_path, cache_mode="offline")
    assert prices(again) == prices(first) and prices(again)["/js"] == "js"
    assert not rendered + web.urls


@pytest.mark.slow
async def test_workers_on_redis_fetch_each_document_once(rendered, tmp_path):
    pages = {f"/{n}": shell(f"<p class=price>{n}") for n in range(8)}
    results = []

    async def work(url):
        results.append(await crawl(pages, frontier_db=url, job_name="shop", concurrency=2))

    with RedisServer(tmp_path) as redis:
        async with anyio.create_task_group() as group:
            for _ in range(2):
                group.start_soon(work, redis.url)
    assert sorted(row["price"] for rows, _, _ in results for row in rows) == list("01234567")
    assert sum(len(web.urls) for _, _, web in results) == len(rendered) == 8


async def test_a_trapper_may_bring_its_own_pool(monkeypatch):
    pools, start = [], Browser.__init__

    def record(self, settings, *, pool, connector):
        pools.append(pool)
        start(self, settings, pool=pool, connector=connector)

    monkeypatch.setattr(Browser, "__init__", record)
    own, given = BrowserPool(max_pages=1), BrowserPool(max_pages=2)
    for settings in ({}, {"browser": True}, {"browser": given}):
        await crawl({}, Trapper(custom_settings={"browser": own}), render="asked", **settings)
    assert pools == [own, own, given]
