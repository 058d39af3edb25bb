"""What makes two requests the same to the cache. Only digests of a request ever reach the disk."""

from hashlib import sha256

from msgspec import Struct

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


class Key(Struct, frozen=True):
    """Where a response is stored. Each part is a digest.

    The names of the cookies tell a page before a login from the same page after it. Their values
    change from run to run, and would only cause misses. A request's own `Cookie` header is among
    the `fields`, values and all, since the user chose it to get another answer.
    """

    request: str
    fields: str
    cookie_names: str

    @property
    def variant(self) -> str:
        """The name of the file within the request's folder."""
        return f"{self.fields}-{self.cookie_names}"


def key_of(request: HttpRequest) -> Key:
    """Where the response to a request is kept."""
    cookies = filter(None, request.headers.get("cookie", "").split(";"))
    names = {cookie.partition("=")[0].strip() for cookie in cookies}
    names |= {cookie.name for cookie in request.browser.cookies} if request.browser else set()
    browser = _browser_options(request.browser) if request.browser else None
    account = [request.account] if request.account else []  # so that keys of format 1 hold
    headers = request.headers.without_credentials() if account else request.headers
    own_cookies = [request.own_cookies] if request.own_cookies else []
    return Key(
        _digest(request.method, request.url, sha256(request.body).hexdigest(), browser, *account),
        _digest(*map(headers.get, _SELECTING_FIELDS), *own_cookies),
        _digest(*sorted(names)),
    )


def vary_digest(request: Headers, response: Headers) -> str:
    """A digest of the request's values for the fields that `Vary` names (RFC 9111, 4.1)."""
    return _digest(*(request.get(name.strip()) for name in response.get("vary", "").split(",")))


def _browser_options(browser: BrowserOptions) -> tuple[object, ...]:
    interact = getattr(browser.interact, "func", browser.interact)  # inside a partial
    name = getattr(interact, "__qualname__", type(interact).__qualname__)
    scroll = [browser.scroll] if browser.scroll else []  # so that keys of format 1 hold
    return browser.wait_for, browser.screenshot, browser.capture_json, name, *scroll


def _digest(*parts: object) -> str:
    return sha256(ascii(parts).encode()).hexdigest()[:32]
