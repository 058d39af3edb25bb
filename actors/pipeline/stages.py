"""The pipeline's stages: opening them, and passing one page's items through some of them."""

from collections.abc import AsyncGenerator, AsyncIterator, Generator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

import attrs
from msgspec.structs import replace

from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Address
from chaser_trio.config import CrawlConfig
from chaser_trio.errors import OutputError, Skip
from chaser_trio.items.kinds import ItemLike
from chaser_trio.passes.outputs import carried_over
from chaser_trio.pipeline.changes import Changes
from chaser_trio.pipeline.dead_letter import dead_letter
from chaser_trio.pipeline.pipeline import Pipeline, stage_name
from chaser_trio.pipeline.stage import ClaimingStage, Resume, Stage, StatefulStage, Store
from chaser_trio.policy.claims import Claim
from chaser_trio.runtime.tasks import call, cleanup_scope, is_failing_exit, off_loop
from chaser_trio.state.store import Saved

_NOT_ITEMS = (bool, Generator, AsyncGenerator)  # from a stage written as a test, or one that yields


@asynccontextmanager
async def opened_stages(pipeline: Pipeline, saved: Saved) -> AsyncIterator[None]:
    """Restore and open every stage, so that a refused output stops the crawl before it starts."""
    start = Resume(
        crawl_id=saved.crawl_id,
        durable=saved.durable,
        state_path=saved.path,
        worker=saved.worker,
        resumed=saved.resumed,
        pass_number=saved.pass_number,
    )
    resumes = await pipeline.follow_moves(
        {
            name: attrs.evolve(start, state=state, closed=closed)
            for name, (state, closed) in saved.stages.items()
        }
    )
    if earlier := {n: each for n, each in saved.earlier_stages.items() if n not in resumes}:
        others = {n: each for n, each in pipeline.stateful().items() if n not in resumes}
        resumes |= await off_loop(carried_over, others, earlier, start)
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


async def end_run(pipeline: Pipeline, *, succeeded: bool) -> None:
    """Tell the stores whether to give up old data for a result that has no row for them."""
    for stage in pipeline.with_dead_letter():
        if isinstance(stage, Store):
            await stage._end_run(succeeded=succeeded)


async def _close(stage: Stage) -> None:
    with cleanup_scope():
        await call(stage.close)


class Stages:
    """The head runs on several pages at once. `max_items` cuts between `middle` and `end`.

    `Changes` takes the items that leave `end`, and its rows pass through `for_rows`.
    """

    def __init__(
        self, config: CrawlConfig, pipeline: Pipeline, frontier: Address[m.ToFrontier]
    ) -> None:
        self._log, self._frontier = config.log, frontier
        changes = _first(pipeline.stages, Changes)
        stages, self.for_rows = pipeline.stages[:changes], pipeline.stages[changes + 1 :]
        serial, stored = _first(stages, StatefulStage), _first(stages, Store)
        self.head, self.middle, self.end = stages[:serial], stages[serial:stored], stages[stored:]
        self._names = {id(stage): name for name, stage in pipeline.claiming().items()}

    async def run(self, stages: Sequence[Stage], batch: m.Batch) -> m.Batch:
        """The batch as these stages leave it. An item at which one raises becomes a dead letter."""
        if not (stages and batch.items):
            return batch
        items, letters, dropped = list(batch.items), [], 0
        for stage in stages:
            results = await self._results(stage, items, batch.owner)
            given, items = items, []
            for item, result in zip(given, results, strict=True):
                if isinstance(result, Exception):
                    url, name = batch.url, stage_name(stage)
                    self._log.error("stage error", url=url, stage=name, exc_info=result)
                    letters.append(dead_letter(url, name, result, item))
                elif result is None:
                    dropped += 1
                else:
                    items.append(result)
        return replace(
            batch,
            items=items,
            dead_letters=[*batch.dead_letters, *letters],
            dropped=batch.dropped + dropped,
            stage_errors=batch.stage_errors + len(letters),
        )

    async def _results(
        self, stage: Stage, items: list[ItemLike], owner: str
    ) -> Sequence[ItemLike | Exception | None]:
        async def claim(claims: Sequence[Claim]) -> list[list[str]]:
            return await self._frontier.ask(m.Claims(owner, claims))

        if isinstance(stage, ClaimingStage) and items:
            return await stage.drop_claimed(items, claim, self._names[id(stage)])
        return [await _result(stage, item) for item in items]


async def _result(stage: Stage, item: ItemLike) -> ItemLike | Exception | None:
    try:
        result: ItemLike | None = await call(stage.process, item)
    except OutputError:
        raise
    except Skip:
        return None
    except Exception as error:
        return error
    except SystemExit as exit:
        if is_failing_exit(exit):
            raise
        return RuntimeError("a stage called sys.exit()")
    if isinstance(result, _NOT_ITEMS):
        return TypeError(f"a stage returns the item or None, not a {type(result).__name__}")
    return result


def _first(stages: Sequence[Stage], kind: type) -> int:
    return next((i for i, stage in enumerate(stages) if isinstance(stage, kind)), len(stages))
