"""What a page may ask for, and what goes out with it."""

import os
from collections.abc import Mapping

import anyio
from msgspec.structs import replace

from chaser_trio import urls
from chaser_trio.extract import content
from chaser_trio.headers import Headers
from chaser_trio.net.browser.cookie_bytes import out_of_browser
from chaser_trio.net.sockets.descriptors import OutOfDescriptors
from chaser_trio.net.transport import BrowserOptions, Expired, HttpRequest, HttpResponse, Transport
from chaser_trio.policy.addresses import is_private
from chaser_trio.policy.cookies import overriding, site_of
from chaser_trio.policy.faults import Fault, FetchError
from chaser_trio.policy.proxies import ProxyRoutes
from chaser_trio.policy.redirects import keeps_credentials
from chaser_trio.policy.retry import MAX_RESENDS
from chaser_trio.response import Response
from chaser_trio.sessions.login import is_turned_away
from chaser_trio.settings.fields import Settings

REQUESTS_PER_ORIGIN = 6  # at once, from one page: a browser's own limit

# They were chosen for the document, and would be wrong for anything else.
_DOCUMENT_FIELDS = (
    *("accept", "content-type", "cookie", "host", "origin", "referer"),
    *("if-modified-since", "if-none-match", "range"),
)
_KINDS = {"fetch": "xhr", "texttrack": "media"}
_NEEDED_FOR_SCREENSHOTS = frozenset({"image", "font"})


def mime_type_of(response: HttpResponse) -> str:
    """The type that a `Response` would report."""
    return content.mime_type_of(response.headers.get_list("content-type"), response.body)


def is_3xx(response: HttpResponse) -> bool:
    """Whether the status is of the class of redirects, with a `Location` or without."""
    return 300 <= response.status < 400


def is_renderable(response: HttpResponse) -> bool:
    """Whether it is an HTML page, and so worth a browser."""
    is_download = response.headers.get("content-disposition", "").lower().startswith("attachment")
    if is_3xx(response) or is_download or not response.body:
        return False
    return mime_type_of(response) in content.HTML_TYPES and not content.is_binary(response.body)


async def send_in_time(transport: Transport, request: HttpRequest, seconds: float) -> HttpResponse:
    """Fetch without the browser, or raise `FetchError` after so many seconds."""
    sent = False

    async def on_sent() -> None:
        nonlocal sent
        sent = True
        await request.on_sent()

    with anyio.move_on_after(seconds):
        return await transport.send(replace(_plain(request), on_sent=on_sent))
    raise FetchError(Fault.TIMEOUT, f"no whole answer within {seconds:g} s", unsent=not sent)


def _is_worth_resending(request: HttpRequest, error: FetchError) -> bool:
    is_temporary = error.fault is Fault.STALE or isinstance(error, OutOfDescriptors)
    return is_temporary and (request.method == "GET" or error.unsent)


def _plain(request: HttpRequest) -> HttpRequest:
    return replace(request, url=urls.without_fragment(request.url), browser=None)


class PageRules:
    """The requests of one page, modelled on the `request` that brought its `document`."""

    def __init__(
        self,
        settings: Settings,
        block: frozenset[str],
        request: HttpRequest,
        document: HttpResponse,
    ) -> None:
        self.settings, self.request, self.document = settings, request, document
        self.options = request.browser or BrowserOptions()
        self._block = block - _NEEDED_FOR_SCREENSHOTS if self.options.screenshot else block
        self._routes = ProxyRoutes(settings.proxy, os.environ)
        # `request.allow_private` is about the page's own host, which may be public all the same.
        self._allow_private = settings.allow_private or (
            request.allow_private and (document.private or is_private(urls.host_of(request.url)))
        )
        self._slots: dict[str, anyio.Semaphore] = {}
        self.errors = 0  # of its scripts and their requests
        self.data_errors = 0  # of those, the times that its own site could not give it data
        self.script_error = ""  # the first

    def blocks(self, kind: str, url: str) -> bool:
        """Whether a request is refused. An event stream always is, since its body never ends."""
        if kind == "other" and url.endswith("/favicon.ico"):
            return True
        return kind == "eventsource" or _KINDS.get(kind, kind) in self._block

    def count_if_failed(self, kind: str, url: str, status: int | None) -> None:
        """Count a failure that may have left the page unfinished. With no answer, `status` is None.

        A permanent refusal by another site is mostly of advertising, and does not count.
        """
        if kind not in ("script", "xhr", "fetch") or (status and status < 400):
            return
        is_temporary = status is None or status >= 500 or status in (408, 429)
        self.errors += is_temporary or self._is_own(url)
        self.data_errors += is_temporary and kind != "script" and self._is_own(url)

    def check_session(self, kind: str, url: str, answer: HttpResponse) -> None:
        """Raise `Expired` if the page's own site has turned away a script's request for data."""
        login = self.options.login
        if login and kind in ("xhr", "fetch") and self._is_own(url):
            response = Response(url=url, status=answer.status, headers=answer.headers)
            if is_turned_away(response, url, login):
                raise Expired(url)

    def subrequest(
        self, url: str, method: str, fields: Mapping[str, str], body: bytes
    ) -> HttpRequest:
        """What to send for a request of the page.

        Raises `InvalidRequest` unless the URL is http(s), and `FetchError` if it is private.
        """
        url = urls.without_fragment(urls.parse(url).href)
        if not self._allow_private and is_private(urls.host_of(url)):
            raise FetchError(Fault.PRIVATE, unsent=True)
        return HttpRequest(
            url=url,
            method=method,
            headers=self._headers_for(url, Headers(fields)),
            body=body,
            proxy=self._proxy_for(url),
            allow_private=self._allow_private,
            max_body_bytes=self.request.max_body_bytes,
        )

    async def send(self, transport: Transport, request: HttpRequest) -> HttpResponse:
        """Send a request, on the crawl's loop. As in a browser, a stale connection is retried."""
        origin, seconds = urls.origin_of(request.url), self.settings.timeout
        async with self._slots.setdefault(origin, anyio.Semaphore(REQUESTS_PER_ORIGIN)):
            for _ in range(MAX_RESENDS):
                try:
                    return await send_in_time(transport, request, seconds)
                except FetchError as error:
                    if not _is_worth_resending(request, error):
                        raise
            return await send_in_time(transport, request, seconds)

    def _is_own(self, url: str) -> bool:
        return site_of(urls.host_of(url)) == site_of(urls.host_of(self.request.url))

    def _headers_for(self, url: str, fields: Headers) -> Headers:
        if "cookie" in fields:
            fields |= {"Cookie": out_of_browser(fields["cookie"])}
        given = self.request.headers.without(_DOCUMENT_FIELDS)
        if not keeps_credentials(self.request.url, url):
            return given.without_credentials() | fields
        if cookies := self.options.given_cookies:
            fields |= {"Cookie": overriding(cookies, fields.get("cookie", ""))}
        return given | fields

    def _proxy_for(self, url: str) -> str | None:
        is_from_a_pool = self.request.proxy != self._routes.proxy_for(self.request.url)
        return self.request.proxy if is_from_a_pool else self._routes.proxy_for(url)
