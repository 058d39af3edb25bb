"""From what a transport received to the user's `Response`, and the frontier's `Attempt`."""

from msgspec import Struct

from chaser_trio.actors.fetcher.outgoing import url_to_send
from chaser_trio.actors.messages import Lease
from chaser_trio.net.transport import HttpResponse
from chaser_trio.policy.outcome import Attempt
from chaser_trio.policy.retry import retry_after
from chaser_trio.request import Request
from chaser_trio.response import Hop, Response


class Incoming(Struct, frozen=True):
    """One answer, as the transport, the user and the frontier see it."""

    received: HttpResponse
    response: Response
    attempt: Attempt


def read(
    lease: Lease,
    request: Request,
    received: HttpResponse,
    *,
    started: float,
    sent_at: float | None,
    latency: float,
    now: float,
) -> Incoming:
    """`request` is the leased one as the hooks left it."""
    queued, status = lease.queued, received.status
    attempt = Attempt(
        sent_at=sent_at,
        took=latency - (0 if received.from_cache else received.rendering),
        status=status,
        retry_after=retry_after(received.headers, now) if status >= 400 else None,
        size=len(received.body),
        from_cache=received.from_cache,
        from_private=received.private,
        may_be_logged_in=bool(lease.cookie_header) or "set-cookie" in received.headers,
        interacted=received.interacted,
        rendered=received.rendering > 0,
        scroll_cut=received.scroll_cut,
        note=rendered_note(received, since="its request asked for that"),
    )
    response = Response(
        url=received.url or url_to_send(request),
        request=request,
        status=status,
        headers=received.headers,
        body=received.body,
        depth=queued.depth,
        elapsed=now - started,
        http_version=received.http_version,
        from_cache=received.from_cache,
        history=tuple(Hop(*each) for each in queued.state.history),
        body_dropped=received.body_dropped,
        fetched_at=received.fetched_at,
        unchanged_since=received.unchanged_since,
        rendered=attempt.rendered,
        scroll_cut=received.scroll_cut,
        screenshot=received.screenshot,
        fetched_json=received.fetched_json,
    )
    return Incoming(received, response, attempt)


def rendered_note(received: HttpResponse, *, since: str) -> str:
    """Empty unless the browser has rendered it."""
    if not received.rendering:
        return ""
    cut = received.scroll_cut and f"; scrolling was cut short: {received.scroll_cut}"
    return f"rendered, since {since}{cut}"
