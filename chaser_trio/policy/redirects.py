"""The next hop of a redirect, by the Fetch standard."""

from contextlib import suppress
from urllib.parse import quote

import can_ada

from chaser_trio import urls
from chaser_trio.errors import InvalidRequest
from chaser_trio.extract.content import HTML_TYPES, declared_type
from chaser_trio.extract.links import referrer
from chaser_trio.headers import Headers
from chaser_trio.request import Request
from chaser_trio.response import Response

_REDIRECTS = frozenset({301, 302, 303, 307, 308})
_BODY_HEADERS = ("content-encoding", "content-language", "content-location", "content-type")
_ASCII = bytes(range(128))


def is_redirect(status: int, headers: Headers) -> bool:
    """Whether a browser would follow a response with this head."""
    return status in _REDIRECTS and "location" in headers


def is_attachment(headers: Headers) -> bool:
    """Whether a browser would save the body, and not show it (RFC 6266, 4.2)."""
    kind = headers.get("content-disposition", "").partition(";")[0].partition(",")[0]
    return "=" not in kind and kind.strip().lower() not in ("", "inline")


def is_shown_as_page(headers: Headers) -> bool:
    """Whether the head says that the body is HTML for a browser to show."""
    is_html = declared_type(headers.get_list("content-type")) in HTML_TYPES
    return is_html and not is_attachment(headers)


def location_of(url: str, headers: Headers) -> str:
    """The first `Location` of the response from `url`, made absolute, or `InvalidRequest`."""
    raw = headers.get_list("location")[0].encode("latin-1", "replace")
    return _joined(url, quote(raw, safe=_ASCII))


def _joined(base: str, reference: str) -> str:
    try:
        return (can_ada.parse(base) + reference).href
    except ValueError:
        raise InvalidRequest(f"{urls.without_password(reference)!r} is not a valid URL") from None


def redirect_of(request: Request, response: Response) -> Request | None:
    """Where the response sends a browser. Raises `InvalidRequest` if that is no http(s) URL."""
    status = response.status
    if is_redirect(status, response.headers):
        url = location_of(response.url, response.headers)
        as_get = status == 303 or (status < 303 and request.method == "POST")
    elif status == 200 and not (request.use_browser or response.rendered) and response.refresh_url:
        if is_attachment(response.headers):  # the refresh is for the page that linked to it
            return None
        url, as_get = _joined(response.url, response.refresh_url), True
    else:
        return None
    route = urls.route_of(request.url)
    if route and "#" not in url and status not in (200, 303):  # a script's navigation is a 303
        url += f"#{route}"
    if as_get and request.method != "HEAD":
        headers = request.headers.without(_BODY_HEADERS)
        headers = headers if request.method == "GET" else headers.without(["origin"])
        request = request.replace(method="GET", body=b"", headers=headers)
    headers = _onward_headers(request, response, urls.parse(url).origin + "/")
    return request.replace(url=url, headers=headers)


def _onward_headers(request: Request, response: Response, target: str) -> Headers:
    """Each hop may tell less of who asks and from where, and none tells more than the last."""
    headers = request.headers
    if not keeps_credentials(request.url, target):
        headers = headers.without_credentials()
    leaves = urls.origin_of(request.url) != urls.origin_of(target)
    if leaves and "origin" in headers and request.method not in ("GET", "HEAD"):
        headers |= {"Origin": "null"}  # or any site could pass on a POST in the name of another
    policy = referrer.policy_of(response.headers)
    if (source := headers.get("referer")) and (leaves or policy != referrer.DEFAULT_POLICY):
        with suppress(InvalidRequest):  # the user's own, which need not be a web address
            headers |= {"Referer": referrer.referer_for(target, source, policy)}
    return headers


def keeps_credentials(source: str, target: str) -> bool:
    """True within one origin, and from http to https on one host's default ports."""
    origin = urls.origin_of(source)
    return urls.origin_of(target) in (origin, f"https://{origin.removeprefix('http://')}")
