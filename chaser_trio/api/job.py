"""One job: a crawl that may take many runs, since the server can stop between them."""

import time
from contextlib import suppress
from datetime import datetime
from functools import partial
from hashlib import sha256

import anyio
import attrs
import msgspec
from anyio.abc import TaskGroup

from chaser_trio import urls
from chaser_trio.alerts.notice import Notice
from chaser_trio.api import passes, schedule
from chaser_trio.api.catalog import Catalog, columns
from chaser_trio.api.courier import Courier
from chaser_trio.api.folder import DataFolder, GoodPass, Record, now
from chaser_trio.api.items import ItemLog, last_commit
from chaser_trio.api.limits import LIMITS, pages_used, remaining
from chaser_trio.api.models import CrawlRequest, MendView, PassView, Refused, Status
from chaser_trio.api.net_changes import write_net
from chaser_trio.api.next_pass import record_of_next_pass
from chaser_trio.api.outcome import counts_of, notice_of, outcome_of
from chaser_trio.api.problems import sentence
from chaser_trio.api.results import KINDS_OF_CHANGE, JobResults
from chaser_trio.crawl import Crawl
from chaser_trio.engine import Engine, settings_for
from chaser_trio.errors import ChaserError, StateError, SuspectPass
from chaser_trio.metrics import ChaserMetrics
from chaser_trio.pipeline.stage import Stage
from chaser_trio.policy.outcome import describe
from chaser_trio.runtime.logs import Log, bound_logger
from chaser_trio.runtime.tasks import nursery, off_loop
from chaser_trio.settings.fields import SettingValues, check
from chaser_trio.stats import Stats, combined
from chaser_trio.trappers.trapper import Trapper

ENDED = ("finished", "cancelled", "failed")


def _rows(stats: Stats) -> int:
    return sum(stats.changes.get(kind, 0) for kind in KINDS_OF_CHANGE)


def _next_due(request: CrawlRequest, record: Record) -> datetime | None:
    if not request.schedule:
        return None
    return schedule.next_due(request.schedule, request.timezone, now=now(), last=record.queued)


