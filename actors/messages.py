"""All that actors say to each other, in the order of a page's way. Provisional: these may change.

Messages are plain data, with no closure, event or bound method, so they can leave the process.
"""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Self, Union

import attrs

from chaser_trio.actors.channels import Asked, Question
from chaser_trio.frontier.admission import Found
from chaser_trio.frontier.lifecycle import Deliver, Result
from chaser_trio.frontier.queued import QueuedRequest
from chaser_trio.item_types import ItemLike
from chaser_trio.net.transport import HttpResponse
from chaser_trio.policy.claims import Claim
from chaser_trio.policy.cookies import Cookie
from chaser_trio.policy.outcome import Attempt, Outcome
from chaser_trio.policy.passes import Change, Pass
from chaser_trio.policy.sessions import LocalStorage, Login
from chaser_trio.policy.throttle import ThrottleState
from chaser_trio.request import Request
from chaser_trio.response import Failure, Response
from chaser_trio.state.store import Progress, Selection
from chaser_trio.storable import JsonValue

if TYPE_CHECKING:
    from chaser_trio.item import File


# A page's way


@attrs.frozen
class Seeds(Question[None]):
    """Parser to frontier. Answered when there is room for more."""

    requests: Sequence[QueuedRequest]


@attrs.frozen
class SessionLease:
    """Part of a lease: the login under which it is sent."""

    name: str  # of that login's cookie jars and browser storage
    login: Login
    local_storage: LocalStorage = attrs.field(repr=False)
    is_own_site: bool  # that of the seed or of the login page


@attrs.frozen
class Document:
    """Part of a lease that is given a second time: what the first time brought."""

    result: Result
    received: HttpResponse
    render: bool  # or else it is to be taken as it is


@attrs.frozen(kw_only=True)
class Lease:
    """Frontier to fetcher: send this now."""

    queued: QueuedRequest
    throttle: ThrottleState = ThrottleState()
    paced: bool = False  # the host's next lease waits for `Sent`
    cookie_header: str = attrs.field(default="", repr=False)
    site_cookies: tuple[Cookie, ...] = ()  # for the browser
    proxy: str | None = attrs.field(default=None, repr=False)
    session: SessionLease | None = None
    send_by: float = math.inf  # later than this, other workers may have the host's slot
    document: Document | None = None

    @property
    def ticket(self) -> QueuedRequest:
        """Another name for `queued`, which tests written for 1.0 use."""
        return self.queued


@attrs.frozen
class Sent:
    """Fetcher to frontier: a paced request has started, so the next may follow after the gap."""

    queued: QueuedRequest
    at: float


@attrs.frozen
class Fetched:
    """Fetcher to frontier: the one result of a lease."""

    lease: Lease
    result: Result
    set_cookies: Sequence[str] = attrs.field(default=(), repr=False)
    browser_cookies: Sequence[Cookie] = ()
    local_storage: LocalStorage = attrs.field(factory=dict, repr=False)
    received: HttpResponse | None = None  # if the result is not final
    gained: bool | None = None  # whether rendering met the result's need; None after a failure


@attrs.frozen(kw_only=True)
class Page:
    """Frontier to parser: a response for the callback, or another end for the errback."""

    queued: QueuedRequest
    request: Request
    outcome: Outcome
    response: Response | None = None
    error: BaseException | None = None
    size: int = 0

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


@attrs.frozen(kw_only=True)
class Batch:
    """One page's items, on their way through the stages."""

    url: str
    owner: str  # under which its claims are made and its items written
    items: Sequence[ItemLike] = ()
    dead_letters: Sequence[ItemLike] = ()
    response: Response | None = None  # if a store wants it
    dropped: int = 0
    stage_errors: int = 0


@attrs.frozen(kw_only=True)
class PageDone:
    """Pipeline to frontier: the page's items are written."""

    queued: QueuedRequest
    owner: str
    outcome: Outcome
    found: Found = ()
    skipped: Mapping[str, int] = attrs.field(factory=dict)  # parts of it that were left out
    size: int = 0
    seconds: float = 0.0  # for which its callback ran, not counting its waits


@attrs.frozen
class Parsed:
    """Parser to pipeline: what to write, and what to tell the frontier after that."""

    batch: Batch
    done: PageDone


@attrs.frozen
class Checkpoint(Question[None]):
    """Pipeline to frontier: all pages before this are on disk. Answered once it is committed."""

    progress: Progress


# Also from the parser and the pipeline


@attrs.frozen
class Seeded:
    """There are no more seeds."""


@attrs.frozen
class Discovered:
    """Requests sent ahead of their page, which is harmless: admitting one twice changes nothing."""

    found: Found


