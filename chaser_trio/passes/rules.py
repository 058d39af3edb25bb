"""The data and the rules of passes: what a page gave, what counts as a change, what is suspect.

An item that a pass has not seen is gone only if every page that could have shown it was read.
"""

import hashlib
import json
import struct
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct
from xxhash import xxh3_64_intdigest

from chaser_trio import reasons
from chaser_trio.extract.templates.mend import Mend
from chaser_trio.items import storable
from chaser_trio.items.kinds import is_model
from chaser_trio.policy.file_links import may_be_signed, unsigned

NEW, CHANGED, GONE = "new", "changed", "gone"
UNCHANGED, KEPT, DUPLICATES = "unchanged", "kept", "duplicates"
# These are counted only if there are any.
DOUBTFUL, AVOIDED, GROUPED, JOINED = "doubtful", "avoided", "grouped", "joined"
REREAD, COPIES = "reread", "copies"

FEWEST_FOR_SUSPICION = 3  # items that are doubtful, or have lost a field
_FEWEST_GONE = 10  # on a short list, most items may well go in a day
_FEWEST_IF_ALL_ARE_GONE = 5
_FEWEST_LINKS_OF_A_LISTING = _FEWEST_LINKS_OF_A_MENU = 3
EXAMPLES = 3
SAMPLED_PAGES = 200  # in which the links that the whole site has are looked for
_FILE_FIELDS = {"url", "path", "size", "sha256"}
KEY_BYTES = 16
LINK = struct.Struct("<q")


class Pass(Struct, frozen=True, kw_only=True):
    """One whole crawl from the seeds."""

    number: int = 1
    day: str = ""  # on which it began, in local time
    finished: bool = False
    pages: int = 0
    failures: int = 0
    changes: Mapping[str, int] = {}  # empty until it has been compared
    suspicion: str = ""  # why its changes are withheld
    lost_fields: Sequence[str] = ()  # the fields, if any, whose loss is a cause of that
    mends: Sequence[Mend] = ()  # selectors that would give the known items again


class Suspicion(NamedTuple):
    """Why a pass cannot be trusted."""

    causes: Sequence[str]
    lost_fields: Sequence[str]


class LostValue(NamedTuple):
    """What an item had in a field that is now empty."""

    source: "Source"
    value: object


class KeyFields(NamedTuple):
    """A key that is made of an item's fields: those named or, with none, all but `ignore`."""

    names: Sequence[str]
    ignore: Sequence[str] = ()

    def of(self, fields: Mapping[str, object]) -> bytes | None:
        """None if the item has no value for it. Of several fields, one is enough."""
        if not self.names:
            whole = compared(fields, self.ignore)
            # Other items keep the keys under which they are stored.
            is_signed = may_be_signed(storable.canonical(whole).decode(errors="replace"))
            return stored_key(_less_file_links(whole) if is_signed else whole)
        values = [None if fields.get(name) == "" else fields.get(name) for name in self.names]
        if all(value is None for value in values):
            return None
        values = [_less_file_links(each) if isinstance(each, str) else each for each in values]
        return stored_key(values if len(values) > 1 else values[0])


class Content(NamedTuple):
    """What a page gave in one pass."""

    keys: set[bytes]
    links: set[int]


class Source(Struct, frozen=True):
    """The page that items came from."""

    url: str
    page: int  # from `page_id`
    callback: str
    version: str = ""  # of the chaser-trio that read it
    unchanged_since: float | None = None  # see `PageDone`
    identity: Sequence[str] = ()  # likewise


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
    if reasons.about(reason or "").is_avoided:
        return False
    if state in ("failed", "pending"):
        return status not in reasons.GONE_STATUSES
    if state == "refused":
        return not reasons.about(reason).is_unwanted
    return state == "skipped" and not (status and reasons.about(reason).is_verdict)


def site_wide_links(pages: Iterable[Iterable[int]]) -> set[int]:
    """Those of the site's menus, which a notice in the site's own layout has too."""
    counts: Counter[int] = Counter()
    total = 0
    for links in pages:
        counts.update(links)
        total += 1
    return {link for link, count in counts.items() if count > max(total / 2, 2)}


