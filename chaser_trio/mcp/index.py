"""A named crawl's sections, under FTS5, and the stages that keep them up to date.

The first pass writes each section as it comes, so that a crawl can be searched while it runs. A
later one writes only the rows of `Changes`. So a page that fails, or a site that shows a notice on
every page, takes nothing out of the index. Writing a row twice changes nothing, so a resume has
nothing to undo.
"""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from chaser_trio import urls
from chaser_trio.mcp import database
from chaser_trio.mcp.queries import CANDIDATES, Indexed, SearchTerms, indexed, link_share
from chaser_trio.mcp.replies import shortened
from chaser_trio.passes.rules import GONE
from chaser_trio.pipeline.changes import CHANGE, PREVIOUS, Changes
from chaser_trio.pipeline.stage import Resume, Stage, Store
from chaser_trio.runtime.tasks import off_loop
from chaser_trio.state.sqlite.statefile import translated

Row = Mapping[str, Any]

SECTION_CHARS = 2_500

_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS sections (
    number INTEGER PRIMARY KEY, id TEXT UNIQUE, url TEXT, headings TEXT, markdown TEXT
);
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(
    {", ".join(Indexed._fields)}, tokenize = 'porter unicode61 remove_diacritics 2'
);
CREATE TABLE IF NOT EXISTS changes (
    pass INTEGER, id TEXT, change TEXT, url TEXT, headings TEXT, excerpt TEXT, UNIQUE (pass, id)
)"""
_WEIGHTS = "4, 4, 8, 1, 0.3"  # in the order of `Indexed`
_RANKED = 60  # the best by BM25, among which the results are chosen
_ALL_LINKS = 0.6  # what a section loses of its score if it is nothing but links
_SAME_PAGE = 0.8  # a section's score shrinks by this for each better one of its page


class Hit(NamedTuple):
    """A section that a search has found."""

    url: str
    headings: list[str]
    markdown: str


class ChangedSection(NamedTuple):
    """What a pass found to be new, changed or gone."""

    change: str
    url: str
    headings: list[str]
    excerpt: str  # the start of what differs


class _AllChanges(Changes):
    _feeds_a_copy = True
    _text_field = "markdown"


class SectionIndex:
    """The file. All methods block, and any number of processes may call them at once."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def stages(self) -> list[Stage]:
        """The pipeline for rows that have `id`, `url`, `headings` and `markdown`."""
        # An id follows from the URL, so it is no sign that the same page has answered.
        return [_FirstPass(self), _AllChanges("id", ignore=["id"]), _LaterPasses(self)]

    def write(self, rows: Iterable[Row], pass_number: int = 1) -> None:
        """Put sections in, and take out those that are gone."""
        with self._open() as db, db:
            db.execute("DELETE FROM changes WHERE pass < ?", [pass_number])
            for row in rows:
                _write(db, row)
                if pass_number > 1:
                    change = (row[CHANGE], row["url"], json.dumps(row["headings"]), _excerpt(row))
                    values = (pass_number, row["id"], *change)
                    db.execute("REPLACE INTO changes VALUES (?, ?, ?, ?, ?, ?)", values)

    def count(self) -> int:
        """How many sections there are."""
        with self._open() as db:
            return int(db.execute("SELECT count(*) FROM sections").fetchone()[0])

    def changes(self, pass_number: int, start: int, limit: int) -> list[ChangedSection]:
        """Those of the latest pass that had any."""
        with self._open() as db:
            rows = db.execute(
                "SELECT change, url, headings, excerpt FROM changes WHERE pass = ? "
                "ORDER BY rowid LIMIT ? OFFSET ?",
                (pass_number, limit, start),
            )
            return [ChangedSection(kind, url, json.loads(h), text) for kind, url, h, text in rows]

    def search(self, text: str, limit: int) -> list[Hit]:
        """The best sections first. Of those with the same text, only one is given."""
        if not (query := SearchTerms.of(text)).words:
            return []
        scores: dict[str, tuple[float, Hit]] = {}
        pages: Counter[str] = Counter()
        with self._open() as db:
            db.execute("BEGIN")
            for number, score in _ranked(db, query, limit):
                select = "SELECT url, headings, markdown FROM sections WHERE number = ?"
                url, headings, markdown = db.execute(select, [number]).fetchone()
                if markdown not in scores:
                    page = urls.with_route_only(url)
                    hit = Hit(url, json.loads(headings), markdown)
                    scores[markdown] = score * _prior(markdown) * _SAME_PAGE ** pages[page], hit
                    pages[page] += 1
        return [hit for _, hit in sorted(scores.values(), key=lambda each: -each[0])[:limit]]

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        with translated(self.path), closing(database.connect(self.path, _SCHEMA)) as db:
            yield db


