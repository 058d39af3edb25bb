"""Testing one callback on one page."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial

import attrs

from chaser_trio import urls
from chaser_trio.engine import Engine, settings_for
from chaser_trio.frontier.queued import QueuedRequest
from chaser_trio.headers import Headers
from chaser_trio.policy.scope import Provenance
from chaser_trio.request import Callback, Request
from chaser_trio.response import Response
from chaser_trio.runtime.logs import Log
from chaser_trio.settings.fields import Settings, SettingValues
from chaser_trio.settings.presets import NOT_A_CRAWL
from chaser_trio.testing.web import FakeWeb
from chaser_trio.trappers.callbacks import Follow, PageContext, feed
from chaser_trio.trappers.driver import driver_for
from chaser_trio.trappers.trapper import Trapper
from chaser_trio.trappers.waiting import current_requester


def FakeResponse(
    url: str = "https://example.com/",
    *,
    html: str | None = None,
    body: bytes | str = b"",
    status: int = 200,
    headers: Mapping[str, str] | None = None,
    meta: Mapping[str, object] | None = None,
    callback: Callback = None,
) -> Response:
    """A real `Response`, made by hand. `html` is a body that is labelled as HTML."""
    labels = {} if html is None else {"Content-Type": "text/html; charset=utf-8"}
    body = body if html is None else html
    request = Request(url, meta=meta, callback=callback)
    return Response(
        url=request.url,
        request=request,
        status=status,
        headers=Headers(labels) | (headers or {}),
        body=body.encode() if isinstance(body, str) else body,
    )


def plain_seed(url: str) -> QueuedRequest:
    """A GET of `url` as the frontier would queue it, as a seed of the first trapper."""
    url = urls.parse(url).href
    host = urls.host_of(url)
    provenance = Provenance(trapper=0, seed=url, hosts=(host,), private=True)
    return QueuedRequest(urls.canonical(url), url, host, 0, 0, None, 0, provenance)


@attrs.frozen
class Harvest:
    """What one callback gives, outside a crawl."""

    items: list[object] = attrs.Factory(list)
    requests: list[Request] = attrs.Factory(list)

    async def gather(self, trapper: Trapper, response: Response) -> None:
        """Run the response's callback. If it raises, what it gave until then is kept."""
        driver = driver_for(trapper)
        scope, emit = driver.config(Settings()).scope, partial(feed, accept=self._accept)
        context = PageContext(plain_seed(response.url), scope, None, emit, _unclaimed, Log())
        await driver.handle(response, context)

    async def _accept(self, result: object) -> None:
        if isinstance(result, Follow):
            rules, offered = result.rules, () if result.refusal else result.urls
            followed = [url for url in offered if not (rules and rules.refusal(url))]
            self.requests.extend(Request(url, **result.options) for url in followed)
        elif isinstance(result, Request):
            self.requests.append(result)
        elif result is not None:
            self.items.append(result)


async def _unclaimed(claims: Sequence[object]) -> list[list[str]]:
    return [[] for _ in claims]


async def assert_items(
    trapper: Trapper,
    response: Response,
    expected: Sequence[object],
    *,
    web: FakeWeb | Mapping[str, object] | None = None,
) -> list[Request]:
    """Assert that the response's callback gives these items, and return the requests it made.

    What the callback fetches is answered by `web`, which is a `FakeWeb` or the pages for one.
    So is what it downloads, which is saved in the trapper's `files_dir`.
    """
    __tracebackhide__ = True
    results = Harvest()
    handle = partial(results.gather, trapper, response)
    await (handle() if web is None else _within_a_crawl(handle, trapper, response, web))
    if results.items != list(expected):
        raise AssertionError(
            f"the callback gave\n  {results.items!r}\nand not\n  {list(expected)!r}"
        )
    return results.requests


async def _within_a_crawl(
    handle: Callable[[], Awaitable[None]],
    trapper: Trapper,
    response: Response,
    web: FakeWeb | Mapping[str, object],
) -> None:
    """Run it as the `start_requests` of a crawl that keeps nothing and never waits."""

    async def start_requests() -> None:
        current_requester().urljoin = response.urljoin
        await handle()

    settings = NOT_A_CRAWL | SettingValues(
        cache_dir=None,
        cache_mode="http",
        download_delay=0,
        max_retries=0,
        files_dir=settings_for({}, [trapper]).files_dir,
    )
    engine = Engine(transport=web if isinstance(web, FakeWeb) else FakeWeb(web), **settings)
    await engine.run(
        Trapper(start_requests=start_requests, handle_statuses=trapper.handle_statuses)
    )
