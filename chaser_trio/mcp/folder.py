"""A named crawl on disk. All of it blocks.

crawl-NAME/plan.json      what was asked for, and whether that is done
crawl-NAME/state.db       the engine's state, with its cache beside it
crawl-NAME/sections.db    the index
crawl-NAME/lock           held by the one server that runs the crawl, and writes the plan
"""

import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import msgspec

from chaser_trio.errors import StateError
from chaser_trio.mcp.database import FORMAT, check_format
from chaser_trio.mcp.index import SectionIndex
from chaser_trio.mcp.replies import BadCall
from chaser_trio.passes.ledger import list_passes
from chaser_trio.passes.rules import Pass
from chaser_trio.runtime.disk import replace_file
from chaser_trio.state.sqlite import statefile

_PREFIX = "crawl-"  # so that no name is a device on Windows
_NAME = re.compile(r"[a-z0-9]([a-z0-9._-]{0,62}[a-z0-9])?")
_EMPTY_STATE_BYTES = 4096  # a crawl makes the file a moment before its tables


class _Stored(msgspec.Struct, frozen=True, kw_only=True):
    """All that a plan of any format is sure to have."""

    format: int = FORMAT


class Plan(_Stored, frozen=True, kw_only=True):
    """What the agent asked for last, and what came of it."""

    url: str
    max_pages: int = 1_000
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    accept_changes: bool = False
    allow_private: bool = False  # of the server that was asked
    pass_number: int = 1
    ended: str | None = None  # when; None until that pass is over
    error: str | None = None
    empty_shells: int = 0


class CrawlFolder:
    """The folder of one name, which need not exist yet."""

    def __init__(self, data: Path, name: str) -> None:
        self.name = name.strip().lower()
        if not _NAME.fullmatch(self.name):
            raise BadCall(
                "A crawl's name has up to 64 letters and digits, with . _ or - between them, "
                "as in 'python-docs'. It is not a path."
            )
        self._path = data / f"{_PREFIX}{self.name}"
        self.state = self._path / "state.db"
        self.index = SectionIndex(self._path / "sections.db")

    @classmethod
    def all_in(cls, data: Path) -> list["CrawlFolder"]:
        """Those that have a plan, by name."""
        plans = data.glob(f"{_PREFIX}*/plan.json")
        names = sorted(each.parent.name.removeprefix(_PREFIX) for each in plans)
        return [cls(data, name) for name in names if _NAME.fullmatch(name)]

    def plan(self) -> Plan | None:
        """None if there is no such crawl."""
        try:
            stored = (self._path / "plan.json").read_bytes()
            check_format(self._path, msgspec.json.decode(stored, type=_Stored).format)
            return msgspec.json.decode(stored, type=Plan)
        except FileNotFoundError:
            return None
        except (OSError, msgspec.DecodeError) as error:
            raise StateError(f"{self._path} is damaged ({error}); use another name") from None

    def save(self, plan: Plan) -> None:
        """Only for the holder of the lock."""
        with statefile.translated(self._path):
            replace_file(self._path / "plan.json", msgspec.json.encode(plan))

    def latest_pass(self) -> Pass | None:
        """None until the state has one."""
        if not (self.state.exists() and self.state.stat().st_size > _EMPTY_STATE_BYTES):
            return None
        with statefile.for_reading(self.state) as db:
            return next(reversed(list_passes(db)), None)

    def forget_state(self) -> None:
        """Only for the holder of the lock."""
        with statefile.translated(self._path):
            for path in sorted(self._path.glob(f"{self.state.name}*"), reverse=True):
                shutil.rmtree(path) if path.is_dir() else path.unlink()

    def is_locked(self) -> bool:
        """Whether some server runs the crawl. Asking keeps no one from taking the lock."""
        if not (self._path / "lock").exists():
            return False
        with closing(sqlite3.connect(self._path / "lock", timeout=0)) as db:
            return not _succeeds(db, "SELECT 1 FROM sqlite_master")

    def lock(self) -> sqlite3.Connection | None:
        """None if another has it. It is held until it is closed, or its process ends."""
        with statefile.translated(self._path):
            self._path.mkdir(exist_ok=True)
            db = sqlite3.connect(self._path / "lock", timeout=0.5, check_same_thread=False)
            if _succeeds(db, "BEGIN EXCLUSIVE"):
                return db
        db.close()
        return None


def _succeeds(db: sqlite3.Connection, statement: str) -> bool:
    try:
        db.execute(statement).fetchall()
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        return False
    return True
