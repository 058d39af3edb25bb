"""The writer's side of `Changes`: what pages gave goes to the state, and the changes come back.

Both ways, progress is part of a checkpoint. So an item is seen, and a change is written, exactly
once.
"""

import json
from collections.abc import Collection
from functools import lru_cache

from msgspec.structs import replace

from chaser_trio import urls
from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Address
from chaser_trio.config import CrawlConfig
from chaser_trio.frontier.admission import Found, Links
from chaser_trio.frontier.queued import QueuedRequest
from chaser_trio.pipeline.changes import Changes, MissingKey, row_of, sighting_of
from chaser_trio.pipeline.dead_letter import dead_letter
from chaser_trio.policy.passes import PageReport, Source, page_id
from chaser_trio.state.store import Progress


class ChangeTracker:
    """Holds what the next checkpoint is to tell the state."""

    def __init__(
        self, stage: Changes, config: CrawlConfig, frontier: Address[m.ToFrontier]
    ) -> None:
        self._stage, self._frontier, self._log = stage, frontier, config.log
        self._batch_size = config.bounds.changes_per_batch
        self._reports: list[PageReport] = []
        self._written = 0

    async def take_in(self, batch: m.Batch, source: Source, found: Found) -> m.Batch:
        """Note a page's items and links. An item that cannot be compared becomes a dead letter."""
        taken, sightings, letters, lost_items = [], [], [], bool(batch.stage_errors)
        for item in batch.items:
            try:
                sightings.append(await sighting_of(self._stage, item))
                taken.append(item)
            except Exception as error:
                letters.append(dead_letter(source.url, "Changes", error, item))
                if isinstance(error, MissingKey):
                    self._log.error(
                        "stage error", url=source.url, stage="Changes", error=str(error)
                    )
                else:
                    self._log.error("stage error", url=source.url, stage="Changes", exc_info=error)
                    lost_items = True
        links = _link_ids(found)
        if sightings or links or lost_items:
            self._reports.append(PageReport(source, sightings, links, lost_items))
        return replace(
            batch,
            items=taken,
            dead_letters=[*batch.dead_letters, *letters],
            stage_errors=batch.stage_errors + len(letters),
        )

    async def next_changes(self, pass_number: int) -> m.Batch | None:
        """The rows that are next to be written, or None when there are no more."""
        changes = await self._frontier.ask(m.NextChanges(self._batch_size, after=self._written))
        if not changes:
            return None
        owner = f"changes {pass_number} {changes[0].id}"
        return m.Batch(url="", owner=owner, items=[row_of(self._stage, each) for each in changes])

    def mark_written(self, batch: m.Batch) -> None:
        """These rows leave the state at the next checkpoint."""
        self._written += len(batch.items)

    def add_to(self, progress: Progress) -> Progress:
        """Hand all that has happened since the last checkpoint over to this one."""
        progress = replace(progress, reports=self._reports, changes_written=self._written)
        self._reports, self._written = [], 0
        return progress


def source_of(queued: QueuedRequest) -> Source:
    """Where the items of this request's page come from."""
    callback = json.loads(queued.details or "{}").get("callback", "parse")
    return Source(queued.url, page_id(queued.page_key), f"{queued.trapper} {callback}")


def _link_ids(found: Found) -> Collection[int]:
    ids: set[int] = set()
    for each in found:
        if isinstance(each, Links):
            ids.update(_link_id(url, each.suffix) for url in each.urls)
        else:
            ids.add(page_id(each.key))
    return ids


@lru_cache(maxsize=10_000)  # most of a page's links are those of the page before
def _link_id(url: str, suffix: str) -> int:
    return page_id(urls.canonical(url) + suffix)
