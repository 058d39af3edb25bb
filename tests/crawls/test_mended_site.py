"""What an earlier run met must not outlast its cause."""

import json
import sqlite3

import pytest

from chaser_trio import Engine, Request, Trapper
from chaser_trio.testing import FakePage, FakeWeb
from tests.support.sites import A

to = FakePage.redirect


class Reader(Trapper):
    start_urls = [Request(f"{A}/a", meta={"n": 1})]

    def parse(self, response):
        return {"path": response.url.removeprefix(A), "n": response.meta.get("n")}


async def run(pages, trapper=None, **settings):
    web = FakeWeb({A + path: page for path, page in pages.items()})
    engine = Engine(transport=web, **{"obey_robots": False, "max_retries": 0} | settings)
    return await engine.run(trapper or Reader()), engine.stats, web


@pytest.mark.anyio
@pytest.mark.parametrize("broken", [{"/a": to("/typo")}, {"/a": to("/b"), "/b": to("/a")}])
@pytest.mark.parametrize("mended", [{"/a": ""}, {"/a": to("/c"), "/c": ""}])
@pytest.mark.slow
async def test_retry_failed_starts_from_the_first_url(state, tmp_path, broken, mended):
    state |= {"cache_dir": tmp_path / "cache", "cache_mode": "replay"}
    for retry in (False, True):
        assert (await run(broken, retry_failed=retry, **state))[1].requests_failed == 1
    items, stats, _ = await run(mended, retry_failed=True, **state)
    assert (items, stats.failed) == ([{"path": [*mended][-1], "n": 1}], {})
    assert not (await run(mended, retry_failed=True, **state))[2].urls


@pytest.mark.trio
async def test_retry_failed_does_not_repeat_a_post_that_was_answered(state):
    poster = Reader(start_urls=[Request(f"{A}/a", method="POST")])
    await run({"/a": to("/done")}, poster, **state)
    _, _, web = await run({"/a": to("/done"), "/done": ""}, poster, retry_failed=True, **state)
    assert web.urls == [f"{A}/done"]


@pytest.mark.trio
@pytest.mark.parametrize("status", [404, 410, 301])
async def test_a_304_keeps_no_error_or_redirect_alive(tmp_path, status):
    headers = {"Last-Modified": "Mon, 05 Oct 2026 10:00:00 GMT", "Cache-Control": "max-age=0"}
    first = FakePage(status=status, headers=headers | {"Location": "/gone"})
    await run({"/a": first}, cache_dir=tmp_path)

    def restored(visit):
        return FakePage(
            status=304 if "if-modified-since" in visit.headers else 200, headers=headers
        )

    assert (await run({"/a": restored}, cache_dir=tmp_path))[0] == [{"path": "/a", "n": 1}]


@pytest.mark.trio
@pytest.mark.parametrize("seconds", [1, 60])
async def test_a_pause_is_no_longer_for_a_clock_that_was_ahead(
    tmp_path, autojump_clock, caplog, seconds
):
    path = tmp_path / "state"
    await run({"/a": FakePage(status=429, headers={"Retry-After": str(seconds)})}, frontier_db=path)
    with sqlite3.connect(path) as db:
        (value,) = db.execute("SELECT value FROM records WHERE kind = 'host'").fetchone()
        throttle, *times = json.loads(value)
        ahead = json.dumps([throttle, *(time + 3600 for time in times)])
        db.execute("UPDATE records SET value = ? WHERE kind = 'host'", [ahead])
    db.close()
    caplog.clear()
    items, stats, _ = await run({"/a": ""}, frontier_db=path, retry_failed=True)
    assert (len(items), stats.elapsed) == (1, pytest.approx(seconds, abs=0.5))
    assert ("long wait" in caplog.text) == (seconds == 60)
