"""The table of requests: the queue, and how each URL ended. All of it blocks.

A key has at most one row. No constraint says so, as its index would hold each key again: `write`
removes a key's row before it adds another. A text that many rows have is stored once, in `parents`
or in `packs`, and a pack goes with its last request. The view `urls` puts the three together.
"""

import json
import sqlite3
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from msgspec import Struct

from chaser_trio.frontier.queued import (
    QueuedRequest,
    callbacks_of,
    has_given_items,
    unpack,
    with_new_tries,
)
from chaser_trio.frontier.scheduler import QueueEntry
from chaser_trio.policy.outcome import Outcome
from chaser_trio.state.sqlite.batches import LISTED, Row, insert, select
from chaser_trio.state.sqlite.hashes import key_hash
from chaser_trio.state.sqlite.schema import SHOWN_STATE
from chaser_trio.state.store import DROPPED, Selection


class Known(Struct, frozen=True):
    """What the table holds under a key."""

    order: int
    parent: str | None
    state: str
    reason: str
    status: int | None
    packed: str | None

    @property
    def has_given_items(self) -> bool:
        """Whether its callback has run."""
        return has_given_items(self.state, self.reason, self.status, self.packed)


class RequestRow(Struct, frozen=True, gc=False):
    """A row that is yet to be written."""

    order: int
    queued: QueuedRequest
    state: str
    outcome: Outcome | None

    def packed(self) -> str | None:
        """What it takes to send the request, for as long as it may be sent."""
        return self.queued.packed() if self.state in ("pending", "failed") else None

    def known(self) -> Known:
        """As it will be read back."""
        reason, status = (self.outcome.reason, self.outcome.status) if self.outcome else ("", None)
        return Known(self.order, self.queued.parent, self.state, reason, status, self.packed())

    def row(self, hashed: int, parent: int | None, pack: int | None) -> Row:
        """In the order of the table's columns."""
        queued, outcome = self.queued, self.outcome
        url = None if queued.url == queued.key else queued.url
        end = (outcome.reason, outcome.status, outcome.detail) if outcome else ("", None, "")
        start = (self.order, hashed, queued.key, url, queued.host, queued.rank, queued.depth)
        return (*start, parent, queued.added, pack, self.state, *end)


