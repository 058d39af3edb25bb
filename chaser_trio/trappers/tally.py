"""Counts that a built-in trapper keeps over a crawl, in whichever process its callbacks run."""

from collections import Counter


class Tally(Counter[str]):
    """A counter that sums over all parser processes. Each sends its counts with every page."""

    def take(self) -> dict[str, int]:
        """The counts so far, which then start again from nothing."""
        counts = dict(self)
        self.clear()
        return counts
