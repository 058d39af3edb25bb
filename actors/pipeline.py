"""The pipeline: runs stages on several pages at once, then writes each page in a serial tail."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import anyio
import attrs

from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Receiver, Sender, send, serve
from chaser_trio.actors.stages import Stages
from chaser_trio.actors.writer import ItemSink, Writer
from chaser_trio.config import CrawlConfig
from chaser_trio.pipeline.pipeline import Pipeline
from chaser_trio.pipeline.stage import Resume, Stage, StatefulStage
from chaser_trio.runtime import call, cleanup_scope, nursery
from chaser_trio.state.store import Saved


@asynccontextmanager
async def opened_stages(pipeline: Pipeline, saved: Saved) -> AsyncIterator[None]:
    """Restore and open every stage, so that a refused output stops the crawl before it starts."""
    start = Resume(
        crawl_id=saved.crawl_id,
        durable=saved.durable,
        state_path=saved.path,
        worker=saved.worker,
        resumed=saved.resumed,
    )
    resumes = await pipeline.follow_moves(
        {
            name: attrs.evolve(start, state=state, closed=closed)
            for name, (state, closed) in saved.stages.items()
        }
    )
    async with AsyncExitStack() as stack:
        names = {id(stage): name for name, stage in pipeline.stateful().items()}
        for stage in pipeline.with_dead_letter():
            if isinstance(stage, StatefulStage):
                stack.push_async_callback(_close, stage)
                await call(stage.restore, resumes.get(names[id(stage)], start))
                await call(stage.open)
            else:
                await call(stage.open)
                stack.push_async_callback(_close, stage)
        yield


async def _close(stage: Stage) -> None:
    with cleanup_scope():
        await call(stage.close)


async def run_pipeline(
    config: CrawlConfig,
    pipeline: Pipeline,
    saved: Saved,
    sink: ItemSink,
    frontier: Sender[m.ToFrontier],
    parsed: Receiver[m.Parsed],
    stats: Sender[m.Events],
) -> Sequence[Any]:
    """Send the last checkpoint once `parsed` is closed, and return the items collected."""
    stages = Stages(config, pipeline, frontier)
    tail = Writer(config, pipeline, stages, saved, sink, frontier, stats)

    async def run_head(staged: Sender[m.Parsed]) -> None:
        async def stage(page: m.Parsed) -> None:
            await send(staged, m.Parsed(await stages.run(stages.head, page.batch), page.done))

        with staged:
            await serve(parsed, stage, config.settings.concurrency)

    with stats:
        if not stages.head:
            return await tail.run(parsed)
        capacity = parsed.statistics().max_buffer_size
        sender, staged = anyio.create_memory_object_stream[m.Parsed](capacity)
        with sender, staged:
            async with nursery() as head:
                head.start_soon(run_head, sender)
                collected = await tail.run(staged)
                head.cancel_scope.cancel()  # it is still busy only if the consumer has left
        return collected
