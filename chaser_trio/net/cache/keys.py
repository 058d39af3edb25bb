"""What makes two calls the same to the cache. Only digests of a request ever reach the disk."""

from hashlib import sha256

import attrs

from chaser_trio.headers import Headers
from chaser_trio.net.transport import BrowserOptions, HttpRequest

# Fields that change the answer, whether or not the server admits it in `Vary`.
_SELECTING_FIELDS = (
    "accept",
    "accept-language",
    "authorization",
    "if-modified-since",
    "if-none-match",
    "range",
    "x-api-key",
)


@attrs.frozen
class Key:
    """The names of the cookies tell a page before a login from the same page after it.

    Their values change from run to run, and would only cause misses.
    """

    request: str
    fields: str
    cookie_names: str

    @property
    def variant(self) -> str:
        return f"{self.fields}-{self.cookie_names}"


def key_of(call: HttpRequest) -> Key:
    cookies = filter(None, call.headers.get("cookie", "").split(";"))
    names = {cookie.partition("=")[0].strip() for cookie in cookies}
    names |= {cookie.name for cookie in call.browser.cookies} if call.browser else set()
    browser = _browser_options(call.browser) if call.browser else None
    return Key(
        _digest(call.method, call.url, sha256(call.body).hexdigest(), browser),
        _digest(*map(call.headers.get, _SELECTING_FIELDS)),
        _digest(*sorted(names)),
    )


def vary_digest(request: Headers, reply: Headers) -> str:
    """RFC 9111, 4.1."""
    return _digest(*(request.get(name.strip()) for name in reply.get("vary", "").split(",")))


def _browser_options(browser: BrowserOptions) -> tuple[object, ...]:
    interact = getattr(browser.interact, "func", browser.interact)  # inside a partial
    name = getattr(interact, "__qualname__", type(interact).__qualname__)
    return browser.wait_for, browser.screenshot, browser.capture_json, name


def _digest(*parts: object) -> str:
    return sha256(ascii(parts).encode()).hexdigest()[:32]
