"""What chaser-trio has to reach, and whether the figures say that it does."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

from benchmarks.peers import CONTENDERS
from benchmarks.process import OPEN_FILES
from benchmarks.results import RACES, Results, leads

_TESTS = {
    "at least": operator.ge,
    "at most": operator.le,
    "over": operator.gt,
    "under": operator.lt,
}
_PLAIN = {"scrapling": ("at least", 2), "scrapy": ("at least", 4)}
_LEADS = {
    "site": {"loop": ("at least", 0.8), **_PLAIN},
    "tls": {"loop": ("at least", 0.8), "scrapling": ("over", 1), "scrapy": ("at least", 2)},
    "manual": {"loop": ("at least", 0.9), **_PLAIN},
}


@dataclass(frozen=True)
class Target:
    what: str
    value: float
    test: str
    bound: float
    spelling: str = "{:.2f}"

    @property
    def met(self) -> bool:
        return bool(_TESTS[self.test](self.value, self.bound))


def targets(results: Results) -> Iterator[Target]:
    """Those that have been measured. Each names its size, since a small run proves little."""
    yield from _races(results)
    if figures := results.get("long"):
        short, long = figures["short"], figures["long"]
        what, growth = f"{long['pages']:,} pages", long["cpu_per_page"] / short["cpu_per_page"]
        yield Target(f"{what}: CPU per page against {short['pages']:,}", growth, "at most", 1.2)
        yield Target(f"{what}: peak memory", long["peak_mib"], "under", 200, "{:.0f} MiB")
    if figures := results.get("cores"):
        yield Target(
            "Two parser processes against none", median(figures["speedups"]), "at least", 1.5
        )
    if figures := results.get("broad"):
        what, gap = f"{figures['hosts']:,} hosts", figures["smallest_gap"]
        yield Target(
            f"{what}: share of the allowed rate", figures["share"], "at least", 0.95, "{:.1%}"
        )
        yield Target(f"{what}: smallest gap", gap, "at least", figures["delay"], "{:.4f} s")
        yield Target(f"{what}: most open files", figures["open_files"], "under", OPEN_FILES, "{:,}")
    if figures := results.get("start"):
        version, first = median(figures["version"]), median(figures["first_request"])
        yield Target("`chaser version`", version, "under", 0.3, "{:.2f} s")
        ratio = median(map(operator.truediv, figures["first_request"], figures["imports"]))
        yield Target("`chaser crawl`: first request", first, "under", 1, "{:.2f} s")
        yield Target("`chaser crawl`: first request against imports alone", ratio, "at most", 2)
    yield from _queues(results)


def _races(results: Results) -> Iterator[Target]:
    for workload, bounds in _LEADS.items():
        runs, what = results.get(workload, {}).get("runs", {}), RACES[workload]
        for key in (key for key in bounds if key in runs):
            lead = median(leads(runs[key]))
            yield Target(f"{what}: lead over {CONTENDERS[key].name}", lead, *bounds[key])
        if "asyncio" in runs:
            share = 1 / median(leads(runs["asyncio"]))
            yield Target(f"{what}: asyncio against Trio", share, "at least", 0.8, "{:.0%}")


def _queues(results: Results) -> Iterator[Target]:
    if short := results.get("queue"):
        what = f"{short['pending']:,} pending"
        yield Target(f"{what}: peak memory", short["peak_mib"], "under", 250, "{:.0f} MiB")
        size = short["disk_mib"] * 2**20 / short["pending"]
        yield Target(f"{what}: disk for a URL", size, "at most", 200, "{:.0f} bytes")
        yield Target(f"{what}: admitted per second", short["rate"], "at least", 21_000, "{:,.0f}")
        first = short["first_request"]
        yield Target(f"{what}: first request on resume", first, "at most", 5, "{:.2f} s")
    if long := results.get("long-queue"):
        what = f"{long['pending']:,} pending"
        yield Target(f"{what}: peak memory", long["peak_mib"], "under", 400, "{:.0f} MiB")
        if short:
            what += f": admission rate against {short['pending']:,}"
            yield Target(what, long["rate"] / short["rate"], "at least", 0.5, "{:.0%}")
