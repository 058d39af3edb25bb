"""A selector that is proposed after a redesign."""

import shlex

from msgspec import Struct


class Mend(Struct, frozen=True, kw_only=True):
    """A selector that gives, on today's pages, what the last good pass had."""

    field: str | None
    """Its name, with `[]` for a list. None if the selector is for `each`."""
    selector: str
    """The query, which is relative to the entry if there are entries."""
    right: int
    """For how many of the items that it was tried on it gives the known value."""
    tried: int
    """How many those are: a sample of the known items that have a value for the field."""
    is_exact: bool = True
    """False if the page now writes the values in another way, as `£6.75` for `6.75`."""
    callback: str | None = None
    """For a trapper in Python, the callback that gives the items."""

    def __str__(self) -> str:
        count = f"{self.right:,} of {self.tried:,}"
        if self.field is None:
            flag, result = f"--each {shlex.quote(self.selector)}", f"finds {count} known items"
        else:
            # Always in quotes, so that it reads as one thing in the sentence.
            flag = "--field '" + f"{self.field}={self.selector}".replace("'", "'\\''") + "'"
            result = f"gives the known {self.field.removesuffix('[]')} for {count} items"
            result += "" if self.is_exact else ", though written in another way"
        if self.callback is None:
            return f"try {flag}, which {result}"
        use = "a loop over" if self.field is None else "the selector"
        return f"in {self.callback}, try {use} {self.selector!r}, which {result}"
