"""From format 1, as release 1.0.0 wrote it, to the present one."""

import json
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from chaser_trio import StateError
from chaser_trio.frontier.keys import url_of
from chaser_trio.state.reader import open_reader
from chaser_trio.state.redis.server import key_of
from chaser_trio.state.sqlite import schema, statefile
from chaser_trio.state.sqlite.outcomes import outcomes_in
from tests.passes.shop import Days, Shop
from tests.promises import archives
from tests.promises.test_stored import Keeper, carries_on, keep
from tests.support.machine import ROOT
from tests.support.redis import RedisServer
from tests.support.sites import A, Walker, crawl, links

pytestmark = pytest.mark.trio

URL_COLUMNS = (
    "id, key, url, host, rank, depth, parent, added, state, reason, status, detail, packed"
)
KILLED_AT_A_STATEMENT = """
import os, signal, sqlite3, sys, trio
from tests.promises.test_stored import carries_on

def connect(*args, real=sqlite3.connect, **options):
    db = real(*args, **options)
    db.set_trace_callback(lambda sql: sys.argv[2] in sql and os.kill(os.getpid(), signal.SIGKILL))
    return db

sqlite3.connect = connect
trio.run(carries_on, sys.argv[1])
"""


@pytest.fixture
def stored(tmp_path):
    return archives.unpack("format-1", tmp_path)


def format_of(state):
    with closing(sqlite3.connect(state)) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


async def test_a_run_raises_the_number_but_a_reader_or_a_refusal_does_not(stored):
    days = Days(stored)
    days.state = stored / "crawl.state"
    before = days.state.read_bytes()
    await days.passes()
    with pytest.raises(StateError, match="made by the trapper 'Keeper'"):
        await days.run(trapper=Shop())
    assert days.state.read_bytes() == before
    await carries_on(days.state)
    assert format_of(days.state) == schema.FORMAT


async def test_the_user_is_told_of_a_migration_once(stored, caplog):
    await keep(stored / "new.state", Keeper())
    with pytest.raises(StateError, match="made by the trapper 'Keeper'"):
        await keep(stored / "crawl.state", Shop())
    assert "migrating" not in caplog.text
    for _ in range(2):
        await keep(stored / "crawl.state", Keeper())
    assert caplog.text.count("migrating the state") == 1


@pytest.mark.parametrize("name", ["crawl.state", "sitemap.state", "check.state"])
async def test_each_url_reads_the_same_in_both_formats(stored, name):
    async def read(state):
        with closing(sqlite3.connect(state)) as db:
            rows = db.execute(f"SELECT {URL_COLUMNS} FROM urls ORDER BY id").fetchall()
        async with open_reader(str(state), "") as reader:
            by_key = [await reader.entry(key) for _, key, *_ in rows]
            by_url = [await reader.entries(url_of(key)) for _, key, *_ in rows]
            assert rows
            assert all(by_key + by_url)
            with outcomes_in(state) as outcomes:
                unfetched = [*outcomes.urls("failed", None), *outcomes.urls("skipped", None)]
            return rows, by_key, by_url, unfetched, await reader.counts()

    before = await read(stored / name)
    with statefile.for_crawling(stored / name) as db, db:
        db.execute("BEGIN")
        schema.migrate(db)
    assert (format_of(stored / name), await read(stored / name)) == (schema.FORMAT, before)


async def test_an_unfinished_state_finishes_before_its_second_pass(stored):
    _, web = await keep(stored / "crawl.state", Keeper(), recrawl=True)
    assert web.urls == [f"{A}/form"]
    _, web = await keep(stored / "crawl.state", Keeper(), recrawl=True)
    assert web.urls == [f"{A}/", f"{A}/flaky", f"{A}/form"]


async def test_a_finished_state_begins_its_second_pass(stored):
    days = Days(stored)
    days.state = stored / "service/jobs/e9bcb0ed1024/state.db"
    with closing(sqlite3.connect(days.state)) as db:
        [name] = json.loads(
            db.execute("SELECT value FROM meta WHERE name='trappers'").fetchone()[0]
        )
    assert await days.changes({"": "<li id=a>"}, trapper=Shop(name=name)) == ["new a"]
    assert [(each.number, each.pages) for each in await days.passes()] == [(1, 5), (2, 1)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "statement",
    ["INSERT INTO requests", "CREATE VIEW", "CREATE TABLE pages", "INSERT INTO passes", "COMMIT"],
)
async def test_a_kill_leaves_format_1_whole(stored, statement):
    state = stored / "crawl.state"
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_AT_A_STATEMENT, state, statement], cwd=ROOT
    )
    assert (killed.returncode, format_of(state)) == (-signal.SIGKILL, 1)
    await carries_on(state)


async def test_a_cache_keeps_its_old_entries_beside_new_ones(stored):
    cache = stored / "cache"
    await crawl(
        {f"{A}/more": links("/")},
        Walker(start_urls=[f"{A}/more"]),
        cache_dir=cache,
        cache_mode="replay",
    )
    assert (cache / "chaser-cache-format").read_text() == "3\n"
    found, _, _ = await crawl(
        {}, Walker(start_urls=[f"{A}/more"]), cache_dir=cache, cache_mode="offline"
    )
    assert found == [f"{A}/more", f"{A}/", f"{A}/new"]


async def test_a_worker_that_joins_raises_the_number_of_a_redis_state(stored):
    with RedisServer(stored / "redis") as redis:
        before = redis.ask("HGET", key_of("Keeper", "meta"), "format")
        await carries_on(redis.url)
        assert (int(before), int(redis.ask("HGET", key_of("Keeper", "meta"), "format"))) == (1, 3)


async def test_a_redis_state_is_left_to_its_old_workers_while_they_run(stored):
    with RedisServer(stored / "redis") as redis:
        now = int(redis.ask("TIME").split()[0])
        redis.ask("ZADD", key_of("Keeper", "workers"), now + 19, "old")
        with pytest.raises(StateError, match="workers of an older version"):
            await carries_on(redis.url)
        assert int(redis.ask("HGET", key_of("Keeper", "meta"), "format")) == 1
        redis.ask("ZREM", key_of("Keeper", "workers"), "old")
        await carries_on(redis.url)
