"""URLs by the WHATWG standard. All but `parse` expect a URL that `parse` has normalised."""

import re
import string
from base64 import b64encode
from urllib.parse import unquote_to_bytes

import can_ada

from chaser_trio.errors import InvalidRequest

MAX_SHOWN = 2_000

_ESCAPE = re.compile("%[0-9A-Fa-f]{2}")
# The second form is a password with a slash in it, which makes the URL invalid but no less secret.
_USERINFO = re.compile(r"(//)(?:[^/\s]*|[^/:\s]*:(?!\d+[/\s]).*)@")
_BARE_USERINFO = re.compile(r"""((?<!\S)['"]?)[^\s/:'"]+:(?!//|\d+/)\S+@""")  # with no scheme
# A name that may as well be that of a page's own id counts only with a session's usual value.
_SESSION = (
    r"(?:jsessionid|phpsessid|aspsessionid[a-z]*|cfid|cftoken|oscsid|zenid)=[^/;]*"
    r"|(?:sid|sessid|session_?id)=[0-9a-f]{32}(?![^/;])"
)
_SESSION_IN_PATH = re.compile(rf";(?:{_SESSION})|/\(S\([a-z0-5]{{24}}\)\)(?=/)", re.IGNORECASE)
_SESSION_FIELD = re.compile(_SESSION, re.IGNORECASE)
_UNRESERVED = frozenset(string.ascii_letters + string.digits + "-._~")


def parse(url: str) -> can_ada.URL:
    """Parse an absolute http(s) URL, or raise `InvalidRequest`."""
    try:
        parsed = can_ada.parse(url)
    except (ValueError, TypeError):
        parsed = None
    if parsed is not None and parsed.protocol in ("http:", "https:"):
        return parsed
    shown = without_password(str(url))[:200]
    if shown.lower().startswith(("http://", "https://")):
        raise InvalidRequest(f"{shown!r} is not a valid URL")
    raise InvalidRequest(f"{shown!r} is not a URL that starts with http:// or https://")


def take_authorization(url: can_ada.URL) -> str | None:
    """Remove `user:password@` from the URL, and return it as an Authorization value."""
    if not url.has_credentials():
        return None
    secret = unquote_to_bytes(f"{url.username}:{url.password}")
    url.username = url.password = ""
    return f"Basic {b64encode(secret).decode()}"


def without_password(url: str) -> str:
    """Make any URL, of any scheme, fit to show. It may stand in a sentence."""
    return _BARE_USERINFO.sub(r"\1***@", _USERINFO.sub(r"\1***@", url[:MAX_SHOWN]))


def without_fragment(url: str) -> str:
    return url.partition("#")[0]


def route_of(url: str) -> str:
    """The fragment, if it names a page of a single-page app, as `#/a` and `#!/b` do.

    `#/` is the page that the app shows anyway, and `#section` is a place within a page.
    """
    fragment = url.partition("#")[2].partition("#")[0]
    return fragment if fragment.startswith(("/", "!")) and fragment.strip("!/") else ""


def with_route_only(url: str) -> str:
    """Without any fragment but a route."""
    route = route_of(url)
    return f"{without_fragment(url)}#{route}" if route else without_fragment(url)


def origin_of(url: str) -> str:
    return url[: url.index("/", 8)]


def host_of(url: str) -> str:
    """The host name without the port; an IPv6 address keeps its brackets."""
    authority = url.split("/", 3)[2]
    return authority if authority[-1] == "]" else authority.rsplit(":", 1)[0]


def without_www(host: str) -> str:
    """The name that a host shares with its twin."""
    return host.removeprefix("www.")


def canonical(url: str) -> str:
    """The spelling that two URLs share when they name the same page, in any session."""
    return canonical_in_session(without_session(url))


def without_session(url: str) -> str:
    """Remove the session id that some servers put in each link."""
    if "=" not in url and "(" not in url:
        return url
    lowered = url.lower()
    if not any(hint in lowered for hint in ("id=", "sessionid", "cftoken=", "/(s(")):
        return url
    path, mark, query = without_fragment(url).partition("?")
    kept = "&".join(field for field in query.split("&") if not _SESSION_FIELD.fullmatch(field))
    return _SESSION_IN_PATH.sub("", path) + (mark if kept or not query else "") + kept


def canonical_in_session(url: str) -> str:
    """`canonical`, but with any session id, as the keys of format 1 have it."""
    url = without_fragment(url)
    if "%" in url:
        url = _ESCAPE.sub(_normal_escape, url)
    if "&" in url:
        path, mark, query = url.partition("?")
        fields = sorted(query.split("&"), key=lambda field: field.partition("=")[0])
        url = path + mark + "&".join(fields)
    return url


def _normal_escape(escape: re.Match[str]) -> str:
    """RFC 3986, 6.2.2."""
    character = chr(int(escape[0][1:], 16))
    return character if character in _UNRESERVED else escape[0].upper()
