"""What a whole process costs, from its start to its exit."""

import os
import re
import resource
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks.sites import WORK

CHASER = Path(sys.executable).parent / "chaser"
SCRIPTS = Path(__file__).parent / "contenders"
OPEN_FILES = 1024
_SAMPLE_SECONDS = 0.02
_LONGEST_SECONDS = 7200


class BenchmarkError(Exception):
    """A run failed or gave wrong results, so its figures would mean nothing."""


@dataclass(frozen=True)
class Usage:
    started: float  # by `time.time`
    wall: float
    cpu: float  # user and system, all threads
    peak_mib: float
    open_files: int
    output: str


@contextmanager
def scratch() -> Iterator[Path]:
    """Beside the checkout, since /tmp may be in memory, where syncing a file costs nothing."""
    WORK.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="run-", dir=WORK) as folder:
        yield Path(folder)


def measure(command: Sequence[object], folder: Path) -> Usage:
    """Run `command` in `folder`, under the usual limit on open files."""
    words, ended = [str(word) for word in command], threading.Event()
    out, err = folder / "stdout", folder / "stderr"
    with out.open("w") as stdout, err.open("w") as stderr, ThreadPoolExecutor() as pool:
        started = time.time()
        process = subprocess.Popen(words, cwd=folder, env=_plain(), stdout=stdout, stderr=stderr)
        resource.prlimit(process.pid, resource.RLIMIT_NOFILE, (OPEN_FILES, OPEN_FILES))
        peaks = pool.submit(_watch, process.pid, ended)
        try:
            _, status, used = os.wait4(process.pid, 0)
            wall = time.time() - started
            process.returncode = os.waitstatus_to_exitcode(status)
        finally:
            ended.set()
            process.kill()
    if process.returncode:
        name, last_words = " ".join(words[:2]), err.read_text()[-2000:]
        raise BenchmarkError(f"{name} exited with {process.returncode}\n{last_words}")
    return Usage(started, wall, used.ru_utime + used.ru_stime, *peaks.result(), out.read_text())


def _plain() -> dict[str, str]:
    """The environment without what would change a crawl, or send it off the machine."""
    unwanted = re.compile("^chaser_|^python(?!home)|_proxy$", re.IGNORECASE)
    return {name: value for name, value in os.environ.items() if not unwanted.search(name)}


def _watch(pid: int, ended: threading.Event) -> tuple[float, int]:
    """Peak memory and open files. `ru_maxrss` would count the memory of the parent too."""
    kib, files, deadline = 0, 0, time.monotonic() + _LONGEST_SECONDS
    while not ended.wait(_SAMPLE_SECONDS):
        with suppress(OSError):
            if peak := re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text()):
                kib = int(peak[1])
            files = max(files, len(os.listdir(f"/proc/{pid}/fd")))
            if time.monotonic() > deadline:
                os.kill(pid, signal.SIGKILL)
    return kib / 1024, files