class Requests:
    """Reads and writes the table, within the state's open transaction."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def write(self, entries: Mapping[str, RequestRow | None]) -> None:
        """Replace what is stored under each key. None deletes it."""
        hashes = {key: key_hash(key) for key in entries}
        alike = select(self._db, "id, key, pack", *_with_hash_in("requests", hashes.values()))
        replaced = {order: pack for order, key, pack in alike if key in entries}
        self._db.execute(f"DELETE FROM requests WHERE id IN {LISTED}", [json.dumps([*replaced])])
        new = [(entry, entry.packed()) for entry in entries.values() if entry]
        parents = self._share("parents", {entry.queued.parent for entry, _ in new})
        packs = self._share("packs", {packed for _, packed in new}, _stored_callbacks)
        rows = [
            entry.row(hashes[entry.queued.key], parents[entry.queued.parent], packs[packed])
            for entry, packed in new
        ]
        insert(self._db, "requests", rows)
        self._delete_if_unused(replaced.values())

    def known(self, keys: Collection[str]) -> dict[str, Known]:
        """The rows of these keys, and of any others that share a hash with one."""
        columns = "key, id, parent, state, reason, status, packed"
        rows = select(self._db, columns, *_with_hash_in("urls", map(key_hash, keys)))
        return {key: Known(*rest) for key, *rest in rows}

    def front(self, host: str, floor: tuple[int, int], count: int) -> list[QueueEntry]:
        """A host's first pending requests, from `floor` on."""
        # SQLite cannot seek to a (rank, id) pair, so it is asked for the two halves apart.
        pending = "SELECT * FROM urls WHERE state = 'pending' AND host = ?1"
        rows = select(
            self._db,
            "rank, id, key, coalesce(url, key), depth, parent, added, packed",
            f"({pending} AND rank = ?2 AND id >= ?3 ORDER BY id LIMIT ?4) UNION ALL "
            f"SELECT * FROM ({pending} AND rank > ?2 ORDER BY rank, id LIMIT ?4) LIMIT ?4",
            *(host, *floor, count),
        )
        return sorted(
            (
                rank,
                order,
                QueuedRequest(key, url, host, rank, depth, parent, added, *unpack(packed)),
            )
            for rank, order, key, url, depth, parent, added, packed in rows
        )

    def queues(self) -> list[tuple[str, int, int]]:
        """Each host with pending requests, their number and their best rank."""
        query = "SELECT host, count(*), min(rank) FROM urls WHERE state = 'pending' GROUP BY host"
        return self._db.execute(query).fetchall()

    def last_order(self) -> int:
        """0 if the table is empty."""
        return self._last_id("requests")

    def count_by_outcome(self) -> dict[tuple[str, str], int]:
        """By state and reason. One that was refused counts as skipped."""
        query = f"SELECT {SHOWN_STATE}, reason, count(*) FROM requests GROUP BY 1, 2"
        return {(state, reason): count for state, reason, count in self._db.execute(query)}

    def count_by_state(self) -> dict[str, int]:
        """In a file of any format."""
        return dict(self._db.execute("SELECT state, count(*) FROM urls GROUP BY state"))

    def callbacks(self, states: Sequence[str]) -> set[tuple[int, str]]:
        """The methods that requests in these states wait for, each after its trapper's index."""
        rows = self._db.execute(
            "SELECT * FROM (SELECT DISTINCT callbacks FROM packs WHERE callbacks NOTNULL) named "
            "WHERE EXISTS (SELECT 1 FROM packs CROSS JOIN requests ON pack = packs.id "
            f"WHERE callbacks = named.callbacks AND state IN {LISTED})",
            [json.dumps(states)],
        )
        stored = (json.loads(callbacks) for (callbacks,) in rows)
        return {(trapper, name) for trapper, *names in stored for name in names}

    def retry_failed(self) -> None:
        """Make the failed requests pending again, with new tries."""
        run = self._db.execute
        failed = "SELECT DISTINCT pack FROM requests WHERE pack NOTNULL AND state = 'failed'"
        packs = [pack for (pack,) in run(failed)]
        for pack in packs:
            renewed = with_new_tries(*run("SELECT text FROM packs WHERE id = ?", [pack]).fetchone())
            run(
                "UPDATE requests SET state = 'pending', reason = '', status = NULL, detail = '', "
                "pack = ? WHERE pack = ? AND state = 'failed'",
                (self._share("packs", {renewed}, _stored_callbacks)[renewed], pack),
            )
        self._delete_if_unused(packs)

    def drop(self, selection: Selection, now: float, spared: Sequence[str]) -> dict[str, list[str]]:
        """Return the keys of the requests dropped, by host."""
        self._db.create_function("is_selected", 3, selection.matches)
        chosen = select(
            self._db,
            "id, pack, host, key",
            f"urls WHERE state = 'pending' AND key NOT IN {LISTED} "
            "AND is_selected(host, ? - added, packed)",
            *(json.dumps(spared), now),
        )
        self._db.execute(
            f"UPDATE requests SET state = ?, reason = ?, pack = NULL WHERE id IN {LISTED}",
            (DROPPED.state, DROPPED.reason, json.dumps([order for order, *_ in chosen])),
        )
        self._delete_if_unused(pack for _, pack, *_ in chosen)
        by_host: dict[str, list[str]] = {}
        for *_, host, key in chosen:
            by_host.setdefault(host, []).append(key)
        return by_host

    def _share(
        self, table: str, texts: set[str | None], *more_columns: Callable[[str], str | None]
    ) -> dict[str | None, int | None]:
        """The id of each text in `parents` or `packs`, to which those that it lacks are added."""
        hashes = {text: key_hash(text) for text in texts if text is not None}
        found = select(self._db, "text, id", *_with_hash_in(table, hashes.values()))
        ids: dict[str | None, int | None] = {None: None}
        ids.update((text, id_) for text, id_ in found)
        rows: list[Row] = []
        for id_, text in enumerate(sorted(hashes.keys() - ids), self._last_id(table) + 1):
            ids[text] = id_
            rows.append((id_, hashes[text], text, *(column(text) for column in more_columns)))
        insert(self._db, table, rows)
        return ids

    def _delete_if_unused(self, packs: Iterable[int | None]) -> None:
        self._db.execute(
            f"DELETE FROM packs WHERE id IN {LISTED} "
            "AND NOT EXISTS (SELECT 1 FROM requests WHERE pack = packs.id)",
            [json.dumps([*set(packs)])],
        )

    def _last_id(self, table: str) -> int:
        return int(self._db.execute(f"SELECT coalesce(max(id), 0) FROM {table}").fetchone()[0])


def _with_hash_in(table: str, hashes: Iterable[int]) -> tuple[str, str]:
    """The source and the parameter for `select`."""
    return f"{table} WHERE hash IN {LISTED}", json.dumps(sorted(hashes))


def _stored_callbacks(packed: str) -> str | None:
    provenance, details, _ = unpack(packed)
    names = callbacks_of(details)
    return json.dumps([provenance.trapper, *names]) if names else None
