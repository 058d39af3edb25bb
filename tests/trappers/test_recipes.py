"""Everyday jobs on a real site: the Python manual, behind nginx."""

import csv
import gzip
import json

import pytest

from chaser_trio import CrawlTrapper, CsvStore, Engine, SitemapTrapper
from tests.support.cli import chaser
from tests.support.nginx import nginx, python_manual

pytestmark = pytest.mark.slow


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file) if path.suffix == ".csv" else map(json.loads, file))


@pytest.fixture(scope="module")
def manual(tmp_path_factory):
    """With a sitemap, in which only the pages named index.html are old."""
    root, extras = python_manual(), tmp_path_factory.mktemp("extras")
    config = f"location ~ ^/(robots.txt|map.xml.gz)$ {{ root {extras}; }}"
    with nginx(root, config=config) as server:
        entries = "".join(
            f"<url><loc>{server.url}/{path.relative_to(root)}</loc>"
            f"<lastmod>{2020 if path.name == 'index.html' else 2025}-06-01</lastmod></url>"
            for path in root.rglob("*.html")
        )
        (extras / "map.xml.gz").write_bytes(gzip.compress(f"<urlset>{entries}</urlset>".encode()))
        (extras / "robots.txt").write_text(f"Sitemap: {server.url}/map.xml.gz\n")
        yield server.url


def test_scrape_records(manual, tmp_path, caplog):
    class Functions(CrawlTrapper):
        start_urls = [f"{manual}/library/index.html"]
        allow_patterns = [r"/library/"]

        def parse_item(self, response):
            for entry in response.css("dl.function > dt[id]"):
                signature = "".join(entry.css("::text").getall()).strip("\n¶")
                yield {"name": entry.attrib["id"], "signature": signature}

    Engine(pipeline=[CsvStore(tmp_path / "functions.csv")]).run_sync(Functions())
    assert caplog.records == []
    found = {row["name"]: row for row in rows(tmp_path / "functions.csv")}
    assert len(found) > 1500
    assert found["math.gcd"]["signature"] == "math.gcd(*integers)"


def test_walk_a_sitemap(manual, caplog):
    changed = SitemapTrapper(
        sitemap_urls=[f"{manual}/"],
        allow_patterns=[r"/tutorial/"],
        modified_since="2025-01-01",
        parse_item=lambda response: {"url": response.url},
    )
    found = [row["url"] for row in Engine().run_sync(changed)]
    assert caplog.records == []
    names = {path.name for path in python_manual().glob("tutorial/*.html")} - {"index.html"}
    assert sorted(found) == sorted(f"{manual}/tutorial/{name}" for name in names)


def test_check_links(manual, tmp_path):
    result = chaser("check", manual, "--no-external", "-o", tmp_path / "broken.csv", timeout=300)
    changelog = f"{manual}/whatsnew/changelog.html"
    sources = [row["source"] for row in rows(tmp_path / "broken.csv") if row["url"] == changelog]
    assert result.status == 1
    assert len(sources) == len(set(sources)) == 17
    assert all(source in result.out for source in sources)


def test_collect_a_corpus(manual, tmp_path):
    filters = ("--language", "en", "--follow-canonical", "--drop-near-duplicates")
    files = ("-o", "corpus.jsonl", "--state", "corpus.state")
    result = chaser("crawl", manual, "--markdown", *filters, *files, cwd=tmp_path, timeout=300)
    assert result.status == 0, result.err
    found = {row["url"].removeprefix(manual): row for row in rows(tmp_path / "corpus.jsonl")}
    assert len(found) > 450
    assert "greatest common divisor" in found["/library/math.html"]["markdown"]
    assert ("/" in found) != ("/index.html" in found)
