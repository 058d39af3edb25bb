"""The frontier: hears the other actors, commits checkpoints, and counts the end.

It never waits to send, and always drains its inbox, so the cycle of channels cannot deadlock. What
the other actors have no room for stays in the store. Each request's way is in `dispatcher.py`.
"""

import math
from contextlib import suppress
from pathlib import Path

import anyio
import anyio.lowlevel

from chaser_trio import totals
from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Asked, Inbox, Sender, Withdrawn
from chaser_trio.actors.frontier.dispatcher import Dispatcher
from chaser_trio.actors.frontier.fetcher_pool import FetcherPool, RunFetcher
from chaser_trio.actors.frontier.sessions import Sessions
from chaser_trio.actors.frontier.waiters import Waiters
from chaser_trio.config import CrawlConfig
from chaser_trio.frontier.hosts import Hosts
from chaser_trio.frontier.patterns import pattern_warnings
from chaser_trio.passes.store import PassStore
from chaser_trio.policy.cookies import Cookie
from chaser_trio.policy.proxy_rotation import ProxyRotation
from chaser_trio.runtime.disk import sync_folder, writing_to
from chaser_trio.runtime.tasks import nursery, off_loop
from chaser_trio.state.store import ITEMS, FrontierStore, LeaseBatch, Progress, Saved


async def run_frontier(
    config: CrawlConfig,
    store: FrontierStore,
    saved: Saved,
    proxies: ProxyRotation | None,
    fetcher: RunFetcher,
    inbox: Inbox[m.ToFrontier],
    pages: Sender[m.Page],
    stats: Sender[m.Events],
) -> list[Cookie]:
    """Close `pages` when the crawl is over, and return its cookies after the last checkpoint."""
    with pages, stats:
        async with nursery() as group:
            with FetcherPool(config, group, fetcher) as fetchers:
                dispatcher = Dispatcher(
                    config,
                    store,
                    Hosts(config, proxies),
                    fetchers,
                    pages,
                    waiters=Waiters(inbox, saved.worker),
                    sessions=Sessions(config, store, inbox),
                    sees_all_pages=not (saved.resumed or saved.worker),
                )
                await _Frontier(
                    config, store, saved, dispatcher, fetchers, inbox, pages, stats
                ).run()
        return await store.cookies()


