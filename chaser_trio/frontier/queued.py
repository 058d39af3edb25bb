"""A request as the frontier holds it: plain data that survives a kill."""

import json
from functools import cache, lru_cache
from typing import Self, TypedDict, Unpack

from msgspec import Struct, convert
from msgspec.structs import astuple, fields, replace

from chaser_trio import urls
from chaser_trio.errors import InvalidRequest
from chaser_trio.frontier import kinds
from chaser_trio.frontier.keys import digest
from chaser_trio.items import storable
from chaser_trio.policy.outcome import CALLBACK_ERROR
from chaser_trio.policy.scope import Provenance
from chaser_trio.request import DEFAULTS, MAX_PRIORITY, Request, plain_request

CALLBACK_FIELDS = ("callback", "errback", "interact")
URGENT = MAX_PRIORITY + 1  # the priority of what other requests wait for

_STORED_AS = {"repeats": "barren"}
_DEPTH_BITS = 21
RANKS_PER_PRIORITY = 1 << _DEPTH_BITS
ROBOTS_RANK = -URGENT << _DEPTH_BITS
AWAITED_RANK = ROBOTS_RANK + 1
_DEEPEST = RANKS_PER_PRIORITY - 1


class AttemptState(Struct, frozen=True, kw_only=True, cache_hash=True):
    """What has happened to a request so far."""

    history: tuple[tuple[str, int], ...] = ()  # each earlier hop's URL and status
    filtered: bool = True  # the page that this chain lands on is deduplicated
    attempts: int = 0  # failed tries that count against the retry budget
    resends: int = 0  # and those that do not
    written: tuple[str, ...] = ()  # digests of the items kept when its callback raised
    login: int | None = None  # the number of the login under which its redirects began
    first_details: str = ""  # of the request that began them, if that may be sent again
    has_expired: bool = False  # it is sent again, since its session had expired
    is_old_hop: bool = False  # it is tried again, and its link may lead elsewhere by now
    began_again: bool = False  # its link was asked again for that reason
    kind: str = kinds.PAGE.name
    part: str = ""  # if its kind is streamed: the file that takes its body
    saved: str = ""  # the record of that file's earlier copy
    was_begun: bool = False  # an earlier request may have left bytes in that file
    most_kept: int = 0  # and the most bytes that a try has left there
    robots_for: str | None = None  # it fetches this origin's robots.txt
    first_key: str = ""  # if it was queued under another key than it has now

    @property
    def is_restarted(self) -> bool:
        """Whether its first URL has been asked before."""
        return self.has_expired or self.began_again


class _StateChanges(TypedDict, total=False):
    history: tuple[tuple[str, int], ...]
    filtered: bool
    attempts: int
    resends: int
    written: tuple[str, ...]
    part: str
    saved: str
    was_begun: bool
    is_old_hop: bool
    most_kept: int
    login: int | None
    first_details: str


_NO_DETAILS = "{}"  # as `first_details`, where empty means that they were not kept
_UNTRIED = AttemptState()
_fields = cache(fields)


