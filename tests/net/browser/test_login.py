import pytest

from chaser_trio import Session, Trapper
from tests.net.browser.site import engine, page, redirect, script

pytestmark = [pytest.mark.slow, pytest.mark.trio]

FORM = """<input type=password><script>document.querySelector("input").onchange = event => {
    localStorage.user = event.target.value; document.cookie = `user=${event.target.value}`
    document.body.innerHTML = "<p>in</p>" }</script>"""


async def test_its_cookies_serve_plain_requests_and_its_storage_later_runs(site, tmp_path):
    site.pages |= {"/login": page(FORM), "/app": script("show(localStorage.user)")}

    class Member(Trapper):
        session = Session("log_in")

        async def log_in(self):
            await self.fetch(f"{site.url}/login", use_browser=True, interact=self.type_password)

        async def type_password(self, tab):
            await tab.fill("input", self.name)
            await tab.press("input", "Enter")
            await tab.wait_for_selector("p")

        def parse(self, response):
            return {"seen": (self.name, response.css("p::text").get() or response.text)}

    async def seen(path, **options):
        members = [Member(name=n, start_urls=[site.request(path, **options)]) for n in "xy"]
        items = await engine(frontier_db=tmp_path / "state").run(*members)
        return sorted(item["seen"] for item in items)

    assert await seen("/cookies", use_browser=False) == [("x", "user=x"), ("y", "user=y")]
    assert await seen("/app") == [("x", "x"), ("y", "y")]
    assert len(site.asked("/login")) == 2


class App(Trapper):
    """Its pages are open to all, and their scripts ask for data that is not."""

    session = Session("log_in")

    async def log_in(self):
        await self.fetch("/login")

    def parse(self, response):
        return {"shown": response.css("p::text").getall()}


def serve_app(site, data):
    """Gives the pages' URLs. A login's cookie has its number."""
    site.pages |= {
        "/login": lambda _: page("in", set_cookie=f"login={len(site.asked('/login'))}"),
        "/app": script("show(await (await fetch('/data')).text())"),
        "/data": data,
    }
    return [f"{site.url}/app?{number}" for number in range(6)]


@pytest.mark.parametrize("refusal", [page("who?", 401), redirect("/login")])
async def test_a_script_that_is_turned_away_brings_a_new_login(site, refusal):
    def data(seen):
        has_expired = seen.headers["cookie"] == "login=1" and len(site.asked("/data")) > 2
        return refusal if has_expired else page("data")

    items = await engine(render="auto").run(App(start_urls=serve_app(site, data)))
    assert (items, len(site.asked("/login"))) == ([{"shown": ["data"]}] * 6, 2)


async def test_a_script_that_is_always_turned_away_costs_one_login_and_a_warning(site, caplog):
    app = App(start_urls=serve_app(site, page("closed", 401)))
    items = await engine(render="auto", host_concurrency=1).run(app)
    assert (items, len(site.asked("/login"))) == ([{"shown": ["closed"]}] * 6, 2)
    assert caplog.text.count("turned away even after a new login") == 1
