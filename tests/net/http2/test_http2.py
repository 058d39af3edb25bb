"""HTTP/2's traps, against nginx, and against a scripted server for what nginx will not do."""

import random
import threading
from collections import Counter

import anyio
import h2.config
import h2.connection
import h2.events
import h2.settings
import pytest
from h2.errors import ErrorCodes

from chaser_trio.net.http2.connection import Http2Connection
from chaser_trio.net.sockets.origin import OriginProfile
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
MAX_STREAMS = h2.settings.SettingCodes.MAX_CONCURRENT_STREAMS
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


@pytest.mark.parametrize(
    "config", ["keepalive_requests 1;", "keepalive_requests 3;", "http2_max_concurrent_streams 2;"]
)
async def test_a_server_that_takes_few_requests_a_connection_turns_none_away_twice(root, config):
    turned_away = []
    with nginx(root, http2=True, config=config) as site:
        async with transport_for(verify=site.ca_file) as transport:

            async def get(number):
                request = HttpRequest(url=f"{site.url}/page?{number}")
                try:
                    await transport.send(request)
                except FetchError as error:
                    turned_away.append((error.fault, error.unsent))
                    await transport.send(request)

            await in_parallel(get, 48, workers=16)
        assert len(site.requests()) == 48
    assert turned_away == [(Fault.STALE, True)] * len(turned_away)
    assert len(turned_away) < 16


@pytest.mark.parametrize("size", [200_000, 5_000_000])
async def test_an_early_413_is_the_response(root, size):
    with nginx(root, http2=True, config="client_max_body_size 1k;") as site:
        async with transport_for(verify=site.ca_file) as transport:
            post = HttpRequest(url=site.url + "/page", method="POST", body=bytes(size))
            assert [(await transport.send(post)).status for _ in range(3)] == [413] * 3
            assert (await transport.send(HttpRequest(url=post.url))).body == PAGE
        assert len({request.connection for request in site.requests()}) == 1


async def test_a_body_larger_than_the_window_comes_whole(root):
    (root / "huge").write_bytes(huge := PAGE * 600)
    with nginx(root, http2=True) as site:
        async with transport_for(verify=site.ca_file) as transport:
            assert (await fetch(transport, site.url + "/huge")).body == huge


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
async def test_a_fifth_of_the_requests_cancelled_at_any_point_lose_no_other(root):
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


def speaking_http2(respond, settings=None):
    """A server that calls `respond(state, stream_id, path)`, and says "ok" in HTTP/1.1."""

    def script(peer):
        if peer.socket.selected_alpn_protocol() != "h2":
            always(answer())(peer)
        state = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
        if settings is not None:
            state.local_settings = h2.settings.Settings(client=False, initial_values=settings)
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


async def test_a_connection_that_said_nothing_until_a_timeout_takes_no_more_requests():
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


@pytest.mark.parametrize(("settings", "connections"), [({}, 1), ({MAX_STREAMS: 2}, 4)])
async def test_no_request_waits_for_another_whatever_the_limit_on_streams(settings, connections):
    arrived = threading.Semaphore(0)
    with speaking_http2(lambda *_: arrived.release(), settings) as server:
        async with transport_for(verify=False) as transport, anyio.create_task_group() as group:
            for _ in range(8):
                group.start_soon(transport.send, HttpRequest(url=server.url))
            for _ in range(8):
                assert await anyio.to_thread.run_sync(arrived.acquire, True, 10)
            group.cancel_scope.cancel()
    assert len(server.connections) == connections


@pytest.mark.parametrize(("length", "ending"), [("2", "reset"), ("3", "reset"), ("3", "trailers")])
async def test_a_body_is_delivered_only_if_it_has_its_length(length, ending):
    def respond(state, stream_id, path):
        state.send_headers(stream_id, [(":status", "103")])
        state.send_headers(stream_id, [(":status", "200"), ("content-length", length)])
        state.send_data(stream_id, b"ok")
        if ending == "reset":
            state.reset_stream(stream_id, ErrorCodes.NO_ERROR)
        else:
            state.send_headers(stream_id, [("x", "y")], end_stream=True)

    with speaking_http2(respond) as server:
        async with transport_for(verify=False) as transport:
            if length == "2":
                assert (await fetch(transport, server.url)).body == b"ok"
            else:
                assert (await failure(transport, server.url)).fault is Fault.NETWORK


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
            response = await fetch(transport, server.url)
    assert (response.body, response.http_version, len(server.connections)) == (b"ok", "HTTP/1.1", 2)


async def test_a_100_kb_header_is_read():
    def respond(state, stream_id, path):
        fields = [(f"x-{number}", "x" * 1000) for number in range(100)]
        state.send_headers(stream_id, [(":status", "200"), *fields], end_stream=True)

    with speaking_http2(respond) as server:
        async with transport_for(verify=False) as transport:
            assert len((await transport.send(HttpRequest(url=server.url))).headers) == 100


def recorded_response(*fields):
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


async def replay(*pieces, is_read=True):
    stream = Replay(pieces)
    stream.has_queued_data = not is_read
    connection = Http2Connection(stream, OriginProfile(http2=True))
    return await connection.exchange(HttpRequest(url="https://site.test/"))


@pytest.mark.parametrize("asking", [b"\0\0\0\4\0\0\0\0\0", b"\0\0\x08\6" + bytes(13)])
async def test_a_flood_of_settings_or_pings_is_borne_only_while_the_server_reads(asking):
    pieces = [asking * 3500] * 3 + [recorded_response()]
    assert (await replay(*pieces)).body == b"hello"
    with pytest.raises(FetchError, match="10,000 acknowledgements unread"):
        await replay(*pieces, is_read=False)


async def test_frames_of_any_extension_are_ignored():
    others = b"".join(b"\0\0\5%c\0\0\0\0\0\0\0\0\1u" % kind for kind in range(10, 256))
    assert (await replay(others + recorded_response())).body == b"hello"


@pytest.mark.slow
async def test_mangled_frames_give_a_response_or_a_fetch_error():
    rng, sound, outcomes = random.Random(7), recorded_response(("x", "y")), set()
    for _ in range(500):
        data = bytearray(sound)
        for _ in range(rng.randint(1, 3)):
            data[rng.randrange(len(data))] = rng.choice([rng.randrange(10), rng.randrange(256)])
        try:
            outcomes.add((await replay(bytes(data))).status)
        except FetchError as error:
            outcomes.add(error.fault)
    assert outcomes >= {200, Fault.STALE, Fault.NETWORK}
