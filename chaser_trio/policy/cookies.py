"""Cookies by RFC 6265bis. A jar holds one site's cookies, so no request pays for other sites."""

import json
import math
import re
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import attrs

from chaser_trio.errors import SettingsError
from chaser_trio.headers import Headers
from chaser_trio.policy.set_cookie import CONTROL, SetCookie, parse_set_cookie
from chaser_trio.urls import host_of

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList

MAX_COOKIES_PER_SITE = 180

_PATH = re.compile(r"//[^/]*([^?#]*)")


@attrs.frozen
class Cookie:
    """A cookie for `domain` alone or, with a leading dot or `host_only=False`, subdomains too."""

    name: str
    """The name, with no `=`, `;` or control character."""
    value: str = attrs.field(repr=False)
    """The value, with no `;` or control character. `repr` leaves it out."""
    domain: str = attrs.field(kw_only=True)
    """A host, with no scheme or port."""
    path: str = attrs.field(default="/", kw_only=True)
    """The cookie is sent to this path and those below it."""
    expires: float | None = attrs.field(default=None, kw_only=True)
    """In Unix seconds; None for a cookie that lasts as long as the crawl's state."""
    secure: bool = attrs.field(default=False, kw_only=True)
    """It is sent only over https, and no http response can replace it."""
    http_only: bool = attrs.field(default=False, kw_only=True)
    """A page's scripts cannot read it."""
    host_only: bool = attrs.field(default=True, kw_only=True)
    """It is not sent to subdomains."""
    created: float = attrs.field(default=0, kw_only=True, eq=False, repr=False)
    """In Unix seconds. A jar fills it in, and sends older cookies first."""

    def __attrs_post_init__(self) -> None:
        pair = f"{self.name}{self.value}"
        if ";" in pair or "=" in self.name or CONTROL.search(pair):
            raise SettingsError(
                f"the cookie {self.name!r} has a ';', a control character, or '=' in its name"
            )
        if "/" in self.domain or (":" in self.domain and not self.domain.endswith("]")):
            raise SettingsError(
                f"the domain of the cookie {self.name!r} must be a host, with no scheme or port"
            )
        if self.domain.startswith("."):
            object.__setattr__(self, "host_only", False)
        object.__setattr__(self, "domain", self.domain.removeprefix(".").lower())

    @property
    def address(self) -> str:
        """Its domain, path and name as ASCII text. A host-only cookie shares it with its twin."""
        return json.dumps([self.domain, self.path, self.name])

    @property
    def id(self) -> str:
        """ASCII text that a cookie shares with the one that replaces it."""
        return self.address if self.host_only else f".{self.address}"

    def expired(self, now: float) -> bool:
        """Whether its life is over at `now`, in Unix seconds."""
        return self.expires is not None and self.expires <= now


