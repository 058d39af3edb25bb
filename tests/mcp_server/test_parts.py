import json
import socket
import sqlite3
from contextlib import closing

import pytest

from chaser_trio import CrawlTrapper, Response, reasons
from chaser_trio.errors import StateError
from chaser_trio.mcp import queries, replies
from chaser_trio.mcp.crawls import section_rows
from chaser_trio.mcp.folder import CrawlFolder, Plan
from chaser_trio.mcp.hidden import mark_hidden
from chaser_trio.mcp.index import SectionIndex
from chaser_trio.mcp.pace import SharedPace, Turns
from chaser_trio.mcp.reading import Reader
from chaser_trio.mcp.web import Web, advice
from tests.support.nginx import nginx
from tests.trappers.crawling import SITE, article, links, run


def text_of(css, element):
    html = f"<style>{css}</style><h1>Oak</h1><p>Staves dry for years.</p>{element}"
    response = Response(
        url="http://a.example/", headers={"content-type": "text/html"}, body=html.encode()
    )
    mark_hidden(response)
    return response.markdown()


@pytest.mark.parametrize(
    "style",
    [
        "display:none !important",
        "opacity:0",
        "font-size:0px",
        "position:absolute;left:-9999px",
        "color:#fff;background:#FFF",
        "height:0;overflow:hidden",
    ],
)
def test_what_a_style_hides_is_left_out(style):
    assert "Obey" not in text_of("", f'<p style="{style}">Obey</p>')
    assert "Obey" not in text_of(f"p {{display:block}} i, .x {{{style}}}", "<p class=x>Obey</p>")


@pytest.mark.parametrize(
    "classes", ["hidden", "d-none d-lg-none", "hidden print:block", "tw-hidden"]
)
def test_a_class_that_means_hidden_needs_no_style_sheet(classes):
    assert "Obey" not in text_of("", f"<p class='{classes}'>Obey</p>")


@pytest.mark.parametrize(
    ("css", "element"),
    [
        (".x{display:none} .x.open{display:block}", "<p class='x open'>Seen</p>"),
        (".x{display:none} @media (min-width:9px){.x{display:block}}", "<p class=x>Seen</p>"),
        ("@media print{.x{display:none}}", "<p class=x>Seen</p>"),
        (".x::after{display:none} ??{display:none}", "<p class=x>Seen</p>"),
        (".x{font-size:0}", "<div class=x><p>Seen</p></div>"),
        (".tab-pane{display:none}", "<p class=tab-pane>Seen</p>"),
        ("body{display:none}", "<p>Seen</p>"),
        ("", "<p class='hidden md:block'>Seen</p>"),
        ("", "<p class='d-none d-lg-flex'>Seen</p>"),
        ("", "<p class='tw-hidden md:tw-block'>Seen</p>"),
        ("", "<p class='hidden' role=tabpanel>Seen</p>"),
        ("", "<p style='opacity:0;transform:scale(0.9)'>Seen</p>"),
    ],
)
def test_what_a_reader_would_see_stays(css, element):
    assert "Seen" in text_of(css, element)


def test_a_reply_has_no_unseen_characters_and_says_that_it_is_cut():
    assert replies.finished("a\U000e0041\u200b\x1bb\n") == "ab\n"
    reply = replies.finished("x" * 50_000)
    assert len(reply) <= replies.MAX_CHARS
    assert f"{50_000 - reply.count('x'):,} more characters" in reply


@pytest.fixture
def index(tmp_path):
    texts = {
        "menu": "[Barrel hoops](http://a.example/hoops)",
        "hoops": "A barrel has six hoops of iron.",
        "tokyo": "東京都の樽について",
        "hindi": "लकड़ी का पीपा",
        "cafe": "Le café du tonnelier",
        **{str(n): f"Barrel {n} is of oak." for n in range(9)},
    }
    index = SectionIndex(tmp_path / "sections.db")
    index.write({"id": url, "url": url, "headings": [], "markdown": t} for url, t in texts.items())
    return index


@pytest.mark.parametrize("candidates", [3, 4_000])
@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("What is a barrel's hoop?", "hoops"),
        ('iron" OR NOT (x* {text}: ^\0', "hoops"),
        ("東京", "tokyo"),
        ("पीपा", "hindi"),
        ("CAFE", "cafe"),
    ],
)
def test_words_are_found_as_they_are_typed(index, query, first, candidates, monkeypatch):
    monkeypatch.setattr(queries, "CANDIDATES", candidates)
    assert index.search(query, 1)[0].url == first


