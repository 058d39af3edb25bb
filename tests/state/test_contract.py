"""What every frontier store does alike."""

from contextlib import asynccontextmanager
from uuid import uuid4

import anyio
import attrs
import pytest
from msgspec.structs import replace

from chaser_trio.errors import StateError
from chaser_trio.frontier.robots import robots_request
from chaser_trio.policy.cookies import Cookie
from chaser_trio.policy.outcome import Outcome
from chaser_trio.policy.robots import RobotsFile
from chaser_trio.policy.throttle import ThrottleState
from chaser_trio.request import MAX_PRIORITY
from chaser_trio.state.reader import open_reader
from chaser_trio.state.redis.store import RedisStore
from chaser_trio.state.sqlite.store import SqliteStore
from chaser_trio.state.store import ITEMS, Progress, Selection
from tests.support.redis import DONE, complete, config_for, granted, queued

pytestmark = pytest.mark.anyio

A, B = "https://a.example", "https://b.example"
FAILED = Outcome("failed", "HTTP 500", 500, "a cause, in any script: ошибка")


class State:
    def __init__(self, where):
        self._where, self._job = where, uuid4().hex

    @asynccontextmanager
    async def run(self, **settings):
        config = config_for(self._job, **settings)
        kind = RedisStore if isinstance(self._where, str) else SqliteStore
        store = kind(config, self._where)
        async with store.open(lambda: None) as self.saved:
            store.seeded()
            yield store

    def reader(self):
        return open_reader(str(self._where), self._job)


@pytest.fixture(params=["sqlite", "redis"])
def state(request, tmp_path):
    is_file = request.param == "sqlite"
    return State(tmp_path / "state.db" if is_file else request.getfixturevalue("redis").url)


def admit(store, *urls, **options):
    for url in urls:
        store.admit(queued(url, **options))


async def urls_granted(store, wanted=10):
    return [each.url for each in await granted(store, wanted)]


async def test_a_request_comes_back_as_it_went_in_and_only_once(state):
    odd = queued(f"{A}/?b=1&a=2", priority=-MAX_PRIORITY, depth=7, parent=A, meta={"x": "é\ud800"})
    async with state.run() as store:
        store.admit(odd)
        store.admit(odd)
        assert await granted(store) == [odd]
        store.admit(odd)
        complete(store, odd)
        await store.commit(Progress())
        store.admit(odd)
        assert (await store.lease(10)).exhausted


async def test_priority_comes_first_then_hosts_take_turns(state):
    async with state.run() as store:
        admit(store, f"{A}/deep", depth=2)
        admit(store, f"{A}/1", f"{A}/2", f"{B}/1", f"{B}/2")
        admit(store, "https://c.example/urgent", priority=5)
        assert await urls_granted(store) == [
            *("https://c.example/urgent", f"{A}/1", f"{B}/1", f"{A}/2", f"{B}/2", f"{A}/deep")
        ]


async def test_a_host_has_only_so_many_slots_and_fewer_when_squeezed(state):
    async with state.run(host_concurrency=2) as store:
        admit(store, *(f"{A}/{n}" for n in range(5)))
        first, second = await granted(store)
        store.release(first, ThrottleState(squeeze=0.5), pause=0, spent=True)
        assert await granted(store) == []
        assert store.throttle("a.example") == ThrottleState(squeeze=0.5)
        store.release(second, ThrottleState(), pause=0, spent=True)
        assert len(await granted(store)) == 2


async def test_a_gap_counts_from_when_the_last_request_was_sent(state):
    async with state.run(download_delay=100) as store:
        admit(store, f"{A}/1", f"{A}/2", f"{A}/3")
        [first] = await granted(store)
        assert (await store.lease(10)).wake_in is None
        store.sent(first, ago=101)
        [second] = await granted(store)
        store.sent(second, ago=30)
        grant = await store.lease(10)
        assert (grant.requests, grant.pending) == ([], 1)
        assert 60 < grant.wake_in <= 70


