import errno
import os
import sqlite3
import stat
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal

import anyio
import pytest

from chaser_trio import (
    CsvStore,
    DuplicateFilter,
    Engine,
    Item,
    JsonlStore,
    OutputError,
    Pipeline,
    Request,
    StateError,
    StatefulStage,
    Trapper,
)
from chaser_trio.state.sqlite import store as sqlite
from chaser_trio.testing import FakePage, FakeWeb
from tests.support.sites import A, B, Walker, crawl, links, read_jsonl, star

pytestmark = pytest.mark.anyio


@pytest.fixture
def state(tmp_path):
    return tmp_path / "crawl.state"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.jsonl"


class Part(Item):
    url: str
    weight: Decimal = Decimal("1.10")


class Parts(Walker):
    """Three items a page."""

    def parse(self, response):
        yield from (Part(url=f"{response.url}#{n}") for n in range(3))
        yield from response.follow_all("a")


def parts_of(pages):
    return sorted(f"{url}#{n}" for url in pages for n in range(3))


def written(path):
    return sorted(item["url"] for item in read_jsonl(path))


async def test_a_pending_request_comes_back_whole(state):
    meta = {"when": datetime(2020, 1, 2, tzinfo=UTC), "part": Part(url="x"), "ids": {1: (b"\xff",)}}

    class Detailed(Trapper):
        start_urls = [A]

        def parse(self, response):
            yield Request(f"{A}/0")
            yield Request(
                f"{A}/1",
                method="PUT",
                body=b"\x00\xff",
                headers={"X-A": "é"},
                callback=self.detail,
                meta=meta,
                priority=3,
            )

        def detail(self, response):
            yield {"url": response.meta}

    await crawl(star(2), Detailed(), frontier_db=state, max_pages=1)
    found, web, _ = await crawl(star(2), Detailed(), frontier_db=state, max_pages=1)
    [visit] = web.visits
    assert (visit.url, visit.method, visit.body, visit.headers["x-a"]) == (
        f"{A}/1",
        "PUT",
        b"\x00\xff",
        "é",
    )
    assert found == [meta]


async def test_a_finished_crawl_says_so_and_changes_nothing(state, out, tmp_path):
    options = {"frontier_db": state, "pipeline": [DuplicateFilter(), JsonlStore(out)]}
    await crawl(star(5), **options)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    _, web, stats = await crawl(star(5), **options)
    assert (stats.finish_reason, web.visits) == ("already_finished", [])
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    assert stat.S_IMODE(state.stat().st_mode) == 0o600


async def test_new_seeds_may_be_added_and_unfiltered_ones_are_not_repeated(state):
    def seeds(*urls):
        return Walker(start_requests=lambda: [Request(url, dont_filter=True) for url in urls])

    pages = {A: "", B: ""}
    assert len((await crawl(pages, seeds(A, A), frontier_db=state))[0]) == 2
    assert (await crawl(pages, seeds(B, A, A), frontier_db=state))[0] == [f"{B}/"]


async def test_cookies_and_the_memory_of_stages_survive(state):
    class Numbered(StatefulStage):
        async def restore(self, resume):
            self.count = resume.state or 0

        async def process(self, item):
            self.count += 1
            return {"url": self.count}

        async def checkpoint(self):
            return self.count

    def parse(response):
        yield from [{"url": "same"}, {"url": response.url}, *response.follow_all("a")]

    pages = {A: FakePage(links("0"), headers={"Set-Cookie": "id=1"}), f"{A}/0": ""}
    runs = [
        await crawl(
            pages,
            Walker(parse=parse),
            frontier_db=state,
            max_pages=1,
            pipeline=[DuplicateFilter(), Numbered()],
        )
        for _ in range(2)
    ]
    assert [found for found, _, _ in runs] == [[1, 2], [3]]
    assert runs[1][1].visits[0].headers["cookie"] == "id=1"


async def test_a_preset_cookie_is_put_in_again_only_if_the_user_changes_it(state):
    pages = star(2) | {f"{A}/": FakePage(links("0", "1"), headers={"Set-Cookie": "id=rotated"})}
    sent = []
    for value in ("first", "first", "second"):
        _, web, _ = await crawl(pages, frontier_db=state, max_pages=1, cookies={"id": value})
        sent.append(web.visits[-1].headers["cookie"])
    assert sent == ["id=first", "id=rotated", "id=second"]


