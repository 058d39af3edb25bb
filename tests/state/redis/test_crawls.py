"""Whole crawls by several engines in one process."""

import random
from uuid import uuid4

import anyio
import pytest

from chaser_trio import CrawlTrapper, DuplicateFilter, Engine, SitemapTrapper
from chaser_trio.errors import SettingsError, StateError
from chaser_trio.state.reader import open_reader
from chaser_trio.state.redis.server import key_of
from chaser_trio.testing import FakePage, FakeWeb
from tests.support.machine import free_port
from tests.support.redis import RedisServer, redis_cluster

SITE = "https://books.example"
PAGES = [f"{SITE}/{number}" for number in range(40)]


class Pages(CrawlTrapper):
    start_urls = PAGES[:1]

    def parse_item(self, response):
        yield {"url": response.url, "title": response.css("title::text").get()}


def books(text=lambda number: ""):
    links = "".join(f'<a href="{url}"></a>' for url in PAGES)
    pages = {url: f"<title>{n % 5}</title>{links}{text(n)}" for n, url in enumerate(PAGES)}
    return FakeWeb(pages, latency=0.02)


async def together(url, web, trapper=Pages, *, stages=list, **settings):
    """The items of each of three workers, which start once all have joined."""
    settings = {"job_name": uuid4().hex, "checkpoint_interval": 0.05} | settings
    results, all_joined = [], anyio.Event()

    async def work():
        class Waiting(trapper):
            async def open(self):
                results.append(items)
                if len(results) == 3:
                    all_joined.set()
                await all_joined.wait()

        items = []
        engine = Engine(transport=web, frontier_db=url, pipeline=stages(), **settings)
        items += await engine.run(Waiting())

    async with anyio.create_task_group() as group:
        for _ in range(3):
            group.start_soon(work)
    return results


def values(results, field="url"):
    return sorted(item[field] for items in results for item in items)


@pytest.mark.anyio
async def test_workers_share_one_host_within_its_limit_and_fetch_each_page_once(redis):
    web = books()
    results = await together(redis.url, web)
    assert values(results) == sorted(web.urls) == sorted(PAGES)
    assert all(results)
    assert web.most_at_once["books.example"] <= 4
    assert len(web.visits) == len(PAGES) + 1  # one robots.txt


@pytest.mark.trio
async def test_a_duplicate_filter_spans_workers(redis):
    results = await together(redis.url, books(), stages=lambda: [DuplicateFilter(key="title")])
    assert values(results, "title") == list("01234")


@pytest.mark.trio
async def test_near_duplicates_are_dropped_across_workers(redis):
    class Distinct(Pages):
        drop_near_duplicates = True

    def text(number):
        words = random.Random(number % 5)
        return f"<p>{' '.join(f'w{words.random()}' for _ in range(400))} copy {number}</p>"

    assert values(await together(redis.url, books(text), Distinct), "title") == list("01234")


@pytest.mark.trio
async def test_a_sitemap_is_read_once_and_its_pages_are_shared(redis):
    class Listed(SitemapTrapper):
        sitemap_urls = [f"{SITE}/sitemap.xml"]
        parse_item = Pages.parse_item

    listing = "".join(f"<url><loc>{url}</loc></url>" for url in PAGES)
    sitemap = {f"{SITE}/sitemap.xml": FakePage(f"<urlset>{listing}</urlset>".encode())}
    web = FakeWeb(sitemap | dict.fromkeys(PAGES, "<title>A book</title>"), latency=0.02)
    assert values(await together(redis.url, web, Listed)) == sorted(PAGES)
    assert len(web.urls) == len(PAGES) + 1


@pytest.mark.trio
@pytest.mark.parametrize("limit", ["max_pages", "max_items"])
async def test_a_limit_holds_for_all_workers_together_and_the_next_run_gets_the_rest(redis, limit):
    job = uuid4().hex
    first = await together(redis.url, books(), job_name=job, **{limit: 11})
    assert len(values(first)) == 11
    assert values(first + await together(redis.url, books(), job_name=job)) == sorted(PAGES)


