"""A sample of the pages that the cache does not keep, held in memory in case a mend is needed."""

from collections.abc import Iterator, Mapping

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

    def offer(self, url: str, response: Response) -> None:
        """A page that was rendered, or that may not be stored, as many shops' pages say."""
        is_uncached = response.rendered or forbids_storing(response.headers)
        if not is_uncached or url in self._pages or len(response.body) > MOST_BYTES // 10:
            return
        if (rank := rank_of(url)) < self._highest:
            # A copy, so that the tree which its callback builds is not held too.
            self._pages[url] = rank, response.replace(screenshot=None, fetched_json=())
            self._bytes += len(response.body)
        while len(self._pages) > MOST_PAGES or self._bytes > MOST_BYTES:
            last = max(self._pages, key=lambda each: self._pages[each][0])
            self._highest, dropped = self._pages.pop(last)
            self._bytes -= len(dropped.body)

    def __getitem__(self, url: str) -> Response:
        return self._pages[url][1]

    def __iter__(self) -> Iterator[str]:
        return iter(self._pages)

    def __len__(self) -> int:
        return len(self._pages)
