"""Names, addresses, certificates, and how many sockets a host's transport holds."""

import gc
import socket
import weakref
from contextlib import ExitStack, aclosing

import anyio
import anyio.lowlevel
import pytest

from chaser_trio.net.builtin.connect import Connector
from chaser_trio.net.builtin.pool import Pool
from chaser_trio.net.httpx_client.pool import HttpxPool
from chaser_trio.net.sockets import dns
from chaser_trio.net.sockets.origin import OriginProfile
from chaser_trio.net.sockets.tls import Contexts
from chaser_trio.net.transport import HttpRequest
from chaser_trio.policy.faults import Fault, FetchError
from chaser_trio.settings.fields import Settings
from tests.net.serving import (
    always,
    answer,
    failure,
    fetch,
    resolving,
    scripted,
    sockets_to,
    transport_for,
)
from tests.support.machine import free_port
from tests.support.nginx import nginx

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("http_client")]


@pytest.fixture
def server():
    with scripted(always(answer())) as server:
        server.named = f"http://www.site.test:{server.port}/"
        yield server


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    with nginx(tmp_path_factory.mktemp("site"), http2=True, config="return 200 ok;") as site:
        yield site


async def test_a_private_answer_is_refused_before_any_connection(server):
    async with transport_for(lookup=resolving("127.0.0.1")) as transport:
        for url in (server.named, server.url):
            error = await failure(transport, url, allow_private=False)
            assert (error.fault, error.unsent) == (Fault.PRIVATE, True)
    assert server.connections == []


async def test_a_pooled_private_connection_is_not_lent_to_a_guarded_request(server):
    async with transport_for(lookup=resolving("127.0.0.1")) as transport:
        assert (await fetch(transport, server.named)).private
        assert (await failure(transport, server.named, allow_private=False)).fault is Fault.PRIVATE
    assert len(server.heads) == 1


async def test_the_address_that_was_checked_is_the_one_connected_to(server, http_client):
    def pool_asking(lookup):
        resolver = dns.DnsResolver(lookup, is_private=lambda ip: ip != "127.0.0.1")
        if http_client == "httpx":
            return aclosing(HttpxPool(Settings(), resolver, Contexts(True)))
        return aclosing(Pool(Connector(resolver, Contexts(True), timeout=30), http2=True))

    answers = iter([["127.0.0.1"], ["127.0.0.2"]])

    async def rebinding(host):
        return next(answers)

    async with pool_asking(rebinding) as transport:
        assert not (await fetch(transport, server.named, allow_private=False)).private
    assert f"Host: www.site.test:{server.port}\r\n".encode() in server.heads[0]
    async with pool_asking(resolving("127.0.0.1", "127.0.0.2")) as transport:
        assert (await failure(transport, server.named, allow_private=False)).fault is Fault.PRIVATE


@pytest.mark.slow
async def test_addresses_that_refuse_or_never_answer_are_passed_over(server):
    with (
        socket.socket() as refusing,
        socket.create_server(("127.0.0.3", server.port), backlog=0) as full,
        socket.create_connection(full.getsockname()),
    ):
        refusing.bind(("127.0.0.2", server.port))
        lookup = resolving("127.0.0.2", "127.0.0.3", "127.0.0.1")
        async with transport_for(lookup=lookup) as transport:
            with anyio.fail_after(20):
                assert (await fetch(transport, server.named)).body == b"ok"


async def test_an_unknown_name_and_a_closed_port_have_their_own_faults():
    async def unknown(host):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    async with transport_for(lookup=unknown) as transport:
        error = await failure(transport, "http://site.test/")
        assert (error.fault, str(error)) == (
            Fault.DNS,
            "cannot resolve site.test: Name or service not known",
        )
        error = await failure(transport, f"http://127.0.0.1:{free_port()}/")
        assert error.fault is Fault.CONNECT
        assert "Connection refused" in str(error)


async def test_the_system_resolves_names(server):
    async with transport_for() as transport:
        assert (await fetch(transport, f"http://localhost:{server.port}/")).private


