"""Questions, answers and withdrawals."""

import anyio
import pytest

from chaser_trio.actors.channels import Asked, Inbox, Withdrawn
from chaser_trio.errors import CrawlIsOver

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("capacity", [1, 8])
async def test_a_withdrawal_follows_its_question_even_into_a_full_inbox(capacity):
    inbox = Inbox(capacity)
    with anyio.move_on_after(0):
        await inbox.address.ask("why")
    assert await inbox.receive_all(0) == [Asked(0, "why"), Withdrawn(0)]
    inbox.close()


async def test_closing_wakes_those_who_wait_and_refuses_the_rest():
    inbox = Inbox(1)

    async def ask():
        with pytest.raises(CrawlIsOver):
            await inbox.address.ask("why")

    async with anyio.create_task_group() as group:
        group.start_soon(ask)
        await inbox.receive_all(None)
        inbox.close()
    await ask()
