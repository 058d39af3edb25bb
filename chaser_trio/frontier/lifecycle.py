"""A request's life. What happens to it next is decided here, and nowhere else.

    In          On                                       Step           Then it is
    ---------   --------------------------------------   ------------   ---------------------------
    queued      the code that waited for it has left     Deliver        ended, as skipped
    queued      it is a page's hop that failed before    Redirect       queued, from its first URL
    queued      a dead host, out of scope, or harmful    Deliver        delivered, as a failure
    queued      a parked host, or unknown robots.txt     AwaitRobots    queued, behind robots.txt
    queued      a Crawl-delay that is news               Requeue        queued
    queued      robots.txt forbids it                    Deliver        delivered, as a failure
    queued      its session must log in                  AwaitLogin     queued, behind that
    queued      its redirects began under an old login   Redirect       queued, from before them
    queued      max_pages_per_host is reached            Deliver        delivered, as skipped
    queued      anything else                            Send           in flight
    in flight   each new login is turned away here       Deliver        delivered, as a failure
    in flight   its session had expired                  Requeue        queued, from the start
    in flight   a hook sent it to another origin         Redirect       ended; its hop is queued
    in flight   its lease expired before it was sent     Requeue        queued
    in flight   the process has no descriptor left       Requeue        queued
    in flight   a stream was cut after some progress     Requeue        queued
    in flight   a stream's hop no longer has the file    Redirect       queued, from its first URL
    in flight   a redirect                               Redirect       ended; its hop is queued
    in flight   a passing fault, with tries left         Requeue        queued, for later
    in flight   a redirect led to a page done before     Deliver        delivered, as a duplicate
    in flight   anything else                            Deliver        delivered
    delivered   its items are written                                   ended, at a checkpoint

`when_due` has the rows for "queued", and `when_fetched` those for "in flight", in this order. One
row applies, so a request is always in one place, and ends once, with a named outcome.
There is no I/O here: the frontier looks up the facts, and carries out the step. Kinds of request
differ only by their row in `kinds.py`.
"""

from msgspec import Struct
from msgspec.structs import replace

from chaser_trio import reasons, urls
from chaser_trio.config import CrawlConfig
from chaser_trio.errors import InvalidRequest, Retry, Skip
from chaser_trio.frontier.keys import identity
from chaser_trio.frontier.queued import QueuedRequest
from chaser_trio.frontier.robots import Robots
from chaser_trio.policy import redirects
from chaser_trio.policy.faults import Fault
from chaser_trio.policy.outcome import CANCELLED, Attempt, Outcome
from chaser_trio.policy.retry import MAX_RESENDS
from chaser_trio.policy.throttle import ThrottleState
from chaser_trio.request import Request
from chaser_trio.response import Response
from chaser_trio.sessions.state import SessionState

# What the frontier knows


class Due(Struct, frozen=True, kw_only=True):
    """It is a queued request's turn at its host."""

    queued: QueuedRequest
    throttle: ThrottleState
    robots: Robots | None = None
    session: SessionState | None = None
    is_abandoned: bool = False  # the code that waited for it has been cancelled
    delay_changed: bool = False  # since the turn was given


class Result(Struct, frozen=True, kw_only=True):
    """What came of a lease. With neither a response nor an error, nothing was sent."""

    queued: QueuedRequest
    request: Request  # as the hooks left it
    login: int | None = None  # the number of its session's, when it was leased
    attempt: Attempt = Attempt()
    response: Response | None = None
    error: BaseException | None = None
    unwritten: object = None  # a streamed body that was whole before any of it had to be written


class Blame(Struct, frozen=True, kw_only=True):
    """Whose fault it is that a try went wrong, where the result does not show that."""

    on_host: bool = False  # which is parked
    on_proxy: bool = False
    on_url: bool = False  # and not on the session, which seems to expire there


# What it is to do


class Send(Struct, frozen=True):
    """Lease it to its host's fetcher."""

    queued: QueuedRequest


