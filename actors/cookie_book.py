"""The frontier's cookies: the user's presets, what goes out with a request, and what comes back."""

from uuid import uuid4

from chaser_trio.actors.messages import Fetched
from chaser_trio.policy.cookies import Cookie, site_of
from chaser_trio.policy.plan import Plan
from chaser_trio.policy.ticket import Ticket, digest
from chaser_trio.state.store import FrontierStore


class CookieBook:
    def __init__(self, plan: Plan, store: FrontierStore) -> None:
        self._plan, self._store = plan, store
        presets = plan.cookies.cookies
        self._for_seeds = plan.settings.cookies | (presets if isinstance(presets, dict) else {})
        self._for_domains = presets if isinstance(presets, tuple) else ()
        self._hosts_with_presets: set[str] = set()

    async def open(self) -> None:
        for cookie in self._for_domains:
            await self._preset(cookie)

    async def to_send(self, ticket: Ticket) -> tuple[str, tuple[Cookie, ...]]:
        """The Cookie header and, in a crawl with a browser, all that the site holds."""
        if not self._plan.cookies.enabled:
            return "", ()
        host, now = ticket.host, self._plan.clock()
        is_seed_host = host == ticket.lineage.hosts[0]
        if self._for_seeds and is_seed_host and host not in self._hosts_with_presets:
            self._hosts_with_presets.add(host)
            for name, value in self._for_seeds.items():
                await self._preset(Cookie(name, value, domain=host))
        jar = await self._store.jar(site_of(host))
        whole_site = tuple(jar.live(now)) if self._plan.settings.browser else ()
        return jar.header(ticket.url, now), whole_site

    async def keep(self, report: Fetched) -> None:
        if not (self._plan.cookies.enabled and (report.set_cookies or report.browser_cookies)):
            return
        store, now, ticket = self._store, self._plan.clock(), report.lease.ticket
        site = site_of(ticket.host)
        jar = await store.jar(site)
        store.put_cookies(site, jar.receive(ticket.url, report.set_cookies, now))
        for cookie in report.browser_cookies:
            site = site_of(cookie.domain)
            store.put_cookies(site, (await store.jar(site)).put(cookie, now))

    async def _preset(self, cookie: Cookie) -> None:
        """A preset is put in once, so that a resume keeps what the site has since made of it."""
        is_new, _ = await self._store.take(digest(cookie.id, cookie.value), uuid4().hex, 1, 1)
        site, now = site_of(cookie.domain), self._plan.clock()
        jar = await self._store.jar(site)
        if is_new or all(each.id != cookie.id for each in jar.live(now)):
            self._store.put_cookies(site, jar.put(cookie, now))
