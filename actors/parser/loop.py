"""The parser: owns the trappers, pulls their seeds, and turns each page into one message.

Whatever a callback does, its page goes on to the pipeline with a named outcome. Only if the crawl
ends first is the page dropped, and then it stays pending.
"""

from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from types import GeneratorType, NoneType
from typing import TYPE_CHECKING, Never

import anyio
import anyio.lowlevel
from pydantic_core import ValidationError

from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Address, Places, Receiver, Sender, drain, send, serve
from chaser_trio.actors.parser.file_requester import FileRequester
from chaser_trio.actors.parser.requester import ParserContext, SharedAnswers
from chaser_trio.actors.parser.results import Results, TooManyResults, not_yet_written
from chaser_trio.actors.parser.stopwatch import Stopwatch
from chaser_trio.actors.watchdog import Watchdog
from chaser_trio.config import CrawlConfig
from chaser_trio.errors import CrawlIsOver, FetchFailed, InvalidRequest, Skip, Stop
from chaser_trio.frontier.admission import queued_request, seed_provenance
from chaser_trio.frontier.budget import SEEDS_PER_MESSAGE
from chaser_trio.frontier.keys import Keys
from chaser_trio.frontier.queued import QueuedRequest
from chaser_trio.pipeline.dead_letter import dead_letter
from chaser_trio.policy.claims import Claim
from chaser_trio.policy.outcome import CALLBACK_ERROR, Outcome, describe
from chaser_trio.policy.rendering import with_shell_noted
from chaser_trio.request import Request
from chaser_trio.runtime.tasks import (
    call,
    cleanup_scope,
    first_cause,
    is_failing_exit,
    no_stray_cancellation,
    nursery,
)
from chaser_trio.trappers.callbacks import Follow, PageContext, feed
from chaser_trio.trappers.driver import Driver, driver_for
from chaser_trio.trappers.trapper import Trapper
from chaser_trio.trappers.waiting import requesting_through

if TYPE_CHECKING:
    from chaser_trio.actors.parser.processes.pool import ParserPool

_CANNOT_WAIT = (GeneratorType, dict, list, NoneType)  # so they are spared a cancel scope


@asynccontextmanager
async def opened_trappers(drivers: Sequence[Driver]) -> AsyncIterator[list[Driver]]:
    """Open the trappers, and give new drivers, which have read what `open` has set."""
    async with AsyncExitStack() as stack:
        for driver in drivers:
            await call(driver.trapper.open)
            stack.push_async_callback(_close, driver.trapper)
        yield [driver_for(driver.trapper) for driver in drivers]


async def _close(trapper: Trapper) -> None:
    with cleanup_scope():
        await call(trapper.close)


class Parser:
    """Runs callbacks in this process, which may be the main one or a parser process."""

    def __init__(
        self,
        config: CrawlConfig,
        drivers: Sequence[Driver],
        frontier: Address[m.ToFrontier],
        downloads: Address[Never],
        *,
        keep_responses: bool,
        places: int | None = None,
    ) -> None:
        self.config, self.frontier, self.keep_responses = config, frontier, keep_responses
        self.downloads, self.watchdog, self.shared = downloads, Watchdog(config), SharedAnswers()
        self.places = Places(places or config.settings.concurrency)
        self.contexts = [
            ParserContext(config, frontier, downloads, self.shared, *each)
            for each in enumerate(drivers)
        ]

    async def parse(self, page: m.Page) -> m.Parsed | None:
        """None if the crawl ends first."""
        if self.watchdog.time_is_up:
            return None
        context = self.contexts[page.queued.trapper]
        with self.watchdog.watch("callback", page.queued.url) as watch:
            requester = FileRequester(context, page, watch, self.places)
            with requesting_through(requester):
                result = await _Parse(context, page, requester).run(self.keep_responses)
        return None if watch.was_ended or requester.was_stopped else result


