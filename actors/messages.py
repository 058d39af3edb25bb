"""All that actors say to each other, in the order of a page's way. Provisional: these may change.

Messages are plain data, with no closure, event or bound method, so they can leave the process.
"""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal, Self

from msgspec import Struct

from chaser_trio.actors.channels import Asked, Question, Withdrawn
from chaser_trio.failure import Failure
from chaser_trio.frontier.admission import Found
from chaser_trio.frontier.lifecycle import Deliver, Result
from chaser_trio.frontier.queued import QueuedRequest
from chaser_trio.items.kinds import ItemLike
from chaser_trio.items.storable import JsonValue
from chaser_trio.passes.rules import Change, Pass
from chaser_trio.policy.claims import Claim
from chaser_trio.policy.cookies import Cookie
from chaser_trio.policy.outcome import Attempt, Outcome
from chaser_trio.policy.throttle import ThrottleState
from chaser_trio.request import Request
from chaser_trio.response import Response
from chaser_trio.runtime.reprs import repr_without
from chaser_trio.sessions.login import LocalStorage, Login
from chaser_trio.state.store import Progress, Selection
from chaser_trio.totals import Totals

if TYPE_CHECKING:
    from chaser_trio.items.models import File


# A page's way


class Seeds(Question[None], frozen=True):
    """Parser to frontier. Answered when there is room for more."""

    requests: Sequence[QueuedRequest]


class SessionLease(Struct, frozen=True):
    """Part of a lease: the login under which it is sent."""

    name: str  # of that login's cookie jars and browser storage
    login: Login
    local_storage: LocalStorage
    is_own_site: bool  # that of the seed or of the login page
    trusts_scripts: bool  # a refusal of a page's script means that the session has expired

    __repr__ = repr_without("local_storage")


class Lease(Struct, frozen=True, kw_only=True):
    """Frontier to fetcher: send this now."""

    queued: QueuedRequest
    throttle: ThrottleState = ThrottleState()
    paced: bool = False  # the host's next lease waits for `Sent`
    cookie_header: str = ""
    site_cookies: tuple[Cookie, ...] = ()  # for the browser
    proxy: str | None = None
    session: SessionLease | None = None
    send_by: float = math.inf  # later than this, other workers may have the host's slot

    __repr__ = repr_without("cookie_header", "proxy")


class Sent(Struct, frozen=True):
    """Fetcher to frontier: a paced request has started, so the next may follow after the gap."""

    queued: QueuedRequest
    at: float


class Fetched(Struct, frozen=True):
    """Fetcher to frontier: the one result of a lease."""

    lease: Lease
    result: Result
    set_cookies: Sequence[str] = ()
    browser_cookies: Sequence[Cookie] = ()
    local_storage: LocalStorage = {}

    __repr__ = repr_without("set_cookies", "local_storage")


class Page(Struct, frozen=True, kw_only=True):
    """Frontier to parser: a response for the callback, or another end for the errback."""

    queued: QueuedRequest
    request: Request
    outcome: Outcome
    response: Response | None = None
    error: BaseException | None = None
    size: int = 0
    may_be_logged_in: bool = False
    unwritten: object = None  # as in `Result`

    @classmethod
    def of(cls, delivery: Deliver) -> Self:
        """The page that a delivery makes."""
        queued, outcome, result = delivery.queued, delivery.outcome, delivery.result
        if result is None:
            return cls(queued=queued, request=queued.request(), outcome=outcome)
        return cls(
            queued=queued,
            request=result.request,
            outcome=outcome,
            response=result.response,
            error=result.error,
            size=result.attempt.size,
            may_be_logged_in=result.attempt.may_be_logged_in,
            unwritten=result.unwritten,
        )

    def failure(self) -> Failure:
        """Its outcome, as the user's code is told of it."""
        return Failure(
            request=self.request,
            url=self.request.url,
            reason=self.outcome.reason,
            detail=self.outcome.detail,
            status=self.outcome.status,
            response=self.response,
            error=self.error,
            skipped=self.outcome.state == "skipped",
        )


class Batch(Struct, frozen=True, kw_only=True):
    """One page's items, on their way through the stages."""

    url: str
    owner: str  # under which its claims are made and its items written
    items: Sequence[ItemLike] = ()
    repeats: Sequence[ItemLike] = ()  # in their place if a copy came first: no stage gets them
    dead_letters: Sequence[ItemLike] = ()
    response: Response | None = None  # if a store wants it
    dropped: int = 0
    stage_errors: int = 0


class PageDone(Struct, frozen=True, kw_only=True):
    """Pipeline to frontier: the page's items are written."""

    queued: QueuedRequest
    owner: str
    outcome: Outcome
    found: Found = ()
    skipped: Mapping[str, int] = {}  # parts of it that were left out
    misses: Mapping[str, str] = {}  # see `extract/query/misses.py`
    size: int = 0
    seconds: float = 0.0  # for which its callback ran, not counting its waits
    unchanged_since: float | None = None  # if it is known of all that its callback had to go by
    identity: Sequence[str] = ()  # see `PageContext.identify`
    is_scroll_cut: bool = False
    counts: Totals = {}  # what it adds to the totals of the pass


class Parsed(Struct, frozen=True):
    """Parser to pipeline: what to write, and what to tell the frontier after that."""

    batch: Batch
    done: PageDone


class Checkpoint(Question[Mapping[str, JsonValue] | None], frozen=True):
    """Pipeline to frontier: all pages before this are on disk. Answered once it is committed.

    If a worker has lost its leases, the answer has the states that its stores must go back to.
    """

    progress: Progress
    counts: Totals = {}  # what no one page adds to the totals


# Also from the parser and the pipeline


