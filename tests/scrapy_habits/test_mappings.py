"""Any mapping is an item, so a ported project keeps its `scrapy.Item` classes."""

from collections import ChainMap, UserDict
from collections.abc import MutableMapping
from datetime import date
from decimal import Decimal
from types import MappingProxyType

import pytest

from chaser_trio import (
    CsvStore,
    DbStore,
    DuplicateFilter,
    Engine,
    ExportStore,
    Headers,
    JsonlStore,
    Pipeline,
    Request,
    Trapper,
)
from chaser_trio.items import storable
from chaser_trio.testing import FakeWeb
from tests.pipeline.driver import read_csv, read_jsonl, read_table
from tests.pipeline.exported import read_export
from tests.support.sites import A

pytestmark = pytest.mark.trio

DAY = date(2024, 5, 17)


class Bare(MutableMapping):
    def __init__(self, values=()):
        self._values = dict(values)

    def __getitem__(self, name):
        return self._values[name]

    def __setitem__(self, name, value):
        self._values[name] = value

    def __delitem__(self, name):
        del self._values[name]

    def __iter__(self):
        return iter(self._values)

    def __len__(self):
        return len(self._values)


class Book(Bare):
    """Built as a `scrapy.Item` is."""

    def copy(self):
        return type(self)(self)


KINDS = [Book, Bare, UserDict, ChainMap, MappingProxyType]


async def run(trapper, **options):
    return await Engine(transport=FakeWeb({f"{A}/": "", f"{A}/next": ""}), **options).run(trapper)


def giving(parse):
    return Trapper(start_urls=[f"{A}/"], parse=parse)


@pytest.mark.parametrize("kind", KINDS)
async def test_filters_stores_and_the_dead_letter(kind, tmp_path):
    def refuse_b(book):
        return kind(dict(book)) if book["title"] == "A" else 1 / 0

    first = kind({"title": "A", "price": Decimal("9.50"), "seller": kind({"since": DAY})})
    stages = [DuplicateFilter(), refuse_b, DbStore(tmp_path / "a.db")]
    stages += [JsonlStore(tmp_path / "a.jsonl"), CsvStore(tmp_path / "a.csv")]
    stages += [ExportStore(tmp_path / "a.parquet")]
    pipeline = Pipeline(stages, dead_letter=tmp_path / "dead")
    await run(giving(lambda _: [first, first, kind({"title": "B"})]), pipeline=pipeline)
    row = {"title": "A", "price": "9.50", "seller": {"since": "2024-05-17"}}
    assert read_jsonl(tmp_path / "a.jsonl") == [row]
    assert [each["price"] for each in read_csv(tmp_path / "a.csv")] == ["9.50"]
    assert [each["price"] for each in read_table(f"sqlite:///{tmp_path}/a.db")] == [9.5]
    assert read_export(str(tmp_path / "a.parquet")) == [first]
    assert [each["item"] for each in read_jsonl(tmp_path / "dead")] == [{"title": "B"}]


@pytest.mark.parametrize("kind", KINDS)
async def test_one_that_is_returned_is_one_item_and_not_its_keys(kind):
    assert await run(giving(lambda _: kind({"a": 1, "b": 2}))) == [{"a": 1, "b": 2}]


@pytest.mark.parametrize("kind", [Book, Bare, UserDict])
async def test_a_callback_may_refill_the_same_one(kind):
    def parse(_):
        book = kind()
        for book["n"] in range(2):
            yield book

    assert await run(giving(parse)) == [{"n": 0}, {"n": 1}]


async def test_the_class_is_kept_through_meta_and_the_state(tmp_path):
    class Books(Trapper):
        start_urls = (f"{A}/",)

        def parse(self, response):
            yield Request(f"{A}/next", callback=self.more, meta={"item": Book({"day": DAY})})

        def more(self, response):
            return [response.meta["item"]] * 2

    state = tmp_path / "state.db"
    items = await run(Books(), frontier_db=state, max_items=1) + await run(
        Books(), frontier_db=state
    )
    assert [(type(each), each) for each in items] == [(Book, {"day": DAY})] * 2


async def test_one_whose_class_is_gone_or_holds_more_comes_back_as_a_dict():
    gone = storable.encode(Book({"day": DAY})) | {"class": ["shop", "Gone"]}
    for stored in gone, storable.encode_item(ChainMap({"day": DAY})):
        back = storable.decode(stored)
        assert (type(back), back) == (dict, {"day": DAY})


async def test_meta_refuses_one_that_would_not_work_as_before():
    with pytest.raises(TypeError, match="Headers cannot be stored"):
        storable.encode(Headers({"Content-Type": "text/html"}))
