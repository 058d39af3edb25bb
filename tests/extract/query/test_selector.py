import parsel
import pytest

from chaser_trio import Selector, SelectorError, SelectorList
from chaser_trio.extract.query.selector import check_css
from tests.support.machine import shared

SHOP = """<!DOCTYPE html><html lang="en"><head><title>Shop &amp; more</title></head><body>
<div id="main" class="box wide">before<h1>Books</h1><!-- note -->
  <div class="box" data-n="1">one<p class="a b">1 <b>bold</b> 2</p><a href="/1" title="a, b">x</a>
    <div>inner<p>deep <a href="/2?a=1&amp;b=2" rel="next">Next page</a></p></div>tail</div>
  after<img src="c.png" alt=""><input name="q" disabled="">
  <dl><dt>Price</dt><dd>£12.50</dd><dt>Stock: low</dt><dd>3 left</dd></dl>
  <ul><li>a<ul><li>b</li><li class="sm:w-1/2">c</li></ul>d</li><li></li></ul>
  <table><tbody><tr><th>UPC</th><td>a897</td></tr><tr><th>Tax</th><td>0</td></tr></tbody></table>
</div></body></html>"""

EVERYDAY_CSS = [
    "title::text",
    "a::attr(href)",
    "a::text",
    "a ::text",
    "a *::text",
    "p::text",
    "div::text",
    "li ::text",
    "li > ::text",
    "div ::attr(href)",
    "::attr(lang)",
    "h1, h2, h3",
    "p, p, div > p",
    "h2::text, h1::text, a::text",
    "h1::text, img::attr(src), p ::text",
    "img::attr(src), img::attr(alt)",
    "div div a::attr(href)",
    "ul > li:first-child",
    "li:nth-child(2n+1) > a",
    "li:last-child, li:only-child",
    "p:not(.a)",
    "div:has(> p)",
    "p + p, dt ~ dd",
    "a[href^='/']::attr(href)",
    'a[title="a, b"]::text',
    "a[href*='#'], A[rel~=next]",
    "a:contains('e')::attr(href)",
    "p:contains(the) a",
    "li:not(:contains('a'))",
    "meta[name]::attr(content)",
]
MORE_CSS = [
    "::text",
    "*::text",
    "*",
    "#main > .box::attr(data-n)",
    "input::attr(disabled)",
    "dt:contains('Stock: low') + dd::text",
    'th:contains("UPC")+td ::text',
    r".sm\:w-1\/2::text",
    ":scope > p",
    ":scope > *::text",
    "dt + dd::text",
    "li li::text",
    "body p",
    " h1::text ,\n p::text ",
]
EVERYDAY_XPATH = [
    "//title/text()",
    "//a/@href",
    "//p//text()",
    "//h1 | //h2",
    "(//a)[last()]",
    "//a[contains(., 'e')]/..",
    "//li[1]/following-sibling::li",
    "//a/ancestor::div[1]",
    "count(//a)",
    "boolean(//h1)",
    "normalize-space(//h1)",
    r"//a[re:test(@href, '\d')]/@href",
    "//*[has-class('box', 'wide')]",
    "//body//comment()",
]
PAGES = ["bbc-1", "ebb-org", "gmw", "hukumusume", "lemonde-1", "mercurial", "v8-blog", "wikipedia"]


def gist(found):
    """The two libraries spell markup differently, so compare an element's name and words."""
    return [
        (one.xpath("name()").get(), one.xpath("string()").get().split())
        if one.get().startswith("<") and not one.get().startswith("<!--") and one.xpath("self::*")
        else one.get()
        for one in found
    ]


@pytest.mark.parametrize("query", EVERYDAY_CSS + MORE_CSS)
def test_css_gives_what_parsel_gives_from_any_element(query):
    ours, theirs = Selector(SHOP), parsel.Selector(SHOP)
    assert gist(ours.css(query)) == gist(theirs.css(query))
    for our_scope, their_scope in zip(ours.css("*"), theirs.css("*"), strict=True):
        assert gist(our_scope.css(query)) == gist(their_scope.css(query)), our_scope


@pytest.mark.parametrize("query", EVERYDAY_XPATH)
def test_xpath_gives_what_parsel_gives(query):
    found = gist(Selector(SHOP).xpath(query))
    assert found
    assert found == gist(parsel.Selector(SHOP).xpath(query))


@pytest.mark.slow
@pytest.mark.parametrize("name", PAGES)
def test_real_pages_give_what_parsel_gives(name):
    ours = Selector(shared(f"conformance/pages/{name}.html").read_text(encoding="utf-8"))
    # Written out again, the page has no errors for the two parsers to mend in different ways.
    # libxml2 does not know that <wbr> is empty.
    theirs = parsel.Selector(ours.get().replace("<wbr>", "<wbr></wbr>"))
    for query in EVERYDAY_CSS:
        assert gist(ours.css(query)) == gist(theirs.css(query)), query
        assert gist(ours.css("li").css(query)) == gist(theirs.css("li").css(query)), query
    for query in EVERYDAY_XPATH:
        assert gist(ours.xpath(query)) == gist(theirs.xpath(query)), query


@pytest.mark.parametrize("name", PAGES)
def test_real_pages_as_served_give_the_fields_that_parsel_gives(name):
    text = shared(f"conformance/pages/{name}.html").read_text(encoding="utf-8")
    ours, theirs = Selector(text), parsel.Selector(text)
    for query in ["title::text", "a::attr(href)", "img::attr(src)", "h1 ::text, h2 ::text"]:
        assert ours.css(query).getall() == theirs.css(query).getall(), query


