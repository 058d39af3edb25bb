"""Chromium is replaced when it fails, and never outlives the crawl."""

import os
import signal
import threading
import time

import anyio
import pytest

from chaser_trio import BrowserPool
from tests.net.browser.site import BOOKS, Keeper, crawl, engine, page, script
from tests.support.cli import chaser, started
from tests.support.machine import program, wait_until

pytestmark = pytest.mark.slow


def once(action, then):
    """A page that runs `action` the first time that it is asked for."""
    first = threading.Lock()

    def answer(seen):
        if first.acquire(blocking=False):
            action()
        return then

    return answer


@pytest.mark.trio
@pytest.mark.parametrize("victim", ["renderer", "browser"])
async def test_a_crash_loses_no_page(site, processes, victim):
    site.pages["/books.json"] = once(
        lambda: processes.signal(victim, signal.SIGKILL), site.pages["/books.json"]
    )
    site.pages["/second"] = site.pages["/"]
    running = engine(max_retries=3)
    await running.run(kept := Keeper(site.request(), site.request("/second")))
    assert kept.shown("/") == kept.shown("/second") == BOOKS
    assert running.stats.retries
    processes.wait_until_gone()


@pytest.mark.trio
@pytest.mark.parametrize("victim", ["browser", "driver"])
async def test_a_frozen_browser_is_killed_and_replaced(site, processes, victim):
    site.pages["/books.json"] = once(
        lambda: processes.signal(victim, signal.SIGSTOP), site.pages["/books.json"]
    )
    kept = await crawl(site.request(), timeout=6, max_retries=3)
    assert kept.shown("/") == BOOKS
    processes.wait_until_gone()
    assert not processes.profiles()


@pytest.mark.trio
async def test_a_hung_page_fails_alone_and_the_wait_for_its_place_is_not_timed(site):
    site.pages["/spin"] = script("while (true);")
    site.pages["/next"] = lambda seen: time.sleep(0.5) or page("<p>ok")
    requests = site.request("/spin", wait_for="h1"), site.request("/next")
    kept = await crawl(*requests, browser=BrowserPool(max_pages=1), timeout=8)
    assert kept.failed["/spin"].reason == "browser"
    assert str(kept.failed["/spin"].error).endswith("after 8 s")
    assert kept.shown("/next") == ["ok"]


@pytest.mark.trio
async def test_pages_are_reused_and_then_replaced(site):
    paths = ["/1", "/2", "/3"]
    site.pages |= dict.fromkeys(paths, script("show(localStorage.n = +(localStorage.n ?? 0) + 1)"))
    kept = await crawl(*map(site.request, paths), browser=BrowserPool(max_pages=1, recycle_after=2))
    assert sorted(kept.shown(path)[0] for path in paths) == ["1", "1", "2"]


@pytest.mark.anyio
@pytest.mark.parametrize("moment", ["launch", "page"])
async def test_cancellation_leaves_nothing(site, processes, moment):
    site.pages["/"] = script("await fetch('/never')")
    async with anyio.create_task_group() as group:
        group.start_soon(crawl, site.request(wait_for="h1"))
        with anyio.fail_after(60):
            while not (processes.commands() if moment == "launch" else site.asked("/never")):
                await anyio.sleep(0.05)
        group.cancel_scope.cancel()
    processes.wait_until_gone()
    assert not processes.profiles()
    assert "chaser-browser" not in [thread.name for thread in threading.enumerate()]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_chromium_outlives_a_signal(site, processes, number):
    site.pages["/"] = script("await fetch('/never')")
    program("chromium")
    with started("crawl", site.url, "--browser", start_new_session=True) as process:
        wait_until(lambda: site.asked("/never"), "the page to load")
        assert processes.of_kind("browser") and processes.profiles()
        # A terminal sends Ctrl-C to the whole group.
        (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
        _, err = process.communicate(timeout=60)
    assert process.returncode == (130 if number == signal.SIGINT else -number)
    assert "Traceback" not in err
    processes.wait_until_gone()
    assert not processes.profiles()


def test_the_command_follows_links_that_scripts_made(site, processes):
    site.pages["/start"] = script("document.body.innerHTML = '<a href=/>shop</a>'")
    program("chromium")
    result = chaser("crawl", f"{site.url}/start", "--browser", "--field", "books[]=li")
    assert result.status == 0, result.err
    assert {"url": f"{site.url}/", "books": BOOKS} in result.items
    processes.wait_until_gone()
    assert not list(processes.folder.iterdir())
