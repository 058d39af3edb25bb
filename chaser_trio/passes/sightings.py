"""From an item to what the state keeps of it, and from a stored change to its row."""

import json
from collections.abc import Mapping

from xxhash import xxh3_64_digest

from chaser_trio.items import storable
from chaser_trio.items.kinds import ItemLike, fields_of, is_model
from chaser_trio.items.storable import JsonValue
from chaser_trio.passes.rules import (
    Change,
    KeyFields,
    Sighting,
    compared,
    decoded,
    previous_values,
    stored_key,
)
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
    stored = json.dumps({k: _storable(v) for k, v in fields.items()}, separators=(",", ":"))
    if not (key := await _key_of(item, fields, changes)):
        name = "" if callable(changes.key) else f" {changes.key!r}"
        raise MissingKey(f"the item has no value for the key{name}, so it cannot be compared")
    digest = xxh3_64_digest(storable.canonical(compared(fields, changes.ignore)))
    return Sighting(key, digest, stored)


def key_fields(changes: Changes) -> KeyFields | None:
    """None if the key is a function."""
    if callable(changes.key):
        return None
    return KeyFields(changes._names, () if changes._names else changes.ignore)


def row_of(changes: Changes, change: Change) -> dict[str, object]:
    """What the stages after `Changes` get."""
    fields, previous = decoded(change.fields), None
    if change.previous:
        previous = previous_values(decoded(change.previous), fields, changes.ignore)
    return fields | {CHANGE: change.kind, PREVIOUS: previous}


async def _key_of(item: ItemLike, fields: Mapping[str, object], changes: Changes) -> bytes | None:
    if not (key := key_fields(changes)):
        assert callable(changes.key)
        value = await call(changes.key, item)
        return None if value is None or value == "" else stored_key(value)
    if key.names:  # which may be those of properties
        get = item.get if isinstance(item, Mapping) else lambda name: getattr(item, name, None)
        fields = {name: get(name) for name in key.names}
    return key.of(fields)


def _fields(item: ItemLike) -> dict[str, object]:
    fields = item.model_dump() if is_model(item) else fields_of(item)
    return {str(name): value for name, value in fields.items()}


def _storable(value: object) -> JsonValue:
    """Encode a value with its type or, if the state cannot keep that type, as its JSON."""
    try:
        return storable.encode(value)
    except TypeError:
        return storable.encode(fields_from(item_json({"value": value}))["value"])
