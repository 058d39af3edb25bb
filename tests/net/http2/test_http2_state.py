"""A connection's rules, with h2 as the server: it raises at any that the client breaks."""

import h2.config
import h2.connection
import h2.events
import hpack
import pytest
from h2.settings import SettingCodes

from chaser_trio.net.http2 import frames
from chaser_trio.net.http2.exchange import STREAM_WINDOW_BYTES
from chaser_trio.net.http2.frames import END_STREAM, frame
from chaser_trio.net.http2.state import Http2State
from chaser_trio.net.sockets.origin import OriginProfile
from chaser_trio.policy.faults import Fault

OK = [(":status", "200")]


class Pair:
    def __init__(self):
        self.profile = OriginProfile(http2=True)
        self.client = Http2State(self.profile)
        config = h2.config.H2Configuration(client_side=False, header_encoding="utf-8")
        self.server = h2.connection.H2Connection(config)
        self.server.initiate_connection()
        self.talk()

    def start(self, *fields, method="GET", body=b""):
        pseudo = [(":method", method), (":authority", "a"), (":scheme", "https"), (":path", "/")]
        return self.client.start(method, [*pseudo, *fields], body)

    def talk(self, kind=h2.events.Event):
        """Carry bytes both ways until none are due. Returns the server's events of that kind."""
        events = self.server.receive_data(self.client.data_to_send())
        while data := self.server.data_to_send():
            assert self.client.receive(data)
            events += self.server.receive_data(self.client.data_to_send())
        return [event for event in events if isinstance(event, kind)]


@pytest.fixture
def pair():
    return Pair()


def test_a_ping_is_answered(pair):
    pair.server.ping(b"12345678")
    assert [event.ping_data for event in pair.talk(h2.events.PingAckReceived)] == [b"12345678"]


@pytest.mark.parametrize("table_size", [0, 100, 1 << 20])
def test_requests_of_many_frames_arrive_whatever_the_size_of_the_table(pair, table_size):
    fields = [("accept", "a"), ("x-long", "~" * 25_000)]
    pair.start(*fields)
    pair.talk()
    pair.server.update_settings({SettingCodes.HEADER_TABLE_SIZE: table_size})
    pair.talk()
    for _ in range(3):
        pair.start(*fields)
    assert [event.headers[4:] for event in pair.talk(h2.events.RequestReceived)] == [fields] * 3


def test_uploads_keep_within_both_windows_as_those_change(pair):
    body = bytes(range(256)) * 500
    received = {pair.start(method="POST", body=body).stream_id: b"" for _ in range(3)}
    for window in [65_535, 1000, 1 << 20, *[None] * 20]:
        events = pair.talk(h2.events.DataReceived)
        for event in events:
            received[event.stream_id] += event.data
            pair.server.acknowledge_received_data(len(event.data), event.stream_id)
        if window:
            pair.server.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: window})
    assert list(received.values()) == [body] * 3


def test_a_window_reopens_only_as_the_body_is_taken(pair):
    exchange = pair.start()
    pair.talk()
    pair.server.send_headers(1, OK)
    while pair.server.local_flow_control_window(1):
        pair.server.send_data(1, bytes(16_373), pad_length=10)
    pair.talk()
    assert pair.server.local_flow_control_window(1) == 0
    assert len(pair.client.take_data(exchange)) == 16_373 * 256
    pair.talk()
    assert pair.server.local_flow_control_window(1) == STREAM_WINDOW_BYTES


@pytest.mark.slow
def test_data_for_an_abandoned_stream_is_given_back_to_the_connection(pair):
    pair.client.finish(pair.start())
    pair.talk()
    mebibyte = frame(frames.DATA, 0, 1, bytes(16_384)) * 64
    assert all(pair.client.receive(mebibyte) for _ in range(512))
    (update,) = pair.talk(h2.events.WindowUpdated)
    assert (update.stream_id, update.delta) == (0, 512 << 20)


def test_the_head_of_an_abandoned_stream_still_changes_the_table(pair):
    abandoned, kept = pair.start(), pair.start()
    pair.talk()
    for stream_id in (1, 3):
        pair.server.send_headers(stream_id, [*OK, ("x-own", "1")], end_stream=True)
    pair.client.finish(abandoned)
    pair.talk()
    assert (kept.head[1].pairs, kept.ended) == ((("x-own", "1"),), True)


def test_only_an_unfinished_stream_is_reset(pair):
    exchanges = pair.start(), pair.start()
    pair.talk()
    pair.server.send_headers(1, OK, end_stream=True)
    pair.talk()
    for exchange in exchanges:
        pair.client.finish(exchange)
    assert [event.stream_id for event in pair.talk(h2.events.StreamReset)] == [3]


def head(*fields, stream_id=1, ends=False):
    return frames.header_frames(stream_id, hpack.Encoder().encode(fields), ends_stream=ends)


@pytest.mark.parametrize(("method", "status"), [("HEAD", "200"), ("GET", "304")])
def test_a_response_without_a_body_may_give_a_length(pair, method, status):
    exchange = pair.start(method=method)
    data = head((":status", status), ("content-length", "5")) + frame(frames.DATA, END_STREAM, 1)
    assert pair.client.receive(data)
    assert (exchange.ended, exchange.error) == (True, None)


BROKEN = {
    "no status": head(("x", "y")),
    "two statuses": head(*OK, *OK),
    "an interim status at the end": head((":status", "103"), ends=True),
    "two heads": head(*OK) * 2,
    "a head after the end": head(*OK, ends=True) * 2,
    "a body first": frame(frames.DATA, 0, 1, b"a"),
    "a short body": head(*OK, ("content-length", "2")) + frame(frames.DATA, END_STREAM, 1, b"a"),
    "lengths that disagree": head(*OK, ("content-length", "1"), ("content-length", "2")),
    "a body past its window": head(*OK) + frame(frames.DATA, 0, 1, bytes(16_384)) * 257,
    "a stream of its own": head(*OK, stream_id=2),
    "a stream yet to be opened": head(*OK, stream_id=3),
    "a push": frame(frames.PUSH_PROMISE, 4, 1, bytes(4)),
    "half a setting": frame(frames.SETTINGS, 0, 0, b"abc"),
    "an initial window too wide": frame(frames.SETTINGS, 0, 0, b"\0\4\xff\xff\xff\xff"),
    "frames too small": frame(frames.SETTINGS, 0, 0, b"\0\5\0\0\0\1"),
    "a window too wide": frames.window_update(0, frames.MAX_31_BITS),
    "an empty window update": frames.window_update(1, 0),
    "half a goaway": frame(frames.GOAWAY, 0, 0, bytes(4)),
    "endless resizes": frames.header_frames(1, b"\x20" * 65 + b"\x88", ends_stream=True),
    "a table too large": frames.header_frames(1, b"\x3f\xff\x7f\x88", ends_stream=True),
}


@pytest.mark.parametrize("case", BROKEN)
def test_a_broken_rule_ends_the_connection_and_http2_for_the_origin(pair, case):
    exchange = pair.start()
    assert not pair.client.receive(BROKEN[case])
    assert exchange.error.fault is Fault.STALE
    assert not (pair.client.has_room or pair.profile.http2)
