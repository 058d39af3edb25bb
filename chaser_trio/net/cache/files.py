"""The cache on disk: a folder for each request, and in it a file for each variant of the response.

A file is written aside and renamed into place, so other processes see all of it or none. It is one
zstd frame with a checksum, which spares an fsync: whatever a power cut damages is a miss. A file of
format 1 has the same content, uncompressed, after a checksum of its own. It is read as it is, so
migrating a folder takes only the one rename that raises its number. All methods block.
"""

import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import attrs
from msgspec import Struct
from xxhash import xxh3_64_hexdigest, xxh3_128_hexdigest

from chaser_trio.errors import StateError
from chaser_trio.headers import Headers
from chaser_trio.net.cache.eviction import SizeLimit, mark_used
from chaser_trio.net.cache.keys import Key
from chaser_trio.net.sockets.descriptors import OutOfDescriptors, is_exhaustion
from chaser_trio.net.transport import HttpResponse
from chaser_trio.policy.cookies import Cookie
from chaser_trio.runtime.zstd import zstd

FORMAT = 3

# Windows refuses to replace or remove a file that is open, or to open one that is being replaced.
BUSY_SECONDS = 5 if sys.platform == "win32" else 0

_ABANDONED_SECONDS = 3600
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"  # RFC 8878, 3.1.1
_PLAIN_FIELDS = (
    *("status", "http_version", "private", "from_cache", "body_dropped"),
    *("url", "interacted", "rendering", "fetched_json", "scroll_cut", "had_errors"),
)

T = TypeVar("T")


class CachedResponse(Struct, frozen=True, kw_only=True):
    """A response, and what the cache must know to use it again."""

    response: HttpResponse
    crawl: str  # the one that stored it
    truncated: bool
    vary: str | None  # a digest of the request fields in `Vary`; None if RFC 9111 was not asked
    user: str = ""


