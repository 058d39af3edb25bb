"""A request as the frontier holds it: plain data that survives a kill.

A key is the canonical URL itself, followed, after a space, by whatever else tells the request
apart. So duplicate detection is exact, and all rows of one URL lie together in an index.
"""

import json
from collections import Counter
from functools import lru_cache
from typing import Any

import attrs
from xxhash import xxh3_128_hexdigest

from chaser_trio import storable, urls
from chaser_trio.errors import InvalidRequest
from chaser_trio.request import DEFAULTS, MAX_PRIORITY, Request, plain_request

CALLBACK_FIELDS = ("callback", "errback", "interact")
ROBOTS_PRIORITY = MAX_PRIORITY + 1

_STORED_AS = {"repeats": "barren"}
_DEPTH_BITS = 21
_DEEPEST = (1 << _DEPTH_BITS) - 1


@attrs.frozen(kw_only=True)
class Provenance:
    """What a request inherits from its seed and from the page that led to it."""

    trapper: int
    seed: str
    hosts: tuple[str, ...]  # the seed's host, and the one that it redirects to
    private: bool | None  # it may reach private addresses; None: only the seed's, until a reply
    authorization: str | None = attrs.field(default=None, repr=False)  # the seed's
    followed: bool = False  # a link followed automatically, not asked for by the user's code
    signature: int = 0  # of the linking page's content
    repeats: int = 0  # pages in a row that had that signature


@attrs.frozen(kw_only=True)
class AttemptState:
    """What has happened to a request so far."""

    history: tuple[tuple[str, int], ...] = ()  # each earlier hop's URL and status
    filtered: bool = True  # the page that this chain lands on is deduplicated
    attempts: int = 0  # failed tries that count against the retry budget
    resends: int = 0  # and those that do not
    written: tuple[str, ...] = ()  # digests of the items kept when its callback raised
    robots_for: str | None = None  # it fetches this origin's robots.txt


_UNTRIED = AttemptState()


@attrs.frozen
class QueuedRequest:
    key: str
    url: str
    host: str
    rank: int  # lower is sooner
    depth: int
    parent: str | None  # the key of the page that led here
    added: float
    provenance: Provenance
    details: str = ""  # the rest of the request, from `details_of`
    state: AttemptState = _UNTRIED
    landed: str | None = None  # the key of the page that a chain of redirects has claimed

    @property
    def page_key(self) -> str:
        return self.landed or self.key

    @property
    def owner(self) -> str:
        """Names this page's work: the same after a kill, but new once earlier items are kept."""
        written = self.state.written
        return f"{self.page_key} +{len(written)}" if written else self.page_key

    def after(self, **changes: Any) -> "QueuedRequest":
        return attrs.evolve(self, state=attrs.evolve(self.state, **changes))

    def request(self) -> Request:
        if not self.details:
            return plain_request(self.url)
        return Request(self.url, **storable.decode(json.loads(self.details)))

    def callbacks(self) -> list[str]:
        details = json.loads(self.details) if self.details else {}
        return [details[field] for field in CALLBACK_FIELDS if field in details]

    def packed(self) -> str:
        """The stored form of `provenance`, `details` and `state`."""
        return _pack(self.provenance, self.details, self.state)


@lru_cache(maxsize=256)  # the links of one page all pack alike
def _pack(provenance: Provenance, details: str, state: AttemptState) -> str:
    parts = [_unless_default(provenance), details, _unless_default(state)]
    return json.dumps(parts, separators=(",", ":"))


def _unless_default(record: attrs.AttrsInstance) -> dict[str, Any]:
    fields = attrs.asdict(record, filter=lambda field, value: value != field.default)
    return {_STORED_AS.get(name, name): value for name, value in fields.items()}


@lru_cache(maxsize=256)
def unpack(packed: str) -> tuple[Provenance, str, AttemptState]:
    from cattrs import structure

    provenance, details, state = json.loads(packed)
    provenance["repeats"] = provenance.pop(_STORED_AS["repeats"], 0)
    return structure(provenance, Provenance), details, structure(state, AttemptState)


def details_of(request: Request) -> str:
    """All that is not default in a request whose callbacks are names, but for the URL."""
    details = {
        name: value
        for name, default in DEFAULTS.items()
        if (value := getattr(request, name)) != default
    }
    if request.headers:
        details["headers"] = [list(pair) for pair in request.headers.pairs]
    try:
        return json.dumps(storable.encode(details), separators=(",", ":")) if details else ""
    except (TypeError, ValueError, RecursionError):
        raise InvalidRequest(_unstorable(request.meta)) from None


def _unstorable(meta: dict[str, Any]) -> str:
    for key, value in meta.items():
        try:
            json.dumps(storable.encode([key, value]))
        except (TypeError, ValueError) as error:
            return f"meta[{key!r}]: {error}; use JSON values, dates, bytes or pydantic models"
        except RecursionError:
            return f"meta[{key!r}] contains itself or is nested too deeply"
    return "an option of this request has the wrong type"


def digest(*parts: object) -> str:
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


def identity(request: Request, trapper: int) -> str:
    return urls.canonical(request.url) + identity_suffix(request, trapper)


def url_of(key: str) -> str:
    return key.partition(" ")[0]


class Keys:
    """Keys for the requests of one page, or for the seeds, that are the same after a resume."""

    _COUNTED = 100_000

    def __init__(self, parent: str) -> None:
        self._parent = parent
        self._repeats: Counter[str] = Counter()

    def next(self, request: Request, trapper: int) -> str:
        key = identity(request, trapper)
        if not request.dont_filter:
            return key
        # Counting each request apart lets seeds be added anywhere; past a bound they share a count.
        counted = key if key in self._repeats or len(self._repeats) < self._COUNTED else ""
        self._repeats[counted] += 1
        return f"{key} #{digest(self._parent, self._repeats[counted])}"


def rank_of(priority: int, depth: int, strategy: str) -> int:
    """Priority first, then depth, in a number that a double holds exactly."""
    level = min(depth, _DEEPEST - 1)
    return (-priority << _DEPTH_BITS) + (level + 1 if strategy == "bfs" else _DEEPEST - level)


def first_rank(priority: int) -> int:
    """Ahead of all else at this priority, so that a chain of redirects ends promptly."""
    return -priority << _DEPTH_BITS


def priority_of(rank: int) -> int:
    return -(rank >> _DEPTH_BITS)


def robots_ticket(wanted_by: QueuedRequest) -> QueuedRequest:
    origin = urls.origin_of(wanted_by.url)
    return attrs.evolve(
        wanted_by,
        key=f"{origin}/robots.txt robots",
        url=f"{origin}/robots.txt",
        rank=first_rank(ROBOTS_PRIORITY),
        parent=None,
        details="",
        state=AttemptState(robots_for=origin, filtered=False),
    )
