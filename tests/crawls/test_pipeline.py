import anyio
import pytest

from chaser_trio import (
    DuplicateFilter,
    Engine,
    Item,
    JsonlStore,
    OutputError,
    Pipeline,
    Skip,
    StatefulStage,
    Store,
)
from chaser_trio.testing import FakeWeb
from tests.support.sites import A, Walker, crawl, read_jsonl, star


@pytest.mark.anyio
async def test_stages_run_in_order_and_are_opened_and_closed(tmp_path):
    calls = []

    class Shout:
        async def open(self):
            calls.append("open")

        async def process(self, item):
            return {"url": item["url"].upper()}

        def close(self):
            calls.append("close")

    def no_home(item):
        return None if item["url"].endswith("/") else item

    raw, clean = tmp_path / "raw.jsonl", tmp_path / "clean.jsonl"
    _, _, stats = await crawl(
        star(1), pipeline=[JsonlStore(raw), no_home, Shout(), JsonlStore(clean)]
    )
    assert (len(read_jsonl(raw)), read_jsonl(clean)) == (2, [{"url": f"{A.upper()}/0"}])
    assert (stats.items_scraped, stats.items_dropped, calls) == (1, 1, ["open", "close"])


@pytest.mark.trio
async def test_a_stage_that_waits_does_not_serialise_the_crawl(tmp_path, autojump_clock):
    async def enrich(item):
        await anyio.sleep(10)
        return item

    stages = [DuplicateFilter(key="url"), enrich, JsonlStore(tmp_path / "out.jsonl")]
    _, _, stats = await crawl(star(32), pipeline=stages)
    assert (stats.items_scraped, stats.elapsed) == (33, pytest.approx(30, abs=0.1))


@pytest.mark.anyio
async def test_duplicates_are_dropped_within_and_across_pages():
    def parse(response):
        yield from ({"url": name} for name in ("same", "same", response.url))
        yield from response.follow_all("a")

    found, _, _ = await crawl(star(9), Walker(parse=parse), pipeline=[DuplicateFilter(key="url")])
    assert len(found) == len(set(found)) == 11


@pytest.mark.anyio
async def test_the_dead_letter_gets_what_a_stage_a_store_or_validation_refuses(tmp_path):
    class Priced(Item):
        price: float

    def parse(response):
        yield from response.follow_all("a")
        match response.url[-1]:
            case "0":
                yield Priced(price="free")
            case "1":
                yield {"odd": object()}
            case _:
                yield {"url": response.url}

    def picky(item):
        if item.get("url") == f"{A}/2":
            raise ValueError("not this one")
        return item

    out, dead = tmp_path / "out.jsonl", tmp_path / "dead.jsonl"
    pipeline = Pipeline([picky, JsonlStore(out)], dead_letter=dead)
    _, _, stats = await crawl(star(3), Walker(parse=parse), pipeline=pipeline)
    invalid, unwritable, refused = sorted(read_jsonl(dead), key=lambda letter: letter["url"])
    assert [(e["field"], e["input"]) for e in invalid["field_errors"]] == [("price", "free")]
    assert (unwritable["url"], unwritable["stage"]) == (f"{A}/1", "JsonlStore")
    assert refused == {
        "url": f"{A}/2",
        "stage": "picky",
        "error": "ValueError: not this one",
        "item": {"url": f"{A}/2"},
    }
    assert (len(read_jsonl(out)), stats.stage_errors, stats.callback_errors) == (1, 2, 1)


@pytest.mark.anyio
async def test_a_store_that_cannot_write_stops_the_crawl():
    class Full(Store):
        async def process(self, item):
            raise OutputError("no room")

    with pytest.raises(OutputError, match="no room"):
        await crawl(star(3), pipeline=[Full()])


@pytest.mark.anyio
async def test_an_output_that_cannot_be_opened_stops_the_crawl_before_any_request(tmp_path):
    web = FakeWeb(star(3))
    with pytest.raises(OutputError, match=str(tmp_path)):
        await Engine(transport=web, pipeline=[JsonlStore(tmp_path)]).run(Walker())
    assert web.visits == []


@pytest.mark.anyio
async def test_the_summary_names_a_field_that_was_always_empty():
    def parse(response):
        yield {"url": response.url, "p": response.css("p::text").get(), "h1": None, "n": 0}
        yield from response.follow_all("a")

    _, _, stats = await crawl(star(2), Walker(parse=parse))
    assert stats.empty_fields == ("h1",)
    assert "empty in every item" in str(stats)


@pytest.mark.anyio
@pytest.mark.parametrize("stage", [lambda item: True, lambda item: (yield item)])
async def test_a_stage_that_tests_or_yields_is_blamed_and_loses_no_item(stage, tmp_path):
    pipeline = Pipeline([stage], dead_letter=tmp_path / "dead.jsonl")
    assert (await crawl(star(0), pipeline=pipeline))[0] == []
    [letter] = read_jsonl(tmp_path / "dead.jsonl")
    assert (letter["stage"], letter["item"]) == ("<lambda>", {"url": f"{A}/"})
    assert "returns the item or None" in letter["error"]


@pytest.mark.anyio
async def test_a_skip_in_a_stage_drops_the_item():
    def picky(item):
        raise Skip("not this one")

    items, _, stats = await crawl(star(0), pipeline=[picky])
    assert (items, stats.items_dropped, stats.stage_errors) == ([], 1, 0)


@pytest.mark.anyio
async def test_a_stateful_stage_may_have_plain_methods_but_needs_a_state_of_json(tmp_path):
    class Counting(StatefulStage):
        def restore(self, resume):
            self.count = resume.state or 0

        def process(self, item):
            self.count += 1
            return {"url": self.count}

        def checkpoint(self):
            return self.count if self.count < 3 else {self.count}

    options = {"pipeline": [Counting()], "frontier_db": tmp_path / "state", "max_pages": 1}
    assert [(await crawl(star(2), **options))[0] for _ in range(2)] == [[1], [2]]
    with pytest.raises(OutputError, match=r"checkpoint of .*Counting cannot be kept"):
        await crawl(star(2), **options)
