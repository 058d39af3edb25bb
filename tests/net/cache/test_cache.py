import errno
import os
import shutil
import subprocess
import sys
import time
from contextlib import aclosing
from email.utils import formatdate
from itertools import count
from pathlib import Path

import pytest
import trio
from msgspec.structs import replace

from chaser_trio.errors import ChaserError
from chaser_trio.headers import Headers
from chaser_trio.net.cache.files import CachedResponse, CacheFiles, zstd
from chaser_trio.net.cache.keys import key_of
from chaser_trio.net.cache.transport import Cache
from chaser_trio.net.network import Network
from chaser_trio.net.transport import BrowserOptions, HttpRequest, HttpResponse
from chaser_trio.policy.cookies import Cookie
from chaser_trio.policy.faults import Fault, FetchError
from chaser_trio.settings.fields import Settings
from tests.support.nginx import nginx

URL = "https://books.example/page"
FRESH = {"Cache-Control": "max-age=3600"}
STALE = {"Cache-Control": "max-age=0", "ETag": '"one"'}


def response(status=200, headers=None, body=b"page", **more):
    return HttpResponse(status=status, headers=Headers(headers), body=body, **more)


def request(headers=None, url=URL, **more):
    return HttpRequest(url=url, headers=Headers(headers), **more)


class Site:
    """Gives its responses in order, the last one for ever."""

    def __init__(self, *responses):
        self.responses, self.requests, self.closed = list(responses), [], False

    async def send(self, request):
        await request.on_sent()
        self.requests.append(request)
        return self.responses.pop(0) if len(self.responses) > 1 else self.responses[0]

    async def aclose(self):
        self.closed = True


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def crawl(folder):
    """Send requests as one crawl, and return the last response."""

    async def run(mode, site, *requests):
        async with Cache(folder, mode) as cache:
            return [await cache.wrap(site).send(each) for each in requests or [request()]][-1]

    return run


async def fault_of(sending):
    with pytest.raises(FetchError) as caught:
        await sending
    return caught.value.fault


def entry_files(folder):
    return [path for path in (folder / "entries").rglob("*") if path.is_file()]


@pytest.mark.anyio
async def test_a_fresh_hit_costs_no_request_and_no_delay(crawl):
    site, sent = Site(response(200, FRESH | {"Age": "100"})), []

    async def on_sent():
        sent.append(1)

    first = await crawl("http", site, request(on_sent=on_sent))
    second = await crawl("http", site, request(on_sent=on_sent))
    assert (first.from_cache, second.from_cache, second.body, sent) == (False, True, b"page", [1])
    assert 100 <= int(second.headers["age"]) < 200


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("headers", "requests"),
    [
        ({"Cache-Control": "private, max-age=600"}, 1),
        ({"Expires": formatdate(time.time() + 86_400, usegmt=True)}, 1),
        ({"Last-Modified": "Mon, 01 Jan 2001 00:00:00 GMT"}, 1),
        ({}, 2),
        ({"Cache-Control": "no-store, max-age=600"}, 2),
        ({"Cache-Control": "no-cache, max-age=600"}, 2),
        ({"Cache-Control": "s-maxage=600"}, 2),
        ({"Expires": "0"}, 2),
        ({"Expires": "Mon, 01 Jan 99999999999999999999 00:00:00 GMT"}, 2),
        (FRESH | {"Age": "3600"}, 2),
        (FRESH | {"Age": "9" * 30}, 2),
        (FRESH | {"Vary": "*"}, 2),
    ],
)
async def test_the_headers_decide_what_is_fresh(crawl, headers, requests):
    site = Site(response(200, headers))
    await crawl("http", site, request(), request())
    assert len(site.requests) == requests


@pytest.fixture
def wait(monkeypatch):
    """Move the system's clock on, which is the one that freshness follows."""

    def wait(seconds):
        then = time.time
        monkeypatch.setattr(time, "time", lambda: then() + seconds)

    return wait


