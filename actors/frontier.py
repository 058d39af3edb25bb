"""The frontier: admits requests, grants leases, commits checkpoints and counts the end.

It never waits to send, and always drains its inbox, so the ring cannot deadlock; what the other
actors have no room for stays in the store. Backpressure is the withholding of leases.
"""

from collections.abc import Iterable
from contextlib import suppress

import anyio
import anyio.lowlevel

from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Receiver, Sender, drain, receive_within
from chaser_trio.actors.clerk import Clerk
from chaser_trio.actors.fetcher_pool import FetcherPool, RunFetcher
from chaser_trio.config import CrawlConfig
from chaser_trio.frontier.admission import Admission, Links, Ruling
from chaser_trio.policy.cookies import Cookie
from chaser_trio.policy.proxy_rotation import ProxyRotation
from chaser_trio.runtime import nursery
from chaser_trio.state.store import ITEMS, FrontierStore, LeaseBatch, Progress, Saved

PAGES_AHEAD = 200  # leased and not yet written; at least twice `concurrency`
BYTES_AHEAD = 128 << 20
SEEDS_AHEAD = 10_000
MOST_SEEDS_AHEAD = 1_000_000


async def run_frontier(
    config: CrawlConfig,
    store: FrontierStore,
    saved: Saved,
    proxies: ProxyRotation | None,
    fetcher: RunFetcher,
    inbox: Receiver[m.ToFrontier],
    pages: Sender[m.Page],
    stats: Sender[m.Events],
) -> list[Cookie]:
    """Close `pages` when the crawl is over, and return its cookies after the last checkpoint."""
    with pages, stats:
        async with nursery() as group:
            with FetcherPool(config, group, fetcher, pages) as fetchers:
                frontier = _Frontier(
                    config, store, saved, Clerk(config, store, proxies), fetchers, stats
                )
                await frontier.run(inbox)
        return await store.cookies()


