"""A plain crawl imports no code that it does not use, since imports are most of its start."""

import subprocess
import sys
from importlib.util import find_spec

import pytest

from tests.support.cli import environment
from tests.support.nginx import nginx

LIBRARIES = """asyncio brotli cattrs certifi cloudpickle coredis h2 hishel httpx jmespath lxml
playwright publicsuffixlist pyarrow rich sqlalchemy structlog turbohtml warcio"""
OURS = """actors.downloads.folder actors.parser.login actors.parser.processes cli.running.workers
trappers.documents extract.documents
downloads extract.forms extract.text.main_content extract.text.markdown extract.text.prose
extract.text.simhash extract.xml.feeds extract.xml.sitemaps net.browser.transport net.builtin.tunnel
net.cache net.proxy_check pipeline.stores.csv_store pipeline.stores.db pipeline.stores.export
policy.harm.actions state.redis"""
UNUSED = {*LIBRARIES.split(), *(f"chaser_trio.{name}" for name in OURS.split())}

COMMAND = """
from chaser_trio.cli import main
sys.argv = ["chaser", "crawl", url, "--state", "state.db", "-o", "items.jsonl"]
assert main() == 0
"""
SCRIPT = """
from chaser_trio import CrawlTrapper, Engine, Item, JsonlStore

class Page(Item):
    title: str

class Site(CrawlTrapper):
    def parse_item(self, response):
        yield Page(title=response.css("title::text").get())

engine = Engine(frontier_db="state.db", pipeline=[JsonlStore("items.jsonl")])
engine.run_sync(Site(start_urls=[url]))
"""


@pytest.mark.parametrize(
    ("program", "unused"),
    [(COMMAND, {*UNUSED, "email", "pydantic"}), (SCRIPT, {*UNUSED, "cyclopts"})],
    ids=["command", "script"],
)
def test_a_plain_crawl_imports_nothing_for_other_features(tmp_path, program, unused):
    (root := tmp_path / "site").mkdir()
    (root / "index.html").write_text("<title>Home</title><a href=index.html>Home</a>")
    with nginx(root) as server:
        source = f"import sys\nurl = {server.url!r}\n{program}\nprint(*sys.modules)"
        imported = subprocess.check_output(
            [sys.executable, "-c", source], cwd=tmp_path, env=environment(), text=True
        )
    assert "Home" in (tmp_path / "items.jsonl").read_text()
    assert unused & set(imported.split()) == set()


def test_each_of_those_modules_exists():
    assert [name for name in OURS.split() if not find_spec(f"chaser_trio.{name}")] == []
