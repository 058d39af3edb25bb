"""Downloads among the pages of a crawl."""

import logging
from itertools import chain
from pathlib import Path

import anyio
import pytest

from chaser_trio import (
    Changes,
    CsvStore,
    Engine,
    File,
    InvalidRequest,
    Item,
    JsonlStore,
    OutputError,
    Request,
    Skip,
    Trapper,
)
from chaser_trio.cli.display.progress import progress_line
from chaser_trio.config import Bounds
from chaser_trio.no_code.trapper import no_code_trapper
from chaser_trio.stats import Stats
from chaser_trio.testing import Actors, FakePage, FakeResponse, FakeWeb, assert_items
from tests.downloads.site import Downloader, contents, download, honest, noise, serving
from tests.support.sites import A, links, read_jsonl

on_trio = pytest.mark.trio


class Library(Trapper):
    """Page `n` has the file `n % files`, if its number is under `with_files`."""

    files = with_files = 1000

    def __init__(self, pages, **attributes):
        super().__init__(start_urls=[f"{A}/page/{n}" for n in range(pages)], **attributes)

    async def parse(self, response):
        number = int(response.url.rpartition("/")[2])
        if number < self.with_files:
            return {"file": await self.download(f"/{number % self.files}.pdf#page={number}")}
        return None


def library(file_latency=0, page_latency=0):
    def page(visit):
        if visit.url.endswith(".pdf"):
            return FakePage(visit.url.encode(), latency=file_latency)
        return FakePage("<p>", latency=page_latency)

    return FakeWeb(default=page)


def pdfs(web):
    return sorted(url for url in web.urls if url.endswith(".pdf"))


def expected(count):
    return {f"{n}.pdf": f"{A}/{n}.pdf".encode() for n in range(count)}


@pytest.mark.anyio
async def test_one_url_from_many_pages_and_runs_is_one_request_and_one_file(files, state):
    web, store = library(), JsonlStore("items.jsonl")
    await Engine(transport=web, pipeline=[store], max_pages=10, **state).run(Library(20, files=3))
    await Engine(transport=web, pipeline=[store], **state).run(Library(20, files=3))
    assert (len(pdfs(web)), contents(files)) == (3, expected(3))
    rows = [row["file"] for row in chain(*map(read_jsonl, Path().glob("items*.jsonl")))]
    assert (len(rows), {row["path"] for row in rows}) == (20, {f"files/{n}" for n in expected(3)})


@pytest.mark.anyio
async def test_it_cannot_deadlock_with_everything_at_one(files, state):
    actors = Actors(capacity=1, bounds=Bounds(pages_ahead=1, bytes_ahead=1, requests_in_memory=1))
    engine = Engine(transport=library(), concurrency=1, host_concurrency=1, actors=actors, **state)
    assert (len(await engine.run(Library(6))), contents(files)) == (6, expected(6))


@pytest.mark.anyio
@pytest.mark.parametrize(("folders", "requests"), [(["a", "b"], 2), (["a", "a"], 1)])
async def test_each_worker_fills_its_own_folder_and_two_may_share_one(
    redis, tmp_path, folders, requests
):
    web = library(file_latency=0.2)
    async with anyio.create_task_group() as group:
        for folder in folders:
            state = {"frontier_db": redis.url, "job_name": tmp_path.name}
            engine = Engine(transport=web, files_dir=folder, **state)
            group.start_soon(engine.run, Downloader(wanted=[f"{A}/0.pdf"]))
    assert [contents(Path(folder)) for folder in folders] == [expected(1)] * 2
    assert len(pdfs(web)) == requests


@on_trio
@pytest.mark.parametrize(
    ("concurrency", "host_concurrency", "at_once"), [(4, 16, 2), (16, 6, 3), (2, 2, 1)]
)
async def test_downloads_take_half_of_the_slots_and_pages_keep_flowing(
    autojump_clock, caplog, concurrency, host_concurrency, at_once
):
    web = library(file_latency=20, page_latency=0.1)
    settings = {"concurrency": concurrency, "host_concurrency": host_concurrency}
    with caplog.at_level(logging.WARNING):
        await Engine(transport=web, **settings).run(Library(60, with_files=20))
    early = [visit.url for visit in web.visits if visit.time < web.visits[0].time + 19]
    assert sum("/page/" in url for url in early) == 60
    assert (sum(url.endswith(".pdf") for url in early), len(pdfs(web))) == (at_once, 20)
    assert not caplog.records


