"""`chaser export`, and exports of whole processes: killed, interrupted, and sent to MinIO."""

import csv
import gzip
import json
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from obstore.store import S3Store

from chaser_trio import OutputError, SettingsError
from chaser_trio.cli.arguments.options import Files
from chaser_trio.cli.commands.export import export
from tests.pipeline.exported import NAMES, column, read_export
from tests.support.cli import chaser, environment, started
from tests.support.machine import wait_until
from tests.support.minio import minio, relayed
from tests.support.redis import RedisServer

ROWS = [{"id": "007", "n": 1, "ok": True, "tags": ["a"]}, {"id": "=1+1", "n": 2, "late": "é\n"}]
FILLED = [dict.fromkeys(ROWS[0] | ROWS[1]) | row for row in ROWS]


def convert(source, *targets, table="items", **flags):
    export(Path(source), table=table, files=Files(output=targets, **flags))


@pytest.fixture
def source():
    text = "\ufeff" + "\r\n\r\n".join(map(json.dumps, ROWS))
    Path("in.jsonl").write_bytes(text.encode())
    return "in.jsonl"


def test_csv_bom_marks_each_csv_and_tsv_and_nothing_else(source):
    convert(source, "a.csv", "a.tsv", "a.csv.gz", "a.jsonl", csv_bom=True)
    convert(source, "a.csv", "a.tsv", csv_bom=True, append=True)
    files = [Path(name).read_bytes() for name in ("a.csv", "a.tsv", "a.csv.gz", "a.jsonl")]
    files[2] = gzip.decompress(files[2])
    assert [file.decode().rfind("\ufeff") for file in files] == [0, 0, 0, -1]
    with pytest.raises(SettingsError, match="--csv-bom needs"):
        convert(source, "b.jsonl", csv_bom=True)


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.csv.gz"])
def test_text_comes_back_from_csv_as_it_was(name):
    rows = [{"'=a": text} for text in ("'=1", "=1", "a;=1,=2", "a\n\ufeffb", "a\n- b\n-c")]
    Path("in.json").write_text(json.dumps(rows))
    convert("in.json", name)
    convert(name, "out.json")
    assert read_export("out.json") == rows


def test_json_lines_csv_and_sqlite_are_converted(source):
    convert(source, "a.parquet", "a.db", "a.csv")
    convert("a.db", "b.parquet")
    convert("a.csv", "c.json")
    assert read_export("a.parquet") == read_export("b.parquet") == FILLED
    assert read_export("c.json") == [
        {"id": "007", "n": "1", "ok": "true", "tags": '["a"]', "late": None},
        {"id": "=1+1", "n": "2", "ok": None, "tags": None, "late": "é\n"},
    ]
    with pytest.raises(OutputError, match="already holds data"):
        convert(source, "a.parquet")
    convert(source, "a.parquet", append=True)
    assert read_export("a.parquet") == FILLED * 2


def test_a_csv_that_a_spreadsheet_saved():
    Path("in.csv").write_bytes(f"\ufeffa;b\r\n1,5;{'x' * 200_000}\r\n\r\n".encode())
    convert("in.csv", "a.json")
    assert read_export("a.json") == [{"a": "1,5", "b": "x" * 200_000}]


def test_reading_a_large_cell_leaves_the_programs_csv_limit_alone():
    Path("in.csv").write_text(f"a\n{'x' * 200_000}\n")
    limit = csv.field_size_limit(1000)
    try:
        convert("in.csv", "a.json")
    finally:
        assert csv.field_size_limit(limit) == 1000


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("in.jsonl", b'{"a": 1}\n{"a"', "line 2 is not a JSON object"),
        ("in.csv", b"a,a\n1,2\n", "same name"),
        ("in.csv", "é,b\n".encode("cp1252"), "not in UTF-8"),
        ("in.db", b"", "no table 'items'"),
        ("in.jsonl.gz", b"plain", "Not a gzipped file"),
        ("in.jsonl", None, "No such file"),
    ],
)
@pytest.mark.parametrize("target", ["out.json", "out.csv"])
def test_a_bad_source_is_named_and_loses_nothing(name, content, cause, target):
    Path(target).write_text("old")
    if content is not None:
        Path(name).write_bytes(content)
    with pytest.raises(OutputError, match=f"cannot read {name}: .*{cause}"):
        convert(name, target, overwrite=True)
    assert Path(target).read_text() == "old"
    assert not list(Path().glob(".*"))