@pytest.mark.parametrize("pattern", [r"\d+", r"(\d+)\.(\d+)", r"(?P<extract>\d)(\d)?", "z(.)"])
def test_regular_expressions_give_what_parsel_gives(pattern):
    ours, theirs = Selector(SHOP).css("dd::text"), parsel.Selector(SHOP).css("dd::text")
    assert ours.re(pattern) == theirs.re(pattern)
    assert ours.re_first(pattern, "none") == theirs.re_first(pattern, "none")
    assert ours[0].re_first(pattern) == theirs[0].re_first(pattern)


def test_where_the_trees_differ_the_browser_is_right():
    page = Selector("<table><tr><td>1</table><template><td>2</template>")
    assert page.css("table > tbody > tr > td::text").getall() == ["1"]
    assert page.xpath("//table/tbody/tr/td/text()").getall() == ["1"]
    assert len(page.css("td")) == 1


def test_css_and_xpath_can_follow_each_other():
    found = Selector(SHOP).css("dt").xpath("following-sibling::dd[1]").css("::text")
    assert found.getall() == ["£12.50", "3 left"]
    assert Selector(SHOP).xpath("//a[@rel=$rel]", rel="next").attrib["href"] == "/2?a=1&b=2"


def test_a_query_may_start_with_a_combinator():
    assert Selector(SHOP).css("dt")[0].css("+ dd::text").getall() == ["£12.50"]


def test_nothing_found_is_an_empty_list_with_defaults():
    nothing = Selector(SHOP).css("video")
    assert (nothing.get(), nothing.get(""), nothing.getall(), nothing.attrib) == (None, "", [], {})
    assert Selector(SHOP).css("h1::text").css("b") == []


def test_a_slice_can_be_queried():
    rest = Selector(SHOP).css("dd")[1:]
    assert isinstance(rest, SelectorList)
    assert rest.css("::text").getall() == ["3 left"]


def test_an_attribute_without_a_value_is_empty_text():
    field = Selector("<input required>").css("input")
    assert (field.attrib, field.css("::attr(required)").get()) == ({"required": ""}, "")


def test_xpath_copes_with_what_xml_forbids():
    page = Selector('<o:p @click="a" {x}=1 "q=2>a\x0c\x01b<!-- a -- b ---><?php 1 ?></o:p><x"y>c')
    assert page.xpath("normalize-space(//body)").get() == "a bc"
    assert page.css("*:contains(b)::attr(@click)").get() == "a"


def test_svg_attributes_are_found_in_either_case():
    page = Selector('<svg viewBox="0 0 1 1"></svg>')
    assert page.css("svg::attr(viewBox)").get() == page.xpath("//svg/@viewbox").get() == "0 0 1 1"


def test_a_byte_order_mark_changes_nothing():
    assert Selector("\ufeff" + SHOP).get() == Selector(SHOP).get()


@pytest.mark.parametrize(
    "query",
    ["", "a,", "a[", "a[href", "a >", "..a", "a::txt", "a:text", "a::attr()", "a::text b", "//a",
     "a:contains(", "a:nope", "a[x='\n", "a\ud800["],
)  # fmt: skip
def test_malformed_css_is_one_line_even_without_a_page(query):
    for attempt in (check_css, Selector(SHOP).css, SelectorList().css):
        with pytest.raises(SelectorError, match=r"\A.* is not a valid CSS selector: .*\Z"):
            attempt(query)


@pytest.mark.parametrize("query", ["//a[", "nope()", "//x:a", "$x", "\0", "//a[re:test(., '(')]"])
def test_malformed_xpath_is_one_line(query):
    with pytest.raises(SelectorError, match=r"\A.* is not a valid XPath query: .*\Z"):
        Selector(SHOP).xpath(query)


FEED = """
<?xml version="1.0" encoding="iso-8859-1"?>
<feed xmlns="urn:atom" xmlns:m="urn:media">
<link m:id="1">é</link><m:pubDate><![CDATA[<today>]]></m:pubDate></feed>"""


def test_xml_keeps_its_case_and_its_prefixes():
    feed = Selector(FEED, type="xml")
    assert feed.xpath("//m:pubDate/text()").get() == feed.css("m|pubDate::text").get() == "<today>"
    assert feed.xpath("//a:link/text()", namespaces={"a": "urn:atom"}).get() == "é"
    feed.remove_namespaces()
    assert feed.css("link").get() == '<link id="1">é</link>'


def test_xml_entities_read_no_file(tmp_path):
    (tmp_path / "private").write_text("private words")
    xml = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{(tmp_path / "private").as_uri()}">]><a>x&e;</a>'
    assert Selector(xml, type="xml").xpath("string(/a)").get() == "x"


@pytest.mark.parametrize("text", ["", "not xml"])
def test_what_is_not_xml_holds_nothing(text):
    assert Selector(text, type="xml").xpath("//text()") == []


@pytest.mark.parametrize(
    ("method", "query"),
    [("css", ':native("6x")'), ("xpath", 'matches-css("-")'), ("xpath", "//p[re:test(.)]")],
)
def test_a_misused_function_is_a_selector_error(method, query):
    with pytest.raises(SelectorError):
        getattr(Selector("<p>"), method)(query)
