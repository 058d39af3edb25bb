"""Which failures deserve another try, and when."""

import random
import re
from collections.abc import Iterable

import attrs

from chaser_trio.errors import SettingsError
from chaser_trio.headers import Headers
from chaser_trio.policy.faults import Fault
from chaser_trio.policy.outcome import Attempt

MAX_RESENDS = 10

_IDEMPOTENT = frozenset({"GET", "HEAD", "OPTIONS", "TRACE", "PUT", "DELETE"})  # RFC 9110, 9.2.2
_TURNED_AWAY = frozenset({408, 429})  # the server says that it did not act
_PASSING = frozenset(
    {
        Fault.DNS,
        Fault.CONNECT,
        Fault.PROXY,
        Fault.NETWORK,
        Fault.STALE,
        Fault.TIMEOUT,
        Fault.BROWSER,
        Fault.BAD_RANGE,
    }
)


def _statuses(statuses: Iterable[int]) -> frozenset[int]:
    return frozenset(statuses)


@attrs.frozen(kw_only=True)
class RetryPolicy:
    """Waits double from `backoff` up to `max_backoff` seconds, with jitter.

    `max_wait` caps what a server asks for in Retry-After or Crawl-delay. A POST that may have
    arrived is sent again only with `retry_posts`.
    """

    max_retries: int = 3
    """Further tries after the first."""
    statuses: frozenset[int] = attrs.field(
        default=frozenset({408, 429, 500, 502, 503, 504}), converter=_statuses
    )
    """The statuses that are tried again."""
    backoff: float = 0.5
    """Seconds before the first retry."""
    max_backoff: float = 60
    """The longest wait that doubling leads to, in seconds."""
    max_wait: float = 600
    """The longest wait that a server can ask for, in seconds."""
    retry_posts: bool = False
    """Send a POST again even if the server may have acted on it."""

    def __attrs_post_init__(self) -> None:
        if min(self.max_retries, self.backoff, self.max_backoff, self.max_wait) < 0:
            raise SettingsError("the numbers in a RetryPolicy cannot be negative")

    def may_pass(self, attempt: Attempt) -> bool:
        """Whether the try failed in a way that may be temporary."""
        return attempt.fault in _PASSING or attempt.status in self.statuses

    def is_safe_to_repeat(self, method: str, attempt: Attempt) -> bool:
        """Whether sending the request again cannot do its work twice, or `retry_posts` is set."""
        not_acted_on = attempt.unsent or attempt.status in _TURNED_AWAY
        return method in _IDEMPOTENT or not_acted_on or self.retry_posts

    def wait(self, earlier_failures: int) -> float:
        """Seconds before the next try."""
        doubled = self.backoff * 2.0 ** min(earlier_failures, 32)
        return min(doubled, self.max_backoff) * random.uniform(0.75, 1.25)


def retry_after(headers: Headers, now: float) -> float | None:
    """RFC 9110, 10.2.3. A date is read against the server's own clock."""
    value = headers.get("retry-after", "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
        return float(value)
    if not value or (until := _http_date(value)) is None:
        return None
    return max(until - (_http_date(headers.get("date", "")) or now), 0)


def _http_date(text: str) -> float | None:
    from email.utils import mktime_tz, parsedate_tz

    try:
        return float(mktime_tz(parsed)) if (parsed := parsedate_tz(text)) else None
    except (ValueError, OverflowError):
        return None
