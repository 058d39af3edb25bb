"""What a shared frontier costs and gains: `python -m benchmarks.shared_frontier`.

Each figure compares two kinds of crawl, run in turn. A worker is a process of its own, which
loads, waits for the others and then crawls, so start-up is left out. A rate is the pages of all
workers over the time from that start to the last callback.
"""

import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from statistics import median

import trio

from chaser_trio import CrawlTrapper, Engine
from chaser_trio.testing import FakeWeb
from tests.support.nginx import nginx
from tests.support.redis import RedisServer

ROUNDS = 3
PAGES = 2_000
BUSY_PAGES = 500
DISTANT_PAGES = 160  # for each worker
LINKS = 30
CALLBACK_SECONDS = 0.010
LATENCY_SECONDS = 0.5

_TEXT = "<p>A sentence of <b>ordinary</b> length, for the parser to chew on.</p>" * 280


def page(number: int, pages: int, url_of, text: str = _TEXT) -> str:
    """Its links lead to its children in a tree, and for the rest to pages all over the site."""
    targets = [(number * LINKS + step) % pages for step in range(1, LINKS + 1)]
    links = "".join(f'<a href="{url_of(target)}">next</a>' for target in targets)
    return f"<title>Page {number}</title>{links}{text}"


class Pages(CrawlTrapper):
    allowed_domains = ["127.0.0.1", "web.example"]

    def __init__(self, start_urls: list[str], work: float) -> None:
        self.start_urls, self._work = start_urls, work
        self.pages, self.last_at = 0, 0.0

    def parse_item(self, response):
        until = time.process_time() + self._work
        while time.process_time() < until:
            pass
        self.pages, self.last_at = self.pages + 1, time.time()
        yield {"url": response.url, "title": response.css("title::text").get()}


def work(task: dict) -> None:
    """One worker."""
    import chaser_trio.state.redis.store  # noqa: F401  (loading is not crawling)

    options, seeds = task["options"], task.get("seeds")
    if not seeds:
        seeds = [_distant(number) for number in range(DISTANT_PAGES)]
        options["transport"] = FakeWeb(
            default=lambda visit: page(int(visit.url.split("/")[-1]), task["pages"], _distant, ""),
            latency=LATENCY_SECONDS,
        )
    trapper = Pages(seeds, task.get("work", 0))
    warm_up = Engine(transport=FakeWeb({_distant(0): "<title>Hello</title>"}))
    trio.run(warm_up.run, Pages([_distant(0)], 0))
    print("ready", flush=True)
    sys.stdin.read()
    trio.run(lambda: Engine(obey_robots=False, **options).run(trapper, collect=False))
    print(json.dumps([trapper.pages, trapper.last_at]))


def _distant(number: int) -> str:
    return f"https://host{number % DISTANT_PAGES}.web.example/{number}"


