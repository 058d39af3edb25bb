"""A host's fetcher: sends what it is leased over its own connections, and says how that went.

Each lease gets exactly one result. A fetcher never waits for the frontier to answer, and leaves it
to say what becomes of the request.
"""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from chaser_trio import urls
from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Address, Receiver, drain
from chaser_trio.actors.fetcher import expiry, hooks
from chaser_trio.actors.fetcher.incoming import Incoming, read
from chaser_trio.actors.fetcher.outgoing import http_request
from chaser_trio.actors.fetcher.rendering import AutoRendering
from chaser_trio.actors.fetcher.streams import Streams
from chaser_trio.actors.fetcher.tasks import Workers
from chaser_trio.config import CrawlConfig
from chaser_trio.errors import Retry, Skip
from chaser_trio.frontier.lifecycle import Result
from chaser_trio.net.timer import Timer
from chaser_trio.net.transport import Expired, HttpResponse, Transport
from chaser_trio.policy.faults import Fault, FetchError
from chaser_trio.policy.outcome import Attempt
from chaser_trio.response import Response
from chaser_trio.runtime.tasks import cleanup_scope, nursery


async def run_fetcher(
    config: CrawlConfig,
    transport: Transport,
    rendering: AutoRendering,
    frontier: Address[m.ToFrontier],
    leases: Receiver[m.Lease | m.Recall],
) -> None:
    """End once `leases` is closed and all have their results. Always closes the transport."""
    try:
        async with nursery() as group:
            with Workers(group) as workers, Streams(config, transport, frontier, group) as streams:
                fetch = partial(_Fetch, config, transport, rendering, frontier, streams=streams)
                async for first in leases:
                    for message in (first, *drain(leases)):
                        if isinstance(message, m.Lease):
                            workers.start_soon(fetch(message).run)
                        else:
                            streams.recall(message.key)
    finally:
        with cleanup_scope():
            await transport.aclose()


class _Fetch:
    _timer: Timer

    def __init__(
        self,
        config: CrawlConfig,
        transport: Transport,
        rendering: AutoRendering,
        frontier: Address[m.ToFrontier],
        lease: m.Lease,
        streams: Streams,
    ) -> None:
        self._config, self._transport, self._frontier = config, transport, frontier
        self._rendering, self._lease, self._queued = rendering, lease, lease.queued
        self._request = lease.queued.request()
        self._streams = streams
        self._sent_at: float | None = None
        self._attempt = Attempt()
        self._received: HttpResponse | None = None
        self._response: Response | None = None
        self._unwritten: object = None

    async def run(self) -> None:
        error: BaseException | None = None
        try:
            await self._fetch()
        except (FetchError, Skip, Retry) as raised:  # `interact` may raise the last two
            error = raised
        except Expired as expired:
            self._attempt = replace(self._attempt, expired=True, script_url=expired.script_url)
        except hooks.HookError as raised:
            error = raised.__cause__
        result = Result(
            queued=self._queued,
            request=self._request,
            login=session.login.number if (session := self._lease.session) else None,
            attempt=self._attempt,
            response=self._response,
            error=error,
            unwritten=self._unwritten,
        )
        received = self._received
        set_cookies = received.headers.get_list("set-cookie") if received else ()
        browser_cookies = received.cookies if received else ()
        storage = received.local_storage if received else {}
        await self._frontier.send(
            m.Fetched(self._lease, result, set_cookies, browser_cookies, storage)
        )

    async def _fetch(self) -> None:
        kind = self._queued.kind
        if not (incoming := await self._send()):
            return
        if kind.is_users:
            incoming = await self._rendering.finish(self._queued, incoming, self._exchange)
        self._received, self._attempt = incoming.received, incoming.attempt
        self._response = incoming.response
        for hook in self._config.after_response if kind.is_users else ():
            self._response = await hooks.apply(hook, self._response, kind)

    async def _send(self) -> Incoming | None:
        config, lease = self._config, self._lease
        for hook in config.before_request:
            self._request = await hooks.apply(hook, self._request, self._queued.kind)
        # The lease holds a slot at one host and the cookies of one origin, and only for a time.
        has_moved = urls.origin_of(self._request.url) != urls.origin_of(lease.queued.url)
        if has_moved or config.clock() > lease.send_by:
            return None
        if self._queued.kind.is_streamed:
            incoming, self._unwritten = await self._streams.run(self._queued, self._exchange)
            return incoming
        return await self._exchange()

    async def _exchange(
        self,
        document: HttpResponse | None = None,
        is_ready: Callable[[HttpResponse], bool] | None = None,
    ) -> Incoming:
        """With a `document`, the browser starts from that, and the host is not asked again."""
        config, lease, request = self._config, self._lease, self._request
        started, timeout = config.clock(), request.timeout or config.settings.timeout
        timer = self._timer = Timer(None if request.use_browser or document else timeout)
        outgoing = http_request(
            config,
            lease,
            request,
            on_sent=self._on_sent,
            check=partial(self._check_session, started) if expiry.may_expire(lease) else None,
            untimed=timer.paused,
            document=document,
            is_ready=is_ready,
        )
        received = None
        is_streamed = self._queued.kind.is_streamed
        send = (
            partial(self._streams.send, self._queued, timer)
            if is_streamed
            else self._transport.send
        )
        try:
            with timer.running():
                received = await send(outgoing)
            if received is None:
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
        if cut := received.scroll_cut:
            config.log.warning("scrolling was cut short", url=request.url, cause=cut)
        return self._read(received, started)

    def _read(self, received: HttpResponse, started: float) -> Incoming:
        return read(
            self._lease,
            self._request,
            received,
            started=started,
            sent_at=self._sent_at,
            latency=self._timer.latency,
            now=self._config.clock(),
        )

    async def _check_session(self, started: float, received: HttpResponse) -> None:
        incoming = self._read(received, started)
        self._attempt = incoming.attempt
        if await expiry.has_expired(self._config, self._lease, incoming.response):
            raise Expired

    async def _on_sent(self) -> None:
        self._sent_at = self._config.clock()
        if self._lease.paced:
            await self._frontier.send(m.Sent(self._queued, self._sent_at))
