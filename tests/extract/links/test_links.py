import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from chaser_trio import Link
from chaser_trio.extract.links.link import UrlResolver
from chaser_trio.extract.links.page_urls import MAX_REMEMBERED, PageUrls
from tests.extract.pages import URL, page

SITE = "https://books.example"


def paths(urls):
    return [url.removeprefix(SITE) for url in urls]


@pytest.mark.parametrize("extra", ["", "<iframe></iframe>"])
@pytest.mark.parametrize(
    ("href", "expected"),
    [
        ("a.html", "/shelf/a.html"),
        ("  two words  ", "/shelf/two%20words"),
        ("a #b", "/shelf/a%20"),
        ("\r\n\tnew\nli\tne", "/shelf/newline"),
        ("\\sub\\page", "/sub/page"),
        ("p?a=1&amp;b=2&copy=3", "/shelf/p?a=1&b=2&copy=3"),
        ("../../../x/./y/../z", "/x/z"),
        ("", "/shelf/page?x=1"),
        ("#top", "/shelf/page?x=1"),
        ("?y=é", "/shelf/page?y=%C3%A9"),
        ("//BÜCHER.example:443", "https://xn--bcher-kva.example/"),
        ("https://me:secret@books.example/@me", "/@me"),
        ("JavaScript:go()", None),
        ("mailto:a@books.example", None),
        ("ftp://books.example/", None),
        ("http://books.example:65616/", None),
        ("http://[books.example/", None),
    ],
)
def test_a_link_resolves_as_in_a_browser(href, expected, extra):
    response = page(f'<a name="x"></a><a href="{href}">link</a>{extra}')
    assert paths(response.link_urls()) == ([expected] if expected else [])
    assert [link.url.partition("#")[0] for link in response.links] == response.link_urls()


def test_a_frame_with_a_stray_href_is_one_link():
    assert paths(link.url for link in page("<iframe src=/a href=/b>").links) == ["/a"]


PIECES = [*"aaa//..?#-_=&%:é \\\n", "%2e", "../", "https:", "http://"]
BASES = [
    ("https://books.example:8443/a//b/c?d/e#f", "utf-8", None),
    ("https://books.example:8443/a//b/other", "utf-8", None),
    ("https://books.example:8443/a//b/other", "cp1252", None),
    ("https://books.example:8443/a//beside/", "utf-8", None),
    ("https://books.example:8443/a/", "utf-8", None),
    ("https://books.example:8443/?q", "utf-8", None),
    ("http://books.example:8443/a//b/c", "utf-8", None),
    ("https://books.example/", "utf-8", "https://user:word@other.example/x/y"),
    ("https://books.example/", "utf-8", "ftp://files.example/x/"),
    ("https://books.example/" + "long" * 200 + "/", "utf-8", None),
]


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.lists(st.sampled_from(PIECES)).map("".join)))
@example(["a \n#b", "a\x01#", "a\x01", " #", "a?é #", "a?é ", "a#"])
@example(["?x", "", "#", " ?x", "https:", "https:?x", "a #b", "a ", "a?é", "../a", "../../a", "/a"])
def test_short_cuts_and_remembered_references_agree_with_the_url_parser(references):
    known = PageUrls()
    for base in BASES * 2:
        resolver = UrlResolver(*base)
        parsed = [url.partition("#")[0] for url in map(resolver.web_url, references) if url]
        found = known.resolve(references, resolver.web_url, resolver.encoding)
        assert found == list(dict.fromkeys(parsed))


def test_a_reference_is_parsed_once_until_too_many_others_have_come():
    known, resolver, parsed = PageUrls(), UrlResolver(URL), []

    def web_url(reference):
        parsed.append(reference.removesuffix("#"))
        return resolver.web_url(reference)

    for references in [["é"], ["é"], map(str, range(MAX_REMEMBERED)), ["é"]]:
        known.resolve(references, web_url, "utf-8")
    assert parsed.count("é") == 2


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        ('<base target="_top"><base href="sub/"><base href="other/">', ["/shelf/sub/a"]),
        ('<base href="http://["><base href="other/">', ["/shelf/a"]),
        ('<base href="javascript:;">', ["/shelf/a"]),
        ('<base href="//me:secret@books.example/b/">', ["/b/a"]),
        ('<base href="ftp://books.example/">', []),
    ],
)
def test_the_first_base_href_counts(head, expected):
    assert paths(page(f'{head}<a href="a">').link_urls()) == expected


