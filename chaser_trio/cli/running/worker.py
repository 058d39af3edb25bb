"""A worker's side of `--workers N`: it reports to its parent, and stops if that is gone."""

import json
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import attrs

from chaser_trio.stats import Stats
from chaser_trio.totals import Totals

WORKER_VARIABLE = "_CHASER_WORKER"
REPORT_SECONDS = 0.25
ORPHAN_SECONDS = 10  # to finish the pages in progress


def is_worker() -> bool:
    """Whether `run_workers` started this process, and so gives the summary."""
    return WORKER_VARIABLE in os.environ


@contextmanager
def reporting(read: Callable[[], tuple[Stats, Totals]]) -> Iterator[None]:
    """In a worker, send stats and totals from a thread, since a callback may keep the loop."""
    if not is_worker():
        yield
        return
    pipe, ended = os.dup(0), threading.Event()
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    thread = threading.Thread(target=_report, args=(pipe, read, ended))
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def _report(pipe: int, read: Callable[[], tuple[Stats, Totals]], ended: threading.Event) -> None:
    try:
        with open(pipe, "w", buffering=1, encoding="ascii") as lines:
            is_last = False
            while not is_last:
                is_last = ended.wait(REPORT_SECONDS)
                stats, totals = read()
                print(json.dumps([attrs.asdict(stats), totals]), file=lines)
    except OSError:  # the parent is gone: do as if it had passed on Ctrl-C, and again
        while not ended.is_set():
            os.kill(os.getpid(), signal.SIGTERM)
            ended.wait(ORPHAN_SECONDS)