@pytest.mark.anyio
@pytest.mark.parametrize("by_304", [False, True])
@pytest.mark.parametrize("ahead", [0, 3600])
@pytest.mark.parametrize(
    "lifetime",
    [
        lambda now: {"Cache-Control": "max-age=100"},
        lambda now: {"Cache-Control": "max-age=600", "Age": "500"},
        lambda now: {"Expires": formatdate(now + 100, usegmt=True)},
        lambda now: {"Expires": formatdate(now + 600, usegmt=True), "Age": "500"},
    ],
)
async def test_a_servers_fast_clock_keeps_nothing_fresh(crawl, wait, lifetime, ahead, by_304):
    now = time.time() + ahead
    fields = {"Date": formatdate(now, usegmt=True), **lifetime(now)}
    site = Site(response(200, fields))
    if by_304:
        await crawl("http", Site(response(200, {"ETag": '"one"', "Age": "9000"})))
        site = Site(response(304, fields), response(200, fields))
    await crawl("http", site)
    wait(50)
    assert (await crawl("http", site)).headers["date"] == fields["Date"]
    assert len(site.requests) == 1
    wait(51)
    await crawl("http", site)
    assert len(site.requests) == 2


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["http", "replay", "offline"])
async def test_a_hit_says_when_it_was_fetched(crawl, wait, mode):
    started = time.time()
    await crawl("http", Site(response(200, FRESH)))
    wait(1000)
    assert (await crawl(mode, Site())).fetched_at == pytest.approx(started, abs=60)


def test_a_file_that_another_has_open_is_waited_for_as_windows_demands(folder, monkeypatch):
    def refuse_every_other_call(owner, name):
        real, calls = getattr(owner, name), count()

        def busy(*args):
            if next(calls) % 2 == 0:
                raise PermissionError(errno.EACCES, "Access is denied")
            return real(*args)

        monkeypatch.setattr(owner, name, busy)

    for owner, name in [(os, "replace"), (Path, "read_bytes"), (shutil, "rmtree")]:
        refuse_every_other_call(owner, name)
    files, key = CacheFiles(folder, busy_seconds=5), key_of(request())
    entry = CachedResponse(response=response(), crawl="a", truncated=False, vary=None)
    files.open(read_only=False)
    files.write(key, entry)
    assert files.read(key) == (entry, True)
    files.forget(key)
    assert entry_files(folder) == []


@pytest.mark.anyio
async def test_a_304_gives_the_stored_response_and_renews_it(crawl):
    modified = "Mon, 01 Jan 2001 00:00:00 GMT"
    site = Site(
        response(200, STALE | {"ETag": '"\xe9"', "Last-Modified": modified}),
        response(304, FRESH, b""),
    )
    second = await crawl("http", site, request(), request())
    assert (second.status, second.body, second.from_cache) == (200, b"page", True)
    assert site.requests[1].headers["if-none-match"].encode("utf-8", "surrogateescape") == b'"\xe9"'
    assert site.requests[1].headers["if-modified-since"] == modified
    await crawl("http", site)
    assert len(site.requests) == 2


@pytest.mark.anyio
async def test_a_304_for_another_version_is_asked_again_without_conditions(crawl):
    site = Site(response(200, STALE), response(304, {"ETag": '"two"'}, b""), response(body=b"new"))
    assert await fault_of(crawl("http", site, request(), request())) is Fault.STALE
    assert (await crawl("http", site)).body == b"new"
    assert "if-none-match" not in site.requests[2].headers


@pytest.mark.anyio
async def test_a_changed_page_replaces_the_stored_one_and_an_outage_does_not(crawl):
    site = Site(response(200, STALE), response(200, STALE, b"new"), response(503, FRESH))
    assert (await crawl("http", site, request(), request(), request())).status == 503
    assert (await crawl("offline", site)).body == b"new"


@pytest.mark.anyio
async def test_another_variant_is_neither_served_nor_revalidated(crawl):
    site = Site(response(200, FRESH | {"Vary": "Accept-Encoding, Cookie", "ETag": '"x"'}))
    ann, bob = request({"Cookie": "id=ann"}), request({"Cookie": "id=bob"})
    assert (await crawl("http", site, ann, ann)).from_cache
    assert not (await crawl("http", site, bob)).from_cache
    assert "if-none-match" not in site.requests[-1].headers


