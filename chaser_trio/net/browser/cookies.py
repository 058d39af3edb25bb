"""A site's cookies go into a page's context, and only what the page changed comes back.

So pages that are open at once never undo each other's changes.
"""

import time
from contextlib import suppress
from typing import Any

import attrs
from playwright.async_api import BrowserContext, Error
from playwright.async_api import Cookie as BrowserCookie

from chaser_trio.errors import SettingsError
from chaser_trio.net.browser.cookie_bytes import into_browser, out_of_browser
from chaser_trio.net.browser.rules import PageRules
from chaser_trio.policy.cookies import Cookie, CookieJar, site_of
from chaser_trio.urls import host_of


class CookieSync:
    """The cookies of one rendering."""

    def __init__(self, context: BrowserContext, rules: PageRules) -> None:
        self._context, self._rules = context, rules
        self._copied: dict[str, Cookie] = {}

    async def copy_in(self) -> None:
        """Give the page the site's cookies, and those that its document sets.

        The latter do not count among the `changes`, since the frontier reads them from the header.
        """
        rules, now = self._rules, time.time()
        jar = CookieJar(rules.options.cookies)
        jar.receive(rules.request.url, rules.document.headers.get_list("set-cookie"), now)
        if not (cookies := [_for_browser(self._as_given(each, now)) for each in jar.live(now)]):
            return
        try:
            await self._context.add_cookies(cookies)
        except Error:  # one that Chromium dislikes spoils the batch
            for cookie in cookies:
                with suppress(Error):
                    await self._context.add_cookies([cookie])
        self._copied = await self._in_browser()

    async def changes(self) -> tuple[Cookie, ...]:
        """What the page set, changed or deleted since `copy_in`."""
        held = await self._in_browser()
        gone = (cookie for key, cookie in self._copied.items() if key not in held)
        return (
            *(attrs.evolve(cookie, value="", expires=0) for cookie in gone),
            *(cookie for key, cookie in held.items() if cookie != self._copied.get(key)),
        )

    def _as_given(self, cookie: Cookie, now: float) -> Cookie:
        """Where a header has overridden the cookie, scripts see the value that the site saw."""
        for pair in self._rules.options.given_cookies:
            name, _, value = pair.partition("=")
            if name == cookie.name and CookieJar([cookie]).header(self._rules.request.url, now):
                return attrs.evolve(cookie, value=value)
        return cookie

    async def _in_browser(self) -> dict[str, Cookie]:
        """The cookies of the page's own site. Those of others must not replace a login there."""
        site, found = site_of(host_of(self._rules.request.url)), {}
        for fields in await self._context.cookies():
            with suppress(SettingsError):
                if site_of((cookie := _from_browser(fields)).domain) == site:
                    found[cookie.id] = cookie
        return found


def _for_browser(cookie: Cookie) -> Any:  # Playwright has no public name for this dict
    return {
        "name": into_browser(cookie.name),
        "value": into_browser(cookie.value),
        "domain": cookie.domain if cookie.host_only else f".{cookie.domain}",
        "path": cookie.path,
        "expires": cookie.expires or -1,
        "secure": cookie.secure,
        "httpOnly": cookie.http_only,
    }


def _from_browser(fields: BrowserCookie) -> Cookie:
    return Cookie(
        out_of_browser(fields["name"]),
        out_of_browser(fields["value"]),
        domain=fields["domain"],
        path=fields["path"],
        expires=None if fields["expires"] < 0 else fields["expires"],
        secure=fields["secure"],
        http_only=fields["httpOnly"],
    )
