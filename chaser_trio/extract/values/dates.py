"""Dates as pages write them: `2026-03-04`, `4. März 2026`, `03/04/2026`, `yesterday`.

Nothing is filled in from the clock, so a page gives the same date whenever it is read. The
shapes are matched here, and dateparser supplies each language's words and its order of day and
month. Its parser is not used: it guesses where a text is ambiguous, and takes a millisecond.
"""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta

from chaser_trio.extract.values import date_words

MAX_LENGTH = 300  # of a text, only so many characters are searched

_YEAR = r"(?P<year>(?:1[5-9]|2[01])\d\d)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|[.º°]{1,2})?"
_MONTH = r"(?P<month>[^\s\d.,/|:()-]{2,20})\.?"
_LINK = r"(?:[\s,/-]{1,3}(?:(?:of|del?)\s)?)?"
_FOUR_DIGITS = re.compile(r"\d{4}")
_SHAPES = [
    re.compile(rf"(?<![\d.:]){shape}(?!\d)", re.IGNORECASE)
    for shape in (
        rf"{_YEAR}\s?[-/.年년]\s?(?P<month>\d\d?)\s?[-/.月월]\s?(?P<day>\d\d?)[日일]?",
        rf"{_DAY}{_LINK}{_MONTH}{_LINK}{_YEAR}",
        rf"(?<!\w){_MONTH}[\s-]?{_DAY}[\s,-]{{1,3}}{_YEAR}",
        rf"{_YEAR}[.,]?[\s-]{_MONTH}[\s-]{_DAY}",
        rf"{_DAY}\stháng\s(?P<month>\d\d?),?\s(?:năm\s)?{_YEAR}",
    )
]
_DIGITS = re.compile(
    r"(?<![\w./-])(\d\d?)([-/.]) ?(\d\d?)\2 ?((?:1[5-9]|2[01])\d\d|\d\d)(?![-/.]?\d)"
)
_CLOCK = re.compile(
    r"(?:[\s,|@·–-]{0,3}(?:[^\W\d]{1,3}\s){0,2}|T)(\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)?"
    r"(?:\s?([ap])\.?m\b\.?)?(?:\s?(?:UTC|GMT)?([+-]\d\d:?\d\d)(?!\d)|\s?(Z|UTC|GMT)\b(?![+-]))?",
    re.IGNORECASE,
)
_AGO = re.compile(r"(?<![\w.])(\d{1,4}) (day|hour|minute|second) ago")
_COARSE = re.compile(r"\b(?:week|month|year|decade)\b")
_MAX_RELATIVE_WORDS = 6


class DateReader:
    """Reads the dates of one page.

    `language` is a tag such as `en-GB`. `written_at`, in Unix seconds, is what "yesterday" counts
    from. A date that could be either of two days is counted in `left_out`.
    """

    def __init__(
        self,
        language: str | None = None,
        written_at: float | None = None,
        left_out: dict[str, int] | None = None,
    ) -> None:
        self._language = (language or "").strip().replace("_", "-")[:20]
        self._written_at = written_at
        self._left_out = {} if left_out is None else left_out

    def read(self, text: str) -> date | None:
        """The first whole date in a text that should hold one. Its lack is counted."""
        text = " ".join(text[: 10 * MAX_LENGTH].split())
        found = self.absolute(text) or self.relative(text)
        if found is None and any(map(str.isdigit, text)):
            reason = "ambiguous or partial date"
            self._left_out[reason] = self._left_out.get(reason, 0) + 1
        return found

    def absolute(self, text: str) -> date | None:
        """The first day that is written out, as a `datetime` if a time follows it."""
        text = text[:MAX_LENGTH]
        days = [(match, self._in_digits(match)) for match in _DIGITS.finditer(text)]
        if _FOUR_DIGITS.search(text):
            days += [(m, self._in_parts(m)) for shape in _SHAPES for m in shape.finditer(text)]
        # An ambiguous date is still the first one, and a later date must not stand in for it.
        days = [(match, day) for match, day in days if day or match.re is _DIGITS]
        if not days:
            return None
        match, day = min(days, key=lambda pair: pair[0].start())
        return day and _with_time(day, _CLOCK.match(text, match.end()))

    def relative(self, text: str) -> date | None:
        """The day, in UTC, of "yesterday" or "3 hours ago". "A month ago" names no day."""
        if self._written_at is None or len(text) > 60 or len(text.split()) > _MAX_RELATIVE_WORDS:
            return None
        if not text or _FOUR_DIGITS.search(text):  # translating takes 0.1 s to set up
            return None
        english = date_words.in_english(text, self._language)
        if _COARSE.search(english) or not (match := _AGO.search(english)):
            return None
        age = timedelta(**{f"{match[2]}s": int(match[1])})
        return (datetime.fromtimestamp(self._written_at, UTC) - age).date()

    def _in_parts(self, match: re.Match[str]) -> date | None:
        word = match["month"]
        month = int(word) if word.isdecimal() else date_words.month_of(word, self._language)
        return _day(int(match["year"]), month or 0, int(match["day"]))

    def _in_digits(self, match: re.Match[str]) -> date | None:
        first, second, year = int(match[1]), int(match[3]), int(match[4])
        if year < 100:
            is_version = match[2] != "/" and len(match[1] + match[3]) < 4
            if is_version or date_words.order_of(self._language) == "YMD":
                return None
            year += 2000 if year < 69 else 1900  # as POSIX has it
        days = {"DMY": _day(year, second, first), "MDY": _day(year, first, second)}
        if len(possible := set(days.values()) - {None}) < 2:
            return next(iter(possible), None)
        return days.get(date_words.order_of(self._language))


def with_zone(day: date | None) -> date | None:
    """A time with no zone is taken as UTC, as in a feed, so that a column of them has one type."""
    return day.replace(tzinfo=UTC) if isinstance(day, datetime) and not day.tzinfo else day


def _day(year: int, month: int, day: int) -> date | None:
    try:
        return date(year, month, day)
    except ValueError:
        return None


def _with_time(day: date, clock: re.Match[str] | None) -> date:
    """A zone's name, such as CST, means several things, so only an offset or UTC is kept."""
    if clock:
        hour, minute, second, half, offset, utc = clock.groups()
        hours = int(hour) % 12 + 12 * (half.lower() == "p") if half else int(hour)
        zone = offset or ("Z" if utc else "")
        with suppress(ValueError):
            written = f"{hours:02}:{minute}:{second or '00'}{zone}"
            return datetime.combine(day, time.fromisoformat(written))
    return day
