"""The cache on disk: a folder for each request, and in it a file for each variant of the reply.

A file is written aside and renamed into place, so other processes see all of it or none. It starts
with a checksum, which spares an fsync: whatever a power cut damages is a miss. All methods block.
"""

import json
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import attrs
from xxhash import xxh3_64_hexdigest

from chaser_trio.errors import StateError
from chaser_trio.headers import Headers
from chaser_trio.net.cache.keys import Key
from chaser_trio.net.transport import HttpResponse
from chaser_trio.policy.cookies import Cookie

FORMAT = 1

_ABANDONED_SECONDS = 3600


@attrs.frozen(kw_only=True)
class Entry:
    reply: HttpResponse
    stored_at: float
    crawl: str  # the one that stored it
    truncated: bool
    vary: str | None  # a digest of the request fields in `Vary`; None if RFC 9111 was not asked


class CacheFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._marker = folder / "chaser-cache-format"
        self._entries = folder / "entries"
        self._drafts = self._entries / "drafts"

    def open(self, *, read_only: bool) -> None:
        with self._naming_errors():
            if self._marker.exists():
                self._check_format()
            elif read_only:
                raise StateError(f"{self._folder} holds no cache: fill it in the mode replay first")
            if not read_only:
                for folder in (self._folder, self._entries, self._drafts):
                    folder.mkdir(0o700, parents=True, exist_ok=True)
                self._replace(self._marker, b"%d\n" % FORMAT)
                self._clear_abandoned_drafts()

    def read(self, key: Key) -> tuple[Entry | None, bool]:
        """The variant for the key's cookies and True, or else the newest for others and False."""
        folder = self._folder_of(key)
        if entry := _load(folder / key.variant):
            return entry, True
        with suppress(OSError):
            others = [path for path in folder.iterdir() if path.name.startswith(key.fields)]
            if others:
                return _load(max(others, key=lambda path: path.stat().st_mtime_ns)), False
        return None, False

    def write(self, key: Key, entry: Entry) -> None:
        folder = self._folder_of(key)
        # Another task may forget this key meanwhile, and the entry is then rightly lost.
        with self._naming_errors(), suppress(FileNotFoundError):
            folder.parent.mkdir(0o700, exist_ok=True)
            with suppress(FileExistsError):
                folder.mkdir(0o700)
            content = _encode(entry)
            self._replace(folder / key.variant, xxh3_64_hexdigest(content).encode(), content)

    def forget(self, key: Key) -> None:
        """Remove every variant."""
        shutil.rmtree(self._folder_of(key), ignore_errors=True)

    def _folder_of(self, key: Key) -> Path:
        return self._entries / key.request[:2] / key.request

    def _check_format(self) -> None:
        found = self._marker.read_bytes().strip()[:9]
        if found.isdigit() and int(found) > FORMAT:
            raise StateError(
                f"the cache in {self._folder} has format {int(found)} and this version reads "
                f"{FORMAT}: upgrade chaser-trio or choose another cache_dir"
            )

    def _replace(self, path: Path, *parts: bytes) -> None:
        handle, draft = tempfile.mkstemp(dir=self._drafts)
        try:
            with open(handle, "wb") as file:
                file.writelines(parts)
            os.replace(draft, path)
        except OSError:
            os.unlink(draft)
            raise

    def _clear_abandoned_drafts(self) -> None:
        for draft in self._drafts.iterdir():
            with suppress(FileNotFoundError):
                if draft.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                    draft.unlink()

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
            raise StateError(f"cannot keep the cache in {self._folder}: {cause}") from None


def _encode(entry: Entry) -> bytes:
    """A line of JSON, the body, and the screenshot."""
    head = attrs.asdict(entry, recurse=False)
    reply = head["reply"] = attrs.asdict(entry.reply, recurse=False)
    reply["headers"] = entry.reply.headers.pairs
    reply["cookies"] = [attrs.asdict(cookie) for cookie in entry.reply.cookies]
    reply["body"] = len(entry.reply.body)
    screenshot = reply.pop("screenshot") or b""
    return b"".join([json.dumps(head).encode(), b"\n", entry.reply.body, screenshot])


def _load(path: Path) -> Entry | None:
    try:
        with path.open("rb") as file:
            checksum, content = file.read(16), file.read()
    except OSError:
        return None
    if checksum != xxh3_64_hexdigest(content).encode():
        return None
    line, _, rest = content.partition(b"\n")
    head = json.loads(line)
    reply = head.pop("reply")
    reply |= {
        "headers": Headers(map(tuple, reply["headers"])),
        "cookies": tuple(Cookie(**cookie) for cookie in reply["cookies"]),
        "fetched_json": tuple(map(tuple, reply["fetched_json"])),
        "body": rest[: reply["body"]],
        "screenshot": rest[reply["body"] :] or None,
    }
    return Entry(reply=HttpResponse(**reply), **head)
