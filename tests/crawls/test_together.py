"""Features in combination, from the command line, with a real `kill -9`."""

import csv
import random
import signal
from collections import Counter
from pathlib import Path

import pytest
from warcio.archiveiterator import ArchiveIterator

from tests.support.cli import chaser, started
from tests.support.machine import wait_until
from tests.support.nginx import nginx
from tests.support.sites import links, read_jsonl

pytestmark = pytest.mark.slow

TEXTS, KILLS = 40, 3
PAGES = {"", *(f"{kind}{n}.html" for kind in ("a", "b") for n in range(TEXTS))}


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Each text is on two pages, far apart in the crawl. The first is behind a redirect."""
    root, rng = tmp_path / "site", random.Random(1)
    root.mkdir()
    for n in range(TEXTS):
        words = " ".join(f"w{rng.randrange(10**6)}" for _ in range(300))
        page = f"<title>{n}</title><p>{words}</p>"
        (root / f"a{n}.html").write_text(page + links(f"/b{n}.html"))
        (root / f"b{n}.html").write_text(f"{page}<p>Again</p>{links('/gone', f'/a{n}.html#lost')}")
    first = links(*(f"/moved/a{n}.html" for n in range(TEXTS)))
    (root / "index.html").write_text(f"<title>home</title>{first}")
    monkeypatch.chdir(tmp_path)
    with nginx(root, config="rewrite ^/moved(/.*)$ $1 redirect;") as server:
        yield server


def killed_and_resumed(server, command, *flags):
    """Kills come between checkpoints, so that each leaves work to be done again."""
    command = [command, server.url, "--state", "state", "--checkpoint-interval", 0.2, *flags]
    for _ in range(KILLS):
        enough = len(server.requests()) + 30
        with started(*command, "--download-delay", 0.03) as process:
            wait_until(lambda n=enough: len(server.requests()) >= n or process.poll(), "requests")
        assert process.returncode == -signal.SIGKILL
    return chaser(*command)


def complaints(result):
    """All but the word of the site's one broken link, which any of the runs may meet."""
    known = "warning: 1 URL failed: HTTP 404 (1)"
    return [line for line in result.err.splitlines() if not line.startswith(known)]


def test_near_duplicates_are_dropped_and_no_text_is_lost(server):
    result = killed_and_resumed(server, "crawl", "--drop-near-duplicates", "-o", "items.jsonl")
    assert (result.status, complaints(result)) == (0, [])
    titles = Counter(item["title"] for item in read_jsonl(Path("items.jsonl")))
    assert titles == Counter(["home", *map(str, range(TEXTS))])


def test_a_folder_of_pages_and_a_warc_hold_each_page_once(server):
    assert killed_and_resumed(server, "crawl", "--pages", "raw", "-o", "all.warc.gz").status == 0
    expected = sorted(
        (f"{server.url}/{page}", Path("site", page or "index.html").read_bytes()) for page in PAGES
    )
    index = read_jsonl(Path("raw/index.jsonl"))
    assert sorted((row["url"], Path("raw", row["file"]).read_bytes()) for row in index) == expected
    assert len(list(Path("raw/pages").glob("*/*"))) == len(PAGES)
    with open("all.warc.gz", "rb") as file:
        archived = [
            (record.rec_headers["WARC-Target-URI"], record.content_stream().read())
            for record in ArchiveIterator(file, check_digests="raise")
            if record.rec_type == "response"
        ]
    assert sorted(archived) == expected


def test_a_link_check_gives_the_report_of_one_that_was_never_killed(server):
    resumed = killed_and_resumed(server, "check", "--no-external", "-o", "broken.csv")
    whole = chaser("check", server.url, "--no-external")
    assert (resumed.status, resumed.out, complaints(resumed)) == (1, whole.out, [])
    with open("broken.csv", newline="") as file:
        reasons = Counter(row["reason"] for row in csv.DictReader(file))
    assert reasons == {"HTTP 404": TEXTS, "missing anchor": TEXTS}


def test_a_cache_that_was_filled_across_kills_replays_the_crawl_with_its_redirects(server):
    cache = ["--cache-dir", "cache", "--cache-mode"]
    assert killed_and_resumed(server, "crawl", *cache, "replay", "-o", "items.jsonl").status == 0
    asked = len(server.requests())
    replayed = chaser("crawl", server.url, *cache, "offline").items
    assert len(server.requests()) == asked
    for items in (read_jsonl(Path("items.jsonl")), replayed):
        assert sorted(item["url"] for item in items) == sorted(f"{server.url}/{p}" for p in PAGES)
