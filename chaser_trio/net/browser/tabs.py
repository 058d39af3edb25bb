"""A bounded set of pages, each with a context of its own, so that none sees another's cookies.

A page goes back to the pool only when it is blank and has just answered. Any other is closed, and
if it will not close, the whole browser is replaced. A page serves one session all its life.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from msgspec import Struct
from playwright.async_api import CDPSession, Error, Page, WebSocketRoute

from chaser_trio.net.browser.chromium import Chromium, Launcher, summary
from chaser_trio.net.browser.pool import BrowserPool
from chaser_trio.net.browser.reactions import watch_reactions
from chaser_trio.policy.faults import Fault, FetchError

OPENING_SECONDS = 30
CLEANUP_SECONDS = 5  # for a page to go blank, or to close


class Tab(Struct, eq=False):
    """A page, with its own context and its DevTools session."""

    chromium: Chromium
    page: Page
    devtools: CDPSession
    session: str
    uses_left: int
    is_used: bool = False
    user_agent: str = ""
    on_socket: Callable[[WebSocketRoute], None] | None = None


class Tabs:
    """The tabs that a `BrowserPool` allows. Chromium starts with the first."""

    def __init__(self, path: Path | None, pool: BrowserPool) -> None:
        self._launcher, self._pool = Launcher(path, pool), pool
        self._slots = asyncio.Semaphore(pool.max_pages)
        self._idle: list[Tab] = []
        self._borrowed = 0
        self._launch: asyncio.Task[Chromium] | None = None

    @asynccontextmanager
    async def borrow(self, session: str) -> AsyncIterator[Tab]:
        """Wait for a tab that no other session has used, and have it alone until the block ends."""
        async with self._slot():
            tab = await self._take(session)
            try:
                yield tab
            except BaseException:
                await _discard(tab)
                raise
            tab.uses_left -= 1
            tab.is_used = True
            if tab.uses_left > 0 and await _reset(tab):
                self._idle.append(tab)
            else:
                await _discard(tab)

    async def close(self) -> None:
        """End Chromium. A launch cannot be interrupted, so it is waited for."""
        if self._launch:
            with suppress(Exception):
                await (await self._launch).end()

    @asynccontextmanager
    async def _slot(self) -> AsyncIterator[None]:
        async with self._slots:
            self._borrowed += 1
            try:
                yield
            finally:
                self._borrowed -= 1

    async def _take(self, session: str) -> Tab:
        self._idle = [tab for tab in self._idle if tab.chromium.is_alive]
        for tab in reversed(self._idle):
            if tab.session == session:
                self._idle.remove(tab)
                return tab
        if self._borrowed + len(self._idle) > self._pool.max_pages:
            await _discard(self._idle.pop(0))
        chromium = await self._chromium()
        try:
            return await asyncio.wait_for(self._open(chromium, session), OPENING_SECONDS)
        except (Error, TimeoutError) as error:
            await chromium.end()
            raise FetchError(Fault.BROWSER, f"no page opened: {summary(error)}") from None

    async def _open(self, chromium: Chromium, session: str) -> Tab:
        width, height = self._pool.viewport
        context = await chromium.browser.new_context(
            accept_downloads=False,
            service_workers="block",
            viewport={"width": width, "height": height},
        )
        context.set_default_timeout(0)  # the rendering has one deadline for everything
        page = await context.new_page()
        page.on("popup", _close_popup)
        await watch_reactions(page)
        devtools = await context.new_cdp_session(page)
        await devtools.send("Fetch.enable")
        tab = Tab(chromium, page, devtools, session, self._pool.recycle_after)
        await page.route_web_socket("**", lambda route: tab.on_socket and tab.on_socket(route))
        return tab

    async def _chromium(self) -> Chromium:
        launch = self._launch
        if launch is None or (
            launch.done() and (launch.exception() or not launch.result().is_alive)
        ):
            launch = self._launch = asyncio.create_task(self._replace(launch))
        return await asyncio.shield(launch)

    async def _replace(self, earlier: asyncio.Task[Chromium] | None) -> Chromium:
        if earlier and not earlier.exception():
            await earlier.result().end()
        return await self._launcher.launch()


async def _close_popup(popup: Page) -> None:
    with suppress(Error):
        await popup.close()


async def _reset(tab: Tab) -> bool:
    """Stop the page's scripts, which would else act during the next rendering."""
    try:
        async with asyncio.timeout(CLEANUP_SECONDS):
            await tab.page.goto("about:blank")
            await tab.page.context.clear_cookies()
    except (Error, TimeoutError):
        return False
    return True


async def _discard(tab: Tab) -> None:
    try:
        await asyncio.wait_for(tab.page.context.close(), CLEANUP_SECONDS)
    except (Error, TimeoutError):
        await tab.chromium.end()
