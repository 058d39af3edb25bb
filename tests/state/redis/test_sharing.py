"""Several stores on one crawl, driven by hand."""

import itertools
from contextlib import AsyncExitStack, asynccontextmanager
from unittest.mock import patch
from uuid import uuid4

import anyio
import pytest
from msgspec.structs import replace

from chaser_trio.errors import StateError
from chaser_trio.frontier.robots import robots_request
from chaser_trio.policy.cookies import Cookie
from chaser_trio.policy.outcome import Outcome
from chaser_trio.policy.robots import RobotsFile
from chaser_trio.policy.throttle import ThrottleState
from chaser_trio.state.reader import open_reader
from chaser_trio.state.redis import connection
from chaser_trio.state.redis import server as redis_server
from chaser_trio.state.redis.store import RedisStore
from chaser_trio.state.store import Progress
from tests.support.redis import RedisServer, complete, config_for, granted, queued

pytestmark = pytest.mark.trio

A, B = "https://a.example", "https://b.example"


class Team:
    """Its leases are long, so that no heartbeat comes and none lapses unless a test says so."""

    def __init__(self, redis, stack, settings):
        self.job, self._redis, self._stack, self._settings = uuid4().hex, redis, stack, settings

    async def join(self, *urls, seeded=True, **changes):
        config = replace(config_for(self.job, **self._settings), **changes)
        with patch.object(connection, "LEASE_SECONDS", 900):
            store = RedisStore(config, self._redis.url)
        store.nudged = anyio.Event()
        store.saved = await self._stack.enter_async_context(store.open(lambda: store.nudged.set()))
        for url in urls:
            store.admit(queued(url))
        if seeded:
            store.seeded()
        await store.lease(0)
        return store

    def lapse(self, store):
        self._redis.ask("ZADD", redis_server.key_of(self.job, "workers"), 1, store.saved.worker)

    def calls(self, *stores):
        """How many the server has had from each."""
        key = redis_server.key_of(self.job, "calls")
        return [int(self._redis.ask("HGET", key, store.saved.worker)) for store in stores]

    async def entry(self, key):
        async with open_reader(self._redis.url, self.job) as reader:
            return await reader.entry(key)


@asynccontextmanager
async def team_on(redis, **settings):
    async with AsyncExitStack() as stack:
        yield Team(redis, stack, settings)


def refreshed(store):
    store.mark_stale()
    return store


async def test_slots_and_gaps_hold_across_workers(redis):
    async with team_on(redis, download_delay=100) as team:
        one, two = await team.join(f"{A}/1", f"{A}/2"), await team.join(f"{A}/1")
        [first] = await granted(one)
        assert await granted(two) == []
        one.sent(first, ago=0)
        await one.lease(0)
        grant = await refreshed(two).lease(10)
        assert (grant.requests, grant.pending) == ([], 1)
        assert 90 < grant.wake_in <= 100


async def test_an_idle_worker_makes_no_calls_and_is_rung_when_there_is_work(redis):
    async with team_on(redis) as team:
        busy, idle = await team.join(), await team.join()
        await idle.lease(4)
        calls = team.calls(idle)
        await idle.lease(4)
        assert team.calls(idle) == calls
        busy.admit(queued(f"{A}/"))
        await busy.lease(0)
        with anyio.fail_after(30):
            await idle.nudged.wait()
        assert len(await granted(idle)) == 1


async def test_a_busy_worker_leaves_a_big_hosts_slot_to_an_idle_one(redis):
    async with team_on(redis) as team:
        busy, idle = await team.join(*(f"{A}/{n}" for n in range(9))), await team.join()
        first, *_ = await granted(busy)
        assert await granted(idle) == []
        busy.release(first, ThrottleState(), pause=0, spent=True)
        assert await granted(busy) == []
        assert len(await granted(refreshed(idle))) == 1


