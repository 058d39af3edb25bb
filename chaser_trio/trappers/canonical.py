"""Following `rel=canonical` in place of the copy, and losing no page by it.

Each URL has a bucket of claims, which is ordered and outlives a kill. A page writes its fate in its
own bucket: kept, gone, or a copy of another. A copy signs its target's bucket and reads the fate
there. So whichever of the two comes second sees the other: a copy whose target is gone is kept, and
a target that turns out to be gone has the copies that signed before it fetched again.
"""

from collections.abc import Awaitable, Callable, Iterable, Sequence

import attrs

from chaser_trio import urls
from chaser_trio.errors import Skip
from chaser_trio.extract.links import Link
from chaser_trio.policy.outcome import DUPLICATE
from chaser_trio.policy.ticket import url_of
from chaser_trio.response import Failure, Response
from chaser_trio.trappers.callbacks import Follow, Visit
from chaser_trio.trappers.options import Options

MAX_CHAIN = 10
_REMEMBERED = 10_000

KEPT, GONE, COPY_OF, WAITS, READS = "kept", "gone", "copy", "waits", "reads"


class Canonicals:
    def __init__(self, options: Options, would_visit: Callable[[Link], Awaitable[bool]]) -> None:
        self._options, self._would_visit = options, would_visit
        self._kept_targets: set[str] = set()  # spares a popular page's bucket from growing

    async def sift(self, response: Response, visit: Visit) -> None:
        """Raise `Skip` if another page stands for this one."""
        try:
            target = await self._target_of(response, visit)
        except Exception:
            await self.pass_over(visit, None)
            raise
        if target and await self._defers_to(urls.canonical(target), visit):
            await visit.emit(self._options.follow([target], deeper=False))
            raise Skip("canonical")
        [earlier] = await _write(visit, (_names(visit), KEPT, visit.ticket.page_key))
        if target and set(_said(KEPT, earlier)) - {visit.ticket.page_key}:
            raise Skip("canonical")  # it was fetched again, yet had been kept meanwhile

    async def pass_over(self, visit: Visit, failure: Failure | None) -> None:
        names, key, fate = _names(visit), visit.ticket.page_key, GONE
        if failure and failure.reason == DUPLICATE:  # the page where it landed has its own fate
            [earlier] = await _write(visit, (names[-1:], READS, key))
            names, fate = names[:1], KEPT if _said(KEPT, earlier) else GONE
        [earlier] = await _write(visit, (names, fate, key))
        if fate == GONE and not _said(KEPT, earlier) and (waiting := _said(WAITS, earlier)):
            options = {**self._options.request, "dont_filter": True}
            copies = [url_of(each) for each in waiting]
            again = Follow(copies, options=options, automatic=False, deeper=False, mark="again")
            await visit.emit(again)

    async def _target_of(self, response: Response, visit: Visit) -> str | None:
        """The canonical URL, if it is another page's and the crawl may go there."""
        request, declared = response.request, response.metadata.canonical
        if not declared or request.meta or request.method != "GET":
            return None  # no link could stand for such a request
        declared = urls.without_fragment(declared)
        url = self._options.urls.completed(declared)
        if {urls.canonical(declared), urls.canonical(url)} & set(_names(visit)):
            return None
        lineage = visit.ticket.lineage
        lineage = attrs.evolve(lineage, followed=True, barren=lineage.barren + 1)
        if visit.scope.refusal(url, urls.host_of(url), visit.ticket.depth, lineage):
            return None
        link = Link(declared, tag="link", attrs={"rel": "canonical", "href": declared})
        return None if self._options.urls.refusal(url) or not await self._would_visit(link) else url

    async def _defers_to(self, target: str, visit: Visit) -> bool:
        if target in self._kept_targets:
            await _write(visit, (_names(visit), COPY_OF, target))
            return True
        names, key = _names(visit), visit.ticket.page_key
        _, earlier = await _write(visit, (names, COPY_OF, target), ([target], WAITS, key))
        if _said(KEPT, earlier):
            if len(self._kept_targets) >= _REMEMBERED:
                self._kept_targets.clear()
            self._kept_targets.add(target)
            return True
        return not _said(GONE, earlier) and not await _leads_back(earlier, visit)


async def _leads_back(earlier: list[str], visit: Visit) -> bool:
    """Whether this page closes a loop of copies. It takes too long a chain for one."""
    for _ in range(MAX_CHAIN):
        onward = _said(COPY_OF, earlier)
        if not onward or _said(KEPT, earlier):
            return False
        if onward[0] in _names(visit):
            return True
        [earlier] = await _write(visit, (onward[:1], READS, visit.ticket.page_key))
    return True


def _names(visit: Visit) -> list[str]:
    """The URL that was asked for and, after redirects, the one that answered."""
    return list(dict.fromkeys(map(urls.canonical, [visit.asked_for, visit.ticket.url])))


async def _write(visit: Visit, *notes: tuple[Sequence[str], str, str]) -> list[list[str]]:
    prefix = f"canonical {visit.ticket.lineage.trapper}"
    return await visit.claim(
        [([f"{prefix} {url}" for url in names], f"{verb} {rest}") for names, verb, rest in notes]
    )


def _said(verb: str, notes: Iterable[str]) -> list[str]:
    return [note.partition(" ")[2] for note in notes if note.startswith(verb)]
