"""Where items go after the last stage. Those that cannot go yet are held in the crawl's state.

The held items are a queue, and those that have been handed over are always its front.
"""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import anyio
from msgspec import Struct
from msgspec.structs import replace

from chaser_trio.actors.channels import Sender
from chaser_trio.items import storable
from chaser_trio.items.kinds import ItemLike
from chaser_trio.state.store import Progress, Saved

Label = Sequence[Any]  # JSON values that are held with a page's items


class ItemSink(Struct, frozen=True, kw_only=True):
    """What becomes of items after the last stage. With neither, they are let go."""

    collect: bool = False
    hold_collected: bool = False  # they wait in the state too, until the crawl has ended
    stream: Sender[ItemLike] | None = None  # unbuffered: an item that is sent has been taken


class Outlet:
    """With `is_stored`, what it is handed has been kept by a stage, and must not be again."""

    def __init__(self, sink: ItemSink, saved: Saved, *, is_stored: bool) -> None:
        self._sink, self._saved, self._is_stored = sink, saved, is_stored
        self.collected: list[ItemLike] = []
        self.consumer_left = False
        self._to_hold: list[str] = []
        self._to_release = 0

    async def hand_over(self, items: Sequence[ItemLike]) -> None:
        """Collect them, or wait until the consumer has taken each."""
        if self._sink.collect:
            self.collected += items
            if self._sink.hold_collected:
                self.hold(items, stored=self._is_stored)
        elif self._sink.stream:
            for taken, item in enumerate(items):
                try:
                    await self._sink.stream.send(item)
                except anyio.BrokenResourceError:
                    self.consumer_left = True
                    self.hold(items[taken:], stored=self._is_stored)
                    return

    def hold(self, items: Sequence[ItemLike], *, stored: bool, label: Label = ()) -> None:
        """Keep them for the next run, if there can be one."""
        if self._saved.durable and items:
            entries = ([storable.encode_item(item), stored, *label] for item in items)
            self._to_hold += map(json.dumps, entries)

    def take_held(self) -> tuple[list[ItemLike], Iterator[tuple[Label, list[ItemLike]]]]:
        """What earlier runs held: the items that are stored, and the others by their labels."""
        self._to_release = len(self._saved.held)
        entries = [json.loads(entry) for entry in self._saved.held]
        stored = [storable.decode(item) for item, was_stored, *_ in entries if was_stored]
        others = groupby((entry for entry in entries if not entry[1]), lambda entry: entry[2:])
        return stored, (
            (label, [storable.decode(item) for item, *_ in group]) for label, group in others
        )

    def add_to(self, progress: Progress) -> Progress:
        """Hand all that has been held and taken since the last checkpoint over to this one."""
        progress = replace(progress, hold=self._to_hold, release=self._to_release)
        self._to_hold, self._to_release = [], 0
        return progress