def _write(db: sqlite3.Connection, row: Row) -> None:
    values = (row["url"], json.dumps(row["headings"]), row["markdown"])
    select = "SELECT number, url, headings, markdown FROM sections WHERE id = ?"
    old, is_gone = db.execute(select, [row["id"]]).fetchone(), row.get(CHANGE) == GONE
    if old:
        if old[1:] == values and not is_gone:
            return
        db.execute("DELETE FROM sections WHERE number = ?", old[:1])
        db.execute("DELETE FROM words WHERE rowid = ?", old[:1])
    if not is_gone:
        added = db.execute("INSERT INTO sections VALUES (NULL, ?, ?, ?, ?)", (row["id"], *values))
        db.execute(
            f"INSERT INTO words (rowid, {', '.join(Indexed._fields)}) VALUES (?, ?, ?, ?, ?, ?)",
            (added.lastrowid, *indexed(row["headings"], row["markdown"])),
        )


def _prior(markdown: str) -> float:
    """A list of links, such as an index, has many words and says nothing."""
    return 1 - _ALL_LINKS * link_share(markdown) ** 2


def _excerpt(row: Row) -> str:
    before = set(((row[PREVIOUS] or {}).get("markdown") or "").splitlines())
    return shortened(" ".join(x for x in row["markdown"].splitlines() if x not in before), 200)


def _ranked(db: sqlite3.Connection, query: SearchTerms, limit: int) -> list[tuple[int, float]]:
    count = "SELECT count(*) FROM (SELECT 1 FROM words(?) LIMIT ?)"
    counts = {word: db.execute(count, (word, CANDIDATES + 1)).fetchone()[0] for word in query.words}
    select = f"SELECT rowid, -bm25(words, {_WEIGHTS}) FROM words(?) {{}} ORDER BY 2 DESC LIMIT ?"
    if likeliest := query.likeliest(counts):
        # The plus keeps SQLite from running the query once for each of these rows.
        among = "WHERE +rowid IN (SELECT rowid FROM words(?))"
        ranked = db.execute(select.format(among), (query.any, likeliest, _RANKED)).fetchall()
        if len(ranked) >= limit:
            return ranked
    return db.execute(select.format(""), (query.any, _RANKED)).fetchall()


class _IndexStore(Store):
    def __init__(self, index: SectionIndex) -> None:
        self._index, self._pass_number = index, 1
        self._rows: list[Row] = []

    async def restore(self, resume: Resume) -> None:
        self._pass_number = resume.pass_number

    async def process(self, item: Row) -> Row:
        if self._takes_rows():
            self._rows.append(item)
        return item

    async def checkpoint(self) -> None:
        rows, self._rows = self._rows, []
        if rows:
            await off_loop(self._index.write, rows, self._pass_number)

    def _takes_rows(self) -> bool:
        return True


class _FirstPass(_IndexStore):
    def _takes_rows(self) -> bool:
        return self._pass_number == 1


class _LaterPasses(_IndexStore):
    """In the first pass too, where its rows only repeat what the index has."""
