"""A crawl carries on with its own outputs, wherever they and its state have been moved."""

import json
import shutil
import tarfile
from contextlib import suppress
from pathlib import Path

import pytest
from fastwarc.warc import ArchiveIterator, WarcRecordType

from chaser_trio import OutputError, PageStore, Pipeline, Store
from chaser_trio.pipeline.stores.outputs import store_for
from tests.pipeline.driver import read_csv, read_jsonl, read_table
from tests.support.sites import crawl, star

pytestmark = pytest.mark.trio

SITE = star(7)
ALL = sorted(SITE)
NAMES = ["o.jsonl", "out/o.jsonl", "o.csv", "o.db", "o.warc", "pages"]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, autojump_clock):
    """The crawl starts in the folder `a`."""
    monkeypatch.chdir(tmp_path)
    Path("a").mkdir()


class Crash(Store):
    """The last stage. It fails a checkpoint, when the stores before it have written theirs."""

    def __init__(self, at):
        self.left = at

    def checkpoint(self):
        self.left -= 1
        if not self.left:
            raise OutputError("crash")


def refuse(item):
    raise ValueError


async def run(state, *outputs, if_exists="refuse", crash_at=0, letters=None, **options):
    stores = [
        PageStore(each, if_exists=if_exists)
        if each.endswith("pages")
        else store_for(each, if_exists=if_exists)
        for each in outputs
    ]
    pipeline = Pipeline([*stores, Crash(crash_at), *[refuse] * bool(letters)], dead_letter=letters)
    options |= {"frontier_db": state, "concurrency": 1, "checkpoint_interval": 1e-9}
    await crawl(SITE, pipeline=pipeline, **options)


async def begin(ending, state, *outputs, **options):
    how = {
        "finished": {},
        "stopped": {"max_pages": 3},
        "crashed": {"crash_at": 4},
        "crashed before any row was committed": {"crash_at": 2},
    }
    with suppress(OutputError):
        await run(state, *outputs, **how[ending], **options)


endings = pytest.mark.parametrize(
    "ending", ["finished", "stopped", "crashed", "crashed before any row was committed"]
)


def urls(name):
    path = Path(name)
    if path.suffix == ".warc":
        with path.open("rb") as file:
            records = ArchiveIterator(file, record_types=WarcRecordType.response)
            return sorted(record.headers["WARC-Target-URI"] for record in records)
    if path.suffix == ".db":
        rows = read_table(f"sqlite:///{path}")
    elif path.is_dir():
        rows = read_jsonl(path / "index.jsonl")
        assert len(list(path.glob("pages/*/*"))) == len(rows)
    else:
        rows = (read_csv if path.suffix == ".csv" else read_jsonl)(path)
    return sorted(row["url"] for row in rows)


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def inside(folder):
    return [f"{folder}/{name}" for name in NAMES]


@endings
@pytest.mark.parametrize("if_exists", ["refuse", "overwrite"])
@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
@pytest.mark.slow
async def test_a_folder_is_moved_or_copied(ending, if_exists, move, caplog):
    await begin(ending, "a/s", *inside("a"), letters="a/dead.jsonl")
    move("a", "b")
    original = contents("a")
    await run("b/s", *inside("b"), if_exists=if_exists, letters="b/dead.jsonl")
    for name in (*inside("b"), "b/dead.jsonl"):
        assert urls(name) == ALL, name
    assert contents("a") == original
    assert "only the pages that are left" not in caplog.text


@pytest.mark.parametrize("folder", ["finished", "stopped", "crashed"])
async def test_a_folder_that_the_first_release_wrote_elsewhere(folder):
    """The archive is what `begin` left for each ending, when run on 1.0.0. It never changes."""
    with tarfile.open(Path(__file__).with_name("outputs-1.0.0.tar.gz")) as archive:
        archive.extractall(filter="data")
    letters = f"{folder}/dead.jsonl"
    await run(f"{folder}/s", *inside(folder), if_exists="overwrite", letters=letters)
    for name in (*inside(folder), letters):
        assert urls(name) == ALL, name


async def test_a_folder_that_comes_back_resumes_from_its_latest_checkpoint():
    await run("a/s", *inside("a"), max_pages=1)
    for here, there in ("ab", "ba"):
        shutil.move(here, there)
        await begin("crashed", f"{there}/s", *inside(there))
    await run("a/s", *inside("a"))
    assert [urls(name) for name in inside("a")] == [ALL] * len(NAMES)


@endings
async def test_only_the_state_is_moved(ending):
    await begin(ending, "a/s", *inside("a"))
    shutil.move("a/s", "renamed")
    await run("renamed", *inside("a"), if_exists="overwrite")
    assert [urls(name) for name in inside("a")] == [ALL] * len(NAMES)


@pytest.mark.parametrize("ending", ["finished", "stopped", "crashed"])
@pytest.mark.parametrize("name", ["o.jsonl", "o.csv", "o.db", "o.warc", "pages"])
@pytest.mark.slow
async def test_only_an_output_is_renamed(ending, name):
    await begin(ending, "a/s", f"a/{name}")
    shutil.move(f"a/{name}", f"new-{name}")
    await run("a/s", f"new-{name}", if_exists="overwrite")
    assert urls(f"new-{name}") == ALL


