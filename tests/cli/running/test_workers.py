import json

import pytest

from tests.state.redis.site import timed_site
from tests.support.cli import chaser, on_terminal, started
from tests.support.machine import free_port, wait_until
from tests.support.redis import RedisServer

pytestmark = pytest.mark.slow

TRAPPER = """
import os, signal
from chaser_trio import CrawlTrapper

class Pages(CrawlTrapper):
    start_urls = [{start!r}]

    def parse_item(self, response):
        if response.url.endswith("/3"):
            {trouble}
        yield {{"url": response.url}}
"""


@pytest.fixture
def redis(tmp_path):
    with RedisServer(tmp_path / "redis") as server:
        yield server


def crawl(site, redis, *flags):
    return "crawl", site.urls[0], "--state", redis.url, "--job-name", "job", "--workers", 2, *flags


def joined(redis):
    return int(redis.ask("ZCARD", "chaser:{job}:workers"))


def hold_until_both_have_joined(site, redis):
    site.before_answer = lambda _: site.log[1:] or wait_until(lambda: joined(redis) == 2, "both")


def test_long_lines_from_several_workers_stay_whole(redis):
    with timed_site(30, padding="x" * 100_000) as site:
        hold_until_both_have_joined(site, redis)
        result = chaser(*crawl(site, redis))
    assert (result.status, result.err) == (0, "")
    assert sorted(item["url"] for item in result.items) == sorted(site.urls)


def test_ctrl_c_stops_all_with_one_summary_and_the_same_command_carries_on(redis, tmp_path):
    with timed_site(30) as site:
        command = crawl(site, redis, "-o", tmp_path / "items.jsonl")
        with on_terminal(*command, "--download-delay", 1) as terminal:
            wait_until(lambda: joined(redis) == 2, "both workers")
            terminal.expect(r"[1-9] pages?, ")
            terminal.type("\x03")
            assert terminal.wait() == 130
        assert joined(redis) == 0
        [summary] = [line for line in terminal.lines if line.startswith("stopped: ")]
        assert summary.startswith(f"stopped: {len(site.log) - 1} page")
        assert chaser(*command).status == 0
    lines = [
        line for part in tmp_path.glob("items.*.jsonl") for line in part.read_text().split("\n")
    ]
    assert sorted(json.loads(line)["url"] for line in lines if line) == sorted(site.urls)


def test_workers_leave_when_their_parent_is_killed(redis):
    with timed_site(1) as site, started(*crawl(site, redis, "--stay-open")) as parent:
        wait_until(lambda: joined(redis) == 2, "both workers")
        parent.kill()
        wait_until(lambda: joined(redis) == 0, "the workers to leave")


def run_with(trouble, site, redis, folder):
    (folder / "pages.py").write_text(TRAPPER.format(start=site.urls[0], trouble=trouble))
    return chaser("run", "pages.py", "--state", redis.url, "--workers=2", cwd=folder)


@pytest.mark.usefixtures("short_leases")
def test_a_killed_worker_is_replaced_and_the_page_that_kills_is_failed(redis, tmp_path):
    with timed_site(6) as site:
        result = run_with("os.kill(os.getpid(), signal.SIGKILL)", site, redis, tmp_path)
    assert result.status == 0, result.err
    assert "a worker was killed" in result.err
    assert {item["url"] for item in result.items} == set(site.urls) - {site.urls[3]}
    assert "worker died" in chaser("why", site.urls[3], "--state", redis.url).out


def test_a_callback_that_raises_in_one_worker_is_the_status_of_all(redis, tmp_path):
    with timed_site(6) as site:
        result = run_with("raise KeyError('price')", site, redis, tmp_path)
    assert (result.status, len(result.items)) == (1, 5)
    assert "KeyError" in result.err


def test_a_refusal_is_said_once():
    nowhere = f"127.0.0.1:{free_port()}"
    result = chaser("crawl", f"http://{nowhere}/", "--state", f"redis://{nowhere}", "--workers", 2)
    assert result.status == 2
    [line] = result.err.splitlines()
    assert "cannot reach" in line
