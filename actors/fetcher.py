"""A host's fetcher: sends what it is leased over its own connections, and says how that went.

Every lease gets exactly one report to the frontier, sent before its page goes on to the parser.
"""

from functools import partial
from typing import Any

import anyio
import attrs

from chaser_trio import urls
from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Receiver, Sender, drain, send
from chaser_trio.errors import Retry, Skip
from chaser_trio.net.transport import BrowserCall, Call, Reply, Transport
from chaser_trio.policy import outgoing, verdicts
from chaser_trio.policy.faults import Fault, FetchError
from chaser_trio.policy.outcome import Attempt, Outcome
from chaser_trio.policy.plan import Plan
from chaser_trio.policy.retry import retry_after
from chaser_trio.policy.robots import MAX_ROBOTS_BYTES
from chaser_trio.policy.scope import after_reply
from chaser_trio.policy.ticket import Ticket, identity
from chaser_trio.response import Hop, Response
from chaser_trio.runtime import call, cleanup_scope, nursery


async def run_fetcher(
    plan: Plan,
    transport: Transport,
    frontier: Sender[m.ToFrontier],
    leases: Receiver[m.Lease],
    pages: Sender[m.Page],
) -> None:
    """End once `leases` is closed and all are reported. Always closes the transport."""
    try:
        async with nursery() as group:
            async for first in leases:
                for lease in (first, *drain(leases)):
                    group.start_soon(_Fetch(plan, transport, frontier, pages, lease).run)
    finally:
        with cleanup_scope():
            await transport.aclose()


class _HookError(Exception):
    """A user's hook raised the cause of this."""


