"""What files are called, and what they may not touch."""

import os
from pathlib import Path, PurePosixPath

import pytest

from chaser_trio import Response
from chaser_trio.downloads.names import name_for
from chaser_trio.extract.documents.kinds import name_of
from chaser_trio.testing import FakePage, FakeWeb
from tests.downloads.site import contents, download
from tests.support.sites import A, B

on_trio = pytest.mark.trio


def echo():
    """Each file holds its own URL."""
    return FakeWeb(default=lambda visit: visit.url.encode())


@pytest.mark.parametrize(
    ("path", "disposition", "expected"),
    [
        ("/docs/Annual%20report.pdf?v=2", "", "Annual report.pdf"),
        ("/r%C3%A9sum%C3%A9.tar.gz", "", "résumé.tar.gz"),
        ("/get.php?id=1", "", "get.pdf"),
        ("/papers/17/", "", "17.pdf"),
        ("/", "", "file.pdf"),
        ("/..%2F..%2Fx.pdf", "", "x.pdf"),
        ("/a.pdf", 'attachment; filename="b c.csv"', "b c.csv"),
        ("/a.pdf", "attachment; filename=e.csv; filename*=UTF-8''%E2%82%AC.csv", "€.csv"),
        ("/a.pdf", 'attachment; filename="caf\xc3\xa9.csv"', "café.csv"),
        ("/a.pdf", 'attachment; filename="../../.bashrc"', "bashrc"),
        ("/a.pdf", 'attachment; filename=".."', "a.pdf"),
        ("/a.pdf", "attachment; filename*0=a.pdf; filename*=b", "a.pdf"),
        ("/a.pdf", "attachment; filename*=idna''b.csv", "a.pdf"),
        ("/a.pdf", "inline", "a.pdf"),
        ("/a.pdf", 'attachment; filename="=?utf-8?B?4oKsLmNzdg==?="', "€.csv"),
        ("/a.pdf", "attachment; filename==?ISO-8859-1?Q?caf=E9_1.csv?=", "café 1.csv"),
        ("/a.pdf", 'attachment; filename="=?utf-8?Q?a?= =?utf-8?Q?b.csv?="', "ab.csv"),
        ("/a.pdf", 'attachment; filename="=?none?Q?b.csv?="', "a.pdf"),
        ("/a.pdf", 'attachment; filename="b.csv", attachment; filename="b.csv"', "b.csv"),
        ("/a.pdf", "attachment, attachment; filename=b.csv, inline", "b.csv"),
        ("/a.pdf", 'attachment; filename="b, c.csv"', "b, c.csv"),
    ],
)
def test_the_name_comes_from_the_server_or_the_url(path, disposition, expected):
    assert name_for(None, [A + path], disposition, "application/pdf") == PurePosixPath(expected)


def test_a_document_has_a_name_though_its_header_contradicts_itself():
    headers = {"content-disposition": "attachment; filename*0=a.pdf; filename*=b"}
    assert name_of(Response(url=f"{A}/a.pdf", headers=headers)._parsed) == "a.pdf"


def test_a_content_type_that_is_sent_twice_still_gives_the_extension():
    assert name_for(None, [f"{A}/get"], "", "image/png, image/png") == PurePosixPath("get.png")


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("2026/May/a.pdf", "2026/May/a.pdf"),
        ("../../a.pdf", "a.pdf"),
        ("/top/a.pdf", "top/a.pdf"),
        ("C:\\top\\a.pdf", "C_/top/a.pdf"),
        ('a<b>:"c"|?*.pdf', "a_b___c____.pdf"),
        ("nul", "_nul"),
        ("Com1 .tar.gz", "_Com1.tar.gz"),
        ("aux/con.txt", "_aux/_con.txt"),
        ("a.pdf. . ", "a.pdf"),
        ("-rf", "rf"),
        ("a\nb\0\x1b\u202e\ud800.pdf", "a b.pdf"),
        ("語" * 500 + ".pdf", "語" * 40 + ".pdf"),
        ("a/" * 500 + "b", "a/a/a/a/a/b"),
        ("..", "u.pdf"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_any_text_makes_a_safe_name(given, expected):
    assert name_for(given, [f"{A}/u.pdf"], "", None) == PurePosixPath(expected)


@on_trio
async def test_a_redirect_names_the_file_unless_the_link_does_better(files):
    pages = {f"{A}/get": FakePage.redirect(f"{B}/a.zip"), f"{A}/b.zip": FakePage.redirect("/3fa9")}
    await download(*pages, transport=FakeWeb(pages, default=lambda _: b"zip"))
    assert contents(files) == {"a.zip": b"zip", "b.zip": b"zip"}


@on_trio
async def test_files_that_differ_never_share_a_name_and_a_resume_keeps_the_names(files):
    web = echo()
    wanted = [f"{A}/1/a.pdf", f"{A}/2/a.pdf", f"{A}/A.PDF", (f"{B}/", "a.pdf"), f"{A}/1/a.pdf?2"]
    first, _ = await download(*wanted[:3], transport=web, frontier_db="state")
    second, _ = await download(*wanted[::-1], transport=web, frontier_db="state")
    assert (second[:1:-1], first[0].path) == (first, "files/a.pdf")
    assert len({file.path.lower() for file in second}) == len(contents(files)) == len(web.urls) == 5


@on_trio
async def test_a_name_stays_taken_in_a_new_pass(files):
    options = {"transport": echo(), "frontier_db": "state"}
    paths = []
    for url in (f"{A}/a.pdf", f"{B}/a.pdf", f"{B}/A.pdf"):
        (file,), _ = await download(url, recrawl=True, **options)
        paths.append(file.path.lower())
        Path(file.path).unlink()
    assert len(set(paths)) == 3


@on_trio
async def test_nothing_that_is_not_ours_is_overwritten_or_followed(files, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (files / "folder.pdf").mkdir(parents=True)
    (files / "mine.pdf").write_text("mine")
    (files / "link.pdf").symlink_to(outside / "missing")
    (files / "out").symlink_to(outside)
    names = ["mine.pdf", "link.pdf", "folder.pdf", "out/a", "mine.pdf/a", "../outside/a"]
    results, _ = await download(*((f"{A}/{n}", x) for n, x in enumerate(names)), transport=echo())
    assert [Path(file.path).read_text() for file in results] == [file.url for file in results]
    assert all(Path(file.path).resolve().is_relative_to(files.resolve()) for file in results)
    assert ((files / "mine.pdf").read_text(), contents(outside)) == ("mine", {})


@on_trio
async def test_a_crawl_without_a_state_makes_no_second_copies(files):
    first, _ = await download(f"{A}/1/a.pdf", f"{A}/2/a.pdf", transport=echo())
    second, _ = await download(f"{A}/2/a.pdf", f"{A}/1/a.pdf", transport=echo())
    assert (second[::-1], len(contents(files))) == (first, 2)


@on_trio
async def test_a_deleted_file_comes_again_and_an_edited_one_is_left_alone(files):
    wanted, web = [f"{A}/deleted", f"{A}/edited", f"{A}/touched"], echo()
    await download(*wanted, transport=web, frontier_db="state")
    (files / "deleted").unlink()
    (files / "edited").write_text("notes")
    os.utime(files / "touched", (0, 0))
    results, _ = await download(*wanted, transport=web, frontier_db="state")
    assert [Path(file.path).read_text() for file in results] == wanted
    assert (web.urls[3:], results[0].path) == (wanted[:2], "files/deleted")
    assert (files / "edited").read_text() == "notes"
