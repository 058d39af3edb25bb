"""How a crawl's transports are put together."""

import gzip
import socket
import subprocess
import sys

import httpx
import pytest
import trustme

from chaser_trio.errors import SettingsError
from chaser_trio.net.network import Network
from chaser_trio.net.transport import HttpRequest
from chaser_trio.policy.faults import Fault
from chaser_trio.settings.fields import Settings
from tests.net.serving import always, answer, failure, fetch, scripted, transport_for

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(("text", "cause"), [(None, "No such file"), ("hi", "no PEM certificate")])
async def test_a_bad_ca_file_is_refused_at_entry(tmp_path, text, cause):
    if text:
        (tmp_path / "ca.pem").write_text(text)
    with pytest.raises(SettingsError, match=rf"^the setting verify: .*ca\.pem.*{cause}"):
        async with Network(Settings(verify=tmp_path / "ca.pem")):
            pass


async def test_a_ca_file_saved_on_windows_is_read(tmp_path):
    pem = trustme.CA().cert_pem.bytes()
    (tmp_path / "ca.pem").write_bytes(b"\xef\xbb\xbf" + pem.replace(b"\n", b"\r\n"))
    with scripted(always(answer()), tls=True) as stranger:
        async with transport_for(verify=tmp_path / "ca.pem") as transport:
            assert (await failure(transport, stranger.url)).fault is Fault.TLS


@pytest.mark.parametrize("trusted", ["root", "intermediate", "leaf", "sibling"])
async def test_any_certificate_of_the_chain_can_be_the_trusted_one(tmp_path, trusted):
    root = trustme.CA()
    intermediate = root.create_child_ca()
    leaf, sibling = intermediate.issue_cert("127.0.0.1"), intermediate.issue_cert("127.0.0.1")
    pems = {
        "root": root.cert_pem,
        "intermediate": intermediate.cert_pem,
        "leaf": leaf.cert_chain_pems[0],
        "sibling": sibling.cert_chain_pems[0],
    }
    pems[trusted].write_to_path(tmp_path / "ca.pem")
    with scripted(always(answer()), tls=True, certificate=leaf) as server:
        async with transport_for(verify=tmp_path / "ca.pem") as transport:
            if trusted == "sibling":
                assert (await failure(transport, server.url)).fault is Fault.TLS
            else:
                assert (await fetch(transport, server.url)).body == b"ok"


@pytest.mark.parametrize("wrong", ["http2", httpx.AsyncClient(verify=False), httpx.BaseTransport()])
def test_what_is_no_transport_is_refused(wrong):
    with pytest.raises(SettingsError, match="httpx async transport"):
        Network(Settings(), transport=wrong)


async def test_a_users_transport_gets_the_name_untouched_and_stays_open():
    class Mock(httpx.MockTransport):
        async def aclose(self):
            pytest.fail("closed")

    def respond(request):
        body = gzip.compress(str(request.url).encode())
        return httpx.Response(200, headers={"Content-Encoding": "gzip"}, content=body)

    async with transport_for(transport=Mock(respond)) as transport:
        response = await fetch(transport, "http://localhost/a?b", allow_private=False)
    assert (response.body, response.private) == (b"http://localhost/a?b", False)


async def test_a_response_that_the_users_transport_has_read_is_not_decoded_twice():
    async def respond(request):
        async def pieces():
            yield gzip.compress(b"hello")

        response = httpx.Response(200, headers={"Content-Encoding": "gzip"}, content=pieces())
        await response.aread()
        return response

    async with transport_for(transport=httpx.MockTransport(respond)) as transport:
        assert (await fetch(transport, "http://site.test/")).body == b"hello"


@pytest.mark.parametrize(
    ("error", "cause", "fault"),
    [
        (httpx.ConnectError("no"), None, Fault.CONNECT),
        (httpx.ConnectError("no"), socket.gaierror(), Fault.DNS),
        (httpx.ReadTimeout(""), None, Fault.TIMEOUT),
        (httpx.RemoteProtocolError("no"), None, Fault.NETWORK),
        (httpx.ProxyError("http://ann:s3cret@proxy.test"), None, Fault.PROXY),
        (ConnectionResetError(), None, Fault.NETWORK),
    ],
)
async def test_the_errors_of_a_users_transport_are_translated(error, cause, fault):
    def respond(request):
        raise error from cause

    async with transport_for(transport=httpx.MockTransport(respond)) as transport:
        translated = await failure(transport, "http://site.test/")
    assert translated.fault is fault
    assert "s3cret" not in str(translated)


async def test_an_object_with_our_send_gets_the_request_and_is_never_closed():
    class Web:
        async def send(self, request):
            return request

    request = HttpRequest(url="http://site.test/")
    async with transport_for(transport=Web()) as transport:
        assert await transport.send(request) is request


async def test_the_cache_stands_in_front_of_every_transport(tmp_path):
    with scripted(always(answer(b"ok", "Cache-Control: max-age=600"))) as server:
        for from_cache in (False, True):
            async with transport_for(cache_dir=tmp_path) as transport:
                assert (await fetch(transport, server.url)).from_cache is from_cache
    assert len(server.heads) == 1


@pytest.mark.slow
def test_plain_http_does_not_import_httpx():
    program = """if True:
        import sys, anyio
        from chaser_trio.net.network import HttpRequest, Network, Settings

        async def main():
            async with Network(Settings()) as network:
                transport = network.transport()
                print((await transport.send(HttpRequest(url=sys.argv[1]))).status)
                await transport.aclose()

        anyio.run(main)
        print(sorted({"httpx", "httpcore", "hpack", "certifi", "brotli"} & set(sys.modules)))
    """
    with scripted(always(answer())) as server:
        printed = subprocess.check_output([sys.executable, "-c", program, server.url], text=True)
    assert printed == "200\n[]\n"
