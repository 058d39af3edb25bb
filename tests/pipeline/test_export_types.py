"""What becomes of each kind of value in Parquet and in Excel."""

import errno
import gc
import random
import shutil
import subprocess
import sys
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from pydantic import field_serializer

from chaser_trio import ExportStore, Item, JsonlStore
from chaser_trio.pipeline.stores.export import excel, parquet
from chaser_trio.pipeline.stores.export.rows import value_text
from chaser_trio.pipeline.stores.shape import Shape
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
        (
            [IN_PARIS, date(2024, 3, 1)],
            "timestamp[us, tz=UTC]",
            [IN_PARIS, datetime(2024, 3, 1, tzinfo=UTC)],
        ),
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


async def test_excel_rounds_no_number_and_no_time(export):
    last = datetime(2024, 12, 31, 23, 59, 59, 999_999)
    milli = last.replace(microsecond=999_000)
    item = {"sum": 0.1 + 0.2, "huge": sys.float_info.max, "milli": milli, "clock": milli.time()}
    texts = {"tiny": 5e-324, "last": last, "last clock": last.time()}
    path = await export("a.xlsx", [item | texts, {"last": NOON}])
    first, second = read_export(path)
    assert first == item | {
        "tiny": "5e-324",
        "last": "2024-12-31T23:59:59.999999",
        "last clock": "23:59:59.999999",
    }
    assert second["last"] == "2024-05-17T12:00:00"  # so that the column sorts as one
    assert openpyxl.load_workbook(path).active["C2"].number_format.endswith("ss.000")


def in_milliseconds(moment):
    return moment.replace(microsecond=moment.microsecond // 1000 * 1000)


MOMENTS = st.datetimes(timezones=st.sampled_from([None, UTC, IN_PARIS.tzinfo])) | st.times()
TEXTS = st.lists(st.sampled_from([*"_x \r\n\0\uffff<&", "_x000D_", "x005F", "_x0041"]), min_size=1)
CELLS = st.one_of(
    st.floats(allow_nan=False),
    st.integers(),
    st.decimals(allow_nan=False, allow_infinity=False),
    st.dates(),
    MOMENTS,
    MOMENTS.map(in_milliseconds),
    st.text(min_size=1),
    TEXTS.map("".join),
)
NO_SHRINKING = [Phase.explicit, Phase.generate]  # which would write thousands of workbooks


@settings(max_examples=40, derandomize=True, database=None, deadline=None, phases=NO_SHRINKING)
@given(st.lists(CELLS, min_size=20, max_size=20))
@example(["_x0041_x0042_", "_x0041\r"])
def check_cells_come_back(path, values):
    excel.write(lambda: [{str(n): value for n, value in enumerate(values)}], path, Shape())
    [row] = excel.read(path)
    for value, read in zip(values, row.values(), strict=True):
        is_number = isinstance(value, Decimal) and not isinstance(read, str)
        assert (Decimal(str(read)) if is_number else read) in (value, value_text(value))


async def test_a_cell_holds_its_value_or_the_text_of_it(tmp_path):
    check_cells_come_back(tmp_path / "a.xlsx")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
async def test_a_disk_that_fills_as_a_workbook_is_packed_gives_one_error(tmp_path):
    (tmp_path / "a.xlsx").symlink_to("/dev/full")
    with pytest.raises(OSError, match=rf"Errno {errno.ENOSPC}"):
        excel.write(lambda: ({"n": n / 7} for n in range(3000)), tmp_path / "a.xlsx", Shape())
    gc.collect()  # pytest fails a test for what a finalizer raises


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.slow
async def test_a_workbook_that_runs_out_of_room_at_any_step_prints_nothing(tmp_path):
    script = """
import pathlib, resource
from chaser_trio.pipeline.stores.export import excel
from chaser_trio.pipeline.stores.shape import Shape
for room in range(0, 30_000, 300):
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
    try:
        excel.write(lambda: ({"n": n / 7} for n in range(300)), pathlib.Path("a.xlsx"), Shape())
        print("written")
    except OSError:
        print("full")
"""
    command = [sys.executable, "-X", "dev", "-c", script]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (set(done.stdout.split()), done.stderr) == ({"full", "written"}, "")


@pytest.mark.parametrize(("count", "width"), [(80_000, 200), (320, 50_000)])
async def test_reading_parquet_holds_little_of_the_file(tmp_path, count, width):
    chance = random.Random(0)
    table = pa.table({"text": [chance.randbytes(width).hex() for _ in range(count)]})
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=count // 16)
    before = pa.total_allocated_bytes()
    held = [pa.total_allocated_bytes() - before for _ in parquet.read(tmp_path / "a.parquet")]
    assert len(held) == count
    assert max(held) < table.nbytes / 3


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
    excel.write(lambda: rows, tmp_path / "a.xlsx", Shape(), sheet_rows=4)
    assert openpyxl.load_workbook(tmp_path / "a.xlsx").sheetnames == ["Items", "Items 2"]
    assert read_export(tmp_path / "a.xlsx") == rows


async def test_the_next_workbook_removes_what_a_killed_one_has_left(tmp_path):
    folder, after_a_kill = tmp_path / "out", tmp_path / "copy"

    def rows():
        yield {"n": 1}
        shutil.copytree(folder, after_a_kill, dirs_exist_ok=True)

    folder.mkdir()
    excel.write(rows, folder / "a.xlsx", Shape())
    assert len(list(after_a_kill.rglob("*"))) > 2
    excel.write(lambda: [{"n": 1}], after_a_kill / "a.xlsx", Shape())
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
