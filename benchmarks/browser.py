"""The browser's pool against a new context for each page, and its memory over a long crawl.

python -m benchmarks.browser
"""

import argparse
import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median

import trio

from benchmarks.process import BenchmarkError
from chaser_trio import BrowserPool, Engine, Request, Response, Trapper

PAGES_AT_ONCE = 4
BOOKS = 50
SAMPLE_EVERY = 10  # pages

_FILES = {
    "/shelf": (
        "text/html",
        "<!doctype html><title>Shelf</title><ul></ul><script src=/app.js></script>",
    ),
    "/app.js": (
        "text/javascript",
        """fetch("/books" + location.search).then(answer => answer.json()).then(books => {
            document.querySelector("ul").innerHTML = books.map(it => `<li>${it}</li>`).join("")
        })""",
    ),
    "/books": ("application/json", str(list(range(BOOKS)))),
}


class _App(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_GET(self) -> None:
        kind, text = _FILES.get(self.path.partition("?")[0], ("text/plain", ""))
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text)))
        self.send_header("Cache-Control", "max-age=3600")
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def serving() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), _App) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def crawl(url: str, pages: int, pool: BrowserPool, read: Callable[[int], float]) -> list[float]:
    """What `read` gave after each page that came out whole."""
    readings: list[float] = []

    class Shelves(Trapper):
        def start_requests(self) -> Iterator[Request]:
            return (Request(f"{url}/shelf?{n}", use_browser=True) for n in range(pages))

        def parse(self, response: Response) -> None:
            if len(response.css("li")) == BOOKS:
                readings.append(read(len(readings)))

    engine = Engine(browser=pool, host_concurrency=PAGES_AT_ONCE, obey_robots=False)
    trio.run(engine.run, Shelves())
    if len(readings) != pages:
        raise BenchmarkError(f"only {len(readings)} of {pages} pages were rendered")
    return readings


def pages_a_second(url: str, pages: int, pool: BrowserPool) -> float:
    """From the first page to the last, which leaves out the launch."""
    times = crawl(url, pages, pool, lambda _: time.monotonic())
    return (pages - 1) / (times[-1] - times[0])


def tree_mib(pid: int) -> float:
    """Proportional set size, which counts memory that processes share only once."""
    total = 0.0
    with suppress(OSError):  # it has just ended
        if kib := re.search(r"Pss:\s+(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text()):
            total += int(kib[1]) / 1024
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            with suppress(OSError):
                total += sum(tree_mib(int(child)) for child in children.read_text().split())
    return total


def compare(url: str, pages: int, rounds: int) -> None:
    pools = {"pool": BrowserPool(), "new context": BrowserPool(recycle_after=1)}
    rates: dict[str, list[float]] = {name: [] for name in pools}
    for _ in range(rounds):
        for name, pool in pools.items():
            rates[name].append(pages_a_second(url, pages, pool))
    for name, each in rates.items():
        print(f"{name}: {median(each):.2f} pages/s ({min(each):.2f} to {max(each):.2f})")
    print(f"ratio: {median(rates['pool']) / median(rates['new context']):.1f}", flush=True)


def watch_memory(url: str, pages: int) -> None:
    pool = BrowserPool()
    sizes = crawl(url, pages, pool, lambda n: 0 if n % SAMPLE_EVERY else tree_mib(os.getpid()))
    cycle = pool.recycle_after * PAGES_AT_ONCE  # in which each page is replaced once
    for start in range(0, pages, cycle):
        samples = sizes[start : start + cycle : SAMPLE_EVERY]
        span = f"pages {start + 1} to {min(start + cycle, pages)}"
        print(f"{span}: median {median(samples):.0f} MiB, most {max(samples):.0f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=100, help="in each timed run")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--memory-pages", type=int, default=1000)
    options = parser.parse_args()
    with serving() as url:
        compare(url, options.pages, options.rounds)
        watch_memory(url, options.memory_pages)
    print(f"load average: {os.getloadavg()[1]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
