"""From an item to what the state keeps of it, and from a stored change to its row."""

import hashlib
import json
from collections.abc import Callable, Mapping

from xxhash import xxh3_64_digest

from chaser_trio.items import storable
from chaser_trio.items.kinds import ItemLike, fields_of, is_model
from chaser_trio.items.storable import JsonValue
from chaser_trio.passes.rules import KEY_BYTES, Change, Sighting, decoded, previous_values
from chaser_trio.pipeline.changes import CHANGE, PREVIOUS, Changes
from chaser_trio.pipeline.stores.encoding import fields_from, item_json
from chaser_trio.runtime.tasks import call


class MissingKey(ValueError):
    """An item has nothing to be recognised by in the next pass."""


async def sighting_of(changes: Changes, item: ItemLike) -> Sighting:
    """An item as the state keeps it. One that has no key, or cannot be kept, raises."""
    fields = _fields(item)
    if reserved := fields.keys() & {CHANGE, PREVIOUS}:
        raise ValueError(f"Changes adds the field {min(reserved)}, which the item has already")
    compared = {k: v for k, v in fields.items() if k not in changes.ignore and v is not None}
    stored = json.dumps({k: _storable(v) for k, v in fields.items()}, separators=(",", ":"))
    key = compared if changes.key is None else await _key_of(item, changes.key)
    if key is None or key == "":
        name = f" {changes.key!r}" if isinstance(changes.key, str) else ""
        raise MissingKey(f"the item has no value for the key{name}, so it cannot be compared")
    return Sighting(
        hashlib.blake2b(storable.canonical(key), digest_size=KEY_BYTES).digest(),
        xxh3_64_digest(storable.canonical(compared)),
        stored,
    )


def row_of(changes: Changes, change: Change) -> dict[str, object]:
    """What the stages after `Changes` get."""
    fields, previous = decoded(change.fields), None
    if change.previous:
        previous = previous_values(decoded(change.previous), fields, changes.ignore)
    return fields | {CHANGE: change.kind, PREVIOUS: previous}


async def _key_of(item: ItemLike, key: Callable[..., object] | str) -> object:
    if not isinstance(key, str):
        return await call(key, item)
    return item.get(key) if isinstance(item, Mapping) else getattr(item, key, None)


def _fields(item: ItemLike) -> dict[str, object]:
    fields = item.model_dump() if is_model(item) else fields_of(item)
    return {str(name): value for name, value in fields.items()}


def _storable(value: object) -> JsonValue:
    """Encode a value with its type or, if the state cannot keep that type, as its JSON."""
    try:
        return storable.encode(value)
    except TypeError:
        return storable.encode(fields_from(item_json({"value": value}))["value"])
