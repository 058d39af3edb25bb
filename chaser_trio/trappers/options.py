"""The attributes of a `CrawlTrapper`, checked and in the form that each page needs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Self

from msgspec import Struct

from chaser_trio import reasons
from chaser_trio.errors import SettingsError, Skip
from chaser_trio.extract.content import HTML_TYPES, XHTML, XML_TYPES
from chaser_trio.extract.query.css import check_css
from chaser_trio.extract.text import language
from chaser_trio.policy.url_rules import NOT_PAGES, UrlRules
from chaser_trio.request import RequestOptions
from chaser_trio.response import Response
from chaser_trio.runtime.logs import Log
from chaser_trio.trappers import attributes, rules
from chaser_trio.trappers.callbacks import Follow

if TYPE_CHECKING:
    from chaser_trio.trappers.crawl import CrawlTrapper

PageCallback = Callable[[Response], object] | None

_HOOKS = ("parse_item", "should_visit", "priority", "should_check", "check")
_SWITCHES = (
    "follow_links",
    "follow_src",
    "use_browser",
    "follow_canonical",
    "drop_near_duplicates",
    "documents",
)
_LISTS = ("allow_patterns", "deny_patterns", "deny_extensions", "rules", "mime_types", "languages")


class Options(Struct, frozen=True, kw_only=True):
    """What a `CrawlDriver` needs of its trapper's attributes."""

    urls: UrlRules
    routes: Sequence[tuple[rules.Rule, PageCallback]]
    mime_types: Sequence[str]
    request: RequestOptions  # the options of each `Request` for a page
    follow_canonical: bool
    languages: frozenset[str]
    drop_near_duplicates: bool
    more_types: Sequence[str]  # of bodies that may turn out to be documents
    wants_text: bool
    misses_documents: bool  # the crawl is after the site's text, and leaves its documents

    @classmethod
    def of(cls, trapper: "CrawlTrapper", *, wants_text: bool = False) -> Self:
        """Raises a `ChaserError` if an attribute is wrong."""
        attributes.check_methods(trapper, *_HOOKS)
        attributes.check_switches(trapper, *_SWITCHES)
        attributes.check_lists(trapper, *_LISTS)
        attributes.check_type(trapper, "extra_query", Mapping, "a mapping, such as {'lang': 'en'}")
        attributes.check_type(trapper, "wait_for", str | None, "a CSS query")
        attributes.check_type(trapper, "scroll", int | None, "True or a number")
        mime_types = _mime_types(trapper.mime_types)
        endings = rules.denied_endings(trapper.deny_extensions, mime_types)
        missed: tuple[str, ...] = ()
        more_types: tuple[str, ...] = ()
        if trapper.documents or wants_text:
            from chaser_trio.extract.documents import kinds

            if not trapper.documents:
                missed = kinds.ENDINGS
            else:
                more_types = kinds.TYPES_TO_READ
                if trapper.deny_extensions is NOT_PAGES:
                    endings = tuple(each for each in endings if each not in kinds.ENDINGS)
        return cls(
            urls=UrlRules(
                allow=[rules.compiled(each) for each in rules.listed(trapper.allow_patterns)],
                deny=[rules.compiled(each) for each in rules.listed(trapper.deny_patterns)],
                endings=endings,
                missed=(missed, reasons.DOCUMENT),
                extra_query=trapper.extra_query,
            ),
            routes=[(each, _callback_of(each, trapper)) for each in rules.listed(trapper.rules)],
            mime_types=mime_types,
            request=_request_options(trapper),
            follow_canonical=trapper.follow_canonical,
            languages=language.chosen(rules.texts(trapper.languages, "languages")),
            drop_near_duplicates=trapper.drop_near_duplicates,
            more_types=more_types,
            wants_text=wants_text,
            misses_documents=bool(missed),
        )

    @property
    def types_to_read(self) -> Sequence[str]:
        """`mime_types` and, if they include XHTML, the XML types that it may be served as."""
        xml_types = XML_TYPES if XHTML in self.mime_types else ()
        return (*self.mime_types, *xml_types, *self.more_types)

    def follow(
        self,
        urls: Sequence[str],
        *,
        priority: int = 0,
        refusal: str | None = None,
        deeper: bool = True,
    ) -> Follow:
        """The requests for these links, with the trapper's extra query and patterns."""
        if self.urls.extra_query:
            urls = [self.urls.completed(url) for url in urls]
        options = {**self.request, "priority": priority} if priority else self.request
        return Follow(urls, options=options, rules=self.urls, refusal=refusal, deeper=deeper)

    def check_url(self, response: Response, *, followed: bool) -> None:
        """Raise `Skip` for a page that is unwanted by its final URL."""
        if followed and response.history and self.urls.denies(response.url):
            raise Skip(reasons.PATTERN)

    def check_type(self, response: Response, *, followed: bool) -> None:
        """Raise `Skip` for a body that is unwanted by its type."""
        if response._parsed.converted:
            return
        mislabelled = response.mime_type in HTML_TYPES and not response.is_html
        mime_type = "application/octet-stream" if mislabelled else response.mime_type
        unwanted = response.ok and not rules.is_one_of(mime_type, self.mime_types)
        if unwanted and response.mime_type in XML_TYPES and response.is_html:
            unwanted = not rules.is_one_of(XHTML, self.mime_types)
        if unwanted or response.body_dropped:
            would_miss = self.misses_documents or not (followed or self.more_types)
            is_missed = would_miss and _is_document(response)
            raise Skip(reasons.DOCUMENT if is_missed else reasons.MIME_TYPE)


def _is_document(response: Response) -> bool:
    from chaser_trio.extract.documents.kinds import is_document

    return is_document(response._parsed)


def _mime_types(given: Iterable[str]) -> tuple[str, ...]:
    mime_types = rules.texts(given, "mime_types") or ("*",)
    for each in mime_types:
        if "/" not in each and each != "*":
            raise SettingsError(f"{each!r} in mime_types is not like 'text/html' or 'image/*'")
    return mime_types


def _callback_of(rule: object, trapper: object) -> PageCallback:
    if not isinstance(rule, rules.Rule):
        raise SettingsError(f"each of the rules is a Rule(pattern, callback), not {rule!r}")
    return attributes.bound(trapper, rule.callback, f"the rule for {rule.pattern.pattern!r}")


def _request_options(trapper: "CrawlTrapper") -> RequestOptions:
    options: RequestOptions = {}
    if trapper.wait_for:
        check_css(trapper.wait_for)
        options["wait_for"] = trapper.wait_for
    if trapper.use_browser or trapper.wait_for:
        options["use_browser"] = True
    if trapper.scroll:
        if options:
            options["scroll"] = trapper.scroll
        else:
            Log().warning("scroll does nothing without use_browser", trapper=trapper.name)
    return options
