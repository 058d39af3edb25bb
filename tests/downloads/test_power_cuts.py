"""The order of syncs, names and commits, which decides what a power cut can leave."""

import json
import os
import stat
from pathlib import Path

import pytest

from chaser_trio import Engine
from chaser_trio.downloads.transfer import HELD_BYTES
from chaser_trio.state.redis.store import RedisStore
from chaser_trio.state.sqlite.tables import Tables
from chaser_trio.testing import FakePage, FakeWeb
from tests.downloads.site import Downloader, contents, download, noise
from tests.support.sites import A

pytestmark = pytest.mark.trio

SIZES = {"empty.bin": 0, "small.bin": 100, "in/folder.bin": 100, "large.bin": HELD_BYTES + 1}
WANTED = [(f"{A}/{name}", name) for name in SIZES]


class Disk:
    """It keeps only what has been synced: the sizes of files, and the names in folders."""

    def __init__(self, monkeypatch, files):
        self.files, self.sizes, self.names = files, {}, {}
        self.recorded, self.folder_syncs = set(), 0
        fsync = os.fsync
        monkeypatch.setattr(os, "fsync", lambda file: (fsync(file), self.synced(file)))
        for name in ("link", "rename", "replace"):
            monkeypatch.setattr(os, name, self.naming(getattr(os, name)))

    def synced(self, descriptor):
        found = os.fstat(descriptor)
        if stat.S_ISDIR(found.st_mode):
            self.names[found.st_ino] = {each.name: each.inode() for each in os.scandir(descriptor)}
            self.folder_syncs += 1
        else:
            self.sizes[found.st_ino] = found.st_size, found.st_mtime_ns

    def check_bytes(self, path):
        found = os.stat(path)
        assert self.sizes.get(found.st_ino) == (found.st_size, found.st_mtime_ns)

    def naming(self, give_name):
        def checked(source, target):
            if str(source).endswith(".part"):
                self.check_bytes(source)
            give_name(source, target)

        return checked

    def check_record(self, value):
        if isinstance(value, str) and "sha256" in value:
            record = json.loads(value)
            self.check_bytes(path := self.files / record["name"])
            for each in (path, *path.parents[:-2]):
                assert (
                    self.names.get(each.parent.stat().st_ino, {})[each.name] == each.stat().st_ino
                )
            self.recorded.add((record["name"], record["sha256"]))


@pytest.fixture
def disk(monkeypatch, files):
    disk, commit, put_record = Disk(monkeypatch, files), Tables.commit, RedisStore.put_record

    def checked_commit(tables, progress):
        commit(tables, progress)
        for (value,) in tables._db.execute("SELECT value FROM records WHERE kind = 'file'"):
            disk.check_record(json.loads(value))

    def checked_put(store, kind, name, value):
        disk.check_record(value)
        put_record(store, kind, name, value)

    monkeypatch.setattr(Tables, "commit", checked_commit)
    monkeypatch.setattr(RedisStore, "put_record", checked_put)
    return disk


def version(seed):
    return {name: noise(size, seed) for name, size in SIZES.items()}


def web_of(served, latency=0):
    return FakeWeb({f"{A}/{name}": FakePage(it, latency=latency) for name, it in served.items()})


@pytest.mark.parametrize("latency", [0, 0.7], ids=["at the end", "on the way"])
async def test_bytes_are_synced_before_the_name_and_the_name_before_the_commit(
    disk, files, latency, autojump_clock
):
    for day in range(2):
        web = web_of(version(day), latency)
        await download(*WANTED, transport=web, frontier_db="state", recrawl=True)
        assert contents(files) == version(day)
    assert len(disk.recorded) == 2 * len(SIZES) - 1


async def test_redis_gets_a_record_only_once_the_name_is_synced(disk, redis, tmp_path):
    web = web_of(version(0))
    await download(*WANTED, transport=web, frontier_db=redis.url, job_name=tmp_path.name)
    assert len(disk.recorded) == len(SIZES)


async def test_the_files_of_one_checkpoint_share_a_sync_of_their_folder(disk, autojump_clock):
    Path("files").mkdir()
    web = FakeWeb(default=lambda visit: visit.url.encode())
    trapper = Downloader(wanted=[f"{A}/{number}" for number in range(10)])
    await Engine(transport=web, frontier_db="state").run(trapper)
    assert (len(disk.recorded), disk.folder_syncs) == (10, 1)
