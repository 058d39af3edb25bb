"""The tables of a state file, as the steps that lead from each format to the next.

A new file takes all steps, so it cannot differ from a migrated one. The steps of released formats
never change. A migration and its new number are part of the run's first transaction, so a kill, or
a refusal to start, leaves the file whole in its old format.
"""

import sqlite3
from pathlib import Path

from chaser_trio.frontier.queued import with_first_key
from chaser_trio.state.rekeying import STANDING, new_key
from chaser_trio.state.sqlite.hashes import hash_range, key_hash

APPLICATION_ID = 0x43485352  # "CHSR"
SHOWN_STATE = "replace(state, 'refused', 'skipped')"  # of a URL, as users see it

_FORMAT_1 = """
CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID;
CREATE TABLE urls (
    id INTEGER PRIMARY KEY,  -- the order of arrival
    key TEXT NOT NULL UNIQUE,
    url TEXT,  -- null if it equals the key
    host TEXT, rank INTEGER, depth INTEGER, parent TEXT, added REAL,
    state TEXT,  -- pending, an outcome, or refused: skipped, but not seen
    reason TEXT, status INTEGER, detail TEXT,
    callbacks TEXT, packed TEXT  -- while it is pending or failed
);
CREATE INDEX queue ON urls (host, rank) WHERE state = 'pending';
CREATE INDEX callbacks ON urls (callbacks, state) WHERE callbacks IS NOT NULL;
CREATE TABLE records (
    kind TEXT, name TEXT, field TEXT, value TEXT, PRIMARY KEY (kind, name, field)
) WITHOUT ROWID;
CREATE TABLE claims (
    id INTEGER PRIMARY KEY, bucket TEXT, value TEXT, owner TEXT,
    unsettled INTEGER,  -- its page has not finished
    UNIQUE (bucket, value)
);
CREATE INDEX unsettled ON claims (owner) WHERE unsettled;
CREATE TABLE held (id INTEGER PRIMARY KEY, item TEXT);
"""

# `requests` has no constraint, since SQLite copies the pages that an insert touches if it can fail.
_FORMAT_2 = """
CREATE TABLE requests (
    id INTEGER PRIMARY KEY,  -- the order of arrival
    hash INTEGER, key TEXT,
    url TEXT,  -- null if it equals the key
    host TEXT, rank INTEGER, depth INTEGER, parent INTEGER, added REAL,
    pack INTEGER,  -- while it is pending or failed
    state TEXT,  -- pending, an outcome, or refused: skipped, but not seen
    reason TEXT, status INTEGER, detail TEXT
);
CREATE TABLE parents (  -- the keys of the pages that led to requests
    id INTEGER PRIMARY KEY, hash INTEGER, text TEXT
);
CREATE TABLE packs (  -- a provenance, details and an attempt state, packed as one text
    id INTEGER PRIMARY KEY, hash INTEGER, text TEXT, callbacks TEXT
);

INSERT INTO parents (hash, text)
    SELECT key_hash(parent), parent FROM urls WHERE parent NOTNULL GROUP BY parent;
INSERT INTO packs (hash, text, callbacks)
    SELECT key_hash(packed), packed, callbacks FROM urls WHERE packed NOTNULL GROUP BY packed;
CREATE INDEX parents_by_text ON parents (text);
CREATE INDEX packs_by_text ON packs (text);
INSERT INTO requests SELECT id, key_hash(key), key, url, host, rank, depth,
    (SELECT id FROM parents WHERE text = parent), added, (SELECT id FROM packs WHERE text = packed),
    state, reason, status, detail FROM urls;
DROP INDEX parents_by_text;
DROP INDEX packs_by_text;
DROP TABLE urls;

CREATE INDEX queue ON requests (host, rank) WHERE state = 'pending';
CREATE INDEX requests_by_hash ON requests (hash);
CREATE INDEX requests_by_pack ON requests (pack) WHERE pack NOTNULL;
CREATE INDEX parents_by_hash ON parents (hash);
CREATE INDEX packs_by_hash ON packs (hash);
CREATE INDEX callbacks ON packs (callbacks) WHERE callbacks NOTNULL;
CREATE VIEW urls AS SELECT  -- it reads like the table of format 1
    id, hash, key, url, host, rank, depth, added, pack, state, reason, status, detail,
    (SELECT text FROM parents WHERE parents.id = requests.parent) AS parent,
    (SELECT text FROM packs WHERE packs.id = requests.pack) AS packed
FROM requests;

CREATE TABLE passes (
    number INTEGER PRIMARY KEY, day TEXT,
    unwatched INTEGER DEFAULT 0,  -- some of its pages were crawled without `Changes`
    ended INTEGER DEFAULT 0,  -- no page is left, and the items have been compared
    accepted INTEGER DEFAULT 0,  -- they have become the known items
    finished INTEGER DEFAULT 0,  -- its changes are written, and the outputs were closed
    pages INTEGER DEFAULT 0, failures INTEGER DEFAULT 0,
    changes TEXT DEFAULT '{}', suspicion TEXT DEFAULT ''
);
CREATE TABLE known_items (  -- the base of the comparison
    key BLOB PRIMARY KEY, digest BLOB, url TEXT, page INTEGER, callback TEXT, fields TEXT,
    copies INTEGER, disputed INTEGER  -- how many items had this key, and if they differed
);
CREATE TABLE seen_items (  -- in this pass
    key BLOB PRIMARY KEY, digest BLOB, url TEXT, page INTEGER, callback TEXT, fields TEXT,
    copies INTEGER, disputed INTEGER
);
CREATE TABLE pages (  -- what a page gave, when it was last read. It may have several rows
    pass INTEGER, page INTEGER, callback TEXT, keys BLOB, links BLOB, lost_items INTEGER
);
CREATE INDEX pages_by_id ON pages (page, pass);
CREATE TABLE changes (id INTEGER PRIMARY KEY, change TEXT, fields TEXT, previous TEXT);
"""

