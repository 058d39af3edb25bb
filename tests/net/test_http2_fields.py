"""The short cuts in header compression, against hpack itself."""

import hpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chaser_trio.net.http2_fields import RequestEncoder, ResponseDecoder

names = st.sampled_from([b":path", b"referer", b"accept", b"etag", b"x-own"])
values = st.sampled_from([b"", b"/", b"a", b"b", b"\xff" * 130, b"long" * 100])
table_sizes = st.sampled_from([None, None, None, 0, 100, 4096])
blocks = st.lists(st.tuples(table_sizes, st.lists(st.tuples(names, values), max_size=6)))


@pytest.mark.parametrize(
    ("sender", "receiver"), [(RequestEncoder, hpack.Decoder), (hpack.Encoder, ResponseDecoder)]
)
@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(blocks)
def test_fields_arrive_as_they_were_sent(sender, receiver, blocks):
    encoder, decoder = sender(), receiver(1 << 16)
    for table_size, fields in blocks * 2:
        if table_size is not None:
            encoder.header_table_size = table_size
        assert decoder.decode(encoder.encode(fields), raw=True) == fields


def test_a_known_field_that_is_cut_short_is_refused():
    decoder, block = ResponseDecoder(1 << 16), hpack.Encoder().encode([("etag", "value")])
    decoder.decode(block)
    with pytest.raises(hpack.HPACKDecodingError):
        decoder.decode(block[:-1])
