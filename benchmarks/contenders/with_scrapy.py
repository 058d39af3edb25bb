"""Scrapy on uvloop, with what this crawl does not need turned off."""

import scrapy
from job import AT_ONCE, OUTPUT, START, Links, item
from scrapy.crawler import AsyncCrawlerProcess

# It takes less CPU than the default handler, and over TLS less than the HTTP/2 one.
HANDLER = "scrapy.core.downloader.handlers._aiohttp.AiohttpDownloadHandler"
SETTINGS = {
    "DOWNLOAD_HANDLERS": {"http": HANDLER, "https": HANDLER},
    "CONCURRENT_REQUESTS": AT_ONCE,
    "CONCURRENT_REQUESTS_PER_DOMAIN": AT_ONCE,
    "ASYNCIO_EVENT_LOOP": "uvloop.Loop",
    "DUPEFILTER_CLASS": "scrapy.dupefilters.BaseDupeFilter",  # the spider has done that
    "FEEDS": {OUTPUT: {"format": "jsonlines"}},
    "LOG_LEVEL": "WARNING",
    "COOKIES_ENABLED": False,
    "HTTPPROXY_ENABLED": False,
    "MEMUSAGE_ENABLED": False,
    "METAREFRESH_ENABLED": False,
    "REFERER_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
    "TELNETCONSOLE_ENABLED": False,
}


class Site(scrapy.Spider):
    name = "site"
    start_urls = [START]
    links = Links()

    def parse(self, response):
        yield item(response.url, response.css)
        # Straight from lxml: parsel would wrap each of them in a Selector.
        references = response.selector.root.xpath("//a/@href", smart_strings=False)
        yield from map(scrapy.Request, self.links.unseen(response.url, references))


process = AsyncCrawlerProcess(SETTINGS)
process.crawl(Site)
process.start()
