"""A web in memory. On Trio's virtual clock, a day of polite crawling takes about a second."""

from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any, TypeAlias

import anyio
import attrs

from chaser_trio import urls
from chaser_trio.headers import Headers
from chaser_trio.net.transport import HttpRequest, HttpResponse
from chaser_trio.policy.faults import Fault, FetchError
from chaser_trio.runtime.tasks import call


@attrs.frozen
class FakePage:
    """One answer of a `FakeWeb`."""

    body: str | bytes = ""
    """Text is sent as HTML in UTF-8, unless `headers` name another type."""
    status: int = attrs.field(default=200, kw_only=True)
    """The HTTP status."""
    headers: Mapping[str, str] | Sequence[tuple[str, str]] = attrs.field(default=(), kw_only=True)
    """The response's headers, as pairs if a name repeats."""
    latency: float | None = attrs.field(default=None, kw_only=True)
    """Seconds until it answers, in place of the web's own latency."""
    fault: str | None = attrs.field(default=None, kw_only=True)
    """Fail for this reason, and do not answer: "connect", "dns", "network", "timeout"..."""

    @classmethod
    def redirect(cls, location: str, *, status: int = 302) -> "FakePage":
        """A page that redirects to `location`, which may be relative."""
        return cls(status=status, headers={"Location": location})


@attrs.frozen(kw_only=True)
class Visit:
    """One request, as the site saw it."""

    url: str
    """The URL that was asked for."""
    method: str
    """The HTTP method."""
    headers: Headers
    """The request's headers, cookies included."""
    body: bytes
    """The request's body."""
    time: float
    """When it came, on the event loop's clock."""
    proxy: str | None
    """The URL of the proxy that it was to go through, if any."""

    @property
    def host(self) -> str:
        """The URL's host name, without the port."""
        return urls.host_of(self.url)


Answer: TypeAlias = FakePage | str | bytes | None  # text is HTML, and None is a 404
Responder: TypeAlias = Callable[[Visit], Answer | Awaitable[Answer]]


class FakeWeb:
    """For `Engine(transport=...)`. A URL that it does not have gives a 404.

    A page is HTML, a `FakePage`, a list of those to answer with in turn (the last one for ever), or
    a function of the `Visit` that returns one. `default` is such a function for all other URLs.
    """

    visits: list[Visit]
    """Every request so far, in order."""
    most_at_once: Counter[str]
    """For each host, the most requests that it had at one time."""

    def __init__(
        self,
        pages: Mapping[str, Any] | None = None,  # mypy sees a dict of mixed pages as of `object`
        *,
        latency: float | Callable[[str], float] = 0,
        default: Responder | None = None,
    ) -> None:
        self._pages = {_normal(url): page for url, page in (pages or {}).items()}
        self._latency, self._default = latency, default
        self._asked: Counter[str] = Counter()
        self._in_flight: Counter[str] = Counter()
        self.visits, self.most_at_once = [], Counter()

    @property
    def urls(self) -> list[str]:
        """What was asked for, in order, robots.txt left out."""
        return [visit.url for visit in self.visits if not visit.url.endswith("/robots.txt")]

    def gaps(self, host: str) -> list[float]:
        """Seconds from the start of each request to this host to the start of the next."""
        times = [visit.time for visit in self.visits if visit.host == host]
        return [later - earlier for earlier, later in pairwise(times)]

    async def send(self, request: HttpRequest) -> HttpResponse:
        """Record the request as a `Visit`, and answer it. The engine calls this."""
        visit = Visit(
            url=request.url,
            method=request.method,
            headers=request.headers,
            body=request.body,
            time=anyio.current_time(),
            proxy=request.proxy,
        )
        self.visits.append(visit)
        host = visit.host
        self._in_flight[host] += 1
        self.most_at_once[host] = max(self.most_at_once[host], self._in_flight[host])
        try:
            await request.on_sent()
            return await self._answer(request, await self._page_for(visit))
        finally:
            self._in_flight[host] -= 1

    async def aclose(self) -> None:
        """Does nothing, so one web can serve many crawls."""

    async def _page_for(self, visit: Visit) -> FakePage:
        url = _normal(visit.url)
        page = self._pages.get(url, self._default)
        if isinstance(page, list):
            page = page[min(self._asked[url], len(page) - 1)]
            self._asked[url] += 1
        if callable(page):
            page = await call(page, visit)
        if page is None:
            return FakePage(status=404)
        if isinstance(page, FakePage):
            return page
        if not isinstance(page, str | bytes | bytearray):
            raise TypeError(f"the page at {url} is a {type(page).__name__}, not text or a FakePage")
        return FakePage(page if isinstance(page, str) else bytes(page))

    async def _answer(self, request: HttpRequest, page: FakePage) -> HttpResponse:
        latency = self._latency if page.latency is None else page.latency
        await anyio.sleep(latency(request.url) if callable(latency) else latency)
        if page.fault == Fault.TIMEOUT:
            await anyio.sleep_forever()
        if page.fault:
            raise FetchError(Fault(page.fault))
        headers = Headers(page.headers)
        if isinstance(page.body, str):
            headers = Headers({"Content-Type": "text/html; charset=utf-8"}) | headers
        body = page.body.encode() if isinstance(page.body, str) else page.body
        if request.wants_body and not request.wants_body(page.status, headers):
            return HttpResponse(status=page.status, headers=headers, body_dropped=True)
        if request.on_received:
            await request.on_received(len(body))
        if request.sink:  # which has a limit of its own
            return HttpResponse(status=page.status, headers=headers, body=body)
        if len(body) > request.max_body_bytes and not request.truncate:
            raise FetchError(Fault.TOO_LARGE)
        body = b"" if request.method == "HEAD" else body[: request.max_body_bytes]
        return HttpResponse(status=page.status, headers=headers, body=body)


def _normal(url: str) -> str:
    return urls.canonical(urls.parse(url).href)
