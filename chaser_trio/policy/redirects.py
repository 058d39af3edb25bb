"""The next hop of a redirect, by the Fetch standard."""

from urllib.parse import quote

import can_ada

from chaser_trio import urls
from chaser_trio.errors import InvalidRequest
from chaser_trio.headers import Headers
from chaser_trio.request import Request
from chaser_trio.response import Response

_REDIRECTS = frozenset({301, 302, 303, 307, 308})
_BODY_HEADERS = ("content-encoding", "content-language", "content-location", "content-type")
_ASCII = bytes(range(128))


def is_redirect(status: int, headers: Headers) -> bool:
    return status in _REDIRECTS and "location" in headers


def redirect_of(request: Request, response: Response) -> Request | None:
    """Where the response sends a browser. Raises `InvalidRequest` if that is no http(s) URL."""
    status = response.status
    if is_redirect(status, response.headers):
        raw = response.headers.get_list("location")[0].encode("latin-1", "replace")
        location = quote(raw, safe=_ASCII)
        as_get = status == 303 or (status < 303 and request.method == "POST")
    elif status == 200 and not (request.use_browser or response.rendered) and response.refresh_url:
        location, as_get = response.refresh_url, True
    else:
        return None
    try:
        url = (can_ada.parse(response.url) + location).href
    except ValueError:
        raise InvalidRequest(f"{urls.without_password(location)!r} is not a valid URL") from None
    route = urls.route_of(request.url)
    if route and "#" not in url and status not in (200, 303):  # a script's move is a 303 too
        url += f"#{route}"
    if as_get and request.method != "HEAD":
        headers = request.headers.without(_BODY_HEADERS)
        request = request.replace(method="GET", body=b"", headers=headers)
    if not keeps_credentials(request.url, urls.parse(url).origin + "/"):
        request = request.replace(headers=request.headers.without_credentials())
    return request.replace(url=url)


def keeps_credentials(source: str, target: str) -> bool:
    """True within one origin, and from http to https on one host's default ports."""
    origin = urls.origin_of(source)
    return urls.origin_of(target) in (origin, f"https://{origin.removeprefix('http://')}")
