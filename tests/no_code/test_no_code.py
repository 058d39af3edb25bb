import pytest

from chaser_trio import ChaserError
from chaser_trio.no_code.trapper import no_code_trapper
from tests.trappers.crawling import SITE, links, run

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
