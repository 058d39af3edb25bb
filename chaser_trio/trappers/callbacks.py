"""How the parser talks to a trapper: what a callback is given, may yield, and is known by."""

import inspect
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import aclosing, suppress
from typing import Any

import attrs
from pydantic import BaseModel

from chaser_trio import urls
from chaser_trio.errors import InvalidRequest, suggest
from chaser_trio.policy.claims import MakeClaims
from chaser_trio.policy.scope import Scope
from chaser_trio.policy.ticket import CALLBACK_FIELDS, Ticket
from chaser_trio.request import Callback, Request
from chaser_trio.response import Response
from chaser_trio.settings import Settings


@attrs.frozen
class Visit:
    """What the built-in trappers may know of the page in hand."""

    ticket: Ticket
    scope: Scope
    robots_agent: str | None  # None when robots rules are not obeyed
    emit: Callable[[Any], Awaitable[None]]  # takes a result, or whatever a callback returns
    claim: MakeClaims

    @property
    def asked_for(self) -> str:
        """The URL before any redirect."""
        history = self.ticket.course.history
        return urls.without_fragment(history[0][0] if history else self.ticket.url)

    def may_follow(self, response: Response) -> bool:
        return not (self.robots_agent and response.forbids_following(self.robots_agent))


@attrs.frozen
class Follow:
    """Many URLs to request alike, at a fraction of the cost of a `Request` for each."""

    urls: Sequence[str]  # normalised, and without fragments or passwords
    options: Mapping[str, Any] = attrs.field(factory=dict, kw_only=True)  # of `Request`
    # Names the rule that keeps a URL out. The frontier asks it about unknown URLs only.
    refuse: Callable[[str], str | None] | None = attrs.field(default=None, kw_only=True)
    automatic: bool = attrs.field(default=True, kw_only=True)  # default scope and trap guards hold
    deeper: bool = attrs.field(default=True, kw_only=True)  # one level below this page
    mark: str = attrs.field(default="", kw_only=True)  # tells these from other requests of the URLs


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
    elif isinstance(results, Iterable) and not isinstance(results, BaseModel | dict | str | bytes):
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


def named(request: Request, trapper: object, settings: Settings) -> Request:
    """The request with its callbacks as names, which is how they outlive the process."""
    if request.use_browser and not settings.browser:
        raise InvalidRequest("use_browser=True needs Engine(browser=True), or --browser")
    names = {
        field: _name_of(callback, trapper)
        for field in CALLBACK_FIELDS
        if (callback := getattr(request, field)) is not None
    }
    return request.replace(**names) if names else request


def _name_of(callback: Callback, trapper: object) -> str:
    owner = type(trapper).__name__
    if isinstance(callback, str):
        if not callable(getattr(trapper, callback, None)):
            raise InvalidRequest(
                f"{owner} has no method {callback!r}{suggest(callback, dir(trapper))}"
            )
        return callback
    own_name = getattr(callback, "__name__", "")
    for name in (own_name, *vars(trapper)):
        if getattr(trapper, name, None) == callback:
            return name
    raise InvalidRequest(
        f"the callback {own_name or callback!r} must be a method of {owner}, so that a resumed "
        "crawl can find it; pass values to it in meta"
    )