async def test_a_hosts_delay_outlives_the_run(state):
    _, first, _ = await crawl(
        star(1), frontier_db=state, max_pages=1, download_delay=0.3, obey_robots=False
    )
    _, second, _ = await crawl(star(1), frontier_db=state, download_delay=0.3, obey_robots=False)
    assert second.visits[0].time - first.visits[0].time >= 0.29


async def test_what_max_items_cuts_off_is_given_first_by_the_next_run(state, out):
    web = FakeWeb(star(2))
    for expected in (2, 4, 6, 8, 9):
        await crawl(web, Parts(), frontier_db=state, max_items=2, pipeline=[JsonlStore(out)])
        assert len(read_jsonl(out)) == expected
    assert [item["url"] for item in read_jsonl(out)[:3]] == parts_of([f"{A}/"])
    assert written(out) == parts_of(star(2))
    assert len(web.urls) == 3


async def test_items_collected_by_a_run_that_never_returned_wait_in_the_state(state):
    web = FakeWeb(star(2) | {f"{A}/1": [FakePage(latency=60), ""]})
    engine = Engine(transport=web, frontier_db=state, checkpoint_interval=0.01)
    async with anyio.create_task_group() as group:
        group.start_soon(engine.run, Parts())
        while not state.exists() or held(state) < 6:
            await anyio.sleep(0.01)
        group.cancel_scope.cancel()
    items = await engine.run(Parts())
    assert sorted(items, key=lambda part: part.url) == [Part(url=url) for url in parts_of(star(2))]
    assert sorted(web.urls) == [f"{A}/", f"{A}/0", f"{A}/1", f"{A}/1"]
    assert await engine.run(Parts()) == []


def held(state):
    with closing(sqlite3.connect(state)) as db:
        has_table = db.execute("SELECT 1 FROM sqlite_master WHERE name = 'held'").fetchone()
        return db.execute("SELECT count(*) FROM held").fetchone()[0] if has_table else 0


@pytest.mark.parametrize("with_store", [False, True])
async def test_a_consumer_that_leaves_half_way_through_a_page_gets_the_rest_next_time(
    state, out, with_store
):
    engine = Engine(
        transport=FakeWeb(star(3)), frontier_db=state, pipeline=[JsonlStore(out)][:with_store]
    )
    taken = []
    for _ in range(7):
        async with engine.open(Parts()) as running:
            async for part in running:
                taken.append(part.url)
                if len(taken) % 2 == 0:
                    break
    assert sorted(taken) == parts_of(star(3))
    assert not with_store or written(out) == parts_of(star(3))


async def test_retrying_failures_does_not_write_a_callbacks_earlier_items_again(state, out):
    class Flaky(Parts):
        breaks_at = None

        def parse(self, response):
            for n, result in enumerate(super().parse(response)):
                if n == self.breaks_at:
                    raise KeyError
                yield result

    options = {"frontier_db": state, "pipeline": [JsonlStore(out)], "max_retries": 0}
    web = FakeWeb(star(1) | {"https://a.example/old": FakePage.redirect("/")})
    seeds = [f"{A}/old"]
    await crawl(web, Flaky(start_urls=seeds, breaks_at=1), **options)
    assert (await crawl(web, Flaky(start_urls=seeds), **options))[2].requests_sent == 0
    await crawl(web, Flaky(start_urls=seeds, breaks_at=2), retry_failed=True, **options)
    assert len(read_jsonl(out)) == 2
    await crawl(web, Flaky(start_urls=seeds), retry_failed=True, **options)
    assert written(out) == parts_of(star(1))


async def test_a_host_that_was_unreachable_is_asked_again_when_failures_are_retried(state):
    web = FakeWeb(star(0) | {f"{A}/robots.txt": [FakePage(fault="dns"), ""]})
    assert (await crawl(web, frontier_db=state, max_retries=0))[2].failed == {"dns": 1}
    assert (await crawl(web, frontier_db=state, retry_failed=True))[0] == [f"{A}/"]


async def test_a_false_positive_of_the_filter_never_drops_a_page(monkeypatch):
    class AlwaysMaybe:
        def add(self, key):
            return True

    monkeypatch.setattr(sqlite, "seen_filter", AlwaysMaybe)
    pages = {url: html + links("/", "0", "1") for url, html in star(30).items()}
    assert sorted((await crawl(pages))[0]) == sorted(pages)


class Crash(BaseException):
    pass


