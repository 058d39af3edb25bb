import json
from contextlib import closing

import anyio
import pytest

from chaser_trio import DbStore, Item, OutputError, SettingsError
from chaser_trio.pipeline.stores.db import database
from chaser_trio.pipeline.stores.db.columns import Row
from chaser_trio.pipeline.stores.db.output import DbOutput
from chaser_trio.pipeline.stores.db.table import Table
from tests.pipeline.driver import Frontier, execute, read_table, write_page
from tests.support.machine import free_port
from tests.support.postgres import PASSWORD

pytestmark = pytest.mark.trio


class Book(Item):
    title: str
    price: float | None = None
    stock: int | None = None
    tags: list[str] = []


async def write_uncommitted(frontier, store, items, page="lost"):
    async with frontier.running(store):
        await write_page(store, page, items)
        await store.checkpoint()


async def test_columns_take_their_types_from_the_model(database_url, frontier):
    books = [Book(title="007")], [Book(title="B", price=1.5, stock=2, tags=["x"])]
    await frontier.run(DbStore(database_url), *books)
    first, second = read_table(database_url)
    assert first["title"] == "007"
    assert (second["price"], second["stock"]) == (1.5, 2)
    assert second["tags"] in (["x"], '["x"]')


async def test_a_column_widens_for_later_values(database_url, frontier):
    store = DbStore(database_url)
    await frontier.run(store, [{"v": 1}], [{"v": 2.5}])
    assert read_table(database_url) == [{"v": 1}, {"v": 2.5}]
    await frontier.run(store, [{"v": "sold out"}], [{"v": [1]}], [{"big": 2**70}])
    rows = read_table(database_url)
    assert [str(row["v"]) for row in rows[:4]] == ["1", "2.5", "sold out", "[1]"]
    assert rows[4]["big"] == str(2**70)


async def test_odd_names_each_keep_one_column_of_their_own(database_url, frontier):
    names = ['a"; DROP TABLE items; --', "100%", "%s", ":a", "?", "", "é" * 40, "é" * 41, "a\nb"]
    names += ["Title", "title", "select", "xmin", "_crawl", "_ROW", "a\0b"]
    item = {name: f"value {number}" for number, name in enumerate(names)}
    await frontier.run(DbStore(database_url), [item])
    await frontier.run(DbStore(database_url), [dict(reversed(item.items()))])
    first, second = read_table(database_url)
    assert first == second
    assert list(first.values()) == list(item.values())
    assert first["100%"] == item["100%"]


async def test_a_nul_becomes_the_replacement_character(database_url, frontier):
    await frontier.run(DbStore(database_url), [{"a": "x\0\0\\u0000\\\0", "b": ["\0"]}])
    [row] = read_table(database_url)
    assert row["a"] == "x\ufffd\ufffd\\u0000\\\ufffd"
    assert row["b"] in (["\ufffd"], '["\ufffd"]')


async def test_a_row_that_a_users_table_refuses_is_kept_aside_once(database_url, frontier):
    execute(database_url, "CREATE TABLE items (n INTEGER NOT NULL CHECK (n < 10))")
    items = [{"n": 1}, {"n": None}, {"n": 10.5}, {"n": "many"}, {"n": 2}]
    await write_uncommitted(frontier, DbStore(database_url), items)
    await frontier.run(DbStore(database_url), items)
    assert read_table(database_url) == [{"n": 1}, {"n": 2}]
    rejected = read_table(database_url, "items_rejected")
    assert [json.loads(row["item"]) for row in rejected] == items[1:4]
    assert "null" in rejected[0]["error"].lower()


@pytest.mark.slow
async def test_an_item_past_the_column_limit_costs_only_itself(database_url, frontier):
    wide = {f"c{n}": n for n in range(1001)}
    await frontier.run(DbStore(database_url), [wide, {"c0": 7}])
    assert [row["c0"] for row in read_table(database_url)] == [7]
    assert [json.loads(row["item"]) for row in read_table(database_url, "items_rejected")] == [wide]


async def test_a_key_updates_the_fields_that_the_item_has(database_url, frontier):
    store = DbStore(database_url, key=["shop", "sku"])
    first = [{"shop": "a", "sku": 1, "price": 1, "note": "x"}, {"shop": "b", "sku": 1, "price": 2}]
    await frontier.run(store, first, [{"shop": "a", "sku": 1, "price": price} for price in (3, 4)])
    assert [(row["price"], row["note"]) for row in read_table(database_url)] == [
        (4, "x"),
        (2, None),
    ]


async def test_an_item_without_its_key_is_an_ordinary_error(database_url, frontier):
    with pytest.raises(ValueError, match="no value for the table's key 'sku'"):
        await frontier.run(DbStore(database_url, key="sku"), [{"sku": None}])


async def test_a_resume_spares_a_committed_row_that_was_updated(database_url, frontier):
    store = DbStore(database_url, key="sku")
    await frontier.run(store, [{"sku": "old"}])
    await write_uncommitted(frontier, store, [{"sku": "old"}, {"sku": "new"}])
    await frontier.run(store)
    assert read_table(database_url) == [{"sku": "old"}]


