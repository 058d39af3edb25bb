"""Trips to a thread that downloads share, since a trip costs more than a small file's disk work."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import TypeVar, TypeVarTuple

import anyio
import anyio.lowlevel
from msgspec import Struct, field

from chaser_trio.runtime.tasks import off_loop

T = TypeVar("T")
Args = TypeVarTuple("Args")


class _Trip(Struct):
    jobs: list[Callable[[], None]] = []
    ended: anyio.Event = field(default_factory=anyio.Event)

    def run(self) -> None:
        for job in self.jobs:
            job()


class Trips:
    """Work that is asked for in one turn of the event loop is done in one trip."""

    def __init__(self) -> None:
        self._boarding: _Trip | None = None

    async def run(self, work: Callable[[*Args], T], *args: *Args) -> T:
        """As `off_loop`. An error goes only to the one whose work raised it."""
        await anyio.lowlevel.checkpoint_if_cancelled()
        trip = self._boarding = self._boarding or _Trip()
        result: Future[T] = Future()
        trip.jobs.append(partial(_settle, result, partial(work, *args)))
        with anyio.CancelScope(shield=True):  # the others rely on the first, who takes them along
            if len(trip.jobs) > 1:
                await trip.ended.wait()
            else:
                await self._lead(trip)
        return result.result(0)

    async def _lead(self, trip: _Trip) -> None:
        try:
            await anyio.lowlevel.checkpoint()
            self._boarding = None
            await off_loop(trip.run)
        finally:
            trip.ended.set()


def _settle(result: Future[T], work: Callable[[], T]) -> None:
    try:
        result.set_result(work())
    except Exception as error:
        result.set_exception(error)