class _Fetch:
    def __init__(
        self,
        plan: Plan,
        transport: Transport,
        frontier: Sender[m.ToFrontier],
        pages: Sender[m.Page],
        lease: m.Lease,
    ) -> None:
        self._plan, self._transport, self._lease = plan, transport, lease
        self._frontier, self._pages = frontier, pages
        self._ticket = lease.ticket
        self._request = lease.ticket.request()
        self._sent_at: float | None = None
        self._attempt = Attempt()
        self._reply: Reply | None = None
        self._response: Response | None = None

    async def run(self) -> None:
        error: BaseException | None = None
        try:
            end = self._lease.refusal or await self._fetch()
        except (FetchError, Skip, Retry) as raised:
            error, end = raised, verdicts.of_error(raised, self._attempt.status)
        except _HookError as raised:
            error = raised.__cause__ or raised
            end = verdicts.of_error(error, self._attempt.status)
        if isinstance(end, Outcome):
            await self._conclude(end, error)
        elif end:
            await send(self._frontier, self._report(hop=end))
        else:
            await send(self._frontier, m.Unsent(self._lease))

    async def _fetch(self) -> Outcome | Ticket | None:
        """How it ended, or the next hop; None if it is too late to send."""
        plan, leased = self._plan, self._request
        for_robots = self._ticket.course.robots_for
        for hook in plan.before_request:
            self._request = await _apply(hook, self._request, may_refuse=not for_robots)
        if urls.origin_of(self._request.url) != urls.origin_of(leased.url):
            return verdicts.next_hop(plan, self._ticket, leased, 307, self._request)
        if self._lease.send_by is not None and plan.clock() > self._lease.send_by:
            return None
        self._response = await self._exchange()
        for hook in () if for_robots else plan.after_response:
            self._response = await _apply(hook, self._response, may_refuse=True)
        sent = self._request
        if self._reply and self._reply.interacted:  # a login must not be typed into the next site
            sent = sent.replace(interact=None, wait_for=None)
        return verdicts.of_response(plan, self._ticket, sent, self._response)

    async def _exchange(self) -> Response:
        plan, started = self._plan, self._plan.clock()
        try:
            with anyio.move_on_after(None if self._request.use_browser else plan.settings.timeout):
                self._reply = await self._transport.send(self._call())
            if (reply := self._reply) is None:
                detail = f"no whole answer within {plan.settings.timeout:g} s"
                raise FetchError(Fault.TIMEOUT, detail, unsent=self._sent_at is None)
        except FetchError as error:
            self._attempt = Attempt(
                sent_at=self._sent_at,
                took=plan.clock() - started,
                fault=error.fault,
                unsent=error.unsent,
            )
            raise
        now, ticket = plan.clock(), self._ticket
        self._attempt = Attempt(
            sent_at=self._sent_at,
            took=now - started - (0 if reply.from_cache else reply.rendering),
            status=reply.status,
            retry_after=retry_after(reply.headers, now) if reply.status >= 400 else None,
            size=len(reply.body),
            from_cache=reply.from_cache,
        )
        self._ticket = after_reply(ticket, reply.private)
        return Response(
            url=reply.url or self._url,
            request=self._request,
            status=reply.status,
            headers=reply.headers,
            body=reply.body,
            depth=ticket.depth,
            elapsed=now - started,
            http_version=reply.http_version,
            from_cache=reply.from_cache,
            history=tuple(Hop(*each) for each in ticket.course.history),
            body_dropped=reply.body_dropped,
            screenshot=reply.screenshot,
            fetched_json=reply.fetched_json,
        )

    @property
    def _url(self) -> str:
        request = self._request
        return request.url if request.use_browser else urls.without_fragment(request.url)

    def _call(self) -> Call:
        plan, ticket, request = self._plan, self._ticket, self._request
        brief, for_robots = plan.brief(ticket), bool(ticket.course.robots_for)
        return Call(
            url=self._url,
            method=request.method,
            headers=outgoing.headers_for(plan, ticket, request, self._lease.cookie_header),
            body=request.body,
            proxy=self._lease.proxy,
            allow_private=brief.scope.allows_private(ticket.host, ticket.lineage),
            max_body_bytes=MAX_ROBOTS_BYTES if for_robots else plan.settings.max_body_bytes,
            truncate=for_robots,
            wants_body=partial(outgoing.wants_body, plan, ticket, request),
            on_sent=self._on_sent,
            fresh_for=plan.robots.ttl if for_robots and not self._lease.pace.parked else 0,
            is_retry=ticket.course.attempts > 0,
            browser=self._browser_call() if request.use_browser else None,
        )

    def _browser_call(self) -> BrowserCall:
        request, brief = self._request, self._plan.brief(self._ticket)
        interact = request.interact
        return BrowserCall(
            cookies=self._lease.site_cookies,
            wait_for=request.wait_for,
            screenshot=request.screenshot,
            capture_json=request.capture_json,
            interact=brief.method(interact) if isinstance(interact, str) else interact,
        )

    async def _on_sent(self) -> None:
        self._sent_at = self._plan.clock()
        if self._lease.paced:
            await send(self._frontier, m.Sent(self._ticket, self._sent_at))

    async def _conclude(self, outcome: Outcome, error: BaseException | None) -> None:
        ticket, attempt = self._ticket, self._attempt
        trouble = None
        if isinstance(error, Retry) or attempt.fault or self._is_bad_status():
            trouble = m.Trouble(self._request.method, wanted_by_hook=isinstance(error, Retry))
        if ticket.course.robots_for:
            file = verdicts.of_robots(self._plan, outcome, self._response)
            await send(self._frontier, self._report(robots=file, trouble=trouble))
            return
        if outcome.state == "done" and not trouble and ticket.course.history:
            ticket, outcome = await self._land(outcome)
        spent = outcome.state != "skipped" and self._plan.counts(ticket)
        await send(self._frontier, self._report(spent=spent, trouble=trouble))
        if trouble and await trouble.answer.get():
            return
        page = m.Page(
            ticket=ticket,
            request=self._request,
            outcome=outcome,
            response=self._response,
            error=error,
            size=attempt.size,
        )
        await send(self._pages, page)

    def _is_bad_status(self) -> bool:
        status = self._attempt.status or 0
        return status >= 400 or status in self._plan.retry.statuses

    async def _land(self, outcome: Outcome) -> tuple[Ticket, Outcome]:
        ticket = self._ticket
        key = identity(self._lease.ticket.request(), ticket.lineage.trapper)
        if not ticket.course.filtered or key == ticket.key:
            return ticket, outcome
        if await m.ask(self._frontier, m.Landing(ticket, key)):
            return attrs.evolve(ticket, landed=key), outcome
        return ticket, Outcome.of_duplicate(outcome.status)

    def _report(self, **ending: Any) -> m.Fetched:
        reply = self._reply
        return m.Fetched(
            lease=self._lease,
            attempt=self._attempt,
            set_cookies=reply.headers.get_list("set-cookie") if reply else (),
            browser_cookies=reply.cookies if reply else (),
            **ending,
        )


async def _apply(hook: Any, subject: Any, *, may_refuse: bool) -> Any:
    try:
        replacement = await call(hook, subject)
        if not isinstance(replacement, type(subject) | None):
            raise TypeError(f"{hook.__qualname__} must return a {type(subject).__name__} or None")
    except (Skip, Retry):
        if may_refuse:
            raise
        return subject
    except Exception as error:
        raise _HookError from error
    return subject if replacement is None else replacement
