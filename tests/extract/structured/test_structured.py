"""JSON-LD, microdata, feeds and JMESPath."""

from datetime import UTC, datetime

import pytest

from chaser_trio import FeedEntry, Response, SelectorError, Skip
from tests.extract.pages import URL, page

A, B = {"a": "x, }//"}, {"b": [1, 2]}


@pytest.mark.parametrize(
    "block",
    [
        '[{"a": "x, }//",}, {"b": [1, 2,],},]',
        '{"a": "x, }//"}\n{"b": [1, 2]}',
        '{"a": "x, }//"},{"b": [1, 2]};',
        '// it\'s {first}\n{"a": /* "b" */ "x, }//" // done\n} <!-- { --> {"b": [1 2]}',
        '<!-- {"a": "x, }//"}} {"b": [1,, 2]} -->',
        '{"a": "x, }//"} {"broken": } {"b": [1, 2]}',
        "{a: 'x, }//'} {'b': [1, 2]}",
        "{&quot;a&quot;: &quot;x, }//&quot;} {&quot;b&quot;: [1, 2]}",
        '\ufeff{"@graph": [{"a": "x, }//"} {"b": [1, 2]},]}',
    ],
)
def test_json_ld_with_the_usual_slips_is_mended(block):
    assert page(f'<script type="application/ld+json">{block}</script>').json_ld == [A, B]


def test_json_ld_with_wrong_escapes_keeps_its_text():
    block = r"""{"a": "it\'s C:\dir \"\u00e9\" \\"}"""
    assert page(f"<script type=application/ld+json>{block}</script>").json_ld == [
        {"a": 'it\'s C:\\dir "é" \\'}
    ]


def test_microdata_is_shaped_like_json_ld():
    response = page("""<div itemscope itemtype="https://schema.org/Book" itemid="/emma" itemref=by>
        <h1 itemprop="name headline"> <b>E</b>mma </h1><img itemprop=image src=1.png>
        <a itemprop=image href=2.png>more</a><time itemprop=datePublished datetime=1815>old</time>
        <p itemprop=offers itemscope itemtype="https://schema.org/Offer">
          <span itemprop=price content=3.50>£3<sup>50</sup></span></p>
        <p itemscope><meta itemprop=other content=1></p></div>
        <i id=by itemprop=author>Austen</i>""")
    assert response.microdata == [
        {
            "@context": "https://schema.org",
            "@type": "Book",
            "@id": "https://books.example/emma",
            "name": "Emma",
            "headline": "Emma",
            "image": ["https://books.example/shelf/1.png", "https://books.example/shelf/2.png"],
            "datePublished": "1815",
            "offers": {"@type": "Offer", "price": "3.50"},
            "author": "Austen",
        },
        {"other": "1"},
    ]


def test_an_item_that_is_a_property_of_nothing_or_of_itself_is_read_once():
    html = "<div id=a itemprop=x itemscope><p itemprop=y itemscope itemref=a><b itemprop=z>1</div>"
    assert page(html).microdata == [{"y": {"z": "1"}}]


@pytest.mark.parametrize(
    "html",
    [
        "<div itemscope itemprop=a>" * 100,
        "".join(
            f'<p id={side}{n} itemprop=a itemscope itemref="l{n + 1} r{n + 1}"></p>'
            for n in range(40)
            for side in "lr"
        ),
        "<div itemscope>" + '<div itemscope itemprop="a b">' * 26,
        f"<p itemscope><meta content={'x' * 200_000} itemprop='{' '.join(map(str, range(999)))}'>",
    ],
    ids=["deep", "doubling", "two names", "many names"],
)
def test_microdata_that_would_swell_is_refused(html):
    with pytest.raises(Skip, match="microdata too large"):
        _ = page(html).microdata


def feed(text):
    return Response(url=URL, headers={"Content-Type": "text/plain"}, body=text.encode()).feed


EMMA = FeedEntry(
    title="Emma & <co>",
    url="https://books.example/a/emma",
    id="7",
    published=datetime(2024, 5, 1, 10, tzinfo=UTC),
    summary="One two",
)


@pytest.mark.parametrize(
    "text",
    [
        """<rss xmlns:media="m"><channel><title>All</title><item><media:title>No</media:title>
        <title>Emma &amp; &lt;co&gt;</title><link> /a/emma </link><guid>7</guid>
        <pubDate>Wed, 01 May 2024 12:00:00 +02:00</pubDate>
        <description><![CDATA[<p>One</p><script>x</script>two]]></description></item></channel></rss>""",
        """<feed xmlns="http://www.w3.org/2005/Atom" xml:base="/a/"><entry><id>7</id>
        <source><title>No</title></source><title type="html">Emma &amp;amp; &amp;lt;co></title>
        <link rel="edit" href="no"/><link href="emma"/><updated>2025-01-01T00:00:00Z</updated>
        <published>2024-05-01T10:00:00Z</published>
        <content type="xhtml"><div xmlns="x"><p>One</p><p>two</p></div></content></entry></feed>""",
        """<rdf:RDF xmlns:rdf="r" xmlns:dc="d"><channel><items><rdf:li/></items></channel>
        <item rdf:about="7"><title>Emma &amp; &lt;co&gt;</title><link>/a/emma</link>
        <dc:date>2024-05-01T10:00</dc:date><description>One&nbsp;two</description></item></rdf:RDF>""",
    ],
    ids=["RSS", "Atom", "RDF"],
)
def test_each_kind_of_feed_gives_the_same_entry(text):
    assert feed(text) == [EMMA]


