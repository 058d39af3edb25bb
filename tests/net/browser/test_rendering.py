"""Starting Chromium is what takes time, so each test puts several related pages to one browser."""

import asyncio

import pytest

from chaser_trio import BrowserPool, Skip
from chaser_trio.testing import FakeWeb
from tests.net.browser.site import APP, BOOKS, Keeper, crawl, engine, page, redirect, script

pytestmark = pytest.mark.slow

LATE = "setTimeout(() => document.body.innerHTML = '<p id=late>late</p>', 700)"


@pytest.mark.anyio
async def test_a_single_page_app_comes_back_rendered(site):
    site.pages["/old"] = redirect("/")
    site.pages["/gone"] = page("<body><script>document.write('<p>sorry</p>')</script>", 410)
    site.pages["/routed"] = script("history.pushState({}, '', '/routed/home#top')")
    kept = await crawl(
        *map(site.request, ["/old", "/routed"]), site.request("/gone", wait_for="h1")
    )
    response = kept.got["/old"]
    assert kept.shown("/old") == BOOKS
    assert (response.url, response.status) == (f"{site.url}/", 200)
    assert response.headers["x-shop"] == "open"
    assert response.history == ((f"{site.url}/old", 302),)
    assert (response.screenshot, response.fetched_json) == (None, ())
    assert kept.got["/routed"].url == f"{site.url}/routed/home#top"
    assert kept.failed["/gone"].status == 410
    assert kept.failed["/gone"].response.css("p::text").get() == "sorry"
    assert len(site.asked("/")) == len(site.asked("/style.css")) == 1
    assert not site.asked("/cover.png") + site.asked("/favicon.ico")


@pytest.mark.trio
async def test_text_is_right_whatever_the_charset(site):
    site.pages |= {
        "/header": page("<p>é€</p>".encode("cp1252"), content_type="text/html; charset=latin1"),
        "/meta": page("<meta charset=shift_jis><p>日本語</p>".encode("shift_jis")),
        "/bom": page("<p>é€</p>".encode("utf-16")),
        "/none": page("<p>é€</p>"),
        "/untyped": page("<html><p>é€</p>", content_type=""),
    }
    kept = await crawl(*map(site.request, ["/header", "/meta", "/bom", "/none", "/untyped"]))
    assert kept.shown("/meta") == ["日本語"]
    for path in "/header", "/bom", "/none", "/untyped":
        assert kept.shown(path) == ["é€"], path


class Shopper(Keeper):
    async def more(self, page):
        await page.click("button")
        await asyncio.sleep(0)

    async def download(self, page):
        await page.click("a")
        await page.wait_for_timeout(20_000)

    async def fumble(self, page):
        raise KeyError("oops")

    async def decline(self, page):
        raise Skip("sold out")


@pytest.mark.anyio
async def test_options_of_a_request_survive_a_resume(site, tmp_path):
    site.pages |= {
        "/first": page("first", content_type="text/plain"),
        "/late": script(LATE),
        "/more": page("<ul></ul><button onclick='import(`/app.js`)'>more</button>"),
        "/chain": script(
            "await fetch('/books.json'); await new Promise(done => setTimeout(done, 200));"
            "show(await (await fetch('/books.json?again')).json())"
        ),
    }
    requests = [
        site.request("/first", priority=1),
        site.request("/late", wait_for="#late"),
        site.request("/more", interact="more"),
        site.request("/chain", wait_for="networkidle"),
        site.request("/", screenshot=True, capture_json=True),
    ]
    state = tmp_path / "state"
    before = await crawl(*requests, trapper=Shopper, frontier_db=state, max_pages=1)
    assert list(before.got) == ["/first"]
    kept = await crawl(trapper=Shopper, frontier_db=state)
    assert kept.shown("/late") == ["late"]
    assert kept.shown("/more") == BOOKS
    assert kept.shown("/chain") == [",".join(BOOKS)]
    assert kept.got["/"].fetched_json == ((f"{site.url}/books.json", BOOKS),)
    assert kept.got["/"].screenshot.startswith(b"\x89PNG")
    assert site.asked("/cover.png")


@pytest.mark.trio
async def test_mistakes_in_user_code_are_named_and_not_retried(site):
    site.pages |= dict.fromkeys(["/fumble", "/decline", "/selector"], page("<p>hi"))
    kept = await crawl(
        site.request("/fumble", interact="fumble"),
        site.request("/decline", interact="decline"),
        site.request("/selector", wait_for="p[["),
        trapper=Shopper,
        max_retries=2,
    )
    assert kept.failed["/fumble"].reason == kept.failed["/selector"].reason == "callback error"
    assert isinstance(kept.failed["/fumble"].error.__cause__, KeyError)
    assert "p[[" in str(kept.failed["/selector"].error)
    assert (kept.failed["/decline"].reason, kept.failed["/decline"].skipped) == ("sold out", True)
    assert len(site.asked("/fumble")) == len(site.asked("/selector")) == 1


