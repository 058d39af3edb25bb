"""What becomes of saved files when the site changes, or misbehaves."""

import gzip
import json
import sqlite3
from dataclasses import replace
from pathlib import Path

import pytest

from chaser_trio import Changes, Engine, Request, Trapper
from chaser_trio.no_code.trapper import no_code_trapper
from chaser_trio.policy.file_links import unsigned
from chaser_trio.testing import FakePage, FakeWeb
from tests.downloads.site import Reply, contents, download, honest, noise, serving
from tests.downloads.test_resuming import NO_RETRIES, OLD, edited
from tests.support.sites import A, links

pytestmark = pytest.mark.trio

PDF, OTHER = b"%PDF-1.7 one", b"%PDF-1.7 two"
NOTICE = "<!doctype html><p>Back soon"
PASSES = {"frontier_db": "state", "recrawl": True}


def labelled(body, content_type, **headers):
    return FakePage(body, headers={"Content-Type": content_type, **headers})


async def one_pass(targets, pages):
    """The `files` of the rows of changes, and the files that failed."""
    web = FakeWeb({f"{A}/": links(*targets), **{A + path: it for path, it in pages.items()}})
    engine = Engine(transport=web, pipeline=[Changes("url")], **PASSES)
    rows = await engine.run(no_code_trapper([f"{A}/"], download="a"))
    return [row["files"] for row in rows], engine.stats.files_failed


PAGES = {
    "at once": NOTICE,
    "by a redirect": FakePage.redirect("/notice.html"),
    "labelled as the file": labelled(NOTICE.encode(), "application/pdf"),
    "with no tags": "Back soon",
}
OTHERS = {"an error in JSON": labelled(b'{"error": 1}', "application/json"), "nothing": b""}


@pytest.mark.parametrize("link", ["/a.pdf", "/get"])
@pytest.mark.parametrize("answer", (PAGES | OTHERS).values(), ids=PAGES | OTHERS)
async def test_something_else_does_not_replace_a_file(files, link, answer):
    await one_pass([link], {link: labelled(PDF, "application/pdf")})
    bad_day = await one_pass([link], {link: answer, "/notice.html": NOTICE})
    assert (bad_day, list(contents(files).values())) == (([], {"not the file": 1}), [PDF])
    assert await one_pass([link], {link: OTHER}) == ([], {})
    assert list(contents(files).values()) == [OTHER]


@pytest.mark.parametrize("answer", PAGES.values(), ids=PAGES)
async def test_a_page_is_not_saved_as_a_pdf(files, answer):
    result = await one_pass(["/a.pdf"], {"/a.pdf": answer, "/notice.html": NOTICE})
    assert (result, contents(files)) == (([[None]], {"not the file": 1}), {})


async def test_a_wrong_label_or_a_wanted_page_is_no_failure(files):
    pages = {
        "/a.pdf": labelled(PDF, "text/html"),
        "/a.csv": "name,note\nMug,<b>new</b>",
        "/a.svg": labelled(b"<!-- drawn --><svg></svg>", "image/svg+xml"),
        "/a.xls": labelled(b"<html><table>", "application/vnd.ms-excel"),
        "/a.html": NOTICE,
        "/terms": NOTICE,
    }
    for _ in range(2):
        assert ((await one_pass(pages, pages))[1], len(contents(files))) == ({}, 6)


async def test_a_day_on_which_robots_txt_forbids_the_files_is_no_change():
    await one_pass(["/a.pdf"], {"/a.pdf": PDF})
    closed = {"/a.pdf": PDF, "/robots.txt": b"User-agent: *\nDisallow: /a.pdf"}
    assert await one_pass(["/a.pdf"], closed) == ([], {"robots.txt": 1})
    assert await one_pass(["/a.pdf"], {"/a.pdf": PDF}) == ([], {})


@pytest.mark.parametrize(
    "form",
    [
        "/{n}/a.pdf?X-Amz-Date={day}&X-Amz-Signature={day}",
        "/a.pdf?id={n}&token={day}",
        "/{day}/{n}/a.pdf",
        "/get/{day}{n}f00dfeedf00dfeed",
    ],
)
async def test_a_link_that_is_signed_daily_gives_one_file_and_no_change(files, form):
    for day in range(3):
        pages = {form.format(n=n, day=day): body for n, body in enumerate([PDF, OTHER, PDF])}
        rows, failed = await one_pass(pages, pages)
        assert (len(rows), failed) == (0 if day else 1, {})
        assert sorted(contents(files).values()) == [PDF, OTHER]


