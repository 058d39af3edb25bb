"""What a downloaded file is called. No I/O.

Any text becomes a relative path that stays in its folder, is not hidden, and is valid on Linux,
macOS and Windows.
"""

import mimetypes
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from email.errors import HeaderParseError
from email.header import decode_header, make_header
from email.message import Message
from email.utils import collapse_rfc2231_value
from itertools import count
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

from chaser_trio.extract.content import declared_type
from chaser_trio.frontier.keys import digest
from chaser_trio.policy.file_links import EXTENSION, SCRIPT, names_a_file

MAX_STEM_BYTES = 120  # file systems allow 255 for a name, and Windows 260 for a path
MAX_FOLDERS = 5
UNNAMED = "file"

_SEPARATOR = re.compile(r"[/\\]")
_FORBIDDEN = re.compile(r'[<>:"|?*]')
_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|clock\$|(com|lpt)[0-9¹²³]) *(\.|$)", re.I)
_MARK = re.compile(r"-[0-9a-f]{8}(-[0-9]+)?$")  # as `alternatives` makes it
_TOKEN = re.compile(
    r"(?=[a-z]*[0-9])(?=[0-9]*[a-z])[a-z0-9]{16}|[0-9a-f]{8}(-[0-9a-f]{4}){3}", re.I
)
_ENCODED_WORD = re.compile(r"=\?[\w*-]+\?[bq]\?[^?]*\?=", re.I)
_NEXT_DISPOSITION = re.compile(r",\s*(?=(?:attachment|inline)\s*(?:[;,]|$)|filename\*?=)", re.I)
_JOINERS = "\u200c\u200d"  # invisible, but part of the spelling in some scripts


def name_for(
    given: str | None, urls: Sequence[str], disposition: str, content_type: str | None
) -> PurePosixPath:
    """The name that was given, or the server's, or one from the URLs, the first of them preferred.

    Only a name that was given may have folders.
    """
    if parts := safe_parts(given or ""):
        return PurePosixPath(*parts[-1 - MAX_FOLDERS :])
    for each in _NEXT_DISPOSITION.split(disposition):  # a server and its script may both send one
        if each and (parts := safe_parts(_suggested(each))):
            return PurePosixPath(parts[-1])
    names = list(filter(None, map(_last_name, dict.fromkeys(urls))))
    for name in names:
        if names_a_file(name):
            return PurePosixPath(name)
    stem = SCRIPT.sub("", names[0]) if names else UNNAMED
    return PurePosixPath(_safe(stem + _extension_of(content_type)))


def _last_name(url: str) -> str | None:
    names = map(_safe, reversed(_SEPARATOR.split(unquote(urlsplit(url).path))))
    return next(filter(None, names), None)


def token_family(name: PurePosixPath) -> str | None:
    """If the name looks random, and so may be another tomorrow: what it shares with all such."""
    stem, extension = _split(name.name)
    return str(name.with_name(f"*{extension}")) if _TOKEN.search(stem) else None


def family_of(name: PurePosixPath) -> str | None:
    """Its `token_family`, or else the name to which it is one of the `alternatives`, if any."""
    stem, extension = _split(name.name)
    plain = str(name.parent / (_MARK.sub("", stem) + extension)) if _MARK.search(stem) else None
    return token_family(name) or plain


def alternatives(name: PurePosixPath, key: str) -> Iterator[PurePosixPath]:
    """The name, then endless others, which are always the same for one `key`."""
    yield name
    stem, extension = _split(name.name)
    mark = digest(key)[:8]
    yield name.with_name(f"{stem}-{mark}{extension}")
    for number in count(2):
        yield name.with_name(f"{stem}-{mark}-{number}{extension}")


def folded(name: str | PurePosixPath) -> str:
    """A form that is equal for names that a case-insensitive file system would confuse."""
    return unicodedata.normalize("NFC", str(name).upper().casefold())


def _suggested(disposition: str) -> str:
    """RFC 6266, 4.3: `filename*` wins.

    As in a browser, a plain one may be UTF-8, escaped, or encoded as in mail (RFC 2047).
    """
    message = Message()
    message["Content-Disposition"] = disposition
    try:
        parameters = message.get_params([], "Content-Disposition")
        values = [value for name, value in parameters if name.lower() == "filename"]
        if extended := [value for value in values if isinstance(value, tuple)]:
            return collapse_rfc2231_value(extended[0])
    except (TypeError, ValueError):  # continuations or a charset that make no sense
        return ""
    plain = values[0] if values else ""
    if _ENCODED_WORD.search(plain):
        try:
            return str(make_header(decode_header(plain)))
        except (HeaderParseError, LookupError, ValueError):
            return ""
    with suppress(UnicodeError):
        plain = plain.encode("latin-1").decode()
    return unquote(plain)


def _extension_of(content_type: str | None) -> str:
    mime_type = declared_type([content_type or ""])
    is_unknown = mime_type == "application/octet-stream"
    return "" if is_unknown else mimetypes.guess_extension(mime_type) or ""


def safe_parts(path: str) -> list[str]:
    """The names along a path, each made safe. Those of which nothing is left are dropped."""
    return [part for part in map(_safe, _SEPARATOR.split(path)) if part]


def _safe(text: str) -> str:
    text = " ".join(unicodedata.normalize("NFC", text).split())
    if not text.isprintable():
        text = "".join(char for char in text if char.isprintable() or char in _JOINERS)
    # A leading dot hides a file, and a command takes a leading dash for an option.
    stem, extension = _split(_FORBIDDEN.sub("_", text).lstrip(". -").rstrip(". "))
    name = stem.encode()[:MAX_STEM_BYTES].decode(errors="ignore").rstrip(". ") + extension
    return f"_{name}" if _DEVICE.match(name) else name


def _split(name: str) -> tuple[str, str]:
    found = EXTENSION.search(name)
    return (name[: found.start()], found[0]) if found else (name, "")
