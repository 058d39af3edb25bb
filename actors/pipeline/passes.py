"""The pipeline's side of a pass: what pages gave goes to the state, and the changes come back.

Both ways, progress is part of a checkpoint. So an item is seen, and a change is written, exactly
once.
"""

import json
from collections.abc import Collection, Mapping
from functools import lru_cache

from msgspec.structs import asdict, replace

from chaser_trio import urls
from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Address, Sender, send
from chaser_trio.actors.pipeline.outlet import Label
from chaser_trio.actors.pipeline.writer import Writer
from chaser_trio.config import CrawlConfig
from chaser_trio.frontier.admission import Found, Links
from chaser_trio.passes.ledger import PassProgress
from chaser_trio.passes.rules import GROUPED, PageReport, Source, page_id
from chaser_trio.passes.sightings import MissingKey, row_of, sighting_of
from chaser_trio.pipeline.changes import Changes
from chaser_trio.pipeline.dead_letter import dead_letter
from chaser_trio.pipeline.pipeline import Pipeline
from chaser_trio.state.store import Progress, Saved
from chaser_trio.version import VERSION

_NO_SOURCE = Source("", 0, "")  # of items that were held by a run without `Changes`


class CurrentPass:
    """What the pipeline does for a pass, before its first page and after its last."""

    def __init__(
        self,
        config: CrawlConfig,
        pipeline: Pipeline,
        saved: Saved,
        frontier: Address[m.ToFrontier],
        stats: Sender[m.Events],
    ) -> None:
        self._saved, self._frontier, self._stats = saved, frontier, stats
        stage = pipeline.changes
        self._ignore = stage.ignore if stage else ()
        self.tracker = ChangeTracker(stage, pipeline, config, frontier) if stage else None

    async def begin(self) -> None:
        """Tell stats which pass this is."""
        if self._saved.pass_number > 1 or self.tracker:
            await self._report({}, due=bool(self.tracker))

    async def end(self, writer: Writer) -> None:
        """If no page is left, have the pass compared, and write its changes."""
        if not (self._saved.path and writer.has_written_all):
            return
        if self.tracker and writer.has_begun:
            await writer.checkpoint()
        ended = await self._frontier.ask(m.EndPass(self._ignore))
        if not (ended and self.tracker):
            return
        self.tracker.warn_of_groups(ended.changes)
        while batch := await self.tracker.next_changes(ended.number):
            await writer.write_rows(batch)
            self.tracker.mark_written(batch)
            if not await writer.go_on():
                return
        await self._report({} if ended.suspicion else ended.changes, due=False)

    async def _report(self, changes: Mapping[str, int], *, due: bool) -> None:
        state = m.PassState(pass_number=self._saved.pass_number, changes=changes, changes_due=due)
        events: m.Events = [state]
        await send(self._stats, events)


class ChangeTracker:
    """The writer's `Gatherer`. It holds what the next checkpoint is to tell the state."""

    def __init__(
        self,
        stage: Changes,
        pipeline: Pipeline,
        config: CrawlConfig,
        frontier: Address[m.ToFrontier],
    ) -> None:
        self._stage, self._frontier, self._log = stage, frontier, config.log
        self._stores = pipeline.stores
        self._batch_size = config.bounds.changes_per_batch
        self._reports: list[PageReport] = []
        self._written = 0

    def label_of(self, done: m.PageDone) -> Label:
        """The fields of the page's `Source`."""
        queued = done.queued
        callback = json.loads(queued.details or "{}").get("callback", "parse")
        page, version = page_id(queued.page_key), "" if self._stage._feeds_a_copy else VERSION
        owner = f"{queued.trapper} {callback}"
        return queued.url, page, owner, version, done.unchanged_since, done.identity

    async def take_in(self, batch: m.Batch, label: Label, found: Found) -> m.Batch:
        """Note a page's items and links. An item that cannot be compared becomes a dead letter."""
        source = Source(*label) if label else _NO_SOURCE
        taken, sightings, letters, lost_items = [], [], [], bool(batch.stage_errors)
        keyless: list[MissingKey] = []
        for item in batch.items or batch.repeats:
            for store in self._stores:  # a row of changes is a dict, which declares no types
                store._expect(type(item))
            try:
                sightings.append(await sighting_of(self._stage, item))
                taken.append(item)
            except Exception as error:
                letters.append(dead_letter(source.url, "Changes", error, item))
                if isinstance(error, MissingKey):
                    keyless.append(error)
                else:
                    self._log.error("stage error", url=source.url, stage="Changes", exc_info=error)
                    lost_items = True
        if keyless:  # a stale selector takes the key of every entry on a page
            cause = str(keyless[0])
            self._log.error(
                "stage error", url=source.url, stage="Changes", error=cause, items=len(keyless)
            )
        links = _link_ids(found)
        if sightings or links or lost_items:
            self._reports.append(PageReport(source, sightings, links, lost_items))
        return replace(
            batch,
            items=taken if batch.items else (),
            dead_letters=[*batch.dead_letters, *letters],
            stage_errors=batch.stage_errors + len(letters),
        )

    def warn_of_groups(self, counts: Mapping[str, int]) -> None:
        """A key that does not tell items apart is seldom the one that the user meant."""
        if grouped := counts.get(GROUPED):
            self._log.warning(
                "items that differ share a key, and are compared as groups; add a field to the key",
                key=", ".join(self._stage._names) or "a function",
                items=grouped,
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
        progress = PassProgress(
            **asdict(progress), reports=self._reports, changes_written=self._written
        )
        self._reports, self._written = [], 0
        return progress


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
