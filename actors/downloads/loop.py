"""Downloads: one task for each file, however many callbacks wait for it.

It asks the frontier for requests as a callback does, and always drains its inbox. The code that
handles files is imported at the first question.
"""

import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Never

import anyio
from anyio.abc import TaskGroup
from msgspec import Struct, field

from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Address, Asked, Inbox, Sender, Withdrawn
from chaser_trio.config import CrawlConfig
from chaser_trio.errors import CrawlIsOver
from chaser_trio.runtime.tasks import cleanup_scope, nursery, off_loop
from chaser_trio.state.store import Saved

if TYPE_CHECKING:
    from chaser_trio.actors.downloads.folder import DownloadFolder


async def run_downloads(
    config: CrawlConfig,
    saved: Saved,
    frontier: Address[m.ToFrontier],
    inbox: Inbox[Never],
    stats: Sender[m.Events],
) -> None:
    """End once `inbox` is closed. Unfinished parts are left, for a resume or for `sweep`."""
    async with nursery() as group:
        downloads = _Downloads(config, saved, frontier, inbox, stats, group)
        with suppress(anyio.EndOfStream, anyio.ClosedResourceError):
            while True:
                for message in await inbox.receive_all(None):
                    match message:
                        case Asked(number, m.Download() as download):
                            downloads.add(number, download)
                        case Withdrawn(number):
                            downloads.withdraw(number)
        group.cancel_scope.cancel()


async def sweep(config: CrawlConfig, saved: Saved, finish_reason: str | None) -> None:
    """Once no fetcher is left, delete the crawl's parts, unless a resume will use them."""
    if saved.durable and finish_reason not in ("finished", "already_finished"):
        return
    with cleanup_scope():
        if await off_loop(os.path.isdir, config.settings.files_dir):
            from chaser_trio.actors.downloads.folder import files_folder

            await off_loop(files_folder(config, saved).sweep)


class _Wish(Struct):
    """The open questions about one file."""

    numbers: set[int] = set()
    wanted: anyio.CancelScope = field(default_factory=anyio.CancelScope)  # by any of them


class _Downloads(Struct, dict=True):
    _config: CrawlConfig
    _saved: Saved
    _frontier: Address[m.ToFrontier]
    _inbox: Inbox[Never]
    _stats: Sender[m.Events]
    _group: TaskGroup
    _by_key: dict[str, _Wish] = {}
    _by_number: dict[int, _Wish] = {}
    _is_stopping: bool = False

    def add(self, number: int, download: m.Download) -> None:
        if self._is_stopping:
            self._inbox.answer(number, None)
            return
        if not (wish := self._by_key.get(download.key)):
            wish = self._by_key[download.key] = _Wish()
            self._start(lambda: self._serve(download, wish))
        wish.numbers.add(number)
        self._by_number[number] = wish

    def withdraw(self, number: int) -> None:
        if wish := self._by_number.pop(number, None):
            wish.numbers.remove(number)
            if not wish.numbers:
                wish.wanted.cancel()

    async def _serve(self, download: m.Download, wish: _Wish) -> None:
        answer = None
        while wish.numbers and not answer:  # another may ask while it is being given up
            wish.wanted = anyio.CancelScope()
            answer = await self._folder.get(download, wish.wanted)
        del self._by_key[download.key]
        self._answer(list(wish.numbers), answer)

    async def _turn_away_at_stop(self) -> None:
        await self._frontier.ask(m.Until("stopping"))
        self._is_stopping = True
        self._answer(list(self._by_number), None)

    def _answer(self, numbers: list[int], answer: object) -> None:
        for number in numbers:
            self._inbox.answer(number, answer)
            self.withdraw(number)

    def _start(self, job: Callable[[], Awaitable[None]]) -> None:
        async def run() -> None:
            with suppress(CrawlIsOver):  # the frontier has ended, and this actor is next
                await job()

        self._group.start_soon(run)

    @cached_property
    def _folder(self) -> "DownloadFolder":
        from chaser_trio.actors.downloads.folder import DownloadFolder

        self._start(self._turn_away_at_stop)
        return DownloadFolder(self._config, self._saved, self._frontier, self._stats, self._start)
