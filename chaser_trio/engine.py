"""Settings in, actors spawned."""

from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any, Protocol

import anyio
from anyio.abc import TaskStatus

from chaser_trio import settings as configuration
from chaser_trio.actors.supervisor import Actors, Components
from chaser_trio.config import CrawlConfig, checked_hooks
from chaser_trio.crawl import Crawl
from chaser_trio.errors import SettingsError
from chaser_trio.net.browser.pool import BrowserPool
from chaser_trio.pipeline.pipeline import Pipeline, as_pipeline, joined
from chaser_trio.policy.retry import RetryPolicy
from chaser_trio.runtime import nursery
from chaser_trio.settings import Settings
from chaser_trio.stats import Stats
from chaser_trio.trappers.driver import driver_for
from chaser_trio.trappers.trapper import Trapper


class Metrics(Protocol):
    def watch(self, job: str, read: Callable[[], Stats]) -> None: ...


class Engine:
    """Runs any number of crawls, on Trio or asyncio. Other keyword arguments are settings."""

    def __init__(
        self,
        *,
        pipeline: Pipeline | Iterable[Any] | None = None,
        hooks: Iterable[object] = (),
        retry: RetryPolicy | None = None,
        on_stats: Callable[[Stats], Any] | None = None,
        metrics: Metrics | None = None,
        transport: Any = None,
        actors: Actors | None = None,
        **settings: Any,
    ) -> None:
        self._browser = None
        if isinstance(settings.get("browser"), BrowserPool):
            self._browser, settings["browser"] = settings["browser"], True
        self._settings = configuration.check(settings, "the arguments")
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
        # In a task of its own, where asyncio's `cancel()` cannot pierce the shields of clean-up.
        async with nursery() as group:
            await group.start(crawl._run)
        return list(crawl._supervisor.collected)

    @asynccontextmanager
    async def open(self, *trappers: Trapper, stream: bool = True) -> AsyncIterator[Crawl]:
        """Crawl while the block runs. Without `stream`, items are not offered to `async for`."""
        crawl = self._crawl(trappers, collect=False, stream=stream)
        async with nursery() as group:
            await group.start(crawl._run)
            yield crawl
            await crawl._leave()
            group.cancel_scope.cancel()

    async def spawn(
        self, *trappers: Trapper, task_status: TaskStatus[Crawl] = anyio.TASK_STATUS_IGNORED
    ) -> None:
        """For `nursery.start`. Items wait to be taken, unless a `Store` has them and none asks."""
        crawl = self._crawl(trappers, collect=False, stream=True)
        async with nursery() as group:
            await group.start(crawl._run)
            task_status.started(crawl)
            if crawl._supervisor.components.pipeline.stores:
                await crawl._let_items_go()

    def _crawl(self, trappers: Sequence[Trapper], *, collect: bool | None, stream: bool) -> Crawl:
        _check_trappers(trappers)
        settings = settings_for(self._settings, trappers)
        drivers = [driver_for(trapper) for trapper in trappers]
        configs = [driver.config(settings) for driver in drivers]
        if settings.frontier_db:
            _check_names(trappers)
        hooks = (*checked_hooks(_own(trappers, "hooks") or ()), *self._hooks)
        config = CrawlConfig.make(settings, configs, hooks, self._retry)
        pipeline = joined(as_pipeline(_own(trappers, "pipeline")), self._pipeline)
        components = Components(
            drivers=drivers,
            pipeline=pipeline,
            actors=self._actors,
            on_stats=self._on_stats,
            transport=_own(trappers, "transport") if self._transport is None else self._transport,
            browser=self._browser,
        )
        collect = not pipeline.stores if collect is None else collect
        crawl = Crawl(config, components, collect=collect, stream=stream)
        self._read_stats = crawl._supervisor.board.snapshot
        if self._metrics:
            self._metrics.watch(config.name, self._read_stats)
        return crawl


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


def settings_for(arguments: Mapping[str, Any], trappers: Sequence[Trapper]) -> Settings:
    """What a crawl by these trappers would run with."""
    custom: dict[str, Any] = {}
    for trapper in trappers:
        source = f"the custom_settings of {trapper.name}"
        for name, value in configuration.check(trapper.custom_settings, source).items():
            if custom.setdefault(name, value) != value:
                raise SettingsError(f"{source} disagree with another trapper's on {name}")
    return configuration.resolve(arguments, custom)


def _own(trappers: Sequence[Trapper], name: str) -> Any:
    """A crawl has one pipeline, one list of hooks and one transport, so its trappers must agree."""
    first, *others = (getattr(trapper, name) or None for trapper in trappers)
    if any(other != first for other in others):
        raise SettingsError(f"the trappers of one crawl differ in {name}: give it to the Engine")
    return first
