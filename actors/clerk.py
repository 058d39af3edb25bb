"""The frontier's paperwork for one request: before it goes out, and when its fetcher reports.

Seeds, links, retries, hops and robots.txt all pass here, so each rule is applied in one place.
"""

import os

from chaser_trio import urls
from chaser_trio.actors.cookie_book import CookieBook
from chaser_trio.actors.messages import Fetched, Lease
from chaser_trio.actors.robots_book import Robots, RobotsBook
from chaser_trio.config import CrawlConfig
from chaser_trio.frontier.queued import QueuedRequest, robots_ticket
from chaser_trio.policy import verdicts
from chaser_trio.policy.outcome import Outcome
from chaser_trio.policy.proxies import ProxyRoutes
from chaser_trio.policy.proxy_rotation import ProxyRotation
from chaser_trio.policy.throttle import ThrottleState
from chaser_trio.state.store import FrontierStore

LONG_WAIT_SECONDS = 10  # the user is told of a longer one
WARNED_WAITS = 10  # a broad crawl meets thousands


class Clerk:
    def __init__(
        self, config: CrawlConfig, store: FrontierStore, proxies: ProxyRotation | None
    ) -> None:
        self._config, self._store, self._proxies = config, store, proxies
        self._routes = ProxyRoutes(config.settings.proxy, os.environ)
        self._robots = RobotsBook(config, store)
        self._cookies = CookieBook(config, store)
        self._long_waits = 0

    async def start(self) -> None:
        await self._cookies.open()

    async def prepare(
        self, queued: QueuedRequest, throttle: ThrottleState, send_by: float | None
    ) -> Lease | None:
        """Make the lease, or hand the ticket back if something must happen first."""
        config = self._config
        refusal = self._refusal(queued, throttle)
        if not (refusal or queued.state.robots_for) and throttle.parked:
            self._fetch_robots_first(queued, probe=True)  # this URL itself may be what hangs
            return None
        if config.settings.obey_robots and not (refusal or queued.state.robots_for):
            robots = await self._robots.current(urls.origin_of(queued.url))
            if robots is None:
                self._fetch_robots_first(queued)
                return None
            latest = self._with_crawl_delay(self._store.throttle(queued.host), queued, robots)
            if latest.crawl_delay != throttle.crawl_delay:
                self.hand_back(queued, latest)
                return None
            refusal = robots.refusal(queued.url)
        if refusal := refusal or await self._over_host_limit(queued):
            return Lease(queued=queued, throttle=throttle, refusal=refusal)
        cookie_header, site_cookies = await self._cookies.to_send(queued)
        return Lease(
            queued=queued,
            throttle=throttle,
            paced=bool(config.politeness.gap(throttle)),
            cookie_header=cookie_header,
            site_cookies=site_cookies,
            proxy=(
                self._proxies.pick(queued.host)
                if self._proxies
                else self._routes.proxy_for(queued.url)
            ),
            send_by=send_by,
        )

    def hand_back(self, queued: QueuedRequest, throttle: ThrottleState) -> None:
        self._store.release(queued, throttle, pause=0, spent=False)
        self._store.put_back(queued, 0)

    def _fetch_robots_first(self, queued: QueuedRequest, *, probe: bool = False) -> None:
        self.hand_back(queued, self._store.throttle(queued.host))
        self._store.await_robots(robots_ticket(queued), probe=probe)

    def _with_crawl_delay(
        self, throttle: ThrottleState, queued: QueuedRequest, robots: Robots
    ) -> ThrottleState:
        origin = queued.state.robots_for or urls.origin_of(queued.url)
        slower = self._config.politeness.with_crawl_delay(throttle, origin, robots.crawl_delay)
        if slower is not throttle and self._config.settings.obey_robots:
            self._announce_wait(queued.host, slower.crawl_delay, "Crawl-delay")
        return slower

    def _refusal(self, queued: QueuedRequest, throttle: ThrottleState) -> Outcome | None:
        if throttle.down_until > self._config.clock():
            return Outcome("failed", "host down", detail=f"{queued.host} stopped answering")
        if not queued.state.history:
            return None  # it was checked when it was admitted
        scope = self._config.trapper_of(queued).scope
        if queued.state.robots_for:
            reason = scope.guard(queued.url, queued.host, queued.provenance)
        else:
            reason = scope.refusal(queued.url, queued.host, queued.depth, queued.provenance)
        return Outcome("skipped", reason) if reason else None

    async def _over_host_limit(self, queued: QueuedRequest) -> Outcome | None:
        limit, state = self._config.settings.max_pages_per_host, queued.state
        if limit is None or state.robots_for or not self._config.counts(queued):
            return None
        if any(urls.host_of(url) == queued.host for url, _ in state.history):
            return None  # its chain has been counted
        taken, _ = await self._store.take(f"pages {queued.host}", queued.key, 1, limit)
        return None if taken else Outcome("skipped", "limit", detail="max_pages_per_host")

    async def settle(self, report: Fetched) -> bool:
        """Free the slot and update the host and its cookies. Return whether it is tried again."""
        config, store, lease, attempt = self._config, self._store, report.lease, report.attempt
        queued, now = lease.queued, config.clock()
        await self._cookies.keep(report)
        if attempt.sent_at is not None and not lease.paced:
            store.sent(queued, now - attempt.sent_at)
        proxy_at_fault = self._is_proxy_at_fault(report)
        throttle, pause = store.throttle(queued.host), 0.0
        if not proxy_at_fault:
            throttle, pause = config.politeness.after(throttle, lease.throttle, attempt, now)
            self._announce_wait(
                queued.host, pause, "no answer" if throttle.parked else "Retry-After"
            )
        again = report.trouble and verdicts.next_try(
            config.retry,
            queued,
            attempt,
            method=report.trouble.method,
            wanted_by_hook=report.trouble.wanted_by_hook,
            host_is_parked=bool(throttle.parked),
            proxy_at_fault=proxy_at_fault,
        )
        robots = self._robots.learn(queued, report.robots) if report.robots and not again else None
        if robots and urls.host_of(f"{queued.state.robots_for}/") == queued.host:
            throttle = self._with_crawl_delay(throttle, queued, robots)
        store.release(queued, throttle, pause=pause, spent=report.spent and not again)
        if again:
            store.put_back(*again)
        elif report.hop:
            outcome = Outcome("redirected", status=attempt.status, detail=report.hop.url)
            store.redirect(queued, outcome, report.hop)
        elif robots:
            store.put_robots(queued, robots.file)
        if report.trouble:
            report.trouble.answer.give(again is not None)
        return again is not None

    def _is_proxy_at_fault(self, report: Fetched) -> bool:
        lease, attempt = report.lease, report.attempt
        if not (self._proxies and lease.proxy and attempt.used_network):
            return False
        host = lease.queued.host
        return self._proxies.report(lease.proxy, host, fault=attempt.fault, status=attempt.status)

    def _announce_wait(self, host: str, seconds: float, cause: str) -> None:
        if seconds >= LONG_WAIT_SECONDS:
            self._long_waits += 1
            log = self._config.log
            tell = log.warning if self._long_waits <= WARNED_WAITS else log.info
            tell("long wait", host=host, seconds=round(seconds), cause=cause)
