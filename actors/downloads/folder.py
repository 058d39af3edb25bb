"""How a download becomes a named and recorded file.

Its request is sent like any other that is awaited. The state is reached only by messages to the
frontier. Until its record is committed, a finished file's journal stands in for it, so a kill loses
neither the file nor its name.

Links that give the same name and content share a file, so one that is signed anew each day makes no
copies. A shared file is never replaced, since it may have changed for only one of them.
"""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import PurePosixPath
from typing import BinaryIO, TypeVar, TypeVarTuple
from weakref import WeakValueDictionary

import anyio
from cachetools import LRUCache
from msgspec import Struct
from msgspec.structs import replace

from chaser_trio import reasons
from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Address, Sender, send
from chaser_trio.config import CrawlConfig
from chaser_trio.downloads import names, ranges, stand_ins
from chaser_trio.downloads.folder import FilesFolder, sample_of
from chaser_trio.downloads.part import JournalEntry, Part, writing_to
from chaser_trio.items.models import File
from chaser_trio.policy.faults import Fault
from chaser_trio.policy.file_links import unsigned
from chaser_trio.policy.outcome import CANCELLED, Outcome
from chaser_trio.runtime.tasks import cleanup_scope, off_loop
from chaser_trio.state.store import Saved

T = TypeVar("T")
Args = TypeVarTuple("Args")

RECORDS = "file"
LOCK_POLL_SECONDS = 0.1
REMEMBERED_FAILURES = 10_000

_SHARED = "*"  # in place of the key that holds a name
_LASTING = (*(f"HTTP {status}" for status in reasons.GONE_STATUSES), Fault.FILE_TOO_LARGE)


