"""The frontier's parsed robots.txt files, in front of the store."""

from collections import OrderedDict

import attrs

from chaser_trio import urls
from chaser_trio.config import CrawlConfig
from chaser_trio.frontier.queued import QueuedRequest
from chaser_trio.policy.outcome import Outcome
from chaser_trio.policy.robots import RobotsFile, RobotsRules
from chaser_trio.state.store import FrontierStore

ORIGINS_IN_MEMORY = 10_000


class Robots:
    """One origin's rules."""

    def __init__(self, file: RobotsFile, token: str, *, just_fetched: bool) -> None:
        self.file = file
        self.just_fetched = just_fetched
        self._rules = RobotsRules(file.text, token)
        self.crawl_delay = self._rules.crawl_delay

    def refusal(self, url: str) -> Outcome | None:
        self.just_fetched = False
        if self.file.reason:
            return Outcome("failed", self.file.reason, detail=f"robots.txt: {self.file.detail}")
        return None if self._rules.allows(url) else Outcome("skipped", "robots.txt")


class RobotsBook:
    def __init__(self, config: CrawlConfig, store: FrontierStore) -> None:
        self._config, self._store = config, store
        self._origins: OrderedDict[str, Robots] = OrderedDict()

    async def current(self, origin: str) -> Robots | None:
        """None if it must be fetched. Each fetch serves once, even if a delay outlasts its life."""
        known = self._origins.get(origin)
        if not self._serves(known) and (stored := await self._store.robots(origin)):
            # In a wide crawl, a failure may have left memory before its host's turn came.
            known = self._keep(origin, stored, just_fetched=bool(stored.reason and not known))
        if not self._serves(known):
            return None
        self._origins.move_to_end(origin)
        return known

    def _serves(self, known: Robots | None) -> bool:
        return bool(known and (known.just_fetched or known.file.expires > self._config.clock()))

    def learn(self, queued: QueuedRequest, file: RobotsFile) -> Robots:
        """Rules that cannot be refreshed stay in force (RFC 9309, 2.4)."""
        origin = str(queued.state.robots_for)
        known = self._origins.get(origin)
        if file.reason and known and not known.file.reason:
            file = attrs.evolve(known.file, expires=file.expires)
        return self._keep(origin, file, just_fetched=True)

    def _keep(self, origin: str, file: RobotsFile, *, just_fetched: bool) -> Robots:
        token = self._config.robots_agent(urls.host_of(f"{origin}/"))
        robots = self._origins[origin] = Robots(file, token, just_fetched=just_fetched)
        self._origins.move_to_end(origin)
        if len(self._origins) > ORIGINS_IN_MEMORY:
            self._origins.popitem(last=False)
        return robots
