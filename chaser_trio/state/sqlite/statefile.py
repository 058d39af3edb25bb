"""Opening the SQLite file: its format, its lock, and the refusals that change nothing."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from chaser_trio.errors import StateError
from chaser_trio.runtime.disk import make_folder, size_of
from chaser_trio.state.sqlite import schema
from chaser_trio.state.sqlite.hashes import key_hash
from chaser_trio.state.sqlite.schema import APPLICATION_ID, FORMAT

CACHE_KIB = 32 << 10  # at most: see `fit_cache`
CHECKED_UP_TO_BYTES = 128 << 20  # a larger file is not read through before the first request

_LEAST_CACHE_KIB = 2 << 10
_SHM_BYTES = 32 << 10  # the least that SQLite gives a -shm file


@contextmanager
def translated(path: Path | None) -> Iterator[None]:
    """Turn the errors of SQLite and the file system into a `StateError` that names the file."""
    where = path or "the temporary state"
    try:
        yield
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            raise StateError(f"{where} is damaged or is not a state file: {error}") from error
        cause = "its disk is full" if path and _is_full(path.parent) else error
        raise StateError(f"cannot use {where}: {cause}") from error
    except OSError as error:
        raise StateError(f"cannot use {where}: {error.strerror}") from error


@contextmanager
def for_crawling(path: Path | None) -> Iterator[sqlite3.Connection]:
    """Without a path, SQLite makes a temporary file that not even a kill leaves behind."""
    with ExitStack() as stack:
        if path:
            make_folder(path.parent, durable=True)
            _check_writable(path)
            stack.enter_context(lock(path, refusal=f"{path} is in use by another crawl"))
            with suppress(FileExistsError):
                os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
        db = stack.enter_context(closing(_connect(str(path or ""))))
        is_new = not db.execute("SELECT 1 FROM sqlite_master").fetchone()
        if path and is_new:
            path.chmod(0o600)
        elif path:
            _check_format(db, path)
            _check_integrity(db, path)
        db.execute(f"PRAGMA journal_mode = {'WAL' if path else 'OFF'}")
        db.execute("PRAGMA fullfsync = ON")  # for macOS
        if is_new:
            db.execute("PRAGMA synchronous = NORMAL")  # empty tables can wait for the first commit
            schema.create(db)
        db.execute("PRAGMA synchronous = FULL")
        # After a kill, the file then holds the last commit even if it is moved without its log.
        db.execute("PRAGMA wal_autocheckpoint = 1")
        fit_cache(db)
        yield db


def fit_cache(db: sqlite3.Connection) -> None:
    """A quarter of the file holds its indexes. More would fill with rows that are not read soon."""
    query = "SELECT page_count * page_size >> 10 FROM pragma_page_count, pragma_page_size"
    (file_kib,) = db.execute(query).fetchone()
    db.execute(f"PRAGMA cache_size = -{min(max(file_kib // 4, _LEAST_CACHE_KIB), CACHE_KIB)}")


@contextmanager
def for_reading(path: Path) -> Iterator[sqlite3.Connection]:
    """The last commit, also while a crawl is running."""
    if not path.is_file():
        raise StateError(f"there is no state file at {path}")
    with translated(path), _readable(path.resolve()) as uri, closing(_connect(uri, uri=True)) as db:
        db.execute("PRAGMA query_only = ON")
        db.execute("BEGIN")
        _check_format(db, path)
        yield db


@contextmanager
def _readable(path: Path) -> Iterator[str]:
    """A URI to read by. SQLite needs a -shm file, and cannot make one where it cannot write."""
    log = Path(f"{path}-wal")
    has_index = log.exists() and size_of(Path(f"{path}-shm")) >= _SHM_BYTES
    if has_index or (_is_writable(path) and not _is_full(path.parent)):
        yield path.as_uri()
    elif not size_of(log):
        yield f"{path.as_uri()}?immutable=1"
    else:
        with tempfile.TemporaryDirectory() as folder:
            for file in (path, log):
                shutil.copyfile(file, Path(folder, file.name))
            yield Path(folder, path.name).as_uri()


def _is_full(folder: Path) -> bool:
    """SQLite says only "disk I/O error" when it has no room for a -shm file."""
    with suppress(OSError):
        usage = shutil.disk_usage(folder)
        return usage.free < _SHM_BYTES <= usage.total  # some file systems report no sizes
    return False


def _is_writable(path: Path) -> bool:
    return all(os.access(each, os.W_OK) for each in (path, path.parent) if each.exists())


def _check_writable(path: Path) -> None:
    if not _is_writable(path.resolve()):
        raise StateError(f"cannot use {path}: it, or its folder, is read-only")


def _connect(path: str, timeout: float = 5, *, uri: bool = False) -> sqlite3.Connection:
    db = sqlite3.connect(
        path, timeout=timeout, uri=uri, isolation_level=None, check_same_thread=False
    )
    db.create_function("key_hash", 1, key_hash, deterministic=True)
    return db


@contextmanager
def lock(path: Path, *, refusal: str) -> Iterator[None]:
    """An empty database held exclusively is a lock on every platform, and dies with its process."""
    file = Path(f"{path.resolve()}-lock")  # one lock, by whichever link the file is reached
    with closing(_connect(str(file), timeout=0)) as holder:
        try:
            holder.execute("PRAGMA journal_mode = OFF")
            holder.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise StateError(refusal) from None
        try:
            yield
        finally:
            with suppress(OSError):
                file.unlink()


def _check_format(db: sqlite3.Connection, path: Path) -> None:
    if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise StateError(f"{path} is a database, but not a state file of chaser-trio")
    if (found := schema.format_of(db)) > FORMAT:
        raise StateError(
            f"{path} has format {found}, and this version reads up to {FORMAT}; upgrade chaser-trio"
        )


def _check_integrity(db: sqlite3.Connection, path: Path) -> None:
    small = path.stat().st_size <= CHECKED_UP_TO_BYTES
    if small and (verdict := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        raise StateError(f"{path} is damaged: {verdict.splitlines()[-1]}")
