"""The frontier store seam. Only the frontier actor calls a store, one call at a time.

Plain methods never wait: they note a change, which takes effect in order before the next async
call answers. Times cross the seam as spans of seconds, so that a shared store can use its own
clock. A granted request holds one of its host's slots until `release`, and is out until `put_back`
or `finish`. If its worker dies before that is committed, it is pending again.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Protocol, runtime_checkable

from msgspec import Struct

from chaser_trio import reasons
from chaser_trio.config import CrawlConfig
from chaser_trio.errors import SettingsError, StateError
from chaser_trio.frontier.queued import QueuedRequest, unpack
from chaser_trio.items.storable import JsonValue
from chaser_trio.policy.claims import Claim
from chaser_trio.policy.cookies import Cookie, CookieJar
from chaser_trio.policy.outcome import Outcome
from chaser_trio.policy.robots import RobotsFile
from chaser_trio.policy.throttle import ThrottleState
from chaser_trio.totals import Totals


class Saved(Struct, frozen=True, kw_only=True):
    """What a store holds when it is opened."""

    crawl_id: str
    durable: bool = False
    resumed: bool = False
    path: Path | None = None
    worker: str | None = None  # this worker's name, if the store is shared
    stages: Mapping[str, tuple[JsonValue, bool]] = {}  # state, and if it closed
    held: Sequence[str] = ()  # items that wait to be handed over, oldest first
    has_work: bool = False  # for this run to finish, even if no page is left
    totals: Totals = {}  # of the pass so far
    pass_number: int = 1
    pass_day: str = ""  # on which that pass began
    earlier_stages: Mapping[str, JsonValue] = {}  # each as the last pass that had it ended


class Progress(Struct, frozen=True, kw_only=True):
    """What the pipeline has made durable, up to the pages finished so far."""

    stages: Mapping[str, JsonValue] = {}
    hold: Sequence[str] = ()  # joins the end of the held items
    release: int = 0  # then so many leave the front
    last: bool = False
    closed: bool = False  # the stages have been closed too


class LeaseBatch(Struct, frozen=True, kw_only=True):
    """The requests that a store grants, each with its host's throttle, and its other news."""

    requests: Sequence[tuple[QueuedRequest, ThrottleState]] = ()
    pending: int = 0
    wake_in: float | None = None  # when a waiting host or retry falls due
    exhausted: bool = False  # nothing is pending, and no request is out with any worker
    out_of_pages: bool = False  # this run has spent `max_pages`
    skipped: Mapping[str, int] = {}  # the change in refusals, by reason
    duplicates: int = 0  # requests that callbacks made, and that had been admitted before
    send_within: float = math.inf  # after this, others may be granted the same slots


class Selection(Struct, frozen=True, kw_only=True):
    """Pending requests that match all that is given."""

    seed: str | None = None
    host: str | None = None
    older_than: float | None = None

    def matches(self, host: str, age: float, packed: str) -> bool:
        """Whether a stored request is among them."""
        return (
            self.host in (None, host)
            and (self.older_than is None or age > self.older_than)
            and self.seed in (None, unpack(packed)[0].seed)
        )


class QueueStore(Protocol):
    """Keeps the requests in order, their hosts' pace, and the robots.txt that they wait for."""

    def admit(self, queued: QueuedRequest) -> None:
        """Queue it, unless its key has been admitted before."""

    def admit_awaited(self, queued: QueuedRequest) -> None:
        """Queue it for this worker alone. It is never stored, and `finish` ends it at once."""

    def refuse(self, queued: QueuedRequest, reason: str) -> None:
        """Record a skip, unless the key is known. A later `admit` still succeeds."""

    def seeded(self) -> None:
        """This worker has admitted all its seeds."""

    async def lease(
        self, wanted: int, *, pages: int | None = None, reserved: int = 0
    ) -> LeaseBatch:
        """Grant requests of hosts that are due.

        What others wait for comes first, and at most `pages` are pages. Of those, hosts with
        nothing in flight come first, and only they get the last `reserved` of those wanted. Then it
        goes by priority, by the fewest in flight, and host by host in turn.

        A host is due when it has a free slot, is not paused, and its gap has passed since `sent`.
        A host with a gap grants nothing more until the last request is `sent` or released. Requests
        in flight and pages spent never add up to more than `max_pages`.
        """

    def sent(self, queued: QueuedRequest, ago: float) -> None:
        """It went out so many seconds ago, from when its host's gap counts."""

    def throttle(self, host: str) -> ThrottleState:
        """The latest throttle of a host that one of this worker's requests holds a slot of."""

    def release(
        self, queued: QueuedRequest, throttle: ThrottleState, *, pause: float, spent: bool
    ) -> None:
        """Free the host's slot. `spent` counts a page against `max_pages`."""

    def put_back(self, queued: QueuedRequest, wait: float) -> None:
        """Make it pending again, with its new state, to be granted after `wait`."""

    async def land(self, queued: QueuedRequest, key: str) -> bool:
        """Claim the page `key` for this hop, unless it is out or has ever reached a callback."""

    def finish(self, queued: QueuedRequest, outcome: Outcome) -> None:
        """End a request whose items are written, for good once the next `commit` is made.

        A request that has `landed` is recorded under that key in place of its own. A duplicate
        leaves no record.
        """

    def redirect(self, queued: QueuedRequest, outcome: Outcome, hop: QueuedRequest) -> None:
        """End a request and queue its hop, as one step. Those of robots.txt leave no record."""

    async def drop(self, selection: Selection) -> int:
        """Skip pending requests as "dropped", and count them."""

    async def robots(self, origin: str) -> RobotsFile | None:
        """What `put_robots` left for this origin, even if it has expired."""

    def await_robots(self, queued: QueuedRequest, *, probe: bool = False) -> None:
        """Queue this robots.txt request, unless its origin is awaited already.

        Until `put_robots`, its host grants robots.txt requests alone. Unless it is a `probe`, a
        shared store may pass it over when another worker has just fetched the file.
        """

    def put_robots(self, queued: QueuedRequest, file: RobotsFile) -> None:
        """End a robots.txt request. An unreadable file is forgotten at the next run."""