@on_trio
async def test_delays_robots_hooks_and_the_address_guard_hold(autojump_clock, files):
    class Choosy:
        def after_response(self, response):
            if response.url.endswith("unwanted"):
                raise Skip("unwanted")

    pages = {
        f"{A}/robots.txt": "User-agent: *\nDisallow: /secret\nCrawl-delay: 5",
        f"{A}/inward": FakePage.redirect("http://127.0.0.1/a"),
        f"{A}/empty": FakePage(status=204),
    }
    web = FakeWeb(pages, default=lambda visit: b"file")
    wanted = [f"{A}/{path}" for path in ("a", "secret", "inward", "unwanted", "empty")]
    results, _ = await download(*wanted, transport=web, obey_robots=True, hooks=[Choosy()])
    assert results[1:] == ["robots.txt", "private address", "unwanted", "HTTP 204"]
    assert (min(web.gaps("a.example")) >= 4.999, contents(files)) == (True, {"a": b"file"})


@on_trio
async def test_an_uncaught_failure_fails_the_page_and_can_be_retried(files):
    web = FakeWeb({f"{A}/page/0": "", f"{A}/0.pdf": [FakePage(status=404), b"file"]})
    engine = Engine(transport=web, frontier_db="state")
    assert (await engine.run(Library(1)), engine.stats.failed) == ([], {"HTTP 404": 1})
    assert await Engine(transport=web, frontier_db="state", retry_failed=True).run(Library(1))
    assert contents(files) == {"0.pdf": b"file"}


@on_trio
@pytest.mark.parametrize("cache_mode", ["http", "replay"])
async def test_a_new_pass_revalidates_and_replaces_only_what_has_changed(files, cache_mode):
    served = {"/0.pdf": noise(1000), "/1.pdf": noise(1000, 1)}

    def answer(_, asked):
        return honest(served.get(asked["X-Path"], b"page"), asked)

    async def one_pass():
        trapper = Library(0)
        trapper.start_urls = [f"{site.url}/page/{n}" for n in range(4)]
        trapper.files, before = 2, site.sent
        cache = {"cache_dir": "cache", "cache_mode": cache_mode}
        engine = Engine(frontier_db="state", recrawl=True, obey_robots=False, **cache)
        items = await engine.run(trapper)
        return sorted(item["file"].path for item in items), site.sent - before

    paths = ["files/0.pdf"] * 2 + ["files/1.pdf"] * 2
    with serving(answer) as site:
        assert await one_pass() == (paths, 2000 + 4 * len(b"page"))
        assert await one_pass() == (paths, 0)
        served["/1.pdf"] = b"new"
        assert await one_pass() == (paths, 3)
    assert sum(asked["X-Path"] == "/0.pdf" for asked in site.asked) == 3
    assert contents(files) == {"0.pdf": served["/0.pdf"], "1.pdf": b"new"}


@on_trio
@pytest.mark.parametrize(("status", "changed"), [(503, []), (403, []), (404, [[None]])])
async def test_a_file_that_cannot_be_revalidated_is_no_change(status, changed, autojump_clock):
    async def one_pass(answer):
        web = FakeWeb({A: "<img src=a.png>", f"{A}/a.png": answer})
        engine = Engine(transport=web, pipeline=[Changes("url")], frontier_db="state", recrawl=True)
        rows = await engine.run(no_code_trapper([A], download="img"))
        return [row["files"] for row in rows], engine.stats.files_failed

    assert await one_pass(b"image") == ([["files/a.png"]], {})
    assert await one_pass(FakePage(status=status)) == (changed, {f"HTTP {status}": 1})


@on_trio
async def test_pages_and_files_share_max_bytes_per_second(autojump_clock):
    web = FakeWeb({f"{A}/robots.txt": ""}, default=lambda visit: bytes(50_000))
    engine = Engine(transport=web, max_bytes_per_second=100_000, timeout=1)
    await engine.run(Library(10))
    stats = engine.stats
    assert (stats.bytes_downloaded, stats.retries, stats.latency_p99 < 0.01) == (10**6, 0, True)
    assert stats.elapsed == pytest.approx(10, rel=0.05)


@on_trio
async def test_the_cache_keeps_no_download_and_offline_sends_none(files):
    web = library()
    await download(f"{A}/0.pdf", transport=web, cache_dir="cache", cache_mode="replay")
    results, _ = await download(
        f"{A}/0.pdf", transport=web, cache_dir="cache", cache_mode="offline"
    )
    assert (results, len(web.urls)) == (["not in cache"], 1)


