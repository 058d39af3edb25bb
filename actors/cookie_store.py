"""The frontier's cookies: the user's presets, what goes out with a request, and what comes back."""

from uuid import uuid4

from chaser_trio.actors.messages import Fetched
from chaser_trio.config import CrawlConfig
from chaser_trio.frontier.queued import QueuedRequest, digest
from chaser_trio.policy.cookies import Cookie, site_of
from chaser_trio.state.store import FrontierStore


class CookieStore:
    """The jars themselves are in the frontier's store, so they resume and span workers."""

    def __init__(self, config: CrawlConfig, store: FrontierStore) -> None:
        self._config, self._store = config, store
        presets = config.cookies.cookies
        self._for_seeds = config.settings.cookies | (presets if isinstance(presets, dict) else {})
        self._for_domains = presets if isinstance(presets, tuple) else ()
        self._hosts_with_presets: set[str] = set()

    async def open(self) -> None:
        """Put in the presets that name their domains."""
        for cookie in self._for_domains:
            await self._preset(cookie)

    async def to_send(self, queued: QueuedRequest) -> tuple[str, tuple[Cookie, ...]]:
        """The Cookie header and, in a crawl with a browser, all that the site holds."""
        if not self._config.cookies.enabled:
            return "", ()
        host, now = queued.host, self._config.clock()
        is_seed_host = host == queued.provenance.hosts[0]
        if self._for_seeds and is_seed_host and host not in self._hosts_with_presets:
            self._hosts_with_presets.add(host)
            for name, value in self._for_seeds.items():
                await self._preset(Cookie(name, value, domain=host))
        jar = await self._store.jar(site_of(host))
        whole_site = tuple(jar.live(now)) if self._config.settings.browser else ()
        return jar.header(queued.url, now), whole_site

    async def keep(self, fetched: Fetched) -> None:
        """Take what a response, or a page in the browser, has set."""
        if not (self._config.cookies.enabled and (fetched.set_cookies or fetched.browser_cookies)):
            return
        store, now, queued = self._store, self._config.clock(), fetched.lease.queued
        site = site_of(queued.host)
        jar = await store.jar(site)
        store.put_cookies(site, jar.receive(queued.url, fetched.set_cookies, now))
        for cookie in fetched.browser_cookies:
            site = site_of(cookie.domain)
            store.put_cookies(site, (await store.jar(site)).put(cookie, now))

    async def _preset(self, cookie: Cookie) -> None:
        """A preset is put in once, so that a resume keeps what the site has since made of it."""
        is_new, _ = await self._store.take(digest(cookie.address, cookie.value), uuid4().hex, 1, 1)
        site, now = site_of(cookie.domain), self._config.clock()
        jar = await self._store.jar(site)
        if is_new or all(each.id != cookie.id for each in jar.live(now)):
            self._store.put_cookies(site, jar.put(cookie, now))
