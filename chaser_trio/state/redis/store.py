"""The frontier store that workers share. Its scheduler is in `lua/`, and runs on the server.

If the server has taken this worker for dead, its leases have expired and others have those
requests. It is then granted no page until it has ended them all, so it never holds one twice. If it
writes files, it also waits for the next checkpoint, which takes the rows of those pages back.
"""

import json
import os
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from itertools import count
from uuid import uuid4

from msgspec.structs import replace

from chaser_trio import urls
from chaser_trio.config import CrawlConfig
from chaser_trio.frontier.queued import QueuedRequest, has_given_items, with_new_tries
from chaser_trio.items.storable import JsonValue
from chaser_trio.policy.outcome import Outcome
from chaser_trio.policy.robots import RobotsFile
from chaser_trio.policy.throttle import ThrottleState
from chaser_trio.state.redis.connection import Operation, RedisConnection
from chaser_trio.state.redis.forms import (
    TEAM_VARIABLE,
    Answer,
    flat_outcome,
    flat_place,
    flat_request,
    positions_of,
    request_of,
    text_of,
)
from chaser_trio.state.redis.job import check_job, check_job_trappers
from chaser_trio.state.redis.migration import migrate
from chaser_trio.state.redis.records import RedisRecords
from chaser_trio.state.redis.server import FORMAT, Server
from chaser_trio.state.store import (
    DROPPED,
    ITEMS,
    LeaseBatch,
    Progress,
    Saved,
    Selection,
)
from chaser_trio.totals import FROM_THE_START, Totals


