import sys

import pytest

from chaser_trio import MissingExtra
from chaser_trio.extract.metadata import Metadata
from tests.extract.pages import page


def test_metadata_comes_from_the_head():
    response = page("""<html lang="en-GB"><title> Emma\n &amp; co </title>
        <meta name="Description" content="A novel"><link rel="Canonical" href="../emma">
        <meta property="og:image" content="1.png"><meta property="og:image" content="2.png">""")
    assert response.metadata == Metadata(
        title="Emma & co",
        description="A novel",
        canonical="https://books.example/emma",
        language="en-GB",
        open_graph={"image": "1.png"},
    )


def test_headers_fill_in_for_the_head():
    links = '</a.css>; rel=preload, </emma>; rel="canonical"'
    headers = [("Content-Language", "de, en"), ("Link", links)]
    found = page("<svg><title>Icon</title></svg>", headers=headers).metadata
    assert found.title is None
    assert (found.language, found.canonical) == ("de", "https://books.example/emma")


def test_json_ld_is_a_flat_list_without_the_broken_blocks():
    blocks = [
        '{"n": "a\nb &amp;"};',
        "{broken",
        "[" * 100_000,
        '//<![CDATA[\n[{"n": 2}, 7]\n//]]>',
        '{"@context": "x", "@graph": [{"n": 3}]}',
    ]
    html = "".join(f'<script type="application/ld+json">{block}</script>' for block in blocks)
    assert page(html).json_ld == [{"n": "a\nb &amp;"}, {"n": 2}, {"n": 3}]


def test_visible_text_leaves_out_scripts_and_leaves_the_tree_alone():
    response = page("<title>T</title><p>one</p><script>x</script><style>y</style><p>two\n three")
    assert response.visible_text == "one two three"
    assert response.css("script::text").get() == "x"


def test_visible_text_breaks_no_word_at_inline_markup():
    assert page("<h1><b>E</b>mma</h1><p>£<span>12</span>.50<br>new").visible_text == (
        "Emma £12.50 new"
    )


def test_markdown_is_the_main_content_with_absolute_links():
    words = "<p>Emma Woodhouse, handsome, clever, and rich, had a comfortable home.</p>" * 8
    markdown = page(f"""<nav><a href="/">Home</a></nav><article><h2>One</h2>{words}
        <p>Read <a href="two">on</a>.</p></article><footer>Small print</footer>""").markdown()
    assert markdown.startswith("## One\n\nEmma")
    assert markdown.rstrip().endswith("Read [on](https://books.example/shelf/two).")


def test_markdown_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "turbohtml", None)
    with pytest.raises(MissingExtra, match="the extra 'text'"):
        page("<p>x").markdown()
