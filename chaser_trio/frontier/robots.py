"""robots.txt as the frontier sees it: the request for it, and what its answer means."""

from msgspec.structs import replace

from chaser_trio import reasons, urls
from chaser_trio.frontier.queued import ROBOTS_RANK, AttemptState, QueuedRequest
from chaser_trio.policy.faults import Fault
from chaser_trio.policy.outcome import Outcome
from chaser_trio.policy.robots import RobotsFile, RobotsRules, robots_text
from chaser_trio.response import Response

UNREADABLE_SECONDS = 600


class Robots:
    """One origin's rules."""

    def __init__(self, file: RobotsFile, agent_token: str) -> None:
        self.file = file
        self._rules = RobotsRules(file.text, agent_token)
        self.crawl_delay = self._rules.crawl_delay

    def refusal(self, url: str) -> Outcome | None:
        """How a request for this URL ends, if it may not be sent."""
        if self.file.reason:
            return Outcome("failed", self.file.reason, detail=f"robots.txt: {self.file.detail}")
        return None if self._rules.allows(url) else Outcome("skipped", reasons.ROBOTS)


def robots_request(wanted_by: QueuedRequest) -> QueuedRequest:
    """The request for the robots.txt of another's origin."""
    origin = urls.origin_of(wanted_by.url)
    return replace(
        wanted_by,
        key=f"{origin}/robots.txt robots",
        url=f"{origin}/robots.txt",
        rank=ROBOTS_RANK,
        parent=None,
        details="",
        state=AttemptState(robots_for=origin, filtered=False),
    )


def robots_file(outcome: Outcome, response: Response | None, now: float, ttl: float) -> RobotsFile:
    """RFC 9309, 2.3.1: a file that is not there allows all, and one out of reach allows nothing."""
    if response and response.status < 500:
        text = robots_text(response.body) if response.status < 300 else ""
        return RobotsFile(text=text, expires=now + ttl)
    if outcome.state == "skipped" or outcome.reason == Fault.NOT_CACHED:
        return RobotsFile(expires=now + UNREADABLE_SECONDS)
    return RobotsFile(
        expires=now + UNREADABLE_SECONDS,
        reason="robots.txt unavailable" if response else outcome.reason,
        detail=f"HTTP {response.status}" if response else outcome.detail,
    )
