"""The amounts of money in a text: numbers with a currency's sign or code beside them."""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain, pairwise
from typing import NamedTuple

from chaser_trio.extract.values import currencies
from chaser_trio.extract.values.numbers import Numeral, decimal_mark_of, numerals_in

_REACH = 10  # characters beside a number in which its sign lies
_SIGN = "|".join(map(re.escape, sorted(currencies.SIGNS, key=lambda sign: (-len(sign), sign))))
_LETTER = "[A-Za-zÀ-žЀ-ӿ]"
# A sign that is written in letters must not be part of a word.
_WHOLE_SIGN = rf"(?:(?<!{_LETTER})|(?!{_LETTER}))({_SIGN})(?:(?<!{_LETTER})|(?!{_LETTER}))"
_SIGN_BEFORE = re.compile(rf"{_WHOLE_SIGN}\s?\$?\s?-?\Z")
_SIGN_AFTER = re.compile(rf"(?:[.,][-–—]{{1,2}})?\s?{_WHOLE_SIGN}")


class Price(NamedTuple):
    """An amount of money, and where it stands in its text, with its sign."""

    amount: Decimal
    currency: str | None  # ISO 4217
    sign: str
    start: int
    end: int


def prices_in(text: str, language: str | None = None, url: str = "") -> Iterator[Price]:
    """In the order of the text. The page's `language` and `url` tell whose `$` or `kr` it is."""
    taken = 0  # a sign serves one number
    for numeral, following in pairwise(chain(numerals_in(text), [None])):
        assert numeral is not None
        if numeral.start < taken:
            continue
        before = _SIGN_BEFORE.search(text, max(numeral.start - _REACH, taken), numeral.start)
        after = _SIGN_AFTER.match(text, numeral.end)
        if after and following and not before and _are_cents(following, numeral, text):
            numeral = _with_cents(numeral, following)
            end = following.end
        else:
            if after and (_leads(after, following, text) or (before and not _names(before, after))):
                after = None
            end = after.end() if after else numeral.end
        if written := after or before or _sign_of_range(numeral, following, text):
            currency = currencies.currency_of(written[1], language, url)
            taken = end
            if (amount := amount_of(numeral, language, currency)) is not None:
                start = before.start() if before else numeral.start
                yield Price(amount, currency, written[1], start, end)


def number_in(text: str, language: str | None = None) -> Decimal | None:
    """The first amount of money or, if there is none, the first number. None if that is unclear."""
    for price in prices_in(text, language):
        return price.amount
    first = next(numerals_in(text), None)
    return first.value(decimal_mark_of(language)) if first else None


def amount_of(numeral: Numeral, language: str | None, currency: str | None) -> Decimal | None:
    """The value of a number that is known to be money, which seldom has three decimals."""
    mark = decimal_mark_of(language)
    if numeral.reads_two_ways and not numeral.power:
        written = numeral.digits[-4]
        if currency in currencies.WITH_THREE_DECIMALS:
            mark = mark or written
        elif not mark or currency in currencies.WITHOUT_DECIMALS or numeral.digits.endswith("0"):
            mark = "," if written == "." else "."
    return numeral.value(mark)


def _are_cents(cents: Numeral, whole: Numeral, text: str) -> bool:
    """As in `35€99`."""
    is_short = len(cents.digits) == 2 and cents.digits.isdecimal()
    is_whole = not re.search(r"[.,]\d\d?\Z", whole.digits)
    is_joined = text[whole.end : cents.start] in ("€", "€ ")
    return is_short and is_whole and is_joined and not _SIGN_AFTER.match(text, cents.end)


def _with_cents(whole: Numeral, cents: Numeral) -> Numeral:
    return whole._replace(digits=f"{re.sub('[.,]', '', whole.digits)}.{cents.digits}")


def _leads(sign: re.Match[str], following: Numeral | None, text: str) -> bool:
    """Whether a sign is that of the next number, as in `Size 12 £9.99`."""
    if following is None or text[sign.end() : following.start] not in ("", " ", "$", " $"):
        return False
    is_attached = sign.end() == following.start and sign[0][0].isspace()
    return is_attached or not _SIGN_AFTER.match(text, following.end)


def _sign_of_range(low: Numeral, high: Numeral | None, text: str) -> re.Match[str] | None:
    """The sign that both ends share, as in `10 - 12 €`."""
    if high is None or text[low.end : high.start] not in ("-", "–", " - ", " – "):
        return None
    has_same_decimals = re.sub(r"\d", "0", low.digits[-3:]) == re.sub(r"\d", "0", high.digits[-3:])
    return _SIGN_AFTER.match(text, high.end) if has_same_decimals else None


def _names(before: re.Match[str], after: re.Match[str]) -> bool:
    """Whether a code says which currency the sign stands for, as in `$5 CAD`."""
    return after[1] in currencies.CODES and before[1] not in currencies.CODES
