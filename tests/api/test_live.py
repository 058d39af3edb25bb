import json
import socket
from contextlib import asynccontextmanager

import pytest
import trio
from trio_websocket import ConnectionClosed, ConnectionRejected, wrap_client_stream

from chaser_trio.runtime.tasks import nursery
from tests.api.service import serving
from tests.support.cli import chaser, on_terminal


@asynccontextmanager
async def feed(service, id, query="", **options):
    """The stream is ours, since trio-websocket leaves its own open when the server closes first."""
    stream = await trio.open_tcp_stream("127.0.0.1", service.base_url.port)
    async with stream, nursery() as group:
        path = f"/crawls/{id}/live{query}"
        yield await wrap_client_stream(group, stream, "localhost", path, **options)
        group.cancel_scope.cancel()


async def messages_and_code(connection):
    messages = []
    try:
        while True:
            messages.append(json.loads(await connection.get_message()))
    except ConnectionClosed as closed:
        return messages, closed.reason.code


@pytest.mark.trio
@pytest.mark.slow
async def test_the_feed_gives_each_item_once_and_ends_with_the_job(service, site):
    id = service.crawl(site, 40, download_delay=0.02)
    async with feed(service, id) as connection:
        messages, code = await messages_and_code(connection)
    assert [item for message in messages for item in message["items"]] == service.items(id)
    assert (messages[-1]["status"], messages[-1]["stats"]["requests_ok"]) == ("finished", 40)
    assert code == 1000
    async with feed(service, id, "?offset=-2") as connection:
        [message], _ = await messages_and_code(connection)
    assert (message["offset"], message["items"]) == (38, service.items(id)[38:])


@pytest.mark.trio
async def test_the_feed_refuses_other_sites_and_unknown_jobs(service, site):
    other_site = [(b"Origin", b"http://other.example")]
    for id, headers, status in [(service.crawl(site, 1), other_site, 403), ("none", [], 404)]:
        with pytest.raises(ConnectionRejected) as refusal:
            async with feed(service, id, extra_headers=headers):
                pass
        assert refusal.value.status_code == status


def test_a_client_that_never_reads_does_not_hold_up_the_job(service):
    id = service.start(trapper="shop:Bulky", download_delay=0.1)
    with socket.create_connection(("127.0.0.1", service.base_url.port)) as client:
        client.sendall(
            f"GET /crawls/{id}/live HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\n"
            "Connection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
            "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n".encode()
        )
        assert client.recv(12) == b"HTTP/1.1 101"
        assert service.until(id, "finished")["total"] == 250
    assert service.get("/healthz").status_code == 200


@pytest.mark.slow
@pytest.mark.trio
async def test_a_stopping_server_says_that_it_is_going_away(tmp_path, site):
    with serving(tmp_path, "--allow-private", "--token", "sesame") as service:
        service.headers["Authorization"] = "Bearer sesame"
        id = service.crawl(site, 9, download_delay=600)
        assert "token is missing" in chaser("watch", "--server", service.url).err
        with pytest.raises(ConnectionRejected):
            async with feed(service, id):
                pass
        token = [(b"Authorization", b"Bearer sesame")]
        async with feed(service, id, extra_headers=token) as connection:
            service.process.terminate()
            assert (await messages_and_code(connection))[1] == 1001
        assert service.process.wait(60) == 0


@pytest.mark.slow
def test_watch_follows_a_job_to_its_end_and_shows_text_as_text(service, site):
    id = service.crawl(site, 10**6, download_delay=0.2, fields={"text": "p"})
    with on_terminal("watch", "--server", service.url) as terminal:
        terminal.expect("go easy on this site")
        terminal.expect("<img src=x")
        service.delete(f"/crawls/{id}")
        assert terminal.wait() == 0
    assert "cancelled" in terminal.raw
    assert "\x1b[31m" not in terminal.raw


@pytest.mark.slow
def test_watch_names_what_is_wrong(service):
    assert "no job 'none'" in chaser("watch", "none", "--server", service.url).err
    failed = chaser("watch", service.start(trapper="shop:Exits"), "--server", service.url)
    assert (failed.status, failed.err) == (2, "error: the job failed: SystemExit: enough\n")
