"""`chaser crawl --download` against nginx."""

import time
from pathlib import Path

import pytest

from tests.downloads.site import contents, noise
from tests.support.cli import chaser, on_terminal, started
from tests.support.nginx import nginx
from tests.support.redis import RedisServer
from tests.support.sites import links, read_jsonl

pytestmark = pytest.mark.slow

PDFS = 'a[href$=".pdf"]'


def site_with(papers, *others):
    """A home page, and three pages that each link to all the papers."""
    (root := Path("site")).mkdir()
    for name, content in papers.items():
        (root / name).write_bytes(content)
    (root / "index.html").write_text("<title>Papers</title>" + links("0.html", "1.html", "2.html"))
    for number in range(3):
        (root / f"{number}.html").write_text("<title>Papers</title>" + links(*papers, *others))
    return root


def bytes_in(folder):
    while True:
        try:
            return sum(path.stat().st_size for path in folder.rglob("*"))
        except FileNotFoundError:  # one has just been renamed
            continue


@pytest.mark.parametrize("http2", [False, True])
def test_three_kills_lose_neither_a_file_nor_its_bytes(files, http2):
    sizes = [12 << 20, 300_000, 12 << 20, 2 << 20, 1, 0, 8 << 20]
    papers = {f"{n}.pdf": noise(size, n) for n, size in enumerate(sizes)}
    # A kill loses what is on its way, which is little while the crawl keeps up with the server.
    with nginx(site_with(papers), http2=http2, config="limit_rate 1500k;") as server:
        command = ["crawl", server.url, "--download", PDFS, "--state", "s", "-o", "rows.jsonl"]
        command += ["--ca-file", server.ca_file]
        for share in (0.2, 0.5, 0.8):
            with started(*command) as process:
                while bytes_in(files) < share * sum(sizes):
                    assert process.poll() is None, process.stderr.read()
                    time.sleep(0.01)
            assert all(path.read_bytes() == papers[path.name] for path in files.glob("*.pdf"))
        result = chaser(*command)
        sent = sum(each.size for each in server.requests())
    assert (result.status, result.err) == (0, "")
    assert contents(files) == papers
    assert sum(sizes) < sent < 1.1 * sum(sizes)
    rows = sorted(row["files"] for row in read_jsonl(Path("rows.jsonl")))
    assert rows == [[], *[[f"files/{name}" for name in papers]] * 3]


def test_a_kill_before_the_record_is_committed_does_not_lose_the_file(files):
    papers = {"small.pdf": b"small", "large.pdf": noise(3 << 20)}
    with nginx(site_with(papers), config="limit_rate 2m;") as server:
        command = ["crawl", f"{server.url}/0.html", "--download", PDFS, "--state", "s"]
        with started(*command, "--checkpoint-interval", "60") as process:
            while not (files / "small.pdf").exists():
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.01)
        assert chaser(*command).status == 0
        assert sum(each.size for each in server.requests() if each.path == "/small.pdf") == 5
    assert contents(files) == papers


def test_workers_share_a_folder_and_the_bandwidth(files, tmp_path):
    papers = {f"{n}.pdf": noise(500_000, n) for n in range(4)}
    with nginx(site_with(papers)) as server, RedisServer(tmp_path / "redis") as redis:
        flags = ["--state", redis.url, "--workers", 2, "--max-bytes-per-second", 1_000_000]
        result = chaser("crawl", server.url, "--download", PDFS, *flags)
        asked = [each for each in server.requests() if each.path.endswith(".pdf")]
    assert (result.status, result.err, contents(files), len(asked)) == (0, "", papers, 4)
    assert max(path.stat().st_mtime for path in files.iterdir()) - asked[0].time > 1.5


def test_a_terminal_shows_the_rate_and_then_what_failed():
    with nginx(site_with({"a.pdf": noise(1_500_000)}, "gone.pdf")) as server:
        limit = ["--max-bytes-per-second", "1000000", "-o", "rows.jsonl"]
        with on_terminal("crawl", server.url, "--download", PDFS, *limit) as terminal:
            terminal.expect(r"0 files, [\d.]+ [kM]B at [\d.]+ [kM]B/s")
            assert terminal.wait() == 0
    assert {"  files: 1 (1.5 MB received)", "  failed files: HTTP 404 (1)"} <= set(terminal.lines)
