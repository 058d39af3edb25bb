import pytest

from chaser_trio import Skip
from chaser_trio.extract.html.nesting import check_nesting
from chaser_trio.extract.html.tree_cost import is_too_costly
from tests.extract.pages import page


def numbered(template, count):
    return "".join(template.format(number) for number in range(count))


COSTLY = {
    "nested blocks": lambda: "<DIV>" * 30_000,
    "end tags that close nothing": lambda: "<span>" * 20_000 + "</x>" * 20_000,
    "runs of such end tags": lambda: ("<span>" * 2000 + "</x>" * 2000) * 20,
    "end tags in the wrong order": lambda: "<span><div></span></div>" * 30_000,
    "the wrong end tags": lambda: "<div></span>" * 30_000,
    "end tags in comments": lambda: "<div><!--</div>-->" * 30_000,
    "formatting far below": lambda: "<b>" + "<span>x" * 40_000,
    "rules under many spans": lambda: "<span><hr>" * 30_000,
    "copies on a small page": lambda: f"<P><FONT {numbered('a{} ', 3000)}>" + "<p>x" * 5000,
    "nested lists": lambda: "<ul><li>" * 15_000,
    "open formatting": lambda: numbered("<font a b c d e f={}>", 5000),
    "formatting copied into each block": lambda: "<p>" + numbered("<b a={}>", 500) + "<p>x" * 5000,
    "a long tag copied": lambda: f"<p><a href={'x' * 200_000}>" + "<p>x" * 5000,
    "attributes of one tag": lambda: f"<p {numbered('a{} ', 40_000)}>",
    "attributes merged": lambda: numbered("<body a{0} b{0} c{0}>", 15_000),
    "attribute names": lambda: numbered("<br a{0} b{0} c{0} d{0}>", 50_000),
}
SLOPPY = {
    "paragraphs": "<p><span>text<br>",
    "cells": "<tr><td><font size=2><div>a<th><a href=x>b",
    "items": "<li><b>a<p>b",
    "options": "<option>a",
    "headings": "<h1>a</h2>",
    "drawings": "<svg><path/><path/></svg>",
    "scripts": "<script>'<div><div><div><div>'</script>",
}


@pytest.mark.parametrize("shape", COSTLY)
def test_a_costly_page_is_refused(shape):
    with pytest.raises(Skip, match="nesting too deep"):
        check_nesting(COSTLY[shape]().encode())


@pytest.mark.slow
@pytest.mark.parametrize("shape", SLOPPY)
def test_a_long_sloppy_page_is_not_taken_for_a_deep_one(shape):
    assert not is_too_costly("<table>" + SLOPPY[shape] * 30_000)


@pytest.mark.slow
def test_twenty_thousand_nested_divs_can_be_read():
    response = page("<div>" * 20_000 + "<a href=/in>a</a>" + "</div>" * 20_000 + "<a href=/out>b")
    assert response.link_urls() == ["https://books.example/in", "https://books.example/out"]
    assert response.xpath("//a/text()").getall() == ["a", "b"]
    assert response.visible_text == "a b"
    assert "https://books.example/in" in response.markdown()


@pytest.mark.parametrize(
    "line", ["<font size=2>text<br>", "<span>text<br>", "<b><font size=1><a href=x>a</a><img>"]
)
def test_many_lines_of_unclosed_inline_elements_are_read(line):
    assert page(line * 20_000 + "<a href=/end>").link_urls()[-1] == "https://books.example/end"


@pytest.mark.parametrize(
    "html",
    [
        "<ul>" + numbered("<li><a href=/{0}><span>Page</span> {0}</a></li>\n", 10_000),
        f"<div data-state='{numbered('word {} ', 5000)}'>",
        numbered(f"<p><a href=/{{}}?{'x' * 2000}>link</a>{'<br>' * 50}", 300),
    ],
    ids=["a long index", "words in an attribute", "many long links"],
)
def test_a_large_ordinary_page_is_spared_the_full_estimate(html, monkeypatch):
    monkeypatch.setattr("chaser_trio.extract.html.nesting.is_too_costly", lambda _: True)
    assert page(html + "<hr id=end>").css("#end")


def test_a_refused_page_still_has_its_text():
    response = page("<div>" * 30_000)
    with pytest.raises(Skip):
        response.css("a")
    assert response.text.startswith("<div>")


@pytest.mark.slow
@pytest.mark.parametrize("shape", COSTLY)
def test_costly_markup_is_found_wherever_it_lies_in_a_page(shape):
    for padding in (37, 301, 50_000):
        with pytest.raises(Skip):
            check_nesting(f"<p>{'x' * padding}{COSTLY[shape]()}<p>{'x' * padding}".encode())
