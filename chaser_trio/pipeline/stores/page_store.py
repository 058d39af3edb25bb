"""Raw pages as files in a folder, with an index back to their URLs.

Pages are numbered in the order they are written and a checkpoint holds the count, so a resume
knows which files came after it.
"""

import mimetypes
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from chaser_trio.pipeline.stage import Resume
from chaser_trio.pipeline.stores.append_file import AppendFile
from chaser_trio.pipeline.stores.buffered import IfExists, Output, must_overwrite
from chaser_trio.pipeline.stores.encoding import item_json
from chaser_trio.pipeline.stores.file_store import FileStore
from chaser_trio.pipeline.stores.parts import FileParts, part_path
from chaser_trio.pipeline.stores.position import Position, matching_size
from chaser_trio.runtime.disk import make_folder, sync_folder
from chaser_trio.runtime.tasks import plain_or_async

if TYPE_CHECKING:
    from chaser_trio.response import Response

PAGES_PER_FOLDER = 1000

_INDEX = "index.jsonl"
_PAGE_NAME = re.compile(r"([0-9]{9})-[a-z0-9-]*\.\w+")
_SUBFOLDER_NAME = re.compile(r"[0-9]{6}")
# A server picks the type, so only suffixes that a desktop would not run are given out.
_SUFFIXES = re.compile(r"\.(html|xhtml|xml|json|txt|css|csv|md|pdf|png|jpg|gif|webp|avif|svg)")


class StoredPage:
    """What is kept of a response. The response itself would hold its whole parsed tree."""

    def __init__(self, response: "Response") -> None:
        self.url = response.url
        self.status = response.status
        self.headers = response.headers
        self.body = response.body
        self.mime_type = response.mime_type
        self.method = response.request.method
        self.fetched_at = response.fetched_at


class ResponseStore(FileStore[StoredPage]):
    """A store of whole pages. Items pass through it."""

    wants_responses = True

    @plain_or_async
    async def begin_page(self, key: str, response: "Response | None") -> None:
        """Buffer the page, if it has a body."""
        if response is not None and not response.body_dropped:
            self._hold(StoredPage(response), len(response.url) + len(response.body))
            await self._write_if_full()


class PageStore(ResponseStore):
    """Saves each page's body under `folder/pages`, and a line in `folder/index.jsonl`.

    It saves the pages that reach their callback, and no items. A line of the index has `url`,
    `file`, `status`, `content_type` and `bytes`. Files are named like
    `pages/000000/000000001-books-example-catalogue.html`, with 1,000 to a folder. A type that is
    not a common document or image gets the suffix `.bin`.

    If the output has data that this crawl did not write, `if_exists` says whether to append to it,
    overwrite it or refuse it.
    """

    def __init__(self, folder: str | os.PathLike[str], *, if_exists: IfExists = "append") -> None:
        super().__init__(folder, if_exists=if_exists)

    def _new_output(self, resume: Resume) -> "_PageOutput":
        return _PageOutput(self.path, resume)

    def _parts(self, crawl_id: str) -> FileParts:
        return FileParts(self.path / _INDEX, self._new_output)

    def holds(self, resume: Resume) -> int:
        """A folder is known by its index."""
        return matching_size(self.path / _INDEX, resume.state)


class _PageOutput(Output[StoredPage]):
    def __init__(self, folder: Path, resume: Resume) -> None:
        self._folder = folder
        self._pages = part_path(folder / "pages", resume.worker)
        self._durable = resume.durable
        index = part_path(folder / _INDEX, resume.worker)
        self._index = AppendFile(index, durable=resume.durable, newline=b"\n")
        self._was_missing = not folder.exists() and resume.worker is None
        self._old_pages: list[Path] = []

    @property
    def keeps_old_data(self) -> bool:
        return self._index.keeps_old_data or bool(self._old_pages)

    def restore(self, resume: Resume, if_exists: IfExists) -> None:
        self._index.open()
        kept = resume.state["pages"] if resume.state else 0
        later = dict(self._files_after(kept))
        if is_new := self._index.is_new_to(resume):
            holds_data = bool(later or self._index.size)
            undo = holds_data and must_overwrite(self._folder, resume, if_exists)
        else:
            undo = not resume.closed
        self._index.prepare(resume, if_exists)
        if undo and is_new:
            self._old_pages = list(later)
        elif undo:
            self._remove(list(later))
        self._count: int = kept if undo else max(later.values(), default=kept)

    def write(self, records: list[StoredPage]) -> None:
        if self.keeps_old_data:
            self._give_way(b"".join(page.body for page in records))
        before = self._count
        try:
            paths = [self._save(page) for page in records]
            self._sync_names(paths)
            self._index.write([self._entry(*pair) for pair in zip(records, paths, strict=True)])
        except OSError:  # leave no file that is cut short, or missing from the index
            with suppress(OSError):
                self._remove([path for path, _ in self._files_after(before)])
            raise

    def checkpoint(self) -> Position:
        return self._index.checkpoint() | {"pages": self._count}

    def succeeded(self) -> None:
        self._give_way()
        self._index.succeeded()

    def close(self) -> None:
        self._index.close()
        if self._was_missing:
            with suppress(OSError):  # unless it is empty
                self._folder.rmdir()

    def _give_way(self, new_data: bytes = b"") -> None:
        """The index goes first, for a resume then removes the pages that it no longer lists."""
        self._index.give_way(new_data)
        if not self._old_pages:
            return
        self._remove(self._old_pages)
        for folder in (*{path.parent for path in self._old_pages}, self._pages):
            with suppress(OSError):  # unless it is empty
                folder.rmdir()
        self._old_pages = []

    def _save(self, page: StoredPage) -> Path:
        self._count += 1
        subfolder = self._pages / f"{self._count // PAGES_PER_FOLDER:06}"
        make_folder(subfolder, durable=self._durable)
        path = subfolder / f"{self._count:09}-{_safe_name(page)}"
        with path.open("wb") as file:
            file.write(page.body)
            if self._durable:
                file.flush()
                os.fsync(file.fileno())  # on macOS, syncing the index empties the drive's cache
        return path

    def _entry(self, page: StoredPage, path: Path) -> bytes:
        entry = {
            "url": page.url,
            "file": path.relative_to(self._folder).as_posix(),
            "status": page.status,
            "content_type": page.headers.get("content-type"),
            "bytes": len(page.body),
        }
        return item_json(entry) + b"\n"

    def _files_after(self, count: int) -> Iterator[tuple[Path, int]]:
        for subfolder in self._pages.glob("*"):
            if (
                _SUBFOLDER_NAME.fullmatch(subfolder.name)
                and int(subfolder.name) >= count // PAGES_PER_FOLDER
            ):
                for path in subfolder.iterdir():
                    if (name := _PAGE_NAME.fullmatch(path.name)) and int(name[1]) > count:
                        yield path, int(name[1])

    def _remove(self, paths: list[Path]) -> None:
        for path in paths:
            path.unlink(missing_ok=True)
        self._sync_names(paths)

    def _sync_names(self, paths: list[Path]) -> None:
        if self._durable:
            for subfolder in {path.parent for path in paths}:
                sync_folder(subfolder)


def _safe_name(page: StoredPage) -> str:
    words = re.findall(r"[a-z0-9]+", page.url.partition("://")[2].lower())
    suffix = ".xml" if page.mime_type.endswith("xml") else ".bin"
    guesses = mimetypes.guess_all_extensions(page.mime_type)
    return "-".join(words)[:80] + next(filter(_SUFFIXES.fullmatch, guesses), suffix)
