"""The frontier's cookies: the user's presets, what goes out with a request, and what comes back."""

from uuid import uuid4

from chaser_trio.actors.messages import Fetched, SessionLease
from chaser_trio.config import CrawlConfig
from chaser_trio.frontier.keys import digest
from chaser_trio.frontier.queued import QueuedRequest
from chaser_trio.policy.cookies import Cookie, site_of
from chaser_trio.state.store import RecordStore


class CookieStore:
    """The jars themselves are in the frontier's store, so they resume and span workers."""

    def __init__(self, config: CrawlConfig, store: RecordStore) -> None:
        self._config, self._store = config, store
        presets = config.cookies.cookies
        self._for_seeds = config.settings.cookies | (presets if isinstance(presets, dict) else {})
        self._for_domains = presets if isinstance(presets, tuple) else ()
        self._presets_made: set[tuple[str, str | None]] = set()

    async def open(self) -> None:
        """Put in the presets that name their domains."""
        await self._make_presets(None, None)

    async def to_send(
        self, queued: QueuedRequest, session: SessionLease | None
    ) -> tuple[str, tuple[Cookie, ...]]:
        """The Cookie header and, in a crawl with a browser, all that the site holds."""
        if not self._config.cookies.enabled:
            return "", ()
        host, now = queued.host, self._config.clock()
        if session:
            await self._make_presets(None, session)
        if self._for_seeds and host == queued.provenance.hosts[0]:
            await self._make_presets(host, session)
        jar = await self._store.jar(_jar_name(host, session))
        whole_site = tuple(jar.live(now)) if self._config.settings.has_browser else ()
        return jar.header(queued.url, now), whole_site

    async def keep(self, fetched: Fetched) -> list[Cookie]:
        """Take what a response, or a page in the browser, has set, and return that."""
        if not (self._config.cookies.enabled and (fetched.set_cookies or fetched.browser_cookies)):
            return []
        store, now = self._store, self._config.clock()
        queued, session = fetched.lease.queued, fetched.lease.session
        name = _jar_name(queued.host, session)
        received = (await store.jar(name)).receive(queued.url, fetched.set_cookies, now)
        store.put_cookies(name, received)
        for cookie in fetched.browser_cookies:
            name = _jar_name(cookie.domain, session)
            store.put_cookies(name, (await store.jar(name)).put(cookie, now))
        return [*received, *fetched.browser_cookies]

    async def _make_presets(self, seed_host: str | None, session: SessionLease | None) -> None:
        """Those for a seed's host or, without one, those that name their domains."""
        if (made := (session.name if session else "", seed_host)) in self._presets_made:
            return
        self._presets_made.add(made)
        cookies = self._for_domains
        if seed_host:
            cookies = tuple(Cookie(*pair, domain=seed_host) for pair in self._for_seeds.items())
        for cookie in cookies:
            await self._preset(cookie, session)

    async def _preset(self, cookie: Cookie, session: SessionLease | None) -> None:
        """A preset is put in once, so that a resume keeps what the site has since made of it."""
        quota = digest(cookie.address, cookie.value) + (session.name if session else "")
        is_new, _ = await self._store.take(quota, uuid4().hex, 1, 1)
        name, now = _jar_name(cookie.domain, session), self._config.clock()
        jar = await self._store.jar(name)
        if is_new or all(each.id != cookie.id for each in jar.live(now)):
            self._store.put_cookies(name, jar.put(cookie, now))


def _jar_name(host: str, session: SessionLease | None) -> str:
    return f"{site_of(host)} {session.name}" if session else site_of(host)
