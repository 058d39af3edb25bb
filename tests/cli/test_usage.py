import subprocess
import sys
from pathlib import Path

import pytest

from chaser_trio import __version__
from chaser_trio.cli.app import dispatch
from chaser_trio.settings.fields import FIELDS
from tests.support.cli import chaser

URL = "http://127.0.0.1:1/"


@pytest.fixture
def in_process(capsys, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr("warnings.showwarning", None)
    monkeypatch.setattr("gc.freeze", lambda: None)
    return lambda *arguments: (dispatch(list(arguments)), *capsys.readouterr())


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        (f"crwl {URL}", "did you mean 'crawl'"),
        ("http://me:secret@127.0.0.1:1/", "chaser crawl URL"),
        (f"run {URL}", "use chaser crawl"),
        ("status books.state", "'books.state' is not expected here; see chaser status --help"),
        (f"crawl {URL} --pages 20", "--max-pages 20"),
        (f"crawl {URL} --state a.db -o a.db", "cannot be an output too"),
        (f"crawl {URL} --state a.csv -o ./a.csv --overwrite", "cannot be an output too"),
        (f"check {URL} --state a.csv -o a.csv --overwrite", "cannot be an output too"),
        (f"check {URL} -o a.warc", "only rows"),
        ("crawl", "give a URL"),
        ("crawl htp://me:secret@books.example", "http:// or https://"),
        ("crawl two.py", "--seeds two.py"),
        ("crawl --seeds nowhere.txt", "No such file"),
        (f"crawl {URL} --concurency 3", "--concurrency"),
        (f"crawl {URL} --concurrency many", "valid integer"),
        (f"crawl {URL} --field title", "NAME=CSS"),
        (f"crawl {URL} --field a=p[", "not a valid CSS selector"),
        (f"crawl {URL} --allow (", "'('"),
        (f"crawl {URL} --header secret", "NAME: VALUE"),
        (f"crawl {URL} -o out.txt", ".jsonl"),
        (f"crawl {URL} -o a.csv --append --overwrite", "not both"),
        (f"crawl {URL} --workers 2", "redis://"),
        ("run twp.One", "did you mean 'two'"),
        ("run twp.py", "did you mean 'two.py'"),
        ("run two.py", "defines One, Two"),
        ("run two.py:Onne", "did you mean 'One'"),
        ("run two.py:One -a nmae=x", "did you mean 'name'"),
        ("run two.py:Two", "missing a required argument: 'shelf'"),
        ("status", "--state"),
        (f"why {URL} --state two.py", "not a state file"),
        ("new two.py", "cannot make"),
    ],
)
def test_a_typo_gets_one_clear_line(in_process, command, complaint):
    Path("two.py").write_text(
        "from chaser_trio import Trapper\n"
        "class One(Trapper): ...\n"
        "class Two(Trapper):\n"
        "    def __init__(self, shelf): ...\n"
    )
    status, out, err = in_process(*command.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert complaint in err
    assert "secret" not in err


@pytest.mark.parametrize("command", ["crawl", "run", "check"])
def test_every_setting_is_a_flag(in_process, command):
    status, out, _ = in_process(command, "--help")
    assert status == 0
    assert [name for name in FIELDS if name.replace("_", "-") not in out] == []


@pytest.mark.parametrize("command", ["crawl", "check", "export"])
def test_help_offers_an_archive_only_where_there_are_pages(in_process, command):
    assert (".warc" in in_process(command, "--help")[1]) == (command == "crawl")


def test_the_version_is_printed_without_loading_a_dependency():
    command = [sys.executable, "-X", "importtime", "-m", "chaser_trio", "version"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stdout == f"chaser-trio {__version__}\n"
    assert "cyclopts" not in result.stderr


def test_the_demo_crawls_its_shop_and_loads_nothing_that_only_a_terminal_needs():
    result = chaser("demo", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert (result.status, len(result.items)) == (0, 12)
    loaded = {line.rpartition("|")[2].strip() for line in result.err.splitlines()}
    assert "cyclopts" in loaded
    assert not {"rich", "structlog", "httpx"} & loaded