@pytest.mark.anyio
async def test_a_post_makes_its_url_and_its_location_be_fetched_again(crawl):
    site, account = Site(response(200, FRESH)), request(url="https://books.example/account")
    await crawl("http", site, request(), account)
    await crawl("http", Site(response(303, {"Location": "/account#top"})), request(method="POST"))
    await crawl("http", site, request(), account)
    assert len(site.requests) == 4


@pytest.mark.anyio
async def test_a_post_also_reaches_a_location_in_raw_utf_8(crawl):
    site, page = Site(response(200, FRESH)), request(url="https://books.example/caf%C3%A9")
    location = "/café".encode().decode("latin-1")
    await crawl("http", site, page)
    await crawl("http", Site(response(303, {"Location": location})), request(method="POST"))
    await crawl("http", site, page)
    assert len(site.requests) == 2


@pytest.mark.anyio
async def test_a_stored_cookie_never_overwrites_a_live_session(crawl):
    old, new = {"Set-Cookie": "id=old"}, {"Set-Cookie": "id=new"}
    site = Site(response(200, STALE | old), response(304), response(304, FRESH | new))
    seen = [(await crawl("http", site)).headers.get("set-cookie") for _ in range(4)]
    assert seen == ["id=old", None, "id=new", None]


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["replay", "offline"])
async def test_a_login_is_replayed_step_by_step(crawl, mode):
    steps = [request(), request(method="POST", body=b"pw=1"), request({"Cookie": "id=7"})]
    responses = [response(302), response(303, {"Set-Cookie": "id=7"}), response(body=b"secret")]
    site = Site(*responses)
    await crawl("replay", site, *steps)
    for step, expected in zip(steps, responses, strict=True):
        got = await crawl(mode, site, step)
        assert got == replace(expected, from_cache=True, fetched_at=got.fetched_at)
    assert (await crawl(mode, site, request({"Cookie": "id=8"}))).body == b"secret"


@pytest.mark.anyio
async def test_replay_asks_again_when_the_recording_crawl_does(crawl):
    site = Site(response(body=b"captcha"), response(body=b"page"))
    assert (await crawl("replay", site, request(), request())).body == b"page"
    assert (await crawl("replay", site, request(), request())).body == b"page"
    assert len(site.requests) == 2


@pytest.mark.anyio
@pytest.mark.parametrize(("status", "hit"), [(200, True), (302, False), (403, False)])
async def test_a_new_cookie_gets_past_a_recorded_refusal(crawl, status, hit):
    await crawl("replay", Site(response(status)))
    assert (await crawl("replay", Site(response()), request({"Cookie": "id=1"}))).from_cache == hit


@pytest.mark.anyio
@pytest.mark.parametrize("status", [200, 302, 403, 404, 408, 429, 500, 503])
async def test_replay_keeps_all_but_passing_failures(crawl, status):
    site = Site(response(status, {"Cache-Control": "no-store, max-age=600"}))
    await crawl("replay", site)
    assert (await crawl("replay", site)).from_cache == (status < 408)
    assert not (await crawl("http", site)).from_cache


@pytest.mark.anyio
@pytest.mark.parametrize(
    "other",
    [
        request(method="POST", body=b"b"),
        request(body=b"a"),
        request({"Authorization": "Bearer x"}, method="POST", body=b"a"),
        request(method="POST", body=b"a", browser=BrowserOptions()),
    ],
)
async def test_offline_never_sends_a_request_that_differs_from_the_stored_one(crawl, other):
    site = Site(response())
    await crawl("replay", site, request(method="POST", body=b"a"))
    assert await fault_of(crawl("offline", site, other)) is Fault.NOT_CACHED
    assert len(site.requests) == 1


