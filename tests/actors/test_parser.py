"""The real parser between fakes."""

import anyio
import pytest

from chaser_trio import Engine, File, Trapper
from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Withdrawn
from tests.support.actors import GONE, HOME, only
from tests.support.sites import A, Walker

pytestmark = pytest.mark.trio


async def test_it_turns_one_page_into_one_message():
    actors = only("parser")
    assert await Engine(actors=actors).run(Walker()) == [{"url": HOME}]
    found = {
        page.batch.url: [each.url for each in page.done.found] for page in actors.pipeline.received
    }
    assert found == {HOME: [f"{A}/next"], GONE: []}


async def test_a_callback_that_raises_fails_only_its_page():
    actors = only("parser")
    await Engine(actors=actors).run(Trapper(parse=lambda response: 1 / 0))
    reasons = {page.batch.url: page.done.outcome.reason for page in actors.pipeline.received}
    assert reasons == {HOME: "callback error", GONE: "HTTP 404"}


@pytest.mark.parametrize("processes", [1, pytest.param(2, marks=pytest.mark.slow)])
async def test_it_asks_for_files_and_withdraws_what_a_callback_gives_up(processes):
    class Impatient(Trapper):
        async def parse(self, response):
            with anyio.move_on_after(0.3):
                await self.download("/slow")
            return {"size": (await self.download("/quick")).size}

    async def downloads(config, saved, frontier, inbox, stats):
        messages = [await inbox.channel.receive() for _ in range(3)]
        (slow, quick), withdrawals = (
            [each for each in messages if isinstance(each, Withdrawn) == wanted]
            for wanted in (False, True)
        )
        assert (slow.question.queued.url, withdrawals) == (f"{A}/slow", [Withdrawn(slow.number)])
        file = File(url=A, path="a", size=7, sha256="", content_type=None)
        inbox.answer(quick.number, m.Downloaded(file, unchanged_since=0))

    engine = Engine(actors=only("parser", downloads=downloads), processes=processes)
    assert await engine.run(Impatient()) == [{"size": 7}]
