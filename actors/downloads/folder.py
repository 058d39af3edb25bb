"""How a download becomes a named and recorded file.

Its request is sent like any other that is awaited. Until its record is committed, a finished
file's journal stands in for it, so a kill loses neither the file nor its name.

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

from chaser_trio import reasons, totals
from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Address, Sender, send
from chaser_trio.actors.downloads.records import Records
from chaser_trio.actors.downloads.trips import Trips
from chaser_trio.config import CrawlConfig
from chaser_trio.downloads import names, ranges, stand_ins
from chaser_trio.downloads.folder import FilesFolder, sample_of
from chaser_trio.downloads.part import JournalEntry, Part, Unwritten
from chaser_trio.frontier.queued import QueuedRequest
from chaser_trio.items.models import File
from chaser_trio.policy.faults import Fault
from chaser_trio.policy.file_links import unsigned
from chaser_trio.policy.outcome import CANCELLED, Outcome
from chaser_trio.runtime.disk import writing_to
from chaser_trio.runtime.tasks import cleanup_scope
from chaser_trio.state.store import Saved

T = TypeVar("T")
Args = TypeVarTuple("Args")

LOCK_POLL_SECONDS = 0.1
REMEMBERED_FAILURES = 10_000
GATHER_SECONDS = 0.025
MOST_GATHERED = 32  # files that have left their slots, and have no name yet

_LASTING = (*reasons.GONE, Fault.FILE_TOO_LARGE)


class _Share(Struct, weakref=True):
    """Half of so many slots, and at least one. The rest are left to pages."""

    slots: anyio.Semaphore

    @classmethod
    def of(cls, total: int) -> "_Share":
        return cls(anyio.Semaphore(max(total // 2, 1), fast_acquire=True))

    @property
    def has_queue(self) -> bool:
        return self.slots.statistics().tasks_waiting > 0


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
        self._clock = config.clock
        self._records = Records(self._folder.path, saved, frontier)
        self._is_shared = saved.worker is not None
        self._pass = f"{saved.crawl_id} {saved.pass_number}"
        self._last_pass = f"{saved.crawl_id} {saved.pass_number - 1}"
        self._share = _Share.of(config.settings.concurrency)
        self._host_shares: WeakValueDictionary[str, _Share] = WeakValueDictionary()
        self._gathered = anyio.Semaphore(MOST_GATHERED, fast_acquire=True)
        self._trips = Trips()
        self._placing: dict[str, anyio.Event] = {}  # by the contents and the names concerned
        self._recorded: list[Part] = []  # whose journals are yet to be dropped
        self._failures: LRUCache[str, m.Page] = LRUCache(REMEMBERED_FAILURES)
        self._recovering, self._has_recovered = anyio.Lock(), False

    async def get(
        self, download: m.Download, wanted: anyio.CancelScope
    ) -> m.Downloaded | m.Page | None:
        """The file, or the page of its failure, or None if `wanted` is cancelled in time."""
        if not self._has_recovered:
            await self._recover_all()
        result = self._failures.get(download.key) or await self._obtain(download, wanted)
        if download.spot and result:
            result = await self._by_spot(download, result)
        return self._file(download, result) if isinstance(result, JournalEntry) else result

    async def _by_spot(
        self, download: m.Download, result: JournalEntry | m.Page
    ) -> JournalEntry | m.Page:
        """A link with a new token has no earlier copy, but the one that stood in its spot has."""
        if isinstance(result, JournalEntry):
            await self._records.put_spot(download.spot, result)
        elif not _is_final(result.outcome):
            if download.rival and await self._records.key_at(download.rival):
                return result
            key = await self._records.key_at(download.spot)
            known = await self._known(key) if key else None
            if known and not self._is_current(known):  # or else that link is still in use
                return known
        return result

    def _file(self, download: m.Download, entry: JournalEntry) -> m.Downloaded:
        file = File(
            url=download.queued.url,
            path=str(self._folder.path / entry.name),
            size=entry.size,
            sha256=entry.sha256,
            content_type=entry.version.content_type,
        )
        return m.Downloaded(file, entry.unchanged_since)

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
        if not (host_share := self._host_shares.get(host)):
            host_share = self._host_shares[host] = _Share.of(self._settings.host_concurrency)
        async with AsyncExitStack() as until_named:
            async with host_share.slots, self._share.slots:
                journal = until_named.enter_context(await self._lock(part))
                if self._is_shared or is_signed:  # another worker or link may have got it meanwhile
                    await self._recover(part)
                    if (known := await self._known(download.key)) and self._is_current(known):
                        return known
                if wanted.cancel_called:
                    return None
                saved, was_begun = known.dumps() if known else "", journal.tell() > 0
                queued = download.queued.after(part=part.path, saved=saved, was_begun=was_begun)
                page = await self._fetch(queued, wanted)
                await until_named.enter_async_context(self._gathered)
                is_busy = host_share.has_queue or self._share.has_queue
            if is_busy:  # more are coming, and those that wake together share the trips that follow
                await anyio.sleep(-anyio.current_time() % GATHER_SECONDS)
            result = await self._conclude(download, part, known, page)
        if isinstance(result, JournalEntry):
            self._drop_journal(part)
        return result

    async def _known(self, key: str) -> JournalEntry | None:
        """The file's record, if this worker's folder still has that file."""
        entry = await self._records.of(key)
        return entry if entry and await self._holds(entry) else None

    def _is_current(self, entry: JournalEntry) -> bool:
        return entry.checked_in == self._pass or self._settings.cache_mode == "offline"

    async def _lock(self, part: Part) -> BinaryIO:
        while not (lock := await self._on_disk(part.lock)):
            await anyio.sleep(LOCK_POLL_SECONDS)
        return lock

    async def _fetch(self, queued: QueuedRequest, wanted: anyio.CancelScope) -> m.Page:
        page = await self._frontier.ask(m.Fetch(queued), wanted)
        if page is None:  # the crawl is stopping; the lock stays, since a fetcher may be writing
            await anyio.sleep_forever()
        assert page
        return page

    async def _conclude(
        self, download: m.Download, part: Part, known: JournalEntry | None, page: m.Page
    ) -> JournalEntry | m.Page | None:
        outcome, unwritten, page = page.outcome, page.unwritten, replace(page, unwritten=None)
        if outcome == CANCELLED:
            return None
        if outcome.state == "done" and outcome.status == ranges.NOT_MODIFIED and known:
            entry = self._confirmed(known, known)
            await self._on_disk(part.note, entry)
            await self._record(entry)
        elif outcome.state == "done" and outcome.status in ranges.WITH_FILE:
            if isinstance(unwritten, Unwritten):
                part, entry = replace(part, content=unwritten.content), unwritten.entry
            elif not (entry := await self._on_disk(part.entry)).is_whole:
                return await self._fail(download, known, page)
            known = known if known and await self._holds(known) else None
            wanted = _wanted_names(download, page, entry)
            if what := await self._stand_in(part, known, entry, wanted):
                await self._on_disk(part.clear)
                detail = f"{what} came in its place"
                outcome = Outcome("failed", Fault.NOT_THE_FILE.value, outcome.status, detail)
                return await self._fail(download, known, replace(page, outcome=outcome))
            async with self._alone_with(
                {entry.sha256, (known or entry).sha256, names.folded(wanted[0])}
            ):
                entry = await self._place(download, part, known, entry, wanted[0])
        else:
            return await self._fail(download, known, page)
        await self._count(download, outcome)
        return entry

    async def _stand_in(
        self,
        part: Part,
        known: JournalEntry | None,
        entry: JournalEntry,
        wanted: list[PurePosixPath],
    ) -> str | None:
        """What came, if that is not the file."""
        if part.content is None:
            answer = await self._on_disk(sample_of, entry, part.path)
        else:
            answer = stand_ins.Sample(entry.version, part.content[: stand_ins.SAMPLE_BYTES])
        if known:
            copy = await self._on_disk(sample_of, known, self._folder.path / known.name)
            return stand_ins.unlike_copy(answer, copy)
        return stand_ins.unlike_names(answer, wanted)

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
        if self._is_durable:
            await self._frontier.send(m.AddTotals(totals.of_failed_file(outcome.reason)))
        return known if known and not _is_final(outcome) else page

    async def _count(self, download: m.Download, outcome: Outcome) -> None:
        events: m.Events = [m.FileEnded(download.queued.url, outcome)]
        await send(self._stats, events)

    # Its name and its record

    @asynccontextmanager
    async def _alone_with(self, contents_and_name: set[str]) -> AsyncIterator[None]:
        """No name may be given twice, nor a file be saved twice or replaced as it gets shared."""
        while busy := contents_and_name & self._placing.keys():
            await self._placing[busy.pop()].wait()
        self._placing |= dict.fromkeys(contents_and_name, done := anyio.Event())
        try:
            yield
        finally:
            for each in contents_and_name:
                del self._placing[each]
            done.set()

    async def _place(
        self,
        download: m.Download,
        part: Part,
        known: JournalEntry | None,
        entry: JournalEntry,
        wanted: PurePosixPath,
    ) -> JournalEntry:
        """Record the whole part under the name that it had, a copy's, or the first that is free."""
        folder, records, key = self._folder, self._records, download.key
        entry = self._confirmed(replace(entry, key=key), known)
        if known and (known.sha256 == entry.sha256 or await records.holder(known) in (None, key)):
            entry = await self._on_disk(folder.replace, part, replace(entry, name=known.name))
            return await self._record(entry)
        if len(wanted.parts) > 1:
            wanted = await self._on_disk(folder.with_folders_made, wanted)
        add = partial(folder.add, is_given=bool(download.name))
        candidates = names.alternatives(wanted, key)
        while True:
            named = replace(entry, name=str(next(candidates)))
            if not await records.claim(named, holder := await records.holder(named)):
                continue
            if placed := await self._on_disk(add, part, named, wanted):
                if placed.name != named.name or self._is_shared:
                    holder = await records.holder(placed)
                await records.put(placed, holder)
                return placed

    def _confirmed(self, entry: JournalEntry, known: JournalEntry | None) -> JournalEntry:
        """A file that the last pass did not get may have been gone, so it counts as fresh."""
        since = self._clock()
        if known and known.checked_in == self._last_pass and _is_same(known, entry):
            since = known.unchanged_since
        return replace(entry, checked_in=self._pass, since=since)

    async def _record(self, entry: JournalEntry) -> JournalEntry:
        await self._records.put(entry, await self._records.holder(entry))
        return entry

    def _drop_journal(self, part: Part) -> None:
        """Once its record is committed, together with the others of that commit."""
        self._recorded.append(part)
        if len(self._recorded) == 1:
            self._start(self._drop_journals)

    async def _drop_journals(self) -> None:
        while count := len(self._recorded):
            if self._is_durable:
                await self._frontier.ask(m.Until("committed"))
            else:
                await anyio.sleep(self._settings.checkpoint_interval)
            with cleanup_scope():  # that commit may have been the last
                await self._on_disk(self._folder.drop_journals, self._recorded[:count])
            del self._recorded[:count]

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
            await self._record(entry)
            self._drop_journal(part)

    async def _holds(self, entry: JournalEntry) -> bool:
        return await self._on_disk(self._folder.holds, entry)

    async def _on_disk(self, work: Callable[[*Args], T], *args: *Args) -> T:
        with writing_to(self._folder.path):
            return await self._trips.run(work, *args)


def _is_same(old: JournalEntry, new: JournalEntry) -> bool:
    return (old.sha256, old.version.content_type) == (new.sha256, new.version.content_type)


def _is_final(failure: Outcome) -> bool:
    return failure.reason in _LASTING or failure.is_users_skip


def _wanted_names(download: m.Download, page: m.Page, entry: JournalEntry) -> list[PurePosixPath]:
    """The one to give, first. A redirect to /login.html gives that, but the link has a say too."""
    urls, version = (page.request.url, download.queued.url), entry.version
    wanted = names.name_for(download.name, urls, version.disposition, version.content_type)
    if download.name or urls[0] == urls[1]:
        return [wanted]
    return [wanted, names.name_for(None, urls[1:], version.disposition, None)]