@pytest.mark.trio
async def test_fresh_for_overrides_the_headers(folder, autojump_clock):
    site = Site(response(404, {"Cache-Control": "no-store"}))
    async with Cache(folder, "http") as cache:
        hits = []
        for pause in (0, 99, 2):
            await trio.sleep(pause)
            hits.append((await cache.wrap(site).send(request(fresh_for=100))).from_cache)
        await cache.wrap(site).aclose()
    assert (hits, site.closed) == ([False, True, False], True)


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["http", "replay"])
@pytest.mark.parametrize(
    ("partial", "answer"),
    [
        (request(wants_body=lambda *_: False), response(200, FRESH, b"", body_dropped=True)),
        (request(truncate=True, max_body_bytes=2), response(200, FRESH, b"pa")),
    ],
)
async def test_part_of_a_body_answers_only_requests_that_want_no_more(crawl, mode, partial, answer):
    site = Site(answer, response(200, FRESH))
    await crawl(mode, site, partial)
    assert (await crawl(mode, site, partial)).from_cache
    assert (await crawl(mode, site)).body == b"page"
    hit = await crawl(mode, site, partial)
    assert (hit.body, hit.body_dropped, len(site.requests)) == (answer.body, answer.body_dropped, 2)


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["http", "replay", "offline"])
async def test_the_guards_hold_on_a_hit(crawl, mode):
    site = Site(response(200, FRESH, private=True))
    await crawl("http", site)
    assert (await crawl(mode, site)).private
    assert await fault_of(crawl(mode, site, request(allow_private=False))) is Fault.PRIVATE
    assert await fault_of(crawl(mode, site, request(max_body_bytes=3))) is Fault.TOO_LARGE


@pytest.mark.anyio
async def test_a_rendered_page_is_kept_whole_and_only_for_replay(crawl):
    extras = {
        "url": f"{URL}#moved",
        "screenshot": b"\x89PNG\n",
        "fetched_json": ((URL, {"a": [1]}),),
        "cookies": (Cookie("a", "\udce9", domain="books.example"),),
    }
    site, shot = (
        Site(response(200, FRESH, **extras)),
        request(browser=BrowserOptions(screenshot=True)),
    )
    assert not (await crawl("http", site, shot, shot)).from_cache
    await crawl("replay", site, shot)
    got = await crawl("offline", site, shot)
    assert got == response(200, FRESH, from_cache=True, fetched_at=got.fetched_at, **extras)
    assert (
        await fault_of(crawl("offline", site, request(browser=BrowserOptions())))
        is Fault.NOT_CACHED
    )


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["http", "replay"])
async def test_files_are_the_owners_and_hold_no_request_credentials(crawl, folder, mode):
    secrets = {"Authorization": "Bearer hush", "Cookie": "id=hush"}
    sent = request(secrets, url=f"{URL}?key=hush", proxy="http://a:hush@proxy.example")
    await crawl(mode, Site(response(200, FRESH | {"Vary": "Cookie, Authorization"})), sent)
    [file] = entry_files(folder)
    assert b"hush" not in zstd.decompress(file.read_bytes())
    assert {path.stat().st_mode & 0o077 for path in [folder, *folder.rglob("*")]} == {0}


@pytest.mark.anyio
@pytest.mark.parametrize("damage", [lambda _: b"", lambda b: b[:-1], lambda b: b[:-1] + b"?"])
async def test_a_damaged_entry_is_a_miss_and_is_mended(crawl, folder, damage):
    site = Site(response(200, FRESH))
    await crawl("http", site)
    [file] = entry_files(folder)
    file.write_bytes(damage(file.read_bytes()))
    assert (await crawl("http", site, request(), request())).body == b"page"
    assert len(site.requests) == 2


@pytest.mark.anyio
async def test_a_folder_that_cannot_be_used_is_named(crawl, folder):
    with pytest.raises(ChaserError, match="holds no cache"):
        await crawl("offline", Site())
    folder.write_text("")
    with pytest.raises(ChaserError, match=r"cannot keep the cache in .*cache: it is a file"):
        await crawl("http", Site())
    folder.unlink()
    folder.mkdir()
    (folder / "chaser-cache-format").write_text("4\n")
    with pytest.raises(ChaserError, match="has format 4"):
        await crawl("http", Site())


