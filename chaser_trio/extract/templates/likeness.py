"""How closely what a page shows agrees with a value that was typed, or that a pass stored."""

import re
import unicodedata
from decimal import Decimal
from enum import IntEnum

_SHORTEST_START = 8  # characters; fewer are the start of too many texts
_LONGEST_LABEL = 40  # characters around a value, as in "Written by NAME"
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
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
    if (number := bare_number(wanted)) is not None:
        numbers = [_as_decimal(each) for each in _NUMBER.findall(shown)]
        if numbers == [number] and spare <= _LONGEST_LABEL:
            return Likeness.NUMBER if spare <= 6 else Likeness.PART
        return None
    start = wanted.removesuffix("...")
    if len(start) >= _SHORTEST_START and found.startswith(start):
        return Likeness.START
    if 0 < spare <= _LONGEST_LABEL and wanted in found:
        words = r"\s*".join(map(re.escape, value.split()))
        return Likeness.PART if re.search(rf"(?<!\w){words}(?!\w)", shown, re.I) else None
    return None


def bare_number(text: str) -> Decimal | None:
    """The number that a text is, with at most a currency sign beside it."""
    digits = "".join(each for each in text if unicodedata.category(each) != "Sc")
    return _as_decimal(digits) if _NUMBER.fullmatch(digits) else None


def _as_decimal(digits: str) -> Decimal:
    """The last mark is the decimal one, unless three digits follow it."""
    *groups, last = re.split("[.,]", digits)
    is_whole = not groups or (len(last) == 3 and groups != ["0"])
    return Decimal("".join(groups) + ("" if is_whole else ".") + last)
