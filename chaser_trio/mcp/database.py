"""The SQLite files that servers share. All of it blocks."""

import sqlite3
import time
from pathlib import Path

from chaser_trio.errors import StateError

FORMAT = 1  # of the whole data folder. Each of its files records it, a plan too
_PATIENCE_SECONDS = 30


def check_format(path: Path, found: int) -> None:
    """Raises `StateError` for what a later version wrote."""
    if found > FORMAT:
        raise StateError(
            f"{path} has format {found} and this version reads {FORMAT}: upgrade chaser-trio"
        )


def connect(path: Path, schema: str) -> sqlite3.Connection:
    """Open the file, and give it its tables if it is new. Any thread may use the connection."""
    db = sqlite3.connect(path, timeout=_PATIENCE_SECONDS, check_same_thread=False)
    try:
        (found,) = db.execute("PRAGMA user_version").fetchone()
        check_format(path, found)
        if not found:
            _use_log(db)
            db.executescript(f"BEGIN IMMEDIATE; {schema}; PRAGMA user_version = {FORMAT}; COMMIT")
    except BaseException:
        db.close()
        raise
    return db


def _use_log(db: sqlite3.Connection) -> None:
    """With it, readers never wait. SQLite does not itself wait for a rival that does the same."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.02)
