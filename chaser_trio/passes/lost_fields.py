"""The fields that a pass has lost to a stale selector, as it seems. All of it blocks.

Most of the items that had such a field have lost it. If few items had it, that is also how a sale
ends, so then their pages must still show the old values.
"""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence

from chaser_trio.passes import rules
from chaser_trio.passes.rules import FEWEST_FOR_SUSPICION, LostValue, Source

IsShown = Callable[[LostValue], bool]

_VALUES_LOOKED_FOR = 20
_EDITED = """
SELECT now.url, now.page, now.callback, old.fields, now.fields FROM (
    SELECT known, seen FROM pairs UNION SELECT known.rowid, seen.rowid FROM seen_items seen
    JOIN known_items known USING (key) WHERE seen.page IN stand_ins AND key NOT IN groups
) JOIN seen_items now ON now.rowid = seen JOIN known_items old ON old.rowid = known ORDER BY 1
"""

_Edit = tuple[Source, str, str]  # with an item's fields before and now


def lost_fields(
    db: sqlite3.Connection, ignore: Collection[str], is_shown: IsShown
) -> dict[str, str]:
    """What to tell the user of each. It is judged among the items that were seen again."""
    lost: Counter[str] = Counter()
    examples: defaultdict[str, list[_Edit]] = defaultdict(list)
    for url, page, callback, old, new in db.execute(_EDITED):
        for name in {*rules.filled(old)} - {*rules.filled(new), *ignore}:
            lost[name] += 1
            if lost[name] <= _VALUES_LOOKED_FOR:
                examples[name].append((Source(url, page, callback), old, new))
    if max(lost.values(), default=0) < FEWEST_FOR_SUSPICION:
        return {}
    had, seen_again = Counter[str](), 0
    for (fields,) in db.execute(
        "SELECT fields FROM known_items WHERE key IN (SELECT key FROM seen_items)"
    ):
        had.update(rules.filled(fields))
        seen_again += 1
    return {
        name: f"{name} is empty in {count:,} of the {had[name]:,} items that had it, "
        f"as at {examples[name][0][0].url}"
        for name, count in sorted(lost.items())
        if count >= FEWEST_FOR_SUSPICION
        and count * 2 > had[name]
        and (had[name] * 2 >= seen_again or _are_still_shown(db, name, examples[name], is_shown))
    }


def _are_still_shown(
    db: sqlite3.Connection, name: str, edits: Sequence[_Edit], is_shown: IsShown
) -> bool:
    """They must be several that differ, since a menu may well have the word "Sale"."""
    shown = [lost.value for lost in _uncollected(db, name, edits) if is_shown(lost)]
    return len(shown) * 2 > len(edits) and len({*map(str, shown)}) >= FEWEST_FOR_SUSPICION


def _uncollected(db: sqlite3.Connection, name: str, edits: Sequence[_Edit]) -> Iterator[LostValue]:
    """Less the values that are in other fields now, as a regular price is after a sale."""
    for source, old, new in edits:
        before, now = rules.decoded(old), rules.decoded(new)
        text = str(before[name])
        if any(text in str(value) for field, value in now.items() if value != before.get(field)):
            continue
        items = db.execute("SELECT fields FROM seen_items WHERE page = ?", [source.page])
        if all(text not in map(str, rules.decoded(fields).values()) for (fields,) in items):
            yield LostValue(source, before[name])
