"""The nursery tree: makes the channels, opens what the actors own, and runs the five of them.

    frontier -> fetchers -> parser -> pipeline -> frontier;  frontier and pipeline -> stats

Each actor closes the ends that it sends on, so the ring shuts down in order. An error in any of
them cancels the tree and comes out as it is.
"""

from collections.abc import Callable, Coroutine, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, TypeVar

import anyio
import attrs

from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Answer, Receiver, Sender
from chaser_trio.actors.fetcher import run_fetcher
from chaser_trio.actors.frontier import run_frontier
from chaser_trio.actors.parser import opened_trappers, run_parser
from chaser_trio.actors.pipeline import opened_stages, run_pipeline
from chaser_trio.actors.stats import Scoreboard, run_stats
from chaser_trio.actors.tail import Handover
from chaser_trio.errors import CrawlIsOver
from chaser_trio.net.browser.pool import BrowserPool
from chaser_trio.net.network import Network
from chaser_trio.net.proxy_check import working_proxies
from chaser_trio.pipeline.pipeline import Pipeline
from chaser_trio.policy.cookies import Cookie
from chaser_trio.policy.plan import Plan
from chaser_trio.policy.proxy_rotation import ProxyRotation
from chaser_trio.runtime import nursery
from chaser_trio.state.sqlite.store import SqliteStore
from chaser_trio.state.store import FrontierStore, Progress, Saved, is_shared
from chaser_trio.stats import Stats
from chaser_trio.trappers.driver import Driver

T = TypeVar("T")
Actor = Callable[..., Coroutine[Any, Any, Any]]


@attrs.frozen(kw_only=True)
class Actors:
    """The five actors, any of which a test may replace, and the size of their channels."""

    frontier: Actor = run_frontier
    fetcher: Actor = run_fetcher
    parser: Actor = run_parser
    pipeline: Actor = run_pipeline
    stats: Actor = run_stats
    capacity: int = 64


@attrs.frozen(kw_only=True)
class Cast:
    """The user's objects that take part in a crawl."""

    drivers: Sequence[Driver]
    pipeline: Pipeline
    actors: Actors
    on_stats: Callable[[Stats], Any] | None
    transport: Any
    browser: BrowserPool | None


class Ring:
    """One crawl's channels. `run` must be awaited, once, in a task of its own, to close them."""

    def __init__(self, plan: Plan, cast: Cast, handover: Handover) -> None:
        self.plan, self.cast, self._handover = plan, cast, handover
        self._ends = ExitStack()
        self.frontier, self._inbox = self._channel()
        self._pages, self._to_parse = self._channel()
        self._parsed, self._to_write = self._channel()
        self._events, self._to_count = self._channel()
        self.board = Scoreboard(
            plan.clock,
            {
                "frontier": self._inbox,
                "parser": self._to_parse,
                "pipeline": self._to_write,
                "stats": self._to_count,
            },
        )
        self.parsing = anyio.CancelScope()
        self.collected: Sequence[Any] = []
        self.cookies: list[Cookie] = []
        self._unanswered: set[Answer[Any]] | None = set()

    def _channel(self) -> tuple[Sender[Any], Receiver[Any]]:
        sender, receiver = anyio.create_memory_object_stream[Any](self.cast.actors.capacity)
        return self._ends.enter_context(sender), self._ends.enter_context(receiver)

    async def run(self, started: Callable[[], None]) -> None:
        store = _store_for(self.plan)
        with self._ends:
            self._ends.callback(self._stop_answering)
            async with store.open(self._nudge) as saved:
                only_copy = not (self.cast.pipeline.stores or saved.worker)
                self._handover = attrs.evolve(self._handover, hold_collected=only_copy)
                await self._run_actors(store, saved, started)
                if only_copy and self.collected:  # last of all: nothing can now keep them back
                    await store.commit(Progress(release=len(self.collected), last=True))

    async def _run_actors(
        self, store: FrontierStore, saved: Saved, started: Callable[[], None]
    ) -> None:
        plan, cast = self.plan, self.cast
        network = Network(plan.settings, transport=cast.transport, browser=cast.browser)
        async with network:
            proxies = await _proxies(plan, network)
            async with (
                opened_stages(cast.pipeline, saved),
                opened_trappers(cast.drivers) as drivers,
                nursery() as tree,
            ):
                briefs = tuple(driver.brief(plan.settings) for driver in drivers)
                self.plan = plan = attrs.evolve(plan, briefs=briefs)
                self.cast = attrs.evolve(cast, drivers=drivers)
                plan.log.info("crawl started", resumed=saved.resumed)
                started()
                tree.start_soon(self._run_frontier, store, saved, proxies, network)
                tree.start_soon(self._run_parser)
                tree.start_soon(self._run_pipeline, saved, self._events.clone())
                tree.start_soon(cast.actors.stats, plan, self.board, cast.on_stats, self._to_count)

    async def ask(self, question: m.Question[T]) -> T:
        """Ask the frontier from outside the ring. Raises `CrawlIsOver` once it cannot answer."""
        if self._unanswered is None:
            raise CrawlIsOver
        self._unanswered.add(question.answer)
        try:
            return await m.ask(self.frontier, question)
        except (anyio.ClosedResourceError, anyio.BrokenResourceError):
            raise CrawlIsOver from None
        finally:
            if self._unanswered:
                self._unanswered.remove(question.answer)

    def _stop_answering(self) -> None:
        for answer in self._unanswered or ():
            answer.abandon()
        self._unanswered = None

    def _nudge(self) -> None:
        with suppress(anyio.WouldBlock):  # a full inbox wakes the frontier just as well
            self.frontier.send_nowait(m.Nudge())

    async def _run_frontier(
        self, store: FrontierStore, saved: Saved, proxies: ProxyRotation | None, network: Network
    ) -> None:
        plan, actors = self.plan, self.cast.actors

        async def fetcher(leases: Receiver[m.Lease], pages: Sender[m.Page]) -> None:
            await actors.fetcher(plan, network.transport(), self.frontier, leases, pages)

        self.cookies = await actors.frontier(
            plan, store, saved, proxies, fetcher, self._inbox, self._pages, self._events
        )
        self._stop_answering()

    async def _run_parser(self) -> None:
        cast = self.cast
        keep_responses = any(store.wants_responses for store in cast.pipeline.stores)
        with self.parsing:
            await cast.actors.parser(
                self.plan,
                cast.drivers,
                keep_responses,
                self.frontier,
                self._to_parse,
                self._parsed,
            )

    async def _run_pipeline(self, saved: Saved, events: Sender[m.Events]) -> None:
        cast, handover = self.cast, self._handover
        with events:
            self.collected = await cast.actors.pipeline(
                self.plan, cast.pipeline, saved, handover, self.frontier, self._to_write, events
            )


def _store_for(plan: Plan) -> FrontierStore:
    where = plan.settings.frontier_db
    if where and is_shared(where):
        from chaser_trio.state.redis.store import RedisStore

        return RedisStore(plan, where)
    return SqliteStore(plan, Path(where).expanduser() if where else None)


async def _proxies(plan: Plan, network: Network) -> ProxyRotation | None:
    if plan.proxy_pool is None:
        return None
    if plan.settings.cache_dir and plan.settings.cache_mode == "offline":
        return None
    working = await working_proxies(
        plan.proxy_pool, network.transport, timeout=plan.settings.timeout
    )
    return ProxyRotation(plan.proxy_pool, working)
