"""What becomes of each kind of value in Parquet and in Excel."""

import shutil
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal

import openpyxl
import pyarrow.parquet as pq
import pytest
from pydantic import field_serializer

from chaser_trio import ExportStore, Item, JsonlStore
from chaser_trio.pipeline.stores.export import excel
from tests.pipeline.driver import Frontier, read_jsonl
from tests.pipeline.exported import read_export

pytestmark = pytest.mark.trio

NOON = datetime(2024, 5, 17, 12)
IN_PARIS = NOON.replace(tzinfo=timezone(timedelta(hours=2)))


@pytest.fixture
def export(frontier, tmp_path):
    async def run(name, items):
        await frontier.run(ExportStore(tmp_path / name), items)
        return tmp_path / name

    return run


@pytest.mark.parametrize(
    ("values", "kind", "read"),
    [
        ([1, None, -(2**63)], "int64", None),
        ([1.5, float("inf")], "double", None),
        ([True, False], "bool", None),
        ([Decimal("987.50"), Decimal("1E+3"), Decimal("0.001"), 7], "decimal128(38, 3)", None),
        ([NOON.date()], "date32[day]", None),
        ([NOON], "timestamp[us]", None),
        ([IN_PARIS, NOON.replace(tzinfo=UTC)], "timestamp[us, tz=UTC]", None),
        ([time(1, 2, 3, 4)], "time64[us]", None),
        ([[1, 2], [], None], "list<element: int64>", None),
        ([[{"on": NOON.date()}]], "list<element: struct<on: date32[day]>>", None),
        (["2024-05-17", "007"], "string", None),
        ([None], "string", None),
        ([1, 1.5], "double", None),
        ([1, 2**64], "decimal128(38, 0)", None),
        ([2**53 + 1, 0.5], "string", ["9007199254740993", "0.5"]),
        ([10**40], "string", [str(10**40)]),
        ([Decimal("0.10"), 0.1], "string", ["0.10", "0.1"]),
        ([1, "n/a", True, [1], NOON.date()], "string", ["1", "n/a", "true", "[1]", "2024-05-17"]),
        ([NOON.date(), NOON], "timestamp[us]", [NOON.replace(hour=0), NOON]),
        ([NOON, IN_PARIS], "string", ["2024-05-17T12:00:00", "2024-05-17T12:00:00+02:00"]),
        ([[1, "a"]], "list<element: string>", [["1", "a"]]),
        ([{}], "string", ["{}"]),
        (
            [{"a": 1}, {"a": "x", "b": 2}],
            "struct<a: string, b: int64>",
            [{"a": "1", "b": None}, {"a": "x", "b": 2}],
        ),
    ],
)
async def test_a_parquet_column_is_the_narrowest_that_rounds_nothing(export, values, kind, read):
    table = pq.read_table(await export("a.parquet", [{"v": value} for value in values]))
    assert str(table.schema.field("v").type) == kind
    assert table["v"].to_pylist() == (read or values)


async def test_the_last_row_may_bring_a_column_and_widen_another(export):
    items = [{"n": n, "text": "x" * 1000} for n in range(1500)]
    rows = read_export(await export("a.parquet", [*items, {"n": 0.5, "late": True}]))
    assert [row["n"] for row in rows] == [*range(1500), 0.5]
    assert [rows[0]["late"], rows[-1]["late"]] == [None, True]


class Offer(Item):
    price: Decimal
    seen: date
    until: date

    @field_serializer("until", when_used="json")
    def _day(self, day):
        return f"{day:%d %b}"


async def test_a_model_keeps_its_types_and_its_serializers(export):
    offer = Offer(price="1.50", seen=NOON.date(), until=NOON.date())
    rows = read_export(await export("a.parquet", [offer]))
    assert rows == [{"price": Decimal("1.50"), "seen": NOON.date(), "until": "17 May"}]


async def test_json_holds_what_json_lines_would(export, frontier, tmp_path):
    items = [{"at": IN_PARIS, "price": Decimal("1.50"), "nan": float("nan"), "text": "\t#\n"}]
    await type(frontier)(tmp_path).run(JsonlStore(tmp_path / "a.jsonl"), items)
    assert read_export(await export("a.json", items)) == read_jsonl(tmp_path / "a.jsonl")


async def test_excel_gets_numbers_and_dates_and_text_stays_text(export):
    cells = [
        (9780141036144, 9780141036144),
        (Decimal("987.50"), 987.5),
        (True, True),
        (NOON, NOON),
        (IN_PARIS, NOON.replace(hour=10)),
        (time(1, 2), time(1, 2)),
        (10**15 + 1, "1000000000000001"),
        (Decimal("0.1234567890123456789"), "0.1234567890123456789"),
        (date(1850, 1, 1), "1850-01-01"),
        ([1, NOON.date()], '[1,"2024-05-17"]'),
        *((text, text) for text in ("=1+1", "007", "https://a.example/", "<r><t>x</t></r>")),
    ]
    path = await export("a.xlsx", [{"=v": value, "n": 1} for value, _ in cells])
    sheet = openpyxl.load_workbook(path).active
    assert [cell.value for cell in sheet["A"]] == ["=v", *(read for _, read in cells)]
    assert not any(cell.data_type == "f" or cell.hyperlink for cell in sheet["A"])
    assert sheet.freeze_panes == "A2"
    assert sheet.column_dimensions["A"].width > 25 > 10 > sheet.column_dimensions["B"].width


async def test_text_too_long_for_a_cell_goes_on_in_the_next(export, caplog):
    text = "ab" + "😀" * 20_000 + "z" * 30_000
    path = await export("a.xlsx", [{"body": text, "n": 1}])
    [row] = read_export(path)
    assert list(row) == ["body", "body (continued 1)", "body (continued 2)", "n"]
    assert "".join(list(row.values())[:3]) == text
    assert "too long for a cell" in caplog.text
    assert list(excel.read(path)) == [{"body": text, "n": 1}]


async def test_rows_past_the_end_of_a_sheet_go_on_in_another(tmp_path):
    rows = [{"n": n} for n in range(6)]
    excel.write(lambda: rows, tmp_path / "a.xlsx", sheet_rows=4)
    assert openpyxl.load_workbook(tmp_path / "a.xlsx").sheetnames == ["Items", "Items 2"]
    assert read_export(tmp_path / "a.xlsx") == rows


async def test_the_next_workbook_removes_what_a_killed_one_has_left(tmp_path):
    folder, after_a_kill = tmp_path / "out", tmp_path / "copy"

    def rows():
        yield {"n": 1}
        shutil.copytree(folder, after_a_kill, dirs_exist_ok=True)

    folder.mkdir()
    excel.write(rows, folder / "a.xlsx")
    assert len(list(after_a_kill.rglob("*"))) > 2
    excel.write(lambda: [{"n": 1}], after_a_kill / "a.xlsx")
    assert [path.name for path in after_a_kill.iterdir()] == ["a.xlsx"]


async def test_the_changes_of_several_passes_can_be_read_as_one_table(tmp_path):
    for number, previous in enumerate([None, {"price": 1.5}, {"title": None}]):
        store = ExportStore(tmp_path / "passes" / f"{number}.parquet")
        await Frontier(tmp_path / str(number)).run(store, [{"title": "A", "_previous": previous}])
    read = pq.read_table(tmp_path / "passes")["_previous"].to_pylist()
    assert read == [None, '{"price":1.5}', '{"title":null}']


async def test_a_parquet_file_with_no_rows_has_a_column_as_readers_demand(export):
    table = pq.read_table(await export("quiet.parquet", []))
    assert (table.column_names, table.num_rows) == (["_empty"], 0)
