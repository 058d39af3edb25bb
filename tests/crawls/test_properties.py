"""Seeded random crawls, checked against what the site saw."""

import asyncio
import gc
import os
import random
import sys
import threading
import traceback
from collections import Counter

import anyio
import pytest
import trio

from chaser_trio import Engine, JsonlStore, RetryPolicy
from chaser_trio.config import Bounds
from chaser_trio.testing import Actors, FakePage, FakeWeb
from tests.support.nginx import nginx
from tests.support.sites import Walker, crawl, links, read_jsonl


class RandomSite:
    def __init__(self, rng, size):
        self.hosts = [f"h{n}.example" for n in range(rng.randint(1, 4))]
        urls = [f"https://{rng.choice(self.hosts)}/{n}" for n in range(size)]
        self.seeds = rng.sample(urls, 3)
        self.pages, self._onward, self._good = {}, {}, set()
        for url in urls:
            kind = rng.choices(["page", "redirect", "gone", "broken"], [12, 3, 1, 1])[0]
            self._onward[url] = rng.sample(
                urls, {"page": rng.randint(0, 5), "redirect": 1}.get(kind, 0)
            )
            if kind == "page":
                trouble = [
                    FakePage(status=503),
                    FakePage(fault="network"),
                    FakePage(fault="timeout"),
                ]
                self.pages[url] = [
                    *rng.sample(trouble, rng.choice([0, 0, 0, 1])),
                    links(*self._onward[url]),
                ]
                self._good.add(url)
            elif kind == "redirect":
                self.pages[url] = FakePage.redirect(self._onward[url][0])
            elif kind == "broken":
                self.pages[url] = FakePage(status=500)

    def reachable(self):
        seen, queue = set(), list(self.seeds)
        while queue:
            if (url := queue.pop()) not in seen:
                seen.add(url)
                queue += self._onward[url]
        return Counter(seen & self._good)


# Every cache shrunk, so that small sites take the paths of large ones.
CRAMPED = Bounds(requests_in_memory=2, idle_hosts=1, recent_links=3)


def random_options(rng, bounds=CRAMPED):
    return {
        "concurrency": rng.choice([1, 2, 16]),
        "host_concurrency": rng.choice([1, 2, 4]),
        "strategy": rng.choice(["bfs", "dfs"]),
        "actors": Actors(capacity=rng.choice([1, 1, 2, 64]), bounds=bounds),
    }


@pytest.mark.trio
@pytest.mark.parametrize("seed", range(40))
async def test_each_reachable_page_is_handled_once_and_politely(seed, autojump_clock):
    rng = random.Random(seed)
    site, options = RandomSite(rng, 60), random_options(rng, CRAMPED if seed % 2 else Bounds())
    delay = rng.choice([0, 0, 0.5, 3])

    async def dawdle(item):
        await anyio.sleep(rng.expovariate(1))
        return item

    web = FakeWeb(site.pages, latency=lambda url: rng.expovariate(2))
    found, _, stats = await crawl(
        web,
        Walker(start_urls=site.seeds),
        download_delay=delay,
        pipeline=[dawdle][: seed % 3],
        **options,
    )
    assert Counter(found) == site.reachable()
    assert (stats.finish_reason, stats.pending) == ("finished", 0)
    for host in site.hosts:
        assert min(web.gaps(host), default=delay) >= delay
        assert web.most_at_once[host] <= options["host_concurrency"]


@pytest.mark.anyio
@pytest.mark.parametrize("seed", range(4))
async def test_the_same_holds_in_real_time_with_real_threads(seed):
    rng = random.Random(seed)
    site = RandomSite(rng, 40)
    for answers in site.pages.values():
        if isinstance(answers, list):
            answers[:] = [each for each in answers if each != FakePage(fault="timeout")]
    web = FakeWeb(site.pages, latency=lambda url: rng.random() / 1000)
    trapper, retry = Walker(start_urls=site.seeds), RetryPolicy(backoff=0.001)
    found, _, _ = await crawl(web, trapper, retry=retry, **random_options(rng))
    assert Counter(found) == site.reachable()


@pytest.mark.trio
@pytest.mark.parametrize("seed", range(12))
@pytest.mark.slow
async def test_cut_off_again_and_again_it_writes_each_page_once(seed, tmp_path, autojump_clock):
    rng = random.Random(seed)
    site, out = RandomSite(rng, 80), tmp_path / "out.jsonl"
    web = FakeWeb(site.pages, latency=lambda url: rng.expovariate(5))
    for _ in range(500):
        limit = rng.choice([{}, {}, {"max_pages": 5}, {"max_items": 3}, {"max_seconds": 1}])
        engine = Engine(
            transport=web,
            pipeline=[JsonlStore(out)],
            frontier_db=tmp_path / "state",
            timeout=3,
            **random_options(rng) | limit,
        )
        with trio.move_on_after(rng.expovariate(1 / 4)):
            await engine.run(Walker(start_urls=site.seeds))
        if engine.stats.finish_reason == "already_finished":
            break
    assert engine.stats.finish_reason == "already_finished"
    assert Counter(item["url"] for item in read_jsonl(out)) == site.reachable()


@pytest.fixture(scope="module")
def real_site(tmp_path_factory):
    root = tmp_path_factory.mktemp("site")
    for n in range(300):
        (root / f"{n}.html").write_text(links(*(f"{(n * 7 + k) % 300}.html" for k in range(9))))
    with nginx(root) as server:
        yield server


def open_files():
    gc.collect()
    return len(os.listdir("/dev/fd"))


def busy_threads():
    frames = sys._current_frames()
    del frames[threading.get_ident()]
    stacks = ("".join(traceback.format_stack(frame)) for frame in frames.values())
    return [stack for stack in stacks if "chaser_trio" in stack]


@pytest.mark.anyio
@pytest.mark.parametrize("durable", [False, True])
@pytest.mark.slow
async def test_cancelling_at_any_moment_leaves_nothing(real_site, tmp_path, durable, anyio_backend):
    rng = random.Random(1)
    tasks, files = len(anyio.get_running_tasks()), open_files()
    for attempt in range(12):
        folder = tmp_path / str(attempt)
        state = {"frontier_db": folder / "state"} if durable else {}
        engine = Engine(pipeline=[JsonlStore(folder / "out.jsonl")], stay_open=True, **state)
        trapper, seconds = Walker(start_urls=[f"{real_site.url}/0.html"]), rng.random() ** 3 / 5
        if anyio_backend == "asyncio" and attempt % 2:
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(engine.run(trapper), seconds)
        else:
            with anyio.move_on_after(seconds):
                await engine.run(trapper)
        await anyio.sleep(0.001)  # asyncio closes a socket on its next turn
        assert (len(anyio.get_running_tasks()), busy_threads()) == (tasks, [])
        assert {path.name for path in folder.glob("*")} <= {"state", "out.jsonl"}
    assert open_files() == files
