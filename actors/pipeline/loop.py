"""The pipeline: runs stages on several pages at once, then writes one page at a time.

This is what makes a crawl exactly once. The writer writes a page's items together and then says
"page done". Between pages it syncs the stores and sends a checkpoint down the same channel, so the
frontier commits exactly the pages whose items lie before the stores' positions. Cancelled, it sends
none, and a resume undoes the rest.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from itertools import groupby

import anyio
from msgspec import Struct
from msgspec.structs import astuple, replace

from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Address, Receiver, Sender, receive_within, send, serve
from chaser_trio.actors.pipeline.passes import ChangeTracker, source_of
from chaser_trio.actors.pipeline.stages import Stages
from chaser_trio.actors.watchdog import Watchdog
from chaser_trio.config import CrawlConfig
from chaser_trio.errors import OutputError
from chaser_trio.frontier.admission import Found
from chaser_trio.frontier.queued import digest
from chaser_trio.items import storable
from chaser_trio.items.kinds import ItemLike, fields_of
from chaser_trio.items.storable import JsonValue
from chaser_trio.pipeline.pipeline import Pipeline
from chaser_trio.pipeline.stage import Stage, StatefulStage
from chaser_trio.policy.passes import Source
from chaser_trio.runtime.tasks import call, nursery
from chaser_trio.state.store import Progress, Saved

_MAX_WATCHED_FIELDS = 1_000
_IDLE_SECONDS = 1  # between the checkpoints of a worker that has parts, and no page to write
_NO_SOURCE = Source("", 0, "")


class ItemSink(Struct, frozen=True, kw_only=True):
    """What becomes of items after the last stage. With neither, they are let go."""

    collect: bool = False
    hold_collected: bool = False  # they wait in the state too, until the crawl has ended
    stream: Sender[ItemLike] | None = None  # unbuffered: an item that is sent has been taken


async def run_pipeline(
    config: CrawlConfig,
    pipeline: Pipeline,
    saved: Saved,
    sink: ItemSink,
    frontier: Address[m.ToFrontier],
    parsed: Receiver[m.Parsed],
    stats: Sender[m.Events],
) -> Sequence[ItemLike]:
    """Send the last checkpoint once `parsed` is closed, and return the items collected."""
    stages, watchdog = Stages(config, pipeline, frontier), Watchdog(config)
    writer = _Writer(config, pipeline, stages, watchdog, saved, sink, frontier, stats)

    async def run_head(staged: Sender[m.Parsed]) -> None:
        async def stage(page: m.Parsed) -> None:
            if watchdog.time_is_up:
                return
            with watchdog.watch("stage", page.batch.url) as watch:
                batch = await stages.run(stages.head, page.batch)
            if not watch.was_ended:
                await send(staged, m.Parsed(batch, page.done))

        with staged:
            await serve(parsed, stage, config.settings.concurrency)

    with stats, ExitStack() as ends:
        async with nursery() as background:
            background.start_soon(watchdog.warn_of_slow_calls)
            to_write = parsed
            if stages.head:
                capacity = parsed.statistics().max_buffer_size
                staged, to_write = anyio.create_memory_object_stream[m.Parsed](capacity)
                ends.enter_context(to_write)
                background.start_soon(run_head, ends.enter_context(staged))
            collected = await writer.run(to_write)
            background.cancel_scope.cancel()  # the head is still busy only if the consumer has left
    return collected


class _Writer:
    def __init__(
        self,
        config: CrawlConfig,
        pipeline: Pipeline,
        stages: Stages,
        watchdog: Watchdog,
        saved: Saved,
        sink: ItemSink,
        frontier: Address[m.ToFrontier],
        stats: Sender[m.Events],
    ) -> None:
        self._config, self._stages, self._saved, self._sink = config, stages, saved, sink
        self._watchdog, self._frontier, self._stats = watchdog, frontier, stats
        self._stateful, self._stores = pipeline.stateful(), pipeline.stores
        self._parted = pipeline.parted() if saved.worker else {}
        self._dead_letter = pipeline.dead_letter
        self._changes = pipeline.changes
        self._tracker = self._changes and ChangeTracker(self._changes, config, frontier)
        self._has_surplus = False
        self._collected: list[ItemLike] = []
        self._consumer_left = False
        self._started = False
        self._checkpoint_at: float | None = None
        # Items that wait in the state are a queue, and those handed over are always its front.
        self._to_hold: list[str] = []
        self._to_release = 0
        self._is_empty: dict[str, bool] = {}

    async def run(self, pages: Receiver[m.Parsed]) -> Sequence[ItemLike]:
        await self._report_pass({}, due=bool(self._tracker))
        await self._give_what_waited()
        clock = self._config.clock
        # Only a checkpoint tells a worker that it has lost leases, and lets it have new ones.
        idle = _IDLE_SECONDS if self._parted else None
        while not self._consumer_left:
            due = self._checkpoint_at
            try:
                page = await receive_within(pages, idle if due is None else due - clock())
            except anyio.EndOfStream:
                break
            if page and not self._watchdog.time_is_up:
                await self._begin()
                batch = await self._run_stages(self._stages.middle, page.batch)
                source = source_of(page.done.queued) if self._tracker else _NO_SOURCE
                await self._write(batch, source, page.done.found)
                await self._frontier.send(page.done)
            if page is None or (due is not None and clock() >= due):
                await self._checkpoint()
        if self._saved.path and not (self._consumer_left or self._has_surplus):
            await self._end_pass()
        await self._checkpoint(last=True)
        return self._collected

    async def _write(self, batch: m.Batch, source: Source, found: Found = ()) -> None:
        allowed = await self._allowance(batch.owner, len(batch.items))
        if surplus := batch.items[allowed:]:
            batch = replace(batch, items=batch.items[:allowed])
            self._has_surplus = True
        for store in self._stores:
            response = batch.response if store.wants_responses else None
            await call(store.begin_page, batch.owner, response)
        batch = await self._run_stages(self._stages.end, batch)
        if self._tracker:
            batch = await self._tracker.take_in(batch, source, found)
        await self._write_dead_letters(batch)
        await self._count(batch)
        if not self._tracker:
            await self._hand_over(batch.items)
        self._hold(surplus, stored=False, source=source)

    async def _end_pass(self) -> None:
        """If no page is left, have the pass compared, and write its changes."""
        if self._tracker and self._started:
            await self._checkpoint()
        ended = await self._frontier.ask(m.EndPass(self._changes.ignore if self._changes else ()))
        if not (ended and self._tracker):
            return
        while batch := await self._tracker.next_changes(ended.number):
            await self._write_changes(batch)
            self._tracker.mark_written(batch)
            if self._config.clock() >= (self._checkpoint_at or 0):
                await self._checkpoint()
            if self._consumer_left or self._watchdog.time_is_up:
                return
        await self._report_pass({} if ended.suspicion else ended.changes, due=False)

    async def _write_changes(self, batch: m.Batch) -> None:
        await self._begin()
        for store in self._stores:
            await call(store.begin_page, batch.owner, None)
        batch = await self._run_stages(self._stages.after_changes, batch)
        await self._write_dead_letters(batch)
        await self._count(replace(batch, items=()))
        await self._hand_over(batch.items)

    async def _report_pass(self, changes: Mapping[str, int], *, due: bool) -> None:
        if (number := self._saved.pass_number) > 1 or self._tracker:
            events: m.Events = [m.PassState(pass_number=number, changes=changes, changes_due=due)]
            await send(self._stats, events)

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
        if not self._started:
            self._started = True
            await self._checkpoint()
        if self._checkpoint_at is None:
            self._checkpoint_at = self._config.clock() + self._config.settings.checkpoint_interval

    async def _allowance(self, owner: str, count: int) -> int:
        if self._config.settings.max_items is None or not count:
            return count
        return await self._frontier.ask(m.ItemQuota(owner, count))

    async def _count(self, batch: m.Batch) -> None:
        if batch.items or batch.dropped or batch.stage_errors:
            written = m.Written(
                scraped=len(batch.items),
                dropped=batch.dropped,
                stage_errors=batch.stage_errors,
                empty_fields=self._empty_fields(batch.items),
            )
            events: m.Events = [written]
            await send(self._stats, events)

    async def _hand_over(self, items: Sequence[ItemLike]) -> None:
        if self._sink.collect:
            self._collected += items
            if self._sink.hold_collected:
                self._hold(items, stored=bool(self._tracker))
        elif self._sink.stream:
            for taken, item in enumerate(items):
                try:
                    await self._sink.stream.send(item)
                except anyio.BrokenResourceError:
                    self._consumer_left = True
                    self._hold(items[taken:], stored=bool(self._stores or self._tracker))
                    return

    def _hold(
        self, items: Sequence[ItemLike], *, stored: bool, source: Source = _NO_SOURCE
    ) -> None:
        if self._saved.durable and items:
            rest = [stored] if source == _NO_SOURCE else [stored, *astuple(source)]
            self._to_hold += [json.dumps([storable.encode_item(item), *rest]) for item in items]

    async def _give_what_waited(self) -> None:
        """Treat what an earlier run could not hand over as the first page of this one."""
        if not self._saved.held:
            return
        await self._begin()
        self._to_release = len(self._saved.held)
        entries = [json.loads(entry) for entry in self._saved.held]
        owner = f"held {digest(self._saved.held)}"
        stored = [storable.decode(item) for item, was_stored, *_ in entries if was_stored]
        unstored = (entry for entry in entries if not entry[1])
        allowed = await self._allowance(f"{owner} stored", len(stored))
        await self._hand_over(stored[:allowed])
        for place, (source, group) in enumerate(groupby(unstored, lambda entry: entry[2:])):
            items = [storable.decode(item) for item, *_ in group]
            batch = m.Batch(url="", owner=f"{owner} {place}", items=items)
            await self._write(batch, Source(*source) if source else _NO_SOURCE)
        self._hold(stored[allowed:], stored=True)

    async def _checkpoint(self, *, last: bool = False) -> None:
        states = {name: await _state_of(stage) for name, stage in self._stateful.items()}
        if self._saved.worker:
            states = {name: states[name] for name in self._parted}
        progress = Progress(stages=states, hold=self._to_hold, release=self._to_release, last=last)
        self._to_hold, self._to_release, self._checkpoint_at = [], 0, None
        if self._tracker:
            progress = self._tracker.add_to(progress)
        go_back_to = await self._frontier.ask(m.Checkpoint(progress))
        for name, state in (go_back_to or {}).items():
            await self._parted[name]._go_back(state)
        for stage in self._stateful.values():
            await call(stage.committed)

    def _empty_fields(self, items: Sequence[ItemLike]) -> tuple[str, ...]:
        is_empty = self._is_empty
        for item in items:
            for name, value in (item if type(item) is dict else fields_of(item)).items():
                if is_empty.get(name, len(is_empty) < _MAX_WATCHED_FIELDS):
                    is_empty[name] = value is None or (isinstance(value, str | list) and not value)
        return tuple(str(name) for name, empty in is_empty.items() if empty)


async def _state_of(stage: StatefulStage) -> JsonValue:
    state: JsonValue = await call(stage.checkpoint)
    try:
        json.dumps(state)
    except (TypeError, ValueError) as error:
        raise OutputError(f"the checkpoint of {stage.name} cannot be kept: {error}") from None
    return state
