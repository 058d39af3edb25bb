"""What holds on every way to a site: each protocol, each kind of proxy, and each client."""

import gzip
import logging
import ssl
from contextlib import AsyncExitStack, ExitStack
from types import SimpleNamespace

import anyio
import httpx
import pytest

from chaser_trio.headers import Headers
from chaser_trio.net.transport import HttpRequest
from chaser_trio.policy.faults import Fault
from tests.net.serving import failure, fetch, sockets_to, transport_for
from tests.support.nginx import nginx
from tests.support.proxies import microsocks, tinyproxy

pytestmark = pytest.mark.anyio

PAGE = b"<p>Some ordinary text.</p>\n" * 8000
CONFIG = """
    location /zipped/ { gzip on; gzip_proxied any; rewrite ^/zipped(.*) $1 break; }
    location /slow/ { limit_rate 2k; rewrite ^/slow(.*) $1 break; }
    location /echo { return 200 "$request_method $request_uri $http_x_note"; }
    location /empty { return 204; }
    location /moved { add_header Set-Cookie city=Zü; return 302 /; }
    location /bomb { add_header Content-Encoding gzip; }
    location /upload/ { dav_methods PUT; create_full_put_path on; client_max_body_size 0; }
"""
WAYS = {
    "plain": ("plain", None, "HTTP/1.1"),
    "tls": ("tls", None, "HTTP/1.1"),
    "http2": ("http2", None, "HTTP/2"),
    "forwarded": ("plain", "http", None),
    "connect": ("http2", "http", "HTTP/2"),
    "socks": ("tls", "socks", "HTTP/1.1"),
    "own": ("tls", None, "HTTP/1.1"),
}
CASES = [(name, client) for name in WAYS if name != "own" for client in ("builtin", "httpx")]


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    root = tmp_path_factory.mktemp("site")
    (root / "page.html").write_bytes(PAGE)
    (root / "bomb").write_bytes(gzip.compress(bytes(20 << 20)))
    with ExitStack() as stack:
        yield {
            "plain": stack.enter_context(nginx(root, config=CONFIG)),
            "tls": stack.enter_context(nginx(root, tls=True, config=CONFIG)),
            "http2": stack.enter_context(nginx(root, http2=True, config=CONFIG)),
            "http": stack.enter_context(tinyproxy(user="ann", password="s3cret")),
            "socks": stack.enter_context(microsocks(user="ann", password="s3:cr@t")),
        }


@pytest.fixture(
    params=[
        pytest.param(
            case, id="-".join(case), marks=[] if case[0] in ("plain", "http2") else pytest.mark.slow
        )
        for case in [*CASES, ("own", "builtin")]
    ]
)
async def way(request, servers):
    name, client = request.param
    site_name, proxy_name, version = WAYS[name]
    site, proxy = servers[site_name], servers.get(proxy_name)
    async with AsyncExitStack() as stack:
        own = None
        if name == "own":
            own = httpx.AsyncHTTPTransport(verify=ssl.create_default_context(cafile=site.ca_file))
            await stack.enter_async_context(own)
        transport = await stack.enter_async_context(
            transport_for(verify=site.ca_file, transport=own, http_client=client)
        )
        via = proxy and proxy.url
        yield SimpleNamespace(
            version=version,
            port=(proxy or site).port,
            close=(own or transport).aclose,
            get=lambda path, **options: fetch(transport, site.url + path, proxy=via, **options),
            fail=lambda path, **options: failure(transport, site.url + path, proxy=via, **options),
            send=lambda path: transport.send(HttpRequest(url=site.url + path, proxy=via)),
        )


async def test_a_page_comes_whole_and_decoded(way):
    plain, zipped = await way.get("/page.html"), await way.get("/zipped/page.html")
    assert (plain.status, plain.body, plain.body_dropped) == (200, PAGE, False)
    assert (zipped.body, zipped.headers["content-encoding"]) == (PAGE, "gzip")
    assert plain.http_version == (way.version or plain.http_version)


async def test_no_library_logs_a_credential(way, caplog):
    secrets = Headers({"Authorization": "Bearer hunter2", "Cookie": "id=hunter2"})
    with caplog.at_level(logging.DEBUG):
        response = await way.get("/moved", headers=secrets)
    assert "city=" in response.headers["set-cookie"]
    assert not [secret for secret in ("hunter2", "city=", "s3") if secret in caplog.text]


