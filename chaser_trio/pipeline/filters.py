"""Stages that drop items."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from chaser_trio.errors import SettingsError
from chaser_trio.items.kinds import ItemLike
from chaser_trio.items.storable import canonical
from chaser_trio.pipeline.stage import ClaimingStage
from chaser_trio.policy.claims import MakeClaims
from chaser_trio.runtime.tasks import call

Key: TypeAlias = Callable[[Any], object] | str | None


class DuplicateFilter(ClaimingStage):
    """Drops an item whose key was seen before, in this run, an earlier one or another worker.

    `key` is a function of the item, a field's name, or None for the whole item. An item whose key
    comes out as None has nothing to be compared by, and is kept.

    Keys are compared by value, whatever the order of a dict or a set. Each pass of a `recrawl`
    starts with no keys.
    """

    def __init__(self, *, key: Key = None) -> None:
        self.key = checked_key(key)

    async def drop_claimed(
        self, items: Sequence[ItemLike], claim: MakeClaims, name: str
    ) -> list[ItemLike | Exception | None]:
        """Keep each item that is the first to claim its key."""
        results: list[ItemLike | Exception | None] = list(items)
        first_with: dict[str, int] = {}
        for index, item in enumerate(items):
            try:
                digest = await self._digest(item)
            except Exception as error:
                results[index] = error
                continue
            if digest and first_with.setdefault(digest, index) != index:
                results[index] = None
        if first_with:
            answers = await claim([([f"{name} {digest}"], "") for digest in first_with])
            for index, earlier in zip(first_with.values(), answers, strict=True):
                if earlier:
                    results[index] = None
        return results

    async def _digest(self, item: ItemLike) -> str | None:
        key: object
        if self.key is None:
            key = item
        elif isinstance(self.key, str):
            key = item[self.key] if isinstance(item, Mapping) else getattr(item, self.key)
        else:
            key = await call(self.key, item)
        if key is None:
            return None
        return hashlib.blake2b(canonical(key), digest_size=16).hexdigest()


def checked_key(key: Key) -> Key:
    """The key as it is. Raises `SettingsError` if it is of the wrong type."""
    if not (key is None or isinstance(key, str) or callable(key)):
        raise SettingsError(f"key is a function, a field's name or None, not {key!r}")
    return key
