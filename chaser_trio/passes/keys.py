"""The key by which a state's items are stored, and moving them to another. All of it blocks.

A key of fields can be made again from a stored item. A function cannot be recorded or run here, so
the comparison looks out for known items that come back under another key.
"""

import json
import sqlite3

from chaser_trio.errors import SettingsError
from chaser_trio.passes import rules
from chaser_trio.passes.rules import KeyFields

_TABLES = ("known_items", "seen_items")


def use_key(db: sqlite3.Connection, key: KeyFields | None) -> None:
    """Store the items under this key from now on. None stands for a function."""
    recorded = db.execute("SELECT value FROM meta WHERE name = 'key of changes'").fetchone()
    value = json.dumps(key)
    if key:
        db.create_function("new_key", 1, lambda fields: key.of(rules.decoded(fields)))
    if key and (recorded[0] != value if recorded else _has_signed_keys(db)):
        seen, known = (_can_move(db, table) for table in ("seen_items", "known_items"))
        if seen and known:
            _move(db)
        elif db.execute("SELECT 1 FROM seen_items").fetchone():
            raise SettingsError(
                f"the key of Changes is now {', '.join(key.names)}, which stored items lack; "
                "finish this pass with the key that it began with, or use a new state"
            )
    db.execute("INSERT OR REPLACE INTO meta VALUES ('key of changes', ?)", [value])


def _has_signed_keys(db: sqlite3.Connection) -> bool:
    """Format 2 recorded no key, and took a link's signature for a part of it."""
    query = "SELECT 1 FROM {} WHERE fields LIKE '%?%sig%=%' AND new_key(fields) != key"
    return any(db.execute(query.format(table)).fetchone() for table in _TABLES)


def _can_move(db: sqlite3.Connection, table: str) -> bool:
    """Some items may lack the key, as an About page lacks a price."""
    has_none, has_some = db.execute(
        f"SELECT NOT EXISTS (SELECT 1 FROM {table}), "
        f"EXISTS (SELECT 1 FROM {table} WHERE new_key(fields) NOTNULL)"
    ).fetchone()
    return bool(has_none or has_some)


def _move(db: sqlite3.Connection) -> None:
    run = db.execute
    run("CREATE TEMP TABLE moves (old, page, new, PRIMARY KEY (old, page, new)) WITHOUT ROWID")
    for table in _TABLES:
        run(f"DELETE FROM {table} WHERE new_key(fields) ISNULL")
        run(f"INSERT OR IGNORE INTO moves SELECT key, page, new_key(fields) FROM {table}")
        run(f"UPDATE OR REPLACE {table} SET key = new_key(fields)")

    def moved(page: int, keys: bytes) -> bytes:
        found: set[tuple[bytes]] = set()
        for old in rules.split_keys(keys):
            here = run("SELECT new FROM moves WHERE old = ? AND page = ?", (old, page)).fetchall()
            found.update(here or run("SELECT new FROM moves WHERE old = ? LIMIT 1", [old]))
        return b"".join(sorted(new for (new,) in found))

    for row, page, keys in run("SELECT rowid, page, keys FROM pages WHERE keys != x''"):
        run("UPDATE pages SET keys = ? WHERE rowid = ?", (moved(page, keys), row))
    run("DROP TABLE moves")