class CookieJar:
    """Methods that change the jar return the changes; a cookie that is gone has expired."""

    def __init__(self, cookies: Iterable[Cookie] = ()) -> None:
        self._cookies = {cookie.id: cookie for cookie in sorted(cookies, key=_age)}  # oldest first

    def receive(self, url: str, set_cookie_values: Iterable[str], now: float) -> list[Cookie]:
        """Take a response's `Set-Cookie` values, in which each character stands for one byte."""
        changes: dict[str, Cookie] = {}
        for value in set_cookie_values:
            cookie = (offer := parse_set_cookie(value, now)) and _accept(offer, url)
            if cookie and (url.startswith("https:") or self._http_may_set(cookie, now)):
                changes |= {change.id: change for change in self.put(cookie, now)}
        return list(changes.values())

    def put(self, cookie: Cookie, now: float) -> list[Cookie]:
        """Add, replace or, with one that has expired, delete a cookie."""
        old = self._cookies.get(cookie.id)
        if cookie.expired(now):
            return [self._remove(old)] if old else []
        if cookie == old:
            return []
        changes = [] if old else self._make_room(now)
        created = old.created if old else self._after_the_newest(now)
        self._cookies[cookie.id] = cookie = attrs.evolve(cookie, created=created)
        return [*changes, cookie]

    def header(self, url: str, now: float) -> str:
        """The value of the `Cookie` header (5.8.3), or "" when there is nothing to send."""
        if not self._cookies:
            return ""
        host, path, secure = host_of(url), _path_of(url), url.startswith("https:")
        matches = [
            cookie
            for cookie in self.live(now)
            if (host == cookie.domain or (not cookie.host_only and _is_under(host, cookie.domain)))
            and _path_matches(path, cookie.path)
            and (secure or not cookie.secure)
        ]
        matches.sort(key=lambda cookie: -len(cookie.path))
        return "; ".join(f"{each.name}={each.value}".removeprefix("=") for each in matches)

    def live(self, now: float) -> list[Cookie]:
        """The cookies that have not expired, oldest first."""
        return [cookie for cookie in self._cookies.values() if not cookie.expired(now)]

    def _http_may_set(self, cookie: Cookie, now: float) -> bool:
        """Anyone on the way can forge an http response, so it must not touch a `Secure` cookie."""
        return not cookie.secure and not any(
            old.secure
            and old.name == cookie.name
            and not old.expired(now)
            and _domains_overlap(old.domain, cookie.domain)
            and _path_matches(cookie.path, old.path)
            for old in self._cookies.values()
        )

    def _after_the_newest(self, now: float) -> float:
        """No two cookies share a creation time, so their order survives being stored."""
        newest = next(reversed(self._cookies.values()), None)
        return max(now, math.nextafter(newest.created, math.inf)) if newest else now

    def _make_room(self, now: float) -> list[Cookie]:
        """A login is usually the oldest cookie, and Secure or HttpOnly, so the others go first."""
        if len(self._cookies) < MAX_COOKIES_PER_SITE:
            return []

        def worth(cookie: Cookie) -> tuple[bool, ...]:
            return not cookie.expired(now), cookie.secure, cookie.http_only

        return [self._remove(min(self._cookies.values(), key=worth))]

    def _remove(self, cookie: Cookie) -> Cookie:
        del self._cookies[cookie.id]
        return _deleted(cookie)


def pairs_in(headers: Headers) -> list[str]:
    """Each `name=value` in a request's `Cookie` header."""
    pairs = ";".join(headers.get_list("cookie")).split(";")
    return list(filter(None, map(str.strip, pairs)))


def overriding(given: Sequence[str], header: str) -> str:
    """A `Cookie` header in which the `given` pairs take the place of any with their names."""
    if not given:
        return header
    names = {pair.partition("=")[0].strip() for pair in given}
    kept = (pair for pair in header.split("; ") if pair and pair.partition("=")[0] not in names)
    return "; ".join([*given, *kept])


@lru_cache(maxsize=16_384)
def site_of(host: str) -> str:
    """The registrable domain or, for an address, a single label or a public suffix, the host."""
    if "." not in host or _is_address(host):
        return host
    return _suffix_list().privatesuffix(host) or host


@cache
def _suffix_list() -> "PublicSuffixList":
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList()


def _accept(offer: SetCookie, url: str) -> Cookie | None:
    """The storage model (5.7). A public suffix is refused as it is not of the host's site."""
    host = host_of(url)
    domain = offer.domain or host
    if domain != host and not (_is_under(host, domain) and site_of(domain) == site_of(host)):
        return None
    if not _keeps_its_prefix(offer):
        return None
    return Cookie(
        offer.name,
        offer.value,
        domain=domain,
        path=offer.path or _path_of(url).rpartition("/")[0] or "/",
        expires=offer.expires,
        secure=offer.secure,
        http_only=offer.http_only,
        host_only=not offer.domain,
    )


def _keeps_its_prefix(offer: SetCookie) -> bool:
    """A server trusts that a cookie with such a name was set in such a way (4.1.3)."""
    name = offer.name.lower()
    if name.startswith("__host-"):
        return offer.secure and not offer.domain and offer.path == "/"
    return offer.secure or not name.startswith("__secure-")


def _deleted(cookie: Cookie) -> Cookie:
    return attrs.evolve(cookie, value="", expires=0)


def _domains_overlap(one: str, other: str) -> bool:
    return one == other or _is_under(one, other) or _is_under(other, one)


def _age(cookie: Cookie) -> float:
    return cookie.created


def _is_address(host: str) -> bool:
    return host.endswith("]") or host.rpartition(".")[2].isdigit()


def _is_under(host: str, domain: str) -> bool:
    return host.endswith(f".{domain}") and not _is_address(host)


def _path_of(url: str) -> str:
    return _PATH.findall(url)[0] or "/"


def _path_matches(path: str, prefix: str) -> bool:
    """5.1.4."""
    return path == prefix or path.startswith(prefix if prefix.endswith("/") else f"{prefix}/")
