"""A page with two URLs is reported under one, in whatever order they arrive."""

import pytest

from chaser_trio import Changes
from chaser_trio.no_code.extraction import Extraction
from chaser_trio.no_code.markdown_rows import MarkdownRows
from chaser_trio.no_code.row_class import WHERE_FOUND
from chaser_trio.no_code.trapper import no_code_trapper
from tests.no_code.test_extraction import product
from tests.passes.shop import BROKEN, page
from tests.support.sites import A

pytestmark = pytest.mark.trio

ORDERS = [("start", "copy"), ("copy", "start")]


def oak(use="Wine"):
    head = "<link rel=canonical href=/start><title>Oak</title>"
    return f"{head}<h1>Oak</h1><p><a href=#use>Casks</a><h2 id=use>Use</h2><p>{use}."


def site(*paths, use="Wine"):
    return {"": "<title>Home</title><p>Trees." + page(*paths)} | dict.fromkeys(paths, oak(use))


@pytest.fixture(params=["url", "title", "id"])
def rows(request, days):
    """Runs a pass. Its rows of the page's last section, each as its change and its path."""
    key = request.param

    async def run(edits=(), copies=True, **options):
        markdown = MarkdownRows(content=["body"], sections=key != "url")
        flags = {"drop_copies": copies, "marks_copies": copies}
        trapper = no_code_trapper([f"{A}/"], markdown=markdown, **flags)
        pipeline = [Changes(key, ignore=WHERE_FOUND)]
        found = await days.run(edits, trapper=trapper, pipeline=pipeline, concurrency=1, **options)
        run.all = [row for row in found if row["title"] != "Home"]
        paths = [(row, row["url"].removeprefix(f"{A}/").partition("#")[0]) for row in run.all]
        return sorted(f"{row['_change']} {at}" for row, at in paths if "## Use" in row["markdown"])

    return run


@pytest.mark.parametrize("order", ORDERS)
async def test_the_order_of_arrival_makes_no_difference(rows, days, order):
    assert await rows(site(*order)) == ["new start"]
    assert sum("Casks" in row["markdown"] for row in rows.all) == 1
    assert "left out, as copies" in str(days.engine.stats)
    await rows(site(*reversed(order)))
    assert rows.all == []
    assert await rows(site(*order, use="Beer")) == ["changed start"]


async def test_the_url_that_was_reported_stays_when_a_better_one_appears(rows):
    assert await rows(site("copy")) == ["new copy"]
    await rows(site("start", "copy", "a"))
    assert rows.all == []


@pytest.mark.parametrize("answer", [BROKEN, ""])
@pytest.mark.parametrize("was_linked", [True, False])
async def test_a_copy_is_not_new_while_its_original_is_unread(rows, answer, was_linked):
    await rows(site("start", *["copy"] * was_linked))
    await rows(site("start", "copy") | {"start": answer})
    assert rows.all == []
    await rows(site("start", "copy", use="Beer") | {"start": BROKEN})
    assert rows.all == []
    assert await rows(site("start", "copy", use="Beer")) == ["changed start"]


@pytest.mark.parametrize("rows", ["url", "id"], indirect=True)
async def test_a_copy_takes_over_from_an_original_that_is_gone(rows):
    await rows(site("start", "copy"))
    assert await rows({"start": None}) == ["gone start", "new copy"]
    assert await rows(site("start", "copy")) == []


async def test_a_copy_that_differs_is_new_once_the_next_pass_agrees(rows):
    await rows(site("start", "copy"))
    for edits in ({"copy": oak("Beer")}, {"copy": oak()}, {"copy": oak("Beer")}):
        await rows(edits)
        assert rows.all == []
    assert await rows() == ["new copy"]


@pytest.mark.parametrize("rows", ["url", "id"], indirect=True)
async def test_urls_that_were_both_reported_are_both_kept_true(rows):
    assert await rows(site("start", "copy"), copies=False) == ["new copy", "new start"]
    assert await rows() == []
    assert await rows(site("start", "copy", use="Beer")) == ["changed copy", "changed start"]


async def test_a_retry_of_the_other_url_adds_no_row(rows):
    assert await rows(site("start", "copy") | {"start": BROKEN}) == ["new copy"]
    await rows({"start": oak()}, recrawl=False, retry_failed=True)
    assert rows.all == []


@pytest.mark.parametrize("limit", [{"max_pages": 2}, {"max_items": 2}, {"max_items": 4}])
async def test_a_pass_in_two_runs_gives_the_same(rows, limit):
    assert await rows(site("copy", "start"), **limit) + await rows() == ["new start"]
    await rows()
    assert rows.all == []


@pytest.mark.parametrize("key", ["url", "name"])
async def test_a_product_with_several_urls_gives_no_row_when_their_order_changes(days, key):
    canonical = "<link rel=canonical href=/cask>"
    pages = {
        "cask": product("Cask", more=canonical),
        "cask?big": product("Cask", "£9.00", more=canonical),
        "a/cask": product("Cask"),
        "bung": product("Bung"),
        "a/bung": product("Bung"),
    }

    async def run(paths):
        trapper = no_code_trapper([f"{A}/"], extraction=Extraction("products"), marks_copies=True)
        site, pipeline = pages | {"": page(*paths)}, [Changes(key)]
        rows = await days.run(site, trapper=trapper, pipeline=pipeline, concurrency=1)
        return [(row["url"], row["price"]) for row in rows]

    assert await run(reversed(pages)) == [(f"{A}/bung", 5), (f"{A}/cask", 5)]
    assert await run(pages) == await run(reversed(pages)) == []
