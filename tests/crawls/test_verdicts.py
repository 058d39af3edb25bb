"""What a crawl says at its end is the same, however many runs and workers it took."""

import json
import sqlite3
from contextlib import closing

import anyio
import pytest

from chaser_trio import CrawlTrapper, Engine, JsonlStore, Skip, Stage, Trapper
from chaser_trio.testing import FakeWeb
from tests.support.sites import A, links

pytestmark = pytest.mark.anyio

ELSEWHERE = "1 error in callbacks or stages, in an earlier run or another worker"
SHELL = '<div id="root"></div><script src="/app.js"></script>'


@pytest.fixture
def said(caplog):
    """The warnings since it was last called."""

    def take():
        events = [each.event_dict for each in caplog.records if each.levelname == "WARNING"]
        caplog.clear()
        return [event.get("problem", event["event"]) for event in events]

    return take


class Pages(Trapper):
    """Goes from each page to the next, and does with each what its text says."""

    start_urls = (f"{A}/0",)

    async def parse(self, page):
        yield page.follow(f"/{page.depth + 1}") if page.depth < 2 else {"last": True}
        for request in page.follow_all(css="a.more"):
            yield request
        if "download" in page.text:
            await self.download_or_none(f"{A}/gone.pdf")
        if "skip" in page.text:
            raise Skip("sold out")
        if "raise" in page.text:
            raise ValueError("no price")
        if page.json_ld or "lamp" in page.text:
            yield {"name": page.css("h1::text").get()}

    async def download_or_none(self, url):
        try:
            await self.download(url)
        except Exception:
            return


def site(first, last="<p>"):
    pages = {f"{A}/0": first, f"{A}/1": "<a class=more href=/0>Back</a>", f"{A}/2": last}
    return FakeWeb({**pages, f"{A}/robots.txt": "User-agent: *\nDisallow: /private"})


@pytest.mark.parametrize(
    ("first", "words"),
    [
        ("<a class=more href=/gone>More</a>", "HTTP 404 (1)"),
        ("<a class=more href=/private>More</a>", "robots.txt (1)"),
        ('<script type="application/ld+json">not JSON</script>', "unreadable JSON-LD (1)"),
        ("download", "1 file failed"),
        ("lamp", "'name' is empty"),
        (SHELL, "empty shell"),
        ("skip", None),
    ],
)
async def test_a_run_for_each_page_says_what_one_run_does(first, words, state, said, tmp_path):
    settings = {"transport": site(first), "files_dir": tmp_path / "files"}
    await Engine(**settings).run(Pages())
    expected = said()
    assert [words in line for line in expected] == ([True] if words else [])
    engine = Engine(max_pages=1, **settings, **state)
    while engine.stats.finish_reason != "finished":
        said()
        await engine.run(Pages())
    assert said() == expected


@pytest.mark.parametrize("has_link", [True, False])
async def test_a_query_is_stale_only_if_no_run_saw_it_match(has_link, state, said):
    first = "<a class=more href=/1>More</a>" * has_link
    web = FakeWeb({f"{A}/0": first or "<p>", f"{A}/1": "<p>", f"{A}/2": "<p>"})
    await Engine(transport=web, max_pages=1, **state).run(Pages())
    said()
    await Engine(transport=web, **state).run(Pages())
    assert ["'a.more' matched nothing" in line for line in said()] == [True] * (not has_link)


@pytest.mark.parametrize(("allow", "useless"), [(["/b"], None), (["/b", "/typo"], "'/typo'")])
async def test_a_pattern_is_useless_only_if_no_run_saw_it_match(allow, useless, state, said):
    web = FakeWeb({A: links("/b", "/c"), f"{A}/b": links("/c")})
    trapper = CrawlTrapper(
        start_urls=[A], allow_patterns=allow, parse_item=lambda page: {"url": page.url}
    )
    await Engine(transport=web, max_pages=1, **state).run(trapper)
    await Engine(transport=web, **state).run(trapper)
    warning = (
        f"no link was let in by {useless}, and the patterns left out 1 link; is --allow right?"
    )
    assert said() == ([warning] if useless else [])


async def test_a_resume_that_has_only_failures_left_has_not_fetched_nothing(state, said):
    web = FakeWeb({f"{A}/0": "<a class=more href=/1>More</a><h1>lamp</h1>"})
    await Engine(transport=web, max_pages=1, **state).run(Pages())
    await Engine(transport=web, **state).run(Pages())
    assert said() == ["1 URL failed: HTTP 404 (1)"]