# A checkpoint may now describe old data that is yet to be overwritten, which a
# reader of format 2 would cut off. Format 1 filed a domain cookie under its host-only twin's id.
# Format 2 kept only one of the items that shared a key.
_FORMAT_3 = """
UPDATE OR REPLACE records SET field = '''.' || substr(field, 2)
    WHERE kind = 'cookie' AND substr(field, 2, 1) = '[' AND NOT json_extract(value, '$.host_only');

ALTER TABLE passes ADD lost_fields TEXT DEFAULT '[]';
ALTER TABLE passes ADD mends TEXT DEFAULT '[]';
ALTER TABLE passes ADD cut_short INTEGER DEFAULT 0;
CREATE TABLE doubts (  -- pages that answered with something else
    pass INTEGER, page INTEGER, PRIMARY KEY (pass, page)
) WITHOUT ROWID;
CREATE TABLE unwatched_pages (  -- their items have yet to join the base
    page INTEGER PRIMARY KEY
);
CREATE TABLE readings (  -- which version read a page, and when
    page INTEGER, pass INTEGER, version TEXT, read_at REAL, unchanged_since REAL
);
CREATE INDEX readings_by_page ON readings (page, pass);
CREATE TABLE partial_groups (  -- keys of which only one item was kept, up to this pass
    key BLOB PRIMARY KEY, pass INTEGER
) WITHOUT ROWID;
INSERT INTO partial_groups SELECT key, 0 FROM known_items WHERE disputed;
INSERT OR REPLACE INTO partial_groups
    SELECT key, (SELECT max(number) FROM passes) FROM seen_items WHERE disputed;
ALTER TABLE known_items RENAME TO former_known;
ALTER TABLE seen_items RENAME TO former_seen;
CREATE TABLE known_items (  -- the base of the comparison
    key BLOB, digest BLOB, url TEXT, page INTEGER, callback TEXT, fields TEXT,
    copies INTEGER, place INTEGER,  -- how often it came, and where among its page's items
    PRIMARY KEY (key, digest)
);
CREATE TABLE seen_items (  -- in this pass
    key BLOB, digest BLOB, url TEXT, page INTEGER, callback TEXT, fields TEXT,
    copies INTEGER, place INTEGER, PRIMARY KEY (key, digest)
);
INSERT INTO known_items SELECT key, digest, url, page, callback, fields,
    iif(disputed, 1, copies), 0 FROM former_known ORDER BY rowid;
DROP TABLE former_known;
INSERT INTO seen_items SELECT key, digest, url, page, callback, fields,
    iif(disputed, 1, copies), 0 FROM former_seen ORDER BY rowid;
DROP TABLE former_seen;
"""