@attrs.frozen
class Fetch(Question[Page | None]):
    """Send this request, for which the user's code waits. Answered None if the crawl stops."""

    queued: QueuedRequest
    reuse_key: str = ""  # for `SharedAnswers`, which the question passes on its way


@attrs.frozen
class LoginTurn:
    """Make this login ready. `witness` is a page that was good under an earlier one."""

    login: Login
    witness: str | None


@attrs.frozen
class NextLogin(Question[LoginTurn | None]):
    """Answered when this trapper's session must log in; with None while another worker does."""

    trapper: int


@attrs.frozen
class LoggedIn:
    """A login has returned. It is proven if the witness showed that it works."""

    trapper: int
    login: Login
    is_proven: bool


@attrs.frozen
class Claims(Question[list[list[str]]]):
    """What had other pages put in these buckets? See `policy/claims.py`."""

    owner: str
    claims: Sequence[Claim]


@attrs.frozen
class ItemQuota(Question[int]):
    """How many of these items are within `max_items`?"""

    owner: str
    count: int


@attrs.frozen
class EndPass(Question[Pass | None]):
    """All pages are written. If that ends the pass, compare its items but for these fields."""

    ignore: Sequence[str]


@attrs.frozen
class NextChanges(Question[list[Change]]):
    """So many more changes, `after` those written since the last checkpoint."""

    count: int
    after: int


# A download's way


@attrs.frozen
class Download(Question[Union["File", Page, None]]):
    """Parser to frontier. Answered with the file, with the failure, or None if the crawl stops."""

    queued: QueuedRequest
    key: str  # downloads with one key share a file
    name: str | None


@attrs.frozen
class FindFile(Question[JsonValue]):
    """What did `RecordFile` leave under this key?"""

    key: str


@attrs.frozen
class Receiving:
    """Fetcher to frontier, and on to stats: so many more bytes of a file have come."""

    queued: QueuedRequest
    count: int
    at: float


@attrs.frozen
class Recall:
    """Frontier to fetcher: nobody waits for this download any more, so cut it short."""

    key: str


@attrs.frozen
class RecordFile(Question[None]):
    """Keep this record of a finished file, and the claim that `owner` has to its name."""

    key: str
    owner: str
    record: str


@attrs.frozen
class FileEnded:
    """To the frontier, and on to stats."""

    url: str
    outcome: Outcome


# From outside


@attrs.frozen
class Add(Question[bool]):
    """Take one more seed. Answered no, if the crawl is ending."""

    queued: QueuedRequest


@attrs.frozen
class Drop(Question[int]):
    """Skip these pending requests, and say how many they were."""

    selection: Selection


@attrs.frozen
class ListCookies(Question[list[Cookie]]):
    """Which cookies does the crawl hold?"""


@attrs.frozen
class Pause:
    """Withhold leases, or give them again."""

    paused: bool


@attrs.frozen
class Stop:
    """End the crawl after the requests in flight, or without them."""

    abandon_fetches: bool = False


@attrs.frozen
class WakeUp:
    """From a shared store: another worker has changed something."""


ToFrontier = (
    Fetched
    | PageDone
    | Sent
    | Seeded
    | LoggedIn
    | Discovered
    | Pause
    | Stop
    | WakeUp
    | Asked
    | Receiving
    | FileEnded
)

# To stats


@attrs.frozen
class Tried:
    """A try has ended."""

    host: str
    attempt: Attempt
    retried: bool


@attrs.frozen
class Ended:
    """A page has ended."""

    url: str
    outcome: Outcome
    callback_seconds: float = 0.0


@attrs.frozen
class Answered:
    """A request that the user's code waited for has ended."""

    outcome: Outcome


@attrs.frozen
class Skipped:
    """So many more, or fewer, have been left out."""

    by_reason: Mapping[str, int]
    duplicates: int = 0


@attrs.frozen(kw_only=True)
class Written:
    """A page's items have left the pipeline."""

    scraped: int = 0
    dropped: int = 0
    stage_errors: int = 0
    empty_fields: tuple[str, ...] = ()


@attrs.frozen(kw_only=True)
class Gauges:
    """How the frontier stands."""

    pending: int = 0
    in_flight: int = 0
    limited_by: str | None = None
    next_request_at: float | None = None
    finish_reason: str | None = None


@attrs.frozen(kw_only=True)
class PassState:
    """How the pass stands. The fields are those of `Stats`."""

    pass_number: int = 1
    changes: Mapping[str, int] = attrs.field(factory=dict)
    changes_due: bool = False


Event = Tried | Ended | Answered | Receiving | FileEnded | Skipped | Written | Gauges | PassState
Events = list[Event]
