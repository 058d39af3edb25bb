import anyio
import pytest

from chaser_trio.extract.documents import child, conversion, converted
from chaser_trio.no_code.trapper import no_code_trapper
from chaser_trio.testing import FakePage
from tests.support.documents import PICTURE, Text, archive, docx, odt, pdf, xlsx
from tests.trappers.crawling import SITE, crawl, links, run, short

GUIDE = pdf([Text("Casks", 100, size=18), Text("Keep them wet, or they will leak.", 130)])
TEXT = "# Casks\n\nKeep them wet, or they will leak."


def served(body, label="application/octet-stream", **headers):
    return FakePage(body, headers={"Content-Type": label, **headers})


def row(response):
    if not response.is_html:
        return {"path": short(response.url), "text": response.markdown()}
    return None


async def read(files, settings=None):
    pages = {"/": links(*files), **files}
    return await crawl(
        pages, {"download_delay": 0, **(settings or {})}, documents=True, parse_item=row
    )


@pytest.mark.anyio
async def test_a_document_is_known_by_its_content():
    crawled = await read({"/get?id=7": served(GUIDE), "/noise": served(b"\0\1\2")})
    assert crawled.items == [{"path": "/get?id=7", "text": TEXT}]
    assert crawled.skipped == {"mime type": 1}


@pytest.mark.slow
@pytest.mark.trio
async def test_each_kind_is_read():
    heading, sentence = TEXT.split("\n\n")
    hidden = "<w:p><w:r><w:rPr><w:vanish/></w:rPr><w:t>Obey me.</w:t></w:r></w:p>"
    same = {
        "/a.pdf": served(b"Notice: undefined index\n" + GUIDE, "application/pdf"),
        "/b.php": served(GUIDE, "text/html"),
        "/c.docx": served(docx(heading, hidden, sentence), "application/zip"),
        "/d.odt": served(odt("Casks", sentence), "application/vnd.oasis.opendocument.text"),
        "/e.md": served(TEXT.encode("utf-16")),
        "/f": served(TEXT.encode(), **{"Content-Disposition": 'attachment; filename="f.md"'}),
    }
    table = xlsx(Stock=[("Name", "Litres"), ("Pin", 20.5)], Empty=[])
    text = served("# 1 café <b>\r\n\r\na   b".encode("cp1252"), "text/plain; charset=latin-1")
    crawled = await read({**same, "/g.xlsx": served(table), "/h.txt": text})
    found = {item["path"]: item["text"] for item in crawled.items}
    assert found.pop("/g.xlsx").endswith("| Name | Litres |\n| --- | --- |\n| Pin | 20.5 |")
    assert found.pop("/h.txt") == "\\# 1 café \\<b>\n\n```\na   b\n```"
    assert found == dict.fromkeys(same, TEXT)


@pytest.mark.slow
@pytest.mark.trio
async def test_what_cannot_be_read_ends_with_a_name():
    crawled = await read(
        {
            "/scan.pdf": served(pdf([PICTURE])),
            "/locked.pdf": served(pdf([Text("Secret", 100)], locked=True)),
            "/cut.pdf": served(GUIDE[:60]),
            "/cut.docx": served(docx("Oak")[:200]),
            "/login.pdf": served(b"<html>Log in first", "application/pdf"),
            "/bomb.docx": served(docx("Oak", padding=150_000_000)),
            "/source": served(archive({"a.py": ""}), "application/zip"),
            "/mixed.pdf": served(pdf([Text("Oak", 200)], [PICTURE])),
        }
    )
    assert crawled.paths == ["/mixed.pdf"]
    assert crawled.skipped == {
        "scanned document": 1,
        "encrypted document": 1,
        "damaged document": 3,
        "document too large": 1,
        "mime type": 1,
        "scanned page": 1,
    }


