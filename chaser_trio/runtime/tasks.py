"""Time, threads and clean-up, alike on Trio, on Trio's virtual clock and on asyncio."""

import inspect
import sys
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, Concatenate, ParamSpec, TypeVar, TypeVarTuple, overload

import anyio
import anyio.to_thread
from anyio.abc import TaskGroup

T = TypeVar("T")
P = ParamSpec("P")
Args = TypeVarTuple("Args")

CLEANUP_SECONDS = 10

Clock = Callable[[], float]


def virtual_time() -> Clock | None:
    """Trio's virtual clock, if the crawl runs on one."""
    if "trio.testing" not in sys.modules:
        return None
    import trio.testing

    clock = trio.lowlevel.current_clock() if trio.lowlevel.in_trio_run() else None
    return clock.current_time if isinstance(clock, trio.testing.MockClock) else None


def start_clock() -> Clock:
    """Return a clock in Unix time that never steps back, and follows a virtual clock."""
    ticks = virtual_time() or time.monotonic
    epoch = time.time() - ticks()
    return lambda: epoch + ticks()


async def off_loop(work: Callable[[*Args], T], *args: *Args) -> T:
    """Run blocking work in a thread. Cancellation waits for it, so no thread is left busy.

    A virtual clock would jump while the thread runs, so there the work runs inline.
    """
    if virtual_time():
        return work(*args)
    turn = threading.Lock()

    def run() -> T:
        if not turn.acquire(blocking=False):
            raise RuntimeError("nobody waits for this work any more")
        try:
            return work(*args)
        finally:
            turn.release()

    try:
        return await anyio.to_thread.run_sync(run)
    finally:
        # asyncio's own `cancel()` does not wait, and to close a database under a query is a crash.
        turn.acquire()


def plain_or_async(
    method: Callable[Concatenate[T, P], Awaitable[object]],
) -> Callable[Concatenate[T, P], Any]:
    """Tell type checkers that an override may be plain, or async and await this method."""
    return method


@overload
async def call(function: Callable[..., Awaitable[T]], *args: object) -> T: ...
@overload
async def call(function: Callable[..., T | Awaitable[T]], *args: object) -> T: ...
async def call(function: Callable[..., object], *args: object) -> object:
    """Call a user's function, which may be plain or async."""
    result = function(*args)
    if not inspect.isawaitable(result):
        return result
    with no_stray_cancellation():
        return await result


class no_stray_cancellation:
    """User code that awaits a cancelled asyncio task would end our task too, without a word."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        asyncio = sys.modules.get("asyncio") if error else None
        if asyncio and isinstance(error, asyncio.CancelledError):
            with suppress(RuntimeError):  # not on asyncio
                if asyncio.current_task().cancelling():
                    return
            raise RuntimeError("it awaited something that was cancelled") from error


def is_failing_exit(error: BaseException) -> bool:
    """Such an exit ends the program. One with status 0 would pass for a whole crawl."""
    return isinstance(error, SystemExit) and bool(error.code)


def cleanup_scope() -> anyio.CancelScope:
    """A scope for clean-up that must run in a cancelled task, yet cannot hang it."""
    return anyio.move_on_after(CLEANUP_SECONDS, shield=True)


@asynccontextmanager
async def nursery() -> AsyncIterator[TaskGroup]:
    """A task group that raises its first error as it is, and not inside an exception group."""
    error: BaseException
    try:
        async with anyio.create_task_group() as group:
            yield group
        return
    except BaseExceptionGroup as errors:
        error = first_cause(errors)
    context = error.__context__
    try:
        raise error
    finally:
        error.__context__ = context


def first_cause(errors: BaseException) -> BaseException:
    """Of a group, the error that brought the tasks down: a broken channel is only an echo of it."""
    if not isinstance(errors, BaseExceptionGroup):
        return errors
    leaves = [first_cause(error) for error in errors.exceptions]
    echoes = (anyio.BrokenResourceError, anyio.ClosedResourceError, anyio.get_cancelled_exc_class())
    return min(leaves, key=lambda error: isinstance(error, echoes))
