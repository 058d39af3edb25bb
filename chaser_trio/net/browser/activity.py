"""Whether a page has requests under way, as the page itself sees it."""

import asyncio
from contextlib import suppress

from playwright.async_api import Error, Page, Request, Response

READING_SECONDS = 1  # a body that no script reads is never reported as finished

_BRING_CONTENT = ("xhr", "fetch", "script")
# Where scripts are forbidden, as by `Content-Security-Policy: sandbox`, no timer ever fires.
_PAUSE = """ms => matchMedia('(scripting: none)').matches
    || new Promise(done => setTimeout(done, ms))"""


class Activity:
    """Listens to a page's events. `requests` counts those that it has begun."""

    def __init__(self, page: Page) -> None:
        self._page = page
        self._in_flight: set[Request] = set()
        self._endless: set[str] = set()  # addresses, less their queries
        self._quiet = asyncio.Event()
        self.requests = 0

    def on_request(self, request: Request) -> None:
        """Count a request as under way."""
        if request.resource_type == "eventsource":  # it is refused, yet never reported as failed
            return
        self.requests += 1
        self._in_flight.add(request)
        self._quiet.clear()

    def on_response(self, response: Response) -> None:
        """Count its request as ended soon, if nothing else ends it."""
        asyncio.get_running_loop().call_later(READING_SECONDS, self.on_end, response.request)

    def on_end(self, request: Request) -> None:
        """Count a request as ended."""
        self._in_flight.discard(request)
        if not self._in_flight:
            self._quiet.set()

    def in_flight(self) -> frozenset[Request]:
        """The requests that are under way."""
        return frozenset(self._in_flight)

    def give_up(self) -> None:
        """Take the requests that are under way for long polls, as will be those that renew them."""
        self._endless |= set(map(_address, self._in_flight))

    def awaited(self) -> frozenset[Request]:
        """The requests under way that may bring content, and can be expected to end."""
        loading = (it for it in self._in_flight if it.resource_type in _BRING_CONTENT)
        return frozenset(it for it in loading if _address(it) not in self._endless)

    async def pause(self, milliseconds: int) -> None:
        """Wait on the page's own timer, so that its scripts have run however busy it is."""
        with suppress(Error):  # a reload cuts it short, and counts as a request
            await self._page.evaluate(_PAUSE, milliseconds)

    async def wait_until_idle(self, milliseconds: int) -> None:
        """Wait until the page has made no request for so long."""
        while True:
            await self._quiet.wait()
            before = self.requests
            await self.pause(milliseconds)
            if self.requests == before:
                return


def _address(request: Request) -> str:
    return request.url.partition("?")[0]
