"""Counts that a built-in trapper keeps over a crawl, in whichever process its callbacks run."""

from collections import Counter


class Tally(Counter[str]):
    """What a copy in a parser process counts for a page is added to the main process's."""

    def take(self) -> dict[str, int]:
        """The counts so far, which then start again from nothing."""
        counts = dict(self)
        self.clear()
        return counts