class AwaitRobots(Struct, frozen=True):
    """Queue it again, behind its origin's robots.txt. A `probe` fetches that anew."""

    queued: QueuedRequest
    probe: bool = False


class AwaitLogin(Struct, frozen=True):
    """Queue it again when its session has logged in."""

    queued: QueuedRequest


class Requeue(Struct, frozen=True):
    """Queue it again, to be sent after `wait` seconds."""

    queued: QueuedRequest
    wait: float = 0
    is_retry: bool = False


class Redirect(Struct, frozen=True):
    """End it, and queue its next hop."""

    queued: QueuedRequest
    outcome: Outcome
    hop: QueuedRequest


class Deliver(Struct, frozen=True):
    """Hand its response or its failure to whoever its kind names."""

    queued: QueuedRequest
    outcome: Outcome
    result: Result | None = None  # None if it was never leased


Step = Send | AwaitRobots | AwaitLogin | Requeue | Redirect | Deliver


class IfUnderHostLimit(Struct, frozen=True):
    """A choice that takes the store: count the request against `max_pages_per_host`."""

    then: Step
    otherwise: Step


class IfFirstToLand(Struct, frozen=True):
    """A choice that takes the store: claim the page `key` for this chain of redirects."""

    key: str
    then: Step
    otherwise: Step


Choice = IfUnderHostLimit | IfFirstToLand


# The table


def when_due(config: CrawlConfig, due: Due) -> Step | Choice:
    """The next step of a queued request."""
    queued, robots, now = due.queued, due.robots, config.clock()
    if due.is_abandoned:
        return Deliver(queued, CANCELLED)
    if queued.state.is_old_hop and queued.kind.is_page and queued.can_begin_again:
        return _restart(queued, has_expired=False)
    if due.throttle.down_until > now:
        return Deliver(queued, Outcome.of_dead_host(queued.host))
    if reason := _scope_refusal(config, queued):
        return Deliver(queued, Outcome("skipped", reason))
    if queued.kind.waits_for_robots and due.throttle.parked:
        return AwaitRobots(queued, probe=True)  # this URL itself may be what hangs
    if needs_robots(config, queued) and robots is None:
        return AwaitRobots(queued)
    if due.delay_changed:
        return Requeue(queued)
    if robots and queued.kind.obeys_robots and (refusal := robots.refusal(queued.url)):
        return Deliver(queued, refusal)
    if due.session and due.session.needs_login:
        return AwaitLogin(queued)
    if due.session and _began_under_another_login(queued, due.session):
        return _restart(queued)
    if _counts_for_host_limit(config, queued):
        over = Outcome("skipped", reasons.LIMIT, detail="max_pages_per_host")
        return IfUnderHostLimit(Send(queued), otherwise=Deliver(queued, over))
    return Send(queued)


def when_fetched(config: CrawlConfig, result: Result, blame: Blame) -> Step | Choice:
    """The next step of a request in flight."""
    if result.attempt.expired and blame.on_url:
        return Deliver(result.queued, Outcome.of_closed_page(result.attempt.status), result)
    if result.attempt.expired:
        return _restart(result.queued)
    if result.response:
        result = _answered(result)
    queued, response, error = result.queued, result.response, result.error
    if not (response or error) and urls.origin_of(result.request.url) != urls.origin_of(queued.url):
        return _redirect(config, result, 307, result.request)
    if not (response or error):
        return Requeue(queued)
    if result.attempt.fault is Fault.DESCRIPTORS:
        return Requeue(queued, is_retry=True)
    if result.attempt.fault and queued.kind.is_streamed and queued.state.history:
        result = replace(result, queued=(queued := queued.after(is_old_hop=True)))
    if result.attempt.kept:
        return _resume(queued, result.attempt.kept)
    if response and not error and _has_lapsed(config, queued, response):
        return _restart(queued.after(attempts=queued.state.attempts + 1), has_expired=False)
    if response and not error and (step := _follow_redirect(config, result, response)):
        return step
    if _went_wrong(config, result) and (step := _try_again(config, result, blame)):
        return step
    delivery = Deliver(queued, _outcome(config, result), result)
    if key := _landing_key(config, result, delivery.outcome):
        first = replace(delivery, queued=replace(queued, landed=key))
        second = replace(delivery, outcome=Outcome.of_duplicate(delivery.outcome.status))
        return IfFirstToLand(key, first, otherwise=second)
    return delivery


