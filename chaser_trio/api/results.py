"""What a job keeps of its passes, and which of it is on show.

The logs of a pass are files of their own. So those of the last good pass stay as they are while the
next is under way, and whatever becomes of it.
"""

import json
import re
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

from chaser_trio.api.folder import GoodPass
from chaser_trio.api.history import History
from chaser_trio.api.items import ItemLog, Kind
from chaser_trio.api.models import PassView
from chaser_trio.passes.rules import CHANGED, GONE, NEW
from chaser_trio.pipeline.changes import CHANGE
from chaser_trio.state.sqlite.statefile import translated
from chaser_trio.stats import Stats

KINDS_OF_CHANGE = (NEW, CHANGED, GONE)

_LOG_FILE = re.compile(r"(?:items|changes|net)(?:-(\d+))?\.\w+")


class JobResults:
    """The files in a job's folder, apart from those of the pass that is being written."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.history = History(folder / "history.db")

    def items(self, good: GoodPass) -> ItemLog:
        """Those of a pass that is over."""
        return self._log("items", good.number, good.items)

    def changes(self, good: GoodPass) -> ItemLog:
        """Those of a pass that is over."""
        return self._log("net" if good.is_net else "changes", good.number, good.changes or 0)

    def keep_only(self, *numbers: int) -> None:
        """Delete the logs of all other passes. This blocks."""
        with translated(self._folder):
            for file in self._folder.iterdir():
                if (log := _LOG_FILE.fullmatch(file.name)) and int(log[1] or 1) not in numbers:
                    file.unlink()

    def adopt_passes_before(self, latest: int) -> None:
        """Format 2 had no history, but left the logs of every pass. This blocks."""
        for number in range(1, latest):
            items, changes = (self._log(kind, number, 0) for kind in ("items", "changes"))
            if items.path.exists():
                with translated(self._folder):
                    items.total, changes.total = items.count_on_disk(), changes.count_on_disk()
                    counts = Counter(json.loads(line)[CHANGE] for line in changes.lines())
                    ended = datetime.fromtimestamp(items.path.stat().st_mtime, UTC)
                view = PassView(
                    number=number,
                    ended=ended,
                    items=items.total,
                    changes={kind: counts[kind] for kind in KINDS_OF_CHANGE} if counts else None,
                )
                self.history.add(view, changes.lines())

    def _log(self, kind: Kind, number: int, total: int) -> ItemLog:
        log = ItemLog(self._folder, kind, number, Stats)
        log.total = total
        return log
