"""A file server on loopback that can be told to misbehave, and a trapper that downloads."""

import random
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from hashlib import md5
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from chaser_trio import Engine, FetchFailed, Trapper
from tests.support.sites import QUICK


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


@dataclass
class Reply:
    """What an honest server would send, for a test to tamper with."""

    status: int
    headers: dict
    body: bytes
    cut_at: int | None = None
    stalls: bool = False  # there, instead of hanging up


def honest(content, asked):
    etag = f'"{md5(content).hexdigest()}"'
    headers = {"ETag": etag, "Content-Type": "application/pdf"}
    if asked.get("If-None-Match") == etag:
        return Reply(304, headers, b"")
    start = int(asked["Range"][6:-1]) if asked.get("If-Range") == etag else 0
    if start:
        headers["Content-Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
    headers["Content-Length"] = len(content) - start
    return Reply(206 if start else 200, headers, content[start:])


@dataclass
class Site:
    url: str = ""
    asked: list = field(default_factory=list)  # the headers of each request
    sent: int = 0
    closing: threading.Event = field(default_factory=threading.Event)


@contextmanager
def serving(answer):
    """`answer(number, headers)` gives the `Reply` to each request, counting from 0."""
    site = Site()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.headers["X-Path"] = self.path
            site.asked.append(self.headers)
            reply = answer(len(site.asked) - 1, self.headers)
            site.sent += len(body := reply.body[: reply.cut_at])
            with suppress(OSError):
                self.send_response_only(reply.status)
                for name, value in reply.headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)
            if reply.stalls:
                site.closing.wait(30)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        site.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield site
        finally:
            site.closing.set()
            server.shutdown()


class Downloader(Trapper):
    """Downloads each of `wanted`, a URL or a URL and a name, in turn. It requests no page."""

    wanted = ()

    async def start_requests(self):
        self.results = []
        for each in self.wanted:
            target, name = each if isinstance(each, tuple) else (each, None)
            try:
                self.results.append(await self.download(target, name=name))
            except FetchFailed as error:
                self.results.append(error.failure.reason)


async def download(*wanted, **options):
    """Return each `File` or reason for failing, and the stats."""
    trapper = Downloader(wanted=wanted)
    engine = Engine(**{"obey_robots": False, "retry": QUICK} | options)
    await engine.run(trapper)
    return trapper.results, engine.stats


def contents(folder):
    """All that is in it, hidden or not, but for folders that have something in them."""
    paths = [path for path in folder.rglob("*") if not (path.is_dir() and any(path.iterdir()))]
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() if path.is_file() else None
        for path in paths
    }
