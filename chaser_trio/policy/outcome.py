"""How a try went, and how a URL ended."""

from typing import Literal

import attrs

from chaser_trio.policy.faults import Fault

CALLBACK_ERROR = "callback error"
DUPLICATE = "duplicate"

_LANDED_SECOND = "a redirect led to a page that was reached before"
_MAX_DETAIL = 500


def _storable_text(text: str) -> str:
    return text[:_MAX_DETAIL].replace("\0", "").encode(errors="replace").decode()


@attrs.frozen
class Outcome:
    state: Literal["done", "redirected", "failed", "skipped"]
    reason: str = attrs.field(default="", converter=_storable_text)
    status: int | None = None
    detail: str = attrs.field(default="", converter=_storable_text)  # a cause, or a new URL

    @classmethod
    def of_duplicate(cls, status: int | None) -> "Outcome":
        return cls("skipped", DUPLICATE, status, _LANDED_SECOND)

    @property
    def is_duplicate(self) -> bool:
        """A user's own `Skip("duplicate")` is not."""
        return self.detail == _LANDED_SECOND

    @property
    def reached_callback(self) -> bool:
        answered_then_skipped = self.state == "skipped" and self.status is not None
        return self.state == "done" or self.reason == CALLBACK_ERROR or answered_then_skipped


@attrs.frozen(kw_only=True)
class Attempt:
    """One try, as the network saw it."""

    sent_at: float | None = None  # None if nothing was written: a refusal, a cache hit, no route
    took: float = 0.0
    status: int | None = None
    fault: Fault | None = None
    unsent: bool = False  # the server certainly did not act on it
    retry_after: float | None = None
    size: int = 0
    from_cache: bool = False

    @property
    def used_network(self) -> bool:
        if self.fault:
            return self.fault not in (Fault.NOT_CACHED, Fault.PRIVATE)
        return self.sent_at is not None


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
