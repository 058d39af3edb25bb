"""Reads a crawl in Redis without changing it."""

import json
from collections import Counter
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from typing import Self

from anyio import AsyncContextManagerMixin

from chaser_trio.errors import StateError
from chaser_trio.state.reader import Counts, UrlRecord
from chaser_trio.state.redis.forms import Answer, shown_state, tally_of
from chaser_trio.state.redis.server import READER_SCRIPT, Script, Server, job_names, key_of


class RedisReader(AsyncContextManagerMixin):
    """A `StateReader` of one job, which need not be named if the server has only one."""

    def __init__(self, url: str, job_name: str | None) -> None:
        self._server, self._asked_for = Server(url), job_name

    @asynccontextmanager
    async def __asynccontextmanager__(self) -> AsyncGenerator[Self]:
        async with self._server.connect() as self._client:
            with self._server.translated():
                self._job = await self._find_job()
                self._server.check_format(await self._client.hgetall(key_of(self._job, "meta")))
            self._script = Script(READER_SCRIPT, self._job)
            yield self

    async def _find_job(self) -> str:
        asked_for, where = self._asked_for, self._server.name
        if asked_for and await self._client.exists([key_of(asked_for, "meta")]):
            return asked_for
        names = await job_names(self._client)
        if not names:
            raise StateError(f"there is no crawl in {where}")
        if asked_for or len(names) > 1:
            problem = f"no crawl named {asked_for!r}" if asked_for else "several crawls"
            choices = ", ".join(map(repr, names))
            raise StateError(f"{where} holds {problem}; give --job-name one of {choices}")
        return names[0]

    async def entries(self, url: str) -> list[UrlRecord]:
        return [_entry(record) for record in await self._ask("entries", url)]

    async def entry(self, key: str) -> UrlRecord | None:
        record = await self._ask("entry", key)
        return _entry(record) if record else None

    async def counts(self) -> Counts:
        by_host = await self._tally("by-host")
        return Counts(
            by_outcome=await self._tally("by-outcome"),
            by_host={(host, state): count for (state, host), count in by_host.items()},
        )

    async def failures(self, limit: int) -> list[UrlRecord]:
        found = [_entry(record) for record in await self._ask("failures", limit)]
        return sorted(found, key=lambda entry: entry.key)

    async def _ask(self, *operation: object) -> Answer:
        with self._server.translated():
            return await self._script.run(self._client, json.dumps(operation))

    async def _tally(self, tally: str) -> Counter[tuple[str, str]]:
        with self._server.translated():
            scan = self._client.hscan_iter(key_of(self._job, tally), count=1000)
            return tally_of({field: count async for field, count in scan})


def _entry(record: Answer) -> UrlRecord:
    return UrlRecord(
        key=record["key"],
        url=record["url"] or record["key"],
        state=shown_state(record["state"]),
        reason=record["reason"],
        status=record["status"] or None,
        detail=record["detail"],
        depth=record["depth"],
        parent=record["parent"] or None,
    )
