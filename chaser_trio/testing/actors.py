"""Stand-ins for `Engine(actors=Actors(...))`. Each does the least that keeps the ring turning, and
records what it was sent. Replace four, and the fifth is tested alone. Provisional, like messages.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import anyio

from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Receiver, Sender
from chaser_trio.actors.fetcher_pool import RunFetcher
from chaser_trio.config import CrawlConfig
from chaser_trio.policy.cookies import Cookie
from chaser_trio.policy.outcome import Attempt, Outcome
from chaser_trio.policy.robots import RobotsFile
from chaser_trio.runtime import nursery
from chaser_trio.state.store import Progress
from chaser_trio.testing.responses import FakeResponse, plain_seed


class FakeFrontier:
    """Leases `urls` to one fetcher, all at once, and admits and retries nothing."""

    def __init__(self, urls: Iterable[str]) -> None:
        self._leases = [m.Lease(queued=plain_seed(url)) for url in urls]
        self.received: list[m.ToFrontier] = []

    async def __call__(
        self,
        config: CrawlConfig,
        store: object,
        saved: object,
        proxies: object,
        fetcher: RunFetcher,
        inbox: Receiver[m.ToFrontier],
        pages: Sender[m.Page],
        stats: Sender[m.Events],
    ) -> list[Cookie]:
        async def fetch() -> None:
            sender, leases = anyio.create_memory_object_stream[m.Lease](len(self._leases))
            with sender:
                for lease in self._leases:
                    sender.send_nowait(lease)
            with leases, pages:
                await fetcher(leases, pages)

        with stats:
            async with nursery() as group:
                group.start_soon(fetch)
                async for message in inbox:
                    self.received.append(message)
                    _agree_to(message)
                    if isinstance(message, m.Checkpoint) and message.progress.last:
                        break
        return []


def _agree_to(message: m.ToFrontier) -> None:
    match message:
        case m.Fetched(trouble=m.Trouble() as trouble):
            trouble.answer.give(False)
        case m.Claims(claims=claims):
            message.answer.give([[] for _ in claims])
        case m.ItemQuota(count=count):
            message.answer.give(count)
        case m.Seeds() | m.Checkpoint():
            message.answer.give(None)


class FakeFetcher:
    """Answers each lease at once with the HTML in `pages`, or with a 404."""

    def __init__(self, pages: Mapping[str, str]) -> None:
        self._pages = pages
        self.received: list[m.Lease] = []

    async def __call__(
        self,
        config: CrawlConfig,
        transport: object,
        frontier: Sender[m.ToFrontier],
        leases: Receiver[m.Lease],
        pages: Sender[m.Page],
    ) -> None:
        async for lease in leases:
            self.received.append(lease)
            queued, html = lease.queued, self._pages.get(lease.queued.url)
            await frontier.send(m.Sent(queued, config.clock()))
            if queued.state.robots_for:
                file = RobotsFile(html or "", expires=config.clock() + config.robots.ttl)
                await frontier.send(m.Fetched(lease=lease, robots=file))
                continue
            request, status = queued.request(), 404 if html is None else 200
            response = FakeResponse(queued.url, html=html, status=status).replace(request=request)
            ok = Outcome("done", status=200) if response.ok else Outcome("failed", "HTTP 404", 404)
            attempt = Attempt(sent_at=config.clock(), status=status)
            await frontier.send(m.Fetched(lease=lease, attempt=attempt, spent=True))
            outcome = lease.refusal or ok
            await pages.send(
                m.Page(queued=queued, request=request, outcome=outcome, response=response)
            )


class FakeParser:
    """Sows `seeds`, and gives each page's entry in `items` in place of running a callback."""

    def __init__(
        self, *, seeds: Iterable[str] = (), items: Mapping[str, Sequence[Any]] | None = None
    ) -> None:
        self._seeds, self._items = [plain_seed(url) for url in seeds], items or {}
        self.received: list[m.Page] = []

    async def __call__(
        self,
        config: CrawlConfig,
        drivers: object,
        keep_responses: bool,
        frontier: Sender[m.ToFrontier],
        pages: Receiver[m.Page],
        parsed: Sender[m.Parsed],
    ) -> None:
        with parsed:
            await frontier.send(m.Seeds(self._seeds, last=True))
            async for page in pages:
                self.received.append(page)
                queued, url, owner = page.queued, page.queued.url, page.queued.owner
                batch = m.Batch(url=url, owner=owner, items=self._items.get(url, ()))
                done = m.PageDone(queued=queued, owner=owner, outcome=page.outcome, size=page.size)
                await parsed.send(m.Parsed(batch, done))


class FakePipeline:
    """Runs no stage, and passes each page on to the frontier."""

    def __init__(self) -> None:
        self.received: list[m.Parsed] = []

    async def __call__(
        self,
        config: CrawlConfig,
        pipeline: object,
        saved: object,
        sink: object,
        frontier: Sender[m.ToFrontier],
        parsed: Receiver[m.Parsed],
        stats: Sender[m.Events],
    ) -> list[Any]:
        async for page in parsed:
            self.received.append(page)
            await frontier.send(page.done)
        await m.ask(frontier, m.Checkpoint(Progress(last=True)))
        return [item for page in self.received for item in page.batch.items]


class FakeStats:
    """Counts nothing."""

    def __init__(self) -> None:
        self.received: list[object] = []

    async def __call__(
        self, config: CrawlConfig, board: object, on_stats: object, events: Receiver[m.Events]
    ) -> None:
        async for batch in events:
            self.received += batch
