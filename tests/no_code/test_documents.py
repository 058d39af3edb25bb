"""`chaser crawl --documents`, on real servers."""

import pytest

from tests.support.cli import chaser
from tests.support.documents import Text, pdf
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
