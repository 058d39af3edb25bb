"""How a download becomes a named and recorded file.

Its request is sent like any other that is awaited. The state is reached only by messages to the
frontier. Until its record is committed, a finished file's journal stands in for it, so a kill loses
neither the file nor its name.
"""

from collections.abc import Callable
from pathlib import PurePosixPath
from typing import BinaryIO, TypeVar, TypeVarTuple
from weakref import WeakValueDictionary

import anyio
from cachetools import LRUCache
from msgspec import Struct
from msgspec.structs import replace

from chaser_trio import reasons
from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Address
from chaser_trio.config import CrawlConfig
from chaser_trio.downloads import names, ranges
from chaser_trio.downloads.folder import FilesFolder
from chaser_trio.downloads.part import JournalEntry, Part, writing_to
from chaser_trio.frontier.queued import details_of
from chaser_trio.items.models import File
from chaser_trio.policy.faults import Fault
from chaser_trio.policy.outcome import CANCELLED, Outcome
from chaser_trio.runtime.tasks import off_loop
from chaser_trio.state.store import Saved

T = TypeVar("T")
Args = TypeVarTuple("Args")

LOCK_POLL_SECONDS = 0.1
REMEMBERED_FAILURES = 10_000

_LASTING = (*(f"HTTP {status}" for status in reasons.GONE_STATUSES), Fault.FILE_TOO_LARGE)


