"""What goes out with a request, and which bodies are worth reading."""

from fnmatch import fnmatchcase

from chaser_trio import urls
from chaser_trio.config import CrawlConfig
from chaser_trio.frontier.queued import QueuedRequest, url_of
from chaser_trio.headers import Headers
from chaser_trio.policy.redirects import is_redirect, keeps_credentials
from chaser_trio.request import Request

_ACCEPT = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"


def headers_for(
    config: CrawlConfig, queued: QueuedRequest, request: Request, cookies: str
) -> Headers:
    """Credentials from the settings or the seed go to the seed's origin alone."""
    fields = [("User-Agent", config.user_agent(queued.host)), ("Accept", _ACCEPT)]
    if queued.parent and queued.parent.startswith(urls.origin_of(request.url) + "/"):
        fields.append(("Referer", url_of(queued.parent)))
    headers = Headers(fields)
    provenance = queued.provenance
    if config.settings.headers or provenance.authorization:
        given = Headers(config.settings.headers)
        if provenance.authorization:
            given |= {"Authorization": provenance.authorization}
        trusted = keeps_credentials(provenance.seed, request.url)
        headers |= given if trusted else given.without_credentials()
    headers |= request.headers
    if cookies:
        headers |= {"Cookie": "; ".join([*headers.get_list("cookie"), cookies])}
    return headers


def wants_body(
    config: CrawlConfig, queued: QueuedRequest, request: Request, status: int, headers: Headers
) -> bool:
    """As in a browser, a redirect is followed whatever becomes of its body."""
    if is_redirect(status, headers) and config.follows(queued, status):
        return False
    mime_types = config.trapper_of(queued).mime_types.get(request.callback)
    if mime_types is None or queued.state.robots_for or status >= 300:
        return True
    label = headers.get("content-type", "").partition(";")[0].partition(",")[0].strip().lower()
    if label in mime_types or (mime_types and "/" not in label):  # unlabelled, it may be anything
        return True
    return any(fnmatchcase(label, pattern) for pattern in mime_types)