@pytest.mark.slow
async def test_a_crash_at_each_step_of_each_checkpoint_loses_and_doubles_nothing(tmp_path):
    class Tripwire(StatefulStage):
        """Stands before and after the stores, and crashes at the nth of its calls."""

        left = 0

        async def step(self, item=None):
            Tripwire.left -= 1
            if Tripwire.left == 0:
                raise Crash
            return item

        process = checkpoint = committed = step

    def refuse_one(item):
        if item.url == f"{A}/0#1":
            raise ValueError
        return item

    expected = [url for url in parts_of(star(1)) if url != f"{A}/0#1"]
    for crash_at in range(1, 100):
        folder = tmp_path / str(crash_at)
        stages = [
            DuplicateFilter(key="url"),
            refuse_one,
            Tripwire(),
            JsonlStore(folder / "a.jsonl"),
            Tripwire(),
            CsvStore(folder / "a.csv"),
        ]
        pipeline = Pipeline(stages, dead_letter=folder / "dead.jsonl")
        options = {
            "frontier_db": folder / "state",
            "pipeline": pipeline,
            "checkpoint_interval": 1e-9,
            "obey_robots": False,
        }
        Tripwire.left = crash_at
        try:
            await crawl(star(1), Parts(), **options)
            break
        except Crash:
            await crawl(star(1), Parts(), **options)
        assert written(folder / "a.jsonl") == expected
        rows = (folder / "a.csv").read_text("utf-8-sig").splitlines()
        assert sorted(row.partition(",")[0] for row in rows[1:]) == expected
        assert len(read_jsonl(folder / "dead.jsonl")) == 1
    assert 18 < crash_at < 99


async def test_a_full_disk_stops_the_crawl_with_the_path_and_it_resumes_whole(
    state, out, monkeypatch
):
    real_write, room = os.write, [500]

    def write(descriptor, data):
        if not (out.exists() and os.path.samestat(os.fstat(descriptor), out.stat())):
            return real_write(descriptor, data)
        if not room[0]:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        count = real_write(descriptor, data[: room[0]])
        room[0] -= count
        return count

    options = {"frontier_db": state, "pipeline": [JsonlStore(out)], "checkpoint_interval": 1e-9}
    with monkeypatch.context() as patch, pytest.raises(OutputError, match=r"out\.jsonl.*No space"):
        patch.setattr(os, "write", write)
        await crawl(star(20), Parts(), **options)
    await crawl(star(20), Parts(), **options)
    assert written(out) == parts_of(star(20))


class Named(Walker):
    def parse(self, response):
        return response.follow_all("a", callback="leaf")

    def leaf(self, response):
        pass


def newer_format(state):
    with closing(sqlite3.connect(state)) as db:
        db.execute("PRAGMA user_version = 99")


def another_database(state):
    state.unlink()
    with closing(sqlite3.connect(state)) as db:
        db.execute("CREATE TABLE mine (a)")


def overwritten_page(state):
    data = state.read_bytes()
    state.write_bytes(data[:8192] + b"\x07" * 4096 + data[12288:])


@pytest.mark.parametrize(
    ("harm", "trapper", "message"),
    [
        (None, Walker(), "trapper 'Named', and not by 'Walker'"),
        (None, Walker(name="Named"), "the callback 'leaf'"),
        (newer_format, Named(), "format 99"),
        (another_database, Named(), "not a state file"),
        (overwritten_page, Named(), "damaged"),
        (lambda state: state.write_bytes(state.read_bytes()[:10_000]), Named(), "damaged"),
        (lambda state: state.write_text("url,title\n" * 50), Named(), "not a state file"),
    ],
)
async def test_a_refusal_is_clear_and_changes_nothing(state, harm, trapper, message):
    await crawl(star(3), Named(), frontier_db=state, max_pages=1)
    if harm:
        harm(state)
    before = state.read_bytes()
    with pytest.raises(StateError, match=message):
        await crawl(star(3), trapper, frontier_db=state)
    assert (state.read_bytes(), list(state.parent.iterdir())) == (before, [state])


async def test_a_second_crawl_on_the_same_file_is_refused(state):
    engine = Engine(transport=FakeWeb(star(3)), frontier_db=state)
    async with engine.open(Walker()) as first:
        for _ in range(2):
            with pytest.raises(StateError, match="in use"):
                await engine.run(Walker())
        assert len([item async for item in first]) == 4
