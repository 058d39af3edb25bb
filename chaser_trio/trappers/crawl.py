"""A trapper that follows every link in scope."""

from collections import defaultdict
from collections.abc import Awaitable, Collection, Iterable, Mapping, Sequence
from typing import Any

from chaser_trio import reasons, urls
from chaser_trio.errors import Skip
from chaser_trio.extract.content import HTML_TYPES
from chaser_trio.extract.links.link import Link
from chaser_trio.extract.links.page_urls import PageUrls
from chaser_trio.failure import Failure
from chaser_trio.policy.rendering import WHOLE_TEXT
from chaser_trio.policy.url_rules import NOT_PAGES
from chaser_trio.request import Callback, Request
from chaser_trio.response import Response
from chaser_trio.runtime.tasks import call
from chaser_trio.settings.fields import Settings
from chaser_trio.trappers import heads
from chaser_trio.trappers.callbacks import PageContext
from chaser_trio.trappers.driver import WANTED, Driver, driver_for
from chaser_trio.trappers.options import Options, PageCallback
from chaser_trio.trappers.page_filters import PageFilters
from chaser_trio.trappers.rules import Pattern, Rule
from chaser_trio.trappers.trapper import Trapper

# Other callbacks' pages are not filtered, nor their links followed.
_CRAWLED = (None, "parse")
_LINK_HOOKS = ("should_visit", "priority", "should_check")


class CrawlTrapper(Trapper):
    """Follows links on the seeds' hosts, or in `allowed_domains`, and calls `parse_item`.

    If a seed's page or a sitemap links only to the same host with `www.` put on or taken off, the
    crawl moves there. It reads links to the first host as links to the second, so a site that
    answers on both is crawled once.

    The page of a `Request` of your own is crawled like any other if its callback is `parse` or
    None. Another callback gets the page alone: it is not filtered, and its links are not followed.
    """

    allow_patterns: Sequence[Pattern] = ()
    """If there are any, a link is followed only if one of them is found in its URL."""
    deny_patterns: Sequence[Pattern] = ()
    """A link is not followed if one of these is found in its URL."""
    deny_extensions: Collection[str] = NOT_PAGES
    """Links to files of these kinds are not followed.

    By default they are images, media, archives, documents, fonts and style sheets, less what
    `mime_types` asks for.
    """
    rules: Sequence[Rule] = ()
    """The first rule that matches a page's URL names its callback."""
    mime_types: Sequence[str] = HTML_TYPES
    """The types of body that are read, such as `image/*`; by default HTML. Others are skipped."""
    documents: bool = False
    """Also visit PDF, Word, PowerPoint, Excel, OpenDocument, RTF, EPUB, Markdown and plain text.

    Each is converted before its callback, so `markdown()`, `sections()` and queries read it as they
    do a page. One that cannot be read is skipped under a reason. Needs the extra `documents`.
    """
    extra_query: Mapping[str, object] = {}
    """Query fields for each followed link that lacks them."""
    follow_links: bool = True
    """Whether to follow links at all."""
    follow_src: bool = False
    """Follow images, scripts, style sheets and media too."""
    use_browser: bool = False
    """Render each page in a real browser."""
    wait_for: str | None = None
    """A CSS selector to wait for. It implies `use_browser`, unless `render` is "auto"."""
    scroll: bool | int = False
    """True or a number, to scroll each page as `Request` does. It needs `use_browser`."""
    follow_canonical: bool = False
    """Keep the `rel=canonical` page in place of its copies.

    If that page is dead, refused or filtered, the copy is kept, which may take a second fetch. Of a
    loop, at least one page is kept. So is the answer to a POST, or to a request with `meta`.
    """
    languages: Collection[str] = ()
    """If there are any, skip the pages that are in another language.

    The language is detected in the main text. The page's own declaration counts where that text is
    short or unclear, or if the detector does not know the declared language. A page with neither is
    kept. Regions, as in `pt-BR`, are ignored.
    """
    drop_near_duplicates: bool = False
    """Skip pages whose text is nearly that of an earlier one.

    Only the main text counts, which is what `markdown()` keeps. Pages with the same title and `h1`
    may differ in about 8% of their word pairs. Under another title, a page is a copy only if it has
    at most 16 pairs more or fewer, or one word replaced, so products that share a long template are
    all kept. A page is compared with at most 160 others, and one of fewer than 20 words is always
    kept.
    """

    def parse_item(self, response: Response) -> Any:
        """Called for each page that no rule matches, the start pages included."""

    def should_visit(self, link: Link) -> bool | Awaitable[bool]:
        """Whether to follow a link. The scope and the patterns hold as well."""
        return True

    def priority(self, link: Link) -> int | Awaitable[int]:
        """The priority of a link's request: higher is sooner."""
        return 0

    def should_check(self, link: Link) -> bool | Awaitable[bool]:
        """Whether to ask for the link's status and headers, and give them to `check`.

        The HEAD may go to any host that your own requests may, and beyond `max_depth`. A URL can be
        both checked and visited. Some servers refuse every HEAD, so after a dropped connection, or
        an error status other than 429, a GET decides. If no answer comes, `on_error` is called.
        """
        return False

    def check(self, response: Response) -> Any:
        """Called once for each checked URL that answers, whatever its status."""

    def parse(self, response: Response) -> Any:
        """Calls `parse_item`. Links are followed whether or not this is overridden."""
        return self.parse_item(response)


