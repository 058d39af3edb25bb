"""The files of several passes have the same columns, so that they can be read as one table."""

import shutil
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from chaser_trio import Changes, CsvStore, ExportStore, Item
from chaser_trio.no_code.extraction import Extraction
from chaser_trio.no_code.row_class import row_class
from tests.passes.shop import Days, Shop
from tests.pipeline.driver import Frontier

pytestmark = pytest.mark.trio

NOON = datetime(2024, 5, 17, 12, tzinfo=UTC)


class Giving(Shop):
    items = ()

    def parse(self, response):
        return list(self.items)


@dataclass
class Seller:
    name: str
    stars: float | None = None


@dataclass
class Offer:
    sku: str
    price: Decimal | None = None
    until: datetime | None = None
    sizes: tuple[int, ...] = ()
    seller: Seller | None = None


class Model(Item):
    sku: str
    price: Decimal | None = None
    until: datetime | None = None
    sizes: list[int] = []
    seller: Seller | None = None


async def week(days, stages, *passes):
    for items in passes:
        await days.run({"": "shop"}, trapper=Giving(items=items), pipeline=stages)


def header(path):
    if path.suffix == ".parquet":
        return pq.read_schema(path).names
    if path.suffix == ".xlsx":
        return list(next(openpyxl.load_workbook(path).active.values))
    return path.read_text().splitlines()[0].replace("\t", ",").split(",")


@pytest.mark.parametrize("kind", [Offer, Model])
async def test_parquet_has_the_declared_types_from_the_first_pass(days, tmp_path, kind, caplog):
    first = [kind(sku="a", price=Decimal(5))]
    full = kind(sku="a", price=Decimal("4.99"), until=NOON, sizes=[1], seller=Seller("b", 4.5))
    stages = [Changes("sku"), ExportStore(tmp_path / "out" / "{pass}.parquet")]
    await week(days, stages, first, first, [full])
    schemas = [pq.read_schema(tmp_path / "out" / f"{number}.parquet") for number in (1, 2, 3)]
    assert schemas == [schemas[0]] * 3
    table = pq.read_table(tmp_path / "out")
    assert table["price"].to_pylist() == [5, Decimal("4.99")]
    assert table["until"].to_pylist() == [None, NOON]
    assert table["seller"].to_pylist() == [None, {"name": "b", "stars": 4.5}]
    assert "earlier files" not in caplog.text


@pytest.mark.parametrize("ending", ["csv", "tsv", "xlsx", "parquet"])
async def test_columns_keep_their_places(days, tmp_path, ending, caplog):
    store = (CsvStore if ending == "csv" else ExportStore)(tmp_path / f"{{pass}}.{ending}")
    passes = [], [{"a": 1, "b": 2}], [], [{"b": 3}], [{"c": 4, "b": 5, "a": 6}]
    await week(days, [store], *passes)
    assert not (tmp_path / f"1.{ending}").exists()
    headers = ["".join(header(tmp_path / f"{number}.{ending}")) for number in (2, 3, 4, 5)]
    assert headers == ["ab", "ab", "ab", "abc"]
    assert caplog.text.count("earlier files") == 1


async def test_a_type_lasts_through_a_move_and_is_the_series_own(tmp_path, caplog):
    def stages(folder):
        names = (folder / each / "{pass}.parquet" for each in "ab")
        return [ExportStore(next(names)), lambda _: {"n": "text"}, ExportStore(next(names))]

    old, new = tmp_path / "old", tmp_path / "new"
    old.mkdir()
    await week(Days(old), stages(old), [{"n": 0.5}])
    shutil.move(old, new)
    await week(Days(new), stages(new), [{"n": None}], [{"n": 2}])
    assert {pq.read_schema(each).field("n").type for each in new.glob("a/*")} == {pa.float64()}
    assert "earlier files" not in caplog.text
    await week(Days(new), stages(new), [{"n": "sold out"}])
    assert pq.read_table(new / "a" / "4.parquet")["n"].to_pylist() == ["sold out"]
    assert caplog.text.count("earlier files") == 1


async def test_the_rows_of_chaser_crawl_have_types_before_they_have_values(tmp_path):
    store = ExportStore(tmp_path / "a.parquet")
    store._expect(row_class({"old price": "s::number", "on[]": "i::date"}, Extraction("products")))
    await Frontier(tmp_path).run(store, [{"in_stock": None, "old price": None, "on": []}])
    types = [pa.bool_(), pa.decimal128(38, 0), pa.list_(pa.date32())]
    assert pq.read_schema(tmp_path / "a.parquet").types == types


async def test_a_resumed_pass_hands_on_the_columns_of_both_runs(tmp_path):
    def store(number, *earlier):
        made = ExportStore(tmp_path / f"{number}.parquet")
        made._join_series("series", earlier)
        return made

    first = Frontier(tmp_path / "first")
    await first.run(store(1), [{"a": 0.5}], clean=False)
    await first.run(store(1), [{"b": True}])
    await Frontier(tmp_path / "second").run(store(2, first.resume.state))
    assert pq.read_schema(tmp_path / "2.parquet").types == [pa.float64(), pa.bool_()]
