"""Parser processes as a user meets them: in commands and scripts, and under signals."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from chaser_trio import Stats, diagnosis
from tests.actors.processes.running import is_running
from tests.net.browser.shop import FIELDS, stock_shop
from tests.net.browser.site import serving
from tests.support.cli import chaser, environment, on_terminal, started
from tests.support.machine import program, wait_until
from tests.support.nginx import nginx
from tests.support.sites import links, read_jsonl

slow = pytest.mark.slow

PAGES = 40
TRAPPER = """
import functools, os, pathlib, time
from chaser_trio import CrawlTrapper, Engine, Item

class Page(Item):
    url: str

@functools.cache
def shout(text):
    return text.upper()

class Site(CrawlTrapper):
    start_urls = [{url!r}]

    @functools.cached_property
    def pid(self):
        return os.getpid()

    def parse_item(self, response):
        pathlib.Path(f"{{self.pid}}.pid").touch()
        {work}
        yield Page(url=shout(response.url))
"""
SCRIPT = """
def main():
    import trio
    items = trio.run(Engine(processes=2).run, Site())
    print(len({item.url for item in items}), {type(item) is Page for item in items})
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    root = tmp_path_factory.mktemp("site")
    (root / "index.html").write_text(links(*(f"{n}.html" for n in range(1, PAGES))))
    for n in range(1, PAGES):
        (root / f"{n}.html").write_text(f"<main><h1>Page {n}</h1><p>Its <b>text</b>.</main>")
    with nginx(root) as server:
        yield f"{server.url}/"


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, url, work="", rest=""):
    Path(name).write_text(TRAPPER.format(url=url, work=work) + rest)
    return name


def parsers():
    return [int(file.stem) for file in Path().glob("*.pid")]


@slow
def test_crawl_gives_the_same_rows_and_warnings(site):
    command = ["crawl", "--seeds", "-", "--content", "main", "--drop", "nav"]
    one, two = (chaser(*command, "--processes", count, input=site) for count in (1, 2))
    assert sorted(two.out.splitlines()) == sorted(one.out.splitlines())
    assert (two.status, len(two.items), two.err) == (0, PAGES, one.err)
    assert f"'main' matched nothing on 1 of {PAGES} pages" in two.err


@slow
def test_a_projects_processes_suit_the_link_check_and_the_shell(site):
    Path("pyproject.toml").write_text("[tool.chaser]\nprocesses = 2")
    assert chaser("check", site).status == 0
    assert "Page 1" in chaser("shell", f"{site}1.html", input="print(response.text)\n").out


@slow
def test_pages_are_rendered_where_needed():
    program("chromium")
    with serving() as shop:
        expected = stock_shop(shop, static=4, routes=2)
        result = chaser("crawl", shop.url, "--render", "auto", *FIELDS, "--processes", 2)
    assert sorted(result.items, key=str) == sorted(expected, key=str)


@slow
def test_run_shows_an_error_once_with_only_the_users_frames(site):
    os.mkdir("mine")  # the name of the file hides a module that a parser process needs
    write("mine/random.py", site, work="1 / len(response.links)")
    one, two = (
        chaser("run", "mine/random.py", "--processes", count, "--concurrency", 1)
        for count in (1, 2)
    )
    assert (two.status, two.out) == (1, one.out)
    without_column_marks = [line for line in one.err.splitlines() if line.strip(" ~^")]
    assert two.err.splitlines()[1:-2] == without_column_marks[1:-2]
    assert two.err.count("1 / len(response.links)") == 1
    assert f"raised {PAGES - 2} more times" in two.err


@slow
@pytest.mark.parametrize("start", ["main()", "if __name__ == '__main__': main()"])
def test_a_script_needs_no_main_guard(site, start):
    command = [sys.executable, write("script.py", site, rest=SCRIPT + start)]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=120)
    assert (done.stdout, done.stderr) == (f"{PAGES} {{True}}\n", "")
    assert len(parsers()) == 2


@slow
def test_a_module_that_crawls_as_it_is_imported_does_not_multiply(site):
    result = chaser("run", write("eager.py", site, rest=SCRIPT + "main()"))
    assert result.status and "importing it starts a crawl" in result.err


@slow
def test_ctrl_c_finishes_the_pages_in_progress_and_a_second_run_does_the_rest(site):
    command = [
        "run",
        write("s.py", site, "time.sleep(0.05)"),
        "-o",
        "out.jsonl",
        "--state",
        "state",
    ]
    with on_terminal(*command, "--processes", 2, "--download-delay", 0.1) as terminal:
        wait_until(parsers, "a first page")
        terminal.type("\x03")
        assert terminal.wait() == 130
    assert "Traceback" not in terminal.raw and "died" not in terminal.raw
    assert 0 < len(read_jsonl(Path("out.jsonl"))) < PAGES
    assert chaser(*command).status == 0
    urls = [row["url"] for row in read_jsonl(Path("out.jsonl"))]
    assert len(urls) == len(set(urls)) == PAGES


@slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can end one that keeps the GIL")
def test_no_process_outlives_a_kill_even_inside_a_call_that_keeps_the_gil(site):
    write("s.py", site, "response.links or (open(f'{self.pid}.busy', 'w'), 9**9**9**9)")
    with started("run", "s.py", "--processes", 2) as process:
        wait_until(lambda: len(list(Path().glob("*.busy"))) == 2, "both to be busy")
        process.kill()
        try:
            wait_until(lambda: not any(map(is_running, parsers())), "both to end")
        finally:
            for pid in filter(is_running, parsers()):
                os.kill(pid, signal.SIGKILL)


@slow
@pytest.mark.skipif(os.cpu_count() == 1, reason="there is no idle core")
def test_the_summary_suggests_processes(site):
    with on_terminal("run", write("s.py", site, "time.sleep(0.1)"), "-o", "o.jsonl") as terminal:
        assert terminal.wait() == 0
    assert "--processes" in terminal.lines[-1]


@pytest.mark.parametrize(
    ("elapsed", "in_callbacks", "processes", "cores", "suggested"),
    [
        (10, 9, 1, 2, "--processes 2"),
        (10, 18, 2, 16, "--processes 8"),
        (10, 2, 1, 8, None),
        (10, 9, 2, 8, None),
        (10, 9, 1, 1, None),
        (10, 19, 2, 2, None),
        (1, 1, 1, 8, None),
    ],
)
def test_processes_are_suggested_only_if_they_would_help(
    elapsed, in_callbacks, processes, cores, suggested
):
    stats = Stats(elapsed=elapsed, callback_seconds=in_callbacks)
    line = diagnosis.idle_cores(stats, processes=processes, cores=cores)
    assert suggested in line if suggested else line is None