async def test_a_pause_holds_one_host_alone(state):
    async with state.run(host_concurrency=1) as store:
        admit(store, f"{A}/1", f"{A}/2")
        [first] = await granted(store)
        store.release(first, ThrottleState(), pause=100, spent=True)
        admit(store, f"{B}/1")
        assert await urls_granted(store) == [f"{B}/1"]
        assert 90 < (await store.lease(1)).wake_in <= 100


async def test_a_retry_returns_after_its_wait_with_its_new_state(state):
    async with state.run() as store:
        admit(store, f"{A}/soon", f"{A}/late")
        for each, wait in zip(await granted(store), (0.05, 100), strict=True):
            store.release(each, ThrottleState(), pause=0, spent=False)
            store.put_back(each.after(attempts=1), wait)
        await store.lease(0)
        await anyio.sleep(0.06)
        grant = await store.lease(10)
        assert [(t.url, t.state.attempts) for t, _ in grant.requests] == [(f"{A}/soon", 1)]
        assert (grant.pending, grant.exhausted) == (1, False)


async def test_a_refusal_is_counted_once_and_a_better_link_undoes_it(state):
    async with state.run() as store:
        store.refuse(queued(f"{A}/"), "depth")
        store.refuse(queued(f"{A}/"), "depth")
        assert (await store.lease(10)).skipped == {"depth": 1}
        admit(store, f"{A}/")
        grant = await store.lease(10)
        assert (len(grant.requests), grant.skipped) == (1, {"depth": -1})


async def test_what_was_not_committed_is_done_again(state):
    async with state.run() as store:
        admit(store, f"{A}/kept", f"{A}/finished", f"{A}/out")
        kept, finished, _ = await granted(store)
        complete(store, kept)
        await store.commit(Progress())
        complete(store, finished)
        await store.lease(1)
        first = state.saved
    async with state.run() as store:
        assert await urls_granted(store) == [f"{A}/finished", f"{A}/out"]
    assert (first.resumed, state.saved.resumed) == (False, True)
    assert first.crawl_id == state.saved.crawl_id


async def test_max_pages_is_exact_and_counts_per_run(state):
    for _ in range(2):
        async with state.run(max_pages=2) as store:
            admit(store, *(f"{A}/{n}" for n in range(9)))
            first, second = await granted(store)
            complete(store, first)
            complete(store, second, spent=False)
            [third] = await granted(store)
            complete(store, third)
            grant = await store.lease(10)
            assert (grant.requests, grant.out_of_pages) == ([], True)
            await store.commit(Progress(last=True))


async def hop_to(store, source, target):
    store.admit(queued(source, priority=9))
    [start] = await granted(store, 1)
    hop = replace(queued(target, priority=9, parent=source), key=f"{target} >{source}")
    store.release(start, ThrottleState(), pause=0, spent=False)
    store.redirect(start, Outcome("redirected", status=301, detail=target), hop)
    assert await granted(store, 1) == [hop]
    return hop


async def test_one_chain_lands_on_a_page_and_takes_its_place_in_the_queue(state):
    page = f"{B}/page"
    async with state.run() as store:
        admit(store, page, parent=f"{B}/")
        first, second = await hop_to(store, f"{A}/1", page), await hop_to(store, f"{A}/2", page)
        assert [await store.land(first, page), await store.land(second, page)] == [True, False]
        complete(store, replace(first, landed=page))
        await store.commit(Progress())
        assert not await store.land(second, page)
        complete(store, second, Outcome.of_duplicate(200))
        assert (await store.lease(10)).exhausted
        await store.commit(Progress())
    async with state.reader() as reader:
        [entry] = await reader.entries(page)
        assert (entry.key, entry.url, entry.state, entry.parent) == (page, page, "done", f"{B}/")
        assert (await reader.entry(f"{A}/2")).detail == page


async def test_a_page_that_was_landed_on_is_pending_again_after_a_kill(state):
    async with state.run() as store:
        admit(store, f"{B}/page")
        hop = await hop_to(store, f"{A}/", f"{B}/page")
        await store.commit(None)
        assert await store.land(hop, f"{B}/page")
    async with state.run() as store:
        assert [each.key for each in await granted(store)] == [hop.key, f"{B}/page"]


