"""A web in memory. On Trio's virtual clock, a day of polite crawling takes about a second."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import anyio
import attrs

from chaser_trio import urls
from chaser_trio.headers import Headers
from chaser_trio.net.transport import HttpRequest, HttpResponse
from chaser_trio.policy.faults import Fault, FetchError
from chaser_trio.runtime import call as call_either


@attrs.frozen
class FakePage:
    """One answer. A `fault` is a failure's reason: "connect", "dns", "network", "timeout"..."""

    body: str | bytes = ""
    status: int = attrs.field(default=200, kw_only=True)
    headers: Mapping[str, str] | Sequence[tuple[str, str]] = attrs.field(default=(), kw_only=True)
    latency: float | None = attrs.field(default=None, kw_only=True)
    fault: str | None = attrs.field(default=None, kw_only=True)

    @classmethod
    def redirect(cls, location: str, *, status: int = 302) -> "FakePage":
        return cls(status=status, headers={"Location": location})


@attrs.frozen(kw_only=True)
class Visit:
    """One request, as the site saw it."""

    url: str
    method: str
    headers: Headers
    body: bytes
    time: float
    proxy: str | None

    @property
    def host(self) -> str:
        return urls.host_of(self.url)


class FakeWeb:
    """For `Engine(transport=...)`. A URL that it does not have gives a 404.

    A page is HTML, a `FakePage`, a list of those to answer with in turn (the last one for ever), or
    a function of the `Visit` that returns one. `default` is such a function for all other URLs.
    """

    visits: list[Visit]
    most_at_once: Counter[str]  # for each host, the most requests that it had at one time

    def __init__(
        self,
        pages: Mapping[str, Any] | None = None,
        *,
        latency: float | Callable[[str], float] = 0,
        default: Callable[[Visit], Any] | None = None,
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

    async def send(self, call: HttpRequest) -> HttpResponse:
        visit = Visit(
            url=call.url,
            method=call.method,
            headers=call.headers,
            body=call.body,
            time=anyio.current_time(),
            proxy=call.proxy,
        )
        self.visits.append(visit)
        host = visit.host
        self._in_flight[host] += 1
        self.most_at_once[host] = max(self.most_at_once[host], self._in_flight[host])
        try:
            await call.on_sent()
            return await self._answer(call, await self._page_for(visit))
        finally:
            self._in_flight[host] -= 1

    async def aclose(self) -> None:
        pass

    async def _page_for(self, visit: Visit) -> FakePage:
        url = _normal(visit.url)
        page = self._pages.get(url, self._default)
        if isinstance(page, list):
            page = page[min(self._asked[url], len(page) - 1)]
            self._asked[url] += 1
        if callable(page):
            page = await call_either(page, visit)
        if page is None:
            return FakePage(status=404)
        return page if isinstance(page, FakePage) else FakePage(page)

    async def _answer(self, call: HttpRequest, page: FakePage) -> HttpResponse:
        latency = self._latency if page.latency is None else page.latency
        await anyio.sleep(latency(call.url) if callable(latency) else latency)
        if page.fault == Fault.TIMEOUT:
            await anyio.sleep_forever()
        if page.fault:
            raise FetchError(Fault(page.fault))
        headers = Headers(page.headers)
        if isinstance(page.body, str):
            headers = Headers({"Content-Type": "text/html; charset=utf-8"}) | headers
        body = page.body.encode() if isinstance(page.body, str) else page.body
        if call.wants_body and not call.wants_body(page.status, headers):
            return HttpResponse(status=page.status, headers=headers, body_dropped=True)
        if len(body) > call.max_body_bytes and not call.truncate:
            raise FetchError(Fault.TOO_LARGE)
        body = b"" if call.method == "HEAD" else body[: call.max_body_bytes]
        return HttpResponse(status=page.status, headers=headers, body=body)


def _normal(url: str) -> str:
    return urls.canonical(urls.parse(url).href)
