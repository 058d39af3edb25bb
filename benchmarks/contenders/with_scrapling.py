"""Scrapling's spider on uvloop, without the disguise of a browser."""

import logging

import orjson
from job import AT_ONCE, OUTPUT, START, Links, item
from scrapling.fetchers import FetcherSession
from scrapling.spiders import Request, Spider


class Site(Spider):
    name = "site"
    start_urls = [START]
    concurrent_requests = AT_ONCE
    logging_level = logging.WARNING
    links = Links()

    def configure_sessions(self, manager):
        manager.add("plain", FetcherSession(impersonate=None, stealthy_headers=False, verify=False))

    async def parse(self, response):
        if response.status == 200:
            yield item(response.url, response.css)
            # Straight from lxml: Scrapling would wrap each of them in a Selector.
            references = response._root.xpath("//a/@href", smart_strings=False)
            for url in self.links.unseen(response.url, references):
                yield Request(url)

    async def on_scraped_item(self, item):
        output.write(orjson.dumps(item) + b"\n")


with open(OUTPUT, "wb") as output:
    Site().start(use_uvloop=True)
