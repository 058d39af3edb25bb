"""The writer, which makes a crawl exactly once.

It writes a page's items together and then says "page done". Between pages it syncs the stores and
sends a checkpoint down the same channel, so the frontier commits exactly the pages whose items lie
before the stores' positions. Cancelled, it sends none, and a resume undoes the rest.
"""

import json
from collections.abc import Sequence
from typing import Protocol

import anyio
from msgspec.structs import replace

from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Address, Receiver, Sender, receive_within, send
from chaser_trio.actors.pipeline.counting import Counting
from chaser_trio.actors.pipeline.outlet import Label, Outlet
from chaser_trio.actors.pipeline.stages import Stages
from chaser_trio.actors.watchdog import Watchdog
from chaser_trio.config import CrawlConfig
from chaser_trio.errors import OutputError
from chaser_trio.frontier.admission import Found
from chaser_trio.frontier.keys import digest
from chaser_trio.items.storable import JsonValue
from chaser_trio.pipeline.pipeline import Pipeline
from chaser_trio.pipeline.stage import Stage, StatefulStage
from chaser_trio.runtime.tasks import call
from chaser_trio.state.store import Progress, Saved

_IDLE_SECONDS = 1  # between the checkpoints of a worker that has parts, and no page to write


class Gatherer(Protocol):
    """Takes the items in place of the outlet. It gives rows of its own, through `write_rows`."""

    def label_of(self, done: m.PageDone) -> Label:
        """What it must know of a page, also if the items are held until a later run."""

    async def take_in(self, batch: m.Batch, label: Label, found: Found) -> m.Batch:
        """Return the batch with dead letters in place of the items that it cannot take."""

    def add_to(self, progress: Progress) -> Progress:
        """Hand all that has happened since the last checkpoint over to this one."""