class AddTotals(Struct, frozen=True):
    """Add these to the totals of the pass."""

    counts: Totals


class Seeded(Struct, frozen=True):
    """There are no more seeds."""


class Discovered(Struct, frozen=True):
    """Requests sent ahead of their page, which is harmless: admitting one twice changes nothing."""

    found: Found


class Fetch(Question[Page | None], frozen=True):
    """Send this request, for which the user's code waits. Answered None if the crawl stops."""

    queued: QueuedRequest
    reuse_key: str = ""  # for `SharedAnswers`, which the question passes on its way


class LoginTurn(Struct, frozen=True):
    """Make this login ready. `witness` is a page that was good under an earlier one."""

    login: Login
    witness: str | None


class NextLogin(Question[LoginTurn | None], frozen=True):
    """Answered when this trapper's session must log in; with None while another worker does."""

    trapper: int


class LoggedIn(Struct, frozen=True):
    """A login has returned. It is proven if the witness showed that it works."""

    trapper: int
    login: Login
    is_proven: bool


class Claims(Question[list[list[str]]], frozen=True):
    """What had other pages put in these buckets? See `policy/claims.py`."""

    owner: str
    claims: Sequence[Claim]


class ItemQuota(Question[int], frozen=True):
    """How many of these items are within `max_items`?"""

    owner: str
    count: int


class EndPass(Question[Pass | None], frozen=True):
    """All pages are written. If that ends the pass, compare its items but for these fields."""

    ignore: Sequence[str]


class NextChanges(Question[list[Change]], frozen=True):
    """So many more changes, `after` those written since the last checkpoint."""

    count: int
    after: int


# A download's way


class Downloaded(Struct, frozen=True):
    """A file, and since when its link has given that content."""

    file: "File"
    unchanged_since: float


class Download(Question[Downloaded | Page | None], frozen=True):
    """Parser to downloads. Answered with the file, with the failure, or None if the crawl stops."""

    queued: QueuedRequest
    key: str  # downloads with one key share a file
    name: str | None
    spot: str = ""  # where on which page a link with a token stands, which outlasts the token
    rival: str = ""  # a spot that, once it has had a link, shows that the token chooses the file


class FileEnded(Struct, frozen=True):
    """Downloads to stats."""

    url: str
    outcome: Outcome


# A streamed body


class Receiving(Struct, frozen=True):
    """Fetcher to frontier, and on to stats: so many more bytes have come."""

    queued: QueuedRequest
    count: int
    at: float


class Recall(Struct, frozen=True):
    """Frontier to fetcher: nobody waits for this request any more, so cut it short."""

    key: str


# For an actor that keeps something in the state


class GetRecord(Question[JsonValue], frozen=True):
    """What did `PutRecords` leave under this name?"""

    kind: str
    name: str


class PutRecords(Struct, frozen=True):
    """Keep these values by their names, and with them the claims that `owner` has made."""

    kind: str
    values: Mapping[str, JsonValue]
    owner: str
    folders: Sequence[str] = ()  # they speak of names in these, which must be synced first


class Until(Question[None], frozen=True):
    """Answered when all that was sent before is committed, or when the crawl is stopping."""

    moment: Literal["committed", "stopping"]


# From outside


class Add(Question[bool], frozen=True):
    """Take one more seed. Answered no, if the crawl is ending."""

    queued: QueuedRequest


class Drop(Question[int], frozen=True):
    """Skip these pending requests, and say how many they were."""

    selection: Selection


class ListCookies(Question[list[Cookie]], frozen=True):
    """Which cookies does the crawl hold?"""


class Pause(Struct, frozen=True):
    """Withhold leases, or give them again."""

    paused: bool


class EndCrawl(Struct, frozen=True):
    """End the crawl after the requests in flight, or without them."""

    abandon_fetches: bool = False


class WakeUp(Struct, frozen=True):
    """From a shared store: another worker has changed something."""


ToFrontier = (
    Fetched
    | PageDone
    | Sent
    | Seeded
    | LoggedIn
    | Discovered
    | Pause
    | EndCrawl
    | WakeUp
    | Asked
    | Withdrawn
    | Receiving
    | PutRecords
    | AddTotals
)

# To stats


class Tried(Struct, frozen=True):
    """A try has ended."""

    host: str
    attempt: Attempt
    retried: bool


class Ended(Struct, frozen=True):
    """A page has ended."""

    url: str
    outcome: Outcome
    callback_seconds: float = 0.0
    misses: Mapping[str, str] = {}


class Answered(Struct, frozen=True):
    """A request that the user's code waited for has ended."""

    outcome: Outcome


class Skipped(Struct, frozen=True):
    """So many more, or fewer, have been left out."""

    by_reason: Mapping[str, int]
    duplicates: int = 0


class Written(Struct, frozen=True, kw_only=True):
    """A page's items have left the pipeline."""

    scraped: int = 0
    dropped: int = 0
    stage_errors: int = 0
    empty_fields: tuple[str, ...] = ()


class Counted(Struct, frozen=True):
    """The totals of all runs and workers, at the start of this run or at its end."""

    totals: Totals


class Gauges(Struct, frozen=True, kw_only=True):
    """How the frontier stands."""

    pending: int = 0
    in_flight: int = 0
    limited_by: str | None = None
    next_request_at: float | None = None
    finish_reason: str | None = None


class PassState(Struct, frozen=True, kw_only=True):
    """How the pass stands. The fields are those of `Stats`."""

    pass_number: int = 1
    changes: Mapping[str, int] = {}
    changes_due: bool = False


Event = (
    Tried
    | Ended
    | Answered
    | Receiving
    | FileEnded
    | Skipped
    | Written
    | Counted
    | Gauges
    | PassState
)
Events = list[Event]
