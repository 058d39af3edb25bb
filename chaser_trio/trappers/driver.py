"""The engine's side of a trapper.

It is an object apart, made for each crawl, so that no name in a user's subclass can clash with it.
"""

import inspect
from collections.abc import Collection, Mapping, Sequence
from functools import singledispatch
from typing import Any, cast

from chaser_trio import reasons
from chaser_trio.config import TrapperConfig
from chaser_trio.errors import InvalidRequest, SettingsError, suggest
from chaser_trio.extract.query.css import check_css
from chaser_trio.failure import Failure
from chaser_trio.frontier.queued import CALLBACK_FIELDS
from chaser_trio.policy.scope import Scope
from chaser_trio.request import Callback, Request, RequestChanges
from chaser_trio.response import Response
from chaser_trio.sessions.login import SessionConfig
from chaser_trio.sessions.session import Session
from chaser_trio.settings.fields import Settings
from chaser_trio.trappers import attributes
from chaser_trio.trappers.callbacks import PageContext
from chaser_trio.trappers.trapper import Trapper

UNTRUSTED = "<untrusted>"  # set on a trapper whose seeds may not be private addresses
TEMPLATE = "<template>"  # set on a trapper whose items are the rows of one
WANTED = "<wanted>"  # set on a trapper to the queries that it will put to its pages


class Driver:
    own_callbacks: Collection[str] = ()  # that `handle` answers itself; no method has such a name
    uncounted_callbacks: Collection[str] = ()  # whose requests no limit takes for pages

    def __init__(self, trapper: Trapper) -> None:
        """Raises a `ChaserError` if one of the trapper's attributes is wrong."""
        attributes.check_type(trapper, "name", str, "text")
        attributes.check_methods(trapper, "open", "close", "start_requests", "parse", "on_error")
        attributes.check_lists(trapper, "allowed_domains", "handle_statuses", "pipeline", "hooks")
        self.trapper = trapper
        self.trusts_seeds = not hasattr(trapper, UNTRUSTED)

    @property
    def first_start_url(self) -> str | None:
        """What URLs are relative to where there is no page, if the seeds are in a list."""
        seeds: object = self.trapper.start_urls
        first = seeds[0] if isinstance(seeds, list | tuple) and seeds else seeds
        if isinstance(first, str):
            first = Request(first)
        return first.url if isinstance(first, Request) else None

    def config(self, settings: Settings) -> TrapperConfig:
        return TrapperConfig(
            name=self.trapper.name,
            scope=Scope(settings, self.trapper.allowed_domains, named_tools=self.named_tools()),
            session=self._session(),
            handle_statuses=attributes.statuses(self.trapper.handle_statuses),
            mime_types=self.mime_types(),
            method=self._method,
            wanted=getattr(self.trapper, WANTED, ()),
            template=getattr(self.trapper, TEMPLATE, None),
            uncounted=self.uncounted_callbacks,
        )

    def _session(self) -> SessionConfig | None:
        """A `session` of any other type is the user's own affair."""
        session = inspect.getattr_static(self.trapper, "session", None)
        if session is Session:
            raise SettingsError("a session is an instance: write Session()")
        if not isinstance(session, Session):
            return None
        if session.logged_out is not None:
            check_css(session.logged_out)
            if session.expired:
                raise SettingsError("a session takes expired or logged_out, and not both")
        return SessionConfig(
            logged_out=session.logged_out,
            user=getattr(session.login, "user", ""),  # a login that is an object may know
            login=attributes.bound(self.trapper, session.login, "the session"),
            expired=attributes.bound(self.trapper, session.expired, "the session"),
        )

    def named_tools(self) -> str | None:
        """For `Scope.named_tools`."""
        return None

    def mime_types(self) -> Mapping[Callback, Sequence[str]]:
        """For each callback that wants only some bodies, their types."""
        return {}

    def seed(self, url: str) -> Request:
        return Request(url)

    async def handle(self, response: Response, context: PageContext) -> None:
        callback = self._callback(response.request.callback or "parse")
        await context.emit(callback(response, **response.request.cb_kwargs))

    async def fail(self, failure: Failure, context: PageContext) -> None:
        """Only a request's own errback hears of a duplicate: nothing went wrong."""
        errback = failure.request.errback
        if errback or failure.reason != reasons.DUPLICATE:
            await context.emit(self._callback(errback or "on_error")(failure))

    def named(self, request: Request, settings: Settings) -> Request:
        """The request with its callbacks as names, which is how they outlive the process."""
        if request.wait_for and not (request.use_browser or settings.render == "auto"):
            raise InvalidRequest('wait_for needs use_browser=True, or the setting render="auto"')
        if request.use_browser and not settings.has_browser:
            raise InvalidRequest("use_browser=True needs Engine(browser=True), or --browser")
        names = {
            field: self._name_of(callback)
            for field in CALLBACK_FIELDS
            if (callback := getattr(request, field)) is not None
        }
        return request.replace(**cast(RequestChanges, names)) if names else request

    def _name_of(self, callback: Callback) -> str:
        trapper, owner = self.trapper, type(self.trapper).__name__
        if isinstance(callback, str):
            if not callable(self._method(callback)):
                hint = suggest(callback, dir(trapper))
                raise InvalidRequest(f"{owner} has no method {callback!r}{hint}")
            return callback
        own_name = getattr(callback, "__name__", "")
        for name in (own_name, *vars(trapper)):
            if getattr(trapper, name, None) == callback:
                return name
        raise InvalidRequest(
            f"the callback {own_name or callback!r} must be a method of {owner}, so that a resumed "
            "crawl can find it; pass values to it in meta or cb_kwargs"
        )

    def _method(self, name: str) -> Any:
        return self.handle if name in self.own_callbacks else getattr(self.trapper, name, None)

    def _callback(self, callback: Callback) -> Any:
        return getattr(self.trapper, callback) if isinstance(callback, str) else callback


@singledispatch
def driver_for(trapper: Trapper) -> Driver:
    """A kind of trapper that needs more registers its driver here, beside its own class."""
    return Driver(trapper)
