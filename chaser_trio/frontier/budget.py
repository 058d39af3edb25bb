"""How much work the frontier may have under way. Backpressure is the withholding of leases.

Pages in flight and pages delivered but not yet written never add up to more than `pages_ahead`, so
the parser's channel, which holds that many, always has room.
"""

from collections.abc import Callable

from chaser_trio.config import CrawlConfig

SEEDS_PER_MESSAGE = 500
MOST_SEEDS_AHEAD = 1_000_000


class Budget:
    """The frontier keeps these counts up to date."""

    def __init__(self, config: CrawlConfig) -> None:
        self._config = config
        self.in_flight = 0
        self.pages_in_flight = 0
        self.delivered = 0  # and not yet written
        self.delivered_bytes = 0
        self.pages_held = 0  # until their session has logged in
        self.started = 0  # requests of this run that have left the queue
        self.seeds_taken = 0
        self._failures = 0
        self.paused = self._is_stopped = False
        self.finish_reason: str | None = None

    @property
    def is_stopping(self) -> bool:
        """At `max_pages` it is not, for the last pages' callbacks may still need their requests."""
        return self._is_stopped or self._config.clock() >= self._config.deadline

    def finish(self, reason: str) -> None:
        """Lease no more pages. The first reason stands."""
        self.finish_reason = self.finish_reason or reason
        self._is_stopped |= reason != "max_pages"

    def count_failure(self) -> None:
        """A URL has failed for good, which may be one too many."""
        self._failures += 1
        if self._failures == self._config.settings.max_failures:
            self.finish("max_failures")

    def free_slots(self) -> int:
        """How many more requests may be leased now. What callbacks wait for needs only a slot."""
        if self.paused or self.is_stopping:
            return 0
        return self._config.settings.concurrency - self.in_flight

    def room(self) -> int:
        """How many of those may be pages."""
        return 0 if self.held_back_by() else min(self.free_slots(), self._pages_left())

    def reserved(self, count_expected_hosts: Callable[[int], int]) -> int:
        """How many free slots are kept for idle hosts that will soon have work: a quarter at most.

        Otherwise hosts that hang would take the slot that a quick one frees between two pages.
        """
        return (
            count_expected_hosts(max(self._config.settings.concurrency // 4, 1))
            if self.room()
            else 0
        )

    def held_back_by(self) -> str | None:
        """Why there is no room for pages, in the words of `Stats.limited_by`."""
        config = self._config
        if self.finish_reason or config.clock() >= config.deadline:
            return "stopping"
        if self.paused:
            return "pause"
        if self.in_flight >= config.settings.concurrency:
            return "concurrency"
        too_large = self.delivered_bytes >= config.bounds.bytes_ahead
        return "backpressure" if too_large or self._pages_left() <= 0 else None

    def wants_seeds(self, pending: int, *, is_delayed: bool) -> bool:
        """Seeds stay ahead of the crawl even when links have filled the queue.

        While only delays hold it back, each request lets in another batch: those may be of a host
        that has nothing to wait for.
        """
        wanted = self._config.bounds.seeds_ahead
        if is_delayed and not self.held_back_by():
            wanted = min(wanted + SEEDS_PER_MESSAGE * self.started, MOST_SEEDS_AHEAD)
        return min(pending, self.seeds_taken - self.started) < wanted and not self.finish_reason

    def _pages_left(self) -> int:
        return self._config.pages_ahead - self.pages_in_flight - self.pages_held - self.delivered
