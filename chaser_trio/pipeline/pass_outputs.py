"""Outputs from one pass to the next: `{pass}` and `{date}` in their names, and appending.

A store outlives its crawls, so it keeps the name that it was given, and a pass writes to a copy.
"""

from collections.abc import Mapping
from copy import copy
from pathlib import Path

import attrs

from chaser_trio.pipeline.stage import Resume, StatefulStage, Store
from chaser_trio.pipeline.stores.buffered import BufferedStore, FileStore
from chaser_trio.storable import JsonValue


def for_pass(store: Store, number: int, day: str) -> Store:
    """The store itself, unless it is a built-in one whose name has a placeholder."""

    def filled(name: object) -> str:
        return str(name).replace("{pass}", str(number)).replace("{date}", day)

    if not isinstance(store, BufferedStore) or filled(store.name) == store.name:
        return store
    from chaser_trio.pipeline.stores.db.store import DbStore
    from chaser_trio.pipeline.stores.export.store import ExportStore

    if isinstance(store, ExportStore):
        return store.renamed(filled(store.target))
    named = copy(store)
    if isinstance(named, FileStore):
        named.path = Path(filled(named.path))
    elif isinstance(named, DbStore):
        from chaser_trio.pipeline.stores.db.database import Database

        named.table = filled(named.table)
        if file := named._database.file:
            named._database = Database(Path(filled(file)))
    return named


def carried_over(
    stages: Mapping[str, StatefulStage], earlier: Mapping[str, JsonValue], start: Resume
) -> dict[str, Resume]:
    """Where the stores of the last pass carry on. Other stages start afresh. This blocks."""
    from chaser_trio.pipeline.stores.export import spool

    for name in earlier.keys() - stages.keys():
        spool.discard(earlier[name], start.state_path)
    return {
        name: attrs.evolve(start, state=earlier[name], closed=True)
        for name, stage in stages.items()
        if name in earlier
        and (_carries_on(stage) or spool.is_waiting(earlier[name], start.state_path))
    }


def _carries_on(stage: StatefulStage) -> bool:
    """A store does, unless its file has been taken away since."""
    file = stage._own_file if isinstance(stage, BufferedStore) else None
    return isinstance(stage, Store) and stage._spans_passes and (file is None or file.exists())
