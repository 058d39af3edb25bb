"""Dataclasses and attrs classes work wherever a pydantic model does."""

import enum
import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal

import attrs
import pytest
from pydantic import ValidationError

from chaser_trio import (
    CsvStore,
    DbStore,
    DuplicateFilter,
    Engine,
    ExportStore,
    ItemLoader,
    JsonlStore,
    Pipeline,
    Request,
    Selector,
    Trapper,
)
from chaser_trio.items import storable
from chaser_trio.testing import FakeWeb
from tests.pipeline.driver import read_csv, read_jsonl
from tests.pipeline.exported import read_export
from tests.support.sites import A

DAY = date(2024, 5, 17)


class Cover(enum.Enum):
    SOFT = "soft"


@attrs.frozen
class Seller:
    since: date


@dataclass(frozen=True, slots=True)
class DataBook:
    title: str
    price: Decimal
    stock: int | None = None
    cover: Cover = Cover.SOFT
    sellers: list[Seller] = field(default_factory=list)


@attrs.define
class AttrsBook:
    title: str
    price: Decimal
    stock: int | None = None
    cover: Cover = Cover.SOFT
    sellers: list[Seller] = attrs.Factory(list)


@pytest.fixture(params=[DataBook, AttrsBook])
def kind(request):
    return request.param


def books(kind):
    return [kind("A", Decimal("987.50"), sellers=[Seller(DAY)]), kind("B", Decimal(1500))]


async def run(parse, **options):
    engine = Engine(transport=FakeWeb({f"{A}/": "", f"{A}/next": ""}), **options)
    return await engine.run(Trapper(start_urls=[f"{A}/"], parse=parse)), engine.stats


@pytest.mark.trio
async def test_filters_stores_and_the_dead_letter(kind, tmp_path, monkeypatch):
    def refuse_b(book):
        return book if book.title == "A" else 1 / 0

    monkeypatch.chdir(tmp_path)
    stages = [DuplicateFilter(), DuplicateFilter(key="title"), DbStore("sqlite:///a.db"), refuse_b]
    stages += [JsonlStore("a.jsonl"), CsvStore("a.csv"), ExportStore("a.parquet")]
    _, stats = await run(lambda _: books(kind) * 2, pipeline=Pipeline(stages, dead_letter="dead"))
    row = {"title": "A", "price": "987.50", "stock": None, "cover": "soft"}
    assert read_jsonl(tmp_path / "a.jsonl") == [row | {"sellers": [{"since": "2024-05-17"}]}]
    assert [each["price"] for each in read_csv(tmp_path / "a.csv")] == ["987.50"]
    typed = {"price": Decimal("987.50"), "sellers": [{"since": DAY}]}
    assert read_export("a.parquet") == [row | typed]
    assert [each["item"]["title"] for each in read_jsonl(tmp_path / "dead")] == ["B"]
    assert stats.empty_fields == ("stock",)
    with closing(sqlite3.connect("a.db")) as db:
        assert db.execute("SELECT max(price) FROM items").fetchall() == [(1500,)]
        types = dict(db.execute("SELECT name, type FROM pragma_table_info('items')"))
    assert types["stock"] == "BIGINT"


@pytest.mark.trio
async def test_a_numeric_column_of_ones_own_gets_decimals_as_numbers(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as db:
        db.execute("CREATE TABLE items (price NUMERIC)")
        await run(lambda _: books(DataBook), pipeline=[DbStore(tmp_path / "a.db")])
        assert db.execute("SELECT max(price), min(price) FROM items").fetchall() == [(1500, 987.5)]


@pytest.mark.trio
async def test_in_meta_in_cb_kwargs_and_held_in_the_state(kind, tmp_path):
    first, second = books(kind)

    def parse(response, book=None):
        if book:
            return [response.meta["book"], book]
        return Request(f"{A}/next", meta={"book": first}, cb_kwargs={"book": second})

    state = tmp_path / "state"
    assert (await run(parse, frontier_db=state, max_items=1))[0] == [first]
    assert (await run(parse, frontier_db=state))[0] == [second]


def test_a_stored_record_finds_its_class_by_its_fields_or_becomes_a_dict():
    stored = json.dumps(storable.encode(Seller(DAY)))
    assert storable.decode(json.loads(stored.replace(__name__, "__main__"))) == Seller(DAY)
    assert storable.decode(json.loads(stored.replace("Seller", "Gone"))) == {"since": DAY}


@attrs.frozen
class Price:
    cents: int = attrs.field(converter=lambda pounds: pounds * 100)
    seller: Seller


@dataclass
class Prices:
    by_cover: dict[Cover, list[Price | None]]


def test_a_stored_record_in_a_field_with_no_exact_form_comes_back_and_is_converted_once():
    prices = Prices({Cover.SOFT: [Price(2, Seller(DAY)), None]})
    assert storable.decode(json.loads(json.dumps(storable.encode(prices)))) == prices


@pytest.mark.trio
async def test_a_response_is_no_item():
    items, stats = await run(lambda response: response)
    assert (items, stats.callback_errors) == ([], 1)


@pytest.mark.trio
async def test_scrapys_request_is_told_from_ours(caplog):
    await run(lambda response: type("Request", (), {"__module__": "scrapy.http.request"})())
    assert "not a scrapy.http.request.Request" in caplog.text


def test_a_loader_converts_and_checks(kind):
    loader = ItemLoader(kind, selector=Selector("<h1>A</h1><h1>B</h1><b>1.50</b>"))
    loader.add_css("title", "h1::text").add_css("price", "b::text").add_css("stock", "i::text")
    assert loader.load() == kind("A", Decimal("1.50"))
    with pytest.raises(ValidationError, match="stock"):
        loader.add_value("stock", "many").load()


def test_a_loader_leaves_a_value_to_its_fields_converter():
    @attrs.define
    class Offer:
        json: float = attrs.field(converter=lambda text: float(text.lstrip("£")))

    assert ItemLoader(Offer).add_value("json", "£2").load().json == 2


def test_scrapys_processors_get_a_warning(caplog):
    class BookLoader(ItemLoader):
        title_in = str.upper

    BookLoader(item=AttrsBook("A", Decimal(1))).load_item()
    assert "title_in" in caplog.text
