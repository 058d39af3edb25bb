"""Each host's pace, across calls, crawls and servers.

An engine paces only its own requests, and here every call and every crawl has an engine. So each
request also takes its turn in a file of the data folder, which holds when a host was last asked,
its Crawl-delay, and how long it has asked to be left alone. The file keeps robots.txt too, so that
reading ten pages does not fetch it ten times.
"""

import threading
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any

import anyio
from msgspec import Struct
from msgspec.structs import replace

from chaser_trio import urls
from chaser_trio.actors.fetcher.loop import run_fetcher
from chaser_trio.config import CrawlConfig
from chaser_trio.headers import Headers
from chaser_trio.mcp import database
from chaser_trio.net.transport import HttpRequest, HttpResponse, Transport
from chaser_trio.policy.retry import RetryPolicy, retry_after
from chaser_trio.policy.robots import MAX_ROBOTS_BYTES, RobotsRules, product_token, robots_text
from chaser_trio.runtime.tasks import off_loop
from chaser_trio.state.sqlite.statefile import translated

ROBOTS_SECONDS = 600  # for which a single page is read by the robots.txt that is at hand
_LONGEST_WAIT = RetryPolicy().max_wait
_AFTER_429 = 1.0  # seconds, if the host names none

_SCHEMA = """
CREATE TABLE IF NOT EXISTS hosts (host TEXT PRIMARY KEY, last_sent REAL, paused_until REAL);
CREATE TABLE IF NOT EXISTS robots (
    host TEXT, url TEXT, fetched REAL, status INTEGER, location TEXT, body BLOB, delay REAL,
    PRIMARY KEY (host, url)
)"""


class SharedPace:
    """The file of turns. Its methods block, and may be called from any thread."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        with translated(path):
            self._db = database.connect(path, _SCHEMA)
            self._db.execute("PRAGMA synchronous = NORMAL")

    def close(self) -> None:
        """Close the file."""
        self._db.close()

    def wait_for(self, host: str, delay: float = 0, *, take: bool = False) -> float:
        """Seconds until the host's next turn. If that is now, `take` takes it."""
        with self._lock, translated(self._path), self._db as db:
            db.execute("BEGIN IMMEDIATE")
            now = time.time()
            query = "SELECT last_sent, paused_until FROM hosts WHERE host = ?"
            last_sent, paused_until = db.execute(query, [host]).fetchone() or (0, 0)
            (asked,) = db.execute("SELECT max(delay) FROM robots WHERE host = ?", [host]).fetchone()
            turn = max(last_sent + max(delay, asked or 0), paused_until)
            if turn > now >= last_sent:  # otherwise the clock has been set back
                return float(turn - now)
            if take:
                db.execute("REPLACE INTO hosts VALUES (?, ?, 0)", (host, now))
            return 0

    def note_sent(self, host: str) -> None:
        """The wait counts from when a request is written, which a handshake may have delayed."""
        self._run("UPDATE hosts SET last_sent = ? WHERE host = ?", time.time(), host)

    def pause(self, host: str, seconds: float) -> None:
        """Leave the host alone for so long."""
        until = time.time() + min(seconds, _LONGEST_WAIT)
        self._run(
            "UPDATE hosts SET paused_until = max(paused_until, ?) WHERE host = ?", until, host
        )

    def robots(self, url: str) -> HttpResponse | None:
        """The answer that this robots.txt has just given, if any."""
        query = (
            "SELECT status, location, body FROM robots "
            "WHERE host = ? AND url = ? AND ? - fetched BETWEEN 0 AND ?"
        )
        if not (row := self._run(query, urls.host_of(url), url, time.time(), ROBOTS_SECONDS)):
            return None
        status, location, body = row
        headers = Headers({"location": location} if location else {})
        return HttpResponse(status=status, headers=headers, body=body, from_cache=True)

    def keep_robots(self, url: str, answer: HttpResponse, agent: str) -> None:
        """`agent` is the one whose Crawl-delay is obeyed."""
        text = robots_text(answer.body) if answer.status < 300 else ""
        delay = min(RobotsRules(text, agent).crawl_delay, _LONGEST_WAIT)
        row = (time.time(), answer.status, answer.headers.get("location"), answer.body, delay)
        self._run("REPLACE INTO robots VALUES (?, ?, ?, ?, ?, ?, ?)", urls.host_of(url), url, *row)

    def _run(self, statement: str, *values: object) -> Any:
        with self._lock, translated(self._path), self._db as db:
            return db.execute(statement, values).fetchone()


class Turns:
    """Puts one server's requests through the `SharedPace`, and caps those in flight to a host."""

    def __init__(self, pace: SharedPace) -> None:
        self.pace = pace
        self._slots: dict[str, anyio.Semaphore] = {}

    def fetcher(self, *, reuses_robots: bool) -> Callable[..., Awaitable[None]]:
        """The engine's own fetcher, on a transport that waits its turn."""

        async def run(config: CrawlConfig, transport: Transport, *others: Any) -> None:
            await run_fetcher(config, _InTurn(self, config, transport, reuses_robots), *others)

        return run

    def slots(self, host: str, count: int) -> anyio.Semaphore:
        """Held by each request in flight to the host."""
        return self._slots.get(host) or self._slots.setdefault(host, anyio.Semaphore(count))


class _InTurn(Struct, frozen=True):
    turns: Turns
    config: CrawlConfig
    transport: Transport
    reuses_robots: bool

    async def send(self, request: HttpRequest) -> HttpResponse:
        pace = self.turns.pace
        is_robots = request.truncate and request.max_body_bytes == MAX_ROBOTS_BYTES
        if is_robots and self.reuses_robots and (kept := await off_loop(pace.robots, request.url)):
            return kept
        answer = await self._send_in_turn(request)
        if is_robots and answer.status < 500 and answer.status != 429:
            agent = product_token(request.headers.get("user-agent", ""))
            await off_loop(pace.keep_robots, request.url, answer, agent)
        return answer

    async def _send_in_turn(self, request: HttpRequest) -> HttpResponse:
        pace, host, settings = self.turns.pace, urls.host_of(request.url), self.config.settings
        take_turn = partial(pace.wait_for, host, settings.download_delay, take=True)
        slots = self.turns.slots(host, settings.host_concurrency)

        async def on_sent() -> None:
            await request.on_sent()
            await off_loop(pace.note_sent, host)

        with request.untimed():
            await slots.acquire()
        try:
            with request.untimed():
                while seconds := await off_loop(take_turn):
                    await anyio.sleep(seconds)
            answer = await self.transport.send(replace(request, on_sent=on_sent))
            if answer.status >= 400 and not answer.from_cache:
                asked = retry_after(answer.headers, time.time())
                if seconds := asked or (_AFTER_429 if answer.status == 429 else 0):
                    await off_loop(pace.pause, host, seconds)
            return answer
        finally:
            slots.release()

    async def aclose(self) -> None:
        await self.transport.aclose()
