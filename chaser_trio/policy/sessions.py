"""The stored form of a login, and how a response shows that its session has expired."""

import re
from collections.abc import Awaitable, Callable, Mapping

from msgspec import Struct

from chaser_trio import urls
from chaser_trio.errors import InvalidRequest
from chaser_trio.policy.redirects import is_redirect, location_of
from chaser_trio.reprs import repr_without
from chaser_trio.response import Response

LocalStorage = Mapping[str, Mapping[str, str]]  # by origin, as in `https://a.example:8443`

LOGOUT_URL = re.compile(r"[/=?&_](log|sign)[-_]?(out|off)(\.\w+)?([/?&=;]|$)", re.IGNORECASE)


class SessionConfig(Struct, frozen=True, kw_only=True):
    """A trapper's `Session`, with its methods bound."""

    login: Callable[[], Awaitable[object] | object] | None
    expired: Callable[[Response], Awaitable[object] | object] | None


class Login(Struct, frozen=True, kw_only=True):
    """One login of a session, as it is stored and shared. Its cookies are in jars of its own."""

    number: int = 0  # rises with each try
    is_ready: bool = False
    page: str = ""  # the first that it fetched, without the query
    headers: Mapping[str, str] = {}
    is_doubtful: bool = False  # it ended on a page that asks for a password

    __repr__ = repr_without("headers")


def page_of(url: str) -> str:
    """A URL without its query and its fragment."""
    return urls.without_fragment(url).partition("?")[0]


def is_turned_away(response: Response, asked_for: str, login_page: str) -> bool:
    """The default test for an expired session: a 401, or being sent to the login page."""
    if response.status == 401:
        return True
    target = response.url
    if is_redirect(response.status, response.headers):
        try:
            target = location_of(target, response.headers)
        except InvalidRequest:
            return False
    return page_of(target) == login_page != page_of(asked_for)


def merged(current: LocalStorage, given: LocalStorage, left: LocalStorage) -> LocalStorage:
    """`current`, with the changes that a page made between `given` and `left`."""
    origins = dict(current)
    for origin, values in left.items():
        before, now = given.get(origin, {}), current.get(origin, {})
        kept = {name: value for name, value in now.items() if name in values or name not in before}
        origins[origin] = kept | {k: v for k, v in values.items() if before.get(k) != v}
    return origins
