"""One job: a crawl that may take many runs, since the server can stop between them."""

from functools import partial

import anyio
import attrs
import msgspec
from anyio.abc import TaskGroup

from chaser_trio import urls
from chaser_trio.api import passes
from chaser_trio.api.bottleneck import bottleneck
from chaser_trio.api.catalog import Catalog
from chaser_trio.api.folder import DataFolder, Record, now
from chaser_trio.api.items import ItemLog, last_commit
from chaser_trio.api.models import JobView, Refused, Status
from chaser_trio.api.net_changes import write_net
from chaser_trio.api.problems import problems
from chaser_trio.crawl import Crawl
from chaser_trio.engine import Engine, settings_for
from chaser_trio.errors import ChaserError, StateError, SuspectPass
from chaser_trio.metrics import ChaserMetrics
from chaser_trio.passes.rules import CHANGED, GONE, NEW
from chaser_trio.pipeline.stage import Stage
from chaser_trio.policy.outcome import describe
from chaser_trio.runtime.logs import Log, bound_logger
from chaser_trio.runtime.tasks import nursery, off_loop
from chaser_trio.settings.fields import SettingValues, check
from chaser_trio.state.sqlite.outcomes import outcomes_in
from chaser_trio.stats import Stats, combined
from chaser_trio.trappers.trapper import Trapper

ENDED = ("finished", "cancelled", "failed")
_UNDER_WAY = ("pending", "running")

_LIMITS = ("max_items", "max_pages", "max_seconds", "max_failures")


def _rows(stats: Stats) -> int:
    return sum(stats.changes.get(kind, 0) for kind in (NEW, CHANGED, GONE))


class Job:
    """A job's record and its crawl. Any thread may read it; only the loop of `Jobs` changes it."""

    # The stats of earlier runs and the current run: one value, since another thread reads it.
    _runs: tuple[Stats, Crawl | None]

    def __init__(self, record: Record, folder: DataFolder) -> None:
        self.id, self.record, self._folder = record.id, record, folder
        self._name, self._request = record.request.name, record.request.shown()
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
        self.items = ItemLog(folder, "items", number, self._stats)
        self._all_changes = ItemLog(folder, "changes", number, self._stats)
        self._net_changes = ItemLog(folder, "net", number, self._stats)
        self._set_totals(stats, finish_reason=stats.finish_reason)

    async def prepare_next_pass(self) -> dict[str, object]:
        """Prepare the state for a new pass, and return the changes to make to the record."""
        was_cut_short = self._stats().finish_reason != "finished"
        prepare = partial(passes.prepare_next, self.state, was_cut_short=was_cut_short)
        number = await off_loop(prepare)
        pass_number = self.record.pass_number + 1
        return {"pass_number": pass_number, "pass_of_state": number, "net_changes": None}

    @property
    def changes(self) -> ItemLog:
        """The changes that are on show."""
        if self.record.net_changes is None:
            return self._all_changes
        self._net_changes.total = self.record.net_changes
        return self._net_changes

    @property
    def status(self) -> Status:
        """The status, which may not be on disk yet."""
        return self.record.status

    def view(self) -> JobView:
        """What clients are told of the job."""
        record = self.record  # first, so that a job that has ended shows its last counts
        stats = self._stats()
        failures = [list(map(urls.without_password, pair)) for pair in stats.recent_failures]
        is_compared = record.ended and record.pass_of_state > 1 and stats.changes
        return JobView(
            id=self.id,
            name=self._name,
            status=record.status,
            error=record.error,
            created=record.created,
            ended=record.ended,
            total=self.items.total,
            bottleneck=bottleneck(stats) if record.status == "running" else None,
            pass_number=record.pass_number,
            changes=self.changes.total if is_compared else None,
            suspect=bool(record.suspicion),
            problems=[] if record.status in _UNDER_WAY else problems(record, stats),
            request=self._request,
            stats=stats.as_dict() | {"recent_failures": failures},
        )

    def _stats(self) -> Stats:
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
        self._set_totals(self._stats(), finish_reason=None)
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
        request = self.record.request
        trapper, settings = await off_loop(catalog.trapper, request), catalog.settings(request)
        left = await off_loop(self._remaining_limits, settings, trapper)
        reason = next((name for name, amount in left.items() if amount <= 0), None)
        if not reason:
            given = settings | check(left, "the job's limits")
            given |= await off_loop(self._settings_of_run)
            reason = await self._run_engine(trapper, given, metrics, ends_pass=False)
            if not self._stats().changes_due or self.record.suspicion:
                return reason
            trapper = await off_loop(catalog.trapper, request)
        if reason in _LIMITS and passes.comparison(request):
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
            self.record.suspicion = (await off_loop(passes.latest, self.state)).suspicion
            return "finished"
        return engine.stats.finish_reason

    async def _supervise(self, engine: Engine, trapper: Trapper) -> None:
        with anyio.CancelScope() as self._starting:  # a trapper's `open` may never return
            async with engine.open(trapper, stream=False) as crawl, nursery() as group:
                self._starting, self._runs = None, (self._stats(), crawl)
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
        if not (comparison := passes.comparison(self.record.request, ends_pass=ends_pass)):
            return [self.items]
        is_first = self.record.pass_of_state == 1
        return [self.items, comparison, passes.Discard() if is_first else self._all_changes]

    def _remaining_limits(self, given: SettingValues, trapper: Trapper) -> dict[str, float]:
        """What is left of each limit. The engine counts one run, and a job all of its runs."""
        settings, earlier = settings_for(given, [trapper]), self._stats()
        used = {
            "max_items": earlier.items_scraped,
            "max_pages": self._pages_used(),
            "max_seconds": earlier.elapsed,
            "max_failures": 0 if self.record.retry_failed else earlier.requests_failed,
        }
        return {name: limit - used[name] for name in used if (limit := getattr(settings, name))}

    def _pages_used(self) -> int:
        """The pages that count towards `max_pages`. Failures that will be retried do not."""
        if not self._pass_has_begun():
            return 0
        with outcomes_in(self.state) as outcomes:
            failed = 0 if self.record.retry_failed else sum(outcomes.reasons("failed").values())
            sitemaps = outcomes.count_sitemaps() if self.record.request.sitemap else 0
            return outcomes.count_answered() + failed - sitemaps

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
            await (crawl.resume() if self.status == "running" else crawl.pause())
            await self._changed.wait()
        group.cancel_scope.cancel()

    async def _show_net_changes(self) -> None:
        stats, comparison = self._stats(), passes.comparison(self.record.request)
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
        if self._stats().finish_reason in ("error", "cancelled"):
            await self.recover()  # what came after the last checkpoint does not count
        stats = attrs.evolve(self._stats(), items_scraped=self.items.total)
        self._set_totals(stats, finish_reason=reason)
        self._stopping = self._cancelled = False
        try:
            kept = attrs.asdict(self._stats())
            await self.change(status=status, error=error, ended=now(), stats=kept)
        except StateError as problem:
            self._log.error("cannot record the end of the job", cause=str(problem))
