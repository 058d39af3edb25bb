"""Downloads over real connections that are cut, stall or lie."""

import gzip
import hashlib
import resource
import zlib
from dataclasses import replace

import anyio
import httpx
import pytest

from chaser_trio import Engine, File, OutputError, RetryPolicy, Session
from tests.downloads.site import Downloader, Reply, contents, download, honest, noise, serving
from tests.support.nginx import nginx
from tests.support.proxies import tinyproxy

OLD, NEW = noise(300_000, 1), noise(300_000, 2)
NO_RETRIES = RetryPolicy(max_retries=0)

on_trio = pytest.mark.trio


def cut_once(then, **changes):
    """The first answer is a third of `OLD`, and `then(headers)` gives the others."""

    def answer(number, asked):
        return then(asked) if number else replace(honest(OLD, asked), cut_at=100_000, **changes)

    return answer


def edited(reply, **headers):
    changed = reply.headers | {name.replace("_", "-"): value for name, value in headers.items()}
    return replace(reply, headers={name: value for name, value in changed.items() if value})


@pytest.mark.anyio
async def test_a_file_that_is_cut_again_and_again_carries_on_at_no_cost(files):
    with serving(lambda _, asked: replace(honest(OLD, asked), cut_at=20_000)) as site:
        (file,), stats = await download(f"{site.url}/a.pdf", retry=NO_RETRIES, max_body_bytes=10)
    assert file == File(
        url=f"{site.url}/a.pdf",
        path="files/a.pdf",
        size=len(OLD),
        sha256=hashlib.sha256(OLD).hexdigest(),
        content_type="application/pdf",
    )
    assert contents(files) == {"a.pdf": OLD}
    assert (len(site.asked), stats.files_ok, stats.file_bytes) == (16, 1, site.sent)
    assert site.sent < 1.02 * len(OLD)


@pytest.mark.anyio
async def test_a_stall_ends_a_try_and_the_next_carries_on(files):
    with serving(cut_once(lambda asked: honest(OLD, asked), stalls=True)) as site:
        _, stats = await download(f"{site.url}/a.pdf", retry=NO_RETRIES, timeout=0.5)
    assert contents(files) == {"a.pdf": OLD}
    assert (stats.timeouts, site.sent < 1.01 * len(OLD)) == (1, True)


@on_trio
async def test_a_date_serves_where_there_is_no_strong_etag(files):
    date = "Mon, 05 Oct 2026 10:00:00 GMT"

    def answer(number, asked):
        as_if = {"Range": asked["Range"], "If-Range": honest(OLD, {}).headers["ETag"]}
        reply = honest(OLD, as_if if asked["If-Range"] == date else {})
        return replace(edited(reply, ETag='W/"a"', Last_Modified=date), cut_at=200_000)

    with serving(answer) as site:
        await download(f"{site.url}/a.pdf", retry=NO_RETRIES)
    assert contents(files) == {"a.pdf": OLD}


def ranged(change):
    """A server that is honest when it is asked for the whole file."""
    return lambda asked: change(honest(OLD, asked)) if asked["Range"] else honest(OLD, asked)


def changed_despite_if_range(asked):
    """It takes no notice of `If-Range`, and only the new file's start differs."""
    content = b"new" + OLD[3:]
    matching = honest(content, {}).headers["ETag"] if asked["Range"] else None
    return honest(content, {"Range": asked["Range"], "If-Range": matching})


def changed_under_the_same_etag(asked):
    reply = honest(OLD, asked)
    return replace(reply, body=NEW[-len(reply.body) :])


def compressed(reply):
    body = gzip.compress(reply.body, 1)
    return replace(edited(reply, Content_Encoding="gzip", Content_Length=len(body)), body=body)


def ten_bytes_long(reply):
    return replace(edited(reply, Content_Length=None), body=reply.body + bytes(10))


def only_a_part(reply):
    start = len(OLD) - len(reply.body)
    body = reply.body[:50_000]
    span = f"bytes {start}-{start + len(body) - 1}/{len(OLD)}"
    return replace(edited(reply, Content_Range=span, Content_Length=len(body)), body=body)


def claims_to_end_early(reply):
    reply = only_a_part(reply)
    span = reply.headers["Content-Range"].partition("/")[0]
    return edited(reply, Content_Range=f"{span}/{int(span.partition('-')[2]) + 1}")