_STEPS = (_FORMAT_1, _FORMAT_2, _FORMAT_3)
FORMAT = len(_STEPS)


def format_of(db: sqlite3.Connection) -> int:
    """0 for an empty file."""
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def with_key(db: sqlite3.Connection, key: str) -> tuple[str, str]:
    """A condition on `urls` that the file's index can answer, and its parameter."""
    by_hash = f"hash = {key_hash(key)} AND " if format_of(db) > 1 else ""
    return f"{by_hash}key = ?", key


def with_url(db: sqlite3.Connection, url: str) -> tuple[str, str]:
    """Like `with_key`, for the keys that are this URL, with or without a suffix."""
    least, greatest = hash_range(url)
    by_hash = f"hash BETWEEN {least} AND {greatest} AND " if format_of(db) > 1 else ""
    return f"{by_hash}key >= ?1 AND key < ?1 || '!'", url  # a suffix's space sorts just before "!"


def create(db: sqlite3.Connection) -> None:
    """Make an empty database a state file, and commit that."""
    db.execute("BEGIN")
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    migrate(db)
    db.execute("COMMIT")


def migrate(db: sqlite3.Connection) -> None:
    """Take the steps that the file lacks, within the open transaction."""
    found = format_of(db)
    for number, step in enumerate(_STEPS[found:], found + 1):
        for statement in step.split(";\n"):  # `executescript` would commit
            db.execute(statement)
        db.execute(f"PRAGMA user_version = {number}")
        if step is _FORMAT_3:
            _date_readings(db)
            _rekey(db)


def _date_readings(db: sqlite3.Connection) -> None:
    """A page was read before the next pass began or, in the latest, the file was last written."""
    (file,) = db.execute("SELECT file FROM pragma_database_list WHERE name = 'main'").fetchone()
    db.execute(
        "INSERT INTO readings SELECT DISTINCT page, pass, '', "
        "CASE (SELECT max(number) FROM passes) - pass "
        "WHEN 0 THEN ? WHEN 1 THEN (SELECT min(added) FROM requests) END, NULL FROM pages",
        [Path(file).stat().st_mtime if file else None],
    )


def _rekey(db: sqlite3.Connection) -> None:
    """See `rekeying.py`."""
    run = db.execute
    db.create_function("new_key", 2, new_key)
    db.create_function("with_first_key", 2, with_first_key)
    for order, key, new, state, parent, pack in run(
        "SELECT id, key, new_key(key, url) AS new, state, parent, pack FROM requests "
        "WHERE new != key ORDER BY state != 'done', id"
    ).fetchall():
        condition, _ = with_key(db, new)
        if holder := run(f"SELECT state, parent FROM requests WHERE {condition}", [new]).fetchone():
            if STANDING[holder[0]] >= STANDING[state]:
                continue
            parent = holder[1] if holder[0] == "redirected" else parent
            run(f"DELETE FROM requests WHERE {condition}", [new])
        if pack:
            pack = run(
                "INSERT INTO packs (hash, text, callbacks) SELECT key_hash(new), new, callbacks "
                "FROM (SELECT with_first_key(text, ?) AS new, callbacks FROM packs WHERE id = ?)",
                (key, pack),
            ).lastrowid
        run(
            "UPDATE requests SET url = coalesce(url, key), key = ?1, hash = key_hash(?1), "
            "parent = ?2, pack = ?3 WHERE id = ?4",
            (new, parent, pack, order),
        )
        run(
            "UPDATE parents SET text = ?1, hash = key_hash(?1) "
            "WHERE hash = key_hash(?2) AND text = ?2",
            (new, key),
        )
    run("DELETE FROM packs WHERE NOT EXISTS (SELECT 1 FROM requests WHERE pack = packs.id)")