def test_addresses_and_signs_match_nothing(index):
    assert index.search("example", 3) == index.search("?!", 3) == []


@pytest.mark.anyio
async def test_a_name_that_resolves_to_a_private_address_is_refused(tmp_path, monkeypatch):
    lookup = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *a, **k: lookup("127.0.0.1", *a, **k))
    monkeypatch.setenv("no_proxy", "*")
    (tmp_path / "index.html").write_text("<p>Hoops.")
    with nginx(tmp_path) as site, closing(SharedPace(tmp_path / "hosts.db")) as pace:
        url = f"http://casks.example:{site.port}/"
        with pytest.raises(replies.BadCall, match="Only the user"):
            await Reader(Web(Turns(pace), allow_private=False)).read(url, None, 1)
        assert not site.requests()
        assert "Hoops" in await Reader(Web(Turns(pace), allow_private=True)).read(url, None, 1)


def test_what_a_later_version_wrote_is_refused(tmp_path):
    folder = CrawlFolder(tmp_path, "a")
    folder.lock().close()
    folder.save(Plan(url="http://a.example/"))
    plan = tmp_path / "crawl-a/plan.json"
    assert json.loads(plan.read_text())["format"] == 1
    plan.write_text('{"format": 2, "url": ["of another shape"]}')
    for path in (folder.index.path, tmp_path / "hosts.db"):
        with closing(sqlite3.connect(path)) as db:
            db.execute("PRAGMA user_version = 2")
    for opening in (folder.plan, folder.index.count, lambda: SharedPace(tmp_path / "hosts.db")):
        with pytest.raises(StateError, match=r"has format 2 .*upgrade"):
            opening()


def test_no_advice_names_a_flag():
    assert not [name for name in reasons._ROWS if "--" in advice(name)]
    assert "include" in advice(reasons.TOOL_PAGE)


@pytest.mark.trio
@pytest.mark.parametrize("more", ["", "<h2>Why?</h2><p>Bots.<h2>And now?</h2><a href=/>Home</a>"])
async def test_a_notice_takes_no_section_until_the_next_pass_agrees(tmp_path, more):
    def framed(text):
        return f"<nav>{links('/', '/a', '/b', '/c')}</nav><main><h1>Casks</h1><p>{text}</main>"

    index = SectionIndex(tmp_path / "sections.db")
    pages = {path: framed(f"Page {path}.") for path in ("/", "/b", "/c")}
    pages |= {"/a": framed(f"Oak, {links('/1')}"), "/1": framed("Bark.")}

    async def found(changed):
        trapper = CrawlTrapper(start_urls=[f"{SITE}/"], parse_item=section_rows)
        settings = {"frontier_db": tmp_path / "state", "recrawl": True}
        await run(trapper, pages | changed, pipeline=index.stages(), **settings)
        return [word for word in ("oak", "bark", "sorry", "iron") if index.search(word, 1)]

    notice = {"/a": f"<h1>Blocked</h1><p>Sorry.{more}"}
    assert await found({}) == ["oak", "bark"]
    assert await found(notice | {"/b": framed("Iron.")}) == ["oak", "bark", "iron"]
    assert await found(notice) == ["sorry"]
    assert await found({}) == ["oak", "bark"]


@pytest.mark.trio
async def test_nor_does_a_notice_within_the_sites_frame(tmp_path):
    index = SectionIndex(tmp_path / "sections.db")

    def framed(text):
        menu, foot = links("/", "/a", "/b", "/c"), "<h2>Contact</h2><p>Write to the cooper."
        return f"<nav>{menu}</nav><main><h1>Casks</h1><p>{text}{foot}</main>"

    async def found(text):
        pages = {path: framed(f"Page {path}.") for path in ("/", "/b", "/c")} | {"/a": framed(text)}
        trapper = CrawlTrapper(start_urls=[f"{SITE}/"], parse_item=section_rows)
        settings = {"frontier_db": tmp_path / "state", "recrawl": True}
        await run(trapper, pages, pipeline=index.stages(), **settings)
        return [word for word in ("oak", "bark", "sorry", "iron") if index.search(word, 1)]

    oak, notice = f"Oak {article(1, 40)}<h2>Bark</h2><p>{article(2, 40)}", "Sorry, not today."
    for text in (oak, notice, oak, notice):
        assert await found(text) == ["oak", "bark"]
    assert await found(notice) == ["sorry"]
    assert await found(oak) == ["oak", "bark"]
    assert await found(f"Iron {article(3, 60)}") == ["iron"]
