"""`--notify` and `--min-items`, as from cron."""

from signal import SIGKILL, SIGTERM

import pytest

from tests.support.cli import chaser, started
from tests.support.destinations import SECRET, closed_port, webhook
from tests.support.lamps import lamp_shop
from tests.support.machine import wait_until

pytestmark = pytest.mark.slow

ROWS = ["--each", ".lamp", "--field", "title=h3", "--field", "price=.price"]


@pytest.fixture
def shop():
    with lamp_shop() as shop:
        yield shop


@pytest.fixture
def hook():
    with webhook() as hook:
        yield hook


def test_a_change_is_told_through_a_kill_and_a_redesign_with_its_mend(shop, hook, tmp_path):
    command = ["crawl", shop.url, *ROWS, "--changes", "title", "--recrawl", "--min-items", 6]
    command += ["--state", tmp_path / "state", "--notify", hook.address]
    assert (chaser(*command).status, hook.tried) == (0, [])
    shop.prices["Oil lamp"], hook.status = "9.99", 500
    hook.answers.clear()
    with started(*command):
        wait_until(lambda: hook.tried, "a first try")
    hook.answers.set()
    assert "1 alert did not reach json (destination 1): it answered with HTTP 500" in (
        chaser(*command).err
    )
    shop.price_class, hook.status = "cost", 200
    assert chaser(*command).status == 1
    change, suspect = hook.messages
    assert change["message"].splitlines() == [
        "1 changed:",
        "- changed: Oil lamp (price: £15.50 → £9.99)",
        shop.url,
    ]
    assert "suspect" in suspect["title"] and "price=.cost" in suspect["message"]


def test_min_items_counts_over_a_resume_and_a_dead_destination_shows_no_secret(
    shop, hook, tmp_path
):
    with closed_port() as port:
        addresses = f"json://ann:{SECRET}@127.0.0.1:{port}/{SECRET} {hook.address}"
        command = ["crawl", shop.url, *ROWS, "--state", tmp_path / "state", "--min-items", 7, "-vv"]
        assert chaser(*command, "--max-items", 4).status == 0
        result = chaser(*command, env={"CHASER_NOTIFY": addresses})
    assert result.status == 1 and "gave 6 items, and min_items is 7" in result.err
    assert "did not reach json (destination 1)" in result.err and SECRET not in result.err
    assert ["min_items is 7" in each["message"] for each in hook.messages] == [True]


def test_a_check_tells_only_of_links_that_are_newly_broken(shop, hook, tmp_path):
    command = ["check", shop.url, "--state", tmp_path / "s", "--recrawl", "--notify", hook.address]
    for links in (["old"], ["old"], ["old", "new"]):
        shop.footer = "".join(f"<a href=/{each}>{each}</a>" for each in links)
        assert chaser(*command).status == 1
    first, second = (each["message"] for each in hook.messages)
    assert "/old" in first and "1 new broken link:" in second and "/old" not in second


def test_a_markdown_folder_that_is_held_back_is_told(shop, hook, tmp_path):
    shop.pages = {f"/{n}": f"<h1>Lamp {n}</h1><p>It has {n} arms." for n in range(30)}
    shop.footer = "".join(f"<a href={path}>more</a>" for path in shop.pages)
    command = ["crawl", shop.url, "--markdown-dir", tmp_path / "site", "--notify", hook.address]
    assert chaser(*command).status == 0
    shop.footer = ""
    assert chaser(*command).status == 1
    [alert] = hook.messages
    assert "suspect" in alert["title"] and "31 of the 31 pages" in alert["message"]


