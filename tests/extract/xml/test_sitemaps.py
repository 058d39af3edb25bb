import gzip

import pytest

from chaser_trio import Response, Selector, Skip
from chaser_trio.extract.xml.sitemaps import SitemapEntry, read_sitemap
from tests.support.machine import shared

URL = "https://site.example/a?b=1&c=2"
XML = f"<urlset><url><loc>{URL.replace('&', '&amp;')}</loc></url></urlset>"


def entries(body):
    found = []
    try:
        for batch in read_sitemap(body):
            found += batch
    except Skip as skip:
        if skip.reason != "sitemap cut short":
            raise
    return found


@pytest.mark.parametrize(
    "text", [XML[:-9], XML[:-20], "<rss><channel><item><link>/a</link></item>"]
)
def test_xml_that_ends_in_the_middle_is_cut_short(text):
    with pytest.raises(Skip, match="cut short"):
        list(read_sitemap(text.encode()))


@pytest.mark.parametrize("text", [XML, "<urlset/>", f"{XML}<!-- cached -->junk"])
def test_xml_whose_root_is_closed_is_whole(text):
    assert list(read_sitemap(text.encode()))


def many(count):
    urls = (f"<url><loc>https://site.example/{n}?a=1&amp;b&c</loc></url>" for n in range(count))
    return f"<urlset>{''.join(urls)}</urlset>".encode()


@pytest.mark.parametrize(
    "text",
    [
        f"\ufeff\r\n\r\n<?xml version='1.0'?>{XML}",
        f"<b>Warning</b>: headers already sent<?xml version='1.0'?>{XML}<!-- cached -->junk",
        XML.replace("&amp;", "&"),
        f"<urlset><url><loc> <![CDATA[{URL}]]> </loc><i:image><i:loc>/x</i:loc></i:image></url>",
        f"<s:urlset xmlns:s='x'><s:url><s:loc>{URL}</s:loc></s:url></s:urlset>",
        f"<rss><channel><image><url>/logo</url></image><item><link>{URL}</link></item></channel>",
        f"\ufeff# pages\r\n\r\n {URL} \r\n",
    ],
)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_sitemaps_are_read_as_sites_serve_them(text, pack):
    assert entries(pack(text.encode())) == [SitemapEntry(URL)]


def test_a_long_sitemap_comes_in_small_batches_with_no_url_split():
    batches = list(read_sitemap(many(10_000)))
    found = [entry.reference for batch in batches for entry in batch]
    assert found == [f"https://site.example/{n}?a=1&b&c" for n in range(10_000)]
    assert max(map(len, batches)) < 2_000
    assert [entry.reference for entry in entries("\n".join(found).encode())] == found


@pytest.mark.parametrize(("cut", "reason"), [(None, "too large"), (5_000, "damaged")])
def test_what_comes_before_the_limit_or_the_damage_is_kept(cut, reason):
    found = []
    with pytest.raises(Skip, match=reason):
        for batch in read_sitemap(gzip.compress(many(10_000))[:cut], max_bytes=300_000):
            found += batch
    assert 1_000 < len(found) < 10_000


@pytest.mark.parametrize("body", [b"", b"Not found", b"<html>\nhttps://site.example/\n</html>"])
def test_other_bodies_are_no_sitemaps(body):
    with pytest.raises(Skip, match="not a sitemap"):
        entries(body)


def test_an_entity_reads_no_file(tmp_path):
    (tmp_path / "secret").write_text("hidden")
    doctype = f"<?xml version='1.0'?><!DOCTYPE u [<!ENTITY e SYSTEM 'file://{tmp_path}/secret'>]>"
    assert entries(f"{doctype}<urlset><url><loc>/&e;</loc></url>".encode()) == [
        SitemapEntry("/&e;")
    ]


@pytest.mark.parametrize(
    ("name", "count", "first"),
    [
        ("atom.xml", 1, "/2003/12/13/atom03"),
        ("pagemaps-sitemap.xml", 2, "/foo"),
        ("sitemap-links.xml", 3, "/english/"),
        ("sitemap.badns.xml", 2, "/1"),
        ("sitemap.index.xml", 15, "portalCode=10260&lang=en"),
        ("sitemap.txt", 2, "/page1.html"),
        ("sitemap.txt.gz", 5, ".com/"),
        ("xmlRss_pubDate.xml", 7, "/article_1"),
    ],
)
def test_conformance_files(name, count, first):
    found = entries(shared(f"conformance/sitemaps/{name}").read_bytes())
    assert len(found) == count
    assert found[0].reference.endswith(first)
    assert {entry.is_sitemap for entry in found} == {"index" in name}


def test_extensions_add_no_entries():
    for path in shared("conformance/sitemaps").glob("*.xml"):
        if b"<urlset" in (body := path.read_bytes()):
            assert len(entries(body)) == body.count(b"<loc>"), path.name


def references(text):
    return [entry.reference for entry in entries(text.encode())]


