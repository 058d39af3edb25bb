"""Outputs from one pass to the next: `{pass}` and `{date}` in their names, and appending.

A store outlives its crawls, so it keeps the name that it was given, and a pass writes to a copy.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import attrs

from chaser_trio.items.storable import JsonValue
from chaser_trio.pipeline.moved import former_names
from chaser_trio.pipeline.pipeline import Pipeline
from chaser_trio.pipeline.stage import Resume, StatefulStage, Store
from chaser_trio.pipeline.stores.buffered import BufferedStore
from chaser_trio.state.store import Saved


def name_outputs(pipeline: Pipeline, saved: Saved) -> None:
    """Fill in `{pass}` and `{date}` in the names of the built-in stores."""

    def filled(name: str) -> str:
        return name.replace("{pass}", str(saved.pass_number)).replace("{date}", saved.pass_day)

    def named(store: Store) -> Store:
        if not isinstance(store, BufferedStore) or filled(store.name) == store.name:
            return store
        copy = store._renamed(filled)
        others = (state for name, state in saved.earlier_stages.items() if name != copy.name)
        copy._join_series(_series_of(store, saved), others)
        return copy

    pipeline.stages = [named(each) if isinstance(each, Store) else each for each in pipeline.stages]
    pipeline.dead_letter = pipeline.dead_letter and named(pipeline.dead_letter)


def _series_of(store: BufferedStore[Any], saved: Saved) -> str:
    """Its name with the placeholders, in a form that stays when it is moved with the state."""
    if store._own_file and saved.path:
        with suppress(ValueError):  # on Windows, another drive
            return os.path.relpath(store._own_file, saved.path.resolve().parent)
    return store.name


def carried_over(
    stages: Mapping[str, StatefulStage], earlier: Mapping[str, JsonValue], start: Resume
) -> dict[str, Resume]:
    """The resumes of the stores that a new pass appends to. Other stages start afresh.

    A store is known by its name in any earlier pass, or as having moved since. Spools that no
    store uses any more are deleted. This blocks.
    """
    from chaser_trio.pipeline.stores.export import spool

    def resume(state: JsonValue) -> Resume:
        return attrs.evolve(start, state=state, closed=True, begins_pass=True)

    waiting = {name for name, state in earlier.items() if spool.is_waiting(state, start.state_path)}
    appended = {name: stage for name, stage in stages.items() if _is_appended_to(stage)}
    left = {name: resume(earlier[name]) for name in earlier.keys() - stages.keys() - waiting}
    moved = former_names({n: each for n, each in appended.items() if n not in earlier}, left)
    for name in earlier.keys() - stages.keys() - set(moved.values()):
        spool.discard(earlier[name], start.state_path)
    states = {name: earlier[name] for name in waiting & stages.keys()}
    for name in appended.keys() & earlier.keys() - waiting:
        states[name] = spool.for_later_pass(earlier[name], moved_in=None)
    for name, former in moved.items():
        states[name] = spool.for_later_pass(earlier[former], moved_in=start.pass_number)
    return {name: resume(state) for name, state in states.items()}


def _is_appended_to(stage: StatefulStage) -> bool:
    """A later pass appends to a store, unless the store's file has been removed since."""
    file = stage._own_file if isinstance(stage, BufferedStore) else None
    return isinstance(stage, Store) and stage._spans_passes and (file is None or file.exists())
