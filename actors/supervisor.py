"""The nursery tree: makes the channels, opens what the actors own, and runs the six of them.

    frontier <-> fetchers;  frontier -> parser -> pipeline -> frontier
    parser -> downloads -> frontier;  frontier, pipeline and downloads -> stats

Each actor closes the ends that it sends on, so they shut down in that order. An error in any
cancels the tree and comes out as it is. Only the supervisor cancels an actor.
"""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Never, TypeVar

import anyio
import attrs
from msgspec import Struct
from msgspec.structs import replace

from chaser_trio import totals
from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Inbox, Latest, Receiver, Sender
from chaser_trio.actors.downloads.loop import run_downloads, sweep
from chaser_trio.actors.fetcher.loop import run_fetcher
from chaser_trio.actors.fetcher.rendering import AutoRendering
from chaser_trio.actors.frontier.loop import run_frontier
from chaser_trio.actors.parser.loop import opened_trappers, run_parser
from chaser_trio.actors.pipeline.loop import run_pipeline
from chaser_trio.actors.pipeline.outlet import ItemSink
from chaser_trio.actors.pipeline.stages import end_run, opened_stages
from chaser_trio.actors.stats import Counters, run_stats
from chaser_trio.config import Bounds, CrawlConfig
from chaser_trio.diagnosis import has_result
from chaser_trio.errors import CrawlIsOver
from chaser_trio.items.kinds import ItemLike
from chaser_trio.net.browser.pool import BrowserPool
from chaser_trio.net.network import Network
from chaser_trio.net.sockets.descriptors import socket_limit
from chaser_trio.passes.store import PassStore, enter_pass
from chaser_trio.pipeline.pipeline import Pipeline
from chaser_trio.policy.cookies import Cookie
from chaser_trio.policy.proxy_rotation import ProxyRotation
from chaser_trio.runtime.tasks import nursery, virtual_time
from chaser_trio.state.sqlite.store import SqliteStore
from chaser_trio.state.store import FrontierStore, Progress, Saved, SharedStore, is_shared
from chaser_trio.stats import Stats
from chaser_trio.trappers.driver import Driver
from chaser_trio.trappers.extensions import UserTransport

if TYPE_CHECKING:
    from chaser_trio.actors.parser.processes.pool import ParserPool
    from chaser_trio.actors.pipeline.parts import PartKeeper

T = TypeVar("T")


@attrs.frozen(kw_only=True)
class Actors:
    """The six actors, any of which a test may replace, and the sizes of their buffers."""

    frontier: Callable[..., Awaitable[list[Cookie]]] = run_frontier
    fetcher: Callable[..., Awaitable[None]] = run_fetcher
    parser: Callable[..., Awaitable[None]] = run_parser
    pipeline: Callable[..., Awaitable[Sequence[ItemLike]]] = run_pipeline
    downloads: Callable[..., Awaitable[None]] = run_downloads
    stats: Callable[..., Awaitable[None]] = run_stats
    capacity: int = 64
    bounds: Bounds = Bounds()


class Components(Struct, frozen=True, kw_only=True):
    """The user's objects that take part in a crawl."""

    drivers: Sequence[Driver]
    pipeline: Pipeline
    actors: Actors
    on_stats: Callable[[Stats], object] | None
    transport: UserTransport | None
    browser: BrowserPool | None


