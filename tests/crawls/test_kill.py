"""The promise itself: `kill -9`, again and again, on a crawl of several thousand pages."""

import csv
import random
import signal
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing

import pytest

from tests.support.machine import wait_until
from tests.support.nginx import nginx
from tests.support.sites import links, read_jsonl

PAGES = 4000

CRAWL = """
import os, signal, sys
import anyio
from chaser_trio import *

url, backend, die_after_writes = sys.argv[1:]
writes_left, real_write = int(die_after_writes), os.write

def write(descriptor, data):
    global writes_left
    writes_left -= 1
    if writes_left == 0:
        real_write(descriptor, data[: len(data) // 2])
        os.kill(os.getpid(), signal.SIGKILL)
    return real_write(descriptor, data)

os.write = write

def parse_item(response):
    page = response.css("title::text").get()
    yield from ({"name": f"{page}.{n}"} for n in range(2))
    yield {"name": f"shared {int(page) % 100}"}

stages = [
    DuplicateFilter(key="name"), JsonlStore("a.jsonl"), CsvStore("a.csv"), DbStore("sqlite:///a.db")
]
engine = Engine(pipeline=stages, frontier_db="state", checkpoint_interval=0.1)
anyio.run(engine.run, CrawlTrapper(start_urls=[url], parse_item=parse_item), backend=backend)
"""


@pytest.mark.slow
def test_every_item_is_stored_exactly_once(tmp_path):
    site, work, rng = tmp_path / "site", tmp_path / "work", random.Random(3)
    site.mkdir()
    work.mkdir()
    for n in range(PAGES):
        children = [f"{child}.html" for child in (2 * n + 1, 2 * n + 2) if child < PAGES]
        others = [f"{rng.randrange(PAGES)}.html", f"moved/{rng.randrange(PAGES // 10)}.html"]
        (site / f"{n}.html").write_text(
            f"<title>{n}</title>{links(*(f'/{t}' for t in children + others))}"
        )

    kills = Counter()
    with nginx(site, config="rewrite ^/moved(/.*)$ $1 redirect;") as server:
        for run in range(200):
            at_a_write = rng.randint(1, 7) if run % 2 else 0
            command = [f"{server.url}/0.html", ["trio", "asyncio"][run // 2 % 2], str(at_a_write)]
            with subprocess.Popen([sys.executable, "-c", CRAWL, *command], cwd=work) as process:
                if not at_a_write:
                    kill_after_some_requests(process, server.log, rng)
                assert process.wait(120) in (0, -signal.SIGKILL)
            if process.returncode == 0:
                break
            kills[bool(at_a_write)] += 1

    assert process.returncode == 0
    assert min(kills[True], kills[False]) >= 3
    expected = Counter(f"{page}.{n}" for page in range(PAGES) for n in range(2))
    expected.update(f"shared {n}" for n in range(100))
    assert Counter(item["name"] for item in read_jsonl(work / "a.jsonl")) == expected
    with (work / "a.csv").open(encoding="utf-8-sig", newline="") as rows:
        assert Counter(row["name"] for row in csv.DictReader(rows)) == expected
    with closing(sqlite3.connect(work / "a.db")) as db:
        assert Counter(name for (name,) in db.execute("SELECT name FROM items")) == expected


def kill_after_some_requests(process, log, rng):
    logged = log.stat().st_size + rng.randrange(1, 50_000)
    wait_until(lambda: log.stat().st_size > logged or process.poll() is not None, "requests")
    time.sleep(rng.random() / 50)
    process.kill()


FETCHING = """
import sys, trio
from chaser_trio import *

class Monitor(Trapper):
    start_urls = [f"{sys.argv[1]}/page/{n}" for n in range(600)]

    async def parse(self, response):
        yield {"half": response.url}
        yield {"half": (await self.fetch(response.url.replace("page", "stock"))).url}

engine = Engine(pipeline=[JsonlStore("out.jsonl")], frontier_db="state", checkpoint_interval=0.05)
trio.run(engine.run, Monitor())
"""


@pytest.mark.slow
def test_items_of_callbacks_that_wait_are_stored_exactly_once(tmp_path):
    with nginx(tmp_path, config="location ~ ^/(page|stock)/ { return 200 ok; }") as server:
        command = [sys.executable, "-c", FETCHING, server.url]
        for requests in (200, 500, 800):
            with subprocess.Popen(command, cwd=tmp_path) as process:
                wait_until(lambda count=requests: len(server.requests()) > count, "some requests")
                process.kill()
        subprocess.run(command, cwd=tmp_path, check=True, timeout=120)
    urls = [f"{server.url}/{kind}/{n}" for kind in ("page", "stock") for n in range(600)]
    assert Counter(row["half"] for row in read_jsonl(tmp_path / "out.jsonl")) == Counter(urls)
