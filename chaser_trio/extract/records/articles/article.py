"""An article's title, authors and dates."""

import html
import re
from dataclasses import dataclass, field
from datetime import date, datetime
from urllib.parse import urlsplit

from chaser_trio import urls
from chaser_trio.extract.html.tree import squeeze
from chaser_trio.extract.records.articles.credits import Credits
from chaser_trio.extract.records.articles.kind import is_article
from chaser_trio.extract.records.articles.sources import Sources
from chaser_trio.extract.records.articles.times import modified_of
from chaser_trio.extract.records.page import ReadPage
from chaser_trio.extract.values.dates import with_zone
from chaser_trio.items.kinds import Sparse

_SEPARATOR = re.compile(r"\s(?:[|–—·•»/-]|::)\s")


@dataclass(frozen=True, kw_only=True)
class Article(Sparse):
    """A page that is one article or post. It is an item. What is unknown is None."""

    url: str
    """The page's canonical URL, or else its own."""
    title: str | None = None
    """The headline, without the site's name."""
    authors: list[str] = field(default_factory=list)
    """The names in its byline."""
    published: datetime | date | None = None
    """When it first appeared: a `datetime` if the page gives a time, and else a `date`.

    A time with no zone is taken as UTC.
    """
    modified: datetime | date | None = None
    """When it last changed, if the page says so."""


def article_of(page: ReadPage) -> Article | None:
    """None for an archive, a product, a forum's thread and any other page."""
    sources = Sources(page)
    credits = Credits(sources)
    if not is_article(sources, credits):
        return None
    return Article(
        url=_address(sources),
        title=_title(sources),
        authors=credits.authors,
        published=with_zone(credits.published),
        modified=with_zone(modified_of(sources)),
    )


def has_article(page: ReadPage) -> bool:
    """Whether `article_of` would find one."""
    sources = Sources(page)
    return is_article(sources, Credits(sources))


def _address(sources: Sources) -> str:
    """A canonical URL that is the home page, or on another host, is a template's mistake."""
    here = urls.without_fragment(sources.page.url)
    url = sources.page.metadata().canonical
    if not url or urls.without_www(urls.host_of(url)) != urls.without_www(urls.host_of(here)):
        return here
    parts = urlsplit(url)
    return urls.without_fragment(url) if parts.path != "/" or parts.query else here


def _title(sources: Sources) -> str | None:
    stated = sources.stated("headline")
    if sources.headline and (sources.is_like_a_title(sources.headline_text) or not stated):
        return sources.headline_text
    title = squeeze(html.unescape(next(iter(sources.titles), "")))
    parts = _SEPARATOR.split(title)
    if len(parts) < 2:
        return title or None
    if parts[0].lower() == sources.site_name.lower():
        return _SEPARATOR.split(title, 1)[1]
    is_site = parts[-1].lower() == sources.site_name.lower() or title == sources.window_title
    return title[: -len(parts[-1])].rstrip().rsplit(" ", 1)[0] if is_site else title
