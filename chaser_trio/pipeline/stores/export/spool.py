"""The spool: a file that holds all of an export's rows until they are converted.

The target is always written whole from the spool, so an export can be repeated after a failure. A
`Spool` lasts for one run, a `WorkerSpool` until some worker exports it, and a `StateSpool` as long
as the crawl's state.
"""

import hashlib
import re
import shlex
import shutil
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import islice
from pathlib import Path
from uuid import uuid4

from chaser_trio.errors import OutputError
from chaser_trio.items.storable import JsonValue
from chaser_trio.pipeline.stage import Resume
from chaser_trio.pipeline.stores.append_file import AppendFile
from chaser_trio.pipeline.stores.buffered import IfExists, Output, meet_added_rows, must_overwrite
from chaser_trio.pipeline.stores.export.places import LocalFile, Place
from chaser_trio.pipeline.stores.export.rows import Row, Rows, as_line, read_spool
from chaser_trio.pipeline.stores.export.target import Target
from chaser_trio.pipeline.stores.position import Position, matching_size
from chaser_trio.runtime.logs import Log

_ROWS_PER_WRITE = 256
_RECEIPT = b"# exported as "
_PARTIAL_RECEIPT = b"# exported, up to a checkpoint, as "
_MAX_RECEIPT_BYTES = 512


class Spool(Output[bytes]):
    """The spool of a crawl with no state. It is deleted once the target is written."""

    def __init__(self, target: Target, path: Path, *, durable: bool = False) -> None:
        self._target = target
        self._file = AppendFile(path, durable=durable)
        self._rows = 0
        self._is_open = False
        self._is_exported = False  # the target needs no writing
        self._receipt = ""  # for the target as it was last seen; any other has been edited
        self._overwrites = False
        self._checkpointed = self._committed = 0  # sizes

    @property
    def keeps_old_data(self) -> bool:
        """Whether the target is to be overwritten, and there is no row for that."""
        return self._overwrites and not self._rows

    def restore(self, resume: Resume, if_exists: IfExists) -> None:
        """Check the target, and start with its rows if they are to stay."""
        self._target.open()
        self._open_file()
        place = self._target.place
        holds_data = self._target.holds_data()
        self._overwrites = holds_data and must_overwrite(place, resume, if_exists)
        self._receipt, self._is_exported = _receipt_for(place), True
        self._start_with(self._target.rows() if holds_data and not self._overwrites else ())

    def write(self, records: list[bytes]) -> None:
        """Add rows."""
        self._file.write(records)
        self._rows += len(records)
        self._is_exported = False

    def checkpoint(self) -> Position:
        """Sync the spool, and return its position."""
        self._checkpointed = self._file.size
        return self._file.checkpoint()

    def committed(self) -> None:
        """Allow the rows up to the latest checkpoint to be exported."""
        self._committed = self._checkpointed

    def succeeded(self) -> None:
        """Have the target written even though there is no row."""
        if not self._file.size:
            self._is_exported = False

    def export(self) -> None:
        """Write the target. If that fails, keep the spool, and say how to finish."""
        try:
            if not self._is_exported:
                self._convert(self._file.size)
        except OutputError as error:
            name = f"{self._target.place.name[:40]}.{uuid4().hex[:8]}.spool"
            self._file.close()
            kept = self._file.path.rename(self._file.path.with_name(name))
            raise OutputError(f"{error}. {self._how_to_finish(kept)}") from error
        self._file.remove()

    def close(self) -> None:
        """Release the target, and delete the spool if it is empty."""
        if self._is_open and not self._file.size:
            self._file.remove()
        self._file.close()
        self._target.close()

    def _open_file(self) -> None:
        self._file.open()
        self._is_open = True

    def _start_with(self, rows: Iterable[Row], *, at_least: int = 0) -> None:
        """Replace the spool, unless the rows cannot be read or are too few."""
        new = AppendFile(self._file.path.with_suffix(".new"), durable=True)
        try:
            new.open()
            new.truncate(0)
            lines, count = (as_line(row) for row in rows if row), 0
            while batch := list(islice(lines, _ROWS_PER_WRITE)):
                new.write(batch)
                count += len(batch)
            if count < at_least:
                raise OutputError(
                    f"{self._file.path} is missing or has changed, and {self._target.place} has "
                    f"only {count:,} of its {at_least:,} rows: put it back, or start again with "
                    "a new state"
                )
            new.checkpoint()
        except BaseException as error:
            new.remove()
            if isinstance(error, ValueError | TypeError):
                raise OutputError(f"cannot add to {self._target.place}: {error}") from error
            raise
        new.replace(self._file)
        self._file, self._rows = new, count

    def _convert(self, size: int) -> None:
        place = self._target.place
        if _is_edited(_receipt_for(place), self._receipt):
            raise OutputError(f"{place} was changed during the crawl: move it away to keep it")
        self._target.write(self._rows_within(size))

    def _rows_within(self, size: int) -> Rows:
        return partial(read_spool, self._file.path, typed=self._target.format.typed, size=size)

    def _how_to_finish(self, spool: Path) -> str:
        command = ["chaser", "export", str(spool), "-o", str(self._target.place), "--overwrite"]
        return f"The rows are kept; to finish, run: {shlex.join(command)}"