def rate(workers: int, task: dict) -> float:
    command = [sys.executable, "-m", "benchmarks.shared_frontier", json.dumps(task)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with ExitStack() as stack:
        team = [stack.enter_context(subprocess.Popen(command, **pipes)) for _ in range(workers)]
        for process in team:
            process.stdout.readline()
        started = time.time()
        for process in team:
            process.stdin.close()
        pages, ends = zip(*(json.loads(process.stdout.read()) for process in team), strict=True)
    if sum(pages) != task["pages"]:
        raise SystemExit(f"{sum(pages)} pages were crawled, of {task['pages']}")
    return sum(pages) / (max(ends) - started)


def compare(title: str, rounds: int, base, other) -> None:
    pairs = [(base(), other()) for _ in range(rounds)]
    ratios = [second / first for first, second in pairs]
    first, second = map(median, zip(*pairs, strict=True))
    print(
        f"{title}: {second:,.0f} against {first:,.0f} pages/s, {median(ratios):.2f} times "
        f"({min(ratios):.2f} to {max(ratios):.2f} in {rounds} rounds)",
        flush=True,
    )


def cpu_seconds(redis: RedisServer) -> float:
    used = redis.info("cpu")
    return float(used["used_cpu_sys"]) + float(used["used_cpu_user"])


def used_bytes(redis: RedisServer) -> int:
    keys = redis.ask("KEYS", "*").splitlines()
    return sum(int(redis.ask("MEMORY", "USAGE", key, "SAMPLES", 0)) for key in keys)


def write_site(folder: Path, pages: int) -> None:
    (folder / str(pages)).mkdir(parents=True)
    for number in range(pages):
        text = page(number, pages, lambda target: f"{target}.html")
        (folder / str(pages) / f"{number}.html").write_text(text)


def crawl(redis: RedisServer, workers: int, pages: int, options=(), **task) -> float:
    redis.ask("FLUSHALL")
    settings = {"frontier_db": redis.url, "host_concurrency": 16} | dict(options)
    return rate(workers, {"pages": pages, "options": settings} | task)


def costs(redis: RedisServer, seed: str, folder: Path) -> None:
    files, cpu = (str(folder / f"{number}.db") for number in count()), []

    def on_sqlite() -> float:
        return crawl(redis, 1, PAGES, {"frontier_db": next(files)}, seeds=[seed])

    def on_redis() -> float:
        before = cpu_seconds(redis)
        result = crawl(redis, 1, PAGES, seeds=[seed])
        cpu.append((cpu_seconds(redis) - before) / PAGES)
        return result

    compare("Redis against SQLite", ROUNDS, on_sqlite, on_redis)
    print(f"Redis CPU: {median(cpu) * 1e6:,.0f} µs a page")
    print(f"Redis memory: {used_bytes(redis) / PAGES:,.0f} bytes a finished URL")
    redis.ask("FLUSHALL")
    links = "".join(f'<a href="{n}.html"></a>' for n in range(PAGES))
    index = FakeWeb({seed: f"<title>Index</title>{links}"})
    trio.run(Engine(frontier_db=redis.url, transport=index, max_pages=1).run, Pages([seed], 0))
    print(f"Redis memory: {used_bytes(redis) / PAGES:,.0f} bytes a pending URL")
    print(f"  with URLs of {len(seed) + 3} characters")


def gain_when_busy(redis: RedisServer, seed: str) -> None:
    def busy(workers: int) -> float:
        return crawl(redis, workers, BUSY_PAGES, seeds=[seed], work=CALLBACK_SECONDS)

    compare("Two against one, bound by callbacks", ROUNDS, lambda: busy(1), lambda: busy(2))


def gain_when_waiting(redis: RedisServer) -> None:
    cpu = {}

    def waiting(workers: int) -> float:
        pages, before = workers * DISTANT_PAGES, cpu_seconds(redis)
        result = crawl(redis, workers, pages, {"concurrency": 8})
        cpu[workers] = (cpu_seconds(redis) - before) / pages
        return result

    compare("Eight against one, bound by latency", 2, lambda: waiting(1), lambda: waiting(8))
    print(f"Redis CPU with eight workers: {cpu[8] * 1e6:,.0f} µs a page")


def main(folder: Path) -> None:
    print(f"{os.cpu_count()} cores, {platform.machine()}, load {os.getloadavg()[0]:.1f}")
    for pages in (PAGES, BUSY_PAGES):
        write_site(folder / "site", pages)
    with nginx(folder / "site") as site, RedisServer(folder, "--appendonly", "yes") as redis:
        costs(redis, f"{site.url}/{PAGES}/0.html", folder)
        gain_when_busy(redis, f"{site.url}/{BUSY_PAGES}/0.html")
        gain_when_waiting(redis)


if __name__ == "__main__":
    if sys.argv[1:]:
        work(json.loads(sys.argv[1]))
    else:
        with tempfile.TemporaryDirectory(prefix="chaser-benchmark-") as scratch:
            main(Path(scratch))
