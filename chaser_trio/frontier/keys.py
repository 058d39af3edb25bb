"""What tells requests apart.

A key is the canonical URL itself, followed, after a space, by whatever else tells the request
apart. So duplicate detection is exact, and all requests for one URL can be found.
"""

from collections import Counter

from xxhash import xxh3_128_hexdigest

from chaser_trio import urls
from chaser_trio.request import Request


def digest(*parts: object) -> str:
    """A hash of plain values that is the same in every process."""
    return xxh3_128_hexdigest(ascii(parts).encode())


def identity_suffix(request: Request, trapper: int) -> str:
    """What follows the URL in a key: nothing, for the first trapper's plain GET."""
    marks = [
        f"trapper={trapper}" if trapper else "",
        request.method if request.method != "GET" else "",
        xxh3_128_hexdigest(request.body) if request.body else "",
        "browser" if request.use_browser else "",
    ]
    return "".join(f" {mark}" for mark in marks if mark)


def route_suffix(url: str) -> str:
    """What tells the routes of a single-page app apart, which share a canonical URL."""
    return f" route={route}" if "#" in url and (route := urls.route_of(url)) else ""


def identity(request: Request, trapper: int, render: str = "asked") -> str:
    """A route is a page of its own only if the browser may show it."""
    route = route_suffix(request.url) if request.use_browser or render == "auto" else ""
    return urls.canonical(request.url) + identity_suffix(request, trapper) + route


def awaited_key(worker: str | None, number: int) -> str:
    """It names the worker that waits, and tells nothing of the request, which may be a login."""
    return f"awaited {worker or 0} {number}"


def url_of(key: str) -> str:
    """The canonical URL that a key starts with."""
    return key.partition(" ")[0]


class Keys:
    """Keys for the requests of one page, or for the seeds, that are the same after a resume."""

    _COUNTED = 100_000

    def __init__(self, parent: str) -> None:
        self._parent = parent
        self._repeats: Counter[str] = Counter()

    def next(self, request: Request, trapper: int, render: str = "asked") -> str:
        """Its `identity`, with a mark of its own if it is not to be filtered."""
        key = identity(request, trapper, render)
        if not request.dont_filter:
            return key
        # Counting each request apart lets seeds be added anywhere; past a bound they share a count.
        counted = key if key in self._repeats or len(self._repeats) < self._COUNTED else ""
        self._repeats[counted] += 1
        return f"{key} #{digest(self._parent, self._repeats[counted])}"