@pytest.mark.anyio
async def test_drafts_that_a_kill_left_are_cleared(crawl, folder):
    await crawl("http", Site(response()))
    old, in_use = folder / "entries/drafts/old", folder / "entries/drafts/in-use"
    old.touch()
    in_use.touch()
    os.utime(old, (0, 0))
    await crawl("http", Site(response()))
    assert (old.exists(), in_use.exists()) == (False, True)


WRITER = """
import pathlib, sys, trio
from chaser_trio.headers import Headers
from chaser_trio.net.cache.transport import Cache
from chaser_trio.net.transport import HttpRequest, HttpResponse

folder, url, letter = sys.argv[1:]

class Site:
    async def send(self, request):
        return HttpResponse(status=200, headers=Headers(), body=letter.encode() * 1_000_000)

async def main():
    async with Cache(pathlib.Path(folder), "http") as cache:
        for turn in range(10_000):
            await cache.wrap(Site()).send(HttpRequest(url=url, fresh_for=1e-9))
            if turn == 0:
                print("1", flush=True)

trio.run(main)
"""


@pytest.mark.slow
@pytest.mark.trio
async def test_processes_that_share_a_folder_and_are_killed_leave_whole_entries(crawl, folder):
    command, whole = [sys.executable, "-c", WRITER, folder, URL], {b"a" * 10**6, b"b" * 10**6}
    with (
        subprocess.Popen([*command, "a"], stdout=subprocess.PIPE) as one,
        subprocess.Popen([*command, "b"], stdout=subprocess.PIPE) as two,
    ):
        try:
            assert one.stdout.readline() == two.stdout.readline() == b"1\n"
            bodies = {(await crawl("offline", Site())).body for _ in range(100)}
        finally:
            one.kill()
            two.kill()
    assert bodies | {(await crawl("offline", Site())).body} <= whole


@pytest.mark.anyio
async def test_a_real_server_is_asked_once_or_only_whether_the_page_changed(tmp_path, folder):
    for name in ("fresh", "stale"):
        (tmp_path / f"{name}.html").write_text("page " * 100)
    config = "gzip on; gzip_vary on; expires -1; location /fresh { expires 1h; }"
    with nginx(tmp_path, config=config) as site:
        for _ in range(2):
            async with (
                Network(Settings(cache_dir=folder)) as network,
                aclosing(network.transport()) as transport,
            ):
                for name in ("fresh", "stale"):
                    answer = await transport.send(request(url=f"{site.url}/{name}.html"))
                    assert (answer.status, answer.body) == (200, b"page " * 100)
        seen = [(request.path, request.status) for request in site.requests()]
    assert seen == [("/fresh.html", 200), ("/stale.html", 200), ("/stale.html", 304)]


def from_shop(name):
    return request({"Cookie": f"shop={name}"}, own_cookies=f"shop={name}")


@pytest.mark.anyio
async def test_offline_an_entry_that_knows_only_the_names_of_own_cookies_is_found(crawl):
    await crawl("replay", Site(response(body=b"south")), request({"Cookie": "shop=south"}))
    assert (await crawl("offline", Site(), from_shop("south"))).body == b"south"
    other = request({"Cookie": "till=1"}, own_cookies="till=1")
    assert await fault_of(crawl("offline", Site(), other)) is Fault.NOT_CACHED


@pytest.mark.anyio
async def test_a_304_leaves_the_time_since_which_a_page_is_unchanged(crawl, wait):
    started, tagged = time.time(), {"ETag": '"1"', "Cache-Control": "no-cache"}
    assert (await crawl("http", Site(response(200, tagged)))).unchanged_since is None
    for _ in range(2):
        wait(86_400)
        got = await crawl("http", Site(response(304, tagged)))
        assert got.unchanged_since == pytest.approx(started, abs=60)


@pytest.mark.anyio
async def test_so_does_the_same_body_from_a_site_with_no_validator(crawl, wait):
    started, since = time.time(), []
    for body in (b"yesterday", b"yesterday", b"yesterday", b"2 days ago"):
        site = Site(response(200, {"Cache-Control": "no-cache"}, body=body))
        since.append((await crawl("http", site)).unchanged_since)
        wait(86_400)
    assert since == [None, *[pytest.approx(started, abs=60)] * 2, None]
