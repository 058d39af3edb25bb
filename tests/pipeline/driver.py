"""Drives a store as the pipeline actor does, and reads back what each kind of store wrote."""

import csv
import json
from contextlib import asynccontextmanager, contextmanager

import attrs
import sqlalchemy as sa
from fastwarc.warc import ArchiveIterator, WarcRecordType

from chaser_trio import Response, Resume


class Frontier:
    """Stands for the crawl's state: it remembers what was committed."""

    def __init__(self, folder, **resume):
        defaults = {"crawl_id": "crawl", "durable": True, "state_path": folder / "state.db"}
        self.resume = Resume(**defaults | resume)

    def commit(self, state, *, closed=False):
        stored = json.loads(json.dumps(state))
        self.resume = attrs.evolve(self.resume, state=stored, closed=closed)

    async def checkpoint(self, store, *, closed=False):
        self.commit(await store.checkpoint(), closed=closed)
        await store.committed()

    @asynccontextmanager
    async def running(self, store):
        """A run that ends with no last checkpoint, as after an error."""
        try:
            await store.restore(self.resume)
            await store.open()
            await self.checkpoint(store)
            yield store
        finally:
            await store.close()

    async def run(self, store, *pages, clean=True):
        """Write pages, each a list of items, with a checkpoint after each."""
        async with self.running(store):
            for number, items in enumerate(pages):
                await write_page(store, f"page-{number}", items)
                await self.checkpoint(store)
            await self.checkpoint(store, closed=clean)
            if clean:
                await store._end_run(succeeded=True)


async def write_page(store, key, items):
    response = Response(
        url=f"https://books.example/{key}",
        body=json.dumps(items).encode() if store.wants_responses else b"",
    )
    await store.begin_page(key, response if store.wants_responses else None)
    for item in items:
        assert await store.process(item) is item


def read_jsonl(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def read_csv(path, delimiter=","):
    with path.open(newline="", encoding="utf-8-sig") as file:
        header, *rows = filter(None, csv.reader(file, delimiter=delimiter, strict=True))
    return [dict(zip(header, row, strict=True)) for row in rows]


def read_pages(folder):
    files = [folder / entry["file"] for entry in read_jsonl(folder / "index.jsonl")]
    assert sorted(files) == sorted(folder.glob("pages/*/*"))
    return [item for file in files for item in json.loads(file.read_bytes())]


def read_warc(path):
    with path.open("rb") as file:
        records = ArchiveIterator(file, record_types=WarcRecordType.response)
        return [item for record in records for item in json.loads(record.reader.read())]


@contextmanager
def connected(url):
    engine = sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    try:
        with engine.begin() as connection:
            yield connection
    finally:
        engine.dispose()


def execute(url, *statements):
    with connected(url) as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)


def read_table(url, table="items"):
    """The rows of a table, less the store's own columns."""
    own = ("_row", "_crawl", "_checkpoint", "_page")
    with connected(url) as connection:
        rows = connection.exec_driver_sql(f"SELECT * FROM {table} ORDER BY 1").mappings().all()
    return [{name: value for name, value in row.items() if name not in own} for row in rows]
