import pytest

from chaser_trio import Engine, JsonlStore, Pipeline
from chaser_trio.testing import FakeWeb
from tests.support.sites import A, Walker, read_jsonl


@pytest.mark.trio
async def test_a_forgotten_get_is_named(tmp_path):
    pipeline = Pipeline([JsonlStore(tmp_path / "items.jsonl")], dead_letter=tmp_path / "dead.jsonl")
    engine = Engine(pipeline=pipeline, transport=FakeWeb({A: "<h1>Emma</h1>"}))
    await engine.run(Walker(parse=lambda response: {"title": response.css("h1::text")}))
    [letter] = read_jsonl(tmp_path / "dead.jsonl")
    assert "cannot hold a Selector; take its text with .get()" in letter["error"]
