"""What Windows and macOS need, on Linux made to behave as their manuals say."""

import errno
import fcntl
import os
from pathlib import Path

import pytest

from chaser_trio import CsvStore, JsonlStore, OutputError
from chaser_trio.pipeline.stores.db.database import Database
from chaser_trio.state.sqlite import statefile
from tests.pipeline.driver import read_jsonl
from tests.support.cli import chaser
from tests.support.nginx import nginx

pytestmark = pytest.mark.trio

F_FULLFSYNC = 51


async def test_a_csv_gains_columns_where_open_files_cannot_be_renamed(
    tmp_path, frontier, monkeypatch
):
    replace = os.replace

    def replace_unless_open(*paths):
        if {link.resolve() for link in Path("/proc/self/fd").iterdir()} & set(paths):
            raise PermissionError(errno.EACCES, "the file is in use")
        replace(*paths)

    monkeypatch.setattr(os, "replace", replace_unless_open)
    path = tmp_path / "items.csv"
    await frontier.run(CsvStore(path), [{"a": 1}], [{"b": 2}], [{"a": 3}])
    with path.open(), pytest.raises(OutputError, match="in use"):  # in a spreadsheet
        await frontier.run(CsvStore(path), [{"c": 4}])
    await frontier.run(CsvStore(path))
    assert path.read_bytes() == b"a,b,c\r\n1,,\r\n,2,\r\n3,,\r\n,,4\r\n"


@pytest.fixture
def full_fsync(monkeypatch):
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", F_FULLFSYNC, raising=False)
    return lambda function: monkeypatch.setattr(fcntl, "fcntl", function)


async def test_a_checkpoint_empties_the_drives_cache(tmp_path, frontier, full_fsync):
    synced, path = [], tmp_path / "items.jsonl"
    full_fsync(lambda descriptor, command: synced.append((os.fstat(descriptor), command)))
    await frontier.run(JsonlStore(path), [{"n": 1}])
    file, command = synced[-1]
    assert (file.st_ino, file.st_size, command) == (path.stat().st_ino, 8, F_FULLFSYNC)


async def test_a_file_system_without_it_gets_fsync_and_a_fault_is_not_hidden(
    tmp_path, frontier, full_fsync
):
    def fail(*_):
        raise OSError(code, os.strerror(code))

    full_fsync(fail)
    code, path = errno.ENOTSUP, tmp_path / "items.jsonl"
    await frontier.run(JsonlStore(path), [{"n": 1}])
    assert read_jsonl(path) == [{"n": 1}]
    code = errno.EIO
    with pytest.raises(OutputError, match="Input/output error"):
        await frontier.run(JsonlStore(path), [{"n": 2}])


async def test_sqlite_is_told_to_empty_the_drives_cache(tmp_path):
    with statefile.for_crawling(tmp_path / "state") as state:
        assert state.execute("PRAGMA fullfsync").fetchone() == (1,)
    database = Database(tmp_path / "items.db")
    with database.transaction(engine := database.engine(), "items") as connection:
        assert connection.exec_driver_sql("PRAGMA fullfsync").scalar() == 1
    engine.dispose()


@pytest.mark.slow
async def test_a_commands_report_is_utf_8_in_a_pipe(tmp_path):
    (tmp_path / "index.html").write_text("<meta charset=utf-8><a href=gone>é日</a>", "utf-8")
    with nginx(tmp_path) as site:
        result = chaser("check", site.url, env={"PYTHONIOENCODING": "cp1252"})
    assert "[é日]" in result.out
