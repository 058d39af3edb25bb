"""The parser's side of a request that the user's code waits for."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property, partial
from typing import Never, NoReturn

import anyio
import anyio.lowlevel
from cachetools import LRUCache
from msgspec import Struct, field
from msgspec.structs import replace

from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Address
from chaser_trio.actors.watchdog import Watch
from chaser_trio.config import CrawlConfig
from chaser_trio.errors import CrawlIsOver, FetchFailed
from chaser_trio.frontier import kinds
from chaser_trio.frontier.admission import awaited_request, seed_provenance
from chaser_trio.frontier.keys import identity
from chaser_trio.frontier.queued import QueuedRequest, details_of
from chaser_trio.policy.harm.guard import LinkGuard, guard_for
from chaser_trio.policy.scope import Provenance
from chaser_trio.request import Request
from chaser_trio.response import Response
from chaser_trio.trappers.driver import Driver
from chaser_trio.trappers.waiting import requesting_through

REUSED_BYTES = 16 << 20
BYTES_BESIDE_THE_BODY = 4 << 10


class SharedAnswers:
    """For `reuse`: equal requests share one answer, while it is on its way and afterwards."""

    def __init__(self) -> None:
        self._answers: LRUCache[str, m.Page] = LRUCache(REUSED_BYTES, self._size)
        self._on_their_way: dict[str, _Shared] = {}

    async def ask(self, frontier: Address[m.ToFrontier], question: m.Fetch) -> m.Page | None:
        """Ask the frontier, unless a question with the same `reuse_key` has."""
        if not (key := question.reuse_key):
            return await frontier.ask(question)
        while other := self._on_their_way.get(key):
            await other.ended.wait()
            if other.page:
                return other.page
        if page := self._answers.get(key):
            return page
        own = self._on_their_way[key] = _Shared()
        try:
            own.page = await frontier.ask(question)
            if own.page:
                self._keep(key, own.page)
            return own.page
        finally:
            del self._on_their_way[key]
            own.ended.set()

    def _keep(self, key: str, page: m.Page) -> None:
        """A failure that may pass is not kept, so a later callback tries again."""
        status = page.outcome.status
        is_lasting = page.outcome.state == "skipped" or (status and status < 500 and status != 429)
        if is_lasting and self._size(page) <= REUSED_BYTES:
            self._answers[key] = page

    @staticmethod
    def _size(page: m.Page) -> int:
        return page.size + BYTES_BESIDE_THE_BODY


class _Shared(Struct):
    ended: anyio.Event = field(default_factory=anyio.Event)
    page: m.Page | None = None  # still None afterwards if the one who asked was cancelled


class ParserContext(Struct, frozen=True):
    """What all code that the parser runs for one trapper has in common."""

    config: CrawlConfig
    frontier: Address[m.ToFrontier]
    downloads: Address[Never]  # it takes only questions
    shared: SharedAnswers
    index: int
    driver: Driver


class Requester:
    """Asks the frontier on behalf of one page, or, without one, of `start_requests`."""

    kind = kinds.FETCH

    def __init__(
        self, context: ParserContext, page: m.Page | None = None, watch: Watch | None = None
    ) -> None:
        self._context, self._page, self._watch = context, page, watch
        # Not a method of its own: that cycle would keep the page until a garbage collection.
        self.urljoin: Callable[[str], str] = partial(_urljoin, context, page)
        self._scope: anyio.CancelScope | None = None
        self.was_stopped = False
        # Of the page and all that it has fetched. What came with its request may be new.
        is_alone = page and not (page.request.meta or page.request.cb_kwargs)
        self.unchanged_since = _unchanged_since(page) if page and is_alone else None

    @cached_property
    def guard(self) -> LinkGuard | None:
        """Judges the page's links, if it was fetched with credentials."""
        if not (page := self._page):
            return None
        scope = self._context.config.trappers[self._context.index].scope
        provenance = page.queued.provenance
        given = bool(scope.has_credentials or provenance.guarded or provenance.authorization)
        return guard_for(
            page.response, has_credentials=given, may_be_logged_in=page.may_be_logged_in
        )

    @contextmanager
    def running(self) -> Iterator[None]:
        """Around code that may wait for requests."""
        with self.stoppable(), requesting_through(self):
            yield

    def stoppable(self) -> anyio.CancelScope:
        """A scope that is cancelled if the crawl stops while its block waits for a request."""
        self._scope = anyio.CancelScope()
        return self._scope

    async def fetch(self, request: Request, *, reuse: bool = False) -> Response:
        """Raises `FetchFailed` for what an errback would get."""
        context = self._context
        request = request.replace(callback=None, errback=None)
        request = context.driver.named(request, context.config.settings)
        with self._waiting():
            page = await self._ask(request, self._reuse_key(request) if reuse else "")
        self._depend_on(_unchanged_since(page))
        if page.outcome.state != "done" or not page.response:
            raise FetchFailed(page.failure())
        is_anothers = reuse and page.response.meta != request.meta
        return page.response.replace(request=request) if is_anothers else page.response

    def _depend_on(self, since: float | None) -> None:
        self.unchanged_since = since and self.unchanged_since and max(since, self.unchanged_since)

    def _reuse_key(self, request: Request) -> str:
        key = identity(request, self._context.index, self._context.config.settings.render)
        return f"{key} {details_of(request.replace(meta=None))}"

    async def _ask(self, request: Request, reuse_key: str = "") -> m.Page:
        context, question = self._context, m.Fetch(self._queued(request, self.kind), reuse_key)
        return await context.shared.ask(context.frontier, question) or await self._stop()

    def _queued(self, request: Request, kind: kinds.Kind) -> QueuedRequest:
        parent = self._page.queued if self._page else None
        provenance = self._provenance(request, parent)
        return awaited_request(self._context.config, request, kind, provenance, parent)

    async def _stop(self) -> NoReturn:
        self.was_stopped = True
        if self._scope:
            self._scope.cancel()
            await anyio.lowlevel.checkpoint()
        raise CrawlIsOver  # in code that no scope reaches, such as an asyncio task

    def _provenance(self, request: Request, parent: QueuedRequest | None) -> Provenance:
        if parent:
            return replace(parent.provenance, followed=False, guarded=False)
        driver = self._context.driver
        provenance = seed_provenance(request, self._context.index, trusted=driver.trusts_seeds)
        if start := driver.first_start_url:  # credentials in the settings are for its origin
            return replace(provenance, seed=start, authorization=None)
        return provenance

    def _waiting(self) -> AbstractContextManager[None]:
        return self._watch.excused() if self._watch else nullcontext()


def _unchanged_since(page: m.Page) -> float | None:
    return page.response.unchanged_since if page.response else None


def _urljoin(context: ParserContext, page: m.Page | None, reference: str) -> str:
    if page and page.response:
        return page.response.urljoin(reference)
    base = page.queued.url if page else context.driver.first_start_url
    return Response(url=base).urljoin(reference) if base else reference
