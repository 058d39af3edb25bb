"""`render="auto"`: a page that may need the browser goes on to it, under the lease that fetched it.

A page is passed over only on evidence: pages like it were rendered without a fault, and gained
nothing. A failure teaches nothing, and one gain settles the matter for good. What a page needs,
and what counts as a gain, is in `policy/rendering.py`.
"""

from collections.abc import Awaitable, Callable
from functools import partial

import anyio
from cachetools import LRUCache
from msgspec import Struct, field
from msgspec.structs import replace

from chaser_trio.actors.fetcher.incoming import Incoming, rendered_note
from chaser_trio.config import CrawlConfig
from chaser_trio.frontier.queued import QueuedRequest
from chaser_trio.net.transport import HttpResponse
from chaser_trio.policy.faults import Fault, FetchError
from chaser_trio.policy.rendering import Need, has_gained, is_ready, need_of
from chaser_trio.response import Response

TRIALS = 2  # renderings that must gain nothing, before pages like them are passed over
LOOK_AGAIN_EVERY = 50  # pages that would be passed over
REMEMBERED_GROUPS = 10_000

# Gives the browser a document, and a test of whether its page is ready.
ToBrowser = Callable[[HttpResponse, Callable[[HttpResponse], bool]], Awaitable[Incoming]]


class _Group(Struct):
    """What rendering has done for pages that are alike."""

    has_gained: bool = False
    in_vain: int = 0  # renderings that gained nothing
    passed_over: int = 0
    under_way: int = 0
    one_ended: anyio.Event = field(default_factory=anyio.Event)

    async def is_worth_rendering(self) -> bool:
        """While the trials are under way, this waits for what they will show."""
        while not self.has_gained and self.in_vain + self.under_way >= TRIALS:
            if self.in_vain >= TRIALS:
                self.passed_over += 1
                return self.passed_over % LOOK_AGAIN_EVERY == 0
            await self.one_ended.wait()
        return True

    async def render(self, need: Need, plain: Incoming, to_browser: ToBrowser) -> Incoming:
        self.under_way += 1
        try:
            incoming = await _rendered(need, plain, to_browser)
            if incoming.response.status < 400 and has_gained(
                need, plain.response, incoming.response
            ):
                self.has_gained = True
            elif incoming.response.ok and not incoming.received.had_errors:
                self.in_vain += 1
            return incoming
        finally:
            self.under_way -= 1
            self.one_ended.set()
            self.one_ended = anyio.Event()


class AutoRendering:
    """One for a crawl, so that its evidence outlives an idle fetcher.

    A group lies within one origin, so no fetcher reads what another host's has written.
    """

    def __init__(self, config: CrawlConfig) -> None:
        self._config = config
        self._groups: LRUCache[Need, _Group] = LRUCache(REMEMBERED_GROUPS)

    async def finish(
        self, queued: QueuedRequest, plain: Incoming, to_browser: ToBrowser
    ) -> Incoming:
        """The page rendered, or as it came. Offline, only a stored rendering can be had."""
        request = plain.response.request
        if self._config.settings.render != "auto" or request.use_browser:
            return plain
        is_crawled = queued.kind.is_page and request.callback is None
        wanted = self._config.trappers[queued.trapper].wanted if is_crawled else ()
        if not (need := need_of(plain.response, wanted)):
            return _with_attempt(plain, note="not rendered: there was no need")
        group = self._groups.setdefault(need, _Group())
        if need.is_route or await group.is_worth_rendering():
            try:
                return await group.render(need, plain, to_browser)
            except FetchError as error:
                if error.fault is not Fault.NOT_CACHED:
                    raise
        note = f"not rendered: {need}, but rendering added nothing to pages like it"
        return _with_attempt(plain, note=note, passed_over=True)


async def _rendered(need: Need, plain: Incoming, to_browser: ToBrowser) -> Incoming:
    """Both steps make one try, of which only the first was the host's."""
    incoming = await to_browser(plain.received, partial(_is_ready, need, plain.response))
    response = incoming.response.replace(elapsed=plain.response.elapsed + incoming.response.elapsed)
    note = rendered_note(incoming.received, since=str(need))
    return _with_attempt(replace(incoming, response=response), took=plain.attempt.took, note=note)


def _is_ready(need: Need, plain: Response, page: HttpResponse) -> bool:
    """It runs in the browser's thread, so it parses a copy of its own."""
    return is_ready(need, plain.replace(), plain.replace(headers=page.headers, body=page.body))


def _with_attempt(incoming: Incoming, **changes: object) -> Incoming:
    return replace(incoming, attempt=replace(incoming.attempt, **changes))
