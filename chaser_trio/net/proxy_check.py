"""Try a pool's proxies before a crawl relies on them."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

import anyio

from chaser_trio import urls
from chaser_trio.errors import OutputError, ProxiesExhausted
from chaser_trio.headers import Headers
from chaser_trio.net.transport import HttpRequest, Transport
from chaser_trio.policy.faults import Fault, FetchError
from chaser_trio.policy.proxies import ProxyPool
from chaser_trio.runtime.disk import replace_file
from chaser_trio.runtime.tasks import cleanup_scope, nursery, off_loop
from chaser_trio.version import VERSION

CHECKS_AT_ONCE = 20


async def working_proxies(
    pool: ProxyPool, new_transport: Callable[[], Transport], *, timeout: float
) -> list[str]:
    """The proxies that get a status below 400 from the pool's `test_url`; all, if it has none."""
    if pool.test_url is None:
        return list(pool.urls)
    test_url, waiting = pool.test_url, iter(pool.urls)
    problems: dict[str, str] = {}

    async def check_in_turn() -> None:
        for proxy in waiting:
            if problem := await _problem(new_transport(), _request(test_url, proxy), timeout):
                problems[proxy] = problem

    async with nursery() as group:
        for _ in range(CHECKS_AT_ONCE):
            group.start_soon(check_in_turn)
    working = [proxy for proxy in pool.urls if proxy not in problems]
    if not working:
        causes = ", ".join(f"{cause}: {n}" for cause, n in Counter(problems.values()).most_common())
        shown = urls.without_password(test_url)
        raise ProxiesExhausted(f"no proxy in the pool could fetch {shown} ({causes})")
    if pool.save_to:
        await off_loop(_save, working, pool.save_to)
    return working


def _request(test_url: str, proxy: str) -> HttpRequest:
    url = urls.parse(urls.without_fragment(test_url))
    headers = {"User-Agent": f"chaser-trio/{VERSION}"}
    if login := urls.take_authorization(url):
        headers["Authorization"] = login
    return HttpRequest(
        url=url.href, headers=Headers(headers), proxy=proxy, max_body_bytes=65_536, truncate=True
    )


async def _problem(transport: Transport, request: HttpRequest, timeout: float) -> str | None:
    try:
        with anyio.move_on_after(timeout):
            response = await transport.send(request)
            return None if response.status < 400 else f"status {response.status}"
        return Fault.TIMEOUT.value
    except FetchError as error:
        return error.fault.value
    finally:
        with cleanup_scope():
            await transport.aclose()


def _save(proxies: list[str], path: Path) -> None:
    """Replace the file in one step: it may be the list that the pool was read from."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, "".join(f"{proxy}\n" for proxy in proxies).encode())
    except OSError as error:
        raise OutputError(f"cannot save the proxies to {path}: {error.strerror}") from None