async def test_other_spellings_of_the_same_paths(tmp_path, monkeypatch):
    await begin("crashed", "a/s", "a/o.jsonl")
    shutil.move("a", "b")
    Path("link").symlink_to("b")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    await run("../link/s", f"{tmp_path}/b/o.jsonl", max_pages=1)
    await run(tmp_path / "b/s", "../link/o.jsonl")
    assert urls("../b/o.jsonl") == ALL


async def test_a_state_in_a_folder_below_its_output():
    await begin("crashed before any row was committed", "a/states/s", "a/o.jsonl")
    shutil.move("a", "b")
    await run("b/states/s", "b/o.jsonl")
    assert urls("b/o.jsonl") == ALL


async def test_an_output_that_was_edited_after_a_clean_stop_moves_too():
    await begin("stopped", "a/s", "a/o.jsonl")
    shutil.move("a", "b")
    rows = read_jsonl(Path("b/o.jsonl"))
    Path("b/o.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    await run("b/s", "b/o.jsonl", if_exists="overwrite")
    assert urls("b/o.jsonl") == ALL


@pytest.mark.parametrize("name", ["o.jsonl", "o.csv", "o.db", "o.tsv"])
async def test_a_state_from_a_backup_does_not_double_its_output(name):
    await begin("stopped", "a/s", name)
    shutil.copytree("a", "backup")
    await run("a/s", name)
    written = Path(name).read_bytes()
    with pytest.raises(OutputError, match="a copy of the state"):
        await run("backup/s", name)
    assert Path(name).read_bytes() == written


async def test_an_export_that_was_corrected_within_a_later_pass_has_gained_no_rows():
    await run("a/s", "o.json", recrawl=True)
    await begin("stopped", "a/s", "o.json", recrawl=True)
    Path("o.json").write_text(Path("o.json").read_text().replace(ALL[-1], "mine", 1))
    await run("a/s", "o.json", recrawl=True)
    written = [row["url"] for row in json.loads(Path("o.json").read_text())]
    assert sorted(written) == sorted([*ALL, *ALL[:-1], "mine"])


async def test_a_users_store_that_is_named_by_its_path_moves_too():
    class Counting(Store):
        name = None

        def restore(self, resume):
            self.count = resume.state or 0

        def process(self, item):
            self.count += 1

        def checkpoint(self):
            return self.count

    store = Counting()
    for here, there in ("ab", "bc"):
        store.name = str(Path(here, "count").resolve())
        await crawl(SITE, pipeline=[store], frontier_db=f"{here}/s", max_pages=3)
        shutil.move(here, there)
    assert store.count == 6


@pytest.mark.parametrize("name", ["o.jsonl", "o.csv", "o.db", "o.warc", "pages"])
async def test_a_finished_crawl_never_empties_an_output(name):
    await run("other", f"other-{name}")
    await run("a/s")
    await run("a/s", f"other-{name}", if_exists="overwrite")
    assert urls(f"other-{name}") == ALL


async def test_an_unfinished_crawl_overwrites_a_new_output_and_says_what_it_lacks(caplog):
    await begin("stopped", "a/s", "a/o.jsonl")
    Path("a/new.jsonl").write_text("old notes\n")
    await begin("crashed", "a/s", "a/new.jsonl", if_exists="overwrite")
    await run("a/s", "a/new.jsonl", if_exists="overwrite")
    assert sorted(urls("a/o.jsonl") + urls("a/new.jsonl")) == ALL
    assert caplog.text.count("only the pages that are left") == 1


async def test_a_state_that_moves_alone_does_not_adopt_a_strangers_file():
    await begin("stopped", "a/s", "a/o.jsonl")
    shutil.move("a/s", "s")
    Path("o.jsonl").write_text("someone's notes\n")
    with pytest.raises(OutputError, match="name the output of its earlier runs") as raised:
        await run("s", "o.jsonl")
    assert "--overwrite" not in str(raised.value)
    assert Path("o.jsonl").read_text() == "someone's notes\n"


async def test_an_output_that_was_renamed_and_edited_is_not_overwritten():
    await begin("stopped", "a/s", "a/o.jsonl")
    Path("a/o.jsonl").rename("a/new.jsonl").write_text("edited\n")
    with pytest.raises(OutputError, match=r"may be this crawl's output .*o\.jsonl"):
        await run("a/s", "a/new.jsonl", if_exists="overwrite")
    assert Path("a/new.jsonl").read_text() == "edited\n"


@pytest.mark.parametrize("name", ["o.jsonl", "o.db"])
async def test_an_output_that_is_gone_after_a_clean_stop_is_reported(name, caplog):
    await begin("stopped", "a/s", f"a/{name}")
    Path("a", name).unlink()
    await run("a/s", f"a/{name}")
    assert len(urls(f"a/{name}")) == len(ALL) - 3
    assert "an output is gone" in caplog.text


@pytest.mark.slow
async def test_a_database_under_another_url(postgres_url):
    await begin("crashed", "a/s", postgres_url)
    await run("a/s", f"{postgres_url}?application_name=other", if_exists="overwrite")
    assert sorted(row["url"] for row in read_table(postgres_url)) == ALL
