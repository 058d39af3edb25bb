"""Header compression, against hpack's own encoder and decoder."""

import logging
import random

import hpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chaser_trio.net.http2.fields import RequestEncoder, ResponseDecoder
from chaser_trio.net.http2.frames import ProtocolError

names = st.sampled_from([":path", "referer", "accept", "etag", "x-own"])
values = st.sampled_from(["", "/", "a", "b", "\xff" * 130, "long" * 100])
table_sizes = st.sampled_from([None, None, None, 0, 100, 4096])
blocks = st.lists(st.tuples(table_sizes, st.lists(st.tuples(names, values), max_size=6)))
seeded = settings(derandomize=True, max_examples=40, deadline=None, database=None)


@seeded
@given(blocks)
def test_a_request_s_fields_arrive_as_they_were_sent(blocks):
    encoder, decoder = RequestEncoder(), hpack.Decoder()
    for table_size, fields in blocks * 2:
        if table_size is not None:
            encoder.limit_table(table_size)
            decoder.max_allowed_table_size = table_size
        assert decoder.decode(encoder.encode(fields)) == fields


@seeded
@given(blocks, st.booleans(), st.booleans())
def test_a_response_s_fields_arrive_as_they_were_sent(blocks, huffman, never_indexed):
    encoder, decoder = hpack.Encoder(), ResponseDecoder()
    for table_size, fields in blocks * 2:
        if table_size is not None:
            encoder.header_table_size = table_size
        block = encoder.encode([(*field, never_indexed) for field in fields], huffman)
        assert decoder.decode(block) == [(name.encode(), value.encode()) for name, value in fields]


def test_a_known_field_that_is_cut_short_is_refused():
    decoder, block = ResponseDecoder(), hpack.Encoder().encode([("etag", "value")])
    decoder.decode(block)
    with pytest.raises(ProtocolError):
        decoder.decode(block[:-1])


def test_a_small_block_may_not_expand_past_the_limit_on_headers():
    block = hpack.Encoder().encode([("x", "x" * 4000)] * 70)
    with pytest.raises(ProtocolError, match="256 KiB"):
        ResponseDecoder().decode(block)


def test_a_mangled_block_is_read_or_refused_as_hpack_does():
    def outcome(decode, error):
        try:
            return decode(bytes(block))
        except error:
            return None

    rng, refused = random.Random(3), set()
    sound = hpack.Encoder().encode([(":status", "200"), ("etag", "abc"), ("x-own", "1")] * 2)
    for _ in range(2000):
        block = bytearray(sound[: rng.randint(1, 2 * len(sound))])
        block[rng.randrange(len(block))] = rng.randrange(256)
        expected = outcome(lambda data: hpack.Decoder().decode(data, raw=True), hpack.HPACKError)
        assert outcome(ResponseDecoder().decode, ProtocolError) == expected
        refused.add(expected is None)
    assert refused == {True, False}


def test_no_credential_is_logged_as_it_enters_or_leaves_a_table(caplog):
    names = ("authorization", "cookie", "set-cookie", "x-api-key")
    blocks = [[(name, f"hunter2-{n}" * 50) for name in names] for n in range(4) for _ in "ab"]
    theirs = hpack.Encoder()
    answers = [theirs.encode(fields) for fields in blocks]
    encoder, decoder = RequestEncoder(), ResponseDecoder()
    with caplog.at_level(logging.DEBUG):
        sent = [encoder.encode(fields) for fields in blocks]
        received = [decoder.decode(answer) for answer in answers]
    assert "Evicting b'set-cookie'" in caplog.text
    assert "hunter2" not in caplog.text
    assert list(map(hpack.Decoder().decode, sent)) == blocks
    assert [[(n.decode(), v.decode()) for n, v in fields] for fields in received] == blocks
