"""Telling an endless site from a long one.

Depth alone proves nothing, since real listings run to thousands of pages. A trap is a path that
repeats itself, a query that does, or a long chain of pages that differ in nothing but a date and
the link onward.
"""

import re
from collections import Counter
from collections.abc import Callable

from selectolax.lexbor import LexborNode
from xxhash import xxh3_64_intdigest

from chaser_trio import urls
from chaser_trio.response import Response

MAX_SEGMENT_REPEATS = 10
MAX_REPEATED_PAGES = 400  # more than the 300 years or 100 small numbers that a signature ignores
WATCHED_FROM_DEPTH = 20  # shallow pages, nearly all, cost no signature

_YEARS = range(1900, 2200)
_NOT_CONTENT = (
    "script,style,noscript,template,iframe,footer:not(article *),#footer,[role=contentinfo]"
)
_CALENDAR_URL = re.compile(r"[ck]alend|year|jahr|annee", re.IGNORECASE)
_TIMING = re.compile(
    r"""\d:\d\d:\d\d[.,]\d+
    | (?<![\d.,])\d[\d.,]*+\s*+(?:[mµμn]?s|(?:milli|micro|m)?se[ckg][^\W\d]*+)\b
    | \b(?:generat|render|load|execut|took|elapsed|time|request.id)\D{0,25}+\d[\w.,-]*+""",
    re.VERBOSE,
)
_MAX_TIMINGS = 3  # more than these are what the page is about
_WORD = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d]+")
_DOTTED_DATE = re.compile(r"(?:\d\d?\.){1,2}(\d{4})")
_NUMBER = re.compile(r"-?\d+")


def is_trap(url: str, repeats: int) -> bool:
    """Whether to leave a link, found after `repeats` pages in a row with one signature."""
    if repeats >= MAX_REPEATED_PAGES:
        return True
    if url.count("/") <= MAX_SEGMENT_REPEATS:
        return False
    segments = Counter(url.partition("?")[0].split("/")[3:])
    return max(segments.values()) > MAX_SEGMENT_REPEATS


def only_repeats(url: str, page: str) -> bool:
    """Whether a link is its own page's URL, with some field of the query once more.

    A shop's filter adds `&size=4` to the URL, also where that is chosen already. A pager that
    drags along more and more copies of a field changes another one, so it is followed.
    """
    if "&" not in url or "?" not in page:
        return False
    (path, _, query), (own_path, _, own_query) = url.partition("?"), page.partition("?")
    fields, own = query.split("&"), own_query.split("&")
    return path == own_path and len(fields) > len(own) and set(fields) == set(own)


def signature(response: Response) -> int:
    """Hash the words and addresses on a page, but for dates, timings and links to its like."""
    if response.depth < WATCHED_FROM_DEPTH:
        return 0
    from chaser_trio.policy.date_words import DATE_WORDS

    shape = _shape(response.url)
    others = [urls.canonical(url) for url in response.link_urls(src=True) if _shape(url) != shape]
    text = " ".join([_without_timings(_content(response._root).lower()), *others]).lower()
    is_date = _date_test(response)
    kept = sorted(word for word in set(_WORD.findall(text)) - DATE_WORDS if not is_date(word))
    return xxh3_64_intdigest(" ".join(kept).encode())


def _shape(url: str) -> str:
    return _NUMBER.sub("", urls.canonical(url))


def _content(root: LexborNode) -> str:
    """The body's texts with a space between each two, so that no number runs into the next."""
    if root.parser.body is None:
        return ""
    body = root.parser.body.clone()
    for node in reversed(body.css(f":is({_NOT_CONTENT}):not(body)")):
        node.decompose()
    return body.text(separator=" ")


def _without_timings(text: str) -> str:
    stripped, count = _TIMING.subn(" ", text)
    return stripped if count <= _MAX_TIMINGS else text


def _date_test(response: Response) -> Callable[[str], bool]:
    """A year is near the present, or was when the chain began, at a year for each page.

    The number of a page in a listing is near its depth instead, so it is no year for long.
    """
    depth = response.depth
    path = response.url.removeprefix(urls.origin_of(response.url))
    named = re.findall(r"\d{3,5}", path) if _CALENDAR_URL.search(path) else []

    def is_date(word: str) -> bool:
        if dotted := _DOTTED_DATE.fullmatch(word):
            word = dotted[1]
        if not (word.isdecimal() and len(word) <= 5):
            return False
        number = int(word)
        is_year = any(number + years in _YEARS for years in (0, -depth, depth))
        return len(word) <= 2 or is_year or any(abs(number - int(year)) <= 10 for year in named)

    return is_date
