"""HTTP/1.1 as servers really speak it."""

import gzip
import random
import socket
import struct
import threading
import zlib

import anyio
import pytest
from msgspec.structs import replace

from chaser_trio.headers import Headers
from chaser_trio.net.http1.connection import Http1Connection
from chaser_trio.net.transport import HttpRequest
from chaser_trio.policy.faults import Fault, FetchError
from tests.net.serving import Replay, always, answer, failure, fetch, scripted, transport_for

pytestmark = pytest.mark.anyio

OK = b"HTTP/1.1 200 OK\r\n"
HELLO = b"Content-Length: 5\r\n\r\nhello"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
ZIPPED = gzip.compress(b"hello", mtime=0)
UPLOAD = bytes(16 << 20)  # more than the kernel buffers

# Each says "hello" with status 200. The flag tells whether the connection may be used again.
READABLE = {
    "ordinary": (OK + HELLO, True),
    "bare LF": (b"HTTP/1.1 200 OK\nContent-Length: 5\n\nhello", True),
    "mixed line ends": (b"HTTP/1.1 200 OK\nContent-Length: 5\n\r\nhello", True),
    "no reason": (b"HTTP/1.1 200\r\n" + HELLO, True),
    "odd status line": (b"http/1.1  200\t\xe9h\r\n" + HELLO, True),
    "blank lines first": (b"\r\n\r\n" + OK + HELLO, True),
    "BOM first": (b"\xef\xbb\xbf" + OK + HELLO, True),
    "space before colon": (OK + b"Content-Length \t: 5\r\n\r\nhello", True),
    "folded length": (OK + b"Content-Length:\r\n 5\r\n\r\nhello", True),
    "junk lines": (OK + b"no colon\r\n: no name\r\nbad name: 1\r\nX: \0\x01\r\n" + HELLO, True),
    "repeated length": (OK + b"Content-Length: 5, 5\r\n" + HELLO, True),
    "interim": (b"HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 103 \r\nLink: <a>\r\n\r\n" + OK + HELLO, True),
    "1.0 kept alive": (b"HTTP/1.0 200 OK\r\nConnection: Keep-Alive\r\n" + HELLO, True),
    "1.0": (b"HTTP/1.0 200 OK\r\n" + HELLO, False),
    "close": (OK + b"Connection: x, Close\r\n" + HELLO, False),
    "upgrade offer": (OK + b"Connection: Upgrade\r\nUpgrade: h2\r\n" + HELLO, True),
    "no headers": (OK + b"\r\nhello", False),
    "nonsense length": (OK + b"Content-Length: -1\r\n\r\nhello", False),
    "chunked": (CHUNKED + b'2;a=1\r\nhe\r\n003;b="c d"\r\nllo\r\n0;z\r\nT: 1\r\n\r\n', True),
    "chunks with LF": (CHUNKED + b"5\nhello\n0\n\n", True),
    "padded chunk size": (CHUNKED + b"5  \r\nhello\r\n0\r\n\r\n", True),
    "spaced extension": (CHUNKED + b"5 ; a=b\r\nhello\r\n0 ; c\r\n\r\n", True),
    "junk extension": (CHUNKED + b'5;\x01"\xff=;;\r\nhello\r\n0\r\n\r\n', True),
    "junk trailer": (CHUNKED + b"5\r\nhello\r\n0\r\nno colon\r\n\r\n", True),
    "length in trailer": (CHUNKED + b"5\r\nhello\r\n0\r\nContent-Length: 5\r\n\r\n", True),
    "chunked and length": (
        OK + b"Content-Length: 1\r\nTransfer-Encoding: Chunked\r\n\r\n5\r\nhello\r\n0\r\n\r\n",
        False,
    ),
    "gzip": (answer(ZIPPED, "Content-Encoding: gzip"), True),
    "gzip to close": (OK + b"Content-Encoding: gzip\r\n\r\n" + ZIPPED, False),
    "no gzip trailer": (OK + b"Content-Encoding: gzip\r\n\r\n" + ZIPPED[:-8], False),
    "raw deflate": (answer(zlib.compress(b"hello")[2:-4], "Content-Encoding: deflate"), True),
}
UNREADABLE = {
    "nothing": b"",
    "not HTTP": b"SSH-2.0-OpenSSH_9.2\r\n",
    "no status": b"HTTP/1.1 OK\r\n" + HELLO,
    "cut head": OK + b"Content-Le",
    "cut body": OK + HELLO[:-1],
    "cut chunks": CHUNKED + b"5\r\nhello\r\n",
    "cut gzip": OK + b"Content-Encoding: gzip\r\n\r\n" + ZIPPED[:14],
    "bad chunk size": CHUNKED + b"five\r\nhello\r\n0\r\n\r\n",
    "chunk too long": CHUNKED + b"4\r\nhello\r\n0\r\n\r\n",
    "lengths disagree": OK + b"Content-Length: 4\r\n" + HELLO,
}