# It kills itself as it is about to do the nth thing to a draft.
CRAWL = """
import os, signal, sys, trio
from chaser_trio import *
from chaser_trio.testing import FakeWeb

left, padding, *targets = int(sys.argv[1]), int(sys.argv[2]), *sys.argv[3:]

def count_down(event, arguments):
    global left
    if event in ("open", "os.rename", "os.remove") and ".draft" in str(arguments[0]):
        left -= 1
        if not left:
            os.kill(os.getpid(), signal.SIGKILL)

def parse(response):
    return {"url": response.url, "padding": os.urandom(padding).hex()}

sys.addaudithook(count_down)
engine = Engine(
    pipeline=[ExportStore(target) for target in targets],
    transport=FakeWeb(default=lambda visit: ""),
    frontier_db="state",
    max_pages=20,
)
seeds = [f"https://a.example/{n:02}" for n in range(60)]
trio.run(engine.run, Trapper(start_urls=seeds, parse=parse))
"""
URLS = [f"https://a.example/{n:02}" for n in range(60)]


def crawl_command(*arguments):
    return [sys.executable, "-c", CRAWL, *map(str, arguments)]


@pytest.mark.slow
def test_a_kill_at_each_step_of_the_conversion():
    for step in (1, 2, 3, 5):
        assert subprocess.run(crawl_command(step, 0, *NAMES)).returncode == -signal.SIGKILL
        for name in filter(lambda name: Path(name).exists(), NAMES):
            assert column(name) in (URLS[:20], URLS[:40], URLS)
    subprocess.run(crawl_command(0, 0, *NAMES), check=True)
    assert [column(name) for name in NAMES] == [URLS] * len(NAMES)
    assert not list(Path().glob(".*"))


@pytest.mark.slow
def test_ctrl_c_leaves_the_rows_so_far(site):
    command = ["crawl", f"{site}/many/", "--allow", "/many/", "--state", "s", "-o", "o.parquet"]
    with started(*command, "--download-delay", 0.05) as process:
        wait_until(lambda: any(path.stat().st_size for path in Path().glob("*.spool")), "a row")
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert 0 < len(column("o.parquet")) < 301
    assert chaser(*command).status == 0
    assert len(set(urls := column("o.parquet"))) == len(urls) == 301


@pytest.mark.slow
def test_each_worker_writes_a_part(site, tmp_path):
    with RedisServer(tmp_path / "redis") as redis:
        options = ["--allow", "/many/", "--state", redis.url, "--workers", 2, "-o", "out/o.parquet"]
        assert chaser("crawl", f"{site}/many/", *options).status == 0
    urls = [url for part in Path("out").iterdir() for url in column(part)]
    assert len(set(urls)) == len(urls) == 301


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    folder = tmp_path_factory.mktemp("minio")
    with minio(folder) as variables:
        yield variables, folder / "data"


def downloaded(variables, key):
    config = {name.lower(): value for name, value in variables.items()}
    options = {"allow_http": config.pop("aws_allow_http")}
    bucket = S3Store("crawls", config=config, client_options=options)
    Path(Path(key).name).write_bytes(bucket.get(key).bytes())
    return Path(key).name


@pytest.mark.slow
def test_an_earlier_crawls_parts_in_a_bucket_are_refused_or_replaced(site, s3, tmp_path):
    variables, data = s3
    with RedisServer(tmp_path / "redis") as redis:

        def crawl(job, *flags):
            options = ["--state", redis.url, "--job-name", job, "-o", "s3://crawls/parts/o.csv"]
            return chaser("crawl", site, *options, *flags, env=variables)

        assert crawl("yesterday").status == 0
        [old] = (data / "crawls/parts").iterdir()
        assert f"{old.name} already holds data" in crawl("today").err
        assert crawl("today", "--overwrite").status == 0
    [new] = (data / "crawls/parts").iterdir()
    assert new != old
    assert len(column(downloaded(variables, f"parts/{new.name}"))) == 3


@pytest.mark.slow
def test_a_crawl_goes_to_a_bucket_or_is_refused_before_it_starts(site, s3):
    variables, data = s3

    def crawl(target, *flags, **changes):
        return chaser("crawl", site, "-o", target, "-o", "-", *flags, env=variables | changes)

    assert crawl("s3://crawls/a b/o.csv").status == 0
    assert not list(Path().iterdir())
    assert [path.name for path in (data / "crawls/a b").iterdir()] == ["o.csv"]
    assert crawl("s3://crawls/a b/o.csv", "--append").status == 0
    assert len(column(downloaded(variables, "a b/o.csv"))) == 6
    for cause, result in {
        "already holds data": crawl("s3://crawls/a b/o.csv"),
        "bucket does not exist": crawl("s3://nothing/o.csv"),
        "signature": crawl("s3://crawls/new.csv", AWS_SECRET_ACCESS_KEY="wrong"),
    }.items():
        assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
        assert cause in result.err


