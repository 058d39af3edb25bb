"""What every store that writes files promises."""

import fcntl
import os
import resource
from contextlib import closing, contextmanager

import anyio
import pytest

from chaser_trio import (
    CsvStore,
    JsonlStore,
    OutputError,
    PageStore,
    SettingsError,
    StateError,
    WarcStore,
)
from chaser_trio.pipeline.stores.append_file import AppendFile
from chaser_trio.pipeline.stores.buffered import InUse
from tests.pipeline import driver
from tests.pipeline.driver import Frontier, write_page

pytestmark = pytest.mark.trio

A, B, C = ([{"n": letter}] for letter in "abc")


class Output:
    def __init__(self, make, read, path):
        self.make, self._read, self.path = make, read, path
        self.file = path / "index.jsonl" if make is PageStore else path

    def store(self, **options):
        return self.make(self.path, **options)

    def items(self):
        return self._read(self.path)


@pytest.fixture(
    params=[
        (JsonlStore, driver.read_jsonl, "items.jsonl"),
        (CsvStore, driver.read_csv, "items.csv"),
        (PageStore, driver.read_pages, "saved"),
        (WarcStore, driver.read_warc, "pages.warc"),
    ],
    ids=lambda case: case[2],
)
def output(request, tmp_path):
    make, read, name = request.param
    return Output(make, read, tmp_path / "new" / "folder" / name)


@contextmanager
def files_limited_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(("if_exists", "expected"), [("append", A + B), ("overwrite", B)])
async def test_a_new_crawl_appends_or_overwrites(output, tmp_path, if_exists, expected):
    store = output.store(if_exists=if_exists)
    await Frontier(tmp_path).run(store, A)
    await Frontier(tmp_path).run(store, B)
    assert output.items() == expected


async def test_refuse_spares_another_crawls_output_and_resumes_its_own(output, frontier, tmp_path):
    store = output.store(if_exists="refuse")
    await frontier.run(store, A)
    with pytest.raises(OutputError, match=r"--append .* --overwrite"):
        await Frontier(tmp_path).run(store, C)
    await frontier.run(store, B)
    assert output.items() == A + B


async def test_a_crawl_killed_before_its_first_checkpoint_has_one_at_once(tmp_path):
    (path := tmp_path / "items.jsonl").touch()
    frontier = Frontier(tmp_path, resumed=True)
    await frontier.run(JsonlStore(path, if_exists="overwrite"))
    assert frontier.resume.state["size"] == 0


async def test_a_finished_crawl_run_again_changes_nothing(output, frontier):
    await frontier.run(output.store(), A, [{"n": "b", "more": "x"}])
    before = frontier.resume, output.file.stat().st_mtime_ns, output.file.read_bytes()
    await frontier.run(output.store(if_exists="overwrite"))
    assert (frontier.resume, output.file.stat().st_mtime_ns, output.file.read_bytes()) == before


@pytest.mark.parametrize(
    ("edit", "message"),
    [(lambda data: data[:-1], "shorter"), (lambda data: data.swapcase(), "has changed")],
)
async def test_an_edited_file_is_refused_and_left_alone(output, frontier, edit, message):
    await frontier.run(output.store(), A, clean=False)
    output.file.write_bytes(edited := edit(output.file.read_bytes()))
    with pytest.raises(OutputError, match=message):
        await frontier.run(output.store(), B)
    assert output.file.read_bytes() == edited


async def test_a_tail_that_is_cut_is_saved_beside_the_state(output, frontier, tmp_path):
    await frontier.run(output.store(), A, clean=False)
    with output.file.open("ab") as file:
        file.write(b"someone's notes")
    await frontier.run(output.store(), B)
    assert output.items() == A + B
    assert [path.read_bytes() for path in tmp_path.glob("state.db.*.cut")] == [b"someone's notes"]


async def test_nothing_is_cut_after_a_clean_close(output, frontier, tmp_path):
    await frontier.run(output.store(), A)
    await Frontier(tmp_path).run(output.store(), B)
    await frontier.run(output.store(), C)
    assert output.items() == A + B + C


