"""Runs of DATA frames are joined, and nothing else is."""

from hyperframe.frame import DataFrame, PingFrame

from chaser_trio.net.http2_frames import FrameReader


def data(stream, payload, *flags):
    return DataFrame(stream, payload, flags=flags).serialize()


def read(*pieces):
    reader, frames = FrameReader(), []
    for piece in pieces:
        reader.feed(piece)
        frames += iter(reader.next_frame, None)
    return frames


OTHERS = [data(3, b"c"), PingFrame().serialize(), *[data(3, b"d", "PADDED")] * 2]
SENT = [data(1, b"a"), data(1, b""), data(1, b"b"), *OTHERS, data(3, b"e", "END_STREAM")]


def test_plain_data_of_one_stream_is_joined_up_to_an_unfinished_frame():
    assert read(b"".join(SENT)) == [data(1, b"ab"), *SENT[3:]]
    assert read(data(1, b"a") * 2 + data(1, b"bc")[:-1], b"c") == [data(1, b"aa"), data(1, b"bc")]


def test_frames_that_come_a_byte_at_a_time_stay_as_they_are():
    assert read(*(bytes([byte]) for byte in b"".join(SENT))) == SENT