async def read(*pieces, **options):
    connection = Http1Connection(Replay(pieces))
    response = await connection.exchange(HttpRequest(url="http://site.test/", **options))
    return response, connection.takes_requests


def splits(data):
    yield from ((data[:at], data[at:]) for at in range(len(data) + 1))
    yield [bytes([byte]) for byte in data]


async def test_what_a_browser_reads_is_read_however_it_is_split():
    for name, (data, reusable) in READABLE.items():
        whole, _ = await read(data)
        assert (whole.status, whole.body) == (200, b"hello"), name
        for pieces in splits(data):
            got, is_reusable = await read(*pieces)
            assert replace(got, fetched_at=whole.fetched_at) == whole, (name, pieces)
            assert is_reusable == reusable, (name, pieces)


async def test_a_cut_or_malformed_response_fails_however_it_is_split():
    for name, data in UNREADABLE.items():
        for pieces in splits(data):
            with pytest.raises(FetchError) as caught:
                await read(*pieces)
            assert (caught.value.fault, caught.value.unsent) == (Fault.NETWORK, False), name


async def test_a_chunk_may_start_with_a_line_feed():
    for pieces in splits(CHUNKED + b"2\n\na\n0\n\n"):
        assert (await read(*pieces))[0].body == b"\na"


async def test_extensions_and_trailers_cannot_go_on_for_ever():
    for start, more in [(b"5;", b"x" * 1000), (b"0\r\n", b"X: 1\r\n" * 200)]:
        with pytest.raises(FetchError) as caught:
            await read(CHUNKED + start, *[more] * 300)
        assert caught.value.fault is Fault.HEADERS_TOO_LARGE


async def test_a_length_from_before_compression_is_forgiven():
    head = OK + b"Content-Encoding: gzip\r\nContent-Length: 900\r\n\r\n"
    response, reusable = await read(head + gzip.compress(bytes(900)))
    assert (response.body, reusable) == (bytes(900), False)


async def test_header_values_are_unfolded_and_keep_their_bytes():
    response, _ = await read(OK + b"Type: a;\r\n\tb=c \r\nX: \xe9\x85\xa0\r\nX: a\rb\r\n" + HELLO)
    assert response.headers.pairs[:3] == (("Type", "a; b=c"), ("X", "\xe9\x85\xa0"), ("X", "a b"))


async def test_bytes_past_the_end_are_no_part_of_the_body_and_end_the_connection():
    for data in (OK + HELLO, CHUNKED + b"5\r\nhello\r\n0\r\n\r\n"):
        for extra in (b"junk", answer(b"smuggled")):
            response, reusable = await read(data + extra)
            assert (response.body, reusable) == (b"hello", False)
    response, reusable = await read(OK + HELLO, method="HEAD")
    assert (response.body, reusable) == (b"", False)


async def test_headers_may_take_256_kib_with_the_interim_ones():
    def head_of(size):
        return OK + b"X: " + b"x" * (size - len(OK) - 7) + b"\r\n\r\n"

    assert (await read(head_of(256 << 10)))[0].status == 200
    endless = [b"HTTP/1.1 100 Continue\r\n\r\n" * 100] * 200
    for pieces in ([head_of((256 << 10) + 1)], endless, [b"\r\n" * 30_000] * 5):
        with pytest.raises(FetchError) as caught:
            await read(*pieces)
        assert caught.value.fault is Fault.HEADERS_TOO_LARGE