class Supervisor:
    """One crawl's channels. `run` must be awaited, once, in a task of its own, to close them."""

    def __init__(self, config: CrawlConfig, components: Components, sink: ItemSink) -> None:
        actors = self._actors = components.actors
        self.config = replace(config, bounds=actors.bounds).within(socket_limit())
        self.components, self._sink = components, sink
        self._ends = ExitStack()
        self._inbox: Inbox[m.ToFrontier] = Inbox(actors.capacity)
        self._ends.callback(self._inbox.close)
        self.frontier = self._inbox.address
        self._downloads: Inbox[Never] = Inbox(actors.capacity)
        self._ends.callback(self._downloads.close)
        # The frontier's outbox: it holds all the pages that its budget allows.
        self._pages, self._to_parse = self._channel(m.Page, self.config.pages_ahead)
        self._parsed, self._to_write = self._channel(m.Parsed, actors.capacity)
        self._events, self._to_count = self._channel(list[m.Event], actors.capacity)
        self._counters = Latest(Counters(started=config.clock()))
        self._parsing = anyio.CancelScope()
        self._pool: ParserPool | None = None
        self.collected: Sequence[ItemLike] = []
        self.cookies: list[Cookie] = []
        self.gives_verdict = True  # if not, the next run answers for the errors of this one

    def _channel(self, _kind: type[T], capacity: int) -> tuple[Sender[T], Receiver[T]]:
        sender, receiver = anyio.create_memory_object_stream[T](capacity)
        return self._ends.enter_context(sender), self._ends.enter_context(receiver)

    def stats(self) -> Stats:
        """The latest that the stats actor has published. Any thread may call this."""
        return self._counters.value.snapshot(self.config.clock())

    def pass_totals(self) -> totals.Totals:
        """Those of all runs and workers; none if `stats` says it all. Any thread may call this."""
        return self._counters.value.totals

    async def run(self, started: Callable[[], None]) -> None:
        """Crawl to the end. `started` is called once nothing can refuse the crawl any more."""
        try:
            with self._ends:
                self._pool = _pool_for(self.config, self.components.drivers)
                await self._run_with_store(_store_for(self.config), started)
        except BaseException as error:
            ended = (self.config.clock(), "error" if isinstance(error, Exception) else "cancelled")
            self._counters.value = replace(self._counters.value, ended=ended)
            raise
        finally:
            self.config.log.info("crawl ended", reason=self.stats().finish_reason)

    async def abandon(self) -> None:
        """Drop the fetches and callbacks under way. The pipeline still commits what it has."""
        with suppress(CrawlIsOver):
            await self.frontier.send(m.EndCrawl(abandon_fetches=True))
        self._parsing.cancel()

    def _wake_frontier(self) -> None:
        self._inbox.offer(m.WakeUp())  # a full inbox wakes it just as well

    async def _run_with_store(self, store: FrontierStore, started: Callable[[], None]) -> None:
        async with store.open(self._wake_frontier) as saved:
            only_copy = not (self.components.pipeline.keeps_results or saved.worker)
            self._sink = replace(self._sink, hold_collected=only_copy)
            self.config = enter_pass(self.config, self.components.pipeline, saved)
            await self._run_actors(store, saved, started)
            if self.gives_verdict and (told := totals.told(self.stats().finish_reason)):
                await store.forget_totals(told)
            if saved.path:  # last of all, when nothing else can keep the collected items back
                release = len(self.collected) if only_copy else 0
                await store.commit(Progress(release=release, last=True, closed=True))

    async def _run_actors(
        self, store: FrontierStore, saved: Saved, started: Callable[[], None]
    ) -> None:
        settings, given = self.config.settings, self.components
        network = Network(settings, transport=given.transport, browser=given.browser)
        keeper = _keeper_for(store, given.pipeline, saved)
        async with network:
            proxies = await _proxies(self.config, network)
            async with (
                self._pool.opened() if self._pool else nullcontext(),
                opened_stages(given.pipeline, saved),
            ):
                if keeper:
                    await keeper.before_run()
                await self._run_tree(store, saved, proxies, network, started)
                stats, compares = self.stats(), self.config.compares
                whole = totals.over_the_pass(stats, self.pass_totals())
                succeeded = all(has_result(each, compares=compares) for each in (stats, whole))
                await end_run(given.pipeline, succeeded=succeeded)
        if keeper:
            await keeper.after_run(succeeded=succeeded)

    async def _run_tree(
        self,
        store: FrontierStore,
        saved: Saved,
        proxies: ProxyRotation | None,
        network: Network,
        started: Callable[[], None],
    ) -> None:
        settings, given = self.config.settings, self.components
        async with opened_trappers(given.drivers) as drivers:
            self.config = self.config.started([driver.config(settings) for driver in drivers])
            self.components = replace(given, drivers=drivers)
            self.config.log.info("crawl started", resumed=saved.resumed)
            started()
            try:
                async with nursery() as tree:
                    tree.start_soon(self._run_frontier, store, saved, proxies, network)
                    tree.start_soon(self._run_parser)
                    tree.start_soon(self._run_pipeline, saved, self._events.clone())
                    tree.start_soon(self._run_downloads, saved, self._events.clone())
                    tree.start_soon(self._run_stats)
            finally:
                await sweep(self.config, saved, self.stats().finish_reason)

    async def _run_frontier(
        self, store: FrontierStore, saved: Saved, proxies: ProxyRotation | None, network: Network
    ) -> None:
        config, actors = self.config, self._actors
        rendering = AutoRendering(config)

        async def fetcher(leases: Receiver[m.Lease | m.Recall]) -> None:
            await actors.fetcher(config, network.transport(), rendering, self.frontier, leases)

        self.cookies = await actors.frontier(
            config, store, saved, proxies, fetcher, self._inbox, self._pages, self._events
        )
        self._inbox.close()
        self._downloads.close()

    async def _run_parser(self) -> None:
        drivers, stores = self.components.drivers, self.components.pipeline.stores
        keep_responses = any(store.wants_responses for store in stores)
        parser = self._actors.parser
        if self._pool:
            parser = partial(parser, pool=self._pool)
        addresses = self.frontier, self._downloads.address
        with self._parsing:
            await parser(
                self.config, drivers, keep_responses, *addresses, self._to_parse, self._parsed
            )

    async def _run_pipeline(self, saved: Saved, events: Sender[m.Events]) -> None:
        pipeline, sink = self.components.pipeline, self._sink
        with events:
            self.collected = await self._actors.pipeline(
                self.config, pipeline, saved, sink, self.frontier, self._to_write, events
            )

    async def _run_downloads(self, saved: Saved, events: Sender[m.Events]) -> None:
        with events:
            await self._actors.downloads(self.config, saved, self.frontier, self._downloads, events)

    async def _run_stats(self) -> None:
        await self._actors.stats(
            self.config, self._counters, self._fill_levels, self.components.on_stats, self._to_count
        )

    def _fill_levels(self) -> dict[str, float]:
        channels = {
            "frontier": self._inbox.channel.statistics(),
            "parser": self._to_parse.statistics(),
            "pipeline": self._to_write.statistics(),
            "stats": self._to_count.statistics(),
        }
        capacity = self._actors.capacity
        return {
            name: min(1, each.current_buffer_used / capacity) for name, each in channels.items()
        }


