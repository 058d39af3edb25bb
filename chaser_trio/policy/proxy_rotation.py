"""Which proxy of a pool takes a request, and whether a failure is the proxy's or the host's.

A timeout or a 403 may be the doing of either. It counts against the proxy only once the host has
answered through another, so a dead host cannot empty the pool.
"""

from collections import defaultdict
from collections.abc import Iterable

from cachetools import LRUCache
from msgspec import Struct, field

from chaser_trio.errors import ProxiesExhausted
from chaser_trio.policy.faults import Fault
from chaser_trio.policy.proxies import ProxyPool

DROP_RATE = 0.75  # the failure rate after five failures in a row: the proxy is dropped
AVOID_RATE = 0.5  # and after three: it is avoided for that host
AVOID_ROUNDS = 50  # of the pool, for which a host avoids a proxy
MAX_PROXIES_TRIED = 5  # on a host that answers through none, before the host is blamed
MAX_ROUTES = 100_000  # pairs of a host and a proxy to remember

_UNCLEAR_FAULTS = {Fault.DNS, Fault.CONNECT, Fault.TLS, Fault.NETWORK, Fault.TIMEOUT}
_UNCLEAR_STATUSES = {403, 502, 504}
_SLOW_DOWN = {429, 503}  # always from the host, and never evaded through another proxy


class _Health(Struct):
    failure_rate: float = 0  # a moving average, in which the last request counts for a quarter
    has_worked: bool = False

    def note(self, *, failed: bool) -> None:
        self.failure_rate += (failed - self.failure_rate) / 4
        self.has_worked |= not failed


class _Host(Struct):
    turn: int
    routes: defaultdict[str, _Health] = field(default_factory=lambda: defaultdict(_Health))
    working: dict[str, None] = {}  # proxies whose last request here succeeded
    avoid_until: dict[str, int] = {}
    suspects: set[str] = set()  # proxies that failed since the last success
    has_answered: bool = False

    def avoids(self, proxy: str) -> bool:
        return self.turn < self.avoid_until.get(proxy, 0)


class ProxyRotation:
    """One crawl's record of the proxies in `urls`, which are those of `pool` that it may use."""

    def __init__(self, pool: ProxyPool, urls: Iterable[str], max_routes: int = MAX_ROUTES) -> None:
        self._pool_size = len(pool.urls)
        self._health = {url: _Health() for url in urls}
        self._live = list(self._health)
        most_hosts = max(100, max_routes // max(10, len(self._live)))
        self._hosts: LRUCache[str, _Host] = LRUCache(most_hosts)
        self._picks = 0
        self._has_worked = False

    def pick(self, host: str) -> str:
        """The host's next proxy, round-robin. After a failure, one that is known to work for it."""
        if not self._live:
            raise ProxiesExhausted(
                f"no proxy of the {self._pool_size} in the pool works any more: "
                "check their addresses and passwords"
            )
        record = self._host(host)
        choices = (self._working_for(record) if record.suspects else []) or self._live
        self._picks += 1
        for _ in choices:
            proxy = choices[record.turn % len(choices)]
            record.turn += 1
            if not record.avoids(proxy):
                return proxy
        record.turn += 1
        return proxy

    def report(self, proxy: str, host: str, *, fault: Fault | None, status: int | None) -> bool:
        """Record how a request through `proxy` went, and return whether the proxy is to blame."""
        record = self._host(host)
        if fault is Fault.PROXY or status == 407:
            return self._refused(proxy, record)
        if fault in _UNCLEAR_FAULTS or status in _UNCLEAR_STATUSES or status in _SLOW_DOWN:
            self._failed(proxy, record)
            return status not in _SLOW_DOWN and self._another_may_do_better(proxy, record)
        if fault is None:
            self._succeeded(proxy, record)
        return False

    def _succeeded(self, proxy: str, host: _Host) -> None:
        self._has_worked = host.has_answered = True
        host.routes[proxy].note(failed=False)
        host.working[proxy] = None
        host.avoid_until.pop(proxy, None)
        if proxy in self._health:
            self._health[proxy].note(failed=False)
            for suspect in filter(host.avoids, host.suspects):
                self._count_failure(suspect)
        host.suspects.clear()

    def _failed(self, proxy: str, host: _Host) -> None:
        route = host.routes[proxy]
        route.note(failed=True)
        host.working.pop(proxy, None)
        host.suspects.add(proxy)
        if not route.has_worked or route.failure_rate > AVOID_RATE:
            host.avoid_until[proxy] = host.turn + AVOID_ROUNDS * len(self._live)

    def _refused(self, proxy: str, host: _Host) -> bool:
        """The proxy refused a request. All may forbid one host, so that counts once for each."""
        may_be_forbidden = self._has_worked and not host.has_answered
        repeated = proxy in host.routes
        self._failed(proxy, host)
        if may_be_forbidden and repeated:
            return False
        self._count_failure(proxy, drop_if_unproven=not may_be_forbidden)
        return True

    def _another_may_do_better(self, proxy: str, host: _Host) -> bool:
        if not host.avoids(proxy):
            return False
        untried = any(other not in host.routes for other in self._live)
        return bool(self._working_for(host)) or (untried and len(host.suspects) < MAX_PROXIES_TRIED)

    def _count_failure(self, proxy: str, *, drop_if_unproven: bool = False) -> None:
        if health := self._health.get(proxy):
            health.note(failed=True)
            if health.failure_rate > DROP_RATE or (drop_if_unproven and not health.has_worked):
                del self._health[proxy]
                self._live.remove(proxy)

    def _working_for(self, host: _Host) -> list[str]:
        return [proxy for proxy in host.working if proxy in self._health]

    def _host(self, host: str) -> _Host:
        if host not in self._hosts:
            self._hosts[host] = _Host(turn=self._picks)
        return self._hosts[host]
