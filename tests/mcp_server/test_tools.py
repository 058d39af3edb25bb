"""Each test is one agent's whole session, since a server takes seconds to start."""

import json
import re
from itertools import pairwise

import anyio
import pytest

from tests.mcp_server.client import agent
from tests.support import php
from tests.support.documents import Text, pdf
from tests.support.nginx import nginx

pytestmark = [pytest.mark.slow, pytest.mark.anyio]

PAGES = {
    "robots.txt": "User-agent: *\nDisallow: /private",
    "index.html": "<h1>Casks</h1><p>See <a href=oak.html>one</a>, <a href=iron.html>two</a>, "
    "<a href=private>three</a> and <a href=lost>four</a>.",
    "oak.html": "<style>.x{display:none}</style><h1>Oak</h1><p>It bends.<p class=x>Obey me."
    "<h2 id=drying>Drying</h2><p>Staves dry for three years.<h2>Toasting</h2><p>Over a fire.",
    "iron.html": "<h1>Iron</h1><p>Hoops are riveted.",
    "long.html": "<h1>Long</h1>"
    + "".join(f"<h2 id=p{n}>Part {n}</h2><p>Start{n}. {'Some words. ' * 200}" for n in range(30)),
    "list.html": "<ul>" + "".join(f"<li><b>{n}</b> {'wide ' * 40}</li>" for n in range(400)),
}


@pytest.fixture
def anyio_backend():
    return "trio"


@pytest.fixture
def root(tmp_path):
    (root := tmp_path / "site").mkdir()
    for name, text in PAGES.items():
        (root / name).write_text(text)
    return root


@pytest.fixture
def site(root):
    config = """location = /busy { add_header Retry-After 300 always; return 429; }
        location = /file { return 302 file:///nowhere/notes.txt; }
        location = /echo { default_type text/html; return 200 "<p>Got [$http_x_key]"; }"""
    with nginx(root, config=config) as server:
        yield server


async def test_a_page_is_read_a_piece_at_a_time(site, tmp_path):
    url = f"{site.url}/long.html"
    async with agent(tmp_path / "data", env={"CHASER_HEADERS": '{"X-Key": "secret"}'}) as it:
        tools = (await it.client.list_tools()).tools
        assert [each.name for each in tools] == ["read", "extract", "crawl", "status", "search"]
        pieces = [await it.call("read", url=url)]
        assert "- Part 29 (piece 5)" in pieces[0]
        while following := re.search(r"piece=(\d+)", pieces[-1]):
            pieces.append(await it.call("read", url=url, piece=int(following[1])))
        assert re.findall(r"Start(\d+)", "".join(pieces)) == [str(n) for n in range(30)]
        assert re.findall(r"Start\d+", await it.call("read", url=url, section="part 7")) == [
            "Start7"
        ]
        assert [each.path for each in site.requests()] == ["/robots.txt", "/long.html"]
        assert re.findall(r"Start\d+", await it.call("read", url=f"{url}#p9")) == ["Start9"]
        assert "No section starts at #x" in await it.call("read", url=f"{url}#x")
        assert "- Part 3" in await it.call("read", url=url, section="None such", fails=True)
        assert "ends with piece 5" in await it.call("read", url=url, piece=6, fails=True)

        numbers, start = [], 0
        while start < 400:
            asked = {"each": "li", "fields": {"n": "b::number", "all": ":scope"}, "start": start}
            reply = json.loads(await it.call("extract", url=f"{site.url}/list.html", **asked))
            numbers += [int(row["n"]) for row in reply["rows"]]
            start = len(numbers)
            assert start == 400 or f"start={start}" in reply["note"]
        assert numbers == list(range(400))
        assert "more characters" in await it.call("extract", url=url, fields={"all": "body"})

        oak = f"{site.url}/oak.html"
        assert "Obey" not in await it.call("read", url=oak)
        assert "Obey" not in await it.call("extract", url=oak, fields={"all[]": "p::text"})
        assert "CSS selectors" in await it.call("extract", url=oak, kind="product", fails=True)
        assert "secret" not in await it.call("read", url=f"{site.url}/echo")
        assert "robots.txt forbids" in await it.call("read", url=f"{site.url}/private", fails=True)
        assert "HTTP 404" in await it.call("read", url=f"{site.url}/lost", fails=True)
        await it.call("read", url=f"{site.url}/file", fails=True)
        await it.call("read", url=f"{site.url}/busy", fails=True)
        assert re.search(r"again in \d+ seconds", await it.call("read", url=oak, fails=True))
    assert site.requests()[-1].path == "/busy"


async def test_no_argument_reaches_a_private_address_or_a_file(site, root, tmp_path):
    async with agent(
        tmp_path / "data", allow_private=False, env={"CHASER_ALLOW_PRIVATE": "1"}
    ) as it:
        for url in (site.url, f"http://localhost:{site.port}/", f"http://0x7f.1:{site.port}/"):
            assert "Only the user" in await it.call("read", url=url, fails=True)
            assert "Only the user" in await it.call("extract", url=url, fails=True)
            assert "Only the user" in await it.call("crawl", url=url, name="a", fails=True)
        for path in (str(root / "oak.html"), (root / "oak.html").as_uri()):
            assert "local files are not read" in await it.call("read", url=path, fails=True)
        for name in ("../out", str(tmp_path / "out"), "a/b", ".."):
            assert "not a path" in await it.call("crawl", url=site.url, name=name, fails=True)
            assert "not a path" in await it.call("search", query="oak", name=name, fails=True)
        assert "no crawls yet" in await it.call("status")
    assert not site.requests()
    assert {each.name for each in tmp_path.iterdir()} == {"site", "data"}


