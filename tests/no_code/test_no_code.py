import hashlib

import pytest

from chaser_trio import Changes, ChaserError, Engine, JsonlStore
from chaser_trio.no_code.markdown_rows import MarkdownRows
from chaser_trio.no_code.trapper import no_code_trapper
from chaser_trio.testing import FakeWeb
from tests.trappers.crawling import SITE, cut_short, links, run, web_of

HOME = f"{SITE}/"
CARDS = """<title>Shop</title>
<article><h3> <b>B</b>ig<br>book<script>x()</script></h3><i>a</i><i>b</i><a href=" /1">
</a></article><article><h3>Two</h3></article>"""


@pytest.mark.anyio
async def test_every_html_page_gives_a_row():
    done = await run(no_code_trapper(iter([HOME])), {"/": CARDS, "/1": "no title"})
    assert done.items == [
        {"url": HOME, "status": 200, "title": "Shop", "depth": 0},
        {"url": f"{SITE}/1", "status": 200, "title": None, "depth": 1},
    ]


@pytest.mark.anyio
async def test_fields_give_tidy_text_for_each_match():
    fields = {"name": "h3", "own": "h3::text", "tags[]": "i", "to": "a::attr(href)"}
    done = await run(no_code_trapper([HOME], each="article", fields=fields), {"/": CARDS})
    assert done.items == [
        {"url": HOME, "name": "Big book", "own": "ig", "tags": ["a", "b"], "to": "/1"},
        {"url": HOME, "name": "Two", "own": "Two", "tags": [], "to": None},
    ]


@pytest.mark.anyio
async def test_each_alone_gives_the_text_of_the_pages_in_a_sitemap():
    pages = {"/sitemap.xml": f"{SITE}/a", "/a": CARDS + links("/b")}
    done = await run(no_code_trapper([HOME], sitemap=True, each="h3"), pages)
    assert [item["text"] for item in done.items] == ["Big book", "Two"]


@pytest.mark.parametrize(
    "options",
    [
        {"each": "a["},
        {"fields": {"a": "b::nope"}},
        {"fields": {"[]": "b"}},
        {"fields": {"a": "b", "a[]": "b"}},
        {"deny": ["("], "sitemap": True},
    ],
)
def test_mistakes_are_refused_at_once(options):
    with pytest.raises(ChaserError):
        no_code_trapper([HOME], **options)


def wiki(*paths):
    head, text = "<link rel=canonical href=/start>", "<h1>Oak</h1><a href=#use>Casks</a>"
    pages = dict.fromkeys(paths, f"{head}{text}<h2 id=use>Use</h2><p>Wine.")
    return pages | {"/": links(*paths, "/ash"), "/ash": f"{head}<h1>Ash</h1><p>Oars."}


@pytest.mark.trio
@pytest.mark.parametrize("sections", [False, True])
@pytest.mark.parametrize("paths", [("/start", "/copy"), ("/copy", "/start")])
async def test_a_page_with_two_urls_gives_its_rows_once(paths, sections):
    trapper = no_code_trapper([HOME], markdown=MarkdownRows(sections=sections), drop_copies=True)
    done = await run(trapper, wiki(*paths), concurrency=1)
    texts = "".join(row["markdown"] for row in done.items)
    assert (texts.count("Wine"), texts.count("Oars"), done.skipped) == (1, 1, {"same item": 1})


@pytest.mark.trio
@pytest.mark.parametrize("seconds", [2.5, 3.5, 4.5])
async def test_and_once_after_a_kill(tmp_path, autojump_clock, seconds):
    def crawl():
        web, out = web_of(wiki("/copy", "/start", "/other"), latency=1), tmp_path / "out.jsonl"
        settings = {"frontier_db": tmp_path / "state", "concurrency": 1, "checkpoint_interval": 1.7}
        engine = Engine(transport=web, pipeline=[JsonlStore(out)], **settings)
        return engine, no_code_trapper([HOME], markdown=MarkdownRows(), drop_copies=True)

    assert await cut_short(*crawl(), seconds)
    assert not await cut_short(*crawl(), 100)
    assert (tmp_path / "out.jsonl").read_text().count("Wine") == 1


@pytest.mark.trio
@pytest.mark.parametrize("had_hashes", [True, False])
async def test_a_file_that_differs_is_a_change_of_its_row(tmp_path, had_hashes):
    async def next_pass(content, with_hashes=True):
        web = FakeWeb({f"{SITE}/": "<a href=list.pdf>Prices</a>", f"{SITE}/list.pdf": content})
        trapper = no_code_trapper([SITE], download="a", with_hashes=with_hashes)
        state, pipeline = tmp_path / "state", [Changes("url")]
        engine = Engine(
            transport=web, frontier_db=state, files_dir=tmp_path, recrawl=True, pipeline=pipeline
        )
        return [(row["_change"], row["_previous"]) for row in await engine.run(trapper)]

    assert await next_pass(b"%PDF-1", had_hashes) == [("new", None)]
    assert await next_pass(b"%PDF-1") == []
    previous = {"sha256": [hashlib.sha256(b"%PDF-1").hexdigest()]}
    assert await next_pass(b"%PDF-2") == [("changed", previous)]
