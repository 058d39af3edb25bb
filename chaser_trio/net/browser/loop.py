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
from typing import Any, TypeVar, TypeVarTuple

import anyio
import anyio.lowlevel
import anyio.to_thread
from anyio.streams.memory import MemoryObjectSendStream

from chaser_trio.runtime import nursery

T = TypeVar("T")
Args = TypeVarTuple("Args")

Errand = Callable[[], Coroutine[Any, Any, None]]


class Home:
    """The way back to the crawl's loop, for work on the browser's."""

    def __init__(self, errands: MemoryObjectSendStream[Errand]) -> None:
        token: Any = anyio.lowlevel.current_token().native_token
        self._soon = getattr(token, "run_sync_soon", None) or token.call_soon_threadsafe
        self._errands = errands

    async def run(self, work: Callable[[*Args], Awaitable[T]], *args: *Args) -> T:
        """Once begun, the errand goes on until it is done or the work that sent it has ended."""
        outcome: Future[T] = Future()

        async def errand() -> None:
            if outcome.set_running_or_notify_cancel():
                try:
                    outcome.set_result(await work(*args))
                except Exception as error:
                    outcome.set_exception(error)

        self._soon(self._hand_in, errand)
        return await asyncio.wrap_future(outcome)

    def leave(self, _: object) -> None:
        self._soon(self._errands.close)

    def _hand_in(self, errand: Errand) -> None:
        with suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
            self._errands.send_nowait(errand)


class BrowserLoop:
    def __init__(self, *, at_end: Callable[[], Awaitable[None]]) -> None:
        self._loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()
        self._thread = threading.Thread(
            target=self._serve, args=(at_end,), name="chaser-browser", daemon=True
        )
        self._thread.start()

    async def run(self, work: Callable[[Home], Coroutine[Any, Any, T]]) -> T:
        """Cancellation cancels the work and its errands, and does not wait for the work."""
        sender, errands = anyio.create_memory_object_stream[Errand](math.inf)
        with sender, errands:
            home = Home(sender)
            # This task's context variables may tell libraries that they are on Trio.
            outcome = Context().run(asyncio.run_coroutine_threadsafe, work(home), self._loop)
            outcome.add_done_callback(home.leave)
            try:
                async with nursery() as group:
                    async for errand in errands:
                        group.start_soon(errand)
                    group.cancel_scope.cancel()
            finally:
                outcome.cancel()
        return outcome.result()

    async def stop(self) -> None:
        self._loop.call_soon_threadsafe(self._stopping.set)
        await anyio.to_thread.run_sync(self._thread.join, abandon_on_cancel=True)

    def _serve(self, at_end: Callable[[], Awaitable[None]]) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._until_stopped(at_end))

    async def _until_stopped(self, at_end: Callable[[], Awaitable[None]]) -> None:
        await self._stopping.wait()
        await at_end()
