"""The parser's other task: pulling seeds from the trappers, no faster than the frontier asks."""

from collections.abc import Sequence

import anyio

from chaser_trio import urls
from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Sender, drain, send
from chaser_trio.errors import InvalidRequest
from chaser_trio.policy.addresses import is_private
from chaser_trio.policy.plan import Plan
from chaser_trio.policy.ticket import Keys, Lineage, Ticket, details_of, rank_of
from chaser_trio.request import Request
from chaser_trio.runtime import no_stray_cancellation, nursery
from chaser_trio.trappers.callbacks import feed
from chaser_trio.trappers.driver import Driver


async def sow(plan: Plan, drivers: Sequence[Driver], frontier: Sender[m.ToFrontier]) -> None:
    """Send seeds in batches, yet never hold one back while a generator waits for its next."""
    sender, tickets = anyio.create_memory_object_stream[Ticket](m.SEEDS_PER_MESSAGE)
    with tickets:
        async with nursery() as group:
            with sender:
                for index, driver in enumerate(drivers):
                    group.start_soon(_pull, plan, index, driver, sender.clone())
            async for first in tickets:
                await m.ask(frontier, m.Seeds([first, *drain(tickets)]))
    await send(frontier, m.Seeds([], last=True))


async def _pull(plan: Plan, index: int, driver: Driver, tickets: Sender[Ticket]) -> None:
    keys = Keys("seed")

    async def accept(seed: object) -> None:
        await send(tickets, seed_ticket(plan, index, driver, keys, seed))

    with tickets, no_stray_cancellation():
        await feed(driver.trapper.start_requests(), accept)


def seed_ticket(plan: Plan, index: int, driver: Driver, keys: Keys, seed: object) -> Ticket:
    if not isinstance(seed, Request | str):
        raise InvalidRequest(f"a seed is a URL or a Request, not a {type(seed).__name__}")
    request = driver.seed(seed) if isinstance(seed, str) else seed
    host = urls.host_of(request.url)
    return Ticket(
        key=keys.next(request, index),
        url=request.url,
        host=host,
        rank=rank_of(request.priority, 0, plan.settings.strategy),
        depth=0,
        parent=None,
        added=plan.clock(),
        lineage=Lineage(
            trapper=index,
            seed=request.url,
            hosts=(host,),
            private=(is_private(host) or None) if driver.trusts_seeds else False,
            authorization=request.headers.get("authorization"),
        ),
        details=details_of(driver.named(request, plan.settings)),
    )
