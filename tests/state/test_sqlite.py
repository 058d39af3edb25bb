"""What a state file does to be small: it finds keys by hash, and stores a shared text once."""

import sqlite3
from contextlib import closing

import pytest

from chaser_trio.errors import StateError
from chaser_trio.policy.outcome import Outcome
from chaser_trio.state.sqlite import hashes
from chaser_trio.state.sqlite.outcomes import outcomes_in
from chaser_trio.state.store import Progress, Selection
from tests.state.test_contract import FAILED, A, State, admit, urls_granted
from tests.support.redis import complete, granted, queued

pytestmark = pytest.mark.trio


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state.db"


def column(path, query):
    with closing(sqlite3.connect(path)) as db:
        return [value for (value,) in db.execute(query)]


async def test_the_hash_is_that_of_stored_files():
    keys = [f"{A}/", f"{A}/ POST", f"{A}/é"]
    assert [hashes.key_hash(key) for key in keys] == [
        -15734915983823,
        -15734920662635,
        -136903375542108,
    ]


async def test_keys_parents_and_packs_are_not_confused_if_all_hashes_collide(path, monkeypatch):
    class Colliding:
        def __init__(self, *args, **options):
            self.digest = lambda: b"\1"

    monkeypatch.setattr(hashes, "blake2b", Colliding)
    state = State(path)
    chain = [queued(f"{A}/{n}", parent=f"{A}/{n - 1}", meta={"n": n}) for n in range(3)]
    for request in chain:
        async with state.run() as store:
            store.admit(chain[0])
            store.admit(request)
            await store.commit(Progress())
    async with state.run() as store:
        assert await granted(store) == chain
        complete(store, chain[1])
        complete(store, chain[2], FAILED)
        await store.commit(Progress())
    async with state.reader() as reader:
        assert [entry.state for entry in await reader.entries(f"{A}/0")] == ["pending"]
        assert (await reader.entry(f"{A}/1")).state == "done"
        assert await reader.entry(f"{A}/3") is None
    with outcomes_in(path) as outcomes:
        [failure] = outcomes.urls("failed", None)
        assert (failure["url"], failure["source"]) == (f"{A}/2", f"{A}/1")


async def test_a_key_that_is_queued_again_has_one_row(path):
    async with State(path).run() as store:
        store.refuse(queued(f"{A}/1"), "depth")
        await store.commit(Progress())
        admit(store, f"{A}/1")
        await store.commit(Progress())
    assert column(path, "SELECT state FROM urls") == ["pending"]


async def test_a_pending_link_takes_under_200_bytes(path):
    links = [f"{A}/catalogue/{n:032}.html" for n in range(3000)]
    async with State(path).run() as store:
        await store.commit(Progress())
        empty = path.stat().st_size
        for n, url in enumerate(links):
            admit(store, url, parent=links[n // 20], depth=2, callback="book")
        await store.commit(Progress())
    assert len(links[0]) == 65
    assert (path.stat().st_size - empty) / len(links) < 200


async def test_a_pack_is_kept_until_its_last_request_has_ended(path):
    state = State(path)
    async with state.run(host_concurrency=2) as store:
        admit(store, f"{A}/done", f"{A}/fails", meta={"shared": 1})
        admit(store, f"{A}/dropped", meta={"alone": 1})
        await store.commit(Progress())
        done, fails = await granted(store)
        assert await store.drop(Selection()) == 1
        complete(store, done)
        complete(store, fails.after(attempts=3), FAILED)
        await store.commit(Progress())
    assert column(path, "SELECT count(*) FROM packs") == [1]
    async with state.run(retry_failed=True) as store:
        assert await granted(store) == [fails]
        complete(store, fails, Outcome("skipped", "robots"))
        await store.commit(Progress())
    assert column(path, "SELECT text FROM packs") == []


async def test_new_tries_leave_a_pending_request_with_the_same_pack_as_it_is(path):
    state = State(path)
    async with state.run() as store:
        admit(store, f"{A}/fails", f"{A}/waits")
        fails, waits = await granted(store)
        complete(store, fails.after(attempts=1), FAILED)
        store.put_back(waits.after(attempts=1), 0)
        await store.commit(Progress())
    async with state.run(retry_failed=True) as store:
        assert [each.state.attempts for each in await granted(store)] == [0, 1]


async def test_only_a_run_that_retries_needs_the_callback_of_a_failed_request(path):
    state = State(path)
    async with state.run() as store:
        admit(store, f"{A}/fails", callback="book")
        complete(store, *await granted(store), FAILED)
        await store.commit(Progress())
    async with state.run(methods=()) as store:
        assert await urls_granted(store) == []
    with pytest.raises(StateError, match="'book'"):
        async with state.run(methods=(), retry_failed=True):
            pass
