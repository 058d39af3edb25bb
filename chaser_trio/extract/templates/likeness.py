"""How closely what a page shows agrees with a value that was typed, or that a pass stored."""

import re
import unicodedata
from datetime import date
from decimal import Decimal
from enum import IntEnum
from functools import lru_cache
from itertools import islice

from chaser_trio.extract.values.numbers import numerals_in

SHORTEST_START = 8  # characters; fewer are the start of too many texts
_LONGEST_LABEL = 40  # characters around a value, as in "Written by NAME"
_LONGEST_UNIT = 6
_KEYBOARD = str.maketrans(
    {"\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"', "\u2044": "/"}
    | dict.fromkeys("\u2010\u2013\u2014\u2212", "-")
    | dict.fromkeys("\u00ad\u200b\u200e\u200f\ufeff")
)


class Likeness(IntEnum):
    """The closest first. Each number is also what the looseness adds to a selector's cost."""

    SAME = 0
    RESPELT = 1  # other white space, letter case or quotation marks
    NUMBER = 2  # 6.75 for £6.75
    START = 6
    PART = 9


def folded(text: str) -> str:
    """What is left of a text when white space, case and typography do not count."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_KEYBOARD)
    return "".join(text.casefold().split())


def likeness(value: str, shown: str) -> Likeness | None:
    """None if `shown` does not show the value."""
    if value == shown:
        return Likeness.SAME
    wanted, found = folded(value), folded(shown)
    if not wanted:
        return None
    if wanted == found:
        return Likeness.RESPELT
    spare = len(found) - len(wanted)
    if amounts := amounts_of(value):
        signs = {each for each in value if unicodedata.category(each) == "Sc"}
        if spare <= _LONGEST_LABEL and amounts & _only_number_in(shown) and signs <= set(shown):
            return Likeness.NUMBER if spare <= _LONGEST_UNIT else Likeness.PART
        return None
    start = wanted.removesuffix("...")
    if len(start) >= SHORTEST_START and found.startswith(start):
        return Likeness.START
    if 0 < spare <= _LONGEST_LABEL and wanted in found:
        words = r"\s*".join(map(re.escape, value.split()))
        return Likeness.PART if re.search(rf"(?<!\w){words}(?!\w)", shown, re.I) else None
    return None


def is_same_day(one: object, other: object) -> bool:
    """Whether two dates are equal, but for a time that only one of them has."""
    if not (isinstance(one, date) and isinstance(other, date)):
        return False
    return one == other if type(one) is type(other) else one.toordinal() == other.toordinal()


@lru_cache(maxsize=256)
def amounts_of(text: str) -> set[Decimal]:
    """What a text is worth, if it is one number and at most a currency sign. `1,299` has two."""
    rest = "".join(each for each in text if unicodedata.category(each) != "Sc").strip(" -")
    is_number = [(each.start, each.end) for each in numerals_in(rest)] == [(0, len(rest))]
    return _only_number_in(text) if is_number else set()


def _only_number_in(text: str) -> set[Decimal]:
    numerals = list(islice(numerals_in(text), 2))
    values = (numerals[0].value(mark) for mark in ".,") if len(numerals) == 1 else ()
    return {value for value in values if value is not None}