class RedisStore(RedisRecords):
    """One worker's `SharedStore`, which documents its methods."""

    def __init__(self, config: CrawlConfig, url: str) -> None:
        self._config, self._server = config, Server(url)
        super().__init__(config, RedisConnection(config, self._server))
        self._without_delay = replace(config.politeness, delay=0)  # each worker adds its own delay
        self._admissions: list[JsonValue] = []  # of the last operation, if that is an `admit`
        self._finished: list[Operation] = []  # these wait for `commit`
        self._finished_leases = 0
        self._new_totals: Counter[str] = Counter()  # and so do these
        self._leased: set[str] = set()
        self._awaited: dict[str, QueuedRequest] = {}
        self._expired = False
        self._first_positions: dict[str, str] = {}  # of this worker's parts, if it has any
        self._must_go_back = False
        self._skipped: Counter[str] = Counter()
        self._duplicates = 0
        self._held: deque[str] = deque()  # ids, oldest first
        self._held_ids = count()
        self._run = 0
        # The latest grant holds until this worker or another changes something, or a time comes.
        self._latest = LeaseBatch()
        self._is_stale = True
        self._was_filled = True  # it gave all that was wanted, so there may be more
        self._wake_at = float("inf")

    @asynccontextmanager
    async def open(self, wake_up: Callable[[], None]) -> AsyncIterator[Saved]:
        def on_news() -> None:
            if not self._is_stale:
                self.mark_stale()
                wake_up()

        async with self._connection.open(on_news):
            survey = await self._connection.ask("survey")
            check_job(self._config, self._server, survey)
            if self._server.check_format(survey["meta"]) < FORMAT:
                await migrate(self._connection)
            yield await self._join()

    def mark_stale(self) -> None:
        """Make the next `lease` ask the server, as a heartbeat or another worker's news does."""
        self._is_stale = True

    async def _join(self) -> Saved:
        trappers = json.dumps([trapper.name for trapper in self._config.trappers])
        joiner: JsonValue = {
            "identity": {"format": FORMAT, "crawl": uuid4().hex, "trappers": trappers},
            "team": os.environ.get(TEAM_VARIABLE, self._connection.name),
            "retry_failed": self._config.settings.retry_failed,
            "quota_per_run": ITEMS,
            "from_the_start": FROM_THE_START,
        }
        joined = await self._ask("join", joiner)
        # Another worker may have come first since the survey.
        check_job_trappers(self._config, self._server, joined["meta"])
        while failed := await self._ask("some_failed"):
            anew = {key: packed and with_new_tries(packed) for key, packed in failed.items()}
            self._batch.append(("retry", anew))
        self._run, self._held = joined["run"], deque(sorted(joined["held"]))
        return Saved(
            crawl_id=joined["meta"]["crawl"],
            durable=True,
            resumed=joined["meta"]["resumed"] != "0",
            worker=self._connection.name,
            held=[joined["held"][each] for each in self._held],
            totals=await self.totals(),
        )

    def _take_in(self, answer: Answer) -> None:
        if answer["expired"]:
            self._on_expiry()
        self._skipped.update(answer["skipped"])
        self._duplicates += answer["duplicates"]
        super()._take_in(answer)

    def _on_expiry(self) -> None:
        if lost := len(self._leased) + len(self._finished):
            self._config.log.warning("leases lost, so some pages are done again", requests=lost)
        self._expired = self._is_stale = True
        self._must_go_back = bool(self._first_positions)
        self._finished, self._finished_leases = [], 0
        self._new_totals.clear()
        self._hosts.forget_jars()
        for key in self._awaited.keys() - self._leased:  # the server has taken them off its queues
            self.admit_awaited(self._awaited[key])

    def admit(self, queued: QueuedRequest) -> None:
        if not (self._batch and self._batch[-1][0] == "admit"):
            self._admissions = []
            self._batch.append(("admit", self._admissions))
        self._admissions.append(flat_request(queued))

    def admit_awaited(self, queued: QueuedRequest, wait: float = 0) -> None:
        self._awaited[queued.key] = queued
        self._batch.append(("await", flat_place(queued), wait))

    def _withdraw(self, queued: QueuedRequest) -> None:
        del self._awaited[queued.key]
        self._batch.append(("withdraw", queued.key))

    def refuse(self, queued: QueuedRequest, reason: str) -> None:
        self._batch.append(("refuse", flat_request(queued), Outcome("skipped", reason).reason))

    def seeded(self) -> None:
        self._batch.append(("seeded",))

    async def lease(
        self, wanted: int, *, pages: int | None = None, reserved: int = 0
    ) -> LeaseBatch:
        if self._may_rejoin:
            self._expired, self._is_stale = False, True
        pages = 0 if self._expired else wanted if pages is None else pages
        wanted = wanted if self._awaited else pages
        may_gain = wanted and (self._was_filled or self._clock() >= self._wake_at)
        if self._batch or self._has_news or self._is_stale or may_gain:
            grant = await self._lease(wanted, pages, reserved)
        else:
            grant = self._latest
        skipped, self._skipped = self._skipped, Counter()
        duplicates, self._duplicates = self._duplicates, 0
        wake_in = None if self._wake_at == float("inf") else self._wake_at - self._clock()
        if self._may_rejoin:
            wake_in = 0
        return replace(grant, wake_in=wake_in, skipped=skipped, duplicates=duplicates)

    @property
    def _may_rejoin(self) -> bool:
        return self._expired and not (self._leased or self._must_go_back)

    async def _lease(self, wanted: int, pages: int, reserved: int) -> LeaseBatch:
        asked_at, leased = self._clock(), len(self._leased)
        has_news = self._has_news or bool(self._batch)
        self._is_stale = self._has_news = False
        result = await self._ask(
            "lease", wanted, pages, reserved, leased, self._finished_leases, has_news
        )
        requests = [self._awaited.get(flat[0]) or request_of(flat) for flat in result["requests"]]
        self._hosts.hold_slots(queued.host for queued in requests)
        self._leased.update(queued.key for queued in requests)
        self._was_filled = len(requests) >= min(pages, wanted - reserved)
        wake_in = result["wake_in"]
        self._wake_at = float("inf") if wake_in is False else self._clock() + wake_in
        self._latest = LeaseBatch(
            pending=result["pending"],
            exhausted=result["exhausted"],
            out_of_pages=result["out_of_pages"],
        )
        return replace(
            self._latest,
            requests=[(queued, self.throttle(queued.host)) for queued in requests],
            send_within=asked_at + self._connection.lease_seconds - self._clock(),
        )

    def sent(self, queued: QueuedRequest, ago: float) -> None:
        self._batch.append(("sent", queued.key, queued.host, ago))

    def throttle(self, host: str) -> ThrottleState:
        return self._hosts.throttle(host)

    def release(
        self, queued: QueuedRequest, throttle: ThrottleState, *, pause: float, spent: bool
    ) -> None:
        from_version = self._hosts.release(queued.host, throttle)
        learnt = (
            text_of(throttle),
            self._without_delay.gap(throttle),
            self._without_delay.slots(throttle),
            from_version,
        )
        self._batch.append(("release", queued.key, queued.host, pause, spent, *learnt))

    def put_back(self, queued: QueuedRequest, wait: float) -> None:
        self._leased.discard(queued.key)
        if queued.kind.is_awaited:
            self._withdraw(queued)
            self.admit_awaited(queued, wait)
        else:
            self._batch.append(("put_back", queued.key, queued.packed(), wait))

    async def land(self, queued: QueuedRequest, key: str) -> bool:
        known = await self._ask("land", queued.key, key)
        if known and has_given_items(*known):
            self._batch.append(("leave_alone", key))
            return False
        return known is not False

    def finish(self, queued: QueuedRequest, outcome: Outcome) -> None:
        self._leased.discard(queued.key)
        self._is_stale |= not self._leased  # the crawl may be over, or a suspect may be had
        if queued.kind.is_awaited:
            self._withdraw(queued)
        elif not self._expired:
            packed = outcome.state == "failed" and queued.packed()
            ending = (flat_outcome(outcome), packed, queued.landed or False, outcome.is_duplicate)
            self._finished.append(("finish", queued.key, *ending))
            self._finished_leases += 2 if queued.landed else 1

    def add_totals(self, counts: Totals) -> None:
        if not self._expired:
            self._new_totals.update(counts)

    def redirect(self, queued: QueuedRequest, outcome: Outcome, hop: QueuedRequest) -> None:
        if queued.kind.is_awaited:
            self.put_back(hop, 0)
            return
        self._leased.discard(queued.key)
        ending = (flat_outcome(outcome), not queued.kind.is_page)
        self._batch.append(("redirect", queued.key, *ending, flat_request(hop)))

    def await_robots(self, queued: QueuedRequest, *, probe: bool = False) -> None:
        origin = urls.origin_of(queued.url)
        self._batch.append(("await_robots", flat_request(queued), origin, self._clock(), probe))

    def put_robots(self, queued: QueuedRequest, file: RobotsFile) -> None:
        self._leased.discard(queued.key)
        origin = str(queued.state.robots_for)
        robots: JsonValue = {
            "file": text_of(file),
            "expires": file.expires,
            "readable": not file.reason,
        }
        self._batch.append(("put_robots", queued.key, origin, urls.host_of(f"{origin}/"), robots))

    async def drop(self, selection: Selection) -> int:
        now, dropped = self._clock(), 0
        async for some in self._scan("some_queued"):
            keys = [
                key
                for key, (host, added, packed) in some.items()
                if selection.matches(host, now - float(added), packed)
            ]
            dropped += await self._ask("drop", keys, flat_outcome(DROPPED))
        self._skipped[DROPPED.reason] += dropped
        self._has_news = True
        return dropped

    async def commit(self, progress: Progress | None) -> Mapping[str, JsonValue] | None:
        held = self._change_held(progress) if progress else {}
        self._batch += self._finished
        self._finished, self._finished_leases = [], 0
        if self._new_totals:
            self._batch.append(("add_totals", dict(self._new_totals)))
            self._new_totals.clear()
        if progress and progress.stages:
            return await self._commit_parts(progress, held)
        if self._batch or held:
            await self._ask("hold", held)
        return None

    async def _commit_parts(
        self, progress: Progress, held: Mapping[str, str | bool]
    ) -> Mapping[str, JsonValue] | None:
        positions = {name: json.dumps(state) for name, state in progress.stages.items()}
        self._first_positions = self._first_positions or positions
        checkpoint: JsonValue = {
            "positions": positions,
            "first": self._first_positions,
            "held": held,
            "last": progress.last,
            "void": self._expired,
        }
        if not (committed := await self._ask("checkpoint", checkpoint)):
            return None
        self._must_go_back = bool(self._leased)  # their rows are still to come
        return positions_of(committed)

    def _change_held(self, progress: Progress) -> dict[str, str | bool]:
        """The items to hold, and False for those to release, by id."""
        changes: dict[str, str | bool] = {
            f"{self._run:08x} {self._connection.name} {next(self._held_ids):012x}": item
            for item in progress.hold
        }
        self._held += changes
        return changes | {self._held.popleft(): False for _ in range(progress.release)}
