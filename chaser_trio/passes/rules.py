"""The data and the rules of passes: what a page gave, what counts as a change, what is suspect.

An item that a pass has not seen is gone only if every page that could have shown it was read.
"""

import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct
from xxhash import xxh3_64_intdigest

from chaser_trio import reasons
from chaser_trio.items import storable
from chaser_trio.items.kinds import is_model

NEW, CHANGED, GONE = "new", "changed", "gone"
UNCHANGED, KEPT, DUPLICATES = "unchanged", "kept", "duplicates"

FEWEST_FOR_SUSPICION = 20
EXAMPLES = 3
_FILE_FIELDS = {"url", "path", "size", "sha256"}
KEY_BYTES = 16


class Pass(Struct, frozen=True, kw_only=True):
    """One whole crawl from the seeds."""

    number: int = 1
    day: str = ""  # on which it began, in local time
    finished: bool = False
    pages: int = 0
    failures: int = 0
    changes: Mapping[str, int] = {}  # empty until it has been compared
    suspicion: str = ""  # why its changes are withheld


class Source(Struct, frozen=True):
    """The page that items came from."""

    url: str
    page: int  # from `page_id`
    callback: str


class Sighting(Struct, frozen=True):
    """An item as the state keeps it."""

    key: bytes
    digest: bytes  # of the fields that are compared
    fields: str


class PageReport(Struct, frozen=True):
    """All that one page gave."""

    source: Source
    items: Sequence[Sighting] = ()
    links: Collection[int] = ()
    lost_items: bool = False  # a stage raised before they were seen


class Change(Struct, frozen=True):
    """An item that is new, changed or gone, with its fields as they are stored."""

    id: int
    kind: str
    fields: str
    previous: str | None


def page_id(key: str) -> int:
    """A number for a page, which is the same for its repeated requests and for redirects to it."""
    url, *marks = key.split(" ")
    distinguishing = [mark for mark in marks if not mark.startswith((">", "#", "again"))]
    return xxh3_64_intdigest(ascii([url, *distinguishing]).encode()) >> 1


def is_unread(state: str, reason: str, status: int | None) -> bool:
    """Whether a request with this outcome leaves it unknown what its page holds."""
    if state == "failed":
        return status not in reasons.GONE_STATUSES
    if state == "refused":
        return not reasons.about(reason).is_unwanted
    return state == "skipped" and not (status and reasons.about(reason).is_verdict)


def decoded(fields: str) -> dict[str, object]:
    """The fields of a stored item."""
    return {name: storable.decode(value) for name, value in json.loads(fields).items()}


def previous_values(
    old: Mapping[str, object], new: Mapping[str, object], ignore: Collection[str]
) -> dict[str, object]:
    """The old values of the fields that differ. A field that is missing counts as None."""
    if new.keys() >= _FILE_FIELDS:  # the item is itself a file
        ignore = {*ignore, "url"}
    return {
        name: old.get(name)
        for name in {**new, **old}
        if name not in ignore and _differ(old.get(name), new.get(name))
    }


def _differ(old: object, new: object) -> bool:
    if old == new:
        return False
    old, new = _less_file_links(old), _less_file_links(new)
    return old != new and storable.canonical(old) != storable.canonical(new)  # NaN equals itself


def _less_file_links(value: object) -> object:
    """A `File` is its content, and its link may be signed anew each day."""
    if is_model(value):
        return _less_file_links(value.model_dump())
    if isinstance(value, list | tuple):
        return [_less_file_links(each) for each in value]
    if not isinstance(value, dict):
        return value
    is_file = value.keys() >= _FILE_FIELDS
    return {k: _less_file_links(v) for k, v in value.items() if not (is_file and k == "url")}


def filled(fields: str) -> list[str]:
    """The names of a stored item's fields that have a value."""
    return [name for name, value in json.loads(fields).items() if value not in (None, "", [], {})]


def too_many_gone(gone: int, known: int) -> str | None:
    """A message if so many items are gone that the site has probably blocked the crawl."""
    if known >= FEWEST_FOR_SUSPICION and gone * 2 > known:
        return f"{gone:,} of {known:,} known items would be gone"
    return None


def emptied_fields(
    before: Counter[str], known: int, now: Counter[str], seen: int
) -> dict[str, str]:
    """What to tell the user of each field that nearly all items had, and that most now lack."""
    return {
        name: f"{name} was filled in {count * 100 // known}% of items, "
        f"and is now in {now[name] * 100 // seen}%"
        for name, count in before.items()
        if known >= FEWEST_FOR_SUSPICION and count * 10 >= known * 9 and now[name] * 2 < seen
    }