class CrawlDriver(Driver):
    """Follows a `CrawlTrapper`'s links, and filters and routes its pages."""

    trapper: CrawlTrapper
    own_callbacks: Collection[str] = (heads.CALLBACK,)

    def __init__(self, trapper: CrawlTrapper) -> None:
        super().__init__(trapper)
        self._options = Options.of(trapper, wants_text=WHOLE_TEXT in getattr(trapper, WANTED, ()))
        self._documents = None
        if trapper.documents:
            from chaser_trio.trappers.documents import Documents

            self._documents = Documents()
        self._filters = PageFilters(self._options, self._would_visit)
        self._page_urls = PageUrls()
        self._wants_links = any(  # without a hook to look at them, no `Link` is built
            getattr(getattr(trapper, hook), "__func__", None) is not getattr(CrawlTrapper, hook)
            for hook in _LINK_HOOKS
        )

    def seed(self, url: str) -> Request:
        """A seed uses the browser if the trapper's pages do."""
        return Request(url, **self._options.request)

    def named(self, request: Request, settings: Settings) -> Request:
        """Under `render="auto"`, the trapper's `wait_for` alone does not call for the browser."""
        trapper = self.trapper
        is_implied = trapper.wait_for and not trapper.use_browser and request.callback in _CRAWLED
        if settings.render == "auto" and is_implied and request.wait_for == trapper.wait_for:
            has_use = request.screenshot or request.capture_json or request.interact
            request = request.replace(use_browser=bool(has_use))
        return super().named(request, settings)

    def named_tools(self) -> str:
        """An allow pattern such as `action=history` asks for those pages."""
        return " ".join(pattern.pattern for pattern in self._options.urls.allow)

    def mime_types(self) -> Mapping[Callback, Sequence[str]]:
        """Pages have the trapper's types, and a checked link needs no body."""
        return {**dict.fromkeys(_CRAWLED, self._options.types_to_read), heads.CALLBACK: ()}

    async def handle(self, response: Response, context: PageContext) -> None:
        """Give a checked link to `check`, crawl a page, or call the request's own callback."""
        callback = response.request.callback
        if callback == heads.CALLBACK:
            await context.emit(self.trapper.check(response))
        elif callback in _CRAWLED:
            await self._crawl(response, context)
        else:
            await self._filters.record_unfiltered(context)
            await super().handle(response, context)

    async def fail(self, failure: Failure, context: PageContext) -> None:
        """A checked link goes to `check` whatever its status, after a GET if HEAD is refused."""
        if failure.request.callback != heads.CALLBACK:
            await self._filters.record_unfiltered(context, failure)
            await super().fail(failure, context)
        elif heads.is_refused(failure):
            await context.emit(heads.get_instead(context))
            raise Skip(reasons.HEAD_REFUSED)
        elif failure.response and not failure.error:
            await context.emit(self.trapper.check(failure.response))
        else:
            await super().fail(failure, context)

    async def _crawl(self, response: Response, context: PageContext) -> None:
        try:
            followed = context.queued.provenance.followed
            self._options.check_url(response, followed=followed)
            if self._documents:
                await self._documents.convert(response, context)
            self._options.check_type(response, followed=followed)
            if self.trapper.follow_links:
                await self._follow_links(response, context)
        except Exception:
            await self._filters.record_unfiltered(context)
            raise
        if callback := self._route(response):
            await self._filter(response, context)
            if getattr(callback, "__func__", None) is CrawlTrapper.parse:
                callback = self.trapper.parse_item  # which may take `cb_kwargs`
            await self._emit_results(callback(response, **response.cb_kwargs), response, context)
        else:
            await self._filters.record_unfiltered(context)

    async def _filter(self, response: Response, context: PageContext) -> None:
        await self._filters.filter(response, context)

    async def _emit_results(self, results: Any, response: Response, context: PageContext) -> None:
        await context.emit(results)

    def _route(self, response: Response) -> PageCallback:
        for rule, callback in self._options.routes:
            if match := rule.pattern.search(response.url):
                response.match = match
                return callback
        return self.trapper.parse

    async def _follow_links(self, response: Response, context: PageContext) -> None:
        src = self.trapper.follow_src
        if self._follows_routes(context) and _has_routes(response):
            await self._follow_routes(response, context)
            return
        refusal = context.link_refusal(response)
        if self._wants_links and not refusal:
            await self._offer(response.all_links if src else response.links, context)
        else:
            found = response._parsed.link_urls(self._page_urls, src=src)
            await context.emit(self._options.follow(found, refusal=refusal))

    async def _follow_routes(self, response: Response, context: PageContext) -> None:
        found = response.all_links if self.trapper.follow_src else response.links
        links = [link for link in found if not _is_within(response, link)]
        if refusal := context.link_refusal(response):
            pages = [urls.with_route_only(link.url) for link in links]
            await context.emit(self._options.follow(pages, refusal=refusal))
        else:
            await self._offer(links, context)

    def _follows_routes(self, context: PageContext) -> bool:
        return "use_browser" in self._options.request or context.scope.settings.render == "auto"

    def _page_of(self, url: str, context: PageContext) -> str:
        is_shown = self._follows_routes(context)
        return urls.with_route_only(url) if is_shown else urls.without_fragment(url)

    async def _offer(
        self, links: Iterable[Link], context: PageContext, *, deeper: bool = True
    ) -> None:
        """Of several links to one URL, the most favourable counts."""
        chosen: defaultdict[int, list[str]] = defaultdict(list)
        declined, checked = [], []
        for link in links:
            url = self._page_of(link.url, context)
            if await call(self.trapper.should_visit, link):
                chosen[await call(self.trapper.priority, link)].append(url)
            else:
                declined.append(url)
            if await call(self.trapper.should_check, link):
                checked.append(urls.without_fragment(url))
        follow = self._options.follow
        for priority in sorted(chosen, reverse=True):
            await context.emit(follow(chosen[priority], priority=priority, deeper=deeper))
        await context.emit(follow(declined, refusal=reasons.SHOULD_VISIT, deeper=deeper))
        if checked:
            await context.emit(heads.head(checked))

    async def _would_visit(self, link: Link) -> bool:
        return bool(await call(self.trapper.should_visit, link))


def _has_routes(response: Response) -> bool:
    return bool(urls.route_of(response.url)) or b"#/" in response.body or b"#!" in response.body


def _is_within(response: Response, link: Link) -> bool:
    """A link to `#section` stays on its page, also if that is a route."""
    document, mark, fragment = link.url.partition("#")
    is_place = mark and not fragment.startswith(("/", "!"))
    return bool(is_place) and document == urls.without_fragment(response.url)


driver_for.register(CrawlTrapper, CrawlDriver)
