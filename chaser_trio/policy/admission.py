"""From what a page yields to the tickets that the store should hear of."""

from collections.abc import Callable, Iterator, Sequence

import attrs

from chaser_trio import urls
from chaser_trio.policy.plan import Plan
from chaser_trio.policy.ticket import Lineage, Ticket, rank_of

RECENT_LINKS = 100_000

Ruling = tuple[Ticket, str | None]  # with the reason, if it is kept out


@attrs.frozen(kw_only=True)
class Links:
    """Many requests that differ only in their URLs. Most are known, and never become tickets."""

    urls: Sequence[str]
    parent: str
    depth: int
    lineage: Lineage
    details: str = ""
    suffix: str = ""
    priority: int = 0
    refuse: Callable[[str], str | None] | None = None  # pure; asked only about unknown URLs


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

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._admitted = _Recent()
        self._refused = _Recent()

    def request(self, ticket: Ticket) -> Iterator[Ruling]:
        if ticket.key not in self._admitted:
            scope = self._plan.brief(ticket).scope
            if ticket.parent is None:
                reason = scope.guard(ticket.url, ticket.host, ticket.lineage)
            else:
                reason = scope.refusal(ticket.url, ticket.host, ticket.depth, ticket.lineage)
            if self._is_news(ticket.key, reason):
                yield ticket, reason

    def links(self, links: Links, now: float) -> Iterator[Ruling]:
        lineage, depth, suffix = links.lineage, links.depth, links.suffix
        scope = self._plan.briefs[lineage.trapper].scope
        rank = rank_of(links.priority, depth, self._plan.settings.strategy)
        young = self._admitted.young
        for url in [url for url in links.urls if url + suffix not in young]:
            key = urls.canonical(url) + suffix
            if key in self._admitted:
                continue
            host = urls.host_of(url)
            reason = scope.refusal(url, host, depth, lineage)
            if not reason and links.refuse:
                reason = links.refuse(url)
            if self._is_news(key, reason):
                details, parent = links.details, links.parent
                yield Ticket(key, url, host, rank, depth, parent, now, lineage, details), reason

    def _is_news(self, key: str, reason: str | None) -> bool:
        if reason and key in self._refused:
            return False
        (self._refused if reason else self._admitted).add(key)
        return True
