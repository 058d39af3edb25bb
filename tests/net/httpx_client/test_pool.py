"""What is particular to `http_client="httpx"`. Tests in the folder above run on both."""

import pytest

from chaser_trio.policy.faults import Fault
from tests.net.serving import always, answer, failure, fetch, scripted, transport_for
from tests.support.proxies import microsocks

pytestmark = pytest.mark.anyio


async def test_a_connection_is_used_again_after_an_answer_with_no_body():
    with scripted(always(b"HTTP/1.1 304 Not Modified\r\n\r\n")) as server:
        async with transport_for(http_client="httpx") as transport:
            for _ in range(3):
                assert (await fetch(transport, server.url)).status == 304
    assert len(server.connections) == 1


async def test_a_hang_up_is_stale_only_on_a_connection_that_was_used_before():
    def script(peer):
        if peer.number == 0:
            peer.reply(answer())
        peer.read_head()

    with scripted(script) as server:
        async with transport_for(http_client="httpx") as transport:
            await fetch(transport, server.url)
            faults = [(await failure(transport, server.url)).fault for _ in range(2)]
    assert faults == [Fault.STALE, Fault.NETWORK]


@pytest.mark.parametrize(
    ("line", "fault"),
    [("X: " + "x" * 200_000, Fault.HEADERS_TOO_LARGE), ("X : y", Fault.NETWORK)],
    ids=["long", "malformed"],
)
async def test_a_head_that_httpx_refuses_has_a_fault(line, fault):
    with scripted(always(answer(b"ok", line))) as server:
        async with transport_for(http_client="httpx") as transport:
            assert (await failure(transport, server.url)).fault is fault


async def test_a_name_that_is_too_long_for_socks_fails_alone():
    with microsocks() as proxy:
        async with transport_for(http_client="httpx") as transport:
            error = await failure(transport, f"http://{'a.' * 130}test/", proxy=proxy.url)
    assert (error.fault, error.unsent) == (Fault.NETWORK, True)
