"""Passing one page's items through some of the pipeline's stages."""

from collections.abc import AsyncGenerator, Generator, Sequence
from typing import Any

import attrs

from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Sender
from chaser_trio.config import CrawlConfig
from chaser_trio.errors import OutputError, Skip
from chaser_trio.pipeline.dead_letter import dead_letter
from chaser_trio.pipeline.pipeline import Pipeline, stage_name
from chaser_trio.pipeline.stage import ClaimingStage, Stage, StatefulStage, Store
from chaser_trio.policy.claims import Claim
from chaser_trio.runtime import call

_NOT_ITEMS = (bool, Generator, AsyncGenerator)  # from a stage written as a test, or one that yields


class Stages:
    """The head runs on several pages at once. `max_items` cuts between `middle` and `end`."""

    def __init__(
        self, config: CrawlConfig, pipeline: Pipeline, frontier: Sender[m.ToFrontier]
    ) -> None:
        self._log, self._frontier = config.log, frontier
        stages = pipeline.stages
        serial, stored = _first(stages, StatefulStage), _first(stages, Store)
        self.head, self.middle, self.end = stages[:serial], stages[serial:stored], stages[stored:]
        self._names = {id(stage): name for name, stage in pipeline.claiming().items()}

    async def run(self, stages: Sequence[Stage], batch: m.Batch) -> m.Batch:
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
        return attrs.evolve(
            batch,
            items=items,
            dead_letters=[*batch.dead_letters, *letters],
            dropped=batch.dropped + dropped,
            stage_errors=batch.stage_errors + len(letters),
        )

    async def _results(self, stage: Stage, items: list[Any], owner: str) -> list[Any]:
        async def claim(claims: Sequence[Claim]) -> list[list[str]]:
            return await m.ask(self._frontier, m.Claims(owner, claims))

        if isinstance(stage, ClaimingStage) and items:
            return await stage.filter(items, claim, self._names[id(stage)])
        return [await _result(stage, item) for item in items]


async def _result(stage: Stage, item: Any) -> Any:
    try:
        result = await call(stage.process, item)
    except OutputError:
        raise
    except Skip:
        return None
    except Exception as error:
        return error
    if isinstance(result, _NOT_ITEMS):
        return TypeError(f"a stage returns the item or None, not a {type(result).__name__}")
    return result


def _first(stages: Sequence[Stage], kind: type) -> int:
    return next((i for i, stage in enumerate(stages) if isinstance(stage, kind)), len(stages))
