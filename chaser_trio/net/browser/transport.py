"""Pages rendered by Chromium, which has no network of its own.

The host's own transport fetches the document, and all that the page then asks for. So the proxy,
TLS, the size limit and the address guard are those of any request, and a redirect or a file comes
back without a browser being started.
"""

from contextlib import suppress
from typing import TYPE_CHECKING, Self

import anyio
import attrs
from msgspec.structs import replace

from chaser_trio.errors import Skip
from chaser_trio.extract.html.tree import parse_html
from chaser_trio.extract.text.shells import is_shell
from chaser_trio.net.browser.loop import BrowserLoop, CrawlLoop
from chaser_trio.net.browser.pool import BrowserPool
from chaser_trio.net.browser.rules import PageRules, is_renderable, send_in_time
from chaser_trio.net.builtin.connect import Connector
from chaser_trio.net.transport import HttpRequest, HttpResponse, Transport
from chaser_trio.runtime.extras import needs_extra
from chaser_trio.runtime.logs import Log
from chaser_trio.runtime.tasks import cleanup_scope
from chaser_trio.sessions.login import page_of
from chaser_trio.settings.fields import Settings

if TYPE_CHECKING:
    from chaser_trio.net.browser.tabs import Tabs

MAX_WARNINGS = 10  # of different script errors


class Browser:
    """One crawl's browser, started on first use. Without a `connector`, WebSockets are refused."""

    def __init__(
        self, settings: Settings, *, pool: BrowserPool | None, connector: Connector | None
    ) -> None:
        self._settings, self._pool, self._connector = settings, pool or BrowserPool(), connector
        if self._pool.sandbox is None and not settings.browser_sandbox:
            self._pool = attrs.evolve(self._pool, sandbox=False)
        self._running: tuple[BrowserLoop, Tabs] | None = None
        self._warned: set[str] = set()

    async def __aenter__(self) -> Self:
        with needs_extra("browser", "The browser"):
            import playwright  # noqa: F401
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._running:
            with cleanup_scope():
                await self._running[0].stop()

    async def send(self, request: HttpRequest, plain: Transport) -> HttpResponse:
        """Fetch and render. Each gets `timeout`, and the wait for a free tab is not timed."""
        settings = self._settings
        if request.timeout:
            settings = settings.replace(timeout=request.timeout)
        fetched = request.browser.document if request.browser else None
        document = fetched or await send_in_time(plain, request, settings.timeout)
        if not is_renderable(document):
            return document
        from chaser_trio.net.browser.rendering import Rendering

        loop, tabs = self._running or self._start()
        rules = PageRules(settings, self._pool.block, request, document)

        async def render(crawl_loop: CrawlLoop) -> HttpResponse:
            async def fetch(subrequest: HttpRequest) -> HttpResponse:
                return await crawl_loop.run(rules.send, plain, subrequest)

            async with tabs.borrow(rules.options.session) as tab:
                return await Rendering(tab, rules, fetch, self._connector).render()

        started = anyio.current_time()
        response = await loop.run(render)
        self._warn_if_left_empty(response, page_of(request.url), rules.script_error)
        return replace(response, rendering=anyio.current_time() - started)

    def _warn_if_left_empty(self, response: HttpResponse, url: str, error: str) -> None:
        """Many pages have a script error and lose nothing by it, so those get no warning."""
        if not error or error in self._warned or len(self._warned) >= MAX_WARNINGS:
            return
        with suppress(Skip):
            if is_renderable(response) and is_shell(parse_html(response.body)):
                self._warned.add(error)
                Log().warning("a script failed, and the page stayed empty", url=url, error=error)

    def _start(self) -> tuple[BrowserLoop, "Tabs"]:
        from chaser_trio.net.browser.tabs import Tabs

        tabs = Tabs(self._settings.browser_path, self._pool)
        self._running = BrowserLoop(at_end=tabs.close), tabs
        return self._running
