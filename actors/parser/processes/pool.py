"""The parser processes of one crawl, which together stand in for `Parser.parse`.

The main process keeps a page until its result is back, so if a parser process dies, the page is
done again. A page whose callback had begun may be the cause, so it is retried alone in the new
process. If that dies too, the page fails. No other page is ever blamed.
"""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import TypeVar, cast

import anyio
from msgspec import Struct, field
from msgspec.structs import replace

from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Question
from chaser_trio.actors.parser.loop import Parser
from chaser_trio.actors.parser.processes import copies, protocol
from chaser_trio.actors.parser.processes.process import Died, ParserProcess
from chaser_trio.actors.watchdog import GRACE_SECONDS
from chaser_trio.config import CrawlConfig
from chaser_trio.errors import ChaserError
from chaser_trio.policy.outcome import CALLBACK_ERROR, PARSER_DIED, Outcome, describe
from chaser_trio.runtime.tasks import nursery
from chaser_trio.trappers.trapper import Trapper

T = TypeVar("T")

MOST_IDLE_DEATHS = 5  # in a row, of processes that had begun no page
SECONDS_TO_END_A_CALLBACK = GRACE_SECONDS + 4  # after a process's own watchdog has tried


class _Slot(Struct, eq=False):
    """A process, and those that replace it."""

    process: ParserProcess
    suspects: int = 0  # pages that wait to have it to themselves
    alone: anyio.Lock = field(default_factory=anyio.Lock)