class _Share(Struct, weakref=True):
    """Half of so many slots, and at least one. The rest are left to pages."""

    slots: anyio.Semaphore

    @classmethod
    def of(cls, total: int) -> "_Share":
        return cls(anyio.Semaphore(max(total // 2, 1)))


class DownloadFolder:
    """Fills `files_dir` for one crawl."""

    def __init__(self, config: CrawlConfig, saved: Saved, frontier: Address[m.ToFrontier]) -> None:
        # A state's own id is not on disk before its first commit, so its name tells parts apart.
        state = saved.path.name if saved.path else saved.durable
        self._folder = FilesFolder(config.settings.files_dir, f"{config.name} {state}")
        self._settings, self._frontier, self._is_durable = config.settings, frontier, saved.durable
        self._is_shared, self._is_later_pass = saved.worker is not None, saved.pass_number > 1
        self._pass = f"{saved.crawl_id} {saved.pass_number}"
        self._share = _Share.of(config.settings.concurrency)
        self._host_shares: WeakValueDictionary[str, _Share] = WeakValueDictionary()
        self.sent: dict[str, str] = {}  # a file's key, by the path of its part
        self._failures: LRUCache[str, m.Page] = LRUCache(REMEMBERED_FAILURES)
        self._uncommitted: list[Part] = []
        self._recovering, self._has_recovered = anyio.Lock(), False

    async def get(
        self, download: m.Download, is_wanted: Callable[[], bool]
    ) -> File | m.Page | None:
        """The file, or the page of its failure, or None once nobody wants it."""
        await self._recover_all()
        result: JournalEntry | m.Page | None = self._failures.get(download.key)
        while not result and is_wanted():
            result = await self._obtain(download)
        return self._file(download, result) if isinstance(result, JournalEntry) else result

    async def committed(self) -> None:
        """The files that have been recorded need their journals no more."""
        if parts := self._uncommitted:
            self._uncommitted = []
            await self._on_disk(_remove_journals, parts)

    async def sweep(self) -> None:
        """Delete the crawl's unfinished parts."""
        await off_loop(self._folder.sweep)

    def _file(self, download: m.Download, entry: JournalEntry) -> File:
        return File(
            url=download.queued.url,
            path=str(self._folder.path / entry.name),
            size=entry.size,
            sha256=entry.sha256,
            content_type=entry.version.content_type,
        )

    # One file

    async def _obtain(self, download: m.Download) -> JournalEntry | m.Page | None:
        """None if its request was given up because nobody waited for it."""
        if (known := await self._known(download.key)) and self._is_current(known):
            return known
        part, host = self._folder.part_for(download.key), download.queued.host
        host_share = self._host_shares.setdefault(host, _Share.of(self._settings.host_concurrency))
        async with host_share.slots, self._share.slots:
            with await self._lock(part):
                if self._is_shared:  # another worker may have got it meanwhile
                    await self._recover(part)
                    if (known := await self._known(download.key)) and self._is_current(known):
                        return known
                page = await self._fetch(download, part, known)
                result = await self._conclude(download, part, known, page)
        if isinstance(result, JournalEntry) and not self._is_durable:
            await self.committed()
        return result

    async def _known(self, key: str) -> JournalEntry | None:
        """The file's record, if this worker's folder still has that file."""
        record = await self._frontier.ask(m.FindFile(key))
        entry = JournalEntry.loads(record) if isinstance(record, str) else None
        return entry if entry and await self._holds(entry) else None

    def _is_current(self, entry: JournalEntry) -> bool:
        return entry.checked_in == self._pass or self._settings.cache_mode == "offline"

    async def _lock(self, part: Part) -> BinaryIO:
        while not (lock := await self._on_disk(part.lock)):
            await anyio.sleep(LOCK_POLL_SECONDS)
        return lock

    async def _fetch(self, download: m.Download, part: Part, known: JournalEntry | None) -> m.Page:
        queued, request = download.queued.after(part=str(part.path)), download.queued.request()
        if known and request.method == "GET":
            request = request.replace(headers=request.headers | known.version.conditions)
            queued = replace(queued, details=details_of(request))
        self.sent[queued.state.part] = download.key
        page = await self._frontier.ask(m.Fetch(queued))
        if page is None:  # the crawl is stopping; the lock stays, since a fetcher may be writing
            await anyio.sleep_forever()
        assert page
        del self.sent[queued.state.part]
        return page

    async def _conclude(
        self, download: m.Download, part: Part, known: JournalEntry | None, page: m.Page
    ) -> JournalEntry | m.Page | None:
        outcome, entry = page.outcome, await self._on_disk(part.entry)
        if outcome == CANCELLED:
            return None
        if outcome.state == "done" and outcome.status == ranges.NOT_MODIFIED and known:
            entry = replace(known, checked_in=self._pass)
            await self._on_disk(part.note, entry)
        elif outcome.state == "done" and outcome.status in ranges.WITH_FILE and entry.is_whole:
            entry = await self._place(download, part, known, page, entry)
        else:
            page = await self._fail(download, page)
            may_still_exist = page.outcome.state == "failed" and page.outcome.reason not in _LASTING
            return known if known and may_still_exist else page
        await self._record(part, entry)
        await self._frontier.send(m.FileEnded(download.queued.url, outcome))
        return entry

    async def _fail(self, download: m.Download, page: m.Page) -> m.Page:
        outcome = page.outcome
        if outcome.state == "done":  # such as a 204, or a status that the trapper handles
            outcome = Outcome("failed", f"HTTP {outcome.status}", outcome.status, "no file came")
        page = replace(page, outcome=outcome)
        if outcome.reason in _LASTING:
            self._failures[download.key] = replace(page, response=None, error=None)
        await self._frontier.send(m.FileEnded(download.queued.url, outcome))
        return page

    # Its name and its record

    async def _place(
        self,
        download: m.Download,
        part: Part,
        known: JournalEntry | None,
        page: m.Page,
        entry: JournalEntry,
    ) -> JournalEntry:
        """Move the whole part to the name that it had before, or else to the first that is free."""
        folder, key, version = self._folder, download.key, entry.version
        entry = replace(entry, key=key, checked_in=self._pass)
        if known and await self._holds(known):
            return await self._on_disk(folder.replace, part, replace(entry, name=known.name))
        urls = (page.request.url, download.queued.url)
        wanted = names.name_for(download.name, urls, version.disposition, version.content_type)
        if wanted.parent.parts:
            wanted = await self._on_disk(folder.with_folders_made, wanted)
        candidates = names.alternatives(wanted, key)
        while True:
            named = replace(entry, name=str(next(candidates)))
            if not (await self._on_disk(folder.has_room_for, named) and await self._claim(named)):
                continue
            if placed := await self._on_disk(folder.add, part, named):
                return placed

    async def _claim(self, entry: JournalEntry) -> bool:
        """Whether no other URL of the crawl has this name, however its letters are cased."""
        bucket = _name_key(entry)
        # Claims settle a race between workers, but only records last from one pass to the next.
        if self._is_later_pass:
            holder = await self._frontier.ask(m.FindFile(bucket))
            if holder not in (None, entry.key):
                return False
        (others,) = await self._frontier.ask(m.Claims(_owner(entry), [([bucket], entry.key)]))
        return not others

    async def _record(self, part: Part, entry: JournalEntry) -> None:
        for key, record in ((_name_key(entry), entry.key), (entry.key, entry.dumps())):
            await self._frontier.ask(m.RecordFile(key, _owner(entry), record))
        self._uncommitted.append(part)

    async def _recover_all(self) -> None:
        """Before any name is given out, find the files that a kill left unrecorded."""
        async with self._recovering:
            if not self._has_recovered:
                for part in await self._on_disk(self._folder.parts):
                    await self._recover(part)
                self._has_recovered = True

    async def _recover(self, part: Part) -> None:
        entry = await self._on_disk(part.entry)
        if await self._holds(entry):
            await self._claim(entry)
            await self._record(part, entry)

    async def _holds(self, entry: JournalEntry) -> bool:
        return await self._on_disk(self._folder.holds, entry)

    async def _on_disk(self, work: Callable[[*Args], T], *args: *Args) -> T:
        with writing_to(self._folder.path):
            return await off_loop(work, *args)


def _remove_journals(parts: list[Part]) -> None:
    for part in parts:
        if part.entry().name:  # or else another download of the file has begun
            part.remove_if_unused()


def _name_key(entry: JournalEntry) -> str:
    return f"file name {names.folded(PurePosixPath(entry.name))}"


def _owner(entry: JournalEntry) -> str:
    return f"file {entry.key}"