@pytest.mark.parametrize(
    "item", [lambda file: file, lambda file: {"path": "x", "files": [file]}], ids=["item", "field"]
)
@pytest.mark.parametrize(("key", "rows_of_a_change"), [("path", 1), (None, 2)])
async def test_a_file_in_an_item_has_changed_only_if_its_content_has(item, key, rows_of_a_change):
    async def parse(response):
        return item(await trapper.download(response.text))

    trapper, changes = Trapper(start_urls=[f"{A}/"], parse=parse), []
    for day, body in enumerate([PDF, PDF, OTHER]):
        link = f"{A}/a.pdf?Signature={day}"
        web = FakeWeb({f"{A}/": link, link: body})
        rows = await Engine(transport=web, pipeline=[Changes(key)], **PASSES).run(trapper)
        changes.append(len(rows))
    assert changes == [1, 0, rows_of_a_change]


async def test_a_signed_file_outlasts_an_outage_and_is_replaced(files):
    for day, answer in enumerate([PDF, FakePage(status=403), OTHER]):
        link = f"/a.pdf?Expires={day}&Signature={day}"
        assert len((await one_pass([link], {link: answer}))[0]) == (0 if day else 1)
    assert contents(files) == {"a.pdf": OTHER}


@pytest.mark.parametrize(
    "form",
    [
        "/{n}.pdf?md5={day}&expires={day}",
        "/a.pdf?token={n}{day}&e={day}",
        "/{day}f00dfeedf00dfeed/176000000{day}/{n}.pdf",
    ],
)
async def test_a_file_with_any_token_outlasts_an_outage_but_not_a_404(form):
    down, gone, rows = FakePage(status=403), FakePage(status=404), []
    for day, answers in enumerate([(PDF, OTHER), (down, down), (PDF, down), (gone, gone)]):
        pages = {form.format(n=n, day=day): answer for n, answer in enumerate(answers)}
        rows.append((await one_pass(pages, pages))[0])
    assert rows[1:] == [[], [], [[None, None]]]


async def test_a_new_link_that_fails_does_not_get_the_file_of_another():
    pages = {"/a.pdf?token=1": PDF}
    await one_pass(pages, pages)
    pages["/a.pdf?token=2"] = FakePage(status=403)
    assert (await one_pass(pages, pages))[0] == [["files/a.pdf", None]]


async def test_of_namesakes_in_hashed_folders_none_stands_for_another():
    sold, stays, new = (f"/{n}f00dfeedf00dfeed/manual.pdf" for n in range(3))
    await one_pass([sold, stays], {sold: PDF, stays: OTHER})
    [[first, _]], _ = await one_pass([new, stays], {new: FakePage(status=403), stays: OTHER})
    assert first is None


async def test_an_address_that_is_signed_daily_is_no_change():
    trapper = Trapper(start_urls=[f"{A}/"], parse=lambda page: {"n": 1, "image": page.text})
    changes = []
    for day, name in enumerate("aab"):
        web = FakeWeb({f"{A}/": f"{A}/{name}.jpg?Expires={day}&Signature={day}"})
        rows = await Engine(transport=web, pipeline=[Changes("n")], **PASSES).run(trapper)
        changes.append(len(rows))
    assert changes == [1, 0, 1]


@pytest.mark.parametrize("url", ["/get?sig=1", "/get.php?sig=1", "/a.pdf?token=1&expires=2"])
async def test_what_may_choose_the_file_is_no_signature(url):
    assert unsigned(A + url) == A + url


async def test_a_shared_file_is_not_replaced_for_one_of_its_links():
    pages = {"/1/a.pdf": PDF, "/2/a.pdf": PDF}
    assert await one_pass(pages, pages) == ([["files/a.pdf"] * 2], {})
    for changed in pages:
        served = pages | {changed: OTHER}
        (paths,), _ = await one_pass(pages, served)
        assert [Path(path).read_bytes() for path in paths] == list(served.values())


def as_format_2_stored_them():
    with sqlite3.connect("state") as db:
        found = db.execute("SELECT value FROM records WHERE value LIKE '%source%'").fetchall()
        for (value,) in found:
            record = json.loads(json.loads(value))
            del record["version"]["source"]
            older = json.dumps(json.dumps(record))
            db.execute("UPDATE records SET value = ? WHERE value = ?", [older, value])
    db.close()
    assert found


@pytest.mark.parametrize("is_old", [False, True])
async def test_a_validator_holds_only_where_it_came_from(files, is_old):
    def dated(body, date):
        def answer(visit):
            sent.append(is_sent := "if-modified-since" not in visit.headers)
            return FakePage(body, headers={"Last-Modified": date}) if is_sent else unchanged

        return answer

    sent, unchanged = [], FakePage(status=304)
    pages = {"/2.pdf": dated(PDF, "Mon, 05 Oct 2026 10:00:00 GMT")}
    pages |= {"/1.pdf": dated(OTHER, "Sun, 05 Oct 2025 10:00:00 GMT")}
    for target in ("/2.pdf", "/2.pdf", "/1.pdf"):
        await one_pass(["/latest"], pages | {"/latest": FakePage.redirect(target)})
        if is_old:
            as_format_2_stored_them()
    assert (sent, list(contents(files).values())) == ([True, is_old, True], [OTHER])


