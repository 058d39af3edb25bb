"""The frontier: admits requests, takes each through its life cycle, and counts the end.

It never waits to send, and always drains its inbox, so the cycle of channels cannot deadlock. What
the other actors have no room for stays in the store. `frontier/lifecycle.py` makes the decisions.
"""

import math
from contextlib import suppress

import anyio
import anyio.lowlevel
import attrs

from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Asked, Inbox, Sender
from chaser_trio.actors.cookie_store import CookieStore
from chaser_trio.actors.downloads import Downloads, opened_downloads
from chaser_trio.actors.fetcher_pool import FetcherPool, RunFetcher
from chaser_trio.actors.robots_cache import RobotsCache
from chaser_trio.actors.sessions import Sessions
from chaser_trio.actors.waiters import Waiters
from chaser_trio.config import CrawlConfig
from chaser_trio.frontier import kinds, lifecycle
from chaser_trio.frontier.admission import Admission, Found
from chaser_trio.frontier.budget import Budget
from chaser_trio.frontier.hosts import Hosts
from chaser_trio.frontier.queued import QueuedRequest
from chaser_trio.frontier.rendering import Trials
from chaser_trio.frontier.robots import robots_request
from chaser_trio.policy.cookies import Cookie
from chaser_trio.policy.proxy_rotation import ProxyRotation
from chaser_trio.policy.throttle import ThrottleState
from chaser_trio.runtime import nursery
from chaser_trio.state.store import ITEMS, FrontierStore, LeaseBatch, PassStore, Progress, Saved

_FINISHED = ("finished", "already_finished")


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
        async with opened_downloads(config, saved, inbox) as downloads, nursery() as group:
            with FetcherPool(config, group, fetcher) as fetchers:
                hosts = Hosts(config, proxies)
                await _Frontier(
                    config, store, saved, hosts, fetchers, downloads, inbox, pages, stats
                ).run()
        return await store.cookies()


