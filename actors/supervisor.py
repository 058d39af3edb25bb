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
from chaser_trio.actors.writer import ItemSink
from chaser_trio.config import CrawlConfig
from chaser_trio.errors import CrawlIsOver
from chaser_trio.net.browser.pool import BrowserPool
from chaser_trio.net.network import Network
from chaser_trio.net.proxy_check import working_proxies
from chaser_trio.pipeline.pipeline import Pipeline
from chaser_trio.policy.cookies import Cookie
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
class Components:
    """The user's objects that take part in a crawl."""

    drivers: Sequence[Driver]
    pipeline: Pipeline
    actors: Actors
    on_stats: Callable[[Stats], Any] | None
    transport: Any
    browser: BrowserPool | None


class Supervisor:
    """One crawl's channels. `run` must be awaited, once, in a task of its own, to close them."""

    def __init__(self, config: CrawlConfig, components: Components, sink: ItemSink) -> None:
        self.config, self.components, self._sink = config, components, sink
        self._ends = ExitStack()
        self.frontier, self._inbox = self._channel()
        self._pages, self._to_parse = self._channel()
        self._parsed, self._to_write = self._channel()
        self._events, self._to_count = self._channel()
        self.board = Scoreboard(
            config.clock,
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
        sender, receiver = anyio.create_memory_object_stream[Any](self.components.actors.capacity)
        return self._ends.enter_context(sender), self._ends.enter_context(receiver)

    async def run(self, started: Callable[[], None]) -> None:
        store = _store_for(self.config)
        with self._ends:
            self._ends.callback(self._stop_answering)
            async with store.open(self._wake_up) as saved:
                only_copy = not (self.components.pipeline.stores or saved.worker)
                self._sink = attrs.evolve(self._sink, hold_collected=only_copy)
                await self._run_actors(store, saved, started)
                if only_copy and self.collected:  # last of all: nothing can now keep them back
                    await store.commit(Progress(release=len(self.collected), last=True))

    async def _run_actors(
        self, store: FrontierStore, saved: Saved, started: Callable[[], None]
    ) -> None:
        config, components = self.config, self.components
        network = Network(
            config.settings, transport=components.transport, browser=components.browser
        )
        async with network:
            proxies = await _proxies(config, network)
            async with (
                opened_stages(components.pipeline, saved),
                opened_trappers(components.drivers) as drivers,
                nursery() as tree,
            ):
                trappers = tuple(driver.config(config.settings) for driver in drivers)
                self.config = config = attrs.evolve(config, trappers=trappers)
                self.components = attrs.evolve(components, drivers=drivers)
                config.log.info("crawl started", resumed=saved.resumed)
                started()
                tree.start_soon(self._run_frontier, store, saved, proxies, network)
                tree.start_soon(self._run_parser)
                tree.start_soon(self._run_pipeline, saved, self._events.clone())
                tree.start_soon(
                    components.actors.stats, config, self.board, components.on_stats, self._to_count
                )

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

    def _wake_up(self) -> None:
        with suppress(anyio.WouldBlock):  # a full inbox wakes the frontier just as well
            self.frontier.send_nowait(m.WakeUp())

    async def _run_frontier(
        self, store: FrontierStore, saved: Saved, proxies: ProxyRotation | None, network: Network
    ) -> None:
        config, actors = self.config, self.components.actors

        async def fetcher(leases: Receiver[m.Lease], pages: Sender[m.Page]) -> None:
            await actors.fetcher(config, network.transport(), self.frontier, leases, pages)

        self.cookies = await actors.frontier(
            config, store, saved, proxies, fetcher, self._inbox, self._pages, self._events
        )
        self._stop_answering()

    async def _run_parser(self) -> None:
        components = self.components
        keep_responses = any(store.wants_responses for store in components.pipeline.stores)
        with self.parsing:
            await components.actors.parser(
                self.config,
                components.drivers,
                keep_responses,
                self.frontier,
                self._to_parse,
                self._parsed,
            )

    async def _run_pipeline(self, saved: Saved, events: Sender[m.Events]) -> None:
        components, sink = self.components, self._sink
        with events:
            self.collected = await components.actors.pipeline(
                self.config, components.pipeline, saved, sink, self.frontier, self._to_write, events
            )


def _store_for(config: CrawlConfig) -> FrontierStore:
    where = config.settings.frontier_db
    if where and is_shared(where):
        from chaser_trio.state.redis.store import RedisStore

        return RedisStore(config, where)
    return SqliteStore(config, Path(where).expanduser() if where else None)


async def _proxies(config: CrawlConfig, network: Network) -> ProxyRotation | None:
    if config.proxy_pool is None:
        return None
    if config.settings.cache_dir and config.settings.cache_mode == "offline":
        return None
    working = await working_proxies(
        config.proxy_pool, network.transport, timeout=config.settings.timeout
    )
    return ProxyRotation(config.proxy_pool, working)
