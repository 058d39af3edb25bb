"""The list of stages that a crawl's items pass through."""

import inspect
from collections import Counter
from collections.abc import Callable, Iterable
from os import PathLike
from typing import Any, TypeVar

from chaser_trio.errors import SettingsError
from chaser_trio.pipeline.stage import ClaimingStage, Stage, StatefulStage, Store
from chaser_trio.pipeline.stores.jsonl_store import JsonlStore
from chaser_trio.runtime import call

T = TypeVar("T")


class Pipeline:
    """Stages in order. What a stage raises goes to `dead_letter`, a path or a store."""

    def __init__(
        self,
        stages: Iterable[Stage | Callable[[Any], Any]] = (),
        *,
        dead_letter: str | PathLike[str] | Store | None = None,
    ) -> None:
        self.stages = [_as_stage(stage) for stage in stages]
        if isinstance(dead_letter, str | PathLike):
            dead_letter = JsonlStore(dead_letter)
        self.dead_letter = dead_letter

    @property
    def stores(self) -> list[Store]:
        return [stage for stage in self.stages if isinstance(stage, Store)]

    def with_dead_letter(self) -> list[Stage]:
        return [*self.stages, *([self.dead_letter] if self.dead_letter else [])]

    def stateful(self) -> dict[str, StatefulStage]:
        stages = self.with_dead_letter()
        return _numbered((each.name, each) for each in stages if isinstance(each, StatefulStage))

    def claiming(self) -> dict[str, ClaimingStage]:
        stages = self.stages
        return _numbered((stage_name(s), s) for s in stages if isinstance(s, ClaimingStage))


def as_pipeline(given: Pipeline | Iterable[Any] | None) -> Pipeline:
    return given if isinstance(given, Pipeline) else Pipeline(given or ())


def joined(first: Pipeline, second: Pipeline) -> Pipeline:
    letters = second.dead_letter or first.dead_letter
    return Pipeline([*first.stages, *second.stages], dead_letter=letters)


def _numbered(named: Iterable[tuple[str, T]]) -> dict[str, T]:
    """Names that stay the same when stages of other kinds are added or removed."""
    counts: Counter[str] = Counter()
    numbered = {}
    for name, stage in named:
        counts[name] += 1
        numbered[name if counts[name] == 1 else f"{name} #{counts[name]}"] = stage
    return numbered


class _Adapter(Stage):
    """A function, or an object with `process`, as a stage."""

    def __init__(self, target: Any) -> None:
        self.target = target
        self._process = getattr(target, "process", target)

    async def open(self) -> None:
        if hasattr(self.target, "open"):
            await call(self.target.open)

    async def process(self, item: Any) -> Any:
        return await call(self._process, item)

    async def close(self) -> None:
        if hasattr(self.target, "close"):
            await call(self.target.close)


def _as_stage(stage: Any) -> Stage:
    if inspect.isclass(stage):
        raise SettingsError(f"a stage is an instance: write {stage.__name__}()")
    if not (hasattr(stage, "process") or callable(stage)):
        raise SettingsError(f"{stage!r} is not a stage: it has no process(item) method")
    return stage if isinstance(stage, Stage) else _Adapter(stage)


def stage_name(stage: Stage) -> str:
    target = stage.target if isinstance(stage, _Adapter) else stage
    return getattr(target, "__name__", type(target).__name__)