@pytest.mark.parametrize(
    "fault",
    [
        "<item><title>a & b \x0c &nope; 1 < 2</title></item>",
        "<item><title>open<link>/x</link></item>",
        "<item><title>open</title>",
        "<item><description><p>a<br></b></description></item>",
        "<item><description><![CDATA[open</description></item>",
        "<item><x:y z=1>a</x:y><pubDate>99 Never 99999999999</pubDate></item>",
        "<item><link href='open></item>",
        "</item>",
    ],
)
def test_a_fault_in_a_feed_costs_no_other_entry(fault):
    item = "<item><title><![CDATA[T]]></title><link>/{}?a&amp;b</link></item>"
    text = f"Warning!\n<rss><channel>{item.format(1)}{fault}{item.format(2)}{item.format(3)}"
    found = [(entry.title, entry.url) for entry in feed(text)]
    assert [each for each in found if each[0] == "T"] == [
        ("T", f"https://books.example/{n}?a&b") for n in (1, 2, 3)
    ]


def test_a_guid_stands_in_for_a_link_unless_it_says_otherwise():
    items = '<item><guid>/1</guid></item><item><guid isPermaLink="false">/2</guid></item>'
    assert [each.url for each in feed(f"<rss>{items}</rss>")] == ["https://books.example/1", None]


@pytest.mark.parametrize(
    "date",
    [
        "Wed, 01 May 2024 11:00:00 CET",
        "Wed, 01 May 2024 11:00 BST",
        "1 May 2024 19:00:00 jst",
        "Wed, 01 May 24 13:00:00 MSK",
        "Wed, 01 May 2024 06:00:00 EDT",
        "Wed, 01 May 2024 13:00:00 GMT+3",
        "Wed, 01 May 2024 15:30:00 +0530 (IST)",
        "Wed, 01 May 2024 7:00 PM KST",
        "Wed May  1 12:00:00 CEST 2024",
        "2024-05-01 12:00:00 CEST",
        "2024-05-01T06:30:00.000-03:30",
        "20240501T100000Z",
    ],
)
def test_a_date_is_read_in_its_zone(date):
    assert feed(f"<rss><item><pubDate>{date}</pubDate></item>")[0].published == EMMA.published


def test_what_cannot_be_read_of_a_feed_is_counted(monkeypatch):
    monkeypatch.setattr("chaser_trio.extract.xml.entries.MAX_ENTRY_TOKENS", 9)
    item = f"<item><guid>1</guid><pubDate>1 May 2024 12:00 IST</pubDate>{'<x/>' * 9}</item>"
    response = Response(url=URL, body=f"<rss>{item}</rss>".encode())
    assert [(each.id, each.published) for each in response.feed] == [("1", None)]
    assert response.left_out == {"unreadable feed date": 1, "end of a long feed entry": 1}


@pytest.mark.parametrize("name", ["description", "content:encoded", "content"])
def test_an_entrys_own_fields_come_before_those_of_extensions(name):
    (entry,) = feed(f"""<rss><item><g:id>no</g:id><media:description>no</media:description>
        <itunes:summary>no</itunes:summary><{name}>Own</{name}><guid>7</guid></item></rss>""")
    assert (entry.id, entry.summary) == ("7", "Own")


@pytest.mark.parametrize(
    ("text", "author"),
    [
        ("<rss><item><author>ann@books.example (Ann)</author></item>", "Ann"),
        ("<rss><item><author>a@b.example</author><dc:creator>Ann</dc:creator></item>", "Ann"),
        (
            "<feed><entry><author><uri>/a</uri><name>Ann</name></author>"
            "<author><name>Bo</name></author></entry>",
            "Ann, Bo",
        ),
        ("<feed><author><name>Ann</name></author><entry><id>1</id></entry></feed>", "Ann"),
        ("<rss><itunes:author>Ann</itunes:author><item><guid>1</guid></item>", None),
    ],
)
def test_an_entry_has_its_author(text, author):
    assert [each.author for each in feed(text)] == [author]


def test_a_value_that_is_hidden_from_the_eye_is_microdata():
    html = "<p itemscope><b itemprop=price><i class=sr-only>5</i><script>x</script></b>"
    assert page(html).microdata == [{"price": "5"}]


def test_json_that_nests_too_deep_is_a_value_error():
    with pytest.raises(ValueError, match="nests too deep"):
        Response(url=URL, body=b"[" * 500_000).json()


def test_other_bodies_have_no_entries():
    assert feed("") == feed("<stock><item><title>a</title></item></stock>") == []


def test_jmespath_gives_a_list_of_values():
    response = Response(url=URL, body=b'{"books": [{"n": 0}, {"n": "x"}], "next": null}')
    assert response.jmespath("books[].n").getall() == [0, "x"]
    assert response.jmespath("books[0].n").get("-") == 0
    assert response.jmespath("books[0]") == [{"n": 0}]
    assert (response.jmespath("next").get(), response.jmespath("nope").get("-")) == (None, "-")


@pytest.mark.parametrize("query", ["books[", "", "books[?n > `1`]", "nope(books)"])
def test_a_bad_jmespath_query_is_named(query):
    with pytest.raises(SelectorError, match="the JMESPath query"):
        Response(url=URL, body=b'{"books": [{"n": "x"}]}').jmespath(query)
