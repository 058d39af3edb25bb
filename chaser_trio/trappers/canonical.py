"""Following `rel=canonical` in place of the copy, and losing no page by it.

Each URL has a bucket of claims, which is ordered and outlives a kill. A page records its outcome in
its own bucket: kept, gone, or a copy of another. A copy adds a claim to its target's bucket and
reads the outcome there. So whichever of the two comes second sees the other: a copy whose target is
gone is kept, and a target that turns out to be gone has the copies that wait for it fetched again.
"""

from collections.abc import Awaitable, Callable, Iterable, Sequence

from msgspec.structs import replace

from chaser_trio import reasons, urls
from chaser_trio.errors import Skip
from chaser_trio.extract.links.link import Link
from chaser_trio.failure import Failure
from chaser_trio.frontier.keys import url_of
from chaser_trio.response import Response
from chaser_trio.trappers.callbacks import Follow, PageContext
from chaser_trio.trappers.options import Options

MAX_CHAIN = 10
_REMEMBERED = 10_000

KEPT, GONE, COPY_OF, WAITS, READS = "kept", "gone", "copy", "waits", "reads"


class Canonicals:
    """The filter behind `follow_canonical`."""

    def __init__(self, options: Options, would_visit: Callable[[Link], Awaitable[bool]]) -> None:
        self._options, self._would_visit = options, would_visit
        self._kept_targets: set[str] = set()  # spares a popular page's bucket from growing

    async def filter(self, response: Response, context: PageContext) -> None:
        """Raise `Skip` if another page stands for this one."""
        try:
            target = await self._target_of(response, context)
        except Exception:
            await self.record_unfiltered(context, None)
            raise
        if target and await self._defers_to(urls.canonical(target), context):
            await context.emit(self._options.follow([target], deeper=False))
            raise Skip(reasons.CANONICAL)
        [earlier] = await _claim(context, (_urls_of(context), KEPT, context.queued.page_key))
        if target and set(_values(KEPT, earlier)) - {context.queued.page_key}:
            raise Skip(reasons.CANONICAL)  # it was fetched again, yet had been kept meanwhile

    async def record_unfiltered(self, context: PageContext, failure: Failure | None) -> None:
        """Record a URL that ended without being kept, and fetch its waiting copies again."""
        names, key, outcome = _urls_of(context), context.queued.page_key, GONE
        if failure and failure.reason == reasons.DUPLICATE:  # where it landed has its own outcome
            [earlier] = await _claim(context, (names[-1:], READS, key))
            names, outcome = names[:1], KEPT if _values(KEPT, earlier) else GONE
        [earlier] = await _claim(context, (names, outcome, key))
        if outcome == GONE and not _values(KEPT, earlier) and (waiting := _values(WAITS, earlier)):
            options = {**self._options.request, "dont_filter": True}
            copies = [url_of(each) for each in waiting]
            again = Follow(copies, options=options, automatic=False, deeper=False, mark="again")
            await context.emit(again)

    async def _target_of(self, response: Response, context: PageContext) -> str | None:
        """The canonical URL, if it is another page's and the crawl may go there."""
        request, declared = response.request, response.metadata.canonical
        if not declared or request.meta or request.cb_kwargs or request.method != "GET":
            return None  # no link could stand for such a request
        declared = urls.without_fragment(declared)
        url = self._options.urls.completed(declared)
        if {urls.canonical(declared), urls.canonical(url)} & set(_urls_of(context)):
            return None
        provenance = context.queued.provenance
        provenance = replace(provenance, followed=True, repeats=provenance.repeats + 1)
        if context.scope.refusal(url, urls.host_of(url), context.queued.depth, provenance):
            return None
        link = Link(declared, tag="link", attrs={"rel": "canonical", "href": declared})
        return None if self._options.urls.refusal(url) or not await self._would_visit(link) else url

    async def _defers_to(self, target: str, context: PageContext) -> bool:
        if target in self._kept_targets:
            await _claim(context, (_urls_of(context), COPY_OF, target))
            return True
        names, key = _urls_of(context), context.queued.page_key
        _, earlier = await _claim(context, (names, COPY_OF, target), ([target], WAITS, key))
        if _values(KEPT, earlier):
            if len(self._kept_targets) >= _REMEMBERED:
                self._kept_targets.clear()
            self._kept_targets.add(target)
            return True
        return not _values(GONE, earlier) and not await _leads_back(earlier, context)


async def _leads_back(earlier: list[str], context: PageContext) -> bool:
    """Whether this page closes a loop of copies. It takes too long a chain for one."""
    for _ in range(MAX_CHAIN):
        onward = _values(COPY_OF, earlier)
        if not onward or _values(KEPT, earlier):
            return False
        if onward[0] in _urls_of(context):
            return True
        [earlier] = await _claim(context, (onward[:1], READS, context.queued.page_key))
    return True


def _urls_of(context: PageContext) -> list[str]:
    """The URL that was asked for and, after redirects, the one that answered."""
    return list(dict.fromkeys(map(urls.canonical, [context.asked_for, context.queued.url])))


async def _claim(context: PageContext, *claims: tuple[Sequence[str], str, str]) -> list[list[str]]:
    prefix = f"canonical {context.queued.provenance.trapper}"
    return await context.claim(
        [([f"{prefix} {url}" for url in names], f"{kind} {rest}") for names, kind, rest in claims]
    )


def _values(kind: str, claims: Iterable[str]) -> list[str]:
    return [claim.partition(" ")[2] for claim in claims if claim.startswith(kind)]
