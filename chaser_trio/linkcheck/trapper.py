"""The trapper that checks links. Every URL gets one GET, and only HTML and CSS bodies are read.

Each link ends up answered, or with a remark that says why it was not.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import takewhile

from msgspec import Struct
from msgspec.structs import replace

from chaser_trio import reasons, urls
from chaser_trio.errors import Skip
from chaser_trio.extract.content import HTML_TYPES
from chaser_trio.extract.links.link import UrlResolver
from chaser_trio.extract.xml.sitemaps import read_sitemap
from chaser_trio.failure import Failure
from chaser_trio.linkcheck import false_alarms, references
from chaser_trio.linkcheck.references import Reference
from chaser_trio.linkcheck.site import Site
from chaser_trio.linkcheck.table import CheckedUrl
from chaser_trio.policy.harm.tool_pages import tool_of
from chaser_trio.policy.scope import ANYWHERE
from chaser_trio.policy.url_rules import is_hidden_email
from chaser_trio.request import Callback, Request
from chaser_trio.response import Response
from chaser_trio.sessions.login import is_login_instead
from chaser_trio.trappers.callbacks import Follow, PageContext
from chaser_trio.trappers.driver import Driver, driver_for
from chaser_trio.trappers.rules import compiled
from chaser_trio.trappers.sitemap import (
    ENTRY_WITHOUT_URL,
    default_sitemap,
    is_named_as_sitemap,
    nesting_refusal,
    sitemaps_named_in,
)
from chaser_trio.trappers.trapper import Trapper

_CSS = "text/css"
_SITEMAP = "<sitemap>"  # the callback of whatever may be a sitemap, or name some
_PERMANENT = (301, 308)


class LinkChecker(Trapper):
    """The site is the host and port of each start URL, and those that it redirects to."""

    name = "check"

    def __init__(
        self,
        *start_urls: str,
        external: bool = True,
        deny: Iterable[str] = (),
        accept: Collection[int] = (),
        sitemap: bool = False,
    ) -> None:
        self.external, self.sitemap = external, sitemap
        self.deny_list = _DenyList([compiled(pattern) for pattern in deny])
        super().__init__(
            start_urls=[urls.parse(url).href for url in start_urls],
            allowed_domains=[ANYWHERE] if external else [],
            handle_statuses=accept,
            hooks=[self.deny_list] if self.deny_list.patterns else [],
        )


class _DenyList(Struct, frozen=True):
    """The patterns of `--deny`. It is a hook too, so that no redirect leads to a denied URL."""

    patterns: Sequence[re.Pattern[str]]

    def covers(self, url: str) -> bool:
        return any(pattern.search(url) for pattern in self.patterns)

    def before_request(self, request: Request) -> None:
        if Site.of(request.meta) and self.covers(request.url):
            raise Skip(reasons.PATTERN)


class _CheckDriver(Driver):
    trapper: LinkChecker
    own_callbacks = uncounted_callbacks = (_SITEMAP,)

    def seed(self, url: str) -> Request:
        return Request(url, callback=_SITEMAP if self.trapper.sitemap else None)

    def mime_types(self) -> Mapping[Callback, Sequence[str]]:
        return {None: (*HTML_TYPES, _CSS)}

    async def handle(self, response: Response, context: PageContext) -> None:
        check = _Check(self.trapper, response.request, response.status, context)
        try:
            await check.read(response)
        except Skip as skip:
            check.item["unchecked"] = skip.reason
            raise
        finally:
            await context.emit(check.item)

    async def fail(self, failure: Failure, context: PageContext) -> None:
        check = _Check(self.trapper, failure.request, failure.status, context)
        if check.is_robots_txt:
            await check.follow_default_sitemap()
            raise Skip(reasons.NO_ROBOTS)
        if failure.reason != reasons.DUPLICATE:
            check.record_failure(failure)
        await context.emit(check.item)


driver_for.register(LinkChecker, _CheckDriver)


class _Check:
    """Fills in the item for one URL, and follows what its body points to."""

    def __init__(
        self, checker: LinkChecker, request: Request, status: int | None, context: PageContext
    ) -> None:
        self._checker, self._request, self._context = checker, request, context
        self._url = urls.without_fragment(context.queued.url)
        self._site = Site.of(request.meta) or Site.at(context.asked_for, self._url)
        self._is_seed = not Site.of(request.meta)
        self.item = CheckedUrl(url=context.asked_for, landed=self._url, status=status)
        if self._is_seed or request.meta.get("is_start"):
            self.item["is_start"] = True
        self._note_redirects()

    @property
    def is_robots_txt(self) -> bool:
        """Whether it was fetched for the sitemaps that it names."""
        is_named_so = self._context.asked_for.endswith("/robots.txt")
        return is_named_so and self._request.callback == _SITEMAP

    def record_failure(self, failure: Failure) -> None:
        """Record the URL as broken, or as not checked."""
        if self._is_bot_challenge(failure.response):
            self.item["unchecked"] = f"turns bots away (HTTP {failure.status})"
        elif false_alarms.is_inconclusive(failure):
            self.item["unchecked"] = failure.reason
        else:
            self.item["reason"] = failure.reason

    async def read(self, response: Response) -> None:
        """Record what the body holds."""
        if not response.ok:  # a status that the user accepts
            if self.is_robots_txt:
                await self.follow_default_sitemap()
        elif self._is_bot_challenge(response):
            self.item["unchecked"] = f"turns bots away (HTTP {response.status})"
        elif response.body_dropped:
            return
        elif self.is_robots_txt:
            await self._read_robots_txt(response)
        elif self._request.callback == _SITEMAP and not (self._is_seed and response.is_html):
            await self._read_sitemap(response)
        elif response.is_html:
            await self._read_page(response)
        elif response.mime_type == _CSS and self._url in self._site:
            await self._follow(references.in_css(response.text, UrlResolver(self._url)))

    async def follow_default_sitemap(self) -> None:
        """Request /sitemap.xml, for a site whose robots.txt names no sitemap."""
        await self._follow_sitemaps([default_sitemap(self._url)], is_start=True)

    def _note_redirects(self) -> None:
        history = self._context.queued.state.history
        targets = [*(url for url, _ in history), self._context.queued.url][1:]
        if permanent := len(list(takewhile(lambda hop: hop[1] in _PERMANENT, history))):
            self.item["moved_to"] = targets[permanent - 1]
        # The last fragment in the chain takes the place of the link's own (RFC 9110, 10.2.2).
        if fragments := [url.partition("#")[2] for url in targets if "#" in url]:
            on_site = self._url in self._site
            self.item["led_to_anchor"] = false_alarms.anchor_in(fragments[-1], on_site=on_site)

    def _is_bot_challenge(self, response: Response | None) -> bool:
        is_outside = self._url not in self._site
        return bool(response and is_outside and false_alarms.is_bot_challenge(response))

    async def _read_page(self, page: Response) -> None:
        is_folder = self._checker.transport is not None  # all of whose pages are seeds
        if self._is_seed and not is_folder and is_login_instead(page):
            raise Skip(reasons.LOGIN_PAGE)
        self.item["anchors"] = references.anchors(page)
        if self._is_seed:
            self._site = self._site.with_twin(self._url, page.link_urls())
            if self._checker.sitemap:
                await self._follow_sitemaps([f"{urls.origin_of(self._url)}/robots.txt"])
        is_tool = self._context.scope.settings.trap_guards and tool_of(self._url)
        if is_tool and is_tool not in self._context.queued.provenance.seed.lower():
            self._context.count_skipped(reasons.TOOL_PAGE)  # checked, but its links have no end
        elif self._url in self._site:
            await self._follow(references.in_page(page), refusal=self._context.link_refusal(page))

    async def _read_robots_txt(self, response: Response) -> None:
        if sitemaps := sitemaps_named_in(response):
            await self._follow_sitemaps(sitemaps)
        else:
            await self.follow_default_sitemap()

    async def _read_sitemap(self, response: Response) -> None:
        resolver, pages, sitemaps = UrlResolver(self._url), list[str](), list[str]()
        try:
            for entries in read_sitemap(response.body):
                for entry in entries:
                    if url := entry.reference and resolver.web_url(entry.reference):
                        is_nested = entry.is_sitemap or (".xml" in url and is_named_as_sitemap(url))
                        (sitemaps if is_nested else pages).append(urls.without_fragment(url))
                    else:
                        self._context.count_skipped(ENTRY_WITHOUT_URL)
        except Skip as skip:
            self.item["reason"] = skip.reason
        self._site = self._site.with_twin(self._url, pages)
        if not self._checker.external and (outside := sum(p not in self._site for p in pages)):
            self._context.count_skipped("sitemap entry on another site", outside)
        await self._follow(map(Reference, pages), deeper=False)
        await self._follow_sitemaps(sitemaps)

    async def _follow_sitemaps(self, sitemaps: Sequence[str], *, is_start: bool = False) -> None:
        """Request sitemaps, on any host, and separately from any ordinary link to them."""
        level = self._request.meta.get("level", 0) + 1
        refusal = nesting_refusal(level)
        meta = {**self._site.as_meta(), "level": level, "is_start": is_start}
        options = {"callback": _SITEMAP, "meta": meta, "dont_filter": True}
        follow = Follow(sitemaps, options=options, refusal=refusal, automatic=False, deeper=False)
        await self._context.emit(replace(follow, mark="sitemap"))
        if not (is_start or "anchors" in self.item):
            self.item.setdefault("links", []).extend([url, "", ""] for url in sitemaps)

    async def _follow(
        self, found: Iterable[Reference], *, refusal: str | None = None, deeper: bool = True
    ) -> None:
        distinct: dict[tuple[str, str], Reference] = {}
        for each in sorted(self._wanted(found), key=lambda each: not each.text):
            distinct.setdefault((each.url, each.fragment), each)
        links = [each for each in distinct.values() if not each.fault]
        self.item["links"] = [[each.url, each.fragment, each.text] for each in links]
        self.item["faulty"] = [[e.url, e.fault, e.text] for e in distinct.values() if e.fault]
        targets = [url for url in {each.url: None for each in links} if url != self._site.twin_of]
        self.item["refused"] = refused = dict(self._refusals(targets, refusal, deeper))
        await self._context.emit(
            Follow(
                [url for url in targets if refused.get(url) != reasons.PATTERN],
                options={"meta": self._site.as_meta()},
                refusal=refusal,
                deeper=deeper,
            )
        )

    def _wanted(self, found: Iterable[Reference]) -> Iterator[Reference]:
        for each in found:
            if each.fault:
                if not self._checker.deny_list.covers(each.url):
                    yield each
            elif is_hidden_email(each.url):
                continue
            elif (on_site := each.url in self._site) or self._checker.external:
                anchor = false_alarms.anchor_in(each.fragment, on_site=on_site)
                yield Reference(self._site.spelling(each.url), anchor, each.text)

    def _refusals(
        self, targets: Iterable[str], for_all: str | None, deeper: bool
    ) -> Iterator[tuple[str, str]]:
        """The links that the frontier will refuse, and why. It calls no errback for those."""
        page, scope = self._context.queued, self._context.scope
        provenance = replace(page.provenance, followed=True, repeats=page.provenance.repeats + 1)
        guard, key = self._context.guard(), page.page_key
        for url in targets:
            if self._checker.deny_list.covers(url):
                yield url, reasons.PATTERN
            elif guard and (harm := guard.refusal(url)):
                yield url, harm
            elif reason := scope.refusal(url, urls.host_of(url), page.depth + deeper, provenance):
                if reason != reasons.SCOPE:  # a twin's page, which this provenance lacks as yet
                    yield url, reason
            elif reason := for_all or scope.link_refusal(urls.canonical(url), key, provenance):
                yield url, reason
