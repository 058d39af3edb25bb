"""Users' code that keeps the event loop from turning, and pages that end a crawl early."""

from pathlib import Path

import pytest

from tests.support.cli import chaser
from tests.support.nginx import nginx

pytestmark = pytest.mark.slow

TRAPPER = """
import re, sys, time
from chaser_trio import Trapper

class Stuck(Trapper):
    def parse(self, response):
        {}
"""


@pytest.mark.parametrize(
    "body",
    ["time.sleep(999)", "re.match('(a+)+$', 'a' * 99 + '!')"],
)
def test_max_seconds_ends_a_callback_that_never_gives_way(body, site):
    Path("stuck.py").write_text(TRAPPER.format(body))
    result = chaser("run", "stuck.py", "-a", f"start_urls={site}/", "--max-seconds", 2, timeout=60)
    assert "ended at max_seconds" in result.err
    assert f"{site}/" in result.err
    assert result.status == 0


def test_sys_exit_does_not_look_like_success(site):
    Path("stuck.py").write_text(TRAPPER.format("sys.exit()"))
    result = chaser("run", "stuck.py", "-a", f"start_urls={site}/")
    assert (result.status, "SystemExit" in result.err) == (1, True)


def test_a_robots_tag_that_ends_the_crawl_is_named_with_its_setting(tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/index.html").write_text("<meta name=robots content=NONE><a href=next>on</a>")
    with nginx(tmp_path / "site") as server:
        crawled = chaser("crawl", server.url, "--state", "state")
        explained = chaser("why", f"{server.url}/next", "--state", "state")
    assert "1 URL skipped: nofollow (1)" in crawled.err
    assert "--no-obey-robots" in crawled.err
    assert "skipped: nofollow" in explained.out
