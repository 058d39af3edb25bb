from datetime import date

import anyio
import pytest

from chaser_trio import Item, JsonlStore, OutputError
from tests.pipeline.driver import Frontier, read_jsonl, write_page

pytestmark = pytest.mark.anyio


class Book(Item):
    title: str
    price: float
    published: date


@pytest.fixture
def path(tmp_path):
    return tmp_path / "items.jsonl"


async def test_models_and_dicts_become_strict_json(path, frontier):
    book = Book(title="Ærø\n", price=float("inf"), published=date(2020, 1, 2))
    await frontier.run(JsonlStore(path), [book, {"price": float("nan")}])
    assert path.read_text(encoding="utf-8").splitlines() == [
        '{"title":"Ærø\\n","price":null,"published":"2020-01-02"}',
        '{"price":null}',
    ]


@pytest.mark.parametrize("bad", [{"a": object()}, {"a": "\ud800"}, "text"])
async def test_an_item_that_cannot_be_encoded_costs_only_itself(path, frontier, bad):
    async with frontier.running(JsonlStore(path)) as store:
        with pytest.raises((ValueError, TypeError)):
            await store.process(bad)
        await store.process({"n": 1})
        await frontier.checkpoint(store)
    assert read_jsonl(path) == [{"n": 1}]


async def test_a_missing_final_newline_is_added_only_with_a_new_item(path, frontier):
    path.write_bytes(b'{"n":0}')
    await frontier.run(JsonlStore(path))
    assert path.read_bytes() == b'{"n":0}'
    await frontier.run(JsonlStore(path), [{"n": 1}])
    assert path.read_bytes() == b'{"n":0}\n{"n":1}\n'


async def test_a_full_buffer_is_written_without_waiting_for_a_checkpoint(path, frontier):
    async with frontier.running(JsonlStore(path)) as store:
        await write_page(store, "a", [{"text": "x" * store.buffer_bytes}])
        assert path.stat().st_size > store.buffer_bytes


async def test_a_cancelled_checkpoint_loses_nothing_of_a_crawl_with_no_state(path, tmp_path):
    async with Frontier(tmp_path, durable=False).running(JsonlStore(path)) as store:
        await store.process({"n": 1})
        with anyio.CancelScope() as scope:
            scope.cancel()
            await store.checkpoint()
    assert read_jsonl(path) == [{"n": 1}]


async def test_an_edit_in_the_middle_of_a_large_file_is_noticed(path, frontier):
    await frontier.run(JsonlStore(path), [{"n": n} for n in range(30_000)], clean=False)
    path.write_bytes(path.read_bytes().replace(b":15000}", b':"fifteen thousand"}'))
    with pytest.raises(OutputError, match="has changed"):
        await frontier.run(JsonlStore(path))
