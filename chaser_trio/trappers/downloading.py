"""How `Trapper.download` finds the crawl that it belongs to."""

from typing import Protocol, runtime_checkable

from chaser_trio.errors import InvalidRequest
from chaser_trio.item import File
from chaser_trio.request import Request
from chaser_trio.trappers.waiting import current_requester


@runtime_checkable
class Downloader(Protocol):
    """A requester that can also wait for files."""

    async def download(self, request: Request, *, name: str | None = None) -> File:
        """Raises `FetchFailed` for what an errback would get."""


def current_downloader() -> Downloader:
    """Raises `InvalidRequest` outside the code that may wait for files."""
    if isinstance(requester := current_requester(), Downloader):
        return requester
    raise InvalidRequest("a login can fetch, but not download")
