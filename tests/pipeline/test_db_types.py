"""Decimals, dates and times sort and compare rightly in a table, and come back whole."""

import json
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal

import pytest
from pydantic import BaseModel, Field, computed_field, field_serializer

from chaser_trio import DbStore
from chaser_trio.pipeline.stores.export.convert import source_rows
from tests.pipeline.driver import Frontier, connected, execute, read_jsonl, read_table
from tests.support.cli import chaser

pytestmark = pytest.mark.trio

EAST = timezone(timedelta(hours=9))
LONG = Decimal("12345678901234567890.123456789012345678")
NOON = datetime(2024, 3, 1, 12)
ASCENDING = {
    "decimals": [*map(Decimal, ["-10", "-9.5", "1E-30", "9.99", "1249.50", "1E+4"]), LONG],
    "numbers": [0, 0.1 + 0.2, Decimal("9.99"), 2**53 + 1, LONG],
    "dates": [date(999, 1, 1), date(2024, 2, 29), date(2024, 10, 1)],
    "naive": [NOON, NOON.replace(microsecond=1), datetime.max],
    "zoned": [
        NOON.replace(hour=20, tzinfo=EAST),
        NOON.replace(tzinfo=UTC),
        NOON.replace(microsecond=500_000, tzinfo=UTC),
    ],
    "times": [time(0), time(9, 30), time(23, 59, 59, 999_999)],
    "zoned times": [time(20, tzinfo=EAST), time(12, tzinfo=UTC)],
}


def ask(url, query):
    with connected(url) as connection:
        return connection.exec_driver_sql(query).scalars().all()


def read_back(url, tmp_path, field="v"):
    is_file = url.startswith("sqlite")
    rows = source_rows(tmp_path / "items.db", "items")() if is_file else read_table(url)
    return [row[field] for row in rows]


@pytest.mark.parametrize("arrival", ["together", "one by one", "after a None"])
@pytest.mark.parametrize("kind", ASCENDING)
async def test_values_sort_and_lose_nothing(database_url, frontier, tmp_path, kind, arrival):
    items = [{"v": value, "n": n} for n, value in enumerate(ASCENDING[kind])]
    if kind == "numbers":  # which a column of floats must survive
        items.insert(1, items.pop(0))
    else:
        items.reverse()
    pages = [[item] for item in items] if arrival == "one by one" else [items]
    start = [{"v": None}] if arrival == "after a None" else []
    await frontier.run(DbStore(database_url), start, *pages)
    order = ask(database_url, "SELECT n FROM items WHERE v IS NOT NULL ORDER BY v")
    assert order == list(range(len(items)))
    stored = read_back(database_url, tmp_path)[len(start) :]
    for back, value in zip(stored, (item["v"] for item in items), strict=True):
        assert (float(back) if isinstance(value, float) else back) == value


async def test_queries_compare_with_plain_literals(database_url, frontier):
    items = [{"price": Decimal("9.99"), "at": NOON}, {"price": Decimal("1249.50"), "at": None}]
    await frontier.run(DbStore(database_url), items)
    assert ask(database_url, "SELECT max(price) FROM items") == [1249.5]
    where = "price = 9.99 AND price < 100 AND at = '2024-03-01 12:00:00' AND at > '2024-03-01'"
    assert ask(database_url, f"SELECT count(*) FROM items WHERE {where}") == [1]


async def test_a_models_own_way_to_write_a_field_is_kept(database_url, frontier, tmp_path):
    class Offer(BaseModel, serialize_by_alias=True):
        price: Decimal = Field(serialization_alias="cost")
        day: date

        @computed_field
        def double(self) -> Decimal:
            return self.price * 2

        @field_serializer("day", when_used="json")
        def _day(self, day):
            return f"{day:%d/%m/%Y}"

    await frontier.run(DbStore(database_url), [Offer(price="1.50", day=NOON.date())])
    stored = [read_back(database_url, tmp_path, field) for field in ("cost", "double", "day")]
    assert stored == [[Decimal("1.5")], [Decimal(3)], ["01/03/2024"]]


@pytest.mark.parametrize(
    ("first", "later"),
    [
        (Decimal("1.50"), "007"),
        (Decimal("1.50"), Decimal("NaN")),
        (Decimal("1.50"), Decimal("1E+400")),
        (NOON.date(), "2024"),
        (NOON.date(), "tomorrow"),
        (NOON, NOON.replace(tzinfo=UTC)),
    ],
    ids=str,
)
async def test_an_odd_value_later_changes_neither(database_url, frontier, tmp_path, first, later):
    await frontier.run(DbStore(database_url), [{"v": first}], [{"v": later}])
    parse = {Decimal: Decimal, str: str, date: date.fromisoformat, datetime: datetime.fromisoformat}
    for back, value in zip(read_back(database_url, tmp_path), (first, later), strict=True):
        assert parse[type(value)](str(back)) == value or str(back) == str(value) == "NaN"


