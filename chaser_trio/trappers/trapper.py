"""The base of every trapper: where to start, and what to do with each response."""

import logging
import os
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack, cast

from chaser_trio.errors import InvalidRequest, SettingsError, suggest
from chaser_trio.failure import Failure
from chaser_trio.request import Request, RequestOptions
from chaser_trio.response import Response
from chaser_trio.runtime.annotations import written_annotations
from chaser_trio.runtime.logs import bound_logger
from chaser_trio.runtime.tasks import plain_or_async
from chaser_trio.sessions.session import Session
from chaser_trio.settings.fields import SettingValues
from chaser_trio.trappers.extensions import Hook, SettingsWithPool, Stages, UserTransport
from chaser_trio.trappers.waiting import current_downloader, current_requester, request_for

if TYPE_CHECKING:
    from structlog.stdlib import BoundLogger

    from chaser_trio.items.models import File


class _ClassName:
    def __get__(self, instance: object, owner: type) -> str:
        return owner.__name__


class Trapper:
    """Says where a crawl starts, and what to take from each response.

    A callback is a generator or a function that returns its results, plain or async.

    Keyword arguments set attributes that the class has: `Trapper(start_urls=[...], parse=f)`.
    """

    name: str = cast(str, _ClassName())
    """The class's name unless set. A state knows the trapper by it."""
    start_urls: Iterable[str] = ()
    """The seeds, which are read as the crawl needs them."""
    allowed_domains: Collection[str] = ()
    """Requests stay within these domains and their subdomains."""
    handle_statuses: Collection[int] = ()
    """Statuses that go to the callback, and not to the errback."""
    custom_settings: SettingValues | SettingsWithPool = {}
    """Settings that this trapper needs. The environment and the engine's arguments win."""
    pipeline: Stages | None = None
    """A `Pipeline` or a list of stages, which come before the engine's.

    Trappers in one crawl must agree on it, and on `hooks` and `transport`.
    """
    hooks: Sequence[Hook] = ()
    """Hooks, which come before the engine's."""
    transport: UserTransport | None = None
    """Replaces the network, unless the engine has a transport."""
    session: Session | None = None
    """A `Session`. It gives this instance cookies of its own, and logs in again when needed."""

    def __init__(self, **attributes: object) -> None:
        super().__init__()
        known = {name for name in dir(type(self)) if not name.startswith("_")}
        known.update(*map(written_annotations, type(self).__mro__))
        for name, value in attributes.items():
            if name not in known:
                raise SettingsError(f"{self.name} has no attribute {name!r}{suggest(name, known)}")
            setattr(self, name, value)

    @cached_property
    def log(self) -> "BoundLogger":
        """A structlog logger that names this trapper in each event."""
        return bound_logger(trapper=self.name)

    @cached_property
    def logger(self) -> logging.Logger:
        """A logger of the standard library, as a Scrapy spider has."""
        return logging.getLogger("chaser_trio.trapper")

    @plain_or_async
    async def open(self) -> None:
        """Called before the first seed is pulled. It may set the attributes that steer a crawl.

        It is too late here to set `name`, `custom_settings`, `pipeline`, `hooks` or `transport`.
        """

    @plain_or_async
    async def close(self) -> None:
        """Called after the last callback, also after an error or a cancellation."""

    def start_requests(self) -> Any:
        """Return or yield the seeds, as URLs or requests. They are pulled as they are needed."""
        return [self.start_urls] if isinstance(self.start_urls, str) else self.start_urls

    def parse(self, response: Response) -> Any:
        """The callback of requests that name none."""
        raise NotImplementedError(f"{self.name} needs a parse(response) method")

    def on_error(self, failure: Failure) -> Any:
        """The errback of requests that name none."""

    async def fetch(
        self, target: str | Request, *, reuse: bool = False, **options: Unpack[RequestOptions]
    ) -> Response:
        """Send a request as politely as any other, and wait for its response.

        A URL is relative to the page being parsed. With `reuse`, equal requests share one answer.
        Raises `FetchFailed` for what an errback would get.
        """
        return await current_requester().fetch(request_for(target, options), reuse=reuse)

    async def download(
        self, target: str | Request, *, name: str | os.PathLike[str] | None = None
    ) -> "File":
        """Save a file of any size in `files_dir`, and wait until it is whole.

        One URL gives one file, whichever pages ask for it. `name` may have folders, and is changed
        if it is unsafe or taken. Raises `FetchFailed` as `fetch` does.
        """
        if not isinstance(name, str | os.PathLike | None):
            raise InvalidRequest(f"a file's name is text or a path, not {type(name).__name__}")
        name = None if name is None else os.fspath(name)
        return await current_downloader().download(request_for(target, {}), name=name)
