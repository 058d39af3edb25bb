"""Which page links to which, and how each URL answered: the memory of `chaser check`.

It is a SQLite file beside the state, or a temporary one. All rows about a page are replaced when
that page comes again, so a resume has nothing to undo.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple, NotRequired, Self, TypedDict
from urllib.parse import unquote

from chaser_trio.errors import OutputError
from chaser_trio.pipeline.stage import Resume, Store
from chaser_trio.runtime import off_loop
from chaser_trio.urls import canonical

_ROWS_PER_WRITE = 5_000

_FRESH_TABLES = """
DROP TABLE IF EXISTS answers; DROP TABLE IF EXISTS links; DROP TABLE IF EXISTS anchors;
CREATE TABLE answers (
    key TEXT PRIMARY KEY, url TEXT, status INTEGER,
    reason TEXT,  -- null unless it is broken
    page TEXT  -- the key of the page in which its fragments are looked up
) WITHOUT ROWID;
CREATE TABLE links (source TEXT, target TEXT, fragment TEXT, text TEXT);
CREATE INDEX sources ON links (source);
CREATE TABLE anchors (  -- each HTML page has the anchor ''
    page TEXT, name TEXT, PRIMARY KEY (page, name)
) WITHOUT ROWID;
"""
_BROKEN = """
SELECT iif(reason IS NULL, url || '#' || fragment, url) AS shown, status,
    coalesce(reason, 'missing anchor'), source, text, min(links.rowid)
FROM links JOIN answers ON key = target
WHERE reason IS NOT NULL OR (
    fragment != ''
    AND NOT EXISTS (SELECT 1 FROM anchors WHERE page = answers.page AND name = unquote(fragment))
    AND EXISTS (SELECT 1 FROM anchors WHERE page = answers.page AND name = '')
)
GROUP BY shown, source ORDER BY shown, source
"""
_COUNTS = f"""
SELECT count(key), count(*) - count(key), (SELECT count(DISTINCT shown) FROM ({_BROKEN}))
FROM (SELECT DISTINCT target FROM links) LEFT JOIN answers ON key = target
"""


class CheckedUrl(TypedDict):
    """How one URL answered, and what its page holds."""

    url: str
    landed: str  # after any redirects
    status: int | None
    reason: NotRequired[str]  # why it is broken
    is_start: NotRequired[bool]
    ignores_fragment: NotRequired[bool]
    anchors: NotRequired[list[str]]  # of an HTML page
    links: NotRequired[list[list[str]]]  # of a page of the site: URL, fragment and text


class BrokenLink(TypedDict):
    """A broken URL, and one page that links to it. The start URL's `source` is empty."""

    url: str
    status: int | None
    reason: str
    source: str
    text: str


class Broken(NamedTuple):
    """A broken URL, and all pages that link to it."""

    url: str
    status: int | None
    reason: str
    sources: Iterator[tuple[str, str]]  # each page and its link's text; good until the next group


class Counts(NamedTuple):
    """Distinct URLs. An unchecked one was skipped, is pending, or gave no clear answer."""

    checked: int
    unchecked: int
    broken: int


class LinkTable(Store):
    """Takes the items of a `LinkChecker`. It can be read until its `with` block ends."""

    def __init__(self) -> None:
        self._place = "the table of links"
        self._waiting: list[CheckedUrl] = []
        self._waiting_rows = self._checkpoints = 0

    def __enter__(self) -> Self:
        self._db = _connect("")
        self._db.executescript(_FRESH_TABLES)
        return self

    def __exit__(self, *error: object) -> None:
        self._db.close()

    def rows(self) -> Iterator[BrokenLink]:
        """A row for each broken URL and each page that holds it."""
        with self._translated():
            for url, status, reason, source, text, _ in self._db.execute(_BROKEN):
                yield BrokenLink(url=url, status=status, reason=reason, source=source, text=text)

    def broken(self) -> Iterator[Broken]:
        """`rows`, grouped by URL."""
        for group, rows in groupby(self.rows(), itemgetter("url", "status", "reason")):
            url, status, reason = group
            yield Broken(url, status, reason, map(itemgetter("source", "text"), rows))

    def counts(self) -> Counts:
        """How many URLs were checked, left unchecked, and found broken."""
        with self._translated():
            return Counts(*self._db.execute(_COUNTS).fetchone())

    async def restore(self, resume: Resume) -> None:
        """Open the table beside the state, and refuse one that is older than the state."""
        if resume.durable and not resume.state_path:
            raise OutputError("a link check keeps its state in a file, and cannot use Redis")
        with self._translated():
            await off_loop(self._restore, resume)

    async def process(self, item: CheckedUrl) -> CheckedUrl:
        """Buffer the item, and write the buffer once it is full."""
        self._waiting.append(item)
        self._waiting_rows += 1 + len(item.get("links", ())) + len(item.get("anchors", ()))
        if self._waiting_rows >= _ROWS_PER_WRITE:
            with self._translated():
                await off_loop(self._write)
        return item

    async def checkpoint(self) -> int:
        """Commit, and return the number of commits so far."""
        with self._translated():
            await off_loop(self._commit)
        return self._checkpoints

    def _restore(self, resume: Resume) -> None:
        if path := resume.state_path:
            links = path.with_name(f"{path.name}-links")
            self._place = str(links)
            links.touch(0o600)
            self._db.close()
            self._db = _connect(self._place)
        self._checkpoints = resume.state or 0
        if not self._checkpoints:
            self._db.executescript(_FRESH_TABLES)
        elif self._db.execute("PRAGMA user_version").fetchone()[0] < self._checkpoints:
            raise OutputError(f"{self._place} is missing or older than its state: start a new one")

    def _write(self) -> None:
        items, self._waiting, self._waiting_rows = self._waiting, [], 0
        for item in items:
            self._put_answer(item)
            if "anchors" in item:
                self._put_page(item["landed"], item["anchors"], item.get("links", []))

    def _put_answer(self, item: CheckedUrl) -> None:
        url, landed, status = item["url"], item["landed"], item["status"]
        page, reason = canonical(landed), item.get("reason")
        rows = [(canonical(url), url, status, reason, None if "ignores_fragment" in item else page)]
        if not reason:  # the page where a redirect lands is not fetched again
            rows.insert(0, (page, landed, status, None, page))
        self._db.executemany("REPLACE INTO answers VALUES (?, ?, ?, ?, ?)", rows)
        if "is_start" in item:
            self._db.execute("INSERT INTO links VALUES ('', ?, '', '')", [canonical(url)])

    def _put_page(self, url: str, anchors: list[str], links: list[list[str]]) -> None:
        db, page = self._db, canonical(url)
        db.execute("DELETE FROM anchors WHERE page = ?", [page])
        db.executemany("INSERT INTO anchors VALUES (?, ?)", [(page, n) for n in {"", *anchors}])
        db.execute("DELETE FROM links WHERE source = ?", [url])
        rows = [(url, canonical(target), fragment, text) for target, fragment, text in links]
        db.executemany("INSERT INTO links VALUES (?, ?, ?, ?)", rows)

    def _commit(self) -> None:
        self._write()
        self._checkpoints += 1
        self._db.execute(f"PRAGMA user_version = {self._checkpoints}")
        self._db.commit()

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise OutputError(f"cannot use {self._place}: {error}") from error


def _connect(path: str) -> sqlite3.Connection:
    db = sqlite3.connect(path, check_same_thread=False)
    db.executescript("PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON")  # as for the state
    db.create_function("unquote", 1, unquote, deterministic=True)
    return db
