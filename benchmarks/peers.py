"""The contenders, and the environment in which the peers are installed."""

import subprocess
import sys
import venv
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.process import CHASER, SCRIPTS, BenchmarkError
from benchmarks.sites import WORK

REQUIREMENTS = Path(__file__).parent / "requirements.txt"
_LOOP_NEEDS = ("aiohttp", "selectolax", "uvloop")


class Job(NamedTuple):
    """What each contender is asked to do. The scripts take it as their arguments."""

    start: str
    detail: str  # the selector of the fourth field
    output: Path
    ca_file: Path | str


@dataclass(frozen=True)
class Contender:
    title: str
    command: Callable[[Job], list[object]]
    is_ours: bool = False
    package: str | None = None  # of another framework, whose version is part of its name

    @property
    def name(self) -> str:
        pins = dict(line.partition("==")[::2] for line in REQUIREMENTS.read_text().splitlines())
        return f"{self.title} {pins[self.package]}" if self.package else self.title

    @property
    def is_slow(self) -> bool:
        return self.package is not None


def _command(job: Job) -> list[object]:
    """With the scripts' own selectors and concurrency."""
    return [
        *(CHASER, "crawl", job.start),
        *("--field", "title=title::text"),
        *("--field", "heading=h1::text"),
        *("--field", f"detail={job.detail}::text"),
        *("--state", "state.db", "-o", job.output, "--ca-file", job.ca_file),
        *("--concurrency", 32, "--host-concurrency", 32),
    ]


def _trapper(backend: str, job: Job) -> list[object]:
    return [sys.executable, SCRIPTS / "with_chaser.py", *job, backend]


def _peer(script: str, job: Job, *, only: tuple[str, ...] = ()) -> list[object]:
    return [peers_python(only), SCRIPTS / script, *job]


CONTENDERS = {
    "command": Contender("chaser-trio, the command", _command, is_ours=True),
    "trio": Contender("chaser-trio on Trio", partial(_trapper, "trio"), is_ours=True),
    "asyncio": Contender("chaser-trio on asyncio", partial(_trapper, "asyncio"), is_ours=True),
    "loop": Contender("Hand-written loop", partial(_peer, "by_hand.py", only=_LOOP_NEEDS)),
    "scrapling": Contender("Scrapling", partial(_peer, "with_scrapling.py"), package="scrapling"),
    "scrapy": Contender("Scrapy", partial(_peer, "with_scrapy.py"), package="Scrapy"),
    "crawlee": Contender("Crawlee", partial(_peer, "with_crawlee.py"), package="crawlee"),
}


def peers_python(only: tuple[str, ...] = ()) -> Path:
    """An interpreter with the peers' packages, installed on first use and when a pin changes."""
    home = WORK / "-".join(["peers", *only])
    python, installed = home / "bin" / "python", home / "installed.txt"
    pins = REQUIREMENTS.read_text()
    if not installed.exists() or installed.read_text() != pins:
        print("installing the peers", file=sys.stderr)
        venv.create(home, clear=True, symlinks=True, with_pip=True)
        wanted = [*only, "--constraint"] if only else ["--requirement"]
        command = [python, "-m", "pip", "install", "--quiet", *wanted, REQUIREMENTS]
        pip = subprocess.run(command, capture_output=True, text=True)
        if pip.returncode:
            raise BenchmarkError(f"the peers could not be installed\n{pip.stderr[-2000:]}")
        installed.write_text(pins)
    return python
