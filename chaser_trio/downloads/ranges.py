"""Asking for the rest of a file, and telling whether that is what came (RFC 9110, 14). No I/O."""

import re
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from chaser_trio.headers import Headers
from chaser_trio.net.decoding import decoders_for
from chaser_trio.net.message import declared_length
from chaser_trio.policy.faults import Fault, FetchError

WHOLE = frozenset({200, 201, 203})
PARTIAL = 206
WITH_FILE = WHOLE | {PARTIAL}
NOT_MODIFIED = 304
REFUSED = frozenset({412, 416})
MAX_OVERLAP_BYTES = 256

_CONTENT_RANGE = re.compile(r"bytes[ =]([0-9]{1,19})-([0-9]{1,19})/([0-9]{1,19}|\*)", re.I)
_SENDABLE = re.compile("[ -~]+")


class FileVersion(Struct, frozen=True, kw_only=True):
    """What a server has said of one version of a file."""

    etag: str | None = None
    last_modified: str | None = None
    length: int | None = None
    is_encoded: bool = False
    content_type: str | None = None
    disposition: str = ""
    source: str = ""  # a hash of the URL that said so, after any redirect. Format 2 has none

    @classmethod
    def of(cls, headers: Headers) -> Self:
        """From the head of a response that has the whole file."""
        is_encoded = _is_encoded(headers)
        return cls(
            etag=_validator(headers, "etag"),
            last_modified=_validator(headers, "last-modified"),
            length=None if is_encoded else _body_length(headers),
            is_encoded=is_encoded,
            content_type=headers.get("content-type"),
            disposition=headers.get("content-disposition", ""),
        )

    @property
    def validator(self) -> str | None:
        """The value for `If-Range`. Without one, the file cannot be resumed."""
        if self.is_encoded:  # a range counts encoded bytes, and decoded ones are what is kept
            return None
        return self.etag if self.etag and not self.etag.startswith("W/") else self.last_modified

    @property
    def conditions(self) -> dict[str, str]:
        """The headers that make the server answer 304 if this is still its version."""
        if self.etag:
            return {"If-None-Match": self.etag}
        return {"If-Modified-Since": self.last_modified} if self.last_modified else {}


def overlap(size: int) -> int:
    """How many of a part's last bytes are requested again, and compared.

    That detects a server whose range does not start where it says.
    """
    return min(size // 16 + 1, size, MAX_OVERLAP_BYTES)


def is_partial(status: int, headers: Headers, *, is_resumed: bool) -> bool:
    """Whether the body is a range of the file. Some servers and proxies send one with a 200."""
    if status not in WHOLE or "content-range" not in headers:
        return status == PARTIAL
    if not (found := _CONTENT_RANGE.fullmatch(headers["content-range"].strip())):
        return is_resumed
    length = None if found[3] == "*" else int(found[3])
    if length is not None and _body_length(headers) == length:
        return False
    return int(found[1]) > 0 or int(found[2]) + 1 < (length or 0)


def check_not_a_tail(kept: FileVersion, sent: FileVersion, start: int) -> None:
    """Raise `FetchError` if what claims to be the whole file is just as long as its rest."""
    if start and kept.length and sent.length == kept.length - start:
        raise bad_range("the rest of the file came as if it were the whole")


def range_of(headers: Headers) -> tuple[int, int, int | None]:
    """Of a 206: where its bytes start and stop, and the file's length if the server knows it."""
    text = headers.get("content-range", "")
    found = _CONTENT_RANGE.fullmatch(text.strip())
    if not found or _is_encoded(headers):
        raise bad_range(f"cannot use the range {text[:100]!r}")
    start, stop = int(found[1]), int(found[2]) + 1
    length = None if found[3] == "*" else int(found[3])
    is_possible = start < stop and (length is None or stop <= length)
    if not is_possible or _body_length(headers) not in (None, stop - start):
        raise bad_range(f"the response does not fit its Content-Range, {text!r}")
    return start, stop, length


def continued(kept: FileVersion, headers: Headers, length: int | None) -> FileVersion:
    """The kept version, with its length. Raises `FetchError` if the 206 is of another version."""
    sent = FileVersion.of(headers)
    pairs = [
        (kept.etag, sent.etag),
        (kept.last_modified, sent.last_modified),
        (kept.length, length),
    ]
    if any(None not in pair and pair[0] != pair[1] for pair in pairs):
        raise bad_range("the file changed while it was being downloaded")
    if not (length or kept.length):
        raise bad_range("the server sent a part of the file, and not its length")
    return replace(kept, length=length or kept.length)


def bad_range(detail: str) -> FetchError:
    """The fault after which a download starts over."""
    return FetchError(Fault.BAD_RANGE, detail)


def _is_encoded(headers: Headers) -> bool:
    return bool(decoders_for(headers.get("content-encoding", "")))


def _body_length(headers: Headers) -> int | None:
    return None if "transfer-encoding" in headers else declared_length(headers)


def _validator(headers: Headers, name: str) -> str | None:
    value = headers.get(name, "")
    return value if _SENDABLE.fullmatch(value) else None