MISBEHAVIOURS = {
    "ignores Range": (lambda asked: honest(OLD, {}), OLD),
    "has a new file": (lambda asked: honest(NEW, asked), NEW),
    "has a shorter file": (lambda asked: honest(b"short", asked), b"short"),
    "ignores If-Range": (changed_despite_if_range, b"new" + OLD[3:]),
    "keeps the ETag for a new file": (changed_under_the_same_etag, NEW),
    "sends the start as the rest": (ranged(lambda r: replace(r, body=OLD[: len(r.body)])), OLD),
    "names another range": (
        ranged(lambda r: edited(r, Content_Range="bytes 5-200260/300000")),
        OLD,
    ),
    "names no range": (ranged(lambda r: edited(r, Content_Range=None)), OLD),
    "names a shorter file": (ranged(claims_to_end_early), OLD),
    "sends more than its range": (ranged(ten_bytes_long), OLD),
    "sends small ranges": (ranged(only_a_part), OLD),
    "refuses ranges": (ranged(lambda r: Reply(416, {}, b"")), OLD),
    "compresses a range": (ranged(compressed), OLD),
    "compresses the whole": (lambda asked: compressed(honest(OLD, {})), OLD),
}


@on_trio
@pytest.mark.parametrize(("then", "expected"), MISBEHAVIOURS.values(), ids=MISBEHAVIOURS)
async def test_no_server_gets_a_file_spliced_or_short(files, then, expected):
    with serving(cut_once(then)) as site:
        (file,), _ = await download(f"{site.url}/a.pdf")
    assert contents(files) == {"a.pdf": expected}
    assert (file.size, file.sha256) == (len(expected), hashlib.sha256(expected).hexdigest())


def without_its_last_blocks(asked):
    packer = zlib.compressobj(wbits=31)
    body = packer.compress(OLD[:1000]) + packer.flush(zlib.Z_FULL_FLUSH)
    return Reply(200, {"Content-Encoding": "gzip", "ETag": '"a"'}, body)


HOPELESS = {
    "no validator": lambda asked: replace(edited(honest(OLD, asked), ETag=None), cut_at=100_000),
    "no ranges": lambda asked: replace(honest(OLD, {}), cut_at=100_000),
    "compressed": lambda asked: replace(compressed(honest(OLD, {})), cut_at=100_000),
    "cut between two compressed blocks": without_its_last_blocks,
}


@on_trio
@pytest.mark.parametrize("answer", HOPELESS.values(), ids=HOPELESS)
async def test_a_file_that_never_comes_whole_fails_and_leaves_nothing(files, answer):
    with serving(lambda _, asked: answer(asked)) as site:
        results, stats = await download(f"{site.url}/a.pdf", frontier_db="state")
    assert (results, stats.files_failed, contents(files)) == (["network"], {"network": 1}, {})
    assert len(site.asked) <= 6


TOO_LARGE = {
    "declared": Reply(200, {"Content-Length": 1 << 40}, b"", stalls=True),
    "undeclared": Reply(200, {}, OLD, stalls=True),
    "compressed": compressed(honest(bytes(1 << 20), {})),
}


@on_trio
@pytest.mark.parametrize("reply", TOO_LARGE.values(), ids=TOO_LARGE)
async def test_a_file_over_the_limit_fails_at_once(files, reply):
    with serving(lambda *_: reply) as site:
        results, _ = await download(*[f"{site.url}/a"] * 2, max_file_bytes=200_000)
    assert (results, len(site.asked), contents(files)) == (["file too large"] * 2, 1, {})


@pytest.mark.anyio
async def test_a_disk_that_takes_no_more_stops_the_crawl_which_then_resumes(files):
    content, limits = noise(12 << 20), resource.getrlimit(resource.RLIMIT_FSIZE)
    with serving(lambda _, asked: honest(content, asked)) as site:
        resource.setrlimit(resource.RLIMIT_FSIZE, (8 << 20, limits[1]))
        try:
            with pytest.raises(OutputError, match="cannot save files in files: File too large"):
                await download(f"{site.url}/a.pdf", frontier_db="state")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert not (files / "a.pdf").exists()
        await download(f"{site.url}/a.pdf", frontier_db="state")
    assert contents(files) == {"a.pdf": content}
    assert int(site.asked[1]["Range"][6:-1]) > 4 << 20


async def stopped_half_way(site, files, **options):
    engine = Engine(obey_robots=False, **options)
    async with engine.open(Downloader(wanted=[f"{site.url}/a.pdf"]), stream=False) as crawl:
        while engine.stats.file_bytes < 100_000:
            await anyio.sleep(0.01)
        assert engine.stats.file_bytes_per_second > 0
        assert not (files / "a.pdf").exists()
        await crawl.stop()
        await crawl.wait()


@pytest.mark.anyio
@pytest.mark.parametrize("damage", [b"", bytes(1000)], ids=["intact", "after a power cut"])
async def test_a_stopped_download_resumes_from_bytes_that_are_still_right(files, damage):
    with serving(cut_once(lambda asked: honest(OLD, asked), stalls=True)) as site:
        await stopped_half_way(site, files, frontier_db="state")
        with next(files.rglob("*.part")).open("r+b") as part:
            part.write(damage)
        await download(f"{site.url}/a.pdf", frontier_db="state")
    assert contents(files) == {"a.pdf": OLD}
    assert ("Range" in site.asked[1]) == (not damage)


