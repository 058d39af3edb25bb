"""The one command: `python -m benchmarks`, from the root of the checkout."""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

import pytest
from cyclopts import App, Parameter, validators

from benchmarks import alone, cores, report, results
from benchmarks.process import BenchmarkError
from benchmarks.race import Course, Figures, lengthen, race, warm_up
from benchmarks.sites import WORK, bookshop

README = Path(__file__).parents[1] / "README.md"
MANUAL_PAGE = README.parent / "docs" / "benchmarks.md"

Workload = Literal[
    "site", "tls", "manual", "long", "broad", "start", "queue", "long-queue", "wide", "cores"
]
USUAL = ("site", "tls", "manual", "cores", "broad", "start", "queue", "wide")
Key = Literal["command", "trio", "asyncio", "loop", "scrapling", "scrapy", "crawlee"]
QUICK = ("command", "trio", "loop")
Count = Annotated[int, Parameter(validator=validators.Number(gte=1))]

app = App(
    name="python -m benchmarks",
    version_flags=(),
    default_parameter=Parameter(negative=(), consume_multiple=True),
)


@app.default
def run(
    *,
    workloads: tuple[Workload, ...] = USUAL,
    contenders: tuple[Key, ...] = QUICK,
    rounds: Count = 3,
    slow_rounds: Count = 1,
    pages: Annotated[int, Parameter(validator=validators.Number(gte=100))] = 5_000,
    cores_pages: Annotated[int, Parameter(validator=validators.Number(gte=100))] = 2_000,
    hosts: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=10_000))] = 1_000,
    delay: Annotated[float, Parameter(validator=validators.Number(gt=0))] = 4.0,
    urls: Count = 1_000_000,
    publish: bool = False,
) -> int:
    """Measure chaser-trio against a hand-written loop and other frameworks.

    Args:
        workloads: What to measure.
        contenders: Who crawls site, tls and manual.
        rounds: Runs of chaser-trio and the loop.
        slow_rounds: Runs of the other frameworks, and of cores.
        pages: The size of the site; long has ten times as many.
        cores_pages: The size of the site in cores.
        hosts: The hosts of broad and of the queues.
        delay: Seconds between requests to one host, in broad.
        urls: Pending URLs in queue; long-queue has ten times as many.
        publish: Also write the results into docs/benchmarks.md and the README.
    """
    entry = contenders, rounds, slow_rounds
    measures: dict[str, Callable[[], Figures]] = {
        "site": lambda: race(Course.shop(pages), *entry),
        "tls": lambda: race(Course.shop(pages, secure=True), *entry),
        "manual": lambda: race(Course.manual(), *entry),
        "long": lambda: lengthen(pages),
        "cores": lambda: cores.compare(cores_pages, slow_rounds),
        "broad": lambda: alone.broad_crawl(hosts, delay),
        "start": alone.start_up,
        "queue": lambda: alone.long_queue(urls, hosts),
        "long-queue": lambda: alone.long_queue(10 * urls, hosts),
        "wide": alone.wide_page,
    }
    succeeded = [_attempt(workload, measures[workload]) for workload in workloads]
    show(publish=publish and all(succeeded))
    return 0 if all(succeeded) else 1


@app.command
def prepare(*, contenders: tuple[Key, ...] = QUICK, pages: Count = 5_000) -> None:
    """Generate the site and install the contenders, which a run would otherwise do first."""
    bookshop(pages)
    for key in contenders:
        warm_up(key)


@app.command(name="report")
def show(*, publish: bool = False) -> None:
    """Print the results so far, and with --publish write them into the manual and the README."""
    if not (figures := results.load()):
        raise BenchmarkError("nothing has been measured yet")
    print(report.markdown(figures))
    report.write(figures, WORK / "results.md")
    if publish:
        report.write(figures, MANUAL_PAGE)
        report.write_headline(figures, README)


def _attempt(workload: str, measure: Callable[[], Figures]) -> bool:
    """A workload that fails does not cost the others their turn."""
    print(workload, file=sys.stderr)
    started = time.monotonic()
    try:
        results.save(workload, measure())
    except (BenchmarkError, pytest.skip.Exception) as error:  # the latter: a program is missing
        print(f"  failed: {error}", file=sys.stderr)
        return False
    print(f"  took {time.monotonic() - started:.0f} s", file=sys.stderr)
    return True


if __name__ == "__main__":
    try:
        app()
    except BenchmarkError as error:
        sys.exit(f"error: {error}")
