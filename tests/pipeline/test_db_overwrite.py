"""A table's old rows give way only to new ones, or to a run that succeeds."""

import pytest

from chaser_trio import DbStore, Engine, JsonlStore, OutputError, Trapper
from chaser_trio.testing import FakeWeb
from tests.pipeline.driver import Frontier, execute, read_table, write_page

pytestmark = pytest.mark.trio

OLD, NEW = [{"n": 1}, {"n": 2}], [{"n": 3}]
SEED = "https://books.example/"


@pytest.fixture
async def url(database_url, tmp_path):
    await Frontier(tmp_path, crawl_id="yesterday").run(DbStore(database_url), OLD)
    return database_url


def overwriting(url, **options):
    return DbStore(url, if_exists="overwrite", **options)


async def crawl(site, items, *pipeline):
    class Books(Trapper):
        start_urls = (SEED,)

        def parse(self, response):
            return items

    await Engine(transport=FakeWeb(site), pipeline=pipeline).run(Books())


@pytest.mark.parametrize("items", [NEW, []])
async def test_a_run_that_succeeds_replaces_the_rows(url, items):
    await crawl({SEED: "page"}, items, overwriting(url))
    assert read_table(url) == items


async def test_a_run_that_fails_without_a_row_leaves_them_and_says_so(url, caplog):
    await crawl({}, NEW, overwriting(url))
    assert read_table(url) == OLD
    assert "keeps its old data" in caplog.text


async def test_a_run_that_is_refused_leaves_them_and_makes_no_file(url, tmp_path):
    (tmp_path / "folder.jsonl").mkdir()
    stores = overwriting(url), DbStore(tmp_path / "new.db"), JsonlStore(tmp_path / "folder.jsonl")
    with pytest.raises(OutputError, match=r"folder\.jsonl"):
        await crawl({SEED: "page"}, NEW, *stores)
    assert read_table(url) == OLD
    assert not list(tmp_path.glob("new.db*"))


async def test_a_first_write_that_fails_leaves_them(url, frontier):
    execute(url, "DROP INDEX items_checkpoint", "CREATE TABLE items_checkpoint (in_the_way TEXT)")
    with pytest.raises(OutputError, match="items_checkpoint"):
        await frontier.run(overwriting(url), NEW)
    assert read_table(url) == OLD


@pytest.mark.slow
async def test_rows_that_cannot_be_deleted_are_refused_at_the_start(
    postgres_url, frontier, tmp_path
):
    await Frontier(tmp_path, crawl_id="yesterday").run(DbStore(postgres_url), OLD)
    execute(postgres_url, "CREATE TABLE sold (id BIGINT REFERENCES items)")
    execute(postgres_url, "INSERT INTO sold VALUES (1)")
    with pytest.raises(OutputError, match="foreign key"):
        await overwriting(postgres_url).restore(frontier.resume)


@pytest.mark.parametrize("crawl_id", ["today", "yesterday"])
async def test_a_resume_before_any_row_decides_again(url, tmp_path, crawl_id):
    frontier = Frontier(tmp_path, crawl_id=crawl_id)
    await frontier.run(overwriting(url), clean=False)
    with pytest.raises(OutputError, match="holds data"):
        await frontier.run(DbStore(url, if_exists="refuse"), NEW)
    assert read_table(url) == OLD
    await frontier.run(overwriting(url), NEW)
    await frontier.run(overwriting(url), NEW)
    assert read_table(url) == NEW * 2


@pytest.mark.parametrize("if_exists", ["refuse", "overwrite"])
@pytest.mark.parametrize("key", [None, "n"])
async def test_a_kill_before_the_first_commit_doubles_nothing(url, frontier, key, if_exists):
    async with frontier.running(overwriting(url, key=key)) as store:
        await write_page(store, "page", NEW * 2)
        await store.checkpoint()
    await frontier.run(DbStore(url, key=key, if_exists=if_exists), NEW)
    assert read_table(url) == NEW


async def test_workers_delete_only_the_old_rows(url, tmp_path, caplog):
    a, b, idle = (Frontier(tmp_path, worker=name) for name in "abc")
    async with (
        a.running(overwriting(url)) as first,
        b.running(overwriting(url)) as second,
        idle.running(overwriting(url)) as third,
    ):
        assert read_table(url) == OLD
        for page, store in enumerate((first, second)):
            await write_page(store, str(page), NEW)
            await store.checkpoint()
        await third._end_run(succeeded=False)
    assert read_table(url) == NEW * 2
    assert "old data" not in caplog.text
