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
from chaser_trio.config import CrawlConfig
from chaser_trio.errors import Retry, Skip
from chaser_trio.frontier.queued import QueuedRequest, identity
from chaser_trio.net.transport import BrowserOptions, HttpRequest, HttpResponse, Transport
from chaser_trio.policy import outgoing, verdicts
from chaser_trio.policy.faults import Fault, FetchError
from chaser_trio.policy.outcome import Attempt, Outcome
from chaser_trio.policy.retry import retry_after
from chaser_trio.policy.robots import MAX_ROBOTS_BYTES
from chaser_trio.policy.scope import after_reply
from chaser_trio.response import Hop, Response
from chaser_trio.runtime import call, cleanup_scope, nursery


async def run_fetcher(
    config: CrawlConfig,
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
                    group.start_soon(_Fetch(config, transport, frontier, pages, lease).run)
    finally:
        with cleanup_scope():
            await transport.aclose()


class _HookError(Exception):
    """A user's hook raised the cause of this."""


class _Fetch:
    def __init__(
        self,
        config: CrawlConfig,
        transport: Transport,
        frontier: Sender[m.ToFrontier],
        pages: Sender[m.Page],
        lease: m.Lease,
    ) -> None:
        self._config, self._transport, self._lease = config, transport, lease
        self._frontier, self._pages = frontier, pages
        self._queued = lease.queued
        self._request = lease.queued.request()
        self._sent_at: float | None = None
        self._attempt = Attempt()
        self._reply: HttpResponse | None = None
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

    async def _fetch(self) -> Outcome | QueuedRequest | None:
        """How it ended, or the next hop; None if it is too late to send."""
        config, leased = self._config, self._request
        for_robots = self._queued.state.robots_for
        for hook in config.before_request:
            self._request = await _apply(hook, self._request, may_refuse=not for_robots)
        if urls.origin_of(self._request.url) != urls.origin_of(leased.url):
            return verdicts.next_hop(config, self._queued, leased, 307, self._request)
        if self._lease.send_by is not None and config.clock() > self._lease.send_by:
            return None
        self._response = await self._exchange()
        for hook in () if for_robots else config.after_response:
            self._response = await _apply(hook, self._response, may_refuse=True)
        sent = self._request
        if self._reply and self._reply.interacted:  # a login must not be typed into the next site
            sent = sent.replace(interact=None, wait_for=None)
        return verdicts.of_response(config, self._queued, sent, self._response)

    async def _exchange(self) -> Response:
        config, started = self._config, self._config.clock()
        try:
            with anyio.move_on_after(
                None if self._request.use_browser else config.settings.timeout
            ):
                self._reply = await self._transport.send(self._call())
            if (reply := self._reply) is None:
                detail = f"no whole answer within {config.settings.timeout:g} s"
                raise FetchError(Fault.TIMEOUT, detail, unsent=self._sent_at is None)
        except FetchError as error:
            self._attempt = Attempt(
                sent_at=self._sent_at,
                took=config.clock() - started,
                fault=error.fault,
                unsent=error.unsent,
            )
            raise
        now, queued = config.clock(), self._queued
        self._attempt = Attempt(
            sent_at=self._sent_at,
            took=now - started - (0 if reply.from_cache else reply.rendering),
            status=reply.status,
            retry_after=retry_after(reply.headers, now) if reply.status >= 400 else None,
            size=len(reply.body),
            from_cache=reply.from_cache,
        )
        self._queued = after_reply(queued, reply.private)
        return Response(
            url=reply.url or self._url,
            request=self._request,
            status=reply.status,
            headers=reply.headers,
            body=reply.body,
            depth=queued.depth,
            elapsed=now - started,
            http_version=reply.http_version,
            from_cache=reply.from_cache,
            history=tuple(Hop(*each) for each in queued.state.history),
            body_dropped=reply.body_dropped,
            screenshot=reply.screenshot,
            fetched_json=reply.fetched_json,
        )

    @property
    def _url(self) -> str:
        request = self._request
        return request.url if request.use_browser else urls.without_fragment(request.url)

    def _call(self) -> HttpRequest:
        config, queued, request = self._config, self._queued, self._request
        trapper, for_robots = config.trapper_of(queued), bool(queued.state.robots_for)
        return HttpRequest(
            url=self._url,
            method=request.method,
            headers=outgoing.headers_for(config, queued, request, self._lease.cookie_header),
            body=request.body,
            proxy=self._lease.proxy,
            allow_private=trapper.scope.allows_private(queued.host, queued.provenance),
            max_body_bytes=MAX_ROBOTS_BYTES if for_robots else config.settings.max_body_bytes,
            truncate=for_robots,
            wants_body=partial(outgoing.wants_body, config, queued, request),
            on_sent=self._on_sent,
            fresh_for=config.robots.ttl if for_robots and not self._lease.throttle.parked else 0,
            is_retry=queued.state.attempts > 0,
            browser=self._browser_call() if request.use_browser else None,
        )

    def _browser_call(self) -> BrowserOptions:
        request, trapper = self._request, self._config.trapper_of(self._queued)
        interact = request.interact
        return BrowserOptions(
            cookies=self._lease.site_cookies,
            wait_for=request.wait_for,
            screenshot=request.screenshot,
            capture_json=request.capture_json,
            interact=trapper.method(interact) if isinstance(interact, str) else interact,
        )

    async def _on_sent(self) -> None:
        self._sent_at = self._config.clock()
        if self._lease.paced:
            await send(self._frontier, m.Sent(self._queued, self._sent_at))

    async def _conclude(self, outcome: Outcome, error: BaseException | None) -> None:
        queued, attempt = self._queued, self._attempt
        trouble = None
        if isinstance(error, Retry) or attempt.fault or self._is_bad_status():
            trouble = m.Trouble(self._request.method, wanted_by_hook=isinstance(error, Retry))
        if queued.state.robots_for:
            file = verdicts.of_robots(self._config, outcome, self._response)
            await send(self._frontier, self._report(robots=file, trouble=trouble))
            return
        if outcome.state == "done" and not trouble and queued.state.history:
            queued, outcome = await self._land(outcome)
        spent = outcome.state != "skipped" and self._config.counts(queued)
        await send(self._frontier, self._report(spent=spent, trouble=trouble))
        if trouble and await trouble.answer.get():
            return
        page = m.Page(
            queued=queued,
            request=self._request,
            outcome=outcome,
            response=self._response,
            error=error,
            size=attempt.size,
        )
        await send(self._pages, page)

    def _is_bad_status(self) -> bool:
        status = self._attempt.status or 0
        return status >= 400 or status in self._config.retry.statuses

    async def _land(self, outcome: Outcome) -> tuple[QueuedRequest, Outcome]:
        queued = self._queued
        key = identity(self._lease.queued.request(), queued.provenance.trapper)
        if not queued.state.filtered or key == queued.key:
            return queued, outcome
        if await m.ask(self._frontier, m.Landing(queued, key)):
            return attrs.evolve(queued, landed=key), outcome
        return queued, Outcome.of_duplicate(outcome.status)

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
