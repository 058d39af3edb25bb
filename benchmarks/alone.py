"""The workloads that chaser-trio runs alone: many hosts, start-up, and a long queue."""

import sys
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from itertools import pairwise

from xxhash import xxh3_64_hexdigest

from benchmarks.hosts import Arrival, Hosts
from benchmarks.process import CHASER, SCRIPTS, BenchmarkError, measure, scratch
from benchmarks.race import Figures, read_items

LATENCY = 0.05
PAGES_A_HOST = 7
LINKS_A_LIST = 1_000
LINKS_A_WIDE_PAGE = 200_000
STARTS = 7
IMPORTS_ALONE = "import trio, pydantic, selectolax.lexbor, time; print(time.time())"


def broad_crawl(count: int, delay: float) -> Figures:
    hosts = Hosts(count)
    seeds = [hosts.origin(name) + "/0" for name in hosts.names]
    with hosts.serving(_small_site, latency=LATENCY), scratch() as folder:
        usage = measure([sys.executable, SCRIPTS / "broad_crawl.py", delay, *seeds], folder)
        pages = len(read_items(folder / "items.jsonl", ""))
    if pages != count * PAGES_A_HOST or len(hosts.arrivals) != pages + count:
        raise BenchmarkError(f"{len(hosts.arrivals):,} requests gave {pages:,} distinct items")
    return pacing(hosts.arrivals, delay) | {
        "hosts": count,
        "delay": delay,
        "requests": len(hosts.arrivals),
        "busy": usage.cpu / usage.wall,
        "open_files": usage.open_files,
        "peak_mib": usage.peak_mib,
    }


def pacing(arrivals: Iterable[Arrival], delay: float) -> Figures:
    """The share is 1 when all hosts start at once, and each is asked exactly once a delay."""
    by_host = defaultdict(list)
    for arrival in sorted(arrivals, key=lambda arrival: arrival.time):
        by_host[arrival.host].append(arrival.time)
    times = [time for each in by_host.values() for time in each]
    allowed = len(by_host) * ((max(times) - min(times)) / delay + 1)
    gaps = (later - earlier for each in by_host.values() for earlier, later in pairwise(each))
    return {"share": len(times) / allowed, "smallest_gap": min(gaps)}


def start_up() -> Figures:
    hosts = Hosts(1)
    version, first_request, imports = [], [], []
    with hosts.serving(_small_site):
        for _ in range(STARTS):
            hosts.arrivals.clear()
            with scratch() as folder:
                version.append(measure([CHASER, "version"], folder).wall)
                bare = measure([sys.executable, "-c", IMPORTS_ALONE], folder)
                imports.append(float(bare.output) - bare.started)
                seed = hosts.origin(hosts.names[0]) + "/0"
                usage = measure([CHASER, "crawl", seed, "--state", "state.db"], folder)
            first_request.append(hosts.arrivals[0].time - usage.started)
    return {"version": version, "first_request": first_request, "imports": imports}


def long_queue(urls: int, host_count: int) -> Figures:
    """Fill a frontier with so many URLs, stop, and resume it."""
    hosts = Hosts(1 + host_count)
    lists, script = -(-urls // LINKS_A_LIST), [sys.executable, SCRIPTS / "long_queue.py"]
    arguments = [lists, hosts.origin(hosts.names[0]), *hosts.names]
    with hosts.serving(partial(_lists, hosts, LINKS_A_LIST)), scratch() as folder:
        filled = measure([*script, "fill", *arguments], folder)
        disk = sum(file.stat().st_size for file in folder.glob("state.db*"))
        hosts.arrivals.clear()
        resumed = measure([*script, "resume", *arguments], folder)
    pending = int(filled.output)
    if pending < 0.98 * urls:  # each host is asked for a page now and then
        raise BenchmarkError(f"{pending:,} URLs were left pending, of {urls:,}")
    pages = (arrival for arrival in hosts.arrivals if arrival.path.startswith("/catalogue/"))
    return {
        "pending": pending,
        "rate": pending / filled.wall,
        "cpu_rate": pending / filled.cpu,
        "peak_mib": filled.peak_mib,
        "disk_mib": disk / 2**20,
        "first_request": next(pages).time - resumed.started,
    }


def wide_page() -> Figures:
    """Queue the links of one very long list."""
    hosts = Hosts(2)
    arguments = [SCRIPTS / "long_queue.py", "fill", 1, hosts.origin(hosts.names[0]), *hosts.names]
    with hosts.serving(partial(_lists, hosts, LINKS_A_WIDE_PAGE)), scratch() as folder:
        usage = measure([sys.executable, *arguments], folder)
    if int(usage.output) < LINKS_A_WIDE_PAGE - 1:
        raise BenchmarkError(f"{usage.output.strip()} of the page's links were left pending")
    return {"links": LINKS_A_WIDE_PAGE, "cpu": usage.cpu, "peak_mib": usage.peak_mib}


def _small_site(host: str, path: str) -> str:
    if path == "/robots.txt":
        return "User-agent: *\nDisallow: /basket/\n"
    links = "".join(f'<li><a href="/{n}">Page {n}</a>' for n in range(PAGES_A_HOST))
    return f"<!DOCTYPE html><title>{host}{path}</title><ul>{links}</ul>"


def _lists(hosts: Hosts, links: int, host: str, path: str) -> str:
    """The first host lists URLs of the others, in no order that an index could profit from."""
    source, *others = hosts.names
    if path == "/robots.txt":
        return "" if host == source else "User-agent: *\nCrawl-delay: 3600\n"
    if host != source:
        return "<!DOCTYPE html><title>An entry</title>"
    first = int(path.removeprefix("/list/")) * links
    return "<!DOCTYPE html><title>A list</title>" + "".join(
        f'<a href="{hosts.origin(others[n % len(others)])}'
        f'/catalogue/{xxh3_64_hexdigest(b"%d" % n)}/entry-{n}.html">Entry</a>'
        for n in range(first, first + links)
    )
