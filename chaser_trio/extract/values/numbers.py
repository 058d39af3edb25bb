"""The numbers in a text, such as `1.299,00`, `-5.50`, `1'250` or `1.2k`.

Most say by their shape which mark is the decimal one. Only `1,299` and `1.299` do not, and there
the language decides.
"""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from price_parser.parser import parse_number

MAX_LENGTH = 40  # a longer run of digits is a code

# By the Unicode CLDR. A region is listed where it differs from its language.
_WITH_COMMA = frozenset(
    re.findall(
        r"\S+",
        """af az be bg bs ca cs da de el es et eu fi fo fr gl hr hu hy id is it ka kk ky lb lt lv mk
        nb nl nn no pl pt ro ru sk sl sq sr sv tr uk uz vi en-za""",
    )
)
_WITH_POINT = frozenset(
    re.findall(
        r"\S+",
        """am ar bn cy en fa fil ga gu he hi ja kn ko ml mn mr ms mt my ne pa si sw ta te th tl ur
        zh de-ch de-li it-ch es-419 es-do es-gt es-hn es-mx es-ni es-pa es-pe es-pr es-sv es-us""",
    )
)
_POWERS = {
    "k": 3, "K": 3, "thousand": 3, "M": 6, "million": 6, "millions": 6, "Millionen": 6, "Mio": 6,
    "bn": 9, "billion": 9, "Mrd": 9, "lakh": 5, "crore": 7, "千": 3, "万": 4, "億": 8, "亿": 8,
}  # fmt: skip
_PLAIN_MARKS = str.maketrans("٫٬．’\xa0\u202f\u2009−", ".,.'   -")
_NUMBER = re.compile(
    r"""
    (?P<digits>
        \d{1,3} (?:[ '] \d{3} (?!\d))++ (?:[.,]\d++)?
      | \d++ (?:[.,]\d++)*+
      | (?<![\w.]) \.\d++
    )
    (?: [eE] (?P<exponent> [-+]?\d\d? ) \b
      | (?P<power> [kKM]\b | [ ]?[千万億亿](?!\d)
          | [ ]? (?i:thousand|million(?:s|en)?|billion|mio|mrd|bn|lakh|crore) \b )
      | (?P<fraction> [ ]?[¼-¾⅐-⅞] | [千万億亿]\d++ | (?<![.,]\d)(?<![.,]\d\d) (?:[/:]\d++)++ )
    )?
    """,
    re.VERBOSE,
)
_GROUPED = re.compile(r"\d{1,3}(?:(?:[.,]\d{3})+|(?:,\d\d)+,\d{3})")
_TWO_WAYS = re.compile(r"(?!0)\d{1,3}[.,]\d{3}")
_MINUS = re.compile(r"(?<![\w%-])[-–][$€£¥]?\Z")
_FOR_MACHINES = re.compile(r"-?\d{1,20}(?:\.\d{1,20})?")


class Numeral(NamedTuple):
    """A number as it is written, and where it stands in its text."""

    digits: str  # with their marks; empty for a fraction or a time, which is no one number
    power: int  # of ten
    is_negative: bool
    start: int
    end: int

    @property
    def reads_two_ways(self) -> bool:
        """Whether its one mark may set off either thousands or decimals."""
        return bool(_TWO_WAYS.fullmatch(self.digits))

    def value(self, decimal_mark: str | None) -> Decimal | None:
        """None if it is no number, as `1.2.3`, or reads two ways and no mark is given."""
        mark = decimal_mark if self.reads_two_ways else _evident_mark(self.digits)
        amount = parse_number(self.digits.replace("'", ""), mark) if mark else None
        if amount is None:
            return None
        if self.power:
            amount = Decimal(f"{amount.scaleb(self.power).normalize():f}")
        return amount.copy_negate() if self.is_negative and amount else amount


def numerals_in(text: str) -> Iterator[Numeral]:
    """In the order of the text."""
    if not text.isascii():
        text = text.translate(_PLAIN_MARKS)
    for match in _NUMBER.finditer(text):
        start, word = match.start(), (match["power"] or "").strip()
        power = _POWERS.get(word) or _POWERS.get(word.lower()) or _POWERS.get(word.title(), 0)
        yield Numeral(
            "" if match["fraction"] or len(match[0]) > MAX_LENGTH else match["digits"],
            power or int(match["exponent"] or 0),
            bool(_MINUS.search(text, max(start - 2, 0), start)),
            start,
            match.end(),
        )


def decimal_mark_of(language: str | None) -> str | None:
    """Of a tag such as `de` or `de-CH`. None if the language is unknown."""
    parts = re.split("[-_]", (language or "").strip().lower())
    for tag in (f"{parts[0]}-{parts[-1]}", parts[0]):
        if tag in _WITH_COMMA or tag in _WITH_POINT:
            return "," if tag in _WITH_COMMA else "."
    return None


def machine_number(text: str) -> Decimal | None:
    """A number as markup and JSON write it in every language: with a point, and no groups."""
    return Decimal(text) if _FOR_MACHINES.fullmatch(text := text.strip()) else None


def _evident_mark(digits: str) -> str | None:
    """The decimal mark that the shape of a number shows, or None if it has no number's shape."""
    marks = re.findall("[.,]", digits)
    if len(marks) < 2:
        return marks[0] if marks else "."
    if len(set(marks)) == 1:
        return ("," if marks[0] == "." else ".") if _GROUPED.fullmatch(digits) else None
    whole = digits.rpartition(marks[-1])[0]
    return marks[-1] if marks[-1] not in whole and _GROUPED.fullmatch(whole) else None
