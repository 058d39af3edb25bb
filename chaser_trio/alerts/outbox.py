"""Notices on disk, until every destination has had them. All of it blocks.

A notice is put here before the end of its pass is committed, and is marked as sent only after a
destination has taken it. So a kill may repeat a notice, and cannot lose one.

ID.json              the notice
ID.DESTINATION.sent  that destination has had it
"""

import threading
import time
from collections.abc import Sequence
from pathlib import Path
from secrets import token_hex
from typing import TYPE_CHECKING

import msgspec

from chaser_trio.alerts.notice import Notice
from chaser_trio.runtime.disk import make_folder, replace_file
from chaser_trio.runtime.logs import Log
from chaser_trio.state.sqlite.statefile import translated

if TYPE_CHECKING:
    from chaser_trio.alerts.destination import Destination

MOST_WAITING = 1_000

_FAILURES_IN_A_ROW = 3  # more than one, so that a notice which is refused holds up no other


def new_id() -> str:
    """They sort by age."""
    return f"{time.time_ns():020}-{token_hex(4)}"


class Outbox:
    """Any thread may put a notice in. Each destination is served by one thread at a time."""

    def __init__(self, folder: Path, destinations: Sequence["Destination"]) -> None:
        self._folder, self.destinations = folder, destinations
        self._tidying = threading.Lock()

    def put(self, notice: Notice, id: str | None = None) -> None:
        """It takes the place of one with the same id."""
        with self._tidying, translated(self._folder):
            make_folder(self._folder, durable=True)
            replace_file(self._folder / f"{id or new_id()}.json", msgspec.json.encode(notice))
            for file in self._notices()[:-MOST_WAITING]:
                Log().warning("the oldest undelivered alert is dropped", waiting=MOST_WAITING)
                self._remove(file)

    def waiting_for(self, destination: "Destination") -> list[Path]:
        """The oldest first."""
        with self._tidying:
            return [file for file in self._notices() if not _mark(file, destination).exists()]

    def deliver(self, destination: "Destination") -> str | None:
        """Send what waits for this destination. If some of it still waits, return why."""
        problem, failures = None, 0
        with translated(self._folder):
            for file in self.waiting_for(destination):
                if (notice := self._read(file)) and (why := destination.send(notice)):
                    problem, failures = why, failures + 1
                    if failures == _FAILURES_IN_A_ROW:
                        break
                else:
                    failures = 0
                    self._mark_sent(file, destination)
        return problem

    def _notices(self) -> list[Path]:
        return sorted(self._folder.glob("*.json"))

    def _read(self, file: Path) -> Notice | None:
        try:
            return msgspec.json.decode(file.read_bytes(), type=Notice)
        except FileNotFoundError:  # it was dropped meanwhile
            return None
        except msgspec.DecodeError:
            Log().error("an alert is dropped, since its file is damaged", path=str(file))
            return None

    def _mark_sent(self, file: Path, destination: "Destination") -> None:
        with self._tidying:
            _mark(file, destination).touch()
            if not file.exists() or all(_mark(file, each).exists() for each in self.destinations):
                self._remove(file)

    def _remove(self, file: Path) -> None:
        for each in (file, *self._folder.glob(f"{file.stem}.*.sent")):
            each.unlink(missing_ok=True)


def _mark(file: Path, destination: "Destination") -> Path:
    return file.with_suffix(f".{destination.id}.sent")