TAILS = {
    "with its range": lambda reply: reply,
    "with no range": lambda reply: edited(reply, Content_Range=None),
    "with half a range": lambda reply: edited(reply, Content_Range="bytes 99744-"),
    "whole after all": lambda reply: replace(edited(reply, Content_Length=len(OLD)), body=OLD),
}


@pytest.mark.parametrize("change", TAILS.values(), ids=TAILS)
async def test_a_range_that_comes_with_a_200_is_not_the_file(files, change):
    def answer(number, asked):
        reply = replace(honest(OLD, asked), status=200, cut_at=None if number else 100_000)
        return change(reply) if asked["Range"] else reply

    with serving(answer) as site:
        await download(f"{site.url}/a.pdf")
    assert contents(files) == {"a.pdf": OLD}


LAPSES = {
    "403": Reply(403, {}, b""),
    "redirect": Reply(302, {"Location": "/expired"}, b""),
    "page": Reply(200, {"Content-Type": "text/html"}, NOTICE.encode()),
}


def signing(lapse, cut_at):
    """Each signature is good for one request."""

    def answer(number, asked):
        if asked["X-Path"] == "/a.pdf":
            return Reply(302, {"Location": f"/store?for={number + 1}"}, b"")
        if asked["X-Path"] == f"/store?for={number}":
            return replace(honest(OLD, asked), cut_at=cut_at(number))
        return lapse

    return answer


@pytest.mark.parametrize("lapse", LAPSES.values(), ids=LAPSES)
async def test_a_cut_download_asks_its_link_again_when_the_redirect_has_expired(files, lapse):
    with serving(signing(lapse, lambda number: 100_000 if number == 1 else None)) as site:
        request = Request(f"{site.url}/a.pdf", headers={"X-Key": "1"})
        await download(request, retry=NO_RETRIES)
    assert contents(files) == {"a.pdf": OLD}
    assert [asked["X-Key"] for asked in site.asked if asked["X-Path"] == "/a.pdf"] == ["1", "1"]


async def test_a_page_in_place_of_the_rest_costs_none_of_the_bytes(files):
    with serving(signing(LAPSES["page"], lambda _: 110_000)) as site:
        await download(f"{site.url}/a.pdf")
    assert (contents(files), site.sent < 1.01 * len(OLD)) == ({"a.pdf": OLD}, True)


async def test_asking_again_ends_if_it_gets_no_further(files):
    def answer(number, asked):
        del asked["If-Range"]
        return signing(LAPSES["page"], lambda _: 100_000)(number, asked)

    with serving(answer) as site:
        results, _ = await download(f"{site.url}/a.pdf")
    assert (results, contents(files), len(site.asked) < 20) == (["network"], {}, True)


@pytest.mark.parametrize("http_client", ["builtin", "httpx"])
@pytest.mark.parametrize(
    ("name", "is_published_packed", "is_packed_in_transit"),
    [("a.csv.gz", True, False), ("a.tgz", True, True), ("a.csv", False, True)],
)
async def test_a_file_is_saved_as_it_was_published(
    files, http_client, name, is_published_packed, is_packed_in_transit
):
    published = gzip.compress(noise(50_000)) if is_published_packed else noise(50_000)
    body = gzip.compress(published) if is_packed_in_transit else published

    def answer(number, asked):
        reply = edited(honest(body, asked), Content_Encoding="gzip")
        return replace(reply, cut_at=None if number else 20_000)

    with serving(answer) as site:
        await download(f"{site.url}/{name}", http_client=http_client)
    assert contents(files) == {name: published}
    assert ("Range" in site.asked[1]) == (not is_packed_in_transit)


@pytest.mark.parametrize(
    ("page", "saved"),
    [
        (labelled(PDF, "text/html", **{"Content-Disposition": "attachment"}), PDF),
        (labelled(PDF, "application/pdf"), PDF),
        (labelled(NOTICE, "text/html"), OTHER),
    ],
)
async def test_only_a_page_is_left_for_its_refresh(files, page, saved):
    page = FakePage(page.body, headers={**page.headers, "Refresh": "0; url=/next"})
    await download(f"{A}/get", transport=FakeWeb({f"{A}/get": page, f"{A}/next": OTHER}))
    assert list(contents(files).values()) == [saved]
