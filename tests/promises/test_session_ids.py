"""Format 1 had session ids in its keys, and one id for a cookie and its twin."""

from contextlib import ExitStack

import pytest
import trio

from chaser_trio import urls
from chaser_trio.state.reader import ancestors, open_reader
from tests.promises import archives
from tests.promises.project.java_shop import SITE, TWIN, URLS, Shop, engine, web
from tests.support.redis import RedisServer

pytestmark = pytest.mark.trio

LEFT = [URLS[3], f"{SITE}/4;jsessionid=B2", URLS[5]]


@pytest.fixture(params=["sqlite", "redis"])
def state(request, tmp_path):
    folder = archives.unpack("session-ids-1", tmp_path)
    with ExitStack() as stack:
        if request.param == "redis":
            yield stack.enter_context(RedisServer(folder / "redis")).url
        else:
            yield str(folder / "shop.state")


async def carry_on(state, set_cookie=None, **settings):
    found, site = [], web(set_cookie)
    await engine(state, site, lambda item: found.append(item["url"]), **settings).run(Shop())
    return found, site


async def test_each_page_is_given_once_and_the_killed_one_finds_its_own_claim(state):
    found, _ = await carry_on(state)
    # Page 1 was queued under two session ids, and no pending request is dropped.
    assert sorted(found) == [f"{SITE}/1;jsessionid=C3", *LEFT]
    assert (await carry_on(state))[1].urls == []


async def test_a_page_is_found_by_its_new_key_with_the_way_to_it(state):
    await carry_on(state)
    async with open_reader(state, None) as reader:
        [entry] = await reader.entries(urls.canonical(URLS[2]))
        way = await ancestors(reader, entry)
    assert (entry.url, entry.state) == (URLS[2], "done")
    assert [(each.url, each.state, each.parent) for each in way] == [(URLS[0], "done", None)]


@pytest.mark.parametrize("state", ["redis"], indirect=True)
async def test_workers_may_migrate_at_once(state):
    found = []

    async def work():
        found.extend((await carry_on(state))[0])

    async with trio.open_nursery() as workers:
        for _ in range(3):
            workers.start_soon(work)
    assert sorted(found) == [f"{SITE}/1;jsessionid=C3", *LEFT]


@pytest.mark.parametrize(
    ("values", "header"),
    [
        ([f"sid=new; {TWIN}"], "sid=new"),
        ([f"sid=; {TWIN}; Max-Age=0"], ""),
        (["sid=new"], "sid=old; sid=new"),
        (["sid=new", f"sid=; {TWIN}; Max-Age=0"], "sid=new"),
        (["sid=new", "sid=; Max-Age=0"], "sid=old"),
    ],
)
async def test_a_domain_cookie_is_neither_lost_nor_doubled(state, values, header):
    for value in values:
        await carry_on(state, value, max_pages=1)
    _, site = await carry_on(state)
    assert site.visits[-1].headers.get("cookie", "") == header
