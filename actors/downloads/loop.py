"""The frontier's side of `self.download`: one task for each file, however many callbacks wait."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING

from anyio.abc import TaskGroup

from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Inbox
from chaser_trio.config import CrawlConfig
from chaser_trio.frontier.queued import QueuedRequest
from chaser_trio.runtime.tasks import cleanup_scope, nursery, off_loop
from chaser_trio.state.store import Saved

if TYPE_CHECKING:
    from chaser_trio.actors.downloads.folder import DownloadFolder


@asynccontextmanager
async def opened_downloads(
    config: CrawlConfig, saved: Saved, inbox: Inbox[m.ToFrontier]
) -> AsyncIterator["Downloads"]:
    """Leaving cancels the downloads, and deletes their parts unless a resume will use them."""
    downloads = None
    try:
        async with nursery() as group:
            yield (downloads := Downloads(config, saved, inbox, group))
            group.cancel_scope.cancel()
    finally:
        if downloads and (downloads.crawl_has_finished or not saved.durable):
            with cleanup_scope():
                await downloads.sweep()


class Downloads:
    """The frontier calls the public methods, of which only `committed` and `sweep` wait."""

    def __init__(
        self, config: CrawlConfig, saved: Saved, inbox: Inbox[m.ToFrontier], group: TaskGroup
    ) -> None:
        self._config, self._saved, self._inbox, self._group = config, saved, inbox, group
        self._questions: dict[str, list[int]] = {}  # their numbers, by the file's key
        self._folder: DownloadFolder | None = None
        self.crawl_has_finished = False

    def start(self, number: int, download: m.Download) -> None:
        """Answer this question when the file is there, or has failed."""
        if download.key not in self._questions:
            self._group.start_soon(self._serve, download)
        self._questions.setdefault(download.key, []).append(number)

    def is_unwanted(self, queued: QueuedRequest) -> bool:
        """Whether it is a download, and all the code that waited for it has left."""
        key = self._folder.sent.get(queued.state.part) if self._folder else None
        return key is not None and not self._is_wanted(key)

    def turn_away(self) -> None:
        """The crawl is stopping."""
        for numbers in self._questions.values():
            while numbers:
                self._inbox.answer(numbers.pop(), None)

    async def committed(self) -> None:
        """Hear that the state has been committed."""
        if self._folder:
            await self._folder.committed()

    async def sweep(self) -> None:
        """Delete the unfinished parts, of which an earlier run may have left some."""
        if await off_loop(os.path.isdir, self._config.settings.files_dir):
            await self._opened_folder().sweep()

    def _is_wanted(self, key: str) -> bool:
        return any(map(self._inbox.is_waiting, self._questions[key]))

    async def _serve(self, download: m.Download) -> None:
        answer = await self._opened_folder().get(download, partial(self._is_wanted, download.key))
        for number in self._questions.pop(download.key):
            self._inbox.answer(number, answer)

    def _opened_folder(self) -> "DownloadFolder":
        if not self._folder:
            from chaser_trio.actors.downloads.folder import DownloadFolder

            self._folder = DownloadFolder(self._config, self._saved, self._inbox.address)
        return self._folder