class CacheFiles:
    """One cache folder. `busy_seconds` is how long to wait for a file that another has open."""

    def __init__(
        self, folder: Path, *, max_bytes: int | None = None, busy_seconds: float = BUSY_SECONDS
    ) -> None:
        self._folder, self._busy_seconds = folder, busy_seconds
        self._marker = folder / "chaser-cache-format"
        self._entries = folder / "entries"
        self._drafts = self._entries / "drafts"
        self._limit = SizeLimit(self._entries, max_bytes) if max_bytes else None

    def open(self, *, read_only: bool) -> None:
        """Check the folder's format and, unless `read_only`, make it ready to be written."""
        with self._as_state_error():
            if self._marker.exists():
                self._check_format()
            elif read_only:
                raise StateError(f"{self._folder} holds no cache: fill it in the mode replay first")
            if not read_only:
                for folder in (self._folder, self._entries, self._drafts):
                    folder.mkdir(0o700, parents=True, exist_ok=True)
                self._replace(self._marker, b"%d\n" % FORMAT)
                self._clear_abandoned_drafts()
                self.enforce_limit()

    def enforce_limit(self) -> None:
        """Shrink the folder to `max_bytes`, whoever has filled it."""
        if self._limit:
            self._limit.enforce()

    def read(self, key: Key) -> tuple[CachedResponse | None, bool]:
        """The entry for a key, and whether it was stored with the same cookie names.

        If none was, it is the newest that was stored with other cookies.
        """
        folder = self._folder_of(key)
        if entry := self._load(folder / key.variant):
            return entry, True
        with _miss_if_unreadable():
            others = [path for path in folder.iterdir() if path.name.startswith(key.fields)]
            if others:
                return self._load(max(others, key=lambda path: path.stat().st_mtime_ns)), False
        return None, False

    def write(self, key: Key, entry: CachedResponse) -> None:
        """Store a variant, in place of any earlier one."""
        self._write(self._folder_of(key) / key.variant, _encode(entry))

    def read_derived(self, url: str, source: bytes) -> bytes | None:
        """What was made of a URL's body, if that had the digest `source`."""
        content = self._read(self._derived_path(url))
        return content[len(source) :] if content and content.startswith(source) else None

    def write_derived(self, url: str, source: bytes, content: bytes) -> None:
        """Store what took long to make. It is evicted as a response is."""
        self._write(self._derived_path(url), source + content)

    def forget(self, key: Key) -> None:
        """Remove every variant."""
        with suppress(OSError):
            self._when_free(lambda: shutil.rmtree(self._folder_of(key)))

    def _write(self, path: Path, content: bytes) -> None:
        folder = path.parent
        # Another task may forget this key meanwhile, and the entry is then rightly lost.
        with self._as_state_error(), suppress(FileNotFoundError):
            folder.parent.mkdir(0o700, exist_ok=True)
            with suppress(FileExistsError):
                folder.mkdir(0o700)
            stored = _compressed(content)
            replaced = path.stat().st_size if self._limit and path.exists() else 0
            self._replace(path, stored)
            mark_used(path)
            if self._limit:
                self._limit.add(len(stored) - replaced)

    def _folder_of(self, key: Key) -> Path:
        return self._entries / key.request[:2] / key.request

    def _derived_path(self, url: str) -> Path:
        name = xxh3_128_hexdigest(url.encode())
        return self._entries / name[:2] / f"{name}-derived" / "content"

    def _load(self, path: Path) -> CachedResponse | None:
        return _decode(content) if (content := self._read(path)) else None

    def _read(self, path: Path) -> bytes | None:
        with _miss_if_unreadable():
            if content := _content_of(self._when_free(path.read_bytes)):
                mark_used(path)
                return content
        return None

    def _when_free(self, operation: Callable[[], T]) -> T:
        """Try until the file is not busy. Readers and writers hold one only for a moment."""
        deadline = time.monotonic() + self._busy_seconds
        while time.monotonic() < deadline:
            with suppress(PermissionError):
                return operation()
            time.sleep(0.01)
        return operation()

    def _check_format(self) -> None:
        found = self._when_free(self._marker.read_bytes).strip()[:9]
        if found.isdigit() and int(found) > FORMAT:
            raise StateError(
                f"the cache in {self._folder} has format {int(found)} and this version reads "
                f"{FORMAT}: upgrade chaser-trio or choose another cache_dir"
            )

    def _replace(self, path: Path, content: bytes) -> None:
        handle, draft = tempfile.mkstemp(dir=self._drafts)
        try:
            with open(handle, "wb") as file:
                file.write(content)
            self._when_free(lambda: os.replace(draft, path))
        except OSError:
            os.unlink(draft)
            raise

    def _clear_abandoned_drafts(self) -> None:
        for draft in self._drafts.iterdir():
            with suppress(FileNotFoundError, PermissionError):
                if draft.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                    draft.unlink()

    @contextmanager
    def _as_state_error(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
            raise StateError(f"cannot keep the cache in {self._folder}: {cause}") from None


def _encode(entry: CachedResponse) -> bytes:
    """A line of JSON, the body, and the screenshot."""
    response = entry.response
    fields = {name: getattr(response, name) for name in _PLAIN_FIELDS} | {
        "headers": response.headers.pairs,
        "cookies": [attrs.asdict(cookie) for cookie in response.cookies],
        "body": len(response.body),
        "unchanged_since": response.unchanged_since,
    }
    head = {
        "reply": fields,  # its name in format 1
        "stored_at": response.fetched_at,
        "crawl": entry.crawl,
        "truncated": entry.truncated,
        "vary": entry.vary,
        "user": entry.user,
    }
    return b"".join([json.dumps(head).encode(), b"\n", response.body, response.screenshot or b""])


def _compressed(content: bytes) -> bytes:
    return zstd.compress(content, options={zstd.CompressionParameter.checksum_flag: 1})


def _content_of(stored: bytes) -> bytes | None:
    """What a file of either format holds, or None if it is damaged."""
    if stored.startswith(_ZSTD_MAGIC):
        with suppress(zstd.ZstdError):
            return zstd.decompress(stored)
    checksum, content = stored[:16], stored[16:]
    return content if checksum == xxh3_64_hexdigest(content).encode() else None


def _decode(content: bytes) -> CachedResponse:
    line, _, rest = content.partition(b"\n")
    head = json.loads(line)
    fields = head.pop("reply")
    fields |= {
        "headers": Headers(map(tuple, fields["headers"])),
        "cookies": tuple(Cookie(**cookie) for cookie in fields["cookies"]),
        "fetched_json": tuple(map(tuple, fields["fetched_json"])),
        "fetched_at": head.pop("stored_at"),
        "body": rest[: fields["body"]],
        "screenshot": rest[fields["body"] :] or None,
    }
    return CachedResponse(response=HttpResponse(**fields), **head)


@contextmanager
def _miss_if_unreadable() -> Iterator[None]:
    """What cannot be read is a miss, unless that is for want of a descriptor."""
    try:
        yield
    except OSError as error:
        if is_exhaustion(error):
            raise OutOfDescriptors from None
