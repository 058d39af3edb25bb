"""Which known pages have answered with something else, by the rules of passes. All of it blocks."""

import json
import re
import sqlite3
from typing import NamedTuple

from chaser_trio.passes import rules
from chaser_trio.passes.notices import is_notice
from chaser_trio.reasons import GONE_STATUSES

_HEADING = re.compile(rb"^#+ .*", re.MULTILINE)
TEXT = "replace({0}.markdown, {0}.url || '#', '#')"  # the same under each of a page's URLs


class Doubt(NamedTuple):
    """The pages behind such a page stay. If it `is_stand_in`, so does its own text."""

    key: str
    url: str
    links: str  # that it had
    is_stand_in: bool


def find_doubts(db: sqlite3.Connection) -> list[Doubt]:
    """Compare a manifest's `seen` with its `pages`."""
    sample = db.execute(
        "SELECT links FROM pages WHERE links != '[]' LIMIT ?", [rules.SAMPLED_PAGES]
    )
    site_wide = rules.site_wide_links(_ids(links) for (links,) in sample)
    changed = "seen JOIN pages USING (key) WHERE seen.markdown != pages.markdown"
    # Pages that differed and now have one text show a notice, even within the site's frame.
    alike = f"""SELECT {TEXT.format("seen")} FROM {changed}
        GROUP BY 1 HAVING count(DISTINCT {TEXT.format("pages")}) > 1"""
    found = []
    for key, url, is_alike, *both in db.execute(
        f"SELECT key, pages.url, {TEXT.format('seen')} IN ({alike}), pages.title, pages.markdown, "
        f"pages.links, seen.title, seen.markdown, seen.links FROM {changed} ORDER BY key"
    ):
        (known, before), (seen, now) = _read(*both[:3]), _read(*both[3:])
        is_stand_in = is_alike or is_notice(both[1], both[4])
        is_stand_in = is_stand_in or rules.are_stand_ins(
            [(url, known)], [(url, seen)], (), before=before, now=now, site_wide=site_wide
        )
        if is_stand_in or rules.has_lost_its_content(before, now, site_wide):
            found.append(Doubt(key, url, both[2], bool(is_stand_in)))
    select = "SELECT key, url, links, 1 FROM pages WHERE key = ?"
    elsewhere = (key for key, has_moved in diverted(db).items() if not has_moved)
    return found + [Doubt(*db.execute(select, [key]).fetchone()) for key in elsewhere]


def diverted(db: sqlite3.Connection) -> dict[str, bool]:
    """The known pages that redirect for the time being, and whether their text is at the target.

    Many sites answer so for a page that was deleted. If the target failed, so has the page.
    """
    onward = """SELECT target, status FROM redirects LEFT JOIN answers ON answers.key = target
        WHERE redirects.key = ?"""
    is_same = f"""SELECT 1 FROM pages, seen WHERE pages.key = ? AND seen.key = ?
        AND {TEXT.format("pages")} = {TEXT.format("seen")}"""
    found = {}
    for key, first in db.execute(
        "SELECT key, status FROM answers JOIN pages USING (key) "
        "WHERE status IN (302, 303, 307) AND key NOT IN (SELECT key FROM seen) ORDER BY key"
    ):
        chain, status = [key], first
        while 300 <= (status or 0) < 400 and chain[-1] not in chain[:-1]:
            target, status = db.execute(onward, chain[-1:]).fetchone() or (None, None)
            chain.append(target)
        if status in (200, *GONE_STATUSES):
            found[key] = bool(db.execute(is_same, (key, chain[-1])).fetchone())
    return found


def _read(title: str, markdown: str, links: str) -> tuple[str, rules.Content]:
    """A page as the fields of one item, and as its sections and links."""
    sections = set(_HEADING.findall(markdown.encode())) or {b""}
    return json.dumps({"title": title, "text": markdown}), rules.Content(sections, _ids(links))


def _ids(links: str) -> set[int]:
    return set(map(rules.page_id, json.loads(links)))
