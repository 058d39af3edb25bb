"""HTTP/2's traps, against nginx, and against a scripted server for what nginx will not do."""

import random
from collections import Counter

import anyio
import h2.config
import h2.connection
import h2.events
import pytest
from h2.errors import ErrorCodes

from chaser_trio.net.http2 import Http2Connection
from chaser_trio.net.transport import HttpRequest
from chaser_trio.policy.faults import Fault, FetchError
from tests.net.serving import (
    Replay,
    always,
    answer,
    failure,
    fetch,
    scripted,
    sockets_to,
    transport_for,
)
from tests.support.nginx import nginx

pytestmark = pytest.mark.anyio

PAGE = random.Random(2).randbytes(20_000)
SLOW = "location /slow { limit_rate 1k; }"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("site")
    (root / "page").write_bytes(PAGE)
    (root / "big").write_bytes(bytes(2 << 20))
    (root / "slow").write_bytes(bytes(2 << 20))
    return root


async def in_parallel(work, count, *, workers=8):
    numbers = iter(range(count))

    async def worker():
        for number in numbers:
            await work(number)

    with anyio.fail_after(60):
        async with anyio.create_task_group() as group:
            for _ in range(workers):
                group.start_soon(worker)


@pytest.mark.parametrize(("limit", "count"), [(100, 250), (1, 5)])
async def test_a_goaway_loses_no_page_and_has_none_served_twice(root, limit, count):
    with nginx(root, http2=True, config=f"keepalive_requests {limit};") as site:
        async with transport_for(verify=site.ca_file) as transport:

            async def get(number):
                assert (await fetch(transport, f"{site.url}/page?{number}")).body == PAGE

            await in_parallel(get, count)
        served = site.requests()
    assert Counter(request.path for request in served) == {f"/page?{n}": 1 for n in range(count)}
    assert {request.protocol for request in served} == {"HTTP/2.0"}
    assert len({request.connection for request in served}) == -(-count // limit)


@pytest.mark.slow
@pytest.mark.parametrize("reason", ["size", "time"])
async def test_200_abandoned_bodies_do_not_stall_the_connection(root, reason):
    with nginx(root, http2=True, config=SLOW) as site:
        async with transport_for(verify=site.ca_file) as transport:

            async def abandon(number):
                if reason == "size":
                    error = await failure(transport, site.url + "/big", max_body_bytes=1000)
                    assert error.fault is Fault.TOO_LARGE
                    return
                with anyio.CancelScope() as scope:
                    slow = HttpRequest(
                        url=site.url + "/slow", wants_body=lambda *_: not scope.cancel()
                    )
                    await transport.send(slow)

            async with anyio.create_task_group() as group:
                group.start_soon(fetch, transport, site.url + "/slow?bystander")
                await in_parallel(abandon, 200)
                with anyio.fail_after(30):
                    assert (
                        len((await transport.send(HttpRequest(url=site.url + "/big"))).body)
                        == 2 << 20
                    )
                group.cancel_scope.cancel()
        assert len({request.connection for request in site.requests()}) == 1


@pytest.mark.slow
async def test_a_fifth_of_the_calls_cancelled_at_any_point_lose_no_other(root):
    rng, done = random.Random(5), []
    with nginx(root, http2=True, config=SLOW + "keepalive_requests 100;") as site:
        async with transport_for(verify=site.ca_file) as transport:

            async def get(number):
                if number % 5:
                    done.append((await fetch(transport, site.url + "/page")).body == PAGE)
                    return
                with anyio.move_on_after(rng.random() ** 3 / 50):
                    await fetch(transport, site.url + rng.choice(["/slow", "/page"]))

            await in_parallel(get, 300)
        assert done == [True] * 240
        assert sockets_to(site.port) == 0


async def test_http1_is_used_when_http2_is_off(root):
    with nginx(root, http2=True) as site:
        async with transport_for(verify=site.ca_file, http2=False) as transport:
            assert (await fetch(transport, site.url + "/page")).http_version == "HTTP/1.1"


def speaking_http2(respond):
    """A server that calls `respond(state, stream_id, path)`, and says "ok" in HTTP/1.1."""

    def script(peer):
        if peer.socket.selected_alpn_protocol() != "h2":
            always(answer())(peer)
        state = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
        state.initiate_connection()
        while data := peer.socket.recv(65536):
            for event in state.receive_data(data):
                if isinstance(event, h2.events.RequestReceived):
                    respond(state, event.stream_id, dict(event.headers)[b":path"])
            peer.socket.sendall(state.data_to_send())

    return scripted(script, tls=True, alpn=["h2", "http/1.1"])


def answer_unless_silent(state, stream_id, path):
    if path != b"/silent":
        state.send_headers(stream_id, [(":status", "200")], end_stream=True)


async def test_a_connection_that_said_nothing_until_a_timeout_takes_no_more_calls():
    with speaking_http2(answer_unless_silent) as server:
        async with transport_for(verify=False) as transport:
            await fetch(transport, server.url)
            await fetch(transport, server.url)  # by now the server has nothing left to say
            with anyio.move_on_after(0.05):
                await fetch(transport, server.url + "silent")
            assert sockets_to(server.port) == 0


async def test_a_silent_stream_holds_up_no_other():
    with speaking_http2(answer_unless_silent) as server:
        async with transport_for(verify=False) as transport, anyio.create_task_group() as group:
            await fetch(transport, server.url)
            for _ in range(3):
                group.start_soon(fetch, transport, server.url + "silent")
            await anyio.wait_all_tasks_blocked()
            with anyio.fail_after(10):
                assert (await fetch(transport, server.url)).status == 200
            group.cancel_scope.cancel()


@pytest.mark.parametrize(
    ("code", "fault", "unsent"),
    [
        (ErrorCodes.REFUSED_STREAM, Fault.STALE, True),
        (ErrorCodes.INTERNAL_ERROR, Fault.NETWORK, False),
    ],
)
async def test_a_reset_stream_is_unsent_only_if_it_was_refused(code, fault, unsent):
    with speaking_http2(lambda state, stream_id, _: state.reset_stream(stream_id, code)) as server:
        async with transport_for(verify=False) as transport:
            error = await failure(transport, server.url)
    assert (error.fault, error.unsent) == (fault, unsent)


def demand_http1(state, stream_id, path):
    state.reset_stream(stream_id, ErrorCodes.HTTP_1_1_REQUIRED)


def turn_away(state, stream_id, path):
    state.close_connection(ErrorCodes.INADEQUATE_SECURITY, last_stream_id=0)


def hang_up(state, stream_id, path):
    raise ConnectionAbortedError


def give_no_number(state, stream_id, path):
    state.send_headers(stream_id, [(":status", "fine")], end_stream=True)


def overrun_the_length(state, stream_id, path):
    state.send_headers(stream_id, [(":status", "200"), ("content-length", "1")])
    state.send_data(stream_id, b"too long", end_stream=True)


@pytest.mark.parametrize(
    "respond", [demand_http1, turn_away, hang_up, give_no_number, overrun_the_length]
)
async def test_an_origin_whose_http2_is_broken_is_asked_in_http1(respond):
    with speaking_http2(respond) as server:
        async with transport_for(verify=False) as transport:
            reply = await fetch(transport, server.url)
    assert (reply.body, reply.http_version, len(server.connections)) == (b"ok", "HTTP/1.1", 2)


async def test_a_100_kb_header_is_read():
    def respond(state, stream_id, path):
        fields = [(f"x-{number}", "x" * 1000) for number in range(100)]
        state.send_headers(stream_id, [(":status", "200"), *fields], end_stream=True)

    with speaking_http2(respond) as server:
        async with transport_for(verify=False) as transport:
            assert len((await transport.send(HttpRequest(url=server.url))).headers) == 100


def recorded_reply(*fields):
    client = h2.connection.H2Connection()
    client.initiate_connection()
    client.send_headers(
        1, [(":method", "GET"), (":path", "/"), (":scheme", "https"), (":authority", "a")], True
    )
    server = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
    server.initiate_connection()
    server.receive_data(client.data_to_send())
    server.send_headers(1, [(":status", "200"), ("content-length", "5"), *fields])
    server.ping(b"12345678")
    server.send_data(1, b"hello", end_stream=True, pad_length=3)
    server.close_connection()
    return server.data_to_send()


async def replay(data):
    connection = Http2Connection(Replay([data]), "site.test", 443)
    return await connection.exchange(HttpRequest(url="https://site.test/"))


@pytest.mark.slow
async def test_mangled_frames_give_a_reply_or_a_fetch_error():
    rng, sound, outcomes = random.Random(7), recorded_reply(("x", "y")), set()
    for _ in range(500):
        data = bytearray(sound)
        for _ in range(rng.randint(1, 3)):
            data[rng.randrange(len(data))] = rng.choice([rng.randrange(10), rng.randrange(256)])
        try:
            outcomes.add((await replay(bytes(data))).status)
        except FetchError as error:
            outcomes.add(error.fault)
    assert outcomes >= {200, Fault.STALE, Fault.NETWORK}