async def test_the_crawl_is_not_over_until_all_is_seeded_and_committed(redis):
    async with team_on(redis) as team:
        one, two = await team.join(seeded=False), await team.join()
        assert not (await two.lease(1)).exhausted
        one.admit(queued(f"{A}/"))
        one.seeded()
        complete(one, *await granted(one))
        assert (await one.lease(1)).exhausted
        assert not (await refreshed(two).lease(1)).exhausted
        await one.commit(Progress())
        assert (await refreshed(two).lease(1)).exhausted


async def test_a_late_worker_undoes_nothing_but_its_links_count(redis):
    async with team_on(redis) as team:
        late, other = await team.join(f"{A}/1", f"{A}/2"), await team.join()
        first, second = await granted(late)
        team.lapse(late)
        for each in await granted(other):
            complete(other, each)
        await other.commit(Progress())
        late.admit(queued(f"{A}/link"))
        late.release(first, ThrottleState(backoff=9), pause=500, spent=True)
        late.put_back(first, 0)
        assert await granted(late) == []
        assert not await late.land(second, f"{B}/")
        complete(late, second, Outcome("failed", "timeout"))
        await late.commit(Progress())
        assert [(t.url, throttle) for t, throttle in (await late.lease(9)).requests] == [
            (f"{A}/link", ThrottleState())
        ]
        assert (await team.entry(second.key)).state == "done"


async def test_a_link_to_a_page_that_a_dead_worker_landed_on_is_not_lost(redis):
    async with team_on(redis) as team:
        dead, other = await team.join(f"{A}/hop"), await team.join()
        assert await dead.land(*await granted(dead), f"{B}/")
        other.admit(queued(f"{B}/"))
        assert await granted(other) == []
        team.lapse(dead)
        assert {each.url for each in await granted(refreshed(other))} == {f"{A}/hop", f"{B}/"}


async def test_a_page_whose_lease_was_lost_counts_once_in_the_totals(redis):
    async with team_on(redis) as team:
        frozen, other = await team.join(f"{A}/"), await team.join()
        complete(frozen, *await granted(frozen))
        frozen.add_totals({"items": 2})
        team.lapse(frozen)
        complete(other, *await granted(refreshed(other)))
        other.add_totals({"items": 2})
        for each in (other, frozen):
            await each.commit(Progress())
        assert (await frozen.totals())["items"] == 2


async def test_a_page_that_kills_workers_is_failed_and_its_companions_are_not(redis):
    poison, pages = f"{A}/poison", [f"{A}/before", f"{A}/poison", f"{A}/after"]
    async with team_on(redis) as team:
        worker, deaths = await team.join(*pages), 0
        while requests := await granted(worker):
            if poison in [each.url for each in requests]:
                deaths += 1
                team.lapse(worker)
                worker = await team.join()
            else:
                complete(worker, *requests)
        await worker.commit(Progress())
        entries = [await team.entry(page) for page in pages]
    assert deaths == 4
    assert [(each.state, each.reason) for each in entries] == [
        *(("done", ""), ("failed", "worker died"), ("done", ""))
    ]


async def test_a_stale_pace_does_not_undo_a_back_off(redis):
    async with team_on(redis) as team:
        one, two = await team.join(*(f"{A}/{n}" for n in range(3))), await team.join()
        [refused], [answered] = await granted(one, 1), await granted(two, 1)
        one.release(refused, ThrottleState(squeeze=0.5), pause=0, spent=True)
        await one.lease(0)
        two.release(answered, ThrottleState(usual_latency=0.1), pause=0, spent=True)
        assert [throttle for _, throttle in (await two.lease(1)).requests] == [
            ThrottleState(squeeze=0.5)
        ]


async def test_cookies_come_with_the_next_grant_and_cost_no_call_while_unchanged(redis):
    async with team_on(redis) as team:
        one, two = await team.join(*(f"https://www.a.example/{n}" for n in "12")), await team.join()
        for value in ("first", "second"):
            jar = await one.jar("a.example")
            one.put_cookies("a.example", jar.put(Cookie("id", value, domain=".a.example"), 1))
            await one.lease(0)
            [leased] = await granted(two, 1)
            assert (await two.jar("a.example")).header(leased.url, 1) == f"id={value}"
        calls = team.calls(two, one)
        await two.jar("a.example"), await one.jar("a.example")
        assert (team.calls(two, one)) == calls


