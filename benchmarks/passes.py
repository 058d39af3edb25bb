"""What passes cost: `python -m benchmarks.passes memory`, `size` or `traffic`.

The first two crawl a shop in memory, whose listings have 100 items each. From one pass to the next,
1 item in 20 gets another price, 1 in 100 is replaced, and 1 listing in 100 fails.
"""

import json
import sys
from pathlib import Path

import trio
from cyclopts import App

from benchmarks.process import BenchmarkError, measure, scratch
from benchmarks.sites import bookshop
from chaser_trio import Changes, Engine, JsonlStore, Trapper
from chaser_trio.testing import FakePage, FakeWeb
from tests.support.nginx import nginx

PER_PAGE = 100
ROOT = Path(__file__).parents[1]
MAIN = f"import sys; sys.path[0] = {str(ROOT)!r}; from benchmarks.passes import app; app()"

app = App(name="python -m benchmarks.passes", version_flags=())


class Listings(Trapper):
    start_urls = ["https://shop.example/"]

    def parse(self, response):
        content = response.json()
        yield from content["items"]
        yield from map(response.follow, content["links"])


def listing(page: int, number: int) -> list[dict[str, object]]:
    """A page's items in the pass `number`."""
    return [
        {
            "sku": f"sku-{place}-{(place + number) // 100}",
            "title": f"The collected works, volume {place}",
            "url": f"https://shop.example/book/{place}",
            "price": 10 + (place + number) // 20 % 7,
        }
        for place in range(page * PER_PAGE, (page + 1) * PER_PAGE)
    ]


@app.command
def one(folder: Path, items: int, number: int) -> None:
    """Make the pass `number`, and check its rows against its counts."""
    pages = items // PER_PAGE

    def answer(visit):
        if not (path := visit.url.rpartition("/")[2]):
            return json.dumps({"items": [], "links": [f"/{page}" for page in range(pages)]})
        if number > 1 and (int(path) + number) % 100 == 0:
            return FakePage(status=500)
        return json.dumps({"items": listing(int(path), number), "links": []})

    engine = Engine(
        transport=FakeWeb(default=answer),
        pipeline=[Changes("sku"), JsonlStore(folder / "{pass}.jsonl")],
        frontier_db=folder / "state",
        recrawl=True,
        obey_robots=False,
        max_retries=0,
    )
    trio.run(engine.run, Listings())
    changes = engine.stats.changes
    with open(folder / f"{number}.jsonl", "rb") as rows:
        if sum(1 for _ in rows) != changes["new"] + changes["changed"] + changes["gone"]:
            raise BenchmarkError(f"the rows of pass {number} do not match {changes}")


@app.command
def memory(items: int = 1_000_000) -> None:
    """The peak memory of a first pass, and of one that compares with it."""
    with scratch() as folder:
        for number in (1, 2):
            used = measure([sys.executable, "-c", MAIN, "one", folder, items, number], folder)
            print(
                f"pass {number}: {used.peak_mib:.0f} MiB, {used.cpu:.0f} s of CPU, "
                f"a state of {_mib(folder):.0f} MiB"
            )


@app.command
def size(items: int = 10_000, passes: int = 30) -> None:
    """The size of the state after the first pass and after the last."""
    with scratch() as folder:
        one(folder, items, 1)
        first = _mib(folder)
        for number in range(2, passes + 1):
            one(folder, items, number)
        print(f"{first:.2f} MiB, then {_mib(folder):.2f} MiB: {_mib(folder) / first:.2f} times")


@app.command
def traffic(pages: int = 500, *, gzip: bool = False) -> None:
    """What nginx sends in two passes over the unchanged bookshop."""
    with scratch() as folder, nginx(bookshop(pages), config="gzip on;" * gzip) as site:
        command = [sys.executable, "-m", "chaser_trio", "crawl", site.url, "--state", "state"]
        for number in (1, 2):
            before = len(site.requests())
            measure([*command, "--recrawl", "--changes", "url"], folder)
            answers = site.requests()[before:]
            bodies = sum(answer.size for answer in answers)
            in_all = sum(answer.size_with_headers for answer in answers)
            print(f"pass {number}: {bodies:,} bytes of bodies, {in_all:,} with the headers")


def _mib(folder: Path) -> float:
    return (folder / "state").stat().st_size / 2**20


if __name__ == "__main__":
    app()
