"""Which known pages have answered with something else, by the rules of passes. All of it blocks."""

import json
import re
import sqlite3
from typing import NamedTuple

from chaser_trio.passes import rules
from chaser_trio.passes.notices import is_notice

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
    return found


def _read(title: str, markdown: str, links: str) -> tuple[str, rules.Content]:
    """A page as the fields of one item, and as its sections and links."""
    sections = set(_HEADING.findall(markdown.encode())) or {b""}
    return json.dumps({"title": title, "text": markdown}), rules.Content(sections, _ids(links))


def _ids(links: str) -> set[int]:
    return set(map(rules.page_id, json.loads(links)))