async def test_robots_txt_that_another_has_just_fetched_is_not_fetched_again(redis):
    async with team_on(redis) as team:
        one, two = await team.join(), await team.join()
        for store in (one, two):
            store.await_robots(robots_request(queued(f"{A}/")))
        [robots] = await granted(one)
        one.release(robots, ThrottleState(), pause=0, spent=False)
        one.put_robots(robots, RobotsFile(expires=4e9))
        await one.lease(0)
        assert (await two.lease(1)).exhausted


async def test_held_items_reach_one_worker_of_a_later_run_even_if_another_dies_with_them(redis):
    async with team_on(redis) as team:
        holder = await team.join()
        await holder.commit(Progress(hold=["item"]))
        for _ in range(2):
            companion = await team.join()
            assert companion.saved.held == []
            team.lapse(holder), team.lapse(companion)
            holder = await team.join()
            assert holder.saved.held == ["item"]


@pytest.mark.slow
async def test_a_call_whose_answer_is_lost_takes_effect_once(redis, monkeypatch):
    run, heard = redis_server.Script.run, set()

    async def lose_each_first_answer(script, client, caller, operations):
        answer = await run(script, client, caller, operations)
        if '"number"' in caller and caller not in heard:
            heard.add(caller)
            raise TimeoutError
        return answer

    async with team_on(redis, max_pages=2) as team:
        store = await team.join(*(f"{A}/{n}" for n in range(3)))
        monkeypatch.setattr(redis_server.Script, "run", lose_each_first_answer)
        for number in range(2):
            [leased] = await granted(store, 1)
            assert leased.url == f"{A}/{number}"
            complete(store, leased)
        assert (await store.lease(1)).pending == 1
        assert len(heard) == 3


@pytest.mark.usefixtures("failed_connections")
async def test_a_restart_that_loses_the_last_calls_loses_no_link_and_shortens_no_gap(tmp_path):
    with RedisServer(tmp_path, "--appendonly", "yes", "--appendfsync", "always") as redis:
        async with team_on(redis) as team:
            store = await team.join(f"{A}/1", f"{B}/1", f"{B}/2")
            first, slow = await granted(store, 2)
            store.release(slow, ThrottleState(crawl_delay=0.001), pause=0, spent=True)
            store.finish(slow, Outcome("done"))
            await store.commit(Progress())
            [log] = tmp_path.glob("appendonlydir/*.incr.aof")
            earlier = log.read_bytes()
            store.admit(queued(f"{A}/link"))
            complete(store, first)
            await store.commit(Progress())
            redis.kill()
            log.write_bytes(earlier)
            redis.start()
            await refreshed(store).lease(10)
            grant = await store.lease(10)
    assert [each.url for each, _ in grant.requests] == [f"{A}/1", f"{A}/link"]
    assert grant.wake_in > 800  # a forgotten grant for the paced host may still be sent


async def test_a_server_that_has_lost_much_more_stops_the_worker(redis, monkeypatch):
    monkeypatch.setattr(connection, "JOURNAL_SECONDS", 0)
    with pytest.raises(StateError, match="has lost more than"):
        async with team_on(redis) as team:
            store = await team.join(f"{A}/")
            redis.ask("FLUSHALL")
            await store.lease(1)
    assert redis.ask("DBSIZE") == "0"


async def test_a_grant_may_be_sent_only_while_its_lease_is_sure_to_last(redis):
    async with team_on(redis) as team:
        now = itertools.count(step=1000)  # as if it froze between any two looks at the clock
        store = await team.join(f"{A}/", clock=lambda: next(now))
        grant = await store.lease(1)
    assert grant.requests
    assert grant.send_within < 0