class WorkerSpool(Spool):
    """The spool of one worker's part. If that worker dies, another one exports it."""

    def restore(self, resume: Resume, if_exists: IfExists) -> None:
        """Go back to the checkpoint. The part has no rows but the spool's."""
        self._target.open()
        self._open_file()
        self._receipt = _receipt_for(self._target.place)
        if resume.state and self._file.size:  # if it is empty, another worker has just exported it
            self._file.rewind(resume.state, None)
        self._committed = self._file.size

    def export(self) -> None:
        """Write the committed rows, if any. Only the state knows whether later ones count too."""
        if self._committed and self._committed == self._file.size:
            super().export()
        elif self._committed:
            self._convert(self._committed)


class StateSpool(Spool):
    """The spool beside a state file, which lasts as long as the state does.

    After each export it gets a receipt: a line with the target's version. A spool that ends in one
    has nothing new for the target, and a target of another version has been edited. The edited rows
    replace the spool's if it has nothing new. Otherwise both have something to lose, so the crawl
    is refused.
    """

    def __init__(self, target: Target, state_path: Path, state: Position | None) -> None:
        self._label = state["label"] if state else target.label
        super().__init__(target, _beside(state_path, self._label), durable=True)
        self._has_run = False  # a crawl that is refused takes no checkpoint

    def restore(self, resume: Resume, if_exists: IfExists) -> None:
        """Go back to the checkpoint. If the spool is missing, rebuild it from the target."""
        self._target.open()
        self._open_file()
        if resume.state and (resume.state["size"] or _last_receipt(self._file.path)):
            self._resume(resume, if_exists)
        else:  # the target has had nothing from this crawl
            super().restore(resume, if_exists)
            if self._file.size:
                self._add_receipt()
        self._committed = self._file.size

    def _resume(self, resume: Resume, if_exists: IfExists) -> None:
        if not (found := _find(resume)):
            self._start_with(self._target.rows(), at_least=resume.state["rows"])
            self._add_receipt()
            return
        if found != self._file.path:  # another state may still use it
            self._file.close()
            shutil.copyfile(found, self._file.path)
            self._file.open()
        self._rows = resume.state["rows"]
        self._receipt = _last_receipt(self._file.path, _PARTIAL_RECEIPT) or resume.state["receipt"]
        if not _has_only_receipts(self._file.path, start=resume.state["size"]):
            self._file.rewind(resume.state, resume.state_path)
        receipt = _last_receipt(self._file.path)
        self._receipt, self._is_exported = receipt or self._receipt, bool(receipt)
        now = _receipt_for(self._target.place)
        if not _is_edited(now, self._receipt):
            self._receipt = now or self._receipt
        elif receipt:
            if not resume._begins_pass and self._has_gained_rows():
                meet_added_rows(self._target.place, resume, if_exists)
            self._start_with(self._target.rows())
            self._add_receipt()
        else:
            self._check_nothing_is_lost(if_exists)
            self._receipt = now

    def _has_gained_rows(self) -> bool:
        """The spool's are counted anew, since a later pass's checkpoint counts only its own."""
        spooled = read_spool(self._file.path, typed=False)
        return sum(1 for _ in self._target.rows()) > sum(1 for _ in spooled)

    def _check_nothing_is_lost(self, if_exists: IfExists) -> None:
        """Refuse a target that is not as it was last seen, while rows are waiting for it."""
        target = self._target
        if not self._receipt and (if_exists == "overwrite" or not target.holds_data()):
            return
        if not target.has(self._rows_within(self._file.size)):  # as if killed before the receipt
            raise OutputError(
                f"{target.place} has changed, and the crawl still has rows for it from a run that "
                "was cut off: move it away to keep your changes, and the crawl writes it anew "
                "with all of its own rows"
            )

    def checkpoint(self) -> Position:
        """The spool's position, with what it takes to find it and its target after a move."""
        self._has_run = True
        return super().checkpoint() | {
            "label": self._label,
            "path": str(self._file.path),
            "rows": self._rows,
            "receipt": self._receipt,
        }

    def export(self) -> None:
        """Write the committed rows to the target, unless it has them."""
        if not self._has_run:
            return
        try:
            if self._is_exported and (not self._committed or self._target.place.version()):
                return
            if self._committed or not self._file.size:
                self._convert(self._committed)
            if self._committed == self._file.size:
                self._add_receipt()
            elif self._committed:
                self._add_receipt(_PARTIAL_RECEIPT)
        except OutputError as error:
            advice = self._how_to_finish(self._file.path)
            raise OutputError(f"{error}. {advice}, or the same crawl again") from error

    def _add_receipt(self, kind: bytes = _RECEIPT) -> None:
        self._receipt = _receipt_for(self._target.place)
        if self._receipt:
            self._file.write([kind + self._receipt.encode() + b"\n"])
            self._is_exported = kind == _RECEIPT


