"""What goes out with a request, and which bodies are worth reading."""

from fnmatch import fnmatchcase

from chaser_trio import urls
from chaser_trio.headers import Headers
from chaser_trio.policy.plan import Plan
from chaser_trio.policy.redirects import is_redirect, keeps_credentials
from chaser_trio.policy.ticket import Ticket, url_of
from chaser_trio.request import Request

_ACCEPT = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"


def headers_for(plan: Plan, ticket: Ticket, request: Request, cookies: str) -> Headers:
    """Credentials from the settings or the seed go to the seed's origin alone."""
    fields = [("User-Agent", plan.user_agent(ticket.host)), ("Accept", _ACCEPT)]
    if ticket.parent and ticket.parent.startswith(urls.origin_of(request.url) + "/"):
        fields.append(("Referer", url_of(ticket.parent)))
    headers = Headers(fields)
    lineage = ticket.lineage
    if plan.settings.headers or lineage.authorization:
        given = Headers(plan.settings.headers)
        if lineage.authorization:
            given |= {"Authorization": lineage.authorization}
        trusted = keeps_credentials(lineage.seed, request.url)
        headers |= given if trusted else given.without_credentials()
    headers |= request.headers
    if cookies:
        headers |= {"Cookie": "; ".join([*headers.get_list("cookie"), cookies])}
    return headers


def wants_body(plan: Plan, ticket: Ticket, request: Request, status: int, headers: Headers) -> bool:
    """As in a browser, a redirect is followed whatever becomes of its body."""
    if is_redirect(status, headers) and plan.follows(ticket, status):
        return False
    mime_types = plan.brief(ticket).mime_types.get(request.callback)
    if mime_types is None or ticket.course.robots_for or status >= 300:
        return True
    label = headers.get("content-type", "").partition(";")[0].partition(",")[0].strip().lower()
    if label in mime_types or (mime_types and "/" not in label):  # unlabelled, it may be anything
        return True
    return any(fnmatchcase(label, pattern) for pattern in mime_types)