class ParserPool:
    """Use `opened` around the crawl, and let `run` go on beside the calls of `parse`."""

    def __init__(self, config: CrawlConfig, trappers: Sequence[Trapper], count: int) -> None:
        """Raises `SettingsError` if a trapper cannot be sent to another process."""
        self._config, self._count = config, count
        self._codec, self._setup = copies.pack(config, trappers)
        self._slots: list[_Slot] = []
        self._changed, self._page_queue = anyio.Event(), anyio.Lock(fast_acquire=True)
        self._keep_responses = self._is_overdue = False

    @property
    def capacity(self) -> int:
        """How many calls of `parse` may be under way. They wait there for a process."""
        return self._config.pages_ahead

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        """Each process has opened its trappers before the block, and has exited after it."""
        try:
            for _ in range(self._count):
                self._slots.append(_Slot(ParserProcess(self._codec)))
            async with nursery() as group:
                for slot in self._slots:
                    group.start_soon(self._open, slot)
            yield
        finally:
            await self._close()

    async def run(self, parser: Parser) -> None:
        """Keep the processes running until cancelled. `parser` is the main process's own."""
        self._config, self._keep_responses = parser.config, parser.keep_responses
        async with nursery() as group:
            for slot in self._slots:
                group.start_soon(self._keep_running, slot, parser)
            await anyio.sleep(self._seconds_left() + SECONDS_TO_END_A_CALLBACK)
            self._is_overdue = True
            for slot in self._slots:
                if slot.process.load:
                    slot.process.kill()
            self._notify()

    async def parse(self, page: m.Page) -> m.Parsed | None:
        """Run a page's callback in some process. None if the crawl ends first."""
        try:
            data = self._codec.dumps(page)
        except Exception as error:
            return self._fail_unpicklable(page, None, error)
        try:
            finished = await self._run(page, data)
        except Died as death:
            self._config.log.error(PARSER_DIED, url=page.queued.url, detail=f"twice, by {death}")
            return _failed(page, None, PARSER_DIED, f"twice, by {death}")
        return self._parsed(page, finished) if finished else None

    # Parsing a page

    async def _run(self, page: m.Page, data: bytes) -> protocol.Finished | None:
        while slot := await self._next_slot():
            try:
                return await slot.process.parse(data)
            except Died as death:
                if death.had_begun and self._is_overdue:
                    log, url = self._config.log, page.queued.url
                    log.warning("a callback was ended at max_seconds", url=url)
                elif death.had_begun:
                    return await self._run_alone(slot, data)
        return None

    async def _run_alone(self, slot: _Slot, data: bytes) -> protocol.Finished | None:
        slot.suspects += 1
        try:
            async with slot.alone:
                while await self._wait_for(lambda: slot.process.is_serving):
                    try:
                        return await slot.process.parse(data)
                    except Died as death:
                        if death.had_begun and not self._is_overdue:
                            raise
            return None
        finally:
            slot.suspects -= 1
            self._notify()

    async def _next_slot(self) -> _Slot | None:
        async with self._page_queue:
            return await self._wait_for(self._least_busy)

    def _least_busy(self) -> _Slot | None:
        free = (slot for slot in self._slots if slot.process.has_room and not slot.suspects)
        return min(free, key=lambda slot: slot.process.load, default=None)

    def _parsed(self, page: m.Page, finished: protocol.Finished) -> m.Parsed | None:
        done = finished.done
        if finished.error:
            return self._fail_unpicklable(page, done, finished.error)
        if done is None:
            return None
        try:
            batch = cast(m.Batch, self._codec.loads(finished.batch))
        except Exception as error:
            return self._fail_unpicklable(page, done, error)
        for tally, gain in zip(self._codec.tallies, finished.tallies, strict=True):
            tally.update(gain)
        if self._keep_responses and done.outcome.state == "done":
            batch = replace(batch, response=page.response)
        return m.Parsed(batch, done)

    def _fail_unpicklable(
        self, page: m.Page, done: m.PageDone | None, error: BaseException
    ) -> m.Parsed:
        what = "an item" if done else "the request's meta"
        detail = f"{what} cannot be sent between processes ({describe(error)})"
        self._config.log.error(CALLBACK_ERROR, url=page.queued.url, detail=detail)
        return _failed(page, done, CALLBACK_ERROR, detail)

    # Starting and replacing processes

    async def _open(self, slot: _Slot, deaths: int = 0) -> int:
        """Open the process, replacing any that dies. Return the count of idle deaths in a row."""
        while not await slot.process.open(self._setup):
            deaths = self._replace(slot, deaths)
        return deaths

    async def _keep_running(self, slot: _Slot, parser: Parser) -> None:
        async def ask(question: object) -> object:
            if isinstance(question, m.Fetch):
                return await parser.shared.ask(parser.frontier, question)
            actor = parser.downloads if isinstance(question, m.Download) else parser.frontier
            return await actor.ask(cast(Question[object], question))

        deaths = 0
        while True:
            await slot.process.serve(self._seconds_left(), parser.frontier, ask, self._notify)
            if self._is_overdue:
                return
            deaths = await self._open(slot, self._replace(slot, deaths))

    def _replace(self, slot: _Slot, deaths: int) -> int:
        how = slot.process.how_it_ended
        deaths = 0 if slot.process.has_begun_a_page else deaths + 1
        if deaths == MOST_IDLE_DEATHS:
            raise ChaserError(f"{deaths} parser processes in a row died before any page ({how})")
        self._config.log.warning("a parser process died, and is replaced", cause=how)
        slot.process = ParserProcess(self._codec)
        return deaths

    async def _close(self) -> None:
        """Close all processes at once, and wait for each even if another's `close` raises."""
        errors: list[BaseException] = []

        async def close(process: ParserProcess) -> None:
            try:
                if not await process.close():
                    self._config.log.warning("a parser process did not exit, and was killed")
            except BaseException as error:
                errors.append(error)

        with anyio.CancelScope(shield=True):
            async with nursery() as group:
                for slot in self._slots:
                    group.start_soon(close, slot.process)
        if errors:
            raise errors[0]

    def _seconds_left(self) -> float:
        return self._config.deadline - self._config.clock()

    async def _wait_for(self, find: Callable[[], T]) -> T | None:
        """Wait until it finds something, or `max_seconds` is long past."""
        while not self._is_overdue:
            if found := find():
                return found
            await self._changed.wait()
        return None

    def _notify(self) -> None:
        self._changed.set()
        self._changed = anyio.Event()


def _failed(page: m.Page, done: m.PageDone | None, reason: str, detail: str) -> m.Parsed:
    """A page as failed, without its items. Links that it is known to have are kept."""
    queued = page.queued
    outcome = Outcome("failed", reason, page.outcome.status, detail)
    done = done or m.PageDone(queued=queued, owner=queued.owner, outcome=outcome, size=page.size)
    batch = m.Batch(url=queued.url, owner=queued.owner)
    return m.Parsed(batch, replace(done, queued=queued, outcome=outcome))
