"""Crawlee's ParselCrawler on uvloop, with memory storage and a fixed concurrency."""

import json

import uvloop
from crawlee import ConcurrencySettings
from crawlee.crawlers import ParselCrawler
from crawlee.http_clients import ImpitHttpClient
from crawlee.storage_clients import MemoryStorageClient
from job import AT_ONCE, OUTPUT, START, Links, item


async def main(output):
    links = Links()

    async def handle(context):
        url, selector = context.request.url, context.selector
        output.write(json.dumps(item(url, selector.css)) + "\n")
        references = selector.root.xpath("//a/@href", smart_strings=False)
        if unseen := list(links.unseen(url, references)):
            await context.add_requests(unseen)

    crawler = ParselCrawler(
        request_handler=handle,
        storage_client=MemoryStorageClient(),
        http_client=ImpitHttpClient(verify=False),
        concurrency_settings=ConcurrencySettings(
            min_concurrency=AT_ONCE, desired_concurrency=AT_ONCE, max_concurrency=AT_ONCE
        ),
        use_session_pool=False,
        retry_on_blocked=False,
        configure_logging=False,
    )
    await crawler.run([START])


with open(OUTPUT, "w") as file:
    uvloop.run(main(file))
