"""What dateparser knows of each language: its months, its "yesterday", and its order of parts."""

from contextlib import suppress
from functools import cache, lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dateparser.languages.locale import Locale

_MONTHS = (
    "january", "february", "march", "april", "may", "june", "july", "august", "september",
    "october", "november", "december",
)  # fmt: skip
_ENGLISH = {name[:end]: n for n, name in enumerate(_MONTHS, 1) for end in (3, None)} | {"sept": 9}
# Templates often declare the wrong language, or none. A month's full name is clear all the same.
_COMMON = ("de", "es", "fr", "id", "it", "nl", "pt", "ru", "sv", "tr")


def month_of(word: str, language: str) -> int | None:
    """The number of the month that a word names."""
    word = word.lower()
    if language.lower().partition("-")[0] not in ("", "en") and word in _months(language):
        return _months(language)[word]
    return _ENGLISH.get(word) or _common_months().get(word)


@lru_cache(maxsize=256)
def order_of(language: str) -> str:
    """Such as `DMY`. It is empty for plain `en`, which is written both ways."""
    locale = _locale(language)
    if locale is None or (locale.shortname == "en" and not language.upper().endswith("-US")):
        return ""
    return str(locale.info.get("date_order", ""))


@lru_cache(maxsize=1024)
def in_english(text: str, language: str) -> str:
    """The text with its words of time in one form: `gestern` is `1 day ago`."""
    from dateparser.conf import settings

    locale = _locale(language) or _locale("en")
    assert locale is not None
    return str(locale.translate(text, settings=settings))


@lru_cache(maxsize=256)
def _locale(language: str) -> "Locale | None":
    from dateparser.languages.loader import default_loader

    code, *rest = language.split("-")
    code = {"no": "nb"}.get(code.lower(), code.lower())
    for name in (*(f"{code}-{region.upper()}" for region in rest[-1:]), code):
        with suppress(ValueError):
            return default_loader.get_locale(name)
    return None


@lru_cache(maxsize=256)
def _months(language: str) -> dict[str, int]:
    info = locale.info if (locale := _locale(language)) else {}
    names = ((name, n) for n, month in enumerate(_MONTHS, 1) for name in info.get(month, ()))
    return {name.lower().rstrip("."): number for name, number in names}


@cache
def _common_months() -> dict[str, int]:
    names = (pair for language in _COMMON for pair in _months(language).items())
    return {name: number for name, number in names if len(name) > 3 or name in ("mai", "mei")}