@on_trio
async def test_a_file_can_be_a_field_of_a_model_or_the_item_itself():
    class Paper(Item):
        file: File

    class Papers(Library):
        async def parse(self, response):
            return [Paper(file=(file := await self.download("/0.pdf"))), file]

    await Engine(transport=library(), pipeline=[CsvStore("items.csv")]).run(Papers(1))
    assert Path("items.csv").read_text().count("files/0.pdf") == 2


@pytest.mark.slow
@on_trio
async def test_callbacks_in_other_processes_share_the_files(files):
    web = library()
    items = await Engine(transport=web, processes=2).run(Library(12, files=3))
    assert (len(items), len(pdfs(web)), contents(files)) == (12, 3, expected(3))


@on_trio
async def test_a_post_is_told_apart_by_its_body(files):
    wanted = [Request(f"{A}/export", method="POST", body=body) for body in ("1", "2", "1")]
    await download(*wanted, transport=FakeWeb(default=lambda visit: visit.body))
    assert sorted(contents(files).values()) == [b"1", b"2"]


@on_trio
@pytest.mark.parametrize(
    "wanted", [None, (A, 7), Request(A, method="HEAD"), Request(A, headers={"Range": "bytes=1-"})]
)
async def test_a_mistake_is_named(wanted):
    with pytest.raises(InvalidRequest):
        await download(wanted, transport=library())


@on_trio
async def test_a_files_dir_that_is_a_file_is_a_clear_error(files):
    files.write_text("")
    with pytest.raises(OutputError, match="cannot save files in files: Not a directory"):
        await download(f"{A}/0.pdf", transport=library())


@pytest.mark.anyio
async def test_assert_items_serves_downloads(files):
    class Sizes(Trapper):
        custom_settings = {"files_dir": "saved"}

        async def parse(self, response):
            file = await self.download("a.pdf")
            return {"path": file.path, "size": file.size}

    wanted = [{"path": "saved/a.pdf", "size": 4}]
    await assert_items(Sizes(), FakeResponse(f"{A}/"), wanted, web={f"{A}/a.pdf": b"%PDF"})


def test_the_progress_line_shows_bytes_and_rate():
    stats = Stats(files_ok=2, file_bytes=1_500_000_000, file_bytes_per_second=12_300_000)
    assert "2 files, 1.5 GB at 12.3 MB/s" in progress_line(stats)
    assert "file" not in progress_line(Stats())


# With no code

GALLERY = """
<p><a class=f href="b.pdf">b</a> <a class=f href="/get?id=1#top">get</a> <a class=f href=gone>x</a>
<p><img class=f data-src="c.png" src="data:,"> <a class=f href="mailto:a@a.example">mail</a>
<video class=f><source src="https://b.example/d.mp4"></video> <a href=next>next</a>
"""


async def rows_of(**options):
    pages = {f"{A}/": GALLERY, f"{A}/next": "<p>", f"{A}/gone": None, f"{A}/robots.txt": ""}
    web = FakeWeb(pages, default=lambda visit: b"file")
    engine = Engine(transport=web)
    items = await engine.run(no_code_trapper([f"{A}/"], **options))
    return [row["files"] for row in sorted(items, key=lambda row: row["url"])], web, engine.stats


@on_trio
async def test_the_row_lists_the_paths_in_the_pages_order_and_counts_what_failed():
    rows, web, stats = await rows_of(download=".f")
    assert rows == [["files/b.pdf", "files/get", None, "files/c.png", None, "files/d.mp4"], []]
    assert (stats.files_failed, stats.skipped) == ({"HTTP 404": 1}, {"no address to download": 1})
    assert len(web.urls) == len(set(web.urls))


@on_trio
async def test_each_row_has_its_own_files_and_a_query_may_name_the_attribute():
    rows, _, _ = await rows_of(each="p", download="a[href$=pdf]::attr(href), source::attr(src)")
    assert rows == [["files/b.pdf"], ["files/d.mp4"], []]


@on_trio
async def test_the_pages_of_a_sitemap_have_files_too(files):
    pages = {f"{A}/map.txt": f"{A}/1\n".encode(), f"{A}/1": links("a.pdf"), f"{A}/a.pdf": b"a"}
    trapper = no_code_trapper([f"{A}/map.txt"], sitemap=True, download="a")
    (row,) = await Engine(transport=FakeWeb(pages)).run(trapper)
    assert (row["files"], contents(files)) == (["files/a.pdf"], {"a.pdf": b"a"})