@pytest.mark.trio
async def test_dialogs_popups_and_downloads_do_not_hang_it(site):
    site.pages |= {
        "/dialogs": script(
            "onbeforeunload = event => event.preventDefault();"
            "alert(1); print(); show(confirm(2)); show(prompt(3))"
        ),
        "/popup": script("open('/popped'); show('still here')"),
        "/blob": script(
            "const link = document.createElement('a'); link.download = 'x.txt';"
            "link.href = URL.createObjectURL(new Blob(['x'])); link.click(); show('still here')"
        ),
        "/link": page("<a href=/report.csv>report</a>"),
        "/save": page("<a href=/report.csv download>report</a>"),
        "/report.csv": page("a,b", content_type="text/csv", content_disposition="attachment"),
    }
    kept = await crawl(
        *map(site.request, ["/dialogs", "/popup", "/blob", "/"]),
        *(site.request(path, interact="download") for path in ("/link", "/save")),
        trapper=Shopper,
        browser=BrowserPool(max_pages=1),
    )
    assert kept.shown("/dialogs") == ["false", "null"]
    assert kept.shown("/popup") == kept.shown("/blob") == ["still here"]
    assert kept.shown("/") == BOOKS
    for path in "/link", "/save":
        assert (kept.got[path].url, kept.got[path].body) == (f"{site.url}/report.csv", b"a,b")
    assert not site.asked("/popped")


@pytest.mark.trio
async def test_redirects_by_a_page_pass_through_the_frontier(site, other):
    away = other.url.replace("127.0.0.1", "localhost")
    site.pages |= {
        "/robots.txt": page("User-agent: *\nDisallow: /private", content_type="text/plain"),
        "/script": page("<script>location = '/'</script>"),
        "/refresh": page("<meta http-equiv=refresh content='1; url=/landing'>"),
        "/landing": script("show('landed')"),
        "/forbidden": script("location.replace('/private')"),
        "/away": script(f"location = '{away}/'"),
        "/reload": script(
            "if (sessionStorage.been) show('again'); else { sessionStorage.been = 1;"
            "location.reload() }"
        ),
        "/noscript": page("<noscript><meta http-equiv=refresh content='0;url=/x'></noscript><p>js"),
    }

    class AtHome(Keeper):
        allowed_domains = ["127.0.0.1"]

    paths = ["/script", "/refresh", "/forbidden", "/away", "/reload", "/noscript"]
    kept = await crawl(*map(site.request, paths), trapper=AtHome)
    assert kept.shown("/script") == BOOKS
    assert kept.got["/script"].history == ((f"{site.url}/script", 303),)
    assert kept.shown("/refresh") == ["landed"]
    assert kept.shown("/reload") == ["again"]
    assert kept.shown("/noscript") == ["js"]
    assert "robots" in kept.failed["/forbidden"].reason
    assert kept.failed["/away"].reason == "scope"
    assert not site.asked("/private") + other.seen


@pytest.mark.trio
async def test_interact_is_not_run_again_on_the_origin_that_it_leads_to(site, other):
    site.pages["/out"] = page(f"<button onclick='location = `{other.url}/in`'>out</button>")
    other.pages["/in"] = page("<p>untouched</p><button onclick='document.write(1)'>in</button>")
    kept = await crawl(site.request("/out", interact="more"), trapper=Shopper)
    assert (kept.got["/out"].url, kept.shown("/out")) == (f"{other.url}/in", ["untouched"])


@pytest.mark.trio
async def test_requests_that_a_page_abandons_do_not_keep_the_network_busy(site):
    site.pages |= {
        "/unread": page("x" * 300_000, cache_control="no-store"),
        "/worker.js": page("postMessage(0)", content_type="text/javascript"),
        "/busy": script(
            "window.kept = await fetch('/unread'); new Worker('/worker.js');"
            "new EventSource('/never'); navigator.sendBeacon('/beacon'); show('done')"
        ),
    }
    kept = await crawl(site.request("/busy", wait_for="networkidle"), timeout=15)
    assert kept.shown("/busy") == ["done"]


@pytest.mark.trio
async def test_a_fake_web_can_be_rendered(site):
    web = FakeWeb({"https://books.example/": APP.replace("src=/app.js>", ">document.write(6*7)")})
    keeper = Keeper(site.request().replace(url="https://books.example/"))
    await engine(transport=web).run(keeper)
    assert keeper.got["/"].visible_text == "42"
