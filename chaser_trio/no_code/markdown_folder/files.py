"""Making a folder's files agree with its manifest. All of it blocks.

A file is replaced or removed only if it still holds what was written to it. Its digest is committed
before it is written, so a kill cannot leave one of our files looking like someone else's.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from xxhash import xxh3_128_hexdigest

from chaser_trio.downloads.names import alternatives, folded
from chaser_trio.no_code.markdown_folder.layout import file_text, path_for
from chaser_trio.no_code.markdown_folder.manifest import NAME, Manifest

_BATCH = 200  # files for each commit
_MAX_HOPS = 20


class MarkdownFiles:
    """With `one_site`, the first host that the folder gets needs no folder of its own."""

    def __init__(self, folder: Path, manifest: Manifest, *, one_site: bool) -> None:
        self._folder, self._manifest, self._db = folder, manifest, manifest.db
        self._one_site = one_site
        self._copies: dict[str, str] = {}
        self.edited: list[str] = []
        """The files that were left alone, since someone has changed them."""

    def write_all(self) -> None:
        """Remove the files of copies and of pages that are gone, and update the others."""
        self._copies = self._manifest.copies()
        wanted = {key for (key,) in self._db.execute("SELECT key FROM pages")} - self._copies.keys()
        files = self._db.execute("SELECT key, path, digest, next FROM files")
        for key, path, *digests in [row for row in files if row[0] not in wanted]:
            if self._is_ours(path, digests):
                self._remove(path)
            else:
                self.edited.append(path)
            self._db.execute("DELETE FROM files WHERE key = ?", [key])
        self.write(sorted(wanted))

    def write(self, keys: Sequence[str]) -> None:
        """Write the files of these pages, unless they are as they should be."""
        with self._db:
            for key in keys:
                if not self._own_path(key):
                    self._name(key)
        path_of = lru_cache(maxsize=100_000)(self._path_of)
        select = (
            "SELECT url, title, markdown, path, digest, next "
            "FROM pages JOIN files USING (key) WHERE key = ?"
        )
        for start in range(0, len(keys), _BATCH):
            due = []
            with self._db as db:
                for key in keys[start : start + _BATCH]:
                    url, title, markdown, path, *digests = db.execute(select, [key]).fetchone()
                    content = file_text(url, title, markdown, path, path_of).encode()
                    found, wanted = self._digest_of(path), xxh3_128_hexdigest(content)
                    if found == wanted:
                        continue
                    if found and found not in digests:
                        self.edited.append(path)
                        continue
                    update = "UPDATE files SET digest = ?, next = ? WHERE key = ?"
                    db.execute(update, (found, wanted, key))
                    due.append((path, content))
            for path, content in due:
                self._replace(path, content)

    def _name(self, key: str) -> None:
        (url,) = self._db.execute("SELECT url FROM pages WHERE key = ?", [key]).fetchone()
        home = self._manifest.meta("home", urlsplit(url).netloc if self._one_site else "")
        wanted = path_for(url, home)
        if self._is_blocked(wanted):
            wanted = PurePosixPath(wanted.name)
        for path in alternatives(wanted, key):
            insert = "INSERT OR IGNORE INTO files (key, path, folded) VALUES (?, ?, ?)"
            is_free = not os.path.lexists(self._folder / path)
            if is_free and self._db.execute(insert, (key, str(path), folded(path))).rowcount:
                return

    def _own_path(self, key: str) -> str | None:
        row = self._db.execute("SELECT path FROM files WHERE key = ?", [key]).fetchone()
        return str(row[0]) if row else None

    def _path_of(self, key: str) -> str | None:
        for _ in range(_MAX_HOPS):
            if path := self._own_path(self._copies.get(key, key)):
                return path
            select = "SELECT target FROM redirects WHERE key = ?"
            if not (row := self._db.execute(select, [key]).fetchone()):
                break
            (key,) = row
        return None

    def _is_blocked(self, path: PurePosixPath) -> bool:
        """Whether the way to it leads out of the folder, or through a link or a file."""
        folders = [self._folder / each for each in path.parents[:-1]]
        leaves = path.is_absolute() or ".." in path.parts
        return leaves or any(x.is_symlink() or (x.exists() and not x.is_dir()) for x in folders)

    def _digest_of(self, path: str) -> str | None:
        """None if nothing is there to lose. A power cut may leave a new file empty."""
        file = self._folder / path
        if self._is_blocked(PurePosixPath(path)) or file.is_symlink() or file.is_dir():
            return "no file"
        content = file.read_bytes() if file.exists() else b""
        return xxh3_128_hexdigest(content) if content else None

    def _is_ours(self, path: str, digests: Sequence[str | None]) -> bool:
        return self._digest_of(path) in (None, *digests)

    def _replace(self, path: str, content: bytes) -> None:
        file, draft = self._folder / path, self._folder / f"{NAME}-draft"
        file.parent.mkdir(parents=True, exist_ok=True)
        draft.unlink(missing_ok=True)
        draft.write_bytes(content)
        draft.replace(file)

    def _remove(self, path: str) -> None:
        (self._folder / path).unlink(missing_ok=True)
        with suppress(OSError):  # at the first that is not empty
            for parent in PurePosixPath(path).parents[:-1]:
                (self._folder / parent).rmdir()
