"""The kinds of request. Politeness, cookies, retries and the address guard hold for them all."""

from msgspec import Struct
from msgspec.structs import replace

from chaser_trio.policy.robots import MAX_ROBOTS_BYTES


class Kind(Struct, frozen=True, kw_only=True, eq=False):
    """All that sets one kind of request apart."""

    name: str
    is_page: bool  # it is kept in the state, has a scope and a depth, and counts against limits
    is_users: bool  # it shows in the stats, and hooks may skip it and see its response
    waits_for_robots: bool  # and so keeps to a Crawl-delay
    obeys_robots: bool = True
    is_awaited: bool = False  # the user's code waits for it, so it goes first and needs no budget
    counts_as_fetch: bool = False  # its end shows in `fetches_ok` or `fetches_failed`
    brings_rules: bool = False  # its answer goes to the robots cache, and is fresh for their `ttl`
    has_session: bool = True  # it goes out with the cookies and headers of its trapper's login
    needs_login: bool = True  # it waits for its trapper's session, whose expiry it may show
    makes_login: bool = False  # the cookies that it gets tell how long the login lasts
    is_streamed: bool = False  # its body goes to a file as it comes, and only silence times it out
    accept: str = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
    is_cached: bool = True
    max_redirects: int | None = None  # in place of the setting
    cut_body_at: int | None = None  # bytes; otherwise a body over the limit fails


PAGE = Kind(name="page", is_page=True, is_users=True, waits_for_robots=True)
"""Delivered to its callback or errback."""

ROBOTS = Kind(
    name="robots",
    is_page=False,
    is_users=False,
    waits_for_robots=False,
    brings_rules=True,
    has_session=False,
    needs_login=False,
    max_redirects=10,  # RFC 9309, 2.3.1.2 asks for at least five
    cut_body_at=MAX_ROBOTS_BYTES,
)
"""Delivered to the robots cache."""

_AWAITED = Kind(name="", is_page=False, is_users=True, waits_for_robots=True, is_awaited=True)

FETCH = replace(_AWAITED, name="fetch", counts_as_fetch=True)
"""Delivered to the callback that waits."""

LOGIN = replace(
    _AWAITED, name="login", needs_login=False, makes_login=True, is_cached=False, obeys_robots=False
)
"""Delivered to the login that waits. The user asked for it, so robots.txt sets only its pace."""

DOWNLOAD = replace(_AWAITED, name="download", is_cached=False, is_streamed=True, accept="*/*")
"""Delivered to the downloads actor, with its body in a file."""

BY_NAME = {kind.name: kind for kind in (PAGE, ROBOTS, FETCH, LOGIN, DOWNLOAD)}
