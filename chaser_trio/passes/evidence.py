"""What a pass has learnt of each page, as the temporary table `verdicts`. All of it blocks.

A page that could not be read says nothing about its items, nor about the pages that it linked to.
That holds as well for one that answered with something else than before. So a maintenance notice,
a block page and a login form need not be recognised: none of them has what the page had.
"""

import sqlite3
from collections.abc import Collection, Iterator
from enum import IntEnum
from itertools import groupby
from operator import itemgetter

from chaser_trio import reasons, urls
from chaser_trio.passes import rules
from chaser_trio.passes.awaited import AwaitedPages
from chaser_trio.passes.notices import is_notice
from chaser_trio.passes.rules import Content, packed, page_id, unpacked

_PERMANENT_REDIRECTS = (301, 308)


class Verdict(IntEnum):
    """It passes on to the pages behind a page, in this order, if the pass has not met them."""

    READ = 0
    FAILED = 1
    DOUBTFUL = 2  # it answered with something else
    CONFIRMED = 3  # as it did in the pass before, so that is now believed
    AVOIDED = 4  # the crawler itself keeps away from it


def pages_judged(*verdicts: Verdict) -> str:
    """A subquery."""
    return f"(SELECT page FROM verdicts WHERE verdict IN ({','.join(map(str, verdicts))}))"


UNREAD = pages_judged(Verdict.FAILED, Verdict.DOUBTFUL)

WORK_TABLES = {
    "verdicts": "(page INTEGER PRIMARY KEY, verdict INTEGER)",
    "answered": "(page INTEGER PRIMARY KEY)",
    "hops": "(page INTEGER PRIMARY KEY, target INTEGER, is_temporary INTEGER)",
    "stand_ins": "(page INTEGER PRIMARY KEY)",  # what they gave is not taken for items
    "steady": "(page INTEGER PRIMARY KEY)",  # they gave an item just as it is known
}


