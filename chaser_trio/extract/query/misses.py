"""Queries that matched nothing, where that is worth telling the user.

A page keeps a dict of them, with the reason for each. A query that a crawl watches for, and that
did match, is there with no reason: one such page clears it for the whole crawl.
"""

import re
from collections.abc import Mapping

MOST_KEPT = 1000  # a trapper may make up a query for each page

NO_LINKS = "so follow_all followed no link; is it stale?"

_CSS_ROW = re.compile(r"(?<!tbody)(?<!thead)(?<!tfoot)(?<!\s)\s*>\s*tr\b(?!-)")
_XPATH_ROW = re.compile(r"(?<!tbody)(?<!thead)(?<!tfoot)(?:^|(?<!/)/)(?=tr\b(?!-))")


def css_with_tbody(query: str) -> str:
    """The query, with a step through `tbody` before each row."""
    return _CSS_ROW.sub(" > tbody > tr", query).strip()


def xpath_with_tbody(query: str) -> str:
    """The same for XPath."""
    return _XPATH_ROW.sub(r"\g<0>tbody/", query)


def needs_tbody(mended: str) -> str:
    """The reason for a query that matches only as `mended`."""
    return f"since a browser's tree has a tbody around a table's rows; write {mended!r}"


def merge(known: dict[str, str], page: Mapping[str, str]) -> None:
    """Add one page's misses to those of the crawl."""
    for query, reason in page.items():
        is_news = known.get(query, NO_LINKS) == NO_LINKS or not reason
        if is_news and (query in known or len(known) < MOST_KEPT):
            known[query] = reason


def certain(page: Mapping[str, str]) -> dict[str, str]:
    """For a run that sees only a part of its crawl. The last page of a list has no next one."""
    return {query: reason for query, reason in page.items() if reason != NO_LINKS}
