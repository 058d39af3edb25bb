"""`max_bytes_per_second`: bodies take turns to be read, and TCP slows their senders down."""

from functools import partial

import anyio
from msgspec import Struct
from msgspec.structs import replace

from chaser_trio.net.transport import HttpRequest, HttpResponse, Transport

BURST_SECONDS = 0.2  # the most that idle time earns; it also makes up for late wake-ups


class Bandwidth:
    """One allowance for all the transports that it wraps."""

    def __init__(self, bytes_per_second: int) -> None:
        self._rate = bytes_per_second
        self._spent_until = anyio.current_time()

    def wrap(self, inner: Transport) -> Transport:
        """A transport that reads no faster than its share."""
        return _Limited(self, inner)

    async def spend(self, request: HttpRequest, count: int) -> None:
        """Wait until so many bytes are paid for. The request's time limit waits too."""
        now = anyio.current_time()
        self._spent_until = max(self._spent_until, now - BURST_SECONDS) + count / self._rate
        if self._spent_until > now:
            with request.untimed():
                await anyio.sleep_until(self._spent_until)


class _Limited(Struct, frozen=True):
    _bandwidth: Bandwidth
    _inner: Transport

    async def send(self, request: HttpRequest) -> HttpResponse:
        spend = partial(self._bandwidth.spend, request)
        return await self._inner.send(replace(request, on_received=spend))

    async def aclose(self) -> None:
        await self._inner.aclose()