class _Frontier:
    def __init__(
        self,
        config: CrawlConfig,
        store: FrontierStore,
        saved: Saved,
        dispatcher: Dispatcher,
        fetchers: FetcherPool,
        inbox: Inbox[m.ToFrontier],
        pages: Sender[m.Page],
        stats: Sender[m.Events],
    ) -> None:
        self._config, self._settings, self._clock = config, config.settings, config.clock
        self._store, self._saved, self._fetchers = store, saved, fetchers
        self._inbox, self._pages, self._stats = inbox, pages, stats
        self._dispatcher, self._budget = dispatcher, dispatcher.budget
        self._waiters = dispatcher.waiters
        self._seeds_waiting: int | None = None  # the number of their question
        self._seeded = self._abandoned = self._closed = False
        self._pages_uncommitted = False
        self._commit_at = math.inf
        self._unsynced: set[str] = set()  # folders whose new names the next commit relies on
        self._gauges = m.Gauges()  # as stats last heard them

    async def run(self) -> None:
        await self._dispatcher.open()
        if self._settings.retry_failed and (outdated := totals.failed_files(self._saved.totals)):
            await self._store.forget_totals(outdated)
        if self._config.ends_pass:
            self._finish("stopped")
        while not self._closed:
            batch = await self._dispatcher.dispatch()
            self._ask_for_seeds(batch)
            self._check_for_end(batch)
            self._report(batch)
            await anyio.lowlevel.checkpoint()  # lets the others fill the inbox: turns are batches
            changed = await self._handle_inbox(self._time_to_wait(batch))
            await self._commit_when_quiet(changed=changed)
        await self._sync_folders()  # the supervisor commits once more
        self._report(await self._dispatcher.dispatch())
        await self._report_totals()
        if events := self._dispatcher.events:
            await self._stats.send(events)  # the crawl is over, so this wait is harmless

    # Messages

    async def _handle_inbox(self, seconds: float) -> bool:
        """Whether any message came. None is kept, or its page's tree would outlive the callback."""
        messages = await self._inbox.receive_all(seconds)
        for message in messages:
            await self._handle(message)
        return bool(messages)

    async def _handle(self, message: m.ToFrontier) -> None:
        match message:
            case m.Fetched() if not self._abandoned:
                await self._dispatcher.on_fetched(message)
            case m.PageDone():
                self._pages_uncommitted = True
                self._dispatcher.on_page_done(message)
            case m.Sent(queued, at):
                self._store.sent(queued, self._clock() - at)
            case m.Discovered(found):
                self._dispatcher.admit(found)
                await self._dispatcher.dispatch()  # the store writes, so no list is all in memory
                await anyio.lowlevel.checkpoint()  # a sitemap may have filled the inbox with these
            case Asked(number, m.Seeds(requests)):
                self._dispatcher.admit(requests)
                self._budget.seeds_taken += len(requests)
                self._seeds_waiting = number
            case Asked(number, m.Fetch(queued)):
                self._store.admit_awaited(self._waiters.add(number, queued))
            case Asked(number, m.Until(moment)):
                self._waiters.hold_until(number, moment)
            case Withdrawn(number):
                self._waiters.withdraw(number)
            case m.Receiving(queued):
                self._dispatcher.events.append(message)
                if self._waiters.has_left(queued) and not self._abandoned:
                    self._fetchers.recall(queued)
            case m.PutRecords(kind, values, owner, folders):
                self._unsynced.update(folders)
                for name, value in values.items():
                    self._store.put_record(kind, name, value)
                self._store.settle_claims(owner)
            case Asked(number, m.NextLogin(trapper)):
                self._dispatcher.sessions.await_turn(number, trapper)
            case m.LoggedIn():
                self._dispatcher.sessions.logged_in(message)
            case Asked(number, question):
                self._inbox.answer(number, await self._answer(question))
            case m.AddTotals(counts):
                self._store.add_totals(counts)
            case m.Seeded():
                self._seeded = True
                self._store.seeded()
            case m.Pause(paused):
                self._budget.paused = paused
            case m.EndCrawl(abandon_fetches):
                self._finish("stopped", abandon_fetches=abandon_fetches)

    async def _answer(self, question: object) -> object:
        store = self._store
        match question:
            case m.Claims(owner, claims):
                return await store.claim(owner, claims)
            case m.ItemQuota(owner, count):
                taken, left = await store.take(ITEMS, owner, count, self._settings.max_items or 0)
                if not left:
                    self._finish("max_items")
                return taken
            case m.GetRecord(kind, name):
                return await store.record(kind, name)
            case m.Checkpoint(progress, counts):
                store.add_totals(counts)
                if self._pages_uncommitted:
                    self._dispatcher.count_patterns()
                return await self._commit(progress)
            case m.EndPass(ignore) if isinstance(store, PassStore):
                may_end = self._seeded and not self._settings.stay_open
                is_over = may_end and (await self._dispatcher.dispatch()).exhausted
                if is_over or self._config.ends_pass:
                    await self._sync_folders()
                    return await store.end_pass(ignore)
            case m.NextChanges(count, after) if isinstance(store, PassStore):
                return await store.changes(count, after)
            case m.Add(queued) if not self._budget.finish_reason:
                self._dispatcher.admit([queued])
                return True
            case m.Add():
                return False
            case m.Drop(selection):
                return await store.drop(selection)
            case m.ListCookies():
                return await store.cookies()
        return None

    def _ask_for_seeds(self, batch: LeaseBatch) -> None:
        waiting, is_delayed = self._seeds_waiting, batch.wake_in is not None
        if waiting is not None and self._budget.wants_seeds(batch.pending, is_delayed=is_delayed):
            self._inbox.answer(waiting, None)
            self._seeds_waiting = None

    # The end

    def _check_for_end(self, batch: LeaseBatch) -> None:
        budget, saved, stay_open = self._budget, self._saved, self._settings.stay_open
        if self._seeded and batch.exhausted and not stay_open:
            owes_verdict = totals.UNJUDGED in saved.totals  # as after a kill at the very end
            had_work = budget.started or saved.held or saved.has_work or owes_verdict
            nothing_to_do = saved.resumed and not had_work
            self._finish("already_finished" if nothing_to_do else "finished")
        elif batch.out_of_pages and (batch.pending > len(self._waiters) or stay_open):
            self._finish("max_pages")
        if self._clock() >= self._config.deadline:
            self._finish("max_seconds", abandon_fetches=True)
        if budget.finish_reason and (self._abandoned or not budget.pages_in_flight):
            self._pages.close()
        if budget.is_stopping:
            self._waiters.turn_away()

    async def _report_totals(self) -> None:
        """Only the run that finishes counts all URLs, which would hold up one that is to stop."""
        reason = self._budget.finish_reason
        counts = {} if reason == "already_finished" else await self._store.totals()
        if self._saved.resumed or self._saved.worker:
            if reason == "finished":
                counts = totals.with_outcomes(counts, await self._store.outcomes())
            self._dispatcher.events.append(m.Counted(counts))
        if reason == "finished" and not totals.is_partial(counts):
            for warning in pattern_warnings(counts):
                self._config.log.warning(warning)

    def _finish(self, reason: str, *, abandon_fetches: bool = False) -> None:
        self._budget.finish(reason)
        if abandon_fetches:
            self._abandoned = True
            self._fetchers.cancel()

    # Checkpoints

    async def _commit(self, progress: Progress | None) -> object:
        await self._sync_folders()
        go_back_to = await self._store.commit(progress)
        self._waiters.announce("committed")
        self._pages_uncommitted, self._commit_at = False, math.inf
        self._closed = bool(progress and progress.last)
        return go_back_to

    async def _sync_folders(self) -> None:
        while self._unsynced:
            folder = Path(self._unsynced.pop())
            with writing_to(folder), suppress(FileNotFoundError):  # the user has moved it
                await off_loop(sync_folder, folder)

    async def _commit_when_quiet(self, *, changed: bool) -> None:
        """While no page finishes, no checkpoint comes; but the last one still holds."""
        if self._pages_uncommitted or self._closed or not self._saved.durable:
            self._commit_at = math.inf
        elif self._clock() >= self._commit_at:
            await self._commit(None)
        elif changed and self._commit_at == math.inf:
            self._commit_at = self._clock() + self._settings.checkpoint_interval

    # Between turns

    def _time_to_wait(self, batch: LeaseBatch) -> float:
        if self._dispatcher.events:
            return 0  # stats had no room, and needs only a turn to make some
        deadline = math.inf if self._abandoned else self._config.deadline
        wait = min(deadline, self._commit_at) - self._clock()
        if batch.wake_in is not None and self._budget.free_slots():
            wait = min(wait, batch.wake_in)
        # A float can fall short of the time it was computed from; a virtual clock would then stall.
        return max(wait, 0) + 1e-6

    def _report(self, batch: LeaseBatch) -> None:
        budget = self._budget
        limited_by = budget.held_back_by()
        if batch.pending and not limited_by:
            wait = "retry" if self._dispatcher.is_trying_again else "host delay"
            limited_by = "host concurrency" if batch.wake_in is None else wait
        delayed = limited_by in ("host delay", "retry")
        left_undone = (
            budget.in_flight + budget.delivered - len(self._waiters) if self._closed else 0
        )
        gauges = m.Gauges(
            pending=batch.pending + budget.pages_held + left_undone,
            in_flight=budget.in_flight,
            limited_by=limited_by,
            next_request_at=self._clock() + (batch.wake_in or 0) if delayed else None,
            finish_reason=budget.finish_reason,
        )
        if gauges != self._gauges:
            self._gauges = gauges
            self._dispatcher.events.append(gauges)
        if self._dispatcher.events:
            with suppress(anyio.WouldBlock):
                self._stats.send_nowait(self._dispatcher.events)
                self._dispatcher.events = []
