import json
import subprocess
import sys
from pathlib import Path

import pytest

from chaser_trio.cli.practice.server import DEFAULT_PORT, practice_site
from tests.cli.conftest import LEFT_OUT
from tests.support.cli import chaser

pytestmark = pytest.mark.slow

SHOP = """
import json
from chaser_trio import CrawlTrapper, Trapper

class Key:
    def before_request(self, request):
        return request.replace(headers={"X-Key": "hooked"})

class Echo(Trapper):
    hooks = [Key()]
    pipeline = [lambda item: item | {"staged": True}]

    def parse(self, response):
        yield {"key": response.css("title::text").get().split("|")[1]}

class Faulty(CrawlTrapper):
    def parse_item(self, response):
        yield json.loads(response.text)

class Picky(Echo):
    pipeline = [lambda item: item["absent"]]
"""


@pytest.fixture(autouse=True)
def shop(in_a_folder_of_its_own):
    Path("shop.py").write_text(SHOP)


@pytest.mark.parametrize("target", ["shop.Echo", "shop:Echo", "shop.py:Echo"])
def test_a_trapper_brings_its_stages_and_hooks(site, target):
    result = chaser("run", target, "-a", f"start_urls={site}/echo")
    assert (result.status, result.err) == (0, "")
    assert result.items == [{"key": "hooked", "staged": True}]


def test_a_raising_callback_shows_the_users_frame_and_the_url_once(site):
    Path("seeded.py").write_text(
        f"from shop import *\nclass Seeded(Faulty):\n"
        f"    start_urls = [f'{site}/many/{{n}}.html' for n in range(50)]"
    )
    result = chaser("run", "seeded.py")
    assert result.status == 1
    frames = [line for line in result.err.splitlines() if "File " in line]
    assert [frame.split()[-1] for frame in frames] == ["parse_item"]
    assert f"callback error at {site}/many/" in result.err
    assert "49 more times" in result.err


def test_what_a_stage_raises_goes_to_the_dead_letter(site):
    result = chaser(
        "run", "shop.Picky", "-a", f"start_urls={site}/echo", "--dead-letter", "d.jsonl"
    )
    assert (result.status, result.out) == (1, "")
    assert json.loads(Path("d.jsonl").read_text())["item"] == {"key": "hooked"}


def test_a_module_that_fails_to_import_shows_its_own_line():
    Path("broken.py").write_text("import not_installed\n")
    result = chaser("run", "broken.Books")
    assert (result.status, result.err.count("File ")) == (1, 1)
    assert "No module named 'not_installed'" in result.err


def test_a_new_project_runs_and_passes_its_test_and_is_never_overwritten():
    assert chaser("new", "2nd hand-books").status == 0
    trapper, seed = Path("2nd hand-books/trapper.py"), f"http://127.0.0.1:{DEFAULT_PORT}/"
    assert f'start_urls = ["{seed}"]' in trapper.read_text()
    with practice_site() as url:
        trapper.write_text(trapper.read_text().replace(seed, url))
        assert len(chaser("run", "trapper.py", cwd="2nd hand-books").items) == 12
    tested = subprocess.run([sys.executable, "-m", "pytest"], cwd="2nd hand-books", stdout=-1)
    assert b"1 passed" in tested.stdout
    assert "chaser-data/" in Path("2nd hand-books/.gitignore").read_text()
    assert chaser("new", "2nd hand-books").status == 2


def test_a_new_project_keeps_the_gitignore_that_is_there():
    Path(".gitignore").write_text("mine")
    assert chaser("new", ".").status == 0
    assert Path(".gitignore").read_text() == "mine"


def test_the_end_of_a_flag_brings_the_whole_of_it_as_a_suggestion():
    assert "Did you mean --download-delay?" in chaser("run", "a.py", "--delay=1").err
    assert "Did you mean --max-pages?" in chaser("run", "a.py", "--max-page", "1").err


def test_a_quiet_shell_has_no_banner():
    assert "fetch(url" in chaser("shell", input="").err
    assert "fetch(url" not in chaser("shell", "-q", input="").err


def test_the_shell_fetches_and_keeps_cookies(site):
    typed = f"""
print("first", response.css("title::text").get())
_ = fetch("{site}/login"), fetch("/echo")
print(response.css("title::text").get())
print("status", fetch("{site}/gone").status, fetch("{site}/gone").status)
print("closed", fetch("{site}/private"))
"""
    result = chaser("shell", f"{site}/old", input=typed)
    assert result.status == 0
    for expected in ("first A", "session=open", "status 404 404", "closed None"):
        assert expected in result.out
    assert "robots.txt" in result.err


def test_failures_and_skips_get_one_line_off_a_terminal(site):
    Path("urls.py").write_text(
        "import chaser_trio\n"
        "class Urls(chaser_trio.CrawlTrapper):\n"
        "    def parse_item(self, response): return {'url': response.url}\n"
    )
    result = chaser("run", "urls.py", "-a", f"start_urls={site}")
    assert (result.status, result.err) == (0, LEFT_OUT)


def test_code_for_asyncio_is_told_of_the_flag_that_it_needs(site):
    Path("waits.py").write_text(
        "import asyncio, chaser_trio\nclass Waits(chaser_trio.Trapper):\n"
        "    async def parse(self, response): await asyncio.sleep(0.001)"
    )
    assert "add --backend asyncio" in chaser("run", "waits.py", "-a", f"start_urls={site}").err