class _Frontier:
    def __init__(
        self,
        config: CrawlConfig,
        store: FrontierStore,
        saved: Saved,
        hosts: Hosts,
        fetchers: FetcherPool,
        downloads: Downloads,
        inbox: Inbox[m.ToFrontier],
        pages: Sender[m.Page],
        stats: Sender[m.Events],
    ) -> None:
        self._config, self._settings, self._clock = config, config.settings, config.clock
        self._store, self._saved, self._hosts, self._fetchers = store, saved, hosts, fetchers
        self._inbox, self._pages, self._stats = inbox, pages, stats
        self._admission, self._budget = Admission(config), Budget(config)
        self._robots, self._cookies = RobotsCache(config, store), CookieStore(config, store)
        self._waiters, self._downloads = Waiters(inbox, saved.worker), downloads
        self._sessions = Sessions(config, store, inbox)
        self._trials = Trials[m.Fetched]()
        self._events: list[m.Event] = []
        self._seeds_waiting: int | None = None  # the number of their question
        self._seeded = self._abandoned = self._closed = False
        self._pages_uncommitted = False
        self._commit_at = math.inf

    async def run(self) -> None:
        await self._cookies.open()
        await self._sessions.open()
        while not self._closed:
            batch = await self._dispatch()
            self._ask_for_seeds(batch)
            self._check_for_end(batch)
            self._report(batch)
            await anyio.lowlevel.checkpoint()  # lets the others fill the inbox: turns are batches
            messages = await self._inbox.receive_all(self._time_to_wait(batch))
            for message in messages:
                await self._handle(message)
            await self._commit_when_quiet(changed=bool(messages))
        self._downloads.crawl_has_finished = self._budget.finish_reason in _FINISHED
        self._report(await self._dispatch())
        await self._stats.send(self._events)  # the crawl is over, so this wait is harmless

    # A request's life

    def _admit(self, found: Found) -> None:
        for queued, refusal in self._admission.consider(found):
            if refusal:
                self._store.refuse(queued, refusal)
            else:
                self._store.admit(queued)

    async def _dispatch(self) -> LeaseBatch:
        """Give requests their turns until there is no room, or none is due."""
        while True:
            if not self._budget.is_stopping:
                await self._sessions.start_logins()
            self._budget.pages_held = self._sessions.pages_held
            reserved = self._budget.reserved(self._fetchers.expected_hosts)
            batch = await self._store.lease(
                self._budget.free_slots(), pages=self._budget.room(), reserved=reserved
            )
            duplicates = batch.duplicates + self._admission.take_duplicates()
            if batch.skipped or duplicates:
                self._events.append(m.Skipped(batch.skipped, duplicates))
            send_by, before = self._clock() + batch.send_within, self._budget.in_flight
            for queued, throttle in batch.requests:
                await self._on_due(queued, throttle, send_by)
            all_were_sent = self._budget.in_flight - before == len(batch.requests)
            if all_were_sent and not (reserved and batch.requests):
                return batch

    async def _on_due(self, queued: QueuedRequest, granted: ThrottleState, send_by: float) -> None:
        robots, throttle = None, self._store.throttle(queued.host)
        if lifecycle.obeys_robots(self._config, queued):
            robots = await self._robots.rules_for(queued)
            throttle = self._hosts.with_crawl_delay(throttle, queued, robots)
        changed = throttle.crawl_delay != granted.crawl_delay
        due = lifecycle.Due(
            queued=queued,
            throttle=throttle,
            robots=robots,
            session=self._sessions.state_of(queued),
            is_abandoned=self._waiters.has_left(queued) or self._downloads.is_unwanted(queued),
            delay_changed=changed,
        )
        step = await self._choose(lifecycle.when_due(self._config, due))
        if isinstance(step, lifecycle.Send | lifecycle.Deliver):
            self._robots.mark_used(queued)
            self._budget.started += 1
        if isinstance(step, lifecycle.Send):
            await self._lease(queued, granted, send_by)
        else:
            self._carry_out(step, throttle)

    async def _lease(self, queued: QueuedRequest, throttle: ThrottleState, send_by: float) -> None:
        session = self._sessions.lease(queued)
        cookie_header, site_cookies = await self._cookies.to_send(queued, session)
        lease = m.Lease(
            queued=queued,
            throttle=throttle,
            paced=bool(self._config.politeness.gap(throttle)),
            cookie_header=cookie_header,
            site_cookies=site_cookies,
            proxy=self._hosts.proxy_for(queued),
            session=session,
            send_by=send_by,
        )
        self._fetchers.hand(lease)
        self._budget.in_flight += 1
        self._budget.pages_in_flight += queued.kind.is_page

    async def _on_fetched(self, fetched: m.Fetched) -> None:
        lease, attempt, queued = fetched.lease, fetched.result.attempt, fetched.lease.queued
        if render := lifecycle.when_read(fetched.result):
            self._lease_again(self._trials.offer(render.need, fetched))
            return
        if lease.document and lease.document.render and (need := fetched.result.need):
            self._lease_again(self._trials.learn(need, gained=fetched.gained))
        self._budget.in_flight -= 1
        self._budget.pages_in_flight -= queued.kind.is_page
        self._fetchers.take_back(lease)
        await self._cookies.keep(fetched)
        if attempt.sent_at is not None and not lease.paced:
            self._store.sent(queued, self._clock() - attempt.sent_at)
        throttle, pause, blame = self._hosts.after(
            queued.host, attempt, self._store.throttle(queued.host), lease.throttle, lease.proxy
        )
        if self._sessions.learn(fetched):
            blame = lifecycle.Blame(on_url=True)
        step = await self._choose(lifecycle.when_fetched(self._config, fetched.result, blame))
        self._carry_out(step, throttle, pause)
        if queued.kind.is_users:
            is_retry = isinstance(step, lifecycle.Requeue) and step.is_retry
            self._events.append(m.Tried(queued.host, attempt, is_retry))

    def _lease_again(self, pages: list[tuple[m.Fetched, bool]]) -> None:
        for fetched, render in pages:
            assert fetched.received
            document = m.Document(fetched.result, fetched.received, render)
            self._fetchers.take_back(fetched.lease)
            self._fetchers.hand(attrs.evolve(fetched.lease, document=document))

    async def _choose(self, step: lifecycle.Step | lifecycle.Choice) -> lifecycle.Step:
        match step:
            case lifecycle.IfUnderHostLimit(then, otherwise):
                queued, limit = then.queued, self._settings.max_pages_per_host or 0
                taken, _ = await self._store.take(f"pages {queued.host}", queued.key, 1, limit)
                return then if taken else otherwise
            case lifecycle.IfFirstToLand(key, then, otherwise):
                return then if await self._store.land(then.queued, key) else otherwise
        return step

    def _carry_out(self, step: lifecycle.Step, throttle: ThrottleState, pause: float = 0) -> None:
        """Free the request's slot at its host, and take the step."""
        store, spent = self._store, lifecycle.spends_a_page(self._config, step)
        store.release(step.queued, throttle, pause=pause, spent=spent)
        match step:
            case lifecycle.Deliver(queued) if queued.kind is kinds.ROBOTS:
                self._robots.learn(step)
            case lifecycle.Deliver(queued, outcome) if queued.kind.is_awaited:
                store.finish(queued, outcome)
                self._waiters.answer(m.Page.of(step))
                self._events += [m.Answered(outcome)] if queued.kind is kinds.FETCH else []
            case lifecycle.Deliver():
                self._deliver(step)
            case lifecycle.Requeue(queued, wait):
                store.put_back(queued, wait)
            case lifecycle.AwaitRobots(queued, probe):
                store.put_back(queued, 0)
                store.await_robots(robots_request(queued), probe=probe)
            case lifecycle.AwaitLogin(queued):
                self._sessions.hold(queued)
            case lifecycle.Redirect(queued, outcome, hop):
                store.redirect(queued, outcome, hop)

    def _deliver(self, delivery: lifecycle.Deliver) -> None:
        page = m.Page.of(delivery)
        self._budget.delivered += 1
        self._budget.delivered_bytes += page.size
        self._pages.send_nowait(page)

    def _on_page_done(self, done: m.PageDone) -> None:
        self._budget.delivered -= 1
        self._budget.delivered_bytes -= done.size
        self._pages_uncommitted = True
        self._admit(done.found)
        self._store.finish(done.queued, done.outcome)
        self._store.settle_claims(done.owner)
        self._events.append(m.Ended(done.queued.url, done.outcome, done.seconds))
        if done.outcome.state == "failed":
            self._budget.count_failure()
        if done.skipped:
            self._events.append(m.Skipped(done.skipped))

    # Messages

    async def _handle(self, message: m.ToFrontier) -> None:
        match message:
            case m.Fetched() if not self._abandoned:
                await self._on_fetched(message)
            case m.PageDone():
                self._on_page_done(message)
            case m.Sent(queued, at):
                self._store.sent(queued, self._clock() - at)
            case m.Discovered(found):
                self._admit(found)
                await anyio.lowlevel.checkpoint()  # a sitemap may have filled the inbox with these
            case Asked(number, m.Seeds(requests)):
                self._admit(requests)
                self._budget.seeds_taken += len(requests)
                self._seeds_waiting = number
            case Asked(number, m.Fetch(queued)):
                self._store.admit_awaited(self._waiters.add(number, queued))
            case Asked(number, m.Download() as download):
                self._downloads.start(number, download)
            case m.Receiving(queued):
                self._events.append(message)
                if self._downloads.is_unwanted(queued) and not self._abandoned:
                    self._fetchers.recall(queued)
            case m.FileEnded():
                self._events.append(message)
            case Asked(number, m.NextLogin(trapper)):
                self._sessions.await_turn(number, trapper)
            case m.LoggedIn():
                self._sessions.logged_in(message)
            case Asked(number, question):
                self._inbox.answer(number, await self._answer(question))
            case m.Seeded():
                self._seeded = True
                self._store.seeded()
            case m.Pause(paused):
                self._budget.paused = paused
            case m.Stop(abandon_fetches):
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
            case m.FindFile(key):
                return await store.record("file", key)
            case m.RecordFile(key, owner, record):
                store.put_record("file", key, record)
                store.settle_claims(owner)
            case m.Checkpoint(progress):
                await self._commit(progress)
            case m.EndPass(ignore) if isinstance(store, PassStore):
                may_end = self._seeded and not self._settings.stay_open
                if may_end and (await self._dispatch()).exhausted:
                    return await store.end_pass(ignore)
            case m.NextChanges(count, after) if isinstance(store, PassStore):
                return await store.changes(count, after)
            case m.Add(queued) if not self._budget.finish_reason:
                self._admit([queued])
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
            had_work = budget.started or saved.held or saved.pass_is_open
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
            self._downloads.turn_away()

    def _finish(self, reason: str, *, abandon_fetches: bool = False) -> None:
        self._budget.finish(reason)
        if abandon_fetches:
            self._abandoned = True
            self._fetchers.cancel()

    # Checkpoints

    async def _commit(self, progress: Progress | None) -> None:
        await self._store.commit(progress)
        await self._downloads.committed()
        self._pages_uncommitted, self._commit_at = False, math.inf
        self._closed = bool(progress and progress.last)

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
        if self._events:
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
            limited_by = "host concurrency" if batch.wake_in is None else "host delay"
        delayed = limited_by == "host delay"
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
        self._events.append(gauges)
        with suppress(anyio.WouldBlock):
            self._stats.send_nowait(self._events)
            self._events = []
