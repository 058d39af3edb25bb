"""What workers share beside the queue: cookies, records, locks, claims, quotas and their parts.

Plain methods only add an operation to a batch, which the next async call sends in one script.
"""

import json
from collections.abc import AsyncIterator, Mapping, Sequence

from chaser_trio.config import CrawlConfig
from chaser_trio.items.storable import JsonValue
from chaser_trio.policy.claims import Claim
from chaser_trio.policy.cookies import Cookie, CookieJar
from chaser_trio.policy.robots import RobotsFile
from chaser_trio.state.redis.connection import Operation, RedisConnection
from chaser_trio.state.redis.forms import (
    Answer,
    cookie_of,
    positions_of,
    tally_of,
    text_of,
)
from chaser_trio.state.redis.hosts import HostCache
from chaser_trio.state.store import (
    Left,
)
from chaser_trio.totals import Totals


class RedisRecords:
    """The half of `RedisStore` that knows no lease. `SharedStore` documents its methods."""

    def __init__(self, config: CrawlConfig, connection: RedisConnection) -> None:
        self._clock, self._connection = config.clock, connection
        self._hosts = HostCache(config.bounds.origins_in_memory)
        self._batch: list[Operation] = []
        self._has_news = False  # sent since the latest grant, so other workers may need waking

    async def _ask(self, *operation: JsonValue) -> Answer:
        """Send the batch with this operation at its end, and return the result of that."""
        operations, self._batch = [*self._batch, operation], []
        self._has_news |= len(operations) > 1 and operation[0] != "lease"
        answer = await self._connection.exchange(operations)
        self._take_in(answer)
        return answer["result"]

    def _take_in(self, answer: Answer) -> None:
        """Every answer also tells what has changed on the server."""
        self._hosts.update(answer["hosts"])

    async def _scan(self, step: str) -> AsyncIterator[Answer]:
        cursor = None
        while cursor != "0":
            cursor, found = await self._ask(step, cursor or "0")
            yield found

    async def robots(self, origin: str) -> RobotsFile | None:
        found = await self._ask("robots", origin)
        return RobotsFile(**json.loads(found)) if found else None

    async def jar(self, site: str) -> CookieJar:
        if (jar := self._hosts.jar(site)) is None:
            version, cookies = await self._ask("jar", site)
            jar = self._hosts.keep_jar(site, version, CookieJar(map(cookie_of, cookies)))
        return jar

    def put_cookies(self, site: str, changed: Sequence[Cookie]) -> None:
        if changed:
            now = self._clock()
            cookies = {each.id: not each.expired(now) and text_of(each) for each in changed}
            self._batch.append(("put_cookies", site, cookies))
            self._hosts.count_jar_change(site)

    async def cookies(self) -> list[Cookie]:
        jars: dict[str, Sequence[str]] = {}
        async for some in self._scan("some_cookies"):
            jars |= some
        stored = (cookie_of(text) for jar in jars.values() for text in jar)
        return [cookie for cookie in stored if not cookie.expired(self._clock())]

    async def forget_jars(self, prefix: str) -> None:
        self._hosts.forget_jars()
        await self._ask("forget_jars", prefix)

    async def record(self, kind: str, name: str) -> JsonValue:
        value: JsonValue = json.loads(await self._ask("record", kind, name) or "null")
        return value

    def put_record(self, kind: str, name: str, value: JsonValue) -> None:
        self._batch.append(("put_records", kind, {name: value is not None and json.dumps(value)}))

    async def try_lock(self, name: str) -> bool:
        return bool(await self._ask("try_lock", name))

    def unlock(self, name: str) -> None:
        self._batch.append(("unlock", name))

    async def claim(self, owner: str, claims: Sequence[Claim]) -> list[list[str]]:
        return [list(earlier) for earlier in await self._ask("claim", owner, claims)]

    def settle_claims(self, owner: str) -> None:
        pass  # a page that is done again has the same owner, and finds its own claims

    async def take(self, quota: str, holder: str, amount: int, limit: int) -> tuple[int, int]:
        taken, left = await self._ask("take", quota, holder, amount, limit)
        return int(taken), int(left)

    async def totals(self) -> Totals:
        return {name: int(count) for name, count in (await self._ask("totals")).items()}

    async def forget_totals(self, names: Sequence[str]) -> None:
        await self._ask("forget_totals", names)

    async def outcomes(self) -> Mapping[tuple[str, str], int]:
        return tally_of(await self._ask("outcomes"))

    async def strangers(self, workers: Sequence[str]) -> list[str]:
        return list(await self._ask("strangers", workers))

    async def has_other_workers(self) -> bool:
        return bool(await self._ask("has_other_workers"))

    async def left_by(self, worker: str) -> Left | None:
        left = await self._ask("left_by", worker)
        return Left(positions_of(left["positions"]), left["closed"]) if left else None

    async def mark_finished(self, worker: str, stores: Sequence[str]) -> None:
        await self._ask("mark_finished", worker, stores)
