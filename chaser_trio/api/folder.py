"""The data folder.

service.json          the format
outbox/               alerts that are yet to be delivered
jobs/ID/job.json      a `Record`; without it, the folder is left over from a removed job
jobs/ID/state.db      the crawl's state
jobs/ID/history.db    the passes that have ended, with their changes
jobs/ID/items.jsonl   and items.index
jobs/ID/items-N.jsonl and changes-N.jsonl, with their indexes, for up to three later passes
jobs/ID/net-N.jsonl   what is left of those changes, if a retry has undone some

A folder of an earlier format is read as it is, and `Job.adopt` gives each job its history.
Raising the number keeps earlier releases out, which would record the jobs as failed.
"""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from secrets import token_hex

from pydantic import BaseModel, Field, ValidationError, field_serializer

from chaser_trio.api.models import CrawlRequest, JsonObject, MendView, Status
from chaser_trio.errors import StateError
from chaser_trio.runtime.disk import make_folder, replace_file
from chaser_trio.runtime.logs import Log
from chaser_trio.state.sqlite import statefile

FORMAT = 3


def now() -> datetime:
    return datetime.now(UTC)


class GoodPass(BaseModel):
    """The last pass whose results can be trusted."""

    number: int
    ended: datetime
    items: int
    changes: int | None = None  # rows, if it was compared
    is_net: bool = False  # a retry has undone some of them
    columns: list[str]


class Record(BaseModel):
    """What is kept of a job between runs of the server."""

    id: str = Field(default_factory=lambda: token_hex(6))
    request: CrawlRequest
    status: Status = "pending"
    created: datetime = Field(default_factory=now)
    queued: datetime = Field(default_factory=now)
    ended: datetime | None = None
    error: str | None = None
    stats: JsonObject | None = None  # set at the end; until then, the state has them
    retry_failed: bool = False  # asked for, and not yet done to the state
    pass_number: int = 1
    pass_of_state: int = 1  # lower, once the state has been started anew
    suspicion: str | None = None  # why the changes of this pass are withheld
    accept_changes: bool = False
    net_changes: int | None = None  # rows that are left, if a retry has undone some
    started: datetime | None = None  # of the latest pass; None in a record of format 1 or 2
    before_edit: CrawlRequest | None = (
        None  # what the latest pass goes by, if that is not `request`
    )
    good: GoodPass | None = None
    due: datetime | None = None  # when the schedule wants the next pass
    found_key: list[str] | None = None  # empty for all of an item's values
    edited_columns: list[str] = []  # added or removed since the last good pass, so not compared
    min_items: int | None = None  # from the request, the trapper or the server's settings
    mends: list[MendView] = []
    told: str | None = None  # a digest of the latest pass's alert, so that a retry repeats none
    paused_seconds: float = 0.0

    @property
    def pass_request(self) -> CrawlRequest:
        """The request as it was when the latest pass began."""
        return self.before_edit or self.request

    @field_serializer("request", "before_edit")
    def _as_given(self, request: CrawlRequest | None) -> JsonObject | None:
        return request.model_dump(exclude_defaults=True) if request else None


class _Marker(BaseModel):
    format: int


class DataFolder:
    """The data folder of one server. All methods block."""

    def __init__(self, path: Path) -> None:
        self._path, self.outbox = path, path / "outbox"

    def of(self, job: str) -> Path:
        """The folder of the job with this id."""
        return self._path / "jobs" / job

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Create or migrate the folder, and keep other servers out of it."""
        marker = self._path / "service.json"
        with ExitStack() as stack:
            with statefile.translated(self._path):
                self._path.mkdir(mode=0o700, parents=True, exist_ok=True)
                found = self._format(marker)
                in_use = f"{self._path} is in use by another server"
                stack.enter_context(statefile.lock(self._path / "service", refusal=in_use))
                if found != FORMAT:
                    _write(marker, _Marker(format=FORMAT))
            yield

    def _format(self, marker: Path) -> int | None:
        """None for a new folder. Raises `StateError` for one that this version cannot use."""
        if not marker.exists():
            if (self._path / "jobs").exists():
                raise StateError(f"{self._path} has jobs/ but no {marker.name}: choose another")
            return None
        try:
            found = _Marker.model_validate_json(marker.read_bytes()).format
        except ValidationError:
            raise StateError(f"{marker} is damaged, or is not a file of chaser-trio") from None
        if found > FORMAT:
            raise StateError(
                f"{self._path} has format {found}, and this version reads up to {FORMAT}; "
                "upgrade chaser-trio"
            )
        return found

    def records(self) -> list[Record]:
        """The records of all jobs, oldest first."""
        records = []
        for file in self._path.glob("jobs/*/job.json"):
            try:
                record = Record.model_validate_json(file.read_bytes())
            except (OSError, ValidationError):
                Log().error("job left out, since its record is unreadable", path=str(file))
            else:
                records.append(record.model_copy(update={"id": file.parent.name}))
        return sorted(records, key=lambda record: record.created)

    def save(self, record: Record) -> None:
        """Replace the job's record, durably."""
        with statefile.translated(self._path):
            make_folder(self.of(record.id), durable=True)
            _write(self.of(record.id) / "job.json", record)

    def remove(self, job: str) -> None:
        """Delete the record first, so that a kill leaves no half of a job."""
        with statefile.translated(self._path):
            (self.of(job) / "job.json").unlink(missing_ok=True)
            shutil.rmtree(self.of(job), ignore_errors=True)


def _write(path: Path, model: BaseModel) -> None:
    replace_file(path, model.model_dump_json(exclude_none=True).encode())
