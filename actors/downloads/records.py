"""What the state knows of a crawl's files: each one's record, and which link holds each name.

The state is reached only by messages to the frontier.
"""

import os
from pathlib import Path

from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Address
from chaser_trio.downloads import names
from chaser_trio.downloads.part import JournalEntry
from chaser_trio.runtime.disk import sync_folder, writing_to
from chaser_trio.runtime.tasks import off_loop
from chaser_trio.state.store import Saved

KIND = "file"
_SHARED = "*"  # in place of the key that holds a name


class Records:
    """Of the files in `folder`. A holder is the key of a download, or a mark for several."""

    def __init__(self, folder: Path, saved: Saved, frontier: Address[m.ToFrontier]) -> None:
        self._folder, self._frontier = folder, frontier
        self._is_shared, self._is_later_pass = saved.worker is not None, saved.pass_number > 1

    async def of(self, key: str) -> JournalEntry | None:
        """The record of the download with this key."""
        record = await self._get(key)
        return JournalEntry.loads(record) if record else None

    async def holder(self, entry: JournalEntry) -> str | None:
        """Who has the entry's name, however its letters are cased."""
        return await self._get(_name_key(entry))

    async def claim(self, entry: JournalEntry, holder: str | None) -> bool:
        """Whether the entry may have its name, of which `holder` has just been learnt."""
        if holder not in (None, entry.key, _SHARED):
            return False
        if holder == _SHARED and not self._is_later_pass:
            own = await self.of(entry.key)
            return own is not None and own.name == entry.name
        if not self._is_shared:
            return True
        claim = m.Claims(_owner(entry), [([_name_key(entry)], entry.key)])
        return await self._frontier.ask(claim) == [[]]  # another worker may be about to record it

    async def put(self, entry: JournalEntry, holder: str | None) -> None:
        """Record a file whose bytes are synced. Its name is synced before that is committed."""
        holder = entry.key if holder in (None, entry.key) else _SHARED
        values = {_name_key(entry): holder, entry.key: entry.dumps()}
        folder = os.path.dirname(os.path.join(self._folder, entry.name))
        if self._is_shared:  # Redis keeps a record without waiting for a checkpoint
            with writing_to(self._folder):
                await off_loop(sync_folder, Path(folder))
        unsynced = [] if self._is_shared else [folder]
        await self._frontier.send(m.PutRecords(KIND, values, _owner(entry), unsynced))

    async def key_at(self, spot: str) -> str | None:
        """The download whose link last stood in this spot."""
        return await self._get(spot)

    async def put_spot(self, spot: str, entry: JournalEntry) -> None:
        """Its link stands there now."""
        await self._frontier.send(m.PutRecords(KIND, {spot: entry.key}, _owner(entry)))

    async def _get(self, name: str) -> str | None:
        value = await self._frontier.ask(m.GetRecord(KIND, name))
        return value if isinstance(value, str) else None


def _name_key(entry: JournalEntry) -> str:
    return f"file name {names.folded(entry.name)}"


def _owner(entry: JournalEntry) -> str:
    return f"file {entry.key}"
