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
        self.delivered = 0  # and not yet written
        self.delivered_bytes = 0
        self.started = 0  # requests of this run that have left the queue
        self.seeds_taken = 0
        self.paused = False
        self.finish_reason: str | None = None

    def room(self) -> int:
        """How many more requests may be leased now."""
        if self.held_back_by():
            return 0
        return min(self._config.settings.concurrency, self._most_in_flight()) - self.in_flight

    def reserved(self, count_expected_hosts: Callable[[int], int]) -> int:
        """How much of `room` is kept for idle hosts that will soon have work: a quarter at most.

        Otherwise hosts that hang would take the slot that a quick one frees between two pages.
        """
        concurrency = self._config.settings.concurrency
        most, room = max(concurrency // 4, 1), self.room()
        not_in_room = concurrency - self.in_flight - room
        return max(0, count_expected_hosts(most) - not_in_room) if room else 0

    def held_back_by(self) -> str | None:
        """Why there is no room, in the words of `Stats.limited_by`."""
        config = self._config
        if self.finish_reason or config.clock() >= config.deadline:
            return "stopping"
        if self.paused:
            return "pause"
        if self.in_flight >= config.settings.concurrency:
            return "concurrency"
        too_large = self.delivered_bytes >= config.bounds.bytes_ahead
        return "backpressure" if too_large or self.in_flight >= self._most_in_flight() else None

    def wants_seeds(self, pending: int, *, is_delayed: bool) -> bool:
        """Seeds stay ahead of the crawl even when links have filled the queue.

        While only delays hold it back, each request lets in another batch: those may be of a host
        that has nothing to wait for.
        """
        wanted = self._config.bounds.seeds_ahead
        if is_delayed and not self.held_back_by():
            wanted = min(wanted + SEEDS_PER_MESSAGE * self.started, MOST_SEEDS_AHEAD)
        return min(pending, self.seeds_taken - self.started) < wanted and not self.finish_reason

    def _most_in_flight(self) -> int:
        return self._config.pages_ahead - self.delivered