def test_a_pass_that_reads_little_is_told_and_a_suspect_one_gets_no_hint(shop, hook, tmp_path):
    product = '<script type="application/ld+json">{"@type": "Product", "name": "Lamp %s", '
    product += '"offers": {"price": "5", "priceCurrency": "GBP"}}</script><h1>Lamp %s</h1>'
    shop.prices, shop.pages = {}, {f"/{n}": product % (n, n) for n in range(4)}
    shop.footer = "".join(f"<a href={path}>more</a>" for path in shop.pages)
    command = ["crawl", shop.url, "--extract", "products", "--changes", "url", "--recrawl"]
    command += ["--state", tmp_path / "state", "--notify", hook.address, "--max-retries", 0]
    assert chaser(*command).status == 0
    shop.pages |= {"/0": "Back soon", "/1": "<div>" * 30_000, "/2": "<div>" * 30_000}
    assert chaser(*command).status == 0
    assert "3 of the 4 known items could not be read" in hook.messages[0]["message"]
    shop.footer = "Back soon"
    result = chaser(*command)
    assert "is suspect" in result.err and "Try:" not in result.err


@pytest.mark.parametrize("workers", [[], ["--workers", 2]], ids=["alone", "workers"])
def test_a_crawl_on_redis_tells_once_of_each_failure(shop, hook, redis, tmp_path, workers):
    def status(job, *flags):
        state = ["--state", redis.url, "--job-name", f"{tmp_path.name}-{job}", *workers]
        return chaser("crawl", shop.url, *ROWS, *state, "--notify", hook.address, *flags).status

    assert (status("well", "--min-items", 6), hook.tried) == (0, [])
    assert status("few", "--min-items", 7) == 1
    shop.status = 403
    assert status("down") == 1
    few, down = (each["message"] for each in hook.messages)
    assert "min_items is 7" in few and "nothing could be fetched" in down and "403" in down


LOSES_AN_ITEM = """
import os, pathlib
from chaser_trio import Trapper

def refuse(item):
    if item["n"] == 0:
        raise ValueError("no room")
    return item

class Lamps(Trapper):
    start_urls = [os.environ["SHOP"]]
    pipeline = [refuse]

    def parse(self, page):
        if page.depth == 3 and not (mark := pathlib.Path("died")).exists():
            mark.touch()
            os.kill(os.getpid(), int(os.environ["SIGNAL"]))
        yield {"n": page.depth}
        if page.depth < 6:
            yield page.follow(page.url, dont_filter=True)
"""


@pytest.mark.parametrize("signal", [SIGKILL, SIGTERM])
def test_a_stage_error_before_a_kill_fails_the_resume(
    shop, hook, state, short_leases, signal, tmp_path
):
    (tmp_path / "lamps.py").write_text(LOSES_AN_ITEM)
    command = ["run", "lamps.py", "--state", state["frontier_db"], "--job-name", tmp_path.name]
    command += ["--checkpoint-interval", 0.01, "--download-delay", 0.2, "--notify", hook.address]
    options = {"cwd": tmp_path, "env": {"SHOP": shop.url, "SIGNAL": str(signal.value)}}
    assert (chaser(*command, **options).status, hook.tried) == (-9 if signal == 9 else 130, [])
    resumed = chaser(*command, "--min-items", 6, **options)
    assert resumed.status == 1 and "error: 1 error in callbacks or stages, in an" in resumed.err
    assert ["1 error in callbacks" in each["message"] for each in hook.messages] == [True]
    assert chaser(*command, **options).status == 0


def test_a_stage_error_of_a_killed_worker_fails_the_command(shop, redis, short_leases, tmp_path):
    (tmp_path / "lamps.py").write_text(LOSES_AN_ITEM)
    command = ["run", "lamps.py", "--state", redis.url, "--job-name", tmp_path.name]
    command += ["--checkpoint-interval", 0.01, "--download-delay", 0.2, "--workers", 1]
    result = chaser(*command, cwd=tmp_path, env={"SHOP": shop.url, "SIGNAL": "9"})
    assert result.status == 1 and "a worker was killed" in result.err


@pytest.mark.parametrize("workers", [[], ["--workers", 2]], ids=["alone", "workers"])
def test_min_items_counts_over_a_resume_on_redis(shop, redis, tmp_path, workers):
    command = ["crawl", shop.url, *ROWS, "--state", redis.url, "--job-name", tmp_path.name]
    assert chaser(*command, "--max-items", 4).status == 0
    result = chaser(*command, "--min-items", 7, *workers)
    assert result.status == 1 and "gave 6 items, and min_items is 7" in result.err
