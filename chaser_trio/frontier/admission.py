"""How a seed, a request or a link becomes a queued request, and whether it gets in."""

from collections.abc import Iterator, Sequence
from typing import Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from chaser_trio import urls
from chaser_trio.config import CrawlConfig
from chaser_trio.frontier.keys import Keys, route_suffix
from chaser_trio.frontier.kinds import Kind
from chaser_trio.frontier.patterns import PatternUse
from chaser_trio.frontier.queued import (
    AWAITED_RANK,
    AttemptState,
    QueuedRequest,
    details_of,
    purpose_of,
    rank_of,
)
from chaser_trio.policy import traps, twins
from chaser_trio.policy.addresses import is_private
from chaser_trio.policy.scope import Provenance
from chaser_trio.policy.url_rules import UrlRules
from chaser_trio.request import Request
from chaser_trio.response import Response

T = TypeVar("T")


class Links(Struct, frozen=True, kw_only=True):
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

    def in_parts(self, size: int) -> list["Links"]:
        """The same links, with at most `size` in each part."""
        if len(self.urls) <= size:
            return [self]
        starts = range(0, len(self.urls), size)
        return [replace(self, urls=self.urls[at : at + size]) for at in starts]


Found = Sequence[QueuedRequest | Links]
Ruling = tuple[QueuedRequest, str | None]  # with the reason, if it is kept out
# All that a link's refusal depends on, but for its URL. The flag says that it lies too deep.
_Grounds = tuple[Provenance, bool, UrlRules | None, str | None]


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


def link_provenance(
    config: CrawlConfig,
    page: QueuedRequest,
    response: Response | None,
    links: Sequence[str],
    *,
    automatic: bool,
    guarded: bool,
) -> Provenance:
    """What a page passes on to its links, which are `automatic` if no code asked for each."""
    provenance = page.provenance
    if guarded != provenance.guarded:
        provenance = replace(provenance, guarded=guarded)
    signature = traps.signature(response) if response and automatic else 0
    if signature or provenance.signature or provenance.followed != automatic:
        repeats = provenance.repeats + 1 if signature and signature == provenance.signature else 0
        provenance = replace(provenance, followed=automatic, signature=signature, repeats=repeats)
    if response and automatic and _leads_to_twin(config, page, response, links):
        hosts = (*provenance.hosts, twins.twin_of(page.host))
        provenance = replace(provenance, hosts=hosts, twin_of=page.url)
    return provenance


def _leads_to_twin(
    config: CrawlConfig, page: QueuedRequest, response: Response, links: Sequence[str]
) -> bool:
    """Asked of a seed's page, and of a sitemap. It is then as if the seed had redirected there."""
    provenance = page.provenance
    is_start = page.depth == 0 and not (provenance.followed and response.is_html)
    if not is_start or provenance.twin_of or config.trappers[page.trapper].scope.domains:
        return False
    is_news = page.host in provenance.hosts and twins.twin_of(page.host) not in provenance.hosts
    return is_news and twins.links_only_to_twin(page.url, [*links, *response.link_urls()])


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
        key=keys.next(request, provenance.trapper, config.settings.render),
        url=request.url,
        host=urls.host_of(request.url),
        rank=rank_of(request.priority, depth, config.settings.strategy),
        depth=depth,
        parent=parent.page_key if parent else None,
        added=config.clock(),
        provenance=provenance,
        details=details_of(request),
    )


def awaited_request(
    config: CrawlConfig,
    request: Request,
    kind: Kind,
    provenance: Provenance,
    parent: QueuedRequest | None,
) -> QueuedRequest:
    """It goes to the front of its host's queue, and is not deduplicated. The frontier keys it."""
    queued = queued_request(config, request, Keys(""), provenance, parent)
    return replace(queued, rank=AWAITED_RANK, state=AttemptState(kind=kind.name, filtered=False))