class QueuedRequest(Struct, frozen=True, gc=False):
    """A request with its place in the queue, where it came from, and what has happened to it."""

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
    def kind(self) -> kinds.Kind:
        """What it is for."""
        return kinds.ROBOTS if self.state.robots_for else kinds.BY_NAME[self.state.kind]

    @property
    def trapper(self) -> int:
        """The index of the trapper that it belongs to."""
        return self.provenance.trapper

    @property
    def is_asked_for(self) -> bool:
        """Whether a callback made it, which neither a seed nor a link that is followed is."""
        return self.parent is not None and not self.provenance.followed

    @property
    def is_plain_get(self) -> bool:
        """Whether its URL is all that it takes to send it again."""
        request = self.request()
        return request.method == "GET" and not (request.headers or request.use_browser)

    @property
    def asked_for(self) -> str:
        """The URL before any redirect."""
        return self.state.history[0][0] if self.state.history else self.url

    @property
    def page_key(self) -> str:
        """The key under which its page is recorded."""
        return self.landed or self.key

    @property
    def work_key(self) -> str:
        """Its `page_key`, as any earlier try knew it."""
        return self.landed or self.state.first_key or self.key

    @property
    def owner(self) -> str:
        """Names this page's work: the same after a kill, but new once earlier items are kept."""
        written = self.state.written
        return f"{self.work_key} +{len(written)}" if written else self.work_key

    def after(self, **changes: Unpack[_StateChanges]) -> Self:
        """With these changes to its `state`."""
        return replace(self, state=replace(self.state, **changes))

    def answered(self, *, from_private: bool) -> Self:
        """Settle what a seed's descendants may do, now that it is known where the seed lives."""
        provenance = self.provenance
        if provenance.private is None:
            provenance = replace(provenance, private=from_private)
        if self.depth == 0 and not provenance.followed:
            hosts = tuple(dict.fromkeys((provenance.hosts[0], self.host)))
            provenance = replace(provenance, hosts=hosts)
        return self if provenance is self.provenance else replace(self, provenance=provenance)

    def hop(self, sent: Request, status: int, onward: Request) -> Self:
        """A hop has a key of its own, so that it is followed even through a URL seen before."""
        stored = self.request()  # a hook may have put in what cannot be stored, and will run again
        onward = onward.replace(
            callback=stored.callback,
            errback=stored.errback,
            interact=onward.interact and stored.interact,
            meta=stored.meta,
            cb_kwargs=stored.cb_kwargs,
        )
        history = (*self.state.history, (self.url, status))
        key = f"{urls.canonical(onward.url)} >{digest(self.key, len(history))}"
        repeatable = sent.method in ("GET", "HEAD") and not sent.dont_filter
        state = replace(self.state, history=history, resends=0, is_old_hop=False)
        if not self.state.history and sent.method in ("GET", "HEAD"):
            state = replace(state, first_details=self.details or _NO_DETAILS)
        return replace(
            self,
            state=replace(state, filtered=state.filtered and repeatable),
            key=self.key if self.kind.is_awaited else key,
            url=onward.url,
            host=urls.host_of(onward.url),
            rank=first_rank(priority_of(self.rank)) if self.kind.is_page else self.rank,
            parent=self.parent if self.kind.is_awaited else self.key,
            details=details_of(onward),
        )

    @property
    def can_begin_again(self) -> bool:
        """Whether it is a hop that has given nothing, in a chain that began with GET or HEAD."""
        state = self.state
        has_landed = self.kind.is_page and " >" not in self.key
        if not state.history or has_landed or state.written:
            return False
        is_known = bool(state.first_details) or state.login is not None or state.filtered
        return is_known and self.restarted().request().method in ("GET", "HEAD")

    def restarted(self, *, has_expired: bool = True) -> Self:
        """As it was before its redirects. If there were any, it has a key of its own, like them."""
        state, url = self.state, self.asked_for
        key = f"{urls.canonical(url)} >{digest(self.key, state.login)}"
        first = self
        if state.history:
            # Formats 1 and 2 kept them only under a login. A hop's own are much the same.
            details = state.first_details or (self.details if state.login is None else "")
            details = "" if details == _NO_DETAILS else details
            first = replace(self, url=url, host=urls.host_of(url), details=details)
            first = first if self.kind.is_awaited else replace(first, key=key, parent=self.key)
        request = first.request()
        is_repeatable = request.method in ("GET", "HEAD") and not request.dont_filter
        filtered = self.kind.is_page and is_repeatable
        state = replace(state, history=(), filtered=filtered, login=None, first_details="")
        state = (
            replace(state, has_expired=True) if has_expired else replace(state, began_again=True)
        )
        return replace(first, state=replace(state, is_old_hop=False))

    def request(self) -> Request:
        """The request as the user made it, with its callbacks as names."""
        if not self.details:
            return plain_request(self.url)
        return Request(self.url, **storable.decode(json.loads(self.details)))

    def callbacks(self) -> list[str]:
        """The methods that the trapper must have for it."""
        return callbacks_of(self.details)

    def packed(self) -> str:
        """The stored form of `provenance`, `details` and `state`."""
        return _pack(self.provenance, self.details, self.state)


