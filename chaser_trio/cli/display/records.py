"""What a state knows of a URL, in words."""

from chaser_trio.diagnosis import HINTS
from chaser_trio.state.reader import (
    UrlRecord,
)

_RULES = {
    **HINTS,
    "scope": "it is outside the seeds' hosts, or the allowed domains",
    "depth": "it is further from a seed than max_depth",
    "pattern": "an allow or deny pattern keeps it out",
    "action": "with the crawl's credentials, its link looks as if it would change something",
    "logout": "its link looks as if it would end the crawl's session",
    "tool page": "it is an edit form, a history or the like; name it in --allow to get it",
    "trap": "it looks like an endless calendar or path; see --no-trap-guards",
}


def name_of(entry: UrlRecord) -> str:
    """The URL, and what tells this request from a plain GET of it."""
    marks = [mark for mark in entry.key.split()[1:] if mark.isalpha() or "=" in mark]
    marks = [mark for mark in marks if not mark.startswith("route=")]  # the URL shows it
    return f"{entry.url} ({', '.join(marks)})" if marks else entry.url


def cause_of(entry: UrlRecord) -> str:
    """Why it failed or was skipped."""
    return ": ".join(filter(None, [entry.reason, entry.detail or _RULES.get(entry.reason)]))
