"""The handle on a running crawl."""

from contextlib import suppress
from typing import Any, Self
from uuid import uuid4

import anyio
from anyio.abc import TaskStatus

from chaser_trio import urls
from chaser_trio.actors import messages as m
from chaser_trio.actors.parser.loop import queued_seed
from chaser_trio.actors.pipeline.outlet import ItemSink
from chaser_trio.actors.supervisor import Components, Supervisor
from chaser_trio.config import CrawlConfig
from chaser_trio.errors import CrawlIsOver, SettingsError
from chaser_trio.frontier.keys import Keys
from chaser_trio.policy.cookies import Cookie
from chaser_trio.request import Request
from chaser_trio.state.store import Selection
from chaser_trio.stats import Stats
from chaser_trio.trappers.trapper import Trapper

LEAVING_SECONDS = 5


class Crawl:
    """Made by `Engine.open` and `Engine.spawn`. `async for` takes its items, with backpressure."""

    def __init__(
        self, config: CrawlConfig, components: Components, *, collect: bool, stream: bool
    ) -> None:
        self._sender, self._items = anyio.create_memory_object_stream[Any]()
        sink = ItemSink(collect=collect, stream=self._sender if stream else None)
        self._supervisor = Supervisor(config, components, sink)
        self._ended = anyio.Event()
        self._unwatched = anyio.CancelScope()

    @property
    def stats(self) -> Stats:
        """The latest snapshot. Any thread may read it."""
        return self._supervisor.stats()

    def __aiter__(self) -> Self:
        self._unwatched.cancel()
        return self

    async def __anext__(self) -> Any:
        try:
            return await self._items.receive()
        except (anyio.EndOfStream, anyio.ClosedResourceError):
            raise StopAsyncIteration from None

    async def wait(self) -> Stats:
        """Let the items go by until the crawl ends, and return its last stats."""
        async for _ in self:
            pass
        await self._ended.wait()
        return self.stats

    async def stop(self) -> None:
        """Finish the pages under way, and leave the rest pending. Returns at once."""
        await self._tell(m.EndCrawl())

    async def pause(self) -> None:
        """Start no request until `resume`. Returns at once."""
        await self._tell(m.Pause(True))

    async def resume(self) -> None:
        """Go on after `pause`. Returns at once."""
        await self._tell(m.Pause(False))

    async def add(self, seed: str | Request, *, trapper: Trapper | None = None) -> None:
        """Add a seed, for the first trapper unless another is given."""
        supervisor, drivers = self._supervisor, self._supervisor.components.drivers
        trappers = [driver.trapper for driver in drivers]
        if trapper is not None and trapper not in trappers:
            raise SettingsError(f"{trapper.name} is not a trapper of this crawl")
        index = trappers.index(trapper) if trapper else 0
        queued = queued_seed(supervisor.config, index, drivers[index], Keys(uuid4().hex), seed)
        if not await self._supervisor.frontier.ask(m.Add(queued)):
            raise CrawlIsOver

    async def drop(
        self, *, seed: str | None = None, host: str | None = None, older_than: float | None = None
    ) -> int:
        """Skip the pending requests that match all that is given, and return their number."""
        if seed is None and host is None and older_than is None:
            raise SettingsError("drop needs a seed, a host or older_than")
        selection = Selection(
            seed=None if seed is None else Request(seed).url,
            host=None if host is None else urls.parse(f"http://{host}").hostname,
            older_than=older_than,
        )
        return await self._supervisor.frontier.ask(m.Drop(selection))

    async def cookies(self) -> list[Cookie]:
        """The cookies that the crawl holds now, or held at its end."""
        with suppress(CrawlIsOver):
            return await self._supervisor.frontier.ask(m.ListCookies())
        return self._supervisor.cookies

    async def _tell(self, command: m.ToFrontier) -> None:
        with suppress(CrawlIsOver):
            await self._supervisor.frontier.send(command)

    async def _run(self, *, task_status: TaskStatus[None]) -> None:
        try:
            await self._supervisor.run(task_status.started)
        finally:
            self._sender.close()
            self._items.close()
            self._ended.set()

    async def _let_items_go(self) -> None:
        """Until someone starts to iterate."""
        with self._unwatched, suppress(anyio.ClosedResourceError):
            async for _ in self._items:
                pass

    async def _leave(self) -> None:
        """Drop the fetches and callbacks under way, but give the pipeline time to commit."""
        await self._supervisor.abandon()
        self._items.close()
        with anyio.move_on_after(LEAVING_SECONDS):
            await self._ended.wait()
