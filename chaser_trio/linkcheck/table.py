"""Which page links to which, and how each URL answered: the memory of `chaser check`.

It is a SQLite file beside the state, or a temporary one. All rows about a page are replaced when
that page comes again, so a resume has nothing to undo.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple, NotRequired, Self, TypedDict
from urllib.parse import unquote

from chaser_trio import reasons
from chaser_trio.errors import OutputError
from chaser_trio.pipeline.stage import Resume, Store
from chaser_trio.runtime.tasks import off_loop
from chaser_trio.urls import canonical

# Reasons for which a URL is left alone at the user's wish, and so does not count as unchecked.
_LEFT_ALONE = f"'{reasons.PATTERN}', '{reasons.LOGOUT}', '{reasons.ACTION}'"

_ROWS_PER_WRITE = 5_000

_FRESH_TABLES = """
DROP TABLE IF EXISTS answers; DROP TABLE IF EXISTS links; DROP TABLE IF EXISTS anchors;
DROP TABLE IF EXISTS unanswered; DROP TABLE IF EXISTS redirects;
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
# A file that 1.0.0 began lacks these, and gets them when it is resumed.
_ADDED_TABLES = """
CREATE TABLE IF NOT EXISTS unanswered (key TEXT PRIMARY KEY, url TEXT, reason TEXT) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS redirects (
    key TEXT PRIMARY KEY,
    moved_to TEXT,  -- where its permanent redirects lead
    page TEXT, anchor TEXT  -- the key of the page where it lands, and the anchor that it names
) WITHOUT ROWID;
"""
_LACKS_ANCHOR = """(
    {name} != ''
    AND NOT EXISTS (SELECT 1 FROM anchors WHERE page = {page} AND name = unquote({name}))
    AND EXISTS (SELECT 1 FROM anchors WHERE page = {page} AND name = '')
)"""
_BY_URL_AND_PAGE = "GROUP BY shown, source ORDER BY shown, source"
_BROKEN = f"""
SELECT iif(reason IS NULL AND anchor IS NULL, url || '#' || fragment, url) AS shown, status,
    coalesce(reason, 'redirects to missing anchor #' || anchor, 'missing anchor'),
    source, text, min(links.rowid)
FROM links JOIN answers ON answers.key = target LEFT JOIN redirects ON redirects.key = target
WHERE reason IS NOT NULL
    OR {_LACKS_ANCHOR.format(page="answers.page", name="fragment")}
    OR {_LACKS_ANCHOR.format(page="redirects.page", name="anchor")}
{_BY_URL_AND_PAGE}
"""
_UNANSWERED = (
    "links LEFT JOIN unanswered ON key = target WHERE target NOT IN (SELECT key FROM answers)"
)
_UNCHECKED = f"""
SELECT coalesce(url, target) AS shown, NULL, 'not checked: ' || coalesce(reason, 'not reached'),
    source, text, min(links.rowid)
FROM {_UNANSWERED} AND coalesce(reason, '') NOT IN ({_LEFT_ALONE}, '{reasons.SCOPE}')
{_BY_URL_AND_PAGE}
"""
_MOVED = f"""
SELECT url AS shown, status, 'moved to ' || moved_to, source, text, min(links.rowid)
FROM links JOIN answers ON answers.key = target JOIN redirects ON redirects.key = target
WHERE moved_to IS NOT NULL AND reason IS NULL AND source != ''
{_BY_URL_AND_PAGE}
"""
_COUNTS = f"""
SELECT (SELECT count(*) FROM answers WHERE key IN (SELECT target FROM links)),
    (SELECT count(DISTINCT shown) FROM ({_UNCHECKED})),
    (SELECT count(DISTINCT shown) FROM ({_BROKEN}))
"""
_COUNT_DENIED = f"""
SELECT count(DISTINCT target) FROM {_UNANSWERED} AND reason IN ({_LEFT_ALONE})
"""


class CheckedUrl(TypedDict):
    """How one URL answered, and what its page holds."""

    url: str
    landed: str  # after any redirects
    status: int | None
    reason: NotRequired[str]  # why it is broken
    unchecked: NotRequired[str]  # why nothing can be said of it
    is_start: NotRequired[bool]
    moved_to: NotRequired[str]
    led_to_anchor: NotRequired[str]  # a redirect's own, which takes the place of a link's
    anchors: NotRequired[list[str]]  # of an HTML page
    links: NotRequired[list[list[str]]]  # of a page of the site: URL, fragment and text
    faulty: NotRequired[list[list[str]]]  # its links that are no URLs: as written, fault and text
    refused: NotRequired[dict[str, str]]  # those of its links that may not be requested, and why


class BrokenLink(TypedDict):
    """A URL that is reported, and one page that links to it. The start URL's `source` is empty."""

    url: str
    status: int | None
    reason: str
    source: str
    text: str


class Finding(NamedTuple):
    """A URL that is reported, and all pages that link to it."""

    url: str
    status: int | None
    reason: str
    sources: Iterator[tuple[str, str]]  # each page and its link's text; good until the next group


class LinkCounts(NamedTuple):
    """Distinct URLs. An unchecked one was skipped, is pending, or gave no clear answer."""

    checked: int
    unchecked: int
    broken: int


def grouped(rows: Iterable[BrokenLink]) -> Iterator[Finding]:
    """Rows that are in the order of their URLs, as one finding for each."""
    for (url, status, reason), alike in groupby(rows, itemgetter("url", "status", "reason")):
        yield Finding(url, status, reason, map(itemgetter("source", "text"), alike))