def belongs_to(place: Place, resume: Resume) -> bool:
    """Whether a checkpoint's spool was last exported as this file, or still waits to be."""
    if not (isinstance(resume.state, dict) and "label" in resume.state):
        return False
    if not (found := _find(resume)):
        return False
    receipt = _last_receipt(found)
    if now := _receipt_for(place):
        known = (receipt, _last_receipt(found, _PARTIAL_RECEIPT), resume.state["receipt"])
        return not all(_is_edited(now, each) for each in known)
    return not receipt


def is_waiting(state: JsonValue, state_path: Path | None) -> bool:
    """Whether a checkpoint, of any stage, names a spool with rows that are not yet exported."""
    spool = _spool_of(state, state_path)
    return bool(spool and spool.stat().st_size and not _last_receipt(spool))


def for_later_pass(state: JsonValue, *, moved_in: int | None) -> JsonValue:
    """Any stage's checkpoint, once its target has all rows and is the user's to shorten.

    A target that has moved in a pass gets a spool of its own, since it may be a copy.
    """
    if not (isinstance(state, Mapping) and state.keys() >= {"label", "receipt"}):
        return state
    label = f"{state['label']}.{moved_in}" if moved_in else state["label"]
    return {**state, "rows": 0, "label": label}


def discard(state: JsonValue, state_path: Path | None) -> None:
    """Delete a checkpoint's spool, if it has one, unless its rows were never exported."""
    if not (spool := _spool_of(state, state_path)):
        return
    if is_waiting(state, state_path):
        Log().warning("a spool was never exported; chaser export can do it", path=str(spool))
    else:
        spool.unlink()


def _spool_of(state: JsonValue, state_path: Path | None) -> Path | None:
    if not (state_path and isinstance(state, Mapping) and state.keys() >= {"label", "receipt"}):
        return None
    spool = _beside(state_path, str(state["label"]))
    return spool if spool.exists() else None


def _beside(state_path: Path, label: str) -> Path:
    state_path = state_path.resolve()
    return state_path.with_name(f"{state_path.name}.{label}.spool")


def _find(resume: Resume) -> Path | None:
    """The spool of a checkpoint, though the state may have been renamed, or moved without it."""
    if not resume.state_path:
        return None
    own, former = _beside(resume.state_path, resume.state["label"]), Path(resume.state["path"])
    if not resume.state["size"]:
        return own if own.exists() else None
    places = (own, own.with_name(former.name), former)
    return next((path for path in places if matching_size(path, resume.state)), None)


def _receipt_for(place: Place) -> str:
    """A file's version covers only its ends, and an edit may lie anywhere."""
    if not (version := place.version()):
        return ""
    if not isinstance(place, LocalFile):
        return f"{version.size} {version.tag}"
    with place.path.open("rb") as file:
        return f"{version.size} {version.tag} {hashlib.file_digest(file, 'sha256').hexdigest()}"


def _is_edited(now: str, receipt: str) -> bool:
    """Whether there is a target, and not the receipt's. A stored receipt may lack the last word."""
    return bool(now) and not f"{now} ".startswith(f"{receipt} ")


def _last_receipt(path: Path, kind: bytes = _RECEIPT) -> str:
    """The receipt that a spool ends in, if it does."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _MAX_RECEIPT_BYTES, 0))
        found = re.search(rb"(?:\A|\n)%b(.*)\n\Z" % kind, file.read())
    return found[1].decode() if found else ""


def _has_only_receipts(path: Path, *, start: int) -> bool:
    with path.open("rb") as lines:
        lines.seek(start)
        return all(line.startswith(_RECEIPT) and line.endswith(b"\n") for line in lines)
