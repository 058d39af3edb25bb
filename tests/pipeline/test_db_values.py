"""What goes into a table comes out the same, or is kept among the rejected rows."""

import json
import random

import pytest
from pydantic import BaseModel, PositiveFloat

from chaser_trio import DbStore
from tests.pipeline.driver import Frontier, connected, execute, read_table, write_page

pytestmark = pytest.mark.trio

ODD = 2**53 + 1  # the first integer that a float rounds


def is_same(stored, value):
    return stored == value or stored == json.dumps(value)


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize(
    "values",
    [
        [1, 2**64 - 1],
        [1, -(2**63) - 1, 10**400],
        [0.1 + 0.2, ODD],
        [-ODD, 0.1 + 0.2],
        [1, ODD, 2**63 - 1],
        ["text", 0.1 + 0.2],
        [1, "007", "1e3", str(2**64 - 1)],
        [None, 2**64 - 1],
    ],
    ids=lambda values: repr(values)[:40],
)
async def test_no_value_is_rounded(database_url, frontier, values, together):
    items = [{"v": value, "n": n} for n, value in enumerate(values)]
    await frontier.run(DbStore(database_url), *([items] if together else [[i] for i in items]))
    stored = [row["v"] for row in read_table(database_url)]
    assert all(is_same(*pair) for pair in zip(stored, values, strict=True)), stored


async def test_a_constrained_field_that_starts_empty_keeps_its_type(database_url, frontier):
    class Offer(BaseModel):
        price: PositiveFloat | None

    async with frontier.running(DbStore(database_url)) as store:
        for price in (None, 9.5):
            await store.process(Offer(price=price))
            await frontier.checkpoint(store)
    assert [row["price"] for row in read_table(database_url)] == [None, 9.5]


async def test_keys_of_64_bits_stay_apart(database_url, frontier):
    ids = [1, 2**64 - 1, 2**64 - 2, 1, 2**64 - 1]
    await frontier.run(DbStore(database_url, key="id"), *([{"id": each}] for each in ids))
    assert [int(row["id"]) for row in read_table(database_url)] == ids[:3]


@pytest.mark.parametrize(
    ("sql_type", "value"),
    [("BIGINT", 2**64 - 1), ("DOUBLE PRECISION", ODD), ("REAL", ODD), ("REAL", 10**400)],
    ids=lambda each: str(each)[:20],
)
async def test_a_users_column_that_would_round_rejects_the_row(
    database_url, frontier, sql_type, value
):
    execute(database_url, f"CREATE TABLE items (v {sql_type})")
    await frontier.run(DbStore(database_url), [{"v": value}, {"v": 1024}])
    assert read_table(database_url) == [{"v": 1024}]
    [rejected] = read_table(database_url, "items_rejected")
    assert json.loads(rejected["item"]) == {"v": value}


async def test_a_column_that_a_view_holds_rejects_what_it_would_round(database_url, frontier):
    await frontier.run(DbStore(database_url), [{"v": 0.5}])
    execute(database_url, "CREATE VIEW prices AS SELECT v FROM items")
    await frontier.run(DbStore(database_url), [{"v": ODD}, {"v": 2}])
    assert read_table(database_url) == [{"v": 0.5}, {"v": 2}]
    assert len(read_table(database_url, "items_rejected")) == 1


async def test_workers_write_pages_with_very_long_urls_once(database_url, tmp_path):
    start = random.Random(1).randbytes(4000).hex()  # so that it does not compress
    for worker in "ab":
        frontier = Frontier(tmp_path, worker=worker)
        async with frontier.running(DbStore(database_url)) as store:
            for n in range(2):
                await write_page(store, f"{start}{n}", [{"n": n}])
            await frontier.checkpoint(store)
    assert read_table(database_url) == [{"n": 0}, {"n": 1}]


def database_in(encoding, server_url):
    with connected(server_url) as connection:
        connection.connection.driver_connection.autocommit = True
        name = encoding.lower()
        connection.exec_driver_sql(f"CREATE DATABASE {name} ENCODING {encoding} TEMPLATE template0")
    return f"{server_url.rpartition('/')[0]}/{name}"


@pytest.mark.slow
async def test_a_database_in_sql_ascii_takes_any_text(postgres_server, frontier):
    url, item = database_in("SQL_ASCII", postgres_server), {"text": "é日", "名": ["日"]}
    await frontier.run(DbStore(url), [item])
    assert read_table(f"{url}?client_encoding=utf8") == [item]


@pytest.mark.slow
async def test_a_database_in_latin_1_keeps_aside_what_it_cannot_encode(postgres_server, frontier):
    url = database_in("LATIN1", postgres_server)
    items = [{"é": "é", "名": "name"}, {"é": "日😀"}, {"list": ["日"]}]
    await frontier.run(DbStore(url), items[:1], items[1:])
    [row] = read_table(url)
    assert list(row.values()) == ["é", "name", None]
    assert [json.loads(row["item"]) for row in read_table(url, "items_rejected")] == items[1:]