@lru_cache(maxsize=256)  # the links of one page all pack alike
def _pack(provenance: Provenance, details: str, state: AttemptState) -> str:
    parts = [_unless_default(provenance), details, _unless_default(state)]
    return json.dumps(parts, separators=(",", ":"))


def _unless_default(record: Struct) -> dict[str, object]:
    return {
        _STORED_AS.get(field.name, field.name): value
        for field, value in zip(_fields(type(record)), astuple(record), strict=True)
        if value != field.default
    }


@lru_cache(maxsize=256)
def unpack(packed: str) -> tuple[Provenance, str, AttemptState]:
    """The reverse of `QueuedRequest.packed`."""
    provenance, details, state = json.loads(packed)
    provenance["repeats"] = provenance.pop(_STORED_AS["repeats"], 0)
    return convert(provenance, Provenance), details, convert(state, AttemptState)


def with_new_tries(packed: str) -> str:
    """The stored form of a failed request that is to be sent again, as by `retry_failed`."""
    provenance, details, state = unpack(packed)
    state = replace(state, attempts=0, resends=0, is_old_hop=bool(state.history))
    return _pack(provenance, details, state)


def with_first_key(packed: str, key: str) -> str:
    """The stored form of a request that is to leave this key for another."""
    provenance, details, state = unpack(packed)
    return _pack(provenance, details, replace(state, first_key=key))


def has_given_items(state: str, reason: str, status: int | None, packed: str | None) -> bool:
    """Or may have: the stored request's callback has run, if only in a try to be repeated."""
    answered_then_skipped = state == "skipped" and bool(status)
    reached_callback = state == "done" or reason == CALLBACK_ERROR or answered_then_skipped
    return reached_callback or bool(packed and unpack(packed)[2].written)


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
        raise InvalidRequest(_unstorable(request)) from None


def callbacks_of(details: str) -> list[str]:
    """The names of the trapper's methods that a request with these details needs."""
    fields = json.loads(details) if details else {}
    return [fields[name] for name in CALLBACK_FIELDS if name in fields]


def _unstorable(request: Request) -> str:
    places = {"meta": request.meta, "cb_kwargs": request.cb_kwargs}
    for place, key, value in ((p, *pair) for p, each in places.items() for pair in each.items()):
        try:
            json.dumps(storable.encode([key, value]))
        except (TypeError, ValueError) as error:
            return f"{place}[{key!r}]: {error}; use JSON values, dates, bytes or items"
        except RecursionError:
            return f"{place}[{key!r}] contains itself or is nested too deeply"
    return "an option of this request has the wrong type"


@lru_cache(maxsize=256)
def purpose_of(details: str) -> int:
    """A hash of a request's callback and the values for it, which its key leaves out."""
    given = json.loads(details) if details else {}
    values = given.get("meta"), given.get("cb_kwargs")
    return hash(ascii((given.get("callback", "parse"), values)))


def rank_of(priority: int, depth: int, strategy: str) -> int:
    """Priority first, then depth, in a number that a double holds exactly."""
    level = min(depth, _DEEPEST - 1)
    return (-priority << _DEPTH_BITS) + (level + 1 if strategy == "bfs" else _DEEPEST - level)


def first_rank(priority: int) -> int:
    """Ahead of all else at this priority, so that a chain of redirects ends promptly."""
    return -priority << _DEPTH_BITS


def priority_of(rank: int) -> int:
    """The priority that `rank_of` was given."""
    return -(rank >> _DEPTH_BITS)
