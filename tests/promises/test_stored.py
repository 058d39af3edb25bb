"""What users stored with a release opens whole in every later one."""

import re
from datetime import UTC, date, datetime

import pytest
import trio

from chaser_trio import DuplicateFilter, Engine, Item, Request, SitemapTrapper, Trapper, WarcStore
from chaser_trio.linkcheck.table import LinkTable
from chaser_trio.linkcheck.trapper import LinkChecker
from chaser_trio.testing import FakePage, FakeWeb
from tests.api.service import serving, site
from tests.promises import archives
from tests.support.redis import RedisServer
from tests.support.sites import A, Walker, crawl, links
from tests.trappers.crawling import article

CACHED = {A: links("old"), f"{A}/old": FakePage.redirect("/new"), f"{A}/new": "<p>é"}


class Find(Item):
    name: str
    day: date | None = None


class Keeper(Trapper):
    """Leaves something of every kind in the state, if it is stopped after two items."""

    start_urls = ["https://user:secret@a.example/"]
    breaks = False

    def parse(self, response):
        yield Request(f"{A}/flaky", callback=self.flaky, priority=9)
        yield Request(f"{A}/{'x' * 9000}")
        meta = {"find": Find(name="posted", day=date(2020, 1, 2))}
        yield Request(f"{A}/form", method="POST", body=b"\xff", callback=self.posted, meta=meta)

    def flaky(self, response):
        yield from (Find(name=name) for name in ("one", "two", "three"))
        if self.breaks:
            raise KeyError
        yield Find(name="four")

    def posted(self, response):
        yield from (response.meta["find"], Find(name="one"))


async def keep(state, trapper, **options):
    home = FakePage(headers={"Set-Cookie": "session=1"})
    web = FakeWeb({A: home, f"{A}/flaky": "", f"{A}/form": ""})
    pipeline = [DuplicateFilter(key="name")]
    engine = Engine(transport=web, frontier_db=state, pipeline=pipeline, concurrency=1, **options)
    return await engine.run(trapper), web


def sitemap(kind, *paths):
    root = "urlset" if kind == "url" else "sitemapindex"
    return f"<{root}>{''.join(f'<{kind}><loc>{A}/{p}</loc></{kind}>' for p in paths)}</{root}>"


async def map_site(state, **options):
    """After one page, a sitemap and a HEAD wait, and both page filters remember /first."""
    web = FakeWeb(
        {
            f"{A}/index.xml": sitemap("sitemap", "one.xml", "deeper.xml"),
            f"{A}/one.xml": sitemap("url", "first"),
            f"{A}/deeper.xml": sitemap("sitemap", "two.xml"),
            f"{A}/two.xml": sitemap("url", "copy", "alias", "other"),
            f"{A}/first": article(1) + links("/book.zip"),
            f"{A}/copy": article(1) + " and more",
            f"{A}/alias": "<link rel=canonical href=/first>",
            f"{A}/other": article(2),
            f"{A}/book.zip": b"PK",
        }
    )
    trapper = SitemapTrapper(
        sitemap_urls=[f"{A}/index.xml"],
        parse_item=lambda page: {"page": page.url},
        check=lambda head: {"checked": head.url},
        should_check=lambda link: link.url.endswith(".zip"),
        follow_links=True,
        follow_canonical=True,
        drop_near_duplicates=True,
    )
    engine = Engine(transport=web, frontier_db=state, concurrency=1, **options)
    return await engine.run(trapper), engine.stats


async def check_links(state, **options):
    web = FakeWeb({A: links("/gone", "/there#nowhere"), f"{A}/there": "<p>"})
    with LinkTable() as table:
        engine = Engine(transport=web, frontier_db=state, pipeline=[table], **options)
        await engine.run(LinkChecker(A))
        return [(row["url"], row["source"]) for row in table.rows()], web


def make(folder):
    async def begin(state):
        await keep(state, Keeper(breaks=True), max_items=2, max_pages=2)

    trio.run(begin, folder / "crawl.state")
    trio.run(lambda: map_site(folder / "sitemap.state", max_pages=1))
    trio.run(lambda: check_links(folder / "check.state", max_pages=1))
    with RedisServer(folder / "redis", "--rdbcompression", "no") as redis:
        trio.run(begin, redis.url)
        redis.ask("SAVE")
    trio.run(lambda: crawl(CACHED, cache_dir=folder / "cache", cache_mode="replay"))
    with site() as pages, serving(folder / "service", "--allow-private") as service:
        service.until(service.crawl(pages, 5), "finished")
        paused = service.crawl(pages, 5000, download_delay=0.2)
        service.until(paused, total=2)
        service.post(f"/crawls/{paused}/pause").raise_for_status()


@pytest.fixture(params=archives.named("format"))
def stored(request, tmp_path):
    return archives.unpack(request.param, tmp_path)


async def carries_on(state):
    finds, web = await keep(state, Keeper(), retry_failed=True)
    assert finds == [
        Find(name="three"),
        Find(name="four"),
        Find(name="posted", day=date(2020, 1, 2)),
    ]
    assert web.urls == [f"{A}/flaky", f"{A}/form"]
    last = web.visits[-1]
    assert (last.method, last.body, last.headers["cookie"]) == ("POST", b"\xff", "session=1")
    assert last.headers["authorization"] == "Basic dXNlcjpzZWNyZXQ="


@pytest.mark.trio
async def test_a_state_file(stored):
    await carries_on(stored / "crawl.state")


@pytest.mark.trio
async def test_a_redis_state(stored):
    with RedisServer(stored / "redis") as redis:
        await carries_on(redis.url)


@pytest.mark.trio
async def test_the_state_of_a_sitemap_crawl_with_page_filters(stored):
    items, stats = await map_site(stored / "sitemap.state")
    assert items == [{"checked": f"{A}/book.zip"}, {"page": f"{A}/other"}]
    assert stats.skipped == {"near duplicate": 1, "canonical": 1}


@pytest.mark.trio
async def test_the_state_of_a_link_check(stored):
    broken, web = await check_links(stored / "check.state")
    assert broken == [(f"{A}/gone", f"{A}/"), (f"{A}/there#nowhere", f"{A}/")]
    assert f"{A}/" not in web.urls


@pytest.mark.trio
async def test_a_cache(stored):
    trapper = Walker(parse=lambda page: [{"url": page.text}, *page.follow_all("a")])
    texts, web, _ = await crawl({}, trapper, cache_dir=stored / "cache", cache_mode="offline")
    assert (texts, web.visits) == ([links("old"), "<p>é"], [])


@pytest.mark.trio
async def test_an_archive_of_a_cache_is_dated_at_capture(stored, tmp_path):
    started, archive = datetime.now(UTC), tmp_path / "pages.warc"
    options = {"cache_dir": stored / "cache", "cache_mode": "offline"}
    await crawl({}, Walker(), pipeline=[WarcStore(archive)], **options)
    _, *dates = re.findall(r"WARC-Date: (\S+)", archive.read_text())
    assert [datetime.fromisoformat(date) < started for date in dates] == [True] * 4


@pytest.mark.slow
def test_a_service_folder(stored):
    with serving(stored / "service") as service:
        jobs = {job["status"]: job for job in service.get("/crawls").json()}
        assert service.numbers(jobs["finished"]["id"]) == [0, 1, 2, 3, 4]
        paused = jobs["paused"]
        assert len(service.items(paused["id"])) == paused["total"] >= 2
        assert paused["stats"]["pending"] > 0
