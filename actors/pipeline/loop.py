"""The pipeline: runs stages on several pages at once, then has one page written at a time."""

from collections.abc import Sequence
from contextlib import ExitStack

import anyio

from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Address, Receiver, Sender, send, serve
from chaser_trio.actors.pipeline.outlet import ItemSink, Outlet
from chaser_trio.actors.pipeline.passes import CurrentPass
from chaser_trio.actors.pipeline.stages import Stages
from chaser_trio.actors.pipeline.writer import Writer
from chaser_trio.actors.watchdog import Watchdog
from chaser_trio.config import CrawlConfig
from chaser_trio.items.kinds import ItemLike
from chaser_trio.pipeline.pipeline import Pipeline
from chaser_trio.runtime.tasks import nursery
from chaser_trio.state.store import Saved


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
    current = CurrentPass(config, pipeline, saved, frontier, stats)
    outlet = Outlet(sink, saved, is_stored=bool(pipeline.stores or current.tracker))
    writer = Writer(
        config, pipeline, saved, stages, watchdog, outlet, current.tracker, frontier, stats
    )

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
            await current.begin()
            await writer.write_pages(to_write)
            await current.end(writer)
            await writer.checkpoint(last=True)
            background.cancel_scope.cancel()  # the head is still busy only if the consumer has left
    return outlet.collected