FAULTS = [
    *(b"&", b"&nbsp;", b"&unknown;", b"&#0;", b"&#x110000;", b"\x01", b"\x00", b"\xe9", b"]]>"),
    *(b"<", b"a < b", b"a <b c", b"<br>", b"<priority>", b"</b>", b"<!--", b"<![CDATA[", b"<?php"),
    *(b'<a href="x>', b"<a b=c b=d>", b"<x:y>", b"<source>", b"<url>", b"<item>", b"</url>"),
    *(b"</urlset>", b"</channel>", b"</feed>", b"<3", b"<!DOCTYPE html>"),
]
KINDS = {
    "loc::text": ("<urlset>%b</urlset>", "<url>|<loc>|%s|</loc>|<priority>|1|</priority>|</url>"),
    "item > link::text": (
        "<rss><channel>%b</channel></rss>",
        "<item>|<title>|<![CDATA[a]]>|</title>|<link>|%s|</link>|<!-- b -->|</item>",
    ),
    "entry > link::attr(href)": ("<feed>%b</feed>", '<entry>|<link href="%s"|/>|</entry>'),
}


@pytest.mark.parametrize("query", KINDS)
def test_one_fault_anywhere_costs_one_entry_at_most(query):
    document, entry = KINDS[query]
    urls = [f"https://site.example/{n}?x=1&y=2" for n in range(4)]
    first, spoilt, *rest = [(entry % url.replace("&", "&amp;")).encode() for url in urls]
    parts = spoilt.split(b"|")
    for at in range(len(parts)):
        changes = [[fault, parts[at]] for fault in FAULTS] + [[], [parts[at][:-1]]]
        for change in changes:
            body = b"".join([first, *parts[:at], *change, *parts[at + 1 :], *rest])
            body = document.encode() % body.replace(b"|", b"")
            others = {urls[0], *urls[2:]}
            assert others <= {entry.reference for entry in entries(body)}, body
            selector = Selector(body.decode(errors="replace"), type="xml")
            assert others <= set(selector.css(query).getall()), body


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        ("<guid>https://a.example/1</guid>", "https://a.example/1"),
        ("<guid>https://a.example/1</guid><link>/2</link>", "/2"),
        ("<link/><guid isPermaLink='true'>https://a.example/1</guid>", "https://a.example/1"),
        ("<guid isPermaLink='false'>https://a.example/1</guid>", ""),
        ("<guid>1234</guid><description>words</description>", ""),
        ("<atom:link href='/1'/><media:content url='/2'/>", "/1"),
        ("<image><url>/i</url><link>/home</link></image><link>/1</link>", "/1"),
        ("<title>a <b>b</title><link>/1</link>", "/1"),
    ],
)
def test_an_rss_item_names_its_page(item, expected):
    feed = f"<rss><channel><link>/</link><item>{item}</item></channel></rss>"
    assert references(feed) == [expected]


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ('<link href="/p?x=1&amp;y=2"/>', "https://a.example/p?x=1&y=2"),
        ('<link rel="edit" href="e"/><link xml:base="c/" href="p"/>', "https://a.example/b/c/p"),
        ('<link type="audio/ogg" href="o"/><link href="p"/>', "https://a.example/b/p"),
        ('<source><link href="/feed"/></source><link href="p"/>', "https://a.example/b/p"),
        ('<id>tag:a,2020:1</id><content src="p"/>', "https://a.example/b/p"),
        ("<id>https://a.example/1</id>", "https://a.example/1"),
        ("<id>tag:a,2020:1</id>", ""),
    ],
)
def test_an_atom_entry_names_its_page(entry, expected):
    feed = f'<feed xml:base="https://a.example/b/"><link href="/"/><entry>{entry}</entry></feed>'
    assert references(feed) == [expected]
    assert [each.url or "" for each in Response(url=URL, body=feed.encode()).feed] == [expected]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<rdf:RDF><items><rdf:li/></items><item rdf:about='/1'></item></rdf:RDF>", ["/1"]),
        ("<urlset><loc>/1</loc><loc>/2</loc></urlset>", ["/1", "/2"]),
        ("<URLSET><URL><LOC>/1</LOC></URL></URLSET>" + XML, ["/1", URL]),
        ("<!DOCTYPE u [<!ENTITY s '/site'>]><urlset><url><loc>&s;/1</loc></url>", ["/site/1"]),
        ("<urlset><!-- <url><loc>/old</loc></url> --><url><loc>/1</loc></url>", ["/1"]),
        ("<urlset><url><loc>/1</loc></url><url><loc>/cut-sho", ["/1", ""]),
        (f"{URL}\rnonsense\r{URL}", [URL, "", URL]),
    ],
)
def test_other_shapes(text, expected):
    assert references(text) == expected


@pytest.mark.parametrize(
    ("declared", "encoding"),
    [
        *(("UTF-16", actual) for actual in ("utf-8", "utf-16", "utf-16-le", "utf-16-be")),
        ("ISO-8859-1", "latin-1"),
        ("nonsense", "utf-8"),
    ],
)
def test_encodings(declared, encoding):
    text = f'<?xml version="1.0" encoding="{declared}"?><urlset><url><loc>/é</loc></url></urlset>'
    assert entries(text.encode(encoding)) == [SitemapEntry("/é")]
    response = Response(url=URL, headers={"Content-Type": "text/xml"}, body=text.encode(encoding))
    assert response.css("loc::text").getall() == ["/é"]


@pytest.mark.slow
def test_a_sitemap_longer_than_the_lookahead_is_read_whole():
    found = [entry.reference for entry in entries(many(70_000))]
    assert found == [f"https://site.example/{n}?a=1&b&c" for n in range(70_000)]
