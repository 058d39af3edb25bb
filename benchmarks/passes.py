"""What passes cost: `python -m benchmarks.passes memory`, `size` or `traffic`.

The first two crawl a shop in memory, whose listings have 100 items each. From one pass to the next,
1 item in 20 gets another price, 1 in 100 is replaced, and 1 listing in 100 fails.
"""

import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import trio
from cyclopts import App

from benchmarks.process import BenchmarkError, measure, scratch
from benchmarks.sites import bookshop
from chaser_trio import Changes, Engine, JsonlStore, Trapper
from chaser_trio.stats import changes_in_words
from chaser_trio.testing import FakePage, FakeWeb
from tests.support.nginx import nginx

PER_PAGE = 100
ROOT = Path(__file__).parents[1]
MAIN = f"import sys; sys.path[0] = {str(ROOT)!r}; from benchmarks.passes import app; app()"

# A second pass with all but one of its pages done, without the minutes that crawling them takes.
_AS_IF_CRAWLED = """
PRAGMA journal_mode = OFF; PRAGMA cache_size = -500000;
DELETE FROM requests; DELETE FROM parents; DELETE FROM packs; DELETE FROM seen_items;
INSERT INTO passes (number, day) SELECT 2, day FROM passes;
DELETE FROM meta WHERE name GLOB 'stage *';
WITH RECURSIVE place (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM place WHERE n < {items})
INSERT INTO known_items SELECT randomblob(16), randomblob(8), 'https://shop.example/' || (n / 100),
    n / 100, '0 parse',
    json_object('sku', 'old-' || n, 'title', 'The collected works, volume ' || n,
    'url', 'https://shop.example/book/' || n, 'price', 10), 1, 0 FROM place;
INSERT INTO seen_items SELECT iif(rowid % 100 = 1, randomblob(16), key),
    iif(rowid % 20, digest, randomblob(8)), url, page, callback,
    CASE WHEN rowid % 100 = 1 THEN json_set(fields, '$.sku', 'new-' || rowid)
    WHEN rowid % 20 THEN fields ELSE json_set(fields, '$.price', 11) END, 1, 0 FROM known_items
    WHERE fields LIKE '%old-%';
"""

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
    print(f"pass {number}: {changes_in_words(changes)}")


@app.command
def memory(items: int = 1_000_000) -> None:
    """The peak memory of the run that ends a pass, compares its items and writes the changes."""
    with scratch() as folder:
        one(folder, PER_PAGE, 1)
        with closing(sqlite3.connect(folder / "state")) as db:
            db.executescript(_AS_IF_CRAWLED.format(items=items))
        used = measure([sys.executable, "-c", MAIN, "one", folder, PER_PAGE, 2], folder)
        print(
            f"{used.peak_mib:.0f} MiB, {used.cpu:.0f} s of CPU, a state of {_mib(folder):.0f} MiB"
        )
        print(used.output, end="")


@app.command
def size(items: int = 2_000, passes: int = 30) -> None:
    """The size of the state after the first pass and after the last."""
    with scratch() as folder:
        one(folder, items, 1)
        first = _mib(folder)
        for number in range(2, passes + 1):
            one(folder, items, number)
        print(f"{first:.2f} MiB, then {_mib(folder):.2f} MiB: {_mib(folder) / first:.2f} times")


@app.command
def traffic(pages: int = 200, *, gzip: bool = False) -> None:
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
