"""The syntax of `Set-Cookie` (RFC 6265, 5.2), with the limits that browsers put on it."""

import re
from datetime import UTC, datetime

from msgspec import Struct

MAX_COOKIE_BYTES = 4096  # name and value together
MAX_ATTRIBUTE_BYTES = 1024
MAX_LIFE_SECONDS = 400 * 86_400

CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_DATE_DELIMITER = re.compile(r"[\t\x20-\x2f\x3b-\x40\x5b-\x60\x7b-\x7e]+")
_DATE_PARTS = {
    "time": re.compile(r"\d\d?:\d\d?:\d\d?(?!\d)", re.ASCII),
    "day": re.compile(r"\d\d?(?!\d)", re.ASCII),
    "month": re.compile("|".join(_MONTHS)),
    "year": re.compile(r"\d{2,4}(?!\d)", re.ASCII),
}


class SetCookie(Struct):
    """What a server asks for. `domain` and `path` are empty where it names none."""

    name: str
    value: str
    domain: str = ""
    path: str = ""
    expires: float | None = None
    secure: bool = False
    http_only: bool = False


def parse_set_cookie(header: str, now: float) -> SetCookie | None:
    """What a `Set-Cookie` value asks for, or None if a browser would ignore it."""
    pair, *attributes = header.split(";")
    name, value = _split(pair)
    if (
        not name
        or "=" not in pair
        or len(name + value) > MAX_COOKIE_BYTES
        or CONTROL.search(header)
    ):
        return None
    cookie = SetCookie(as_sent(name), as_sent(value))
    life: float | None = None
    max_age: float | None = None
    for key, text in map(_split, attributes):
        match key.lower():
            case _ if len(text) > MAX_ATTRIBUTE_BYTES:
                pass
            case "expires" if (date := parse_date(text)) is not None:
                life = date - now
            case "max-age" if re.fullmatch(r"-?[0-9]+", text):
                max_age = float(text)
            case "domain" if text:
                cookie.domain = text.removeprefix(".").lower()
            case "path":
                cookie.path = text if text.startswith("/") else ""
            case "secure":
                cookie.secure = True
            case "httponly":
                cookie.http_only = True
    if (life := life if max_age is None else max_age) is not None:
        cookie.expires = now + min(life, MAX_LIFE_SECONDS)
    return cookie


def parse_date(text: str) -> float | None:
    """A cookie date (5.1.1) in Unix seconds."""
    found: dict[str, str] = {}
    for token in _DATE_DELIMITER.split(text.lower()):
        for part, pattern in _DATE_PARTS.items():
            if part not in found and (match := pattern.match(token)):
                found[part] = match[0]
                break
    if len(found) < len(_DATE_PARTS):
        return None
    year, month, day = int(found["year"]), _MONTHS.index(found["month"]) + 1, int(found["day"])
    year += 2000 if year < 70 else 1900 if year < 100 else 0
    hour, minute, second = map(int, found["time"].split(":"))
    try:
        date = datetime(year, month, day, hour, minute, second, tzinfo=UTC)
    except ValueError:
        return None
    return date.timestamp() if year > 1600 else None


def _split(field: str) -> tuple[str, str]:
    name, _, value = field.partition("=")
    return name.strip(" \t"), value.strip(" \t")


def as_sent(received: str) -> str:
    """Turn a received header value into the text that a transport sends as the same bytes."""
    return received.encode("latin-1").decode("utf-8", "surrogateescape")
