"""A trapper that visits the pages that sitemaps list."""

import re
from collections.abc import Collection, Iterable, Sequence
from datetime import date
from itertools import islice
from typing import Any, Unpack

import anyio.lowlevel
from msgspec.structs import replace

from chaser_trio import reasons, urls
from chaser_trio.errors import FetchFailed, SettingsError, Skip
from chaser_trio.extract.links.link import Link, UrlResolver
from chaser_trio.extract.xml.dates import parse_date
from chaser_trio.extract.xml.sitemaps import SitemapEntry, has_sitemap_root, read_sitemap
from chaser_trio.failure import Failure
from chaser_trio.policy import twins
from chaser_trio.policy.robots import robots_text, sitemaps_in
from chaser_trio.request import Request, RequestOptions
from chaser_trio.response import Response
from chaser_trio.trappers.callbacks import Follow, PageContext
from chaser_trio.trappers.crawl import CrawlDriver, CrawlTrapper
from chaser_trio.trappers.driver import driver_for
from chaser_trio.trappers.rules import is_one_of

MAX_SITEMAP_LEVELS = 10
ENTRY_WITHOUT_URL = "sitemap entry without a URL"

_SITEMAP, _ROBOTS = "<sitemap>", "<robots>"
_FILE_NAME = re.compile(r"[^?]*\.(xml|gz|txt|rss|atom)(\?|$)", re.IGNORECASE)
_XML_NAME = re.compile(r"[^?]*\.xml(\.gz)?(\?|$)", re.IGNORECASE)
_SITEMAP_NAME = re.compile(
    r"//[^/]*/([^?]*sitemap[^?]*\.(xml|gz|php|as[ph]x)(\?|$)|.*[?&=]sitemap([=&.]|$))",
    re.IGNORECASE,
)
_YEAR_MONTH_OR_DAY = re.compile(r"[1-9][0-9]{3}(-[0-9]{2}){0,2}")
_END_OF_YEAR = "9999-12-31T23:59:59"


class SitemapTrapper(CrawlTrapper):
    """Each of `sitemap_urls` is a sitemap, a feed, or a site whose robots.txt names them.

    The pages that they list have depth 0, and are treated as a `CrawlTrapper` treats links.

    Unless `follow_links` is on, they are fetched before further sitemaps. `max_pages` and
    `max_pages_per_host` do not count sitemaps, though the stats do.

    A fault in the XML costs at most the entry that it is in. An RSS item with no `link` is visited
    at its `guid`, if that is a permalink. An Atom entry is visited at its alternate link, or else
    at its `content src` or at an `id` that is a URL.

    What cannot be read is skipped, and the entries before it are kept. The reasons are `sitemap too
    large` (50 MiB after decompression), `sitemaps nested too deep` (10 levels), `sitemap damaged`
    (a broken gzip stream), `sitemap entry without a URL` and `not a sitemap`. XML that ends in the
    middle fails as `sitemap cut short`.
    """

    sitemap_urls: Iterable[str] = ()
    """Sitemaps, indexes, feeds or lists of URLs; or sites, whose robots.txt names them."""
    modified_since: date | str | None = None
    """Skip what has an older `lastmod`. A time is in UTC unless it has a zone."""
    follow_links = False
    """Whether to follow the links of the listed pages too."""

    def start_requests(self) -> Any:
        """Request each of `sitemap_urls`, or of `start_urls` if there are none."""
        seeds = self.sitemap_urls or self.start_urls
        return [seeds] if isinstance(seeds, str) else seeds

    def sitemap_request(self, url: str, **options: Unpack[RequestOptions]) -> Request:
        """A request that reads `url` as a sitemap. Yield it from a callback, as after a login.

        The options hold for this request alone.
        """
        parsed = urls.parse(url)
        if parsed.pathname in ("/", "/robots.txt") and not parsed.search:
            return Request((parsed + "/robots.txt").href, **options).replace(callback=_ROBOTS)
        return Request(url, **options).replace(callback=_SITEMAP)


