"""The SQL of the SQLite store. All of it blocks, so it runs in a worker thread.

One transaction is always open, and only `commit` ends it.
"""

import json
import sqlite3
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from chaser_trio.items.storable import JsonValue
from chaser_trio.policy.claims import Claim
from chaser_trio.state.sqlite.batches import LISTED, insert, select
from chaser_trio.state.sqlite.requests import RequestRow, Requests
from chaser_trio.state.sqlite.statefile import fit_cache
from chaser_trio.state.store import ITEMS, Progress

_STAGE = "stage "


class PendingWrites(Struct):
    """Writes that have not reached the database. None deletes."""

    requests: dict[str, RequestRow | None] = {}
    records: dict[tuple[str, str, str], str | None] = {}
    settled_owners: list[str] = []


class Tables:
    """A state file's transaction, and its small tables. The large one is `requests`."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.requests = Requests(db)
        db.execute("BEGIN")

    def meta(self) -> dict[str, Any]:
        """All that `put_meta` has stored."""
        return {name: json.loads(value) for name, value in select(self._db, "name, value", "meta")}

    def stages(self) -> dict[str, tuple[JsonValue, bool]]:
        """Each stage's last checkpoint, and whether that ended its run."""
        return {
            name.removeprefix(_STAGE): tuple(value)
            for name, value in self.meta().items()
            if name.startswith(_STAGE)
        }

    def put_meta(self, name: str, value: JsonValue) -> None:
        """An equal value is not written, so that an idle commit touches no page."""
        self._db.execute(
            "INSERT INTO meta VALUES (?1, ?2) "
            "ON CONFLICT (name) DO UPDATE SET value = ?2 WHERE value != ?2",
            (name, json.dumps(value)),
        )

    def begin_run(self) -> None:
        """Forget what holds for one run only."""
        self._db.execute("DELETE FROM claims WHERE unsettled")
        self._db.execute("DELETE FROM records WHERE kind = 'quota' AND name = ?", [ITEMS])
        self._db.execute("DELETE FROM records WHERE kind = 'robots' AND field = 'unreadable'")

    def held(self) -> list[str]:
        """The items that wait to be handed over, oldest first."""
        return [item for _, item in sorted(select(self._db, "id, item", "held"))]

    def write(self, changes: PendingWrites) -> None:
        """They last once `commit` is called."""
        if changes.requests:
            self.requests.write(changes.requests)
            fit_cache(self._db)
        records = [(*key, value) for key, value in changes.records.items() if value]
        insert(self._db, "records", records)
        self._db.executemany(
            "DELETE FROM records WHERE kind = ? AND name = ? AND field = ?",
            [key for key, value in changes.records.items() if value is None],
        )
        if changes.settled_owners:
            query = f"UPDATE claims SET unsettled = 0 WHERE unsettled AND owner IN {LISTED}"
            self._db.execute(query, [json.dumps(changes.settled_owners)])

    def records(self, kind: str, name: str | None = None) -> list[tuple[str, Any]]:
        """The name and the value of each record of a kind, or of those with one name."""
        where, values = ("", []) if name is None else ("AND name = ?", [name])
        rows = select(self._db, "name, value", f"records WHERE kind = ? {where}", kind, *values)
        return [(name, json.loads(value)) for name, value in rows]

    def has_records(self) -> bool:
        """Whether there is one of any kind."""
        return self._db.execute("SELECT 1 FROM records").fetchone() is not None

    def forget_records(self, kind: str, part_of_name: str) -> None:
        """Delete the records of a kind whose names contain this text."""
        query = "DELETE FROM records WHERE kind = ? AND instr(name, ?)"
        self._db.execute(query, (kind, part_of_name))

    def claim(self, owner: str, claims: Sequence[Claim]) -> list[list[str]]:
        """See `RecordStore.claim`."""
        pairs = [(bucket, value) for buckets, value in claims for bucket in buckets]
        self._db.execute(
            "INSERT OR IGNORE INTO claims (bucket, value, owner, unsettled) "
            "SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]'), ?, 1 "
            "FROM json_each(?)",
            (owner, json.dumps(pairs)),
        )
        rows = select(
            self._db,
            "id, bucket, value, owner",
            f"claims WHERE bucket IN {LISTED}",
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
        had = {field: int(n) for field, n in select(self._db, "field, value", query, quota, holder)}
        used = had.get("", 0) - had.get(holder, 0)
        if taken := max(0, min(amount, limit - used)):
            rows = [("quota", quota, holder, taken), ("quota", quota, "", used + taken)]
            insert(self._db, "records", rows)
        return taken, max(0, limit - used - taken)

    def commit(self, progress: Progress | None) -> None:
        """End the transaction with the pipeline's progress in it, and begin the next."""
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
