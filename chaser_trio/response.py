"""What came back. Its methods only call into `extract/`, and import what few crawls need."""

import json
import re
import time
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypedDict, Unpack

import attrs
from selectolax.lexbor import LexborNode

from chaser_trio import urls
from chaser_trio.errors import InvalidRequest, SelectorError
from chaser_trio.extract import metadata as page_metadata
from chaser_trio.extract.body import ParsedBody
from chaser_trio.extract.links.link import Link, find_links
from chaser_trio.extract.links.page_urls import PageUrls
from chaser_trio.extract.query import json_query, misses
from chaser_trio.extract.query.selector import Selector, SelectorList, element_of, reference_of
from chaser_trio.headers import Headers
from chaser_trio.items.storable import JsonValue
from chaser_trio.request import Callback, FollowOptions, FormData, Meta, Request, RequestOptions

if TYPE_CHECKING:
    from chaser_trio.extract.records.articles.article import Article
    from chaser_trio.extract.records.products.product import Product
    from chaser_trio.extract.structured.json_ld import JsonObject
    from chaser_trio.extract.text.sections import Section
    from chaser_trio.extract.xml.feeds import FeedEntry


class Hop(NamedTuple):
    """A redirect on the way to a response."""

    url: str
    status: int


class ResponseChanges(TypedDict, total=False):
    """What `Response.replace` may change."""

    url: str
    request: Request
    status: int
    headers: Mapping[str, str]
    body: bytes
    depth: int
    elapsed: float
    http_version: str
    from_cache: bool
    fetched_at: float
    unchanged_since: float | None
    history: tuple[Hop, ...]
    body_dropped: bool
    rendered: bool
    scroll_cut: str
    screenshot: bytes | None
    fetched_json: tuple[tuple[str, object], ...]
    match: re.Match[str] | None


def _headers(fields: Mapping[str, str] | None) -> Headers:
    return fields if isinstance(fields, Headers) else Headers(fields)


