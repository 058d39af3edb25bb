"""The record of a folder's pages, and of what the latest pass has learnt. All of it blocks.

A page is gone if it answers 404 or 410, or has moved for good; or if a pass has finished and
nothing leads to the page any more. One that failed or lay past a limit is still linked, so it
stays, and so does all that it last linked to. A page that answers with something else, or with a
temporary redirect to that, is doubted and treated alike, unless the pass before has doubted it too.
"""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from chaser_trio.errors import OutputError
from chaser_trio.no_code.markdown_folder.doubts import TEXT, Doubt, diverted
from chaser_trio.reasons import GONE_STATUSES

NAME = ".chaser-markdown.db"
FORMAT = 1

_GONE = (*GONE_STATUSES, 301, 308)
_PAGE = """key TEXT PRIMARY KEY, url TEXT, title TEXT, markdown TEXT, links TEXT, is_seed INTEGER,
    canonical TEXT"""
_SCHEMA = f"""
BEGIN;
CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE pages ({_PAGE});
-- What the latest pass has read, which takes the place of a known page once it is believed.
CREATE TABLE seen ({_PAGE});
CREATE TABLE answers (key TEXT PRIMARY KEY, status INTEGER);  -- of that pass; 0 if none came
CREATE TABLE doubts (  -- of the latest pass, or of the one before
    key TEXT PRIMARY KEY, url TEXT, links TEXT, is_stand_in INTEGER, is_earlier INTEGER
);
CREATE TABLE redirects (key TEXT PRIMARY KEY, target TEXT);
-- A file is ours while it has the digest that was last written, or the one that was about to be.
CREATE TABLE files (key TEXT PRIMARY KEY, path TEXT, folded TEXT UNIQUE, digest TEXT, next TEXT);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class MirroredPage(NamedTuple):
    """What is kept of a page."""

    key: str
    url: str
    title: str
    markdown: str
    links: str  # their keys, as JSON
    is_seed: bool
    canonical: str  # the key that it names so, or else its own


class RequestEnd(NamedTuple):
    """What came of a request."""

    status: int = 0
    target: str | None = None  # the key that it redirects to


class Manifest:
    """While it is open, no other crawl can use the folder."""

    def __init__(self, folder: Path) -> None:
        self.db = sqlite3.connect(folder / NAME, timeout=0, check_same_thread=False)
        try:
            self.db.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
            (found,) = self.db.execute("PRAGMA user_version").fetchone()
            if found > FORMAT:
                raise OutputError(
                    f"{folder / NAME} has format {found} and this version reads {FORMAT}: "
                    "upgrade chaser-trio"
                )
            if not found:
                self.db.executescript(_SCHEMA)
        except BaseException:
            self.db.close()
            raise

    def close(self) -> None:
        """Let go of the folder."""
        self.db.close()

    def meta(self, name: str, first_value: str) -> str:
        """The value that the name was given first."""
        self.db.execute("INSERT OR IGNORE INTO meta VALUES (?, ?)", (name, first_value))
        return str(self.db.execute("SELECT value FROM meta WHERE name = ?", [name]).fetchone()[0])

    def enter_pass(self, name: str) -> None:
        """Carry on with the pass of that name, or forget the last one."""
        with self.db as db:
            if self.meta("pass", name) != name:
                db.execute("REPLACE INTO meta VALUES ('pass', ?)", [name])
                db.execute("DELETE FROM seen")
                db.execute("DELETE FROM answers")
                db.execute("DELETE FROM doubts WHERE is_earlier")
                db.execute("UPDATE doubts SET is_earlier = 1")

    def note(self, pages: Iterable[MirroredPage], answers: dict[str, RequestEnd]) -> list[str]:
        """Returns the keys of the pages that are new. Of two URLs of a page, the shorter wins."""
        new = []
        with self.db as db:
            for key, (status, target) in answers.items():
                db.execute("REPLACE INTO answers VALUES (?, ?)", (key, status))
                if target and target != key:
                    db.execute("REPLACE INTO redirects VALUES (?, ?)", (key, target))
            for page in pages:
                shorter = "SELECT 1 FROM seen WHERE key = ? AND length(url) < length(?)"
                if not db.execute(shorter, page[:2]).fetchone():
                    db.execute("REPLACE INTO seen VALUES (?, ?, ?, ?, ?, ?, ?)", page)
                if db.execute(
                    "INSERT OR IGNORE INTO pages VALUES (?, ?, ?, ?, ?, ?, ?)", page
                ).rowcount:
                    new.append(page.key)
        return new

    def doubt(self, found: Iterable[Doubt]) -> list[Doubt]:
        """Returns the doubts of this pass: all but those that the pass before had too."""
        self.db.executemany("INSERT OR IGNORE INTO doubts VALUES (?, ?, ?, ?, 0)", found)
        query = "SELECT key, url, links, is_stand_in FROM doubts WHERE NOT is_earlier ORDER BY key"
        return [Doubt(*row) for row in self.db.execute(query)]

    def gone(
        self, doubts: Sequence[Doubt] = (), *, is_finished: bool, by_sitemap: bool
    ) -> set[str]:
        """The keys of the known pages that are gone.

        A seed that was not asked for is another crawl's, and keeps its pages. A sitemap's pages
        need no link, so one of those is gone only if every request of the pass was answered.
        """
        known = {key: (links, is_seed) for key, links, is_seed in self._links("pages")}
        seen = {key: (links, is_seed) for key, links, is_seed in self._links("seen")}
        answers: dict[str, int] = dict(self.db.execute("SELECT key, status FROM answers"))
        redirects: dict[str, str] = dict(self.db.execute("SELECT key, target FROM redirects"))
        dead = {key for key, status in answers.items() if status in _GONE} - seen.keys()
        dead |= diverted(self.db).keys() - {each.key for each in doubts}
        has_failures = any(not 0 < each < 400 and each not in _GONE for each in answers.values())
        if not is_finished or (by_sitemap and has_failures):
            return dead & known.keys()
        seeds = [] if by_sitemap else [key for key, (_, is_seed) in known.items() if is_seed]
        behind = [] if by_sitemap else [key for each in doubts for key in json.loads(each.links)]
        waiting, reached = list({*seen, *answers, *seeds, *behind}), set()
        while waiting:
            if (key := waiting.pop()) not in reached:
                reached.add(key)
                waiting += [redirects[key]] if key in redirects else []
                if key not in dead and not by_sitemap and (page := seen.get(key) or known.get(key)):
                    waiting += json.loads(page[0])
        return (known.keys() - reached) | (dead & known.keys())

    def count(self) -> int:
        """How many pages are known."""
        return int(self.db.execute("SELECT count(*) FROM pages").fetchone()[0])

    def copies(self) -> dict[str, str]:
        """The key of each page's canonical page, where that has the very same text.

        The tag alone proves nothing: some sites name their home page on every page.
        """
        query = f"""
            SELECT copy.key, original.key FROM pages copy
            JOIN pages original ON original.key = copy.canonical AND original.key != copy.key
            WHERE original.canonical = original.key
                AND {TEXT.format("copy")} = {TEXT.format("original")}"""
        return dict(self.db.execute(query))

    def accept(self, gone: Iterable[str], doubts: Iterable[Doubt]) -> None:
        """Believe the pass, but for its stand-ins."""
        stand_ins = json.dumps([each.key for each in doubts if each.is_stand_in])
        with self.db as db:
            believed = "seen WHERE key NOT IN (SELECT value FROM json_each(?))"
            db.execute(f"REPLACE INTO pages SELECT * FROM {believed}", [stand_ins])
            db.execute("DELETE FROM redirects WHERE key IN (SELECT key FROM seen)")
            db.executemany("DELETE FROM pages WHERE key = ?", ([key] for key in gone))

    def _links(self, table: str) -> sqlite3.Cursor:
        return self.db.execute(f"SELECT key, links, is_seed FROM {table}")
