"""The entry point: checks what the user gave, and starts crawls with it."""

import sys
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, Literal, Protocol, TypeVar, Unpack

import anyio
from anyio.abc import TaskGroup, TaskStatus

from chaser_trio import diagnosis
from chaser_trio.actors.supervisor import Actors, Components
from chaser_trio.config import CrawlConfig, checked_hooks
from chaser_trio.crawl import Crawl
from chaser_trio.errors import SettingsError
from chaser_trio.net.browser.pool import BrowserPool
from chaser_trio.passes.store import comparing
from chaser_trio.pipeline.pipeline import as_pipeline, joined
from chaser_trio.policy.retry import RetryPolicy
from chaser_trio.runtime.tasks import nursery
from chaser_trio.settings import fields as configuration
from chaser_trio.settings.fields import Settings
from chaser_trio.state.store import is_shared
from chaser_trio.stats import Stats
from chaser_trio.trappers.driver import driver_for
from chaser_trio.trappers.extensions import Hook, SettingsWithPool, Stages, UserTransport
from chaser_trio.trappers.ignored import ignored_attributes
from chaser_trio.trappers.trapper import Trapper

T = TypeVar("T")


class Metrics(Protocol):
    """What an engine needs of `ChaserMetrics`."""

    def watch(self, job: str, read: Callable[[], Stats]) -> None:
        """Called as each crawl starts, with a function that gives its latest stats."""


class Engine:
    """Runs any number of crawls, on Trio or asyncio.

    Items pass through `pipeline`, and requests and responses through `hooks`. `retry` replaces the
    default `RetryPolicy`. `on_stats` is called every `stats_interval` seconds and at the end, and
    `metrics` gets each crawl's stats. `transport` replaces the network, and `actors` parts of the
    engine. All other keyword arguments are settings.
    """

    def __init__(
        self,
        *,
        pipeline: Stages | None = None,
        hooks: Iterable[Hook] = (),
        retry: RetryPolicy | None = None,
        on_stats: Callable[[Stats], object] | None = None,
        metrics: Metrics | None = None,
        transport: UserTransport | None = None,
        actors: Actors | None = None,
        **settings: Unpack[SettingsWithPool],
    ) -> None:
        self._browser = _pool_in(settings)
        self._settings = _checked(settings, "the arguments")
        self._pipeline = as_pipeline(pipeline)
        self._hooks = checked_hooks(hooks)
        self._retry, self._on_stats, self._metrics = retry, on_stats, metrics
        self._transport, self._actors = transport, actors or Actors()
        self._read_stats: Callable[[], Stats] = Stats

    @property
    def stats(self) -> Stats:
        """The latest snapshot of the crawl that started last."""
        return self._read_stats()

    async def run(self, *trappers: Trapper, collect: bool | None = None) -> list[Any]:
        """Crawl to the end and return the items: none if a `Store` has them, unless `collect`."""
        crawl = self._crawl(trappers, collect=collect, stream=False)
        async with _running(crawl, expects_items=collect is not False):
            pass
        return list(crawl._supervisor.collected)

    def run_sync(
        self,
        *trappers: Trapper,
        collect: bool | None = None,
        backend: Literal["trio", "asyncio"] = "trio",
    ) -> list[Any]:
        """`run`, for a script. Under a running loop, as in a notebook, it uses a thread."""
        run = partial(self.run, *trappers, collect=collect)
        if not _loop_is_running():
            return anyio.run(run, backend=backend)
        from anyio.from_thread import start_blocking_portal

        with start_blocking_portal(backend) as portal:
            return portal.call(run)

    @asynccontextmanager
    async def open(self, *trappers: Trapper, stream: bool = True) -> AsyncIterator[Crawl]:
        """Crawl while the block runs. Without `stream`, items are not offered to `async for`."""
        crawl = self._crawl(trappers, collect=False, stream=stream)
        async with _running(crawl, expects_items=False) as group:
            yield crawl
            await crawl._leave()
            group.cancel_scope.cancel()

    async def spawn(
        self, *trappers: Trapper, task_status: TaskStatus[Crawl] = anyio.TASK_STATUS_IGNORED
    ) -> None:
        """Crawl in the background: `await nursery.start(engine.spawn, trapper)` gives the `Crawl`.

        Items wait to be taken with `async for`, unless a `Store` has them and none asks.
        """
        crawl = self._crawl(trappers, collect=False, stream=True)
        async with _running(crawl, expects_items=False):
            task_status.started(crawl)
            if crawl._supervisor.components.pipeline.keeps_results:
                await crawl._let_items_go()

    def _crawl(self, trappers: Sequence[Trapper], *, collect: bool | None, stream: bool) -> Crawl:
        _check_trappers(trappers)
        settings = settings_for(self._settings, trappers)
        drivers = [driver_for(trapper) for trapper in trappers]
        configs = [driver.config(settings) for driver in drivers]
        if settings.frontier_db:
            _check_names(trappers)
        hooks = checked_hooks(_agreed("hooks", [each.hooks for each in trappers]) or ())
        hooks += self._hooks
        config = CrawlConfig.make(settings, configs, hooks, self._retry)
        for trapper in trappers:
            for name, ours in ignored_attributes(trapper).items():
                config.log.warning(
                    "an attribute is ignored", name=f"{trapper.name}.{name}", use=ours
                )
        stages = _agreed("pipeline", [each.pipeline for each in trappers])
        pipeline = joined(as_pipeline(stages), self._pipeline)
        config = comparing(config, pipeline.changes)
        if is_shared(settings.frontier_db or ""):
            pipeline.check_shareable()
        if (transport := self._transport) is None:
            transport = _agreed("transport", [each.transport for each in trappers])
        components = Components(
            drivers=drivers,
            pipeline=pipeline,
            actors=self._actors,
            on_stats=self._on_stats,
            transport=transport,
            browser=self._browser or _trappers_pool(trappers),
        )
        collect = not pipeline.keeps_results if collect is None else collect
        crawl = Crawl(config, components, collect=collect, stream=stream)
        self._read_stats = crawl._supervisor.stats
        if self._metrics:
            self._metrics.watch(config.name, self._read_stats)
        return crawl


