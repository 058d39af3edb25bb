import gzip
import random
import sys
import tracemalloc
import zlib

import brotli
import pytest

from chaser_trio.headers import Headers
from chaser_trio.net.message import Body, as_headers
from chaser_trio.net.transport import HttpRequest
from chaser_trio.policy.faults import Fault, FetchError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

TEXT = b"<p>Some ordinary text.</p>\n" * 20
PACKERS = {
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "br": lambda data: brotli.compress(data, quality=3),
    "zstd": zstd.compress,
}


def decode(coding, *pieces, **options):
    body = Body(
        HttpRequest(url="http://a.test/", **options), 200, Headers({"Content-Encoding": coding})
    )
    for piece in pieces:
        body.feed(piece)
    return body.reply("HTTP/1.1").body


def fault_of(coding, *pieces, **options):
    with pytest.raises(FetchError) as caught:
        decode(coding, *pieces, **options)
    return caught.value.fault


CASES = {
    **{name: (name, pack(TEXT)) for name, pack in PACKERS.items()},
    "alias": (" X-GZip ", gzip.compress(TEXT)),
    "raw deflate": ("deflate", zlib.compress(TEXT)[2:-4]),
    "gzip called deflate": ("deflate", gzip.compress(TEXT)),
    "members": ("gzip", gzip.compress(TEXT[:9]) + gzip.compress(b"") + gzip.compress(TEXT[9:])),
    "frames": ("zstd", zstd.compress(TEXT[:9]) + zstd.compress(TEXT[9:])),
    "junk after gzip": ("gzip", gzip.compress(TEXT) + b"\n<!-- cached -->"),
    "no gzip trailer": ("gzip", gzip.compress(TEXT)[:-8]),
    "stacked": ("gzip, identity,br", brotli.compress(gzip.compress(TEXT))),
    "unknown": ("utf-8", TEXT),
    "unknown in a stack": ("gzip, none", TEXT),
}


@pytest.mark.parametrize("case", CASES)
def test_a_body_is_decoded_however_it_is_split(case):
    coding, data = CASES[case]
    for at in range(len(data) + 1):
        assert decode(coding, data[:at], data[at:]) == TEXT
    assert decode(coding, *(bytes([byte]) for byte in data)) == TEXT


@pytest.mark.parametrize("coding", PACKERS)
class TestEachCoding:
    def test_a_large_body_comes_whole(self, coding):
        data = random.Random(1).randbytes(100_000) + bytes((2 << 20) - 100_000)
        packed = PACKERS[coding](data)
        assert decode(coding, packed[:60_000], packed[60_000:]) == data

    def test_an_empty_body_is_empty(self, coding):
        assert decode(coding, b"") == b""

    def test_a_false_label_is_a_bad_encoding(self, coding):
        assert fault_of(coding, b"\xff\xfe\xff not compressed") is Fault.BAD_ENCODING

    def test_a_bomb_takes_no_more_memory_than_the_limit(self, coding):
        bomb = PACKERS[coding](bytes(32 << 20))
        tracemalloc.start()
        try:
            assert fault_of(coding, bomb, max_body_bytes=1 << 20) is Fault.TOO_LARGE
            assert tracemalloc.get_traced_memory()[1] < 4 << 20
        finally:
            tracemalloc.stop()
        assert decode(coding, bomb, bomb, max_body_bytes=10, truncate=True) == bytes(10)


@pytest.mark.slow
def test_a_bomb_that_expands_to_nothing_is_stopped_too():
    endless_junk = gzip.compress(gzip.compress(b"") + bytes(8 << 20))
    assert fault_of("gzip, gzip", endless_junk, max_body_bytes=1 << 20) is Fault.TOO_LARGE
    members = [gzip.compress(b"") * 100] * 1001
    assert fault_of("gzip", *members) is Fault.BAD_ENCODING


def test_too_many_codings_are_refused():
    assert fault_of("gzip," * 6) is Fault.BAD_ENCODING


def test_a_line_break_in_a_received_header_becomes_a_space():
    assert as_headers([(b"x", b"a\r\nb\0\xe9")])["x"] == "a  b \xe9"
