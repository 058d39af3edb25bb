"""Scrolls a page until nothing more comes. At a limit, what has come is kept, with the reason.

There are three ways. `run` is for `scroll`, and `run_unasked` for `render="auto"`. Any other page
is read as it is, and `look_for_more` then finds out whether that was all.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import count

from playwright.async_api import Error, JSHandle, Page, Request

from chaser_trio.net.browser.activity import Activity
from chaser_trio.net.browser.new_rows import ELEMENTS, new_rows_test
from chaser_trio.net.browser.reactions import REACTIONS
from chaser_trio.net.browser.recycling import row_memory
from chaser_trio.net.browser.rules import PageRules
from chaser_trio.net.browser.snapshot import html_of

QUIET_SECONDS = 1.5  # for which a page may hesitate before it asks for more, or shows it
TIMER_SECONDS = 4  # and for which its timers may put that off, in all
CHAINED_REQUESTS = 3  # that one batch may take, one after another
POLL_MILLISECONDS = 50
INNER_BOXES = 3  # the tallest of the elements that scroll by themselves
FOOTER_SCREENS = 5
STEP_SCREENS = 0.9  # so that each view shares some rows with the last
STEPS_AT_ONCE = 40  # then the page is read, in case the time runs out
FEWEST_LOST_TEXTS = 10  # fewer are a counter or a clock
UNASKED_TIMES = 20
UNASKED_SECONDS = 10
UNASKED_QUIET_SECONDS = 0.1  # until the page has shown that it grows
LOOKS = 3  # the first may bring only a spinner

_MAY_HAVE_MORE = "the page may have more; --scroll (scroll=True) goes to its end"
_HAS_MORE = "the page has more as it is scrolled; --scroll (scroll=True) goes to its end"
_FAILED = "a request for more failed"
_TEXT = re.compile(r">([^<>]+)<")
_HEADLINES = "document.querySelectorAll('h1').length"
_ELEMENTS = f"""{ELEMENTS}
    const scrolls = it => it.scrollHeight > it.clientHeight
        && /auto|scroll/.test(getComputedStyle(it).overflowY)
    const boxes = [...new Set(
        [document.scrollingElement ?? document.body, ...elements.filter(scrolls)]
    )]
