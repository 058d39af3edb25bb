"""The engine with its own transports, against real servers."""

from collections import Counter
from contextlib import aclosing

import pytest

from chaser_trio import Engine, ProxiesExhausted, ProxyPool, RetryPolicy
from chaser_trio.net.network import Network
from chaser_trio.settings.fields import Settings
from chaser_trio.testing import FakePage, FakeWeb
from tests.net.serving import always, answer, scripted
from tests.support.machine import free_port
from tests.support.nginx import nginx
from tests.support.proxies import microsocks, tinyproxy
from tests.support.sites import QUICK, A, Walker, links

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("http_client")]


@pytest.fixture
def site(tmp_path):
    def write(count, *extra):
        root = tmp_path / "site"
        root.mkdir()
        for n in range(count):
            (root / f"{n}.html").write_text(f"<p>{n}")
        (root / "index.html").write_text(links(*extra, *(f"{n}.html" for n in range(count))))
        return root

    return write


async def run(server, url=None, **options):
    engine = Engine(**{"verify": server.ca_file, "retry": QUICK} | options)
    items = await engine.run(Walker(start_urls=[url or server.url]))
    assert set(Counter(item["url"] for item in items).values()) <= {1}
    return len(items), engine.stats


@pytest.mark.slow
async def test_no_page_is_lost_when_http2_connections_are_closed_every_100_requests(site):
    with nginx(site(350), http2=True, config="keepalive_requests 100;") as server:
        count, _ = await run(server, host_concurrency=16, retry=RetryPolicy(max_retries=0))
        assert {request.protocol for request in server.requests()} == {"HTTP/2.0"}
    assert count == 351


@pytest.mark.slow
async def test_no_page_is_lost_after_200_http2_bodies_abandoned_for_size(site):
    root = site(100, *(f"big?{n}" for n in range(200)))
    (root / "big").write_bytes(b"x" * 2_000_000)
    config = "location = /big { ssi on; ssi_types *; }"  # which hides the length
    with nginx(root, http2=True, config=config) as server:
        count, stats = await run(server, max_body_bytes=100_000, retry=RetryPolicy(max_retries=0))
    assert (count, stats.failed) == (101, {"body too large": 200})


@pytest.mark.slow
async def test_no_page_is_lost_when_a_fifth_of_http2_requests_time_out(site):
    root = site(0)
    targets = [f"slow?{n}" if n % 5 == 0 else f"fast.html?{n}" for n in range(50)]
    (root / "index.html").write_text(links(*targets))
    (root / "fast.html").write_text("<p>")
    (root / "slow").write_bytes(b"x" * 1_000_000)
    with nginx(root, http2=True, config="location = /slow { limit_rate 1k; }") as server:
        count, stats = await run(
            server, timeout=2, host_concurrency=16, retry=RetryPolicy(max_retries=0)
        )
    assert (count, stats.failed) == (41, {"timeout": 10})


@pytest.mark.parametrize(
    "rest",
    [
        b"Content-Encoding: gzip\r\nContent-Length: 8\r\n\r\nnot gzip",
        b"Content-Length: 100\r\n\r\ncut short",
        b"Content-Length: 999999999999\r\n\r\n",
    ],
)
async def test_a_redirect_is_followed_whatever_its_body(rest):
    def script(peer):
        moved = b"HTTP/1.1 302 Found\r\nLocation: /new\r\nConnection: close\r\n" + rest
        peer.reply(answer(b"<p>") if server.connections[1:] else moved)

    with scripted(script) as server:
        engine = Engine(obey_robots=False, max_retries=0)
        assert await engine.run(Walker(start_urls=[server.url])) == [{"url": f"{server.url}new"}]


async def test_a_redirect_that_is_not_followed_keeps_its_body():
    with scripted(always(answer(b"moved", "Location: /new", status="302 Found"))) as server:
        trapper = Walker(start_urls=[server.url], parse=lambda page: {"text": page.text})
        engine = Engine(obey_robots=False, follow_redirects=False)
        assert await engine.run(trapper) == [{"text": "moved"}]


