"""Requests that want a URL's status and not its body: HEAD, or GET where that is refused.

Their keys differ from those of pages, so checking a URL never keeps it from being crawled.
"""

from collections.abc import Sequence

from chaser_trio.failure import Failure
from chaser_trio.policy.faults import Fault
from chaser_trio.trappers.callbacks import Follow, PageContext

CALLBACK = "<check>"


def head(urls: Sequence[str]) -> Follow:
    """The requests that check these URLs."""
    return _ask("HEAD", urls)


def get_instead(context: PageContext) -> Follow:
    """The GET for a URL whose HEAD was refused."""
    return _ask("GET", [context.asked_for])


def is_refused(failure: Failure) -> bool:
    """Whether a GET should follow. A server that lacks HEAD may answer it with any error."""
    hung_up = failure.reason in (Fault.NETWORK, Fault.STALE)
    is_error = (failure.status or 0) >= 400 and failure.status != 429
    return failure.request.method == "HEAD" and (hung_up or is_error)


def _ask(method: str, urls: Sequence[str]) -> Follow:
    options = {"method": method, "callback": CALLBACK, "dont_filter": True}
    return Follow(urls, options=options, automatic=False, deeper=False, mark="check")