@pytest.mark.parametrize("reason", [None, "timeout"])
async def test_a_host_waits_for_its_robots_txt_which_is_kept_if_readable(state, reason):
    file = RobotsFile(text="Disallow: /é", expires=4e9, reason=reason)
    async with state.run() as store:
        admit(store, f"{A}/")
        assert await store.robots(A) is None
        store.await_robots(robots_request(queued(f"{A}/")))
        store.await_robots(robots_request(queued(f"{A}/other")))
        [robots] = await granted(store)
        assert robots.state.robots_for == A
        store.release(robots, ThrottleState(), pause=0, spent=False)
        store.put_robots(robots, file)
        assert await urls_granted(store) == [f"{A}/"]
        await store.commit(None)
    async with state.run() as store:
        assert await store.robots(A) == (None if reason else file)


async def test_a_probe_fetches_robots_txt_however_fresh_it_is(state):
    async with state.run() as store:
        for probe in (False, True):
            store.await_robots(robots_request(queued(f"{A}/")), probe=probe)
            [robots] = await granted(store)
            store.release(robots, ThrottleState(), pause=0, spent=False)
            store.put_robots(robots, RobotsFile(expires=4e9))
        assert await granted(store) == []


@pytest.mark.parametrize(
    ("outcome", "written", "lands"),
    [
        (Outcome("skipped", "duplicate", 200), (), False),  # the callback's own Skip
        (Outcome("failed", "timeout"), ("digest",), False),  # it gave items in an earlier try
        (Outcome("failed", "timeout"), (), True),
    ],
)
async def test_no_chain_lands_on_a_page_whose_callback_has_run(state, outcome, written, lands):
    page = f"{B}/page"
    async with state.run() as store:
        admit(store, page)
        [leased] = await granted(store)
        complete(store, leased.after(written=written), outcome)
        await store.commit(Progress())
        assert await store.land(await hop_to(store, f"{A}/1", page), page) == lands


async def test_a_new_run_keeps_a_crawl_delay_and_forgets_silences(state):
    async with state.run(host_concurrency=1) as store:
        admit(store, f"{A}/1", f"{A}/2")
        [first] = await granted(store)
        store.release(first, ThrottleState(crawl_delay=0.001, silences=9), pause=0, spent=True)
        store.finish(first, DONE)
        await store.commit(Progress(last=True))
    async with state.run() as store:
        assert [throttle for _, throttle in (await store.lease(1)).requests] == [
            ThrottleState(crawl_delay=0.001)
        ]


async def test_cookies_last_until_they_are_removed(state):
    kept, removed = (Cookie(name, "é", domain="a.example") for name in ("kept", "removed"))
    async with state.run() as store:
        jar = await store.jar("a.example")
        for cookie in (kept, removed, attrs.evolve(removed, expires=1)):
            store.put_cookies("a.example", jar.put(cookie, now=10))
        await store.commit(None)
    async with state.run() as store:
        assert await store.cookies() == (await store.jar("a.example")).live(10) == [kept]


async def test_a_claim_returns_what_others_put_before_it_however_often_it_is_made(state):
    async with state.run() as store:
        for _ in range(2):
            assert await store.claim("one", [(["x", "y"], "1"), (["z"], "")]) == [[], []]
            assert await store.claim("two", [(["x", "y"], "2"), (["z"], "")]) == [["1", "1"], [""]]
            assert await store.claim("three", [(["y"], "3")]) == [["1", "2"]]


async def test_a_holder_gives_back_what_it_had_and_only_items_count_per_run(state):
    async with state.run() as store:
        for quota in (ITEMS, "other"):
            assert await store.take(quota, "one", 3, 5) == (3, 2)
            assert await store.take(quota, "one", 3, 5) == (3, 2)
            assert await store.take(quota, "two", 3, 5) == (2, 0)
        await store.commit(None)
    async with state.run() as store:
        assert await store.take(ITEMS, "three", 1, 5) == (1, 4)
        assert await store.take("other", "three", 1, 5) == (0, 0)


