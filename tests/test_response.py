import codecs
import gzip
import re

import attrs
import pytest

from chaser_trio import InvalidRequest, Request, Response, Skip
from chaser_trio.response import ResponseChanges
from tests.extract.pages import URL, page

LINK = b'<a href="/next">next</a>'


def served(body, content_type=None):
    return Response(url=URL, body=body, headers=content_type and {"Content-Type": content_type})


def test_only_the_match_can_be_assigned():
    response = Response(url=URL)
    assert (response.request, response.ok, response.meta) == (Request(URL), True, {})
    response.match = re.search("shelf", URL)
    with pytest.raises(AttributeError):
        response.body = b"x"
    assert response.replace(status=404).match is response.match


def test_a_replacement_derives_everything_afresh():
    response = page("<h1>old</h1>")
    assert response.selector is response.selector
    assert response.replace(body=b"<h1>new</h1>").css("h1::text").get() == "new"


def test_cookies_are_those_that_this_response_set():
    values = ["a=1; Path=/", " b = x=y ", "nameless", "=3", "a=2"]
    assert page("", headers=[("Set-Cookie", v) for v in values]).cookies == {"a": "2", "b": "x=y"}


@pytest.mark.parametrize(
    ("text", "body_encoding", "charset"),
    [
        ("<p>naïve 日本語", "utf-8", None),
        ("<meta charset=utf-8>привет", "cp1251", "windows-1251"),
        ("<meta charset=iso-8859-2>Łódź", "iso-8859-2", None),
        ("<meta charset=windows-1250>příliš", "cp1250", "none"),
        ("<p>naïve", "utf-8-sig", "iso-8859-1"),
        ("<p>日本語", "utf-16", "iso-8859-1"),
        ("<p>“café”€5", "cp1252", "iso-8859-1"),
        ("<p>日本語表示①", "cp932", "Shift_JIS"),
    ],
)
def test_text_is_decoded_as_a_browser_does(text, body_encoding, charset):
    response = served(text.encode(body_encoding), f"text/html; charset={charset or ''}")
    assert (response.text, response.is_html) == (text, True)


@pytest.mark.parametrize("mark", [b"", codecs.BOM_UTF8])
def test_json_is_utf8_whatever_its_strings_hold(mark):
    body = mark + '{"html": "<meta charset=koi8-r>é"}'.encode()
    assert served(body, "application/json").json() == {"html": "<meta charset=koi8-r>é"}


def test_a_panic_in_the_decoder_costs_one_page():
    with pytest.raises(Skip, match="text cannot be decoded"):
        served(b"<meta", "text/html").link_urls()


def test_json_obeys_a_declared_charset():
    assert served(b'"\xe9"', "application/json; charset=iso-8859-1").json() == "é"


@pytest.mark.parametrize(
    ("content_type", "body", "mime_type", "is_html"),
    [
        ("Text/HTML ; charset=utf-8", LINK, "text/html", True),
        ("application/xhtml+xml", LINK, "application/xhtml+xml", True),
        ("text/html", b"\n<p>\x00\x08" + LINK, "text/html", True),
        ("text/html", b"Warning: on line 3 " + LINK, "text/html", True),
        ("text/html", b"\x89PNG\r\n\x1a\n" + LINK, "text/html", False),
        ("text/html", b"%PDF-1.7 " + LINK, "text/html", False),
        ("text/html", gzip.compress(LINK, 0, mtime=0), "text/html", False),
        ("text/plain", LINK, "text/plain", False),
        (None, codecs.BOM_UTF8 + b"\r\n<!doctype HTML>" + LINK, "text/html", True),
        ("*/*", LINK, "text/html", True),
        (None, b'<?xml version="1.0"?><feed>' + LINK, "text/xml", False),
        (None, b"\x00\x01" + LINK, "application/octet-stream", False),
        (None, b"", "text/plain", False),
    ],
)
def test_only_html_has_links(content_type, body, mime_type, is_html):
    response = served(body, content_type)
    assert (response.mime_type, response.is_html) == (mime_type, is_html)
    assert len(response.link_urls()) == len(response.links) == int(is_html)


def test_binary_content_is_never_parsed():
    assert served(b"%PDF-1.7 " + LINK, "text/html").css("a") == []


def test_xml_is_queried_as_xml():
    feed = served(b"<rss><link>/a</link><pubDate>now</pubDate></rss>", "application/rss+xml")
    assert feed.xpath("/rss/pubDate/text()").get() == "now"
    assert [request.url for request in feed.follow_all("link::text")] == ["https://books.example/a"]


def test_follow_takes_a_url_a_link_or_a_selection():
    response = page('<base href="/b/"><a href=" next ">on</a>')
    anchors, values = response.css("a"), response.css("a::attr(href)")
    for target in ("next", response.links[0], anchors, anchors[0], values[0]):
        assert response.follow(target) == Request("https://books.example/b/next")


def test_follow_inherits_only_the_use_of_a_browser():
    request = Request(URL, use_browser=True, meta={"a": 1}, headers={"X-A": "1"}, priority=3)
    response = page("<form></form>", request=request)
    assert response.follow(URL) == Request(URL, use_browser=True)
    assert response.follow(URL, use_browser=False, callback="x") == Request(URL, callback="x")
    assert response.submit("form").use_browser


def test_follow_says_when_there_is_nothing_to_follow():
    response = page("<p>text</p>")
    for target in (None, response.css("a"), response.css("p"), "mailto:x", "http://["):
        with pytest.raises(InvalidRequest):
            response.follow(target)


def test_follow_all_skips_what_cannot_be_fetched():
    response = page('<a href=/1></a><a href="tel:0"></a><a></a><a href="//["></a><a href=/2></a>')
    for query in ("a", "a::attr(href)"):
        assert response.follow_all(query, priority=1) == [
            Request(f"https://books.example/{n}", priority=1) for n in (1, 2)
        ]


def test_the_typed_changes_are_the_fields_of_a_response():
    fields = {field.name for field in attrs.fields(Response) if field.init}
    assert ResponseChanges.__optional_keys__ == fields


@pytest.mark.parametrize(
    ("body", "title"),
    [
        (b"<title>caf\xc3\xa9", "café"),
        (b"\xef\xbb\xbf<title>caf\xc3\xa9", "café"),
        (b"<title>caf\xe9</title><body title=caf\xe9>", "caf\ufffd"),
    ],
)
def test_the_tree_is_that_of_the_decoded_text(body, title):
    response = served(body, "text/html; charset=utf-8")
    assert response.css("head title::text").get() == title
    assert len(response.css(f"[title='{title}']")) == body.count(b"title=")


def test_a_response_can_be_read_after_its_tree_was_freed():
    response = served(b"<base href=/in/><a href=a>first</a>", "text/html")
    before, found = response.selector, response.link_urls()
    response._parsed.release()
    assert response.selector is not before
    assert (response.css("a::text").get(), response.link_urls()) == ("first", found)
