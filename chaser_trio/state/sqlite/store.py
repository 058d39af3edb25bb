"""The frontier store of one process.

Decisions are made in memory and written behind, in batches. A request that is out stays pending in
the database until it finishes, so a resume has nothing to repair.
"""

import sqlite3
from collections import Counter
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager
from itertools import count
from pathlib import Path

import attrs
from cachetools import LRUCache
from msgspec.structs import asdict, replace

from chaser_trio import urls
from chaser_trio.config import CrawlConfig
from chaser_trio.frontier.queued import QueuedRequest
from chaser_trio.frontier.scheduler import Host, Scheduler
from chaser_trio.items.storable import JsonValue
from chaser_trio.policy.claims import Claim
from chaser_trio.policy.cookies import Cookie, CookieJar
from chaser_trio.policy.outcome import Outcome
from chaser_trio.policy.robots import RobotsFile
from chaser_trio.policy.throttle import ThrottleState
from chaser_trio.runtime.tasks import cleanup_scope, off_loop
from chaser_trio.state.sqlite import statefile
from chaser_trio.state.sqlite.opening import begin_run, check_and_migrate
from chaser_trio.state.sqlite.requests import Known
from chaser_trio.state.sqlite.seen_filter import seen_filter
from chaser_trio.state.sqlite.tables import Tables
from chaser_trio.state.sqlite.write_behind import WriteBehind
from chaser_trio.state.store import DROPPED, LeaseBatch, Progress, Saved, Selection
from chaser_trio.totals import Totals


