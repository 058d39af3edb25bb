"""The list of stages that a crawl's items pass through."""

import inspect
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from typing import Any, Protocol, TypeAlias, TypeVar

from chaser_trio.errors import SettingsError
from chaser_trio.pipeline.changes import Changes
from chaser_trio.pipeline.moved import check_new_outputs, former_names
from chaser_trio.pipeline.stage import ClaimingStage, Resume, Stage, StatefulStage, Store
from chaser_trio.pipeline.stores.buffered import BufferedStore, PartedStore
from chaser_trio.pipeline.stores.jsonl_store import JsonlStore
from chaser_trio.runtime.logs import Log
from chaser_trio.runtime.tasks import call, off_loop

T = TypeVar("T")


class _Processor(Protocol):
    def process(self, item: Any, /) -> object: ...


StageLike: TypeAlias = _Processor | Callable[..., object]
# For a list of stages of mixed kinds, type checkers infer no more than `object`.
StageList: TypeAlias = list[Any] | tuple[object, ...] | Iterable[StageLike]


class Pipeline:
    """Stages in order. What a stage raises goes to `dead_letter`, a path or a store."""

    def __init__(
        self,
        stages: StageList = (),
        *,
        dead_letter: str | PathLike[str] | Store | None = None,
    ) -> None:
        self.stages = [_as_stage(stage) for stage in stages]
        if sum(isinstance(stage, Changes) for stage in self.stages) > 1:
            raise SettingsError("a pipeline can have only one Changes")
        if isinstance(dead_letter, str | PathLike):
            dead_letter = JsonlStore(dead_letter)
        self.dead_letter = dead_letter
        self._former_names: list[str] = []

    @property
    def stores(self) -> list[Store]:
        """The stages that keep items, without the dead letter."""
        return [stage for stage in self.stages if isinstance(stage, Store)]

    @property
    def changes(self) -> Changes | None:
        """The stage that compares passes, if there is one."""
        return next((stage for stage in self.stages if isinstance(stage, Changes)), None)

    @property
    def keeps_results(self) -> bool:
        """Whether a store gets the final items. One that comes before `Changes` does not."""
        start = self.stages.index(self.changes) if self.changes else 0
        return any(isinstance(stage, Store) for stage in self.stages[start:])

    def with_dead_letter(self) -> list[Stage]:
        """Every stage that must be opened and closed, in order."""
        return [*self.stages, *([self.dead_letter] if self.dead_letter else [])]

    def stateful(self) -> dict[str, StatefulStage]:
        """The stages to checkpoint, by name.

        The former name of a moved store has a stage with no state, whose checkpoint clears that
        name.
        """
        stages = self.with_dead_letter()
        named = _numbered((each.name, each) for each in stages if isinstance(each, StatefulStage))
        return dict.fromkeys(self._former_names, StatefulStage()) | named

    def parted(self) -> dict[str, PartedStore[Any]]:
        """The stores of which each worker writes its own part, by name."""
        return {n: each for n, each in self.stateful().items() if isinstance(each, PartedStore)}

    def check_shareable(self) -> None:
        """Raises `SettingsError` for a stage that counts on a state which no worker would get."""
        for stage in self.stateful().values():
            kind = type(stage)
            saves = kind.checkpoint not in (StatefulStage.checkpoint, BufferedStore.checkpoint)
            if saves and kind.restore is not StatefulStage.restore and not stage.keeps_own_state:
                raise SettingsError(
                    f"{stage_name(stage)} would start with no state in every worker, since Redis "
                    "keeps none for a stage: use a state file, or keep its state yourself and set "
                    "keeps_own_state = True"
                )

    async def follow_moves(self, resumes: Mapping[str, Resume]) -> dict[str, Resume]:
        """The state's resumes by name, with those of moved stores also under their new names."""
        if not resumes:
            return {}
        moved = await off_loop(former_names, self.stateful(), resumes)
        await off_loop(check_new_outputs, self.stateful(), resumes, moved)
        self._former_names = list(moved.values())
        return {**resumes, **{name: resumes[former] for name, former in moved.items()}}

    def claiming(self) -> dict[str, ClaimingStage]:
        """The filters that keep their keys in the crawl's state, by name."""
        stages = self.stages
        return _numbered((stage_name(s), s) for s in stages if isinstance(s, ClaimingStage))


def as_pipeline(given: Pipeline | StageList | None) -> Pipeline:
    """A pipeline from what a user may give for one."""
    return given if isinstance(given, Pipeline) else Pipeline(given or ())


def joined(first: Pipeline, second: Pipeline) -> Pipeline:
    """A new pipeline with the stages of both. The second one's dead letter wins."""
    dead_letter = second.dead_letter or first.dead_letter
    return Pipeline([*first.stages, *second.stages], dead_letter=dead_letter)


def _numbered(named: Iterable[tuple[str, T]]) -> dict[str, T]:
    """Number the stages that share a name, so that adding other stages renames none."""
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
        for scrapys, ours in (("open_spider", "open"), ("close_spider", "close")):
            if hasattr(self.target, scrapys) and not hasattr(self.target, ours):
                name = f"{type(self.target).__name__}.{scrapys}"
                Log().warning("a stage's method is never called", name=name, use=f"{ours}(self)")
        if hasattr(self.target, "open"):
            await call(self.target.open)

    async def process(self, item: object) -> object:
        return await call(self._process, item)

    async def close(self) -> None:
        if hasattr(self.target, "close"):
            await call(self.target.close)


def _as_stage(stage: object) -> Stage:
    if inspect.isclass(stage):
        raise SettingsError(f"a stage is an instance: write {stage.__name__}()")
    if not (hasattr(stage, "process") or callable(stage)):
        raise SettingsError(f"{stage!r} is not a stage: it has no process(item) method")
    return stage if isinstance(stage, Stage) else _Adapter(stage)


def stage_name(stage: Stage) -> str:
    """What logs and the dead letter call a stage: its function's or its class's name."""
    target = stage.target if isinstance(stage, _Adapter) else stage
    return getattr(target, "__name__", type(target).__name__)
