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
    return body.response("HTTP/1.1").body


def fault_of(coding, *pieces, **options):
    with pytest.raises(FetchError) as caught:
        decode(coding, *pieces, **options)
    return caught.value.fault


def flushed_zlib(bits):
    packer = zlib.compressobj(wbits=bits)
    return packer.compress(TEXT) + packer.flush(zlib.Z_SYNC_FLUSH)


def flushed_brotli():
    packer = brotli.Compressor()
    return packer.process(TEXT) + packer.flush()


def checked_zstd(data):
    return zstd.compress(data, options={zstd.CompressionParameter.checksum_flag: 1})


CASES = {
    **{
        f"junk after {name}": (name, pack(TEXT) + b"\n<!-- x -->") for name, pack in PACKERS.items()
    },
    "no zlib trailer": ("deflate", zlib.compress(TEXT)[:-4]),
    "no zstd checksum": ("zstd", checked_zstd(TEXT)[:-4]),
    "half a gzip trailer": ("gzip", gzip.compress(TEXT)[:-5]),
    "gzip never finished": ("gzip", flushed_zlib(31)),
    "raw deflate never finished": ("deflate", flushed_zlib(-15)),
    "br never finished": ("br", flushed_brotli()),
    "zstd never finished": (
        "zstd",
        zstd.ZstdCompressor().compress(TEXT, zstd.ZstdCompressor.FLUSH_BLOCK),
    ),
    **{name: (name, pack(TEXT)) for name, pack in PACKERS.items()},
    "alias": (" X-GZip ", gzip.compress(TEXT)),
    "raw deflate": ("deflate", zlib.compress(TEXT)[2:-4]),
    "gzip called deflate": ("deflate", gzip.compress(TEXT)),
    "members": ("gzip", gzip.compress(TEXT[:9]) + gzip.compress(b"") + gzip.compress(TEXT[9:])),
    "frames": ("zstd", zstd.compress(TEXT[:9]) + zstd.compress(TEXT[9:])),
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

    def test_a_large_body_comes_whole_before_junk(self, coding):
        data = random.Random(1).randbytes(3000) + bytes(1 << 20)
        packed = PACKERS[coding](data) + b"junk"
        assert decode(coding, packed[:2000], packed[2000:]) == data

    def test_a_body_cut_anywhere_is_whole_or_refused(self, coding):
        text = b" ".join(b"%d" % random.Random(n).randrange(999) for n in range(300))
        packed, outcomes = PACKERS[coding](text), set()
        for size in range(1, len(packed) + 1):
            try:
                outcomes.add(decode(coding, packed[:size]))
            except FetchError as error:
                outcomes.add(error.fault)
        assert outcomes == {text, Fault.BAD_ENCODING}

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


def test_a_wrong_checksum_is_refused():
    assert fault_of("gzip", gzip.compress(TEXT)[:-8] + bytes(8)) is Fault.BAD_ENCODING


def test_too_many_codings_are_refused():
    assert fault_of("gzip," * 6) is Fault.BAD_ENCODING


def test_a_line_break_in_a_received_header_becomes_a_space():
    assert as_headers([(b"x", b"a\r\nb\0\xe9")])["x"] == "a  b \xe9"
