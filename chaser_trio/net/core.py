"""A wire as httpcore sees it. httpcore is the connection layer of httpx.

httpx's own transport cannot take over an open connection, nor connect to a checked address.
"""

import httpcore

from chaser_trio.net.wire import Wire


class CoreStream(httpcore.AsyncNetworkStream):
    """The wire's `FetchError` passes through httpcore as it is."""

    def __init__(self, wire: Wire) -> None:
        self._wire = wire

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return await self._wire.receive()

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        try:
            if buffer:
                await self._wire.send(buffer)
        except BaseException:
            self._wire.close()  # half a frame may be out
            raise

    async def aclose(self) -> None:
        """Whoever opened the wire closes it."""
