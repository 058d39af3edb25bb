"""What format 2 added opens whole: a login, a download and a second pass that is under way."""

from pathlib import Path

import pytest
import trio

from chaser_trio import Changes, Engine, Session, Trapper
from chaser_trio.testing import FakePage, FakeWeb
from tests.api.service import serving, site
from tests.promises import archives
from tests.support.redis import RedisServer
from tests.support.sites import A, links

MONDAY = {"kept": 1, "dearer": 2, "gone": 3}
TUESDAY = {"kept": 1, "dearer": 20, "new": 4}


class Monitor(Trapper):
    start_urls = [f"{A}/"]
    session = Session(login="log_in")

    async def log_in(self):
        await self.fetch(f"{A}/login")
        return {"Authorization": "Bearer token"}

    def parse(self, response):
        return response.follow_all("a", self.product)

    async def product(self, response):
        logo = await self.download("/logo.png")
        yield {"url": response.url, "price": response.text, "logo": logo.path}


def shop(prices):
    def logo(visit):
        if visit.headers.get("if-none-match") == '"1"':
            return FakePage(status=304)
        return FakePage(b"PNG", headers={"ETag": '"1"'})

    pages = {f"{A}/{name}": str(price) for name, price in prices.items()}
    login = FakePage(headers={"Set-Cookie": "id=ann"})
    return FakeWeb(pages | {A: links(*prices), f"{A}/login": login, f"{A}/logo.png": logo})


async def watch(state, prices, **options):
    web = shop(prices)
    engine = Engine(transport=web, frontier_db=state, concurrency=1, **options)
    return await engine.run(Monitor()), web


async def compare(prices, **options):
    return await watch("monitor.state", prices, pipeline=[Changes("url")], recrawl=True, **options)


def make(folder):
    """`folder` is the current one."""
    trio.run(compare, MONDAY)
    trio.run(lambda: compare(TUESDAY, max_pages=2))
    with RedisServer(folder / "redis", "--rdbcompression", "no") as redis:
        trio.run(lambda: watch(redis.url, MONDAY, files_dir="shared", max_pages=2))
        redis.ask("SAVE")
    with site() as pages, serving(folder / "service", "--allow-private") as service:
        job = service.crawl(pages, 3)
        service.until(job, "finished")
        service.post(f"/crawls/{job}/rerun").raise_for_status()
        service.until(job, "finished")


@pytest.fixture(params=archives.named("monitor"), autouse=True)
def stored(request, tmp_path, monkeypatch):
    monkeypatch.chdir(archives.unpack(request.param, tmp_path))


def assert_still_logged_in(web):
    headers = web.visits[-1].headers
    assert (headers["cookie"], headers["authorization"]) == ("id=ann", "Bearer token")


@pytest.mark.trio
async def test_a_second_pass_finishes_and_is_compared_with_the_first():
    rows, web = await compare(TUESDAY, accept_changes=True)
    assert {row["url"]: (row["_change"], row["_previous"]) for row in rows} == {
        f"{A}/dearer": ("changed", {"price": "2"}),
        f"{A}/gone": ("gone", None),
        f"{A}/new": ("new", None),
    }
    assert web.urls == [f"{A}/dearer", f"{A}/new"]
    assert_still_logged_in(web)
    assert [Path(row["logo"]).read_bytes() for row in rows] == [b"PNG"] * 3


@pytest.mark.trio
async def test_a_redis_state_keeps_its_login_and_its_download(tmp_path):
    with RedisServer(tmp_path / "redis") as redis:
        rows, web = await watch(redis.url, MONDAY, files_dir="shared")
    assert web.urls == sorted(row["url"] for row in rows) == [f"{A}/dearer", f"{A}/gone"]
    assert_still_logged_in(web)
    assert [Path(row["logo"]).read_bytes() for row in rows] == [b"PNG"] * 2


@pytest.mark.slow
def test_a_service_folder_with_a_job_that_ran_twice(tmp_path):
    with serving(tmp_path / "service") as service:
        [job] = service.get("/crawls").json()
        assert (job["status"], job["pass_number"], job["changes"]) == ("finished", 2, 0)
        assert service.numbers(job["id"]) == [0, 1, 2]
