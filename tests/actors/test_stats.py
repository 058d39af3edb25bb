"""The real stats actor, among fakes. A frontier of the test's own tells it what to count."""

import anyio
import pytest

from chaser_trio import Engine
from chaser_trio.actors import messages as m
from chaser_trio.policy.outcome import Attempt, Outcome
from chaser_trio.stats import RECENT_FAILURES
from chaser_trio.testing import Actors, FakeFetcher, FakeFrontier, FakeParser, FakePipeline
from tests.support.sites import A, Walker

pytestmark = pytest.mark.trio

DONE = m.Ended(A, Outcome("done", status=200))


async def told(*turns, **options):
    """The last stats of a crawl whose frontier sends one list of events each second."""

    async def frontier(*arguments):
        for events in turns:
            await arguments[-1].send(events)
            await anyio.sleep(1)
        return await FakeFrontier([])(*arguments)

    actors = Actors(
        frontier=frontier, fetcher=FakeFetcher({}), parser=FakeParser(), pipeline=FakePipeline()
    )
    engine = Engine(actors=actors, **options)
    await engine.run(Walker())
    return engine.stats


async def test_tries_pages_and_items_are_counted_apart(autojump_clock):
    stats = await told(
        [m.Tried("a.example", Attempt(sent_at=1, status=503), retried=True)],
        [m.Tried("a.example", Attempt(sent_at=2, status=200, size=70), retried=False), DONE],
        [m.Written(scraped=3, dropped=1), m.Written(scraped=2, stage_errors=1)],
    )
    assert (stats.requests_sent, stats.retries, stats.requests_ok) == (2, 1, 1)
    assert (stats.errors_by_status, stats.bytes_downloaded) == ({503: 1}, 70)
    assert (stats.items_scraped, stats.items_dropped, stats.stage_errors) == (5, 1, 1)
    assert stats.busiest_hosts == {"a.example": 2}


async def test_a_refusal_that_is_taken_back_is_not_shown(autojump_clock):
    stats = await told([m.Skipped({"depth": 1, "scope": 2})], [m.Skipped({"depth": -1})])
    assert stats.skipped == {"scope": 2}


async def test_all_failures_are_counted_and_the_latest_are_named(autojump_clock):
    count = RECENT_FAILURES + 5
    stats = await told([m.Ended(f"{A}/{n}", Outcome.of_status(404)) for n in range(count)])
    assert stats.failed == {"HTTP 404": count}
    assert [url for url, _ in stats.recent_failures] == [f"{A}/{n}" for n in range(5, count)]


async def test_the_end_keeps_what_is_pending_and_the_frontiers_reason(autojump_clock):
    stats = await told([m.Gauges(pending=7, in_flight=2, finish_reason="max_pages")])
    assert (stats.pending, stats.in_flight, stats.finish_reason) == (7, 0, "max_pages")


async def test_reports_come_at_each_interval_and_at_the_end_even_if_they_raise(
    autojump_clock, caplog
):
    reports = []

    def on_stats(stats):
        reports.append((stats.requests_ok, stats.finish_reason))
        raise KeyError

    await told([DONE], [DONE], [DONE], on_stats=on_stats, stats_interval=1.2)
    assert reports == [(2, None), (3, None), (3, "finished")]
    assert caplog.text.count("on_stats error") >= 3


async def test_a_slow_report_holds_up_no_counting(autojump_clock):
    async def on_stats(stats):
        await anyio.sleep(0 if stats.finish_reason else 1000)

    stats = await told(*[[DONE]] * 100, on_stats=on_stats, stats_interval=1)
    assert (stats.requests_ok, round(stats.elapsed)) == (100, 100)