class SitemapDriver(CrawlDriver):
    """Reads robots.txt and sitemaps, and leaves the pages to `CrawlDriver`."""

    trapper: SitemapTrapper
    uncounted_callbacks = (_SITEMAP, _ROBOTS)
    own_callbacks = (*CrawlDriver.own_callbacks, *uncounted_callbacks)

    def __init__(self, trapper: SitemapTrapper) -> None:
        super().__init__(trapper)
        self._has_warned_of_scope = False
        given = trapper.modified_since
        self._since = None if given is None else parse_date(str(given))
        if given is not None and self._since is None:
            raise SettingsError(f"modified_since is a date such as '2025-01-31', not {given!r}")

    def seed(self, url: str) -> Request:
        """A seed may be a page, which the sitemap lists, and which is then no duplicate of it."""
        request = self.trapper.sitemap_request(url)
        may_be_page = request.callback == _SITEMAP and not _FILE_NAME.match(url)
        return request.replace(dont_filter=True) if may_be_page else request

    async def handle(self, response: Response, context: PageContext) -> None:
        if (callback := response.request.callback) in (_SITEMAP, _ROBOTS):
            await self._filters.record_unfiltered(context)
            read = self._read_sitemap if callback == _SITEMAP else self._read_robots
            await read(response, context)
        else:
            await super().handle(response, context)

    async def fail(self, failure: Failure, context: PageContext) -> None:
        if failure.request.callback == _ROBOTS and 400 <= (failure.status or 0) < 500:
            await context.emit(self._default_sitemap(failure.url))
            raise Skip(reasons.NO_ROBOTS)
        await super().fail(failure, context)

    async def _read_robots(self, response: Response, context: PageContext) -> None:
        if found := sitemaps_named_in(response):
            # A site may keep its sitemaps on another host, if it says so here.
            await context.emit(replace(self._sitemaps(found, level=1), automatic=False))
        else:
            await context.emit(self._default_sitemap(response.url))

    async def _read_sitemap(self, response: Response, context: PageContext) -> None:
        level = response.meta.get("level", 0)
        if response.meta.get("is_guess") and not has_sitemap_root(response.body):
            await self._follow_pages([(context.asked_for, "")], context)
            return
        hosts: dict[str, None] = {}
        try:
            for entries in read_sitemap(response.body):
                resolver = UrlResolver(response.url)
                hosts |= dict.fromkeys(
                    await self._follow_entries(entries, resolver, level, context)
                )
                await anyio.lowlevel.checkpoint()
            self._warn_if_all_elsewhere(response.url, hosts, context)
        except Skip as skip:
            context.log.warning(skip.reason, url=response.url)
            if skip.reason == reasons.SITEMAP_CUT_SHORT:  # another try may bring all of it
                request, url = response.request, response.url
                failure = Failure(request=request, url=url, reason=skip.reason, response=response)
                raise FetchFailed(failure) from None
            if skip.reason == reasons.NOT_A_SITEMAP and not level:
                robots = f"{urls.origin_of(response.url)}/robots.txt"
                await context.emit(Follow([robots], options={"callback": _ROBOTS}, deeper=False))
            raise

    async def _follow_entries(
        self,
        entries: Sequence[SitemapEntry],
        resolver: UrlResolver,
        level: int,
        context: PageContext,
    ) -> list[str]:
        """Return the hosts that they name."""
        sitemaps, guesses, pages, stale, hosts = [], [], [], [], []
        for entry in entries:
            url = entry.reference and self._page_of(
                resolver.web_url(entry.reference) or "", context
            )
            if not url:
                context.count_skipped(ENTRY_WITHOUT_URL)
                continue
            hosts.append(urls.host_of(url))
            if self._is_stale(entry.lastmod):
                stale.append(url)
            elif entry.is_sitemap:
                sitemaps.append(url)
            elif self._may_be_sitemap(url):
                guesses.append(url)
            else:
                pages.append((url, entry.lastmod))
        await self._follow_pages(pages, context)
        await context.emit(self._options.follow(stale, refusal=reasons.LASTMOD, deeper=False))
        await context.emit(self._sitemaps(sitemaps, level=level + 1))
        if guesses:
            await context.emit(self._sitemaps(guesses, level=level + 1, is_guess=True))
        return hosts

    async def _follow_pages(self, pages: Sequence[tuple[str, str]], context: PageContext) -> None:
        """Each is a URL and its `lastmod`."""
        follow = self._options.follow
        if self._wants_links:
            links = (Link(url, tag="loc", attrs={"lastmod": lastmod}) for url, lastmod in pages)
            await self._offer(links, context, deeper=False)
        else:
            await context.emit(follow([url for url, _ in pages], deeper=False))

    def _may_be_sitemap(self, url: str) -> bool:
        """Some sites list their sitemaps as pages. Any XML may be one, unless XML is wanted."""
        options = self._options
        is_xml = _XML_NAME.match(url) and not is_one_of("application/xml", options.mime_types)
        return bool(is_xml or is_named_as_sitemap(url)) and not options.urls.denies(url)

    def _warn_if_all_elsewhere(
        self, url: str, hosts: Collection[str], context: PageContext
    ) -> None:
        """As on a staging site, or one that was built for another address."""
        page = context.queued
        provenance = replace(page.provenance, followed=True)
        twin = None if context.scope.domains else twins.twin_of(page.host)
        is_covered = any(host == twin or context.scope.covers(host, provenance) for host in hosts)
        if hosts and not (is_covered or self._has_warned_of_scope):
            self._has_warned_of_scope = True
            context.log.warning(
                "a sitemap lists only URLs on other hosts; "
                "to visit them, name both hosts in --domain (allowed_domains)",
                url=url,
                hosts=", ".join(islice(hosts, 3)),
            )

    def _sitemaps(self, found: Sequence[str], *, level: int, is_guess: bool = False) -> Follow:
        """The requests for further sitemaps. A guess that is none is then requested as a page.

        They come after the pages that are queued, which keeps the queue short. That is not so if
        links are followed, since those might keep them waiting for ever.
        """
        priority = 0 if self.trapper.follow_links else -1
        meta = {"level": level, "is_guess": True} if is_guess else {"level": level}
        options = {"callback": _SITEMAP, "meta": meta, "priority": priority}
        mark = "sitemap" if is_guess else ""
        return Follow(
            found, options=options, refusal=nesting_refusal(level), deeper=False, mark=mark
        )

    def _default_sitemap(self, site: str) -> Follow:
        return self._sitemaps([default_sitemap(site)], level=1)

    def _is_stale(self, lastmod: str) -> bool:
        """A year, a month or a day counts as its last moment."""
        if not (self._since and lastmod):
            return False
        if _YEAR_MONTH_OR_DAY.fullmatch(lastmod):
            return lastmod + _END_OF_YEAR[len(lastmod) :] < self._since.isoformat()
        moment = parse_date(lastmod)
        return moment is not None and moment < self._since


driver_for.register(SitemapTrapper, SitemapDriver)


def sitemaps_named_in(robots: Response) -> list[str]:
    """The absolute URLs in the `Sitemap` lines of a robots.txt."""
    named = map(UrlResolver(robots.url).web_url, sitemaps_in(robots_text(robots.body)))
    return [urls.without_fragment(url) for url in named if url]


def default_sitemap(site: str) -> str:
    """Where to look if the site's robots.txt names none."""
    return f"{urls.origin_of(site)}/sitemap.xml"


def is_named_as_sitemap(url: str) -> bool:
    """Such as `/sitemap-2.xml.gz` or `/?sitemap=2`, but not the page `/sitemap/`."""
    return bool(_SITEMAP_NAME.search(url))


def nesting_refusal(level: int) -> str | None:
    """Why a sitemap that lies below so many others is not read, if it is not."""
    return "sitemaps nested too deep" if level > MAX_SITEMAP_LEVELS else None
