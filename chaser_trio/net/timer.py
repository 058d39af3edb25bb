"""The time limit of one exchange, which counts only the time that is the server's."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import anyio


class Timer:
    """Counts from its making, and cancels the block of `running` at `seconds`. None is no limit."""

    def __init__(self, seconds: float | None) -> None:
        self._limit = seconds or math.inf
        self._since = anyio.current_time()
        self._scope = anyio.CancelScope(deadline=self._since + self._limit)
        self._counted = 0.0
        self._until_restart: float | None = None

    @property
    def latency(self) -> float:
        """The seconds counted up to the first restart, or else up to now."""
        return self._elapsed() if self._until_restart is None else self._until_restart

    def running(self) -> anyio.CancelScope:
        """The scope to enter, once."""
        return self._scope

    def restart(self) -> None:
        """Give the whole time again, so that only silence runs it out."""
        self._until_restart = self.latency
        self._count_from(0)

    def stop(self) -> None:
        """The server has done its part."""
        self._until_restart, self._limit = self.latency, math.inf
        self._scope.deadline = math.inf

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Around a wait of our own making."""
        counted, self._scope.deadline = self._elapsed(), math.inf
        try:
            yield
        finally:
            self._count_from(counted)

    def _elapsed(self) -> float:
        return self._counted + anyio.current_time() - self._since

    def _count_from(self, counted: float) -> None:
        self._counted, self._since = counted, anyio.current_time()
        self._scope.deadline = self._since + self._limit - counted