@pytest.mark.parametrize(
    ("encoding", "href", "expected"),
    [
        ("windows-1252", "/é?q=é#é", "/%C3%A9?q=%E9#%C3%A9"),
        ("windows-1252", "/?q=&#26085;", "/?q=%26%2326085%3B"),
        ("shift_jis", "/?q=表", "/?q=%95\\"),
        ("iso-2022-jp", "/?q=あ", "/?q=%1B$B$%22%1B(B"),
        ("utf-16", "/?q=é", "/?q=%C3%A9"),
    ],
)
def test_a_query_is_in_the_encoding_of_its_page(encoding, href, expected):
    response = page(f'<a href="{href}">', encoding=encoding)
    assert response.links[0].url == SITE + expected
    assert response.link_urls() == [SITE + expected.partition("#")[0]]


EVERY_KIND = """<meta http-equiv="refresh" content="9; url=/later">
<link rel="stylesheet" href="/s.css"><link rel="preconnect" href="https://cdn.example">
<a href="/b#1" rel="ugc NoFollow"> The\n<b>book</b></a><iframe src="/frame"></iframe>
<a href="/c"><img src="/i.png" alt="Cover" srcset="/i,2.png 2x,/i3.png, /i4.png 4x"></a><img src="">
<map><area href="/area" alt="North"></map><a href="/c#2"></a><script src="/j.js"></script>
<video src="/v.mp4" poster="/p.jpg"></video><!-- <a href="/comment"> -->"""


def test_urls_are_distinct_and_in_document_order():
    response = page(EVERY_KIND)
    assert paths(response.link_urls()) == ["/later", "/b", "/frame", "/c", "/area"]
    assert paths(response.link_urls(nofollow=False)) == ["/later", "/frame", "/c", "/area"]
    assert " ".join(paths(response.link_urls(src=True))) == (
        "/later /s.css /b /frame /c /i.png /i,2.png /i3.png /i4.png /area /j.js /v.mp4 /p.jpg"
    )
    assert len(response.all_links) == 14


def test_a_link_has_its_fragment_text_and_attributes():
    links = page(EVERY_KIND).links
    attributes = {"href": "/b#1", "rel": "ugc NoFollow"}
    assert links[1] == Link(f"{SITE}/b#1", text="The book", tag="a", attrs=attributes)
    assert (links[1].host, links[1].nofollow, links[3].nofollow) == ("books.example", True, False)
    assert [link.text for link in links[3:]] == ["Cover", "North", ""]


def test_frames_are_links():
    assert paths(page('<frameset><frame src="/f"></frameset>').link_urls()) == ["/f"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("0; URL=next", "/shelf/next"),
        ("1,url = 'a b'c", "/shelf/a%20b"),
        (".5 /next", "/next"),
        ("0;urlish", "/shelf/urlish"),
        ("2; url=next", None),
        ("9" * 5000 + "; url=next", None),
        ("0", None),
        ("soon; url=next", None),
        (f"0; url={URL}#top", None),
        ("0; url=javascript:go()", None),
    ],
    ids=lambda value: str(value)[:20],
)
def test_only_an_immediate_refresh_to_another_page_counts(content, expected):
    expected = expected and SITE + expected
    assert page(f'<META HTTP-EQUIV="Refresh" content="{content}">').refresh_url == expected
    assert page("", headers=[("Refresh", content)]).refresh_url == expected


def test_a_refresh_header_in_utf8_is_escaped_once():
    assert page("", headers=[("Refresh", "0;/caf\xc3\xa9")]).refresh_url == f"{SITE}/caf%C3%A9"


@pytest.mark.parametrize("wrapper", ["<noscript>{}</noscript>", "<!--{}-->", "<script>{}</script>"])
def test_a_refresh_that_a_browser_ignores_is_ignored(wrapper):
    assert page(wrapper.format('<meta http-equiv=refresh content="0;/x">')).refresh_url is None


def test_looking_for_a_refresh_builds_no_tree():
    assert page("<div>" * 100_000).refresh_url is None  # a tree would be refused


@pytest.mark.parametrize(
    ("name", "rules", "forbidden"),
    [
        ("robots", "noindex,NOFOLLOW", True),
        ("robots", "none", True),
        ("Chaser-Trio", "noindex, nofollow", True),
        ("otherbot", "noindex, nofollow", False),
        ("robots", "noindex, follow", False),
        ("robots", "max-image-preview: none", False),
        ("robots", "unavailable_after: Friday, 25 Jun 2030 15:00:00 PST, nofollow", True),
    ],
)
def test_nofollow_binds_all_agents_or_the_one_named(name, rules, forbidden):
    in_header = page("", headers=[("X-Robots-Tag", f"{name}: {rules}".removeprefix("robots: "))])
    in_meta = page(f'<meta name="{name}" content="{rules}">')
    assert in_header.forbids_following("chaser-trio") is forbidden
    assert in_meta.forbids_following("chaser-trio") is forbidden
