"""A worker's cache of hosts' throttles and cookies, which each answer of the server updates."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping

from cachetools import LRUCache

from chaser_trio.policy.cookies import CookieJar
from chaser_trio.policy.throttle import ThrottleState
from chaser_trio.state.redis.forms import Answer


class HostCache:
    """The throttles of the hosts where this worker has a slot, and the jars that it used last."""

    def __init__(self, most_jars: int) -> None:
        self._news: Mapping[str, Answer] = {}
        self._slots: Counter[str] = Counter()
        # Each with its version. Throttles are of the hosts in `_slots`; jars are by site and name.
        self._throttles: dict[str, tuple[int, ThrottleState]] = {}
        self._jars: LRUCache[str, tuple[int, dict[str, CookieJar]]] = LRUCache(most_jars)

    def update(self, news: Mapping[str, Answer]) -> None:
        """Take what `host_news` in exchange.lua says of the hosts that a call has touched."""
        self._news = news
        for host, (*_, site, jar_version) in news.items():
            if host in self._throttles:
                self._learn_throttle(host)
            if site in self._jars and self._jars[site][0] != jar_version:
                del self._jars[site]

    def hold_slots(self, hosts: Iterable[str]) -> None:
        """Count a slot for each of these hosts, which the latest answer has granted."""
        for host in hosts:
            self._slots[host] += 1
            if host not in self._throttles:
                self._learn_throttle(host)
            *_, site, jar_version = self._news[host]
            if not jar_version and site not in self._jars:
                self.keep_jar(site, 0, CookieJar())

    def _learn_throttle(self, host: str) -> None:
        text, version, is_of_this_run, *_ = self._news[host]
        throttle = ThrottleState(**json.loads(text)) if text else ThrottleState()
        self._throttles[host] = version, throttle if is_of_this_run else throttle.for_new_run()

    def throttle(self, host: str) -> ThrottleState:
        """The throttle of a host where this worker has a slot."""
        return self._throttles[host][1]

    def release(self, host: str, throttle: ThrottleState) -> int:
        """Give up a slot, and return the version of the throttle that the new one follows from."""
        version = self._throttles[host][0]
        self._throttles[host] = version, throttle
        self._slots[host] -= 1
        if not self._slots[host]:
            del self._slots[host], self._throttles[host]
        return version

    def jar(self, name: str) -> CookieJar | None:
        """The jar of this name, if it is cached."""
        _, jars = self._jars.get(_site_in(name), (0, {}))
        return jars.get(name)

    def keep_jar(self, name: str, version: int, jar: CookieJar) -> CookieJar:
        """Cache a jar. All jars of a site, those of sessions too, share one version."""
        known_version, jars = self._jars.get(site := _site_in(name), (None, {}))
        self._jars[site] = version, (jars if known_version == version else {}) | {name: jar}
        return jar

    def count_jar_change(self, name: str) -> None:
        """Raise the version as the server will, so the two differ only after another's change."""
        if (site := _site_in(name)) in self._jars:
            version, jars = self._jars[site]
            self._jars[site] = version + 1, jars

    def forget_jars(self) -> None:
        """Drop all cached jars."""
        self._jars.clear()


def _site_in(jar_name: str) -> str:
    return jar_name.partition(" ")[0]
