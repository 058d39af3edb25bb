"""The real downloads actor, with the test in the place of the parser and the frontier."""

from contextlib import asynccontextmanager
from pathlib import Path

import anyio
import pytest

from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Asked, Inbox, Withdrawn, drain
from chaser_trio.actors.downloads.loop import run_downloads
from chaser_trio.actors.downloads.trips import Trips
from chaser_trio.config import CrawlConfig
from chaser_trio.downloads.part import JournalEntry, Part
from chaser_trio.policy.outcome import CANCELLED, Outcome
from chaser_trio.settings.fields import Settings
from chaser_trio.state.store import Saved
from chaser_trio.testing.responses import plain_seed
from tests.support.sites import A

pytestmark = pytest.mark.trio

DOWNLOAD = m.Download(plain_seed(f"{A}/a.pdf"), "key", None)


class Around:
    def __init__(self, group):
        self.group, self.frontier, self.inbox = group, Inbox(8), Inbox(8)
        self.heard, self.answers = [], []

    def download(self):
        """Returns the scope of a callback that waits."""

        async def wait():
            with scope:
                self.answers.append(await self.inbox.address.ask(DOWNLOAD))

        scope = anyio.CancelScope()
        self.group.start_soon(wait)
        return scope

    async def settle(self):
        """Answer as an empty state does, and keep all else, until the actor has no more to say."""
        while messages := await self.frontier.receive_all(1):
            for message in messages:
                match message:
                    case Asked(number, m.GetRecord()):
                        self.frontier.answer(number, None)
                    case Asked(number, m.Claims()):
                        self.frontier.answer(number, [[]])
                    case _:
                        self.heard.append(message)

    def asked(self, matches):
        return [each for each in self.heard if isinstance(each, Asked) and matches(each.question)]

    @property
    def fetches(self):
        return self.asked(lambda question: isinstance(question, m.Fetch))

    @property
    def part(self):
        return Part(self.fetches[-1].question.queued.state.part)

    async def end_fetch(self, outcome):
        queued = self.fetches[-1].question.queued
        page = m.Page(queued=queued, request=queued.request(), outcome=outcome)
        self.frontier.answer(self.fetches[-1].number, page)
        await self.settle()

    async def announce(self, moment):
        (asked,) = self.asked(lambda question: question == m.Until(moment))
        self.frontier.answer(asked.number, None)
        await self.settle()


@asynccontextmanager
async def running(folder):
    config = CrawlConfig.make(Settings(files_dir=folder), [], [])
    saved = Saved(crawl_id="id", durable=True)
    stats, events = anyio.create_memory_object_stream(8)
    with stats, events:
        async with anyio.create_task_group() as group:
            around = Around(group)
            around.events = lambda: [event for batch in drain(events) for event in batch]
            frontier = around.frontier.address
            group.start_soon(run_downloads, config, saved, frontier, around.inbox, stats)
            try:
                yield around
            finally:
                around.frontier.close()
                around.inbox.close()


async def test_callbacks_share_a_file_whose_journal_stays_until_a_commit(tmp_path, autojump_clock):
    async with running(tmp_path) as around:
        around.download(), around.download()
        await around.settle()
        Path(around.part.path).write_bytes(b"pdf")
        around.part.note(JournalEntry(size=3, is_whole=True))
        await around.end_fetch(done := Outcome("done", status=200))
        assert [Path(each.file.path).read_bytes() for each in around.answers] == [b"pdf"] * 2
        assert (len(around.fetches), around.events()) == (1, [m.FileEnded(f"{A}/a.pdf", done)])
        assert [type(each) for each in around.heard[-2:]] == [m.PutRecords, Asked]
        assert Path(around.part.journal).exists()
        await around.announce("committed")
        assert not Path(around.part.journal).exists()


async def test_the_last_to_leave_withdraws_the_request_and_a_latecomer_asks_anew(
    tmp_path, autojump_clock
):
    async with running(tmp_path) as around:
        first, second = around.download(), around.download()
        await around.settle()
        withdrawal = Withdrawn(around.fetches[0].number)
        first.cancel()
        await around.settle()
        assert withdrawal not in around.heard
        second.cancel()
        await around.settle()
        assert withdrawal in around.heard
        assert around.part.lock() is None  # a fetcher may still be writing
        around.download()
        await around.settle()
        await around.end_fetch(CANCELLED)
        await around.end_fetch(gone := Outcome.of_status(404))
        assert (len(around.fetches), [page.outcome for page in around.answers]) == (2, [gone])


async def test_a_stop_turns_away_those_who_wait_and_those_who_come(tmp_path, autojump_clock):
    async with running(tmp_path) as around:
        around.download()
        await around.settle()
        await around.announce("stopping")
        around.download()
        await around.settle()
        assert (around.answers, len(around.fetches)) == ([None, None], 1)


async def test_work_of_one_turn_shares_a_trip_and_each_gets_its_own_result(monkeypatch):
    async def counted(work):
        made.append(work())

    async def divide(by):
        try:
            results[by] = await trips.run(lambda: 6 // by)
        except ZeroDivisionError:
            results[by] = "error"

    made, results, trips = [], {}, Trips()
    monkeypatch.setattr("chaser_trio.actors.downloads.trips.off_loop", counted)
    async with anyio.create_task_group() as group:
        for by in (2, 0, 3):
            group.start_soon(divide, by)
    await divide(6)
    assert (results, len(made)) == ({2: 3, 0: "error", 3: 2, 6: 1}, 2)
