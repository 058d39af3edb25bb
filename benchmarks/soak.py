"""A long crawl of an endless, faulty site: `python -m benchmarks.soak [--minutes 10]`.

It exits with 1 if memory, open files or tasks grow, or if an item is doubled. Most bounded caches
fill during the first half, so "grow" compares the medians of the last two quarters. Three take
longer, and are made small: the recent links, the queue's head and SQLite's pages.
"""

import argparse
import asyncio
import gc
import gzip
import json
import multiprocessing
import os
import random
import socket
import struct
import sys
import tempfile
from collections import Counter
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

import trio

from chaser_trio import CrawlTrapper, Engine, JsonlStore
from chaser_trio.config import Bounds
from chaser_trio.state.sqlite import statefile
from chaser_trio.testing import Actors

HOSTS = [f"127.0.0.{number}" for number in range(2, 10)]
REQUESTS_PER_SECOND = 40
TIMEOUT = 1
MAX_BODY_BYTES = 256 * 1024
SAMPLES = 120
SMALL_CACHE = 1_000
FAULTS = {"none": 92, "reset": 1, "torn": 1, "silence": 1, "500": 2, "503": 1, "429": 1, "huge": 1}
# A leak of one file or task for each fault of one kind is some 60 a quarter.
SLACK = {"memory_kib": 1024, "files": 10, "tasks": 10}


class Sample(NamedTuple):
    requests: int
    memory_kib: int
    state_kib: int
    files: int
    tasks: int


def reply(status, body=b"", *headers):
    lines = [f"HTTP/1.1 {status} Soak", f"Content-Length: {len(body)}", *headers, "", ""]
    return "\r\n".join(lines).encode() + body


def page(number, port):
    """Links to two new pages and to old ones, some of them through a redirect."""
    targets = [("page", 2 * number), ("moved", 2 * number + 1), ("moved", number // 3 + 1)]
    links = "".join(
        f'<a href="http://{HOSTS[target % len(HOSTS)]}:{port}/{kind}/{target}">on</a>'
        for kind, target in targets
    )
    return f"<h1>{number}</h1>{f'<p>Words of page {number}.</p>' * 200}{links}".encode()


def answer(path, fault, port):
    kind, _, number = path[1:].partition("/")
    html = "Content-Type: text/html"
    if not number:
        return reply(404)
    if fault.isdigit():
        return reply(fault)
    if fault == "huge":
        return reply(200, gzip.compress(bytes(4 * MAX_BODY_BYTES)), html, "Content-Encoding: gzip")
    if kind == "moved":
        return reply(302, b"", f"Location: /page/{number}")
    body, cookie = page(int(number), port), f"Set-Cookie: c{int(number) % 7}={number}; Path=/"
    if int(number) % 3:
        return reply(200, gzip.compress(body, 1), html, cookie, "Content-Encoding: gzip")
    return reply(200, body, html, cookie)


def serve(listeners):
    dice = random.Random(0)

    async def converse(reader, writer):
        connection = writer.get_extra_info("socket")
        with closing(writer), suppress(OSError, EOFError):
            while True:
                path = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode()
                [fault] = dice.choices(list(FAULTS), list(FAULTS.values()))
                data = answer(path, fault, connection.getsockname()[1])
                if fault == "reset":
                    no_linger = struct.pack("ii", 1, 0)
                    return connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, no_linger)
                if fault == "silence":
                    return await reader.read()
                if fault == "torn":
                    return writer.write(data[:-10])
                writer.write(data)

    async def listen():
        servers = [await asyncio.start_server(converse, sock=sock) for sock in listeners]
        await servers[0].serve_forever()

    asyncio.run(listen())


@contextmanager
def faulty_site():
    """Runs in a process of its own, so that the samples are the crawler's alone."""
    first = socket.create_server((HOSTS[0], 0))
    port = first.getsockname()[1]
    listeners = [first, *(socket.create_server((host, port)) for host in HOSTS[1:])]
    server = multiprocessing.Process(target=serve, args=[listeners], daemon=True)
    server.start()
    try:
        yield [f"http://{HOSTS[n % len(HOSTS)]}:{port}/page/{n}" for n in range(1, 17)]
    finally:
        server.terminate()
        for listener in listeners:
            listener.close()


def sample(engine, state):
    gc.collect()
    resident_pages = int(Path("/proc/self/statm").read_text().split()[1])
    return Sample(
        requests=engine.stats.requests_sent,
        memory_kib=resident_pages * os.sysconf("SC_PAGE_SIZE") // 1024,
        state_kib=state.stat().st_size // 1024 if state.exists() else 0,
        files=len(os.listdir("/proc/self/fd")),
        tasks=trio.lowlevel.current_statistics().tasks_living,
    )


def growth(samples):
    """Prints each quarter's medians, and yields what grew."""
    size = len(samples) // 4
    quarters = [
        Sample(*map(median_low, zip(*samples[n * size : (n + 1) * size], strict=True)))
        for n in range(4)
    ]
    print(*quarters, sep="\n")
    third, last = quarters[2:]
    for name, most in SLACK.items():
        if (grown := getattr(last, name) - getattr(third, name)) > most:
            yield f"{name} grew by {grown}, and may by {most}"


def miscounts(output, stats):
    pages = Counter(json.loads(line)["page"] for line in output.read_text().splitlines())
    if doubled := pages.total() - len(pages):
        yield f"{doubled} items are doubled"
    if not 0 < pages.total() == stats.items_scraped:
        yield f"{pages.total()} items were stored, of {stats.items_scraped} scraped"
    if stats.finish_reason != "max_seconds":
        yield f"the crawl ended early: {stats.finish_reason}"


async def soak(seeds, folder, seconds):
    output, state = folder / "items.jsonl", folder / "state"
    trapper = CrawlTrapper(
        start_urls=seeds,
        allowed_domains=HOSTS,
        parse_item=lambda response: {"page": response.css("h1::text").get()},
    )
    engine = Engine(
        pipeline=[JsonlStore(output)],
        frontier_db=state,
        actors=Actors(bounds=Bounds(recent_links=SMALL_CACHE, requests_in_memory=SMALL_CACHE)),
        download_delay=len(HOSTS) / REQUESTS_PER_SECOND,
        timeout=TIMEOUT,
        max_body_bytes=MAX_BODY_BYTES,
        max_seconds=seconds,
    )
    before, samples = sample(engine, state), []
    async with trio.open_nursery() as nursery:
        nursery.start_soon(engine.run, trapper)
        start = trio.current_time()
        for number in range(SAMPLES):
            await trio.sleep_until(start + seconds * (number + 0.5) / SAMPLES)
            samples.append(sample(engine, state))
    after = sample(engine, state)
    print(engine.stats, f"before: {before}", f"after: {after}", sep="\n")
    problems = [*growth(samples), *miscounts(output, engine.stats)]
    if after.files > before.files or after.tasks > before.tasks:
        problems.append("the crawl left files or tasks behind")
    return problems


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    seconds = 60 * parser.parse_args().minutes
    statefile.CACHE_KIB = SMALL_CACHE
    with faulty_site() as seeds, tempfile.TemporaryDirectory() as folder:
        problems = trio.run(soak, seeds, Path(folder), seconds)
    print(*problems or ["flat, and no item is doubled"], sep="\n")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
