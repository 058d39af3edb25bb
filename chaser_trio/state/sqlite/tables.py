"""The SQL of the SQLite store. All of it blocks, so it runs in a worker thread.

One transaction is always open, and only `commit` ends it. Many rows go in or out in each
statement, often as one JSON text, since the thread must win back the interpreter lock at each step.
"""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from msgspec import Struct

from chaser_trio.frontier.queued import QueuedRequest, has_given_items, unpack, with_new_tries
from chaser_trio.frontier.scheduler import QueueEntry
from chaser_trio.policy.claims import Claim
from chaser_trio.policy.outcome import Outcome
from chaser_trio.state.store import DROPPED, Progress, Selection

Row = tuple[Any, ...]

_COLUMNS = (
    *("id", "key", "url", "host", "rank", "depth", "parent", "added"),
    *("state", "reason", "status", "detail", "callbacks", "packed"),
)
_STAGE = "stage "
_KNOWN = ("id", "parent", "state", "reason", "status", "packed")


def _fields(count: int) -> str:
    return ", ".join(f"json_extract(value, '$[{index}]')" for index in range(count))


_ROW = f"({','.join('?' * len(_COLUMNS))})"
_ROWS_PER_INSERT = 100
_PUT_RECORDS = f"INSERT OR REPLACE INTO records SELECT {_fields(4)} FROM json_each(?)"
_LISTED = "(SELECT value FROM json_each(?))"


def row_of(order: int, queued: QueuedRequest, state: str, outcome: Outcome | None = None) -> Row:
    key, url = queued.key, queued.url
    start = (order, key, None if url == key else url, queued.host, queued.rank, queued.depth)
    end = (outcome.reason, outcome.status, outcome.detail) if outcome else ("", None, "")
    callbacks = packed = None
    if state in ("pending", "failed"):
        packed = queued.packed()
        if names := queued.callbacks():
            callbacks = json.dumps([queued.provenance.trapper, *names])
    return (*start, queued.parent, queued.added, state, *end, callbacks, packed)


class Known(Struct, frozen=True):
    order: int
    parent: str | None
    state: str
    reason: str
    status: int | None
    packed: str | None

    @classmethod
    def of(cls, row: Row) -> "Known":
        return cls(*(row[_COLUMNS.index(column)] for column in _KNOWN))

    @property
    def has_given_items(self) -> bool:
        return has_given_items(self.state, self.reason, self.status, self.packed)


class Changes(Struct):
    """Writes that have not reached the database. None deletes."""

    urls: dict[str, Row | None] = {}
    records: dict[tuple[str, str, str], str | None] = {}
    settled_owners: list[str] = []