@pytest.mark.slow
def test_keys_need_not_list_the_bucket_but_must_read_it(site, s3):
    variables, data = s3
    command = ["crawl", site, "-o", "s3://crawls/unlisted/o.csv"]
    with relayed(variables, forbid=[404]) as unlisted:
        assert chaser(*command, "--state", "s", env=unlisted).status == 0
        assert chaser(*command, "--state", "s", env=unlisted).status == 0
        assert "already holds data" in chaser(*command, env=unlisted).err
    with relayed(variables, forbid=[200, 404]) as write_only:
        refused = chaser(*command, "--append", env=write_only)
    assert (refused.status, "s3:GetObject" in refused.err) == (2, True)
    assert len(column(downloaded(variables, "unlisted/o.csv"))) == 3
    assert [path.name for path in (data / "crawls/unlisted").iterdir()] == ["o.csv"]


@pytest.mark.slow
@pytest.mark.parametrize("size", [10, 6 << 20])
def test_an_object_that_only_seems_to_be_missing_is_not_replaced(s3, size):
    key, rows = f"hidden-{size}.jsonl", [{"text": "x" * size}]
    command = ["export", "in.json", "-o", f"s3://crawls/{key}"]
    with relayed(s3[0], forbid=[200, 404], only=key) as blind:
        Path("in.json").write_text(json.dumps(rows))
        assert chaser(*command, env=blind).status == 0
        Path("in.json").write_text(json.dumps([{"text": "y" * size}]))
        assert "may not read it" in chaser(*command, env=blind).err
    assert read_export(downloaded(s3[0], key)) == rows


@pytest.mark.slow
def test_an_upload_may_take_over_half_a_minute(s3):
    rows = [{"text": "x" * 1_000_000}]
    Path("in.json").write_text(json.dumps(rows))
    with relayed(s3[0], bits_per_second=8_000_000 / 33) as slow:
        assert chaser("export", "in.json", "-o", "s3://crawls/slow.jsonl", env=slow).status == 0
    assert read_export(downloaded(s3[0], "slow.jsonl")) == rows


@pytest.mark.slow
def test_a_timeout_in_the_environment_holds_for_an_upload(s3):
    Path("in.json").write_text(json.dumps([{"text": "x" * 100_000}]))
    with relayed(s3[0], bits_per_second=400_000) as slow:
        env = slow | {"AWS_TIMEOUT": "1s"}
        result = chaser("export", "in.json", "-o", "s3://crawls/hurried.jsonl", env=env)
    assert (result.status, "cannot write" in result.err) == (2, True)


@pytest.mark.slow
def test_a_kill_during_the_upload(s3):
    variables, data = s3
    command, env = crawl_command(0, 1 << 19, "s3://crawls/big.jsonl"), environment(variables)
    subprocess.run(command, env=env, check=True)
    with subprocess.Popen(command, env=env) as process:
        wait_until(lambda: list(data.glob(".minio.sys/multipart/*/*")), "the upload to begin")
        process.kill()
    assert column(downloaded(variables, "big.jsonl")) in (URLS[:20], URLS[:40])
    subprocess.run(command, env=env, check=True)
    assert column(downloaded(variables, "big.jsonl")) == URLS


@pytest.mark.slow
def test_a_failed_upload_keeps_the_spool_and_says_how_to_finish(site, s3, tmp_path):
    command = ["crawl", f"{site}/many/", "--allow", "/many/", "-o", "s3://crawls/late.parquet"]
    with ExitStack() as stack:
        with minio(tmp_path / "minio") as variables:
            process = stack.enter_context(started(*command, "--download-delay", 0.1, env=variables))
            wait_until(lambda: any(p.stat().st_size for p in Path().glob(".*.spool")), "a row")
        process.send_signal(signal.SIGINT)
        _, err = process.communicate(timeout=60)
    assert process.returncode == 1
    advice = err.partition("to finish, run: chaser ")[2].split()
    assert chaser(*advice, env=s3[0]).status == 0
    assert column(downloaded(s3[0], "late.parquet"))
