"""The stage that turns the items of a pass into what is new, changed and gone."""

from collections.abc import Iterable, Sequence

from chaser_trio.errors import SettingsError
from chaser_trio.pipeline.filters import Key, checked_key
from chaser_trio.pipeline.stage import Stage

CHANGE, PREVIOUS = "_change", "_previous"  # the fields that a row of changes adds


class Changes(Stage):
    """Takes in items and, when a pass has finished, gives those that are new, changed or gone.

    Each is a dict of the item's fields, `_change` and `_previous`. `key` is a field's name, a
    tuple of names, a function of the item, or None for the whole item. Items that differ and share
    a key are compared as a group. The fields in `ignore` are not compared.

    Stages before this one get every item, and those after it get the changes.
    """

    _ends_pass = False  # the run fetches nothing, and compares a pass that has stopped at a limit
    _feeds_a_copy = False  # of the known items, so it also gives those that an upgrade has altered
    _text_field: str | None = None  # a page's Markdown, which must not give way to a notice

    def __init__(self, key: Key | Sequence[str], *, ignore: Iterable[str] = ()) -> None:
        self.key: Key | tuple[str, ...]
        if isinstance(key, Sequence) and not isinstance(key, str):
            if not (key and all(isinstance(name, str) and name for name in key)):
                raise SettingsError(f"a key of several fields is a tuple of names, not {key!r}")
            self.key = tuple(key) if len(key) > 1 else key[0]
        else:
            self.key = checked_key(key)
        self.ignore = (ignore,) if isinstance(ignore, str) else tuple(ignore)
        if not all(isinstance(name, str) for name in self.ignore):
            raise SettingsError(f"ignore is a list of fields' names, not {ignore!r}")

    @property
    def _names(self) -> tuple[str, ...]:
        """The fields that the key names, if it names any."""
        if isinstance(self.key, str):
            return (self.key,)
        return self.key if isinstance(self.key, tuple) else ()
