"""A host's fetcher: sends what it is leased over its own connections, and says how that went.

Each lease gets exactly one result. A fetcher decides nothing, and never waits for a reply. A page
that may need rendering goes back before the hooks see it, and its lease is then given once more.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from chaser_trio import urls
from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Address, Receiver, drain
from chaser_trio.actors.fetcher.outgoing import http_request, url_to_send
from chaser_trio.actors.fetcher.streams import Streams
from chaser_trio.actors.fetcher.tasks import Workers
from chaser_trio.config import CrawlConfig
from chaser_trio.errors import Retry, Skip
from chaser_trio.frontier import rendering
from chaser_trio.frontier.lifecycle import Result
from chaser_trio.net.timer import Timer
from chaser_trio.net.transport import Expired, HttpResponse, Transport
from chaser_trio.policy.faults import Fault, FetchError
from chaser_trio.policy.outcome import Attempt
from chaser_trio.policy.retry import retry_after
from chaser_trio.request import Request
from chaser_trio.response import Hop, Response
from chaser_trio.runtime.tasks import call, cleanup_scope, is_failing_exit, nursery
from chaser_trio.sessions.login import is_turned_away

Subject = TypeVar("Subject", Request, Response)


async def run_fetcher(
    config: CrawlConfig,
    transport: Transport,
    frontier: Address[m.ToFrontier],
    leases: Receiver[m.Lease | m.Recall],
) -> None:
    """End once `leases` is closed and all have their results. Always closes the transport."""
    streams = Streams(config, transport, frontier)
    fetch = partial(_Fetch, config, transport, frontier, streams=streams)
    try:
        async with nursery() as group:
            with Workers(group) as workers:
                async for first in leases:
                    for message in (first, *drain(leases)):
                        if isinstance(message, m.Lease):
                            workers.start_soon(fetch(message).run)
                        else:
                            streams.recall(message.key)
    finally:
        with cleanup_scope():
            await transport.aclose()


class _HookError(Exception):
    """A user's hook raised the cause of this."""


