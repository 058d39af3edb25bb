"""The real frontier between fakes."""

import anyio
import pytest
from msgspec.structs import replace

from chaser_trio import Engine
from chaser_trio.actors import messages as m
from chaser_trio.frontier.queued import AttemptState
from chaser_trio.policy.outcome import CANCELLED
from chaser_trio.testing.responses import plain_seed
from tests.support.actors import GONE, HOME, only, parser_that
from tests.support.sites import A, Walker

pytestmark = pytest.mark.trio

FETCH = m.Fetch(replace(plain_seed(HOME), state=AttemptState(kind="fetch", filtered=False)))


async def run(script, **settings):
    actors = only("frontier", parser=parser_that(script))
    await Engine(actors=actors, obey_robots=False, **settings).run(Walker())
    return [lease.queued.url for lease in actors.fetcher.received]


async def test_it_leases_robots_first_and_each_seed_once():
    actors = only("frontier")
    await Engine(actors=actors).run(Walker())
    assert [lease.queued.url for lease in actors.fetcher.received] == [
        f"{A}/robots.txt",
        HOME,
        GONE,
    ]
    assert actors.stats.received[-1].finish_reason == "finished"


async def test_a_withdrawn_request_is_answered_and_never_sent(autojump_clock):
    async def script(frontier, _):
        assert (await frontier.ask(FETCH)).outcome.state == "done"
        page = await frontier.ask(FETCH, anyio.move_on_after(1))
        assert page.outcome == CANCELLED

    assert await run(script, download_delay=60) == [HOME]


async def test_records_are_there_at_once_and_in_the_next_run(tmp_path, autojump_clock):
    async def get(frontier, _):
        assert await frontier.ask(m.GetRecord("note", "a")) == 1

    async def put(frontier, _):
        await frontier.send(m.PutRecords("note", {"a": 1}, "me"))
        await get(frontier, _)
        started = anyio.current_time()
        await frontier.ask(m.Until("committed"))
        assert anyio.current_time() - started == pytest.approx(7, abs=0.1)

    await run(put, frontier_db=tmp_path / "state", checkpoint_interval=7)
    await run(get, frontier_db=tmp_path / "state")


async def test_a_stop_is_announced_and_turns_requests_away(autojump_clock):
    async def script(frontier, _):
        with anyio.move_on_after(1) as early:
            await frontier.ask(m.Until("stopping"))
        assert early.cancelled_caught
        await frontier.send(m.EndCrawl())
        await frontier.ask(m.Until("stopping"))
        assert await frontier.ask(FETCH) is None

    assert await run(script) == []
