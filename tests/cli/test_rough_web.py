from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.rough_web import ask, faults, rough_web

KNOWN_MISSES = {"builtin": set(), "httpx": {"space-before-colon"}}  # docs/network.md says so


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["trio", "asyncio"])
def test_every_misbehaving_server_is_crawled_as_expected(backend, http_client):
    with rough_web() as site, ThreadPoolExecutor(4) as pool:
        cases = ask(f"{site}/_cases")
        verdicts = {  # the last cases wait longest, so they start first
            name: pool.submit(
                faults, site, cases[name], "--backend", backend, "--http-client", http_client
            )
            for name in reversed(cases)
        }
        failed = {name: found for name, each in verdicts.items() if (found := each.result())}
    assert len(cases) >= 55
    assert set(failed) == KNOWN_MISSES[http_client], failed