class _Fetch:
    _timer: Timer

    def __init__(
        self,
        config: CrawlConfig,
        transport: Transport,
        frontier: Address[m.ToFrontier],
        lease: m.Lease,
        streams: Streams,
    ) -> None:
        self._config, self._transport, self._frontier = config, transport, frontier
        self._lease, self._queued = lease, lease.queued
        self._request = lease.queued.request()
        self._streams = streams
        self._sent_at: float | None = None
        self._attempt = Attempt()
        self._received: HttpResponse | None = None
        self._response: Response | None = None
        self._need: rendering.Need | None = None
        self._gained: bool | None = None

    async def run(self) -> None:
        error: BaseException | None = None
        try:
            await self._fetch()
        except (FetchError, Skip, Retry) as raised:  # `interact` may raise the last two
            error = raised
        except Expired as expired:
            self._attempt = replace(self._attempt, expired=True, script_url=expired.script_url)
        except _HookError as raised:
            error = raised.__cause__
        result = Result(
            queued=self._queued,
            request=self._request,
            login=session.login.number if (session := self._lease.session) else None,
            attempt=self._attempt,
            response=self._response,
            error=error,
            need=self._need,
            is_final=not self._need or bool(self._lease.document),
        )
        received = self._received
        set_cookies = received.headers.get_list("set-cookie") if received else ()
        browser_cookies = received.cookies if received else ()
        storage = received.local_storage if received else {}
        document = None if result.is_final else received
        fetched = m.Fetched(
            self._lease, result, set_cookies, browser_cookies, storage, document, self._gained
        )
        await self._frontier.send(fetched)

    async def _fetch(self) -> None:
        if document := self._lease.document:
            self._response = await self._finish(document)
        else:
            self._response = await self._send()
            if self._response and (need := self._need_of(self._response)):
                self._need = need
                return
        if self._response and self._queued.kind.is_users:
            for hook in self._config.after_response:
                self._response = await self._apply(hook, self._response)

    async def _send(self) -> Response | None:
        config, lease = self._config, self._lease
        for hook in config.before_request:
            self._request = await self._apply(hook, self._request)
        # The lease holds a slot at one host and the cookies of one origin, and only for a time.
        has_moved = urls.origin_of(self._request.url) != urls.origin_of(lease.queued.url)
        if has_moved or config.clock() > lease.send_by:
            return None
        if self._queued.kind.is_streamed:
            return await self._streams.run(self._queued, self._exchange)
        return await self._exchange()

    def _need_of(self, response: Response) -> rendering.Need | None:
        config, queued, request = self._config, self._queued, self._request
        if config.settings.render != "auto" or request.use_browser or not queued.kind.is_users:
            return None
        is_crawled = queued.kind.is_page and request.callback is None
        return rendering.need_of(
            response, config.trappers[queued.trapper].wanted if is_crawled else ()
        )

    async def _finish(self, document: m.Document) -> Response:
        """Render the page, or take it as it came. Offline, only a stored rendering can be had."""
        first = document.result
        assert first.response and first.need
        self._request, self._need, self._sent_at = first.request, first.need, first.attempt.sent_at
        if document.render:
            try:
                return await self._render(first, first.need, first.response)
            except FetchError as error:
                if error.fault is not Fault.NOT_CACHED:
                    raise
        self._received = document.received
        self._attempt = replace(first.attempt, passed_over=True)
        return first.response

    async def _render(self, first: Result, need: rendering.Need, plain: Response) -> Response:
        rendered = await self._exchange(spent=plain.elapsed)
        self._attempt = replace(self._attempt, took=first.attempt.took)
        assert self._received
        if rendered.status < 400 and rendering.has_gained(need, plain, rendered):
            self._gained = True
        elif rendered.ok and not self._received.had_errors:
            self._gained = False
        return rendered

    async def _exchange(self, spent: float = 0) -> Response:
        config, lease, request = self._config, self._lease, self._request
        started, timeout = config.clock() - spent, request.timeout or config.settings.timeout
        check = partial(self._check_session, started) if self._may_expire else None
        timer = self._timer = Timer(None if request.use_browser or lease.document else timeout)
        outgoing = http_request(
            config, lease, request, on_sent=self._on_sent, check=check, untimed=timer.paused
        )
        is_streamed = self._queued.kind.is_streamed
        send = (
            partial(self._streams.send, self._queued, timer)
            if is_streamed
            else self._transport.send
        )
        try:
            with timer.running():
                self._received = await send(outgoing)
            if self._received is None:
                detail = f"no whole answer within {timeout:g} s"
                detail = f"nothing came for {timeout:g} s" if is_streamed else detail
                raise FetchError(Fault.TIMEOUT, detail, unsent=self._sent_at is None)
        except FetchError as error:
            self._attempt = Attempt(
                sent_at=self._sent_at,
                took=timer.latency,
                fault=error.fault,
                unsent=error.unsent,
                kept=self._streams.kept(self._queued),
            )
            raise
        if cut := self._received.scroll_cut:
            config.log.warning("scrolling was cut short", url=request.url, cause=cut)
        return self._read(self._received, started)

    def _read(self, received: HttpResponse, started: float) -> Response:
        queued, status, now = self._queued, received.status, self._config.clock()
        elapsed = now - started
        self._attempt = Attempt(
            sent_at=self._sent_at,
            took=self._timer.latency - (0 if received.from_cache else received.rendering),
            status=status,
            retry_after=retry_after(received.headers, now) if status >= 400 else None,
            size=len(received.body),
            from_cache=received.from_cache,
            from_private=received.private,
            with_cookies=bool(self._lease.cookie_header),
            interacted=received.interacted,
            rendered=received.rendering > 0,
            scroll_cut=received.scroll_cut,
        )
        return Response(
            url=received.url or url_to_send(self._request),
            request=self._request,
            status=status,
            headers=received.headers,
            body=received.body,
            depth=queued.depth,
            elapsed=elapsed,
            http_version=received.http_version,
            from_cache=received.from_cache,
            history=tuple(Hop(*each) for each in queued.state.history),
            body_dropped=received.body_dropped,
            fetched_at=received.fetched_at,
            rendered=self._attempt.rendered,
            scroll_cut=received.scroll_cut,
            screenshot=received.screenshot,
            fetched_json=received.fetched_json,
        )

    @property
    def _may_expire(self) -> bool:
        return bool(self._lease.session and self._queued.kind.needs_login)

    async def _check_session(self, started: float, received: HttpResponse) -> None:
        """The user's own test is shown only whole answers that are no redirect."""
        leased, session = self._lease.session, self._config.trappers[self._queued.trapper].session
        assert leased and session
        response, status = self._read(received, started), received.status
        if session.expired:
            is_whole = status >= 400 or (status < 300 and not received.body_dropped)
            try:
                has_expired = is_whole and bool(await call(session.expired, response))
            except Exception as error:
                raise _HookError from error
        else:
            applies = leased.is_own_site and bool(session.login or session.logged_out)
            has_expired = applies and is_turned_away(
                response,
                self._queued.asked_for,
                leased.login,
                logged_out=session.logged_out,
                is_repeat=self._queued.state.has_expired,
            )
        if has_expired:
            raise Expired

    async def _on_sent(self) -> None:
        self._sent_at = self._config.clock()
        if self._lease.paced:
            await self._frontier.send(m.Sent(self._queued, self._sent_at))

    async def _apply(self, hook: Callable[..., object], subject: Subject) -> Subject:
        try:
            replacement = await call(hook, subject)
            if not (replacement is None or isinstance(replacement, type(subject))):
                kind = type(subject).__name__
                raise TypeError(f"{hook.__qualname__} must return a {kind} or None")
        except (Exception, SystemExit) as error:
            if is_failing_exit(error):
                raise
            if isinstance(error, Skip | Retry) and not self._queued.kind.is_users:
                return subject
            raise _HookError from error
        return subject if replacement is None else replacement
