"""A site with a session id in each link, and a cookie for its whole domain.

`python java_shop.py STATE` leaves a state whose run was killed on page 3, after a filter had
claimed its item. session-ids-1.tar.gz has a file and a Redis dump that 1.0.0 made so.
"""

import os
import signal
import sys

import anyio

from chaser_trio import DuplicateFilter, Engine, Store, Trapper
from chaser_trio.testing import FakePage, FakeWeb

SITE = "https://www.books.example"
TWIN = "Domain=www.books.example"
URLS = [f"{SITE}/{n};jsessionid=A1" for n in range(6)]
REDIRECTS = {
    f"{SITE}/0": URLS[0],  # the seed gets its session
    f"{SITE}/to-done": URLS[0],
    f"{SITE}/to-pending": URLS[5],
    URLS[4]: f"{SITE}/4;jsessionid=B2",  # the session has expired
}
LINKS = [*URLS[:4], f"{SITE}/to-done", f"{SITE}/to-pending", *URLS[4:], f"{SITE}/1;jsessionid=C3"]


class Shop(Trapper):
    start_urls = [f"{SITE}/0"]

    def parse(self, response):
        yield {"url": response.url}
        yield from response.follow_all("a")


class Kept(Store):
    def __init__(self):
        self.urls = []

    def process(self, item):
        self.urls.append(item["url"])
        return item


def web(set_cookie=None):
    def page(visit):
        if visit.url in REDIRECTS:
            return FakePage.redirect(REDIRECTS[visit.url])
        headers = {"Set-Cookie": set_cookie} if set_cookie else {}
        return FakePage("".join(f"<a href='{url}'></a>" for url in LINKS), headers=headers)

    return FakeWeb({f"{SITE}/robots.txt": ""}, default=page)


def engine(state, transport, stage, **settings):
    pipeline = [DuplicateFilter(key="url"), stage, Kept()]
    return Engine(
        frontier_db=state, transport=transport, pipeline=pipeline, concurrency=1, **settings
    )


async def kill(item):
    if item["url"] == URLS[3]:
        await anyio.sleep(0.5)  # time for the pages before it to be committed
        os.kill(os.getpid(), signal.SIGKILL)
    return item


if __name__ == "__main__":
    first = web(f"sid=old; {TWIN}")
    anyio.run(engine(sys.argv[1], first, kill, checkpoint_interval=0.01, max_pages=4).run, Shop())
