"""Renders one document: loads it, waits for it, runs `interact`, scrolls, and reads it back."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress

from msgspec.structs import replace
from playwright.async_api import CDPSession, Error, Page, WebSocketRoute

from chaser_trio.errors import Retry, Skip
from chaser_trio.extract.html.directives import IMMEDIATE_SECONDS, parse_refresh
from chaser_trio.extract.links.link import UrlResolver
from chaser_trio.headers import Headers
from chaser_trio.net.browser.activity import Activity
from chaser_trio.net.browser.chromium import summary
from chaser_trio.net.browser.cookies import CookieSync
from chaser_trio.net.browser.interception import (
    Fetch,
    Interceptor,
    NavigatedAway,
    PausedRequest,
    with_text,
)
from chaser_trio.net.browser.rules import PageRules
from chaser_trio.net.browser.scrolling import Scrolling
from chaser_trio.net.browser.snapshot import html_of
from chaser_trio.net.browser.sockets import Relay
from chaser_trio.net.browser.storage import StorageSync
from chaser_trio.net.browser.tabs import CLEANUP_SECONDS, Tab
from chaser_trio.net.browser.uploads import allow_uploads
from chaser_trio.net.builtin.connect import Connector
from chaser_trio.net.transport import Expired, HttpResponse
from chaser_trio.policy.faults import Fault, FetchError
from chaser_trio.policy.outcome import describe
from chaser_trio.request import NETWORK_IDLE

IDLE_MILLISECONDS = 500
SETTLING_SECONDS = 5  # a page that polls has a request in flight for ever
READY_SECONDS = 2  # that a page is given when `is_ready` says no
READY_POLL_SECONDS = 0.1
MAX_REQUESTS = 1_000  # of one page, under way or waiting their turn
MAX_ERROR_CHARS = 200

_REFRESH = "document.querySelector('meta[http-equiv=refresh i]')?.content"


class Rendering:
    """The rendering of one document in a tab."""

    def __init__(
        self, tab: Tab, rules: PageRules, fetch: Fetch, connector: Connector | None
    ) -> None:
        self._tab, self._page, self._rules, self._connector = tab, tab.page, rules, connector
        self._interceptor = Interceptor(tab.devtools, rules, fetch)
        self._cookies = CookieSync(tab.page.context, rules)
        self._storage = StorageSync(tab, rules)
        self._ended: asyncio.Future[HttpResponse] = asyncio.get_running_loop().create_future()
        self._tasks: set[asyncio.Task[None]] = set()
        self._activity = Activity(tab.page)
        self._scrolling = Scrolling(tab.page, self._activity, rules)
        self._deadline = asyncio.timeout(rules.settings.timeout)
        self._step, self._url = "loading", ""
        self._response: HttpResponse | None = None  # once the page has been read

    async def render(self) -> HttpResponse:
        """The page as its scripts left it, or what it navigated to. Raises `FetchError`."""
        try:
            async with self._deadline:
                await self._storage.copy_in()
                with self._listening():
                    self._start(self._steps())
                    response = await self._result()
            async with asyncio.timeout(CLEANUP_SECONDS):
                cookies, local_storage = await self._cookies.changes(), await self._storage.left()
        except TimeoutError:
            detail = f"the page was still {self._step} after {self._rules.settings.timeout:g} s"
            if self._rules.script_error:
                detail += f"; a script had failed: {self._rules.script_error}"
            raise FetchError(Fault.BROWSER, detail) from None
        except Error as error:
            raise FetchError(Fault.BROWSER, summary(error)) from None
        first = self._rules.document
        # The frontier reads `Set-Cookie` against the first URL, so it gets only that one's.
        set_cookies = Headers(("Set-Cookie", it) for it in first.headers.get_list("set-cookie"))
        return replace(
            response,
            headers=response.headers.without(["set-cookie"]) | set_cookies,
            private=first.private,
            cookies=cookies,
            local_storage=local_storage,
            interacted=self._interceptor.interacting,
            scroll_cut=self._scrolling.cut,
        )

    async def _result(self) -> HttpResponse:
        try:
            return await self._ended
        except NavigatedAway as away:
            return self._with_findings(away.response)

    def _with_findings(self, response: HttpResponse) -> HttpResponse:
        fetched_json = tuple(self._interceptor.fetched_json)
        return replace(response, fetched_json=fetched_json, had_errors=self._rules.errors > 0)

    @contextmanager
    def _listening(self) -> Iterator[None]:
        listeners: list[tuple[Page | CDPSession, str, Callable[..., None]]] = [
            (self._tab.devtools, "Fetch.requestPaused", self._on_paused),
            (self._page, "request", self._activity.on_request),
            (self._page, "response", self._activity.on_response),
            (self._page, "requestfinished", self._activity.on_end),
            (self._page, "requestfailed", self._activity.on_end),
            (self._page, "pageerror", self._on_script_error),
            (self._page, "crash", self._on_crash),
            (self._page, "close", self._on_crash),
        ]
        for source, event, listener in listeners:
            source.on(event, listener)  # type: ignore[call-overload]
        self._tab.on_socket = self._on_socket
        try:
            yield
        finally:
            self._tab.on_socket = None
            for source, event, listener in listeners:
                source.remove_listener(event, listener)
            for task in self._tasks:
                task.cancel()

    def _start(self, work: Coroutine[None, None, None]) -> None:
        if len(self._tasks) > MAX_REQUESTS:
            work.close()
            self._fail(FetchError(Fault.BROWSER, f"over {MAX_REQUESTS:,} requests are under way"))
            return
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._on_task_end)

    def _on_task_end(self, task: asyncio.Task[None]) -> None:
        self._tasks.remove(task)
        if not task.cancelled() and (error := task.exception()):
            self._fail(error)

    def _fail(self, error: BaseException) -> None:
        """What goes wrong in the look for more rows does not undo a page that has been read."""
        if self._ended.done():
            return
        if self._response and isinstance(error, (NavigatedAway, Expired, FetchError)):
            self._ended.set_result(self._response)
        else:
            self._ended.set_exception(error)

    def _on_paused(self, paused: PausedRequest) -> None:
        self._start(self._interceptor.answer(paused))

    def _on_socket(self, route: WebSocketRoute) -> None:
        self._start(Relay(route, self._page, self._rules).run(self._connector))

    def _on_script_error(self, error: Error) -> None:
        self._rules.errors += 1
        self._rules.script_error = self._rules.script_error or summary(error)[:MAX_ERROR_CHARS]

    def _on_crash(self, _: Page) -> None:
        self._fail(FetchError(Fault.BROWSER, "the page or the browser crashed"))

    async def _steps(self) -> None:
        request, options = self._rules.request, self._rules.options
        await self._set_user_agent(request.headers.get("user-agent", ""))
        await self._cookies.copy_in()
        if options.interact:
            self._tab.uses_left = 0  # it may leave routes, listeners and settings behind
            await allow_uploads(self._page)
        await self._page.goto(request.url, wait_until="commit")
        await self._settle()
        is_good = self._interceptor.document.status < 400
        scrolls_unasked = options.is_ready and not (options.interact or options.screenshot)
        if is_good:  # an error page has not what they look for
            if options.wait_for:
                await self._wait_for(options.wait_for)
            if options.interact:
                await self._interact(options.interact)
            if options.scroll:
                await self._scroll(self._scrolling.run)
            if options.is_ready:
                await self._wait_until(options.is_ready)
                if scrolls_unasked and not options.scroll:
                    self._url = self._page.url  # a list may change it as it scrolls
                    await self._scroll(self._scrolling.run_unasked)
        self._response = self._with_findings(await self._read())
        if is_good and not (options.scroll or scrolls_unasked):
            await self._scroll(self._scrolling.look_for_more)
        if not self._ended.done():
            self._ended.set_result(self._response)

    async def _set_user_agent(self, user_agent: str) -> None:
        if user_agent != self._tab.user_agent:
            await self._tab.devtools.send(
                "Emulation.setUserAgentOverride", {"userAgent": user_agent}
            )
            self._tab.user_agent = user_agent

    async def _settle(self) -> None:
        """Wait for the load event, and a little for the requests that scripts have under way."""
        await self._page.wait_for_load_state()
        try:
            await asyncio.wait_for(self._activity.wait_until_idle(0), SETTLING_SECONDS)
        except TimeoutError:
            self._activity.give_up()

    async def _wait_for(self, what: str) -> None:
        self._step = f"waiting for {what!r}"
        if what == NETWORK_IDLE:
            await self._activity.wait_until_idle(IDLE_MILLISECONDS)
            return
        try:
            await self._page.wait_for_selector(f"css={what}", state="attached")
        except Error as error:
            await self._raise_user_error(error)

    async def _interact(self, interact: Callable[[Page], Awaitable[object]]) -> None:
        self._step = "in interact"
        self._interceptor.interacting = True
        try:
            await interact(self._page)
        except (Skip, Retry):
            raise
        except Exception as error:
            await self._raise_user_error(error)
        await self._settle()

    async def _scroll(self, run: Callable[[float], Awaitable[None]]) -> None:
        """Scroll for as long as `timeout` allows, and extend the deadline for reading the page."""
        self._step = "scrolling"
        until = self._deadline.when() or 0
        self._deadline.reschedule(until + CLEANUP_SECONDS)
        await run(until)

    async def _wait_until(self, is_ready: Callable[[HttpResponse], bool]) -> None:
        """Poll for a short while, for content that a timer adds after the page has settled."""
        clock = asyncio.get_running_loop().time
        until = clock() + min(READY_SECONDS, self._rules.settings.timeout / 4)
        while clock() < until:
            with suppress(Error):  # it is being reloaded
                if is_ready(with_text(self._interceptor.document, await html_of(self._page))):
                    return
            await asyncio.sleep(READY_POLL_SECONDS)
        self._rules.errors += len(self._activity.in_flight())  # they are given up

    async def _raise_user_error(self, error: Exception) -> None:
        await self._page.context.cookies()  # raises if it is the browser that has died
        raise FetchError(Fault.INTERACT, summary(describe(error))) from error

    async def _read(self) -> HttpResponse:
        self._step = "being read"
        while True:
            before = self._activity.requests
            try:
                return await self._snapshot()
            except Error:
                if self._activity.requests == before:
                    raise
            await self._settle()  # it was reloaded meanwhile

    async def _snapshot(self) -> HttpResponse:
        page, document, limit = (
            self._page,
            self._interceptor.document,
            self._rules.request.max_body_bytes,
        )
        html, refresh = self._scrolling.html or await html_of(page), await page.evaluate(_REFRESH)
        if not page.url.startswith(("http:", "https:")):
            raise FetchError(Fault.BROWSER, f"the page went to {page.url[:200]}")
        self._follow_refresh(refresh or document.headers.get("refresh", ""))
        response = with_text(document, html)
        if len(response.body) > limit:
            raise FetchError(Fault.TOO_LARGE, f"the page is over max_body_bytes ({limit:,})")
        wanted = self._rules.options.screenshot
        screenshot = await page.screenshot(full_page=True) if wanted else None
        return replace(response, url=self._url or page.url, screenshot=screenshot)

    def _follow_refresh(self, refresh: str) -> None:
        """Follow an immediate refresh. Chromium would do so only after the page has been read."""
        seconds, target = parse_refresh(refresh) or (0, None)
        url = UrlResolver(self._page.url).web_url(target) if target else None
        if url and url != self._page.url and seconds <= IMMEDIATE_SECONDS:
            raise NavigatedAway.to(url)
