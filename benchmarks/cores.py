"""What `processes` gains.

`chaser crawl --markdown`, with a state, crawls the bookshop from nginx in one process and with two
parser processes, in turn. Times are of the whole command, start-up included. The CPU for a page is
that of a crawl less that of a crawl of one page.
"""

import json
import sys
from statistics import median
from typing import NamedTuple

from benchmarks.process import BenchmarkError, measure, scratch
from benchmarks.race import Figures
from benchmarks.sites import bookshop
from tests.support.nginx import nginx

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


def compare(pages: int, rounds: int) -> Figures:
    """The `speedups` of each round, and the milliseconds of CPU for a page with two parsers."""
    with nginx(bookshop(pages)) as server:
        url = f"{server.url}/index.html"
        start = crawl(url, 2, "--max-pages", 1)
        ones, twos = zip(*((crawl(url, 1), crawl(url, 2)) for _ in range(rounds)), strict=True)
    if len(ones[0].rows) != pages or any(run.rows != ones[0].rows for run in ones + twos):
        raise BenchmarkError("the crawls did not all give the same row for each page")

    def ms_a_page(seconds: list[float], at_start: float) -> float:
        return (median(seconds) - at_start) / (pages - 1) * 1000

    return {
        "pages": pages,
        "speedups": [one.wall / two.wall for one, two in zip(ones, twos, strict=True)],
        "main_ms": ms_a_page([run.main_cpu for run in twos], start.main_cpu),
        "parser_ms": ms_a_page([run.parsers_cpu for run in twos], start.parsers_cpu),
    }
