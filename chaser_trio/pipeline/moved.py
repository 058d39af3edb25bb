"""Which checkpoint belongs to which output, after files have been moved, renamed or copied.

A state keeps each checkpoint under its stage's name, and a store's name is the place that it writes
to. A store whose name the state does not know takes over a checkpoint that no stage has claimed, if
it has moved together with the state, or holds what that checkpoint describes. The former name is
cleared in the commit that saves the new one, so an output never has two checkpoints.
"""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from chaser_trio.errors import OutputError
from chaser_trio.pipeline.stage import Resume, StatefulStage, Store
from chaser_trio.pipeline.stores.buffered import BufferedStore
from chaser_trio.runtime.logs import Log

_TABLE = re.compile(r" \(table .*\)$")  # what a DbStore adds to the name of its database


class _Evidence(NamedTuple):
    """Why a store may be the one that wrote a checkpoint. Stronger evidence sorts higher."""

    shared_path: int  # how many parts of its path have moved along with the state
    same_data: bool
    former_is_gone: bool
    extent: int  # the amount of data that is the same


def former_names(
    stages: Mapping[str, StatefulStage], resumes: Mapping[str, Resume]
) -> dict[str, str]:
    """The former name of each store that has moved, by its present name. This blocks."""
    unknown, unclaimed = _unmatched(stages, resumes)
    candidates = [
        (_evidence(store, former, resume), name, former)
        for name, store in unknown.items()
        for former, resume in unclaimed.items()
    ]
    found = {}
    for evidence, name, former in sorted(candidates, reverse=True):
        if (evidence.shared_path or evidence.same_data) and name in unknown and former in unclaimed:
            Log().info("output has moved", path=name, was=former)
            found[name] = former
            del unknown[name], unclaimed[former]
    return found


def check_new_outputs(
    stages: Mapping[str, StatefulStage], resumes: Mapping[str, Resume], moved: Mapping[str, str]
) -> None:
    """Warn of each output that joins a pass half way, or refuse it. This blocks."""
    if all(each.state is None for each in resumes.values()):
        return
    unknown, unclaimed = _unmatched(stages, resumes)
    for name, store in unknown.items():
        if name not in moved and isinstance(store, BufferedStore):
            if store.if_exists == "overwrite":
                _refuse_to_overwrite_moved(store.name, sorted(unclaimed.keys() - moved.values()))
            Log().warning("a new output gets only the pages that are left", path=store.name)


def _unmatched(
    stages: Mapping[str, StatefulStage], resumes: Mapping[str, Resume]
) -> tuple[dict[str, Store], dict[str, Resume]]:
    """The stores that have no checkpoint, and the checkpoints that have no stage."""
    saved = {name: each for name, each in resumes.items() if each.state is not None}
    unknown = {n: each for n, each in stages.items() if n not in saved and isinstance(each, Store)}
    return unknown, {name: each for name, each in saved.items() if name not in stages}


def _evidence(store: Store, former: str, resume: Resume) -> _Evidence:
    same_table = _TABLE.findall(store.name) == _TABLE.findall(former)
    extent = store.holds(resume) if same_table and isinstance(store, BufferedStore) else 0
    shared = 0
    if same_table and resume.state_path:
        shared = _shared_path(_file(store.name), _file(former), resume.state_path)
    return _Evidence(shared, bool(extent), not os.path.exists(_file(former)), extent)


def _shared_path(output: Path, former: Path, state_path: Path) -> int:
    """How many parts of its path the output has kept, if it was moved along with the state."""
    state = state_path.resolve()
    folder = next((each for each in state.parents if output.is_relative_to(each)), None)
    kept = output.relative_to(folder).parts if folder and former.is_absolute() else ()
    if not (folder and kept) or former.parts[-len(kept) :] != kept:
        return 0
    former_state = former.parents[len(kept) - 1] / state.relative_to(folder)
    left_behind = os.path.exists(former) and not os.path.exists(former_state)
    return 0 if left_behind else len(kept)


def _refuse_to_overwrite_moved(name: str, unclaimed: list[str]) -> None:
    """An output that was renamed and then edited cannot be told from any other file."""
    output = _file(name)
    for former in map(_file, unclaimed):
        is_gone = former.is_absolute() and not os.path.exists(former)
        if is_gone and former.suffix == output.suffix and os.path.exists(output):
            raise OutputError(
                f"{output} may be this crawl's output {former}, moved and changed: "
                "pass --append to add the pages that are left, or delete it"
            )


def _file(name: str) -> Path:
    return Path(_TABLE.sub("", name))
