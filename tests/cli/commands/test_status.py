import pytest
import trio

from chaser_trio import CrawlTrapper, Engine
from chaser_trio.cli.arguments.state import StateFlags
from chaser_trio.cli.commands.status import status
from chaser_trio.cli.commands.why import why
from chaser_trio.state.reader import UrlRecord, ancestors
from chaser_trio.testing import FakeWeb

HOME = "https://books.example/"


@pytest.fixture
def source():
    web = FakeWeb(
        {
            HOME: "<a href=a></a><a href=gone></a><a href=lost></a><a href=//other.example></a>",
            f"{HOME}a": "<a href='ab?y=1&x=2'></a>",
            f"{HOME}ab?y=1&x=2": "<a href=deep></a>",
        }
    )
    trapper = CrawlTrapper(start_urls=[HOME], parse_item=lambda response: None)
    trio.run(Engine(transport=web, frontier_db="state", max_depth=2).run, trapper)
    return StateFlags(frontier_db="state")


def test_why_names_the_rule_and_the_links_that_led_there(source, capsys):
    assert why(f"{HOME}deep#part", source=source) == 0
    _, outcome, _, *chain = capsys.readouterr().out.splitlines()
    assert outcome.startswith("  skipped: depth")
    assert [line.strip() for line in chain] == [HOME, f"{HOME}a", f"{HOME}ab?y=1&x=2"]


def test_why_knows_a_url_by_any_spelling_and_not_by_its_start(source, capsys):
    assert why("books.example/ab?x=2&y=1", source=source) == 0
    assert why(f"{HOME}a", source=source) == 0
    assert capsys.readouterr().out.count("done (200)") == 2
    assert why(f"{HOME}go", source=source) == 1
    assert "not seen" in capsys.readouterr().out


def test_status_counts_by_outcome_and_host_and_lists_failures(source, capsys):
    status(source=source, limit=1)
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[:4] == ["7 URLs", "done 3", "redirected 0", "failed 2 HTTP 404 (2)"]
    assert "books.example 3 0 2 1 0" in lines
    assert lines[-2:] == [f"{HOME}gone HTTP 404", "and 1 more; raise --limit to see them"]


@pytest.mark.trio
async def test_a_cycle_of_parents_ends():
    class Cycle:
        async def entry(self, key):
            return UrlRecord(key=key, url=key, state="done", parent={"a": "b", "b": "a"}[key])

    assert [each.key for each in await ancestors(Cycle(), await Cycle().entry("a"))] == ["b"]
