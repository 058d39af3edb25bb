"""Requests that want a URL's status and not its body: HEAD, or GET where that is refused.

Each has a key of its own and is not deduplicated where it lands, so it takes no visit's place.
"""

from collections.abc import Sequence

from chaser_trio.policy.faults import Fault
from chaser_trio.response import Failure
from chaser_trio.trappers.callbacks import Follow, PageContext

CALLBACK = "<check>"


def head(urls: Sequence[str]) -> Follow:
    return _ask("HEAD", urls)


def get_instead(context: PageContext) -> Follow:
    return _ask("GET", [context.asked_for])


def is_refused(failure: Failure) -> bool:
    """Servers that do not serve HEAD answer it with any error, so only a GET can confirm one."""
    hung_up = failure.reason in (Fault.NETWORK, Fault.STALE)
    is_error = (failure.status or 0) >= 400 and failure.status != 429
    return failure.request.method == "HEAD" and (hung_up or is_error)


def _ask(method: str, urls: Sequence[str]) -> Follow:
    options = {"method": method, "callback": CALLBACK, "dont_filter": True}
    return Follow(urls, options=options, automatic=False, deeper=False, mark="check")
