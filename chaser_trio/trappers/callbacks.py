"""How the parser talks to a trapper: what a callback is given, and what it may yield."""

import inspect
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, aclosing, nullcontext, suppress
from typing import Any

from msgspec import Struct, field

from chaser_trio import reasons, urls
from chaser_trio.errors import InvalidRequest
from chaser_trio.frontier.queued import QueuedRequest
from chaser_trio.items.kinds import is_model, is_record
from chaser_trio.policy.claims import MakeClaims
from chaser_trio.policy.harm.guard import LinkGuard
from chaser_trio.policy.scope import Scope
from chaser_trio.policy.url_rules import UrlRules
from chaser_trio.response import Response
from chaser_trio.runtime.logs import Log


class PageContext(Struct, frozen=True):
    """What the built-in trappers may know of the page being parsed."""

    queued: QueuedRequest
    scope: Scope
    robots_agent: str | None  # None when robots rules are not obeyed
    emit: Callable[[Any], Awaitable[None]]  # takes a result, or whatever a callback returns
    claim: MakeClaims
    log: Log
    skipped: Counter[str] = field(default_factory=Counter)
    guard: Callable[[], LinkGuard | None] = lambda: None  # of its links, if it had credentials
    waiting: Callable[[], AbstractContextManager[None]] = nullcontext  # lets other pages go ahead
    # Takes the page's canonical URL with digests of which only its copies have one too, and
    # whether one of those came first.
    identify: Callable[[Sequence[str], bool], None] = lambda *_: None

    @property
    def asked_for(self) -> str:
        """The URL before any redirect."""
        return urls.without_fragment(self.queued.asked_for)

    def count_skipped(self, reason: str, count: int = 1) -> None:
        """Add to `Stats.skipped` what the page held and no request can be made of."""
        self.skipped[reason] += count

    def link_refusal(self, response: Response) -> str | None:
        """The reason for which none of the page's links is followed, if its robots tag says so."""
        forbids = self.robots_agent and response.forbids_following(self.robots_agent)
        return reasons.NOFOLLOW if forbids else None


class Follow(Struct, frozen=True):
    """Many URLs to request alike, at a fraction of the cost of a `Request` for each."""

    urls: Sequence[str]  # normalised, and with no password, nor a fragment but a route
    options: Mapping[str, Any] = {}  # of `Request`
    rules: UrlRules | None = None  # keep some of them out
    refusal: str | None = None  # keeps all out, for this reason
    automatic: bool = True  # default scope and trap guards hold
    deeper: bool = True  # one level below this page
    mark: str = ""  # tells these from other requests of the URLs


def _is_several(value: object) -> bool:
    if inspect.isgenerator(value):  # the usual kind, and far quicker to tell
        return True
    return isinstance(value, Iterable) and not (
        isinstance(value, Mapping | str | bytes) or is_model(value) or is_record(value)
    )


async def feed(results: Any, accept: Callable[[object], Awaitable[None]]) -> None:
    """Pass on all that a callback returned or yields.

    If `accept` refuses a result, the error is raised at the `yield`, in the user's own frame.
    """
    if inspect.isawaitable(results):
        results = await results
    if inspect.isasyncgen(results):
        async with aclosing(results):
            async for result in results:
                try:
                    await accept(result)
                except (InvalidRequest, TypeError) as error:
                    with suppress(StopAsyncIteration):
                        await results.athrow(error)
                    raise
    elif _is_several(results):
        for result in results:
            try:
                await accept(result)
            except (InvalidRequest, TypeError) as error:
                if inspect.isgenerator(results):
                    with suppress(StopIteration):
                        results.throw(error)
                raise
    elif results is not None:
        await accept(results)
