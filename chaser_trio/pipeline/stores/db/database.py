"""Reaching a database: its URL, its transactions and its errors."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, DBAPIError, SQLAlchemyError

from chaser_trio.errors import SettingsError
from chaser_trio.runtime.disk import make_folder

WAIT_SECONDS = 60  # for another writer to finish
CONNECT_SECONDS = 10

_DRIVERS = {
    "sqlite": "sqlite+pysqlite",
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
}
_SECRETS = ("password", "sslpassword")


class Database:
    """A database, always reached through a blocking driver, whichever one its URL names.

    PostgreSQL ends a transaction that is idle for `idle_seconds`, so a stalled worker cannot keep
    the others waiting.
    """

    def __init__(self, url: str | PathLike[str], *, idle_seconds: int = 20) -> None:
        self._idle_seconds = idle_seconds
        self._url = _parse(url)
        self.file: Path | None = None
        if self._url.get_backend_name() == "sqlite":
            self.file = Path(self._url.database or "").expanduser().resolve()
            self._url = self._url.set(database=str(self.file))
        public = self._url._replace(drivername="postgresql", password=None)
        self.name = str(self.file or public.difference_update_query(_SECRETS))
        self._url.get_dialect().import_dbapi()

    def make_folder(self) -> None:
        """Create the folder of a SQLite file."""
        if self.file:
            make_folder(self.file.parent, durable=True)

    def engine(self) -> sa.Engine:
        """A new pool of connections, which the caller disposes of."""
        options: dict[str, object]
        if self.file:
            options = {"timeout": WAIT_SECONDS, "isolation_level": None}
        else:
            wait = self._url.query.get("connect_timeout", CONNECT_SECONDS)
            options = {
                "connect_timeout": wait,
                "client_encoding": "UTF8",  # the server converts
                # A prepared statement keeps a column's old type, and PgBouncer mixes them up.
                "prepare_threshold": None,
            }
        return sa.create_engine(self._url, connect_args=options, pool_pre_ping=True)

    @contextmanager
    def transaction(self, engine: sa.Engine, table: str) -> Iterator[sa.Connection]:
        """A transaction that locks out other writers of the table, which may also add columns."""
        with engine.begin() as connection:
            run = connection.exec_driver_sql
            if self.file:
                run("PRAGMA synchronous = EXTRA")  # or a power cut may undo the last commit
                run("PRAGMA fullfsync = ON")  # for macOS
                run("BEGIN IMMEDIATE")
            else:
                run(f"SET LOCAL lock_timeout = '{WAIT_SECONDS}s'")
                run(f"SET LOCAL idle_in_transaction_session_timeout = '{self._idle_seconds}s'")
                run(f"SELECT pg_advisory_xact_lock({zlib.crc32(table.encode())})")
            yield connection


def cause(error: SQLAlchemyError) -> str:
    """What the database said, without the statement or its values."""
    said = error.orig if isinstance(error, DBAPIError) else error
    return " ".join(str(said).partition("\n")[0].split())


def _parse(text: str | PathLike[str]) -> sa.URL:
    """No message here repeats the URL, which may hold a password."""
    if not isinstance(text, str):
        return sa.URL.create(_DRIVERS["sqlite"], database=str(Path(text)))
    try:
        url = sa.make_url(text)
    except (ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in _DRIVERS:
        raise SettingsError(
            "a database URL looks like sqlite:///items.db or postgresql://user:password@host/name"
        )
    url = url.set(drivername=_DRIVERS[url.get_backend_name()])
    if url.get_backend_name() == "sqlite":
        if url.host or url.database in (None, "", ":memory:"):
            raise SettingsError("a SQLite URL names a file after three slashes: sqlite:///items.db")
    elif "@" in f"{url.host}{url.database}":
        raise SettingsError("in a database URL, write an @ in the password as %40")
    if ssl := url.query.get("ssl"):  # asyncpg's name for it
        url = url.difference_update_query(["ssl"]).update_query_pairs([("sslmode", ssl)])
    return url
