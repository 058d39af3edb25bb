"""Playwright needs asyncio, so it gets a loop in a thread, whatever the crawl itself runs on.

Each loop calls on the other, so neither may ever block on it, as AnyIO's portals would.
"""

import asyncio
import math
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from contextvars import Context
from typing import TYPE_CHECKING, TypeVar, TypeVarTuple, cast

import anyio
import anyio.lowlevel
import anyio.to_thread
from anyio.streams.memory import MemoryObjectSendStream

from chaser_trio.runtime.tasks import nursery

if TYPE_CHECKING:
    import trio

T = TypeVar("T")
Args = TypeVarTuple("Args")

Job = Callable[[], Coroutine[None, None, None]]


class CrawlLoop:
    """Lets code on the browser's loop run work on the crawl's loop."""

    def __init__(self, jobs: MemoryObjectSendStream[Job]) -> None:
        token = anyio.lowlevel.current_token().native_token
        self._soon: Callable[..., object] = (
            token.call_soon_threadsafe
            if isinstance(token, asyncio.AbstractEventLoop)
            else cast("trio.lowlevel.TrioToken", token).run_sync_soon
        )
        self._jobs = jobs

    async def run(self, work: Callable[[*Args], Awaitable[T]], *args: *Args) -> T:
        """Run `work` there. Once begun, it ends only by itself or with the `BrowserLoop.run`."""
        outcome: Future[T] = Future()

        async def job() -> None:
            if outcome.set_running_or_notify_cancel():
                try:
                    outcome.set_result(await work(*args))
                except Exception as error:
                    outcome.set_exception(error)

        self._soon(self._submit, job)
        return await asyncio.wrap_future(outcome)

    def close(self, _: object) -> None:
        """Take no more jobs. It is the done callback of the work that sent them."""
        self._soon(self._jobs.close)

    def _submit(self, job: Job) -> None:
        with suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
            self._jobs.send_nowait(job)


class BrowserLoop:
    """The thread and its loop. `at_end` runs there last."""

    def __init__(self, *, at_end: Callable[[], Awaitable[None]]) -> None:
        self._loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()
        self._thread = threading.Thread(
            target=self._serve, args=(at_end,), name="chaser-browser", daemon=True
        )
        self._thread.start()

    async def run(self, work: Callable[[CrawlLoop], Coroutine[None, None, T]]) -> T:
        """Run `work` on this loop. Cancellation cancels it and its jobs, without waiting for it."""
        sender, jobs = anyio.create_memory_object_stream[Job](math.inf)
        with sender, jobs:
            crawl_loop = CrawlLoop(sender)
            # This task's context variables may tell libraries that they are on Trio.
            outcome = Context().run(asyncio.run_coroutine_threadsafe, work(crawl_loop), self._loop)
            outcome.add_done_callback(crawl_loop.close)
            try:
                async with nursery() as group:
                    async for job in jobs:
                        group.start_soon(job)
                    group.cancel_scope.cancel()
            finally:
                outcome.cancel()
        return outcome.result()

    async def stop(self) -> None:
        """Run `at_end`, and wait for the thread."""
        self._loop.call_soon_threadsafe(self._stopping.set)
        await anyio.to_thread.run_sync(self._thread.join, abandon_on_cancel=True)

    def _serve(self, at_end: Callable[[], Awaitable[None]]) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._until_stopped(at_end))

    async def _until_stopped(self, at_end: Callable[[], Awaitable[None]]) -> None:
        await self._stopping.wait()
        await at_end()
