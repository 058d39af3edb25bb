"""What holds for a plain request holds for all that a page asks for."""

import socket
import ssl

import pytest
import trustme

from chaser_trio import Request
from tests.net.browser.site import BOOKS, Keeper, crawl, page, redirect, script, serving
from tests.support.proxies import microsocks, tinyproxy

pytestmark = pytest.mark.slow

ECHO = """const echo = url => new Promise(done => {
    const socket = new WebSocket(url);
    socket.onopen = () => socket.send('hi');
    socket.onmessage = event => done(event.data);
    socket.onclose = () => done('closed');
});"""
GET = "const get = url => fetch(url).then(answer => answer.text(), () => 'refused');"


def shared(body, **headers):
    return page(body, access_control_allow_origin="*", **headers)


@pytest.mark.trio
async def test_credentials_stay_with_their_origin_and_the_agent_goes_everywhere(site, other):
    other.pages |= {"/data": shared("theirs"), "/frame": script("await fetch('/from-frame')")}
    other.pages["/worker-data"] = shared("worked")
    site.pages |= {
        "/hop": redirect(f"{other.url}/data"),
        "/worker.js": page(
            f"fetch('{other.url}/worker-data').then(it => it.text()).then(postMessage)",
            content_type="text/javascript",
        ),
        "/page": script(
            f"""{GET} show(navigator.userAgent); show(await get('/hop'));
            await fetch('/post', {{method: 'POST', body: new Blob(['é'])}});
            const frame = document.body.appendChild(document.createElement('iframe'));
            frame.src = 'http://localhost:{other.server_port}/frame';
            await new Promise(done => frame.onload = done);
            show(await new Promise(done => new Worker('/worker.js').onmessage = e => done(e.data)));
            """
        ),
    }
    headers = {"Authorization": "Bearer t", "Cookie": "own=1", "Accept-Language": "fr"}
    request = site.request("/page", wait_for="p:nth-of-type(3)")
    kept = await crawl(request, user_agent="bookbot/1", headers=headers)
    assert kept.shown("/page") == ["bookbot/1", "theirs", "worked"]
    assert site.asked("/post")[0].body == "é".encode()
    assert other.asked("/from-frame")
    for seen in site.seen + other.seen:
        assert (seen.headers["user-agent"], seen.headers["accept-language"]) == ("bookbot/1", "fr")
    assert {(it.headers["authorization"], it.headers["cookie"]) for it in site.seen} == {
        ("Bearer t", "own=1")
    }
    assert {(it.headers["authorization"], it.headers["cookie"]) for it in other.seen} == {
        (None, None)
    }


@pytest.mark.trio
@pytest.mark.parametrize("allow_private", [False, True])
async def test_a_public_page_reaches_no_private_address(site, other, allow_private):
    """The site plays the proxy, and so both the public host and what lies behind the proxy."""
    site.pages |= {
        "/secret": shared("secret"),
        "/hop": redirect(f"{other.url}/secret"),
        "/page": script(
            f"""{GET} {ECHO} show(await get('{other.url}/secret')); show(await get('/hop'));
            show(await echo('{other.url.replace("http", "wss")}/socket'))"""
        ),
    }

    class Named(Keeper):
        allowed_domains = ["books.example"]

    request = Request("http://books.example/page", use_browser=True, wait_for="p:nth-of-type(3)")
    kept = await crawl(request, trapper=Named, proxy=site.url, allow_private=allow_private)
    assert kept.shown("/page")[:2] == ["secret" if allow_private else "refused"] * 2
    assert len(site.asked("/secret")) == 2 * allow_private
    assert any(seen.method == "CONNECT" for seen in site.seen) == allow_private


@pytest.mark.anyio
async def test_websockets_go_through_the_proxy_with_their_cookies(site, anyio_backend):
    site.pages["/chat"] = script(f"{ECHO} show(await echo(`ws://${{location.host}}/socket`))")
    with (tinyproxy if anyio_backend == "trio" else microsocks)() as proxy:
        request = site.request("/chat", wait_for="p")
        kept = await crawl(request, proxy=proxy.url, cookies={"sid": "1"})
        log = proxy.logged()
    assert kept.shown("/chat") == ["hihi"]
    assert site.asked("/socket")[0].headers["cookie"] == "sid=1"
    assert "CONNECT 127.0.0.1" in log or log.count("connected to") >= 2


@pytest.mark.trio
async def test_chromium_itself_reaches_nothing(site):
    """These ways out are not intercepted, so they must be dead ends."""
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
    ):
        udp.bind(("127.0.0.1", 0))
        tcp_at, udp_at = (f"127.0.0.1:{it.getsockname()[1]}" for it in (tcp, udp))
        site.pages["/worker.js"] = page(
            f"new WebSocket('ws://{tcp_at}/').onclose = () => postMessage(0)",
            content_type="text/javascript",
        )
        site.pages["/page"] = script(
            f"""document.head.innerHTML = '<link rel=preconnect href=http://{tcp_at}>';
            open('http://{tcp_at}/');
            await new Promise(done => new Worker('/worker.js').onmessage = done);
            await new WebTransport('https://{udp_at}/').ready.catch(() => 0);
            const peer = new RTCPeerConnection({{iceServers: [{{urls: 'stun:{udp_at}'}},
                {{urls: 'turn:{tcp_at}?transport=tcp', username: 'u', credential: 'p'}}]}});
            peer.createDataChannel('x');
            await peer.setLocalDescription();
            setTimeout(() => show('tried'), 1000)"""
        )
        kept = await crawl(site.request("/page", wait_for="p"))
        assert kept.shown("/page") == ["tried"]
        for listener, take in (tcp, tcp.accept), (udp, lambda: udp.recv(1)):
            listener.setblocking(False)
            with pytest.raises(BlockingIOError):
                take()


@pytest.mark.trio
async def test_certificates_are_checked_against_the_ca_file(tmp_path):
    def context(authority):
        made = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("127.0.0.1").configure_cert(made)
        return made

    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with serving(context(authority)) as site, serving(context(trustme.CA())) as stranger:
        stranger.pages["/data"] = shared("data")
        site.pages["/mixed"] = script(
            f"{GET} {ECHO} show(await get('{stranger.url}/data'));"
            "show(await echo(`wss://${location.host}/socket`))"
        )
        requests = site.request(), site.request("/mixed", wait_for="p + p"), stranger.request("/x")
        kept = await crawl(*requests, verify=tmp_path / "ca.pem", obey_robots=False)
    assert kept.shown("/") == BOOKS
    assert kept.shown("/mixed") == ["refused", "hihi"]
    assert kept.failed["/x"].reason == "tls"
    assert not stranger.seen


@pytest.mark.trio
async def test_the_size_limit_holds_for_subrequests_and_for_what_is_rendered(site):
    site.pages |= {
        "/big": page("x" * 5001),
        "/asks": script(f"{GET} show(await get('/big'))"),
        "/grows": script("show('x'.repeat(5001))"),
    }
    kept = await crawl(*map(site.request, ["/big", "/asks", "/grows"]), max_body_bytes=5000)
    assert kept.shown("/asks") == ["refused"]
    assert kept.failed["/big"].reason == kept.failed["/grows"].reason == "body too large"