class Writer:
    """Runs the stages from the first stateful one on, for one page at a time."""

    def __init__(
        self,
        config: CrawlConfig,
        pipeline: Pipeline,
        saved: Saved,
        stages: Stages,
        watchdog: Watchdog,
        outlet: Outlet,
        gatherer: Gatherer | None,
        frontier: Address[m.ToFrontier],
        stats: Sender[m.Events],
    ) -> None:
        self._config, self._saved, self._stages, self._watchdog = config, saved, stages, watchdog
        self._outlet, self._gatherer = outlet, gatherer
        self._frontier, self._stats = frontier, stats
        self._stateful, self._stores = pipeline.stateful(), pipeline.stores
        self._parted = pipeline.parted() if saved.worker else {}
        self._dead_letter = pipeline.dead_letter
        self.has_begun = self._has_surplus = False
        self._checkpoint_at: float | None = None
        self._counting = Counting(saved)

    @property
    def has_written_all(self) -> bool:
        """Whether neither `max_items` nor a consumer that left has kept an item back."""
        return not (self._has_surplus or self._outlet.consumer_left)

    async def write_pages(self, pages: Receiver[m.Parsed]) -> None:
        """Go on until the channel is closed, or the consumer has left."""
        if self._saved.resumed:
            events: m.Events = [m.Counted(self._saved.totals)]
            await send(self._stats, events)
        if self._saved.held:
            await self._write_held()
        clock = self._config.clock
        # Only a checkpoint tells a worker that it has lost leases, and lets it have new ones.
        idle = _IDLE_SECONDS if self._parted else None
        while not self._outlet.consumer_left:
            due = self._checkpoint_at
            try:
                page = await receive_within(pages, idle if due is None else due - clock())
            except anyio.EndOfStream:
                break
            if page and not self._watchdog.time_is_up:
                await self._begin()
                batch = await self._run_stages(self._stages.middle, page.batch)
                label = self._gatherer.label_of(page.done) if self._gatherer else ()
                await self._write(batch, label, page.done.found)
                await self._frontier.send(self._counting.with_counts(page.done))
            if page is None or (due is not None and clock() >= due):
                await self.checkpoint()

    async def write_rows(self, batch: m.Batch) -> None:
        """Write what the gatherer gives. Its items have been counted as they came in."""
        await self._begin()
        for store in self._stores:
            await call(store.begin_page, batch.owner, None)
        batch = await self._run_stages(self._stages.for_rows, batch)
        await self._write_dead_letters(batch)
        await self._count(replace(batch, items=()))
        await self._outlet.hand_over(batch.items)

    async def go_on(self) -> bool:
        """Between rows: take a checkpoint if one is due, and say whether more may be written."""
        if self._config.clock() >= (self._checkpoint_at or 0):
            await self.checkpoint()
        return not (self._outlet.consumer_left or self._watchdog.time_is_up)

    async def checkpoint(self, *, last: bool = False) -> None:
        """Make all that is written last, and have the frontier commit it."""
        states = {name: await _state_of(stage) for name, stage in self._stateful.items()}
        if self._saved.worker:
            states = {name: states[name] for name in self._parted}
        progress = self._outlet.add_to(Progress(stages=states, last=last))
        if self._gatherer:
            progress = self._gatherer.add_to(progress)
        self._checkpoint_at = None
        go_back_to = await self._frontier.ask(
            m.Checkpoint(progress, self._counting.for_checkpoint())
        )
        for name, state in (go_back_to or {}).items():
            await self._parted[name]._go_back(state)
        for stage in self._stateful.values():
            await call(stage.committed)

    async def _write_held(self) -> None:
        """Treat what an earlier run could not hand over as the first page of this one."""
        await self._begin()
        stored, others = self._outlet.take_held()
        owner = f"held {digest(self._saved.held)}"
        allowed = await self._allowance(f"{owner} stored", len(stored))
        await self._outlet.hand_over(stored[:allowed])
        for place, (label, items) in enumerate(others):
            await self._write(m.Batch(url="", owner=f"{owner} {place}", items=items), label)
        self._outlet.hold(stored[allowed:], stored=True)

    async def _write(self, batch: m.Batch, label: Label, found: Found = ()) -> None:
        allowed = await self._allowance(batch.owner, len(batch.items))
        if surplus := batch.items[allowed:]:
            batch = replace(batch, items=batch.items[:allowed])
            self._has_surplus = True
        for store in self._stores:
            response = batch.response if store.wants_responses else None
            await call(store.begin_page, batch.owner, response)
        batch = await self._run_stages(self._stages.end, batch)
        if self._gatherer:
            batch = await self._gatherer.take_in(batch, label, found)
        await self._write_dead_letters(batch)
        await self._count(batch)
        if not self._gatherer:
            await self._outlet.hand_over(batch.items)
        self._outlet.hold(surplus, stored=False, label=label)

    async def _write_dead_letters(self, batch: m.Batch) -> None:
        if self._dead_letter and batch.dead_letters:
            await call(self._dead_letter.begin_page, batch.owner, None)
            for letter in batch.dead_letters:
                await call(self._dead_letter.process, letter)

    async def _run_stages(self, stages: Sequence[Stage], batch: m.Batch) -> m.Batch:
        """A page that is ended here is half written, so no checkpoint may follow."""
        if not (stages and batch.items):
            return batch
        with self._watchdog.watch("stage", batch.url):
            return await self._stages.run(stages, batch)
        raise OutputError(f"a stage had not finished with {batch.url} when max_seconds was up")

    async def _begin(self) -> None:
        """An output's starting position is committed before anything is written to it."""
        if not self.has_begun:
            self.has_begun = True
            await self.checkpoint()
        if self._checkpoint_at is None:
            self._checkpoint_at = self._config.clock() + self._config.settings.checkpoint_interval

    async def _allowance(self, owner: str, count: int) -> int:
        if self._config.settings.max_items is None or not count:
            return count
        return await self._frontier.ask(m.ItemQuota(owner, count))

    async def _count(self, batch: m.Batch) -> None:
        if batch.items or batch.dropped or batch.stage_errors:
            events: m.Events = [self._counting.written(batch)]
            await send(self._stats, events)


async def _state_of(stage: StatefulStage) -> JsonValue:
    state: JsonValue = await call(stage.checkpoint)
    try:
        json.dumps(state)
    except (TypeError, ValueError) as error:
        raise OutputError(f"the checkpoint of {stage.name} cannot be kept: {error}") from None
    return state