async def test_drop_skips_what_matches_and_is_not_out(state):
    async with state.run() as store:
        admit(store, f"{A}/out")
        await granted(store)
        admit(store, *(f"{A}/{n}" for n in range(1200)), f"{B}/stays")
        admit(store, f"{B}/seeded", seed=f"{B}/seed")
        store.admit(replace(queued(f"{B}/old"), added=5))
        assert await store.drop(Selection(host="a.example")) == 1200
        assert await store.drop(Selection(seed=f"{B}/seed")) == 1
        assert await store.drop(Selection(host="b.example", older_than=1000)) == 1
        grant = await store.lease(10)
        assert [each.url for each, _ in grant.requests] == [f"{B}/stays"]
        assert (grant.pending, grant.skipped) == (0, {"dropped": 1202})


async def test_failures_stay_until_a_run_asks_to_retry_them(state):
    async with state.run() as store:
        admit(store, f"{A}/")
        [failing] = await granted(store)
        complete(store, failing.after(attempts=3, resends=1, written=("item",)), FAILED)
        await store.commit(Progress())
    async with state.run() as store:
        assert (await store.lease(10)).exhausted
    async with state.run(retry_failed=True) as store:
        assert await granted(store) == [failing.after(written=("item",))]


async def test_held_items_wait_in_order_until_they_are_released(state):
    many = [str(n) for n in range(20)]
    async with state.run() as store:
        await store.commit(Progress(hold=many, release=1))
    async with state.run() as store:
        assert state.saved.held == many[1:]
        await store.commit(Progress(hold=["new"], release=2))
    async with state.run():
        assert state.saved.held == [*many[3:], "new"]


@pytest.mark.parametrize(
    ("change", "complaint"),
    [({"trapper": "Other"}, "'Books', and not by 'Other'"), ({"methods": ()}, "callback 'book'")],
)
async def test_a_state_that_the_trapper_cannot_continue_is_refused(state, change, complaint):
    async with state.run() as store:
        admit(store, f"{A}/", callback="book")
        await store.commit(None)
    with pytest.raises(StateError, match=complaint):
        async with state.run(**change):
            pass
    async with state.run() as store:
        assert await urls_granted(store) == [f"{A}/"]


async def test_the_reader_counts_and_finds_each_request(state):
    async with state.run() as store:
        admit(store, f"{A}/done", f"{A}/failed")
        done, failed = await granted(store)
        complete(store, done)
        complete(store, failed, FAILED)
        admit(store, f"{A}/done", f"{A}/done/more", method="POST")
        store.refuse(queued(f"{B}/"), "off site")
        await store.commit(Progress())
    async with state.reader() as reader:
        counts = await reader.counts()
        assert counts.by_outcome == {
            ("done", ""): 1,
            ("failed", "HTTP 500"): 1,
            ("pending", ""): 2,
            ("skipped", "off site"): 1,
        }
        assert counts.by_host["b.example", "skipped"] == 1
        assert [each.state for each in await reader.entries(f"{A}/done")] == ["done", "pending"]
        [failure] = await reader.failures(5)
        assert (failure.url, failure.status, failure.detail) == (failed.url, 500, FAILED.detail)
        assert await reader.entry(f"{A}/unknown") is None


async def test_reserved_slots_go_only_to_hosts_with_nothing_in_flight(state):
    async with state.run() as store:
        admit(store, *(f"{A}/{n}" for n in range(4)), priority=5)
        admit(store, f"{B}/1")
        batch = await store.lease(4, reserved=3)
        assert [each.url for each, _ in batch.requests] == [f"{A}/0", f"{B}/1"]


async def test_a_callbacks_request_for_a_known_page_is_counted_and_a_seeds_is_not(state):
    async with state.run() as store:
        admit(store, f"{A}/", f"{A}/")
        admit(store, f"{A}/", parent=f"{B}/")
        assert (await store.lease(0)).duplicates == 1
