"""Sessions, downloads, passes, processes, the browser and the cache together, through `kill -9`."""

import signal
from hashlib import sha256
from pathlib import Path

import pytest

from tests.net.browser.conftest import processes  # noqa: F401
from tests.support.cli import chaser, started
from tests.support.machine import program, wait_until
from tests.support.sites import read_jsonl
from tests.together.site import BRANDS, NO_PHOTO, photo_of, prices_on, serving

pytestmark = pytest.mark.slow

TRAPPERS = Path(__file__).with_name("trapper.py")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command_for(shop, trapper, *flags):
    url = f"{shop.url}/{'open' if trapper == 'Open' else 'club'}/"
    return ["run", f"{TRAPPERS}:{trapper}", "-a", f"start_urls={url}", *flags]


def killed_and_resumed(shop, command, *, kill_after):
    """Kill a run after each of these counts of requests. The runs take turns at the backends."""
    command = [*command, "--state", "state", "--checkpoint-interval", 0.1]
    for turn, count in enumerate(kill_after):
        enough, backend = len(shop.asked) + count, ("asyncio", "trio")[turn % 2]
        with started(*command, "--backend", backend, "--download-delay", 0.02) as process:
            wait_until(lambda n=enough: len(shop.asked) >= n or process.poll(), "requests")
        assert process.returncode == -signal.SIGKILL
    result = chaser(*command)
    assert result.status == 0, result.err
    return result


def by_title(rows):
    return sorted(rows, key=lambda row: row["title"])


def products_on(day):
    return by_title(
        {"title": f"product {n}", "price": price, "brand": f"brand {n % BRANDS}"}
        for n, price in prices_on(day).items()
    )


def with_files(row, day):
    n = int(row["title"].split()[1])
    photo = "HTTP 404" if n == NO_PHOTO else sha256(photo_of(n, day)).hexdigest()
    return row | {"photo": photo, "logo": sha256(b"logo %d" % (n % BRANDS)).hexdigest()}


def contents(*folders):
    return {path.name: path.read_bytes() for folder in folders for path in folder.iterdir()}


def test_downloads_behind_a_login_that_keeps_expiring(tmp_path):
    with serving(tmp_path / "site", session_length=12, http2=True) as shop:
        command = command_for(shop, "Club", "--ca-file", shop.server.ca_file, "-o", "rows.jsonl")
        killed_and_resumed(shop, command, kill_after=[40, 15, 10])
    rows = by_title(read_jsonl(Path("rows.jsonl")))
    assert rows == [with_files(row, 0) for row in products_on(0)]
    assert contents(Path("files")) == contents(shop.root / "photo", shop.root / "logo")
    assert shop.logins > 4


def test_passes_in_two_processes_with_pages_that_need_rendering(tmp_path, processes):  # noqa: F811
    flags = ["--recrawl", "--changes", "title", "-o", "changes-{pass}.jsonl", "--processes", 2]
    flags += ["--render", "auto", "--browser-path", program("chromium")]
    with serving(tmp_path / "site", shells=True) as shop:
        command = command_for(shop, "Open", *flags)
        assert chaser(*command, "--state", "state").status == 0
        shop.set_day(1)
        result = killed_and_resumed(shop, command, kill_after=[50])
    new = {"_change": "new", "_previous": None}
    first, second = (by_title(read_jsonl(Path(f"changes-{n}.jsonl"))) for n in (1, 2))
    assert first == [with_files(row, 0) | new for row in products_on(0)]
    assert [(row["title"], row["_change"], *(row["_previous"] or ())) for row in second] == [
        ("product 0", "gone"),
        ("product 18", "new"),
        ("product 7", "changed", "price"),
        ("product 8", "changed", "photo"),
    ]
    assert "pass 2: 1 new, 2 changed, 1 gone, 15 unchanged, 0 kept" in result.err
    assert contents(Path("files")).items() >= contents(shop.root / "photo").items()
    processes.wait_until_gone()


@pytest.mark.parametrize("mode", ["http", "replay"])
def test_fetches_behind_a_login_are_replayed_offline(tmp_path, mode):
    with serving(tmp_path / "site", session_length=12) as shop:
        command = command_for(shop, "ClubWithoutFiles", "--cache-dir", "cache", "--cache-mode")
        killed_and_resumed(shop, [*command, mode, "-o", "rows.jsonl"], kill_after=[30])
        asked = len(shop.asked)
        offline = chaser(*command, "offline")
        assert (offline.status, offline.err, len(shop.asked)) == (0, "", asked)
    assert by_title(offline.items) == by_title(read_jsonl(Path("rows.jsonl"))) == products_on(0)
