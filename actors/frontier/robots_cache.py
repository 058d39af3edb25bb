"""The frontier's parsed robots.txt files, in front of the store."""

from cachetools import LRUCache
from msgspec import Struct
from msgspec.structs import replace

from chaser_trio import urls
from chaser_trio.config import CrawlConfig
from chaser_trio.frontier.lifecycle import Deliver
from chaser_trio.frontier.queued import QueuedRequest
from chaser_trio.frontier.robots import Robots, robots_file
from chaser_trio.policy.robots import RobotsFile
from chaser_trio.state.store import QueueStore


class _Cached(Struct):
    robots: Robots
    is_unused: bool  # each fetch serves once, even if a delay outlasts its life


class RobotsCache:
    """Rules that cannot be refreshed stay in force (RFC 9309, 2.4)."""

    def __init__(self, config: CrawlConfig, store: QueueStore) -> None:
        self._config, self._store = config, store
        self._origins: LRUCache[str, _Cached] = LRUCache(config.bounds.origins_in_memory)

    async def rules_for(self, queued: QueuedRequest) -> Robots | None:
        """None if they must be fetched."""
        origin = urls.origin_of(queued.url)
        cached = self._origins.get(origin)
        if not self._serves(cached) and (stored := await self._store.robots(origin)):
            # In a wide crawl, a failure may have left memory before its host's turn came.
            cached = self._keep(origin, stored, is_unused=bool(stored.reason and not cached))
        return cached.robots if cached and self._serves(cached) else None

    def mark_used(self, queued: QueuedRequest) -> None:
        """A request has been judged by its origin's rules."""
        if queued.kind.waits_for_robots and (
            cached := self._origins.get(urls.origin_of(queued.url))
        ):
            cached.is_unused = False

    def learn(self, delivery: Deliver) -> None:
        """Take the answer to a request for robots.txt, and let its host go on."""
        config, origin = self._config, str(delivery.queued.state.robots_for)
        response = delivery.result.response if delivery.result else None
        file = robots_file(delivery.outcome, response, config.clock(), config.robots.ttl)
        cached = self._origins.get(origin)
        if file.reason and cached and not cached.robots.file.reason:
            file = replace(cached.robots.file, expires=file.expires)
        self._keep(origin, file, is_unused=True)
        self._store.put_robots(delivery.queued, file)

    def _serves(self, cached: _Cached | None) -> bool:
        now = self._config.clock()
        return bool(cached and (cached.is_unused or cached.robots.file.expires > now))

    def _keep(self, origin: str, file: RobotsFile, *, is_unused: bool) -> _Cached:
        token = self._config.robots_agent(urls.host_of(f"{origin}/"))
        cached = self._origins[origin] = _Cached(Robots(file, token), is_unused)
        return cached
