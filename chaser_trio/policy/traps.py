"""Telling an endless site from a long one.

Depth alone proves nothing, since real listings run to thousands of pages. A trap is a path that
repeats itself, or a long chain of pages that differ in nothing but a date and the link onward.
"""

import calendar
import re
from collections import Counter

from xxhash import xxh3_64_intdigest

from chaser_trio.extract.prose import text_nodes
from chaser_trio.response import Response

MAX_SEGMENT_REPEATS = 10
MAX_REPEATED_PAGES = 400  # more than the 300 years or 100 small numbers that a signature ignores
WATCHED_FROM_DEPTH = 20  # shallow pages, nearly all, cost no signature

_NAMES = [*calendar.month_name, *calendar.month_abbr, *calendar.day_name, *calendar.day_abbr]
_DATE_WORDS = frozenset(name.lower() for name in _NAMES)
_DATE_NUMBER = re.compile(r"\d\d?|(19|20|21)\d\d")
_WORD = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d]+")
_NUMBER = re.compile(r"\d+")


def is_trap(url: str, repeats: int) -> bool:
    if repeats >= MAX_REPEATED_PAGES:
        return True
    if url.count("/") <= MAX_SEGMENT_REPEATS:
        return False
    segments = Counter(url.partition("?")[0].split("/")[3:])
    return max(segments.values()) > MAX_SEGMENT_REPEATS


def signature(response: Response) -> int:
    """Hash the words and addresses on a page, but for dates and links to pages like itself."""
    if response.depth < WATCHED_FROM_DEPTH:
        return 0
    shape = _NUMBER.sub("", response.url)
    others = [url for url in response.link_urls(src=True) if _NUMBER.sub("", url) != shape]
    text = " ".join([text_nodes(response._root), *others]).lower()
    words = set(_WORD.findall(text)) - _DATE_WORDS
    kept = sorted(word for word in words if not _DATE_NUMBER.fullmatch(word))
    return xxh3_64_intdigest(" ".join(kept).encode())