class Job:
    """A job's record and its crawl. Any thread may read it; only the loop of `Jobs` changes it."""

    # The stats of earlier runs and the current run: one value, since another thread reads it.
    _runs: tuple[Stats, Crawl | None]

    def __init__(self, record: Record, folder: DataFolder, courier: Courier) -> None:
        self.id, self.record, self._folder = record.id, record, folder
        self.results, self._courier = JobResults(folder.of(self.id)), courier
        self._paused_at: float | None = None
        self.state = folder.of(self.id) / "state.db"
        self._log = Log(job=self.id)
        self._saving, self.requeueing = anyio.Lock(), anyio.Lock()
        self._changed = anyio.Event()
        self._stopping = self._cancelled = False
        self._starting: anyio.CancelScope | None = None
        self._run_over: anyio.Event | None = None
        self._enter_pass(msgspec.convert(record.stats or {}, Stats, strict=False))

    def _enter_pass(self, stats: Stats) -> None:
        folder, number = self._folder.of(self.id), self.record.pass_number
        self.items = ItemLog(folder, "items", number, self.stats)
        self._all_changes = ItemLog(folder, "changes", number, self.stats)
        self._net_changes = ItemLog(folder, "net", number, self.stats)
        self._set_totals(stats, finish_reason=stats.finish_reason)

    async def prepare_next_pass(self) -> dict[str, object]:
        """Prepare the state for a new pass, and return the changes to make to the record."""
        was_cut_short = self.stats().finish_reason != "finished"
        prepare = partial(passes.prepare_next, self.state, was_cut_short=was_cut_short)
        number = await off_loop(prepare)
        record, good = self.record, self.record.good
        await off_loop(self.results.keep_only, record.pass_number, good.number if good else 0)
        return record_of_next_pass(record, pass_of_state=number)

    async def edit(self, request: CrawlRequest) -> None:
        """Take this request from the next pass on, and its schedule at once."""
        record, old = self.record, self.record.request
        is_rescheduled = (request.schedule, request.timezone) != (old.schedule, old.timezone)
        due = _next_due(request, record) if is_rescheduled and record.ended else record.due
        await self.change(request=request, before_edit=record.pass_request, due=due)

    def due(self, moment: datetime) -> datetime | None:
        """When the next pass is due, now that the clock shows `moment`."""
        record = self.record
        if record.due and record.ended and record.ended > moment + schedule.CORRECTION:
            record.due = min(record.due, _next_due(record.request, record) or record.due)
        return record.due

    async def miss_pass(self, error: StateError) -> None:
        """The pass that was due could not begin. Say so, and wait for the next."""
        self._log.error("a scheduled pass cannot begin", cause=str(error))
        request = self.record.request
        self.record.due = _next_due(request, self.record) if self.record.ended else None
        if request.notify:
            with suppress(StateError):
                notice = Notice(kind="failed", subject=request.name, cause=str(error))
                await self._courier.post(self.id, notice)

    async def adopt(self) -> None:
        """Give a job of format 1 or 2 its history. Its state keeps its key for one more pass."""
        record = self.record
        record.started = record.queued
        record.found_key = [] if record.request.sections else None
        try:
            await off_loop(self.results.adopt_passes_before, record.pass_number)
            await self.change(good=await self._archive(record) if record.ended else None)
        except StateError as error:
            self._log.error("cannot record the job's earlier passes", cause=str(error))

    @property
    def changes(self) -> ItemLog:
        """Those of the latest pass."""
        if self.record.net_changes is None:
            return self._all_changes
        self._net_changes.total = self.record.net_changes
        return self._net_changes

    @property
    def status(self) -> Status:
        """The status, which may not be on disk yet."""
        return self.record.status

    @property
    def is_waiting(self) -> bool:
        """Whether it wants a slot."""
        return self.status == "pending" and not self._stopping

    @property
    def paused_seconds(self) -> float:
        """How much of the latest pass's time it has spent paused."""
        since = self._paused_at
        return self.record.paused_seconds + (time.monotonic() - since if since else 0)

    def shown(self) -> tuple[ItemLog, ItemLog]:
        """The items and the changes that are on show: those of the last good pass, if any."""
        record = self.record
        if record.good and record.good.number != record.pass_number:
            return self.results.items(record.good), self.results.changes(record.good)
        return self.items, self.changes

    def stats(self) -> Stats:
        """Those of the latest pass, over all its runs."""
        earlier, crawl = self._runs
        return combined(earlier, crawl.stats) if crawl else earlier

    def _set_totals(self, stats: Stats, *, finish_reason: str | None) -> None:
        """Take these as the stats of all runs so far, with no run under way."""
        idle = attrs.evolve(stats, channels={}, in_flight=0, limited_by=None, next_request_in=None)
        self._runs = (attrs.evolve(idle, finish_reason=finish_reason), None)
        self.items.total = stats.items_scraped
        self._all_changes.total = _rows(stats) if self.record.pass_of_state > 1 else 0

    async def recover(self) -> None:
        """Go back to the last checkpoint."""
        try:
            is_begun = await off_loop(self._pass_has_begun)
            stats = await off_loop(last_commit, self.state) if is_begun else Stats()
            self._set_totals(stats, finish_reason=None)
        except StateError as error:
            self.record.status, self.record.error = "failed", str(error)

    def _pass_has_begun(self) -> bool:
        return (
            passes.has_begun(self.state)
            and passes.latest(self.state).number >= self.record.pass_of_state
        )

    async def change(self, **fields: object) -> None:
        """Change fields of the record. That takes effect at once, and returns when on disk."""
        self.record = self.record.model_copy(update=fields)
        if "pass_number" in fields:
            self._enter_pass(Stats())
        self._changed.set()
        async with self._saving:
            await off_loop(self._folder.save, self.record)

    def take_slot(self) -> bool:
        """Mark it as running. True if it needs a new `run`, False if a paused one goes on."""
        self.record.status = "running"
        self._changed.set()
        if self._run_over:
            return False
        self._set_totals(self.stats(), finish_reason=None)
        self._run_over = anyio.Event()
        return True

    async def wait(self) -> None:
        """Wait until the run, if there is one, is over."""
        if self._run_over:
            await self._run_over.wait()

    def stop(self) -> None:
        """End the run, and keep the status for the next server."""
        self._stopping = True
        if self._starting:
            self._starting.cancel()
        self._changed.set()

    async def cancel(self) -> None:
        """End the job for good, and wait until that is recorded."""
        if self.status not in ENDED:
            self._cancelled = True
            self.stop()
        await self.wait()
        if self.status not in ENDED:
            await self._end("cancelled", "cancelled")

    async def run(self, catalog: Catalog, metrics: ChaserMetrics) -> None:
        """Run the crawl, and record its end. What the user's code raises fails only this job."""
        try:
            reason = await self._run_crawl(catalog, metrics)
            if not self._stopping:
                await self._show_net_changes()
        except (Exception, SystemExit) as error:
            await self._fail(error)
        else:
            if self._cancelled:
                await self._end("cancelled", "cancelled")
            elif not self._stopping:
                await self._end("finished", "finished" if reason == "already_finished" else reason)
        finally:
            run_over, self._run_over = self._run_over, None
            assert run_over
            run_over.set()

    async def _run_crawl(self, catalog: Catalog, metrics: ChaserMetrics) -> str | None:
        """After a limit, a run that fetches nothing compares what has been read."""
        request = self.record.pass_request
        trapper, settings = await off_loop(catalog.trapper, request), catalog.settings(request)
        left = await off_loop(self._remaining_limits, settings, trapper)
        reason = next((name for name, amount in left.items() if amount <= 0), None)
        if not reason:
            given = settings | check(left, "the job's limits")
            given |= await off_loop(self._settings_of_run)
            reason = await self._run_engine(trapper, given, metrics, ends_pass=False)
            if not self.stats().changes_due or self.record.suspicion:
                return reason
            trapper = await off_loop(catalog.trapper, request)
        if reason in LIMITS and passes.comparison(self.record):
            settings |= {"accept_changes": self.record.accept_changes}
            await self._run_engine(trapper, settings, metrics, ends_pass=True)
        return reason

    async def _run_engine(
        self, trapper: Trapper, settings: SettingValues, metrics: ChaserMetrics, *, ends_pass: bool
    ) -> str | None:
        if type(trapper).log is Trapper.log:  # fills that cached property, even in a frozen class
            vars(trapper).setdefault("log", bound_logger(trapper=trapper.name, crawl=self.id))
        settings = settings | {"frontier_db": self.state, "job_name": self.id}
        engine = Engine(pipeline=self._pipeline(ends_pass=ends_pass), metrics=metrics, **settings)
        if self._stopping:
            return None
        try:
            await self._supervise(engine, trapper)
        except SuspectPass:
            latest = await off_loop(passes.latest, self.state)
            self.record.suspicion = latest.suspicion
            self.record.mends = [
                MendView.model_validate(mend, from_attributes=True) for mend in latest.mends
            ]
            return "finished"
        return engine.stats.finish_reason

    async def _supervise(self, engine: Engine, trapper: Trapper) -> None:
        with anyio.CancelScope() as self._starting:  # a trapper's `open` may never return
            async with engine.open(trapper, stream=False) as crawl, nursery() as group:
                self._starting, self._runs = None, (self.stats(), crawl)
                group.start_soon(self._apply_status, crawl, group)
                if self.record.retry_failed:
                    await self._forget_failures()
                await crawl.wait()
                group.cancel_scope.cancel()

    def _settings_of_run(self) -> SettingValues:
        record = self.record
        asked: SettingValues = {"recrawl": record.pass_of_state > 1 and not self._pass_has_begun()}
        if record.retry_failed:
            asked["retry_failed"] = True
        if record.accept_changes:
            asked["accept_changes"] = True
        return asked

    def _pipeline(self, *, ends_pass: bool) -> list[Stage]:
        if not (comparison := passes.comparison(self.record, ends_pass=ends_pass)):
            return [self.items]
        is_first = self.record.pass_of_state == 1
        return [self.items, comparison, passes.Discard() if is_first else self._all_changes]

    def _remaining_limits(self, given: SettingValues, trapper: Trapper) -> dict[str, float]:
        settings = settings_for(given, [trapper])
        self.record.min_items = settings.min_items
        pages = pages_used(self.record, self.state) if self._pass_has_begun() else 0
        return remaining(settings, self.record, self.stats(), pages)

    async def _forget_failures(self) -> None:
        """Clear the counts of failures, once the state has queued those URLs again."""
        earlier, crawl = self._runs
        cleared = attrs.evolve(
            earlier, requests_failed=0, callback_errors=0, failed={}, recent_failures=()
        )
        self._runs = (cleared, crawl)
        await self.change(retry_failed=False)

    async def _apply_status(self, crawl: Crawl, group: TaskGroup) -> None:
        while not self._stopping:
            self._changed = anyio.Event()
            self._paused_at = None if self.status == "running" else time.monotonic()
            try:
                await (crawl.resume() if self.status == "running" else crawl.pause())
                await self._changed.wait()
            finally:
                self.record.paused_seconds, self._paused_at = self.paused_seconds, None
        group.cancel_scope.cancel()

    async def _show_net_changes(self) -> None:
        stats, comparison = self.stats(), passes.comparison(self.record)
        if not comparison or self.record.pass_of_state == 1 or self.record.suspicion:
            return
        self.record.net_changes, self._all_changes.total = None, _rows(stats)
        logs = self._all_changes, self._net_changes
        if counts := await off_loop(partial(write_net, *logs, comparison, stats.changes)):
            stats = attrs.evolve(stats, changes=counts)
            self._runs, self.record.net_changes = (stats, None), _rows(stats)

    async def _fail(self, error: BaseException) -> None:
        is_ours = isinstance(error, ChaserError | Refused)
        cause = urls.without_password(str(error) if is_ours else describe(error))[:2000]
        self._log.error("job failed", cause=cause, exc_info=None if is_ours else error)
        await self._end("failed", "error", cause.encode(errors="replace").decode())

    async def _end(self, status: Status, reason: str | None, error: str | None = None) -> None:
        if self.stats().finish_reason in ("error", "cancelled"):
            await self.recover()  # what came after the last checkpoint does not count
        stats = attrs.evolve(self.stats(), items_scraped=self.items.total)
        self._set_totals(stats, finish_reason=reason)
        stats = self.stats()
        end: dict[str, object] = {"status": status, "error": error, "ended": now()}
        ended = self.record.model_copy(update=end)
        try:
            # Before the record: a kill in between makes the pass end again, and so loses neither.
            if good := await self._archive(ended):
                found_key = await off_loop(passes.key_found_in, self.items, ended)
                end |= {"good": good, "found_key": found_key}
            end["told"] = await self._tell(ended)
        except (StateError, OSError) as problem:
            self._log.error("cannot record the pass, or its alert", cause=str(problem))
        self._stopping = self._cancelled = False
        try:
            due = _next_due(self.record.request, self.record)
            await self.change(**end, stats=attrs.asdict(stats), due=due)
        except StateError as problem:
            self._log.error("cannot record the end of the job", cause=str(problem))

    async def _archive(self, record: Record) -> GoodPass | None:
        """Add the pass that has ended to the history, and describe it if it is good."""
        stats = self.stats()
        outcome, cause = outcome_of(record, stats)
        counts = counts_of(record, stats)
        assert record.ended
        view = PassView(
            number=record.pass_number,
            started=record.started,
            ended=record.ended,
            outcome=outcome,
            cause=cause and sentence(cause),
            items=self.items.total,
            pages=stats.requests_ok,
            failures=stats.requests_failed,
            changes=counts,
        )
        await off_loop(self.results.history.add, view, self.changes.lines() if counts else ())
        if outcome != "good":
            return None
        return GoodPass(
            number=view.number,
            ended=view.ended,
            items=view.items,
            changes=self.changes.total if counts else None,
            is_net=record.net_changes is not None,
            columns=columns(record.pass_request),
        )

    async def _tell(self, record: Record) -> str | None:
        """Post the alert of the pass that has ended, if it has one. Return the record's `told`."""
        notice = await off_loop(notice_of, record, self.stats(), self.changes)
        if not (notice and record.request.notify):
            return record.told
        if (digest := sha256(notice.body.encode()).hexdigest()[:16]) != record.told:
            await self._courier.post(self.id, notice)
        return digest
