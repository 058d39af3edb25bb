"""`chaser crawl --documents`, on real servers."""

import pytest

from tests.support import php
from tests.support.cli import chaser
from tests.support.documents import Text, docx, pdf, xlsx
from tests.support.nginx import nginx

pytestmark = pytest.mark.slow


def guide(advice):
    chapters = {"Staves": "Dry the oak for two years.", "Hoops": advice, "Heads": "Seal with reed."}
    return pdf(
        *(
            [Text("The cooper's guide", 40), Text(title, 120, size=16), Text(text, 150)]
            for title, text in chapters.items()
        )
    )


def test_a_markdown_crawl_says_how_many_documents_it_passed_by(tmp_path):
    (root := tmp_path / "site").mkdir()
    (root / "index.html").write_text("<main><a href=a.pdf>A</a> <a href=b.png>B</a></main>")
    (root / "a.pdf").write_bytes(guide("Drive them down."))
    with nginx(root) as server:
        without = chaser("crawl", server.url, "--markdown")
        flags = ["--documents", "--content", "main", "--processes", "2"]
        read = chaser("crawl", server.url, *flags)
    assert "document (1)" in without.err
    assert "--documents" in without.err
    assert read.err == ""
    assert "Drive them down." in read.items[1]["markdown"]


def test_a_wiki_becomes_sections_and_the_next_run_reports_one_edited_paragraph(tmp_path):
    (uploads := tmp_path / "uploads").mkdir()
    (uploads / "Guide.pdf").write_bytes(guide("Drive them down."))
    (uploads / "Rules.docx").write_bytes(docx("# Safety", "Wear gloves."))
    (uploads / "Stock.xlsx").write_bytes(xlsx(Stock=[("Name", "Litres"), ("Firkin", 41)]))
    with php.mediawiki(tmp_path) as wiki:
        wiki.upload(uploads)
        wiki.edit("Cask 3", "[[Media:Guide.pdf]], [[Media:Rules.docx]] and [[Media:Stock.xlsx]]")
        command = ["crawl", f"{wiki.url}/index.php/Main_Page", "--documents", "--sections"]
        command += ["--changes", "id", "--state", tmp_path / "state"]
        command += ["--recrawl", "--cache-dir", tmp_path / "cache", "--download-delay", "0"]
        first = chaser(*command)
        (edited := tmp_path / "edited").mkdir()
        (edited / "Guide.pdf").write_bytes(guide("Rivet them cold."))
        wiki.upload(edited)
        second = chaser(*command)
    sections = {(row["url"].rpartition("/")[2], row["markdown"]) for row in first.items}
    assert sections >= {
        ("Guide.pdf#page=2", "# Hoops\n\nDrive them down."),
        ("Rules.docx", "# Safety\n\nWear gloves."),
        ("Stock.xlsx", "| Name | Litres |\n| --- | --- |\n| Firkin | 41 |"),
        ("Cask_0#Oak", f"# Cask 0\n\n## Oak\n\nSee [Cask 1]({wiki.url}/index.php/Cask_1)."),
    }
    assert [(row["_change"], row["markdown"], row["_previous"]) for row in second.items] == [
        ("changed", "# Hoops\n\nRivet them cold.", {"markdown": "# Hoops\n\nDrive them down."})
    ]


def test_a_file_that_breaks_keeps_its_sections(tmp_path):
    (root := tmp_path / "site").mkdir()
    (root / "index.html").write_text("<main><a href=a.pdf>The guide</a></main>")
    (root / "a.pdf").write_bytes(sound := guide("Drive them down."))
    flags = ["--documents", "--sections", "--changes", "id", "--recrawl", "--state", tmp_path / "s"]
    with nginx(root) as server:
        first = chaser("crawl", server.url, *flags)
        (root / "a.pdf").write_bytes(sound[:100])
        second = chaser("crawl", server.url, *flags)
    assert (len(first.items), second.items) == (4, [])
    assert "damaged document (1)" in second.err
    assert "3 kept" in second.err