async def test_answers_are_kept_for_a_while_and_in_a_bounded_number():
    asked, now = [], 0

    async def lookup(host):
        asked.append(host)
        return [] if host == "gone" else ["127.0.0.1", "127.0.0.2"]

    resolver = dns.DnsResolver(lookup, lambda: now, max_names=2)
    for host in "aabca":
        first, second = await resolver.resolve(host)
    assert asked == list("abca")
    resolver.demote("a", first)
    assert await resolver.resolve("a") == (second, first)
    now += dns.TTL_SECONDS
    assert await resolver.resolve("a") == (first, second)
    with pytest.raises(FetchError, match="no address"):
        await resolver.resolve("gone")


async def test_a_certificate_is_checked_against_the_name_and_the_authorities(secure):
    async with transport_for(verify=secure.ca_file, lookup=resolving("127.0.0.1")) as transport:
        for host in ("www.site.test", "www.site.test."):
            assert (await fetch(transport, f"https://{host}:{secure.port}/")).body == b"ok"
        error = await failure(transport, f"https://other.test:{secure.port}/")
        assert error.fault is Fault.TLS
        assert "Hostname mismatch" in str(error)
    async with transport_for() as transport:
        assert (await failure(transport, secure.url + "/")).fault is Fault.TLS
    async with transport_for(verify=False) as transport:
        assert (await fetch(transport, secure.url + "/")).body == b"ok"


@pytest.mark.parametrize(("words", "fault"), [(answer(), Fault.TLS), (b"", Fault.CONNECT)])
async def test_a_port_with_no_tls_is_told_from_a_dropped_handshake(words, fault):
    def script(peer):
        peer.socket.recv(65536)
        peer.socket.sendall(words)

    with scripted(script) as server:
        async with transport_for(verify=False) as transport:
            assert (await failure(transport, f"https://127.0.0.1:{server.port}/")).fault is fault


async def test_no_more_connections_are_held_than_the_most_sends_at_once():
    with ExitStack() as stack:
        servers = [stack.enter_context(scripted(always(answer()), tls=n > 1)) for n in range(4)]
        ports, seen = [server.port for server in servers], []

        async def count():
            seen.append(sockets_to(*ports))

        async def visit(order):
            for server in order:
                await fetch(transport, server.url, on_sent=count)

        async with transport_for(verify=False) as transport:
            await visit(servers)
            assert seen == [1] * 4
            async with anyio.create_task_group() as group:
                for order in (servers, servers[::-1], servers * 2):
                    group.start_soon(visit, order)
            assert max(seen) == 3
        assert sockets_to(*ports) == 0


@pytest.mark.slow
@pytest.mark.parametrize("http2", [False, True])
async def test_cancelling_at_any_step_leaves_no_socket_and_spares_the_others(secure, http2):
    async def cancelled_after(steps):
        async with anyio.create_task_group() as group:
            group.start_soon(fetch, transport, secure.url + "/")
            for _ in range(steps):
                await anyio.lowlevel.checkpoint()
            group.cancel_scope.cancel()

    for steps in [*range(8), *range(8, 200, 12)]:
        async with transport_for(verify=secure.ca_file, http2=http2) as transport:
            with anyio.fail_after(20):
                async with anyio.create_task_group() as group:
                    group.start_soon(cancelled_after, steps)
                    await anyio.lowlevel.checkpoint()
                    await anyio.lowlevel.checkpoint()
                    response = await fetch(transport, secure.url + "/")
            assert response.http_version == ("HTTP/2" if http2 else "HTTP/1.1")
        assert sockets_to(secure.port) == 0
    gc.collect()  # a socket that was dropped unclosed warns, and warnings are errors


@pytest.mark.parametrize("tls", [False, True])
async def test_a_closed_connection_is_freed_without_the_garbage_collector(tls):
    connector = Connector(dns.DnsResolver(), Contexts(verify=False), timeout=30)
    with scripted(always(answer()), tls=tls) as server:
        connection = await connector.connect(
            HttpRequest(url=server.url), OriginProfile(http2=False)
        )
        connection.stream.close()
        stream = weakref.ref(connection.stream)
        del connection
        assert stream() is None