class _Recent(Generic[T]):
    """A dict that keeps between one and two generations of the keys last asked about.

    Unlike with an LRU, a hit in the young one costs no more than in a plain dict.
    """

    def __init__(self, generation: int) -> None:
        self._generation = generation
        self.young: dict[str, T] = {}
        self._old: dict[str, T] = {}

    def add(self, key: str, value: T) -> None:
        if len(self.young) >= self._generation:
            self.young, self._old = {}, self.young
        self.young[key] = value

    def __contains__(self, key: str) -> bool:
        if key in self._old and key not in self.young:
            self.add(key, self._old[key])
        return key in self.young


class Admission:
    """Applies the scope, and spares the store the links that it has lately been told of.

    Links are remembered as they are spelled too, so one that is met again needs no key. A refused
    one is judged again only if the grounds differ.
    """

    def __init__(self, config: CrawlConfig) -> None:
        self._config = config
        self._admitted = _Recent[int](config.bounds.recent_links)  # each with its `purpose_of`
        self._refused = _Recent[_Grounds | None](config.bounds.recent_links)
        self._has_warned = False
        self._duplicates = 0
        self.patterns: dict[int, PatternUse] = {}  # by trapper

    def consider(self, found: Found) -> Iterator[Ruling]:
        """The requests that the store should hear of."""
        for each in found:
            yield from self._links(each) if isinstance(each, Links) else self._request(each)

    def take_duplicates(self) -> int:
        """How many seeds and requests of callbacks were dropped since the last call."""
        count, self._duplicates = self._duplicates, 0
        return count

    def _request(self, queued: QueuedRequest) -> Iterator[Ruling]:
        if queued.key in self._admitted:
            self._count_duplicate(queued)
            return
        scope = self._config.trappers[queued.trapper].scope
        if queued.parent is None:
            reason = scope.guard(queued.url, queued.host, queued.provenance)
        else:
            reason = scope.refusal(queued.url, queued.host, queued.depth, queued.provenance)
        if not reason:
            self._admitted.add(queued.key, purpose_of(queued.details))
        if not reason or self._is_new_refusal(queued.key, None):
            yield queued, reason

    def _count_duplicate(self, queued: QueuedRequest) -> None:
        self._duplicates += 1
        if not self._has_warned and self._admitted.young[queued.key] != purpose_of(queued.details):
            self._has_warned = True
            self._config.log.warning(
                "a request was dropped as a duplicate, though its meta or callback differs; "
                "dont_filter=True sends each",
                url=queued.url,
            )

    def _links(self, links: Links) -> Iterator[Ruling]:
        provenance, depth, parent = links.provenance, links.depth, links.parent
        suffix, details, rules = links.suffix, links.details, links.rules
        scope, now = self._config.trappers[provenance.trapper].scope, self._config.clock()
        rank = rank_of(links.priority, depth, self._config.settings.strategy)
        grounds = (provenance, scope.is_too_deep(depth), rules, links.refusal)
        admitted, refused, purpose = self._admitted, self._refused, purpose_of(details)
        use = self.patterns.get(provenance.trapper)
        if rules and rules.allow and not use:
            use = PatternUse(provenance.trapper, rules, provenance.seed)
            self.patterns[provenance.trapper] = use
        for url in links.urls:
            spelling = url + suffix
            if spelling in admitted.young or refused.young.get(spelling) == grounds:
                continue
            key = urls.canonical(url) + suffix + route_suffix(url)
            if key in admitted:
                admitted.add(spelling, admitted.young[key])
                continue
            host = urls.host_of(url)
            reason = scope.refusal(url, host, depth, provenance)
            reason = reason or (rules and rules.refusal(url)) or links.refusal
            reason = reason or scope.link_refusal(key, parent, provenance)
            if not reason:
                admitted.add(key, purpose)
            elif not self._is_new_refusal(spelling, grounds):
                continue
            if use and rules:
                use.note(url, reason)
            queued = QueuedRequest(key, url, host, rank, depth, parent, now, provenance, details)
            yield queued, reason

    def _is_new_refusal(self, spelling: str, grounds: _Grounds | None) -> bool:
        is_new = spelling not in self._refused
        self._refused.add(spelling, grounds)
        return is_new
