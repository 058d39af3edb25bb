"""What a crawl that nobody watches needs: logs for machines, and an end to failures."""

import json
from pathlib import Path

import pytest

from tests.support.cli import chaser, on_terminal, started

pytestmark = pytest.mark.slow

TRAPPER = """
from dataclasses import dataclass
from chaser_trio import Stop, Trapper

@dataclass
class Page:
    title: str

class Pages(Trapper):
    depth_limit = 1

    def parse(self, response):
        yield response.follow("a.html", self.page, cb_kwargs={"first": Page("Home")})
        raise ValueError("two\\nlines \\x1b[31m")

    def page(self, response, first):
        self.logger.warning("at %s", "A")
        yield first
        raise Stop("enough")
"""


@pytest.mark.parametrize("processes", [1, 2])
def test_each_line_of_a_json_log_is_an_event(site, processes):
    Path("pages.py").write_text(TRAPPER)
    flags = ["-a", f"start_urls={site}", "--log-format", "json", "--processes", processes]
    result = chaser("run", "pages.py", *flags)
    events = {event["event"]: event for event in map(json.loads, result.err.splitlines())}
    assert result.items == [{"title": "Home"}]
    assert all(event.keys() >= {"time", "level"} for event in events.values())
    assert events["an attribute is ignored"]["name"] == "Pages.depth_limit"
    assert events["callback error"]["url"] == f"{site}/"
    assert "ValueError" in "".join(events["callback error"]["traceback"])
    assert events["at A"]["level"] == "warning"
    assert events["the trapper stopped the crawl"]["reason"] == "enough"
    assert events["summary"]["finish_reason"] == "stopped"


def test_max_failures_is_an_error_and_json_stays_json_on_a_terminal(site):
    flags = ["--max-failures", 1, "--log-format", "json", "-o", "a.jsonl"]
    with on_terminal("crawl", site, *flags) as terminal:
        assert terminal.wait() == 1
    last = [json.loads(line) for line in terminal.lines][-1]
    assert (last["level"], last["event"]) == ("error", "stopped at max_failures, with 1 failed URL")


def test_the_service_logs_in_json():
    with started("serve", "--port", 0, "--log-format", "json") as process:
        event = json.loads(process.stderr.readline())
    assert event["level"] == "info" and event["event"].startswith("Serving on http://127.0.0.1:")
