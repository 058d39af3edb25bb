"""The net result of a pass's changes. All of it blocks.

A job's log of changes only grows. If an item was gone and a retry brings it back, the log has it as
gone and then as new, though it is the same as before, or has changed.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from chaser_trio.api.items import ItemLog
from chaser_trio.passes.rules import CHANGED, GONE, NEW, UNCHANGED, previous_values
from chaser_trio.passes.sightings import key_fields
from chaser_trio.pipeline.changes import CHANGE, PREVIOUS, Changes
from chaser_trio.pipeline.stores.encoding import item_json

Row = dict[str, Any]


def write_net(
    log: ItemLog, net: ItemLog, changes: Changes, counts: Mapping[str, int]
) -> dict[str, int] | None:
    """Write `net` and return the counts as they then are, or None if nothing was undone."""
    if not (counts.get(GONE) and counts.get(NEW) and (rows := _undone(log, changes))):
        return None
    kept = (
        item_json(row).rstrip() if (row := rows.get(place)) else line
        for place, line in enumerate(log.lines())
        if rows.get(place, True)
    )
    net.replace(kept)
    returned, changed = len(rows) // 2, sum(map(bool, rows.values()))
    total = Counter(counts)
    total.update({GONE: -returned, NEW: -returned, CHANGED: changed, UNCHANGED: returned - changed})
    return dict(total)


def _undone(log: ItemLog, changes: Changes) -> dict[int, Row | None]:
    """What takes the place of each row of an item that was gone and then new."""
    key = key_fields(changes)
    assert key  # a request cannot give a function
    gone: defaultdict[bytes | None, list[tuple[int, Row]]] = defaultdict(list)
    rows: dict[int, Row | None] = {}
    for place, line in enumerate(log.lines()):
        row = json.loads(line)
        kind, _ = row.pop(CHANGE), row.pop(PREVIOUS)
        if kind == GONE:
            gone[key.of(row)].append((place, row))
        elif kind == NEW and (group := gone.get(key.of(row))):
            differences = [previous_values(old, row, changes.ignore) for _, old in group]
            previous = min(differences, key=len)
            rows[group.pop(differences.index(previous))[0]] = None
            rows[place] = row | {CHANGE: CHANGED, PREVIOUS: previous} if previous else None
    return rows
