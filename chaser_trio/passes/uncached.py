"""Pages that the cache does not keep, held in memory.

A sample stays, in case a mend is needed. The others stay until their items are recorded.
"""

from collections.abc import Iterator, Mapping

from cachetools import FIFOCache
from xxhash import xxh3_64_intdigest

from chaser_trio.headers import forbids_storing
from chaser_trio.response import Response

MOST_PAGES = 200
MOST_BYTES = 32 * 2**20


def rank_of(url: str) -> int:
    """A hash, by which pages are sampled."""
    return xxh3_64_intdigest(url.encode())


class UncachedPages(Mapping[str, Response]):
    """By URL. Those with the lowest hashes stay, which is a fair sample of a crawl of any size."""

    def __init__(self) -> None:
        self._pages: dict[str, tuple[int, Response]] = {}
        self._bytes, self._highest = 0, 2**64  # no hash above this has a chance
        self._latest: FIFOCache[str, Response] = FIFOCache(MOST_BYTES, lambda it: len(it.body) + 1)

    def offer(self, url: str, response: Response) -> None:
        """A page that was rendered, or that may not be stored, as many shops' pages say."""
        is_uncached = response.rendered or forbids_storing(response.headers)
        if not is_uncached or url in self._pages or len(response.body) > MOST_BYTES // 10:
            return
        # A copy, so that the tree which its callback builds is not held too.
        copy = self._latest[url] = response.replace(screenshot=None, fetched_json=())
        if (rank := rank_of(url)) < self._highest:
            self._pages[url] = rank, copy
            self._bytes += len(response.body)
        while len(self._pages) > MOST_PAGES or self._bytes > MOST_BYTES:
            last = max(self._pages, key=lambda each: self._pages[each][0])
            self._highest, dropped = self._pages.pop(last)
            self._bytes -= len(dropped.body)

    def take_latest(self, url: str) -> Response | None:
        """A page that was offered a moment ago, also if it is not in the sample. Only once."""
        return self._latest.pop(url, None)

    def __getitem__(self, url: str) -> Response:
        return self._pages[url][1]

    def __iter__(self) -> Iterator[str]:
        return iter(self._pages)

    def __len__(self) -> int:
        return len(self._pages)
