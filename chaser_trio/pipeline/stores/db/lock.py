"""One crawl at a time in a table. Its workers share the lock, and a kill releases it.

A lock has an owner: the crawl's id among workers, and otherwise a name that nobody else has.
"""

import os
import sys
import zlib
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.exc import SQLAlchemyError

from chaser_trio.pipeline.stores.db.columns import short_hash
from chaser_trio.pipeline.stores.db.database import WAIT_SECONDS
from chaser_trio.runtime.disk import is_in_place

if sys.platform != "win32":
    import fcntl

# Each holder takes a connection from a pooler for good, so only some of a crawl's workers hold the
# lock. When one leaves, another takes its place at its next write.
MAX_HOLDERS = 2

# A holder is idle for as long as the crawl runs, and its machine may vanish without a word.
_HOLDER_SETTINGS = {
    "idle_in_transaction_session_timeout": "0",
    "transaction_timeout": "0",
    "lock_timeout": f"{WAIT_SECONDS}s",
    "tcp_keepalives_idle": "30",
    "tcp_keepalives_interval": "10",
    "tcp_keepalives_count": "3",
}


class SqliteLock:
    """A shared `flock` on a file beside the database, which names the owner.

    The database's own file will not do: closing it would drop SQLite's locks in this process.
    """

    def __init__(self, database: Path, table: str, owner: str) -> None:
        self._path = Path(f"{database}-lock-{short_hash(table.lower())}")
        self._owner = owner.encode()
        self._descriptor = -1

    def hold(self) -> bool:
        """Take the lock, or make sure that it is still held. False if another owner has it."""
        if sys.platform == "win32":
            return True
        while not self._is_in_place():
            self.release()
            self._descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666)
            if self._is_alone():
                os.ftruncate(self._descriptor, 0)
                os.write(self._descriptor, self._owner)
            fcntl.flock(self._descriptor, fcntl.LOCK_SH)  # waits while the first one signs
        return os.pread(self._descriptor, len(self._owner) + 1, 0) == self._owner

    def release(self) -> None:
        """Let go. The last to leave deletes the file."""
        if self._descriptor >= 0:
            with suppress(OSError):
                if self._is_alone() and self._is_in_place():
                    self._path.unlink()
            os.close(self._descriptor)
            self._descriptor = -1

    def _is_alone(self) -> bool:
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def _is_in_place(self) -> bool:
        return self._descriptor >= 0 and is_in_place(self._descriptor, self._path)


class PostgresLock:
    """A shared advisory lock on the pair (table, owner), in a transaction that stays open.

    A session's lock will not do: PgBouncer would keep it after a kill, and lend it to others. The
    transaction writes nothing and keeps no snapshot, so it does not hold back `VACUUM`.
    """

    def __init__(self, engine: sa.Engine, table: str, owner: str) -> None:
        self._engine, self._table, self._owner = engine, table, _key(owner)
        self._connection: sa.Connection | None = None

    def hold(self) -> bool:
        """Take the lock, or make sure that it is still held. False if another owner has it."""
        if self._connection:
            with suppress(SQLAlchemyError):  # the server may have restarted
                self._connection.exec_driver_sql("SELECT 1")
                return True
            self.release()
        self._connection = self._engine.connect()
        try:
            owners = self._join(self._connection)
        except BaseException:
            self._connection.invalidate()  # which ends the session, behind a pooler too
            self.release()
            raise
        if not self._has_room(owners):
            self.release()
        return set(owners) <= {self._owner}

    def release(self) -> None:
        """Let go, by ending the transaction."""
        if connection := self._connection:
            self._connection = None
            with suppress(SQLAlchemyError):
                connection.close()

    def _has_room(self, owners: list[int]) -> bool:
        return set(owners) <= {self._owner} and len(owners) < MAX_HOLDERS

    def _join(self, connection: sa.Connection) -> list[int]:
        """Become a holder if there is room. Returns the owner of each holder that came before."""
        run = connection.exec_driver_sql
        run("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
        run(  # an older server lacks some of them
            "SELECT set_config(name, value, true) FROM unnest(%s::text[], %s::text[]) "
            "AS wanted (name, value) WHERE current_setting(name, true) IS NOT NULL",
            (list(_HOLDER_SETTINGS), list(_HOLDER_SETTINGS.values())),
        )
        schema = run(
            "SELECT coalesce((SELECT nspname FROM pg_namespace n JOIN pg_class c ON n.oid = "
            "relnamespace WHERE c.oid = to_regclass(quote_ident(%s))), current_schema())",
            (self._table,),
        ).scalar()
        table = _key(f"{schema}.{self._table}")
        run(f"SELECT pg_advisory_lock({table}, 0)")  # one newcomer looks at a time
        holders = run(
            "SELECT objid::bigint FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 2 "
            f"AND classid = {table} AND objid <> 0 "
            "AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
        )
        owners: list[int] = list(holders.scalars())
        if self._has_room(owners):
            run(f"SELECT pg_advisory_xact_lock_shared({table}, {self._owner})")
        run(f"SELECT pg_advisory_unlock({table}, 0)")
        return owners


def _key(name: str) -> int:
    """A positive integer of 31 bits."""
    return zlib.crc32(name.encode()) >> 1 or 1
