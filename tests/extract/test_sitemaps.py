import gzip

import pytest

from chaser_trio import Skip
from chaser_trio.extract import sitemaps
from chaser_trio.extract.sitemaps import Entry, read_sitemap
from tests.support.machine import shared

URL = "https://site.example/a?b=1&c=2"
XML = f"<urlset><url><loc>{URL.replace('&', '&amp;')}</loc></url></urlset>"


def entries(body):
    return [entry for batch in read_sitemap(body) for entry in batch]


def many(count):
    urls = (f"<url><loc>https://site.example/{n}?a=1&amp;b&c</loc></url>" for n in range(count))
    return f"<urlset>{''.join(urls)}</urlset>".encode()


@pytest.mark.parametrize(
    "text",
    [
        f"\ufeff\r\n\r\n<?xml version='1.0'?>{XML}",
        f"<b>Warning</b>: headers already sent<?xml version='1.0'?>{XML}<!-- cached -->junk",
        XML.replace("&amp;", "&"),
        XML.removesuffix("</urlset>"),
        f"<urlset><url><loc> <![CDATA[{URL}]]> </loc><i:image><i:loc>/x</i:loc></i:image></url>",
        f"<s:urlset xmlns:s='x'><s:url><s:loc>{URL}</s:loc></s:url></s:urlset>",
        f"<rss><channel><image><url>/logo</url></image><item><link>{URL}</link></item></channel>",
        f"\ufeff# pages\r\n\r\n {URL} \r\n",
    ],
)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_sitemaps_are_read_as_sites_serve_them(text, pack):
    assert entries(pack(text.encode())) == [Entry(URL)]


def test_a_long_sitemap_comes_in_small_batches_with_no_url_split():
    batches = list(read_sitemap(many(10_000)))
    found = [entry.reference for batch in batches for entry in batch]
    assert found == [f"https://site.example/{n}?a=1&b&c" for n in range(10_000)]
    assert max(map(len, batches)) < 2_000
    assert [entry.reference for entry in entries("\n".join(found).encode())] == found


@pytest.mark.parametrize(("cut", "reason"), [(None, "too large"), (5_000, "damaged")])
def test_what_comes_before_the_limit_or_the_damage_is_kept(monkeypatch, cut, reason):
    monkeypatch.setattr(sitemaps, "MAX_SITEMAP_BYTES", 300_000)
    found = []
    with pytest.raises(Skip, match=reason):
        for batch in read_sitemap(gzip.compress(many(10_000))[:cut]):
            found += batch
    assert 1_000 < len(found) < 10_000


@pytest.mark.parametrize("body", [b"", b"Not found", b"<html>\nhttps://site.example/\n</html>"])
def test_other_bodies_are_no_sitemaps(body):
    with pytest.raises(Skip, match="not a sitemap"):
        entries(body)


def test_an_entity_reads_no_file(tmp_path):
    (tmp_path / "secret").write_text("hidden")
    doctype = f"<?xml version='1.0'?><!DOCTYPE u [<!ENTITY e SYSTEM 'file://{tmp_path}/secret'>]>"
    assert entries(f"{doctype}<urlset><url><loc>/&e;</loc></url>".encode()) == [Entry("/&e;")]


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
