"""A script is told, through its log, when its result may be less than it expects."""

import pytest

from chaser_trio import CrawlTrapper, Engine, Skip, Trapper
from chaser_trio.testing import FakeWeb
from tests.support.sites import A, Walker, crawl, links, star

pytestmark = pytest.mark.anyio

ROBOTS = {f"{A}/robots.txt": "User-agent: *\nDisallow: /private"}


def urls():
    return CrawlTrapper(start_urls=[A], parse_item=lambda page: {"url": page.url})


@pytest.fixture
def problems(caplog):
    def logged():
        warnings = [record for record in caplog.records if record.levelname == "WARNING"]
        return [record.event_dict["problem"] for record in warnings]

    return logged


@pytest.mark.parametrize(
    ("pages", "trapper", "problem"),
    [
        ({}, urls(), f"nothing could be fetched: {A}/: HTTP 404"),
        ({}, Trapper(), "nothing could be fetched: there is no URL to start from"),
        (
            ROBOTS,
            Trapper(start_urls=[f"{A}/private"]),
            "nothing could be fetched: all was skipped: robots.txt (1)",
        ),
        (
            {A: links("/gone", "/lost", "https://elsewhere.example/")},
            urls(),
            "2 URLs failed: HTTP 404 (2); 1 URL skipped: scope (1)",
        ),
        ({A: links("/private"), **ROBOTS}, urls(), "1 URL skipped: robots.txt (1)"),
        ({A: "<p>"}, CrawlTrapper(start_urls=[A]), "no item came from 1 page"),
        (
            {A: "<p>"},
            Trapper(start_urls=[A], parse=lambda page: {"title": page.css("h1::text").get()}),
            "the field 'title' is empty in every item; is its selector stale?",
        ),
    ],
)
async def test_each_kind_of_shortfall_is_one_warning(pages, trapper, problem, problems):
    await Engine(transport=FakeWeb(pages), max_retries=0).run(trapper)
    assert problems() == [problem]


async def test_a_trial_under_max_pages_that_gives_no_item_is_a_warning(problems):
    engine = Engine(transport=FakeWeb({A: links("/more")}), max_pages=1)
    await engine.run(CrawlTrapper(start_urls=[A]))
    assert (engine.stats.pending, problems()) == (1, ["no item came from 1 page"])


async def test_skips_that_were_asked_for_are_no_warning(problems):
    pages = {A: links("/a", "/b.pdf", "https://elsewhere.example/"), f"{A}/a": links("/deep")}
    engine = Engine(transport=FakeWeb(pages), max_depth=1)
    await engine.run(urls())
    assert (engine.stats.skipped, problems()) == ({"scope": 1, "extension": 1, "depth": 1}, [])


async def test_a_script_that_takes_no_items_need_not_yield_any(problems):
    await Engine(transport=FakeWeb({A: "<p>"})).run(CrawlTrapper(start_urls=[A]), collect=False)
    assert problems() == []


async def test_a_stream_that_ends_empty_is_explained_too(problems):
    async with Engine(transport=FakeWeb()).open(urls()) as crawl:
        assert [item async for item in crawl] == []
    assert problems() == [f"nothing could be fetched: {A}/: HTTP 404"]


async def test_a_finished_state_explains_its_empty_result(tmp_path, problems):
    engine = Engine(transport=FakeWeb({A: "<p>"}), frontier_db=tmp_path / "state")
    assert [len(await engine.run(urls())) for _ in range(2)] == [1, 0]
    [problem] = problems()
    assert "already finished" in problem


async def test_a_skip_of_the_users_own_was_asked_for(caplog):
    def skip_products(response):
        if response.depth:
            raise Skip("sold out")
        return Walker().parse(response)

    _, _, stats = await crawl(star(2), Walker(parse=skip_products))
    assert (stats.skipped, stats.own_skips, caplog.text) == ({"sold out": 2}, ("sold out",), "")


async def test_json_ld_that_is_beyond_repair_is_counted(caplog):
    blocks = ['{"a": 1} {"b": tru e}', "not JSON", " ", '{"c": 3,}']
    html = "".join(f'<script type="application/ld+json">{each}</script>' for each in blocks)
    found, _, stats = await crawl({A: html}, Walker(parse=lambda page: {"url": page.json_ld}))
    assert (found, stats.skipped) == ([[{"a": 1}, {"c": 3}]], {"unreadable JSON-LD": 2})
    assert "unreadable JSON-LD (2)" in caplog.text


def titles():
    def parse_item(page):
        return {"title": page.css("h1::text").get()} if page.css("p") else None

    return CrawlTrapper(start_urls=[A], parse_item=parse_item)


EMPTY_TITLE = "the field 'title' is empty in every item; is its selector stale?"


@pytest.mark.parametrize(
    ("first", "rest", "expected"),
    [
        ("<h1>Cask</h1><p>", "<p>", []),
        ("<h1>Cask</h1><p>", "<hr>", []),
        ("<p>", "<p>", [EMPTY_TITLE]),
        ("<p>", "<hr>", [EMPTY_TITLE]),
        ("<hr>", "<hr>", ["no item came from 2 pages"]),
    ],
)
async def test_a_resume_is_judged_with_the_runs_before_it(
    first, rest, expected, state, problems, caplog
):
    web = FakeWeb({A: f"{first}<a href=/rest>More</a>", f"{A}/rest": rest})
    await Engine(transport=web, max_pages=1, **state).run(titles())
    caplog.clear()
    await Engine(transport=web, **state).run(titles())
    assert problems() == expected


async def test_a_new_pass_is_judged_by_itself(tmp_path, problems):
    for page in ("<h1>Cask</h1><p>", "<p>"):
        engine = Engine(transport=FakeWeb({A: page}), frontier_db=tmp_path / "state", recrawl=True)
        await engine.run(titles())
    assert problems() == [EMPTY_TITLE]
