"""The stored form of a login, and how a response shows that its session has expired."""

import re
from collections.abc import Awaitable, Callable, Iterable, Mapping

from msgspec import Struct

from chaser_trio import urls
from chaser_trio.errors import InvalidRequest, Skip
from chaser_trio.policy.cookies import Cookie, site_of
from chaser_trio.policy.harm.guard import offers_logout
from chaser_trio.policy.redirects import is_redirect, location_of
from chaser_trio.response import Response
from chaser_trio.runtime.reprs import repr_without
from chaser_trio.sessions import pages

LocalStorage = Mapping[str, Mapping[str, str]]  # by origin, as in `https://a.example:8443`

_SESSION_COOKIE = re.compile("sess|sid|auth|token|jwt|log|user|member|^id$", re.IGNORECASE)


class SessionConfig(Struct, frozen=True, kw_only=True):
    """A trapper's `Session`, with its methods bound."""

    login: Callable[[], Awaitable[object] | object] | None
    expired: Callable[[Response], Awaitable[object] | object] | None
    logged_out: str | None = None  # a CSS query
    user: str = ""  # a digest that tells who logs in, where the trapper's name does not


class Login(Struct, frozen=True, kw_only=True):
    """One login of a session, as it is stored and shared. Its cookies are in jars of its own."""

    number: int = 0  # rises with each try
    is_ready: bool = False
    page: str = ""  # the first that it fetched, without the query
    commands: Mapping[str, str] = {}  # what counts of that query, as in `index.php?route=login`
    form: tuple[str, ...] = ()  # the names of the fields that are typed in its form
    headers: Mapping[str, str] = {}
    is_doubtful: bool = False  # it ended on a page that asks for a password
    user: str = ""
    runs_out: float | None = None  # when its cookie does

    __repr__ = repr_without("headers")

    def is_at(self, url: str) -> bool:
        """Whether the URL is that of its page."""
        return bool(self.page) and pages.is_same_page(url, self.page, self.commands)

    def has_run_out(self, now: float) -> bool:
        """A site may then show its public pages, with no sign that anything is amiss."""
        return self.runs_out is not None and now >= self.runs_out


def page_of(url: str) -> str:
    """A URL without its query and its fragment."""
    return urls.without_fragment(url).partition("?")[0]


def when_cookies_run_out(cookies: Iterable[Cookie], now: float) -> float | None:
    """Of the cookies that a login has set, when the first that may hold the session expires."""
    live = [each for each in cookies if each.expires is None or each.expires > now]
    likely = [each for each in live if _SESSION_COOKIE.search(each.name)]
    if likely:
        return min((each.expires for each in likely if each.expires), default=None)
    ends = [each.expires for each in live if each.expires]
    return max(ends) if ends and len(ends) == len(live) else None


def is_turned_away(
    response: Response,
    asked_for: str,
    login: Login,
    *,
    logged_out: str | None = None,
    is_repeat: bool = False,
) -> bool:
    """The default test for an expired session. `is_repeat`: a new login was made for this URL.

    A redirect to what only looks like a login page counts once. If it comes again under a new
    login, it is the way into another part of the site, and is followed.
    """
    if response.status == 401:
        return True
    if pages.looks_like_login(asked_for):
        return False
    target = _target_of(response)
    if login.is_at(target) and not login.is_at(asked_for):
        return True
    if target != response.url:
        is_own = site_of(urls.host_of(target)) == site_of(urls.host_of(asked_for))
        return is_own and not is_repeat and pages.looks_like_login(target)
    try:
        return shows_form(response, login.form) or matches(response, logged_out)
    except Skip:  # the page cannot be parsed, and the parser will say so
        return False


def is_login_instead(page: Response) -> bool:
    """Whether a login page came for another URL. A page that only has such a form is none."""
    asked_for = page.history[0].url if page.history else page.url
    if b"password" not in page.body or pages.looks_like_login(asked_for):
        return False
    is_named_so = pages.looks_like_login(page.url) or pages.is_headed_login(page)
    return is_named_so and bool(pages.login_form(page)) and not offers_logout(page)


def shows_form(page: Response, names: Iterable[str]) -> bool:
    """Whether a page asks for these fields of a login. Some sites hide that form in every page."""
    if not (names and page.is_html and b"password" in page.body.lower()):
        return False
    form = pages.login_form(page, set(names))
    return bool(form and len(form.css(pages.PASSWORD)) == 1 and not offers_logout(page))


def matches(page: Response, query: str | None) -> bool:
    """Whether there is a query, and the page has a match."""
    return bool(query and page.is_html and page.css(query))


def _target_of(response: Response) -> str:
    try:
        if is_redirect(response.status, response.headers):
            return urls.parse(location_of(response.url, response.headers)).href
        return response.refresh_url or response.url
    except (InvalidRequest, Skip):
        return response.url


def merged(current: LocalStorage, given: LocalStorage, left: LocalStorage) -> LocalStorage:
    """`current`, with the changes that a page made between `given` and `left`."""
    origins = dict(current)
    for origin, values in left.items():
        before, now = given.get(origin, {}), current.get(origin, {})
        kept = {name: value for name, value in now.items() if name in values or name not in before}
        origins[origin] = kept | {k: v for k, v in values.items() if before.get(k) != v}
    return origins
