"""The hand-written loop: no robots.txt, cookies, retries or resume."""

import asyncio
import json

import aiohttp
import uvloop
from job import AT_ONCE, DETAIL, OUTPUT, START, Links
from selectolax.lexbor import LexborHTMLParser


def first_text(tree, css):
    children = (child for node in tree.css(css) for child in node.iter(include_text=True))
    return next((child.text_content for child in children if child.is_text_node), "")


async def main(output):
    queue, links = asyncio.Queue(), Links()
    queue.put_nowait(START)

    async def visit(url):
        async with session.get(url) as response:
            if response.status != 200:
                return
            tree = LexborHTMLParser(await response.read())
        item = {
            "url": url,
            "title": first_text(tree, "title"),
            "heading": first_text(tree, "h1"),
            "detail": first_text(tree, DETAIL),
        }
        output.write(json.dumps(item) + "\n")
        for link in links.unseen(url, (a.attrs.sget("href") for a in tree.css("a[href]"))):
            queue.put_nowait(link)

    async def work():
        while True:
            await visit(await queue.get())
            queue.task_done()

    connector = aiohttp.TCPConnector(limit=AT_ONCE, ssl=False)
    session = aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())
    async with session, asyncio.TaskGroup() as group:
        workers = [group.create_task(work()) for _ in range(AT_ONCE)]
        await queue.join()
        for worker in workers:
            worker.cancel()


with open(OUTPUT, "w") as file:
    uvloop.run(main(file))
