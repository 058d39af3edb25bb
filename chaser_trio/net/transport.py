"""The transport interface: one request out, one whole decoded response back.

A transport follows no redirect, keeps no cookie and never sends twice: those pass through the
frontier. Its caller owns the timeout, so `send` may be cancelled at any point, and must then leave
no connection in doubt. The browser times itself, since a wait for a free page must not count.
"""

import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Protocol

from msgspec import Struct, field

from chaser_trio.headers import Headers
from chaser_trio.items.storable import JsonValue
from chaser_trio.policy.cookies import Cookie
from chaser_trio.runtime.reprs import repr_without
from chaser_trio.sessions.login import LocalStorage as LocalStorage
from chaser_trio.sessions.login import Login

if TYPE_CHECKING:
    import httpx
    from playwright.async_api import Page


async def _do_nothing() -> None:
    pass


class Sink(Protocol):
    """Takes a body as it comes, in place of the response."""

    @property
    def takes_encoded(self) -> bool:
        """Whether the body that it has accepted is to keep its content coding."""

    def accepts(self, status: int, headers: Headers) -> bool:
        """Asked once the head is in. If not, the body is read as usual. May raise `FetchError`."""

    async def write(self, piece: bytes) -> None:
        """Take the next decoded bytes. May raise `FetchError`."""


class BrowserOptions(Struct, frozen=True, kw_only=True):
    """What the browser needs beyond a plain request."""

    cookies: tuple[Cookie, ...] = ()  # all that the site holds, for its scripts and subrequests
    given_cookies: tuple[str, ...] = ()  # each `name=value` of a header; they win over those
    wait_for: str | None = None
    screenshot: bool = False
    capture_json: bool = False
    interact: Callable[["Page"], Awaitable[object]] | None = None
    scroll: bool | int = False  # to the end, or so many times
    document: "HttpResponse | None" = None  # it has been fetched already
    # Asked of the page's HTML. While it says no, the page is given a little longer.
    is_ready: Callable[["HttpResponse"], bool] | None = None
    session: str = ""  # pages share cookies, storage and Chromium's cache only within one
    local_storage: LocalStorage = {}
    # With this, the page is `Expired` once its own site turns a request of its scripts away.
    login: Login | None = None

    __repr__ = repr_without("given_cookies", "local_storage")


class HttpRequest(Struct, frozen=True, kw_only=True):
    """One request as a transport sends it, with the limits on its response."""

    url: str  # normalised; it has a fragment only for the browser
    method: str = "GET"
    # The transport adds Host, Accept-Encoding and Content-Length. Values are sent as UTF-8, with
    # `surrogateescape`, so that a cookie goes back in the bytes that it came in.
    headers: Headers = field(default_factory=Headers)
    body: bytes = b""
    timeout: float | None = None  # in place of the setting, for the browser, which times itself
    proxy: str | None = None
    allow_private: bool = True  # may the name resolve to a private address?
    max_body_bytes: int = 64 << 20
    truncate: bool = False  # keep the start of a larger body, instead of failing
    # Asked once the head is in. If it says no, the response comes at once with `body_dropped`.
    wants_body: Callable[[int, Headers], bool] | None = None
    # Awaited right after the request's head is written: the host's delay counts from then.
    on_sent: Callable[[], Awaitable[None]] = _do_nothing
    on_received: Callable[[int], Awaitable[None]] | None = None  # awaited with each count of bytes
    untimed: Callable[[], AbstractContextManager[None]] = nullcontext  # pauses the caller's timeout
    sink: Sink | None = None
    fresh_for: float = 0  # seconds that a cache may answer for, whatever the response's headers say
    is_retry: bool = False  # so a cache must not give the answer that was refused
    browser: BrowserOptions | None = None
    is_cached: bool = True  # if not, a cache neither answers it nor keeps the response
    account: str = ""  # a cache keeps the responses of each apart, whatever their credentials
    user: str = ""  # nor does it answer with what it stored for another user of the account
    own_cookies: str = ""  # the request's own part of `Cookie`, whose values a cache tells apart
    # Awaited with each response from the network, before a cache keeps it. It may raise `Expired`.
    check: Callable[["HttpResponse"], Awaitable[None]] | None = None
    redirected_from: tuple[str, ...] = ()  # a cache forgets these if the response is `Expired`

    __repr__ = repr_without("proxy", "own_cookies")


class Expired(Exception):
    """The response is that of a session which has run out."""

    def __init__(self, script_url: str = "") -> None:
        self.script_url = script_url  # what a script asked for, if the document itself was good


class HttpResponse(Struct, frozen=True, kw_only=True):
    """A whole response, whatever its status."""

    status: int
    headers: Headers
    body: bytes = b""  # with its content codings undone
    http_version: str = "HTTP/1.1"
    private: bool = False  # it came from a private address
    from_cache: bool = False
    body_dropped: bool = False
    # In Unix seconds. From a cache, it is when the server sent the response, or last confirmed it.
    fetched_at: float = field(default_factory=time.time)
    unchanged_since: float | None = None  # when it was first sent, if the cache had it
    # From the browser only.
    url: str | None = None  # where the page ended up, if its scripts or `interact` moved it
    cookies: tuple[Cookie, ...] = ()  # set or changed there; a deleted one has expired
    # With a session: all that the page's own origin held at the end.
    local_storage: LocalStorage = {}
    interacted: bool = False
    scroll_cut: str = ""  # why scrolling did not bring all
    had_errors: bool = False  # a script or its request failed, so the page may lack something
    rendering: float = 0  # seconds that were the browser's, and say nothing of the host
    screenshot: bytes | None = None
    fetched_json: tuple[tuple[str, JsonValue], ...] = ()  # each URL with its parsed body

    __repr__ = repr_without("local_storage")


class Sender(Protocol):
    """Whatever can answer a request, such as a fake web."""

    async def send(self, request: HttpRequest) -> HttpResponse:
        """Fetch, or raise `FetchError`. Anything else raised ends the crawl."""


class Transport(Sender, Protocol):
    """A sender that may hold connections."""

    async def aclose(self) -> None:
        """Close them."""


class HttpxTransport(Protocol):
    """An `httpx.AsyncBaseTransport`, without the cost of importing httpx."""

    async def handle_async_request(self, request: "httpx.Request", /) -> "httpx.Response":
        """Send one request."""
