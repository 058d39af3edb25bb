"""What a pass takes over from the one before: the cache, cookies, sessions and outputs."""

import gzip
import os
import sqlite3
from contextlib import closing
from datetime import date

import pytest

from chaser_trio import (
    Changes,
    CsvStore,
    DbStore,
    Engine,
    ExportStore,
    JsonlStore,
    Session,
    SettingsError,
)
from chaser_trio.testing import FakePage, FakeWeb
from tests.passes.shop import Shop, page
from tests.support.sites import A, read_jsonl

pytestmark = pytest.mark.trio


def validated(body):
    """It stays fresh for a year, unless asked about."""
    headers = {"ETag": f'"{hash(body)}"', "Cache-Control": "max-age=31536000"}

    def answer(visit):
        is_same = visit.headers.get("if-none-match") == headers["ETag"]
        return FakePage(b"" if is_same else body, status=304 if is_same else 200, headers=headers)

    return answer


@pytest.mark.parametrize("mode", ["http", "replay"])
async def test_pages_and_fetches_are_revalidated_however_fresh(days, mode):
    class Stock(Shop):
        async def product(self, response):
            return {"sku": "a", "left": (await self.fetch("/stock")).json()}

    site = {"": validated(page("p1")), "p1": validated("<p>"), "stock": validated("1")}
    await days.run(site, trapper=Stock(), cache_mode=mode)
    rows = await days.run({"stock": validated("2")}, trapper=Stock(), cache_mode=mode)
    assert [(row["left"], row["_previous"]) for row in rows] == [(2, {"left": 1})]
    assert (len(days.web.urls), days.engine.stats.bytes_downloaded) == (3, 1)


async def test_a_later_pass_revalidates_also_when_it_is_resumed_without_recrawl(days):
    await days.run({"": validated(page("p1")), "p1": validated(page(a=1))})
    await days.run({"p1": validated(page(a=2))}, max_pages=1)
    assert await days.changes(recrawl=False) == ["changed a"]
    assert await days.changes(recrawl=False) == []
    assert days.engine.stats.finish_reason == "already_finished"


async def test_a_new_pass_begins_with_a_new_login(days):
    class Member(Shop):
        session = Session(login="log_in")

        async def log_in(self):
            await self.fetch(f"{A}/login")

    site = {"": page(a=1), "login": FakePage(headers={"Set-Cookie": "id=7"})}
    await days.run(site, trapper=Member())
    await days.run(trapper=Member())
    sent = [(visit.url, visit.headers.get("cookie")) for visit in days.web.visits[-2:]]
    assert sent == [(f"{A}/login", None), (f"{A}/", "id=7")]


async def test_limits_on_a_host_count_for_each_pass(days):
    await days.run({"": page("p1"), "p1": page(a=1), "p2": page(b=1)}, max_pages_per_host=2)
    assert await days.changes({"": page("p2")}, max_pages_per_host=2) == ["new b"]


def count_rows(path):
    if path.suffix == ".db":
        with closing(sqlite3.connect(path)) as db:
            return db.execute("SELECT count(*) FROM items").fetchone()[0]
    lines = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return len(lines.splitlines()) - (path.suffix == ".csv")


@pytest.mark.parametrize(
    ("store", "suffix"),
    [(JsonlStore, "jsonl"), (CsvStore, "csv"), (DbStore, "db"), (ExportStore, "jsonl.gz")],
)
async def test_passes_name_their_outputs_and_append_to_one_name(
    days, tmp_path, store, suffix, caplog
):
    names = ("{pass}", "{date}", "taken")
    outputs = [store(tmp_path / f"{name}.{suffix}", if_exists="refuse") for name in names]
    for prices in ({"a": 1, "b": 2}, {"a": 3, "b": 2}):
        (tmp_path / f"taken.{suffix}").unlink(missing_ok=True)
        await days.run({"": page(**prices)}, pipeline=[Changes("sku"), *outputs])
    [day] = {each.day for each in await days.passes()}
    assert abs((date.today() - date.fromisoformat(day)).days) <= 1
    found = {path.name.partition(".")[0]: count_rows(path) for path in tmp_path.glob(f"*.{suffix}")}
    assert found == {"1": 2, "2": 1, day: 3, "taken": 1}
    assert (caplog.text, list(tmp_path.glob("shop.state.1.*"))) == ("", [])


async def test_a_table_whose_name_grows_too_long_is_refused(days, tmp_path):
    store = DbStore(tmp_path / "items.db", table="t" * 37 + "{date}")
    with pytest.raises(SettingsError, match="table's name"):
        await days.run({"": page(a=1)}, pipeline=[Changes("sku"), store])


async def test_without_passes_braces_are_part_of_a_name(tmp_path):
    output = tmp_path / "{pass}.jsonl"
    await Engine(transport=FakeWeb({A: page(a=1)}), pipeline=[JsonlStore(output)]).run(Shop())
    assert len(read_jsonl(output)) == 1


async def test_changes_that_a_consumer_left_wait_for_the_next_run(days):
    web = FakeWeb({A: page(a=1, b=2, c=3)})
    engine = Engine(transport=web, frontier_db=days.state, pipeline=[Changes("sku")])
    async with engine.open(Shop()) as crawl:
        assert (await anext(crawl))["sku"] == "a"
    assert await days.changes() == ["new b", "new c"]
    assert days.web.visits == []


def cache_size(folder):
    return sum(path.stat().st_size for path in folder.glob("entries/*/*/*"))


async def test_the_cache_is_compressed(days, tmp_path):
    await days.run({"": "<p>words " * 10_000})
    assert 0 < cache_size(tmp_path / "shop.state-cache") < 2_000


async def test_a_limit_evicts_what_was_unused_for_longest(tmp_path):
    web = FakeWeb({f"{A}/{name}": os.urandom(10_000) for name in "abcd"})

    async def fetched(names, **options):
        web.visits.clear()
        settings = {"cache_dir": tmp_path, "cache_mode": "replay", "obey_robots": False}
        engine = Engine(transport=web, concurrency=1, **settings | options)
        await engine.run(Shop(start_urls=[f"{A}/{n}" for n in names], parse=lambda _: None))
        return "".join(url[-1] for url in web.urls)

    assert await fetched("abc") == "abc"
    assert await fetched("ad", max_cache_bytes=36_000) == "d"
    assert await fetched("acdb") == "b"
    await fetched("", cache_mode="offline", max_cache_bytes=1)
    assert cache_size(tmp_path) > 40_000
    await fetched("", max_cache_bytes=25_000)
    assert await fetched("abcd") == "ac"