def _pool_for(config: CrawlConfig, drivers: Sequence[Driver]) -> "ParserPool | None":
    """A virtual clock would jump while other processes work, so there callbacks run inline."""
    if config.settings.processes == 1 or virtual_time():
        return None
    from chaser_trio.actors.parser.processes.pool import ParserPool

    return ParserPool(config, [driver.trapper for driver in drivers], config.settings.processes)


def _keeper_for(store: FrontierStore, pipeline: Pipeline, saved: Saved) -> "PartKeeper | None":
    if not (isinstance(store, SharedStore) and pipeline.parted()):
        return None
    from chaser_trio.actors.pipeline.parts import PartKeeper

    return PartKeeper(store, pipeline, saved)


def _store_for(config: CrawlConfig) -> FrontierStore:
    where = config.settings.frontier_db
    if where and is_shared(where):
        from chaser_trio.state.redis.store import RedisStore

        return RedisStore(config, where)
    return PassStore(config, Path(where).expanduser()) if where else SqliteStore(config, None)


async def _proxies(config: CrawlConfig, network: Network) -> ProxyRotation | None:
    if config.proxy_pool is None:
        return None
    if config.settings.cache_dir and config.settings.cache_mode == "offline":
        return None
    from chaser_trio.net.proxy_check import working_proxies

    working = await working_proxies(
        config.proxy_pool, network.transport, timeout=config.settings.timeout
    )
    return ProxyRotation(config.proxy_pool, working)
