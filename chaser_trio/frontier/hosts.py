"""What each try teaches about its host and its proxy, and which proxy the next one takes."""

import os

from chaser_trio import urls
from chaser_trio.config import CrawlConfig
from chaser_trio.frontier.lifecycle import Blame
from chaser_trio.frontier.queued import QueuedRequest
from chaser_trio.frontier.robots import Robots
from chaser_trio.policy.faults import Fault
from chaser_trio.policy.outcome import Attempt
from chaser_trio.policy.proxies import ProxyRoutes
from chaser_trio.policy.proxy_rotation import ProxyRotation
from chaser_trio.policy.throttle import ThrottleState

LONG_WAIT_SECONDS = 10  # the user is told of a longer one
WARNED_WAITS = 10  # a broad crawl meets thousands


class Hosts:
    """Applies the rules of politeness and of proxies, and tells the user of long waits."""

    def __init__(self, config: CrawlConfig, proxies: ProxyRotation | None) -> None:
        self._config, self._proxies = config, proxies
        self._routes = ProxyRoutes(config.settings.proxy, os.environ)
        self._long_waits = 0
        self._lacked_descriptors = False

    def proxy_for(self, queued: QueuedRequest) -> str | None:
        """The next of the pool, or else the one that the settings or the environment name."""
        if self._proxies:
            return self._proxies.pick(queued.host)
        return self._routes.proxy_for(queued.url)

    def with_crawl_delay(
        self, throttle: ThrottleState, queued: QueuedRequest, robots: Robots | None
    ) -> ThrottleState:
        """The host's throttle, once it has the delay that this origin asks for."""
        if robots is None:
            return throttle
        origin = urls.origin_of(queued.url)
        changed = self._config.politeness.with_crawl_delay(throttle, origin, robots.crawl_delay)
        if changed is not throttle:
            self._announce_wait(queued.host, changed.crawl_delay, "Crawl-delay")
        return changed

    def after(
        self,
        host: str,
        attempt: Attempt,
        throttle: ThrottleState,
        sent_under: ThrottleState,
        proxy: str | None,
    ) -> tuple[ThrottleState, float, Blame]:
        """The host's new throttle, the seconds for which it is left alone, and who is to blame."""
        if attempt.fault is Fault.DESCRIPTORS:
            self._warn_of_descriptors()
            return throttle, 0, Blame()
        proxies = self._proxies if attempt.used_network else None
        fault, status = attempt.fault, attempt.status
        if proxies and proxy and proxies.report(proxy, host, fault=fault, status=status):
            return throttle, 0, Blame(on_host=throttle.parked, on_proxy=True)
        politeness, now = self._config.politeness, self._config.clock()
        throttle, pause = politeness.after(throttle, sent_under, attempt, now)
        self._announce_wait(host, pause, "no answer" if throttle.parked else "Retry-After")
        return throttle, pause, Blame(on_host=throttle.parked)

    def _warn_of_descriptors(self) -> None:
        if not self._lacked_descriptors:
            self._lacked_descriptors = True
            self._config.log.warning("requests wait for want of file descriptors; raise ulimit -n")

    def _announce_wait(self, host: str, seconds: float, cause: str) -> None:
        if seconds >= LONG_WAIT_SECONDS:
            self._long_waits += 1
            log = self._config.log
            tell = log.warning if self._long_waits <= WARNED_WAITS else log.info
            tell("long wait", host=host, seconds=round(seconds), cause=cause)
