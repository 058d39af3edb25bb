"""One large file from nginx on loopback, beside `curl | sha256sum`; and the limit on bandwidth.

python -m benchmarks.downloads
python -m benchmarks.downloads --small    the CPU of a small file, in pages of its size
"""

import argparse
import json
import random
import shutil
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks import sites
from benchmarks.process import BenchmarkError, measure, scratch
from chaser_trio import Engine, JsonlStore
from chaser_trio.no_code.trapper import no_code_trapper
from tests.support.nginx import Nginx, nginx

PAGES = 200
LIMITED_RATE = 2_000_000  # bytes a second
LIMITED_SECONDS = 10
SMALL_COUNT = 1500  # of pages, and of files
FILES_ON_A_PAGE = 50
FIELDS = {"title": "h1", "price": ".price", "summary": ".description p"}

# The home page's callback waits for the file, and the other pages say when they were parsed.
_CRAWL = """
import json, sys, time
from chaser_trio import Engine, Trapper
import trio

url, ca_file, pages, rate = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
result = {"parsed": []}

class Site(Trapper):
    start_urls = [f"{url}/", *(f"{url}/page?{number}" for number in range(pages))]

    async def parse(self, response):
        if response.url == f"{url}/":
            result["start"] = time.time()
            result["sha256"] = (await self.download("/file")).sha256
            result["end"] = time.time()
        else:
            result["parsed"].append(time.time())

engine = Engine(verify=ca_file, frontier_db="state", max_bytes_per_second=rate or None)
trio.run(engine.run, Site())
print(json.dumps(result | engine.stats.as_dict()))
"""


def write_site(root: Path, file_bytes: int, page_bytes: int) -> None:
    root.mkdir()
    (root / "index.html").write_text("<p>home")
    (root / "page").write_bytes(b"x" * page_bytes)
    block = random.Random(0).randbytes(1_000_000)
    with (root / "file").open("wb") as file:
        for _ in range(file_bytes // len(block)):
            file.write(block)


def crawl(server: Nginx, folder: Path, rate: int = 0) -> tuple[dict, float, float]:
    """What the crawl printed, its peak memory and its CPU time."""
    (work := folder / "crawl").mkdir()
    try:
        command = [sys.executable, "-c", _CRAWL, server.url, server.ca_file, PAGES, rate]
        usage = measure(command, work)
    finally:
        shutil.rmtree(work)
    return json.loads(usage.output), usage.peak_mib, usage.cpu


def race(size: int) -> None:
    with scratch() as folder:
        write_site(folder / "site", size, 20_000)
        for protocol, http2 in (("HTTP/1.1", False), ("HTTP/2 with TLS", True)):
            with nginx(folder / "site", http2=http2) as server:
                pipe = 'curl -sS --cacert "$0" "$1" | sha256sum'
                curl = measure(["sh", "-c", pipe, server.ca_file, f"{server.url}/file"], folder)
                result, peak_mib, cpu = crawl(server, folder)
            if result["sha256"] != curl.output.split()[0]:
                raise BenchmarkError("the file's hash is not the one that sha256sum gives")
            seconds = result["end"] - result["start"]
            meanwhile = sum(at < result["end"] for at in result["parsed"])
            print(
                f"{protocol}: {size / seconds / 1e6:.0f} MB/s, curl {size / curl.wall / 1e6:.0f} "
                f"MB/s ({curl.wall / seconds:.2f} times its rate); CPU {cpu:.1f} s, curl "
                f"{curl.cpu:.1f} s; {peak_mib:.0f} MiB; {meanwhile} of {PAGES} pages meanwhile"
            )


def limit() -> None:
    """Half of the bytes are a file's, and half are pages'."""
    half = LIMITED_RATE * LIMITED_SECONDS // 2
    with scratch() as folder:
        write_site(folder / "site", half, half // PAGES)
        with nginx(folder / "site") as server:
            result, _, _ = crawl(server, folder, LIMITED_RATE)
    seconds = max(result["end"], *result["parsed"]) - result["start"]
    share = result["bytes_downloaded"] / seconds / LIMITED_RATE
    print(f"max_bytes_per_second: {share:.1%} of the limit over {seconds:.1f} s")


def write_galleries(root: Path, count: int, file_bytes: int) -> None:
    """`/0.html` leads to lists of files, no two of which are the same."""
    root.mkdir()
    draw, starts = random.Random(0), range(0, count, FILES_ON_A_PAGE)
    pager = "".join(f'<a href="{start}.html">more</a>' for start in starts)
    for start in starts:
        names = [f"{number}.jpg" for number in range(start, min(start + FILES_ON_A_PAGE, count))]
        images = "".join(f'<img src="{name}">' for name in names)
        (root / f"{start}.html").write_text(f"<title>Gallery</title>{pager}{images}")
        for name in names:
            (root / name).write_bytes(draw.randbytes(file_bytes))


def cpu_for_each(url: str, count: int, counter: str, **options: object) -> float:
    """Crawl as the command does with `--state` and `-o`. All threads count, and the kernel."""
    with scratch() as folder:
        pipeline = [JsonlStore(folder / "rows.jsonl")]
        engine = Engine(frontier_db=folder / "state", files_dir=folder / "files", pipeline=pipeline)
        started = time.process_time()
        engine.run_sync(no_code_trapper([url], **options))
        seconds = time.process_time() - started
    if (done := getattr(engine.stats, counter)) != count:
        raise BenchmarkError(f"{counter} is {done}, and not {count}")
    return seconds / count


def small(count: int, rounds: int) -> None:
    """They take turns in this process, after a round that pays for the imports."""
    page_bytes = len(sites.page(1, count).encode())
    with scratch() as folder:
        write_galleries(folder / "site", count, page_bytes)
        with nginx(sites.bookshop(count)) as shop, nginx(folder / "site") as gallery:
            pairs = [
                (
                    cpu_for_each(f"{shop.url}/index.html", count, "items_scraped", fields=FIELDS),
                    cpu_for_each(f"{gallery.url}/0.html", count, "files_ok", download="img"),
                )
                for _ in range(1 + rounds)
            ][1:]
    page, file = (median(each) for each in zip(*pairs, strict=True))
    ratios = sorted(file / page for page, file in pairs)
    print(
        f"{page_bytes / 1000:.0f} KB: a download takes {file * 1000:.2f} ms of CPU and a page "
        f"{page * 1000:.2f} ms, so {median(ratios):.1f} pages ({ratios[0]:.1f} to {ratios[-1]:.1f})"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=2000, help="the size of the file")
    parser.add_argument("--small", action="store_true", help="compare small files with pages")
    parser.add_argument("--count", type=int, default=SMALL_COUNT, help="of small files")
    parser.add_argument("--rounds", type=int, default=3, help="of small files")
    arguments = parser.parse_args()
    if arguments.small:
        small(arguments.count, arguments.rounds)
    else:
        race(arguments.megabytes * 1_000_000)
        limit()
