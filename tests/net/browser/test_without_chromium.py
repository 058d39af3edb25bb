"""What is settled before any browser runs."""

import shutil
import sys

import pytest

from chaser_trio import BrowserPool, Engine, InvalidRequest, MissingExtra, SettingsError
from tests.net.browser.site import Keeper, page, redirect


@pytest.mark.anyio
async def test_files_and_redirects_need_no_browser(site):
    site.pages |= {
        "/old": redirect("/book.pdf"),
        "/book.pdf": page(b"%PDF-\0\xff", content_type="application/pdf"),
        "/saved": page("<script>1</script>", content_disposition="attachment; filename=a.html"),
    }
    kept = Keeper(*map(site.request, ["/old", "/saved", "/books.json"]))
    await Engine(browser=True, browser_path="/no/such/program").run(kept)
    assert kept.got["/old"].body == b"%PDF-\0\xff"
    assert kept.got["/saved"].body == b"<script>1</script>"
    assert kept.got["/books.json"].json() == ["Dune", "Émile"]


@pytest.mark.trio
async def test_a_silent_server_times_out(site):
    kept = Keeper(site.request("/never"))
    await Engine(browser=True, timeout=0.2, max_retries=0, obey_robots=False).run(kept)
    assert kept.failed["/never"].reason == "timeout"


@pytest.mark.trio
async def test_use_browser_needs_an_engine_with_one(site):
    with pytest.raises(InvalidRequest, match=r"Engine\(browser=True\)"):
        await Engine().run(Keeper(site.request()))


@pytest.mark.trio
async def test_a_missing_extra_is_named(site, monkeypatch):
    monkeypatch.setitem(sys.modules, "playwright", None)
    with pytest.raises(MissingExtra, match=r"pip install .*\[browser\]"):
        await Engine(browser=True).run(Keeper(site.request()))


@pytest.mark.slow
@pytest.mark.trio
async def test_a_missing_chromium_is_named(site, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PLAYWRIGHT_BROWSERS_PATH", str(tmp_path))
    with pytest.raises(MissingExtra, match=r"^[^\n]*playwright install[^\n]*chromium$"):
        await Engine(browser=True).run(Keeper(site.request()))


@pytest.mark.slow
@pytest.mark.trio
@pytest.mark.parametrize(
    ("path", "words"),
    [("/no/such/program", "is not a program"), (shutil.which("false"), "did not start")],
)
async def test_a_wrong_program_ends_the_crawl_in_one_line(site, path, words):
    with pytest.raises(SettingsError, match=rf"^[^\n]*{words}[^\n]*$"):
        await Engine(browser=True, browser_path=path).run(Keeper(site.request()))


@pytest.mark.parametrize(
    "options",
    [
        {"max_pages": 0},
        {"recycle_after": 1.5},
        {"block": ["images"]},
        {"viewport": (0, 5)},
        {"viewport": "800x600"},
        {"headless": "no"},
        {"sandbox": "auto"},
    ],
)
def test_a_wrong_pool_is_refused(options):
    with pytest.raises(SettingsError, match="BrowserPool"):
        BrowserPool(**options)