async def test_a_resume_spares_the_rows_of_other_crawls(database_url, frontier, tmp_path):
    await write_uncommitted(frontier, DbStore(database_url), [{"n": 1}])
    await Frontier(tmp_path, crawl_id="other").run(DbStore(database_url), [{"n": 2}])
    await frontier.run(DbStore(database_url))
    assert read_table(database_url) == [{"n": 2}]


async def test_a_table_dropped_before_a_resume_is_refused(database_url, frontier):
    await frontier.run(DbStore(database_url), [{"n": 1}], clean=False)
    execute(database_url, "DROP TABLE items")
    with pytest.raises(OutputError, match="is gone"):
        await frontier.run(DbStore(database_url))


async def test_rows_of_an_earlier_crawl_are_refused_or_overwritten(database_url, tmp_path):
    await Frontier(tmp_path).run(DbStore(database_url, if_exists="refuse"), [{"n": 1}])
    with pytest.raises(OutputError, match="--append"):
        await Frontier(tmp_path).run(DbStore(database_url, if_exists="refuse"))
    await Frontier(tmp_path).run(DbStore(database_url, if_exists="overwrite"), [{"n": 2}])
    assert read_table(database_url) == [{"n": 2}]


@pytest.mark.parametrize("if_exists", ["refuse", "overwrite"])
async def test_a_worker_that_joins_late_keeps_its_crawls_rows(database_url, tmp_path, if_exists):
    for n in (1, 2):
        store = DbStore(database_url, if_exists=if_exists)
        await write_uncommitted(Frontier(tmp_path, worker=f"w{n}"), store, [{"n": n}], f"page-{n}")
    assert read_table(database_url) == [{"n": 1}, {"n": 2}]


async def test_workers_racing_over_the_same_pages_write_each_once(database_url, tmp_path):
    async def work(worker):
        frontier = Frontier(tmp_path, worker=worker)
        async with frontier.running(DbStore(database_url)) as store:
            for page in range(6):
                for _visit in range(2):
                    await write_page(store, str(page), [{"n": page, f"c{page}": 1}] * 2)
                await frontier.checkpoint(store)

    async with anyio.create_task_group() as tasks:
        for worker in "abc":
            tasks.start_soon(work, worker)
    assert sorted(row["n"] for row in read_table(database_url)) == sorted([*range(6)] * 2)


@pytest.mark.slow
async def test_a_worker_that_froze_in_a_transaction_writes_again(
    postgres_url, tmp_path, monkeypatch
):
    add = Table.add

    def freeze_once(*args):
        monkeypatch.undo()
        # This waits for the frozen worker's lock, so it returns once the server has dropped it.
        other = database.Database(postgres_url)
        engine = other.engine()
        with other.transaction(engine, "items"):
            pass
        engine.dispose()
        return add(*args)

    impatient = database.Database(postgres_url, idle_seconds=1)
    with closing(DbOutput(impatient, "items", (), "items")) as output:
        output.restore(Frontier(tmp_path, worker="a").resume, "append")
        monkeypatch.setattr(Table, "add", freeze_once)
        output.write([Row({"n": 1}, page="page")])
    assert read_table(postgres_url) == [{"n": 1}]


async def test_an_async_sqlite_url_works_and_its_folder_is_made(tmp_path, frontier):
    await frontier.run(DbStore(f"sqlite+aiosqlite:///{tmp_path}/new/a.db"), [{"n": 1}])
    assert read_table(f"sqlite:///{tmp_path}/new/a.db") == [{"n": 1}]


@pytest.mark.slow
@pytest.mark.parametrize("scheme", ["postgres", "postgresql+asyncpg"])
async def test_other_spellings_of_postgresql_work(postgres_url, frontier, scheme):
    url = postgres_url.replace("postgresql", scheme) + "?ssl=disable"
    await frontier.run(DbStore(url), [{"n": 1}])
    assert read_table(postgres_url) == [{"n": 1}]


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:{password}@127.0.0.1:{port}/db",
        "postgresql://me@127.0.0.1:{port}/db?password={password}",
        "postgresql://me:x@{password}@127.0.0.1:{port}/db",
        "postgresql://127.0.0.1:{password}/db",
        "mysql://me:{password}@127.0.0.1/db",
        "me:{password}",
        "sqlite://",
    ],
)
async def test_a_bad_url_gets_one_line_without_the_password(url, frontier):
    with pytest.raises((OutputError, SettingsError)) as raised:
        await frontier.run(DbStore(url.format(password=PASSWORD, port=free_port())))
    assert PASSWORD not in str(raised.value)
    assert "\n" not in str(raised.value)


async def test_a_file_that_is_no_database_is_named(tmp_path, frontier):
    (path := tmp_path / "notes.db").write_text("these are notes, not a database")
    with pytest.raises(OutputError, match=r"notes\.db .*file is not a database"):
        await frontier.run(DbStore(path))
