import pytest
import trio

from chaser_trio.errors import ProxiesExhausted
from chaser_trio.net.network import Network
from chaser_trio.net.proxy_check import CHECKS_AT_ONCE, working_proxies
from chaser_trio.policy.proxies import ProxyPool
from chaser_trio.settings.fields import Settings
from tests.support.machine import free_port
from tests.support.nginx import nginx
from tests.support.proxies import microsocks, tinyproxy


@pytest.mark.anyio
async def test_real_proxies_that_work_are_kept_and_saved(tmp_path):
    (tmp_path / "index.html").write_text("hello")
    saved = tmp_path / "lists" / "good.txt"
    with (
        nginx(tmp_path, tls=True) as site,
        tinyproxy(user="ann", password="right") as http,
        microsocks(user="ann", password="p@ss/#") as socks,
    ):
        urls = [f"127.0.0.1:{free_port()}", http.url.replace("right", "wrong"), http.url, socks.url]
        pool = ProxyPool(urls, test_url=site.url, save_to=saved)
        async with Network(Settings(verify=site.ca_file)) as network:
            working = await working_proxies(pool, network.transport, timeout=30)
    assert working == [http.url, socks.url] == list(ProxyPool.from_file(saved).urls)
    assert (saved.stat().st_mode & 0o777, list(saved.parent.iterdir())) == (0o600, [saved])


class Silent:
    async def send(self, request):
        await trio.sleep_forever()

    async def aclose(self):
        pass


@pytest.mark.trio
async def test_checks_are_bounded_and_a_total_failure_spares_the_file(tmp_path, autojump_clock):
    urls = [f"http://proxy.example:{port + 1}" for port in range(CHECKS_AT_ONCE * 3)]
    assert await working_proxies(ProxyPool(urls), Silent, timeout=5) == urls
    pool = ProxyPool(urls, test_url="https://books.example/", save_to=tmp_path / "good.txt")
    with pytest.raises(ProxiesExhausted, match=r"books.example/ \(timeout: 60\)"):
        await working_proxies(pool, Silent, timeout=5)
    assert (trio.current_time(), list(tmp_path.iterdir())) == (15, [])
