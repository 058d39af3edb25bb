"""Rules about URLs: which to leave, what to add to them, and which callback gets each page."""

import mimetypes
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import TypeVar, cast

import attrs

from chaser_trio.errors import SettingsError
from chaser_trio.extract.content import HTML_TYPES
from chaser_trio.policy.url_rules import NOT_PAGES
from chaser_trio.request import Callback

T = TypeVar("T")
Pattern = str | re.Pattern[str]


def listed(value: Iterable[T] | None) -> tuple[T, ...]:
    """One thing where several are expected is a list of one."""
    if value is None:
        return ()
    is_several = isinstance(value, Iterable) and not isinstance(value, str | bytes)
    return tuple(value) if is_several else (cast(T, value),)


def texts(value: Iterable[str], option: str) -> tuple[str, ...]:
    values = listed(value)
    for each in values:
        if not isinstance(each, str):
            raise SettingsError(f"{option} takes strings, not {each!r}")
    return tuple(each.strip().lower() for each in values)


def compiled(pattern: Pattern) -> re.Pattern[str]:
    try:
        regex = re.compile(pattern)
        regex.search("")  # a pattern of bytes fails only here
    except (re.error, TypeError, OverflowError, RecursionError) as error:
        raise SettingsError(f"{pattern!r} is not a valid regular expression: {error}") from None
    return regex


@attrs.frozen
class Rule:
    """Sends the pages whose URL has a match to a callback, or with None to no callback."""

    pattern: re.Pattern[str] = attrs.field(converter=compiled)
    """Searched for in the URL. The callback finds the match in `response.match`."""
    callback: Callback
    """A method of the trapper or its name, a function, or None."""


def denied_endings(extensions: Iterable[str], mime_types: Sequence[str]) -> tuple[str, ...]:
    """The default list gives way to `mime_types`, so that asking for PDFs is enough to get them."""
    endings = [f".{name.lstrip('*.')}" for name in texts(extensions, "deny_extensions")]
    if extensions is NOT_PAGES and not set(mime_types).issubset(HTML_TYPES):
        return tuple(e for e in endings if not is_one_of(_type_of(e), mime_types))
    return tuple(endings)


def _type_of(ending: str) -> str:
    return mimetypes.guess_type(f"file{ending}", strict=False)[0] or "application/octet-stream"


def is_one_of(mime_type: str, patterns: Sequence[str]) -> bool:
    return mime_type in patterns or any(fnmatchcase(mime_type, each) for each in patterns)
