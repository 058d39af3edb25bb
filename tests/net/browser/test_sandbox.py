"""Chromium's sandbox, which root cannot have."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from chaser_trio import BrowserPool, SettingsError
from tests.net.browser.site import BOOKS, crawl, page
from tests.support.cli import COMMAND, environment
from tests.support.machine import program

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="uses /proc")]

NOBODY = 65534


def test_a_user_who_is_not_root_gets_the_sandbox(site, processes):
    """A renderer in the sandbox has a namespace of process ids to itself."""

    def depths(seen):
        found = [Path(f"/proc/{pid}/status").read_text() for pid in processes.of_kind("renderer")]
        ids = [status.partition("NSpid:")[2].partition("\n")[0].split() for status in found]
        ours = Path("/proc/self/status").read_text().partition("NSpid:")[2].partition("\n")[0]
        return page(f"{[all(len(each) > len(ours.split()) for each in ids), bool(ids)]}".lower())

    site.pages["/books.json"] = depths
    # Root acts as nobody in a namespace, where it can still read a Python that is in its home.
    user = [program("unshare"), f"--map-user={os.geteuid() or NOBODY}", f"--map-group={NOBODY}"]
    if subprocess.run([*user, "true"]).returncode:
        pytest.skip("this system allows no user namespaces")
    command = [*user, *COMMAND, "crawl", site.url, "--browser", "--each", "li"]
    result = subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=120)
    assert result.stdout.count('"true"') == 2, result.stderr
    assert "sandbox" not in result.stderr


@pytest.fixture
def refusing(tmp_path, monkeypatch):
    """A Chromium that starts only without its sandbox, for a user who is not root."""
    monkeypatch.setattr(os, "geteuid", lambda: NOBODY)
    path = tmp_path / "chromium"
    path.write_text(
        f'#!/bin/sh\ncase "$*" in *--no-sandbox*) exec {program("chromium")} "$@";; esac'
    )
    path.chmod(0o755)
    return path


@pytest.mark.trio
async def test_where_it_cannot_start_no_page_is_run(site, refusing):
    with pytest.raises(SettingsError, match=r"user namespaces.*--no-browser-sandbox"):
        await crawl(site.request(), browser_path=refusing)
    assert not site.asked("/app.js")


@pytest.mark.trio
@pytest.mark.parametrize(
    "choice", [{"browser_sandbox": False}, {"browser": BrowserPool(sandbox=False)}]
)
async def test_a_user_may_go_without(site, refusing, choice, caplog):
    kept = await crawl(site.request(), browser_path=refusing, **choice)
    assert kept.shown("/") == BOOKS
    assert "sandbox" not in caplog.text


@pytest.mark.trio
async def test_it_is_not_blamed_for_a_chromium_that_never_starts(site, refusing):
    refusing.write_text("#!/bin/sh\nexit 1")
    with pytest.raises(SettingsError, match="browser_path can name another"):
        await crawl(site.request(), browser_path=refusing)


@pytest.mark.trio
async def test_root_is_warned_unless_it_demands_one(site, refusing, caplog, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    kept = await crawl(site.request(), browser_path=refusing)
    assert kept.shown("/") == BOOKS
    assert caplog.text.count("without its sandbox") == 1
    with pytest.raises(SettingsError, match="sandbox=True demands"):
        await crawl(site.request(), browser_path=refusing, browser=BrowserPool(sandbox=True))
