import csv
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from tests.cli.conftest import LEFT_OUT
from tests.support.cli import chaser, started
from tests.support.machine import free_port
from tests.support.nginx import nginx, python_manual

slow = pytest.mark.slow


def test_a_piped_crawl_prints_a_row_for_each_page_and_nothing_else(site):
    result = chaser("crawl", site)
    assert (result.status, result.err) == (0, LEFT_OUT)
    assert result.items[:2] == [
        {"url": f"{site}/", "status": 200, "title": "Home", "depth": 0},
        {"url": f"{site}/a.html", "status": 200, "title": "A", "depth": 1},
    ]
    assert len(result.items) == 3
    assert not {"\x1b", "\x9b"} & set(result.out)


@slow
@pytest.mark.parametrize("backend", ["trio", "asyncio"])
def test_the_python_manual_comes_whole_and_each_page_once(backend):
    with nginx(python_manual(), http2=backend == "trio") as server:
        flags = ["--backend", backend, "--ca-file", server.ca_file]
        result = chaser("crawl", f"{server.url}/index.html", *flags)
        requests = server.requests()
    assert result.status == 0
    assert all(line.startswith("warning: 1 URL failed") for line in result.err.splitlines())
    assert len({item["url"] for item in result.items}) == len(result.items)
    is_known_edition = "python3.11" in str(python_manual())
    assert len(result.items) == 526 if is_known_edition else len(result.items) > 450
    assert set(Counter(each.path for each in requests).values()) == {1}
    assert {each.protocol for each in requests} == {"HTTP/2.0" if backend == "trio" else "HTTP/1.1"}


@slow
def test_fields_replace_the_columns_and_a_stale_one_is_pointed_out(site):
    fields = ["--field", "name=h3", "--field", "tags[]=i", "--field", "price=.price"]
    result = chaser("crawl", f"{site}/b.html", "--each", "li", *fields)
    assert result.items == [
        {"url": f"{site}/b.html", "name": "One", "tags": ["x", "y"], "price": None},
        {"url": f"{site}/b.html", "name": "Two", "tags": [], "price": None},
    ]
    assert "'price' is empty in every item" in result.err


@slow
def test_a_flag_beats_the_environment_and_an_absent_flag_does_not(site):
    env = {"CHASER_USER_AGENT": "variable", "CHASER_COOKIES": '{"a": "variable"}'}
    result = chaser("crawl", f"{site}/echo", "-H", "X-Key: a: b", "--cookie", "a=1; b=2", env=env)
    assert result.items[0]["title"] == "variable|a: b|a=1; b=2"


@slow
def test_a_crawl_resumes_into_its_outputs_and_then_says_that_it_has_finished(site):
    command = ["crawl", site, "--state", "s", "-o", "p.csv", "-o", "p.jsonl", "--pages", "raw"]
    assert chaser(*command, "--max-pages", 1).status == 0
    assert chaser(*command).status == 0
    again = chaser(*command)
    assert again.status == 0
    assert "already finished" in again.err
    with open("p.csv", encoding="utf-8-sig", newline="") as file:
        assert [row["depth"] for row in csv.DictReader(file)] == ["0", "1", "2"]
    assert Path("p.jsonl").read_bytes().count(b"\n") == 3
    assert len(list(Path("raw").rglob("*.html"))) == 3


@slow
def test_a_run_that_was_left_only_failures_has_not_failed(site):
    chaser("crawl", site, "--state", "s")
    result = chaser("crawl", site, "--state", "s", "--retry-failed", "-v")
    assert result.status == 0
    assert f"failed at {site}/gone (reason=HTTP 404)" in result.err


@slow
def test_an_output_that_exists_is_kept_unless_the_user_decides(site):
    output = Path("out.jsonl")
    output.write_text('{"mine": 1}\n')
    refused = chaser("crawl", site, "-o", output)
    assert (refused.status, output.read_text()) == (2, '{"mine": 1}\n')
    assert "--overwrite" in refused.err
    for flag, lines in (("--append", 4), ("--overwrite", 3)):
        chaser("crawl", site, "-o", output, flag)
        assert output.read_bytes().count(b"\n") == lines


@slow
def test_a_closed_pipe_ends_the_crawl_quietly(site):
    with started("crawl", f"{site}/many/") as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(60), process.stderr.read()) == (0, "")


@slow
def test_seeds_from_a_pipe_are_crawled_before_it_ends(site):
    with started("crawl", "--seeds", "-", "--max-depth", 0, stdin=subprocess.PIPE) as process:
        print(f"{site}/a.html", file=process.stdin, flush=True)
        assert '"title":"A"' in process.stdout.readline()
        process.terminate()
        assert (process.wait(60), process.stderr.read()) == (130, "")


@slow
def test_a_crawl_that_fetches_nothing_says_why_and_shows_no_password(site):
    dead = chaser("crawl", f"http://me:secret@127.0.0.1:{free_port()}/", "--max-retries", 0)
    assert dead.status == 1
    assert "Connection refused" in dead.err
    assert "secret" not in dead.err
    closed = chaser("crawl", f"{site}/private")
    assert closed.status == 1
    assert "robots.txt" in closed.err


def test_a_selector_that_matches_nothing_gets_a_warning(site):
    result = chaser("crawl", site, "--each", ".nowhere")
    assert (result.status, result.err) == (0, LEFT_OUT + "warning: no item came from 3 pages\n")


def test_an_allow_that_lets_no_link_through_gets_a_warning(site):
    assert "left out 3 links; is --allow right?" in chaser("crawl", site, "--allow", "/typo/").err
    assert not chaser("crawl", f"{site}/a.html", "--allow", "b.html").err


@pytest.mark.parametrize("processes", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_with_cookies_no_harmful_link_is_followed_or_downloaded(tmp_path, processes):
    (root := tmp_path / "site").mkdir()
    (root / "a.pdf").write_text("%PDF")
    (root / "index.html").write_text(
        '<a class=f href="a.pdf">A</a> <a class=f href="a.pdf?action=delete">B</a>'
        '<a href=next.html data-confirm="Sure?">C</a>'
    )
    flags = ["--cookie", "id=1", "--download", "a.f", "--state", "s", "--processes", processes]
    with nginx(root) as server:
        [row] = chaser("crawl", server.url, *flags).items
        assert sorted(each.path for each in server.requests()) == ["/", "/a.pdf", "/robots.txt"]
    assert row["files"] == ["files/a.pdf", None]
    assert "would change something" in chaser("why", "--state", "s", f"{server.url}/next.html").out


def test_the_run_that_finishes_a_crawl_tells_of_the_failures_before_it(site, tmp_path):
    command = ["crawl", f"{site}/none.html", site, "--state", tmp_path / "state"]
    command += ["--concurrency", "1"]
    assert "HTTP 404" in chaser(*command, "--max-pages", "2").err
    assert "warning: 2 URLs failed: HTTP 404 (2); " in chaser(*command).err
