"""A value of the last good pass: where it stands now, and whether a query gives it."""

from datetime import date
from decimal import Decimal

from selectolax.lexbor import LexborNode

from chaser_trio.extract.templates.fields import values_of
from chaser_trio.extract.templates.likeness import Likeness, is_same_day
from chaser_trio.extract.templates.search import matches
from chaser_trio.extract.templates.spots import Sheet, Spot


def can_be_shown(value: object) -> bool:
    """Whether it is the kind of value that a selector gives."""
    if isinstance(value, list | tuple):
        return bool(value) and all(isinstance(each, str) and each.strip() for each in value)
    if isinstance(value, str):
        return bool(value.strip())
    return isinstance(value, int | float | Decimal | date) and not isinstance(value, bool)


def spots_of(sheet: Sheet, value: object, within: LexborNode) -> list[Spot]:
    """Only where it stands whole. Of a list, that is its first member."""
    if isinstance(value, list | tuple):
        value = value[0]
    if isinstance(value, date):
        return sheet.spots_of_date(value, within)
    loosest = Likeness.NUMBER if isinstance(value, str) else Likeness.PART  # "3 in stock"
    found = sheet.spots(str(value), within)
    return [each for each in found if each.likeness <= loosest and each.likeness != Likeness.START]


def agreement(
    sheet: Sheet, scope: LexborNode, query: str, value: object, *, is_parsed: bool
) -> Likeness | None:
    """How well the query gives the value, if at all.

    With `is_parsed`, the user's code makes the value from the text that the query gives.
    """
    if is_parsed and isinstance(value, date):
        return Likeness.SAME if is_same_day(sheet.scope(scope).css(query).date(), value) else None
    shown = values_of(sheet.scope(scope), query)
    if not isinstance(value, list | tuple):
        return _likeness(sheet, value, next(shown, None), is_parsed)
    found = list(shown)
    if len(found) != len(value):
        return None
    each = [_likeness(sheet, *pair, is_parsed) for pair in zip(value, found, strict=True)]
    return None if None in each else max(filter(None, each), default=Likeness.SAME)


def first_match(sheet: Sheet, scope: LexborNode, query: str) -> LexborNode | None:
    """The element that a field's query takes its value from."""
    return next(iter(matches(sheet, scope, query.partition("::")[0] or "*")), None)


def _likeness(sheet: Sheet, value: object, shown: object, is_parsed: bool) -> Likeness | None:
    if value == shown:
        return Likeness.SAME
    if is_same_day(value, shown):
        return Likeness.RESPELT
    if not isinstance(shown, str) or (found := sheet.likeness(str(value), shown)) is None:
        return None
    if not isinstance(value, str):
        return Likeness.SAME if is_parsed else None
    return found if found <= Likeness.NUMBER else None
