"""From a leased request to what goes out: its headers, its limits, and which bodies to read."""

from collections.abc import Awaitable, Callable
from fnmatch import fnmatchcase
from functools import partial

from chaser_trio import urls
from chaser_trio.config import CrawlConfig, TrapperConfig
from chaser_trio.frontier import kinds, lifecycle
from chaser_trio.frontier.queued import QueuedRequest, url_of
from chaser_trio.headers import Headers
from chaser_trio.net.transport import BrowserOptions, HttpRequest
from chaser_trio.policy.cookies import Cookie
from chaser_trio.policy.redirects import is_redirect, keeps_credentials
from chaser_trio.request import Request

_ACCEPT = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"


def http_request(
    config: CrawlConfig,
    queued: QueuedRequest,
    request: Request,
    *,
    cookie_header: str,
    site_cookies: tuple[Cookie, ...],
    proxy: str | None,
    is_probe: bool,
    on_sent: Callable[[], Awaitable[None]],
) -> HttpRequest:
    """What the transport is to send for `request`, which is `queued` as the hooks left it."""
    trapper, kind = config.trappers[queued.trapper], queued.kind
    return HttpRequest(
        url=request.url if request.use_browser else urls.without_fragment(request.url),
        method=request.method,
        headers=_headers(config, queued, request, cookie_header),
        body=request.body,
        proxy=proxy,
        allow_private=trapper.scope.allows_private(queued.host, queued.provenance),
        max_body_bytes=kind.cut_body_at or config.settings.max_body_bytes,
        truncate=kind.cut_body_at is not None,
        wants_body=partial(_wants_body, config, queued, request),
        on_sent=on_sent,
        fresh_for=config.robots.ttl if kind is kinds.ROBOTS and not is_probe else 0,
        is_retry=queued.state.attempts > 0,
        browser=_browser_options(trapper, request, site_cookies) if request.use_browser else None,
    )


def _headers(config: CrawlConfig, queued: QueuedRequest, request: Request, cookies: str) -> Headers:
    """Credentials from the settings or the seed go to the seed's origin alone."""
    fields = [("User-Agent", config.user_agent(queued.host)), ("Accept", _ACCEPT)]
    if queued.parent and queued.parent.startswith(urls.origin_of(request.url) + "/"):
        fields.append(("Referer", url_of(queued.parent)))
    headers = Headers(fields)
    provenance = queued.provenance
    if config.settings.headers or provenance.authorization:
        given = Headers(config.settings.headers)
        if provenance.authorization:
            given |= {"Authorization": provenance.authorization}
        trusted = keeps_credentials(provenance.seed, request.url)
        headers |= given if trusted else given.without_credentials()
    headers |= request.headers
    if cookies:
        headers |= {"Cookie": "; ".join([*headers.get_list("cookie"), cookies])}
    return headers


def _wants_body(
    config: CrawlConfig, queued: QueuedRequest, request: Request, status: int, headers: Headers
) -> bool:
    """As in a browser, a redirect is followed whatever becomes of its body."""
    if is_redirect(status, headers) and lifecycle.follows(config, queued, status):
        return False
    mime_types = config.trappers[queued.trapper].mime_types.get(request.callback)
    if mime_types is None or not queued.kind.is_page or status >= 300:
        return True
    label = headers.get("content-type", "").partition(";")[0].partition(",")[0].strip().lower()
    if label in mime_types or (mime_types and "/" not in label):  # unlabelled, it may be anything
        return True
    return any(fnmatchcase(label, pattern) for pattern in mime_types)


def _browser_options(
    trapper: TrapperConfig, request: Request, cookies: tuple[Cookie, ...]
) -> BrowserOptions:
    interact = request.interact
    return BrowserOptions(
        cookies=cookies,
        wait_for=request.wait_for,
        screenshot=request.screenshot,
        capture_json=request.capture_json,
        interact=trapper.method(interact) if isinstance(interact, str) else interact,
    )
