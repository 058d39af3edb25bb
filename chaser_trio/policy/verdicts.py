"""What a fetch comes to: an outcome, a hop, or another try."""

from chaser_trio.config import CrawlConfig
from chaser_trio.errors import InvalidRequest, Retry, Skip
from chaser_trio.frontier.queued import QueuedRequest
from chaser_trio.policy import redirects
from chaser_trio.policy.faults import Fault, FetchError
from chaser_trio.policy.outcome import CALLBACK_ERROR, Attempt, Outcome, describe
from chaser_trio.policy.retry import MAX_RESENDS, RetryPolicy
from chaser_trio.policy.robots import RobotsFile, robots_text
from chaser_trio.request import Request
from chaser_trio.response import Response

UNREADABLE_ROBOTS_SECONDS = 600

_TOO_MANY_REDIRECTS = "too many redirects"
_BAD_REDIRECT = "bad redirect"


def of_response(
    config: CrawlConfig, queued: QueuedRequest, request: Request, response: Response
) -> Outcome | QueuedRequest:
    """An outcome that is "done" goes to the callback; a ticket is the next hop."""
    status = response.status
    if config.follows(queued, status):
        try:
            if onward := redirects.redirect_of(request, response):
                return next_hop(config, queued, request, status, onward)
        except InvalidRequest as error:
            return Outcome("failed", _BAD_REDIRECT, status, str(error))
    if status < 400 or status in config.trapper_of(queued).handle_statuses:
        return Outcome("done", status=status)
    return Outcome("failed", f"HTTP {status}", status)


def next_hop(
    config: CrawlConfig, queued: QueuedRequest, sent: Request, status: int, onward: Request
) -> Outcome | QueuedRequest:
    state = queued.state
    most = redirects.MAX_ROBOTS_REDIRECTS if state.robots_for else config.settings.max_redirects
    if len(state.history) >= most:
        return Outcome("failed", _TOO_MANY_REDIRECTS, status, f"more than {most}")
    return redirects.hop(queued, sent, status, onward)


def next_try(
    retry: RetryPolicy,
    queued: QueuedRequest,
    attempt: Attempt,
    *,
    method: str,
    wanted_by_hook: bool,
    host_is_parked: bool,
    proxy_at_fault: bool,
) -> tuple[QueuedRequest, float] | None:
    """The ticket to send again after a try that went wrong, and the seconds to wait first."""
    state = queued.state
    if not (wanted_by_hook or retry.is_safe_to_repeat(method, attempt)):
        return None
    if proxy_at_fault and attempt.fault is Fault.PROXY:
        return queued, 0  # the pool runs out of proxies before this can go on for ever
    if (proxy_at_fault or attempt.fault is Fault.STALE) and state.resends < MAX_RESENDS:
        return queued.after(resends=state.resends + 1), 0
    if not (wanted_by_hook or retry.may_pass(attempt)):
        return None
    if host_is_parked and attempt.unsent and retry.max_retries:
        return queued, 0  # the host's outage is not this URL's failure
    if state.attempts >= retry.max_retries:
        return None
    return queued.after(attempts=state.attempts + 1), retry.wait(state.attempts)


def of_error(error: BaseException, status: int | None) -> Outcome:
    match error:
        case Skip(reason=reason):
            return Outcome("skipped", reason, status)
        case Retry(reason=reason):
            return Outcome("failed", reason, status)
        case FetchError(fault=Fault.PRIVATE):
            return Outcome("skipped", Fault.PRIVATE.value, detail=str(error))
        case FetchError(fault=fault):
            return Outcome("failed", fault.value, detail=str(error))
    return Outcome("failed", CALLBACK_ERROR, status, describe(error))


def of_robots(config: CrawlConfig, outcome: Outcome, response: Response | None) -> RobotsFile:
    """RFC 9309, 2.3.1: a file that is not there allows all, and one out of reach allows nothing."""
    now = config.clock()
    if response and response.status < 500:
        text = robots_text(response.body) if response.status < 300 else ""
        return RobotsFile(text, expires=now + config.robots.ttl)
    if outcome.state == "skipped" or outcome.reason == Fault.NOT_CACHED:
        return RobotsFile(expires=now + UNREADABLE_ROBOTS_SECONDS)
    return RobotsFile(
        expires=now + UNREADABLE_ROBOTS_SECONDS,
        reason="robots.txt unavailable" if response else outcome.reason,
        detail=f"HTTP {response.status}" if response else outcome.detail,
    )