@pytest.mark.parametrize("table_is_the_users", [False, True])
async def test_a_date_column_keeps_a_later_time(database_url, frontier, table_is_the_users):
    if table_is_the_users:
        execute(database_url, "CREATE TABLE items (n INTEGER)")
    await frontier.run(DbStore(database_url), [{"v": NOON.date()}], [{"v": NOON}])
    last = ask(database_url, "SELECT max(v) FROM items")[0]
    assert datetime.fromisoformat(str(last)) == NOON


@pytest.mark.slow
async def test_a_date_column_that_a_view_holds_rejects_a_time(postgres_url, frontier):
    await frontier.run(DbStore(postgres_url), [{"v": NOON.date()}])
    execute(postgres_url, "CREATE VIEW days AS SELECT v FROM items")
    await frontier.run(DbStore(postgres_url), [{"v": NOON}])
    [rejected] = read_table(postgres_url, "items_rejected")
    assert json.loads(rejected["item"]) == {"v": "2024-03-01T12:00:00"}


@pytest.mark.slow
async def test_a_type_that_the_user_gave_a_column_stays(postgres_url, frontier):
    await frontier.run(DbStore(postgres_url), [{"v": "2024-03-01"}])
    execute(postgres_url, "ALTER TABLE items ALTER v TYPE date USING v::date")
    await frontier.run(DbStore(postgres_url), [{"v": "2024-03-01"}])
    assert read_table(postgres_url) == [{"v": NOON.date()}] * 2


async def test_text_columns_go_on_as_they_began(database_url, frontier):
    as_text = {"price": "1249.50", "at": "2024-03-01T12:00:00+09:00"}
    typed = {"price": Decimal("1249.50"), "at": NOON.replace(tzinfo=EAST)}
    await frontier.run(DbStore(database_url), [as_text], [typed])
    assert read_table(database_url) == [as_text] * 2


async def test_overwriting_gives_text_columns_their_types(database_url, tmp_path):
    await Frontier(tmp_path).run(DbStore(database_url, key="v"), [{"v": "9.99"}])
    items = [{"v": Decimal("9.99")}, {"v": Decimal("1249.50")}]
    await Frontier(tmp_path).run(DbStore(database_url, key="v", if_exists="overwrite"), items)
    assert ask(database_url, "SELECT max(v) FROM items") == [1249.5]


async def test_a_users_sqlite_columns_get_what_json_has(tmp_path, frontier):
    execute(url := f"sqlite:///{tmp_path}/a.db", "CREATE TABLE items (at TIMESTAMP, price NUMERIC)")
    await frontier.run(DbStore(url), [{"at": NOON, "price": Decimal("1.50")}])
    assert read_table(url) == [{"at": "2024-03-01T12:00:00", "price": 1.5}]


async def test_long_decimal_keys_stay_apart(database_url, frontier, tmp_path):
    keys = [Decimal("1.5"), LONG, Decimal(f"{LONG}1"), LONG, Decimal("1.50")]
    await frontier.run(DbStore(database_url, key="v"), *([{"v": key}] for key in keys))
    assert list(map(Decimal, read_back(database_url, tmp_path))) == keys[:3]


async def test_digits_never_outlive_their_number(tmp_path, frontier):
    url = f"sqlite:///{tmp_path}/items.db"
    items = [{"id": n, "v": LONG, "_exact_v": "mine"} for n in range(3)]
    await frontier.run(DbStore(url, key="id"), items, [{"id": 0, "v": None}])
    execute(url, "UPDATE items SET v = 2.5 WHERE id = 1")
    assert read_back(url, tmp_path) == [None, 2.5, LONG]
    assert ask(url, "SELECT _exact_v FROM items WHERE id = 0") == [None]


@pytest.mark.slow
async def test_an_export_has_the_items_own_values(tmp_path, frontier):
    item = {"price": Decimal("1249.50"), "long": LONG, "at": NOON, "day": NOON.date()}
    await frontier.run(DbStore(tmp_path / "a.db"), [item])
    assert chaser("export", tmp_path / "a.db", "-o", tmp_path / "b.db").status == 0
    assert chaser("export", tmp_path / "b.db", "-o", tmp_path / "c.jsonl").status == 0
    assert read_jsonl(tmp_path / "c.jsonl") == [
        {"price": "1249.50", "long": str(LONG), "at": "2024-03-01T12:00:00", "day": "2024-03-01"}
    ]


@pytest.mark.parametrize("pages", [[[0, 1]], [[0], [1]], [[1], [0]]])
async def test_a_date_among_zoned_times_is_its_midnight_in_utc(
    database_url, frontier, tmp_path, monkeypatch, pages
):
    monkeypatch.setenv("PGTZ", "Asia/Tokyo")
    values = [NOON.date(), NOON.replace(tzinfo=EAST)]
    await frontier.run(DbStore(database_url), *([{"v": values[n]} for n in each] for each in pages))
    day = values[0] if database_url.startswith("sqlite") else datetime(2024, 3, 1, tzinfo=UTC)
    assert set(read_back(database_url, tmp_path)) == {day, values[1]}
