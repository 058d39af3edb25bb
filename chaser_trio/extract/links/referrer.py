"""What a request tells of the page that it comes from (Referrer Policy, 8.3; Fetch, 3.2).

A browser's default policy tells the page's URL to its own origin, only the origin to another, and
nothing on the way from https to http. A page may ask for less. One that asks for more, as with
`unsafe-url`, gets the default, since the URL of a logged-in page may hold a secret.
"""

from collections.abc import Iterable

from chaser_trio import urls
from chaser_trio.headers import Headers

DEFAULT_POLICY = "strict-origin-when-cross-origin"

_MAX_URL_LENGTH = 4096
_ONLY_THE_ORIGIN = ("origin", "strict-origin")
_POLICIES = (
    *("no-referrer", "same-origin", *_ONLY_THE_ORIGIN, DEFAULT_POLICY),
    *("origin-when-cross-origin", "no-referrer-when-downgrade", "unsafe-url"),
)
_OLD_NAMES = {"never": "no-referrer", "always": "unsafe-url", "default": DEFAULT_POLICY}


def policy_of(headers: Headers, meta: Iterable[str] = ()) -> str:
    """The last policy that a response names. `meta` has the content of its `referrer` tags."""
    named = [name.strip().lower() for name in headers.get("referrer-policy", "").split(",")]
    named += [_OLD_NAMES.get(name, name) for name in map(str.lower, meta)]
    return next((name for name in reversed(named) if name in _POLICIES), DEFAULT_POLICY)


def referer_for(target: str, source: str, policy: str) -> str:
    """The `Referer` of a request from the page at `source`, or "" if it has none."""
    page = urls.parse(source)
    page.username = page.password = page.hash = ""
    is_own = page.origin == urls.origin_of(target)
    is_downgrade = page.protocol == "https:" and target.startswith("http:")
    if is_downgrade or policy == "no-referrer" or (policy == "same-origin" and not is_own):
        return ""
    is_whole = is_own and policy not in _ONLY_THE_ORIGIN and len(page.href) <= _MAX_URL_LENGTH
    return page.href if is_whole else f"{page.origin}/"


def origin_for(target: str, source: str, policy: str) -> str:
    """The `Origin` of a POST from the page at `source`."""
    return urls.parse(source).origin if referer_for(target, source, policy) else "null"
