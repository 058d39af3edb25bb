"""From an older format to format 3, before a worker joins and so raises the number.

Each step may be taken twice. So a worker may be killed half way, and several may migrate at once.
"""

from collections.abc import AsyncIterator

from chaser_trio.frontier.queued import with_first_key
from chaser_trio.state.redis.connection import RedisConnection
from chaser_trio.state.redis.forms import Answer
from chaser_trio.state.rekeying import STANDING, new_key


async def migrate(connection: RedisConnection) -> None:
    """Take the steps of `lua/migration.lua`, a batch at a time."""

    async def scan(step: str) -> AsyncIterator[Answer]:
        cursor = None
        while cursor != "0":
            cursor, found = await connection.ask("migrate", step, cursor or "0")
            yield found

    async for _ in scan("refile_cookies"):
        pass
    for are_done in (True, False):
        async for records in scan("some_records"):
            moves = [
                (key, new, each["packed"] and with_first_key(each["packed"], key))
                for each in records
                if (each["state"] == "done") == are_done
                and (new := new_key(key := each["key"], each["url"])) != key
            ]
            await connection.ask("migrate", "move", moves, STANDING)
    async for records in scan("some_records"):
        parents = {
            each["key"]: new
            for each in records
            if each["parent"] and (new := new_key(each["parent"])) != each["parent"]
        }
        await connection.ask("migrate", "follow_parents", parents)
