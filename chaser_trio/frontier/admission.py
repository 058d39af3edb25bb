"""How a seed, a request or a link becomes a queued request, and whether it gets in."""

from collections.abc import Iterator, Sequence

import attrs

from chaser_trio import urls
from chaser_trio.config import CrawlConfig
from chaser_trio.frontier.queued import Keys, QueuedRequest, details_of, rank_of
from chaser_trio.policy.addresses import is_private
from chaser_trio.policy.scope import Provenance
from chaser_trio.policy.url_rules import UrlRules
from chaser_trio.request import Request


@attrs.frozen(kw_only=True)
class Links:
    """Many requests that differ only in their URLs. Most are known, and cost only a look-up."""

    urls: Sequence[str]
    parent: str
    depth: int
    provenance: Provenance
    details: str = ""
    suffix: str = ""
    priority: int = 0
    rules: UrlRules | None = None
    refusal: str | None = None  # keeps them all out


Found = Sequence[QueuedRequest | Links]
Ruling = tuple[QueuedRequest, str | None]  # with the reason, if it is kept out


def seed_provenance(request: Request, trapper: int, *, trusted: bool) -> Provenance:
    """What a seed passes on. Only a `trusted` one may be a private address."""
    host = urls.host_of(request.url)
    return Provenance(
        trapper=trapper,
        seed=request.url,
        hosts=(host,),
        private=(is_private(host) or None) if trusted else False,
        authorization=request.headers.get("authorization"),
    )


def queued_request(
    config: CrawlConfig,
    request: Request,
    keys: Keys,
    provenance: Provenance,
    parent: QueuedRequest | None = None,
) -> QueuedRequest:
    """The plain form of a request whose callbacks are names. Without a parent, it is a seed."""
    depth = parent.depth + 1 if parent else 0
    return QueuedRequest(
        key=keys.next(request, provenance.trapper),
        url=request.url,
        host=urls.host_of(request.url),
        rank=rank_of(request.priority, depth, config.settings.strategy),
        depth=depth,
        parent=parent.page_key if parent else None,
        added=config.clock(),
        provenance=provenance,
        details=details_of(request),
    )


class _Recent:
    """A set that keeps between one and two generations of what it was last asked about.

    Unlike with an LRU, a hit in the young one costs no more than in a plain set.
    """

    def __init__(self, generation: int) -> None:
        self._generation = generation
        self.young: set[str] = set()
        self._old: set[str] = set()

    def add(self, key: str) -> None:
        if len(self.young) >= self._generation:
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
        self._admitted = _Recent(config.bounds.recent_links)
        self._refused = _Recent(config.bounds.recent_links)

    def consider(self, found: Found) -> Iterator[Ruling]:
        """The requests that the store should hear of."""
        for each in found:
            yield from self._links(each) if isinstance(each, Links) else self._request(each)

    def _request(self, queued: QueuedRequest) -> Iterator[Ruling]:
        if queued.key not in self._admitted:
            scope = self._config.trappers[queued.trapper].scope
            if queued.parent is None:
                reason = scope.guard(queued.url, queued.host, queued.provenance)
            else:
                reason = scope.refusal(queued.url, queued.host, queued.depth, queued.provenance)
            if self._is_news(queued.key, reason):
                yield queued, reason

    def _links(self, links: Links) -> Iterator[Ruling]:
        provenance, depth, suffix, parent = (
            links.provenance,
            links.depth,
            links.suffix,
            links.parent,
        )
        scope, now = self._config.trappers[provenance.trapper].scope, self._config.clock()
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
                fields = (key, url, host, rank, depth, parent, now, provenance, links.details)
                yield QueuedRequest(*fields), reason

    def _is_news(self, key: str, reason: str | None) -> bool:
        if reason and key in self._refused:
            return False
        (self._refused if reason else self._admitted).add(key)
        return True