class RecordStore(Protocol):
    """Keeps all else that later runs and other workers must find: cookies, claims, quotas."""

    async def jar(self, site: str) -> CookieJar:
        """The site's cookies, for the caller to change and report through `put_cookies`.

        A session's jar is named by the site, a space and the session's name.
        """

    async def forget_jars(self, prefix: str) -> None:
        """Delete the jars of the sessions whose names start so."""

    def put_cookies(self, site: str, changed: Sequence[Cookie]) -> None:
        """Store these cookies of a jar, and delete those of them that have expired."""

    async def cookies(self) -> list[Cookie]:
        """Those of all jars that have not expired."""

    async def record(self, kind: str, name: str) -> JsonValue:
        """What `put_record` left, or None."""

    def put_record(self, kind: str, name: str, value: JsonValue) -> None:
        """Keep a value for later runs and other workers. None deletes it."""

    async def try_lock(self, name: str) -> bool:
        """Take it, unless another worker that is alive has it."""

    def unlock(self, name: str) -> None:
        """Give it up, if this worker has it."""

    async def claim(self, owner: str, claims: Sequence[Claim]) -> list[list[str]]:
        """Add each value to its buckets, unless it is there, and return what came before it.

        That is, from each bucket, the values of other owners up to and including this one.
        """

    def settle_claims(self, owner: str) -> None:
        """Their page has finished. A store may forget unsettled claims when it is resumed."""

    async def take(self, quota: str, holder: str, amount: int, limit: int) -> tuple[int, int]:
        """Take up to `amount` from a quota, and return what was taken and what is left.

        A holder that asks again first gives back what it had. The quota `ITEMS` is per run.
        """

    def add_totals(self, counts: Totals) -> None:
        """Add to the pass's totals at the next `commit`, unless that finds the pages void."""

    async def totals(self) -> Totals:
        """Those of all runs and workers. It is called right after a `commit`."""

    async def forget_totals(self, names: Sequence[str]) -> None:
        """Set these back to nothing."""

    async def outcomes(self) -> Mapping[tuple[str, str], int]:
        """How many URLs there are, by state and reason. It may read them all."""


class FrontierStore(QueueStore, RecordStore, Protocol):
    """The queue and the records of one crawl, which are opened and committed together."""

    def open(self, wake_up: Callable[[], None]) -> AbstractAsyncContextManager[Saved]:
        """Leaving commits nothing. `wake_up` makes the frontier call `lease` soon."""

    async def commit(self, progress: Progress | None) -> Mapping[str, JsonValue] | None:
        """Make all so far durable, as one step. None: no page has finished since the last.

        A worker that has lost leases has written rows that others will write too. It gets back
        the states that its stages must return to, and no new page before that.
        """


class Left(Struct, frozen=True):
    """What a worker that will commit no more has left unfinished."""

    positions: Mapping[str, JsonValue]  # of its parts, by their stores' names
    closed: bool  # they are those of its last checkpoint


@runtime_checkable
class SharedStore(FrontierStore, Protocol):
    """A store that several workers use at once. It knows how far their parts are committed."""

    async def strangers(self, workers: Sequence[str]) -> list[str]:
        """Those of them that have never joined this crawl."""

    async def has_other_workers(self) -> bool:
        """Whether any but this one is alive."""

    async def left_by(self, worker: str) -> Left | None:
        """None while that worker may still commit."""

    async def mark_finished(self, worker: str, stores: Sequence[str]) -> None:
        """These parts hold just what was committed, and are the user's from now on."""


ITEMS = "items"
DROPPED = Outcome("skipped", reasons.DROPPED)


def check_trappers(config: CrawlConfig, stored: Sequence[str], where: Path | str | None) -> None:
    """Raises `StateError` unless the state was made by these trappers, in this order."""
    names = [trapper.name for trapper in config.trappers]
    if list(stored) != names:
        raise StateError(
            f"{where} was made by the trapper {', '.join(map(repr, stored))}, and not by "
            f"{', '.join(map(repr, names))}; use another state"
        )


def check_callback(config: CrawlConfig, index: int, name: str, where: Path | str | None) -> None:
    """Raises `StateError` if the trapper lacks a method that stored requests wait for."""
    trapper = config.trappers[index]
    if trapper.method(name) is None:
        raise StateError(
            f"requests in {where} wait for the callback {name!r}, which {trapper.name} no longer "
            "has; put it back, or use another state"
        )


def is_shared(where: str) -> bool:
    """Whether `frontier_db` names a server, and not a file."""
    scheme, is_url, _ = where.partition("://")
    if is_url and scheme not in ("redis", "rediss"):
        raise SettingsError(f"a state is a file or a redis:// URL, not a {scheme}:// URL")
    return bool(is_url)