class _Frontier:
    def __init__(
        self,
        config: CrawlConfig,
        store: FrontierStore,
        saved: Saved,
        clerk: Clerk,
        fetchers: FetcherPool,
        stats: Sender[m.Events],
    ) -> None:
        self._settings, self._clock = config.settings, config.clock
        self._store, self._saved, self._clerk, self._fetchers = store, saved, clerk, fetchers
        self._stats = stats
        self._admission = Admission(config)
        self._events: list[m.Tried | m.Ended | m.Skipped | m.Gauges] = []
        self._deadline = config.clock() + (config.settings.max_seconds or float("inf"))
        self._most_ahead = max(PAGES_AHEAD, 2 * config.settings.concurrency)
        self._fetching = self._in_ring = self._bytes_in_ring = self._leased = 0
        self._seeds_taken = 0
        self._waiting_seeds: m.Seeds | None = None
        self._seeded = self._paused = self._closed = False
        self._pages_uncommitted = False
        self._commit_at: float | None = None
        self._finish_reason: str | None = None

    async def run(self, inbox: Receiver[m.ToFrontier]) -> None:
        await self._clerk.start()
        while not self._closed:
            grant = await self._dispatch()
            self._ask_for_seeds(grant)
            self._check_for_end(grant)
            self._report(grant)
            await anyio.lowlevel.checkpoint()  # lets the others fill the inbox: turns are batches
            first = await receive_within(inbox, self._time_to_wait(grant))
            for message in [first, *drain(inbox)] if first else ():
                await self._handle(message)
            await self._commit_when_quiet(changed=first is not None)
        self._report(await self._dispatch())
        await self._stats.send(self._events)  # the ring has closed, so this wait is harmless

    async def _dispatch(self) -> LeaseBatch:
        while True:
            grant = await self._store.lease(0 if self._held_back_by() else self._room())
            if grant.skipped:
                self._events.append(m.Skipped(grant.skipped))
            send_by = None if grant.send_within is None else self._clock() + grant.send_within
            before = self._fetching
            for queued, throttle in grant.requests:
                if lease := await self._clerk.prepare(queued, throttle, send_by):
                    self._fetchers.hand(lease)
                    self._fetching += 1
                    self._leased += 1
            if self._fetching - before == len(grant.requests):
                return grant

    def _room(self) -> int:
        free_slots = self._settings.concurrency - self._fetching
        return min(free_slots, self._most_ahead - self._fetching - self._in_ring)

    def _held_back_by(self) -> str | None:
        if self._finish_reason or self._clock() >= self._deadline:
            return "stopping"
        if self._paused:
            return "pause"
        if self._fetching >= self._settings.concurrency:
            return "concurrency"
        if self._room() <= 0 or self._bytes_in_ring >= BYTES_AHEAD:
            return "backpressure"
        return None

    async def _handle(self, message: m.ToFrontier) -> None:
        store = self._store
        match message:
            case m.Fetched():
                await self._fetched(message)
            case m.PageDone():
                self._page_done(message)
            case m.Sent(queued, at):
                store.sent(queued, self._clock() - at)
            case m.Unsent(lease):
                self._free_slot(lease)
                self._clerk.hand_back(lease.queued, store.throttle(lease.queued.host))
            case m.Landing(queued, key):
                message.answer.give(await store.land(queued, key))
            case m.Discovered(found):
                self._admit(found)
                await anyio.lowlevel.checkpoint()  # a sitemap may have filled the inbox with these
            case m.Seeds():
                self._take_seeds(message)
            case m.Claims(owner, claims):
                message.answer.give(await store.claim(owner, claims))
            case m.ItemQuota(owner, count):
                taken, left = await store.take(ITEMS, owner, count, self._settings.max_items or 0)
                if not left:
                    self._finish("max_items")
                message.answer.give(taken)
            case m.Checkpoint(progress):
                await self._commit(progress)
                message.answer.give(None)
            case m.Add(queued):
                if not self._finish_reason:
                    self._admit([queued])
                message.answer.give(not self._finish_reason)
            case m.Drop(selection):
                message.answer.give(await store.drop(selection))
            case m.ListCookies():
                message.answer.give(await store.cookies())
            case m.Pause(paused):
                self._paused = paused
            case m.Stop(abandon_fetches):
                self._finish("stopped", abandon_fetches=abandon_fetches)

    async def _fetched(self, report: m.Fetched) -> None:
        queued = report.lease.queued
        self._free_slot(report.lease)
        retried = await self._clerk.settle(report)
        if queued.state.robots_for:
            return
        self._events.append(m.Tried(queued.host, report.attempt, retried))
        if not (retried or report.hop):
            self._in_ring += 1
            self._bytes_in_ring += report.attempt.size

    def _free_slot(self, lease: m.Lease) -> None:
        self._fetching -= 1
        self._fetchers.took_back(lease)

    def _page_done(self, done: m.PageDone) -> None:
        self._in_ring -= 1
        self._bytes_in_ring -= done.size
        self._pages_uncommitted = True
        self._admit(done.found)
        if done.skipped:
            self._events.append(m.Skipped(done.skipped))
        self._store.finish(done.queued, done.outcome)
        self._store.settle_claims(done.owner)
        self._events.append(m.Ended(done.queued.url, done.outcome))

    def _admit(self, found: m.Found) -> None:
        for each in found:
            rulings: Iterable[Ruling] = (
                self._admission.links(each, self._clock())
                if isinstance(each, Links)
                else self._admission.request(each)
            )
            for queued, refusal in rulings:
                if refusal:
                    self._store.refuse(queued, refusal)
                else:
                    self._store.admit(queued)

    def _take_seeds(self, seeds: m.Seeds) -> None:
        self._admit(seeds.requests)
        self._seeds_taken += len(seeds.requests)
        self._waiting_seeds = seeds
        if seeds.last:
            self._seeded = True
            self._store.seeded()

    def _ask_for_seeds(self, grant: LeaseBatch) -> None:
        """Seeds stay ahead of the crawl even when links have filled the queue.

        While only delays hold it back, each request lets in another batch: those may be of a host
        that has nothing to wait for.
        """
        backlog = min(grant.pending, self._seeds_taken - self._leased)
        only_waiting = grant.wake_in is not None and not self._held_back_by()
        wanted = SEEDS_AHEAD + (m.SEEDS_PER_MESSAGE * self._leased if only_waiting else 0)
        if (
            self._waiting_seeds
            and backlog < min(wanted, MOST_SEEDS_AHEAD)
            and not self._finish_reason
        ):
            self._waiting_seeds.answer.give(None)
            self._waiting_seeds = None

    def _check_for_end(self, grant: LeaseBatch) -> None:
        if self._seeded and grant.exhausted and not self._settings.stay_open:
            nothing_to_do = self._saved.resumed and not (self._leased or self._saved.held)
            self._finish("already_finished" if nothing_to_do else "finished")
        elif grant.out_of_pages and (grant.pending or self._settings.stay_open):
            self._finish("max_pages")
        if self._clock() >= self._deadline:
            self._finish("max_seconds", abandon_fetches=True)

    def _finish(self, reason: str, *, abandon_fetches: bool = False) -> None:
        self._finish_reason = self._finish_reason or reason
        self._fetchers.dismiss(at_once=abandon_fetches)
        if abandon_fetches:
            self._deadline = float("inf")

    async def _commit(self, progress: Progress | None) -> None:
        await self._store.commit(progress)
        self._pages_uncommitted, self._commit_at = False, None
        self._closed = bool(progress and progress.last)

    async def _commit_when_quiet(self, *, changed: bool) -> None:
        """While no page finishes, no checkpoint comes; but the last one still holds."""
        if self._pages_uncommitted or self._closed or not self._saved.durable:
            self._commit_at = None
        elif self._commit_at is not None and self._clock() >= self._commit_at:
            await self._commit(None)
        elif self._commit_at is None and changed:
            self._commit_at = self._clock() + self._settings.checkpoint_interval

    def _time_to_wait(self, grant: LeaseBatch) -> float | None:
        if self._events:
            return 0  # stats had no room, and needs only a turn to make some
        now = self._clock()
        wait = min(self._deadline, self._commit_at or self._deadline) - now
        if grant.wake_in is not None and not self._held_back_by():
            wait = min(wait, grant.wake_in)
        # A float can fall short of the time it was computed from; a virtual clock would then stall.
        return None if wait == float("inf") else max(wait, 0) + 1e-6

    def _report(self, grant: LeaseBatch) -> None:
        limited_by = self._held_back_by()
        if grant.pending and not limited_by:
            limited_by = "host concurrency" if grant.wake_in is None else "host delay"
        delayed = limited_by == "host delay"
        gauges = m.Gauges(
            pending=grant.pending,
            in_flight=self._fetching,
            limited_by=limited_by,
            next_request_at=self._clock() + (grant.wake_in or 0) if delayed else None,
            finish_reason=self._finish_reason,
        )
        self._events.append(gauges)
        with suppress(anyio.WouldBlock):
            self._stats.send_nowait(self._events)
            self._events = []