async def test_tls_is_verified(site):
    with nginx(site(0), tls=True) as server:
        assert (await run(server, verify=True))[1].failed == {"tls": 1}
        assert (await run(server, verify=False))[0] == 1


async def test_a_public_seed_reaches_no_name_that_resolves_to_a_private_address(site, http_client):
    """The seed is answered from memory, as if public; all else goes to the real transport."""

    async def to_loopback(host):
        return ["127.0.0.1"]

    class Split:
        async def send(self, request):
            if request.url.startswith(A):
                return await web.send(request)
            async with aclosing(network.transport()) as real:
                return await real.send(request)

    network = Network(Settings(http_client=http_client), lookup=to_loopback)
    with nginx(site(0)) as server:
        inside = f"http://inside.site.test:{server.port}"
        web = FakeWeb({A: links(inside, "/hop"), f"{A}/hop": FakePage.redirect(f"{inside}/?hop")})
        count, stats = await run(server, A, transport=Split())
        assert (count, stats.skipped, server.requests()) == (1, {"private address": 2}, [])
        assert (await run(server, A, transport=Split(), allow_private=True))[0] == 3
        assert (await run(server, inside, transport=Split()))[0] == 1


@pytest.mark.parametrize("start_proxy", [tinyproxy, microsocks])
@pytest.mark.slow
async def test_a_crawl_through_a_proxy_with_a_password(site, start_proxy, monkeypatch):
    with nginx(site(3), http2=True) as server, start_proxy(user="me", password="hunter2") as proxy:
        assert (await run(server, proxy=proxy.url))[0] == 4
        monkeypatch.delenv("no_proxy", raising=False)
        monkeypatch.setenv("NO_PROXY", "")
        monkeypatch.setenv("https_proxy", proxy.url.replace("hunter2", "wrong-secret"))
        count, stats = await run(server)
        assert (count, stats.failed) == (0, {"proxy": 1})
        assert "wrong-secret" not in repr(stats)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        assert (await run(server))[0] == 4


async def test_a_pool_drops_dead_proxies_and_never_goes_direct(site, tmp_path):
    dead = [f"http://127.0.0.1:{free_port()}" for _ in range(3)]
    state = {"frontier_db": tmp_path / "state", "retry": RetryPolicy(max_retries=0)}
    with nginx(site(20)) as server, tinyproxy() as proxy:
        with pytest.raises(ProxiesExhausted):
            await run(server, hooks=[ProxyPool(dead)], **state)
        assert server.requests() == []
        assert (await run(server, hooks=[ProxyPool([*dead, proxy.url])], **state))[0] == 21
        assert proxy.logged().count("Request (") == len(server.requests()) == 22


async def test_a_second_run_from_the_cache_costs_no_request_and_no_delay(site, tmp_path):
    root = site(3, "old")
    (root / "robots.txt").write_text("User-agent: *\nDisallow: /2")
    config = "expires 1h; rewrite ^/old$ /new.html permanent;"
    (root / "new.html").write_text("")
    with nginx(root, config=config) as server:
        first, _ = await run(server, cache_dir=tmp_path / "cache")
        asked = len(server.requests())
        options = {
            "cache_dir": tmp_path / "cache",
            "download_delay": 3600,
            "frontier_db": tmp_path / "state",
        }
        before, _ = await run(server, max_pages=2, **options)
        after, stats = await run(server, **options)
        assert (first, before + after, len(server.requests())) == (4, 4, asked)
    assert (stats.requests_sent, stats.skipped) == (0, {"robots.txt": 1})


async def test_replay_and_offline_never_touch_the_site(site, tmp_path):
    with nginx(site(3), config="add_header Cache-Control no-store;") as server:
        await run(server, cache_dir=tmp_path / "cache", cache_mode="replay", max_pages=3)
    count, stats = await run(
        server, cache_dir=tmp_path / "cache", cache_mode="offline", verify=True
    )
    assert (count, stats.cache_hits, stats.failed) == (3, 3, {"not in cache": 1})