"""
_SIZE = f"""memory => {{ {_ELEMENTS}
    const height = boxes.reduce((sum, box) => sum + box.scrollHeight, 0)
    return [elements.length, height, memory.count()]
}}"""
# A list that is too short to scroll has its end in view, and may be about to grow for that reason.
_MAY_GROW = f"""isLoading => {{ {_ELEMENTS}
    return {REACTIONS}?.mayReact(boxes) && (isLoading || {REACTIONS}.isPending()
        || boxes.some(box => box.scrollHeight > box.clientHeight))
}}"""
# A page loads what comes into view, and its list may end above a tall footer. So each box is moved
# by steps, from well above its end, until it grows. The window goes last. The result is whether
# the steps ran out first. `skipsAhead` spares the steps and waits that only serve to see every row.
_SCROLL = f"""async ([memory, skipsAhead]) => {{ {_ELEMENTS}
    if (matchMedia('(scripting: none)').matches) return false
    let steps = 0
    const [outer, ...inner] = boxes
    const start = outer.scrollTop  // which showing an inner box will change
    inner.sort((a, b) => b.scrollHeight - a.scrollHeight)
    for (const box of [...inner.slice(0, {INNER_BOXES}), outer]) {{
        if (box !== outer) box.scrollIntoView({{block: 'end', behavior: 'instant'}})
        const height = box.scrollHeight, end = height - box.clientHeight
        const screen = Math.max(box.clientHeight, 100)
        if (end <= 0) document.dispatchEvent(new Event('scroll', {{bubbles: true}}))
        const from = box === outer ? start : box.scrollTop
        const footer = Math.max(end - {FOOTER_SCREENS} * screen, 0)
        let top = skipsAhead ? Math.max(from, footer) : Math.min(from, footer)
        const step = {STEP_SCREENS} * screen
        for (; top < end + step && box.scrollHeight <= height; top += step) {{
            if (++steps > {STEPS_AT_ONCE} && memory.count()) return true
            box.scrollTo({{top, behavior: 'instant'}})
            await new Promise(done => requestAnimationFrame(() => setTimeout(done)))
            if (!skipsAhead) await memory.catchUp(box)
        }}
    }}
    return false
}}"""


class Scrolling:
    """Scrolls one page. After `run`, `html` is the page, and `cut` says why it lacks anything."""

    _memory: JSHandle

    def __init__(self, page: Page, activity: Activity, rules: PageRules) -> None:
        self._page, self._activity, self._rules = page, activity, rules
        self._largest = [0, 0, 0]  # the most elements, the greatest height, the most recycled rows
        self._earlier: frozenset[Request] = frozenset()  # under way before any scrolling
        self.html = self.cut = ""

    async def run(self, until: float) -> None:
        """Stop at the latest at this time of the loop's clock."""
        self.html = await html_of(self._page)
        try:
            async with asyncio.timeout_at(until):
                await self._scroll()
        except TimeoutError:
            self.cut = f"timeout ({self._rules.settings.timeout:g} s) was reached"

    async def run_unasked(self, until: float) -> None:
        """As `run`, but briefly, and with little patience. `html` may stay empty."""
        if not await self._ends_in_time(self._scroll_briefly, until):
            self.cut = self.cut or _MAY_HAVE_MORE

    async def look_for_more(self, until: float) -> None:
        """For a page that has been read: set `cut` if scrolling would have brought more rows."""
        if not await self._ends_in_time(self._look, until) and self._asked():
            self.cut = _MAY_HAVE_MORE

    async def _ends_in_time(self, scroll: Callable[[], Awaitable[None]], until: float) -> bool:
        """A page that cannot grow is not scrolled at all."""
        until = min(until, asyncio.get_running_loop().time() + UNASKED_SECONDS)
        with suppress(TimeoutError):
            async with asyncio.timeout_at(until):
                with suppress(Error):  # the page may have been reloaded
                    if await self._page.evaluate(_MAY_GROW, bool(self._activity.awaited())):
                        await scroll()
            return True
        return False

    async def _scroll(self) -> None:
        times = self._rules.options.scroll
        await self._begin()
        for _ in count() if times is True else range(times):
            errors = self._rules.errors
            has_grown = await self._scroll_once(QUIET_SECONDS)
            if not await self._read():
                return
            if not has_grown:
                self._note_failure(errors)
                break
        await self._note_gaps()

    async def _scroll_briefly(self) -> None:
        """A site may append its next article to this one, and that is another page."""
        is_article = await self._page.evaluate(_HEADLINES) == 1
        before = await html_of(self._page) if is_article else ""
        await self._begin()
        for done in range(UNASKED_TIMES):
            errors = self._rules.errors
            has_grown = await self._scroll_once(QUIET_SECONDS if done else UNASKED_QUIET_SECONDS)
            self.cut = self.cut.removeprefix(_MAY_HAVE_MORE)
            if not has_grown:
                self._note_failure(errors)
                await self._note_gaps()
                return
            if is_article and await self._page.evaluate(_HEADLINES) > 1:
                self.html = self.html or before
                return
            if not await self._read():
                return
            self.cut = self.cut or _MAY_HAVE_MORE

    async def _look(self) -> None:
        has_new_rows, errors = await new_rows_test(self._page), self._rules.data_errors
        is_article = await self._page.evaluate(_HEADLINES) == 1
        await self._begin()
        for _ in range(LOOKS):
            if not await self._scroll_once(UNASKED_QUIET_SECONDS, skips_ahead=True):
                break
            if is_article and await self._page.evaluate(_HEADLINES) > 1:
                return
            has_recycled = self._largest[-1] > 0
            if has_recycled or await has_new_rows.evaluate("test => test()"):
                self.cut = _HAS_MORE
                return
        if self._rules.data_errors > errors:
            self.cut = _FAILED

    async def _begin(self) -> None:
        self._earlier = self._activity.in_flight()
        await self._page.evaluate(f"{REACTIONS}?.begin()")
        self._memory = await row_memory(self._page)
        await self._has_grown()

    def _note_failure(self, earlier_errors: int) -> None:
        if self._rules.errors > earlier_errors:
            self.cut = _FAILED

    async def _note_gaps(self) -> None:
        if not self.cut and await self._memory.evaluate("memory => memory.hasGaps()"):
            self.cut = "some rows of a list never showed"

    async def _read(self) -> bool:
        """False if the page has become too large."""
        html, limit = await html_of(self._page, self._memory), self._rules.request.max_body_bytes
        if len(html.encode("utf-8", "replace")) > limit:
            self.cut = f"max_body_bytes ({limit:,}) was reached"
            return False
        if _has_lost_rows(self.html, html):
            self.cut = "the page removes the rows that were scrolled past"
        self.html = html
        return True

    async def _scroll_once(self, quiet_seconds: float, *, skips_ahead: bool = False) -> bool:
        while await self._page.evaluate(_SCROLL, [self._memory, skips_ahead]):
            if not await self._read():
                return False
        poll_seconds = await self._page.evaluate(f"{REACTIONS}?.pollSeconds() ?? 0")
        clock = asyncio.get_running_loop().time
        until = clock() + max(quiet_seconds, poll_seconds)
        while not (has_grown := await self._has_grown()) and clock() < until:
            await self._activity.pause(POLL_MILLISECONDS)
        return await self._wait_for_batch(has_grown)

    async def _wait_for_batch(self, has_grown: bool) -> bool:
        """Wait for the timers and requests that may bring one. Says whether the page has grown."""
        pause, clock = self._activity.pause, asyncio.get_running_loop().time
        patience: float = TIMER_SECONDS
        for _ in range(CHAINED_REQUESTS):
            until = clock() + patience
            while not has_grown and clock() < until and await self._is_hesitating():
                await pause(POLL_MILLISECONDS)
                has_grown = await self._has_grown()
            patience, asked = until - clock(), self._asked()
            while asked & self._activity.in_flight():
                await pause(POLL_MILLISECONDS)
            await pause(POLL_MILLISECONDS)
            has_grown = await self._has_grown() or has_grown
            if has_grown or not (self._asked() or await self._is_hesitating()):
                break
        return has_grown

    def _asked(self) -> frozenset[Request]:
        return self._activity.awaited() - self._earlier

    async def _is_hesitating(self) -> bool:
        """A request from before the scrolling may never end, so it gets only a timer's patience."""
        if self._earlier & self._activity.awaited():
            return True
        return bool(await self._page.evaluate(f"{REACTIONS}?.isPending()"))

    async def _has_grown(self) -> bool:
        before = self._largest
        self._largest = list(map(max, before, await self._page.evaluate(_SIZE, self._memory)))
        return self._largest != before


def _has_lost_rows(before: str, after: str) -> bool:
    texts = set(_TEXT.findall(before))
    return len(texts.difference(_TEXT.findall(after))) >= max(FEWEST_LOST_TEXTS, len(texts) // 4)
