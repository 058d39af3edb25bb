"""What is known of a table's columns: their names, their order, and the values that they hold.

Readers of several files take the first one's columns for those of all. So files that belong
together, such as those of each pass, hand their `Shape` on through the crawl's checkpoints.
"""

from collections.abc import Iterator, Mapping, Sequence, Set
from datetime import UTC, date, datetime, time
from decimal import Decimal
from types import UnionType
from typing import Annotated, Union, get_args, get_origin

from msgspec import Struct, field

from chaser_trio.items.kinds import annotations_of

MAX_DEPTH = 16  # what is nested deeper is JSON text
MAX_NESTED_FIELDS = 1000  # an object with more is keyed by data, and is JSON text too

_MAX_CLASSES = 3  # within one another; the paths through a web of classes are too many
_EXAMPLES: dict[object, object] = {
    **{kind: kind() for kind in (str, bool, int, float, Decimal, time)},
    date: date.min,
    datetime: datetime.min.replace(tzinfo=UTC),
}


class Survey(Struct, omit_defaults=True):
    """The types and ranges of the values in a row, a column or a nested field."""

    kinds: set[str] = set()  # types' names; a datetime with a time zone is an "instant"
    lowest: int = 0  # of integers
    highest: int = 0
    whole_digits: int = 0  # of decimals
    scale: int = 0
    fields: "dict[str, Survey]" = {}
    elements: "Survey | None" = None

    def add(self, value: object, depth: int = 0) -> None:
        """Take in one value. None says nothing."""
        kind = type(value).__name__
        if value is None:
            return
        if type(value) is int:
            self.lowest, self.highest = min(self.lowest, value), max(self.highest, value)
        elif isinstance(value, str | float):
            pass
        elif isinstance(value, Decimal):
            self.whole_digits = max(self.whole_digits, value.adjusted() + 1)
            self.scale = max(self.scale, -int(value.as_tuple().exponent))
        elif isinstance(value, datetime | time) and value.tzinfo:
            kind = "instant" if kind == "datetime" else "object"
        elif depth > MAX_DEPTH or len(self.fields) > MAX_NESTED_FIELDS:
            kind = "object"
        elif isinstance(value, dict):
            self.add_fields(value, depth)
        elif isinstance(value, list):
            self.elements = self.elements or Survey()
            for element in value:
                self.elements.add(element, depth + 1)
        self.kinds.add(kind)

    def add_fields(self, row: Mapping[str, object], depth: int = 0) -> None:
        """Take in a row, which may have any number of fields."""
        for name, value in row.items():
            if name not in self.fields:
                self.fields[name] = Survey()
            self.fields[name].add(value, depth + 1)


class Shape(Struct, omit_defaults=True):
    """What a writer knows beside the rows that it is given."""

    seen: Survey = field(default_factory=Survey)  # columns that the file has, whatever its rows
    declared: Survey = field(default_factory=Survey)  # by annotations, which add no column
    is_one_of_many: bool = False  # so its types should also hold what other files will bring

    @property
    def names(self) -> list[str]:
        """The columns that come first."""
        return list(self.seen.fields)

    def declare(self, item_class: type) -> None:
        """Take in the types that a class gives its fields."""
        for row in _examples(item_class, frozenset()):
            if isinstance(row, dict):
                self.declared.add_fields(row)


def _examples(annotation: object, within: frozenset[type]) -> Iterator[object]:
    """Values that together have every type that an annotation allows."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType, Annotated):
        for argument in arguments[:1] if origin is Annotated else arguments:
            yield from _examples(argument, within)
    elif origin in (list, tuple, set, frozenset, Sequence, Set):
        yield [each for argument in arguments for each in _examples(argument, within)]
    elif not isinstance(annotation, type) or annotation in within:
        return
    elif annotation in _EXAMPLES:
        yield _EXAMPLES[annotation]
    elif len(within) < _MAX_CLASSES:
        for name, declared in annotations_of(annotation).items():
            examples = list(_examples(declared, within | {annotation}))
            yield from ({name: each} for each in examples or [None])
