import json
import re
import time
from pathlib import Path

import pytest

from chaser_trio import Stats
from chaser_trio.cli.display.progress import progress_line
from chaser_trio.cli.display.terminal import printable
from tests.support.cli import chaser, on_terminal
from tests.support.machine import wait_until

slow = pytest.mark.slow
BACKENDS = pytest.mark.parametrize("backend", ["trio", "asyncio"])
CTRL_C = "\x03"


def test_text_from_the_web_cannot_command_the_terminal():
    hostile = "a\x1b]0;x\x07\r\x9b\u202e é redis://:secret@host/0"
    assert printable(hostile) == r"a\x1b]0;x\x07\r\x9b\u202e é redis://***@host/0"


def test_a_line_that_is_cut_says_so():
    assert printable("a" * 2000) == "a" * 2000
    assert printable("a" * 2001) == "a" * 2000 + "..."


def test_only_a_long_wait_is_shown():
    assert progress_line(Stats(next_request_in=30)).endswith("waiting 30 s")
    assert "waiting" not in progress_line(Stats(next_request_in=0.5))


@slow
def test_progress_leaves_items_whole_and_gives_way_to_a_summary(site):
    with on_terminal("crawl", site, "--download-delay", 0.3) as terminal:
        assert terminal.wait() == 0
    assert re.search(r"1 page, 1 item, [\d.]+/s, \d pending, 0 errors", terminal.raw)
    *items, headline, failed, skipped, _, failure = terminal.lines
    assert [json.loads(item)["title"][:1] for item in items] == ["H", "A", "B"]
    assert "[bold]" in items[2]
    assert "\x1b[31m" not in terminal.raw
    assert headline.startswith("finished: 3 pages, 3 items")
    assert (failed, skipped) == ("  failed: HTTP 404 (1)", "  skipped: robots.txt (1)")
    assert failure.split()[0] == f"{site}/gone"


@slow
def test_quiet_says_nothing(site):
    with on_terminal("crawl", site, "-q", "-o", "out.csv") as terminal:
        assert (terminal.wait(), terminal.raw) == (0, "")


@slow
@BACKENDS
def test_the_first_ctrl_c_ends_in_good_order_and_the_crawl_resumes(site, backend):
    command = ["crawl", f"{site}/many/", "--state", "s", "-o", "out.jsonl", "--backend", backend]
    with on_terminal(*command, "--download-delay", 0.1) as terminal:
        terminal.expect(r"[1-9] pages")
        assert "pending" in chaser("status", "--state", "s").out
        terminal.type(CTRL_C)
        assert terminal.wait() == 130
    assert terminal.lines[-1] == "To carry on, run the same command again."
    assert chaser(*command).status == 0
    urls = [json.loads(line)["url"] for line in Path("out.jsonl").read_text().splitlines()]
    assert len(urls) == len(set(urls)) == 301


@slow
@pytest.mark.parametrize(
    ("backend", "stall"),
    [
        ("trio", "await anyio.sleep(600)"),
        ("asyncio", "await anyio.sleep(600)"),
        ("trio", "time.sleep(600)"),
    ],
)
def test_the_second_ctrl_c_stops_a_callback_that_would_not_end(site, backend, stall):
    Path("stuck.py").write_text(
        "import anyio, time, chaser_trio\n"
        "class Stuck(chaser_trio.Trapper):\n"
        f"    start_urls = ['{site}']\n"
        f"    async def parse(self, response): open('begun', 'w').close(); {stall}\n"
    )
    with on_terminal("run", "stuck.py", "--backend", backend) as terminal:
        wait_until(Path("begun").exists, "the callback")
        terminal.type(CTRL_C)
        terminal.expect(r"(?s)\^C.*pending.*pending")
        assert terminal.process.poll() is None
        terminal.type(CTRL_C)
        assert terminal.wait() == 130
    assert "Traceback" not in terminal.raw


@slow
@pytest.mark.parametrize("backend", ["trio", "asyncio"])
def test_the_second_ctrl_c_stops_a_regular_expression(site, backend):
    Path("stuck.py").write_text(
        "import re, chaser_trio\n"
        "class Stuck(chaser_trio.Trapper):\n"
        f"    start_urls = ['{site}']\n"
        "    def parse(self, page): open('begun', 'w').close(); re.match('(a+)+b', 'a' * 99)\n"
    )
    with on_terminal("run", "stuck.py", "--backend", backend) as terminal:
        wait_until(Path("begun").exists, "the callback")
        for _ in range(2):
            time.sleep(1)  # two signals that come together count as one
            terminal.type(CTRL_C)
        assert terminal.wait(30) == 130
