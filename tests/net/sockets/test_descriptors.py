"""Running out of file descriptors costs no host and no URL anything."""

import errno
import os
import resource
import socket
from contextlib import AsyncExitStack, aclosing, contextmanager, suppress

import anyio
import httpx
import pytest

from chaser_trio.net.network import Network
from chaser_trio.net.sockets.descriptors import OutOfDescriptors
from chaser_trio.settings.fields import Settings
from tests.net.serving import failure, fetch, transport_for
from tests.support.nginx import nginx

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with nginx(tmp_path_factory.mktemp("site"), config="return 200 ok;") as site:
        yield site


@contextmanager
def ulimit(most):
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)


@contextmanager
def no_descriptors(*, but=0):
    taken = []
    with ulimit(256):
        try:
            with suppress(OSError):
                while True:
                    taken.append(os.open(os.devnull, os.O_RDONLY))
            for _ in range(but):
                os.close(taken.pop())
            yield
        finally:
            for descriptor in taken:
                os.close(descriptor)


@pytest.mark.parametrize("at_once", [1, 400])
async def test_400_hosts_share_256_descriptors_and_leave_some_for_files(site, at_once):
    limiter, bodies = anyio.Semaphore(at_once), []

    async def get(transport):
        async with limiter:
            bodies.append((await fetch(transport, site.url + "/")).body)
            os.close(os.open(os.devnull, os.O_RDONLY))

    async with Network(Settings()) as network, AsyncExitStack() as stack:
        hosts = [await stack.enter_async_context(aclosing(network.transport())) for _ in range(400)]
        with ulimit(256):
            async with anyio.create_task_group() as group:
                for transport in hosts:
                    group.start_soon(get, transport)
            await get(hosts[0])
    assert bodies == [b"ok"] * 401


async def test_a_program_full_of_files_still_crawls(site):
    async with transport_for() as transport:
        with no_descriptors(but=2):
            assert (await fetch(transport, site.url + "/")).body == b"ok"


async def test_with_none_left_neither_the_host_nor_its_name_nor_a_proxy_is_blamed(site):
    async def unknown(host):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    async with transport_for(lookup=unknown, timeout=0.5) as transport:
        with no_descriptors():
            errors = [
                await failure(transport, site.url + "/"),
                await failure(transport, "http://site.test/"),
                await failure(transport, "http://site.test/", proxy=site.url),
            ]
        assert (await fetch(transport, site.url + "/")).body == b"ok"
    assert [(type(error), error.unsent) for error in errors] == [(OutOfDescriptors, True)] * 3


async def test_with_none_left_for_the_trusted_certificates_tls_is_not_blamed(site):
    async with transport_for() as transport:
        with no_descriptors(but=1):
            error = await failure(transport, site.url.replace("http", "https") + "/")
    assert isinstance(error, OutOfDescriptors)


@pytest.mark.slow
async def test_requests_that_wait_to_share_a_connection_give_up_together(site):
    async def get():
        assert isinstance(await failure(transport, url), OutOfDescriptors)

    url = site.url.replace("http", "https") + "/"
    async with transport_for() as transport:
        with no_descriptors(), anyio.fail_after(30):
            async with anyio.create_task_group() as group:
                for _ in range(50):
                    group.start_soon(get)


async def test_with_none_left_a_cached_page_is_no_miss(site, tmp_path):
    async with transport_for(cache_dir=tmp_path, cache_mode="replay") as transport:
        await fetch(transport, site.url + "/")
    async with transport_for(cache_dir=tmp_path, cache_mode="offline") as transport:
        with no_descriptors():
            assert isinstance(await failure(transport, site.url + "/"), OutOfDescriptors)


async def test_a_users_transport_that_ran_out_is_understood():
    def respond(request):
        raise httpx.ConnectError("no") from OSError(errno.EMFILE, "Too many open files")

    async with transport_for(transport=httpx.MockTransport(respond)) as transport:
        assert isinstance(await failure(transport, "http://site.test/"), OutOfDescriptors)
