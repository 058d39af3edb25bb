"""The parser's other task: pulling seeds from the trappers, no faster than the frontier asks."""

from collections.abc import Sequence

import anyio

from chaser_trio import urls
from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Sender, drain, send
from chaser_trio.config import CrawlConfig
from chaser_trio.errors import InvalidRequest
from chaser_trio.frontier.queued import Keys, Provenance, QueuedRequest, details_of, rank_of
from chaser_trio.policy.addresses import is_private
from chaser_trio.request import Request
from chaser_trio.runtime import no_stray_cancellation, nursery
from chaser_trio.trappers.callbacks import feed
from chaser_trio.trappers.driver import Driver


async def feed_seeds(
    config: CrawlConfig, drivers: Sequence[Driver], frontier: Sender[m.ToFrontier]
) -> None:
    """Send seeds in batches, yet never hold one back while a generator waits for its next."""
    sender, requests = anyio.create_memory_object_stream[QueuedRequest](m.SEEDS_PER_MESSAGE)
    with requests:
        async with nursery() as group:
            with sender:
                for index, driver in enumerate(drivers):
                    group.start_soon(_pull, config, index, driver, sender.clone())
            async for first in requests:
                await m.ask(frontier, m.Seeds([first, *drain(requests)]))
    await send(frontier, m.Seeds([], last=True))


async def _pull(
    config: CrawlConfig, index: int, driver: Driver, requests: Sender[QueuedRequest]
) -> None:
    keys = Keys("seed")

    async def accept(seed: object) -> None:
        await send(requests, queued_seed(config, index, driver, keys, seed))

    with requests, no_stray_cancellation():
        await feed(driver.trapper.start_requests(), accept)


def queued_seed(
    config: CrawlConfig, index: int, driver: Driver, keys: Keys, seed: object
) -> QueuedRequest:
    if not isinstance(seed, Request | str):
        raise InvalidRequest(f"a seed is a URL or a Request, not a {type(seed).__name__}")
    request = driver.seed(seed) if isinstance(seed, str) else seed
    host = urls.host_of(request.url)
    return QueuedRequest(
        key=keys.next(request, index),
        url=request.url,
        host=host,
        rank=rank_of(request.priority, 0, config.settings.strategy),
        depth=0,
        parent=None,
        added=config.clock(),
        provenance=Provenance(
            trapper=index,
            seed=request.url,
            hosts=(host,),
            private=(is_private(host) or None) if driver.trusts_seeds else False,
            authorization=request.headers.get("authorization"),
        ),
        details=details_of(driver.named(request, config.settings)),
    )