@on_trio
async def test_without_a_state_a_stop_leaves_nothing(files):
    with serving(cut_once(None, stalls=True)) as site:
        await stopped_half_way(site, files)
    assert contents(files) == {}


@pytest.mark.anyio
async def test_a_download_that_nobody_waits_for_is_given_up(files):
    class Impatient(Downloader):
        async def start_requests(self):
            with anyio.move_on_after(0.2):
                await self.download(f"{site.url}/a.pdf")

    with serving(cut_once(None, stalls=True)) as site, anyio.fail_after(10):
        await Engine(obey_robots=False).run(Impatient())
    assert (len(site.asked), contents(files)) == (1, {})


LOGIN_PAGE = Reply(200, {"Content-Type": "text/html", "ETag": '"login"'}, b"<p>Please log in")
TURNED_AWAY = {
    "401": (Reply(401, {}, b"who are you?"), None),
    "redirect": (Reply(302, {"Location": "/login"}, b""), None),
    "login page": (LOGIN_PAGE, lambda _, response: "Please log in" in response.text),
}


@on_trio
@pytest.mark.parametrize("had_begun", [True, False])
@pytest.mark.parametrize(("refusal", "expired"), TURNED_AWAY.values(), ids=TURNED_AWAY)
async def test_a_download_carries_on_after_a_new_login(files, refusal, expired, had_begun):
    class Member(Downloader):
        session = Session(login="log_in", expired=expired and "has_expired")
        has_expired, logins = expired, 0

        async def log_in(self):
            await self.fetch(f"{site.url}/login")
            self.logins += 1
            return {"X-Login": str(self.logins)}

    def answer(number, asked):
        if asked["X-Path"] == "/login":
            return LOGIN_PAGE
        if had_begun and number == 1:
            return replace(honest(OLD, asked), cut_at=100_000)
        return honest(OLD, asked) if asked["X-Login"] == "2" else refusal

    with serving(answer) as site:
        await Engine(obey_robots=False, retry=NO_RETRIES).run(Member(wanted=[f"{site.url}/a.pdf"]))
    assert contents(files) == {"a.pdf": OLD}
    assert site.sent < 1.01 * len(OLD)


@on_trio
async def test_a_download_outlasts_any_number_of_logins_and_is_not_used_to_test_one(files):
    class Member(Downloader):
        session, logins = Session(login="log_in"), 0

        def log_in(self):
            self.logins += 1
            return {"X-Login": str(self.logins)}

    def answer(number, asked):
        """Each login is good for one request."""
        if asked["X-Login"] in used:
            return Reply(401, {}, b"")
        used.add(asked["X-Login"])
        is_small = asked["X-Path"] == "/small.pdf"
        return replace(honest(b"small" if is_small else OLD, asked), cut_at=40_000)

    used = set()
    with serving(answer) as site:
        trapper = Member(
            wanted=[f"{site.url}/small.pdf", f"{site.url}/a.pdf"], start_urls=[site.url]
        )
        await Engine(obey_robots=False, retry=NO_RETRIES).run(trapper)
    assert contents(files) == {"small.pdf": b"small", "a.pdf": OLD}
    assert [asked["X-Path"] for asked in site.asked].count("/small.pdf") == 1


@on_trio
async def test_a_users_own_transport_streams_and_resumes(files):
    with serving(cut_once(lambda asked: honest(OLD, asked))) as site:
        async with httpx.AsyncHTTPTransport() as transport:
            await download(f"{site.url}/a.pdf", transport=transport, retry=NO_RETRIES)
    assert contents(files) == {"a.pdf": OLD}


@on_trio
async def test_a_download_goes_through_the_proxy(files):
    with serving(lambda _, asked: honest(OLD, asked)) as site, tinyproxy() as proxy:
        await download(f"{site.url}/a.pdf", proxy=proxy.url)
        assert "tinyproxy" in site.asked[0]["Via"]
    assert contents(files) == {"a.pdf": OLD}


@pytest.mark.anyio
@pytest.mark.slow
async def test_over_http2_a_download_may_take_longer_than_the_timeout(files, tmp_path):
    (tmp_path / "a.bin").write_bytes(content := noise(5 << 20))
    with nginx(tmp_path, http2=True, config="limit_rate 4m;") as server:
        options = {"verify": server.ca_file, "timeout": 0.8}
        _, stats = await download(f"{server.url}/a.bin", **options)
        assert [each.protocol for each in server.requests()] == ["HTTP/2.0"]
    assert contents(files) == {"a.bin": content}
    assert stats.elapsed > 0.8 > stats.latency_sum
