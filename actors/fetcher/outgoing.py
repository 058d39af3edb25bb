"""From a leased request to what goes out: its headers, its limits, and which bodies to read."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from fnmatch import fnmatchcase
from functools import partial

from msgspec.structs import replace

from chaser_trio import urls
from chaser_trio.actors.fetcher.expiry import login_for_scripts
from chaser_trio.actors.messages import Lease
from chaser_trio.config import CrawlConfig
from chaser_trio.frontier import lifecycle
from chaser_trio.frontier.keys import url_of
from chaser_trio.frontier.queued import QueuedRequest
from chaser_trio.headers import Headers
from chaser_trio.net.transport import BrowserOptions, HttpRequest, HttpResponse
from chaser_trio.policy.cookies import overriding, pairs_in
from chaser_trio.policy.redirects import is_redirect, keeps_credentials
from chaser_trio.request import Request


def http_request(
    config: CrawlConfig,
    lease: Lease,
    request: Request,
    *,
    on_sent: Callable[[], Awaitable[None]],
    check: Callable[[HttpResponse], Awaitable[None]] | None,
    untimed: Callable[[], AbstractContextManager[None]],
    document: HttpResponse | None,
    is_ready: Callable[[HttpResponse], bool] | None,
) -> HttpRequest:
    """What the transport is to send for `request`, which is the leased one as the hooks left it."""
    queued = lease.queued
    trapper, kind, state = config.trappers[queued.trapper], queued.kind, queued.state
    is_for_browser = request.use_browser or document
    headers = _headers(config, lease, request)
    browser = _browser_options(config, lease, request, headers) if is_for_browser else None
    return HttpRequest(
        url=request.url if is_for_browser else url_to_send(request),
        method=request.method,
        headers=_with_cookies(headers, lease.cookie_header),
        own_cookies=request.headers.get("cookie", ""),
        body=request.body,
        timeout=request.timeout,
        proxy=lease.proxy,
        allow_private=trapper.scope.allows_private(queued.host, queued.provenance),
        max_body_bytes=kind.cut_body_at or config.settings.max_body_bytes,
        truncate=kind.cut_body_at is not None,
        wants_body=partial(_wants_body, config, queued, request),
        on_sent=on_sent,
        untimed=untimed,
        fresh_for=config.robots.ttl if kind.brings_rules and not lease.throttle.parked else 0,
        is_retry=state.attempts > 0 or state.is_restarted,
        is_cached=kind.is_cached,
        account=f"{queued.trapper} {trapper.name}" if lease.session else "",
        user=trapper.session.user if trapper.session else "",
        check=check,
        redirected_from=tuple(urls.without_fragment(url) for url, _ in state.history),
        browser=browser and replace(browser, document=document, is_ready=is_ready),
    )


def url_to_send(request: Request) -> str:
    """Only a browser has a use for the fragment."""
    return request.url if request.use_browser else urls.without_fragment(request.url)


def _headers(config: CrawlConfig, lease: Lease, request: Request) -> Headers:
    """Credentials from the settings, the seed or a login go to the seed's origin alone."""
    queued = lease.queued
    fields = [("User-Agent", config.user_agent(queued.host)), ("Accept", queued.kind.accept)]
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
    if lease.session and keeps_credentials(provenance.seed, request.url):
        headers |= lease.session.login.headers
    headers |= request.headers
    # An empty one asks for none, as does a form whose page is not to be named.
    return headers.without(["referer"]) if headers.get("referer") == "" else headers


def _with_cookies(headers: Headers, from_jar: str) -> Headers:
    """A cookie that was given in a header wins over the jar's of that name."""
    return headers | {"Cookie": overriding(pairs_in(headers), from_jar)} if from_jar else headers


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
    config: CrawlConfig, lease: Lease, request: Request, headers: Headers
) -> BrowserOptions:
    trapper, interact = config.trappers[lease.queued.trapper], request.interact
    return BrowserOptions(
        cookies=lease.site_cookies,
        given_cookies=tuple(pairs_in(headers)),
        session=lease.session.name if lease.session else "",
        local_storage=lease.session.local_storage if lease.session else {},
        login=login_for_scripts(config, lease),
        wait_for=request.wait_for,
        scroll=request.scroll,
        screenshot=request.screenshot,
        capture_json=request.capture_json,
        interact=trapper.method(interact) if isinstance(interact, str) else interact,
    )