@pytest.mark.slow
async def test_hpack_is_muted_under_httpx_for_the_crawl_alone(servers, caplog):
    site, secret = servers["http2"], Headers({"Authorization": "Bearer hunter2"})
    trust = ssl.create_default_context(cafile=site.ca_file)
    async with (
        httpx.AsyncHTTPTransport(verify=trust, http2=True) as own,
        transport_for(transport=own) as transport,
    ):
        with caplog.at_level(logging.DEBUG):
            response = await fetch(transport, site.url + "/moved", headers=secret)
            assert response.http_version == "HTTP/2"
            assert not [word for word in ("hunter2", "city=", "hpack") if word in caplog.text]
            await (await own.handle_async_request(httpx.Request("HEAD", site.url))).aclose()
            assert "hpack" in caplog.text


@pytest.mark.slow
async def test_httpx_does_not_log_the_password_of_its_socks_proxy(servers, caplog):
    async with (
        httpx.AsyncHTTPTransport(proxy=servers["socks"].url) as own,
        transport_for(transport=own) as transport,
    ):
        with caplog.at_level(logging.DEBUG):
            assert (await fetch(transport, servers["plain"].url + "/page.html")).body == PAGE
    assert "setup_socks5_connection" in caplog.text
    assert "s3:cr@t" not in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("name", ["plain", "tls"])
async def test_a_users_transport_may_have_an_http_proxy(servers, name):
    async with (
        httpx.AsyncHTTPTransport(proxy=servers["http"].url, verify=False) as own,
        transport_for(transport=own) as transport,
    ):
        assert (await fetch(transport, servers[name].url + "/page.html")).body == PAGE


async def test_responses_with_no_body_do_not_wait_for_one(way):
    head = await way.get("/page.html", method="HEAD", max_body_bytes=10)
    unchanged = await way.get(
        "/page.html", headers=Headers({"If-None-Match": head.headers["etag"]})
    )
    responses = [head, unchanged, await way.get("/empty")]
    assert [(response.status, response.body) for response in responses] == [
        (200, b""),
        (304, b""),
        (204, b""),
    ]


async def test_a_redirect_is_not_followed_and_its_headers_keep_their_bytes(way):
    response = await way.get("/moved")
    assert response.status == 302
    assert response.headers["set-cookie"] == "city=Z\xc3\xbc"


async def test_the_target_and_the_headers_are_sent_as_they_are(way):
    target = "/echo/a|b[1]%7e/?q={x}|^`\\%zz&"
    response = await way.get(target, headers=Headers({"X-Note": "é\udce9", "Connection": "close"}))
    assert response.body == f"GET {target} ".encode() + b"\xc3\xa9\xe9"


async def test_a_large_body_is_uploaded_whole(way):
    assert (await way.get("/upload/copy", method="PUT", body=PAGE * 5)).status in (201, 204)
    assert (await way.get("/upload/copy")).body == PAGE * 5


@pytest.mark.parametrize("field", [("X", "a\r\nY: b"), ("X", "a\nb"), ("X\r\nY", "b")])
async def test_a_line_break_in_a_header_is_refused(way, field):
    error = await way.fail("/echo", headers=Headers([field]))
    assert error.unsent
    assert "line break" in str(error)


async def test_the_body_limit_is_exact_and_counts_decoded_bytes(way):
    for path in ("/page.html", "/zipped/page.html"):
        assert (await way.fail(path, max_body_bytes=len(PAGE) - 1)).fault is Fault.TOO_LARGE
        assert (await way.get(path, max_body_bytes=len(PAGE))).body == PAGE
        assert (await way.get(path, max_body_bytes=100, truncate=True)).body == PAGE[:100]
    assert (await way.fail("/bomb", max_body_bytes=1 << 20)).fault is Fault.TOO_LARGE


async def test_a_body_that_is_unwanted_or_declared_too_large_is_not_awaited(way):
    with anyio.fail_after(30):  # the body would take 100 s
        response = await way.get("/slow/page.html", wants_body=lambda status, headers: False)
        error = await way.fail("/slow/page.html", max_body_bytes=len(PAGE) - 1)
    assert (response.status, response.body, response.body_dropped) == (200, b"", True)
    assert error.fault is Fault.TOO_LARGE
    assert (await way.get("/page.html")).body == PAGE


async def test_on_sent_is_awaited_once_and_its_errors_are_its_own(way):
    events = []

    async def on_sent():
        events.append("sent")

    async def broken():
        raise anyio.BrokenResourceError

    await way.get("/echo", on_sent=on_sent, wants_body=lambda *head: events.append("head"))
    assert events == ["sent", "head"]
    with pytest.raises(anyio.BrokenResourceError):
        await way.get("/echo", on_sent=broken)


async def test_cancelled_requests_spoil_no_later_one_and_leave_no_socket(way):
    with anyio.move_on_after(0.1) as scope:
        await way.send("/slow/page.html")
    assert scope.cancelled_caught
    assert (await way.send("/page.html")).body == PAGE
    await way.close()
    assert sockets_to(way.port) == 0
