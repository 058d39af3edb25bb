import pytest

from chaser_trio import Engine, Trapper
from chaser_trio.testing import FakeWeb

SITE = "https://shop.example/"
PAGES = {
    SITE: "<html><table id=t><tr><td>1</table><a class=next href=/2>Next</a>",
    f"{SITE}2": "<html><table id=t><tr><td>2</table>",
}


async def unmatched(parse, **settings):
    def callback(response):
        parse(response)
        return response.follow_all("a.next")

    engine = Engine(transport=FakeWeb(PAGES), **settings)
    await engine.run(Trapper(start_urls=[SITE], parse=callback))
    return engine.stats.unmatched_queries


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("ask", "mended"),
    [
        (lambda r: r.css("#t > tr td::text"), "#t > tbody > tr td::text"),
        (lambda r: r.css("table").css(">tr"), "> tbody > tr"),
        (lambda r: r.xpath("//table[@id=$id]/tr[1]", id="t"), "//table[@id=$id]/tbody/tr[1]"),
        (lambda r: r.xpath("//table").xpath("tr/td"), "tbody/tr/td"),
    ],
)
async def test_a_query_that_lacks_only_a_tbody_is_mended(ask, mended):
    [reason] = (await unmatched(ask)).values()
    assert reason.endswith(f"write {mended!r}")


@pytest.mark.anyio
async def test_other_empty_queries_are_not_named():
    assert (
        await unmatched(lambda r: (r.css("#other > tr"), r.css("strong"), r.xpath("//tr/b"))) == {}
    )


@pytest.mark.anyio
async def test_only_a_follow_all_that_never_matched_is_named():
    assert list(await unmatched(lambda r: r.follow_all("a.book"))) == ["a.book"]


@pytest.mark.anyio
async def test_a_resumed_run_does_not_doubt_a_query_but_the_next_pass_does(tmp_path):
    state = tmp_path / "state"
    await unmatched(lambda r: None, frontier_db=state, max_pages=1)
    assert await unmatched(lambda r: None, frontier_db=state) == {}
    stale = await unmatched(lambda r: r.follow_all("a.book"), frontier_db=state, recrawl=True)
    assert list(stale) == ["a.book"]
