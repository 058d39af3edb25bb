import threading

import pytest

from chaser_trio import BrowserPool, Cookie, CookieJarHook
from tests.net.browser.site import Keeper, crawl, engine, page, redirect, script
from tests.support.proxies import tinyproxy

pytestmark = pytest.mark.slow

FORM = "<form method=post action=/session><input name=user><button>go</button></form>"


class Member(Keeper):
    async def log_in(self, page):
        await page.fill("input", "ada")
        await page.click("button")

    def then_plainly(self, response):
        self.parse(response)
        yield response.follow("/cookies", use_browser=False)

    def then_in_the_browser(self, response):
        yield response.follow("/whoami", use_browser=True, callback="then_plainly")


@pytest.mark.anyio
async def test_a_login_in_the_browser_carries_over_through_a_proxy(site):
    site.pages |= {
        "/login": page(FORM),
        "/session": lambda seen: redirect("/account", set_cookie=f"{seen.body.decode()}; HttpOnly"),
        "/account": lambda seen: page(f"<p>{seen.headers['cookie']}"),
    }
    with tinyproxy(user="me", password="secret") as proxy:
        request = site.request("/login", interact="log_in", callback="then_plainly")
        kept = await crawl(request, trapper=Member, proxy=proxy.url)
    assert (kept.got["/login"].url, kept.shown("/login")) == (f"{site.url}/account", ["user=ada"])
    assert kept.got["/cookies"].text == "user=ada"
    assert all("tinyproxy" in seen.headers["via"] for seen in site.seen)


@pytest.mark.trio
async def test_a_plain_login_carries_over_and_scripts_may_change_it(site):
    site.pages |= {
        "/login": page("", set_cookie=["sid=1; HttpOnly", "theme=dark", "old=1"]),
        "/whoami": (
            200,
            {"content-type": "text/html", "set-cookie": ["fresh=1", "brief=1"]},
            script(
                "show(document.cookie); show(await (await fetch('/cookies')).text());"
                "for (const it of ['theme=light', 'old=; max-age=0', 'brief=; max-age=0'])"
                "document.cookie = it"
            )[2],
        ),
    }
    request = site.request("/login", use_browser=False, callback="then_in_the_browser")
    unfit_for_chromium = Cookie("__Host-x", "1", domain="127.0.0.1", path="/elsewhere")
    kept = await crawl(request, trapper=Member, hooks=[CookieJarHook(cookies=[unfit_for_chromium])])
    in_script, sent = (set(text.split("; ")) for text in kept.shown("/whoami"))
    assert in_script == {"theme=dark", "old=1", "fresh=1", "brief=1"}
    assert sent == in_script | {"sid=1"}
    assert kept.got["/cookies"].text == "sid=1; theme=light; fresh=1"


@pytest.mark.trio
async def test_pages_open_at_once_keep_each_others_changes(site):
    both = threading.Barrier(2, timeout=30)
    site.pages["/meet"] = lambda seen: page(str(both.wait()))
    for name in "ab":
        code = f"await fetch('/meet'); document.cookie = '{name}=new'; show('done')"
        site.pages[f"/{name}"] = script(code)
    keeper = Keeper(site.request("/a", wait_for="p"), site.request("/b", wait_for="p"))
    async with engine(cookies={"a": "old", "b": "old"}).open(keeper) as running:
        await running.wait()
        assert {it.name: it.value for it in await running.cookies()} == {"a": "new", "b": "new"}


@pytest.mark.trio
async def test_a_reused_page_has_no_cookies_of_its_own(site):
    site.pages["/a"] = site.pages["/b"] = script(
        "show(`[${document.cookie}]`); document.cookie='x=1'"
    )
    kept = await crawl(
        *map(site.request, ["/a", "/b"]),
        browser=BrowserPool(max_pages=1),
        hooks=[CookieJarHook(enabled=False)],
    )
    assert kept.shown("/a") == kept.shown("/b") == ["[]"]


@pytest.mark.trio
async def test_a_requests_own_cookie_wins_in_its_page_and_stays_out_of_the_jar(site):
    site.pages["/whoami"] = script(
        "show(document.cookie); show(await (await fetch('/cookies')).text())"
    )
    request = site.request("/whoami", headers={"Cookie": "shop=south"}, callback="then_plainly")
    kept = await crawl(request, trapper=Member, cookies={"shop": "north"})
    assert site.asked("/whoami")[0].headers["cookie"] == "shop=south"
    assert kept.shown("/whoami") == ["shop=south", "shop=south"]
    assert kept.got["/cookies"].text == "shop=north"
