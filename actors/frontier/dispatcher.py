"""The frontier's dispatcher: takes each request from its admission to its end.

It looks up the facts, asks `frontier/lifecycle.py` for the next step, and carries that out. It
never waits to send: it leases only what a fetcher and the parser's channel have room for.
"""

from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Sender
from chaser_trio.actors.frontier.cookie_store import CookieStore
from chaser_trio.actors.frontier.fetcher_pool import FetcherPool
from chaser_trio.actors.frontier.robots_cache import RobotsCache
from chaser_trio.actors.frontier.sessions import Sessions
from chaser_trio.actors.frontier.waiters import Waiters
from chaser_trio.config import CrawlConfig
from chaser_trio.extract.query import misses
from chaser_trio.frontier import lifecycle
from chaser_trio.frontier.admission import Admission, Found
from chaser_trio.frontier.budget import Budget
from chaser_trio.frontier.hosts import Hosts
from chaser_trio.frontier.queued import QueuedRequest
from chaser_trio.frontier.robots import robots_request
from chaser_trio.passes.store import PassStore
from chaser_trio.policy.throttle import ThrottleState
from chaser_trio.state.store import FrontierStore, LeaseBatch


class Dispatcher:
    """Its methods are in the order of a page's way. It leaves what it has to count in `events`."""

    def __init__(
        self,
        config: CrawlConfig,
        store: FrontierStore,
        hosts: Hosts,
        fetchers: FetcherPool,
        pages: Sender[m.Page],
        *,
        waiters: Waiters,
        sessions: Sessions,
        sees_all_pages: bool,
    ) -> None:
        self._config, self._clock, self._store = config, config.clock, store
        self._hosts, self._fetchers, self._pages = hosts, fetchers, pages
        self.waiters, self.sessions = waiters, sessions
        self._admission, self.budget = Admission(config), Budget(config)
        self.is_trying_again = False  # the latest request has to be sent once more
        self._robots, self._cookies = RobotsCache(config, store), CookieStore(config, store)
        self._sees_all_pages = sees_all_pages
        self.events: m.Events = []

    async def open(self) -> None:
        """Take up the preset cookies and the stored sessions."""
        await self._cookies.open()
        await self.sessions.open()

    def admit(self, found: Found) -> None:
        """Queue those that are new and in scope, and record why the others are not."""
        for queued, refusal in self._admission.consider(found):
            if refusal:
                self._store.refuse(queued, refusal)
            else:
                self._store.admit(queued)

    def count_patterns(self) -> None:
        """Before pages are committed, add what their links have shown of the allow patterns."""
        for use in self._admission.patterns.values():
            self._store.add_totals(use.take_counts())

    async def dispatch(self) -> LeaseBatch:
        """Give requests their turns until there is no room, or none is due."""
        while True:
            if not self.budget.is_stopping:
                await self.sessions.start_logins()
            self.budget.pages_held = self.sessions.pages_held
            reserved = self.budget.reserved(self._fetchers.expected_hosts)
            batch = await self._store.lease(
                self.budget.free_slots(), pages=self.budget.room(), reserved=reserved
            )
            duplicates = batch.duplicates + self._admission.take_duplicates()
            if batch.skipped or duplicates:
                self.events.append(m.Skipped(batch.skipped, duplicates))
            send_by, before = self._clock() + batch.send_within, self.budget.in_flight
            for queued, throttle in batch.requests:
                await self._on_due(queued, throttle, send_by)
            all_were_sent = self.budget.in_flight - before == len(batch.requests)
            if all_were_sent and not (reserved and batch.requests):
                return batch

    async def _on_due(self, queued: QueuedRequest, granted: ThrottleState, send_by: float) -> None:
        robots, throttle = None, self._store.throttle(queued.host)
        if lifecycle.needs_robots(self._config, queued):
            robots = await self._robots.rules_for(queued)
            throttle = self._hosts.with_crawl_delay(throttle, queued, robots)
        changed = throttle.crawl_delay != granted.crawl_delay
        due = lifecycle.Due(
            queued=queued,
            throttle=throttle,
            robots=robots,
            session=self.sessions.state_of(queued),
            is_abandoned=self.waiters.has_left(queued),
            delay_changed=changed,
        )
        step = await self._choose(lifecycle.when_due(self._config, due))
        if isinstance(step, lifecycle.Send | lifecycle.Deliver):
            self._robots.mark_used(queued)
            self.budget.started += 1
        if isinstance(step, lifecycle.Send):
            await self._lease(queued, granted, send_by)
        else:
            self._carry_out(step, throttle)

    async def _lease(self, queued: QueuedRequest, throttle: ThrottleState, send_by: float) -> None:
        session = self.sessions.lease(queued)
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
        self.budget.in_flight += 1
        self.budget.pages_in_flight += queued.kind.is_page

    async def on_fetched(self, fetched: m.Fetched) -> None:
        """Learn what the result teaches, and take the request's next step."""
        lease, attempt, queued = fetched.lease, fetched.result.attempt, fetched.lease.queued
        self.budget.in_flight -= 1
        self.budget.pages_in_flight -= queued.kind.is_page
        self._fetchers.take_back(lease)
        cookies = await self._cookies.keep(fetched)
        if attempt.sent_at is not None and not lease.paced:
            self._store.sent(queued, self._clock() - attempt.sent_at)
        throttle, pause, blame = self._hosts.after(
            queued.host, attempt, self._store.throttle(queued.host), lease.throttle, lease.proxy
        )
        if self.sessions.learn(fetched, cookies):
            blame = lifecycle.Blame(on_url=True)
        step = await self._choose(lifecycle.when_fetched(self._config, fetched.result, blame))
        self._carry_out(step, throttle, pause)
        self.is_trying_again = isinstance(step, lifecycle.Requeue)
        if queued.kind.is_users:
            is_retry = isinstance(step, lifecycle.Requeue) and step.is_retry
            self.events.append(m.Tried(queued.host, attempt, is_retry))

    async def _choose(self, step: lifecycle.Step | lifecycle.Choice) -> lifecycle.Step:
        match step:
            case lifecycle.IfUnderHostLimit(then, otherwise):
                queued, limit = then.queued, self._config.settings.max_pages_per_host or 0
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
            case lifecycle.Deliver(queued) if queued.kind.brings_rules:
                self._robots.learn(step)
            case lifecycle.Deliver(queued, outcome) if queued.kind.is_awaited:
                store.finish(queued, outcome)
                self.waiters.answer(m.Page.of(step))
                self.events += [m.Answered(outcome)] if queued.kind.counts_as_fetch else []
            case lifecycle.Deliver():
                self._deliver(step)
            case lifecycle.Requeue(queued, wait):
                store.put_back(queued, wait)
            case lifecycle.AwaitRobots(queued, probe):
                store.put_back(queued, 0)
                store.await_robots(robots_request(queued), probe=probe)
            case lifecycle.AwaitLogin(queued):
                self.sessions.hold(queued)
            case lifecycle.Redirect(queued, outcome, hop):
                store.redirect(queued, outcome, hop)

    def _deliver(self, delivery: lifecycle.Deliver) -> None:
        page = m.Page.of(delivery)
        self.budget.delivered += 1
        self.budget.delivered_bytes += page.size
        if page.response and isinstance(self._store, PassStore):
            self._store.note_page(page.queued.url, page.response)
        self._pages.send_nowait(page)

    def on_page_done(self, done: m.PageDone) -> None:
        """End the page, for good once the next checkpoint is committed."""
        self.budget.delivered -= 1
        self.budget.delivered_bytes -= done.size
        self.admit(done.found)
        self._store.finish(done.queued, done.outcome)
        self._store.add_totals(done.counts)
        self._store.settle_claims(done.owner)
        missed = done.misses if self._sees_all_pages else misses.certain(done.misses)
        self.events.append(m.Ended(done.queued.url, done.outcome, done.seconds, missed))
        if done.outcome.state == "failed":
            self.budget.count_failure()
        if done.skipped:
            self.events.append(m.Skipped(done.skipped))