# Its conditions


def needs_robots(config: CrawlConfig, queued: QueuedRequest) -> bool:
    """Whether `Due` needs the rules of the request's origin."""
    return config.settings.obey_robots and queued.kind.waits_for_robots


def follows(config: CrawlConfig, queued: QueuedRequest, status: int) -> bool:
    """Whether a redirect with this status would be followed."""
    if not queued.kind.is_users:
        return True
    handled = config.trappers[queued.trapper].handle_statuses
    return config.settings.follow_redirects and status not in handled


def spends_a_page(config: CrawlConfig, step: Step) -> bool:
    """Whether the step counts against `max_pages`."""
    is_page_end = isinstance(step, Deliver) and step.outcome.state != "skipped"
    return is_page_end and _counts_as_page(config, step.queued)


def _counts_as_page(config: CrawlConfig, queued: QueuedRequest) -> bool:
    uncounted = config.trappers[queued.trapper].uncounted
    return queued.kind.is_page and not (uncounted and set(uncounted) & set(queued.callbacks()))


def _counts_for_host_limit(config: CrawlConfig, queued: QueuedRequest) -> bool:
    """A chain of redirects counts once for each host."""
    if config.settings.max_pages_per_host is None or not _counts_as_page(config, queued):
        return False
    if queued.state.is_restarted and not queued.state.history:
        return False
    return all(urls.host_of(url) != queued.host for url, _ in queued.state.history)


def _scope_refusal(config: CrawlConfig, queued: QueuedRequest) -> str | None:
    scope = config.trappers[queued.trapper].scope
    if queued.kind.is_page and not queued.state.history:
        # It was checked when it was admitted, but perhaps in a run that had no credentials.
        return scope.harm(queued.url, queued.provenance)
    if queued.kind.is_page:
        return scope.refusal(queued.url, queued.host, queued.depth, queued.provenance)
    return scope.guard(queued.url, queued.host, queued.provenance)


def _began_under_another_login(queued: QueuedRequest, session: SessionState) -> bool:
    """Its hop may lead through the login page to a wrong one. A POST is not repeated for that."""
    is_stale = queued.state.login not in (None, session.login.number)
    return is_stale and queued.restarted().request().method in ("GET", "HEAD")


def _has_lapsed(config: CrawlConfig, queued: QueuedRequest, response: Response) -> bool:
    """Whether the hop at which a stream was cut now turns it away, as a signed one does in time."""
    if not (queued.kind.is_streamed and queued.state.is_old_hop):
        return False
    is_refused = response.status >= 300 and response.status not in (304, *config.retry.statuses)
    is_page = response.status == 200 and redirects.is_shown_as_page(response.headers)
    has_tries = queued.state.attempts <= config.retry.max_retries
    return (is_refused or is_page) and has_tries and queued.can_begin_again


def _restart(queued: QueuedRequest, *, has_expired: bool = True) -> Step:
    """At no cost to its tries."""
    first = queued.restarted(has_expired=has_expired)
    if not queued.state.history:
        return Requeue(first)
    return Redirect(queued, Outcome("redirected", detail=first.url), first)


def _resume(queued: QueuedRequest, kept: int) -> Requeue:
    """At no cost. Getting further than ever also earns back the tries that were spent."""
    if kept > queued.state.most_kept:
        queued = queued.after(most_kept=kept, attempts=0, resends=0)
    return Requeue(queued, is_retry=True)


