"""Whose fault it is when a request through a proxy fails. The contract has those that work."""

import select
import socket
import traceback

import pytest

from chaser_trio.policy.faults import Fault
from tests.net.serving import always, answer, failure, fetch, scripted, transport_for
from tests.support.machine import free_port
from tests.support.proxies import microsocks, tinyproxy

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("http_client")]

SCHEMES = pytest.mark.parametrize("scheme", ["http", "https"])
PASSWORD = "s3cret"


@pytest.fixture(scope="module", params=[tinyproxy, microsocks])
def proxy(request):
    with request.param(user="ann", password=PASSWORD) as proxy:
        yield proxy


async def fault_through(proxy_url, url, **options):
    async with transport_for(verify=False) as transport:
        error = await failure(transport, url, proxy=proxy_url, **options)
    assert PASSWORD not in "".join(traceback.format_exception(error))
    return error.fault


@SCHEMES
async def test_a_proxy_that_refuses_us_is_at_fault(proxy, scheme):
    with scripted(always(answer())) as site:
        url = f"{scheme}://127.0.0.1:{site.port}/"
        wrong, none = proxy.url.replace("@", "x@"), proxy.url.replace(f"ann:{PASSWORD}@", "")
        assert await fault_through(wrong, url) is Fault.PROXY
        assert await fault_through(none, url) is Fault.PROXY
    assert site.connections == []


@SCHEMES
async def test_a_host_that_the_proxy_cannot_reach_is_at_fault(proxy, scheme):
    assert await fault_through(proxy.url, f"{scheme}://127.0.0.1:{free_port()}/") is Fault.CONNECT


async def test_the_site_sees_no_password_and_its_own_errors_are_responses(proxy):
    with scripted(always(answer(status="502 Bad Gateway"))) as site:
        async with transport_for() as transport:
            assert (await fetch(transport, site.url, proxy=proxy.url)).status == 502
    assert b"authorization" not in site.heads[0].lower()


async def test_a_bad_certificate_behind_a_proxy_is_the_hosts_fault(proxy):
    with scripted(always(answer()), tls=True) as site:
        async with transport_for() as transport:
            assert (await failure(transport, site.url, proxy=proxy.url)).fault is Fault.TLS


async def test_a_proxy_that_never_accepts_is_at_fault_before_the_timeout():
    with (
        socket.create_server(("127.0.0.1", 0), backlog=0) as full,
        socket.create_connection(full.getsockname()),
    ):
        async with transport_for(timeout=0.1) as transport:
            via = f"http://127.0.0.1:{full.getsockname()[1]}"
            error = await failure(transport, "http://site.test/", proxy=via)
    assert error.fault is Fault.PROXY
    assert "no connection after 0.05 s" in str(error)


@SCHEMES
@pytest.mark.parametrize("kind", ["http", "https", "socks5"])
async def test_a_proxy_that_is_down_or_no_proxy_is_at_fault(kind, scheme):
    url = f"{scheme}://127.0.0.1:{free_port()}/"
    assert await fault_through(f"{kind}://a:{PASSWORD}@127.0.0.1:{free_port()}", url) is Fault.PROXY
    for words in (b"", b"SSH-2.0-OpenSSH_9.2\r\n"):
        with scripted(lambda peer, w=words: (peer.socket.recv(999), peer.socket.send(w))) as other:
            fault = await fault_through(f"{kind}://a:{PASSWORD}@127.0.0.1:{other.port}", url)
        # A forwarding proxy that hangs up may only be passing on what the site did.
        assert fault is (Fault.NETWORK if kind == scheme == "http" else Fault.PROXY)


@pytest.mark.parametrize("url", ["ftp://a:{}@localhost", "http://a:{}", "http://a:{}/x@[::1"])
async def test_a_malformed_proxy_url_is_not_shown(url):
    assert await fault_through(url.format(PASSWORD), "http://site.test/") is Fault.PROXY


async def test_a_proxy_over_tls_gets_the_name_and_may_itself_be_private():
    with scripted(always(answer()), tls=True) as proxy:
        async with transport_for(verify=False) as transport:
            via = {"proxy": proxy.url.replace("//", "//a:b@"), "allow_private": False}
            assert not (await fetch(transport, "http://site.test/a", **via)).private
            assert (await failure(transport, proxy.url, **via)).fault is Fault.PRIVATE
    [head] = proxy.heads
    assert head.startswith(b"GET http://site.test/a HTTP/1.1\r\nHost: site.test\r\n")
    assert b"Proxy-Authorization: Basic YTpi\r\n" in head


@pytest.mark.parametrize(("lines", "connections"), [([], 2), (["Connection: keep-alive"], 1)])
async def test_a_forwarding_proxy_is_reused_only_if_it_promises_to_stay(lines, connections):
    with scripted(always(answer(b"ok", *lines))) as proxy:
        async with transport_for() as transport:
            for _ in range(2):
                await fetch(transport, "http://site.test/", proxy=proxy.url)
    assert len(proxy.connections) == connections


@pytest.mark.parametrize("verdict", [b"\x01\x00", b"\x05\x00", b"\x05\x01"])
async def test_only_the_status_of_a_socks_login_counts(verdict, http_client):
    def script(peer):
        for words in (b"\x05\x02", verdict, b"\x05\x00\x00\x01" + bytes(6)):
            peer.socket.recv(999)
            peer.socket.sendall(words)
        peer.reply(answer())

    with scripted(script) as proxy:
        via = f"socks5://a:{PASSWORD}@127.0.0.1:{proxy.port}"
        if verdict[1] or (http_client == "httpx" and verdict[0] != 1):  # it minds the version too
            assert await fault_through(via, "http://site.test/") is Fault.PROXY
        else:
            async with transport_for() as transport:
                assert (await fetch(transport, "http://site.test/", proxy=via)).body == b"ok"


async def test_a_tunnel_through_a_proxy_over_tls_carries_tls_of_its_own(http_client):
    via = b"Via: a proxy" if http_client == "httpx" else b"Via : a proxy"  # it refuses the space

    def relay(peer):
        peer.reply(b"HTTP/1.0 200 Connection established\n" + via + b"\n\n")
        with socket.create_connection(("127.0.0.1", site.port)) as onward:
            other = {onward: peer.socket, peer.socket: onward}
            while data := (ready := select.select(other, [], [], 30)[0][0]).recv(65536):
                other[ready].sendall(data)

    page = bytes(300_000)
    with scripted(always(answer(page)), tls=True) as site, scripted(relay, tls=True) as proxy:
        async with transport_for(verify=False) as transport:
            for _ in range(2):
                assert (await fetch(transport, site.url, proxy=proxy.url)).body == page
    assert len(proxy.connections) == 1