def has_lost_its_content(before: Content, now: Content, site_wide: set[int]) -> bool:
    """Whether a page has none of its items left or, if it is a list of links, none of those."""
    own_links = before.links - site_wide
    has_lost_links = bool(own_links) and not own_links & now.links
    if not now.keys:
        return bool(before.keys) or has_lost_links
    return has_lost_links and len(now.keys) == 1 and len(own_links) >= _FEWEST_LINKS_OF_A_LISTING


def are_stand_ins(
    known: Sequence[tuple[str, str]],
    seen: Sequence[tuple[str, str]],
    ignore: Collection[str],
    *,
    before: Content,
    now: Content,
    site_wide: set[int],
) -> bool:
    """Whether a page's items, each a URL and stored fields, were made of some other page.

    They were if they have no text of the known ones, and came without the site's menus; or if they
    are also few, and came with less than those did.
    """

    def texts(items: Sequence[tuple[str, str]]) -> set[tuple[str, str]]:
        return {
            (name, value)
            for url, fields in items
            for name, value in compared(json.loads(fields), ignore).items()
            if isinstance(value, str) and value not in ("", url)
        }

    def names(items: Sequence[tuple[str, str]]) -> set[str]:
        return {name for _, fields in items for name in filled(fields) if name not in ignore}

    if not seen or texts(known) & texts(seen):
        return False
    kept = before.links & now.links
    if len(before.links & site_wide) >= _FEWEST_LINKS_OF_A_MENU and len(kept) <= 1:
        return True  # a notice may link to the home page
    is_back = not before.links & site_wide and len(now.links & site_wide) >= _FEWEST_LINKS_OF_A_MENU
    has_lost_links = bool(before.links) and not (kept or is_back)
    is_few = len(seen) <= max(len(known) // 2, 1)
    return is_few and (has_lost_links or bool(names(known) - names(seen)))


def stored_key(value: object) -> bytes:
    """A key as the state keeps it."""
    return hashlib.blake2b(storable.canonical(value), digest_size=KEY_BYTES).digest()


def split_keys(keys: bytes) -> list[bytes]:
    """The keys that are stored with a page."""
    return [keys[at : at + KEY_BYTES] for at in range(0, len(keys), KEY_BYTES)]


def packed(links: Iterable[int]) -> bytes:
    """A page's links as they are stored with it."""
    return b"".join(map(LINK.pack, links))


def unpacked(links: bytes) -> Iterator[int]:
    """The reverse."""
    return (link for (link,) in LINK.iter_unpack(links))


def compared(fields: Mapping[str, object], ignore: Collection[str]) -> dict[str, object]:
    """The fields that make an item what it is."""
    return {k: v for k, v in fields.items() if k not in ignore and v is not None}


def decoded(fields: str) -> dict[str, object]:
    """The fields of a stored item."""
    return {name: storable.decode(value) for name, value in json.loads(fields).items()}


def previous_values(
    old: Mapping[str, object], new: Mapping[str, object], ignore: Collection[str]
) -> dict[str, object]:
    """The old values of the fields that differ. A field that is missing counts as None."""
    if new.keys() >= _FILE_FIELDS:  # the item is itself a file
        ignore = {*ignore, "url"}
    if "sha256" not in old and "files" in old:  # with no hash, nothing shows that a file differs
        ignore = {*ignore, "sha256"}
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
    """A `File` is its content, and a link to a file may be signed anew each day."""
    if isinstance(value, str):
        return unsigned(value) if value.startswith(("https://", "http://")) else value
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


def too_many_lost(lost: int, doubtful: int, known: int) -> str | None:
    """A message if so many items are gone or `doubtful` that the site probably has a bad day."""
    if doubtful >= FEWEST_FOR_SUSPICION and doubtful * 2 > known:
        return (
            f"{doubtful:,} of {known:,} known items would be gone, "
            "since pages answered with something else than before"
        )
    if lost * 2 > known and lost >= (_FEWEST_IF_ALL_ARE_GONE if lost == known else _FEWEST_GONE):
        return f"{lost:,} of {known:,} known items would be gone"
    return None
