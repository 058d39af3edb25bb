"""Crawls of one site behind nginx, by each contender in turn."""

import json
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.peers import CONTENDERS, Job
from benchmarks.process import BenchmarkError, measure, scratch
from benchmarks.sites import bookshop
from tests.support.nginx import nginx, python_manual

Figures = dict[str, Any]
Items = Counter[str]

_NGINX = "charset utf-8; keepalive_requests 1000000;"


@dataclass(frozen=True)
class Course:
    root: Path
    detail: str  # the selector of the fourth field
    pages: int | None = None  # where it is known
    secure: bool = False  # TLS, HTTP/2 on offer, and gzip

    @classmethod
    def shop(cls, pages: int, *, secure: bool = False) -> "Course":
        return cls(bookshop(pages), "p.price", pages, secure)

    @classmethod
    def manual(cls) -> "Course":
        return cls(python_manual(), "li.nav-item-1 a")


def race(course: Course, keys: Sequence[str], rounds: int, slow_rounds: int) -> Figures:
    """Each contender's runs, in the order of the rounds. The slow ones sit out the last."""
    runs: dict[str, list[Figures]] = {key: [] for key in keys}
    for key in (key for key in runs if CONTENDERS[key].is_ours):
        warm_up(key, secure=course.secure)
    expected = None
    for number in range(rounds):
        order = [key for key in runs if number < slow_rounds or not CONTENDERS[key].is_slow]
        for key in reversed(order) if number % 2 else order:
            run, items = crawl(course, key)
            print(f"  {CONTENDERS[key].name}: {run['cpu']:.2f} s of CPU", file=sys.stderr)
            expected = expected or items
            check_same(items, expected, CONTENDERS[key].name)
            runs[key].append(run)
    return {"pages": runs[keys[0]][0]["pages"], "runs": runs}


def lengthen(pages: int) -> Figures:
    """CPU per page at two sizes, less that of a site of one page: start-up would hide growth."""
    warm_up("trio")
    sizes = 1, pages, 10 * pages
    one, *runs = (crawl(Course.shop(size), "trio")[0] for size in sizes)
    for run in runs:
        run["cpu_per_page"] = (run["cpu"] - one["cpu"]) / (run["pages"] - 1)
    return {"short": runs[0], "long": runs[1]}


def warm_up(key: str, *, secure: bool = False) -> None:
    """pip has compiled the peers' modules; a checkout's are compiled when first imported."""
    crawl(Course.shop(1, secure=secure), key)


def crawl(course: Course, key: str) -> tuple[Figures, Items]:
    contender, config = CONTENDERS[key], _NGINX + " gzip on;" * course.secure
    with nginx(course.root, http2=course.secure, config=config) as server, scratch() as folder:
        output = folder / "items.jsonl"
        job = Job(f"{server.url}/index.html", course.detail, output, server.ca_file)
        usage = measure(contender.command(job), folder)
        items = read_items(output, server.url)
        protocols = sorted({request.protocol for request in server.requests()})
    pages = items.total()
    if not pages or pages != (course.pages or pages):
        raise BenchmarkError(f"{contender.name} wrote {pages:,} items from {course.root}")
    figures = {"pages": pages, "cpu": usage.cpu, "wall": usage.wall, "peak_mib": usage.peak_mib}
    return figures | {"protocol": ", ".join(protocols)}, items


def read_items(path: Path, origin: str) -> Items:
    """In one spelling and without the origin, whose port differs from run to run."""
    with path.open(encoding="utf-8") as lines:
        items = (json.loads(line.replace(origin, "")) for line in lines)
        return Counter(map(_spelling, items))


def _spelling(item: dict[str, str | None]) -> str:
    """The command trims a text and writes null for none. The scripts do not, and write ""."""
    trimmed = {name: (value or "").strip() for name, value in item.items()}
    return json.dumps(trimmed, sort_keys=True, ensure_ascii=False)


def check_same(items: Items, expected: Items, name: str) -> None:
    if items != expected:
        extra, lacking = items - expected, expected - items
        raise BenchmarkError(
            f"{name} wrote other items than the first run: {extra.total()} more, such as "
            f"{min(extra, default=None)}; {lacking.total()} fewer, such as "
            f"{min(lacking, default=None)}"
        )
