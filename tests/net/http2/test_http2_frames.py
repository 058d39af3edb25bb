"""Frames, against those that hyperframe writes."""

import pytest
from hyperframe.frame import ContinuationFrame, DataFrame, HeadersFrame, PingFrame

from chaser_trio.net.http2 import frames
from chaser_trio.net.http2.frames import FrameReader, ProtocolError, frame

BEGUN = HeadersFrame(1, b"ab").serialize()


def read(*pieces):
    reader = FrameReader()
    return [
        (kind, stream, payload) for it in pieces for kind, _, stream, payload in reader.feed(it)
    ]


def test_frames_are_the_same_however_they_are_split():
    sent = [
        HeadersFrame(1, b"ab", flags=["PADDED", "PRIORITY"], pad_length=3),
        ContinuationFrame(1, b"c"),
        ContinuationFrame(1, b"d", flags=["END_HEADERS"]),
        PingFrame(0, b"12345678"),
        DataFrame(3, b"e"),
        DataFrame(1, b""),
    ]
    data = b"".join(each.serialize() for each in sent)
    expected = [
        (frames.HEADERS, 1, b"abcd"),
        (frames.PING, 0, b"12345678"),
        (frames.DATA, 3, b"e"),
        (frames.DATA, 1, b""),
    ]
    for at in range(len(data)):
        assert read(data[:at], data[at:]) == expected
    assert read(*(bytes([byte]) for byte in data)) == expected


MALFORMED = {
    "too large, by its header alone": frame(frames.DATA, 0, 1, bytes(16_385))[:9],
    "data on the connection": frame(frames.DATA, 0, 0),
    "settings on a stream": frame(frames.SETTINGS, 0, 1),
    "a short ping": frame(frames.PING, 0, 0, b"1234"),
    "too much padding": frame(frames.HEADERS, 0x0C, 1, b"\x03ab"),
    "a short priority": frame(frames.HEADERS, 0x24, 1, b"ab"),
    "a continuation of nothing": ContinuationFrame(1).serialize(),
    "a continuation of another stream": BEGUN + ContinuationFrame(3).serialize(),
    "a frame inside a block": BEGUN + DataFrame(1).serialize(),
    "an endless block": BEGUN + ContinuationFrame(1).serialize() * 64,
}


@pytest.mark.parametrize("case", MALFORMED)
def test_a_malformed_frame_is_refused(case):
    with pytest.raises(ProtocolError):
        read(MALFORMED[case])