async def test_a_crawl_with_no_state_writes_its_buffer_on_close_and_never_syncs(
    output, tmp_path, monkeypatch
):
    monkeypatch.delattr(os, "fsync")
    async with Frontier(tmp_path, durable=False).running(output.store()) as store:
        await write_page(store, "a", A)
    assert output.items() == A


async def test_a_full_disk_names_the_path_and_the_crawl_resumes_whole(output, frontier):
    big = [{"n": "x" * 20_000}]
    await frontier.run(output.store(), A, clean=False)
    with files_limited_to(10_000), pytest.raises(OutputError) as raised:
        await frontier.run(output.store(), big)
    assert str(raised.value) == f"cannot write {output.path}: File too large"
    await frontier.run(output.store(), big)
    assert output.items() == A + big


async def test_no_room_for_a_cut_tail_blames_the_state_and_leaves_no_part_of_it(
    output, frontier, tmp_path
):
    await frontier.run(output.store(), A, clean=False)
    with output.file.open("ab") as file:
        file.write(b"x" * 20_000)
    before = output.file.read_bytes()
    with files_limited_to(10_000), pytest.raises(StateError, match=r"state\.db: File too large"):
        await frontier.run(output.store(), B)
    assert (output.file.read_bytes(), list(tmp_path.glob("*.cut"))) == (before, [])
    await frontier.run(output.store(), B)
    assert output.items() == A + B


async def test_a_full_disk_leaves_no_part_of_a_page_when_there_is_no_state(output, tmp_path):
    with files_limited_to(10_000), pytest.raises(OutputError):
        await Frontier(tmp_path, durable=False).run(output.store(), A, [{"n": "x" * 20_000}])
    assert output.items() == A


async def test_an_output_that_cannot_be_made_names_the_cause(output, frontier, tmp_path):
    (tmp_path / "new").write_text("a file, not a folder")
    with pytest.raises(OutputError, match="Not a directory"):
        await frontier.run(output.store(), A)


async def test_a_file_deleted_during_the_crawl_stops_it(output, frontier):
    async with frontier.running(output.store()) as store:
        output.file.unlink()
        await write_page(store, "a", A)
        with pytest.raises(OutputError, match="deleted during the crawl"):
            await store.checkpoint()


@pytest.mark.parametrize("same_object", [True, False])
async def test_a_second_writer_is_refused_without_disturbing_the_first(
    output, frontier, tmp_path, same_object
):
    first = output.store(if_exists="overwrite")
    second = first if same_object else output.store(if_exists="overwrite")

    async def intrude():
        with pytest.raises(OutputError, match="another crawl"):
            await Frontier(tmp_path).run(second, C)

    async with frontier.running(first):
        await write_page(first, "a", A)
        await frontier.checkpoint(first)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(intrude)
        await write_page(first, "b", B)
        await frontier.checkpoint(first)
    assert output.items() == A + B


@pytest.mark.parametrize(
    ("make", "name", "part"),
    [
        (JsonlStore, "items.jsonl", "items.worker-host_1.jsonl"),
        (CsvStore, "items.csv", "items.worker-host_1.csv"),
        (WarcStore, "pages.warc.gz", "pages.worker-host_1.warc.gz"),
        (PageStore, "saved", "saved/index.worker-host_1.jsonl"),
    ],
)
async def test_each_worker_writes_a_part_of_its_own(make, name, part, tmp_path):
    async with Frontier(tmp_path, worker="other").running(make(tmp_path / name)):
        await Frontier(tmp_path, worker="host/1").run(make(tmp_path / name), A)
    assert (tmp_path / part).stat().st_size > 0


async def test_an_unknown_if_exists_is_refused(output):
    with pytest.raises(SettingsError, match="'append', 'overwrite' or 'refuse'"):
        output.store(if_exists="replace")


async def test_a_file_that_its_holder_removes_just_before_the_lock_counts_as_in_use(
    tmp_path, monkeypatch
):
    (holder := AppendFile(tmp_path / "part", durable=False)).open()
    flock = fcntl.flock
    monkeypatch.setattr(fcntl, "flock", lambda *given: (holder.remove(), flock(*given)))
    with closing(AppendFile(holder.path, durable=False)) as late, pytest.raises(InUse):
        late.open()
