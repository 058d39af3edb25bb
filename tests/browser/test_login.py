import pytest

from chaser_trio import Session, Trapper
from tests.browser.site import engine, page, script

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
