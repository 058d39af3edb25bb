"""A state file that is read-only, on a full disk, behind a link, or moved without its log."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.cli import COMMAND, chaser, environment, started
from tests.support.machine import program, wait_until

pytestmark = pytest.mark.slow


def crawl(site, folder, *flags):
    return "crawl", f"{site}/many/", "--state", f"{folder}/s", "-o", f"{folder}/o.jsonl", *flags


def lines(folder):
    path = Path(folder, "o.jsonl")
    return path.read_text().splitlines() if path.exists() else []


def kill_later(site, folder):
    before = len(lines(folder))
    with started(*crawl(site, folder, "--download-delay", 0.1, "--checkpoint-interval", 0.1)):
        wait_until(lambda: len(lines(folder)) > before + 5, "more rows")


def unprivileged(*arguments):
    """Run the command without root's right to write anywhere."""
    drop = [program("setpriv"), "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    command = [*drop, *COMMAND, *arguments]
    return subprocess.run(command, env=environment(), capture_output=True, text=True)


@pytest.mark.parametrize("left", ["nothing", "log and index", "log"])
def test_status_and_why_read_a_state_in_a_read_only_folder(site, left):
    folder = Path("100% read?only #1")
    if left == "nothing":
        chaser(*crawl(site, folder, "--max-pages", 3))
    else:
        kill_later(site, folder)
    if left == "log":
        (folder / "s-shm").unlink()
    expected = chaser("status", "--state", shutil.copytree(folder, "copy") + "/s").out
    for path in (*folder.iterdir(), folder):
        path.chmod(0o500)
    status = unprivileged("status", "--state", folder / "s")
    assert (status.stderr, status.stdout) == ("", expected)
    assert "done" in unprivileged("why", f"{site}/many/", "--state", folder / "s").stdout
    assert "is read-only" in unprivileged(*crawl(site, folder)).stderr
    folder.chmod(0o700)


@pytest.fixture
def small_disk():
    Path("disk").mkdir()
    mount = [program("mount"), "-t", "tmpfs", "-o", "size=1m", "tmpfs", "disk"]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("this user cannot mount a tmpfs")
    yield Path("disk")
    subprocess.run([program("umount"), "disk"], check=True)


def test_a_full_disk_is_named_and_its_state_can_still_be_read(site, small_disk):
    command = "crawl", f"{site}/many/", "--state", small_disk / "s", "-o", "o.jsonl"
    chaser(*command, "--max-pages", 3)
    with pytest.raises(OSError, match="No space"):
        (small_disk / "filler").write_bytes(bytes(1 << 20))
    assert chaser(*command).err == "error: cannot use disk/s: its disk is full\n"
    assert chaser("status", "--state", small_disk / "s").out.split()[2:4] == ["done", "3"]
    (small_disk / "filler").unlink()
    assert (chaser(*command).status, len(lines("."))) == (0, 301)


def test_a_killed_crawl_carries_on_when_its_state_is_moved_without_its_log(site):
    chaser(*crawl(site, "a", "--max-pages", 3))
    kill_later(site, "a")
    Path("b").mkdir()
    for name in ("s", "o.jsonl"):
        shutil.move(f"a/{name}", "b")
    result = chaser(*crawl(site, "b"))
    assert (result.status, result.err) == (0, "")
    assert len({json.loads(line)["url"] for line in lines("b")}) == len(lines("b")) == 301


def test_a_state_is_locked_by_whichever_link_it_is_reached(site):
    with started(*crawl(site, "a", "--download-delay", 1)):
        wait_until(lambda: lines("a"), "a row")
        Path("link").symlink_to("a/s")
        assert "in use" in chaser("crawl", f"{site}/many/", "--state", "link").err


def test_a_finished_link_check_moves_and_never_loses_its_report(site):
    def check(folder):
        flags = "--state", f"{folder}/s", "-o", f"{folder}/o.jsonl", "--overwrite"
        return chaser("check", site, *flags)

    check("a")
    report = lines("a")
    shutil.move("a", "b")
    check("b")
    assert lines("b") == report != []
    Path("b/s-links").unlink()
    assert "s-links is missing" in check("b").err
    assert lines("b") == report
