"""The frontier's paperwork for one request: before it goes out, and when its fetcher reports.

Seeds, links, retries, hops and robots.txt all pass here, so each rule is applied in one place.
"""

import os

from chaser_trio import urls
from chaser_trio.actors.cookie_book import CookieBook
from chaser_trio.actors.messages import Fetched, Lease
from chaser_trio.actors.robots_book import Robots, RobotsBook
from chaser_trio.policy import verdicts
from chaser_trio.policy.outcome import Outcome
from chaser_trio.policy.plan import Plan
from chaser_trio.policy.politeness import Pace
from chaser_trio.policy.proxies import ProxyRoutes
from chaser_trio.policy.proxy_rotation import ProxyRotation
from chaser_trio.policy.ticket import Ticket, robots_ticket
from chaser_trio.state.store import FrontierStore

LONG_WAIT_SECONDS = 10  # the user is told of a longer one
WARNED_WAITS = 10  # a broad crawl meets thousands


class Clerk:
    def __init__(self, plan: Plan, store: FrontierStore, proxies: ProxyRotation | None) -> None:
        self._plan, self._store, self._proxies = plan, store, proxies
        self._routes = ProxyRoutes(plan.settings.proxy, os.environ)
        self._robots = RobotsBook(plan, store)
        self._cookies = CookieBook(plan, store)
        self._long_waits = 0

    async def start(self) -> None:
        await self._cookies.open()

    async def prepare(self, ticket: Ticket, pace: Pace, send_by: float | None) -> Lease | None:
        """Make the lease, or hand the ticket back if something must happen first."""
        plan = self._plan
        refusal = self._refusal(ticket, pace)
        if not (refusal or ticket.course.robots_for) and pace.parked:
            self._fetch_robots_first(ticket, probe=True)  # this URL itself may be what hangs
            return None
        if plan.settings.obey_robots and not (refusal or ticket.course.robots_for):
            robots = await self._robots.current(urls.origin_of(ticket.url))
            if robots is None:
                self._fetch_robots_first(ticket)
                return None
            latest = self._with_crawl_delay(self._store.pace(ticket.host), ticket, robots)
            if latest.crawl_delay != pace.crawl_delay:
                self.hand_back(ticket, latest)
                return None
            refusal = robots.refusal(ticket.url)
        if refusal := refusal or await self._over_host_limit(ticket):
            return Lease(ticket=ticket, pace=pace, refusal=refusal)
        cookie_header, site_cookies = await self._cookies.to_send(ticket)
        return Lease(
            ticket=ticket,
            pace=pace,
            paced=bool(plan.politeness.gap(pace)),
            cookie_header=cookie_header,
            site_cookies=site_cookies,
            proxy=(
                self._proxies.pick(ticket.host)
                if self._proxies
                else self._routes.proxy_for(ticket.url)
            ),
            send_by=send_by,
        )

    def hand_back(self, ticket: Ticket, pace: Pace) -> None:
        self._store.release(ticket, pace, pause=0, spent=False)
        self._store.put_back(ticket, 0)

    def _fetch_robots_first(self, ticket: Ticket, *, probe: bool = False) -> None:
        self.hand_back(ticket, self._store.pace(ticket.host))
        self._store.await_robots(robots_ticket(ticket), probe=probe)

    def _with_crawl_delay(self, pace: Pace, ticket: Ticket, robots: Robots) -> Pace:
        origin = ticket.course.robots_for or urls.origin_of(ticket.url)
        slower = self._plan.politeness.with_crawl_delay(pace, origin, robots.crawl_delay)
        if slower is not pace and self._plan.settings.obey_robots:
            self._announce_wait(ticket.host, slower.crawl_delay, "Crawl-delay")
        return slower

    def _refusal(self, ticket: Ticket, pace: Pace) -> Outcome | None:
        if pace.down_until > self._plan.clock():
            return Outcome("failed", "host down", detail=f"{ticket.host} stopped answering")
        if not ticket.course.history:
            return None  # it was checked when it was admitted
        scope = self._plan.brief(ticket).scope
        if ticket.course.robots_for:
            reason = scope.guard(ticket.url, ticket.host, ticket.lineage)
        else:
            reason = scope.refusal(ticket.url, ticket.host, ticket.depth, ticket.lineage)
        return Outcome("skipped", reason) if reason else None

    async def _over_host_limit(self, ticket: Ticket) -> Outcome | None:
        limit, course = self._plan.settings.max_pages_per_host, ticket.course
        if limit is None or course.robots_for or not self._plan.counts(ticket):
            return None
        if any(urls.host_of(url) == ticket.host for url, _ in course.history):
            return None  # its chain has been counted
        taken, _ = await self._store.take(f"pages {ticket.host}", ticket.key, 1, limit)
        return None if taken else Outcome("skipped", "limit", detail="max_pages_per_host")

    async def settle(self, report: Fetched) -> bool:
        """Free the slot and update the host and its cookies. Return whether it is tried again."""
        plan, store, lease, attempt = self._plan, self._store, report.lease, report.attempt
        ticket, now = lease.ticket, plan.clock()
        await self._cookies.keep(report)
        if attempt.sent_at is not None and not lease.paced:
            store.sent(ticket, now - attempt.sent_at)
        proxy_at_fault = self._is_proxy_at_fault(report)
        pace, pause = store.pace(ticket.host), 0.0
        if not proxy_at_fault:
            pace, pause = plan.politeness.after(pace, lease.pace, attempt, now)
            self._announce_wait(ticket.host, pause, "no answer" if pace.parked else "Retry-After")
        again = report.trouble and verdicts.next_try(
            plan.retry,
            ticket,
            attempt,
            method=report.trouble.method,
            wanted_by_hook=report.trouble.wanted_by_hook,
            host_is_parked=bool(pace.parked),
            proxy_at_fault=proxy_at_fault,
        )
        robots = self._robots.learn(ticket, report.robots) if report.robots and not again else None
        if robots and urls.host_of(f"{ticket.course.robots_for}/") == ticket.host:
            pace = self._with_crawl_delay(pace, ticket, robots)
        store.release(ticket, pace, pause=pause, spent=report.spent and not again)
        if again:
            store.put_back(*again)
        elif report.hop:
            outcome = Outcome("redirected", status=attempt.status, detail=report.hop.url)
            store.redirect(ticket, outcome, report.hop)
        elif robots:
            store.put_robots(ticket, robots.file)
        if report.trouble:
            report.trouble.answer.give(again is not None)
        return again is not None

    def _is_proxy_at_fault(self, report: Fetched) -> bool:
        lease, attempt = report.lease, report.attempt
        if not (self._proxies and lease.proxy and attempt.used_network):
            return False
        host = lease.ticket.host
        return self._proxies.report(lease.proxy, host, fault=attempt.fault, status=attempt.status)

    def _announce_wait(self, host: str, seconds: float, cause: str) -> None:
        if seconds >= LONG_WAIT_SECONDS:
            self._long_waits += 1
            log = self._plan.log
            tell = log.warning if self._long_waits <= WARNED_WAITS else log.info
            tell("long wait", host=host, seconds=round(seconds), cause=cause)
