"""The reasons for which a URL is skipped or fails, and all that depends on which one it was.

A reason is plain text, since it is stored and since the user's code may give its own. One with no
row here is treated with the most care: it is reported, and its page counts as unread.
"""

from typing import NamedTuple

GONE_STATUSES = (404, 410)  # the site says that there is no such page; any other failure may pass
GONE = tuple(f"HTTP {status}" for status in GONE_STATUSES)


class Reason(NamedTuple):
    """What is known of one reason."""

    rule: str = ""  # the rule behind it, for `chaser why`
    remedy: str = ""  # the setting that would let the URL in, which is told unasked
    advice: str = ""  # for someone whose job has fetched nothing
    is_routine: bool = False  # it follows from what the user asked for, or loses no page
    is_unwanted: bool = False  # a link refused so leads to nothing that the user wants
    is_verdict: bool = False  # a page that answered and was skipped so has been read
    is_gone: bool = False  # a page that was skipped so counts as one that answered 404
    is_avoided: bool = False  # by the crawler's own caution, which is no news of the page's items


_ROWS: dict[str, Reason] = {}


def _row(name: str, reason: Reason) -> str:
    _ROWS[name] = reason
    return name


def about(name: str) -> Reason:
    """The row of a reason, which is empty for one that has none."""
    return _ROWS.get(name, Reason())


_ROUTINE = Reason(is_routine=True)
_UNWANTED = Reason(is_routine=True, is_unwanted=True)
_AVOIDED = _UNWANTED._replace(is_avoided=True)
_VERDICT = Reason(is_routine=True, is_verdict=True)

# Links that are not followed
SCOPE = _row(
    "scope", _UNWANTED._replace(rule="it is outside the seeds' hosts, or the allowed domains")
)
PATTERN = _row(
    "pattern", _UNWANTED._replace(rule="an allow or deny pattern keeps it out", is_verdict=True)
)
EXTENSION = _row("extension", _UNWANTED)
EMAIL = _row("email address", _UNWANTED._replace(rule="it stands for a mailto: link"))
SHOULD_VISIT = _row("should_visit", _UNWANTED)
ACTION = _row(
    "action",
    _AVOIDED._replace(
        rule="with the crawl's credentials, its link looks as if it would change something"
    ),
)
LOGOUT = _row(
    "logout", _AVOIDED._replace(rule="its link looks as if it would end the crawl's session")
)
TOOL_PAGE = _row(
    "tool page",
    _AVOIDED._replace(
        rule="it is an edit form, a history or the like; name it in --allow to get it"
    ),
)
DEPTH = _row("depth", _ROUTINE._replace(rule="it is further from a seed than max_depth"))
LASTMOD = _row("lastmod", _ROUTINE)
TRAP = _row("trap", Reason(rule="it looks like an endless calendar or path; see --no-trap-guards"))
REPEATED_FIELD = _row(
    "repeated field",
    _AVOIDED._replace(rule="it is its page's own URL, with a part of the query once more"),
)
NOFOLLOW = _row(
    "nofollow",
    Reason(
        remedy="the page's robots tag forbids following its links; "
        "--no-obey-robots (obey_robots=False) follows them",
        advice="The page's robots tag forbids following its links.",
    ),
)

# Requests that are not sent
ROBOTS = _row("robots.txt", Reason(advice="The site's robots.txt forbids crawlers to fetch this."))
LIMIT = _row("limit", _ROUTINE._replace(rule="it lies past a limit on pages; raise that to get it"))
DROPPED = _row("dropped", _ROUTINE)

# Pages that answered, and do not reach their callback
DUPLICATE = _row("duplicate", _ROUTINE)
MIME_TYPE = _row("mime type", _ROUTINE._replace(advice="The URL is not an HTML page."))
LANGUAGE = _row("language", _VERDICT)
CANONICAL = _row("canonical", _VERDICT)
NEAR_DUPLICATE = _row("near duplicate", _VERDICT)
SAME_ITEM = _row(
    "same item", _VERDICT._replace(rule="another URL has given its product, article or text")
)
NO_CONTENT = _row(
    "no content",
    _VERDICT._replace(
        rule="its wiki marks it as a missing page, an index or a picture's details", is_gone=True
    ),
)
HEAD_REFUSED = _row("HEAD refused", _VERDICT)
NO_ROBOTS = _row("no robots.txt", _VERDICT)
LOGIN_PAGE = _row(
    "login page",
    Reason(
        remedy="the site asked for a password in place of the page; --login submits its form",
        advice="The site asks for a password in place of this page.",
    ),
)
NOT_A_SITEMAP = _row("not a sitemap", Reason(advice="The URL is not a sitemap."))

# Documents. One that cannot be read is no news of its sections, so a pass keeps those.
DOCUMENT = _row(
    "document",
    Reason(
        remedy="--documents (documents=True) reads PDF, Office and other documents",
        advice="The URL is a document, and not an HTML page.",
        is_unwanted=True,
    ),
)
SCANNED_DOCUMENT = _row("scanned document", Reason(rule="its pages are pictures, with no text"))
ENCRYPTED_DOCUMENT = _row("encrypted document", Reason(rule="it opens only with a password"))
DAMAGED_DOCUMENT = _row("damaged document", Reason(rule="it is broken, or not what it claims"))
LARGE_DOCUMENT = _row("document too large", Reason(rule="it unpacks or converts to too much"))
SLOW_DOCUMENT = _row("document too slow", Reason(rule="its conversion ran out of time"))
SCANNED_PAGE = "scanned page"
TABLES_AS_TEXT = "tables read as text"
DAMAGED_PAGE = "damaged page"

# Failures
SITEMAP_CUT_SHORT = "sitemap cut short"
_ROWS |= {
    name: Reason(advice=advice)
    for name, advice in {
        "robots.txt unavailable": "The site's robots.txt gives an error, "
        "which forbids all crawling.",
        "private address": "The URL leads to a private address, and the server has no "
        "--allow-private.",
        "HTTP 401": "The site wants a password. Write it in the URL: https://user:password@host/",
        "HTTP 403": "The site refuses the crawler. It may want a login.",
        "dns": "There is no host of that name.",
        "connect": "Nothing answers at that address.",
        "tls": "The site's certificate or encryption cannot be trusted.",
    }.items()
}