@asynccontextmanager
async def _running(crawl: Crawl, *, expects_items: bool) -> AsyncIterator[TaskGroup]:
    """Start the crawl, wait for it after the block, and log what its result lacks."""
    # In a task of its own, where asyncio's `cancel()` cannot pierce the shields of clean-up.
    async with nursery() as group:
        await group.start(crawl._run)
        yield group
    config, totals = crawl._supervisor.config, crawl._supervisor.pass_totals()
    for problem in diagnosis.problems(crawl.stats, totals, expects_items=expects_items):
        config.log.warning(diagnosis.LOG_EVENT, problem=problem)


def _loop_is_running() -> bool:
    asyncio, trio = sys.modules.get("asyncio"), sys.modules.get("trio")
    with suppress(RuntimeError):
        if asyncio and asyncio.get_running_loop():
            return True
    return bool(trio and trio.lowlevel.in_trio_run())


def _check_trappers(trappers: Sequence[object]) -> None:
    if not trappers:
        raise SettingsError("a crawl needs at least one trapper")
    for trapper in trappers:
        if isinstance(trapper, type):
            raise SettingsError(f"pass an instance of the trapper: {trapper.__name__}()")
        if not isinstance(trapper, Trapper):
            raise SettingsError(f"{trapper!r} is not a Trapper")


def _check_names(trappers: Sequence[Trapper]) -> None:
    [(name, count)] = Counter(trapper.name for trapper in trappers).most_common(1)
    if count > 1:
        raise SettingsError(f"{count} trappers are named {name!r}: a state needs a name for each")


def settings_for(arguments: Mapping[str, object], trappers: Sequence[Trapper]) -> Settings:
    """What a crawl by these trappers would run with."""
    custom: dict[str, object] = {}
    for trapper in trappers:
        source = f"the custom_settings of {trapper.name}"
        for name, value in _checked(trapper.custom_settings, source).items():
            if custom.setdefault(name, value) != value:
                raise SettingsError(f"{source} disagree with another trapper's on {name}")
    return configuration.resolve(arguments, custom)


def _checked(values: Mapping[str, object], source: str) -> configuration.SettingValues:
    """As a setting, a `BrowserPool` says that there is a browser."""
    return configuration.check({**values, "browser": True} if _pool_in(values) else values, source)


def _pool_in(values: Mapping[str, object]) -> BrowserPool | None:
    return pool if isinstance(pool := values.get("browser"), BrowserPool) else None


def _trappers_pool(trappers: Sequence[Trapper]) -> BrowserPool | None:
    pools = [pool for trapper in trappers if (pool := _pool_in(trapper.custom_settings))]
    return _agreed("their BrowserPool", pools) if pools else None


def _agreed(name: str, values: Sequence[T]) -> T | None:
    """A crawl has one pipeline, one list of hooks and one transport, so its trappers must agree."""
    first, *others = (value or None for value in values)
    if any(other != first for other in others):
        raise SettingsError(f"the trappers of one crawl differ in {name}: give it to the Engine")
    return first