class SqliteStore:
    """A `FrontierStore`, whose methods are described there."""

    def __init__(self, config: CrawlConfig, path: Path | None) -> None:
        self._config = config
        self._path = path
        self._clock = config.clock
        self._scheduler = Scheduler(config.politeness, config.bounds)
        self._changed_hosts: set[Host] = set()
        self._out: dict[str, int] = {}  # granted or landed on, with the order of arrival
        self._first_parents: dict[str, str | None] = {}  # of known pages that were landed on
        self._doubtful: list[tuple[QueuedRequest, str | None]] = []
        self._skipped: Counter[str] = Counter()
        self._duplicates = 0
        self._jars: LRUCache[str, CookieJar] = LRUCache(config.bounds.origins_in_memory)
        self._claimants: set[str] = set()
        self._in_flight = 0
        self._pages_left = config.settings.max_pages or float("inf")

    @asynccontextmanager
    async def open(self, wake_up: Callable[[], None]) -> AsyncIterator[Saved]:
        files = ExitStack()
        try:
            with statefile.translated(self._path):
                saved = await off_loop(self._load, files)
            yield saved
        finally:
            with cleanup_scope():
                await off_loop(files.close)

    def _load(self, files: ExitStack) -> Saved:
        db = files.enter_context(statefile.for_crawling(self._path))
        self._tables = Tables(db)
        self._requests = self._tables.requests
        check_and_migrate(self._config, db, self._tables, self._path)
        saved = self._begin_run(db)
        self._db = WriteBehind(self._tables, self._path)
        self._orders = count(self._requests.last_order() + 1)
        # The filter has seen every key, or is absent: to refill it would delay a resume.
        self._filter = None if saved.resumed else seen_filter()
        return saved

    def _begin_run(self, db: sqlite3.Connection) -> Saved:
        saved = begin_run(self._config, self._tables, self._scheduler, self._path)
        self._totals = Counter(saved.totals)
        if self._scheduler.pending:
            self._commit(None)
        return saved

    def admit(self, queued: QueuedRequest) -> None:
        self._consider(queued, None)

    def admit_awaited(self, queued: QueuedRequest) -> None:
        self._queue(queued)

    def refuse(self, queued: QueuedRequest, reason: str) -> None:
        self._consider(queued, reason)

    def seeded(self) -> None:
        pass

    def _consider(self, queued: QueuedRequest, refusal: str | None) -> None:
        if self._filter is None or self._filter.add(queued.key):
            self._doubtful.append((queued, refusal))
        else:
            self._enter(queued, refusal, None)

    async def _confirm(self) -> None:
        """Ask the database about the keys that the filter could not call new."""
        if doubtful := self._doubtful:
            self._doubtful = []
            known = await self._db.ask(self._requests.known, [each.key for each, _ in doubtful])
            for queued, refusal in doubtful:
                found = self._db.unwritten(queued.key) or known.get(queued.key)
                self._enter(queued, refusal, found)

    def _enter(self, queued: QueuedRequest, refusal: str | None, known: Known | None) -> None:
        if queued.key in self._out or (known and (refusal or known.state != "refused")):
            self._duplicates += queued.is_asked_for and not refusal
            return
        if known:
            self._skipped[known.reason] -= 1
        if refusal:
            self._skipped[refusal] += 1
            self._db.put_request(next(self._orders), queued, "refused", Outcome("skipped", refusal))
        else:
            self._queue(queued)

    def _queue(self, queued: QueuedRequest) -> None:
        order = next(self._orders)
        self._db.put_request(order, queued, "pending")
        self._scheduler.add((queued.rank, order, queued), self._clock())

    async def lease(
        self, wanted: int, *, pages: int | None = None, reserved: int = 0
    ) -> LeaseBatch:
        await self._confirm()
        await self._db.write_if_many()
        scheduler, now = self._scheduler, self._clock()
        requests: list[tuple[QueuedRequest, ThrottleState]] = []
        most_pages = min(wanted if pages is None else pages, self._pages_left - self._in_flight)
        while (host := scheduler.next_host(now)) and len(requests) < wanted:
            most = min(most_pages, wanted - reserved) if host.in_flight else most_pages
            if host.next_is_page and len(requests) >= most:
                break
            if host.front:
                _, order, queued = scheduler.take(host, now)
                self._out[queued.key] = order
                requests.append((queued, host.throttle))
            else:
                await self._fill(host)
        self._in_flight += len(requests)
        skipped, self._skipped = self._skipped, Counter()
        duplicates, self._duplicates = self._duplicates, 0
        wake_at = scheduler.wake_at()
        return LeaseBatch(
            requests=requests,
            pending=scheduler.pending,
            wake_in=None if wake_at is None else wake_at - self._clock(),
            exhausted=not (scheduler.pending or self._out),
            out_of_pages=not self._pages_left,
            skipped=skipped,
            duplicates=duplicates,
        )

    async def _fill(self, host: Host) -> None:
        """Read the next part of a host's queue into its empty front."""
        scheduler = self._scheduler
        entries = await self._db.ask(
            self._requests.front, host.name, host.floor, max(scheduler.room, 4)
        )
        rank, order, _ = entries[-1]
        host.floor = (rank, order + 1)
        host.front = [
            entry
            for entry in entries
            if entry[2].key not in self._out and not scheduler.is_retrying(entry[2].key)
        ]
        host.behind -= len(host.front)
        scheduler.reconsider(host, self._clock())

    def sent(self, queued: QueuedRequest, ago: float) -> None:
        host = self._scheduler.host(queued.host)
        host.last_sent = max(host.last_sent, self._clock() - ago)
        self._update(host, queued)

    def throttle(self, host: str) -> ThrottleState:
        return self._scheduler.host(host).throttle

    def release(
        self, queued: QueuedRequest, throttle: ThrottleState, *, pause: float, spent: bool
    ) -> None:
        host = self._scheduler.host(queued.host)
        host.throttle = throttle
        if pause:
            host.paused_until = max(host.paused_until, self._clock() + pause)
        host.in_flight -= 1
        self._in_flight -= 1
        self._pages_left -= spent
        self._update(host, queued)

    def _update(self, host: Host, queued: QueuedRequest) -> None:
        if host.sending == queued.key:
            host.sending = None
        if self._path:
            self._changed_hosts.add(host)
        self._scheduler.reconsider(host, self._clock())

    def put_back(self, queued: QueuedRequest, wait: float) -> None:
        order = self._out.pop(queued.key)
        self._db.put_request(order, queued, "pending")
        self._scheduler.add_later((queued.rank, order, queued), self._clock() + wait)

    async def land(self, queued: QueuedRequest, key: str) -> bool:
        await self._confirm()
        if key in self._out:
            return False
        known = None
        if self._filter is None or self._filter.add(key):
            known = (await self._db.ask(self._requests.known, [key])).get(key)
        if known:
            if known.has_given_items:
                return False
            if known.state == "pending":
                self._scheduler.remove(queued.host, [key], self._clock())
            if known.state == "refused":
                self._skipped[known.reason] -= 1
            else:
                self._first_parents[key] = known.parent
        self._out[key] = known.order if known else next(self._orders)
        return True

    def finish(self, queued: QueuedRequest, outcome: Outcome) -> None:
        order = self._out.pop(queued.key)
        if queued.landed or outcome.is_duplicate:
            self._db.forget_request(queued.key)
        if key := queued.landed:
            order, parent = self._out.pop(key), self._first_parents.pop(key, queued.parent)
            queued = replace(queued, key=key, parent=parent, landed=None)
        if not outcome.is_duplicate:
            self._db.put_request(order, queued, outcome.state, outcome)

    def redirect(self, queued: QueuedRequest, outcome: Outcome, hop: QueuedRequest) -> None:
        self.finish(queued, outcome)
        self._queue(hop)

    async def robots(self, origin: str) -> RobotsFile | None:
        files = [RobotsFile(**fields) for fields in await self._db.records("robots", origin)]
        return max(files, key=lambda file: (file.expires, not file.reason), default=None)

    def await_robots(self, queued: QueuedRequest, *, probe: bool = False) -> None:
        host, origin = self._scheduler.host(queued.host), urls.origin_of(queued.url)
        if origin not in host.awaited:
            host.awaited += (origin,)
            self._queue(queued)

    def put_robots(self, queued: QueuedRequest, file: RobotsFile) -> None:
        origin = str(queued.state.robots_for)
        del self._out[queued.key]
        self._db.put_record("robots", origin, "unreadable", None)
        self._db.put_record("robots", origin, "unreadable" if file.reason else "", asdict(file))
        host = self._scheduler.host(urls.host_of(f"{origin}/"))
        host.awaited = tuple(each for each in host.awaited if each != origin)
        self._scheduler.reconsider(host, self._clock())

    async def jar(self, site: str) -> CookieJar:
        if site not in self._jars:
            stored = await self._db.records("cookie", site)
            self._jars[site] = CookieJar(Cookie(**fields) for fields in stored)
        return self._jars[site]

    def put_cookies(self, site: str, changed: Sequence[Cookie]) -> None:
        for cookie in changed:
            fields = None if cookie.expired(self._clock()) else attrs.asdict(cookie)
            self._db.put_record("cookie", site, ascii(cookie.id), fields)

    async def cookies(self) -> list[Cookie]:
        stored = (
            Cookie(**fields) for _, fields in await self._db.ask(self._tables.records, "cookie")
        )
        return [cookie for cookie in stored if not cookie.expired(self._clock())]

    async def forget_jars(self, prefix: str) -> None:
        for name in [name for name in self._jars if f" {prefix}" in name]:
            del self._jars[name]
        await self._db.ask(self._tables.forget_records, "cookie", f" {prefix}")

    async def record(self, kind: str, name: str) -> JsonValue:
        return next(iter(await self._db.records(kind, name)), None)

    def put_record(self, kind: str, name: str, value: JsonValue) -> None:
        self._db.put_record(kind, name, "", value)

    async def try_lock(self, name: str) -> bool:
        return True

    def unlock(self, name: str) -> None:
        pass

    async def claim(self, owner: str, claims: Sequence[Claim]) -> list[list[str]]:
        self._claimants.add(owner)
        return await self._db.ask(self._tables.claim, owner, claims)

    def settle_claims(self, owner: str) -> None:
        if owner in self._claimants:
            self._claimants.remove(owner)
            self._db.settle_claims(owner)

    async def take(self, quota: str, holder: str, amount: int, limit: int) -> tuple[int, int]:
        return await self._db.ask(self._tables.take, quota, holder, amount, limit)

    def add_totals(self, counts: Totals) -> None:
        self._totals.update(counts)

    async def totals(self) -> Totals:
        return dict(self._totals)

    async def forget_totals(self, names: Sequence[str]) -> None:
        for name in names:
            del self._totals[name]

    async def outcomes(self) -> Mapping[tuple[str, str], int]:
        return await self._db.ask(self._requests.count_by_outcome)

    async def drop(self, selection: Selection) -> int:
        await self._confirm()
        by_host = await self._db.ask(self._requests.drop, selection, self._clock(), [*self._out])
        for host, keys in by_host.items():
            self._scheduler.remove(host, keys, self._clock())
        dropped = sum(map(len, by_host.values()))
        self._skipped[DROPPED.reason] += dropped
        return dropped

    async def commit(self, progress: Progress | None) -> None:
        if not self._path:
            return
        await self._confirm()
        for host in self._changed_hosts:
            record: JsonValue = [asdict(host.throttle), host.last_sent, host.paused_until]
            self._db.put_record("host", host.name, "", record)
        self._changed_hosts.clear()
        await self._db.ask(self._commit, progress)

    def _commit(self, progress: Progress | None) -> None:
        self._tables.put_meta("totals", dict(self._totals))
        self._tables.commit(progress)
