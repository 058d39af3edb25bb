"""All that actors say to each other, in the order of the ring. Provisional: these may change."""

from collections.abc import Mapping, Sequence
from typing import Any, Generic, TypeVar

import attrs

from chaser_trio.actors.channels import Answer, Sender, send
from chaser_trio.frontier.admission import Links
from chaser_trio.frontier.queued import QueuedRequest
from chaser_trio.policy.claims import Claim
from chaser_trio.policy.cookies import Cookie
from chaser_trio.policy.outcome import Attempt, Outcome
from chaser_trio.policy.robots import RobotsFile
from chaser_trio.policy.throttle import ThrottleState
from chaser_trio.request import Request
from chaser_trio.response import Response
from chaser_trio.state.store import Progress, Selection

T = TypeVar("T")

SEEDS_PER_MESSAGE = 500

Found = Sequence[QueuedRequest | Links]


@attrs.frozen(kw_only=True)
class Lease:
    """Frontier to fetcher: send this now."""

    queued: QueuedRequest
    throttle: ThrottleState = ThrottleState()
    paced: bool = False  # the host's next lease waits for `Sent`
    cookie_header: str = attrs.field(default="", repr=False)
    site_cookies: tuple[Cookie, ...] = ()  # for the browser
    proxy: str | None = attrs.field(default=None, repr=False)
    send_by: float | None = None  # later than this, hand it back unsent
    refusal: Outcome | None = None  # do not send it: only carry this end round the ring


@attrs.frozen(kw_only=True)
class Page:
    """Fetcher to parser: a response for the callback, or another end for the errback."""

    queued: QueuedRequest
    request: Request
    outcome: Outcome
    response: Response | None = None
    error: BaseException | None = None
    size: int = 0


@attrs.frozen(kw_only=True)
class Batch:
    """One page's items, on their way through the stages."""

    url: str
    owner: str  # under which its claims are made and its items written
    items: Sequence[Any] = ()
    dead_letters: Sequence[Mapping[str, Any]] = ()
    response: Response | None = None  # if a store wants it
    dropped: int = 0
    stage_errors: int = 0


@attrs.frozen
class Parsed:
    """Parser to pipeline: what to write, and what to tell the frontier after that."""

    batch: Batch
    done: "PageDone"


@attrs.frozen(kw_only=True)
class PageDone:
    """Pipeline to frontier: the page's items are written."""

    queued: QueuedRequest
    owner: str
    outcome: Outcome
    found: Found = ()
    skipped: Mapping[str, int] = attrs.field(factory=dict)  # parts of it that were left out
    size: int = 0


@attrs.frozen
class Sent:
    """Fetcher to frontier: a paced request has started, so the next may follow after the gap."""

    queued: QueuedRequest
    at: float


@attrs.frozen(kw_only=True)
class Fetched:
    """Fetcher to frontier: the slot is free. Without `hop` or `robots`, a page is on its way."""

    lease: Lease
    attempt: Attempt = Attempt()
    set_cookies: Sequence[str] = attrs.field(default=(), repr=False)
    browser_cookies: Sequence[Cookie] = ()
    spent: bool = False  # it counts as a page
    hop: QueuedRequest | None = None
    robots: RobotsFile | None = None
    trouble: "Trouble | None" = None


@attrs.frozen
class Question(Generic[T]):
    """A message to the frontier whose sender waits for the answer."""

    answer: Answer[T] = attrs.field(factory=Answer, kw_only=True, repr=False, eq=False)


@attrs.frozen
class Trouble(Question[bool]):
    """Part of `Fetched`: will it be tried again? If so, the rest of the report is void."""

    method: str
    wanted_by_hook: bool = False


@attrs.frozen
class Unsent:
    """Fetcher to frontier: the lease went stale before it could be sent."""

    lease: Lease


@attrs.frozen
class Landing(Question[bool]):
    """Is this hop the first to reach the page `key`?"""

    queued: QueuedRequest
    key: str


@attrs.frozen
class Seeds(Question[None]):
    """Answered when the frontier has room for more."""

    requests: Sequence[QueuedRequest]
    last: bool = False


@attrs.frozen
class Discovered:
    """Requests sent ahead of their page, which is harmless: admitting one twice changes nothing."""

    found: Found


@attrs.frozen
class Claims(Question[list[list[str]]]):
    owner: str
    claims: Sequence[Claim]


@attrs.frozen
class ItemQuota(Question[int]):
    """How many of these items are within `max_items`?"""

    owner: str
    count: int


@attrs.frozen
class Checkpoint(Question[None]):
    """Pipeline to frontier: all pages before this are on disk. Answered once it is committed."""

    progress: Progress


@attrs.frozen
class Add(Question[bool]):
    """Answered no, if the crawl is ending."""

    queued: QueuedRequest


@attrs.frozen
class Drop(Question[int]):
    selection: Selection


@attrs.frozen
class ListCookies(Question[list[Cookie]]):
    pass


@attrs.frozen
class Pause:
    paused: bool


@attrs.frozen
class Stop:
    abandon_fetches: bool = False


@attrs.frozen
class WakeUp:
    """From a shared store: another worker has changed something."""


ToFrontier = (
    Fetched
    | PageDone
    | Sent
    | Unsent
    | Landing
    | Seeds
    | Discovered
    | Claims
    | ItemQuota
    | Checkpoint
    | Add
    | Drop
    | ListCookies
    | Pause
    | Stop
    | WakeUp
)


async def ask(frontier: Sender[Any], question: Question[T]) -> T:
    await send(frontier, question)
    return await question.answer.get()


@attrs.frozen
class Tried:
    host: str
    attempt: Attempt
    retried: bool


@attrs.frozen
class Ended:
    url: str
    outcome: Outcome


@attrs.frozen
class Skipped:
    by_reason: Mapping[str, int]


@attrs.frozen(kw_only=True)
class Written:
    scraped: int = 0
    dropped: int = 0
    stage_errors: int = 0
    empty_fields: tuple[str, ...] = ()


@attrs.frozen(kw_only=True)
class Gauges:
    pending: int = 0
    in_flight: int = 0
    limited_by: str | None = None
    next_request_at: float | None = None
    finish_reason: str | None = None


Events = Sequence[Tried | Ended | Skipped | Written | Gauges]
"""Any actor to stats."""