@pytest.mark.slow
async def test_workers_that_each_see_a_part_raise_no_false_alarm(redis, tmp_path, said):
    pages = {f"{A}/{n}": "<p>" for n in range(20)} | {f"{A}/0": "<h1>Lamp</h1>"}
    settings = {"frontier_db": redis.url, "job_name": tmp_path.name, "concurrency": 1}
    engines = [Engine(transport=FakeWeb(pages), **settings) for _ in range(2)]
    both, waiting = anyio.Event(), set()

    def trapper(worker):
        async def parse(page):
            waiting.add(worker)
            if len(waiting) == 2:
                both.set()
            await both.wait()
            return {"name": page.css("h1::text").get()}

        return Trapper(start_urls=list(pages), parse=parse)

    with anyio.fail_after(60):
        async with anyio.create_task_group() as group:
            for number, engine in enumerate(engines):
                group.start_soon(engine.run, trapper(number))
    assert (said(), [engine.stats.empty_fields for engine in engines]) == ([], [(), ()])


class Killed(Exception):
    pass


class Dies(Stage):
    """After the last checkpoint, as in a long export."""

    def close(self):
        raise Killed


def refuse(item):
    raise ValueError("no room")


async def killed_at_the_end(web, *stages, **settings):
    with pytest.raises(Killed):
        await Engine(transport=web, pipeline=[*stages, Dies()], **settings).run(
            Pages(), collect=False
        )


async def test_the_error_of_a_run_that_did_not_end_is_told_once(state, said):
    web = site("<p>")
    await killed_at_the_end(web, refuse, **state)
    await Engine(transport=web, **state).run(Pages())
    assert said() == [ELSEWHERE]
    await Engine(transport=web, **state).run(Pages())
    assert ["already finished" in line for line in said()] == [True]


async def test_the_error_of_a_run_that_ended_in_order_is_not_told_again(state, said):
    web = site("<h1>lamp</h1>")
    await Engine(transport=web, pipeline=[refuse], max_pages=1, **state).run(Pages())
    said()
    await Engine(transport=web, **state).run(Pages())
    assert said() == []


async def test_an_error_that_a_retry_has_mended_is_not_told(state, said):
    await killed_at_the_end(site("<p>", "raise"), **state)
    await Engine(transport=site("<p>"), retry_failed=True, **state).run(Pages())
    assert said() == []


async def test_a_file_that_a_retry_has_brought_is_not_told(state, said, tmp_path):
    async def parse(page):
        yield {"path": str((await trapper.download(f"{A}/a.txt")).path)}

    trapper = Trapper(start_urls=[A], parse=parse)
    settings = {"files_dir": tmp_path / "files", "retry_failed": True, **state}
    await Engine(transport=FakeWeb({A: "<p>"}), **settings).run(trapper)
    assert "a.txt: HTTP 404" in said()[0]
    await Engine(transport=FakeWeb({A: "<p>", f"{A}/a.txt": b"Lamp"}), **settings).run(trapper)
    assert said() == []


async def test_old_data_stays_if_an_earlier_run_failed_and_no_row_came(tmp_path):
    (path := tmp_path / "items.jsonl").write_text('{"old": 1}\n')
    web = FakeWeb({f"{A}/b": "<p>"})
    for _ in range(2):
        await Engine(
            transport=web,
            pipeline=[JsonlStore(path, if_exists="overwrite")],
            frontier_db=tmp_path / "state",
            max_pages=1,
        ).run(Trapper(start_urls=[f"{A}/a", f"{A}/b"], parse=lambda page: None))
    assert json.loads(path.read_text()) == {"old": 1}


async def test_nothing_follows_from_pages_that_an_older_version_did_not_count(tmp_path, said):
    web = FakeWeb({f"{A}/0": "<a class=more href=/1>More</a><h1>lamp</h1>", f"{A}/1": "<p>"})
    await Engine(transport=web, frontier_db=tmp_path / "state", max_pages=1).run(Pages())
    with closing(sqlite3.connect(tmp_path / "state")) as db, db:
        assert db.execute("DELETE FROM meta WHERE name = 'totals'").rowcount
    await Engine(transport=web, frontier_db=tmp_path / "state").run(Pages())
    assert said() == ["1 URL failed: HTTP 404 (1)"]
