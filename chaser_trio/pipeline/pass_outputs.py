"""Outputs from one pass to the next: `{pass}` and `{date}` in their names, and appending.

A store outlives its crawls, so it keeps the name that it was given, and a pass writes to a copy.
"""

from collections.abc import Mapping

import attrs

from chaser_trio.pipeline.stage import Resume, StatefulStage, Store
from chaser_trio.pipeline.stores.buffered import BufferedStore
from chaser_trio.storable import JsonValue


def for_pass(store: Store, number: int, day: str) -> Store:
    """The store itself, unless it is a built-in one whose name has a placeholder."""

    def filled(name: str) -> str:
        return name.replace("{pass}", str(number)).replace("{date}", day)

    if not isinstance(store, BufferedStore) or filled(store.name) == store.name:
        return store
    return store._renamed(filled)


def carried_over(
    stages: Mapping[str, StatefulStage], earlier: Mapping[str, JsonValue], start: Resume
) -> dict[str, Resume]:
    """The resumes of the stores that a new pass appends to. Other stages start afresh.

    Spools that no store uses any more are deleted. This blocks.
    """
    from chaser_trio.pipeline.stores.export import spool

    for name in earlier.keys() - stages.keys():
        spool.discard(earlier[name], start.state_path)
    return {
        name: attrs.evolve(start, state=earlier[name], closed=True)
        for name, stage in stages.items()
        if name in earlier
        and (_is_appended_to(stage) or spool.is_waiting(earlier[name], start.state_path))
    }


def _is_appended_to(stage: StatefulStage) -> bool:
    """A later pass appends to a store, unless the store's file has been removed since."""
    file = stage._own_file if isinstance(stage, BufferedStore) else None
    return isinstance(stage, Store) and stage._spans_passes and (file is None or file.exists())