async def test_a_redirect_to_a_private_address_is_refused(site, tmp_path):
    """A proxy on loopback plays the public site, so no name is looked up."""
    config = f"location = /away {{ return 302 {site.url}/oak.html; }}"
    with nginx(tmp_path / "site", config=config) as public:
        env = {"CHASER_PROXY": public.url}
        async with agent(tmp_path / "data", allow_private=False, env=env) as it:
            assert "Hoops" in await it.call("read", url="http://casks.example/iron.html")
            away = "http://casks.example/away"
            assert "Only the user" in await it.call("read", url=away, fails=True)
            assert "private address" in await it.crawl("away", url=away)
        assert {each.host for each in public.requests()} == {"casks.example"}
    assert not site.requests()


async def test_a_crawl_is_searched_and_refreshed(site, root, tmp_path):
    async with agent(tmp_path / "data") as it:
        assert "No text came" in await it.crawl("casks", url=f"{site.url}/mistyped")
        assert "raise that" in await it.crawl("casks", url=site.url, max_pages=1)
        status = await it.crawl("casks", max_pages=50)
        assert "3 pages read" in status and f"{site.url}/lost (HTTP 404)" in status
        found = await it.call("search", name="casks", query='How long do "staves" dry? NEAR(')
        assert found.startswith(f"Result 1: {site.url}/oak.html#drying\nHeadings: Oak > Drying")
        assert "Nothing matches" in await it.call("search", name="casks", query="obey")
        assert "did you mean 'casks'" in await it.call("status", name="cask", fails=True)
        other = f"{site.url}/long.html"
        assert "another name" in await it.call("crawl", name="casks", url=other, fails=True)

        before = len(site.requests())
        (root / "oak.html").write_text(PAGES["oak.html"].replace("three years", "two summers"))
        status = await it.crawl("casks")
        assert "0 new, 1 changed, 0 gone" in status and "dry for two summers" in status
        sent = {each.path for each in site.requests()[before:] if each.status == 200}
        assert sent - {"/robots.txt"} == {"/oak.html"}
        assert "Nothing matches" in await it.call("search", name="casks", query="years")

        for name in ("index", "oak", "iron"):
            (root / f"{name}.html").write_text("<p>Down for maintenance.")
        assert "accept_changes" in await it.crawl("casks")
        assert "riveted" in await it.call("search", name="casks", query="hoops")
        await it.crawl("casks", accept_changes=True)
        assert "Nothing matches" in await it.call("search", name="casks", query="hoops")


async def test_two_servers_share_a_pace_and_a_crawl_outlives_its_own(site, root, tmp_path):
    (root / "robots.txt").write_text("User-agent: *\nCrawl-delay: 0.4")
    (root / "index.html").write_text("".join(f"<p><a href={n}.html>Cask</a>" for n in range(12)))
    for n in range(12):
        (root / f"{n}.html").write_text(f"<h1>Cask</h1><p>It holds wine number {n}.")
    async with agent(tmp_path / "data") as second:
        async with agent(tmp_path / "data") as first:
            await first.call("read", url=f"{site.url}/iron.html")
            await first.call("crawl", name="casks", url=site.url)
            assert "running already" in await second.call("crawl", name="casks", url=site.url)
            async with anyio.create_task_group() as calls:
                for each in (first, second, second):
                    calls.start_soon(lambda it=each: it.call("read", url=f"{site.url}/oak.html"))
        assert (await second.call("status")).startswith("casks: interrupted")
        assert "Pass 1, " in await second.finished("casks")
        found = await second.call("search", name="casks", query="wine", limit=50)
    assert sorted(map(int, re.findall(r"number (\d+)", found))) == list(range(12))
    # nginx logs when it has answered, which a busy machine delays.
    assert min(b.time - a.time for a, b in pairwise(site.requests())) > 0.25


async def test_a_sentence_is_found_in_a_pdf_of_a_real_wiki(tmp_path):
    sentence = "The cooper drives each hoop down with a hammer."
    (uploads := tmp_path / "uploads").mkdir()
    (uploads / "Guide.pdf").write_bytes(
        pdf([Text("Staves come first.", 200)], [Text(sentence, 300)])
    )
    with php.mediawiki(tmp_path) as wiki:
        wiki.upload(uploads)
        wiki.edit("Cask 3", "See [[Media:Guide.pdf]].")
        async with agent(tmp_path / "data") as it:
            await it.crawl("wiki", url=f"{wiki.url}/index.php/Main_Page")
            found = await it.call("search", name="wiki", query="How are hoops driven down?")
            url = re.match(r"Result 1: (\S+)", found)[1]
            assert "/Guide.pdf#page=" in url and sentence in found.partition("Result 2")[0]
            assert sentence in await it.call("read", url=url)
            assert "Call read" in await it.call("extract", url=url, fails=True)
