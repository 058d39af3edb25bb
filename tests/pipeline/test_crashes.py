"""Each store, cut off at each step of a crawl and inside each, holds each item exactly once."""

import itertools
import os
import random
import shutil

import pytest

from chaser_trio import CsvStore, DbStore, JsonlStore, PageStore, WarcStore
from tests.pipeline import driver
from tests.pipeline.driver import Frontier, write_page

pytestmark = pytest.mark.trio

# Later pages bring new columns, and the last one does so just before the last checkpoint.
PAGES = [[{"n": 2 * p + i, f"extra{p // 2}": 'a,"b"\nc'} for i in range(2)] for p in range(5)]
FILES = {
    "items.jsonl": (JsonlStore, driver.read_jsonl),
    "items.csv": (CsvStore, driver.read_csv),
    "pages": (PageStore, driver.read_pages),
    "pages.warc.gz": (WarcStore, driver.read_warc),
}


class Killed(BaseException):
    pass


class Machine:
    """Dies at a chosen step, counting system calls as steps, and knows what has reached disk."""

    def __init__(self, monkeypatch):
        self.steps_left = -1
        self.synced = {}
        self._write = os.write
        monkeypatch.setattr(os, "write", self.write)
        monkeypatch.setattr(os, "fsync", self.fsync)
        for name in ("replace", "ftruncate", "unlink"):
            monkeypatch.setattr(os, name, self.interruptible(getattr(os, name)))

    def step(self):
        self.steps_left -= 1
        if self.steps_left == -1:
            raise Killed

    def interruptible(self, function):
        def call(*args, **options):
            self.step()
            function(*args, **options)
            self.step()

        return call

    def write(self, descriptor, data):
        if self.steps_left == 0:
            self._write(descriptor, data[: len(data) // 2])
        self.step()
        return self._write(descriptor, data)

    def fsync(self, descriptor):
        self.step()
        file = os.fstat(descriptor)
        self.synced[file.st_ino] = file.st_size

    def cut_power(self, folder, chance):
        for path in filter(os.path.isfile, folder.rglob("*")):
            file = path.stat()
            safe = min(self.synced.get(file.st_ino, 0), file.st_size)
            os.truncate(path, chance.randint(safe, file.st_size))


class Crawl:
    def __init__(self, folder, machine):
        self.frontier = Frontier(folder)
        self.machine = machine
        self.done = 0

    async def attempt(self, store, steps):
        """Carry on from the last commit. Returns whether the crawl reached its end."""
        self.machine.steps_left = steps
        store.buffer_bytes = 50
        try:
            await self._run(store)
        except Killed:
            return False
        finally:
            self.machine.steps_left = -1
            await store.close()  # on a durable crawl this only lets go, as dying does
        return True

    async def _run(self, store):
        await store.restore(self.frontier.resume)
        await store.open()
        if self.done < len(PAGES):
            await self._commit(store, await store.checkpoint(), self.done)
        waiting = None  # a checkpoint whose commit comes only after the next page
        for number in range(self.done, len(PAGES)):
            await write_page(store, f"page-{number}", PAGES[number])
            self.machine.step()
            if waiting:
                waiting = await self._commit(store, *waiting)
            elif number + 1 < len(PAGES):
                waiting = await store.checkpoint(), number + 1
        await self._commit(store, await store.checkpoint(), len(PAGES), closed=True)

    async def _commit(self, store, state, done, *, closed=False):
        self.machine.step()
        self.frontier.commit(state, closed=closed)
        self.done = done
        self.machine.step()
        await store.committed()


@pytest.fixture
def machine(monkeypatch, autojump_clock):
    return Machine(monkeypatch)


def assert_each_item_once(rows):
    filled = [
        {name: str(value) for name, value in row.items() if value not in ("", None)} for row in rows
    ]
    assert filled == [
        {name: str(value) for name, value in item.items()} for page in PAGES for item in page
    ]


@pytest.mark.parametrize("name", FILES)
async def test_a_file_survives_a_power_cut_at_any_step_and_another_on_resume(
    name, tmp_path, machine
):
    make, read = FILES[name]
    chance = random.Random(3)
    folder = tmp_path / "crawl"
    for step in itertools.count():
        crawl = Crawl(folder, machine)
        machine.synced.clear()
        finished = await crawl.attempt(make(folder / name), step)
        machine.cut_power(folder, chance)
        await crawl.attempt(make(folder / name), chance.randrange(12))
        machine.cut_power(folder, chance)
        assert await crawl.attempt(make(folder / name), -1)
        assert_each_item_once(read(folder / name))
        assert {path.name for path in folder.iterdir() if path.suffix != ".cut"} == {name}
        shutil.rmtree(folder)
        if finished:
            break
    assert step > 20


@pytest.mark.parametrize("key", [None, "n"])
async def test_a_table_survives_a_kill_at_any_step_and_another_on_resume(
    key, database_url, tmp_path, machine
):
    chance = random.Random(3)
    for step in itertools.count():
        table = f"items{step}"
        store = DbStore(database_url, table=table, key=key)
        crawl = Crawl(tmp_path, machine)
        finished = await crawl.attempt(store, step)
        await crawl.attempt(store, chance.randrange(8))
        assert await crawl.attempt(store, -1)
        assert_each_item_once(driver.read_table(database_url, table))
        if finished:
            break
    assert step > 10