class Evidence:
    """It reads the tables `missing` and `fresh`, which `matching.find_differences` fills.

    With a `text_field`, a page is also judged by the text that its items have there.
    """

    def __init__(
        self, db: sqlite3.Connection, number: int, ignore: Collection[str], text_field: str | None
    ) -> None:
        self._db, self._number, self._ignore, self._text_field = db, number, ignore, text_field
        self.lacks_a_list = False  # of links, to which one that is found nowhere may have moved
        db.create_function("page_id", 1, page_id, deterministic=True)
        db.create_function("is_unread", 3, rules.is_unread, deterministic=True)
        db.create_function("is_avoided", 1, lambda why: reasons.about(why or "").is_avoided)
        db.create_function("is_gone", 1, lambda why: reasons.about(why or "").is_gone)
        db.create_function("target_id", 2, _target_id, deterministic=True)

    def judge(self, *, is_watched: bool, believes_all: bool) -> None:
        """Unless `is_watched`, some pages were crawled without `Changes`, and have no record."""
        self._judge_outcomes()
        if not is_watched:
            self._db.execute(
                f"UPDATE verdicts SET verdict = {Verdict.FAILED} WHERE page IN answered "
                "AND page NOT IN (SELECT page FROM pages WHERE pass = ? AND callback NOTNULL)",
                [self._number],
            )
        self._record_other_links()
        site_wide = self._site_wide_links()
        self._judge_answers(site_wide, believes_all=believes_all)
        self._find_more_stand_ins()
        self.awaited = AwaitedPages(self._db, self._number, site_wide)
        self.lacks_a_list = bool(self.awaited) or self._is_a_list_unread()
        for verdict in list(Verdict)[1:]:
            self._pass_on(verdict)

    def keep(self, *, is_whole: bool) -> None:
        """Make this pass's record of the pages the one that the next is judged by."""
        run, number = self._db.execute, self._number
        unmet = "" if is_whole else "AND page IN (SELECT page FROM verdicts)"
        run(f"DELETE FROM pages WHERE pass < ? AND page NOT IN {UNREAD} {unmet}", [number])
        # An unread page keeps what it gave when it was last read, and once what it gave since.
        run(
            "DELETE FROM pages WHERE pass < ? AND EXISTS (SELECT 1 FROM pages first WHERE "
            "(first.page, first.keys, first.links) = (pages.page, pages.keys, pages.links) "
            "AND first.pass < pages.pass)",
            [number],
        )
        run("DELETE FROM doubts WHERE pass != ?", [number - 1])
        run(
            f"INSERT INTO doubts SELECT ?, page FROM {pages_judged(Verdict.DOUBTFUL)} "
            "WHERE page IN answered OR page IN (SELECT page FROM hops)",
            [number],
        )

    def doubted_urls(self, most: int) -> list[str]:
        """Some that answered with something else. The pages behind them were never asked."""
        doubted = pages_judged(Verdict.DOUBTFUL, Verdict.CONFIRMED)
        query = f"SELECT key FROM urls WHERE page_id(key) IN {doubted} ORDER BY key LIMIT ?"
        return [*{key.partition(" ")[0]: None for (key,) in self._db.execute(query, [most])}]

    def _judge_outcomes(self) -> None:
        """The first verdict on a page holds. A redirect has failed if its chain has."""
        run, add = self._db.execute, "INSERT OR IGNORE INTO verdicts"
        avoided = "state IN ('refused', 'skipped') AND is_avoided(reason)"
        run(
            "WITH RECURSIVE unread (key, parent) AS (SELECT key, parent FROM urls "
            "WHERE state IN ('failed', 'skipped', 'pending') AND is_unread(state, reason, status) "
            "UNION SELECT urls.key, urls.parent FROM unread CROSS JOIN urls "
            "ON hash = key_hash(coalesce(unread.parent, '')) AND urls.key = unread.parent "
            f"WHERE state = 'redirected') {add} SELECT page_id(key), {Verdict.FAILED} FROM unread"
        )
        run(
            f"{add} SELECT page, {Verdict.FAILED} FROM pages WHERE pass = ? AND lost_items",
            [self._number],
        )
        run(
            "INSERT OR IGNORE INTO answered SELECT page_id(key) FROM urls "
            f"WHERE state IN ('done', 'skipped') AND status NOT IN {reasons.GONE_STATUSES} "
            "AND (state = 'done' OR NOT is_gone(reason))"
        )
        run(f"{add} SELECT page, {Verdict.READ} FROM answered")
        run(f"{add} SELECT page_id(key), {Verdict.AVOIDED} FROM urls WHERE {avoided}")
        run(f"{add} SELECT page_id(key), {Verdict.READ} FROM urls WHERE state != 'refused'")
        run(
            f"{add} SELECT page_id(key), iif(is_unread(state, reason, status), {Verdict.FAILED}, "
            f"{Verdict.READ}) FROM urls WHERE state = 'refused'"
        )
        run(
            "INSERT OR REPLACE INTO hops SELECT page_id(key), target_id(key, detail), "
            f"coalesce(status, 0) NOT IN {_PERMANENT_REDIRECTS} FROM urls "
            "WHERE state = 'redirected' AND page_id(key) NOT IN answered ORDER BY id"
        )

    def _judge_answers(self, site_wide: set[int], *, believes_all: bool) -> None:
        run = self._db.execute
        run(
            "INSERT OR IGNORE INTO steady SELECT page FROM seen_items "
            "WHERE rowid NOT IN (SELECT id FROM fresh)"
        )
        for page, last_read, has_answered in run(
            "SELECT page, min(pass), page IN answered FROM pages WHERE pass < ? "
            "AND (page IN answered OR page IN (SELECT page FROM hops)) GROUP BY page",
            [self._number],
        ):
            if not self._is(f"SELECT verdict = {Verdict.READ} FROM verdicts WHERE page = ?", page):
                continue
            judge = self._answered_otherwise if has_answered else self._led_elsewhere
            is_other, stand_in = judge(page, self._content(page, last_read), site_wide)
            if not is_other:
                continue
            doubted = "SELECT 1 FROM doubts WHERE pass = ? AND page = ?"
            is_believed = believes_all or self._is(doubted, self._number - 1, page)
            verdict = Verdict.CONFIRMED if is_believed else Verdict.DOUBTFUL
            run("UPDATE verdicts SET verdict = ? WHERE page = ?", (verdict, page))
            if stand_in and not is_believed:
                run("INSERT OR IGNORE INTO stand_ins VALUES (?)", [stand_in])

    def _find_more_stand_ins(self) -> None:
        """A page that is new has nothing to be judged by, but may give what a stand-in gave."""
        self._db.execute(
            "INSERT OR IGNORE INTO stand_ins SELECT page FROM seen_items WHERE digest IN "
            "(SELECT digest FROM seen_items WHERE page IN stand_ins) "
            "AND page NOT IN (SELECT page FROM pages WHERE pass < ?)",
            [self._number],
        )

    def _answered_otherwise(
        self, page: int, before: Content, site_wide: set[int]
    ) -> tuple[bool, int | None]:
        """Whether it did, and the page whose items only stand in for the real ones."""
        now = self._content(page, self._number)
        if now.keys and self._gave_stand_ins(page, before, now, site_wide):
            return True, page
        if now.keys and self._shows_a_notice(page, before, now):
            return True, page
        return rules.has_lost_its_content(before, now, site_wide), None

    def _led_elsewhere(
        self, page: int, before: Content, site_wide: set[int]
    ) -> tuple[bool, int | None]:
        """The same, for a page that redirects."""
        chain, is_temporary = [page], False
        query = "SELECT target, is_temporary FROM hops WHERE page = ?"
        while (hop := self._db.execute(query, chain[-1:]).fetchone()) and hop[0] not in chain:
            chain.append(hop[0])
            is_temporary |= bool(hop[1])
        now = self._content(chain[-1], self._number)
        own_links = before.links - site_wide
        is_same = before.keys & now.keys or own_links & now.links or own_links & {*chain[1:]}
        if is_same or not (is_temporary and (before.keys or own_links)):
            return False, None
        is_news = not self._is("SELECT ?1 IN steady", chain[-1]) and len(now.keys) == 1
        return True, chain[-1] if before.keys and is_news else None

    def _gave_stand_ins(
        self, page: int, before: Content, now: Content, site_wide: set[int]
    ) -> bool:
        """A callback that makes an item of every page makes one of a block page too."""
        if self._is("SELECT ?1 IN steady OR ?1 NOT IN (SELECT page FROM missing)", page):
            return False
        query = "SELECT url, fields FROM {} JOIN {} item ON item.rowid = id WHERE item.page = ?1 "
        known = self._db.execute(
            query.format("missing", "known_items") + "AND missing.page = ?1", [page]
        ).fetchall()
        seen = self._db.execute(
            query.format("fresh", "seen_items") + "AND fresh.page = ?1", [page]
        ).fetchall()
        is_known = "SELECT 1 FROM known_items WHERE key = ?"
        has_moved_here = any(self._is(is_known, key) for key in now.keys - before.keys)
        return not has_moved_here and rules.are_stand_ins(
            known, seen, self._ignore, before=before, now=now, site_wide=site_wide
        )

    def _shows_a_notice(self, page: int, before: Content, now: Content) -> bool:
        name = self._text_field
        if not (name and self._is("SELECT 1 FROM missing WHERE page = ?", page)):
            return False

        def text(table: str, content: Content) -> str:
            query = f"SELECT fields FROM {table} WHERE key = ? AND page = ?"
            found = (row for key in content.keys for row in self._db.execute(query, (key, page)))
            return "\n".join(str(rules.decoded(fields).get(name, "")) for (fields,) in found)

        return is_notice(text("known_items", before), text("seen_items", now))

    def _content(self, page: int, number: int) -> Content:
        content = Content(set(), set())
        query = "SELECT keys, links FROM pages WHERE page = ? AND pass = ?"
        for keys, links in self._db.execute(query, (page, number)):
            content.keys.update(rules.split_keys(keys))
            content.links.update(unpacked(links))
        return content

    def _site_wide_links(self) -> set[int]:
        sample = self._db.execute(
            "SELECT links FROM pages WHERE pass < ? AND callback NOTNULL AND links != x'' "
            "GROUP BY page LIMIT ?",
            (self._number, rules.SAMPLED_PAGES),
        )
        most = 1000 * rules.LINK.size  # a sitemap has far more
        return rules.site_wide_links(unpacked(links[:most]) for (links,) in sample)

    def _is_a_list_unread(self) -> bool:
        """A list of links is a page that alone leads to several others."""
        is_met = "SELECT 1 FROM verdicts WHERE page = ?"
        return any(
            sum(not self._is(is_met, link) for link in {*unpacked(links)}) > 1
            for (links,) in self._db.execute(f"SELECT links FROM pages WHERE page IN {UNREAD}")
        )

    def _pass_on(self, verdict: Verdict) -> None:
        """Follow the links that such pages used to have, to pages that this pass has not met."""
        run, add = self._db.execute, "INSERT OR IGNORE INTO verdicts VALUES (?, ?)"
        query = f"SELECT DISTINCT page FROM pages WHERE page IN {pages_judged(verdict)}"
        waiting = [page for (page,) in run(query)]
        while waiting:
            for (links,) in run("SELECT links FROM pages WHERE page = ?", [waiting.pop()]):
                waiting += [link for link in unpacked(links) if run(add, (link, verdict)).rowcount]

    def _record_other_links(self) -> None:
        self._db.execute("DELETE FROM pages WHERE pass = ? AND callback ISNULL", [self._number])
        self._db.executemany(
            "INSERT INTO pages VALUES (?, ?, NULL, x'', ?, 0)",
            ((self._number, page, packed(links)) for page, links in self._other_links()),
        )

    def _other_links(self) -> Iterator[tuple[int, list[int]]]:
        """What no page reports: redirects, and the links that were sent ahead of their page."""
        run = self._db.execute
        for key, target in run("SELECT key, detail FROM urls WHERE state = 'redirected'"):
            yield page_id(key), [_target_id(key, target)]
        found = run("SELECT parent, key FROM urls WHERE parent NOTNULL ORDER BY 1")
        for parent, rows in groupby(found, itemgetter(0)):
            yield page_id(parent), [page_id(key) for _, key in rows]

    def _is(self, query: str, *values: object) -> bool:
        return any(self._db.execute(query, values).fetchone() or ())


def _target_id(key: str, target: str) -> int:
    return page_id(" ".join([urls.canonical(target), *key.split(" ")[1:]]))