async def run_parser(
    config: CrawlConfig,
    drivers: Sequence[Driver],
    keep_responses: bool,
    frontier: Address[m.ToFrontier],
    downloads: Address[Never],
    pages: Receiver[m.Page],
    parsed: Sender[m.Parsed],
    pool: "ParserPool | None" = None,
) -> None:
    """End, and close `parsed`, once `pages` is closed. With a `pool`, callbacks run there."""
    places = pool.capacity if pool else None
    parser = Parser(
        config, drivers, frontier, downloads, keep_responses=keep_responses, places=places
    )

    async def parse(page: m.Page) -> None:
        if result := await (pool or parser).parse(page):
            await send(parsed, result)

    with parsed:
        async with nursery() as background:
            background.start_soon(feed_seeds, parser.contexts, frontier)
            for context in parser.contexts:
                if session := config.trappers[context.index].session:
                    from chaser_trio.actors.parser.login import keep_logged_in

                    background.start_soon(keep_logged_in, context, session)
            background.start_soon(parser.watchdog.warn_of_slow_calls)
            if pool:
                background.start_soon(pool.run, parser)
            await serve(pages, parse, parser.places)
            background.cancel_scope.cancel()


async def feed_seeds(contexts: Sequence[ParserContext], frontier: Address[m.ToFrontier]) -> None:
    """Send seeds in batches, yet never hold one back while a generator waits for its next."""

    async def pull(context: ParserContext, seeds: Sender[QueuedRequest]) -> None:
        config, index, driver, keys = context.config, context.index, context.driver, Keys("seed")

        async def accept(seed: object) -> None:
            await send(seeds, queued_seed(config, index, driver, keys, seed))

        requester = FileRequester(context)
        with seeds:
            is_cut_short = False
            try:
                with requester.running(), no_stray_cancellation():
                    await feed(driver.trapper.start_requests(), accept)
            except* Stop as stops:
                await _stop(config, frontier, first_cause(stops))
                is_cut_short = True
            if is_cut_short or requester.was_stopped:
                await anyio.sleep_forever()  # not all seeds are in

    sender, seeds = anyio.create_memory_object_stream[QueuedRequest](SEEDS_PER_MESSAGE)
    with seeds:
        async with nursery() as group:
            with sender:
                for context in contexts:
                    group.start_soon(pull, context, sender.clone())
            async for first in seeds:
                await frontier.ask(m.Seeds([first, *drain(seeds)]))
    await frontier.send(m.Seeded())


async def _stop(
    config: CrawlConfig, frontier: Address[m.ToFrontier], stop: BaseException, **where: str
) -> None:
    config.log.warning("the trapper stopped the crawl", reason=str(stop), **where)
    await frontier.send(m.EndCrawl())


def queued_seed(
    config: CrawlConfig, index: int, driver: Driver, keys: Keys, seed: object
) -> QueuedRequest:
    """A seed of the trapper with this index. Raises `InvalidRequest` if it is none."""
    if not isinstance(seed, Request | str):
        raise InvalidRequest(f"a seed is a URL or a Request, not a {type(seed).__name__}")
    request = driver.named(driver.seed(seed) if isinstance(seed, str) else seed, config.settings)
    provenance = seed_provenance(request, index, trusted=driver.trusts_seeds)
    return queued_request(config, request, keys, provenance)