def _answered(result: Result) -> Result:
    queued = result.queued.answered(from_private=result.attempt.from_private)
    return result if queued is result.queued else replace(result, queued=queued)


def _follow_redirect(config: CrawlConfig, result: Result, response: Response) -> Step | None:
    status = response.status
    if not follows(config, result.queued, status):
        return None
    is_file = result.queued.kind.is_streamed and not redirects.is_shown_as_page(response.headers)
    if is_file and status == 200:  # whatever its `Refresh` says
        return None
    sent = result.request
    if result.attempt.interacted:  # a login must not be typed into the next site
        sent = sent.replace(interact=None, wait_for=None)
    try:
        onward = redirects.redirect_of(sent, response)
    except InvalidRequest as error:
        return Deliver(result.queued, Outcome("failed", "bad redirect", status, str(error)), result)
    except Skip as skip:  # the page cannot be parsed, to look for a refresh
        return Deliver(result.queued, Outcome.of_error(skip, status), result)
    return _redirect(config, result, status, onward) if onward else None


def _redirect(config: CrawlConfig, result: Result, status: int, onward: Request) -> Step:
    queued = result.queued
    most = queued.kind.max_redirects or config.settings.max_redirects
    if len(queued.state.history) >= most:
        too_many = Outcome("failed", "too many redirects", status, f"more than {most}")
        return Deliver(queued, too_many, result)
    outcome = Outcome("redirected", status=result.attempt.status, detail=onward.url)
    hop = queued.hop(result.request, status, onward)
    if result.login is not None and not queued.state.history:
        hop = hop.after(login=result.login, first_details=queued.details)
    return Redirect(queued, outcome, hop)


def _went_wrong(config: CrawlConfig, result: Result) -> bool:
    status = result.attempt.status or 0
    is_bad_status = status >= 400 or status in config.retry.statuses
    return is_bad_status or bool(result.attempt.fault) or isinstance(result.error, Retry)


def _try_again(config: CrawlConfig, result: Result, blame: Blame) -> Requeue | None:
    retry, queued, attempt = config.retry, result.queued, result.attempt
    attempts, resends = queued.state.attempts, queued.state.resends
    is_wanted = isinstance(result.error, Retry)
    if not (is_wanted or retry.is_safe_to_repeat(result.request.method, attempt)):
        return None
    if blame.on_proxy and attempt.fault is Fault.PROXY:
        return Requeue(queued, is_retry=True)  # the pool runs out before this can go on for ever
    if (blame.on_proxy or attempt.fault is Fault.STALE) and resends < MAX_RESENDS:
        return Requeue(queued.after(resends=resends + 1), is_retry=True)
    if not (is_wanted or retry.may_pass(attempt)):
        return None
    if blame.on_host and attempt.unsent and retry.max_retries:
        return Requeue(queued, is_retry=True)
    if attempts >= retry.max_retries:
        return None
    return Requeue(queued.after(attempts=attempts + 1), retry.wait(attempts), is_retry=True)


def _outcome(config: CrawlConfig, result: Result) -> Outcome:
    if result.error:
        return Outcome.of_error(result.error, result.attempt.status)
    assert result.response
    handled = config.trappers[result.queued.trapper].handle_statuses
    outcome = Outcome.of_status(result.response.status, handled)
    note = result.attempt.note if outcome.state == "done" else ""
    return replace(outcome, detail=note) if note else outcome


def _landing_key(config: CrawlConfig, result: Result, outcome: Outcome) -> str | None:
    """The key of the page where a chain of redirects has ended well, if that is deduplicated."""
    queued = result.queued
    if not ((queued.state.history or queued.state.is_restarted) and queued.state.filtered):
        return None
    if _went_wrong(config, result) or outcome.state != "done":
        return None
    key = identity(queued.request(), queued.trapper, config.settings.render)
    return None if key == queued.key else key  # it had landed before it failed
