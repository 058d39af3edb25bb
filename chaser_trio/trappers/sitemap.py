"""A trapper that visits the pages that sitemaps list."""

from collections.abc import Iterable

from chaser_trio.trappers.crawl import CrawlTrapper


class SitemapTrapper(CrawlTrapper):
    sitemap_urls: Iterable[str] = ()
