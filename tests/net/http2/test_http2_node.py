"""HTTP/2 against Node's server, which is built on nghttp2 and comes with Playwright."""

import random
from importlib.util import find_spec
from pathlib import Path

import anyio
import pytest
import trustme

from chaser_trio.headers import Headers
from tests.net.serving import fetch, transport_for
from tests.support.machine import free_port, missing, program, server_process

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

# It echoes each body between a 103 and trailers, with padding, in small windows and a small table.
SERVER = """
const http2 = require("http2"), [port, file] = process.argv.slice(1);
const pem = require("fs").readFileSync(file);
const server = http2.createSecureServer({
  key: pem, cert: pem, paddingStrategy: http2.constants.PADDING_STRATEGY_MAX,
  settings: {maxConcurrentStreams: 3, initialWindowSize: 5000, headerTableSize: 100},
});
server.on("stream", (stream, headers) => {
  stream.on("error", () => {});
  if (headers[":path"] === "/last") stream.session.goaway(0, stream.id);
  stream.additionalHeaders({":status": 103, link: "</style.css>"});
  stream.respond({"x-echo": headers["x-echo"]}, {waitForTrailers: true});
  stream.on("wantTrailers", () => stream.sendTrailers({"x-trailer": "1"}));
  const pieces = [];
  stream.on("data", (piece) => pieces.push(piece));
  stream.on("end", () => stream.destroyed || stream.end(Buffer.concat(pieces)));
});
server.listen(+port, "127.0.0.1");
"""


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    playwright = find_spec("playwright") or missing("playwright")
    node = program("node", Path(playwright.origin).with_name("driver"))
    port, pem = free_port(), tmp_path_factory.mktemp("node") / "server.pem"
    trustme.CA().issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    with server_process([node, "-e", SERVER, port, pem], port):
        yield f"https://127.0.0.1:{port}"


async def echo(transport, url, body, label):
    headers = Headers({"X-Echo": label})
    response = await fetch(transport, url, method="POST", body=body, headers=headers)
    assert (response.status, response.http_version) == (200, "HTTP/2")
    assert (response.headers["x-echo"], response.body) == (label, body)


async def test_bodies_and_fields_of_many_frames_come_back_whole(url):
    async with transport_for(verify=False) as transport:
        await echo(transport, url + "/", random.Random(1).randbytes(5 << 20), "~" * 30_000)


async def test_no_request_is_lost_to_the_limit_on_streams_or_to_a_goaway(url):
    async def work(worker):
        for number in range(worker, 80, 8):
            path = "/" if number % 20 else "/last"
            await echo(transport, url + path, b"%d" % number * 200 * number, str(number % 7))

    with anyio.fail_after(60):
        async with transport_for(verify=False) as transport, anyio.create_task_group() as group:
            for worker in range(8):
                group.start_soon(work, worker)