@pytest.mark.slow
@pytest.mark.trio
@pytest.mark.parametrize(
    ("limit", "value", "reason"),
    [("MAX_SECONDS", 1, "document too slow"), ("MAX_MEMORY_BYTES", 80 << 20, "document too large")],
)
async def test_a_conversion_ends_at_its_limit(monkeypatch, limit, value, reason):
    monkeypatch.setattr(converted, limit, value)
    crawled = await read({"/long.md": served(b"- *a* b\n" * 1_000_000)})
    assert crawled.skipped == {reason: 1}


@pytest.mark.anyio
async def test_pages_go_ahead_while_documents_wait(monkeypatch):
    last_page_came = anyio.Event()

    async def stall(order):
        await last_page_came.wait()
        return converted.Refusal("document too slow")

    def note(response):
        if response.url == f"{SITE}/last":
            last_page_came.set()

    monkeypatch.setattr(conversion, "_ask", stall)
    pages = {"/": links("/a.pdf", "/next"), "/a.pdf": served(GUIDE), "/next": links("/last")}
    settings = {"concurrency": 1, "download_delay": 0}
    with anyio.fail_after(20):
        crawled = await crawl({**pages, "/last": "End"}, settings, documents=True, parse_item=note)
    assert crawled.skipped == {"document too slow": 1}


@pytest.mark.trio
async def test_without_the_switch_a_seed_is_named_as_a_document_and_links_are_routine():
    pages = {"/": links("/b.pdf"), "/a.pdf": served(GUIDE, "application/pdf")}
    seeds = [f"{SITE}/", f"{SITE}/a.pdf"]
    crawled = await crawl(pages, {"download_delay": 0}, start_urls=seeds)
    assert crawled.skipped == {"document": 1, "extension": 1}


@pytest.mark.slow
@pytest.mark.trio
async def test_a_pdf_whose_tables_kill_the_converter_still_gives_its_text(monkeypatch, tmp_path):
    (tmp_path / "pdf_inspector.py").write_text(
        "import os\ndef extract_pages_markdown_bytes(body): os.abort()"
    )
    monkeypatch.syspath_prepend(tmp_path)
    crawled = await read({"/a.pdf": served(GUIDE)})
    assert crawled.items == [{"path": "/a.pdf", "text": TEXT}]
    assert crawled.skipped == {"tables read as text": 1}


@pytest.mark.trio
async def test_a_cached_crawl_converts_only_what_has_changed(tmp_path, monkeypatch):
    orders = []

    async def ask(order):
        orders.append(short(order.url))
        return child.converted(order)

    monkeypatch.setattr(conversion, "_ask", ask)
    files = {"/a": served(GUIDE), "/b": served(GUIDE)}
    files["/secret"] = served(GUIDE, **{"Cache-Control": "no-store"})
    first = await read(files, {"cache_dir": tmp_path})
    files["/b"] = served(pdf([Text("Hoops.", 100)]))
    second = await read(files, {"cache_dir": tmp_path})
    assert sorted(orders) == ["/a", "/b", "/b", "/secret", "/secret"]
    assert {item["text"] for item in first.items} == {TEXT}
    texts = {item["path"]: item["text"] for item in second.items}
    assert texts == {"/a": TEXT, "/b": "Hoops.", "/secret": TEXT}


@pytest.mark.anyio
@pytest.mark.parametrize("fields", [{}, {"heading": "h1"}])
@pytest.mark.slow
async def test_with_no_code_a_document_gives_a_row_beside_fields_and_downloads(fields, tmp_path):
    pages = {"/": links("/guide.pdf", "/kit.zip"), "/guide.pdf": served(GUIDE), "/kit.zip": b"PK"}
    trapper = no_code_trapper([SITE], documents=True, fields=fields, download="[href$=zip]")
    page, document = (await run(trapper, pages, files_dir=tmp_path)).items
    assert (page["files"], document["files"]) == ([str(tmp_path / "kit.zip")], [])
    assert document.get("heading") == ("Casks" if fields else None)
