"""After a suspect pass: its pages, beside what they used to give. All of it blocks."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from heapq import nsmallest
from itertools import islice

from msgspec.structs import replace

from chaser_trio.config import CrawlConfig
from chaser_trio.extract.templates.mend import Mend
from chaser_trio.extract.templates.mending import MOST_ITEMS, Fields, mends_for
from chaser_trio.passes import rules
from chaser_trio.passes.at_hand import PagesAtHand
from chaser_trio.passes.uncached import rank_of
from chaser_trio.policy.outcome import CALLBACK_ERROR
from chaser_trio.response import Response

NO_PAGES = "no selector can be proposed, since no HTML of the items' pages is at hand"

_MOST_PAGES = 40
_PAGES_WITHOUT_ITEMS = 10  # on which `each` should match nothing
_PAGES_LOOKED_FOR = 400
_READ = f"SELECT coalesce(url, key) FROM urls WHERE state = 'done' OR reason = '{CALLBACK_ERROR}'"


def propose(db: sqlite3.Connection, config: CrawlConfig, at_hand: PagesAtHand) -> list[Mend] | None:
    """For each callback that used to give items. None if its pages were read, and none is kept."""
    mends, read, kept = list[Mend](), 0, 0
    for (owner,) in db.execute("SELECT DISTINCT callback FROM known_items").fetchall():
        if (index := at_hand.trapper_of(owner)) is None:
            continue
        trapper, callback = config.trappers[index], owner.partition(" ")[2]
        find = partial(_pages, db, at_hand, index)
        query = f"SELECT DISTINCT url FROM known_items WHERE callback = ? AND url IN ({_READ})"
        pages = dict(islice(find(query, owner), _MOST_PAGES))
        read, kept = read + bool(db.execute(query, [owner]).fetchone()), kept + len(pages)
        known = _items(db, "known_items", owner, pages)
        examples = list(_enough((pages[url], known[url]) for url in pages))
        if trapper.template is None:
            lost = _lost_fields(known, _items(db, "seen_items", owner, pages))
            found = mends_for(examples, None, lost)
            mends += [replace(mend, callback=callback) for mend in found]
        else:
            others = islice(
                find(f"{_READ} EXCEPT SELECT url FROM known_items"), _PAGES_WITHOUT_ITEMS
            )
            mends += mends_for([*examples, *((page, []) for _, page in others)], trapper.template)
    return None if read and not kept else mends


def _pages(
    db: sqlite3.Connection, at_hand: PagesAtHand, trapper: int, query: str, *values: str
) -> Iterator[tuple[str, Response]]:
    """The HTML pages at a query's URLs. The order is by hash, in which the uncached were kept."""
    found = (url for (url,) in db.execute(query, values))
    for url in nsmallest(_PAGES_LOOKED_FOR, found, key=rank_of):
        if page := at_hand.html(url, trapper):
            yield url, page


def _items(
    db: sqlite3.Connection, table: str, owner: str, pages: Collection[str]
) -> dict[str, list[Fields]]:
    query = f"SELECT url, fields FROM {table} WHERE callback = ? AND url IN "
    items: dict[str, list[Fields]] = defaultdict(list)
    for url, fields in db.execute(
        f"{query}({','.join('?' * len(pages))}) ORDER BY place", [owner, *pages]
    ):
        items[url].append(rules.decoded(fields))
    return items


def _enough(
    examples: Iterable[tuple[Response, Sequence[Fields]]],
) -> Iterator[tuple[Response, Sequence[Fields]]]:
    count = 0
    for page, items in examples:
        if count < MOST_ITEMS:
            yield page, items
        count += len(items)


def _lost_fields(
    known: Mapping[str, Sequence[Fields]], seen: Mapping[str, Sequence[Fields]]
) -> set[str]:
    """Those of which most values did not come again. A stale selector may give a wrong text."""
    balance: dict[str, int] = defaultdict(int)
    for url, items in known.items():
        came = {(name, repr(value)) for each in seen.get(url, ()) for name, value in each.items()}
        for name, value in (pair for each in items for pair in each.items()):
            if value not in (None, "", []):
                balance[name] += 1 if (name, repr(value)) in came else -1
    return {name for name, count in balance.items() if count < 0}
