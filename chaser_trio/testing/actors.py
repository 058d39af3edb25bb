"""Stand-ins for `Engine(actors=Actors(...))`. Each does the least that keeps a crawl going, and
records what it was sent. Replace the others, and one is tested alone. Provisional, like messages.
"""

from collections.abc import Iterable, Mapping, Sequence

import anyio

from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Address, Asked, Inbox, Receiver, Sender
from chaser_trio.actors.frontier.fetcher_pool import RunFetcher
from chaser_trio.config import CrawlConfig
from chaser_trio.frontier.lifecycle import Deliver, Result
from chaser_trio.items.kinds import ItemLike
from chaser_trio.policy.cookies import Cookie
from chaser_trio.policy.outcome import Attempt, Outcome
from chaser_trio.runtime.tasks import nursery
from chaser_trio.state.store import Progress
from chaser_trio.testing.responses import FakeResponse, plain_seed


class FakeFrontier:
    """Leases `urls` to one fetcher, all at once, and admits, follows and retries nothing."""

    def __init__(self, urls: Iterable[str]) -> None:
        self._leases = [m.Lease(queued=plain_seed(url)) for url in urls]
        self.received: list[object] = []

    async def __call__(
        self,
        config: CrawlConfig,
        store: object,
        saved: object,
        proxies: object,
        fetcher: RunFetcher,
        inbox: Inbox[m.ToFrontier],
        pages: Sender[m.Page],
        stats: Sender[m.Events],
    ) -> list[Cookie]:
        sender, leases = anyio.create_memory_object_stream[m.Lease](len(self._leases))
        with sender:
            for lease in self._leases:
                sender.send_nowait(lease)
        with leases, pages, stats:
            async with nursery() as group:
                group.start_soon(fetcher, leases)
                await self._serve(inbox, pages)
        return []

    async def _serve(self, inbox: Inbox[m.ToFrontier], pages: Sender[m.Page]) -> None:
        awaited = len(self._leases)
        while True:
            if not awaited:
                pages.close()
            match message := await inbox.channel.receive():
                case Asked(number, question):
                    self.received.append(question)
                    inbox.answer(number, _agreeable_answer(question))
                    if isinstance(question, m.Checkpoint) and question.progress.last:
                        return
                case m.Fetched(result=result):
                    self.received.append(message)
                    await pages.send(m.Page.of(Deliver(result.queued, _outcome(result), result)))
                    awaited -= 1
                case _:
                    self.received.append(message)


def _agreeable_answer(question: object) -> object:
    match question:
        case m.Claims(claims=claims):
            return [[] for _ in claims]
        case m.ItemQuota(count=count):
            return count
    return None


def _outcome(result: Result) -> Outcome:
    status = result.attempt.status
    if result.error:
        return Outcome.of_error(result.error, status)
    return Outcome.of_status(status or 0)


class FakeFetcher:
    """Answers each lease at once with the HTML in `pages`, or with a 404."""

    def __init__(self, pages: Mapping[str, str]) -> None:
        self._pages = pages
        self.received: list[m.Lease] = []

    async def __call__(
        self,
        config: CrawlConfig,
        transport: object,
        rendering: object,
        frontier: Address[m.ToFrontier],
        leases: Receiver[m.Lease],
    ) -> None:
        async for lease in leases:
            self.received.append(lease)
            queued, html = lease.queued, self._pages.get(lease.queued.url)
            await frontier.send(m.Sent(queued, config.clock()))
            request, status = queued.request(), 404 if html is None else 200
            response = FakeResponse(queued.url, html=html, status=status).replace(request=request)
            attempt = Attempt(sent_at=config.clock(), status=status)
            result = Result(queued=queued, request=request, attempt=attempt, response=response)
            await frontier.send(m.Fetched(lease, result))


class FakeParser:
    """Feeds in `seeds`, and gives each page's entry in `items` in place of running a callback."""

    def __init__(
        self, *, seeds: Iterable[str] = (), items: Mapping[str, Sequence[ItemLike]] | None = None
    ) -> None:
        self._seeds, self._items = [plain_seed(url) for url in seeds], items or {}
        self.received: list[m.Page] = []

    async def __call__(
        self,
        config: CrawlConfig,
        drivers: object,
        keep_responses: bool,
        frontier: Address[m.ToFrontier],
        downloads: object,
        pages: Receiver[m.Page],
        parsed: Sender[m.Parsed],
    ) -> None:
        with parsed:
            await frontier.send(m.Discovered(self._seeds))
            await frontier.send(m.Seeded())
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
        frontier: Address[m.ToFrontier],
        parsed: Receiver[m.Parsed],
        stats: Sender[m.Events],
    ) -> list[ItemLike]:
        async for page in parsed:
            self.received.append(page)
            await frontier.send(page.done)
        await frontier.ask(m.Checkpoint(Progress(last=True)))
        return [item for page in self.received for item in page.batch.items]


class FakeStats:
    """Counts nothing."""

    def __init__(self) -> None:
        self.received: list[m.Event] = []

    async def __call__(
        self,
        config: CrawlConfig,
        published: object,
        fill_levels: object,
        on_stats: object,
        events: Receiver[m.Events],
    ) -> None:
        async for batch in events:
            self.received += batch