class LinkTable(Store):
    """Takes the items of a `LinkChecker`. It can be read until its `with` block ends."""

    _spans_passes = False

    keeps_own_state = True  # `restore` refuses Redis, in words that fit a check

    def __init__(self) -> None:
        self._name = "the table of links"
        self._buffer: list[CheckedUrl] = []
        self._buffered_rows = self._checkpoints = 0

    def __enter__(self) -> Self:
        self._db = _connect("")
        self._db.executescript(_FRESH_TABLES + _ADDED_TABLES)
        return self

    def __exit__(self, *error: object) -> None:
        self._db.close()

    def rows(self) -> Iterator[BrokenLink]:
        """A row for each broken URL and each page that holds it."""
        return self._rows(_BROKEN)

    def unchecked(self) -> Iterator[BrokenLink]:
        """The same for the URLs that gave no clear answer, or were not asked."""
        return self._rows(_UNCHECKED)

    def moved(self) -> Iterator[BrokenLink]:
        """The same for the URLs that work by way of a permanent redirect."""
        return self._rows(_MOVED)

    def counts(self) -> LinkCounts:
        """How many URLs were checked, left unchecked, and found broken."""
        with self._translated():
            return LinkCounts(*self._db.execute(_COUNTS).fetchone())

    def count_denied(self) -> int:
        """How many URLs the user kept the check away from."""
        with self._translated():
            return int(self._db.execute(_COUNT_DENIED).fetchone()[0])

    async def restore(self, resume: Resume) -> None:
        """Open the table beside the state, and refuse one that is older than the state."""
        if resume.durable and not resume.state_path:
            raise OutputError("a link check keeps its state in a file, and cannot use Redis")
        with self._translated():
            await off_loop(self._restore, resume)

    async def process(self, item: CheckedUrl) -> CheckedUrl:
        """Buffer the item, and write the buffer once it is full."""
        self._buffer.append(item)
        self._buffered_rows += 1 + len(item.get("links", ())) + len(item.get("anchors", ()))
        if self._buffered_rows >= _ROWS_PER_WRITE:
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
            self._name = str(links)
            links.touch(0o600)
            self._db.close()
            self._db = _connect(self._name)
        self._checkpoints = resume.state or 0
        if not self._checkpoints:
            self._db.executescript(_FRESH_TABLES)
        elif self._db.execute("PRAGMA user_version").fetchone()[0] < self._checkpoints:
            raise OutputError(f"{self._name} is missing or older than its state: start a new one")
        self._db.executescript(_ADDED_TABLES)

    def _rows(self, query: str) -> Iterator[BrokenLink]:
        with self._translated():
            for url, status, reason, source, text, _ in self._db.execute(query):
                yield BrokenLink(url=url, status=status, reason=reason, source=source, text=text)

    def _write(self) -> None:
        items, self._buffer, self._buffered_rows = self._buffer, [], 0
        for item in items:
            key = canonical(item["url"])
            if "is_start" in item:
                self._db.execute("INSERT INTO links VALUES ('', ?, '', '')", [key])
            if "unchecked" in item:
                self._db.execute("DELETE FROM answers WHERE key = ? AND reason NOT NULL", [key])
                row = (key, item["url"], item["unchecked"])
                self._db.execute("REPLACE INTO unanswered VALUES (?, ?, ?)", row)
            else:
                self._put_answer(key, item)
            if "anchors" in item:
                self._put_anchors(canonical(item["landed"]), item["anchors"])
            if "links" in item:
                self._put_links(item["landed"], item)

    def _put_answer(self, key: str, item: CheckedUrl) -> None:
        landed, status, reason = item["landed"], item["status"], item.get("reason")
        page, anchor = canonical(landed), item.get("led_to_anchor")
        rows = [(key, item["url"], status, reason, page if anchor is None else None)]
        if not reason:  # the page where a redirect lands is not fetched again
            rows.insert(0, (page, landed, status, None, page))
        self._db.executemany("REPLACE INTO answers VALUES (?, ?, ?, ?, ?)", rows)
        if anchor or "moved_to" in item:
            row = (key, item.get("moved_to"), page, anchor or None)
            self._db.execute("REPLACE INTO redirects VALUES (?, ?, ?, ?)", row)

    def _put_anchors(self, page: str, names: list[str]) -> None:
        self._db.execute("DELETE FROM anchors WHERE page = ?", [page])
        self._db.executemany("INSERT INTO anchors VALUES (?, ?)", [(page, n) for n in {"", *names}])

    def _put_links(self, source: str, item: CheckedUrl) -> None:
        db, faulty = self._db, item.get("faulty", [])
        rows = [(source, canonical(url), anchor, text) for url, anchor, text in item["links"]]
        rows += [(source, written, "", text) for written, _, text in faulty]
        db.execute("DELETE FROM links WHERE source = ?", [source])
        db.executemany("INSERT INTO links VALUES (?, ?, ?, ?)", rows)
        faults = [(written, fault) for written, fault, _ in faulty]
        db.executemany("REPLACE INTO answers VALUES (?1, ?1, NULL, ?2, NULL)", faults)
        refused = [(canonical(url), url, why) for url, why in item.get("refused", {}).items()]
        db.executemany("INSERT OR IGNORE INTO unanswered VALUES (?, ?, ?)", refused)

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
            raise OutputError(f"cannot use {self._name}: {error}") from error


def _connect(path: str) -> sqlite3.Connection:
    db = sqlite3.connect(path, check_same_thread=False)
    db.executescript("PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON")  # as for the state
    db.create_function("unquote", 1, unquote, deterministic=True)
    return db