class _Parse:
    def __init__(self, context: ParserContext, page: m.Page, requester: FileRequester) -> None:
        self._config, self._driver, self._requester = context.config, context.driver, requester
        self._frontier, self._page, self._queued = context.frontier, page, page.queued
        self._results = Results(context, page, requester)
        self._skipped: Counter[str] = Counter()
        self._identity: Sequence[str] = ()
        self._is_repeat = False

    async def run(self, keep_response: bool) -> m.Parsed:
        page, queued, outcome = self._page, self._queued, self._page.outcome
        letters, stopwatch = [], Stopwatch()
        try:
            with no_stray_cancellation():
                await stopwatch.run(self._run_callback())
            if self._config.settings.render == "asked" and page.response:
                wanted = self._config.trappers[queued.trapper].wanted
                outcome = with_shell_noted(outcome, page.response, wanted, self._results.items)
        except (Exception, SystemExit) as raised:
            if is_failing_exit(error := first_cause(raised)):
                raise
            if isinstance(error, Stop):
                await _stop(self._config, self._frontier, error, url=queued.url)
                if outcome.state == "done":  # what the page holds besides is unknown
                    outcome = Outcome("skipped", "stopped", outcome.status, is_users_skip=True)
            elif not self._requester.was_stopped:
                outcome = self._outcome_of(error)
            if isinstance(error, ValidationError):
                letters.append(dead_letter(queued.url, "validation", error))
        if page.response and page.response.left_out:
            self._skipped.update(page.response.left_out)
        if page.response and not keep_response:
            page.response._parsed.release()  # the page may yet wait long for the pipeline
        items = self._results.items
        if queued.state.written or outcome.state == "failed":
            items, written = not_yet_written(items, queued.state.written)
            queued = queued.after(written=written)
        owner = self._queued.owner
        response = page.response if keep_response and outcome.state == "done" else None
        return m.Parsed(
            m.Batch(
                url=queued.url,
                owner=owner,
                items=() if self._is_repeat else items,
                repeats=items if self._is_repeat else (),
                dead_letters=letters,
                response=response,
            ),
            m.PageDone(
                queued=queued,
                owner=owner,
                outcome=outcome,
                found=self._results.found,
                size=page.size,
                seconds=stopwatch.seconds,
                skipped=self._skipped,
                misses=page.response._parsed.misses if page.response else {},
                is_scroll_cut=bool(page.response and page.response.scroll_cut),
                unchanged_since=self._requester.unchanged_since
                if outcome.state == "done"
                else None,
                identity=self._identity,
            ),
        )

    def _outcome_of(self, error: BaseException) -> Outcome:
        log, url, status = self._config.log, self._queued.url, self._page.outcome.status
        match error:
            case Skip():
                return Outcome.of_error(error, status)
            case FetchFailed(failure=failure):
                log.info("failed", url=url, reason=failure.reason, detail=str(error))
                return Outcome("failed", failure.reason, status, str(error))
            case TooManyResults():
                log.warning("a callback was cut short", url=url, cause=str(error))
                return Outcome("failed", "too many results", status, str(error))
        log.error(CALLBACK_ERROR, url=url, exc_info=error)
        return Outcome("failed", CALLBACK_ERROR, status, describe(error))

    async def _run_callback(self) -> None:
        page, outcome = self._page, self._page.outcome
        if outcome.state == "done" and page.response:
            self._config.log.debug("page", url=page.response.url, status=outcome.status)
            await self._driver.handle(page.response, self._context())
            return
        self._log_failure()
        await self._driver.fail(page.failure(), self._context())

    def _log_failure(self) -> None:
        log, url, outcome = self._config.log, self._queued.url, self._page.outcome
        if outcome.reason == CALLBACK_ERROR:
            log.error(CALLBACK_ERROR, url=url, exc_info=self._page.error)
        else:
            log.info(outcome.state, url=url, reason=outcome.reason, detail=outcome.detail)

    def _context(self) -> PageContext:
        config = self._config
        agent = config.robots_agent(self._queued.host) if config.settings.obey_robots else None
        scope = config.trappers[self._queued.trapper].scope
        return PageContext(
            self._queued,
            scope,
            agent,
            self._emit,
            self._claim,
            config.log,
            self._skipped,
            guard=lambda: self._requester.guard,
            waiting=self._requester.standing_aside,
            identify=self._identify,
        )

    def _identify(self, identity: Sequence[str], is_repeat: bool) -> None:
        self._identity, self._is_repeat = identity, is_repeat

    async def _emit(self, results: object) -> None:
        if isinstance(results, Follow):
            await self._results.accept(results)
        elif isinstance(results, _CANNOT_WAIT):
            await feed(results, self._results.accept)
        else:
            with self._requester.stoppable():
                await feed(results, self._results.accept)
            if self._requester.was_stopped:
                raise CrawlIsOver

    async def _claim(self, claims: Sequence[Claim]) -> list[list[str]]:
        return await self._frontier.ask(m.Claims(self._queued.owner, claims))
