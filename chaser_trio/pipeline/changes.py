"""The stage that turns the items of a pass into what is new, changed and gone."""

from collections.abc import Iterable

from chaser_trio.errors import SettingsError
from chaser_trio.pipeline.filters import Key, checked_key
from chaser_trio.pipeline.stage import Stage

CHANGE, PREVIOUS = "_change", "_previous"  # the fields that a row of changes adds


class Changes(Stage):
    """Takes in items and, when a pass has finished, gives those that are new, changed or gone.

    Each is a dict of the item's fields, `_change` and `_previous`. `key` is a field's name, a
    function of the item, or None for the whole item. The fields in `ignore` are not compared.
    Stages before this one get every item, and those after it get the changes.
    """

    def __init__(self, key: Key, *, ignore: Iterable[str] = ()) -> None:
        self.key = checked_key(key)
        self.ignore = (ignore,) if isinstance(ignore, str) else tuple(ignore)
        if not all(isinstance(name, str) for name in self.ignore):
            raise SettingsError(f"ignore is a list of fields' names, not {ignore!r}")