@pytest.mark.anyio
@pytest.mark.slow
@pytest.mark.usefixtures("failed_connections")
async def test_a_cluster_holds_many_crawls_whatever_their_names(tmp_path):
    jobs = ["books", "}{ ünï*", "{}", "news"]
    with redis_cluster(tmp_path) as nodes:
        for job in jobs:
            assert values(await together(nodes[0].url, books(), job_name=job)) == sorted(PAGES)
            async with open_reader(nodes[1].url, job) as reader:
                assert (await reader.counts()).by_outcome == {("done", ""): len(PAGES)}
        assert sum(node.ask("DBSIZE") != "0" for node in nodes) > 1
        with pytest.raises(StateError, match="several crawls") as refusal:
            async with open_reader(nodes[2].url, None):
                pass
    assert all(repr(job) in str(refusal.value) for job in jobs)


@pytest.mark.trio
@pytest.mark.slow
@pytest.mark.usefixtures("failed_connections")
async def test_a_worker_waits_while_its_whole_cluster_is_away(tmp_path, caplog):
    with redis_cluster(tmp_path, "--appendonly", "yes") as nodes:
        engine = Engine(transport=books(), frontier_db=nodes[0].url, host_concurrency=1)
        async with engine.open(Pages()) as crawl:
            seen = {(await anext(crawl))["url"]}
            for node in nodes:
                node.kill()
            with anyio.move_on_after(3):
                async for item in crawl:
                    seen.add(item["url"])
            for node in nodes:
                node.start()
            seen |= {item["url"] async for item in crawl}
    assert seen == set(PAGES)
    assert caplog.text.count("waiting for Redis") == 1


async def refusal_of(url, **settings):
    with pytest.raises((StateError, SettingsError)) as refusal:
        await Engine(transport=books(), frontier_db=url, **settings).run(Pages())
    assert "\n" not in str(refusal.value)
    assert "s3cret" not in str(refusal.value)
    return str(refusal.value)


@pytest.mark.anyio
@pytest.mark.usefixtures("failed_connections")
async def test_an_absent_server_or_a_bad_url_is_one_line_without_the_password():
    address = f"127.0.0.1:{free_port()}"
    assert f"cannot reach redis://{address}/0" in await refusal_of(f"redis://:s3cret@{address}")
    assert "percent-encoded" in await refusal_of(f"redis://:s3cret/x@{address}")
    assert "must look like" in await refusal_of(f"redis://:s3cret@{address}/zero")
    assert "an option" in await refusal_of(f"redis://:s3cret@{address}?connect_timeout=soon")


@pytest.mark.trio
async def test_only_the_right_password_is_accepted(tmp_path):
    with RedisServer(tmp_path, "--requirepass", "s3cret/@") as redis:
        assert "password" in await refusal_of(redis.url)
        assert "password" in await refusal_of(redis.url.replace("//", "//:s3cret@"))
        url = redis.url.replace("//", "//:s3cret%2F%40@")
        assert await Engine(transport=books(), frontier_db=url, max_pages=1).run(Pages())


@pytest.mark.trio
async def test_a_server_that_may_evict_the_crawl_or_is_full_is_refused(tmp_path):
    with RedisServer(tmp_path, "--maxmemory-policy", "allkeys-lru") as redis:
        assert "allkeys-lru" in await refusal_of(redis.url)
        assert redis.ask("DBSIZE") == "0"
        redis.ask("CONFIG", "SET", "maxmemory-policy", "noeviction", "maxmemory", 1)
        assert "maxmemory" in await refusal_of(redis.url)


@pytest.mark.trio
async def test_a_newer_format_is_refused(redis):
    redis.ask("HSET", key_of("newer", "meta"), "format", 99)
    assert "upgrade chaser-trio" in await refusal_of(redis.url, job_name="newer")
