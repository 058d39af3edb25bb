"""Users' code that does not return: it is named after a minute, and ended at `max_seconds`."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import TracebackType
from typing import Self

import anyio

from chaser_trio.config import CrawlConfig

SLOW_SECONDS = 60
GRACE_SECONDS = 3  # after `max_seconds`, for the pages that have been fetched

_current: ContextVar["Watch | None"] = ContextVar("watch", default=None)


class _Overdue(BaseException):
    """Raised into code that blocks the event loop, where no cancellation can reach it."""


class Watchdog:
    """Watches the calls of one actor, which runs `warn_of_slow_calls` beside them."""

    def __init__(self, config: CrawlConfig) -> None:
        self._config = config
        self._watches: dict[Watch, None] = {}  # the oldest first

    @property
    def time_is_up(self) -> bool:
        """Pages that have not been started by now stay pending."""
        return self._config.clock() >= self._config.deadline + GRACE_SECONDS

    def watch(self, what: str, url: str) -> "Watch":
        """A context manager around the user's code for one page."""
        return Watch(self._config, self._watches, what, url)

    async def warn_of_slow_calls(self) -> None:
        """Runs until it is cancelled."""
        while True:
            waits = [watch.warn_if_slow() for watch in self._watches]
            await anyio.sleep(min(waits, default=SLOW_SECONDS) + 1e-6)


class Watch:
    """If the block is still running a little after `max_seconds`, it is ended and `was_ended`."""

    def __init__(
        self, config: CrawlConfig, watches: dict["Watch", None], what: str, url: str
    ) -> None:
        self._config, self._watches, self._what, self._url = config, watches, what, url
        self._started = config.clock()
        self._ends = max(config.deadline, self._started) + GRACE_SECONDS
        self._scope: anyio.CancelScope | None = None
        self._excuses = 0
        self._has_warned = self.was_ended = False

    def __enter__(self) -> Self:
        self._watches[self] = None
        self._token = _current.set(self)
        if self._ends < math.inf:  # a cancel scope is a large part of a small page's cost
            self._scope = anyio.move_on_after(self._ends - self._started).__enter__()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> bool:
        del self._watches[self]
        _current.reset(self._token)
        self.warn_if_slow()
        if self._scope:
            self._scope.__exit__(kind, error, traceback)
            self.was_ended = self._scope.cancelled_caught or kind is _Overdue
        if self.was_ended:
            self._config.log.warning(f"a {self._what} was ended at max_seconds", url=self._url)
        return self.was_ended

    @contextmanager
    def excused(self) -> Iterator[None]:
        """Waiting for a request is not slow: the minute starts again afterwards."""
        self._excuses += 1
        try:
            yield
        finally:
            self._excuses -= 1
            self._started = self._config.clock()

    def warn_if_slow(self) -> float:
        """Warn once, and return the seconds until it should be asked again."""
        left = self._started + SLOW_SECONDS - self._config.clock()
        if left <= 0 and not (self._has_warned or self._excuses):
            self._has_warned = True
            self._config.log.warning(f"a {self._what} has run for a minute", url=self._url)
        return left if left > 0 else SLOW_SECONDS

    def interrupt_if_overdue(self) -> None:
        """Wait a second longer than the cancel scope, which ends all code that ever gives way."""
        self.warn_if_slow()
        if self in self._watches and self._config.clock() > self._ends + 1:
            raise _Overdue


def check_blocking_call() -> None:
    """For a signal handler, which runs on top of whatever keeps the event loop from turning."""
    if watch := _current.get():
        watch.interrupt_if_overdue()
