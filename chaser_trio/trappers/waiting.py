"""How `Trapper.fetch` and `Trapper.download` find the crawl that they belong to.

One trapper runs many callbacks at once, and may take part in several crawls. So the way to the
frontier is kept in a context variable, which the tasks that a callback starts inherit.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from chaser_trio.errors import InvalidRequest
from chaser_trio.request import Request, RequestOptions
from chaser_trio.response import Response

if TYPE_CHECKING:
    from chaser_trio.items.models import File


class CanFetch(Protocol):
    """Sends the requests that one callback, one `start_requests` or one login waits for."""

    urljoin: Callable[[str], str]

    async def fetch(self, request: Request, *, reuse: bool = False) -> Response:
        """Raises `FetchFailed` for what an errback would get."""


@runtime_checkable
class CanDownload(Protocol):
    """A requester that can also wait for files."""

    async def download(
        self, request: Request, *, name: str | None = None, is_link: bool = False
    ) -> "File":
        """Raises `FetchFailed` for what an errback would get. No code asked for a link."""


_current: ContextVar[CanFetch | None] = ContextVar("requester", default=None)


class requesting_through:
    """Let the user's code in the block wait for requests."""

    def __init__(self, requester: CanFetch) -> None:
        self._requester = requester

    def __enter__(self) -> None:
        self._token = _current.set(self._requester)

    def __exit__(self, *_: object) -> None:
        _current.reset(self._token)


def current_requester() -> CanFetch:
    """Raises `InvalidRequest` outside the code that may wait for requests."""
    if requester := _current.get():
        return requester
    raise InvalidRequest(
        "a request can be awaited only in a callback, an errback, start_requests or a login; "
        "in assert_items, give it a web= to answer from"
    )


def current_downloader() -> CanDownload:
    """Raises `InvalidRequest` outside the code that may wait for files."""
    if isinstance(requester := current_requester(), CanDownload):
        return requester
    raise InvalidRequest("a login can fetch, but not download")


def request_for(target: str | Request, options: RequestOptions) -> Request:
    """The request for what the user gave. A URL is relative to the page being parsed."""
    if isinstance(target, Request):
        return target.replace(**options) if options else target
    if not isinstance(target, str):
        hint = "; did a selector match nothing?" if target is None else ""
        raise InvalidRequest(f"a URL or a Request is needed, not {type(target).__name__}{hint}")
    return Request(current_requester().urljoin(target), **options)
