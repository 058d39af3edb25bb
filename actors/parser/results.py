"""What one callback gives: its items, and its requests and links in the frontier's form."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import cast

import anyio
import anyio.lowlevel
from msgspec.structs import replace

from chaser_trio.actors import messages as m
from chaser_trio.actors.parser.requester import ParserContext, Requester
from chaser_trio.frontier.admission import Links, link_provenance, queued_request
from chaser_trio.frontier.keys import Keys, digest, identity_suffix
from chaser_trio.frontier.queued import QueuedRequest, details_of
from chaser_trio.items import storable
from chaser_trio.items.kinds import ItemLike, is_model, is_record
from chaser_trio.policy import twins
from chaser_trio.request import Request
from chaser_trio.trappers.callbacks import Follow

REQUESTS_PER_MESSAGE = 1_000
RESULTS_PER_TURN = 1_000  # then a callback gives way, and can be cancelled
MAX_RESULTS = 5_000_000  # of one callback
MAX_SURPLUS_ITEMS = 50_000  # that one callback may give beyond `max_items`


class TooManyResults(Exception):
    """The callback is not asked for more."""


class Results:
    """Items wait for the end of the page. Requests, when they are many, go ahead of it."""

    def __init__(self, context: ParserContext, page: m.Page, requester: Requester) -> None:
        self._context, self._page, self._queued = context, page, page.queued
        self._requester = requester
        self.items: list[ItemLike] = []
        self.found: list[QueuedRequest | Links] = []
        self._unsent = 0  # URLs in `found`
        self._results = 0
        self._keys: Keys | None = None

    async def accept(self, result: object) -> None:
        """Raises `TypeError` or `InvalidRequest` for what cannot be taken, and `TooManyResults`."""
        if isinstance(result, dict):
            self.items.append(result.copy())  # a callback may go on to refill the same dict
        elif is_model(result):
            self.items.append(result)
        elif isinstance(result, Follow):
            for follow in self._by_harm(result):
                for links in self._links(follow).in_parts(REQUESTS_PER_MESSAGE):
                    await self._add_found(links, len(links.urls))
        elif isinstance(result, Request):
            await self._add_found(self._queued_request(result), 1)
        elif is_record(result):
            self.items.append(cast(ItemLike, result))
        elif isinstance(result, Mapping):
            # Not `copy.copy`, which would share the dict inside a wrapper such as `scrapy.Item`.
            self.items.append(result.copy() if hasattr(result, "copy") else dict(result))
        elif result is not None:
            # With its module, since Scrapy has a Request too.
            kind = f"{type(result).__module__}.{type(result).__name__}".removeprefix("builtins.")
            raise TypeError(f"a callback gives items, such as dicts, and Requests, not a {kind}")
        self._results += 1
        if self._results % RESULTS_PER_TURN == 0:
            self._check_limits()
            await anyio.lowlevel.checkpoint()

    async def _add_found(self, found: QueuedRequest | Links, count: int) -> None:
        self.found.append(found)
        self._unsent += count
        if self._unsent >= REQUESTS_PER_MESSAGE:
            message, self.found, self._unsent = m.Discovered(self.found), [], 0
            await self._context.frontier.send(message)
            await anyio.lowlevel.checkpoint()

    def _check_limits(self) -> None:
        if self._results >= MAX_RESULTS:
            raise TooManyResults(f"it gave {MAX_RESULTS:,} items and requests")
        new_items = len(self.items) - len(self._queued.state.written)
        if (
            new_items
            >= (self._context.config.settings.max_items or MAX_RESULTS) + MAX_SURPLUS_ITEMS
        ):
            raise TooManyResults(f"it gave {MAX_SURPLUS_ITEMS:,} items more than max_items")

    def _queued_request(self, request: Request) -> QueuedRequest:
        config, page, provenance = self._context.config, self._queued, self._queued.provenance
        self._keys = self._keys or Keys(page.work_key)
        if provenance.followed or provenance.guarded:
            provenance = replace(provenance, followed=False, guarded=False, signature=0, repeats=0)
        request = self._context.driver.named(request, config.settings)
        return queued_request(config, request, self._keys, provenance, page)

    def _by_harm(self, follow: Follow) -> list[Follow]:
        """The same links, but those that the page's markup shows to be harmful are refused."""
        if not ((guard := self._requester.guard) and guard.marked):
            return [follow]
        completed = follow.rules.completed if follow.rules else str
        marked = {completed(url): harm for url, harm in guard.marked.items()}
        by_harm = defaultdict(list)
        for url in follow.urls:
            by_harm[marked.get(url, follow.refusal)].append(url)
        return [replace(follow, urls=found, refusal=harm) for harm, found in by_harm.items()]

    def _links(self, follow: Follow) -> Links:
        page, response, targets = self._queued, self._page.response, follow.urls
        provenance = link_provenance(
            self._context.config,
            page,
            response,
            targets,
            automatic=follow.automatic,
            guarded=self._requester.guard is not None,
        )
        if provenance.twin_of and follow.automatic:
            targets = twins.on_twin(provenance.twin_of, targets)
        details = suffix = ""
        if follow.options:
            like = self._context.driver.named(
                Request(page.url, **follow.options), self._context.config.settings
            )
            details, suffix = details_of(like), identity_suffix(like, provenance.trapper)
        elif provenance.trapper:
            suffix = identity_suffix(Request(page.url), provenance.trapper)
        return Links(
            urls=targets,
            parent=page.page_key,
            depth=page.depth + follow.deeper,
            provenance=provenance,
            details=details,
            suffix=f"{suffix} {follow.mark}" if follow.mark else suffix,
            priority=follow.options.get("priority", 0),
            rules=follow.rules,
            refusal=follow.refusal,
        )


def not_yet_written(
    items: list[ItemLike], written: Sequence[str]
) -> tuple[list[ItemLike], tuple[str, ...]]:
    """Leave out what a failed run of the callback gave, and add the rest to that record."""
    earlier, new, digests = Counter(written), [], list(written)
    for item in items:
        mark = digest(storable.as_json(item))
        if earlier[mark]:
            earlier[mark] -= 1
        else:
            new.append(item)
            digests.append(mark)
    return new, tuple(digests)
