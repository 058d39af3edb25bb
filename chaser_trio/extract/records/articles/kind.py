"""Whether a page is one article.

No sign can be trusted alone: plug-ins mark archives and sales pages as articles, and many posts
are not marked at all. So each sign has points, for or against, and they are added up.
"""

import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from selectolax.lexbor import LexborNode

from chaser_trio import urls
from chaser_trio.extract.records.articles.credits import Credits
from chaser_trio.extract.records.articles.sources import Sources
from chaser_trio.extract.structured.json_ld import types_of

_ENOUGH = 4

_POST_CLASSES = {"single-post", "post-template", "node-type-article"}
_ARCHIVE_CLASSES = {"archive", "search-results", "error404", "home-template", "tag-template"}
_POST_PATH = re.compile(
    r"/(?:blogs?|news|articles?|posts?|stor(?:y|ies)|insights|\d{4}/\d\d?)/.*[^\W\d]{2}", re.I
)
_ARCHIVE_PATH = re.compile(
    r"/(?:category|categories|tags?|topics?|authors?|archives?)(?:/[^/-]+(?:-[^/-]+)?)?/?$"
    r"|/page/\d+/?$|^(?:/\w+)?/(?:19|20)\d\d(?:/\d\d){0,2}/?$"
    r"|/(?:blogs?|news|articles|posts)/?$",
    re.IGNORECASE,
)
_HOME = re.compile(r"/(?:index\.\w+)?(?:\?(?:(?:paged?|s|cat|tag|m|author)=.*)?)?")
_THREAD_URL = re.compile(
    r"//(?:forums?|discuss)\.|/(?:forums?|threads?|t|questions|comments)[/-]"
    r"|(?:view|show)(?:topic|thread)",
    re.IGNORECASE,
)
_MANUAL_URL = re.compile(r"//docs\.|/(?:docs|documentation|manual|reference)/")
_LIST_TYPES = {"collectionpage", "searchresultspage", "profilepage"}
_LINK = "a[href]:not([href^='#'])"
_TEASERS = f":is(h2,h3,h4) > {_LINK}, {_LINK} :is(h2,h3,h4)"
_PROSE, _LONG_PROSE = 800, 4000  # characters in long paragraphs


def is_article(sources: Sources, credits: Credits) -> bool:
    """Whether its signs add up to enough. An author and a date have a point each."""
    signs = (*_marked(sources), *_named(sources), *_seen(sources, credits))
    lacking = _ENOUGH - sum(points for points, holds in signs if holds)
    if lacking in (1, 2):
        return bool(credits.authors) + bool(credits.published) >= lacking
    return lacking <= 0


def _marked(sources: Sources) -> Iterator[tuple[int, object]]:
    kind = sources.tags.get("og:type", "").lower()
    types = {name for each in sources.objects for name in types_of(each)}
    items = sources.page.root.css("[itemtype$=Article],[itemtype$=BlogPosting]")
    articles = len({str(each.get("headline")) for each in sources.marked}) or len(items)
    yield 3, articles in (1, 2)
    yield 1, kind == "article"
    yield 1, "article:published_time" in sources.tags
    yield -3, types & _LIST_TYPES or (articles > 2 and kind != "article")
    yield -4, not articles and ("product" in types or kind.startswith("product"))
    yield -8, types & {"discussionforumposting", "qapage"}


def _named(sources: Sources) -> Iterator[tuple[int, object]]:
    """By the URL, and by the classes that blogs give their `body`."""
    body, url = sources.page.root.parser.body, urlsplit(sources.page.url)
    classes = set(body.attrs.sget("class").split()) if body else set()
    if classes & _POST_CLASSES:
        yield 6, True
        return
    yield -8, classes & _ARCHIVE_CLASSES or ("blog" in classes and classes & {"home", "paged"})
    yield -2, any(name.startswith("page-id-") for name in classes)
    yield 2, _POST_PATH.search(url.path)
    yield -5, _ARCHIVE_PATH.search(url.path) or _HOME.fullmatch(f"{url.path}?{url.query}")
    yield -6, _THREAD_URL.search(sources.page.url)
    yield -2, _MANUAL_URL.search(sources.page.url)


def _seen(sources: Sources, credits: Credits) -> Iterator[tuple[int, object]]:
    root = sources.page.root
    articles = root.css("article")
    others = [each for each in articles[:50] if sources.is_about_another(each)]
    prose = _prose(root) - (sum(map(_prose, others)) if len(others) > 1 else 0)
    teasers = len(root.css(_TEASERS))
    days = {str(day)[:10] for day in map(sources.page.dates.absolute, sources.byline) if day}
    yield 1, prose > _PROSE
    yield 1, prose > _PROSE and sources.tags.get("og:type") == "article" and credits.published
    yield 1, prose > _LONG_PROSE
    yield 1, len(articles) - len(others) == 1
    yield 2, len(days) in (1, 2)
    yield -3, teasers >= 2 and prose < 200 * teasers
    yield -2, len(days) > 2
    yield -8, _is_a_teaser(sources)
    yield -2, len(others) > 1 and len(others) == len(articles) and prose < _PROSE


def _is_a_teaser(sources: Sources) -> bool:
    """Whether the headline leads to another page of the site, as on a list of whole posts."""
    url = sources.target_of(sources.headline) if sources.headline else None
    if url is None or urls.host_of(url) != urls.host_of(sources.page.url):
        return False
    shortlink = sources.page.root.css_first("link[rel~=shortlink][href]")
    if shortlink and url == sources.page.resolver.web_url(shortlink.attrs.sget("href")):
        return False
    own = (sources.page.url, sources.page.metadata().canonical)
    return _folder(url) not in {_folder(each) for each in own if each}


def _folder(url: str) -> str:
    return re.sub(r"/(?:index\.\w+)?$", "", urlsplit(url).path)


def _prose(element: LexborNode) -> int:
    lengths = (len(paragraph.text().strip()) for paragraph in element.css("p"))
    return sum(length for length in lengths if length > 100)
