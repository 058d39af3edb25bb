"""A crawl that a release was killed in carries on in a later one, and gives each item once."""

import csv
import json
import signal
import sqlite3
from contextlib import closing

import pytest

from chaser_trio.state.sqlite.schema import FORMAT
from tests.api.service import serving
from tests.pipeline.exported import read_export
from tests.promises import archives
from tests.support.cli import chaser
from tests.support.redis import RedisServer
from tests.support.sites import read_jsonl

pytestmark = pytest.mark.slow

PROJECT = archives.HERE / "project"
TITLES = sorted(["bestseller", *(f"book {n}" for n in range(12))])
KILLING = {"KILL_AT": "book 6", "CHASER_CHECKPOINT_INTERVAL": "0.01"}
PARTS = ("-o", "books.jsonl", "-o", "books.json")


def run_books(folder, state, *flags, env=None):
    outputs = ["-o", "books.jsonl", "-o", "books.csv", "-o", "books.db"]
    return chaser(
        "run", PROJECT / "books.py", "--state", state, *outputs, *flags, cwd=folder, env=env
    )


def run_worker(redis, env=None, outputs=("-o", "books.db")):
    flags = ["--state", redis.url, *outputs]
    return chaser("run", PROJECT / "books.py", *flags, cwd=redis.folder, env=env)


def make(folder):
    (alone := folder / "alone").mkdir()
    cache = ["--cache-dir", "cache", "--cache-mode", "replay"]
    assert run_books(alone, "books.state", *cache, env=KILLING).status == -signal.SIGKILL
    with RedisServer(folder / "redis", "--rdbcompression", "no") as redis:
        assert run_worker(redis, KILLING).status == -signal.SIGKILL
        redis.ask("SAVE")
    with serving(folder / "service", env=KILLING, cwd=PROJECT) as service:
        service.start(trapper="books.Books")
        assert service.process.wait(60) == -signal.SIGKILL


def export_books(folder, *flags, env=None):
    flags = ["--state", "books.state", "-o", "books.json", "-o", "books.parquet", *flags]
    return chaser("run", PROJECT / "books.py", *flags, cwd=folder, env=env)


def make_spools(folder):
    for name in ("killed", "stopped"):
        (folder / name).mkdir()
    assert export_books(folder / "killed", env=KILLING).status == -signal.SIGKILL
    assert export_books(folder / "stopped", "--max-pages", 4, env=KILLING).status == 0


def make_parts(folder):
    with RedisServer(folder, "--rdbcompression", "no") as redis:
        assert run_worker(redis, KILLING, PARTS).status == -signal.SIGKILL
        redis.ask("SAVE")


@pytest.fixture(params=archives.named("killed"))
def killed(request, tmp_path):
    return archives.unpack(request.param, tmp_path)


def table_of(database):
    with closing(sqlite3.connect(database)) as db:
        db.row_factory = sqlite3.Row
        return db.execute("SELECT * FROM items").fetchall()


def assert_carried_on(rows):
    """Neither lost, nor doubled, nor begun again."""
    assert sorted(row["title"] for row in rows) == TITLES
    runs = {row["title"]: row["run"] for row in rows}
    assert (runs["bestseller"], runs["book 2"], runs["book 6"]) == ("first", "first", "second")


def test_a_state_file_with_its_log_its_cache_and_its_outputs(killed, request):
    folder = killed / "alone"
    assert (folder / "books.state-wal").stat().st_size
    result = run_books(folder, "books.state", "--cache-dir", "cache", "--cache-mode", "replay")
    assert result.status == 0
    notices = [] if request.node.callspec.id == f"killed-{FORMAT}" else [True]
    assert ["migrating the state" in line for line in result.err.splitlines()] == notices
    assert_carried_on(read_jsonl(folder / "books.jsonl"))
    assert_carried_on(table_of(folder / "books.db"))
    with (folder / "books.csv").open(encoding="utf-8-sig", newline="") as file:
        assert_carried_on(list(csv.DictReader(file)))


def test_a_redis_state_whose_worker_died(killed):
    with RedisServer(killed / "redis") as redis:
        result = run_worker(redis)
    assert result.status == 0, result.err
    assert_carried_on(table_of(killed / "redis/books.db"))


def test_the_parts_of_a_format_2_worker_stay_and_its_spool_is_exported(tmp_path):
    """That release committed no positions, so a row may be there twice."""
    with RedisServer(archives.unpack("parts-2", tmp_path)) as redis:
        result = run_worker(redis, outputs=[*PARTS, "--overwrite"])
    assert result.status == 0, result.err
    for pattern, read in {"books.*.jsonl": read_jsonl, "books.*.json": read_export}.items():
        rows = [row for part in tmp_path.glob(pattern) for row in read(part)]
        assert sorted({row["title"] for row in rows}) == TITLES
        assert {row["run"] for row in rows} == {"first", "second"}
    assert not list(tmp_path.glob(".*.spool"))


@pytest.mark.parametrize("name", [name for name in archives.named("parts") if name != "parts-2"])
def test_a_dead_workers_parts_are_cut_back_to_their_positions(name, tmp_path):
    [part] = archives.unpack(name, tmp_path).glob("books.*.jsonl")
    with part.open("a") as file:
        file.write('{"title": "written after the last checkpoint"}\n')
    with RedisServer(tmp_path) as redis:
        result = run_worker(redis, outputs=PARTS)
    assert result.status == 0, result.err
    for pattern, read in {"books.*.jsonl": read_jsonl, "books.*.json": read_export}.items():
        assert_carried_on([row for part in tmp_path.glob(pattern) for row in read(part)])


@pytest.mark.parametrize("end", ["killed", "stopped"])
@pytest.mark.parametrize("name", archives.named("spools"))
def test_the_spools_of_exports(name, end, tmp_path):
    folder = archives.unpack(name, tmp_path) / end
    assert len(list(folder.glob("*.spool"))) == 2
    result = export_books(folder)
    assert result.status == 0, result.err
    for export in ("books.json", "books.parquet"):
        assert_carried_on(read_export(folder / export))


def test_a_service_folder_with_a_running_job(killed):
    with serving(killed / "service", cwd=PROJECT) as service:
        [job] = service.get("/crawls").json()
        service.until(job["id"], "finished")
        assert_carried_on(service.items(job["id"]))
    assert json.loads((killed / "service/service.json").read_text()) == {"format": 3}
