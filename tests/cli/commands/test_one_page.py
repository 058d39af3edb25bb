"""`learn`, `parse` and `shell`, and `--json`."""

import json
import re
import shlex
from pathlib import Path

import pytest

from chaser_trio.cli.practice.server import practice_site
from tests.support.cli import chaser

pytestmark = pytest.mark.slow

TRAPPER = """
from chaser_trio import JsonlStore, Request, Session, Trapper

class Members(Trapper):
    start_urls = ["{shop}"]
    custom_settings = {{"frontier_db": "members.state"}}
    pipeline = [JsonlStore("members.jsonl")]

    async def log_in(self):
        form = await self.fetch("/login")
        await self.fetch(form.submit("form", {{"username": "ann", "password": "secret"}}))

    session = Session(log_in)

    def parse(self, response):
        yield from response.follow_all("a.offer", self.book)
        yield from response.follow_all("a.stale")

    def book(self, response, shelf):
        yield {{"member": response.css(".member").text(), "shelf": shelf}}
        raise ValueError("too late")
"""


@pytest.fixture(scope="module")
def shop():
    with practice_site() as url:
        yield url


def login(shop):
    return "--login", f"{shop}login", "--login-field=username=ann", "--login-field=password=secret"


def test_what_learn_prints_is_a_command_that_gives_the_values(shop):
    learnt = chaser("learn", shop, "--field", "title=The Last Harbour", "--field", "tags[]=sea")
    _, *command = shlex.split(learnt.out, comments=True)
    rows = chaser(*command, "--max-depth=0").items
    assert len(rows) == 4
    assert rows[1] == {"url": shop, "title": "The Last Harbour", "tags": ["sea", "last"]}


def test_learn_says_how_to_keep_to_the_pages_of_a_list(tmp_path):
    page = tmp_path / "list.html"
    page.write_text("<li><h3>Emma</h3><li><h3>Kim</h3></li><a href=/index2.html>Next</a>")
    result = chaser("learn", page, "--url=https://books.example/", "--field=title=Emma")
    pattern = shlex.split(result.err.partition("--allow")[2])[0]
    paths = ["/index1.html", "/index2.html", "/index10.html", "/tag/sea2.html"]
    assert [path for path in paths if re.search(pattern, path)] == paths[1:3]


def test_learn_logs_in_and_does_not_print_the_password(shop):
    result = chaser("learn", f"{shop}members/book/1", "--field=who=ann", "--json", *login(shop))
    assert result.items == [{"each": None, "fields": {"who": ".member"}}]
    assert "secret" not in result.err


@pytest.mark.parametrize(
    ("page", "message"),
    [
        ("", "cannot find the price '99'"),
        ("gone", "HTTP 404"),
        ("app/", "add --browser"),
        ("staff/", "robots.txt"),
    ],
)
def test_learn_says_why_it_cannot(shop, page, message):
    result = chaser("learn", shop + page, "--field=price=99")
    assert (result.status, result.out) == (1, "")
    assert message in result.err


def test_parse_logs_in_and_leaves_outputs_and_state_alone(shop):
    Path("members.py").write_text(TRAPPER.format(shop=shop))
    result = chaser("parse", "members.py", f"{shop}members/")
    assert f"12 requests\nGET {shop}members/book/1 -> book\n" in result.out, result.err
    assert (
        result.err
        == "warning: 'a.stale' matched nothing, so follow_all followed no link; is it stale?\n"
    )
    assert [path.name for path in Path().glob("members.*")] == ["members.py"]


def test_parse_shows_what_a_callback_gave_before_it_raised(shop):
    Path("members.py").write_text(TRAPPER.format(shop=shop))
    Path("saved.html").write_text("<p class=member>bob")
    result = chaser(
        "parse", "members.py", "saved.html", "--callback=book", '--cb-kwargs={"shelf":2}'
    )
    assert result.status == 1
    assert '{"member":"bob","shelf":2}' in result.out
    assert "ValueError: too late" in result.err


def test_parse_prints_items_whole_and_unchanged():
    item = {"site": "https://a.example", "mail": "bob@a.example", "text": "é\x9b\u202e" * 1000}
    source = f"from chaser_trio import Trapper\nclass T(Trapper): parse = lambda *_: {item!a}"
    Path("long.py").write_text(source)
    Path("saved.html").write_text("<p>")
    line = chaser("parse", "long.py", "saved.html").out.splitlines()[1]
    assert line.isprintable()
    assert json.loads(line) == item


def test_a_projects_limit_on_failures_does_not_end_the_shell(shop):
    Path("pyproject.toml").write_text("[tool.chaser]\nmax_failures = 1\nmax_redirects = 0")
    typed = f"fetch('{shop}members/')\n" * 2 + f"fetch('{shop}')\n"
    result = chaser("shell", input=typed)
    assert result.err.count("too many redirects") == 2
    assert f"200 {shop} " in result.err


def test_the_shell_opens_a_file_logs_in_and_hints_once_at_tbody(shop):
    Path("saved.html").write_text("<table><tr><td>cell</table>")
    typed = "response.css('table > tr')\n" * 2 + "fetch('/members/').css('.member').text()\n"
    result = chaser("shell", "saved.html", "--url", shop, *login(shop), input=typed)
    assert result.err.count("write 'table > tbody > tr'") == 1
    assert "'ann'" in result.out


def test_status_and_why_as_json(shop):
    chaser("crawl", shop, "--state=s", "--max-depth=1")
    [status] = chaser("status", "--state=s", "--json").items
    assert status["reasons"]["failed"] == {"HTTP 404": status["failed"]}
    [why] = chaser("why", status["failures"][0]["url"], "--state=s", "--json").items
    assert [(r["status"], r["reached_through"]) for r in why["requests"]] == [(404, [shop])]
