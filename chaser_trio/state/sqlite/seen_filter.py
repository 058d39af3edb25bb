"""A Bloom filter in front of the database: it says "certainly new" without touching the disk."""

from rbloom import Bloom

FIRST_CAPACITY = 2_000_000
GROWTH = 8
ERROR_RATE = 0.03  # under a byte a key; a false "maybe" costs only a row in a batched query


class SeenFilter:
    """Grows in a few large steps. It goes by `hash`, so it means nothing to another process."""

    def __init__(self) -> None:
        self._filters = [Bloom(FIRST_CAPACITY, ERROR_RATE)]
        self._capacity = self._room = FIRST_CAPACITY

    def __contains__(self, key: str) -> bool:
        return any(key in each for each in self._filters)

    def add(self, key: str) -> bool:
        """Whether the key may have been added before."""
        for each in self._filters:
            if key in each:
                return True
        if not self._room:
            self._capacity = self._room = self._capacity * GROWTH
            self._filters.append(Bloom(self._capacity, ERROR_RATE))
        self._filters[-1].add(key)
        self._room -= 1
        return False
