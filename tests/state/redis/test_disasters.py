"""Workers in processes of their own, and things going wrong around them."""

import signal
import sqlite3
import threading
from contextlib import ExitStack, closing
from itertools import pairwise

import pytest

from chaser_trio.state.redis.server import key_of
from tests.pipeline.exported import read_export
from tests.state.redis.site import timed_site
from tests.support.cli import chaser, started
from tests.support.machine import wait_until
from tests.support.redis import RedisServer
from tests.support.sites import read_jsonl

pytestmark = pytest.mark.slow

DELAY = 0.1


def signal_in_mid_request(site, workers, number):
    """Send a signal to the next worker that asks for a page, and return its name."""
    struck, done = [], threading.Event()

    def strike(arrival):
        site.before_answer = lambda arrival: None
        workers[arrival.agent].send_signal(number)
        struck.append(arrival.agent)
        done.set()

    site.before_answer = strike
    assert done.wait(60)
    return struck[0]


@pytest.mark.usefixtures("short_leases")
def test_a_kill_a_freeze_and_a_restart_lose_nothing_double_nothing_and_rush_no_host(tmp_path):
    with ExitStack() as stack:
        site = stack.enter_context(timed_site(90))
        redis = stack.enter_context(RedisServer(tmp_path / "redis", "--appendonly", "yes"))
        command = ["crawl", site.urls[0], "--state", redis.url, "--job-name", "job"]
        command += ["-o", tmp_path / "items.db", "--download-delay", DELAY]
        command += ["-o", tmp_path / "items.jsonl", "-o", tmp_path / "items.parquet"]

        def alive():
            return int(redis.ask("ZCARD", key_of("job", "workers")))

        def go_on(pages):
            goal = len(site.log) + pages
            wait_until(lambda: len(site.log) >= goal, "more pages")

        all_joined = threading.Event()
        site.before_answer = lambda arrival: all_joined.wait(60)
        workers = {
            name: stack.enter_context(started(*command, "--timeout", 90, "--user-agent", name))
            for name in ("one", "two", "three")
        }
        wait_until(lambda: alive() == 3, "the workers")
        all_joined.set()

        go_on(10)
        killed = signal_in_mid_request(site, workers, signal.SIGKILL)
        go_on(5)
        frozen = signal_in_mid_request(site, workers, signal.SIGSTOP)
        wait_until(lambda: alive() == 1, "the leases to lapse")
        go_on(5)
        workers[frozen].send_signal(signal.SIGCONT)
        go_on(5)
        redis.kill()
        del workers[killed]
        wait_until(lambda: "waiting for Redis" in workers[frozen].stderr.readline(), "a warning")
        redis.start()

        for worker in workers.values():
            assert worker.wait(120) == 0, worker.stderr.read()
        assert "waiting for Redis" not in workers[frozen].stderr.read()
        status = chaser("status", "--state", redis.url).out

    with closing(sqlite3.connect(tmp_path / "items.db")) as table:
        assert sorted(url for (url,) in table.execute("SELECT url FROM items")) == sorted(site.urls)
    for pattern, read in {"items.*.jsonl": read_jsonl, "items.*.parquet": read_export}.items():
        rows = [row for part in tmp_path.glob(pattern) for row in read(part)]
        assert sorted(row["url"] for row in rows) == sorted(site.urls)
    times = sorted(arrival.time for arrival in site.log)
    assert min(later - earlier for earlier, later in pairwise(times)) >= DELAY
    assert status.split()[:4] == ["90", "URLs", "done", "90"]
