"""The real pipeline, between a fake parser, a fake frontier and fake stats."""

import json

import anyio
import pytest

from chaser_trio import Changes, Engine, JsonlStore, OutputError, Pipeline, Store
from chaser_trio.actors import messages as m
from chaser_trio.testing import Actors, FakeFetcher, FakeFrontier, FakeParser, FakeStats
from tests.support.sites import A, Walker, read_jsonl

pytestmark = pytest.mark.anyio

ONE, TWO = f"{A}/1", f"{A}/2"
ITEMS = {ONE: [{"n": 1}, {"n": 2}], TWO: [{"n": 3}]}


def fakes(items):
    return Actors(
        frontier=FakeFrontier(items),
        fetcher=FakeFetcher(dict.fromkeys(items, "")),
        parser=FakeParser(items=items),
        stats=FakeStats(),
    )


@pytest.fixture
def actors():
    return fakes(ITEMS)


def heard(actor, kind):
    return [each for each in actor.received if isinstance(each, kind)]


async def test_a_checkpoint_has_just_the_items_of_the_pages_done_before_it():
    class Count(Store):
        items = 0

        async def process(self, item):
            await anyio.sleep(0.002)
            self.items += 1
            return item

        def checkpoint(self):
            return self.items

    actors = fakes({f"{A}/{n}": ITEMS[ONE] for n in range(6)})
    await Engine(actors=actors, pipeline=[Count()], checkpoint_interval=0.001).run(Walker())
    done, positions = 0, []
    for message in heard(actors.frontier, m.PageDone | m.Checkpoint):
        if isinstance(message, m.PageDone):
            done += 2
        else:
            positions += message.progress.stages.values()
            assert positions[-1] == done
    assert positions[0] == 0 < positions[1] < positions[-1] == 12


async def test_stats_hear_of_each_item_and_an_error_makes_a_dead_letter(actors, tmp_path):
    def stage(item):
        return {1: item, 2: None}[item["n"]]

    pipeline = Pipeline([stage], dead_letter=tmp_path / "dead.jsonl")
    assert await Engine(actors=actors, pipeline=pipeline).run(Walker()) == [{"n": 1}]
    written = heard(actors.stats, m.Written)
    assert [(each.scraped, each.dropped, each.stage_errors) for each in written] == [
        (1, 1, 0),
        (0, 0, 1),
    ]
    assert [letter["item"] for letter in read_jsonl(tmp_path / "dead.jsonl")] == [{"n": 3}]


async def test_a_page_whose_store_fails_is_neither_done_nor_committed(actors):
    class Full(Store):
        def process(self, item):
            if item["n"] == 2:
                raise OutputError("the disk is full")
            return item

    with pytest.raises(OutputError, match="the disk is full"):
        await Engine(actors=actors, pipeline=[Full()]).run(Walker())
    [first] = heard(actors.frontier, m.PageDone | m.Checkpoint)
    assert not first.progress.last


async def test_the_frontier_is_asked_for_each_pages_share_of_max_items(actors, tmp_path):
    out = tmp_path / "out.jsonl"
    await Engine(actors=actors, pipeline=[JsonlStore(out)], max_items=9).run(Walker())
    assert heard(actors.frontier, m.ItemQuota) == [m.ItemQuota(ONE, 2), m.ItemQuota(TWO, 1)]
    assert len(read_jsonl(out)) == 3


async def test_items_with_no_store_are_held_in_the_state(actors, tmp_path):
    items = await Engine(actors=actors, frontier_db=tmp_path / "state").run(Walker())
    checkpoints = heard(actors.frontier, m.Checkpoint)
    held = [json.loads(entry) for each in checkpoints for entry in each.progress.hold]
    assert held == [[item, False] for item in items] != []


async def test_with_changes_items_go_to_the_state_before_the_pass_is_ended(actors, tmp_path):
    engine = Engine(actors=actors, pipeline=[Changes("n")], frontier_db=tmp_path / "state")
    assert await engine.run(Walker()) == []
    *before, end, last = heard(actors.frontier, m.Checkpoint | m.EndPass)
    reports = [report for each in before for report in each.progress.reports]
    assert [(each.source.url, len(each.items)) for each in reports] == [(ONE, 2), (TWO, 1)]
    assert (type(end), last.progress.last) == (m.EndPass, True)
    assert heard(actors.stats, m.PassState) == [m.PassState(changes_due=True)]
