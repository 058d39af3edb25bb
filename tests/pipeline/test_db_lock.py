"""One crawl at a time in a table, in SQLite, in PostgreSQL and behind PgBouncer."""

import subprocess
import sys
from contextlib import AsyncExitStack

import anyio
import pytest

from chaser_trio import DbStore, OutputError
from tests.pipeline.driver import Frontier, connected, execute, read_table, write_page
from tests.support.machine import wait_until
from tests.support.postgres import pgbouncer

pytestmark = pytest.mark.trio
slow = pytest.mark.slow

HOLD_THE_TABLE = """
import sys, anyio
from chaser_trio import DbStore, Resume
anyio.run((store := DbStore(sys.argv[1])).restore, Resume(crawl_id="killed"))
print(flush=True)
sys.stdin.read()
"""


@pytest.fixture
def pooled_url(postgres_url):
    with pgbouncer(postgres_url, pool_size=3) as url:
        yield url


@pytest.fixture(params=["sqlite", *(pytest.param(n, marks=slow) for n in ("postgres", "pooled"))])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/items.db"
    return request.getfixturevalue(f"{request.param}_url")


def ask(url, query):
    with connected(url) as connection:
        return connection.exec_driver_sql(query).scalars().all()


def wait_for_no_locks(url):
    if url.startswith("postgres"):  # the server takes a moment to see that a client has gone
        locks = "SELECT pid FROM pg_locks WHERE locktype = 'advisory'"
        wait_until(lambda: not ask(url, locks), "the lock to go", 10)


async def assert_is_locked(url, frontier):
    with pytest.raises(OutputError, match=r"table items.* is being written by another crawl"):
        await frontier.run(DbStore(url, if_exists="overwrite"), [{"n": "rival"}])


@pytest.mark.parametrize("worker", [None, "w"])
async def test_a_second_crawl_is_refused_until_the_first_ends(url, tmp_path, worker):
    first = Frontier(tmp_path, worker=worker)
    async with first.running(DbStore(url)) as store:
        await assert_is_locked(url, Frontier(tmp_path))  # as from a copy of the state
        await write_page(store, "page", [{"n": 1}])
        await first.checkpoint(store)
        await assert_is_locked(url, Frontier(tmp_path, crawl_id="other", worker="w"))
    await Frontier(tmp_path, crawl_id="other").run(DbStore(url), [{"n": 2}])
    assert read_table(url) == [{"n": 1}, {"n": 2}]
    assert not list(tmp_path.glob("*lock*"))


async def test_of_crawls_that_start_together_exactly_one_runs(url, tmp_path):
    opened = []

    async def start(store):
        try:
            await store.restore(Frontier(tmp_path).resume)
            opened.append(store)
        except OutputError as error:
            assert "another crawl" in str(error)

    async with anyio.create_task_group() as tasks:
        for _ in range(5):
            tasks.start_soon(start, DbStore(url))
    for store in opened:
        await store.close()
    assert len(opened) == 1


async def test_another_table_is_free(url, tmp_path, frontier):
    async with frontier.running(DbStore(url)):
        await Frontier(tmp_path, crawl_id="other").run(DbStore(url, table="more"), [{"n": 1}])
    assert read_table(url, "more") == [{"n": 1}]


async def test_more_workers_than_connections_keep_the_lock_as_they_leave(url, tmp_path):
    workers = [(AsyncExitStack(), Frontier(tmp_path, worker=str(n))) for n in range(5)]
    stores = [await stack.enter_async_context(w.running(DbStore(url))) for stack, w in workers]
    for n, (stack, _) in enumerate(workers):
        await assert_is_locked(url, Frontier(tmp_path, crawl_id="other"))
        await write_page(stores[-1], str(n), [{"n": n}])
        await stores[-1].checkpoint()
        await stack.aclose()
    assert read_table(url) == [{"n": n} for n in range(5)]


@slow
async def test_a_kill_releases_the_lock(url, frontier):
    command = [sys.executable, "-c", HOLD_THE_TABLE, url]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        await assert_is_locked(url, frontier)
        holder.kill()
    wait_for_no_locks(url)
    await frontier.run(DbStore(url), [{"n": 1}])
    assert read_table(url) == [{"n": 1}]


@slow
async def test_a_lock_that_the_server_dropped_is_taken_again(postgres_url, frontier, tmp_path):
    drop = "SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory'"
    async with frontier.running(DbStore(postgres_url)) as store:
        assert ask(postgres_url, drop) == [True]
        wait_for_no_locks(postgres_url)
        await write_page(store, "first", [{"n": 1}])
        await store.checkpoint()
        assert ask(postgres_url, drop) == [True]
        wait_for_no_locks(postgres_url)
        async with Frontier(tmp_path, crawl_id="other").running(DbStore(postgres_url)):
            await write_page(store, "second", [{"n": 2}])
            with pytest.raises(OutputError, match="another crawl"):
                await store.checkpoint()
    assert read_table(postgres_url) == [{"n": 1}]


@slow
async def test_the_lock_outlasts_a_timeout_and_does_not_hold_back_vacuum(postgres_url, frontier):
    options = (
        "-cidle_in_transaction_session_timeout=300 -cdefault_transaction_isolation=serializable"
    )
    async with frontier.running(DbStore(f"{postgres_url}?options={options}")):
        await anyio.sleep(0.6)
        horizon = "SELECT coalesce(backend_xmin, backend_xid) FROM pg_stat_activity JOIN pg_locks"
        assert ask(postgres_url, f"{horizon} USING (pid) WHERE locktype = 'advisory'") == [None]


@slow
async def test_a_table_of_the_same_name_in_another_schema_is_free(postgres_url, frontier, tmp_path):
    execute(postgres_url, "CREATE SCHEMA shop")
    async with frontier.running(DbStore(postgres_url)):
        store = DbStore(f"{postgres_url}?options=-csearch_path=shop")
        await Frontier(tmp_path, crawl_id="other").run(store, [{"n": 1}])
    assert read_table(postgres_url, "shop.items") == [{"n": 1}]


@slow
async def test_crawl_after_crawl_works_behind_pgbouncer(postgres_url, tmp_path):
    pages = [[{"n": n}] * 2 for n in range(8)]
    with pgbouncer(postgres_url, pool_size=2) as url:
        for crawl in "abc":
            await Frontier(tmp_path, crawl_id=crawl).run(DbStore(url), *pages)
    assert len(read_table(postgres_url)) == 48


@slow
async def test_text_stays_text_after_another_worker_widens_the_column(postgres_url, tmp_path):
    async with Frontier(tmp_path, worker="a").running(DbStore(postgres_url)) as store:
        for page in range(8):
            await write_page(store, f"a{page}", [{"v": 1}, {"v": 2}])
            await store.checkpoint()
        await Frontier(tmp_path, worker="b").run(DbStore(postgres_url), [{"v": "text"}])
        await write_page(store, "last", [{"v": "007"}, {"v": "008"}])
        await store.checkpoint()
    assert read_table(postgres_url)[-2:] == [{"v": "007"}, {"v": "008"}]
