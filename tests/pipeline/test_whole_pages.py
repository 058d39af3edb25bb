import gzip

import pytest
from fastwarc.warc import ArchiveIterator, WarcRecordType

from chaser_trio import PageStore, Request, Response, WarcStore
from tests.pipeline.driver import read_jsonl

pytestmark = pytest.mark.trio


async def save(frontier, store, *responses):
    async with frontier.running(store):
        for response in responses:
            await store.begin_page("key", response)
        await frontier.checkpoint(store, closed=True)


async def test_pages_get_safe_names_and_an_index_back_to_their_urls(tmp_path, frontier):
    paths = ["a", "A", "..%2f..%2fetc", "con?x=<>|", "é" * 500]
    html = {"Content-Type": "text/html; charset=utf-8"}
    pages = [
        Response(url=f"https://books.example/{p}", headers=html, body=p.encode()) for p in paths
    ]
    script = Response(
        url="https://books.example/run.sh", headers={"Content-Type": "application/x-sh"}
    )
    dropped = Response(url="https://books.example/film", body_dropped=True)
    folder = tmp_path / "saved"
    await save(frontier, PageStore(folder), *pages, script, dropped, None)
    *index, last = read_jsonl(folder / "index.jsonl")
    assert [(entry["url"], (folder / entry["file"]).read_bytes()) for entry in index] == [
        (page.url, page.body) for page in pages
    ]
    assert index[2]["file"] == "pages/000000/000000003-books-example-2f-2fetc.html"
    assert last["file"] == "pages/000000/000000006-books-example-run-sh.bin"


async def test_overwriting_pages_spares_other_files_in_the_folder(tmp_path, frontier):
    (notes := tmp_path / "pages" / "000000" / "notes.txt").parent.mkdir(parents=True)
    notes.write_text("mine")
    (old := notes.with_name("000000007-old.html")).write_text("old")
    await save(frontier, PageStore(tmp_path, if_exists="overwrite"), LOGIN)
    assert notes.exists()
    assert not old.exists()


LOGIN = Response(
    url="https://books.example/login?next=1#top",
    request=Request(
        "https://me:secret@books.example/login",
        method="POST",
        body="password=secret",
        headers={"Cookie": "id=secret", "X-Token": "secret"},
    ),
    http_version="HTTP/2",
    headers={
        "Content-Encoding": "br",
        "Transfer-Encoding": "chunked",
        "Content-Length": "3",
        "Set-Cookie": "id=secret",
        "X-Name": "caf\xe9",
    },
    body=b"the decoded body",
)


@pytest.mark.parametrize("name", ["a.warc", "a.warc.gz"])
async def test_another_reader_accepts_the_archive_and_its_digests(tmp_path, frontier, name):
    for response in (LOGIN, Response(url="https://books.example/empty", status=299)):
        await save(frontier, WarcStore(tmp_path / name), response)
    with (tmp_path / name).open("rb") as file:
        records = [
            (record.record_type, record.verify_block_digest(), record.stream_pos)
            for record in ArchiveIterator(file, parse_http=False)
        ]
    kinds, verified, starts = zip(*records, strict=True)
    assert kinds == (
        WarcRecordType.warcinfo,
        *[WarcRecordType.response, WarcRecordType.request] * 2,
    )
    assert all(verified)
    decode = gzip.decompress if name.endswith(".gz") else bytes
    archive = (tmp_path / name).read_bytes()
    assert all(decode(archive[start:]).startswith(b"WARC/1.1\r\n") for start in starts)


async def test_archived_headers_agree_with_the_body_and_hold_no_credential(tmp_path, frontier):
    await save(frontier, WarcStore(tmp_path / "a.warc"), LOGIN)
    archive = (tmp_path / "a.warc").read_bytes()
    assert (
        b"HTTP/1.1 200 OK\r\nX-Name: caf\xe9\r\nContent-Length: 16\r\n\r\nthe decoded body"
        in archive
    )
    assert b"POST /login?next=1 HTTP/1.1\r\nHost: books.example\r\n\r\n\r\n\r\n" in archive
    assert b"secret" not in archive


async def test_both_records_of_a_page_are_dated_at_its_capture(tmp_path, frontier):
    await save(frontier, WarcStore(tmp_path / "a.warc"), LOGIN.replace(fetched_at=1_700_000_000.5))
    assert (tmp_path / "a.warc").read_bytes().count(b"WARC-Date: 2023-11-14T22:13:20.500000Z") == 2
