"""How fast `chaser serve` answers `GET /crawls` while 20 jobs crawl as fast as they can.

Run `python -m benchmarks.service`.
"""

import time
from statistics import quantiles

import httpx

from benchmarks.process import BenchmarkError, scratch
from benchmarks.sites import bookshop
from tests.support.cli import COMMAND, environment
from tests.support.machine import free_port, server_process, wait_until
from tests.support.nginx import nginx

JOBS, PAGES, SECONDS, PAUSE = 20, 5_000, 20, 0.05


def listing(client: httpx.Client) -> list[dict]:
    return client.get("/crawls").raise_for_status().json()


def pages_done(client: httpx.Client) -> int:
    return sum(job["stats"]["requests_ok"] for job in listing(client))


def sample(client: httpx.Client) -> list[float]:
    latencies, end = [], time.monotonic() + SECONDS
    while (start := time.monotonic()) < end:
        jobs = listing(client)
        latencies.append(time.monotonic() - start)
        if [job["status"] for job in jobs] != ["running"] * JOBS:
            raise BenchmarkError("not every job was running to the end")
        time.sleep(PAUSE)
    return latencies


def main() -> None:
    port = free_port()
    command = [*COMMAND, "serve", "--port", port, "--max-jobs", JOBS, "--allow-private"]
    with (
        scratch() as folder,
        nginx(bookshop(PAGES)) as site,
        server_process(command, port, cwd=folder, env=environment()),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as client,
    ):
        request = {"urls": [f"{site.url}/index.html"], "fields": {"title": "h1", "price": ".price"}}
        for _ in range(JOBS):
            client.post("/crawls", json=request).raise_for_status()
        wait_until(lambda: all(job["total"] for job in listing(client)), "an item of each job")
        before, start = pages_done(client), time.monotonic()
        latencies = sample(client)
        rate = (pages_done(client) - before) / (time.monotonic() - start)
    p50, p95 = (quantiles(latencies, n=100, method="inclusive")[n - 1] for n in (50, 95))
    print(f"{JOBS} jobs, {rate:,.0f} pages/s in all; GET /crawls, {len(latencies)} times:")
    print(f"median {p50 * 1e3:.0f} ms, p95 {p95 * 1e3:.0f} ms, worst {max(latencies) * 1e3:.0f} ms")


if __name__ == "__main__":
    main()
