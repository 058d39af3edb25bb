"""Workers' files hold each item once, whatever happens to the workers."""

import os
import signal
from contextlib import ExitStack
from pathlib import Path
from uuid import uuid4

import pytest

from chaser_trio import JsonlStore, OutputError, PageStore, SettingsError, StatefulStage
from chaser_trio.pipeline.stores.outputs import store_for
from chaser_trio.testing import FakePage, FakeWeb
from tests.pipeline.driver import read_jsonl
from tests.pipeline.exported import column
from tests.pipeline.test_moved import contents, urls
from tests.state.redis.site import timed_site
from tests.state.redis.test_crawls import PAGES, books, together
from tests.support.cli import started
from tests.support.sites import A, crawl, star

NAMES = ["o.jsonl", "o.csv", "o.warc", "o.parquet", "o.tsv", "pages"]

# Trouble comes at the worst moment: the files have rows that the state has yet to commit.
TRAPPER = """
import os
from chaser_trio import CrawlTrapper, CsvStore, ExportStore, JsonlStore, PageStore, Store, WarcStore

class Trouble(Store):
    checkpoints = 0
    has_rows = False

    def process(self, item):
        self.has_rows = True
        return item

    def checkpoint(self):
        self.checkpoints += self.has_rows
        has_rows, self.has_rows = self.has_rows, False
        if has_rows and self.checkpoints == int(os.environ.get("AT", 0)):
            os.kill(os.getpid(), int(os.environ["SIGNAL"]))

class Pages(CrawlTrapper):
    start_urls = [{start!r}]
    pipeline = [
        JsonlStore("out/o.jsonl"), CsvStore("out/o.csv"), WarcStore("out/o.warc"),
        ExportStore("out/o.parquet"), ExportStore("out/o.tsv"), PageStore("out/pages"), Trouble(),
    ]

    def parse_item(self, response):
        yield {{"url": response.url, f"new{{response.url[-1]}}": "widens the CSV"}}
"""


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def stores(if_exists="refuse", names=NAMES):
    return [
        (PageStore if name == "pages" else store_for)(f"out/{name}", if_exists=if_exists)
        for name in names
    ]


def urls_in_parts():
    found = {}
    for name in NAMES[:-1]:
        read = column if name in ("o.parquet", "o.tsv") else urls
        parts = Path("out").glob(name.replace(".", ".worker-*."))
        found[name] = sorted(url for part in parts for url in read(part))
    index = [row for part in Path("out/pages").glob("index.*.jsonl") for row in read_jsonl(part)]
    files = [path for path in Path("out/pages").glob("pages.*/*/*") if path.is_file()]
    assert sorted(files) == sorted(Path("out/pages", row["file"]) for row in index)
    return found | {"pages": sorted(row["url"] for row in index)}


def each_once(pages):
    return dict.fromkeys(NAMES, sorted(pages))


@pytest.fixture
def worker(redis, short_leases):
    """Starts workers on a site of 24 pages. `worker.site` is that site."""
    with ExitStack() as stack:
        site, job = stack.enter_context(timed_site(24)), uuid4().hex
        Path("pages.py").write_text(TRAPPER.format(start=site.urls[0]))
        command = ["run", "pages.py", "--state", redis.url, "--job-name", job]
        command += ["--checkpoint-interval", 0.01, "--concurrency", 2, "--download-delay", 0.03]

        def start(number=0, at=0):
            env = {"SIGNAL": str(int(number)), "AT": str(at)}
            return stack.enter_context(started(*command, env=env))

        start.site = site
        yield start


def finishes(process):
    _, errors = process.communicate(timeout=120)
    assert process.returncode == 0, errors
    return errors


@pytest.mark.slow
def test_killed_workers_parts_are_cut_back_by_the_next_worker(worker):
    for at in (1, 3):
        assert worker(signal.SIGKILL, at).wait(60) == -signal.SIGKILL
    for part in Path("out").glob("*.jsonl"):
        with part.open("a") as file:
            file.write('{"url": "half a li')
    assert "cannot" not in finishes(worker())
    assert urls_in_parts() == each_once(worker.site.urls)
    assert not list(Path("out").glob(".*.spool"))


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGCONT, signal.SIGKILL], ids=["wakes", "is killed"])
def test_a_frozen_workers_rows_are_taken_back(worker, ending):
    frozen = worker(signal.SIGSTOP, 3)
    os.waitpid(frozen.pid, os.WUNTRACED)
    finishes(worker())
    rows = [row for part in Path("out").glob("o.*.jsonl") for row in read_jsonl(part)]
    assert len(rows) > len(worker.site.urls)  # it holds its locks, so nobody has cut its part
    frozen.send_signal(ending)
    finishes(frozen if ending == signal.SIGCONT else worker())
    assert urls_in_parts() == each_once(worker.site.urls)


@pytest.mark.trio
@pytest.mark.slow
async def test_an_earlier_crawls_parts_are_refused_added_to_or_replaced(redis):
    async def today(if_exists, names=NAMES, site=star(2)):  # noqa: B008
        options = {"frontier_db": redis.url, "job_name": uuid4().hex, "max_retries": 0}
        await crawl(site, pipeline=stores(if_exists, names), **options)

    await together(redis.url, books(), stages=stores)
    assert urls_in_parts() == each_once(PAGES)
    Path("out/o.20240131.jsonl").write_text("the user's own")
    yesterday = contents("out")
    for name in NAMES:
        with pytest.raises(OutputError, match="already holds data"):
            await today("refuse", [name])
    await today("overwrite", site={f"{A}/": FakePage(status=503)})
    assert contents("out") == yesterday

    await today("append")
    assert urls_in_parts() == each_once([*PAGES, *star(2)])
    await together(redis.url, books(), stages=lambda: stores("overwrite"))
    assert urls_in_parts() == each_once(PAGES)
    assert Path("out/o.20240131.jsonl").read_text() == "the user's own"


@pytest.mark.trio
@pytest.mark.parametrize("if_exists", ["refuse", "overwrite"])
async def test_a_crawl_that_carries_on_keeps_its_own_parts(redis, if_exists):
    options = {"frontier_db": redis.url, "job_name": uuid4().hex}
    await crawl(star(5), pipeline=stores(if_exists), max_pages=2, **options)
    await crawl(star(5), pipeline=stores(if_exists), **options)
    assert urls_in_parts() == each_once(star(5))


class Counter(StatefulStage):
    def restore(self, resume):
        self.count = resume.state or 0

    def checkpoint(self):
        return self.count


class FileCounter(JsonlStore):
    def __init__(self):
        super().__init__("o.jsonl")

    async def checkpoint(self):
        return await super().checkpoint() | {"count": 1}


@pytest.mark.trio
@pytest.mark.parametrize("kind", [Counter, FileCounter])
async def test_a_stateful_stage_is_refused_unless_it_keeps_its_own_state(redis, kind):
    web, stage = FakeWeb(star(1)), kind()
    options = {"frontier_db": redis.url, "job_name": uuid4().hex, "pipeline": [stage]}
    with pytest.raises(SettingsError, match=r"would start with no state.*keeps_own_state"):
        await crawl(web, **options)
    assert not web.visits
    stage.keeps_own_state = True
    _, _, stats = await crawl(web, **options)
    assert stats.items_scraped == 2