@attrs.define(kw_only=True, eq=False, repr=False, on_setattr=attrs.setters.frozen)
class Response:
    """An answer to a request. All that is derived from it is worked out on first use, once.

    Whatever needs the HTML tree raises `Skip` if the page would take too long to parse.
    """

    url: str
    """Where the response came from, after any redirects."""
    request: Request = attrs.Factory(lambda self: Request(self.url), takes_self=True)
    """The request that got it: the last one of a chain of redirects."""
    status: int = 200
    """The HTTP status."""
    headers: Headers = attrs.field(default=Headers(), converter=_headers)
    """The response's headers."""
    body: bytes = b""
    """The body, after decompression."""
    depth: int = 0
    """How many links lie between a seed and this page."""
    elapsed: float = 0.0
    """Seconds that the fetch took."""
    http_version: str = "HTTP/1.1"
    """Such as "HTTP/1.1"."""
    from_cache: bool = False
    """Whether the cache answered."""
    fetched_at: float = attrs.Factory(time.time)
    """When the site sent it, or last confirmed it to the cache with a 304, in Unix seconds."""
    unchanged_since: float | None = None
    """After a 304 or the same body again, when the cache first got it, in Unix seconds."""
    history: tuple[Hop, ...] = ()
    """The redirects that led here, each with its `url` and `status`."""
    body_dropped: bool = False
    """The body was not read: its type was not wanted, or it is a redirect that is followed."""
    rendered: bool = False
    """Whether the body is what the browser made of the page."""
    scroll_cut: str = ""
    """Why a rendered page may lack some of what scrolling brings; empty if it has all."""
    screenshot: bytes | None = None
    """A PNG of the page, if the request asked for one."""
    fetched_json: tuple[tuple[str, Any], ...] = ()
    """With `capture_json`, each URL from which the page loaded JSON, and the value."""
    # None without a rule, but a rule's callback should not have to prove that to a type checker.
    match: re.Match[str] | Any = attrs.field(default=None, on_setattr=attrs.setters.NO_OP)
    """In the callback of a `Rule`, the match of its pattern in `url`."""

    def replace(self, **changes: Unpack[ResponseChanges]) -> Self:
        """A copy with these fields changed."""
        return attrs.evolve(self, **changes)

    def __repr__(self) -> str:
        return f"<Response {self.status} {self.url}>"

    @property
    def ok(self) -> bool:
        """Whether the status is 2xx."""
        return 200 <= self.status < 300

    @property
    def meta(self) -> Meta:
        """The request's `meta`."""
        return self.request.meta

    @property
    def cb_kwargs(self) -> Meta:
        """The request's `cb_kwargs`."""
        return self.request.cb_kwargs

    @cached_property
    def cookies(self) -> Mapping[str, str]:
        """The cookies that this response set."""
        pairs = (v.partition(";")[0].partition("=") for v in self.headers.get_list("set-cookie"))
        return {name.strip(): value.strip() for name, sign, value in pairs if sign and name.strip()}

    # The body

    @cached_property
    def _parsed(self) -> ParsedBody:
        return ParsedBody(
            self.url, self.headers, self.body, self.unchanged_since or self.fetched_at
        )

    @property
    def _root(self) -> LexborNode:
        return self._parsed.root

    @property
    def mime_type(self) -> str:
        """The body's type in lower case, without parameters; sniffed if no header gives it."""
        return self._parsed.mime_type

    @property
    def is_html(self) -> bool:
        """Whether the body is HTML or XHTML, and not binary content under a wrong label."""
        return self._parsed.is_html

    @property
    def encoding(self) -> str:
        """The name of the encoding by which `text` was decoded."""
        return self._parsed.decoded[0]

    @property
    def text(self) -> str:
        """The body as text."""
        return self._parsed.decoded[1]

    def json(self) -> Any:
        """Parse the body as JSON. Raises `ValueError` if it is not, or if it nests too deep."""
        try:
            return json.loads(self.text)
        except RecursionError:
            raise json.JSONDecodeError("The JSON nests too deep", self.text, 0) from None

    # Queries

    @property
    def selector(self) -> Selector:
        """The whole document, for queries."""
        return self._parsed.selector

    def css(self, query: str) -> SelectorList:
        """The matches of a CSS query, which may end in `::text` or `::attr(name)`."""
        return self._parsed.selector.css(query)

    def xpath(self, query: str, **options: Any) -> SelectorList:
        """The matches of an XPath query. The options are those of `Selector.xpath`."""
        return self.selector.xpath(query, **options)

    def jmespath(self, query: str) -> json_query.JsonMatches:
        """What a JMESPath query finds in a JSON body, as a list with `get()` and `getall()`."""
        return json_query.search(query, self._json)

    @cached_property
    def _json(self) -> JsonValue:
        document: JsonValue = self.json()
        return document

    # Structured data

    @cached_property
    def metadata(self) -> page_metadata.Metadata:
        """The page's `title`, `description`, `canonical`, `language` and `open_graph`.

        Each is text or None, but `open_graph` is a mapping, keyed without `og:`.
        """
        return page_metadata.metadata(self._parsed.root, self._parsed.resolver, self.headers)

    @cached_property
    def json_ld(self) -> list["JsonObject"]:
        """The objects of the JSON-LD blocks, with lists and `@graph` opened out.

        Comments, stray or missing commas, and wrong quotes or escapes are mended. An object beyond
        repair is counted in `left_out`, and the others stay.
        """
        from chaser_trio.extract.structured.json_ld import json_ld

        objects, unreadable = json_ld(self._parsed.root)
        if unreadable:
            self.left_out["unreadable JSON-LD"] = unreadable
        return objects

    @property
    def left_out(self) -> dict[str, int]:
        """What could not be read so far, such as broken JSON-LD, counted by reason.

        A crawl reports it as skipped.
        """
        return self._parsed.left_out

    @cached_property
    def microdata(self) -> list["JsonObject"]:
        """The items marked with `itemscope`, shaped like those of `json_ld`.

        A repeated property is a list. Raises `Skip("microdata too large")` if items nest over 64
        deep, or if references or shared names would have it read each element 20 times and
        100,000 more.
        """
        from chaser_trio.extract.structured.microdata import microdata

        return microdata(self._parsed.root, self._parsed.resolver)

    @cached_property
    def embedded_json(self) -> list[Any]:
        """The objects and lists that scripts carry, in order. No script is run.

        Those are JSON blocks such as `__NEXT_DATA__`, but not JSON-LD, and what is assigned to a
        variable as a literal or by `JSON.parse`. A literal with code in it is passed over.
        """
        from chaser_trio.extract.structured.embedded_json import embedded_json

        values, unreadable = embedded_json(self._parsed.root)
        if unreadable:
            self.left_out["unreadable embedded JSON"] = unreadable
        return values

    @cached_property
    def feed(self) -> list["FeedEntry"]:
        """The entries of an RSS or Atom feed, whatever its media type. Other bodies have none."""
        from chaser_trio.extract.xml.feeds import feed_entries

        return [] if self._parsed.is_binary else feed_entries(self.text, self.url, self.left_out)

    # Rows without selectors

    @cached_property
    def product(self) -> "Product | None":
        """The one product that the page is about, or None, as for a category or an article."""
        from chaser_trio.extract.records.products.evidence import ProductEvidence
        from chaser_trio.extract.records.products.reader import product_of

        return product_of(ProductEvidence(self)) if self.is_html else None

    @cached_property
    def article(self) -> "Article | None":
        """The page's title, authors and dates, if it is one article. An archive is none."""
        from chaser_trio.extract.records.articles.article import article_of
        from chaser_trio.extract.records.page import ReadPage

        return article_of(ReadPage.of(self)) if self.is_html else None

    def records(self) -> list[dict[str, Any]]:
        """The page's main list, as a dict for each entry. It is empty if the page has no list.

        Each has `url`, `title` and `text`; and `price`, `currency`, `date` and `image` if any entry
        has one. A table's rows also have its columns.
        """
        from chaser_trio.extract.records.lists.entries import records
        from chaser_trio.extract.records.page import ReadPage

        return records(ReadPage.of(self))

    @cached_property
    def next_page(self) -> str | None:
        """The URL of the list's next page on the same host, or None."""
        from chaser_trio.extract.records.lists.paging import next_page
        from chaser_trio.extract.records.page import ReadPage

        return next_page(ReadPage.of(self))

    # Text

    @cached_property
    def visible_text(self) -> str:
        """The words of the body that a reader sees, with single spaces between."""
        from chaser_trio.extract.text import prose

        return prose.body_text(self._parsed.root)

    def markdown(
        self,
        css: str | None = None,
        *,
        drop: str | None = None,
        links: bool = True,
        images: bool = True,
    ) -> str:
        """The main content or exactly the elements that `css` selects, less those of `drop`.

        Without `links`, a link leaves its text. Needs the extra `text`.
        """
        return self._parsed.as_markdown(css, drop, links=links, images=images).markdown

    def sections(
        self, css: str | None = None, *, drop: str | None = None, max_chars: int | None = None
    ) -> list["Section"]:
        """What `markdown` gives, cut at its headings, and then into pieces of up to `max_chars`."""
        from chaser_trio.extract.text.sections import check_max_chars, sections_of

        check_max_chars(max_chars)
        document = self._parsed.as_markdown(css, drop, links=True, images=True)
        return sections_of(document, urls.without_fragment(self.url), max_chars)

    # Links

    @cached_property
    def links(self) -> list[Link]:
        """A link for each anchor, area, frame, meta refresh and `link rel=next` or `prev`.

        Those in inline SVG, `srcdoc` frames and declarative shadow roots count too, to 10 levels.
        They are resolved by the WHATWG URL Standard against the first `<base href>`. Invalid links,
        schemes other than http(s), and `user:password@` are dropped. Only HTML has links.
        """
        return find_links(self._parsed.link_elements, self._parsed.resolver, src=False)

    @cached_property
    def all_links(self) -> list[Link]:
        """`links`, and the images, scripts, style sheets and media too."""
        return find_links(self._parsed.link_elements, self._parsed.resolver, src=True)

    def link_urls(self, *, src: bool = False, nofollow: bool = True) -> list[str]:
        """The distinct URLs of `links` (with `src`, of `all_links`), without fragments.

        It is much faster than `links`. `nofollow=False` leaves out links with `rel=nofollow`.
        """
        return self._parsed.link_urls(PageUrls(), src=src, nofollow=nofollow)

    def urljoin(self, reference: str) -> str:
        """The absolute URL of a link on this page. Raises `InvalidRequest` if it is no URL."""
        url = self._parsed.resolver.join(reference)
        if url is None:
            raise InvalidRequest(f"{urls.without_password(str(reference))[:200]!r} is not a URL")
        return url

    def forbids_following(self, agent_token: str) -> bool:
        """Whether a robots meta tag or X-Robots-Tag says `nofollow`, to all or to this agent."""
        return self._parsed.forbids_following(agent_token.lower())

    @property
    def refresh_url(self) -> str | None:
        """Where the page sends a browser at once, if that is another page.

        That is a `Refresh` header or a meta refresh of at most one second. The tag must be in the
        first 8 KiB, and outside `noscript`.
        """
        return self._parsed.refresh_url()

    # Further requests

    def follow(
        self,
        target: str | Link | Selector | SelectorList,
        callback: Callback = None,
        **options: Unpack[FollowOptions],
    ) -> Request:
        """Request a URL, which may be relative; a link; or a selected element or attribute.

        Of this page's own request, the new one inherits only `use_browser`.
        """
        reference = reference_of(target)
        if reference is None:
            raise InvalidRequest(f"there is no link to follow in {target!r}")
        return Request(self.urljoin(reference), callback, **self._inherited(options))

    def follow_all(
        self,
        css: str | Iterable[str | Link | Selector] | None = None,
        callback: Callback = None,
        *,
        xpath: str | None = None,
        urls: Iterable[str | Link | Selector] | None = None,
        **options: Unpack[FollowOptions],
    ) -> list[Request]:
        """Request each http(s) link that a query selects, or a list of selectors, links or URLs."""
        given = [each for each in (css, urls, xpath and self.xpath(xpath)) if each is not None]
        if len(given) != 1 or isinstance(urls, str):
            raise InvalidRequest("follow_all takes one query, or one list of selectors or URLs")
        targets = self.css(css) if isinstance(css, str) else given[0]
        references = map(reference_of, [targets] if isinstance(targets, Selector) else targets)
        found = (self._parsed.resolver.web_url(r) for r in references if r is not None)
        requests = [Request(url, callback, **self._inherited(options)) for url in found if url]
        if query := css if isinstance(css, str) else xpath:
            misses.merge(self._parsed.misses, {query: "" if requests else misses.NO_LINKS})
        return requests

    def submit(
        self, form_css: str | Selector, data: FormData = (), **options: Unpack[RequestOptions]
    ) -> Request:
        """Send the first form that the query selects, with `data` in place of its own values.

        It sends what a browser would, by the form's method, `enctype` and encoding: hidden fields,
        checked boxes, chosen options, text areas and the first submit button, but nothing disabled.
        If the first button is disabled, none is pressed. The request has a browser's `Referer`, and
        a POST its `Origin`. A form owns the controls up to its `</form>`, even where a `</div>` or
        `</td>` comes first.
        """
        from chaser_trio.extract.forms.submission import form_request

        forms = self.css(form_css) if isinstance(form_css, str) else [form_css]
        for element in map(element_of, forms):
            if element and element.tag == "form":
                parsed, given = self._parsed, dict(self._inherited(options))
                return form_request(
                    element, parsed.html, data, self.url, parsed.resolver, given, self.headers
                )
        raise SelectorError(f"{form_css!r} selects no form on {self.url}")

    def _inherited(self, options: FollowOptions) -> FollowOptions:
        return {"use_browser": self.request.use_browser, **options}
