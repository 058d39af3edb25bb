"""A callback, a stage or a hook that never returns, never stops yielding, or exits."""

import itertools
import sys

import anyio
import pytest

from chaser_trio import Engine, JsonlStore, OutputError
from chaser_trio.testing import FakeWeb
from tests.support.sites import A, Walker, crawl, read_jsonl, star

pytestmark = pytest.mark.trio

STUCK = f"{A}/1"


async def hang_on(url):
    if url == STUCK:
        await anyio.sleep_forever()


class Hanging(Walker):
    name = "Walker"

    async def parse(self, response):
        await hang_on(response.url)
        return super().parse(response)


async def hanging_stage(item):
    await hang_on(item["url"])
    return item


@pytest.mark.parametrize(
    ("what", "trapper", "stages"), [("callback", Hanging, []), ("stage", Walker, [hanging_stage])]
)
async def test_max_seconds_ends_and_names_it_and_its_page_is_done_next_time(
    what, trapper, stages, tmp_path, caplog, autojump_clock
):
    state = tmp_path / "state"
    found, _, stats = await crawl(
        star(3), trapper(), pipeline=stages, max_seconds=2, frontier_db=state
    )
    assert (len(found), stats.pending, stats.finish_reason) == (3, 1, "max_seconds")
    assert stats.elapsed == pytest.approx(5, abs=0.1)
    assert f"a {what} was ended at max_seconds crawl='Walker' url='{STUCK}'" in caplog.text
    assert (await crawl(star(3), frontier_db=state))[0] == [STUCK]


async def test_a_stage_that_hangs_behind_a_store_is_an_error_that_doubles_nothing(
    tmp_path, autojump_clock
):
    out, state = tmp_path / "out.jsonl", tmp_path / "state"
    with pytest.raises(OutputError, match=STUCK):
        await crawl(
            star(3), pipeline=[JsonlStore(out), hanging_stage], max_seconds=2, frontier_db=state
        )
    await crawl(star(3), pipeline=[JsonlStore(out)], frontier_db=state)
    assert sorted(row["url"] for row in read_jsonl(out)) == sorted(star(3))


@pytest.mark.parametrize(("trapper", "stages"), [(Hanging, []), (Walker, [hanging_stage])])
async def test_it_is_named_once_after_a_minute(trapper, stages, caplog, autojump_clock):
    engine = Engine(transport=FakeWeb(star(3), latency=10), pipeline=stages)
    async with engine.open(trapper(), stream=False):
        await anyio.sleep(89)
        assert "a minute" not in caplog.text
        await anyio.sleep(2)
        assert STUCK in caplog.text
        await anyio.sleep(500)
    assert caplog.text.count("has run for a minute") == 1


async def test_a_callback_that_yields_without_end_keeps_to_max_items(autojump_clock):
    endless = Walker(parse=lambda response: ({"url": n} for n in itertools.count()))
    found, _, stats = await crawl(star(0), endless, max_items=100)
    assert (found, stats.finish_reason) == (list(range(100)), "max_items")
    assert stats.failed == {"too many results": 1}


def exit_on(url):
    if url == STUCK:
        sys.exit()


class Exiting:
    def before_request(self, request):
        exit_on(request.url)


@pytest.mark.parametrize(
    "options",
    [
        {"trapper": Walker(parse=lambda page: exit_on(page.url) or Walker().parse(page))},
        {"pipeline": [lambda item: exit_on(item["url"]) or item]},
        {"hooks": [Exiting()]},
    ],
)
async def test_sys_exit_is_an_error_like_any_other(options, autojump_clock):
    found, _, stats = await crawl(star(3), **options)
    assert (len(found), stats.callback_errors + stats.stage_errors) == (3, 1)


async def test_an_exit_with_a_failing_status_still_ends_the_program(autojump_clock):
    with pytest.raises(SystemExit, match="3"):
        await crawl(star(0), Walker(parse=lambda response: sys.exit(3)))
