"""The port, and the order in which the service starts and stops."""

import logging
import os
import socket
from collections.abc import Awaitable, Callable, Collection
from ipaddress import ip_address
from typing import cast

import anycorn
import anyio
from anycorn.typing import ASGIFramework

from chaser_trio.api.app import make_app
from chaser_trio.api.jobs import Jobs
from chaser_trio.errors import SettingsError


def listen(host: str, port: int, *, token: str | None) -> socket.socket:
    """A listening socket. Without a token, the host must resolve to a loopback address."""
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
    except (OSError, UnicodeError):
        raise SettingsError(f"cannot listen on {host!r}: it is no address or known name") from None
    if not (token or ip_address(address[0]).is_loopback):
        raise SettingsError(f"{host} is not loopback, so it needs a token: set CHASER_TOKEN")
    try:
        listener = socket.create_server(address, family=family)
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise SettingsError(f"cannot listen on {host}, port {port}: {cause}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(
    listener: socket.socket,
    jobs: Jobs,
    until: Callable[[], Awaitable[object]],
    *,
    token: str | None,
    hosts: Collection[str],
) -> None:
    """Serve until `until` returns. Then close the port and the feeds, and let the jobs commit."""
    config = anycorn.Config()
    config.bind = [f"fd://{listener.detach()}"]
    config.errorlog = logging.getLogger("anycorn.error")
    config.websocket_max_message_size = 4096  # clients have nothing to say
    config.websocket_ping_interval = 20
    config.websocket_permessage_deflate = False

    async def answer() -> None:
        stopping = anyio.Event()

        async def stop() -> None:
            await until()
            stopping.set()

        app = make_app(jobs, stopping, token=token, hosts=hosts)
        await anycorn.serve(cast(ASGIFramework, app), config, shutdown_trigger=stop, mode="asgi")

    with jobs.running():
        anyio.run(answer, backend="trio")
