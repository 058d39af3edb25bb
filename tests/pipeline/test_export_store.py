"""An export holds each row once, however its crawl is stopped, resumed or moved."""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import openpyxl
import pytest

from chaser_trio import ExportStore, MissingExtra, OutputError
from chaser_trio.pipeline.stores import export
from chaser_trio.testing import FakeWeb
from tests.pipeline.driver import Frontier, write_page
from tests.pipeline.exported import NAMES, column, read_export
from tests.pipeline.test_moved import ALL, SITE, begin, endings, home, run  # noqa: F401
from tests.support.sites import crawl

pytestmark = pytest.mark.trio


def inside(folder, names=NAMES):
    return [f"{folder}/{name}" for name in names]


async def test_without_a_state_only_the_targets_are_left():
    await crawl(SITE, pipeline=[ExportStore(name) for name in inside("a")])
    assert sorted(os.listdir("a")) == sorted(NAMES)
    assert [column(name) for name in inside("a")] == [ALL] * len(NAMES)


async def test_a_limit_leaves_the_rows_so_far_and_a_resume_completes_them():
    await begin("stopped", "a/s", *inside("a"))
    assert {len(column(name)) for name in inside("a")} == {3}
    await run("a/s", *inside("a"))
    assert [column(name) for name in inside("a")] == [ALL] * len(NAMES)


async def test_an_error_leaves_only_committed_rows():
    store, frontier = ExportStore("a/o.json"), Frontier(Path("a"))
    async with frontier.running(store):
        await write_page(store, "one", [{"url": "kept"}])
        await frontier.checkpoint(store)
        await write_page(store, "two", [{"url": "taken back"}])
        await store.checkpoint()
    assert column("a/o.json") == ["kept"]
    await frontier.run(store, [{"url": "later"}])
    assert column("a/o.json") == ["kept", "later"]


async def test_a_finished_crawl_writes_its_target_again_only_if_it_is_gone():
    await run("a/s", "a/o.json")
    first = os.stat("a/o.json")
    await run("a/s", "a/o.json")
    assert os.stat("a/o.json").st_mtime_ns == first.st_mtime_ns
    os.remove("a/o.json")
    await run("a/s", "a/o.json")
    assert column("a/o.json") == ALL


async def test_an_edit_between_runs_is_kept():
    await begin("stopped", "a/s", "a/o.json")
    Path("a/o.json").write_text(Path("a/o.json").read_text().replace("[", '[{"url": "mine"},'))
    await run("a/s", "a/o.json", if_exists="append")
    assert column("a/o.json") == [*ALL, "mine"]


@endings
@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
async def test_a_folder_is_moved_or_copied(ending, move, caplog):
    await begin(ending, "a/s", "a/o.json", "a/o.tsv")
    move("a", "b")
    await run("b/s", "b/o.json", "b/o.tsv")
    assert column("b/o.json") == column("b/o.tsv") == ALL
    assert "only the pages that are left" not in caplog.text


@endings
async def test_the_state_and_the_target_are_renamed_without_the_spool(ending):
    await begin(ending, "a/s", "a/o.json")
    os.rename("a/s", "t")
    with suppress(FileNotFoundError):  # with no row committed, none was written
        os.rename("a/o.json", "p.json")
    await run("t", "p.json")
    assert column("p.json") == ALL


async def test_the_targets_own_rows_stand_in_for_a_lost_spool():
    await begin("stopped", "a/s", *inside("a"))
    shutil.copytree("a", "b", ignore=shutil.ignore_patterns("*.spool"))
    shutil.rmtree("a")
    await run("b/s", *inside("b"))
    assert [column(name) for name in inside("b")] == [ALL] * len(NAMES)


async def test_a_resume_that_has_lost_rows_is_refused():
    await begin("stopped", "a/s", "a/o.json")
    for path in (*Path("a").glob("*.spool"), Path("a/o.json")):
        path.unlink()
    for _ in range(2):
        with pytest.raises(OutputError, match="has only 0 of its 3 rows"):
            await run("a/s", "a/o.json")


@pytest.mark.parametrize("name", NAMES)
async def test_a_target_that_exists_is_refused_added_to_or_replaced(name):
    await crawl(SITE, pipeline=[lambda item: None, ExportStore(name)])
    assert read_export(name) == []
    await crawl(SITE, pipeline=[ExportStore(name)])
    web = FakeWeb(SITE)
    with pytest.raises(OutputError, match="already holds data"):
        await crawl(web, pipeline=[ExportStore(name)])
    assert not web.visits
    await crawl(SITE, pipeline=[ExportStore(name, if_exists="append")])
    assert column(name) == sorted(ALL * 2)
    await crawl(SITE, pipeline=[ExportStore(name, if_exists="overwrite")])
    assert column(name) == ALL
    assert sorted(os.listdir()) == ["a", name]


async def test_a_finished_crawl_does_not_empty_a_new_output():
    await run("a/s", "a/o.json")
    Path("other.json").write_text('[{"url": "other"}]')
    await run("a/s", "a/o.json", "other.json", if_exists="overwrite")
    assert column("other.json") == ["other"]


async def test_a_workbook_with_a_formula_is_not_added_to():
    await crawl(SITE, pipeline=[ExportStore("o.xlsx")])
    book = openpyxl.load_workbook("o.xlsx")
    book.active["B2"] = "=1+1"
    book.save("o.xlsx")
    before = Path("o.xlsx").read_bytes()
    with pytest.raises(OutputError, match="B2 holds a formula"):
        await crawl(SITE, pipeline=[ExportStore("o.xlsx", if_exists="append")])
    assert Path("o.xlsx").read_bytes() == before


async def test_two_crawls_cannot_share_a_target():
    async with Frontier(Path("a")).running(ExportStore("o.json")):
        with pytest.raises(OutputError, match=r"o\.json is being written by another crawl"):
            await crawl(SITE, pipeline=[ExportStore("o.json")])


async def test_a_worker_that_fails_exports_only_its_committed_rows():
    store, frontier = ExportStore("a/o.json"), Frontier(Path(), state_path=None, worker="one")
    async with frontier.running(store):
        await write_page(store, "one", [{"url": "kept"}])
        await frontier.checkpoint(store)
        await write_page(store, "two", [{"url": "another worker's now"}])
        await store.checkpoint()
    assert column("a/o.worker-one.json") == ["kept"]


async def test_a_missing_extra_is_named_at_once(monkeypatch):
    monkeypatch.setitem(sys.modules, "xlsxwriter", None)
    monkeypatch.delitem(sys.modules, f"{export.__name__}.excel", raising=False)
    monkeypatch.delattr(export, "excel", raising=False)
    with pytest.raises(MissingExtra, match="'excel'"):
        ExportStore("o.xlsx")
