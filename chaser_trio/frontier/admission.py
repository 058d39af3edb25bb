"""From what a page yields to the tickets that the store should hear of."""

from collections.abc import Iterator, Sequence

import attrs

from chaser_trio import urls
from chaser_trio.config import CrawlConfig
from chaser_trio.frontier.queued import Provenance, QueuedRequest, rank_of
from chaser_trio.policy.url_rules import UrlRules

RECENT_LINKS = 100_000

Ruling = tuple[QueuedRequest, str | None]  # with the reason, if it is kept out


@attrs.frozen(kw_only=True)
class Links:
    """Many requests that differ only in their URLs. Most are known, and never become tickets."""

    urls: Sequence[str]
    parent: str
    depth: int
    provenance: Provenance
    details: str = ""
    suffix: str = ""
    priority: int = 0
    rules: UrlRules | None = None
    refusal: str | None = None  # keeps them all out


class _Recent:
    """A set that keeps between one and two generations of what it was last asked about."""

    def __init__(self) -> None:
        self.young: set[str] = set()
        self._old: set[str] = set()

    def add(self, key: str) -> None:
        if len(self.young) >= RECENT_LINKS:
            self.young, self._old = set(), self.young
        self.young.add(key)

    def __contains__(self, key: str) -> bool:
        if key in self._old:
            self.add(key)
        return key in self.young


class Admission:
    """Applies the scope, and spares the store the links that it has lately been told of."""

    def __init__(self, config: CrawlConfig) -> None:
        self._config = config
        self._admitted = _Recent()
        self._refused = _Recent()

    def request(self, queued: QueuedRequest) -> Iterator[Ruling]:
        if queued.key not in self._admitted:
            scope = self._config.trapper_of(queued).scope
            if queued.parent is None:
                reason = scope.guard(queued.url, queued.host, queued.provenance)
            else:
                reason = scope.refusal(queued.url, queued.host, queued.depth, queued.provenance)
            if self._is_news(queued.key, reason):
                yield queued, reason

    def links(self, links: Links, now: float) -> Iterator[Ruling]:
        provenance, depth, suffix = links.provenance, links.depth, links.suffix
        scope = self._config.trappers[provenance.trapper].scope
        rank = rank_of(links.priority, depth, self._config.settings.strategy)
        young = self._admitted.young
        for url in [url for url in links.urls if url + suffix not in young]:
            key = urls.canonical(url) + suffix
            if key in self._admitted:
                continue
            host = urls.host_of(url)
            reason = scope.refusal(url, host, depth, provenance) or links.refusal
            if not reason and links.rules:
                reason = links.rules.refusal(url)
            if self._is_news(key, reason):
                details, parent = links.details, links.parent
                yield (
                    QueuedRequest(key, url, host, rank, depth, parent, now, provenance, details),
                    reason,
                )

    def _is_news(self, key: str, reason: str | None) -> bool:
        if reason and key in self._refused:
            return False
        (self._refused if reason else self._admitted).add(key)
        return True
