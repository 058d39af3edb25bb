"""The daily command, on a small shop behind nginx."""

import csv
import os
import re
import time
from itertools import count
from pathlib import Path

import pytest

from tests.support.cli import chaser, started
from tests.support.nginx import nginx
from tests.support.sites import read_jsonl

pytestmark = pytest.mark.slow

FIELDS = ("--each", "article", "--field", "sku=h1", "--field", "price=.price")
DAILY = (*FIELDS, "--state", "shop.state", "--recrawl", "--changes", "sku")
RULES = """
default_type text/html;
location = /shelves { return 301 /shelf/1; }
if (-f $request_filename.broken) { return 500; }
"""
TITLES = ["The Quiet Harbour", "The Last Harbour", *(f"Book {n}" for n in range(3, 13))]


def book(title, price):
    return f"<article><h1>{title}</h1><p class=price>{price}</p></article>"


def shelf(number):
    books = "".join(f"<a href=/book/{n}></a>" for n in range(number * 4 - 3, number * 4 + 1))
    return books + (f"<a href=/shelf/{number + 1}></a>" if number < 3 else "")


@pytest.fixture
def shop(tmp_path, monkeypatch):
    root, seconds = tmp_path / "site", count(1_700_000_000)
    monkeypatch.chdir(tmp_path)

    def write(path, text):
        file = root / (path.strip("/") or "index.html")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        os.utime(file, (0, next(seconds)))  # nginx makes its validators of whole seconds

    write("/", "<a href=/shelves></a><a href=/book/sold-out></a><a href=/staff/></a>")
    for number in (1, 2, 3):
        write(f"/shelf/{number}", shelf(number))
    for number, title in enumerate(TITLES, 1):
        write(f"/book/{number}", book(title, f"{6 + number * 0.75:.2f}"))
    with nginx(root, config=RULES) as server:
        yield server.url, write, root


def test_the_daily_command_gives_exactly_the_edits(shop, tmp_path):
    url, write, root = shop
    command = ("crawl", url, *DAILY, "--max-retries", 0, "-o", "changes-{pass}.csv")
    assert "pass 1: 12 new, 0 changed" in chaser(*command).err
    write("/book/1", book("The Quiet Harbour", "5.00"))
    (root / "book/2").unlink()
    write("/book/3.broken", "")
    write("/book/13", book("The New Arrival", "9.00"))
    write("/shelf/3", shelf(3) + "<a href=/book/13>")
    second = chaser(*command)
    counts = "1 new, 1 changed, 1 gone, 9 unchanged, 1 kept because of failures"
    assert (second.status, second.err.splitlines()[-1]) == (0, f"pass 2: {counts}")
    with open("changes-2.csv") as file:
        assert list(csv.reader(file)) == [
            ["url", "sku", "price", "_change", "_previous"],
            [f"{url}/book/13", "The New Arrival", "9.00", "new", ""],
            [f"{url}/book/1", "The Quiet Harbour", "5.00", "changed", '{"price":"6.75"}'],
            [f"{url}/book/2", "The Last Harbour", "7.50", "gone", ""],
        ]
    status = chaser("status", "--state", "shop.state").out
    assert re.search(rf"2  [\d-]+  15 pages, 4 failed; {counts}\n +1 .* 12 new", status)
    why = chaser("why", f"{url}/book/3", "--state", "shop.state").out
    assert re.match(r"in pass 2, .*\n.*\n  failed: HTTP 500", why)


def test_a_suspect_pass_exits_1_until_it_is_mended(shop):
    url, write, _ = shop
    write("/", "".join(book(n, 1) for n in range(30)))
    chaser("crawl", url, *DAILY)
    write("/", "".join(book(n, n or 1).replace("price", "cost") for n in range(1, 30)))
    suspect = chaser("crawl", url, *DAILY)
    assert (suspect.status, suspect.out) == (1, "")
    assert f"price is empty in 29 of the 29 items that had it, as at {url}/" in suspect.err
    mended = chaser("crawl", url, *DAILY, "--field", "price=.cost")
    assert "pass 3: 0 new, 28 changed, 1 gone, 1 unchanged" in mended.err


def test_a_key_of_two_fields_tells_apart_what_one_does_not(shop):
    url, write, _ = shop
    write("/", book("Mug", 5) + book("Mug", 9))
    assert re.search("share a key.*key=.?sku", chaser("crawl", url, *DAILY).err)
    both = chaser("crawl", url, *DAILY, "--changes", "price")
    assert (both.out, "share a key" in both.err) == ("", False)


def test_a_page_with_two_urls_is_reported_under_its_canonical_one(shop):
    url, write, _ = shop
    write("/", "<p>See <a href=/copy>this</a> and <a href=/start>that</a>.")
    for path in ("/copy", "/start"):
        write(path, "<link rel=canonical href=/start><h1>Oak</h1><p>Casks.")
    daily = ("--markdown", "--state", "s", "--recrawl", "--changes", "url", "--processes", 2)
    assert "1 item left out, as copies" in chaser("crawl", url, *daily, "-o", "rows.jsonl").err
    assert [row["url"] for row in read_jsonl(Path("rows.jsonl"))] == [f"{url}/", f"{url}/start"]


def test_a_misspelt_key_is_refused_at_once(shop):
    refused = chaser("crawl", shop[0], *FIELDS, "--state", "s", "--changes", "skus")
    assert "no field 'skus'; did you mean 'sku'?" in refused.err


def test_kills_while_the_changes_are_written(shop, tmp_path):
    url, write, _ = shop
    write("/", "".join(book(n, 1) for n in range(8000)))
    command = ("crawl", url, *DAILY, "--checkpoint-interval", 0.001, "-o", "{pass}.jsonl")
    output = tmp_path / "1.jsonl"
    for size in (1, 200_000):
        with started(*command) as process:
            while process.poll() is None and not (output.exists() and output.stat().st_size > size):
                time.sleep(0.001)
    assert chaser(*command).status == 0
    assert sorted(int(row["sku"]) for row in read_jsonl(output)) == list(range(8000))
