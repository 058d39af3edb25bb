"""What pages of one session share, and what they keep from other sessions."""

from contextlib import aclosing, asynccontextmanager

import pytest

from chaser_trio import BrowserPool
from chaser_trio.net.network import Network
from chaser_trio.net.transport import BrowserOptions, HttpRequest
from chaser_trio.settings.fields import Settings
from tests.net.browser.site import page, script
from tests.support.machine import program

pytestmark = [pytest.mark.slow, pytest.mark.trio]

TRACES = """
const names = (await indexedDB.databases()).map(it => it.name)
const cached = await (await fetch('/cached')).text()
const traces = [localStorage.who, sessionStorage.who, document.cookie, ...names].filter(Boolean)
const who = location.search.slice(1)
localStorage.who = sessionStorage.who = who; document.cookie = `who=${who}`
await new Promise(done => indexedDB.open(who).onsuccess = done)
show(`[${traces}] ${cached}`)
"""


@asynccontextmanager
async def rendering(site):
    settings = Settings(browser=True, browser_path=program("chromium"))
    async with (
        Network(settings, browser=BrowserPool(max_pages=1)) as network,
        aclosing(network.transport()) as transport,
    ):
        yield lambda path, **options: transport.send(
            HttpRequest(url=site.url + path, browser=BrowserOptions(**options))
        )


async def test_sessions_see_nothing_of_each_other(site):
    site.pages |= {
        "/traces": script(TRACES),
        "/cached": lambda seen: page(str(len(site.asked("/cached"))), cache_control="max-age=999"),
    }
    async with rendering(site) as render:
        for number, session in enumerate(["ada", "", "bob"], 1):
            response = await render(f"/traces?{session or 'none'}", session=session, wait_for="p")
            assert f"<p>[] {number}</p>".encode() in response.body
            assert response.local_storage == ({site.url: {"who": session}} if session else {})


async def test_local_storage_goes_in_before_scripts_run_and_comes_back(site):
    site.pages |= {
        "/login": script("localStorage.token = 'é\\ud800'; location = '/home'"),
        "/home": page("<script>document.write(Object.keys(localStorage).sort())</script>"),
        "/again": script(
            "if (localStorage.old) { localStorage.removeItem('old'); location.reload() }"
            "else show('reloaded')"
        ),
    }
    async with rendering(site) as render:
        login = await render("/login", session="ada")
        assert (login.status, login.local_storage) == (303, {site.url: {"token": "é\ud800"}})
        given = {site.url: {"a": "é\ud800", "length": "2"}, "https://other.example": {"c": "3"}}
        home = await render("/home", session="ada", local_storage=given)
        assert b"<body>a" in home.body and b"token" not in home.body
        assert home.local_storage == {site.url: given[site.url]}
        given = {site.url: {"old": "1"}}
        again = await render("/again", session="ada", local_storage=given, wait_for="p")
        assert again.local_storage == {site.url: {}}
    assert {seen.path for seen in site.seen} == {"/login", "/home", "/again"}
