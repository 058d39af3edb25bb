"""What `processes` gains: `python -m benchmarks.cores [PAGES [SECONDS]]`.

`chaser crawl --markdown`, with a state, crawls the bookshop from nginx in one process and with two
parser processes, in turn. Times are of the whole command, start-up included. The CPU for a page is
that of a crawl less that of a crawl of one page.
"""

import json
import sys
from collections.abc import Iterator
from statistics import median
from typing import NamedTuple

from benchmarks.process import BenchmarkError, measure, scratch
from benchmarks.sites import bookshop
from tests.support.nginx import nginx

PAGES = 3_000
SECONDS = 150
TARGET = 1.5

# The command itself, but that it prints the CPU time of its own process as it exits.
_CHASER = """
import atexit, sys, time
atexit.register(lambda: print(time.process_time()))
from chaser_trio.cli import main
sys.exit(main())
"""


class Run(NamedTuple):
    wall: float
    main_cpu: float
    parsers_cpu: float
    rows: list[str]


def crawl(url: str, processes: int, *flags: object) -> Run:
    command = [sys.executable, "-c", _CHASER, "crawl", url, "--markdown", "--processes", processes]
    command += ["-o", "rows.jsonl", "--state", "state", "--host-concurrency", 16, *flags]
    with scratch() as folder:
        usage = measure(command, folder)
        with (folder / "rows.jsonl").open(encoding="utf-8") as lines:
            rows = sorted(_without_depth(line) for line in lines)
    main_cpu = float(usage.output)
    return Run(usage.wall, main_cpu, usage.cpu - main_cpu, rows)


def _without_depth(line: str) -> str:
    """Which link reaches a page first differs from run to run, also in one process."""
    return str(json.loads(line) | {"depth": None})


def in_turn(url: str, seconds: float) -> Iterator[tuple[Run, Run]]:
    """As many rounds as fit in the time, and at least one."""
    while True:
        one, two = crawl(url, 1), crawl(url, 2)
        yield one, two
        seconds -= one.wall + two.wall
        if seconds < one.wall + two.wall:
            return


def main(pages: int = PAGES, seconds: int = SECONDS) -> None:
    with nginx(bookshop(pages)) as server:
        url = f"{server.url}/index.html"
        start_one, start_two = (crawl(url, count, "--max-pages", 1) for count in (1, 2))
        ones, twos = zip(*in_turn(url, seconds), strict=True)
    if len(ones[0].rows) != pages or any(run.rows != ones[0].rows for run in ones + twos):
        raise BenchmarkError("the crawls did not all give the same row for each page")

    def ms_a_page(seconds: list[float], at_start: float) -> float:
        return (median(seconds) - at_start) / (pages - 1) * 1000

    alone = ms_a_page([run.main_cpu for run in ones], start_one.main_cpu)
    in_main = ms_a_page([run.main_cpu for run in twos], start_two.main_cpu)
    in_parsers = ms_a_page([run.parsers_cpu for run in twos], start_two.parsers_cpu)
    ratios = [one.wall / two.wall for one, two in zip(ones, twos, strict=True)]
    walls = [median(run.wall for run in runs) for runs in (ones, twos)]
    print(f"{pages:,} pages, the same rows in all {2 * len(ones)} crawls")
    print(f"one process: {walls[0]:.1f} s, of which {start_one.wall:.1f} to start")
    print(f"two parser processes: {walls[1]:.1f} s, of which {start_two.wall:.1f} to start")
    print(
        f"{median(ratios):.2f} times as fast ({min(ratios):.2f} to {max(ratios):.2f}): "
        f"the target of {TARGET} is {'met' if median(ratios) >= TARGET else 'missed'}"
    )
    print(f"CPU for a page in one process: {alone:.2f} ms")
    print(f"with two: {in_main:.2f} ms in the main process, {in_parsers:.2f} ms in a parser")
    print(f"so the main process could feed {in_parsers / in_main:.1f} cores")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