class Tables:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        db.create_function("with_new_tries", 1, with_new_tries, deterministic=True)
        db.execute("BEGIN")

    def _select(self, columns: str, rest: str, *values: object) -> list[list[Any]]:
        query = f"SELECT json_group_array(json_array({columns})) FROM (SELECT * FROM {rest})"
        rows: list[list[Any]] = json.loads(self._db.execute(query, values).fetchone()[0])
        return rows

    def meta(self) -> dict[str, Any]:
        return {name: json.loads(value) for name, value in self._select("name, value", "meta")}

    def stages(self) -> dict[str, tuple[Any, bool]]:
        return {
            name.removeprefix(_STAGE): tuple(value)
            for name, value in self.meta().items()
            if name.startswith(_STAGE)
        }

    def put_meta(self, name: str, value: object) -> None:
        self._db.execute(
            "INSERT INTO meta VALUES (?1, ?2) "
            "ON CONFLICT (name) DO UPDATE SET value = ?2 WHERE value != ?2",
            (name, json.dumps(value)),
        )

    def callbacks(self, states: Iterable[str]) -> list[list[Any]]:
        query = (
            f"SELECT DISTINCT callbacks FROM urls WHERE callbacks NOTNULL AND state IN {_LISTED}"
        )
        return [json.loads(each) for (each,) in self._db.execute(query, [json.dumps([*states])])]

    def begin_run(self, *, retry_failed: bool, quota_per_run: str) -> None:
        self._db.execute("DELETE FROM claims WHERE unsettled")
        self._db.execute("DELETE FROM records WHERE kind = 'quota' AND name = ?", [quota_per_run])
        self._db.execute("DELETE FROM records WHERE kind = 'robots' AND field = 'unreadable'")
        if retry_failed:
            self._db.execute(
                "UPDATE urls SET state = 'pending', reason = '', status = NULL, detail = '', "
                "packed = with_new_tries(packed) WHERE state = 'failed'"
            )

    def last_order(self) -> int:
        return int(self._db.execute("SELECT coalesce(max(id), 0) FROM urls").fetchone()[0])

    def count_by_state(self) -> dict[str, int]:
        return dict(self._db.execute("SELECT state, count(*) FROM urls GROUP BY state"))

    def queues(self) -> list[tuple[str, int, int]]:
        """Each host with pending requests, their number and their best rank."""
        query = "SELECT host, count(*), min(rank) FROM urls WHERE state = 'pending' GROUP BY host"
        return self._db.execute(query).fetchall()

    def held(self) -> list[str]:
        return [item for _, item in sorted(self._select("id, item", "held"))]

    def write(self, changes: Changes) -> None:
        if gone := [key for key, row in changes.urls.items() if row is None]:
            self._db.execute(f"DELETE FROM urls WHERE key IN {_LISTED}", [json.dumps(gone)])
        rows = [row for row in changes.urls.values() if row]
        for start in range(0, len(rows), _ROWS_PER_INSERT):
            some = rows[start : start + _ROWS_PER_INSERT]
            query = f"INSERT OR REPLACE INTO urls VALUES {','.join([_ROW] * len(some))}"
            self._db.execute(query, [*chain.from_iterable(some)])
        if records := [(*key, value) for key, value in changes.records.items() if value]:
            self._db.execute(_PUT_RECORDS, [json.dumps(records)])
        self._db.executemany(
            "DELETE FROM records WHERE kind = ? AND name = ? AND field = ?",
            [key for key, value in changes.records.items() if value is None],
        )
        if changes.settled_owners:
            query = f"UPDATE claims SET unsettled = 0 WHERE unsettled AND owner IN {_LISTED}"
            self._db.execute(query, [json.dumps(changes.settled_owners)])

    def known(self, keys: Sequence[str]) -> dict[str, Known]:
        rows = self._select(
            ", ".join(["key", *_KNOWN]), f"urls WHERE key IN {_LISTED}", json.dumps(keys)
        )
        return {key: Known(*rest) for key, *rest in rows}

    def front(self, host: str, floor: tuple[int, int], count: int) -> list[QueueEntry]:
        """A host's first pending requests, from `floor` on."""
        # SQLite cannot seek to a (rank, id) pair, so it is asked for the two halves apart.
        pending = "SELECT * FROM urls WHERE state = 'pending' AND host = ?1"
        rows = self._select(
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

    def records(self, kind: str, name: str | None = None) -> list[tuple[str, Any]]:
        where, values = ("", []) if name is None else ("AND name = ?", [name])
        rows = self._select("name, value", f"records WHERE kind = ? {where}", kind, *values)
        return [(name, json.loads(value)) for name, value in rows]

    def forget_records(self, kind: str, part_of_name: str) -> None:
        query = "DELETE FROM records WHERE kind = ? AND instr(name, ?)"
        self._db.execute(query, (kind, part_of_name))

    def claim(self, owner: str, claims: Sequence[Claim]) -> list[list[str]]:
        pairs = [(bucket, value) for buckets, value in claims for bucket in buckets]
        self._db.execute(
            "INSERT OR IGNORE INTO claims (bucket, value, owner, unsettled) "
            f"SELECT {_fields(2)}, ?, 1 FROM json_each(?)",
            (owner, json.dumps(pairs)),
        )
        rows = self._select(
            "id, bucket, value, owner",
            f"claims WHERE bucket IN {_LISTED}",
            json.dumps([bucket for bucket, _ in pairs]),
        )
        orders = {(bucket, value): order for order, bucket, value, _ in rows}
        others: dict[str, list[tuple[int, str]]] = {bucket: [] for bucket, _ in pairs}
        for order, bucket, value, holder in rows:
            if holder != owner:
                others[bucket].append((order, value))
        return [
            [was for b in buckets for order, was in others[b] if order <= orders[b, value]]
            for buckets, value in claims
        ]

    def take(self, quota: str, holder: str, amount: int, limit: int) -> tuple[int, int]:
        """The field "" of a quota holds its total."""
        query = "records WHERE kind = 'quota' AND name = ? AND field IN ('', ?)"
        had = {field: int(n) for field, n in self._select("field, value", query, quota, holder)}
        used = had.get("", 0) - had.get(holder, 0)
        if taken := max(0, min(amount, limit - used)):
            rows = [("quota", quota, holder, taken), ("quota", quota, "", used + taken)]
            self._db.execute(_PUT_RECORDS, [json.dumps(rows)])
        return taken, max(0, limit - used - taken)

    def drop(self, selection: Selection, now: float, spared: Sequence[str]) -> list[list[str]]:
        """Return the host and key of each request dropped."""
        self._db.create_function("is_selected", 3, selection.matches)
        chosen = (
            f"state = 'pending' AND key NOT IN {_LISTED} AND is_selected(host, ? - added, packed)"
        )
        dropped = self._select("host, key", f"urls WHERE {chosen}", json.dumps(spared), now)
        self._db.execute(
            "UPDATE urls SET state = ?, reason = ?, callbacks = NULL, packed = NULL "
            f"WHERE key IN {_LISTED}",
            (DROPPED.state, DROPPED.reason, json.dumps([key for _, key in dropped])),
        )
        return dropped

    def commit(self, progress: Progress | None) -> None:
        self.put_meta("running", not (progress and progress.last))
        if progress:
            for name, state in progress.stages.items():
                self.put_meta(_STAGE + name, [state, progress.last])
            self._db.execute(
                "INSERT INTO held (item) SELECT value FROM json_each(?)",
                [json.dumps(progress.hold)],
            )
            self._db.execute(
                "DELETE FROM held WHERE id IN (SELECT id FROM held ORDER BY id LIMIT ?)",
                [progress.release],
            )
        self._db.execute("COMMIT")
        self._db.execute("BEGIN")
