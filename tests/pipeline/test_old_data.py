"""Old data gives way only to new data, and a user's edit to nothing."""

import os
import re
from pathlib import Path

import pytest

from chaser_trio import ExportStore, OutputError, PageStore
from chaser_trio.pipeline.stores.outputs import store_for
from chaser_trio.testing import FakePage
from tests.pipeline.driver import Frontier, write_page
from tests.pipeline.exported import column
from tests.pipeline.test_moved import ALL, SITE, begin, contents, home, run, urls  # noqa: F401
from tests.support.sites import A, Walker, crawl, star

pytestmark = pytest.mark.trio

APPENDED = ["out/o.jsonl", "out/o.csv", "out/o.warc", "out/pages"]
EXPORTED = ["out/o.tsv", "out/o.parquet"]
NAMES = APPENDED + EXPORTED

states = pytest.mark.parametrize("state", [None, "a/s"])


def stores(names=NAMES, if_exists="overwrite"):
    return [(PageStore if "pages" in n else store_for)(n, if_exists=if_exists) for n in names]


def urls_in(names=NAMES):
    return [column(name) if name in EXPORTED else urls(name) for name in names]


@pytest.fixture
async def yesterday(home):  # noqa: F811
    await crawl(SITE, pipeline=stores())
    return contents("out")


@states
async def test_a_run_that_is_refused_changes_no_output(yesterday, state):
    os.mkdir("folder.jsonl")
    with pytest.raises(OutputError, match=r"folder\.jsonl"):
        await crawl(
            SITE, pipeline=stores([*NAMES, "out/new.csv", "folder.jsonl"]), frontier_db=state
        )
    assert contents("out") == yesterday


@states
@pytest.mark.parametrize("status", [503, 401])
async def test_a_run_that_fails_without_a_row_changes_no_output(yesterday, state, status, caplog):
    down = {f"{A}/": FakePage(status=status)}
    await crawl(down, pipeline=stores(), frontier_db=state, max_retries=0)
    assert contents("out") == yesterday
    assert caplog.text.count("keeps its old data") == len(NAMES)

    await crawl(star(2), pipeline=stores(), frontier_db=state, retry_failed=True)
    assert urls_in() == [sorted(star(2))] * len(NAMES)


async def test_old_data_that_was_spared_is_not_taken_for_the_crawls_own(yesterday):
    down = {f"{A}/": FakePage(status=503)}
    await crawl(down, pipeline=stores(), frontier_db="a/s", max_retries=0)
    for name in NAMES:
        with pytest.raises(OutputError, match="holds data"):
            await crawl(SITE, pipeline=stores([name], "refuse"), frontier_db="a/s")
    assert contents("out") == yesterday


@states
async def test_a_run_that_succeeds_without_a_row_empties_its_outputs(yesterday, state):
    await crawl(SITE, Walker(parse=lambda page: []), pipeline=stores(), frontier_db=state)
    assert Path("out/o.jsonl").read_bytes() == Path("out/o.csv").read_bytes() == b""
    assert urls_in(EXPORTED) == [[], []]


@pytest.mark.parametrize("crash_at", [1, 2, 3])
async def test_an_overwrite_that_is_cut_off_is_completed_by_the_resume(yesterday, crash_at):
    with pytest.raises(OutputError, match="crash"):
        await run("a/s", *NAMES, if_exists="overwrite", crash_at=crash_at)
    await run("a/s", *NAMES, if_exists="overwrite")
    assert urls_in() == [ALL] * len(NAMES)


@pytest.mark.parametrize("name", [*NAMES[:2], *EXPORTED])
async def test_a_pass_that_goes_elsewhere_does_not_cost_the_history(name):
    for output in (name, "other.jsonl", "another.tsv", name):
        await run("a/s", output, if_exists="overwrite", recrawl=True)
    assert urls_in([name]) == [sorted(ALL * 2)]


@pytest.mark.parametrize("name", ["out/o.jsonl", "out/o.tsv"])
async def test_a_history_that_is_renamed_between_passes_is_still_the_crawls_own(name):
    await run("a/s", first := name.replace("o.", "first."), recrawl=True)
    os.rename(first, name)
    await run("a/s", name, if_exists="overwrite", recrawl=True)
    assert urls_in([name]) == [sorted(ALL * 2)]


async def killed_with_rows_waiting(frontier):
    """The target has a first run's rows, and the spool a second's too."""
    padding = [{"url": "x" * 1000}] * 70  # so that an edit between them is far from both ends
    await frontier.run(ExportStore("a/o.tsv"), [*padding, {"url": "first"}, *padding])
    store = ExportStore("a/o.tsv")
    await store.restore(frontier.resume)
    await write_page(store, "later", [{"url": "second"}])
    await frontier.checkpoint(store)
    store._release()


@pytest.mark.parametrize("if_exists", ["refuse", "append", "overwrite"])
@pytest.mark.parametrize("edit", ["FIRST", "the first"])
async def test_an_export_that_is_edited_after_a_kill_is_refused(edit, if_exists):
    frontier, target = Frontier(Path("a")), Path("a/o.tsv")
    await killed_with_rows_waiting(frontier)
    target.write_bytes(edited := target.read_bytes().replace(b"first", edit.encode()))
    for _ in range(2):
        with pytest.raises(OutputError, match=re.escape("o.tsv has changed")):
            await frontier.run(store_for("a/o.tsv", if_exists=if_exists))
    assert target.read_bytes() == edited

    target.rename("a/mine.tsv")
    await frontier.run(store_for("a/o.tsv", if_exists=if_exists))
    assert column(target)[:2] == ["first", "second"]


async def test_an_export_that_is_edited_after_an_error_is_not_written_over():
    await begin("crashed", "a/s", "a/o.tsv")
    with open("a/o.tsv", "a") as file:
        file.write("mine\n")
    with pytest.raises(OutputError, match="has changed"):
        await run("a/s", "a/o.tsv")
    assert "mine" in column("a/o.tsv")


async def test_an_export_that_is_edited_during_a_run_is_not_written_over():
    await begin("stopped", "a/s", "a/o.tsv")

    def edit(item):
        Path("a/o.tsv").write_text("url\nmine\n")
        return item

    with pytest.raises(OutputError, match="changed during the crawl"):
        await crawl(SITE, pipeline=[edit, ExportStore("a/o.tsv")], frontier_db="a/s")
    assert column("a/o.tsv") == ["mine"]
