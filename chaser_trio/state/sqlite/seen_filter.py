"""A Bloom filter in front of the database: it says "certainly new" without touching the disk."""

from pybloom_live import BloomFilter

FIRST_CAPACITY = 2_000_000
GROWTH = 8
ERROR_RATE = 0.07  # four bits a key; a false "maybe" costs only a row in a batched query


class SeenFilter:
    """Grows in a few large steps: pybloom's own scalable filter hashes each key twice as often."""

    def __init__(self) -> None:
        self._filters = [BloomFilter(FIRST_CAPACITY, ERROR_RATE)]

    def add(self, key: str) -> bool:
        """Whether the key may have been added before."""
        *full, newest = self._filters
        if full and any(key in each for each in full):
            return True
        if newest.count >= newest.capacity:
            self._filters.append(BloomFilter(newest.capacity * GROWTH, ERROR_RATE))
        return bool(newest.add(key))
