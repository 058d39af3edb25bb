"""`--workers N`: the same command in N processes, shown as one.

Each worker writes to pipes of its own, and only whole lines are passed on. It sends its stats
down a third pipe, and stops when that breaks, so none outlives its parent. Windows passes on only
the three standard streams, so that pipe takes the place of standard input.
"""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import IO
from uuid import uuid4

import attrs
import msgspec

from chaser_trio.cli.display.progress import progress
from chaser_trio.cli.display.terminal import is_for_people, say
from chaser_trio.cli.running.interrupts import FINISHING, INTERRUPTED
from chaser_trio.cli.running.worker import WORKER_VARIABLE
from chaser_trio.state.redis.forms import TEAM_VARIABLE
from chaser_trio.stats import Stats, side_by_side
from chaser_trio.totals import Totals, empty_fields, queries

REPLACEMENTS = 10  # for each of the N, so that a hopeless crawl ends
REMEMBERED_LINES = 10_000


def run_workers(count: int, argv: list[str], *, quiet: bool = False) -> tuple[int, Stats, Totals]:
    """Run `chaser ARGV` in `count` processes. Return the worst exit status, stats and totals."""
    pool = _WorkerPool(argv, is_watched=is_for_people() and not quiet)
    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, pool.interrupt))
        if pool.is_watched:
            stack.enter_context(progress(pool.stats))
        threads = stack.enter_context(ThreadPoolExecutor(count))
        running = [threads.submit(pool.keep_one_running) for _ in range(count)]
        statuses = [each.result() for each in running]
    return INTERRUPTED if pool.interrupts else max(statuses), pool.last_stats(), pool.totals


class _WorkerPool:
    def __init__(self, argv: Sequence[str], *, is_watched: bool) -> None:
        self._command = [sys.executable, "-P", "-m", "chaser_trio", *argv]
        self._environment = os.environ | {
            TEAM_VARIABLE: uuid4().hex,
            WORKER_VARIABLE: "1",
            "PYTHONIOENCODING": "utf-8",
        }
        self.is_watched = is_watched
        self.interrupts = 0
        self.totals: Counter[str] = Counter()  # the most that any worker knew at its end
        self._processes: list[subprocess.Popen[bytes]] = []
        self._reports: dict[int, tuple[float, Stats]] = {}  # by process id, with the time
        self._writing = threading.Lock()
        self._told: Counter[bytes] = Counter()

    def stats(self) -> Stats:
        reports = sorted(self._reports.copy().values(), key=lambda report: report[0])
        return side_by_side([stats for _, stats in reports])

    def last_stats(self) -> Stats:
        """A worker that left early knows too little of fields and queries."""
        if not self.totals:
            return self.stats()
        unmatched = {query: why for query, why in queries(self.totals).items() if why}
        return attrs.evolve(
            self.stats(), empty_fields=empty_fields(self.totals), unmatched_queries=unmatched
        )

    def interrupt(self, *_: object) -> None:
        self.interrupts += 1
        # On Windows, Ctrl-C has reached the workers too, and to terminate is to kill.
        if sys.platform != "win32" or self.interrupts > 1:
            for process in self._processes:
                process.terminate()
        if self.is_watched and self.interrupts == 1:
            say(FINISHING)

    def keep_one_running(self) -> int:
        """Run a worker, and another in its place if it is killed."""
        for _ in range(1 + REPLACEMENTS):
            status = self._run_one()
            if status >= 0 or self.interrupts:
                return status
            say(f"warning: a worker was killed ({signal.strsignal(-status)})")
        return 1

    def _run_one(self) -> int:
        ours, theirs = os.pipe()
        process = subprocess.Popen(
            self._command,
            stdin=theirs,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=self._environment,
            start_new_session=True,  # or Ctrl-C would reach it twice
        )
        os.close(theirs)
        self._processes.append(process)
        if self.interrupts:
            process.terminate()
        assert process.stdout and process.stderr
        with process, open(ours, "rb") as reports, ThreadPoolExecutor(2) as relays:
            relays.submit(self._relay_output, process.stdout)
            relays.submit(self._relay_messages, process.stderr)
            for line in _whole_lines(reports):
                stats, totals = msgspec.convert(
                    json.loads(line), tuple[Stats, Totals], strict=False
                )
                if stats.finish_reason:
                    with self._writing:
                        self.totals |= Counter(totals)
                self._reports[process.pid] = time.monotonic(), stats
        return process.returncode

    def _relay_output(self, pipe: IO[bytes]) -> None:
        with pipe, suppress(BrokenPipeError):  # closing it tells the worker that the reader left
            for line in _whole_lines(pipe):
                with self._writing:
                    _write_out(line)

    def _relay_messages(self, pipe: IO[bytes]) -> None:
        """What all workers say alike is said once. The lines of a traceback are indented."""
        said: Counter[bytes] = Counter()
        for line in pipe:
            with self._writing, suppress(BrokenPipeError):
                said[line] += 1
                if said[line] > self._told[line] or line.startswith(b" "):
                    self._told[line] = said[line]
                    sys.stderr.write(line.decode(errors="replace"))
                if len(self._told) + len(said) > REMEMBERED_LINES:
                    self._told.clear()
                    said.clear()


def _whole_lines(pipe: IO[bytes]) -> Iterator[bytes]:
    """A worker that is killed may leave half of one."""
    return (line for line in pipe if line.endswith(b"\n"))


def _write_out(line: bytes) -> None:
    if sys.stdout is not sys.__stdout__:  # the progress line is in the way
        sys.stdout.write(line.decode(errors="replace"))
        return
    with open(1, "wb", buffering=0, closefd=False) as output:  # a Windows console needs this layer
        while line:
            line = line[output.write(line) :]