class _Share(Struct, weakref=True):
    """Half of so many slots, and at least one. The rest are left to pages."""

    slots: anyio.Semaphore

    @classmethod
    def of(cls, total: int) -> "_Share":
        return cls(anyio.Semaphore(max(total // 2, 1)))


def files_folder(config: CrawlConfig, saved: Saved) -> FilesFolder:
    """A state's own id is not on disk before its first commit, so its name tells parts apart."""
    state = saved.path.name if saved.path else saved.durable
    return FilesFolder(config.settings.files_dir, f"{config.name} {state}")


class DownloadFolder:
    """Fills `files_dir` for one crawl. `start` runs a job in the background."""

    def __init__(
        self,
        config: CrawlConfig,
        saved: Saved,
        frontier: Address[m.ToFrontier],
        stats: Sender[m.Events],
        start: Callable[[Callable[[], Awaitable[None]]], None],
    ) -> None:
        self._folder, self._stats, self._start = files_folder(config, saved), stats, start
        self._settings, self._frontier, self._is_durable = config.settings, frontier, saved.durable
        self._is_shared, self._is_later_pass = saved.worker is not None, saved.pass_number > 1
        self._pass = f"{saved.crawl_id} {saved.pass_number}"
        self._share = _Share.of(config.settings.concurrency)
        self._host_shares: WeakValueDictionary[str, _Share] = WeakValueDictionary()
        self._placing: WeakValueDictionary[str, _Share] = WeakValueDictionary()  # by content
        self._failures: LRUCache[str, m.Page] = LRUCache(REMEMBERED_FAILURES)
        self._recovering, self._has_recovered = anyio.Lock(), False

    async def get(self, download: m.Download, wanted: anyio.CancelScope) -> File | m.Page | None:
        """The file, or the page of its failure, or None if `wanted` is cancelled in time."""
        await self._recover_all()
        result = self._failures.get(download.key) or await self._obtain(download, wanted)
        if download.spot and result:
            result = await self._by_spot(download.spot, result)
        return self._file(download, result) if isinstance(result, JournalEntry) else result

    async def _by_spot(self, spot: str, result: JournalEntry | m.Page) -> JournalEntry | m.Page:
        """A link with a new token has no earlier copy, but the one that stood in its spot has."""
        if isinstance(result, JournalEntry):
            await self._frontier.send(m.PutRecords(RECORDS, {spot: result.key}, _owner(result)))
        elif not _is_final(result.outcome):
            key = await self._frontier.ask(m.GetRecord(RECORDS, spot))
            known = await self._known(key) if isinstance(key, str) else None
            if known and not self._is_current(known):  # or else that link is still in use
                return known
        return result

    def _file(self, download: m.Download, entry: JournalEntry) -> File:
        return File(
            url=download.queued.url,
            path=str(self._folder.path / entry.name),
            size=entry.size,
            sha256=entry.sha256,
            content_type=entry.version.content_type,
        )

    # One file

    async def _obtain(
        self, download: m.Download, wanted: anyio.CancelScope
    ) -> JournalEntry | m.Page | None:
        known, key = await self._known(download.key), unsigned(download.key)
        is_signed = key != download.key
        if is_signed and not known:
            download, known = replace(download, key=key), await self._known(key)
        if known and self._is_current(known):
            return known
        part, host = self._folder.part_for(download.key), download.queued.host
        host_share = self._host_shares.setdefault(host, _Share.of(self._settings.host_concurrency))
        async with host_share.slots, self._share.slots:
            with await self._lock(part):
                if self._is_shared or is_signed:  # another worker or link may have got it meanwhile
                    await self._recover(part)
                    if (known := await self._known(download.key)) and self._is_current(known):
                        return known
                if wanted.cancel_called:
                    return None
                page = await self._fetch(download, part, known, wanted)
                result = await self._conclude(download, part, known, page)
        if isinstance(result, JournalEntry):
            self._start(partial(self._drop_journal, part))
        return result

    async def _known(self, key: str) -> JournalEntry | None:
        """The file's record, if this worker's folder still has that file."""
        record = await self._frontier.ask(m.GetRecord(RECORDS, key))
        entry = JournalEntry.loads(record) if isinstance(record, str) else None
        return entry if entry and await self._holds(entry) else None

    def _is_current(self, entry: JournalEntry) -> bool:
        return entry.checked_in == self._pass or self._settings.cache_mode == "offline"

    async def _lock(self, part: Part) -> BinaryIO:
        while not (lock := await self._on_disk(part.lock)):
            await anyio.sleep(LOCK_POLL_SECONDS)
        return lock

    async def _fetch(
        self,
        download: m.Download,
        part: Part,
        known: JournalEntry | None,
        wanted: anyio.CancelScope,
    ) -> m.Page:
        queued = download.queued.after(part=str(part.path), saved=known.dumps() if known else "")
        page = await self._frontier.ask(m.Fetch(queued), wanted)
        if page is None:  # the crawl is stopping; the lock stays, since a fetcher may be writing
            await anyio.sleep_forever()
        assert page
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
            await self._record(entry)
        elif outcome.state == "done" and outcome.status in ranges.WITH_FILE and entry.is_whole:
            known = known if known and await self._holds(known) else None
            if what := await self._stand_in(download, part, known, page, entry):
                await self._on_disk(part.clear)
                detail = f"{what} came in its place"
                outcome = Outcome("failed", Fault.NOT_THE_FILE.value, outcome.status, detail)
                return await self._fail(download, known, replace(page, outcome=outcome))
            async with self._alone_with(entry, known or entry):
                entry = await self._place(download, part, known, page, entry)
                await self._record(entry)
        else:
            return await self._fail(download, known, page)
        await self._count(download, outcome)
        return entry

    async def _stand_in(
        self,
        download: m.Download,
        part: Part,
        known: JournalEntry | None,
        page: m.Page,
        entry: JournalEntry,
    ) -> str | None:
        """What came, if that is not the file."""
        answer = await self._on_disk(sample_of, entry, part.path)
        if known:
            copy = await self._on_disk(sample_of, known, self._folder.path / known.name)
            return stand_ins.unlike_copy(answer, copy)
        # A redirect to /login.html names the answer, but the link still says what was meant.
        linked = names.name_for(None, [download.queued.url], entry.version.disposition, None)
        wanted = _wanted_name(download, page, entry)
        return stand_ins.unlike_names(answer, [wanted] if download.name else [wanted, linked])

    async def _fail(
        self, download: m.Download, known: JournalEntry | None, page: m.Page
    ) -> JournalEntry | m.Page:
        """Count the failure. The earlier copy stands, unless the file is gone or unwanted."""
        outcome = page.outcome
        if outcome.state == "done":  # such as a 204, or a status that the trapper handles
            outcome = Outcome("failed", f"HTTP {outcome.status}", outcome.status, "no file came")
        page = replace(page, outcome=outcome)
        if outcome.reason in _LASTING:
            self._failures[download.key] = replace(page, response=None, error=None)
        await self._count(download, outcome)
        return known if known and not _is_final(outcome) else page

    async def _count(self, download: m.Download, outcome: Outcome) -> None:
        events: m.Events = [m.FileEnded(download.queued.url, outcome)]
        await send(self._stats, events)

    # Its name and its record

    @asynccontextmanager
    async def _alone_with(self, *entries: JournalEntry) -> AsyncIterator[None]:
        """So that no file is saved twice, or replaced just as another link comes to share it."""
        contents = sorted({entry.sha256 for entry in entries})
        turns = [self._placing.setdefault(each, _Share.of(1)) for each in contents]
        async with AsyncExitStack() as stack:
            for turn in turns:
                await stack.enter_async_context(turn.slots)
            yield

    async def _place(
        self,
        download: m.Download,
        part: Part,
        known: JournalEntry | None,
        page: m.Page,
        entry: JournalEntry,
    ) -> JournalEntry:
        """Give the whole part the name that it had before, a copy's, or the first that is free."""
        folder, key = self._folder, download.key
        entry = replace(entry, key=key, checked_in=self._pass)
        if known and (known.sha256 == entry.sha256 or await self._holder(known) in (None, key)):
            return await self._on_disk(folder.replace, part, replace(entry, name=known.name))
        wanted = _wanted_name(download, page, entry)
        if wanted.parent.parts:
            wanted = await self._on_disk(folder.with_folders_made, wanted)
        copy = await self._on_disk(
            partial(folder.copy_of, is_given=bool(download.name)), entry, wanted
        )
        if copy and (placed := await self._on_disk(folder.add, part, replace(entry, name=copy))):
            await self._claim(placed)
            return placed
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
        if self._is_later_pass and await self._holder(entry) not in (None, entry.key, _SHARED):
            return False
        (others,) = await self._frontier.ask(m.Claims(_owner(entry), [([bucket], entry.key)]))
        return not others

    async def _holder(self, entry: JournalEntry) -> object:
        return await self._frontier.ask(m.GetRecord(RECORDS, _name_key(entry)))

    async def _record(self, entry: JournalEntry) -> None:
        holder = entry.key if await self._holder(entry) in (None, entry.key) else _SHARED
        values = {_name_key(entry): holder, entry.key: entry.dumps()}
        await self._frontier.send(m.PutRecords(RECORDS, values, _owner(entry)))

    async def _drop_journal(self, part: Part) -> None:
        if self._is_durable:
            await self._frontier.ask(m.Until("committed"))
        with cleanup_scope():  # that commit may have been the last
            await self._on_disk(_remove_journal, part)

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
            await self._record(entry)
            self._start(partial(self._drop_journal, part))

    async def _holds(self, entry: JournalEntry) -> bool:
        return await self._on_disk(self._folder.holds, entry)

    async def _on_disk(self, work: Callable[[*Args], T], *args: *Args) -> T:
        with writing_to(self._folder.path):
            return await off_loop(work, *args)


def _is_final(failure: Outcome) -> bool:
    return failure.reason in _LASTING or failure.is_users_skip


def _wanted_name(download: m.Download, page: m.Page, entry: JournalEntry) -> PurePosixPath:
    urls, version = (page.request.url, download.queued.url), entry.version
    return names.name_for(download.name, urls, version.disposition, version.content_type)


def _remove_journal(part: Part) -> None:
    if part.entry().name:  # or else another download of the file has begun
        part.remove_if_unused()


def _name_key(entry: JournalEntry) -> str:
    return f"file name {names.folded(PurePosixPath(entry.name))}"


def _owner(entry: JournalEntry) -> str:
    return f"file {entry.key}"