async def test_a_mangled_response_gives_a_response_or_a_fetch_error():
    rng = random.Random(6)
    samples = [data for data, _ in READABLE.values()]
    samples += [answer(rng.randbytes(30), f"Content-Encoding: {name}") for name in ("br", "zstd")]
    outcomes = set()
    for _ in range(4000):
        data = bytearray(rng.choice(samples))
        for _ in range(rng.randint(1, 4)):
            at, donor = rng.randrange(len(data) + 1), rng.choice(samples)
            patch = rng.choice([rng.randbytes(1), b"", b"9" * 30, donor[rng.randrange(40) :][:30]])
            data[at : at + rng.randrange(3)] = patch
        at = rng.randrange(len(data) + 1)
        try:
            response, _ = await read(bytes(data[:at]), bytes(data[at:]), max_body_bytes=40)
            assert len(response.body) <= 40
            outcomes.add("response")
        except FetchError as error:
            outcomes.add(error.fault)
    assert outcomes == {"response", Fault.NETWORK, Fault.TOO_LARGE, Fault.BAD_ENCODING}


async def test_the_request_has_one_host_and_our_own_framing():
    headers = Headers({"host": "other.test", "Content-Length": "99", "Accept-Encoding": "br"})
    with scripted(always(answer())) as server:
        async with transport_for() as transport:
            await fetch(transport, server.url + "a?b", method="POST", headers=headers)
    assert server.heads == [
        b"POST /a?b HTTP/1.1\r\nHost: other.test\r\n"
        b"Accept-Encoding: br\r\nContent-Length: 0\r\n\r\n"
    ]


@pytest.mark.parametrize("tls", [False, True])
class TestOnRealSockets:
    async def test_one_connection_serves_requests_in_turn(self, tls):
        with scripted(always(answer()), tls=tls) as server:
            async with transport_for(verify=False) as transport:
                for _ in range(3):
                    assert (await transport.send(HttpRequest(url=server.url))).body == b"ok"
        assert len(server.connections) == 1

    async def test_a_body_may_end_with_a_bare_close(self, tls):
        with scripted(lambda peer: peer.reply(OK + b"\r\nhello"), tls=tls) as server:
            async with transport_for(verify=False) as transport:
                assert (await fetch(transport, server.url)).body == b"hello"

    @pytest.mark.parametrize("deed", ["closes", "writes"])
    async def test_a_connection_touched_while_idle_is_not_used(self, tls, deed):
        idle, touched = threading.Event(), threading.Event()

        def script(peer):
            peer.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            peer.reply(answer())
            idle.wait(30)
            peer.socket.sendall(answer(b"stray")) if deed == "writes" else peer.socket.close()
            touched.set()
            peer.wait_for_close()

        with scripted(script, tls=tls) as server:
            async with transport_for(verify=False) as transport:
                await transport.send(HttpRequest(url=server.url))
                idle.set()
                await anyio.to_thread.run_sync(touched.wait, 30)
                assert (await transport.send(HttpRequest(url=server.url))).body == b"ok"

    @pytest.mark.parametrize("last_words", [b"", answer(status="408 Request Timeout")])
    async def test_a_reused_connection_that_gives_no_answer_is_stale(self, tls, last_words):
        def script(peer):
            peer.reply(answer())
            peer.reply(last_words)

        with scripted(script, tls=tls) as server:
            async with transport_for(verify=False) as transport:
                await fetch(transport, server.url)
                error = await failure(transport, server.url)
        assert (error.fault, error.unsent) == (Fault.STALE, False)

    async def test_a_reset_is_not_the_end_of_a_body(self, tls):
        def script(peer):
            peer.reply(OK + b"\r\nhel")
            peer.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

        with scripted(script, tls=tls) as server:
            async with transport_for(verify=False) as transport:
                assert (await failure(transport, server.url)).fault is Fault.NETWORK

    async def test_an_early_refusal_is_read_though_the_server_has_stopped_reading(self, tls):
        answered = threading.Event()

        def script(peer):
            peer.reply(answer(status="413 Too Large"))
            answered.wait(30)

        with scripted(script, tls=tls) as server:
            async with transport_for(verify=False) as transport:
                with anyio.fail_after(20):
                    response = await fetch(transport, server.url, method="POST", body=UPLOAD)
                answered.set()
        assert response.status == 413

    async def test_an_early_success_does_not_cut_the_upload_short(self, tls):
        received = []

        def script(peer):
            peer.reply(answer())
            received.extend(map(len, iter(lambda: peer.socket.recv(1 << 20), b"")))

        with scripted(script, tls=tls) as server:
            async with transport_for(verify=False) as transport:
                await fetch(transport, server.url, method="POST", body=UPLOAD)
                with anyio.fail_after(20):
                    while sum(received) < len(UPLOAD):
                        await anyio.sleep(0.01)
        assert sum(received) == len(UPLOAD)
