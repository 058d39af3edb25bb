"""What became of each URL, read from a crawl's state, also while the crawl runs."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from chaser_trio.state.store import is_shared


class UrlRecord(Struct, frozen=True, kw_only=True):
    """One request. A URL has several if it was also posted to, rendered or fetched again."""

    key: str  # see `chaser_trio.frontier.queued`
    url: str
    state: str  # pending, done, redirected, failed or skipped, which includes "refused"
    reason: str = ""
    status: int | None = None
    detail: str = ""  # a cause, or the target of a redirect
    depth: int = 0
    parent: str | None = None  # the key of the page that first led here


class Counts(Struct, frozen=True, kw_only=True):
    by_outcome: Mapping[tuple[str, str], int]  # by state and reason
    by_host: Mapping[tuple[str, str], int]  # by host and state


class StateReader(Protocol):
    async def entries(self, url: str) -> list[UrlRecord]:
        """Those whose key is this canonical URL, alone or followed by a space and a suffix."""

    async def entry(self, key: str) -> UrlRecord | None: ...

    async def counts(self) -> Counts: ...

    async def failures(self, limit: int) -> list[UrlRecord]: ...


@asynccontextmanager
async def open_reader(where: str, job_name: str | None) -> AsyncIterator[StateReader]:
    """A reader is an async context manager, and raises `StateError` if it cannot open."""
    reader: AbstractAsyncContextManager[StateReader]
    if is_shared(where):
        from chaser_trio.state.redis.reader import RedisReader

        reader = RedisReader(where, job_name)
    else:
        from chaser_trio.state.sqlite.reader import SqliteReader

        reader = SqliteReader(Path(where).expanduser())
    async with reader as opened:
        yield opened


async def ancestors(reader: StateReader, entry: UrlRecord) -> list[UrlRecord]:
    """The pages that led to this one, the seed first."""
    chain = {entry.key: entry}
    while entry.parent and entry.parent not in chain:
        if (parent := await reader.entry(entry.parent)) is None:
            break
        entry = chain[parent.key] = parent
    return list(chain.values())[:0:-1]
