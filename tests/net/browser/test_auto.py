"""`--render auto` with Chromium and a real app."""

import json
import threading

import pytest

from tests.net.browser.shop import FIELDS, PROSE, stock_shop
from tests.net.browser.site import crawl, page, script
from tests.support.cli import chaser, started
from tests.support.machine import program, wait_until

pytestmark = pytest.mark.slow


def test_static_pages_and_a_vue_app_through_a_kill(site, processes, tmp_path):
    program("chromium")
    expected = stock_shop(site, static=12, routes=4)
    offer, killed = site.pages["/api/offer/2"], threading.Event()
    site.pages["/api/offer/2"] = lambda seen: killed.wait(60) and offer
    state, output = ("--state", tmp_path / "state"), tmp_path / "rows.jsonl"
    command = "crawl", site.url, "--render", "auto", *FIELDS, *state, "-o", output
    with started(*command):
        wait_until(lambda: site.asked("/api/offer/2"), "a route to be rendered")
    killed.set()
    processes.wait_until_gone()
    assert (result := chaser(*command)).status == 0, result.err
    rows = [json.loads(line) for line in output.read_text().splitlines()]
    assert sorted(rows, key=str) == sorted(expected, key=str)
    why = chaser("why", f"{site.url}/outlet/#/offer/2", *state).out
    assert why.splitlines()[:2] == [
        f"{site.url}/outlet/#/offer/2",
        "  done (200): rendered, since it came as an empty shell",
    ]
    assert "not rendered: there was no need" in chaser("why", f"{site.url}/item/1", *state).out


@pytest.mark.trio
async def test_a_late_timer_is_waited_for_and_a_failing_api_teaches_nothing(site):
    paths = [f"/item/{n}" for n in range(4)]
    code = "const answer = await fetch('/api'); if (answer.ok) setTimeout(show, 600, 'late')"
    site.pages |= dict.fromkeys(paths, script(code))
    site.pages["/api"] = lambda seen: page(PROSE, 503 if len(site.asked("/api")) < 4 else 200)
    requests = (site.request(path, use_browser=False) for path in paths)
    kept = await crawl(*requests, render="auto", concurrency=1)
    assert [kept.shown(path) for path in paths] == [[], [], [], ["late"]]
    assert all(len(site.asked(path)) == 1 for path in paths)


def test_extract_renders_only_the_product_whose_price_a_script_brings(site):
    program("chromium")
    ware = "<title>{0}</title><h1>{0}</h1><p class=price>{1}</p><button>Add to basket</button>"
    fill = "<script>document.querySelector('.price').textContent = '7 EUR'</script>"
    site.pages["/cask"] = page(ware.format("Cask", "5 EUR") + PROSE + fill)
    site.pages["/bung"] = page(ware.format("Bung", "") + PROSE + fill)
    seeds = f"{site.url}/cask", f"{site.url}/bung"
    result = chaser("crawl", *seeds, "--extract", "products", "--render", "auto")
    assert {row["name"]: row["price"] for row in result.items} == {"Cask": "5", "Bung": "7"}
